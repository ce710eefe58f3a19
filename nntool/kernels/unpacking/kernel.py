"""Defines the kernel that unpacks each tile of another's weights into scratch, and then calls it. See unpack.h."""

import functools
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from nntool.graph import Array
from nntool.kernels.base import XPULP, CCall, CKernel, Fields, Microkernel, fastest, microkernels
from nntool.kernels.shared.vectors import vector_row
from nntool.kernels.tensors import Tensors
from nntool.kernels.unpacking.formats import WIDTHS, Format, pack_records
from nntool.options import Budget
from nntool.tiler.expr import bounds
from nntool.tiler.kernel import WORD, Axis, Extent, Operand, Sizes, Tile, ceil_div, round_up, row_major
from nntool.tiler.plan import Call, View
from nntool.tiler.tiling import tile_lengths

_EXPAND = {  # by the bits of a field. A round is a stored word
    bits: microkernels(
        Microkernel(f"expand_{bits}", portable),
        Microkernel(f"expand_{bits}", xpulp, XPULP, "xpulp/unpack.inc", f"nn_define_expand {bits}"),
        vector_row(f"expand_{bits}", vectors, "vector_unpack.h"),
    )
    for bits, portable, xpulp, vectors in ((8, 3, 3, 0.3), (4, 11, 7, 0.6), (2, 21, 15, 1.1))
}
_LOOK_UP = {  # likewise, for a format with a table
    bits: microkernels(
        Microkernel(f"look_up_{bits}", portable),
        Microkernel(f"look_up_{bits}", xpulp, XPULP, "xpulp/unpack.inc", f"nn_define_expand {bits}, table"),
        vector_row(f"look_up_{bits}", vectors, "vector_unpack.h"),
    )
    for bits, portable, xpulp, vectors in ((4, 42, 22, 0.6), (2, 82, 12, 1.1))
}
_MULTIPLY = {bits: microkernels(Microkernel(f"times_step_{bits}", 1 + 104 // bits)) for bits in WIDTHS}
_SCRATCH_BYTES = 2048, 8192, 32768  # the bounds that are tried on a target without L1
_SCRATCH_BYTES_IF_SHORT = 4096  # where RAM counts for more than flash
_CALL_CYCLES, _RUN_CYCLES, _RECORD_CYCLES = 120, 50, 14


@dataclass(frozen=True, eq=False, kw_only=True)
class Unpacking(CKernel):
    """An Unpacking does the work of `kernel`, whose operand `whole` it has packed."""

    kernel: CKernel
    whole: Operand
    form: Format
    runs: tuple[int, ...]  # of the first record
    is_by_blocks: bool  # a tile is one record, of all the entries in a granule

    @functools.cached_property
    def _unpacked(self) -> CKernel:
        """Returns the kernel with this one's axes and tensors, which the planner may have changed."""
        operands = (self.whole if each.name == self.whole.name else each for each in self.operands[:-1])
        return replace(self.kernel, nests=self.nests, operands=tuple(operands))

    @property
    def code_key(self) -> str:
        return f"{self.kernel.code_key} of {self.form.bits} bits"

    @property
    def bottleneck(self) -> str:
        return self.kernel.bottleneck

    @property
    def products_per_mac(self) -> float:  # type: ignore[override]
        return self.kernel.products_per_mac

    def suits_table_loop(self, tiles: int) -> bool:
        return self.kernel.suits_table_loop(tiles)

    def _loops(self, budget: Budget) -> dict[str, Microkernel]:
        rows = (_MULTIPLY if self.form.steps else _EXPAND if self.form.is_range else _LOOK_UP)[self.form.bits]
        return {"copy": fastest(_EXPAND[8], budget), "widen": fastest(rows, budget)}

    def _entries(self, tile: Tile) -> Sizes:
        return math.prod(tile_lengths(self.whole, tile))

    def scratch_bytes(self, tile: Tile, cores: int) -> Sizes:
        return round_up(self._unpacked.scratch_bytes(tile, cores)) + self._entries(tile) * self.whole.item

    def cycles(self, tile: Tile, budget: Budget) -> Sizes:
        copy, widen = (row.cycles for row in self._loops(budget).values())
        runs = np.count_nonzero(self.runs)
        record = copy * sum(self.runs[::2]) + widen * sum(self.runs[1::2]) + _RECORD_CYCLES * runs
        records = self._entries(tile) / (self._entries_of_a_block if self.is_by_blocks else 1)
        return self._unpacked.cycles(tile, budget) + _CALL_CYCLES + _RUN_CYCLES * runs + record * records / budget.cores

    @property
    def _entries_of_a_block(self) -> int:
        extent = self.whole.extents[-1]
        return min(self.axes[extent.axis].granule // extent.per, extent.size)

    def describe(self, call: Call, budget: Budget) -> CCall:
        assert call.scratch
        views = dict(call.views)
        packed, runs = views[self.whole.name], views.pop(self.operands[-1].name)
        lengths, item = packed.shape[:-1], self.whole.item
        entries = math.prod(lengths)
        # At the far end, so that the kernel's own scratch stays in place when a last tile is short.
        offset = call.scratch.offset + call.scratch.shape[0] - entries * item
        strides = tuple(math.prod(lengths[index + 1 :]) * item for index in range(len(lengths)))
        views[self.whole.name] = View(call.scratch.space, offset, (*lengths, item), (*strides, 1))
        fields: Fields = {
            "record_bytes": entries * item if self.is_by_blocks else item,
            "packed_bytes": packed.shape[-1],
            "low": self.form.values[0],
            "table": runs,
            "records": call.is_new[self.whole.name] * (1 if self.is_by_blocks else entries),
            "unpacked": views[self.whole.name],
            "packed": packed,
            "runs": replace(runs, offset=runs.offset + _table(self.form).nbytes),
            "fields": self.form.fields,
        }
        largest = {name: bounds(span.length)[1] for name, span in call.spans.items()}
        scratch = call.scratch if self._unpacked.scratch_bytes(largest, budget.cores) else None
        inner = self._unpacked.describe(replace(call, kernel=self._unpacked, views=views, scratch=scratch), budget)
        return replace(
            inner,
            prelude=CCall("nn_unpack", "nn_unpack_args", ("unpack.h",), fields, self._loops(budget), {}, inner.prelude),
        )


def unpackings(kernel: CKernel, name: str, form: Format, tensors: Tensors) -> Iterator[Unpacking]:
    """Yields the ways to store one of a kernel's operands in a format, where that takes fewer bytes."""
    whole = kernel.operand(name)
    shape = [extent.size for extent in whole.extents]
    is_table = [extent.stride for extent in whole.extents] == row_major(shape, whole.item)
    is_table &= math.prod(shape) * whole.item == whole.buffer.size and whole.item % WORD == 0
    if whole.buffer.data is None or whole.bypasses_l1 or not is_table:
        return
    entries = np.frombuffer(whole.buffer.data, np.int8).reshape(-1, shape[-1] if shape else 1, whole.item)
    stored, runs = pack_records(entries.reshape(-1, whole.item), form)
    table, axes, is_by_blocks = _counts([runs]), kernel.axes, False
    if shape and not form.steps and axes[whole.extents[-1].axis].granule > whole.extents[-1].per:
        by_blocks = _pack_blocks(entries, axes[whole.extents[-1].axis].granule // whole.extents[-1].per, form)
        if is_by_blocks := sum(part.nbytes for part in by_blocks) < 0.9 * (stored.nbytes + table.nbytes):
            stored, table = by_blocks
    runs, table = table[0].tolist(), np.hstack([np.tile(_table(form), (len(table), 1)), table.view(np.int8)])
    if stored.nbytes + table.nbytes >= whole.buffer.size:
        return

    item = stored.shape[-1]
    extents = (replace(e, stride=stride) for e, stride in zip(whole.extents, row_major(shape, item), strict=True))
    packed = replace(whole, buffer=tensors.constant(whole.buffer.name, stored), extents=tuple(extents), item=item)
    counts = Operand(f"{name}_runs", tensors.constant(f"{whole.buffer.name} runs", table), (), table[0].nbytes)
    if is_by_blocks:
        axis = axes[whole.extents[-1].axis]
        counts = replace(counts, extents=(Extent(axis.name, len(table), counts.item, per=axis.granule),))
    operands = *(packed if each is whole else each for each in kernel.operands), counts
    for bounded in _bounded_axes(kernel, whole, is_by_blocks, tensors):
        yield Unpacking(
            nests=tuple(tuple(bounded.get(axis.name, axis) for axis in nest) for nest in kernel.nests),
            operands=tuple(replace(each, alignment=WORD) if each in (packed, counts) else each for each in operands),
            kernel=kernel,
            whole=whole,
            form=form,
            runs=tuple(runs),
            is_by_blocks=is_by_blocks,
        )


def _pack_blocks(entries: Array, block: int, form: Format) -> tuple[Array, Array]:
    """Packs [row, entry, byte] in blocks of entries, each with runs of its own, and gives each entry an equal share."""
    rows, count, _ = entries.shape
    sizes = [min(block, count - first) for first in range(0, count, block)]
    blocks = [pack_records(part.reshape(rows, -1), form) for part in np.split(entries, np.cumsum(sizes)[:-1], axis=1)]
    item = max(round_up(ceil_div(part.shape[1], size)) for (part, _), size in zip(blocks, sizes, strict=True))
    filled = [np.pad(p, [(0, 0), (0, size * item - p.shape[1])]) for (p, _), size in zip(blocks, sizes, strict=True)]
    return np.concatenate(filled, axis=1).reshape(-1, item), _counts([runs for _, runs in blocks])


def _table(form: Format) -> Array:
    """Returns the weight for each field, which a range needs none of."""
    return np.resize(np.array(form.values, np.int8), 0 if form.is_range else 2**form.bits)


def _counts(lists: list[list[int]]) -> Array:
    """Returns a row of whole words for each list of runs."""
    length = round_up(max(map(len, lists)), WORD // 2)
    return np.array([runs + [0] * (length - len(runs)) for runs in lists], "<u2")


def _bounded_axes(kernel: CKernel, whole: Operand, is_by_blocks: bool, tensors: Tensors) -> list[dict[str, Axis]]:
    """Returns the sets of axes to try. Without L1, a tile would otherwise be all of a layer's weights.

    A recurrent layer that split its weights would unpack them in every step, so it does that only to save memory.
    """
    if tensors.budget.target.is_tiled and not is_by_blocks:
        return [{}]
    found: list[dict[str, Axis]] = []
    for room in _SCRATCH_BYTES if tensors.may_take_scratch and not is_by_blocks else (0,):
        bounded = {}
        for extent in whole.extents:
            axis = kernel.axes[extent.axis]
            if not (axis.reduces and room):
                most = max(room // extent.stride * extent.per // axis.granule, 1) * axis.granule
                bounded[axis.name] = replace(axis, most=min(most, axis.size, axis.most))
        found += [] if bounded in found else [bounded]
    if not (tensors.may_take_scratch or tensors.is_compact):
        least = {name: axis.granule for name, axis in kernel.axes.items()}
        return found if math.prod(tile_lengths(whole, least)) * whole.item <= _SCRATCH_BYTES_IF_SHORT else []
    return found
