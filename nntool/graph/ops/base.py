"""The base classes of operators hold their type rules, fused activations and elementwise form."""

import copy
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from nntool.graph.dim import Dim
from nntool.graph.fixed_point import wrap_int32
from nntool.graph.parameters import IMAGE, Example, Parameters, rule
from nntool.graph.qtype import Array, QType

MAX_RESCALE = 2**30  # from 2**31 on, LiteRT shifts an int32 by more than its width
Multiplier = tuple[int, int]  # in Q31, and a shift to the left
UNIT: Multiplier = (1 << 30, 1)


def type_names(qtypes: Iterable[QType]) -> str:
    """Returns the distinct types' names, joined by "and"."""
    return " and ".join(dict.fromkeys(qtype.dtype.name for qtype in qtypes))


def types_rule(*names: str) -> Callable[["OperatorParameters"], str | None]:
    """Returns the rule that a node's tensors share one of these types. Assign it to `_check_types`."""
    choices = [f"all {name}" for name in names]

    @rule(f"tensors must be {' or '.join(filter(None, (', '.join(choices[:-1]), choices[-1])))}")
    def check(node: "OperatorParameters") -> str | None:
        found = type_names(node.activation_qs())
        return None if found in names else found

    return check


@rule("the condition must be bool, and the other tensors must share one type")
def check_choice_types(node: "OperatorParameters") -> str | None:
    """Checks the types of a node whose first input is a condition. Assign it to `_check_types`."""
    condition, *others = node.activation_qs()
    fits = condition.dtype == np.bool_ and len({qtype.dtype for qtype in others}) == 1
    return None if fits else f"{condition.dtype}, and {type_names(others)}"


@dataclass(frozen=True)
class Activation:
    """An Activation is a clamp to real bounds: the ReLU family, or nothing."""

    low: float = -math.inf
    high: float = math.inf

    def stored_range(self, qtype: QType) -> tuple[float, float]:
        """Returns the bounds as stored values: ints for an integer type."""
        low, high = qtype.quantize([self.low, self.high]).tolist()
        return low, high

    def then(self, other: "Activation") -> "Activation":
        """Returns both clamps as one."""
        return Activation(*(min(max(bound, other.low), other.high) for bound in (self.low, self.high)))

    def __str__(self) -> str:
        names = {(-math.inf, math.inf): "none", (0, math.inf): "relu", (0, 6): "relu6"}
        return names.get((self.low, self.high), f"clamp({self.low:g}, {self.high:g})")


RELU = Activation(0, math.inf)


class OperatorParameters(Parameters):
    """This is the base of a node that computes its outputs from its inputs."""

    @property
    def is_float(self) -> bool:
        return self.out_qs[0].is_float

    def activation_qs(self) -> list[QType]:
        """Returns the types of all inputs and outputs other than weights and biases."""
        return [*self.in_qs, *self.out_qs]

    def rescale_factors(self) -> ArrayLike:
        """Returns the real factors by which the integer form multiplies."""
        return ()

    _check_types = types_rule("float32", "int8")

    @rule("only weights may have a scale for each channel")
    def _check_one_scale(self) -> str | None:
        return next((f"{q.scale.size} scales" for q in self.activation_qs() if q.is_per_channel), None)

    @rule("the factor from input steps to output steps must be below 2^30")
    def _check_rescale(self) -> str | None:
        largest = 0 if self.is_float else np.max(self.rescale_factors(), initial=0)
        return None if largest < MAX_RESCALE else f"{largest:.3g}"

    @property
    def takes_int16(self) -> bool:
        """Says whether its types would do with int16 in place of every int8."""
        wide = copy.copy(self)
        wide.in_qs, wide.out_qs = (
            [QType(np.int16) if qtype.dtype == np.int8 else qtype for qtype in side]
            for side in (self.in_qs, self.out_qs)
        )
        return not wide._check_types()

    def output_range(self) -> tuple[float, float]:
        """Returns the lowest and highest output, as stored values: ints for an integer type."""
        return Activation().stored_range(self.out_qs[0])

    def _clamp(self, values: Array) -> list[Array]:
        return [np.asarray(np.clip(values, *self.output_range()), self.out_qs[0].dtype, order="C")]

    def _store_steps(self, steps: Array) -> list[Array]:
        """Returns the output for values counted in its steps from real zero. The sum wraps, as LiteRT's does."""
        return self._clamp(wrap_int32(steps + self.out_qs[0].tensor_zero_point))

    def _input_steps(self, index: int, stored: ArrayLike) -> Array:
        return np.asarray(stored, np.int64) - self.in_qs[index].tensor_zero_point


class ClampedParameters(OperatorParameters):
    """This is the base of an operator that ends in a fused activation."""

    activation: Activation = Activation()

    def output_range(self) -> tuple[float, float]:
        return self.activation.stored_range(self.out_qs[0])


class ElementwiseParameters(OperatorParameters):
    """Computes each output from one element of each input. `execute` takes any shapes, so it can fill a table."""

    @property
    def is_quantized(self) -> bool:
        """Says whether the inputs count steps of a scale, rather than being floats, plain integers or bools."""
        return self.in_qs[0].dtype.name in ("int8", "uint8", "int16")

    @property
    def is_int16(self) -> bool:
        return bool(self.in_qs[0].dtype == np.int16)

    def get_output_size(self, in_dims: Sequence[Dim]) -> list[Dim]:
        return [Dim.broadcast(in_dims)]


class UnaryParameters(ElementwiseParameters):
    """This is the base of an elementwise operator of one input."""

    is_order_free = is_channelwise = True
    example = Example(IMAGE)

    def get_output_size(self, in_dims: Sequence[Dim]) -> list[Dim]:
        return [in_dims[0].clone()]


@rule("int16 tensors must have zero point 0")
def symmetric_int16(node: OperatorParameters) -> str | None:
    """Checks the rule that a class takes on by assigning it to `_check_zero_points`."""
    return next((str(q.tensor_zero_point) for q in node.activation_qs() if q.dtype == np.int16 and q.zero_point), None)


def nearest_power_of_two(scale: float) -> int | None:
    """Returns the exponent of a scale that LiteRT takes for a power of two."""
    exponent = np.log2(scale)
    return round(exponent) if abs(exponent - round(exponent)) < 1e-3 else None
