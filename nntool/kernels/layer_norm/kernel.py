"""Defines the kernel that takes rows through a whole chain of stages. See row_stages.h."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import get_args

import numpy as np

from nntool.kernels.base import XPULP, CCall, CKernel, Fields, Microkernel, fastest, microkernels
from nntool.kernels.layer_norm.chains import Chain, Value
from nntool.kernels.layer_norm.stages import Kind
from nntool.kernels.shared.microkernels import SUM_BYTES, TOP_BYTE
from nntool.kernels.shared.vectors import vector_row
from nntool.kernels.tensors import Tensors
from nntool.options import Budget
from nntool.tiler.kernel import Axis, Buffer, Kernel, Operand, Sizes, Tile, ceil_div, dense_extents, round_up
from nntool.tiler.plan import Call

_KINDS: tuple[Kind, ...] = get_args(Kind)
_INPUT, _OUTPUT, _SCRATCH, _STAGES = range(4)  # the bases of an nn_stage_place
_STAGE_BYTES = 56
_VALUES_AT_ONCE = 256  # over which the start of a stage is spread


def _stage_rows(kind: Kind, portable: int, assembly: int, vectors: float) -> tuple[Microkernel, ...]:
    symbol = f"stage_{kind}"
    return microkernels(
        Microkernel(symbol, portable),
        Microkernel(symbol, assembly, XPULP, "xpulp/row_stages.inc", f"nn_define_{symbol}"),
        vector_row(symbol, vectors, "vector_row_stages.h"),
    )


STAGES: dict[Kind, tuple[Microkernel, ...]] = {  # a round is one value
    "lookup": _stage_rows("lookup", 7, 3, 0.1),
    "add": _stage_rows("add", 15, 8, 0.6),
    "multiply": _stage_rows("multiply", 21, 14, 0.7),
    "add_by_row": _stage_rows("add_by_row", 11, 5, 0.55),
    "scale_by_row": _stage_rows("scale_by_row", 15, 8, 0.65),
    "square_by_row": _stage_rows("square_by_row", 14, 12, 0.65),
    "sum": (*SUM_BYTES, vector_row("sum_bytes", 0.25, "vector_row_stages.h")),
    "top": TOP_BYTE,
}


@dataclass(frozen=True, eq=False, kw_only=True)
class LayerNorm(CKernel):
    """A LayerNorm computes a chain, with each core on rows of its own."""

    chain: Chain
    rows_at_once: int
    bytes_for_a_core: int

    operator = "layer_norm"

    def scratch_bytes(self, tile: Tile, cores: int) -> Sizes:
        return cores * self.bytes_for_a_core

    def cycles(self, tile: Tile, budget: Budget) -> Sizes:
        per_row = 0.0
        for value in self.chain.values:
            assert value.stage
            is_reduction, row = value.stage.kind in ("sum", "top"), fastest(STAGES[value.stage.kind], budget)
            per_row += row.cycles if value.is_per_row and not is_reduction else row.cycles * self.chain.length
            per_row += 50 if is_reduction else 0 if value.is_per_row else 15
        rows = ceil_div(tile["row"], budget.cores)
        return 400 + rows * per_row + ceil_div(rows, self.rows_at_once) * 60 * len(self.chain.values)

    def describe(self, call: Call, budget: Budget) -> CCall:
        fields: Fields = {
            **call.views,
            **call.lengths("row"),
            "scratch": call.scratch,
            "length": self.chain.length,
            "rows_at_once": self.rows_at_once,
            "scratch_bytes": self.bytes_for_a_core,
        }
        loops = {
            kind if kind in ("sum", "top") else f"run[NN_STAGE_{kind.upper()}]": fastest(STAGES[kind], budget)
            for kind in (value.stage.kind for value in self.chain.values if value.stage)
        }
        return CCall("nn_layer_norm", "nn_layer_norm_args", ("row_stages.h",), fields, loops, {"type": "int8"})


def layer_norm(chain: Chain, tensors: Tensors, source: Buffer, result: Buffer) -> Kernel:
    """Returns the kernel of a chain."""
    rows, length = chain.rows, chain.length
    rows_at_once = min(ceil_div(_VALUES_AT_ONCE, length), ceil_div(rows, tensors.budget.cores))
    places, scratch_bytes = _scratch_places(chain.values, rows_at_once, length)
    operands = (
        tensors.table(chain.nodes[-1], "stages", np.frombuffer(_packed(chain.values, places), np.int8)),
        Operand("input", source, dense_extents(length, row=rows), length),
        Operand("output", result, dense_extents(length, row=rows), length),
    )
    nests = ((Axis("row", rows),),)
    return LayerNorm(
        nests=nests, operands=operands, chain=chain, rows_at_once=rows_at_once, bytes_for_a_core=scratch_bytes
    )


def _scratch_places(values: Sequence[Value], rows: int, length: int) -> tuple[dict[Value, int], int]:
    """Returns each value's place, and the bytes of scratch. A result may overwrite an operand that is then dead."""
    last_readers = {operand: value for value in values for operand in value.operands}
    places, size = {values[-1]: _OUTPUT}, 0
    free: dict[bool, list[int]] = {False: [], True: []}  # by is_per_row
    for value in values[:-1]:
        for operand in dict.fromkeys(value.operands):
            if operand in places and last_readers[operand] is value:
                free[operand.is_per_row].append(places[operand])
        if not free[value.is_per_row]:
            free[value.is_per_row].append(size << 2 | _SCRATCH)
            size += round_up(rows if value.is_per_row else rows * length)
        places[value] = free[value.is_per_row].pop()
    return places, size


def _packed(values: Sequence[Value], places: dict[Value, int]) -> bytes:
    """Returns an nn_row_stage for each value, followed by its table and by any constant that it reads."""
    packed = b""
    for value in values:
        stage = value.stage
        assert stage
        constant = b"".join(operand.constant for operand in value.operands)
        tail = stage.table + constant.ljust(round_up(len(constant)), b"\0")
        own = (len(packed) + _STAGE_BYTES + len(stage.table)) << 2 | _STAGES
        x, y = itertools.islice(itertools.cycle(value.operands), 2)
        fields = [
            *(stage.shift, stage.factor, stage.intercept, stage.bend, stage.x_zero, stage.y_zero),
            *(len(x.constant), len(y.constant), _KINDS.index(stage.kind), value.is_per_row),
            *(own if operand.constant else places.get(operand, _INPUT) for operand in (value, x, y)),
            (value is not values[-1]) * (_STAGE_BYTES + len(tail)),
        ]
        packed += np.array(fields, np.int32).tobytes() + tail
    return packed
