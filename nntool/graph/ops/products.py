"""What operators that sum products share: the way from an integer sum to the output's steps."""

from dataclasses import dataclass
from enum import Enum, auto

import numpy as np

from nntool.graph import fixed_point
from nntool.graph.ops.base import ClampedParameters, types_rule
from nntool.graph.parameters import rule
from nntool.graph.qtype import Array, round_half_away


class Rounding(Enum):
    TWICE = auto()  # an int32 sum times a Q31 multiplier, then a rounded shift
    REDUCED = auto()  # an int64 sum times a 15-bit multiplier, with ties upwards
    DOUBLE = auto()  # the sum times a float64 scale, with ties away from zero; it saturates


@dataclass(eq=False, repr=False, kw_only=True)
class ProductParameters(ClampedParameters):
    """Sums of products of inputs 0 and 1, each less its zero point. The output's channels come last."""

    _check_types = types_rule("float32", "int8", "int16")

    @rule("with int16 tensors, zero points must be 0 and the factor from sums to output steps below 2^7")
    def _check_int16(self) -> str | None:
        if self.out_qs[0].dtype != np.int16:
            return None
        if any(qtype.zero_point.any() for qtype in (*self.in_qs[:2], *self.out_qs)):
            return "another zero point"
        return None if (largest := self.rescale_factors().max()) < 2**7 else f"{largest:.3g}"

    @property
    def has_long_sums(self) -> bool:
        """Whether sums are int64. Otherwise they are int32, and wrap."""
        raise NotImplementedError

    @property
    def rounding(self) -> Rounding:
        return Rounding.REDUCED if self.has_long_sums else Rounding.TWICE

    def rescale_factors(self) -> Array:
        return self.in_qs[0].tensor_scale * self.in_qs[1].scale.astype(np.float64) / self.out_qs[0].tensor_scale

    def scales(self) -> Array:
        """For each output channel, the float64 factor from the sum to output steps."""
        return np.broadcast_to(self.rescale_factors(), self.out_dims[0].shape[-1])

    def multipliers(self) -> tuple[Array, Array]:
        """Each output channel's Q31 multiplier, and its shift."""
        return fixed_point.quantize_multipliers(self.scales())

    def rescale(self, sums: Array) -> Array:
        """Sums in output steps: before the output's zero point and the clamp."""
        if self.rounding is Rounding.DOUBLE:
            return np.asarray(np.clip(round_half_away(sums * self.scales()), -(2**30), 2**30), np.int64)
        if self.rounding is Rounding.REDUCED:
            return fixed_point.multiply_int64_by_quantized_multiplier(sums, *self.multipliers())
        return fixed_point.multiply_by_quantized_multiplier(sums, *self.multipliers())

    def _store_sums(self, sums: Array) -> list[Array]:
        """Sums are worked out in float64, which has BLAS; those of integers stay below 2**53 and are exact."""
        if self.is_float:
            return self._clamp(sums)
        return self._store_steps(
            self.rescale(sums.astype(np.int64) if self.has_long_sums else fixed_point.wrap_int32(sums))
        )
