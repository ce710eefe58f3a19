"""Defines LiteRT's int8 LSTM. See lstm.h and lstm_extras.h."""

from dataclasses import dataclass

import numpy as np

from nntool.graph import Array
from nntool.graph.ops.recurrent import LSTMParameters
from nntool.graph.ops.recurrent.cells import Values
from nntool.graph.ops.recurrent.litert import LitertLstm
from nntool.kernels.base import XPULP, CCall, CKernel, Fields, Microkernel, fastest, microkernels
from nntool.kernels.dense.kernel import DOT_CHANNELS
from nntool.kernels.recurrent import sequences
from nntool.kernels.recurrent.input_products import fused_or_split
from nntool.kernels.shared.packing import blocks_of, interleave, join_records
from nntool.kernels.shared.vectors import has_vectors, strips, vectorized
from nntool.kernels.tensors import Tensors
from nntool.options import Budget
from nntool.tiler.kernel import WORD, Buffer, Kernel, Sizes, Tile, ceil_div, round_up
from nntool.tiler.plan import Call

UPDATE_UNITS = microkernels(  # a round is a unit's step, without its products and the rescaling of the input's
    Microkernel("update_units", 720),
    Microkernel("update_units", 490, XPULP, "xpulp/lstm.inc", "nn_define_update_units"),
)


@dataclass(frozen=True, eq=False, kw_only=True)
class Int8Lstm(CKernel):
    """An Int8Lstm runs LiteRT's integer LSTM. Its extras are peepholes, a layer norm and a projection."""

    cell: LitertLstm
    is_coupled: bool
    has_extras: bool

    def scratch_bytes(self, tile: Tile, cores: int) -> Sizes:
        units = self.axes["unit"].size
        return 4 * WORD * units + round_up(units) if self.has_extras else 0

    def cycles(self, tile: Tile, budget: Budget) -> Sizes:
        dot, units = fastest(sequences.RECURRENT_DOT, budget), ceil_div(tile["unit"], budget.cores)
        products = dot.cycles * self.operand("weights").item // (DOT_CHANNELS * WORD)
        each = (900 if self.has_extras else fastest(UPDATE_UNITS, budget).cycles) + 100 * (
            not sequences.has_totals(self)
        )
        finishing = 75 * units + 600 * strips(units) if has_vectors(budget) and not self.has_extras else each * units
        return 100 + tile["time"] * (60 + units * products + finishing)

    def suits_table_loop(self, tiles: int) -> bool:
        return True

    def describe(self, call: Call, budget: Budget) -> CCall:
        cell = self.cell
        fields: Fields = {
            **sequences.common_fields(call, 1),
            "cells": call.views["c_state"],
            "factors": call.views["factors"],
            "is_coupled": int(self.is_coupled),
            "cell_fraction_bits": cell.cell_fraction_bits,
            "cell_low": cell.cell_range[0],
            "cell_high": cell.cell_range[1],
            "zero_point": cell.hidden_zero_point,
        }
        if call.scratch is None:
            update = {"update_units": fastest(UPDATE_UNITS, budget)}
            portable = CCall("nn_lstm", "nn_lstm_args", ("lstm.h",), fields, update)
            return vectorized(portable, "vector_lstm.h") if has_vectors(budget) else portable
        fields = {
            **sequences.inside("lstm", fields),
            "sums": call.scratch,
            **sequences.extra_fields(call),
            "state_zero_point": cell.state_zero_point,
            "state_low": cell.projection_range[0],
            "state_high": cell.projection_range[1],
        }
        dot = fastest(sequences.RECURRENT_DOT, budget)
        return CCall("nn_lstm_extras", "nn_lstm_extras_args", ("lstm_extras.h",), fields, {"dot": dot})


def int8_lstm(node: LSTMParameters, tensors: Tensors) -> list[Kernel]:
    """Packs the weights of an int8 LSTM, with a unit's four gates as one block."""
    values = sequences.constant_inputs(node, tensors)
    cell = LitertLstm(node, values)
    gates = node.gates.rjust(4, "f")  # a coupled layer's kernel ignores the first
    of_input, of_state = ([f"{source}_2_{gate}_w" for gate in gates] for source in "ir")
    factors = [*of_input, *of_state, "hidden"]
    if extras := _extras(cell, gates, node.n_states):
        factors += [*(f"c_2_{gate}_w" for gate in gates), *(f"{gate}_norm" for gate in gates), "proj_w"]
    tables = {"factors": np.array([_factor(*cell.scalings.get(name, (0, 0))) for name in factors], "<u4"), **extras}

    def recurrence(records: Array, totals: Buffer | None) -> Kernel:
        return Int8Lstm(
            nests=sequences.nests(node, records),
            operands=sequences.operands(node, tensors, records, tables, totals),
            cell=cell,
            is_coupled=len(node.gates) == 3,
            has_extras=bool(extras),
        )

    halves = _halves(cell, values, of_input), _halves(cell, values, of_state)
    return fused_or_split(node, tensors, recurrence, *halves, tables["factors"])


def _halves(cell: LitertLstm, values: Values, names: list[str]) -> Array:
    """Returns half a record for each unit, from the matrices of its four gates."""
    biases = np.stack([cell.biases[name] for name in names], axis=1).astype("<i4")
    weights = np.stack([values[name] for name in names], axis=1)[:, :, np.newaxis]
    return join_records(1, biases, interleave(weights, DOT_CHANNELS))


def _factor(multiplier: int, shift: int) -> tuple[int, ...]:
    """Returns the words of an nn_factor."""
    right = max(-shift, 0)
    return 2 * multiplier, max(shift, 0), right, 2**right - 1


def _extras(cell: LitertLstm, gates: str, units: int) -> dict[str, Array]:
    values, tables = cell.values, {}
    if "c_2_f_w" in values:
        tables["peepholes"] = np.array([values.get(f"c_2_{gate}_w", [0] * units) for gate in gates], "<i2")
    if "f_norm" in values:
        pairs = (np.stack([values[f"{gate}_norm"], values[f"{gate}_b"]], axis=1) for gate in gates)
        flat = (cell.flat_variances[f"{gate}_norm"] for gate in gates)
        tables["norms"] = np.stack(list(map(np.append, flat, pairs))).astype("<i4")
    if "proj_w" in values:
        weights = interleave(values["proj_w"].astype(np.int8)[np.newaxis, :, np.newaxis], DOT_CHANNELS)[0]
        biases = blocks_of(cell.biases["proj_w"].astype("<i4")[np.newaxis], DOT_CHANNELS)[0]
        tables["projection"] = join_records(1, biases, weights)
    return tables
