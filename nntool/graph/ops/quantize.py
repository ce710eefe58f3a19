"""Conversion between number formats."""

from collections.abc import Sequence
from dataclasses import dataclass

from nntool.graph.fixed_point import multiply_by_quantized_multiplier, quantize_multiplier
from nntool.graph.ops.base import UnaryParameters
from nntool.graph.parameters import rule
from nntool.graph.qtype import Array


@dataclass(eq=False, repr=False, kw_only=True)
class QuantizeParameters(UnaryParameters):
    """From `in_qs[0]` to `out_qs[0]`: quantizes, dequantizes or requantizes."""

    op_name = "quantize"

    @rule("input and output must each be float32, int8 or uint8")
    def _check_types(self) -> str | None:
        source, target = (qtype.dtype.name for qtype in self.activation_qs())
        return None if {source, target} <= {"float32", "int8", "uint8"} else f"{source} to {target}"

    def rescale_factors(self) -> float:
        return 0 if self.in_qs[0].is_float else self.in_qs[0].tensor_scale / self.out_qs[0].tensor_scale

    def multiplier(self) -> tuple[int, int]:
        """Between integer types, the Q31 multiplier and shift from input steps to output steps."""
        return quantize_multiplier(self.rescale_factors())

    def execute(self, inputs: Sequence[Array]) -> list[Array]:
        source, target = self.activation_qs()
        if source.is_float or target.is_float:
            return [target.quantize(source.dequantize(inputs[0]))]
        return self._store_steps(multiply_by_quantized_multiplier(self._input_steps(0, inputs[0]), *self.multiplier()))
