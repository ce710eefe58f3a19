"""The integer recurrent layers that LiteRT lacks. See runtime/kernels/cells.h and cells_lstm.h."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from nntool.graph import Array
from nntool.graph.ops.recurrent import GRUParameters, LSTMParameters, RecurrentParameters
from nntool.graph.ops.recurrent.fixed import TANH_TABLE, FixedCell, FixedLstm, Matrix
from nntool.tiler.access import WORD, Primitive, Sizes, ceil_div, round_up
from nntool.tiler.primitives import sequences
from nntool.tiler.primitives.packing import blocks_of, interleave, join_records
from nntool.tiler.primitives.tensors import Tensors


@dataclass(frozen=True, eq=False, kw_only=True)
class FixedRecurrent(Primitive):
    node: RecurrentParameters
    cell: FixedCell

    @property
    def planes(self) -> int:
        return self.node.out_qs[0].dtype.itemsize

    @property
    def width(self) -> int:
        return self.node.out_dims[0].shape[-1]

    def scratch_ends(self) -> list[int]:
        """Of the sums, and of the copies of the input, of the state and of what a projection multiplies."""
        node = self.node
        sums = WORD * round_up(node.n_states) * (len(node.gate_inputs) + isinstance(node, GRUParameters))
        depths = node.n_inputs, self.width, node.n_states * ("proj_w" in node.input_names)
        return list(map(int, np.cumsum([sums, *(self.planes * round_up(depth) for depth in depths)])))

    def scratch_bytes(self, tile: Mapping[str, Sizes], cores: int) -> Sizes:
        return self.scratch_ends()[-1]

    def cycles(self, tile: Mapping[str, Sizes], cores: int) -> Sizes:
        block_cycles = 600 + 10 * self.planes * self.operand("weights").item // (4 * WORD)
        return 100 + tile["time"] * (150 + ceil_div(tile["unit"], cores) * block_cycles)


def fixed_recurrent(node: RecurrentParameters, tensors: Tensors) -> FixedRecurrent:
    cell = node.fixed_cell(sequences.constants(node, tensors))
    records = np.concatenate([join_records(1, *map(_halves, gate)) for gate in cell.gates])
    tables = {"tanh": TANH_TABLE.astype("<u2")}
    if isinstance(node, LSTMParameters) and isinstance(cell, FixedLstm):
        tables |= _lstm_tables(node, cell)
    operands = *sequences.walk(node, tensors, records), *sequences.tables(node, tensors, tables, "projection")
    return FixedRecurrent(nests=sequences.nests(node, records), operands=operands, node=node, cell=cell)


def _halves(matrix: Matrix) -> Array:
    """Half a record for each block of rows."""
    rows = np.stack([matrix.factors, matrix.biases], axis=1).astype("<i4")
    weights = matrix.weights.astype(np.int8)[np.newaxis, :, np.newaxis]
    return join_records(1, blocks_of(rows[np.newaxis])[0], interleave(weights)[0])


def _lstm_tables(node: LSTMParameters, cell: FixedLstm) -> dict[str, Array]:
    tables = {}
    if cell.peepholes:
        tables["peepholes"] = np.array([cell.peepholes.get(gate, [0] * node.n_states) for gate in node.gates], "<i4")
    if cell.norms:
        tables["norms"] = np.array([np.stack(cell.norms[gate], axis=1) for gate in node.gates], "<i4")
    if cell.projection:
        tables["projection"] = _halves(cell.projection)
    return tables
