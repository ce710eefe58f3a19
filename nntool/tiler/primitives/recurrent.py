"""LSTMs and RNNs. See runtime/kernels/sequence.h, lstm.h and recurrent_float.h."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from nntool.graph import Array
from nntool.graph.ops.recurrent import LSTMParameters, RecurrentParameters, RNNParameters
from nntool.graph.ops.recurrent_cells import Values
from nntool.tiler.access import WORD, Axis, Buffer, Extent, Operand, Primitive, Sizes, ceil_div
from nntool.tiler.primitives.packing import interleave, join_records
from nntool.tiler.primitives.registry import lowers
from nntool.tiler.primitives.tensors import Tensors

_FLOAT_MAC_CYCLES = 150


@dataclass(frozen=True, eq=False, kw_only=True)
class Int8Lstm(Primitive):
    is_coupled: bool
    cell_fraction_bits: int
    cell_range: tuple[int, int]
    zero_point: int

    def cycles(self, tile: Mapping[str, Sizes], cores: int) -> Sizes:
        unit_cycles = 900 + 10 * self.operand("weights").item // (4 * WORD)
        return 100 + tile["time"] * (60 + ceil_div(tile["unit"], cores) * unit_cycles)


@dataclass(frozen=True, eq=False, kw_only=True)
class FloatRecurrent(Primitive):
    gates: int  # one for an RNN
    activation: str
    cell_clip: float = math.inf
    projection_clip: float = math.inf

    def scratch_bytes(self, tile: Mapping[str, Sizes], cores: int) -> Sizes:
        return WORD * self.gates * self.axes["unit"].size if self.gates > 1 else 0

    def cycles(self, tile: Mapping[str, Sizes], cores: int) -> Sizes:
        row_cycles = 2000 + _FLOAT_MAC_CYCLES * self.operand("weights").item // (self.gates * WORD)
        return 100 + tile["time"] * ceil_div(tile["unit"] * self.gates, cores) * row_cycles


@lowers(RNNParameters)
def lower_rnn(node: RNNParameters, tensors: Tensors) -> list[Primitive]:
    values = _constants(node, tensors)
    operands = *_walk(node, tensors, _float_records(values, "i")), _direct(node, tensors, "biases", values["i_b"])
    return [FloatRecurrent(nests=_nests(node), operands=operands, gates=1, activation=node.activation)]


@lowers(LSTMParameters)
def lower_lstm(node: LSTMParameters, tensors: Tensors) -> list[Primitive]:
    return [(_float_lstm if node.is_float else _int8_lstm)(node, tensors, _constants(node, tensors))]


def _int8_lstm(node: LSTMParameters, tensors: Tensors, values: Values) -> Primitive:
    cell = node.int8_cell(values)
    gates = node.gates.rjust(4, "f")  # a coupled layer's kernel ignores the first
    of_input, of_state = ([f"{source}_2_{gate}_w" for gate in gates] for source in "ir")
    biases = np.stack([cell.biases[name] for name in of_input + of_state], axis=1).astype("<i4")
    weights = [
        interleave(np.stack([values[name] for name in names], axis=1)[:, :, np.newaxis])
        for names in (of_input, of_state)
    ]
    factors = np.array([_factor(*cell.scalings[name]) for name in (*of_input, *of_state, "hidden")], "<u4")
    return Int8Lstm(
        nests=_nests(node),
        operands=(*_walk(node, tensors, join_records(1, biases, *weights)), tensors.table(node, "factors", factors)),
        is_coupled=len(node.gates) == 3,
        cell_fraction_bits=cell.cell_fraction_bits,
        cell_range=cell.cell_range,
        zero_point=cell.zero_point,
    )


def _factor(multiplier: int, shift: int) -> tuple[int, ...]:
    """An nn_factor."""
    right = max(-shift, 0)
    return 2 * multiplier, max(shift, 0), right, 2**right - 1


def _float_lstm(node: LSTMParameters, tensors: Tensors, values: Values) -> Primitive:
    tables = {}
    for role, pattern in (("biases", "{}_b"), ("peepholes", "c_2_{}_w"), ("norms", "{}_norm")):
        if pattern.format("f") in values:
            unused = np.zeros(node.n_states, np.float32)  # the cell gate has no peephole
            tables[role] = np.stack([values.get(pattern.format(gate), unused) for gate in node.gates])
    if "proj_w" in values:
        bias = values.get("proj_b", np.zeros(len(values["proj_w"]), np.float32))
        tables["projection"] = np.column_stack([values["proj_w"], bias])
    direct = [_direct(node, tensors, role, table) for role, table in tables.items()]
    return FloatRecurrent(
        nests=_nests(node),
        operands=(*_walk(node, tensors, _float_records(values, node.gates)), *direct),
        gates=len(node.gates),
        activation=node.activation,
        cell_clip=node.cell_clip or math.inf,
        projection_clip=node.proj_clip or math.inf,
    )


def _constants(node: RecurrentParameters, tensors: Tensors) -> Values:
    varying = ("input", *node.STATE_PARAMETERS)
    return {name: tensors.value(node, index) for index, name in enumerate(node.input_names) if name not in varying}


def _float_records(values: Values, gates: str) -> Array:
    return join_records(1, *(values[f"{source}_2_{gate}_w"] for gate in gates for source in "ir"))


def _direct(node: RecurrentParameters, tensors: Tensors, name: str, values: Array) -> Operand:
    """Beside an emulated float operation, a load from L2 costs little."""
    return replace(tensors.table(node, name, values), is_direct=True)


def _nests(node: RecurrentParameters) -> tuple[tuple[Axis, ...], ...]:
    """One nest, so that units are split only within a single time step."""
    batch, units = Axis("batch", node.n_batches, single=True), Axis("unit", node.n_states, reduces=True)
    return ((batch, Axis("time", node.n_cells), units),)


def _walk(node: RecurrentParameters, tensors: Tensors, records: Array) -> list[Operand]:
    """The operands that every recurrent kernel has. States are updated where they lie."""
    operands = [
        _sequence(node, "input", tensors.input(node)),
        _sequence(node, "output", tensors.output(node)),
        tensors.table(node, "weights", records, ("unit", 1)),
    ]
    for index, output in node.state_updates().items():
        tensors.alias(node, output, index)
        state, alignment = tensors.input(node, index), node.in_qs[index].dtype.itemsize
        row = state.size // node.n_batches
        extents = (Extent("batch", node.n_batches, row),)
        operands.append(Operand(node.input_names[index], state, extents, row, alignment=alignment, is_updated=True))
    return operands


def _sequence(node: RecurrentParameters, name: str, buffer: Buffer) -> Operand:
    steps, batches = node.n_cells, node.n_batches
    row = buffer.size // (steps * batches)
    step, batch = (row * batches, row) if node.time_major else (row, row * steps)
    extents = Extent("batch", batches, batch), Extent("time", steps, -step if node.revert else step)
    offset, alignment = (steps - 1) * step * node.revert, node.in_qs[0].dtype.itemsize
    return Operand(name, buffer, extents[:: -1 if node.time_major else 1], row, offset, alignment)
