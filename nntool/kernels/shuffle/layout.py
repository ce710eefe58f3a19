"""Lowers the operators that only move values to strided copies."""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from nntool.graph import Array, Parameters
from nntool.graph.ops import PadParameters, ReshapeParameters
from nntool.graph.ops.boundary import AssignVariableParameters
from nntool.graph.ops.layout import JoinParameters, MirrorPadParameters, ViewParameters
from nntool.graph.ops.slices import UpdateSliceParameters, sliced
from nntool.kernels.shuffle.kernel import Stored, copy_all
from nntool.kernels.tensors import Tensors, lowers
from nntool.tiler.kernel import Buffer, Kernel

_BYTES_WORTH_A_STEP = 4096  # to write them takes about as long as to start a step


@lowers(ReshapeParameters)
def lower_reshape(node: ReshapeParameters, tensors: Tensors) -> list[Kernel]:
    """Lowers a reshape to nothing: its output is its input's bytes."""
    tensors.alias(node)
    return []


@lowers(ViewParameters)
def lower_views(node: ViewParameters, tensors: Tensors) -> list[Kernel]:
    """Lowers a slice, a split or a transpose to a copy for each output."""
    source = Stored.input(node, tensors)
    views = node.views(source.array)
    return [Stored.output(node, tensors, index).assign_all(source, view) for index, view in enumerate(views)]


@lowers(JoinParameters)
def lower_join(node: JoinParameters, tensors: Tensors) -> list[Kernel]:
    """Lowers a concatenation or a stack to a copy for each input."""
    output = Stored.output(node, tensors)
    rows = output.array.reshape(np.prod(output.array.shape[: node.axis], dtype=int), -1)
    copies, start = [], 0
    for index in range(len(node.in_dims)):
        source = Stored.input(node, tensors, index)
        part = source.array.reshape(len(rows), -1)
        copies.append(output.assign(rows[:, start : start + part.shape[1]], source, part))
        start += part.shape[1]
    return copies


@lowers(PadParameters)
def lower_pad(node: PadParameters, tensors: Tensors) -> list[Kernel]:
    """Lowers a pad to fills of the border, or of everything if that is faster, and a copy of the input."""
    output, source, dtype = Stored.output(node, tensors), Stored.input(node, tensors), node.out_qs[0].dtype
    value = Stored.of(tensors.constant(f"{node.name} value", np.array(node.fill_value, dtype)), (), dtype)
    inside = [range(pad, pad + size) for (pad, _), size in zip(node.padding, source.array.shape, strict=True)]
    fills = [output.assign(part, value, value.array) for part in _around(output.array, inside)]
    if (len(fills) - 1) * _BYTES_WORTH_A_STEP > source.array.nbytes:
        fills = [output.assign(output.array, value, value.array)]
    return [*fills, output.assign(sliced(output.array, inside), source, source.array)]


@lowers(UpdateSliceParameters)
def lower_update_slice(node: UpdateSliceParameters, tensors: Tensors) -> list[Kernel]:
    """Lowers the update of a slice to copies of what stays, which the planner drops if it can, then of what is new."""
    output, old, new = Stored.output(node, tensors), Stored.input(node, tensors), Stored.input(node, tensors, 1)
    inside = node.indexes()
    kept = zip(_around(output.array, inside), _around(old.array, inside), strict=True)
    copies = [output.assign(part, old, view) for part, view in kept]
    if len(copies) * _BYTES_WORTH_A_STEP > new.array.nbytes and any(not c.adjacent_bytes_copied() for c in copies):
        copies = [copy_all(old.buffer, output.buffer)]
    return [*copies, output.assign(sliced(output.array, inside), new, new.array)]


def _around(whole: Array, inside: Sequence[range]) -> Iterator[Array]:
    """Yields views that cover all but a box, each place once."""
    for axis, indexes in enumerate(inside):
        for side in filter(None, (range(indexes.start), range(indexes.stop, whole.shape[axis]))):
            yield sliced(whole, [*inside[:axis], side])


@lowers(MirrorPadParameters)
def lower_mirror_pad(node: MirrorPadParameters, tensors: Tensors) -> list[Kernel]:
    """Lowers a mirror pad to a copy for the middle, and one for each side and corner."""
    output, source = Stored.output(node, tensors), Stored.input(node, tensors)
    skip = 0 if node.repeats_edge else 1
    axes = []
    for (before, after), size in zip(node.padding, source.array.shape, strict=True):
        pieces = [
            (range(before), range(skip, skip + before)[::-1]),
            (range(before, before + size), range(size)),
            (range(before + size, before + size + after), range(size - skip - after, size - skip)[::-1]),
        ]
        axes.append([piece for piece in pieces if piece[0]])
    return [
        output.assign(sliced(output.array, [to for to, _ in box]), source, sliced(source.array, [at for _, at in box]))
        for box in itertools.product(*axes)
    ]


@lowers(AssignVariableParameters)
def lower_assignment(node: AssignVariableParameters, tensors: Tensors) -> list[Kernel]:
    """Lowers the assignment of a resource variable to copies, the last of which runs at the end."""
    state, value = tensors.input(node, 0), tensors.input(node, 1)
    if value.initial is None:
        return [copy_all(value, state)]
    saved = Buffer(f"{node.name} value", state.size)  # the other variable may be written first
    return [copy_all(value, saved), copy_all(saved, state)]


def writes_variable(node: Parameters, kernel: Kernel) -> bool:
    """Tells whether a kernel writes a variable, and so must follow all those that read the old value."""
    return isinstance(node, AssignVariableParameters) and kernel.operand("output").buffer.initial is not None
