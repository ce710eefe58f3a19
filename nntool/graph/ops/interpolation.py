"""The float form of a lookup table, which can be calibrated and quantized again."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from nntool.graph.ops.base import UnaryParameters
from nntool.graph.ops.elementwise import ElementwiseParameters
from nntool.graph.parameters import rule
from nntool.graph.qtype import Array


@dataclass(eq=False, repr=False, kw_only=True)
class InterpolationParameters(UnaryParameters, ElementwiseParameters):
    """Straight lines between `heights`, evenly spaced over the real inputs `span`, and level outside it."""

    op_name = "interpolation"

    span: tuple[float, float]
    heights: tuple[float, ...]

    @rule("the input must be float32 or int8")
    def _check_types(self) -> str | None:
        return None if self.in_qs[0].dtype.name in ("float32", "int8") else self.in_qs[0].dtype.name

    def execute(self, inputs: Sequence[Array]) -> list[Array]:
        source, target = self.activation_qs()
        real = np.interp(source.dequantize(inputs[0]), np.linspace(*self.span, len(self.heights)), self.heights)
        return [np.asarray(real >= 0.5) if target.dtype == np.bool_ else target.quantize(real)]
