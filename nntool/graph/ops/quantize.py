"""Defines the operators that convert between number formats."""

from collections.abc import Callable, Sequence

import numpy as np

from nntool.graph.ops.activations import SlopesParameters
from nntool.graph.ops.base import OperatorParameters, UnaryParameters
from nntool.graph.parameters import rule
from nntool.graph.qtype import Array


def _converts_among(*names: str) -> Callable[[OperatorParameters], str | None]:
    @rule(f"input and output must each be {', '.join(names[:-1])} or {names[-1]}")
    def check(node: OperatorParameters) -> str | None:
        source, target = (qtype.dtype.name for qtype in node.activation_qs())
        return None if source in names and target in names else f"{source} to {target}"

    return check


class QuantizeParameters(SlopesParameters):
    """Quantizes, dequantizes or requantizes, from `in_qs[0]` to `out_qs[0]`."""

    op_name = "quantize"
    can_be_noop = True
    is_quantizable = False

    ties_to_even: bool = False  # as ONNX has it; it counts only from float to 8 bits

    _check_types = _converts_among("float32", "int8", "uint8", "int16", "int32")

    def rescale_factors(self) -> tuple[float, ...]:
        return () if self.in_qs[0].is_float else super().rescale_factors()

    def execute(self, inputs: Sequence[Array]) -> list[Array]:
        source, target = self.activation_qs()
        if self.ties_to_even and source.is_float and target.dtype.itemsize == 1:
            with np.errstate(over="ignore"):
                return self._clamp(np.nan_to_num(np.rint(inputs[0] / target.scale[0])) + target.tensor_zero_point)
        if source.dtype == np.int32 and target.is_float:  # rounded twice, so that the chip needs no float64
            with np.errstate(over="ignore"):
                return [np.asarray(self._input_steps(0, inputs[0]).astype(np.float32) * source.scale[0])]
        if source.is_float or target.is_float:
            return [target.quantize(source.dequantize(inputs[0]))]
        return super().execute(inputs)


class CastParameters(UnaryParameters):
    """Gives stored values another type, whatever their scales. Integers wrap; floats truncate and saturate."""

    op_name = "cast"
    is_quantizable = False

    _check_types = _converts_among("float32", "int8", "uint8", "int16", "int32", "uint32", "int64", "uint64", "bool")

    def execute(self, inputs: Sequence[Array]) -> list[Array]:
        source, target = self.activation_qs()
        if not source.is_float or target.dtype.kind not in "iu":
            return [inputs[0].astype(target.dtype)]
        (low, high), real = target.limits, inputs[0].astype(np.float64)
        is_past_top = ~(real < high)  # or NaN
        return [np.where(is_past_top, high, np.where(is_past_top, 0, np.maximum(real, low)).astype(target.dtype))]
