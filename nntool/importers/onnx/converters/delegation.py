"""Lets a converter use the converters of the standard operators that its own stands for."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import onnx

from nntool.graph.building import Value
from nntool.graph.building.layers import channels_first, channels_last
from nntool.importers.onnx.call import NodeCall, checked_attributes, schema_of
from nntool.importers.onnx.converters.base import CONVERTERS
from nntool.importers.onnx.tensors import TensorReader

WINDOW_ATTRIBUTES = "auto_pad kernel_shape pads strides"
CONV_ATTRIBUTES = f"{WINDOW_ATTRIBUTES} dilations group"


def delegate(
    call: NodeCall, op_type: str, operands: Sequence[Value | None], opset: int = 13, **attributes: Any
) -> Value:
    """Returns another operator's first output. It gets `attributes`, and those of the node's own that it heeds."""
    converter = CONVERTERS[op_type]
    own = {key: value for key, value in call.attributes.items() if key in converter.attributes and value != []}
    node = onnx.helper.make_node(op_type, ["x"] * len(operands), ["y"], **own | attributes)
    checked = checked_attributes(node, call.name, schema_of(node, opset), converter.attributes, TensorReader(Path()))
    inner = replace(call, op_type=op_type, opset=opset, inputs=operands, attributes=checked, is_read=[True])
    made = converter.convert(inner)
    result = made[0] if isinstance(made, list) else made
    assert isinstance(result, Value)
    return result


def in_layout(is_channels_last: bool, x: Value, layer: Callable[[Value], Value]) -> Value:
    """Applies a layer for channels-first data to data that may be channels-last."""
    return channels_last(layer(channels_first(x))) if is_channels_last else layer(x)


def with_inputs(call: NodeCall, *indexes: int) -> NodeCall:
    """Returns the call with only these of its inputs, in this order."""
    return replace(call, inputs=[call.optional(index) for index in indexes])
