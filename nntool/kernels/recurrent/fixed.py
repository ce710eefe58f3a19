"""Defines the integer recurrent layers that LiteRT lacks. See cells.h and cells_lstm.h."""

from dataclasses import dataclass

import numpy as np

from nntool.graph import Array
from nntool.graph.ops.recurrent import GRUParameters, LSTMParameters, RecurrentParameters
from nntool.graph.ops.recurrent.fixed import TANH_TABLE, FixedCell, FixedLstm, Format, Matrix
from nntool.kernels.base import XPULP, CCall, CKernel, Fields, Microkernel, fastest, microkernels
from nntool.kernels.dense.kernel import DOT_CHANNELS
from nntool.kernels.recurrent import sequences
from nntool.kernels.recurrent.input_products import fused_or_split
from nntool.kernels.shared.packing import blocks_of, interleave, join_records
from nntool.kernels.tensors import Tensors
from nntool.options import Budget
from nntool.tiler.kernel import WORD, Buffer, Kernel, Sizes, Tile, ceil_div, round_up
from nntool.tiler.plan import Call

ADD_ROWS = microkernels(  # a round is half a record, without its products
    Microkernel("add_rows", 130),
    Microkernel("add_rows", 80, XPULP, "xpulp/cells.inc", "nn_define_add_rows"),
)


@dataclass(frozen=True, eq=False, kw_only=True)
class FixedRecurrent(CKernel):
    """A FixedRecurrent runs an RNN, a GRU or an LSTM in fixed point with 16 fraction bits."""

    node: RecurrentParameters
    cell: FixedCell

    @property
    def planes(self) -> int:
        """Returns the bytes of a value, each of which is multiplied in a pass of its own."""
        return self.node.out_qs[0].dtype.itemsize

    @property
    def width(self) -> int:
        return self.node.out_dims[0].shape[-1]

    def scratch_ends(self) -> list[int]:
        """Returns the ends of the sums, and of the copies of the input, the state and a projection's input."""
        node = self.node
        sums = WORD * round_up(node.n_states) * (len(node.gate_inputs) + isinstance(node, GRUParameters))
        depths = node.n_inputs, self.width, node.n_states * ("proj_w" in node.input_names)
        return list(map(int, np.cumsum([sums, *(self.planes * round_up(depth) for depth in depths)])))

    def scratch_bytes(self, tile: Tile, cores: int) -> Sizes:
        return self.scratch_ends()[-1]

    def cycles(self, tile: Tile, budget: Budget) -> Sizes:
        products = (
            fastest(sequences.RECURRENT_DOT, budget).cycles
            * self.planes
            * self.operand("weights").item
            // (DOT_CHANNELS * WORD)
        )
        finishing = 420 + fastest(ADD_ROWS, budget).cycles * (2 - sequences.has_totals(self))
        return 100 + tile["time"] * (150 + ceil_div(tile["unit"], budget.cores) * (finishing + products))

    def describe(self, call: Call, budget: Budget) -> CCall:
        node, cell, (input_copy, state_copy, hidden_copy, _) = self.node, self.cell, self.scratch_ends()
        rows = {"dot": fastest(sequences.RECURRENT_DOT, budget), "add_rows": fastest(ADD_ROWS, budget)}
        cell_rows = {f"cell.{name}": row for name, row in rows.items()}
        fields: Fields = {
            **sequences.common_fields(call, self.planes),
            "is_wide": self.planes - 1,
            "cells": node.n_states,
            "width": self.width,
            "sums": call.scratch,
            "input_copy": input_copy,
            "state_copy": state_copy,
            "tanh": call.views["tanh"],
            "activation": sequences.activation_symbol(node.activation),
            **sequences.inside("output", _format(cell.output)),
            "state_shift": cell.state_shift,
        }
        if isinstance(node, GRUParameters):
            fields = sequences.inside("cell", fields) | sequences.gru_fields(node)
            return CCall("nn_gru", "nn_gru_args", ("cells.h",), fields, cell_rows)
        if not isinstance(cell, FixedLstm):
            return CCall("nn_rnn", "nn_cell_args", ("cells.h",), fields, rows)
        fields = {
            **sequences.inside("cell", fields),
            "gates": len(cell.gates),
            "memory": call.views["c_state"],
            "memory_shift": cell.cell_shift,
            "memory_clip": cell.cell_clip,
            **sequences.extra_fields(call),
            **sequences.inside("hidden", _format(cell.hidden)),
            "hidden_copy": hidden_copy,
            "projection_clip": cell.projection_clip,
        }
        return CCall("nn_fixed_lstm", "nn_fixed_lstm_args", ("cells_lstm.h",), fields, cell_rows)


def fixed_recurrent(node: RecurrentParameters, tensors: Tensors) -> list[Kernel]:
    """Packs the weights and tables of an integer recurrent layer."""
    cell = node.fixed_cell(sequences.constant_inputs(node, tensors))
    of_input, of_state = (np.concatenate(list(map(_halves, side))) for side in zip(*cell.gates, strict=True))
    tables = {"tanh": TANH_TABLE.astype("<u2")}
    if isinstance(node, LSTMParameters) and isinstance(cell, FixedLstm):
        tables |= _lstm_tables(node, cell)

    def recurrence(records: Array, totals: Buffer | None) -> Kernel:
        operands = sequences.operands(node, tensors, records, tables, totals)
        return FixedRecurrent(nests=sequences.nests(node, records), operands=operands, node=node, cell=cell)

    return fused_or_split(node, tensors, recurrence, of_input, of_state)


def _halves(matrix: Matrix) -> Array:
    """Returns half a record for each block of rows."""
    rows = np.stack([matrix.factors, matrix.biases], axis=1).astype("<i4")
    weights = matrix.weights.astype(np.int8)[np.newaxis, :, np.newaxis]
    return join_records(1, blocks_of(rows[np.newaxis], DOT_CHANNELS)[0], interleave(weights, DOT_CHANNELS)[0])


def _lstm_tables(node: LSTMParameters, cell: FixedLstm) -> dict[str, Array]:
    tables = {}
    if cell.peepholes:
        tables["peepholes"] = np.array([cell.peepholes.get(gate, [0] * node.n_states) for gate in node.gates], "<i4")
    if cell.norms:
        tables["norms"] = np.array([np.stack(cell.norms[gate], axis=1) for gate in node.gates], "<i4")
    if cell.projection:
        tables["projection"] = _halves(cell.projection)
    return tables


def _format(form: Format) -> Fields:
    return {"factor": int(form.factor), "zero_point": form.qtype.tensor_zero_point}
