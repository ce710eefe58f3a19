"""One time step of an LSTM, in float and in LiteRT's integer arithmetic. Rows are the batch."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from nntool.graph import fixed_point16
from nntool.graph.fixed_point import (
    multiply_by_quantized_multiplier,
    quantize_multiplier,
    rounding_divide_by_pot,
    wrap_int32,
)
from nntool.graph.qtype import Array, QType

Values = Mapping[str, Array]  # by the input's name
Watch = Callable[[str, Array], None]  # sees a float step's inner tensors, and by a matrix's name what it multiplies

GATE_FRACTION_BITS = 12
_NORM_EPSILON = np.float32(1e-8)

ACTIVATIONS: dict[str, Callable[[Array], Array]] = {
    "none": lambda x: x,
    "relu": lambda x: np.maximum(x, 0),
    "relu_n1_to_1": lambda x: np.clip(x, -1, 1),
    "relu6": lambda x: np.clip(x, 0, 6),
    "tanh": np.tanh,
    "sign_bit": lambda x: np.signbit(x).astype(x.dtype),
}


def ignore(name: str, values: Array) -> None:
    """The `Watch` of an ordinary run."""


def _clipped(values: Array, clip: float) -> Array:
    return np.clip(values, -clip, clip) if clip else values


def _logistic(values: Array) -> Array:
    return np.asarray(1 / (1 + np.exp(-values)))


@dataclass(frozen=True)
class FloatCell:
    values: Values
    activate: Callable[[Array], Array]
    cell_clip: float
    proj_clip: float
    watch: Watch

    def step(self, x: Array, states: list[Array]) -> list[Array]:
        values, (cell, hidden) = self.values, states
        forget = _logistic(self._gate("f", x, hidden, cell))
        admit = _logistic(self._gate("i", x, hidden, cell)) if "i_b" in values else 1 - forget
        cell = _clipped(forget * cell + admit * self.activate(self._gate("c", x, hidden, cell)), self.cell_clip)
        self.watch("cell", cell)
        hidden = _logistic(self._gate("o", x, hidden, cell)) * self.activate(cell)
        if "proj_w" in values:
            hidden = _clipped(hidden @ values["proj_w"].T + values.get("proj_b", 0), self.proj_clip)
        return [cell, hidden]

    def _gate(self, gate: str, x: Array, hidden: Array, cell: Array) -> Array:
        values = self.values
        self.watch(f"i_2_{gate}_w", x)
        self.watch(f"r_2_{gate}_w", hidden)
        sums = x @ values[f"i_2_{gate}_w"].T + hidden @ values[f"r_2_{gate}_w"].T
        if f"c_2_{gate}_w" in values:
            sums += cell * values[f"c_2_{gate}_w"]
        if f"{gate}_norm" in values:
            deviation = np.sqrt(sums.var(axis=1, keepdims=True) + _NORM_EPSILON)
            sums = (sums - sums.mean(axis=1, keepdims=True)) / deviation * values[f"{gate}_norm"]
        return np.asarray(sums + values[f"{gate}_b"])


def gate_factors(qs: Mapping[str, QType], hidden_q: QType) -> dict[str, float]:
    """From each matrix's sums to its gate, and from a Q0.30 product to the output ("hidden"), rounded to float32."""
    with np.errstate(over="ignore"):
        factors = {"hidden": np.float32(2.0**-30 / hidden_q.tensor_scale)}
        for name in (name for name in qs if name.endswith("_w")):
            factors[name] = qs[name].scale[0] * qs[_multiplied_by(name)].scale[0] * np.float32(2**GATE_FRACTION_BITS)
    return {name: float(factor) for name, factor in factors.items()}


def _multiplied_by(matrix: str) -> str:
    return "input" if matrix.startswith("i") else "i_state"


class Int8Cell:
    """Gates are Q3.12 before their activation and Q0.15 after it. Whatever the model says, the activation is tanh."""

    def __init__(self, values: Values, qs: Mapping[str, QType], hidden_q: QType, cell_clip: float) -> None:
        self.weights = {name: value.astype(np.int64) for name, value in values.items() if name.endswith("_w")}
        self.scalings = {name: quantize_multiplier(factor) for name, factor in gate_factors(qs, hidden_q).items()}
        self.biases: dict[str, Array] = {}  # for each matrix, with the zero point of what it multiplies
        for name, weights in self.weights.items():
            own = values[f"{name.split('_')[2]}_b"] if name.startswith("i") else 0
            self.biases[name] = wrap_int32(own - qs[_multiplied_by(name)].tensor_zero_point * weights.sum(axis=1))
        self.zero_point = hidden_q.tensor_zero_point
        cell_scale = qs["c_state"].scale[0]
        self.cell_fraction_bits = -round(math.log2(cell_scale))
        with np.errstate(over="ignore"):
            clip = int(min(np.float32(cell_clip) / cell_scale, fixed_point16.ONE))
        self.cell_range = (-clip, clip) if clip else QType(np.int16).limits

    def step(self, x: Array, states: list[Array]) -> list[Array]:
        (cell, hidden), bits = states, self.cell_fraction_bits
        forget = fixed_point16.logistic(self._gate("f", x, hidden))
        is_coupled = "i_2_i_w" not in self.weights
        admit = fixed_point16.ONE - forget if is_coupled else fixed_point16.logistic(self._gate("i", x, hidden))
        update = admit * fixed_point16.tanh(self._gate("c", x, hidden), GATE_FRACTION_BITS)
        cell = rounding_divide_by_pot(forget * cell, 15) + rounding_divide_by_pot(update, 30 - bits)
        cell = np.clip(cell, *self.cell_range)
        product = fixed_point16.logistic(self._gate("o", x, hidden)) * fixed_point16.tanh(cell, bits)
        steps = multiply_by_quantized_multiplier(product, *self.scalings["hidden"])
        return [cell, np.clip(wrap_int32(steps + self.zero_point), -128, 127)]

    def _gate(self, gate: str, x: Array, hidden: Array) -> Array:
        total = np.zeros((), np.int64)
        for name, vectors in ((f"i_2_{gate}_w", x), (f"r_2_{gate}_w", hidden)):
            sums = wrap_int32(vectors @ self.weights[name].T + self.biases[name])
            scaled = multiply_by_quantized_multiplier(sums, *self.scalings[name])
            total = fixed_point16.saturate(wrap_int32(total + scaled))
        return total
