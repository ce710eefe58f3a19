"""Makes whole layers of a float graph's arithmetic. Unlike `PASSES`, these may change last bits."""

import itertools
from collections.abc import Iterator
from typing import TypeGuard

import numpy as np

from nntool.graph import Array, NNGraph, Parameters, QType, Tensor, ops
from nntool.graph.components import reached
from nntool.graph.passes.cleanup import remove_dead_nodes
from nntool.graph.passes.fringes import head_of, tail_of
from nntool.graph.passes.rewrite import (
    for_each,
    input_factors,
    output_factors,
    rewrite,
    set_weights,
    source_past_reshapes,
    weights_of,
)

_DEVIATIONS = 3  # that normalized values reach
_MOST_WASTE = 4  # the range of all channels over the narrowest one's: two bits
_MOST_OPERATORS = 16
_TAIL = np.geomspace(8, 1e9, 64)
_POINTS = np.concatenate([-_TAIL, np.linspace(-8, 8, 513), _TAIL]).astype(np.float32)
_ROUNDINGS = ops.FloorOpParameters, ops.CeilOpParameters, ops.RoundOpParameters, ops.FloorDivParameters
_MOST_HEADS = 4  # each reads the whole input again


def fold_into_writers(G: NNGraph) -> None:
    """Folds batch norms, biases and scales into the weights of the layer before them."""
    kept = {*_raw_normalizations(G), *_before_roundings(G)}
    rewrite(G, lambda node: node not in kept and _fold_into_writer(G, node))


def fold_into_readers(G: NNGraph) -> None:
    """Folds batch norms, biases and scales into the weights of the layer after them."""
    kept = {*_raw_normalizations(G), *_before_roundings(G)}
    while rewrite(G, lambda node: node not in kept and _fold_into_reader(G, node)):
        pass


def affine_step(G: NNGraph, node: Parameters) -> tuple[int, Array, Array] | None:
    """Returns which input of a batch norm's step is the data, and each channel's factor and offset."""
    kinds = (ops.MatrixAddParameters, ops.MatrixSubParameters, ops.MatrixMulParameters, ops.MatrixDivParameters)
    if type(node) not in kinds or not node.out_qs[0].is_float:
        return None
    sources = [edge.from_node for edge in G.in_edges(node)]
    data = int(sources[0].is_constant)
    constant, shape = sources[1 - data], node.out_dims[0].shape
    if not (isinstance(constant, ops.ConstantInputParameters) and constant.is_constant) or not shape:
        return None
    if node.in_dims[data].shape != shape or any(size != 1 for size in constant.value.shape[:-1]):
        return None
    values = np.broadcast_to(constant.value.ravel().astype(np.float64), shape[-1])
    if not np.isfinite(values).all():
        return None
    ones, zeros = np.ones_like(values), np.zeros_like(values)
    if isinstance(node, ops.MatrixAddParameters):
        return data, ones, values
    if isinstance(node, ops.MatrixSubParameters):
        return (data, -ones, values) if data else (data, ones, -values)
    if isinstance(node, ops.MatrixMulParameters):
        return data, values, zeros
    return None if data or not values.all() else (data, 1 / values, zeros)


def rounds_to_whole(node: Parameters) -> bool:
    """Tells whether a node makes whole numbers of floats."""
    is_cast = isinstance(node, ops.CastParameters) and node.in_qs[0].is_float and node.out_qs[0].dtype.kind in "iu"
    return is_cast or isinstance(node, _ROUNDINGS)


def _before_roundings(G: NNGraph) -> set[Parameters]:
    """Returns the steps whose results are rounded to whole numbers, where a changed last bit would be a whole step."""

    def steps_before(node: Parameters) -> list[Parameters]:
        writers = (edge.from_node for edge in G.in_edges(node))
        return [writer for writer in writers if writer.selects_values or affine_step(G, writer)]

    return reached(filter(rounds_to_whole, G), steps_before)


