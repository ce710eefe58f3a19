"""Converts onnxruntime's layers whose weights have a few bits and a scale for each block. They become float."""

import math

import numpy as np

from nntool.graph import Array
from nntool.graph.building import Value, expansions, moves
from nntool.graph.ops.layout import checked_axis
from nntool.importers.onnx.call import NodeCall
from nntool.importers.onnx.converters.base import converts
from nntool.importers.onnx.converters.delegation import delegate

_NOTE = "As float, with the rounded weights"
_BITS = (2, 4, 8)
_FP4 = np.array([0, 0.0625, 8, 12, 4, 6, 2, 3]) / 12
_NF4 = [
    *(-1, -0.69619280, -0.52507305, -0.39491749, -0.28444138, -0.18477343, -0.09105004, 0),
    *(0.07958030, 0.16093020, 0.24611230, 0.33791524, 0.44070983, 0.56261700, 0.72295684, 1),
]
_BNB_LEVELS = {0: np.array([*_FP4, *-_FP4]), 1: np.array(_NF4)}  # what each code means, by quant_type


def _unpacked(call: NodeCall, packed: Array, bits: int) -> Array:
    """Returns the codes in the bytes of the last axis, lowest bits first."""
    if packed.dtype != np.uint8:
        raise call.invalid(f"packed weights should be uint8, not {packed.dtype}")
    call.builder.count_constant_work(packed.size * 8 // bits)
    codes = packed[..., np.newaxis] >> np.arange(0, 8, bits, dtype=np.uint8) & 2**bits - 1
    return np.reshape(codes, (*packed.shape[:-1], -1))


def _block_numbers(call: NodeCall, size: int, default: int | None = None) -> Array:
    """Returns the block of each index of an axis. A `block_size` of 0 is all of it."""
    if (block := call.attribute("block_size", default)) < 0:
        raise call.invalid(f"its block_size is {block}")
    return np.arange(size) // (block or size)


def _real(call: NodeCall, codes: Array, scales: Array, zero_points: Array, blocks: Array, axis: int) -> Value:
    """Dequantizes codes, where `blocks` says which scale and zero point each index of `axis` has."""
    scales, zero_points = (np.broadcast_to(each, scales.shape).take(blocks, axis) for each in (scales, zero_points))
    return call.builder.constant((codes.astype(np.float32) - zero_points.astype(np.float32)) * scales)


@converts("com.microsoft.MatMulNBits", attributes="K N accuracy_level bits block_size weight_prepacked", note=_NOTE)
def _matmul(call: NodeCall) -> Value:
    call.choice("weight_prepacked", [0], 0)
    bits, columns = call.choice("bits", _BITS, 4), call.attribute("N")
    codes = _unpacked(call, call.array(1, "weights").reshape(columns, -1), bits)[:, : call.attribute("K")]
    scales = call.array(2, "scales").reshape(columns, -1)
    zero_points = call.array(3, "zero points").reshape(columns, -1) if call.has_input(3) else np.array(2 ** (bits - 1))
    if zero_points.dtype == np.uint8:
        zero_points = _unpacked(call, zero_points, bits)[:, : scales.shape[1]]
    depth = codes.shape[1]
    blocks = call.array(4, "g_idx")[:depth] if call.has_input(4) else _block_numbers(call, depth)
    weights = _real(call, codes, scales, zero_points, blocks, 1)
    return expansions.matmul(call.input(0), moves.transpose(weights), call.optional(5))


@converts("com.microsoft.GatherBlockQuantized", attributes="bits block_size gather_axis quantize_axis", note=_NOTE)
def _gather(call: NodeCall) -> Value:
    codes, scales = call.array(0, "table"), call.array(2, "scales")
    zero_points = call.array(3, "zero points") if call.has_input(3) else np.array(0)
    if codes.dtype == np.uint8:
        bits = call.choice("bits", _BITS, 4)
        codes = _unpacked(call, codes, bits)
        given = call.has_input(3)
        zero_points = (
            _unpacked(call, zero_points, bits)[..., : scales.shape[-1]] if given else np.array(2 ** (bits - 1))
        )
    axis = checked_axis(call.attribute("quantize_axis", 1), codes.ndim)
    table = _real(call, codes, scales, zero_points, _block_numbers(call, codes.shape[axis], 128), axis)
    return delegate(call, "Gather", [table, call.input(1)], axis=call.attribute("gather_axis", 0))


@converts("com.microsoft.MatMulBnb4", attributes="K N block_size quant_type training_mode transB", note=_NOTE)
def _bitsandbytes_matmul(call: NodeCall) -> Value:
    shape, levels = [call.attribute("N"), call.attribute("K")], _BNB_LEVELS[call.choice("quant_type", _BNB_LEVELS)]
    codes = _unpacked(call, call.array(1, "weights").reshape(-1, 1), 4)[:, ::-1].ravel()[: math.prod(shape)]
    weights = _real(call, levels[codes], call.array(2, "scales"), np.array(0), _block_numbers(call, codes.size), 0)
    weights = moves.reshape(weights, shape)
    return expansions.matmul(call.input(0), moves.transpose(weights) if call.attribute("transB", 1) else weights)
