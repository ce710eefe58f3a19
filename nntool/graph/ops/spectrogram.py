"""A spectrogram cuts sound into frames, and gives the strength of each frame in each band of frequencies."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from nntool.graph.dim import Dim, DimError
from nntool.graph.ops.base import OperatorParameters, type_names
from nntool.graph.parameters import rule
from nntool.graph.qtype import Array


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


class SpectrogramParameters(OperatorParameters):
    """Turns [..., samples] into [..., frames, bands]. A frame starts every `hop` samples, as long as a whole one fits.

    Each is multiplied by the window and filled up with zeros to `fft_length`. The magnitudes of its transform are
    raised to `power`, and summed in `bands`. Without any, each bin is its own.
    """

    op_name = "spectrogram"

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
        frames = sliding_window_view(samples.astype(np.float64), len(self.window), axis=-1)[..., :: self.hop, :]
        values = np.abs(np.fft.rfft(frames * self.window, self.fft_length)) ** self.power
        if self.bands:
            sums = [values[..., band.first : band.first + len(band.weights)] @ band.weights for band in self.bands]
            values = np.stack(sums, axis=-1)
        return self.logarithm.of(values) if self.logarithm else values

    def execute(self, inputs: Sequence[Array]) -> list[Array]:
        return [self.out_qs[0].quantize(self.real_results(self.in_qs[0].dequantize(inputs[0])))]