def _raw_normalizations(G: NNGraph) -> Iterator[Parameters]:
    """Yields the steps at the interface whose constants show that its channels differ widely in size or offset.

    Folding them would leave a layer with values that one scale cannot hold, and with weights of unlike sizes.
    """
    sides = [(head_of(G, node), True) for node in G.input_nodes()]
    sides += [(tail_of(G, node), False) for node in G.output_nodes()]
    for nodes, is_input in sides:
        steps = {node: step for node in nodes if (step := affine_step(G, node))}
        # Followed from the network's side, where values are taken to be normalized, to the interface.
        middle, reach = np.zeros(1), np.full(1, float(_DEVIATIONS))
        for _, factors, offsets in reversed(steps.values()):
            if len(middle) not in (1, len(factors)) or not factors.all():
                break
            middle = (middle - offsets) / factors if is_input else middle * factors + offsets
            reach = reach / np.abs(factors) if is_input else reach * np.abs(factors)
        span = max((middle + reach).max(), 0) - min((middle - reach).min(), 0)
        if span > _MOST_WASTE * 2 * reach.min():
            yield from steps


def _fold_into_writer(G: NNGraph, node: Parameters) -> bool:
    if not isinstance(node, ops.ClampedParameters) or not (affine := affine_step(G, node)):
        return False
    data, factors, offsets = affine
    writer, _ = source_past_reshapes(G, G.in_edges(node)[data])
    if not _is_foldable(writer, G) or not (found := weights_of(G, writer)) or len(found[1]) != len(factors):
        return False
    weights, bias = found
    set_weights(G, writer, weights * output_factors(weights, factors), bias * factors + offsets)
    writer.activation = node.activation
    G.bypass(node, data)
    return True


def _fold_into_reader(G: NNGraph, node: Parameters) -> bool:
    """Folds a batch norm into the next layer, unless that pads with what the norm would change."""
    if not _is_foldable(node, G) or not (affine := affine_step(G, node)):
        return False
    data, factors, offsets = affine
    reader = G.out_edges(node)[0].to_node
    if not isinstance(reader, ops.Conv2DParameters | ops.FcParameters) or not (found := weights_of(G, reader)):
        return False
    weights, bias = found
    if isinstance(reader, ops.FcParameters) and weights.shape[1] % len(factors):
        return False
    if isinstance(reader, ops.Conv2DParameters) and any(reader.padding) and offsets.any():
        return False
    shares = (weights * input_factors(reader, weights, offsets)).reshape(len(weights), -1).sum(axis=1)
    set_weights(G, reader, weights * input_factors(reader, weights, factors), bias + shares)
    G.bypass(node, data)
    return True


def _is_foldable(node: Parameters, G: NNGraph) -> TypeGuard[ops.ClampedParameters]:
    return isinstance(node, ops.ClampedParameters) and node.activation == ops.Activation() and G.reader_count(node) == 1


def _functions_of(G: NNGraph, source: Tensor, points: Array) -> Iterator[tuple[Parameters, Array]]:
    """Yields the float elementwise nodes that `source` and constants decide, with their outputs at these points."""
    known, waiting = {source: points}, [source]
    shape = source[0].out_dims[source[1]].shape
    while waiting and len(known) <= _MOST_OPERATORS:
        for node in (edge.to_node for edge in G.out_edges(waiting.pop()[0])):
            if not isinstance(node, ops.ElementwiseParameters) or (node, 0) in known or node.out_dims[0].shape != shape:
                continue
            given = (known.get(edge.tensor, _number(edge.from_node)) for edge in G.in_edges(node))
            operands = [operand for operand in given if operand is not None]
            if len(operands) == len(node.in_qs) and all(q.is_float or q.dtype == bool for q in node.activation_qs()):
                with np.errstate(all="ignore"):
                    (known[node, 0],) = node.execute(operands)
                waiting.append((node, 0))
                yield node, known[node, 0]


