"""Defines nearest and bilinear resizes. See resize.h."""

from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from nntool.graph import Array, Parameters
from nntool.graph.ops.resize import BilinearResizerParameters, ResizeParameters, Taps
from nntool.kernels.base import VECTORS, XPULP, CCall, CKernel, Fields, Microkernel, fastest, microkernels
from nntool.kernels.shared.vectors import has_vectors, vector_row
from nntool.kernels.shared.windows import image_fields
from nntool.kernels.tensors import Tensors, lowers
from nntool.options import Budget
from nntool.tiler.kernel import WORD, Axis, Extent, Kernel, Operand, Sizes, Tile, ceil_div, dense_extents, dense_operand
from nntool.tiler.plan import Call

_AXES = ("batch", "row", "column", "channel")
_HEADERS = {"uint8": "resize_uint8.h", "shrink": "resize_shrink.h"}
_PLACES_PER_INPUT = 1024
_VALUE_CYCLES = {"int16": 45, "uint8": 50, "float32": 1200}
_STRIP_CYCLES = {"nearest": 9, "int8": 44, "pixel": 44}  # with vectors
_STRIP_BYTES = 16
_SHRINK_ROW_CYCLES, _SHRINK_TAP_CYCLES, _SHRINK_FLOAT_TAP_CYCLES = 12, 7, 300
_XPULP = XPULP, "xpulp/resize.inc"
RUNS = microkernels(  # a round is a value
    Microkernel("resize_nearest", 2),
    Microkernel("resize_nearest", 1, *_XPULP, "nn_define_resize_nearest"),
    Microkernel("resize_int8", 26),
    Microkernel("resize_int8", 12, *_XPULP, "nn_define_bilinear p_lb"),
    Microkernel("resize_pixel", 26),
    Microkernel("resize_pixel", 12, *_XPULP, "nn_define_bilinear p_lbu"),
)

# For uint8, as in resize.h: the bits of a weight, and of the top word of a weighted sum.
_LEGACY_WEIGHT_BITS = 22
_LEGACY_SUM_BITS = 22
# Rounded weights move a sum by under 2^-13 steps, and the 14 roundings of float32 by under 2^-11.
_LEGACY_MARGIN = 2 ** (_LEGACY_SUM_BITS - 10)
_EXACT_WEIGHT_BITS = 7  # two such weights and a sum below 1024 fit the 24 bits of a float32


@dataclass(frozen=True, eq=False, kw_only=True)
class Resize(CKernel):
    """A Resize makes each pixel from the inputs that a table of taps for the rows, and one for the columns, name."""

    run: Microkernel  # a round is one value, or with vectors a strip of them
    form: str
    margin: int = 0  # for uint8: how near to a tie a sum has to be for float32's rounding to matter

    def cycles(self, tile: Tile, budget: Budget) -> Sizes:
        pixels = ceil_div(tile["row"] * tile["column"], budget.cores)
        if self.run.features == XPULP:
            size = tile["channel"] * self.operand("input").item
            pixel = np.where(size < WORD, 7 * size, np.where(size < 32, 9 * ceil_div(size, 8), 14 + size * 0.6))
            pixel = pixel if self.form == "nearest" else 17 + size * self.run.cycles
            return 150 + ceil_div(tile["row"], budget.cores) * 60 + pixels * pixel
        if self.run.features == VECTORS:  # as in vector_resize.h
            size, columns = tile["channel"] * self.operand("input").item, tile["column"]
            width = _STRIP_BYTES * (2 if self.form == "nearest" else 1)
            row = np.where(size <= WORD, (size + 1) * ceil_div(columns, _STRIP_BYTES), columns * ceil_div(size, width))
            return 150 + ceil_div(tile["row"] * (70 + row * self.run.cycles), budget.cores)
        return 150 + pixels * (50 + tile["channel"] * self.run.cycles)

    def describe(self, call: Call, budget: Budget) -> CCall:
        source = self.operand("input")
        fields: Fields = {**image_fields(call)}
        for extent in source.extents[1:3]:
            fields[f"{extent.axis}_taps"] = call.views[f"{extent.axis}_taps"]
            fields[f"first_{extent.axis}"] = extent.touched(call.spans[extent.axis]).start
        fields |= {
            "tap_bytes": self.operand("column_taps").item,
            "row_tap_bytes": self.operand("row_taps").item,
            "bytes": call.spans["channel"].length * source.item,
            "margin": self.margin,
        }
        header = _HEADERS.get(self.form.partition("_")[0], "resize.h")
        return CCall("nn_resize", "nn_resize_args", (header,), fields, {"run": self.run})


