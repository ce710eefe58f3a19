"""Converts the Signal operators of TFLite Micro that are the stages of a front end."""

import numpy as np

from nntool.graph import Array, ops
from nntool.graph.ops.micro_stages import GAIN_TABLE_LENGTH, GainControl, NoiseReduction
from nntool.importers.errors import UnsupportedError
from nntool.importers.tflite.call import FlowCall, OperatorCall
from nntool.importers.tflite.converters.base import Conversion, converts, one_node
from nntool.importers.tflite.converters.signal_options import whole_option, whole_options
from nntool.importers.tflite.converters.signal_state import StatefulOperator, stateful
from nntool.importers.tflite.tensors import Operand

_MAX_BANK_WEIGHTS = 2**20  # of a filter bank, as a matrix of channels by bins


def _table(call: OperatorCall, index: int, role: str) -> Array:
    values = call.array(index, role)
    if values.dtype != np.int16 or values.ndim != 1:
        raise call.invalid(f"the {role} should be a vector of int16, not {values.dtype} of {call.input(index).dim}")
    return values.astype(np.int64)


@one_node("SignalWindow", note="Constant weights")
def _window(call: OperatorCall) -> Conversion:
    return {"window": tuple(_table(call, 1, "weights").tolist()), "shift": whole_option(call, "shift")}, [call.input(0)]


def _transform(call: OperatorCall, *, is_inverse: bool) -> list[Operand]:
    x, length = call.input(0), whole_option(call, "fft_length")
    if not x.qtype.is_float:
        node = ops.SignalFftParameters(call.name, length=length, is_inverse=is_inverse, out_qs=call.output_qtypes)
        return call.add(node, [x])
    *outer, count = x.dim.shape or [0]
    if length % 2 or (is_inverse and count != length + 2):
        raise call.invalid(
            f"an input of shape {x.dim} does not suit a transform of length {length}, which must be even"
        )
    transform = ops.FftParameters(call.name, length=length, is_inverse=is_inverse, out_qs=call.output_qtypes)
    if is_inverse:
        return call.add(transform, call.add(ops.ReshapeParameters(f"{call.name}_bins", shape=(*outer, -1, 2)), [x]))
    return call.add(ops.ReshapeParameters(f"{call.name}_parts", shape=(*outer, -1)), call.add(transform, [x]))


@converts("SignalRfft", note="int16, int32 and float32")
def _rfft(call: OperatorCall) -> list[Operand]:
    return _transform(call, is_inverse=False)


@converts("SignalIrfft", note="int16, int32 and float32")
def _irfft(call: OperatorCall) -> list[Operand]:
    return _transform(call, is_inverse=True)


@one_node("SignalEnergy", note="Zero outside its bins")
def _energy(call: OperatorCall) -> Conversion:
    return {"start": whole_option(call, "start_index"), "stop": whole_option(call, "end_index")}, [call.input(0)]


@one_node("SignalFilterBank", note="Constant tables")
def _filter_bank(call: OperatorCall) -> Conversion:
    """The file has a segment of bins between each two peaks. It falls from one channel, and rises to the next."""
    roles = "weights", "unweights", "frequency starts", "weight starts", "widths"
    falling, rising, *segments = (_table(call, index, role) for index, role in enumerate(roles, 1))
    channels, bins = whole_option(call, "num_channels"), call.input(0).dim.size()
    if not 0 < channels < min(map(len, segments)):
        raise call.invalid(f"its tables do not describe {channels} channels")
    if channels * bins > _MAX_BANK_WEIGHTS:
        raise UnsupportedError(f"channels x bins must be at most {_MAX_BANK_WEIGHTS:,} (found {channels} x {bins})")
    matrix = np.zeros((channels + 2, bins))
    for index, first, at, width in zip(range(channels + 1), *segments, strict=False):
        if min(first, at, width) < 0 or at + width > min(len(falling), len(rising)):
            raise call.invalid(f"segment {index} lies outside its tables")
        weights, room = np.stack([falling[at : at + width], rising[at : at + width]]), max(bins - first, 0)
        if weights[:, room:].any():  # segments are padded with zeros, which may lie past the end
            raise call.invalid(f"segment {index} reaches outside the {bins} bins of its input")
        matrix[index : index + 2, first : first + width] += weights[:, :room]
    return {"bands": ops.Band.rows_of(matrix[1:-1])}, [call.input(0)]


@stateful("SignalFilterBankSpectralSubtraction")
def _spectral_subtraction(call: FlowCall) -> list[Operand]:
    operator = StatefulOperator(call, "uint32")
    channels = operator.input.dim.size()
    whole_options(call, num_channels=(channels, channels))

    def even_and_odd(name: str) -> tuple[int, int]:
        return whole_option(call, name), whole_option(call, f"alternate_{name}")

    settings = NoiseReduction(
        smoothing=even_and_odd("smoothing"),
        one_minus_smoothing=even_and_odd("one_minus_smoothing"),
        min_signal_remaining=whole_option(call, "min_signal_remaining"),
        smoothing_bits=whole_option(call, "smoothing_bits"),
        bits=whole_option(call, "spectral_subtraction_bits"),
        clamping=bool(whole_option(call, "clamping")),
    )
    node = ops.SignalNoiseReductionParameters(call.name, noise_reduction=settings, out_qs=call.output_qtypes)
    return call.add(node, [operator.input, operator.variable("noise", operator.input.qtype.dtype, channels)])


@one_node("SignalPCAN", note="A constant table")
def _gain_control(call: OperatorCall) -> Conversion:
    gains = tuple(_table(call, 2, "table of gains")[:GAIN_TABLE_LENGTH].tolist())
    return {"gain_control": GainControl(gains, whole_option(call, "snr_shift"))}, [call.input(0), call.input(1)]


@one_node("SignalFilterBankLog")
def _logarithm(call: OperatorCall) -> Conversion:
    scale, bits = whole_option(call, "output_scale"), whole_option(call, "input_correction_bits")
    return {"scale": scale, "correction_bits": bits}, [call.input(0)]
