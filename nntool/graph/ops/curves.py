"""Operators whose quantized form is a table of their float32 curve."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from nntool.graph import libm
from nntool.graph.ops.base import UnaryParameters, types_rule
from nntool.graph.ops.elementwise import ElementwiseParameters, symmetric_int16
from nntool.graph.qtype import Array, round_half_away

Maths = Callable[[str, Array], Array]  # applies a function, named as in C, to float32 values

_SEGMENTS = 512


def _in_float64(name: str, values: Array) -> Array:
    """Far quicker than a call to the C library for each value, and nearly always the same."""
    return np.asarray(getattr(np, name)(values, dtype=np.float64), np.float32)


@dataclass(eq=False, repr=False, kw_only=True)
class CurveParameters(UnaryParameters, ElementwiseParameters):
    """In int8, a table of every result. In int16, straight lines between 513 points."""

    _check_types = types_rule("float32", "int8", "int16")
    _check_zero_points = symmetric_int16

    def execute(self, inputs: Sequence[Array]) -> list[Array]:
        if not self.is_quantized:
            return [np.asarray(self._curve(inputs[0], _in_float64), self.out_qs[0].dtype)]
        with np.errstate(all="ignore"):
            return self._clamp(self._int16(inputs[0].astype(np.int64)) if self.is_int16 else self._int8(inputs[0]))

    def points(self) -> Array:
        """The int16 table. Each point is moved by half of the error in the middle of the line after it."""
        (low, high), (floor, ceiling) = (qtype.dequantize(qtype.limits) for qtype in self.activation_qs())
        step, steps_per_unit = (high - low) / _SEGMENTS, 2**16 / (ceiling - floor)
        places = low + np.arange(_SEGMENTS + 1, dtype=np.float32) * step
        with np.errstate(all="ignore"):
            ends, middles, last = (
                self._tabulated(real) * steps_per_unit for real in (places, places[:-1] + step / 2, np.array([high]))
            )
            starts = round_half_away(ends[:-1])
            error = np.nan_to_num(round_half_away((ends[1:] + starts) / 2) - round_half_away(middles))
            points = np.append(starts - round_half_away(error / 2), round_half_away(last))
        return np.asarray(np.clip(points, *self.out_qs[0].limits), np.int16)

    def _int8(self, stored: Array) -> Array:
        real = self._tabulated(self.in_qs[0].dequantize(np.arange(-128, 128)))
        table = round_half_away(real * (1 / self.out_qs[0].scale[0])) + self.out_qs[0].tensor_zero_point
        return np.asarray(table[stored.astype(np.intp) + 128])

    def _int16(self, stored: Array) -> Array:
        points, segment = self.points(), (stored >> 7) + _SEGMENTS // 2
        rise = np.diff(points)[segment]  # wraps, as LiteRT's does
        return np.asarray(points[segment] + ((rise * (stored & 127) + 64) >> 7)).astype(np.int16)

    def _tabulated(self, real: Array) -> Array:
        """The curve as tables have it."""
        return self._curve(real, libm.apply)

    def _curve(self, real: Array, maths: Maths) -> Array:
        raise NotImplementedError