@lowers(ResizeParameters)
def lower_resize(node: ResizeParameters, tensors: Tensors) -> list[Kernel]:
    """Lowers a nearest or a bilinear resize."""
    return [resize(node, node, tensors)]


def resize(node: Parameters, work: ResizeParameters, tensors: Tensors) -> Kernel:
    """Returns the kernel that does `work` on the tensors of `node`."""
    dtype, form = work.out_qs[0].dtype, "nearest"
    if isinstance(work, BilinearResizerParameters):
        form = "uint8" if work.is_legacy else "pixel" if dtype == np.uint8 else dtype.name
    item, down, across = dtype.itemsize, work.taps(1), work.taps(2)
    if down.weight.ndim == 2:
        form, tap_cycles = f"shrink_{dtype.name}", _SHRINK_FLOAT_TAP_CYCLES if work.is_float else _SHRINK_TAP_CYCLES
        value_cycles = down.weight.shape[1] * (_SHRINK_ROW_CYCLES + across.weight.shape[1] * tap_cycles)
    else:
        value_cycles = _VALUE_CYCLES.get(form, 0)
    sizes, in_sizes = (dict(zip(_AXES, dims[0], strict=True)) for dims in (work.out_dims, work.in_dims))
    batch, rows, columns, channels = dense_extents(item, **in_sizes)
    covered = batch, _covering(rows, down), _covering(columns, across), channels
    operands = (
        dense_operand("output", tensors.output(node), item, **sizes),
        Operand("input", tensors.input(node), covered, item, alignment=min(item, WORD)),
        tensors.table(node, "row_taps", _table(down, form), ("row", 1)),
        tensors.table(node, "column_taps", _table(across, form), ("column", 1)),
    )
    nest = tuple(Axis(name, size, single=name == "batch") for name, size in sizes.items())
    is_inexact = form == "uint8" and any((taps.weight * 2**_EXACT_WEIGHT_BITS % 1).any() for taps in (down, across))
    margin = _LEGACY_MARGIN if is_inexact else 0
    rows_of_form = [row for row in RUNS if row.symbol == f"resize_{form}"]
    run = fastest(rows_of_form or [Microkernel(f"resize_{form}", value_cycles)], tensors.budget)
    if has_vectors(tensors.budget) and form in _STRIP_CYCLES:
        run = vector_row(run.symbol, _STRIP_CYCLES[form], "vector_resize.h")
    return Resize(nests=(nest,), operands=operands, run=run, form=form, margin=margin)


def _covering(extent: Extent, taps: Taps) -> Extent:
    """Returns a narrow window that moves at a steady step and holds every output's taps.

    A step that is the sizes' own ratio repeats after a few outputs, as the stripes of a depth-first group must.
    """
    outputs = np.arange(len(taps.first))

    def moving(step: int, per: int) -> Extent:
        pad = int((outputs * step - taps.first * per).max()) - (per - 1)
        window = max(int((taps.second * per - outputs * step).max()) + pad + 1, 1)
        return replace(extent, step=step, per=per, pad=pad, window=window, clips=True)

    per = _PLACES_PER_INPUT
    fitted = moving(round(per * int(taps.first[-1] - taps.first[0]) / max(len(outputs) - 1, 1)), per)
    ratio = moving(*Fraction(extent.size, len(outputs)).as_integer_ratio())
    return ratio if ratio.per <= per and ratio.reach(1) <= fitted.reach(1) else fitted


def _table(taps: Taps, form: str) -> Array:
    """Returns the words of each output's tap."""
    words = [taps.first] if form == "nearest" else [taps.first, taps.second]
    if form in ("int8", "pixel", "int16"):
        words.append(taps.weight)
    if form.startswith("shrink"):
        words.extend(taps.weight.T)
    if form == "uint8":
        words.append(np.round(taps.weight.clip(0) * 2**_LEGACY_WEIGHT_BITS))
    if form in ("uint8", "float32"):
        words.append(taps.weight.view(np.int32))
    return np.stack([word.astype(np.int32) for word in words], 1)
