"""The float twin of a quantized graph is the float graph that it stands for."""

import copy
import math

import numpy as np

from nntool.graph import Array, NNEdge, NNGraph, Parameters, QType, Tensor, ops
from nntool.graph.components import reached
from nntool.graph.fixed_point import wrap_int32
from nntool.graph.passes.cleanup import fold_constants
from nntool.graph.qtype import FLOAT, ascending_values
from nntool.quantization import recurrent

_SAMPLES = QType(np.int16)


def is_quantized(qtype: QType) -> bool:
    """Returns whether an activation counts steps of a scale, rather than being a float, an index or a bool."""
    return qtype.dtype.name in ("int8", "uint8", "int16")


def first_quantization(G: NNGraph, node: Parameters) -> QType:
    """Returns an input's type or, if it is float and is quantized at once, the type that it gets."""
    readers = [edge.to_node for edge in G.out_edges(node)]
    if node.out_qs[0].is_float and readers and all(isinstance(reader, ops.QuantizeParameters) for reader in readers):
        return readers[0].out_qs[0]
    return node.out_qs[0]


def integer_front_ends(G: NNGraph) -> set[Parameters]:
    """Returns the nodes whose integers are exact, and stand for no float network.

    These are TFLite Micro's Signal operators, state of plain 16-bit samples, and what passes their integers on.
    """

    def is_exact(node: Parameters) -> bool:
        is_plain = all(qtype == QType(qtype.dtype) and not qtype.is_float for qtype in (*node.in_qs, *node.out_qs))
        return is_plain or node.keeps_type or not node.is_operator or isinstance(node, ops.CastParameters)

    def exact_neighbours(node: Parameters) -> list[Parameters]:
        edges = (*G.in_edges(node), *G.out_edges(node))
        of_integers = (edge for edge in edges if not edge.from_node.out_qs[edge.from_idx].is_float)
        others = (edge.to_node if edge.from_node is node else edge.from_node for edge in of_integers)
        return list(filter(is_exact, others))

    starts = G.nodes((ops.SignalParameters, ops.MicroFeaturesParameters))
    starts += [node for node in G.nodes(ops.ConstantInputParameters) if node.is_mutated and node.qtype == _SAMPLES]
    return reached(starts, exact_neighbours)


def float_twin(G: NNGraph) -> NNGraph:
    """Returns a float graph with the names of `G` and its constants dequantized. Conversions stay, as no-ops.

    A range that ends where a ReLU does becomes that ReLU, since converters drop one that saturation implies.
    An operator with no float form, such as a cast of stored values, stays as it is between new conversions.
    """
    stored = NNGraph.copy(G)
    if any(not stored.in_edges(node)[index].from_node.is_constant for node in stored for index in _bias_scales(node)):
        fold_constants(stored)
    twin = NNGraph(G.name)
    twin.merged = dict(G.merged)
    exact = integer_front_ends(stored)
    for node in stored.steps():
        if not isinstance(node, ops.ConstantInputParameters):
            _add_twin(twin, stored, node, copy.copy(node) if node in exact else _float_form(node))
    for node in stored.steps():
        if isinstance(node, ops.SummingParameters) and (relu := _dropped_relu(node)) != ops.Activation():
            after = ops.ReluActivationParameters(twin.unique_name(f"{node.name}_relu"), activation=relu)
            twin.insert_node_after(twin[node.name], after)
    twin.add_dimensions()
    return twin


def _add_twin(twin: NNGraph, stored: NNGraph, node: Parameters, new: Parameters) -> None:
    if new.verify():
        new = copy.copy(node)
    for index, edge in enumerate(stored.in_edges(node)):
        source, wanted = edge.from_node, new.in_qs[index]
        if not source.is_constant and (scale := _bias_scales(node).get(index)) is not None:
            tensor = _real_bias(twin, edge, scale)
        elif isinstance(source, ops.ConstantInputParameters):
            value = _real_input(stored, node, index) if wanted.is_float else source.value
            tensor = _constant(twin, source, value, wanted), 0
        else:
            tensor = _converted(twin, edge, wanted)
        twin.connect(tensor, new, edge.to_idx)
    twin.add_node(new)
    if isinstance(node, ops.DetectorParameters) and node.score_table is not None:
        curve = _interpolation(f"{node.name}_score_table", node.in_qs[1], np.array(node.score_table), FLOAT)
        twin.insert_node_before(curve, new, 1)


def _float_form(node: Parameters) -> Parameters:
    """Returns the node with the types that it reads and writes in the twin."""
    if isinstance(node, ops.OpaqueParameters) and not node.takes_integers:
        return copy.copy(node)
    biases = _bias_scales(node)
    new = _with_real_attributes(node)
    new.in_qs = [FLOAT if is_quantized(q) or index in biases else q for index, q in enumerate(node.in_qs)]
    new.out_qs = [FLOAT if is_quantized(q) else q for q in node.out_qs]
    if isinstance(node, ops.GatherParameters):
        new.in_qs[1] = node.in_qs[1]
    if isinstance(node, ops.CastParameters):
        source = node.in_qs[0]
        if source != QType(source.dtype) or is_quantized(node.out_qs[0]):
            new.in_qs, new.out_qs = node.in_qs, node.out_qs
    return new


