"""The Signal operators of TFLite Micro are the stages of its front end, one by one. They work on stored values."""

from collections.abc import Callable, Sequence

import numpy as np

from nntool.graph.dim import Dim, DimError
from nntool.graph.ops import fixed_fft, micro_stages
from nntool.graph.ops.base import OperatorParameters, types_rule
from nntool.graph.ops.micro_stages import GAIN_TABLE_LENGTH, GainControl, NoiseReduction, outside
from nntool.graph.ops.spectrogram import Band
from nntool.graph.parameters import ROW, Example, rule
from nntool.graph.qtype import Array, QType

_INT16, _INT32, _UINT32, _UINT64 = map(QType, ("int16", "int32", "uint32", "uint64"))
_FFT_LENGTHS = [2**bits for bits in range(2, 13)]


def _signature(inputs: str, outputs: str) -> Callable[[OperatorParameters], str | None]:
    """Returns the rule that a node's tensors have these types, in order."""

    @rule(f"it must read {inputs}, and write {outputs}")
    def check(node: OperatorParameters) -> str | None:
        found = [" and ".join(qtype.dtype.name for qtype in side) for side in (node.in_qs, node.out_qs)]
        return None if found == [inputs, outputs] else " to ".join(found)

    return check


class SignalParameters(OperatorParameters):
    """This is the base of the Signal operators. Unless one says otherwise, its tensors are vectors of one length."""

    is_quantizable = False

    def results(self, *inputs: Array) -> Sequence[Array]:
        """Returns the outputs' values for those of the inputs, all in int64."""
        raise NotImplementedError

    def execute(self, inputs: Sequence[Array]) -> list[Array]:
        outputs = zip(self.results(*(x.astype(np.int64) for x in inputs)), self.out_qs, self.out_dims, strict=True)
        return [np.asarray(values).astype(qtype.dtype).reshape(dim.shape) for values, qtype, dim in outputs]

    def get_output_size(self, in_dims: Sequence[Dim]) -> list[Dim]:
        if any(dim.shape != [in_dims[0].size()] for dim in in_dims):
            raise DimError(f"needs vectors of one length, not {' and '.join(map(str, in_dims))}")
        return [in_dims[0]] * len(self.out_qs)


class SignalWindowParameters(SignalParameters):
    """Multiplies each run of samples by the window, whose weights have `shift` fractional bits."""

    op_name = "signal_window"
    example = Example((2, 4), window=(100, 4096, 32767, -900), shift=12)

    window: tuple[int, ...]
    shift: int

    _check_types = _signature("int16", "int16")

    @rule("the window's weights must be int16, with up to 31 fractional bits")
    def _check_window(self) -> str | None:
        return outside([self.shift], 0, 31) or outside(self.window, *_INT16.limits)

    def get_output_size(self, in_dims: Sequence[Dim]) -> list[Dim]:
        if not self.window or in_dims[0].size() % len(self.window):
            raise DimError(f"an input of shape {in_dims[0]} does not divide into windows of {len(self.window)}")
        return [in_dims[0]]

    def results(self, *inputs: Array) -> Sequence[Array]:
        return [micro_stages.windowed(inputs[0].reshape(-1, len(self.window)), np.array(self.window), self.shift)]


class SignalAutoScaleParameters(SignalParameters):
    """Shifts samples left until their peak fills 16 bits. Output 1 is the shift."""

    op_name = "signal_auto_scale"
    example = Example(ROW, out_qs=[_INT16, _INT32])

    _check_types = _signature("int16", "int16 and int32")

    def get_output_size(self, in_dims: Sequence[Dim]) -> list[Dim]:
        return [super().get_output_size(in_dims)[0], Dim.unnamed([])]

    def results(self, *inputs: Array) -> Sequence[Array]:
        return micro_stages.auto_scaled(inputs[0][np.newaxis])


