"""Converts RNN, GRU and LSTM, to one recurrent node for each direction."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from nntool.graph import Array
from nntool.graph.building import Value, moves
from nntool.graph.building.layers import gate_constants
from nntool.graph.ops.recurrent import GRUParameters, LSTMParameters, RecurrentParameters, RNNParameters
from nntool.graph.ops.recurrent.cells import GRU_GATES, LSTM_GATES, RNN_GATE, Gate
from nntool.importers.errors import UnsupportedError
from nntool.importers.onnx.call import NodeCall
from nntool.importers.onnx.converters.base import converts
from nntool.text import shown

_ATTRIBUTES = "activations activation_alpha activation_beta direction hidden_size layout"
_NOTE = "Constant weights; no `clip`; every sequence at its full length"
_REVERSALS = {"forward": (False,), "reverse": (True,), "bidirectional": (False, True)}
_FUNCTIONS = ("sigmoid", "tanh", "relu")  # none of which has an alpha or a beta
_FIRST_STATE, _PEEPHOLES = 5, 7
_PEEPHOLE_NAMES = ("c_2_i_w", "c_2_o_w", "c_2_f_w")  # in ONNX's order


@dataclass(frozen=True)
class _Direction:
    number: int
    functions: Sequence[str]
    constants: dict[str, Array]  # by the name of the node's input


_Cell = tuple[RecurrentParameters, dict[str, Array]]  # with its constants, by the name of their input


@converts("RNN", attributes=_ATTRIBUTES, note=_NOTE)
def _rnn(call: NodeCall) -> list[Value | None]:
    def cell(direction: _Direction) -> _Cell:
        return RNNParameters("", activation=direction.functions[0]), direction.constants

    return _layer(call, [RNN_GATE], ["tanh"], cell)


@converts("GRU", attributes=f"{_ATTRIBUTES} linear_before_reset", note=_NOTE)
def _gru(call: NodeCall) -> list[Value | None]:
    def cell(direction: _Direction) -> _Cell:
        gates, candidate = direction.functions
        is_linear = bool(call.attribute("linear_before_reset"))
        node = GRUParameters("", activation=candidate, activation_zr=gates, linear_before_reset=is_linear)
        return node, direction.constants

    return _layer(call, GRU_GATES, ["sigmoid", "tanh"], cell)


@converts("LSTM", attributes=f"{_ATTRIBUTES} input_forget", note=_NOTE)
def lstm(call: NodeCall) -> list[Value | None]:
    """Converts an LSTM, with any peepholes and with or without a forget gate of its own."""

    def cell(direction: _Direction) -> _Cell:
        gates, candidate, output = direction.functions
        if gates != "sigmoid" or candidate != output:
            raise UnsupportedError("the activations must be Sigmoid, then one function twice")
        constants = dict(direction.constants)
        if call.has_input(_PEEPHOLES):
            shape = (call.input(1).shape[0], 3 * call.input(2).shape[-1])
            if (peepholes := _weights(call, _PEEPHOLES, "peepholes", shape)).any():
                constants |= zip(_PEEPHOLE_NAMES, peepholes[direction.number].reshape(3, -1), strict=True)
        if call.attribute("input_forget"):
            # The forget gate is 1 - sigmoid(sums of the input gate), which is sigmoid(-sums).
            for pattern in ("i_2_{}_w", "r_2_{}_w", "c_2_{}_w", "{}_b"):
                if pattern.format("i") in constants:
                    constants[pattern.format("f")] = -constants.pop(pattern.format("i"))
        present = ("input", *constants, *LSTMParameters.STATE_PARAMETERS)
        absent = tuple(name for name in LSTMParameters.INPUT_NAMES if name not in present)
        return LSTMParameters("", activation=candidate, absent=absent), constants

    return _layer(call, [LSTM_GATES[letter] for letter in "iofc"], ["sigmoid", "tanh", "tanh"], cell)


def _layer(
    call: NodeCall, gates: Sequence[Gate], usual: list[str], cell: Callable[[_Direction], _Cell]
) -> list[Value | None]:
    """Returns Y, Y_h and, for an LSTM, Y_c. `cell` makes the node of one direction."""
    reversals = _REVERSALS[call.choice("direction", _REVERSALS, "forward")]
    is_batch_first = call.choice("layout", (0, 1), 0)
    if (x := call.input(0)).rank != 3:
        raise call.invalid(f"the input should have 3 axes, not {x.rank}")
    x = _swapped(x, is_batch_first)
    if call.has_input(4) and np.any(call.array(4, "sequence_lens") != x.shape[0]):
        raise UnsupportedError("sequence_lens must be the full length of the input")
    walks = []
    for direction, reverts in zip(_directions(call, len(reversals), gates, usual), reversals, strict=True):
        node, constants = cell(direction)
        node = replace(node, name=f"{call.name}_rev" if direction.number else "", revert=reverts, restarts=True)
        shape = (len(reversals), x.shape[1], call.input(2).shape[-1])
        states = enumerate(reversed(node.STATE_PARAMETERS), _FIRST_STATE)
        with call.builder.naming(f"{call.name}_start"):
            starts = {name: moves.index(_start(call, index, shape), [direction.number]) for index, name in states}
        inputs = {name: call.builder.constant(array) for name, array in constants.items()} | starts
        walks.append(add_walk(node, x, inputs, call.is_read))
    outputs = zip(zip(*walks, strict=True), call.is_read, strict=False)
    joined = [_stacked(parts) if is_read else None for parts, is_read in outputs]
    orders = [(2, 1, 0, 3), (1, 0, 2)] if is_batch_first else [(1, 0, 2, 3), (0, 1, 2)]
    return [output and moves.transpose(output, orders[bool(index)]) for index, output in enumerate(joined)]


def _directions(call: NodeCall, count: int, gates: Sequence[Gate], usual: list[str]) -> list[_Direction]:
    """Returns each direction's activations and constants. `gates` are in ONNX's order, and `usual` is the default."""
    units, depth = call.attribute("hidden_size") or call.input(2).shape[-1], call.input(0).shape[-1]
    rows = len(gates) * units
    matrices = _weights(call, 1, "weights", (count, rows, depth)), _weights(call, 2, "weights", (count, rows, units))
    shape = (count, 2 * rows)
    biases = _weights(call, 3, "biases", shape) if call.has_input(3) else np.zeros(shape, np.float32)
    functions = [str(name).lower() for name in call.attribute("activations", usual * count)]
    if len(functions) < len(usual) * count:
        raise call.invalid(f"it has {len(functions)} activations instead of {len(usual) * count}")
    if others := [name for name in functions if name not in _FUNCTIONS]:
        raise UnsupportedError(f"activations must be Sigmoid, Tanh or Relu (found {shown(others[0])})")
    directions = []
    for number in range(count):
        own = (matrix[number].reshape(len(gates), units, -1) for matrix in matrices)
        constants = gate_constants(gates, *own, *biases[number].reshape(2, len(gates), units))
        directions.append(_Direction(number, functions[number * len(usual) :][: len(usual)], constants))
    return directions


def _weights(call: NodeCall, index: int, role: str, shape: tuple[int, ...]) -> Array:
    if (array := call.array(index, role)).shape != shape:
        raise call.invalid(f"input {index} should have the shape {list(shape)}, not {list(array.shape)}")
    return array


def _swapped(x: Value, does_swap: bool) -> Value:
    return moves.transpose(x, (1, 0, 2)) if does_swap else x


def _start(call: NodeCall, index: int, shape: tuple[int, ...]) -> Value:
    """Returns an initial state as directions x batch x units."""
    if not call.has_input(index):
        return call.builder.constant(np.zeros(shape, np.float32))
    if (start := _swapped(call.input(index), call.attribute("layout"))).shape != shape:
        raise call.invalid(f"input {index}, of shape {list(call.input(index).shape)}, does not fit the layer's state")
    return start


def add_walk(node: RecurrentParameters, x: Value, inputs: dict[str, Value], is_read: Sequence[bool]) -> list[Value]:
    """Adds a node, and returns its sequence as time x batch x units, its last hidden state and any cell state."""
    node.time_major = x.order.index(0) < x.order.index(1) if min(x.shape[:2]) > 1 else x.source_shape[:1] == x.shape[:1]
    named = inputs | {"input": _swapped(x, not node.time_major)}
    sequence, *cells, hidden = x.builder.add(node, *(named[name] for name in node.input_names))
    sequence = _swapped(sequence, not node.time_major)
    if inputs[node.STATE_PARAMETERS[-1]].constant is not None and any(is_read[1:2]):
        # Quantized, the state has a type of its own. That is worth its conversions only where it is fed back.
        hidden = moves.index(sequence, [0 if node.revert else -1])
    return [sequence, hidden, *cells]


def _stacked(parts: Sequence[Value]) -> Value:
    """Stacks the directions along a new first axis, so that each node writes its part in place."""
    return moves.concatenate([moves.expand_dims(part, [0]) for part in parts], 0)
