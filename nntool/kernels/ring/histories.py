"""Finds the variables that shift along an axis, and says where each tensor that is cut from one lies in time.

A history is laid out step by step, oldest first: the steps that the variable keeps, and then this run's. Slices,
reshapes and transposes of it are NumPy views of such an array. Only the places of the views count, never their values.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.lib.array_utils import byte_bounds
from numpy.lib.stride_tricks import as_strided

from nntool.graph import Array, NNEdge, NNGraph, Parameters
from nntool.graph.nngraph import Tensor
from nntool.graph.ops import AssignVariableParameters, ConcatParameters, ConstantInputParameters, ReshapeParameters
from nntool.graph.ops.layout import ViewParameters
from nntool.tiler.kernel import SizeAndStrides, merge_axes


@dataclass(frozen=True)
class History:
    """A History is a variable that drops its oldest steps in each run, and takes as many new ones."""

    variable: ConstantInputParameters
    concatenation: ConcatParameters
    assignment: AssignVariableParameters
    steps: Array  # the layout, which all views are of
    new: NNEdge  # into the concatenation
    new_view: Array
    views: dict[Tensor, Array]

    @property
    def nodes(self) -> set[Parameters]:
        """Returns the nodes that need no kernel once the history is a ring."""
        return {self.assignment, *(node for node, _ in self.views)}

    def place(self, view: Array) -> tuple[int, list[SizeAndStrides]]:
        """Returns a view's offset in the layout, and its axes, of which the last is a run of adjacent bytes."""
        axes = merge_axes([*zip(view.shape, view.strides, strict=True), (view.itemsize, 1)])
        run = [] if axes and axes[-1][1] == 1 else [(1, 1)]
        return view.ctypes.data - self.steps.ctypes.data, [*axes, *run]


def find_histories(G: NNGraph) -> Iterator[History]:
    """Yields the variables that only shift: in any axis and either direction, and sliced before or after joining."""
    for assignment in G.nodes(AssignVariableParameters, sort=True):
        variable, value = (edge.from_node for edge in G.in_edges(assignment))
        concatenation = _source(G, value)
        if not isinstance(variable, ConstantInputParameters) or not isinstance(concatenation, ConcatParameters):
            continue
        writers = [edge for edge in G.out_edges(variable) if edge.to_idx in edge.to_node.state_updates().values()]
        if len(writers) > 1 or G.reader_count(assignment) or len(concatenation.in_dims) != 2:
            continue
        joined = G.in_edges(concatenation)
        attempts = (
            _shifting(G, variable, axis, concatenation, old, assignment)
            for old in joined
            if _source(G, old.from_node) is variable
            for axis in range(variable.value.ndim)
        )
        if history := next(filter(None, attempts), None):
            yield history


def _source(G: NNGraph, node: Parameters) -> Parameters:
    while isinstance(node, ViewParameters | ReshapeParameters):
        node = G.in_edges(node)[0].from_node
    return node


def _shifting(
    G: NNGraph,
    variable: ConstantInputParameters,
    axis: int,
    concatenation: ConcatParameters,
    old: NNEdge,
    assignment: AssignVariableParameters,
) -> History | None:
    """Supposes that `axis` of the variable is time, and returns its history if the assignment bears that out."""
    new = G.in_edges(concatenation)[1 - old.to_idx]
    kept, *step_shape = np.moveaxis(variable.value, axis, 0).shape
    along, direction = concatenation.axis, 1 if new.to_idx else -1
    old_dim, new_dim = (concatenation.in_dims[edge.to_idx] for edge in (old, new))
    if not (old_dim.size() and new_dim.size()) or new_dim.size() % math.prod(step_shape):
        return None
    count, old_length = new_dim.size() // math.prod(step_shape), old_dim.shape[along]
    steps = np.empty((kept + count, *step_shape), variable.value.dtype)
    before, after = (np.moveaxis(part[::direction], 0, axis) for part in (steps[:kept], steps[count:]))
    views = _with_views(G, (variable, 0), before)
    if (old_view := views.get(old.tensor)) is None:
        return None

    # The new steps must go on where the old ones end, and fill the rest of the layout.
    forwards = (*[slice(None)] * along, slice(None, None, direction))
    strides = list(old_view[forwards].strides)
    if old_length == 1:
        strides[along] = steps[kept:].nbytes // new_dim.shape[along]
    window = as_strided(old_view[forwards], concatenation.out_dims[0].shape, strides)
    new_view = window[(*forwards[:-1], slice(old_length, None))][forwards]
    if not _has_no_gaps(new_view) or byte_bounds(new_view) != byte_bounds(steps[kept:]):
        return None
    views |= _with_views(G, (concatenation, 0), window[forwards])
    history = History(variable, concatenation, assignment, steps, new, new_view, views)
    assigned = views.get(G.in_edges(assignment)[1].tensor)
    return history if assigned is not None and history.place(assigned) == history.place(after) else None


def _has_no_gaps(view: Array) -> bool:
    """Tells whether a view has each place between its ends exactly once."""
    rising = view[*(slice(None, None, -1 if stride < 0 else 1) for stride in view.strides)]
    return bool(rising.transpose(np.argsort(rising.strides)).flags.f_contiguous)


def _with_views(G: NNGraph, first: Tensor, view: Array) -> dict[Tensor, Array]:
    """Returns a tensor's view, and those of all that can be cut from it without a copy or a repeat."""
    views, nodes = {first: view}, [first[0]]
    while nodes:
        for edge in G.out_edges(nodes.pop()):
            node, whole = edge.to_node, views[edge.tensor]
            if not isinstance(node, ViewParameters | ReshapeParameters):
                continue
            parts = node.views(whole) if isinstance(node, ViewParameters) else [whole]
            parts = [part.reshape(dim.shape) for part, dim in zip(parts, node.out_dims, strict=True)]
            if all(np.may_share_memory(part, whole) and part.size <= whole.size for part in parts):
                views |= {(node, index): part for index, part in enumerate(parts)}
                nodes.append(node)
    return views
