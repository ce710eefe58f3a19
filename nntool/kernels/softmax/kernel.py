"""Defines softmax, its logarithm and the L2 norm. See softmax.h and softmax_float.h."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from nntool.graph import Array
from nntool.graph.ops.softmax import L2NormalizationParameters, LogSoftMaxParameters, RowParameters, SoftMaxParameters
from nntool.kernels.base import XPULP, CCall, CKernel, Fields, Microkernel, fastest, microkernels
from nntool.kernels.shared.microkernels import TOP_BYTE
from nntool.kernels.shared.vectors import has_vectors, strips, vectorized
from nntool.kernels.tensors import Tensors, lowers
from nntool.options import Budget
from nntool.tiler.kernel import Axis, Kernel, Operand, Sizes, Tile, ceil_div, dense_extents
from nntool.tiler.plan import Call

_PARTIAL_BYTES = 12  # an nn_row_partial
_LEAST_SEEN = 2**22 - 2**12  # a lower exponential, in Q0.31, is under half a step of int8 even where the sum is 1
_MOST_TERMS = 8191  # whose sum fits in a word

SUM = microkernels(  # in these tables, a round is one value
    Microkernel("sum_of_exps", 8),
    Microkernel("sum_of_exps", 5, XPULP, "xpulp/softmax.inc", "nn_define_sum_of_exps"),
)
LOOK_UP = microkernels(
    Microkernel("look_up_shares", 11),
    Microkernel("look_up_shares", 4, XPULP, "xpulp/softmax.inc", "nn_define_look_up_shares"),
)
SHARES = {
    1: microkernels(
        Microkernel("shares_int8", 20), Microkernel("shares_int8", 13, XPULP, "xpulp/softmax.inc", "nn_define_shares")
    ),
    2: microkernels(Microkernel("shares_int16", 24)),
}


@dataclass(frozen=True, eq=False, kw_only=True)
class RowNormalization(CKernel):
    """A RowNormalization scales each value by a sum over its row, so a tile holds whole rows."""

    function: str  # in C, without its prefix
    node: RowParameters
    constants: Mapping[str, float]

    @property
    def length(self) -> int:
        return self.node.in_dims[0].shape[-1]

    def cycles(self, tile: Tile, budget: Budget) -> Sizes:
        if self._uses_vectors(budget):
            return 80 + ceil_div(tile["row"], budget.cores) * (150 + 36 * strips(self.length))
        return self._scalar_cycles(tile["row"], budget)

    def _uses_vectors(self, budget: Budget) -> bool:
        return has_vectors(budget) and self.function in ("softmax", "softmax_int16")

    def _scalar_cycles(self, rows: Sizes, budget: Budget) -> Sizes:
        return 300 + ceil_div(rows, budget.cores) * (
            250 + (1500 if self.node.is_float else 40 if self.function == "log_softmax" else 55) * self.length
        )

    def _microkernels(self, budget: Budget) -> dict[str, Microkernel]:
        return {"top": fastest(TOP_BYTE, budget)} if self.function == "log_softmax" else {}

    def describe(self, call: Call, budget: Budget) -> CCall:
        fields: Fields = {**call.views, **call.lengths("row"), "length": self.length, **self.constants}
        if self.node.is_float:
            return CCall(f"nn_{self.function}", "nn_float_row_args", ("softmax_float.h",), fields)
        loops = self._microkernels(budget)
        portable = CCall(f"nn_{self.function}", "nn_row_args", ("softmax.h",), fields, loops, {"type": "int8"})
        return vectorized(portable, "vector_softmax.h") if self._uses_vectors(budget) else portable


@dataclass(frozen=True, eq=False, kw_only=True)
class ByteSoftmax(RowNormalization):
    """A ByteSoftmax is a softmax of int8. Its `function` is one of three ways to divide and do the work."""

    @property
    def levels(self) -> int:
        return int(self.constants.get("levels", 0))

    def scratch_bytes(self, tile: Tile, cores: int) -> Sizes:
        return cores * (_PARTIAL_BYTES if self.function == "softmax_shared" else self.levels)

    def _microkernels(self, budget: Budget) -> dict[str, Microkernel]:
        return {
            "top": fastest(TOP_BYTE, budget),
            "sum": fastest(SUM, budget) if self.length <= _MOST_TERMS else SUM[0],
            "shares": fastest(SHARES[self.node.out_qs[0].dtype.itemsize], budget),
            **({"look_up": fastest(LOOK_UP, budget)} if self.levels else {}),
        }

    def _scalar_cycles(self, rows: Sizes, budget: Budget) -> Sizes:
        loops = self._microkernels(budget)
        per_row = 200 + (30 + self.levels * loops.pop("shares").cycles if self.levels else 0)
        per_value = sum(row.cycles for row in loops.values())
        if self.function == "softmax_shared":
            return 400 + rows * (450 + per_value * ceil_div(self.length, budget.cores))
        return 200 + ceil_div(rows, budget.cores) * (per_row + per_value * self.length)

    def describe(self, call: Call, budget: Budget) -> CCall:
        plain = super().describe(call, budget)
        return replace(plain, fields={**plain.fields, "scratch": call.scratch}) if call.scratch else plain


@lowers(SoftMaxParameters)
def lower_softmax(node: SoftMaxParameters, tensors: Tensors) -> list[Kernel]:
    """Lowers a softmax. The integer ones look their exponentials up in a table."""
    if node.is_float:
        return _rows(node, tensors, "softmax_float", beta=float(node.beta))
    if node.in_qs[0].dtype == np.int16:
        multiplier, shift = node.int16_multiplier()
        table = node.int16_tables().astype(np.int16)
        return _rows(node, tensors, "softmax_int16", table, multiplier=multiplier, shift=shift)
    table, item = node.exp_table().astype(np.int32), node.out_qs[0].dtype.itemsize
    ways = [_rows(node, tensors, way, table, ByteSoftmax, output_bytes=item) for way in ("softmax", "softmax_shared")]
    if item == 1:
        levels = min(int(np.sum(table >= _LEAST_SEEN)) + 1, 256)
        longer = np.append(table.view(np.int8), np.arange(128 - levels, 128, dtype=np.int8))
        ways.append(_rows(node, tensors, "softmax_by_levels", longer, ByteSoftmax, levels=levels))
    return min(ways, key=lambda kernels: kernels[0].untiled_cycles(tensors.budget))


@lowers(LogSoftMaxParameters)
def lower_log_softmax(node: LogSoftMaxParameters, tensors: Tensors) -> list[Kernel]:
    """Lowers the logarithm of a softmax."""
    if node.is_float:
        return _rows(node, tensors, "log_softmax_float", beta=float(node.beta))
    exponents = np.maximum(node.exponents(), -(2**30))  # -16 is below the lowest output already
    return _rows(node, tensors, "log_softmax", np.array([node.exp_table(), exponents], np.int32))


@lowers(L2NormalizationParameters)
def lower_l2_normalization(node: L2NormalizationParameters, tensors: Tensors) -> list[Kernel]:
    """Lowers the division of each row by its length."""
    if node.is_float:
        return _rows(node, tensors, "l2_normalization_float")
    return _rows(node, tensors, "l2_normalization", shift=node.early_shift, zero_point=node.in_qs[0].tensor_zero_point)


def _rows(
    node: RowParameters,
    tensors: Tensors,
    function: str,
    table: Array | None = None,
    kind: type[RowNormalization] = RowNormalization,
    **constants: float,
) -> list[Kernel]:
    length = node.in_dims[0].shape[-1]
    rows = node.in_dims[0].size() // length
    operands = [] if table is None else [tensors.table(node, "table", table)]
    for name, buffer in (("input", tensors.input(node)), ("output", tensors.output(node))):
        row_bytes = buffer.size // rows
        extents = dense_extents(row_bytes, row=rows)
        operands.append(Operand(name, buffer, extents, row_bytes, alignment=row_bytes // length))
    nests = ((Axis("row", rows),),)
    return [kind(nests=nests, operands=tuple(operands), function=function, node=node, constants=constants)]