class SignalFftParameters(SignalParameters):
    """Transforms each row, filled up with zeros to `length`, to the real and the imaginary part of each bin in turn.

    The inverse turns those into `length` samples. Both divide by `length`.
    """

    op_name = "signal_fft"
    example = Example((2, 14), length=16)

    length: int
    is_inverse: bool = False

    _check_types = types_rule("int16", "int32")

    @rule("an integer transform's length must be a power of two from 4 to 4096")
    def _check_length(self) -> str | None:
        return None if self.length in _FFT_LENGTHS else str(self.length)

    @property
    def bits(self) -> int:
        return 8 * self.in_qs[0].dtype.itemsize

    def get_output_size(self, in_dims: Sequence[Dim]) -> list[Dim]:
        *outer, count = in_dims[0].shape or [0]
        if not (count == self.length + 2 if self.is_inverse else 0 < count <= self.length):
            raise DimError(f"an input of shape {in_dims[0]} does not suit a transform of length {self.length}")
        return [Dim.unnamed([*outer, self.length if self.is_inverse else self.length + 2])]

    def results(self, *inputs: Array) -> Sequence[Array]:
        if self.is_inverse:
            return [fixed_fft.inverse_real_fft(inputs[0].reshape(-1, self.length // 2 + 1, 2), self.bits)]
        return [fixed_fft.real_fft(inputs[0].reshape(-1, inputs[0].shape[-1]), self.length, self.bits)]


class SignalEnergyParameters(SignalParameters):
    """Gives the squared magnitude of each bin from `start` to before `stop`, and zero for the others."""

    op_name = "signal_energy"
    example = Example((8,), start=1, stop=3, out_qs=[_UINT32])

    start: int
    stop: int

    _check_types = _signature("int16", "uint32")

    def get_output_size(self, in_dims: Sequence[Dim]) -> list[Dim]:
        bins, is_odd = divmod(super().get_output_size(in_dims)[0].size(), 2)
        if is_odd or not 0 <= self.start <= self.stop <= bins:
            raise DimError(f"an input of shape {in_dims[0]} does not have the bins {self.start}:{self.stop}")
        return [Dim.unnamed([bins])]

    def results(self, *inputs: Array) -> Sequence[Array]:
        bins = inputs[0].reshape(-1, 2)
        return [np.pad(micro_stages.energies(bins[self.start : self.stop]), (self.start, len(bins) - self.stop))]


class SignalFilterBankParameters(SignalParameters):
    """Sums energies in bands."""

    op_name = "signal_filter_bank"
    example = Example(ROW, bands=(Band(0, (4096.0, 900.0)), Band(1, (3196.0, 4096.0, -7.0))), out_qs=[_UINT64])

    bands: tuple[Band, ...]

    _check_types = _signature("uint32", "uint64")

    @rule("the bands' weights must be int32")
    def _check_weights(self) -> str | None:
        return outside([weight for band in self.bands for weight in band.weights], *_INT32.limits)

    def get_output_size(self, in_dims: Sequence[Dim]) -> list[Dim]:
        bins = super().get_output_size(in_dims)[0].size()
        if not all(0 <= band.first <= bins - len(band.weights) for band in self.bands):
            raise DimError(f"a band reaches outside the {bins} bins of its input")
        return [Dim.unnamed([len(self.bands)])]

    def results(self, *inputs: Array) -> Sequence[Array]:
        sums = [inputs[0][band.first :][: len(band.weights)] @ np.array(band.weights, np.int64) for band in self.bands]
        return [np.array(sums)]


class SignalSquareRootParameters(SignalParameters):
    """Takes rounded square roots, and shifts them right by the low five bits of input 1."""

    op_name = "signal_square_root"
    input_count = 2
    example = Example(ROW, (), dtypes={1: "int32"}, out_qs=[_UINT32])

    _check_types = _signature("uint64 and int32", "uint32")

    def get_output_size(self, in_dims: Sequence[Dim]) -> list[Dim]:
        if in_dims[1].size() != 1:
            raise DimError(f"needs one shift, not {in_dims[1]}")
        return super().get_output_size(in_dims[:1])

    def results(self, *inputs: Array) -> Sequence[Array]:
        return [micro_stages.square_roots(inputs[0].astype(np.uint64)) >> (inputs[1].item() & 31)]


class SignalNoiseReductionParameters(SignalParameters):
    """Subtracts each channel's noise. Input 1 is the estimate of that, and output 1 the next one."""

    op_name = "signal_noise_reduction"
    input_count = 2
    example = Example(ROW, ROW, noise_reduction=NoiseReduction(), out_qs=[_UINT32] * 2)

    noise_reduction: NoiseReduction

    _check_types = _signature("uint32 and uint32", "uint32 and uint32")

    @rule("shifts must be from 0 to 31, and factors from 0 to 2^31 - 1")
    def _check_settings(self) -> str | None:
        noise = self.noise_reduction
        factors = [*noise.smoothing, *noise.one_minus_smoothing, noise.min_signal_remaining]
        return outside([noise.smoothing_bits, noise.bits], 0, 31) or outside(factors, 0, 2**31 - 1)

    def input_role(self, index: int) -> str:
        return ("input", "noise")[index]

    def state_updates(self) -> dict[int, int]:
        return {1: 1}

    def results(self, *inputs: Array) -> Sequence[Array]:
        return self.noise_reduction.step(*inputs)


class SignalGainControlParameters(SignalParameters):
    """Weakens each channel by its noise, which is input 1."""

    op_name = "signal_gain_control"
    input_count = 2
    example = Example(ROW, ROW, gain_control=GainControl(tuple(range(30000, 5000, -200)), 2))

    gain_control: GainControl

    _check_types = _signature("uint32 and uint32", "uint32")

    @rule(f"the table of gains must have {GAIN_TABLE_LENGTH} int16 entries, and the shift be from 0 to 31")
    def _check_settings(self) -> str | None:
        if len(table := self.gain_control.table) != GAIN_TABLE_LENGTH:
            return f"{len(table)} entries"
        return outside(table, *_INT16.limits) or outside([self.gain_control.snr_shift], 0, 31)

    def results(self, *inputs: Array) -> Sequence[Array]:
        return [self.gain_control.of(*inputs)]


class SignalLogParameters(SignalParameters):
    """Gives scale * ln(x * 2^correction_bits)."""

    op_name = "signal_log"
    example = Example(ROW, scale=64, correction_bits=3, out_qs=[_INT16])

    scale: int
    correction_bits: int

    _check_types = _signature("uint32", "int16")

    @rule("shifts must be from 0 to 31, and factors from 0 to 2^31 - 1")
    def _check_settings(self) -> str | None:
        return outside([self.correction_bits], 0, 31) or outside([self.scale], 0, 2**31 - 1)

    def results(self, *inputs: Array) -> Sequence[Array]:
        return [micro_stages.logarithms(inputs[0], self.scale, self.correction_bits)]
