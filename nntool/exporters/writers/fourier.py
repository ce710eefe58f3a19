"""Writes Fourier transforms and float spectrograms: with RFFT2D where it takes the length, else as a dense layer."""

import math

import numpy as np

from nntool.exporters.emitter import Emitter, write
from nntool.exporters.model import ExportTensor, InexpressibleError
from nntool.graph import Array, QType, ops
from nntool.graph.building.frames import frame_blocks

_FLOAT, _COMPLEX = QType(), QType(np.complex64)
_MOST_WEIGHTS = 2**23


def _dense(out: Emitter, rows: ExportTensor, weights: Array) -> ExportTensor:
    return out.op(
        "FULLY_CONNECTED", [rows, out.constant("weights", weights, _FLOAT), None], (rows.shape[0], len(weights))
    )


def _transformed(out: Emitter, node: ops.FftParameters, rows: ExportTensor) -> ExportTensor:
    """Returns the node's results for a matrix with all the values of one transform in each row."""
    count, given = rows.shape
    if node.reads_samples and node.length > 1 and node.length.bit_count() == 1:
        shape, lengths = (count, 1, node.bins), out.constant("lengths", [1, node.length])
        bins = out.op("RFFT2D", [out.view(rows, (count, 1, given)), lengths], shape, _COMPLEX)
        parts = [out.op(opcode, [bins], shape) for opcode in ("REAL", "IMAG")]
        return out.view(out.op("PACK", parts, (*shape, 2), ValuesCount=2, Axis=3), (count, 2 * node.bins))
    if given * 2 * node.bins > _MOST_WEIGHTS:
        raise InexpressibleError(f"LiteRT has no such FFT, and as a matrix one of length {node.length:,} is too large")
    impulses = np.eye(given).reshape(given, -1, *[2] * (not node.reads_samples))
    return _dense(out, rows, node.execute([impulses])[0].reshape(given, -1).T)


@write.register
def _fft(node: ops.FftParameters, out: Emitter) -> ExportTensor:
    size, given = node.in_dims[0].size(), math.prod(node.in_dims[0].shape[-1 if node.reads_samples else -2 :])
    return _transformed(out, node, out.view(out.inputs[0], (size // given, given)))


@write.register
def _spectrogram(node: ops.SpectrogramParameters, out: Emitter) -> ExportTensor:
    if not node.in_qs[0].is_float:
        raise InexpressibleError(
            "LiteRT has no integer spectrogram; keep the model's own float, with `qtune --step NODE scheme=float`, "
            "or remove a front end with `audio none`"
        )
    length, samples = len(node.window), node.in_dims[0][-1]
    signals, (block, numbers) = node.in_dims[0].size() // samples, frame_blocks(samples, length, node.hop)
    blocks, count = out.view(out.inputs[0], (signals, samples // block, block)), signals * len(numbers)
    frames = out.op("GATHER", [blocks, out.constant("blocks", numbers)], (signals, *numbers.shape, block), Axis=1)

    def combined(opcode: str, x: ExportTensor, operand: object) -> ExportTensor:
        return out.op(opcode, [x, out.constant(opcode.lower(), np.asarray(operand), _FLOAT)], x.shape)

    x = combined("MUL", out.view(frames, (count, length)), node.window)
    x = out.view(_transformed(out, ops.FftParameters("", length=node.fft_length), x), (count, node.bins, 2))
    x = out.op("SUM", [out.op("SQUARE", [x], x.shape), out.constant("axis", [2])], (count, node.bins))
    x = out.op("SQRT", [x], x.shape) if node.power == 1 else x
    if node.bands:
        x = _dense(
            out, x, np.array([np.pad(b.weights, (b.first, node.bins - b.first - len(b.weights))) for b in node.bands])
        )
    if logarithm := node.logarithm:
        x = combined("ADD", combined("MAXIMUM", x, logarithm.floor), logarithm.offset)
        x = combined("MUL", out.op("LOG", [x], x.shape), logarithm.gain)
    return x
