"""These cells compute one time step of each recurrent layer, in float. Rows are the batch."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nntool.graph.qtype import Array

Values = Mapping[str, Array]  # by the input's name
Watch = Callable[[str, Array], None]  # sees a float step's inner tensors, and by a matrix's name what it multiplies

_NORM_EPSILON = np.float32(1e-8)


class Gate(NamedTuple):
    """A Gate has the names of the inputs that make one gate's sums."""

    of_input: str
    of_state: str
    bias: str
    state_bias: str = ""


RNN_GATE = Gate("i_2_i_w", "r_2_i_w", "i_b")
GRU_GATES = (
    Gate("w_2_z_w", "r_2_z_w", "z_b"),
    Gate("w_2_r_w", "r_2_r_w", "r_b"),
    Gate("w_2_h_w", "r_2_h_w", "w_h_b", "r_h_b"),
)
LSTM_GATES = {letter: Gate(f"i_2_{letter}_w", f"r_2_{letter}_w", f"{letter}_b") for letter in "ifco"}


def _logistic(values: Array) -> Array:
    return np.asarray(1 / (1 + np.exp(-values)))


ACTIVATIONS: dict[str, Callable[[Array], Array]] = {
    "none": lambda x: x,
    "relu": lambda x: np.maximum(x, 0),
    "relu_n1_to_1": lambda x: np.clip(x, -1, 1),
    "relu6": lambda x: np.clip(x, 0, 6),
    "tanh": np.tanh,
    "sign_bit": lambda x: np.signbit(x).astype(x.dtype),
    "sigmoid": _logistic,
}


def ignore(name: str, values: Array) -> None:
    """Does nothing, as the `Watch` of an ordinary run."""


def _clipped(values: Array, clip: float) -> Array:
    return np.clip(values, -clip, clip) if clip else values


@dataclass(frozen=True)
class _FloatCell:
    values: Values
    watch: Watch
    activate: Callable[[Array], Array]

    def _product(self, matrix: str, rows: Array) -> Array:
        self.watch(matrix, rows)
        # Row by row, since BLAS would round a sequence's sums differently in a batch of another size.
        return np.asarray((rows[:, np.newaxis] @ self.values[matrix].T)[:, 0])

    def _sums(self, gate: Gate, x: Array, hidden: Array) -> Array:
        return np.asarray(self._product(gate.of_input, x) + self._product(gate.of_state, hidden))


class FloatRnn(_FloatCell):
    """Computes a step of a plain RNN."""

    def step(self, x: Array, states: list[Array]) -> list[Array]:
        return [self.activate(self._sums(RNN_GATE, x, states[0]) + self.values["i_b"])]


@dataclass(frozen=True)
class FloatGru(_FloatCell):
    """Computes a step of a GRU."""

    activate_gate: Callable[[Array], Array]
    linear_before_reset: bool

    def step(self, x: Array, states: list[Array]) -> list[Array]:
        values, (hidden,) = self.values, states
        keep, reset = (self.activate_gate(self._sums(gate, x, hidden) + values[gate.bias]) for gate in GRU_GATES[:2])
        if self.linear_before_reset:
            recalled = reset * (self._product("r_2_h_w", hidden) + values["r_h_b"])
        else:
            recalled = self._product("r_2_h_w", reset * hidden) + values["r_h_b"]
        candidate = self.activate(self._product("w_2_h_w", x) + values["w_h_b"] + recalled)
        return [keep * hidden + (1 - keep) * candidate]


@dataclass(frozen=True)
class FloatLstm(_FloatCell):
    """Computes a step of an LSTM."""

    cell_clip: float
    proj_clip: float

    def step(self, x: Array, states: list[Array]) -> list[Array]:
        values, (cell, hidden) = self.values, states
        forget = _logistic(self._gate("f", x, hidden, cell))
        admit = _logistic(self._gate("i", x, hidden, cell)) if "i_b" in values else 1 - forget
        cell = _clipped(forget * cell + admit * self.activate(self._gate("c", x, hidden, cell)), self.cell_clip)
        hidden = _logistic(self._gate("o", x, hidden, cell)) * self.activate(cell)
        if "proj_w" in values:
            self.watch("hidden", hidden)
            hidden = _clipped(self._product("proj_w", hidden) + values.get("proj_b", 0), self.proj_clip)
        return [cell, hidden]

    def _gate(self, gate: str, x: Array, hidden: Array, cell: Array) -> Array:
        values = self.values
        sums = self._sums(LSTM_GATES[gate], x, hidden)
        if f"c_2_{gate}_w" in values:
            sums += cell * values[f"c_2_{gate}_w"]
        if f"{gate}_norm" in values:
            self.watch(f"{gate}_sums", sums)
            deviation = np.sqrt(sums.var(axis=1, keepdims=True) + _NORM_EPSILON)
            sums = (sums - sums.mean(axis=1, keepdims=True)) / deviation * values[f"{gate}_norm"]
        return np.asarray(sums + values[f"{gate}_b"])
