"""What the elementwise operators share."""

from dataclasses import dataclass

import numpy as np

from nntool.graph.ops.base import OperatorParameters
from nntool.graph.parameters import rule

Multiplier = tuple[int, int]  # in Q31, and a shift to the left
UNIT: Multiplier = (1 << 30, 1)


@dataclass(eq=False, repr=False, kw_only=True)
class ElementwiseParameters(OperatorParameters):
    """Each output depends on one element of each input. `execute` takes any shapes, so it can fill a lookup table."""

    @property
    def is_quantized(self) -> bool:
        """Whether the inputs count steps of a scale, rather than being floats, plain integers or truth values."""
        return self.in_qs[0].dtype.name in ("int8", "uint8", "int16")

    @property
    def is_int16(self) -> bool:
        return bool(self.in_qs[0].dtype == np.int16)


@rule("int16 tensors must have zero point 0")
def symmetric_int16(node: OperatorParameters) -> str | None:
    return next((str(q.tensor_zero_point) for q in node.activation_qs() if q.dtype == np.int16 and q.zero_point), None)


def nearest_power_of_two(scale: float) -> int | None:
    """The exponent of a scale that LiteRT takes for a power of two."""
    exponent = np.log2(scale)
    return round(exponent) if abs(exponent - round(exponent)) < 1e-3 else None
