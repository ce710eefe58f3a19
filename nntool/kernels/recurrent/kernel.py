"""Lowers recurrent layers to one of three kernels, and has the float one. See recurrent_float.h."""

import math
from dataclasses import dataclass

import numpy as np

from nntool.graph import Array
from nntool.graph.ops.recurrent import GRUParameters, LSTMParameters, RecurrentParameters
from nntool.graph.ops.recurrent.cells import Values
from nntool.kernels.base import CCall, CKernel
from nntool.kernels.recurrent import sequences
from nntool.kernels.recurrent.fixed import fixed_recurrent
from nntool.kernels.recurrent.litert import int8_lstm
from nntool.kernels.shared.packing import join_records
from nntool.kernels.tensors import Tensors, lowers
from nntool.options import Budget
from nntool.tiler.kernel import WORD, Kernel, Sizes, Tile, ceil_div
from nntool.tiler.plan import Call

_FLOAT_MAC_CYCLES = 150


@dataclass(frozen=True, eq=False, kw_only=True)
class FloatRecurrent(CKernel):
    """A FloatRecurrent runs a float RNN, GRU or LSTM."""

    node: RecurrentParameters

    def scratch_bytes(self, tile: Tile, cores: int) -> Sizes:
        gates = len(self.node.gate_inputs)
        return WORD * gates * self.node.n_states if gates > 1 else 0

    def cycles(self, tile: Tile, budget: Budget) -> Sizes:
        rows = len(self.node.gate_inputs) * self.node.n_states // self.axes["unit"].size  # of a record
        row_cycles = 2000 + _FLOAT_MAC_CYCLES * self.operand("weights").item // (rows * WORD)
        return 100 + tile["time"] * ceil_div(tile["unit"] * rows, budget.cores) * row_cycles

    def describe(self, call: Call, budget: Budget) -> CCall:
        node = self.node
        fields = sequences.common_fields(call, WORD)
        fields |= {"activation": sequences.activation_symbol(node.activation), "biases": call.views["biases"]}
        if call.scratch is not None:
            fields["sums"] = call.scratch
        if isinstance(node, GRUParameters):
            fields |= sequences.gru_fields(node)
        if isinstance(node, LSTMParameters):
            fields |= {
                "gates": len(node.gates),
                "cells": call.views["c_state"],
                **sequences.extra_fields(call),
                "cell_clip": node.cell_clip or math.inf,
                "projection_clip": node.proj_clip or math.inf,
            }
        return CCall(f"nn_{node.op_name}_float", "nn_recurrent_args", ("recurrent_float.h",), fields)


@lowers(RecurrentParameters)
def lower_recurrent(node: RecurrentParameters, tensors: Tensors) -> list[Kernel]:
    """Lowers an RNN, a GRU or an LSTM, after copies of the states from which it restarts."""
    starts = sequences.start_states(node, tensors)
    if isinstance(node, LSTMParameters) and node.is_litert_int8:
        return [*starts, *int8_lstm(node, tensors)]
    return [*starts, *([_float_recurrent(node, tensors)] if node.is_float else fixed_recurrent(node, tensors))]


def _float_recurrent(node: RecurrentParameters, tensors: Tensors) -> FloatRecurrent:
    values, gates = sequences.constant_inputs(node, tensors), node.gate_inputs
    rows = [join_records(1, values[gate.of_input], values[gate.of_state]) for gate in gates]
    records = np.concatenate(rows, axis=0 if isinstance(node, GRUParameters) else 1)
    tables = {"biases": np.stack([values[name] for gate in gates for name in (gate.bias, gate.state_bias) if name])}
    if isinstance(node, LSTMParameters):
        tables |= _lstm_tables(node, values)
    # Beside an emulated float operation, a load from L2 costs little.
    operands = sequences.operands(node, tensors, records, tables, in_l2=tables)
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
