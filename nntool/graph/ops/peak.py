"""Defines the division of a clip by its peak, done afterwards on the logarithms of its spectrogram."""

import math
from collections.abc import Sequence

import numpy as np

from nntool.graph.dim import Dim, DimError
from nntool.graph.ops.base import ElementwiseParameters, symmetric_int16, types_rule
from nntool.graph.ops.spectrogram import Logarithm
from nntool.graph.parameters import IMAGE, Example, rule
from nntool.graph.qtype import Array

_POINTS = 256  # in each table, and one more for the end of the last line
_EXTRA_BITS = 8  # of the peak's logarithm


class PeakNormalizationParameters(ElementwiseParameters):
    """Turns `gain * ln(x)` and a peak into the `logarithm` of `x / |peak| ** power`. A peak of 0 counts as one step."""

    op_name = "peak_normalization"
    input_count = 2
    is_quantizable = False
    example = Example(IMAGE, (1,), logarithm=Logarithm(0.1, 0.01, 0.02))

    power: int = 1
    logarithm: Logarithm

    _check_types = types_rule("int16")
    _check_zero_points = symmetric_int16

    @rule("the output must have the first input's scale")
    def _check_rescale(self) -> str | None:
        return None if self.in_qs[0] == self.out_qs[0] else f"{self.in_qs[0]} and {self.out_qs[0]}"

    def get_output_size(self, in_dims: Sequence[Dim]) -> list[Dim]:
        if in_dims[1].size() != 1:
            raise DimError(f"an input of shape {in_dims[1]} is not one peak")
        return super().get_output_size(in_dims)

    def peak_levels(self) -> tuple[Array, Array]:
        """Returns the two parts of a peak's level in fine steps: for its highest bit, and for the 8 bits after that."""
        steps = self.power * self.logarithm.gain / self.in_qs[0].tensor_scale * 2**_EXTRA_BITS
        octaves = np.log(2.0 ** np.arange(16) * self.in_qs[1].tensor_scale)
        fractions = np.log1p(np.arange(_POINTS + 1) / _POINTS)
        first, second = (
            np.clip(np.rint(steps * part), -(2**29), 2**29).astype(np.int32) for part in (octaves, fractions)
        )
        return first, second

    def floor_and_offset(self) -> tuple[int, Array]:
        """Returns the floor as a level, and what the offset adds to every 256th level, from the lowest on."""
        gain, scale = self.logarithm.gain, self.in_qs[0].tensor_scale
        floor, offset = (
            math.log(value) if value else -math.inf for value in (self.logarithm.floor, self.logarithm.offset)
        )
        logs = np.linspace(-(2**15), 2**15, _POINTS + 1) * scale / gain
        added = np.rint(np.logaddexp(0, offset - logs) * gain / scale)
        return int(self.out_qs[0].quantize(gain * floor)), np.minimum(added, 2**16).astype(np.int32)

    def execute(self, inputs: Sequence[Array]) -> list[Array]:
        (octaves, fractions), (floor, added) = self.peak_levels(), self.floor_and_offset()
        size = np.maximum(np.abs(inputs[1].astype(np.int64)), 1)
        octave = np.frexp(size)[1] - 1
        peak = octaves[octave] + _between(fractions, (size << (16 - octave)) - 2**16)
        levels = np.clip(inputs[0] - ((peak + 2 ** (_EXTRA_BITS - 1)) >> _EXTRA_BITS), floor, 2**15 - 1)
        return self._clamp(levels + _between(added, levels + 2**15))


def _between(points: Array, places: Array) -> Array:
    """Returns the heights at 16-bit places of straight lines between 257 points."""
    index = places >> 8
    return np.asarray(points[index] + ((np.diff(points)[index] * (places & 255) + 128) >> 8))
