"""Converts the other operators that read what QuantizeLinear wrote."""

from dataclasses import replace

import numpy as np

from nntool.graph import QType
from nntool.graph.building import Value
from nntool.graph.building.arithmetic import elementwise
from nntool.graph.ops import CastParameters
from nntool.importers.errors import UnsupportedError
from nntool.importers.onnx.call import NodeCall, Operand
from nntool.importers.onnx.converters.base import Converter, Results
from nntool.importers.onnx.tensors import numpy_type

# Their results are values of their first input or, at these positions, constants of its type.
_MOVES = "DepthToSpace Expand Flatten Gather Reshape Slice SpaceToDepth Split Squeeze Tile Transpose Unsqueeze"
_SELECTING = {"Clip": (1, 2), "Pad": (2,), "Resize": ()} | dict.fromkeys(
    ["MaxPool", "NhwcMaxPool", *_MOVES.split()], ()
)


def convert(converter: Converter, call: NodeCall) -> Results:
    """Converts an operator. One that selects values works on their floats, and the others see plain integers."""
    sources, first = call.roundings.sources, call.inputs[0] if call.inputs else None
    knows_scales = call.op_type.startswith("Q") or call.op_type in ("DequantizeLinear", "Identity", "Shape")
    if knows_scales or not any(operand in sources for operand in call.inputs):
        return converter.convert(call)
    if isinstance(first, Value) and first in sources:
        if call.op_type == "Cast" and numpy_type(call.attribute("to")) == first.dtype:
            return first
        if call.op_type in _SELECTING:
            return _on_floats(converter, call)
    return converter.convert(replace(call, inputs=[plain(call, operand) for operand in call.inputs]))


def _on_floats(converter: Converter, call: NodeCall) -> Results:
    scaling, real = call.roundings.sources[call.input(0)]
    operands = dict(enumerate(plain(call, operand) for operand in (real, *call.inputs[1:])))
    for index in _SELECTING[call.op_type]:
        if call.has_input(index) or call.op_type == "Pad":
            stored = call.array(index, "value") if call.has_input(index) else np.zeros(())
            operands[index] = call.builder.constant(scaling.real(stored))
    made = converter.convert(replace(call, inputs=[operands.get(index) for index in range(max(operands) + 1)]))
    return [
        call.roundings.quantize(result, scaling) if isinstance(result, Value) and result.qtype.is_float else None
        for result in (made if isinstance(made, list) else [made])
    ]


def plain(call: NodeCall, operand: Operand | None) -> Operand | None:
    """Returns what QuantizeLinear wrote as plain integers, and any other operand as it is."""
    if not isinstance(operand, Value) or operand not in call.roundings.sources:
        return operand
    if operand.dtype == np.uint16:
        raise UnsupportedError("uint16 values may only be moved and dequantized")
    return elementwise(CastParameters(f"{call.name}_stored", out_qs=[QType(operand.dtype)]), operand)
