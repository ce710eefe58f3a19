"""Defines TFLite Micro's two front ends: that of its micro_speech example, and the microfrontend of microWakeWord.

Their tables are worked out in float32, step by step, since that is how the originals came by their last bits.
"""

import abc
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from nntool.audio.front_end import FrontEnd
from nntool.graph import Array, Dim, NNGraph, QType
from nntool.graph.history import append, with_history
from nntool.graph.ops import Band, MicroFeaturesParameters
from nntool.graph.ops.micro_stages import GAIN_TABLE_LENGTH, GainControl, NoiseReduction
from nntool.graph.qtype import Q15

_WEIGHT_BITS = 12  # the fractional bits of the window's and the bands' weights
_LOW_HZ, _HIGH_HZ = 125, 7500
_LOG_SCALE = 64
_LOGARITHMS = np.arange(1421)  # up to 64 ln(2^32)
_GAIN_BITS, _SNR_BITS, _GAIN_OFFSET, _GAIN_STRENGTH = 21, 12, 80, 0.95
_LN_2_HIGH, _LN_2_LOW = 0.69313812256, 9.0580006145e-06
_STEPS_IN_A_UNIT = 25.6  # of a logarithm, in a real feature


def _log1p(values: Array) -> Array:
    """Returns ln(1 + x) in float32, rounded as fdlibm's method rounds it. Four weights depend on its last bit."""
    whole = 1 + values
    twos = np.rint(np.log2(whole))
    rest = np.where(twos > 0, np.ldexp(whole, -twos.astype(int)) - 1, values)
    lost = np.where(twos > 1, 1 - (whole - values), values - (whole - 1)) / whole * (twos > 0)
    ratio, half_square = rest / (2 + rest), 0.5 * rest * rest
    series = np.polyval(np.array([*(2 / np.arange(15, 1, -2)), 0], np.float32), ratio * ratio)
    small_terms = ratio * (half_square + series) + (twos * _LN_2_LOW + lost)
    return np.asarray(twos * _LN_2_HIGH - ((half_square - small_terms) - rest))


def _mel(hertz: Array | float) -> Array:
    return 1127 * _log1p(np.asarray(hertz, np.float32) / 700)


def _hann(length: int, precision: type[np.floating]) -> tuple[int, ...]:
    phases = precision(np.pi) * 2 / length * (np.arange(length, dtype=precision) + 0.5)
    cosines = np.cos(phases, dtype=np.float64).astype(precision)
    return tuple(map(int, (0.5 - 0.5 * cosines) * (1 << _WEIGHT_BITS) + 0.5))


def _gain_control(correction_bits: int) -> GainControl:
    """Returns gains of (noise + offset)^-strength, as a parabola through the ends and the middle of each octave."""

    def gains(estimates: Array) -> Array:
        noise = estimates.astype(np.float32) / 2 ** (NoiseReduction.smoothing_bits - correction_bits)
        real = np.power(noise + _GAIN_OFFSET, -np.float32(_GAIN_STRENGTH), dtype=np.float64).astype(np.float32)
        return np.asarray(np.minimum(real * 2**_GAIN_BITS + 0.5, 32767), np.int64)

    start, middle, end = (gains(2.0 ** np.arange(1, 32) * factor) for factor in (1, 1.5, 2))
    slope = 4 * (middle - start) - (end - start)
    octaves = np.stack([start, slope, end - start - slope, np.zeros_like(start)], axis=-1)
    table = [*gains(np.arange(2)).tolist(), *octaves.ravel().tolist()]
    return GainControl(tuple(table[:GAIN_TABLE_LENGTH]), _GAIN_BITS - correction_bits - _SNR_BITS)


