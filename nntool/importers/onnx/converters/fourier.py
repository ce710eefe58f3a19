"""Converts Fourier transforms, and works out their windows and mel matrices."""

import numpy as np

from nntool.graph.building import Value, moves
from nntool.graph.building.frames import framed
from nntool.graph.ops import FftParameters
from nntool.graph.ops.layout import checked_axis
from nntool.importers.onnx.call import NodeCall
from nntool.importers.onnx.converters import numeric as n
from nntool.importers.onnx.converters.base import converts
from nntool.importers.onnx.tensors import numpy_type

_COSINE_TERMS = {"HannWindow": (0.5, -0.5), "HammingWindow": (25 / 46, -21 / 46), "BlackmanWindow": (0.42, -0.5, 0.08)}


def _signal(call: NodeCall) -> Value:
    x = call.input(0)
    if x.rank < 2 or x.shape[-1] not in (1, 2):
        raise call.invalid(f"a signal's last axis must be 1 for real or 2 for complex, but its shape is {x.dim}")
    return x


def _transformed(call: NodeCall, x: Value, length: int, *, is_inverse: bool = False) -> Value:
    """Transforms [..., values, 1 or 2], cut or filled up to `length`."""
    is_real, is_complex = bool(call.attribute("onesided")), x.shape[-1] == 2
    if is_real and is_complex != is_inverse:
        raise call.invalid("a one-sided transform takes real samples, and its inverse complex bins")
    node = FftParameters("", length=length, is_real=is_real, is_inverse=is_inverse)
    x = moves.slice_axis(x, x.rank - 2, slice(node.bins if is_inverse else length))
    if not is_complex:
        x = moves.squeeze(x, [-1]) if is_real else moves.pad(x, (*[(0, 0)] * (x.rank - 1), (0, 1)))
    (result,) = call.builder.add(node, x)
    return moves.expand_dims(result, [-1]) if node.writes_samples else result


@converts("DFT", attributes="axis inverse onesided", note="Any length; constant length and axis")
def _dft(call: NodeCall) -> Value:
    x, is_inverse = _signal(call), bool(call.attribute("inverse"))
    axis = checked_axis(call.number(2, "axis") if call.has_input(2) else call.attribute("axis", -2), x.rank)
    if axis == x.rank - 1:
        raise call.invalid("the last axis holds real and imaginary parts, and cannot be transformed")
    length = 2 * (x.shape[axis] - 1) if is_inverse and call.attribute("onesided") else x.shape[axis]
    length = int(call.number(1, "length")) if call.has_input(1) else length
    order = [*(other for other in range(x.rank - 1) if other != axis), axis, x.rank - 1]
    result = _transformed(call, moves.transpose(x, order), length, is_inverse=is_inverse)
    return moves.transpose(result, np.argsort(order).tolist())


@converts("STFT", attributes="onesided", note="Any length; constant step and length")
def _stft(call: NodeCall) -> Value:
    # PyTorch's older exporter leaves out the last axis, and ONNX Runtime accepts that.
    x = moves.expand_dims(call.input(0), [-1]) if call.input(0).rank == 2 else _signal(call)
    window = call.optional(2)
    if x.rank != 3 or not (window or call.has_input(3)):
        raise call.invalid("it needs a signal of [batch, samples, 1 or 2], and a window or a frame length")
    length = window.size if window and not call.has_input(3) else int(call.number(3, "frame length"))
    frames = framed(x, length, int(call.number(1, "frame step")))
    return _transformed(call, n.multiply(frames, moves.reshape(window, (length, 1))) if window else frames, length)


@converts(*_COSINE_TERMS, attributes="alpha beta output_datatype periodic", note="Of a constant size")
def _window(call: NodeCall) -> Value:
    size = int(call.number(0, "size"))
    call.builder.count_constant_work(max(size, 0))
    angles = 2 * np.pi * np.arange(size) / max(size if call.attribute("periodic") else size - 1, 1)
    terms = _COSINE_TERMS[call.op_type]
    if "alpha" in call.attributes:  # Hamming's, from opset 29 on
        terms = call.attribute("alpha"), -call.attribute("beta")
    window = np.sum([term * np.cos(index * angles) for index, term in enumerate(terms)], axis=0)
    return call.builder.constant(window.astype(numpy_type(call.attribute("output_datatype"))))


@converts("MelWeightMatrix", attributes="output_datatype", note="Of constants")
def _mel_weight_matrix(call: NodeCall) -> Value:
    """ONNX's triangles have their corners on whole bins, and the last stops a step short of the upper edge."""
    roles = "number of bands", "length", "sample rate", "lower edge", "upper edge"
    bands, length, rate, lowest, highest = (call.number(index, role) for index, role in enumerate(roles))
    if min(bands, length, rate) < 1 or not 0 <= lowest <= highest <= rate / 2:
        raise call.invalid("its sizes must be positive, and its edges between 0 and half the sample rate")
    call.builder.count_constant_work(int(bands) * (int(length) // 2 + 1))
    mels = np.linspace(np.log10(1 + lowest / 700), np.log10(1 + highest / 700), int(bands) + 2, endpoint=False)
    corners = 700 * (10**mels - 1) * (length + 1) // rate
    bins, left, middle, right = np.arange(length // 2 + 1)[:, None], corners[:-2], corners[1:-1], corners[2:]
    rising, falling = (bins - left) / np.maximum(middle - left, 1), (right - bins) / np.maximum(right - middle, 1)
    slopes = np.where(bins == middle, 1, np.where(bins < middle, rising, falling))
    return call.builder.constant(slopes.clip(0).astype(numpy_type(call.attribute("output_datatype"))))
