"""Softmax, its logarithm and the L2 norm, over whole rows. See runtime/kernels/softmax.h and softmax_float.h."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from nntool.graph import Array
from nntool.graph.ops.softmax import (
    L2NormalizationParameters,
    LogSoftMaxParameters,
    RowParameters,
    SoftMaxParameters,
)
from nntool.tiler.access import Axis, Operand, Primitive, Sizes, ceil_div, dense_extents
from nntool.tiler.primitives.registry import lowers
from nntool.tiler.primitives.tensors import Tensors

_BYTE_SOFTMAXES = ("softmax", "softmax_to_int16")
_BYTE_SOFTMAX_CYCLES = 36
_PARTIAL_BYTES = 12  # an nn_row_partial


@dataclass(frozen=True, eq=False, kw_only=True)
class Rows(Primitive):
    kernel: str
    is_float: bool
    length: int
    constants: Mapping[str, float]

    @property
    def seeks_top_byte(self) -> bool:
        return self.kernel in (*_BYTE_SOFTMAXES, "log_softmax")

    def scratch_bytes(self, tile: Mapping[str, Sizes], cores: int) -> Sizes:
        return self._shares_rows(cores) * cores * _PARTIAL_BYTES

    def cycles(self, tile: Mapping[str, Sizes], cores: int) -> Sizes:
        return 300 + (self._shared_cycles if self._shares_rows(cores) else self._whole_cycles)(tile["row"], cores)

    def _shares_rows(self, cores: int) -> bool:
        """Whether each core takes a part of every row, rather than whole rows."""
        rows = self.axes["row"].size
        return self.kernel in _BYTE_SOFTMAXES and self._shared_cycles(rows, cores) < self._whole_cycles(rows, cores)

    def _whole_cycles(self, rows: Sizes, cores: int) -> Sizes:
        each = 1500 if self.is_float else _BYTE_SOFTMAX_CYCLES if self.kernel in _BYTE_SOFTMAXES else 55
        return ceil_div(rows, cores) * (250 + each * self.length)

    def _shared_cycles(self, rows: Sizes, cores: int) -> Sizes:
        return rows * (1400 + _BYTE_SOFTMAX_CYCLES * ceil_div(self.length, cores))


@lowers(SoftMaxParameters)
def lower_softmax(node: SoftMaxParameters, tensors: Tensors) -> list[Primitive]:
    if node.is_float:
        return _rows(node, tensors, "softmax_float", beta=float(node.beta))
    if node.in_qs[0].dtype == np.int16:
        multiplier, shift = node.int16_multiplier()
        table = node.int16_tables().astype(np.int16)
        return _rows(node, tensors, "softmax_int16", table, multiplier=multiplier, shift=shift)
    kernel = "softmax" if node.out_qs[0].dtype == np.int8 else "softmax_to_int16"
    return _rows(node, tensors, kernel, node.exp_table().astype(np.int32))


@lowers(LogSoftMaxParameters)
def lower_log_softmax(node: LogSoftMaxParameters, tensors: Tensors) -> list[Primitive]:
    if node.is_float:
        return _rows(node, tensors, "log_softmax_float", beta=float(node.beta))
    exponents = np.maximum(node.exponents(), -(2**30))  # -16 is below the lowest output already
    return _rows(node, tensors, "log_softmax", np.array([node.exp_table(), exponents], np.int32))


@lowers(L2NormalizationParameters)
def lower_l2_normalization(node: L2NormalizationParameters, tensors: Tensors) -> list[Primitive]:
    if node.is_float:
        return _rows(node, tensors, "l2_normalization_float")
    return _rows(node, tensors, "l2_normalization", shift=node.early_shift, zero_point=node.in_qs[0].tensor_zero_point)


def _rows(
    node: RowParameters, tensors: Tensors, kernel: str, table: Array | None = None, **constants: float
) -> list[Primitive]:
    length = node.in_dims[0].shape[-1]
    rows = node.in_dims[0].size() // length
    operands = [] if table is None else [tensors.table(node, "table", table)]
    for name, buffer in (("input", tensors.input(node)), ("output", tensors.output(node))):
        row_bytes = buffer.size // rows
        extents = dense_extents(row_bytes, row=rows)
        operands.append(Operand(name, buffer, extents, row_bytes, alignment=row_bytes // length))
    return [
        Rows(
            nests=((Axis("row", rows),),),
            operands=tuple(operands),
            kernel=kernel,
            is_float=node.is_float,
            length=length,
            constants=constants,
        )
    ]
