"""Defines the spectrogram of int16 samples. See spectrogram.h."""

import dataclasses
from dataclasses import dataclass, replace

import numpy as np

from nntool.graph import Array
from nntool.graph.fixed_levels import LOGARITHMS
from nntool.graph.ops.spectrogram import FixedSpectrogram, SpectrogramParameters
from nntool.kernels.base import XPULP, CCall, CKernel, Fields
from nntool.kernels.fft.kernel import lower_float_spectrogram
from nntool.kernels.shared.vectors import has_vectors
from nntool.kernels.spectrogram.microkernels import fastest_loop
from nntool.kernels.tensors import Tensors, lowers
from nntool.options import Budget
from nntool.tiler.kernel import WORD, Axis, Extent, Kernel, Operand, Sizes, Tile, ceil_div, dense_extents
from nntool.tiler.plan import Call
from nntool.tiler.tiling import least_l1_bytes

_BAND_CYCLES = 45  # besides those for its weights
_BATCH_BYTES = 8 << 10  # of scratch, where that comes out of the arena


@dataclass(frozen=True, eq=False, kw_only=True)
class Spectrogram(CKernel):
    """A Spectrogram takes batches of frames from their samples to their outputs."""

    fixed: FixedSpectrogram
    hop: int
    batch: int  # the most frames that go through the steps together
    bottleneck = "spectrum"

    @property
    def bins(self) -> int:
        return int(self.fixed.bins.stop - self.fixed.bins.start)

    @property
    def bands(self) -> int:
        return len(self.fixed.bands.counts) if self.fixed.bands else self.bins

    def frame_bytes(self, cores: int) -> int:
        """Returns the scratch for each frame of a batch."""
        return WORD * (max(2 * self.fixed.transform.points, self.bands) + self.bins + 1 + cores)

    def scratch_bytes(self, tile: Tile, cores: int) -> Sizes:
        return np.minimum(tile["frame"], self.batch) * self.frame_bytes(cores)

    def cycles(self, tile: Tile, budget: Budget) -> Sizes:
        steps, frames = self._steps(), tile["frame"]
        work = self.bands * _BAND_CYCLES / (8 if has_vectors(budget) else 1) if self.fixed.bands else 0
        for _, symbol, rounds in steps:
            row = fastest_loop(symbol, budget)
            has_slow_products = not row.features and budget.target.tuned_for >= XPULP
            work += rounds * row.cycles * (1.7 if has_slow_products else 1)
        return 100 * len(steps) * ceil_div(frames, self.batch) + frames * (200 + work / budget.cores)

    def _steps(self) -> list[tuple[str, str, int]]:
        """Returns each step's field in the arguments, its microkernel, and its rounds for a frame."""
        transform, bands, length = self.fixed.transform, self.fixed.bands, len(self.fixed.window.weights)
        opening = [("open", f"opening_{transform.opening}", transform.points // transform.opening)]
        levels = (f"levels_of_power_{bands.power}", len(bands.weights)) if bands else ("levels_of_bins", self.bins)
        return [
            ("peak", "peak_of_samples", length),
            ("windower", "window_points", length // 2),
            *(opening if transform.opening > 1 else []),
            *((f"by_{radix}", f"stage_{radix}", transform.points // radix) for radix in transform.radixes),
            ("measure", "measure_bins", self.bins),
            ("find_levels", *levels),
            ("write", "write_floats" if self.fixed.output.is_float else "write_steps", self.bands),
        ]

    def describe(self, call: Call, budget: Budget) -> CCall:
        fixed, views = self.fixed, dict(call.views)
        output = fixed.output
        bank: Fields = {name: views.pop(name, None) for name in ("bands", "weights")}
        level_format: Fields = {"logarithms": views.pop("logarithms", None), "item": output.dtype.itemsize}
        if fixed.logarithm:
            level_format |= dataclasses.asdict(fixed.logarithm)
        if not output.is_float:
            level_format |= {"zero_point": output.tensor_zero_point, "low": output.limits[0], "high": output.limits[1]}
        fields: Fields = {
            **views,
            "scratch": call.scratch,
            **call.lengths("frame"),
            "batch": self.batch,
            "hop": self.hop,
            "length": len(fixed.window.weights),
            "points": fixed.transform.points,
            "opening": fixed.transform.opening,
            "bin_count": self.bins,
            "exponent": fixed.window.exponent,
            "bank": bank | {"count": self.bands, "power": fixed.power, "step": budget.cores},
            "format": level_format,
        }
        rows = {field: fastest_loop(symbol, budget) for field, symbol, _ in self._steps()}
        return CCall("nn_spectrogram", "nn_spectrogram_args", ("spectrogram.h",), fields, rows)


@lowers(SpectrogramParameters)
def lower_spectrogram(node: SpectrogramParameters, tensors: Tensors) -> list[Kernel]:
    """Lowers a spectrogram. Where L1 is short, the largest tables stay in L2: a tile reads most of them only once."""
    if node.in_qs[0].is_float:
        return lower_float_spectrogram(node, tensors)
    fixed, length, (frames, bands) = node.fixed(), node.in_dims[0].shape[-1], node.out_dims[0].shape[-2:]
    rows, hop, item = node.in_dims[0].size() // length, node.hop, node.out_qs[0].dtype.itemsize
    if frames == 1:  # rows are then frames, which can share a tile
        rows, frames, hop, length = 1, rows, length, rows * length
    samples = Extent("row", rows, 2 * length), Extent("frame", length, 2, step=hop, window=len(fixed.window.weights))
    outputs = dense_extents(bands * item, row=rows, frame=frames)
    operands = [
        Operand("input", tensors.input(node), samples, 2, alignment=2),
        Operand("output", tensors.output(node), outputs, bands * item, alignment=item),
    ]
    tables = [tensors.table(node, name, values.astype(np.uint32)) for name, values in _tables(fixed).items()]
    tables.sort(key=lambda table: -table.buffer.size)
    nests, budget = ((Axis("row", rows, single=True), Axis("frame", frames)),), tensors.budget
    for in_l2 in range(len(tables) + 1):
        placed = (replace(table, bypasses_l1=index < in_l2) for index, table in enumerate(tables))
        kernel = Spectrogram(nests=nests, operands=(*operands, *placed), fixed=fixed, hop=hop, batch=frames)
        if least_l1_bytes(kernel, budget) <= budget.l1:
            break
    if budget.target.is_tiled:
        return [kernel]
    batch = _BATCH_BYTES // kernel.frame_bytes(budget.cores) if budget.optimize == "speed" else 1
    return [replace(kernel, batch=max(batch, 1))]


def _tables(fixed: FixedSpectrogram) -> dict[str, Array]:
    """Returns the words of each table, in the order of its struct's fields."""
    transform, bands = fixed.transform, fixed.bands
    bins = np.column_stack([transform.places @ [1, 1 << 16], transform.bin_twiddles])[fixed.bins]
    twiddles = np.concatenate([*map(np.ravel, transform.twiddles), np.zeros(2, np.int64)])  # never empty
    tables = {"window": fixed.window.weights, "twiddles": twiddles, "bins": bins, "roots": fixed.window.roots}
    if bands:
        records = np.column_stack([bands.firsts | bands.counts << 16, bands.exponents, bands.starts])
        tables |= {"bands": records, "weights": bands.weights}
    return tables | ({"logarithms": LOGARITHMS} if fixed.logarithm else {})
