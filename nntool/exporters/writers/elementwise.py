"""Writes elementwise operators, conversions and reductions."""

import numpy as np

from nntool.exporters.emitter import Emitter, write
from nntool.exporters.flatbuffer import tensor_type
from nntool.exporters.model import ExportTensor, InexpressibleError
from nntool.graph import QType, ops
from nntool.graph.qtype import ascending_values, other_sign
from nntool.tflite_operators import OPERATORS, opcode_for

_RELUS = {opcode: row.fixed["activation"] for opcode, row in OPERATORS.items() if "activation" in row.fixed}


@write.register
def _sum(node: ops.SumParameters, out: Emitter) -> ExportTensor:
    return out.by_row(out.inputs, PotScaleInt16=node.pot_scale_int16 and node.input_shift == 1)


@write.register
def _divide(node: ops.MatrixDivParameters, out: Emitter) -> ExportTensor:
    """LiteRT's shift is out of range for a tiny or huge quantized quotient, so a float one picks those out."""
    quotient = out.by_row(out.inputs)
    if not node.is_quantized:
        return quotient
    (target,), real, shift, (low, high) = node.out_qs, QType(), node.multiplier()[1], node.output_range()
    operands = []
    for tensor in out.inputs:
        steps = out.op("CAST", [tensor], tensor.shape, real)
        if zero_point := tensor.qtype.tensor_zero_point:
            steps = out.op("SUB", [steps, out.constant("zero_point", zero_point, real)], steps.shape, real)
        operands.append(steps)
    estimate = out.op("DIV", operands, qtype=real)  # times 2**shift, once to twice the quotient in output steps
    cases = [(out.op("ABS", [estimate], qtype=real), "LESS_EQUAL", 0.5, np.clip(target.tensor_zero_point, low, high))]
    if shift > 31 - 8 * target.dtype.itemsize:
        cases += [(estimate, "GREATER", 2**18, high), (estimate, "LESS", -(2**18), low)]
    for tensor, relation, bound, result in cases:
        holds = out.op(relation, [tensor, out.constant("bound", bound / 2**shift, real)], qtype=QType(bool))
        quotient = out.op("SELECT_V2", [holds, out.constant("result", result, target), quotient])
    return quotient


@write.register
def _extreme(node: ops.ExtremeParameters, out: Emitter) -> ExportTensor:
    return out.by_row([*map(out.at_output_scale, (0, 1))])


@write.register
def _select(node: ops.SelectParameters, out: Emitter) -> ExportTensor:
    return out.by_row([out.inputs[0], *map(out.at_output_scale, (1, 2))])


@write.register
def _merge(node: ops.MergeParameters, out: Emitter) -> ExportTensor:
    """The file computes both sides of the branch, and selects."""
    return out.op("SELECT_V2", [out.view(out.inputs[0], ()), *map(out.at_output_scale, (1, 2))])


@write.register
def _unary(node: ops.UnaryParameters, out: Emitter) -> ExportTensor:
    return out.by_row(out.inputs) if opcode_for(node) else _tabulated(node, out)


def _tabulated(node: ops.UnaryParameters, out: Emitter) -> ExportTensor:
    (source,) = node.in_qs
    if source.dtype.itemsize > 1:
        raise InexpressibleError(f"LiteRT has no {node.op_name} for {source.dtype}")
    stored = ascending_values(source) if source.dtype.kind != "b" else np.array([False, True])
    return out.look_up(out.inputs[0], node.execute([stored])[0], node.out_qs[0])


@write.register(ops.QuantizeParameters)
def _convert(node: ops.UnaryParameters, out: Emitter) -> ExportTensor:
    (source,), (target,) = node.in_qs, node.out_qs
    if source == target:
        return out.inputs[0]
    if source.dtype.itemsize == 1 and target == other_sign(source):
        return out.flip_sign(out.inputs[0])
    types = source.dtype.name, target.dtype.name
    if types in (("int16", "uint8"), ("int32", "uint8")):
        return out.flip_sign(out.op("QUANTIZE", out.inputs, qtype=other_sign(target)))
    if types in (("int8", "int32"), ("uint8", "int32")):
        return _tabulated(node, out)
    if types in (("float32", "int32"), ("int32", "float32"), ("int32", "int32")):
        raise InexpressibleError(f"LiteRT has no conversion from {source.dtype} to {target.dtype} with a scale")
    return out.op("DEQUANTIZE" if target.is_float else "QUANTIZE", out.inputs)


@write.register
def _relu(node: ops.ReluActivationParameters, out: Emitter) -> ExportTensor:
    opcode = out.clamp_name(_RELUS)
    if opcode and OPERATORS[opcode].takes(out.inputs[0].type_name):
        return out.op(opcode, out.inputs)
    return out.clamped(_convert(node, out), is_fused=False)


@write.register
def _logistic(node: ops.SigmoidActivationParameters, out: Emitter) -> ExportTensor:
    is_free = node.out_qs[0].dtype.name == "int8" and node.out_qs[0] != node.fixed_output(8)
    return _tabulated(node, out) if is_free else out.by_row(out.inputs)


def _reduced(node: ops.ReductionParameters, tensor: ExportTensor, keep_dims: bool) -> list[int]:
    sizes = enumerate(tensor.shape)
    return [1 if axis in node.axis else size for axis, size in sizes if keep_dims or axis not in node.axis]


@write.register
def _pool(node: ops.GlobalPoolingParameters, out: Emitter) -> ExportTensor:
    tensor = out.transposed(out.inputs[0], node.transpose_in)
    inputs, shape = [tensor, out.constant("axes", node.axis)], _reduced(node, tensor, node.keep_dims)
    return out.transposed(out.by_row(inputs, shape), node.transpose_out)


@write.register
def _search(node: ops.ArgExtremeParameters, out: Emitter) -> ExportTensor:
    tensor = out.transposed(out.inputs[0], node.transpose_in)
    inputs, shape = [out.widened(tensor), out.constant("axis", node.axis[0])], _reduced(node, tensor, False)
    found = out.by_row(inputs, shape, OutputType=tensor_type(node.out_qs[0]))
    return out.transposed(out.view(found, _reduced(node, tensor, node.keep_dims)), node.transpose_out)


@write.register
def _log_softmax(node: ops.LogSoftMaxParameters, out: Emitter) -> ExportTensor:
    if node.beta != 1:
        raise InexpressibleError(f"LiteRT's LOG_SOFTMAX has a beta of 1 (found {node.beta:g})")
    return out.by_row(out.inputs)


@write.register
def _l2_normalization(node: ops.L2NormalizationParameters, out: Emitter) -> ExportTensor:
    return out.by_row(out.inputs, is_legacy=node.is_legacy)
