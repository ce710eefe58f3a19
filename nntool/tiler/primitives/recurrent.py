"""Recurrent layers: the choice of a kernel, and the float ones. See runtime/kernels/recurrent_float.h."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from nntool.graph import Array
from nntool.graph.ops.recurrent import GRUParameters, LSTMParameters, RecurrentParameters
from nntool.graph.ops.recurrent.cells import Values
from nntool.tiler.access import WORD, Primitive, Sizes, ceil_div
from nntool.tiler.primitives import sequences
from nntool.tiler.primitives.packing import join_records
from nntool.tiler.primitives.recurrent_fixed import fixed_recurrent
from nntool.tiler.primitives.recurrent_litert import int8_lstm
from nntool.tiler.primitives.registry import lowers
from nntool.tiler.primitives.tensors import Tensors

_FLOAT_MAC_CYCLES = 150


@dataclass(frozen=True, eq=False, kw_only=True)
class FloatRecurrent(Primitive):
    node: RecurrentParameters

    def scratch_bytes(self, tile: Mapping[str, Sizes], cores: int) -> Sizes:
        gates = len(self.node.gate_inputs)
        return WORD * gates * self.node.n_states if gates > 1 else 0

    def cycles(self, tile: Mapping[str, Sizes], cores: int) -> Sizes:
        rows = len(self.node.gate_inputs) * self.node.n_states // self.axes["unit"].size  # of a record
        row_cycles = 2000 + _FLOAT_MAC_CYCLES * self.operand("weights").item // (rows * WORD)
        return 100 + tile["time"] * ceil_div(tile["unit"] * rows, cores) * row_cycles


@lowers(RecurrentParameters)
def lower_recurrent(node: RecurrentParameters, tensors: Tensors) -> list[Primitive]:
    starts = sequences.start_states(node, tensors)
    if isinstance(node, LSTMParameters) and node.is_litert_int8:
        return [*starts, int8_lstm(node, tensors)]
    return [*starts, _float_recurrent(node, tensors) if node.is_float else fixed_recurrent(node, tensors)]


def _float_recurrent(node: RecurrentParameters, tensors: Tensors) -> FloatRecurrent:
    values, gates = sequences.constants(node, tensors), node.gate_inputs
    rows = [join_records(1, values[gate.of_input], values[gate.of_state]) for gate in gates]
    records = np.concatenate(rows, axis=0 if isinstance(node, GRUParameters) else 1)
    tables = {"biases": np.stack([values[name] for gate in gates for name in (gate.bias, gate.state_bias) if name])}
    if isinstance(node, LSTMParameters):
        tables |= _lstm_tables(node, values)
    # Beside an emulated float operation, a load from L2 costs little.
    operands = *sequences.walk(node, tensors, records), *sequences.tables(node, tensors, tables, *tables)
    return FloatRecurrent(nests=sequences.nests(node, records), operands=operands, node=node)


def _lstm_tables(node: LSTMParameters, values: Values) -> dict[str, Array]:
    tables = {}
    for role, pattern in (("peepholes", "c_2_{}_w"), ("norms", "{}_norm")):
        if pattern.format("f") in values:
            unused = np.zeros(node.n_states, np.float32)  # the cell gate has no peephole
            tables[role] = np.stack([values.get(pattern.format(gate), unused) for gate in node.gates])
    if "proj_w" in values:
        bias = values.get("proj_b", np.zeros(len(values["proj_w"]), np.float32))
        tables["projection"] = np.column_stack([values["proj_w"], bias])
    return tables
