"""A spectrogram cuts sound into frames, and gives the strength of each frame in each band of frequencies."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from nntool.graph.dim import Dim, DimError
from nntool.graph.fixed_fourier import MAX_LENGTH, Transform, Window, has_transform, transform_of
from nntool.graph.fixed_levels import FixedBands, FixedLogarithm, float_bits, stored_levels
from nntool.graph.ops.base import OperatorParameters, type_names
from nntool.graph.parameters import Example, rule
from nntool.graph.qtype import Array, QType


@dataclass(frozen=True)
class Band:
    """A Band is a weighted sum of adjacent bins, from `first` on."""

    first: int
    weights: tuple[float, ...]

    @staticmethod
    def rows_of(matrix: Array) -> tuple["Band", ...]:
        """Returns the rows of a matrix of bands by bins, without the zeros at their ends."""
        return tuple(Band(int(np.argmax(row != 0)), tuple(np.trim_zeros(row).tolist())) for row in matrix)


@dataclass(frozen=True)
class Logarithm:
    """A Logarithm stands for gain * ln(max(x, floor) + offset)."""

    gain: float = 1.0
    floor: float = 0.0
    offset: float = 0.0

    def of(self, values: Array) -> Array:
        return np.asarray(self.gain * np.log(np.maximum(values, self.floor) + self.offset))


@dataclass(frozen=True, eq=False)
class FixedSpectrogram:
    """A FixedSpectrogram holds the integers with which a spectrogram of int16 samples is computed."""

    transform: Transform
    window: Window
    bins: slice  # those that are needed, from which the bands count
    power: int
    bands: FixedBands | None
    logarithm: FixedLogarithm | None
    output: QType

    def results(self, frames: Array) -> Array:
        """Returns the stored outputs for [frames, samples]."""
        magnitudes, shifts = self.transform.magnitudes(frames[:, : len(self.window.weights)], self.window, self.bins)
        exponents = self.power * (self.window.exponent - shifts)
        if self.bands:
            levels = float_bits(self.bands.sums(magnitudes), exponents + self.bands.exponents)
        else:
            levels = float_bits(magnitudes**self.power, exponents)
        return stored_levels(levels, self.logarithm, self.output)


class SpectrogramParameters(OperatorParameters):
    """Turns [..., samples] into [..., frames, bands]. A frame starts every `hop` samples, as long as a whole one fits.

    Each is multiplied by the window and filled up with zeros to `fft_length`. The magnitudes of its transform are
    raised to `power`, and summed in `bands`. Without any, each bin is its own.
    """

    op_name = "spectrogram"
    example = Example((2, 40), window=(0.1, 0.3, 0.5, 0.5, 0.3, 0.1), hop=4, fft_length=8, power=1)

    window: tuple[float, ...]
    hop: int
    fft_length: int
    power: int = 2
    bands: tuple[Band, ...] = ()
    logarithm: Logarithm | None = None

    @rule("samples and output must be float32, or the samples int16 and the output float32, int8, uint8 or int16")
    def _check_types(self) -> str | None:
        samples, output = (qtype.dtype.name for qtype in self.activation_qs())
        outputs = {"float32": ("float32",), "int16": ("float32", "int8", "uint8", "int16")}
        return None if output in outputs.get(samples, ()) else type_names(self.activation_qs())

    @rule("the window, the hop and the transform must not be empty, the power 1 or 2, and the bands within the bins")
    def _check_sizes(self) -> str | None:
        if min(len(self.window), self.hop, self.fft_length) < 1 or self.power not in (1, 2):
            return f"window {len(self.window)}, hop {self.hop}, length {self.fft_length} and power {self.power}"
        outside = (band for band in self.bands if not 0 <= band.first <= self.bins - (len(band.weights) or 1))
        return next((f"{len(band.weights)} weights from bin {band.first}" for band in outside), None)

    @rule(f"in integers, the transform's length must be at most {MAX_LENGTH}, with no prime factor but 2, 3 and 5")
    def _check_length(self) -> str | None:
        return None if self.in_qs[0].is_float or has_transform(self.fft_length) else str(self.fft_length)

    @rule("in integers, the samples' zero point must be 0, and no weight of a band or offset of the logarithm negative")
    def _check_signs(self) -> str | None:
        if self.in_qs[0].is_float:
            return None
        if zero_point := self.in_qs[0].tensor_zero_point:
            return f"zero point {zero_point}"
        least = min([self.logarithm.offset if self.logarithm else 0, *(min((0, *b.weights)) for b in self.bands)])
        return f"{least:g}" if least < 0 else None

    @property
    def bins(self) -> int:
        return self.fft_length // 2 + 1

    def get_output_size(self, in_dims: Sequence[Dim]) -> list[Dim]:
        *outer, length = in_dims[0].shape or [0]
        if length < len(self.window):
            raise DimError(f"an input of shape {in_dims[0]} is shorter than the window of {len(self.window)}")
        return [Dim.unnamed([*outer, (length - len(self.window)) // self.hop + 1, len(self.bands) or self.bins])]

    def real_results(self, samples: Array) -> Array:
        """Returns the real outputs for real samples, in float64."""
        frames = self._frames(samples.astype(np.float64))
        values = np.abs(np.fft.rfft(frames * self.window, self.fft_length)) ** self.power
        if self.bands:
            sums = [values[..., band.first : band.first + len(band.weights)] @ band.weights for band in self.bands]
            values = np.stack(sums, axis=-1)
        return self.logarithm.of(values) if self.logarithm else values

    def fixed(self) -> FixedSpectrogram:
        """Returns the integer form. The samples' scale goes into the window, and so does that of a linear output."""
        step, log, transform = self.out_qs[0].tensor_scale, self.logarithm, transform_of(self.fft_length)
        gain = self.in_qs[0].tensor_scale / (1 if log else step ** (1 / self.power))
        window = transform.scaled(gain * np.array(self.window[: self.fft_length]))
        bins, bands = slice(0, self.bins), None
        if self.bands:
            firsts, rows = [band.first for band in self.bands], [band.weights for band in self.bands]
            bins = slice(min(firsts), max(band.first + (len(band.weights) or 1) for band in self.bands))
            # Parseval's theorem bounds the energy of a frame's spectrum.
            spread = self.fft_length * np.sum((window.weights / 2**32 / math.prod(transform.radixes)) ** 2)
            bands = FixedBands.of([first - bins.start for first in firsts], rows, self.power, spread)
        logarithm = FixedLogarithm.of(log.gain / step, log.floor, log.offset) if log else None
        return FixedSpectrogram(transform, window, bins, self.power, bands, logarithm, self.out_qs[0])

    def execute(self, inputs: Sequence[Array]) -> list[Array]:
        if self.in_qs[0].is_float:
            return [self.out_qs[0].quantize(self.real_results(inputs[0]))]
        frames = self._frames(inputs[0])
        return [self.fixed().results(frames.reshape(-1, len(self.window))).reshape(*frames.shape[:-1], -1)]

    def _frames(self, samples: Array) -> Array:
        return sliding_window_view(samples, len(self.window), axis=-1)[..., :: self.hop, :]
