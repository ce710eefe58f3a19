"""Lowers a history to a ring: each reader copies out the part that it needs, and the first also appends what is new."""

import numpy as np
from numpy.lib.array_utils import byte_bounds
from numpy.lib.stride_tricks import as_strided

from nntool.graph import Array, NNGraph, Parameters
from nntool.graph.ops import Conv2DParameters
from nntool.kernels.elementwise.kernel import Strided
from nntool.kernels.ring.histories import History, find_histories
from nntool.kernels.ring.kernel import RingState
from nntool.kernels.shared.windows import Window
from nntool.kernels.shuffle.kernel import strided_copy
from nntool.kernels.tensors import Tensors
from nntool.tiler.kernel import WORD, Buffer, Kernel, round_up, row_major
from nntool.tiler.program import Task

_FEW_BYTES = 1024  # which take less time to copy than a step does to start
_L1_SHARE = 8  # new steps of up to this fraction of L1 are appended in one piece, by the first reader


class Rings:
    """Rings gives the tasks that take the place of the histories' nodes. It must see every node, in order."""

    def __init__(self, graph: NNGraph, tensors: Tensors) -> None:
        # Where a run replaces most of a large variable, plain copies cost no more, and hold less of L2.
        self._rings = [
            _Ring(history, tensors)
            for history in find_histories(graph)
            if history.new_view.nbytes <= max(history.variable.value.nbytes, _FEW_BYTES)
        ]
        self._graph = graph
        self._by_tensor = {tensor: ring for ring in self._rings for tensor in ring.history.views}
        self.replaced = {node: ring for ring in self._rings for node in ring.history.nodes}

    def before(self, node: Parameters) -> list[Task]:
        """Returns the tasks that fetch a node's inputs from rings."""
        tasks, own = [], self.replaced.get(node)
        for edge in self._graph.in_edges(node):
            if (ring := self._by_tensor.get(edge.tensor)) and (ring is not own or edge == ring.history.new):
                tasks += ring.tasks(ring.read(node, edge.to_idx, ring.history.views[edge.tensor]))
        if own and node is own.history.concatenation:
            own.may_append = True
        return tasks

    def remaining(self) -> list[Task]:
        """Returns the tasks that append to the rings whose new steps no reader has needed."""
        return [task for ring in self._rings if ring.may_append for task in ring.tasks(ring.append())]


class _Ring:
    def __init__(self, history: History, tensors: Tensors) -> None:
        self.history, self._tensors = history, tensors
        self.may_append = False  # whether the new steps exist, and are yet to be appended
        self._has_appended = False
        self._reads: dict[str, Buffer] = {}
        variable, self._new_bytes = history.variable, history.new_view.nbytes
        self._kept_bytes = variable.value.nbytes
        history.views[variable, 0][...] = variable.value
        kept = history.steps.ravel()[: variable.value.size]
        room = round_up(kept.size, history.new_view.size) + history.new_view.size  # so that no append wraps around
        start = np.pad(kept, (room - kept.size, 0), "edge").tobytes()  # a uniform start takes no table to reset
        # Both have the variable's name, by which the SDK's application resets them.
        ring, position = (Buffer(variable.name, len(data), initial=data) for data in (start, bytes(WORD)))
        self._state = RingState(ring, position)

    def tasks(self, kernels: list[Kernel]) -> list[Task]:
        return [Task(self.history.concatenation, kernel) for kernel in kernels]

    def append(self) -> list[Kernel]:
        kernels, new = self._take_new()
        return [*kernels, self._state.append(new)]

    def read(self, node: Parameters, index: int, view: Array) -> list[Kernel]:
        """Returns the kernels that fetch a view, and makes that the input of a node."""
        if isinstance(node, Conv2DParameters) and index == 0 and (window := Window.of(node)) != window.without_gaps():
            view, self._tensors.windows[node] = _taps(view, window), window.without_gaps()
        offset, axes = self.history.place(view)
        key = repr((offset, axes))
        is_new = key not in self._reads
        output = self._reads.setdefault(key, Buffer(self.history.concatenation.name, view.nbytes))
        self._tensors.replace_input(node, index, output)
        if not is_new:
            return []

        if byte_bounds(view)[0] >= byte_bounds(self.history.new_view)[0] and self.history.new_view.flags.c_contiguous:
            to = Strided(output, row_major(view.shape, view.itemsize))
            source = Strided(self._new(), view.strides, offset - self._kept_bytes)
            return [strided_copy(view.shape, view.itemsize, to, source)]
        kernels, new, budget = list[Kernel](), None, self._tensors.budget
        if self.may_append and budget.target.is_tiled and self._new_bytes * _L1_SHARE > budget.l1:
            kernels = self.append()
        elif self.may_append:
            kernels, new = self._take_new()
        offset += self._state.ring.size - self._kept_bytes - self._has_appended * self._new_bytes
        return [*kernels, self._state.read(output, offset, axes, new)]

    def _new(self) -> Buffer:
        return self._tensors.input(self.history.concatenation, self.history.new.to_idx)

    def _take_new(self) -> tuple[list[Kernel], Buffer]:
        """Returns the new steps in the ring's layout, and any copy that this takes. The caller appends them."""
        self.may_append, self._has_appended = False, True
        view = self.history.new_view
        if view.flags.c_contiguous:
            return [], self._new()
        source = Strided(self._new(), row_major(view.shape, view.itemsize))
        ordered = Buffer(source.buffer.name, view.nbytes)
        to = Strided(ordered, view.strides, self.history.place(view)[0] - self._kept_bytes)
        return [strided_copy(view.shape, view.itemsize, to, source)], ordered


def _taps(image: Array, window: Window) -> Array:
    """Returns the pixels of an image that lie under a window's taps, as `Window.without_gaps` reads them."""
    shape, strides = [image.shape[0]], [image.strides[0]]
    for side, stride in zip((window.down, window.across), image.strides[1:3], strict=True):
        dense = side.without_gaps()
        shape += [1, side.size] if dense == side else [side.taps, dense.dilation]
        strides += [side.dilation * stride, stride]
    return as_strided(image, [*shape, image.shape[3]], [*strides, image.strides[3]])
