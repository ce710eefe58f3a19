"""Converts RFFT2D, the operators that read complex tensors, and TensorFlow's AudioSpectrogram and Mfcc.

They become ordinary float nodes, among which import then recognises a spectrogram.
"""

import struct
from typing import Any

import numpy as np
from flatbuffers import flexbuffers

from nntool.graph import Array, QType, ops
from nntool.graph.building.frames import frame_blocks
from nntool.graph.parameters import check_size
from nntool.importers.errors import UnsupportedError
from nntool.importers.tflite.call import OperatorCall
from nntool.importers.tflite.complex_numbers import Steps, parts_of
from nntool.importers.tflite.converters.base import checked, converts, one_integer
from nntool.importers.tflite.tensors import COMPLEX_TYPE, ComplexOperand, Operand

_MFCC_FLOOR = 1e-12


@converts("RFFT2D", note="Constant lengths; see [spectrograms](audio.md#front-ends-inside-the-model)")
def _rfft2d(call: OperatorCall) -> list[Operand]:
    x, lengths, step = call.input(0), call.integers(1, "FFT length"), Steps(call)
    if (
        len(lengths) != 2
        or min(lengths) < 1
        or x.dim.rank < 2
        or x.qtype != QType()
        or call.output_qtype != COMPLEX_TYPE
    ):
        raise call.invalid(
            f"it needs two lengths, float32 matrices and a complex output, but has {lengths} and {x.dim}"
        )
    (rows, length), outer = lengths, x.dim.shape[:-2]
    kept = [*outer, min(rows, x.dim[-2]), min(length, x.dim[-1])]
    if kept != x.dim.shape:
        x = step(ops.StridedSliceParameters, x, indexes=tuple(map(range, kept)), shape=tuple(kept))
    (bins,) = call.add(ops.FftParameters(call.name, length=length), [x])
    if rows > 1:
        swapped = (*range(len(outer)), -2, -3, -1)
        columns = step(ops.TransposeParameters, bins, transpose=swapped)
        columns = step(ops.FftParameters, columns, length=rows, is_real=False)
        bins = step(ops.TransposeParameters, columns, transpose=swapped)
    split = ops.SplitParameters(f"{call.name}_parts", axis=-1, sizes=(1, 1), drops_axis=True)
    return [ComplexOperand.of_parts(*call.add(split, [bins]))]


@converts("REAL")
def _real(call: OperatorCall) -> list[Operand]:
    return [parts_of(call, 0)[0]]


@converts("IMAG")
def _imaginary(call: OperatorCall) -> list[Operand]:
    return [parts_of(call, 0)[1]]


@converts("COMPLEX_ABS")
def _magnitude(call: OperatorCall) -> list[Operand]:
    step = Steps(call)
    power = step(ops.MatrixAddParameters, *(step(ops.SquareOpParameters, part) for part in parts_of(call, 0)))
    return call.add(ops.SqrtOpParameters(call.name), [power])


def _integer_options(call: OperatorCall, *keys: str) -> list[int]:
    """As in LiteRT, even a frequency loses its fraction."""
    try:
        options: Any = flexbuffers.GetRoot(call.custom_options).AsMap
        return [int(options[key].Value) for key in keys]
    except (LookupError, TypeError, ValueError, OverflowError, RecursionError, struct.error):
        raise call.invalid(f"its options are damaged, or lack one of {', '.join(keys)}") from None


def _floats(values: Array) -> Operand:
    return Operand.of(values.astype(np.float32))


@converts("AudioSpectrogram")
def _audio_spectrogram(call: OperatorCall) -> list[Operand]:
    """It turns [samples, channels] into [channels, frames, bins], with a periodic Hann window."""
    length, hop, is_squared = _integer_options(call, "window_size", "stride", "magnitude_squared")
    x, step = call.input(0), Steps(call)
    if x.dim.rank != 2:
        raise call.invalid(f"it takes samples by channels, not shape {x.dim}")
    samples, channels = x.dim.shape
    block, numbers = checked(call, lambda: frame_blocks(samples, length, hop))
    x = step(ops.TransposeParameters, x, transpose=(1, 0)) if channels > 1 else x
    x = step(
        ops.GatherParameters, step(ops.ReshapeParameters, x, shape=(channels, -1, block)), Operand.of(numbers), axis=1
    )
    x = step(ops.ReshapeParameters, x, shape=(channels, -1, length))
    x = step(ops.MatrixMulParameters, x, _floats(np.hanning(length + 1)[:-1]))
    x = step(ops.SquareOpParameters, step(ops.FftParameters, x, length=1 << (length - 1).bit_length()))
    if is_squared:
        return call.add(ops.GlobalSumPoolParameters(call.name, axis=(3,), keep_dims=False), [x])
    return call.add(ops.SqrtOpParameters(call.name), [step(ops.GlobalSumPoolParameters, x, axis=(3,), keep_dims=False)])


def _mel_matrix(bins: int, rate: int, bands: int, lowest: int, highest: int) -> Array:
    """Returns Mfcc's triangles in mels. As HTK does, it leaves out the bins up to the one nearest the lowest edge."""
    numbers, spacing = np.arange(bins), rate / 2 / (bins - 1)
    corners, apart = np.linspace(np.log1p(lowest / 700), np.log1p(highest / 700), bands + 2, retstep=True)
    triangles = 1 - np.abs(np.log1p(numbers * spacing / 700) - corners[1:-1, None]) / apart
    return np.asarray(triangles.clip(0) * (numbers >= int(1.5 + lowest / spacing)))


@converts("Mfcc", note="Constant sample rate")
def _mfcc(call: OperatorCall) -> list[Operand]:
    keys = "lower_frequency_limit", "upper_frequency_limit", "filterbank_channel_count", "dct_coefficient_count"
    lowest, highest, bands, coefficients = _integer_options(call, *keys)
    power, rate, step = call.input(0), one_integer(call, 1, "sample rate"), Steps(call)
    if power.dim.rank != 3 or power.dim[2] < 2:
        raise call.invalid(f"it takes channels by frames by bins, not shape {power.dim}")
    if not (0 <= lowest < highest <= rate / 2 and 1 <= coefficients <= bands):
        raise UnsupportedError(
            "the frequencies must rise from 0 to at most half the sample rate, and the coefficients be no more "
            f"than the channels (found {lowest} to {highest} at {rate} Hz, and {coefficients} of {bands})"
        )
    checked(call, lambda: check_size([bands, max(bands, power.dim[2])]))
    mel = _floats(_mel_matrix(power.dim[2], rate, bands, lowest, highest)), _floats(np.zeros(bands))
    x = step(ops.FcParameters, step(ops.SqrtOpParameters, power), *mel, keep_dims=True)
    x = step(ops.LogOpParameters, step(ops.MaxOpParameters, x, _floats(np.array(_MFCC_FLOOR))))
    cosines = np.cos(np.outer(np.arange(coefficients), np.arange(bands) + 0.5) * np.pi / bands) * np.sqrt(2 / bands)
    return call.add(ops.FcParameters(call.name, keep_dims=True), [x, _floats(cosines), _floats(np.zeros(coefficients))])
