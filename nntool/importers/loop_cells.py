"""Recognizes one step of an LSTM, a GRU or a plain RNN among the nodes that a loop's body leaves."""

import functools
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from nntool.graph import Array, NNGraph, Parameters, ops
from nntool.graph.nngraph import Tensor
from nntool.graph.ops.binary import MatrixSubParameters
from nntool.graph.ops.recurrent import GRUParameters, LSTMParameters, RecurrentParameters, RNNParameters
from nntool.graph.ops.recurrent.cells import GRU_GATES, LSTM_GATES, RNN_GATE, Gate
from nntool.graph.ops.slices import SplitParameters, StridedSliceParameters

_CURVES: dict[type, str] = {ops.TanHActivationParameters: "tanh", ops.SigmoidActivationParameters: "sigmoid"}
_CLAMPS = {ops.Activation(0): "relu", ops.Activation(0, 6): "relu6", ops.Activation(-1, 1): "relu_n1_to_1"}


class Mismatch(Exception):
    """The loop is not one that a recurrent node can replace."""


def require(holds: object) -> None:
    """Raises `Mismatch` unless a condition holds."""
    if not holds:
        raise Mismatch


class Cell(NamedTuple):
    """A Cell has the class, the attributes and the constants of the node that does a loop's work."""

    layer: type[RecurrentParameters]
    attributes: dict[str, Any]
    constants: dict[str, Array]


@dataclass(frozen=True)
class _Sum:
    """A _Sum is a bias, plus products of tensors and matrices, plus tensors as they are."""

    bias: Array
    matrices: dict[Tensor, Array] = field(default_factory=dict)
    others: tuple[Tensor, ...] = ()

    def __add__(self, other: "_Sum") -> "_Sum":
        require(self.matrices.keys().isdisjoint(other.matrices) and len(self.others + other.others) <= 2)
        return _Sum(self.bias + other.bias, self.matrices | other.matrices, self.others + other.others)


