"""Gives an origin to a graph that was quantized elsewhere, so that it can be tuned like one of ours."""

import numpy as np

from nntool.graph import NNGraph, Parameters, QType, ops
from nntool.graph.passes import optimize
from nntool.graph.passes.rewrite import weights_of
from nntool.quantization.dequantize import first_quantization, float_twin, integer_front_ends, is_quantized
from nntool.quantization.origin import Calibration, Options, Origin, Range, Weights, inner_key, tensor_key, weights_key
from nntool.quantization.ranges import HEADROOM_16
from nntool.quantization.recurrent import implied_ranges
from nntool.quantization.tensor_types import sharing_groups


def has_integers(G: NNGraph) -> bool:
    """Returns whether any operator has a quantized output, apart from those of an integer front end."""
    return any(is_quantized(node.out_qs[0]) for node in set(G.nodes(ops.OperatorParameters)) - integer_front_ends(G))


def interface_options(G: NNGraph) -> dict[str, Options]:
    """Returns the options that keep the types of the inputs and outputs."""
    return {name: {"io": qtype.dtype.name} for name, qtype in _interface(G).items()}


def adopted(G: NNGraph) -> Origin:
    """Returns an origin with the ranges of the graph's types, and its own weights wherever they are symmetric."""
    twin = float_twin(G)
    optimize(twin, without=["fold_into_levels"])  # which would drop the tensor whose type gives the range
    ranges: dict[str, Range] = {}
    weights, options = {}, interface_options(G)
    for node in (G[real.name] for real in twin.steps() if real.name in G and not real.is_constant):
        for index, qtype in enumerate(node.out_qs):
            readers = [edge.to_node for edge in G.out_edges(node) if edge.from_idx == index]
            qtypes = [qtype, *(reader.out_qs[0] for reader in readers if isinstance(reader, ops.QuantizeParameters))]
            if found := next(filter(is_quantized, qtypes), None):
                ranges[tensor_key(node.name, index)] = _range(found)
        if isinstance(node, ops.OperatorParameters) and not isinstance(
            node, ops.MoveParameters | ops.QuantizeParameters
        ):
            # A comparison or an arg-max of floats has no float output, and no range to quantize its input by.
            if node.is_float or (node.in_qs[0].is_float and not is_quantized(node.out_qs[0])):
                options[node.name] = {"scheme": "float"}
            elif node.out_qs[0].dtype == np.int16:
                options[node.name] = {"bits": 16}
        if isinstance(node, ops.RecurrentParameters) and not node.is_float:
            ranges |= {inner_key(node.name, name): span for name, span in implied_ranges(node).items()}
        weights.update(_weights(G, twin, node))
    for node in twin.nodes(ops.QuantizeParameters):
        if is_quantized(node.in_qs[0]):  # after an operator that has no float form
            ranges.setdefault(tensor_key(node.name), _range(node.in_qs[0]))
    for node in G.input_nodes():
        if node.out_qs[0].dtype == np.int16:
            options[node.name]["bits"] = 16
    for group in sharing_groups(twin):
        computed = {tensor_key(node.name, index): node for node, index in group if not node.is_constant}
        if computed.keys() & ranges.keys():  # the others take the type of those that had one
            ranges = dict.fromkeys(computed, (0.0, 0.0)) | ranges
        else:
            options |= {node.name: {"scheme": "float"} for node in computed.values()}
    firsts = {node.name: first_quantization(G, node) for node in G.input_nodes()}
    interface = _interface(G) | {name: qtype for name, qtype in firsts.items() if is_quantized(qtype)}
    return Origin(twin, Calibration({"minmax": ranges}, weights=weights, interface=interface), {}, options)


def _interface(G: NNGraph) -> dict[str, QType]:
    ends = G.nodes((ops.InputParameters, ops.OutputParameters))
    return {node.name: node.out_qs[0] for node in ends if is_quantized(node.out_qs[0])}


def _range(qtype: QType) -> Range:
    if qtype.dtype == np.int16:
        largest = qtype.tensor_scale * qtype.limits[1] / HEADROOM_16
        return -largest, largest
    low, high = ((limit - qtype.tensor_zero_point) * qtype.tensor_scale for limit in qtype.limits)
    return low, high


def _weights(G: NNGraph, twin: NNGraph, node: Parameters) -> dict[str, Weights]:
    real, found = weights_of(twin, twin[node.name]), {}
    for index, edge in enumerate(G.in_edges(node) if node.compute_load() else ()):
        source = edge.from_node
        is_matrix = isinstance(source, ops.ConstantInputParameters) and source.is_constant and source.value.ndim > 1
        if is_matrix and source.out_qs[0].dtype == np.int8 and not source.out_qs[0].zero_point.any():
            (stored,) = source.execute([])
            bias = real[1] if real else np.zeros(len(stored), np.float32)
            found[weights_key(node.name, index)] = Weights(stored, source.out_qs[0], bias)
    return found
