"""Finds the groups of nodes that one kernel computes: a layer norm, a matrix product and its transposes, or tables."""

from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from nntool.graph import Array, NNEdge, NNGraph, Parameters
from nntool.graph.ops import ReductionParameters, ReshapeParameters, TransposeParameters
from nntool.graph.ops.binary import MatrixDivParameters
from nntool.graph.ops.filters import MatMulOpParameters
from nntool.kernels.elementwise.channel_tables import channel_tables
from nntool.kernels.layer_norm.chains import chain_around
from nntool.kernels.layer_norm.kernel import layer_norm
from nntool.kernels.matmul.kernel import panel_product
from nntool.kernels.tensors import Tensors
from nntool.tiler.kernel import Buffer, Kernel, ceil_div
from nntool.tiler.tiling import least_l1_bytes

_FEW_VALUES = 128  # which one core takes through a stage in the time that a step takes to start
_GAIN, _GAIN_WITH_DIVISION = 1.25, 3  # how much longer a value takes operator by operator


@dataclass(frozen=True)
class Group:
    """A Group is nodes whose work one kernel does, in the step of `head`. Only the last one's output is stored."""

    nodes: Sequence[Parameters]
    head: Parameters
    kernel: Kernel
    inputs: Mapping[Buffer, NNEdge]  # by the stand-ins that the kernel reads

    def lower(self, node: Parameters, tensors: Tensors) -> list[Kernel]:
        """Returns the kernels that take the place of one of its nodes."""
        if node is not self.head:
            return []
        buffers = {stand_in: tensors.input(edge.to_node, edge.to_idx) for stand_in, edge in self.inputs.items()}
        operands = (replace(own, buffer=buffers.get(own.buffer, own.buffer)) for own in self.kernel.operands)
        return [replace(self.kernel, operands=tuple(operands))]


def find_groups(graph: NNGraph, tensors: Tensors, taken: Container[Parameters]) -> dict[Parameters, Group]:
    """Returns the group of each node that has one, among those that are not taken."""
    groups: dict[Parameters, Group] = {}
    for node in graph.steps():
        group = None
        if isinstance(node, ReductionParameters) and node not in groups:
            group = _layer_norm(graph, node, tensors)
        elif isinstance(node, MatMulOpParameters):
            group = _product(graph, node, tensors, (taken, groups))
        is_free = group and not any(member in taken or member in groups for member in group.nodes)
        if group and is_free and least_l1_bytes(group.kernel, tensors.budget) <= tensors.budget.l1:
            groups |= dict.fromkeys(group.nodes, group)
    for tables in channel_tables(graph, tensors, {node for node in graph.steps() if node in taken or node in groups}):
        source = _stand_in(tables.source)
        group = Group(tables.nodes, tables.nodes[-1], tables.lookup(tensors, source), {source: tables.source})
        if least_l1_bytes(group.kernel, tensors.budget) <= tensors.budget.l1:
            groups |= dict.fromkeys(group.nodes, group)
    return groups


def _stand_in(edge: NNEdge) -> Buffer:
    return Buffer(edge.from_node.name, edge.to_node.in_dims[edge.to_idx].size())


def _layer_norm(graph: NNGraph, node: ReductionParameters, tensors: Tensors) -> Group | None:
    """Returns no group for a few long rows, which would leave most cores idle."""
    if not (chain := chain_around(graph, node)):
        return None
    budget, last = tensors.budget, chain.nodes[-1]
    edge = next(edge for edge in graph.in_edges(chain.nodes[0]) if edge.tensor == chain.source)
    source = _stand_in(edge)
    kernel = layer_norm(chain, tensors, source, tensors.output(last))
    busy = min(budget.cores, chain.rows)
    if budget.target.is_tiled:  # a tile's rows each take an input and an output
        busy = min(busy, 1 + (budget.l1 - least_l1_bytes(kernel, budget)) // (2 * chain.length))
    gain = _GAIN_WITH_DIVISION if any(isinstance(member, MatrixDivParameters) for member in chain.nodes) else _GAIN
    apart = gain * chain.rows * chain.length / budget.cores + _FEW_VALUES
    pays = busy > 0 and ceil_div(chain.rows, busy) * chain.length <= apart
    return Group(chain.nodes, last, kernel, {source: edge}) if pays else None


def _product(
    graph: NNGraph, node: MatMulOpParameters, tensors: Tensors, taken: Sequence[Container[Parameters]]
) -> Group | None:
    def moves(edge: NNEdge, forwards: bool) -> Iterator[Parameters]:
        """Yields the reshapes and transposes in a row from an edge on, while the tensors between have one reader."""
        while graph.reader_count(edge.from_node) == 1:
            move = edge.to_node if forwards else edge.from_node
            if not isinstance(move, ReshapeParameters | TransposeParameters) or any(move in some for some in taken):
                return
            yield move
            edge = (graph.out_edges(move) if forwards else graph.in_edges(move))[0]

    if node.out_qs[0].dtype != np.int8:
        return None
    nodes, inputs, matrices = list[Parameters](), {}, []
    for edge in graph.in_edges(node):
        before, view = _strided(list(moves(edge, False)), node.in_dims[edge.to_idx].shape, is_output=False)
        edge = graph.in_edges(before[-1])[0] if before else edge
        matrices.append((_stand_in(edge), view))
        inputs[matrices[-1][0]] = edge
        nodes += before
    following = [move for edge in graph.out_edges(node)[:1] for move in moves(edge, True)]
    after, view = _strided(following, node.out_dims[0].shape, is_output=True)
    nodes += [node, *after]
    kernel = panel_product(node, tensors.budget, *matrices, (tensors.output(nodes[-1]), view)) if nodes[1:] else None
    return Group(nodes, node, kernel, inputs) if kernel else None


def _strided(moves: list[Parameters], shape: list[int], *, is_output: bool) -> tuple[list[Parameters], Array]:
    """Returns the most of the moves, nearest first, that strides can do, and the matrices as a view of their far end.

    The matrices keep one axis of adjacent bytes, so that a tile's transfers move whole rows.
    """
    for count in range(len(moves), 0, -1):
        if not isinstance(farthest := moves[count - 1], TransposeParameters):
            continue
        view = stored = np.empty((farthest.out_dims if is_output else farthest.in_dims)[0].shape, np.int8)
        for move in reversed(moves[:count]):
            if isinstance(move, TransposeParameters):
                view = view.transpose(np.argsort(move.transpose) if is_output else move.transpose)
            else:
                view = view.reshape((move.in_dims if is_output else move.out_dims)[0].shape)
        has_rows = any(size > 1 and stride == 1 for size, stride in zip(shape[-2:], view.strides[-2:], strict=True))
        if has_rows and np.may_share_memory(view, stored):
            return moves[:count], view
    return [], np.empty(shape, np.int8)
