"""Operators that make or read truth values. Their inputs broadcast as in NumPy."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np
from numpy.typing import ArrayLike

from nntool.graph.dim import Dim
from nntool.graph.fixed_point import multiply_by_quantized_multiplier, quantize_multiplier
from nntool.graph.ops.base import type_names, types_rule
from nntool.graph.ops.elementwise import UNIT, ElementwiseParameters, Multiplier
from nntool.graph.parameters import rule
from nntool.graph.qtype import Array

_COMPARED_TYPES = ("float32", "int8", "int16", "int32", "int64", "bool")


@dataclass(eq=False, repr=False, kw_only=True)
class _BroadcastParameters(ElementwiseParameters):
    input_count: ClassVar[int] = 2

    def get_output_size(self, in_dims: Sequence[Dim]) -> list[Dim]:
        return [Dim.broadcast(in_dims)]


@dataclass(eq=False, repr=False, kw_only=True)
class ComparisonParameters(_BroadcastParameters):
    """Quantized inputs are compared as real values in steps of 1/256, but see `compares_stored`."""

    op_name = "compare"
    INPUT_SHIFT = 8

    relation: Literal["equal", "not_equal", "less", "less_equal", "greater", "greater_equal"]  # NumPy's functions

    @rule("inputs must share one of float32, int8, int16, int32, int64 and bool, and the output must be bool")
    def _check_types(self) -> str | None:
        fits = type_names(self.in_qs) in _COMPARED_TYPES and self.out_qs[0].dtype == np.bool_
        return None if fits else f"{type_names(self.in_qs)} to {type_names(self.out_qs)}"

    @property
    def compares_stored(self) -> bool:
        """In int16, LiteRT heeds the scales only in a test of equality."""
        return not self.is_quantized or (self.is_int16 and self.relation not in ("equal", "not_equal"))

    def rescale_factors(self) -> list[float]:
        return [qtype.tensor_scale for qtype in self.in_qs]

    def input_multiplier(self, index: int) -> Multiplier:
        """For input `index`, applied after `INPUT_SHIFT`."""
        return UNIT if self.compares_stored else quantize_multiplier(self.rescale_factors()[index])

    def rescale_input(self, index: int, stored: ArrayLike) -> Array:
        if self.compares_stored:
            return np.asarray(stored)
        shifted = self._input_steps(index, stored) << self.INPUT_SHIFT
        return multiply_by_quantized_multiplier(shifted, *self.input_multiplier(index))

    def holds(self, first: ArrayLike, second: ArrayLike) -> Array:
        return np.asarray(getattr(np, self.relation)(first, second))

    def execute(self, inputs: Sequence[Array]) -> list[Array]:
        return [self.holds(self.rescale_input(0, inputs[0]), self.rescale_input(1, inputs[1]))]


@dataclass(eq=False, repr=False, kw_only=True)
class LogicalParameters(_BroadcastParameters):
    op_name = "logical"

    needs_both: bool  # and, rather than or

    _check_types = types_rule("bool")

    def execute(self, inputs: Sequence[Array]) -> list[Array]:
        return [np.asarray((np.logical_and if self.needs_both else np.logical_or)(*inputs))]


@dataclass(eq=False, repr=False, kw_only=True)
class SelectParameters(_BroadcastParameters):
    """The second input's stored value where the first is true, and the third's elsewhere."""

    op_name = "select"
    input_count = 3

    @rule("the condition must be bool, and the other tensors must share one type")
    def _check_types(self) -> str | None:
        condition, *others = self.activation_qs()
        fits = condition.dtype == np.bool_ and len({qtype.dtype for qtype in others}) == 1
        return None if fits else f"{condition.dtype}, and {type_names(others)}"

    def execute(self, inputs: Sequence[Array]) -> list[Array]:
        return [np.where(inputs[0], inputs[1], inputs[2])]
