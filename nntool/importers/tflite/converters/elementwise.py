"""Converts the conversions, elementwise operators and reductions that need more than a row."""

from nntool.graph import Parameters, ops
from nntool.importers.errors import UnsupportedError
from nntool.importers.tflite.call import OperatorCall
from nntool.importers.tflite.converters.base import Conversion, Uint8, converts, one_node
from nntool.importers.tflite.tensors import QUANTIZED_TYPES, Operand


def _conversion(node_class: type[Parameters], call: OperatorCall) -> list[Operand]:
    return call.add(node_class(call.name, out_qs=call.output_qtypes), [call.input(0)])


@converts("QUANTIZE", note="From float, or from one scale to another", uint8=Uint8.EITHER)
def _quantize(call: OperatorCall) -> list[Operand]:
    return _conversion(ops.QuantizeParameters, call)


@converts("DEQUANTIZE", note="A constant may be float16 or per-channel", uint8=Uint8.EITHER)
def _dequantize(call: OperatorCall) -> list[Operand]:
    """Weights need no node, so they may be float16 or have a scale for each channel."""
    qtype = call.input(0).qtype
    has_real_values = qtype.is_float or qtype.dtype.name in (*QUANTIZED_TYPES, "int32")  # no other has a scale
    if call.input(0).value is not None and has_real_values and call.output_qtype.dtype.name == "float32":
        return [call.input(0).dequantized()]
    return _quantize(call)


@converts("CAST", uint8=Uint8.STORED)
def _cast(call: OperatorCall) -> list[Operand]:
    return _dequantize(call) if call.input(0).qtype.dtype.name == "float16" else _conversion(ops.CastParameters, call)


@converts("ADD_N")
def _add_n(call: OperatorCall) -> list[Operand]:
    total, last = call.input(0), max(len(call.inputs) - 1, 1)
    for index in range(1, last + 1):
        name = call.name if index == last else f"{call.name}_sum_{index}"
        (total,) = call.add(ops.MatrixAddParameters(name, out_qs=call.output_qtypes), [total, call.input(index)])
    return [total]


@converts("SELECT")
def _select(call: OperatorCall) -> list[Operand]:
    """A condition of one axis chooses whole rows."""
    condition, *choices = (call.input(index) for index in range(3))
    if condition.dim.rank == 1 and choices[0].dim.rank > 1:
        shape = (*condition.dim.shape, *[1] * (choices[0].dim.rank - 1))
        (condition,) = call.add(ops.ReshapeParameters(f"{call.name}_condition", shape=shape), [condition])
    return call.add(ops.SelectParameters(call.name, out_qs=call.output_qtypes), [condition, *choices])


@one_node(
    "MEAN", "SUM", "REDUCE_PROD", "REDUCE_MAX", "REDUCE_MIN", "REDUCE_ANY", "REDUCE_ALL", note="Any constant axes"
)
def _reduction(call: OperatorCall) -> Conversion:
    return {"axis": tuple(call.integers(1, "axes"))}, [call.input(0)]


@one_node("ARG_MAX", "ARG_MIN", note="Constant axis; the first of equals")
def _search(call: OperatorCall) -> Conversion:
    return {"axis": tuple(call.integers(1, "axis"))}, [call.input(0)]


@one_node("L2_NORMALIZATION", note="Over the last axis")
def _l2_normalization(call: OperatorCall) -> Conversion:
    if call.option("FusedActivationFunction"):
        raise UnsupportedError("a fused activation is not supported")
    return {"is_legacy": call.is_legacy}, [call.input(0)]
