"""LiteRT's int8 LSTM. See runtime/kernels/lstm.h and lstm_extras.h."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from nntool.graph import Array
from nntool.graph.ops.recurrent import LSTMParameters
from nntool.graph.ops.recurrent.litert import LitertLstm
from nntool.tiler.access import WORD, Primitive, Sizes, ceil_div, round_up
from nntool.tiler.primitives import sequences
from nntool.tiler.primitives.packing import blocks_of, interleave, join_records
from nntool.tiler.primitives.tensors import Tensors


@dataclass(frozen=True, eq=False, kw_only=True)
class Int8Lstm(Primitive):
    cell: LitertLstm
    is_coupled: bool
    has_extras: bool

    def scratch_bytes(self, tile: Mapping[str, Sizes], cores: int) -> Sizes:
        units = self.axes["unit"].size
        return 4 * WORD * units + round_up(units) if self.has_extras else 0

    def cycles(self, tile: Mapping[str, Sizes], cores: int) -> Sizes:
        unit_cycles = 900 + 10 * self.operand("weights").item // (4 * WORD)
        return 100 + tile["time"] * (60 + ceil_div(tile["unit"], cores) * unit_cycles)


def int8_lstm(node: LSTMParameters, tensors: Tensors) -> Int8Lstm:
    values = sequences.constants(node, tensors)
    cell = LitertLstm(node, values)
    gates = node.gates.rjust(4, "f")  # a coupled layer's kernel ignores the first
    of_input, of_state = ([f"{source}_2_{gate}_w" for gate in gates] for source in "ir")
    biases = np.stack([cell.biases[name] for name in of_input + of_state], axis=1).astype("<i4")
    weights = [
        interleave(np.stack([values[name] for name in names], axis=1)[:, :, np.newaxis])
        for names in (of_input, of_state)
    ]
    records, factors = join_records(1, biases, *weights), [*of_input, *of_state, "hidden"]
    if extras := _extras(cell, gates, node.n_states):
        factors += [*(f"c_2_{gate}_w" for gate in gates), *(f"{gate}_norm" for gate in gates), "proj_w"]
    tables = {"factors": np.array([_factor(*cell.scalings.get(name, (0, 0))) for name in factors], "<u4"), **extras}
    return Int8Lstm(
        nests=sequences.nests(node, records),
        operands=(*sequences.walk(node, tensors, records), *sequences.tables(node, tensors, tables, "projection")),
        cell=cell,
        is_coupled=len(node.gates) == 3,
        has_extras=bool(extras),
    )


def _factor(multiplier: int, shift: int) -> tuple[int, ...]:
    """An nn_factor."""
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
        weights = interleave(values["proj_w"].astype(np.int8)[np.newaxis, :, np.newaxis])[0]
        tables["projection"] = join_records(1, blocks_of(cell.biases["proj_w"].astype("<i4")[np.newaxis])[0], weights)
    return tables
