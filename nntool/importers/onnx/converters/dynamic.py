"""Converts onnxruntime's fused layers that quantize their input as they run. They become float."""

from dataclasses import replace

import numpy as np

from nntool.graph.building import Value, expansions
from nntool.importers.onnx.call import NodeCall
from nntool.importers.onnx.converters import numeric as n
from nntool.importers.onnx.converters.base import converts
from nntool.importers.onnx.converters.delegation import with_inputs
from nntool.importers.onnx.converters.fused import embedding_norm
from nntool.importers.onnx.converters.fused_attention import ATTENTION_ATTRIBUTES, self_attention
from nntool.importers.onnx.converters.quantized import dequantized
from nntool.importers.onnx.converters.recurrent import lstm

_NOTE = "As float, with the rounded weights"


def _real(call: NodeCall, index: int, scale: int, zero_point: int) -> Value:
    """Dequantizes an input, which may have a scale for each column. Floats stand in for a DynamicQuantizeLinear's."""
    if call.input(index).qtype.is_float:
        return n.scaled(call.input(index), call.number(scale, "scale"))
    return dequantized(with_inputs(call, index, scale, zero_point), 0, axis=-1)


@converts("com.microsoft.DynamicQuantizeMatMul", note=_NOTE)
def _dynamic_matmul(call: NodeCall) -> Value:
    return expansions.matmul(call.input(0), _real(call, 1, 2, 3), call.optional(4))


@converts("com.microsoft.MatMulIntegerToFloat", note=_NOTE)
def _matmul_to_float(call: NodeCall) -> Value:
    # The optimizer takes the scales from a product, in either order.
    first, second = (3, 2) if call.input(2).size > call.input(3).size else (2, 3)
    return expansions.matmul(_real(call, 0, first, 4), _real(call, 1, second, 5), call.optional(6))


@converts("com.microsoft.QAttention", attributes=ATTENTION_ATTRIBUTES, note=_NOTE)
def _attention(call: NodeCall) -> list[Value]:
    inputs = [_real(call, 0, 3, 6), _real(call, 1, 4, 7), *map(call.optional, (2, 5, 8))]
    return self_attention(replace(call, inputs=inputs))


@converts("com.microsoft.QEmbedLayerNormalization", attributes="epsilon", note=_NOTE)
def _embedding_norm(call: NodeCall) -> list[Value]:
    tables = (_real(call, index, index + 6, index + 11) if call.has_input(index) else None for index in range(2, 7))
    return embedding_norm(replace(call, inputs=[call.input(0), call.optional(1), *tables, call.optional(7)]))


@converts(
    "com.microsoft.DynamicQuantizeLSTM",
    attributes="activations activation_alpha activation_beta direction hidden_size input_forget",
    note="As a float LSTM",
)
def _dynamic_lstm(call: NodeCall) -> list[Value | None]:
    def real(index: int, scale_index: int) -> Value:
        stored = call.array(index, "weights").swapaxes(1, 2).astype(np.float32)
        scale, zero_point = (call.array(scale_index + offset, "scale").reshape(len(stored), -1, 1) for offset in (0, 1))
        return call.builder.constant((stored - zero_point) * scale)

    return lstm(replace(call, inputs=[call.input(0), real(1, 8), real(2, 10), *call.inputs[3:8]]))