def recognize_activations(G: NNGraph) -> None:
    """Makes one node of each GELU, hard swish, Mish and softplus, found by its values and so however it is spelled."""
    curves = [
        ops.GeluActivationParameters(""),
        ops.GeluActivationParameters("", approximate=True),
        ops.HSwishActivationParameters(""),
        ops.MishActivationParameters(""),
        ops.SoftplusActivationParameters(""),
    ]
    for curve in curves:
        curve.in_qs = curve.out_qs = [QType()]
    with np.errstate(all="ignore"):
        heights = [(curve, curve.execute([_POINTS])[0]) for curve in curves]
    found = {
        node: (source, curve)
        for source in G.liveness
        if sum(edge.tensor == source for edge in G.out_edges(source[0])) > 1 and not source[0].is_constant
        for node, values in _functions_of(G, source, _POINTS)
        for curve, wanted in heights
        if len(node.in_qs) > 1 and np.allclose(values, wanted, rtol=2e-6, atol=2e-6)
    }
    # Last first, since a source may itself be replaced.
    for node in sorted(found, key=lambda last: -last.step_idx):
        source, curve = found[node]
        for edge in G.in_edges(node):
            G.remove_edge(edge)
        G.connect(source, node)
        G.replace_node(node, type(curve)(node.name, **curve.attributes()))  # type: ignore[arg-type]
    G.add_dimensions()
    remove_dead_nodes(G)


def _number(node: Parameters) -> Array | None:
    return node.execute([])[0].ravel() if node.is_constant and node.out_dims[0].size() == 1 else None


@for_each(ops.FcParameters)
def separate_heads(G: NNGraph, node: ops.FcParameters) -> bool:
    """Gives each part of a dense layer's output a layer of its own, and so its own scale once it is quantized.

    Networks often compute an angle and a logit, or queries, keys and values, in one layer that they then cut up.
    """
    if not (found := weights_of(G, node)) or (np.abs(found[0]).max() > 1 and not np.any(found[0] % 1)):
        return False  # whole weights are an integer network's, whose sums have no scale
    (weights, bias), cuts = found, [edge.to_node for edge in G.out_edges(node)]
    parts = [_columns(cut) for cut in cuts]
    readers = [edge for cut in cuts for edge in G.out_edges(cut)]
    read = {edge.tensor for edge in readers}
    heads = {tensor: columns for part in parts for tensor, columns in part.items() if tensor in read}
    if not all(parts) or not 1 < len(heads) <= _MOST_HEADS or sum(map(len, heads.values())) > len(bias):
        return False
    source = G.in_edges(node)[0].tensor
    for old in (node, *cuts):
        G.remove(old)
    for tensor, columns in heads.items():
        head = ops.FcParameters(G.unique_name(node.name), keep_dims=node.keep_dims, activation=node.activation)
        G.connect(source, head)
        for index, values in enumerate((weights, bias), 1):
            constant = G.add_constant(name=f"{head.name}_{head.input_role(index)}", value=values[columns])
            G.connect((constant, 0), head, index)
        for edge in readers:
            if edge.tensor == tensor:
                G.connect((head, 0), edge.to_node, edge.to_idx)
        G.record_merge(tensor[0], head)
    return True


def _columns(cut: Parameters) -> dict[Tensor, range]:
    """Returns what each output takes, for a node that only cuts up the last axis."""
    rows = cut.in_dims[0].shape[:-1]
    if isinstance(cut, ops.SplitParameters) and cut.axis == len(rows) and not cut.drops_axis:
        bounds = itertools.pairwise([0, *itertools.accumulate(cut.sizes)])
        return {(cut, index): range(*ends) for index, ends in enumerate(bounds)}
    if isinstance(cut, ops.StridedSliceParameters) and cut.indexes[:-1] == tuple(map(range, rows)):
        return {(cut, 0): cut.indexes[-1]} if cut.shape == tuple(map(len, cut.indexes)) else {}
    return {}