@dataclass(frozen=True, kw_only=True)
class _MicroFrontEnd(FrontEnd):
    """This is the base of both front ends, which differ in their hop, details of rounding and their output."""

    rate: int = 16_000
    window: int = 480
    features: int = 40
    adapts: bool = True

    peak_restarts: ClassVar[bool]
    window_precision: ClassVar[type[np.floating]]
    weight_rounding: ClassVar[float]  # what a band's weight gains before it is cut to a whole number

    @abc.abstractmethod
    def _levels(self, qtype: QType) -> Array:
        """Returns the stored output for each of the `_LOGARITHMS`."""

    def _bands(self, fft_length: int) -> tuple[Band, ...]:
        """Returns triangles that are evenly spaced in mels."""
        spacing, low = self.rate / fft_length, _mel(_LOW_HZ)
        corners = low + (_mel(_HIGH_HZ) - low) / (self.features + 1) * np.arange(self.features + 2, dtype=np.float32)
        mels = _mel(np.arange(fft_length // 2 + 1) * spacing)
        weights = np.zeros((self.features + 2, len(mels)), np.int64)
        for index in range(int(1.5 + _LOW_HZ / spacing), np.searchsorted(mels, corners[-1], side="right")):
            above = np.searchsorted(corners, mels[index])
            falling = (corners[above] - mels[index]) / (corners[above] - corners[above - 1])
            shares = np.array([falling, 1 - falling]) * (1 << _WEIGHT_BITS) + self.weight_rounding
            weights[above - 1 : above + 1, index] = shares
        return Band.rows_of(weights[1:-1].astype(np.float64))

    def _node(self, qtype: QType, *, restarts: bool) -> MicroFeaturesParameters:
        fft_bits, levels = (self.window - 1).bit_length(), self._levels(qtype)
        correction_bits = fft_bits - _WEIGHT_BITS // 2
        return MicroFeaturesParameters(
            "features",
            window=_hann(self.window, self.window_precision),
            window_shift=_WEIGHT_BITS,
            hop=self.hop,
            fft_length=1 << fft_bits,
            peak_restarts=self.peak_restarts,
            bands=self._bands(1 << fft_bits),
            gain_control=_gain_control(correction_bits),
            log_scale=_LOG_SCALE,
            correction_bits=correction_bits,
            levels=tuple(levels[: np.argmax(levels) + 1].astype(np.float64).tolist()),
            restarts=restarts,
            out_qs=[qtype, QType(np.int32)],
        )

    def graph(self, frames: int, qtype: QType, new_frames: int | None = None) -> NNGraph:
        G, is_stream, fresh = NNGraph(), new_frames is not None, new_frames or frames
        samples = G.add_input(Dim.unnamed([1, self.span(fresh)]), qtype=Q15)
        noise = G.add_constant(name="features_noise", value=np.zeros(self.features, np.int32), is_mutated=is_stream)
        G.add_dimensions()
        node = self._node(qtype, restarts=not is_stream)
        new = append(G, node, (samples, 0), (noise, 0))
        G.connect(with_history(G, "features", new, 0, frames - fresh, node.levels[0]), G.add_output())
        G.add_dimensions()
        return G


@dataclass(frozen=True, kw_only=True)
class MicroSpeech(_MicroFrontEnd):
    """MicroSpeech gives the int8 values of `audio_preprocessor_int8.tflite`, whatever scale the model gives them.

    Any other type holds the same features as real values, from 0 to 26.
    """

    hop: int = 320

    peak_restarts, window_precision, weight_rounding = True, np.float64, 0.0

    def _levels(self, qtype: QType) -> Array:
        if qtype.dtype == np.int8:
            return np.asarray(np.minimum((_LOGARITHMS * 256 + 333) // 666 - 128, 127))
        return qtype.quantize(_LOGARITHMS / _STEPS_IN_A_UNIT)


@dataclass(frozen=True, kw_only=True)
class MicroWakeWord(_MicroFrontEnd):
    """MicroWakeWord gives the real values of the `pymicro-features` package, in the model's type."""

    hop: int = 160

    peak_restarts, window_precision, weight_rounding = False, np.float32, 0.5

    def _levels(self, qtype: QType) -> Array:
        return qtype.quantize(_LOGARITHMS / _STEPS_IN_A_UNIT)