class CellFinder:
    """A CellFinder traces the next state back to `x` and `state`. All tensors between must be batch x depth."""

    def __init__(self, G: NNGraph, x: Tensor, state: Tensor) -> None:
        self._graph, self._x, self._state = G, x, state
        self._batch = _shape(state)[0]
        self._sum = functools.cache(self._work_out_sum)

    def find(self, next_state: Tensor) -> Cell:
        """Returns the cell that computes `next_state`, or raises `Mismatch`."""
        require(_shape(next_state) == _shape(self._state))
        activation, total = self._activated(next_state)
        if total.matrices:
            return Cell(RNNParameters, {"activation": activation}, self._gate(RNN_GATE, total))
        require(activation == "none" and len(total.others) == 2 and not total.bias.any())
        kept, admitted = sorted(map(self._factors, total.others), key=lambda pair: self._state not in pair)
        keep = _partner(kept, self._state)
        rest = next((factor for factor in admitted if self._is_one_minus(factor, keep)), None)
        return self._gru(keep, _partner(admitted, rest))

    def find_lstm(self, next_state: Tensor, memory: Tensor, next_memory: Tensor) -> Cell:
        """Returns the LSTM that computes `next_state`, and its cell state `next_memory` from `memory`."""
        require(_shape(next_state) == _shape(next_memory) == _shape(memory) == _shape(self._state))
        shown, output = sorted(self._factors(next_state), key=lambda factor: self._inputs(factor[0]) != [next_memory])
        require(self._inputs(shown[0]) == [next_memory])
        curve, total = self._activated(shown)
        require(curve != "none" and total is self._sum(next_memory))
        require(not total.matrices and len(total.others) == 2 and not total.bias.any())
        kept, admitted = sorted(map(self._factors, total.others), key=lambda pair: memory not in pair)
        admit, candidate = sorted(admitted, key=lambda factor: type(factor[0]) is not ops.SigmoidActivationParameters)
        constants: dict[str, Array] = {}
        for letter, tensor in zip("ifco", (admit, _partner(kept, memory), candidate, output), strict=True):
            activation, sums = self._activated(tensor)
            require(activation == (curve if letter == "c" else "sigmoid"))
            constants |= self._gate(LSTM_GATES[letter], sums)
        return Cell(LSTMParameters, {"activation": curve}, constants)

    def _gru(self, keep: Tensor, candidate: Tensor) -> Cell:
        (gate_activation, z), (activation, total) = self._activated(keep), self._activated(candidate)
        is_linear = bool(total.others)
        require(self._x in total.matrices and len(total.matrices) + len(total.others) == 2)
        (product,) = total.others or total.matrices.keys() - {self._x}
        factors = self._factors(product)
        if is_linear:
            recalled, reset = sorted(factors, key=lambda factor: type(factor[0]) in _CURVES)
            recall = self._sum(recalled)
            require(recall.matrices.keys() == {self._state} and not recall.others)
            matrix, bias = recall.matrices[self._state], recall.bias
        else:
            reset = _partner(factors, self._state)
            matrix, bias = total.matrices[product], np.zeros_like(total.bias)
        reset_activation, r = self._activated(reset)
        require(reset_activation == gate_activation and gate_activation in _CURVES.values())
        constants = self._gate(GRU_GATES[0], z) | self._gate(GRU_GATES[1], r)
        constants |= zip(GRU_GATES[2], (total.matrices[self._x], matrix, total.bias, bias), strict=True)
        attributes = {"activation": activation, "activation_zr": gate_activation, "linear_before_reset": is_linear}
        return Cell(GRUParameters, attributes, constants)

    def _gate(self, gate: Gate, total: _Sum) -> dict[str, Array]:
        require(total.matrices.keys() == {self._x, self._state} and not total.others)
        return {
            gate.of_input: total.matrices[self._x],
            gate.of_state: total.matrices[self._state],
            gate.bias: total.bias,
        }

    def _inputs(self, node: Parameters) -> list[Tensor]:
        return [edge.tensor for edge in self._graph.in_edges(node)]

    def _activated(self, tensor: Tensor) -> tuple[str, _Sum]:
        node = tensor[0]
        if type(node) in _CURVES:
            return _CURVES[type(node)], self._sum(*self._inputs(node))
        if isinstance(node, ops.ClampedParameters) and node.activation in _CLAMPS:
            is_alone = isinstance(node, ops.ReluActivationParameters)
            return _CLAMPS[node.activation], self._sum(*self._inputs(node)) if is_alone else self._unclamped(tensor)
        return "none", self._sum(tensor)

    def _factors(self, tensor: Tensor) -> list[Tensor]:
        node, factors = tensor[0], self._inputs(tensor[0])
        require(type(node) is ops.MatrixMulParameters and not _is_clamped(node))
        require(all(_shape(factor) == _shape(self._state) for factor in factors))
        return factors

    def _is_one_minus(self, tensor: Tensor, other: Tensor) -> bool:
        if type(tensor[0]) is not MatrixSubParameters or _is_clamped(tensor[0]):
            return False
        (one, _), subtracted = self._inputs(tensor[0])
        return subtracted == other and isinstance(one, ops.ConstantInputParameters) and bool(np.all(one.value == 1))

    def _work_out_sum(self, tensor: Tensor) -> _Sum:
        require(not _is_clamped(tensor[0]))
        return self._unclamped(tensor)

    def _unclamped(self, tensor: Tensor) -> _Sum:
        (node, index), shape, inputs = tensor, _shape(tensor), self._inputs(tensor[0])
        require(len(shape) == 2 and shape[0] == self._batch)
        zero = _Sum(np.zeros(shape[1], np.float32))
        if isinstance(node, ops.FcParameters):
            weights, *bias = (_value(source) for source in inputs[1:])
            require(_shape(inputs[0]) == [self._batch, weights.shape[1]])
            return _Sum(bias[0].ravel() if bias else zero.bias, {inputs[0]: weights})
        if type(node) is ops.MatrixAddParameters:
            return sum((self._addend(source, shape) for source in inputs), zero)
        if isinstance(node, SplitParameters | StridedSliceParameters):
            whole = self._sum(inputs[0])
            places = node.views(np.arange(node.in_dims[0].size()).reshape(node.in_dims[0].shape))[index]
            rows, columns = np.divmod(places.reshape(shape), len(whole.bias))
            require(not whole.others and np.all(np.arange(self._batch) == rows.T) and np.all(columns == columns[0]))
            return _Sum(whole.bias[columns[0]], {x: matrix[columns[0]] for x, matrix in whole.matrices.items()})
        return _Sum(zero.bias, others=(tensor,))

    def _addend(self, tensor: Tensor, shape: list[int]) -> _Sum:
        if tensor[0].is_constant:
            require(_shape(tensor)[:-1] in ([], [1]))
            return _Sum(_value(tensor).ravel())
        require(_shape(tensor) == shape)
        return self._sum(tensor)


def _shape(tensor: Tensor) -> list[int]:
    node, index = tensor
    return (node.dims if isinstance(node, ops.ConstantInputParameters) else node.out_dims[index]).shape


def _value(tensor: Tensor) -> Array:
    if not isinstance(tensor[0], ops.ConstantInputParameters):
        raise Mismatch
    return tensor[0].value


def _is_clamped(node: Parameters) -> bool:
    return isinstance(node, ops.ClampedParameters) and node.activation != ops.Activation()


def _partner(pair: list[Tensor], one: Tensor | None) -> Tensor:
    require(one in pair)
    return pair[pair[0] == one]
