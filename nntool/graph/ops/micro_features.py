"""TFLite Micro's audio front ends are one node, from samples to features."""

from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from nntool.graph.dim import Dim, DimError
from nntool.graph.ops import fixed_fft, micro_stages
from nntool.graph.ops.base import OperatorParameters, type_names
from nntool.graph.ops.micro_stages import GAIN_TABLE_LENGTH, GainControl, NoiseReduction, outside
from nntool.graph.ops.spectrogram import Band
from nntool.graph.parameters import Example, rule
from nntool.graph.qtype import Array, QType

_FFT_LENGTHS = [2**bits for bits in range(4, 13)]


class MicroFeaturesParameters(OperatorParameters):
    """Turns the stored values of [1, samples] into [frames, bands], as TFLite Micro's front ends do.

    A frame starts every `hop` samples. It is windowed, scaled up, transformed and summed in bands, whose roots lose
    their noise and are normalized. Their logarithms are the output, or choose it from `levels`.
    Input 1 is each band's estimate of its noise, an unsigned word, and output 1 the estimate after the last frame.
    """

    op_name = "micro_features"
    INPUT_NAMES = ("input", "noise")
    input_count = len(INPUT_NAMES)
    is_quantizable = False
    example = Example(
        (1, 48),
        constants=[np.zeros(3, np.int32)],
        window=(1024, 2048, 4096, 3072) * 6,
        hop=12,
        fft_length=32,
        bands=(Band(0, (4096, 1000)), Band(1, (3096, 4096, 2000)), Band(13, (50, 4096, 700, 9))),
        gain_control=GainControl((9000, 8000, *(7000, -900, 200, 0) * 31)[:GAIN_TABLE_LENGTH], 6),
        out_qs=[QType(np.int16), QType(np.int32)],
    )

    window: tuple[int, ...]
    window_shift: int = 12  # the weights' fractional bits
    hop: int
    fft_length: int
    peak_restarts: bool = True  # as `auto_scaled` explains
    bands: tuple[Band, ...]
    noise_reduction: NoiseReduction = NoiseReduction()
    gain_control: GainControl | None = None
    log_scale: int = 64
    correction_bits: int = 3
    levels: tuple[float, ...] = ()  # the stored output for each logarithm from 0. The last also serves all higher ones
    restarts: bool = False  # each run starts from the same estimate, which is then a constant

    def input_role(self, index: int) -> str:
        return self.INPUT_NAMES[index]

    def state_updates(self) -> dict[int, int]:
        return {} if self.restarts else {1: 1}

    def activation_qs(self) -> list[QType]:
        return [self.in_qs[0], self.out_qs[0]]

    @rule("samples must be int16, the noise 32-bit integers, and the output int16 or, from levels, 8 bits or float32")
    def _check_types(self) -> str | None:
        outputs = ("int16", "int8", "uint8", "float32") if self.levels else ("int16",)
        samples, noise, output, *kept = (qtype.dtype.name for qtype in (*self.in_qs, *self.out_qs))
        fits = samples == "int16" and noise in ("int32", "uint32") and output in outputs and kept == [noise]
        return None if fits else type_names([*self.in_qs, *self.out_qs])

    @rule("the transform's length must be a power of two from 16 to 4096 that holds the window, and the hop positive")
    def _check_lengths(self) -> str | None:
        fits = self.fft_length in _FFT_LENGTHS and 0 < len(self.window) <= self.fft_length and self.hop > 0
        return None if fits else f"{self.fft_length} for a window of {len(self.window)} and a hop of {self.hop}"

    @rule("the window's weights must be from 0 to 1, with up to 14 fractional bits")
    def _check_window(self) -> str | None:
        return outside([self.window_shift], 0, 14) or outside(self.window, 0, 1 << self.window_shift)

    @rule("bands must lie within the spectrum, and have whole weights from 0 to 32767 that add up to 2^21 at most")
    def _check_bands(self) -> str | None:
        ends = [end for band in self.bands for end in (band.first, band.first + len(band.weights))]
        weights = [weight for band in self.bands for weight in band.weights]
        totals = [sum(band.weights) for band in self.bands]
        return outside(ends, 0, self.fft_length // 2 + 1) or outside(weights, 0, 32767) or outside(totals, 0, 2**21)

    @rule("shifts must be from 0 to 31, and factors from 0 to 2^31 - 1")
    def _check_settings(self) -> str | None:
        noise, snr_shift = self.noise_reduction, self.gain_control.snr_shift if self.gain_control else 0
        factors = [*noise.smoothing, *noise.one_minus_smoothing, noise.min_signal_remaining, self.log_scale]
        shifts = [noise.smoothing_bits, noise.bits, snr_shift, self.correction_bits]
        return outside(shifts, 0, 31) or outside(factors, 0, 2**31 - 1)

    @rule(f"a table of gains must have {GAIN_TABLE_LENGTH} int16 entries, and levels must be of the output's type")
    def _check_tables(self) -> str | None:
        gains = self.gain_control.table if self.gain_control else (0,) * GAIN_TABLE_LENGTH
        if len(gains) != GAIN_TABLE_LENGTH:
            return f"{len(gains)} entries"
        return outside(gains, -32768, 32767) or (
            None if self.is_float else outside(self.levels, *self.out_qs[0].limits)
        )

    def get_output_size(self, in_dims: Sequence[Dim]) -> list[Dim]:
        samples, noise = in_dims
        if samples.shape != [1, samples.size()] or samples.size() < len(self.window):
            raise DimError(f"needs one row of at least {len(self.window)} samples, not {samples}")
        if noise.size() != len(self.bands):
            raise DimError(f"a noise estimate of shape {noise} does not suit {len(self.bands)} bands")
        return [Dim.unnamed([(samples.size() - len(self.window)) // self.hop + 1, len(self.bands)]), noise]

    def _roots(self, samples: Array) -> Array:
        """Returns each band's magnitude in each frame."""
        frames = sliding_window_view(samples.astype(np.int64), len(self.window))[:: self.hop]
        frames = micro_stages.windowed(frames, np.array(self.window), self.window_shift)
        frames, shifts = micro_stages.auto_scaled(frames, peak_restarts=self.peak_restarts)
        energies = micro_stages.energies(fixed_fft.real_fft(frames, self.fft_length))
        sums = [energies[:, b.first : b.first + len(b.weights)] @ np.array(b.weights, np.int64) for b in self.bands]
        return np.asarray(micro_stages.square_roots(np.stack(sums, axis=-1)) >> shifts[:, None])

    def execute(self, inputs: Sequence[Array]) -> list[Array]:
        samples, start = inputs
        signals, noise = self._roots(samples[0]), start.ravel().astype(np.uint32).astype(np.int64)
        estimates = np.empty_like(signals)
        for frame, signal in enumerate(signals):
            signals[frame], noise = self.noise_reduction.step(signal, noise)
            estimates[frame] = noise
        if self.gain_control:
            signals = self.gain_control.of(signals, estimates)
        logarithms = micro_stages.logarithms(signals, self.log_scale, self.correction_bits)
        output = np.take(self.levels, logarithms, mode="clip") if self.levels else logarithms
        return [output.astype(self.out_qs[0].dtype), noise.astype(start.dtype).reshape(start.shape)]