def _with_real_attributes(node: Parameters) -> Parameters:
    if isinstance(node, ops.LookupParameters):
        return _real_lookup(node)
    if isinstance(node, ops.QuantizeParameters | ops.ConcatRescaleParameters):
        return _conversion(node)
    new = copy.copy(node)
    if isinstance(new, ops.ClampedParameters) and is_quantized(new.out_qs[0]):
        new.activation = new.activation.then(_relu_of(new.out_qs[0]))
    match new:
        case ops.InputParameters() if new.start is not None and is_quantized(new.out_qs[0]):
            new.start = new.out_qs[0].dequantize(new.start)
        case ops.FilterParameters():
            new.zero_point_folded, new.lines = False, None
        case ops.AveragePoolParameters():
            new.offset = 0
        case ops.PadParameters() if new.value is not None and is_quantized(new.out_qs[0]):
            new.value = float(new.out_qs[0].dequantize(new.value))
        case ops.LSTMParameters() if not new.is_float:
            new.hidden_q, new.activation = None, "tanh"
        case ops.DetectorParameters():
            new.score_table = None
    return new


def _relu_of(qtype: QType) -> ops.Activation:
    """Returns the ReLU whose bounds a type's range ends at."""
    low, high = qtype.dequantize(qtype.limits).tolist()
    if low != 0:
        return (
            ops.Activation(-1, 1) if max(abs(low + 1), abs(high - 1)) <= 1.01 * qtype.tensor_scale else ops.Activation()
        )
    return ops.Activation(0, next((top for top in (1, 6) if abs(high - top) <= 1.01 * qtype.tensor_scale), math.inf))


def _dropped_relu(node: Parameters) -> ops.Activation:
    source, target = node.in_qs[0], node.out_qs[0]
    is_new = is_quantized(source) and is_quantized(target) and _relu_of(source).low != 0 == _relu_of(target).low
    return _relu_of(target) if is_new else ops.Activation()


def _conversion(node: Parameters) -> Parameters:
    relu = _dropped_relu(node)
    return (
        ops.QuantizeParameters(node.name)
        if relu == ops.Activation()
        else ops.ReluActivationParameters(node.name, activation=relu)
    )


def _real_lookup(node: ops.LookupParameters) -> Parameters:
    source, target = node.activation_qs()
    if not is_quantized(source):
        table = np.frombuffer(node.table, target.dtype)
        return ops.LookupParameters(
            node.name, table=(target.dequantize(table) if is_quantized(target) else table).tobytes()
        )
    (results,) = node.execute([ascending_values(source)])
    if target.is_float or is_quantized(target):
        converted = target.quantize(source.dequantize(ascending_values(source)))
        if np.array_equal(results, converted):
            return _conversion(node)
    return _interpolation(node.name, source, target.dequantize(results), target)


def _interpolation(name: str, source: QType, heights: Array, target: QType) -> Parameters:
    low, high = source.dequantize(source.limits).tolist()
    return ops.InterpolationParameters(name, span=(low, high), heights=tuple(heights.tolist()), out_qs=[target])


def _bias_scales(node: Parameters) -> dict[int, Array]:
    """Returns, for each integer bias, the scale of the sums that it joins. Its declared one is never used."""
    scales = [qtype.scale.astype(np.float64) for qtype in node.in_qs]
    found = {}
    if isinstance(node, ops.FilterParameters):
        found = {2: scales[0] * scales[1]}
    elif isinstance(node, ops.SVDFParameters):
        found = {3: scales[2] * scales[4]}
    elif isinstance(node, ops.RecurrentParameters):
        found = recurrent.bias_scales(node)
    return {index: scale for index, scale in found.items() if not node.in_qs[index].is_float}


def _real_input(G: NNGraph, node: Parameters, index: int) -> Array:
    sources = [edge.from_node for edge in G.in_edges(node)]
    (value,), scale = sources[index].execute([]), _bias_scales(node).get(index)
    if scale is None:
        return value if node.in_qs[index].is_float else node.in_qs[index].dequantize(value)
    if isinstance(node, ops.FilterParameters) and node.zero_point_folded:
        value = wrap_int32(value.ravel() + node.zero_point_share(sources[1].execute([])[0])).reshape(value.shape)
    return np.asarray(value.ravel() * scale, np.float32).reshape(value.shape)


def _real_bias(twin: NNGraph, edge: NNEdge, scale: Array) -> Tensor:
    """Adds the nodes that give the real values of a bias that is computed at run time."""
    source, name = edge.from_node, f"{edge.to_node.name}_bias"
    if isinstance(source, ops.ConstantInputParameters):
        source = _constant(twin, source, source.value, source.qtype)
    cast = twin.add_node(ops.CastParameters(twin.unique_name(f"{name}_steps"), out_qs=[FLOAT]))
    twin.connect((twin[source.name], edge.from_idx), cast)
    product = twin.add_node(ops.MatrixMulParameters(twin.unique_name(name)))
    twin.connect((cast, 0), product)
    factors = twin.add_constant(name=twin.unique_name(f"{name}_scale"), value=scale.astype(np.float32))
    twin.connect((factors, 0), product, 1)
    return product, 0


def _constant(twin: NNGraph, source: ops.ConstantInputParameters, value: Array, qtype: QType) -> Parameters:
    """Returns a constant of the twin, which readers share for as long as it means the same to them."""
    if source.name in twin:
        known = twin[source.name]
        if known.out_qs == [qtype] and np.array_equal(known.execute([])[0], value):
            return known
    return twin.add_constant(name=source.name, value=value, qtype=qtype, is_mutated=source.is_mutated)


def _converted(twin: NNGraph, edge: NNEdge, wanted: QType) -> Tensor:
    source = twin[edge.from_node.name]
    found = source.out_qs[edge.from_idx]
    if found == wanted:
        return source, edge.from_idx
    conversion = ops.QuantizeParameters(twin.unique_name(f"{edge.to_node.name}_conversion"), out_qs=[wanted])
    twin.connect((source, edge.from_idx), conversion)
    return conversion, 0
