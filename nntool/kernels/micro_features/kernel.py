"""Defines TFLite Micro's audio front ends. See micro_features.h."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from nntool.graph import Array
from nntool.graph.ops.fixed_fft import twiddles
from nntool.graph.ops.micro_features import MicroFeaturesParameters
from nntool.graph.ops.micro_stages import NoiseReduction, log_corrections
from nntool.kernels.base import XPULP, CCall, CKernel, Fields, Microkernel, fastest, microkernels
from nntool.kernels.shared.vectors import vector_row
from nntool.kernels.shuffle.kernel import copy_all
from nntool.kernels.tensors import Tensors, lowers
from nntool.options import Budget
from nntool.tiler.kernel import WORD, Axis, Extent, Kernel, Operand, Sizes, Tile, ceil_div, dense_extents, round_up
from nntool.tiler.plan import Call


def _rows(stage: str, portable: float, xpulp: float, vectors: float) -> tuple[Microkernel, ...]:
    """Returns the table of one of the microkernels in micro_fft.h, from their cycles for a round."""
    symbol = f"micro_{stage}"
    suffix, arguments = ("_{shift}", " {shift}") if stage == "window" else ("", "")
    return microkernels(
        Microkernel(symbol, portable),
        Microkernel(symbol, xpulp, XPULP, "xpulp/micro_fft.inc", f"nn_define_{symbol}{arguments}", suffix),
        vector_row(symbol, vectors, "vector_micro_fft.h"),
    )


WINDOW = _rows("window", 7.5, 4.5, 0.6)  # a round is a sample
START = _rows("start", 68, 34, 4.5)  # a round is four points
START_PAIRS = Microkernel("micro_start_pairs", 72)
JOIN = _rows("join", 101, 53, 8)  # a round is four points
SPLIT = _rows("split", 58, 30, 4)  # a round is two bins
SUM = _rows("sum", 9, 6, 3)  # a round is a weight
FINISH = microkernels(  # a round is a band
    Microkernel("micro_finish", 250),
    vector_row("micro_finish", 40, "vector_micro_finish.h"),
)
_MOST_XPULP_WEIGHT = 2**16  # of a band, for the sum in micro_fft.inc
_BAND = np.dtype([("first", "<u2"), ("count", "<u2"), ("weights", "<u4")])
_STAGE_CYCLES = 60


def noise_reduction_fields(settings: NoiseReduction) -> Fields:
    """Returns an nn_noise_reduction."""
    fields: Fields = {name: int(getattr(settings, name)) for name in ("smoothing_bits", "bits", "clamping")}
    for name, of_new, of_old in zip(("even", "odd"), settings.smoothing, settings.one_minus_smoothing, strict=True):
        fields[name] = {"of_new": of_new, "of_old": of_old}
    return fields | {"min_signal_remaining": settings.min_signal_remaining}


def _spans(node: MicroFeaturesParameters) -> list[int]:
    """Returns the lengths of the transforms that each stage after the first joins."""
    bits = node.fft_length.bit_length() - 2
    return [1 << each for each in range(2 - bits % 2, bits, 2)]


def _twiddles(node: MicroFeaturesParameters) -> Array:
    """Returns the nn_micro_twiddles of each join, then those of the split."""
    joins = [np.outer(range(span), (1, 2, 3)).ravel() / (4 * span) for span in _spans(node)]
    split = np.arange(1, node.fft_length // 4 + 1) / node.fft_length + 0.25
    cosines, sines = twiddles(np.concatenate([*joins, split])).T
    return np.stack([cosines, -sines, sines, cosines], axis=-1).astype("<i2")


def _tables(node: MicroFeaturesParameters) -> tuple[Array, dict[str, int]]:
    """Returns all tables as one constant, which takes one transfer, and the places of those that follow the window."""
    data = bytearray()

    def placed(values: Array) -> int:
        place = len(data) if values.size else 0
        data.extend(values.tobytes().ljust(round_up(values.nbytes), b"\0"))
        return place

    placed(np.array(node.window, "<i2"))
    bands = [(band.first, round_up(len(band.weights), 2), placed(np.array(band.weights, "<i2"))) for band in node.bands]
    places = {
        "twiddles": placed(_twiddles(node)),
        "bands": placed(np.array(bands, _BAND)),
        "gains": placed(np.array(node.gain_control.table if node.gain_control else (), "<i2")),
        "corrections": placed(log_corrections().astype("<i2")),
        "levels": placed(np.array(node.levels, node.out_qs[0].dtype)),
    }
    return np.frombuffer(data, np.uint8), places


@dataclass(frozen=True, eq=False, kw_only=True)
class MicroFeatures(CKernel):
    """A MicroFeatures computes frames in their order, each on all cores."""

    bottleneck = "spectrum"

    node: MicroFeaturesParameters
    places: Mapping[str, int]

    def _microkernels(self, budget: Budget) -> dict[str, Microkernel]:
        node = self.node
        has_light_bands = all(sum(band.weights) <= _MOST_XPULP_WEIGHT for band in node.bands)

        def best(rows: tuple[Microkernel, ...], *, suits_xpulp: bool) -> Microkernel:
            return fastest((row for row in rows if suits_xpulp or row.features != XPULP), budget)

        return {
            "window": best(WINDOW, suits_xpulp=len(node.window) % 2 == 0),
            "start": START_PAIRS if _spans(node)[0] == 2 else fastest(START, budget),
            "join": fastest(JOIN, budget),
            "split": fastest(SPLIT, budget),
            "sum": best(SUM, suits_xpulp=has_light_bands),
            "finish": fastest(FINISH, budget),
        }

    def scratch_bytes(self, tile: Tile, cores: int) -> Sizes:
        return WORD * (3 * self.node.fft_length // 2 + 2 + cores)

    def cycles(self, tile: Tile, budget: Budget) -> Sizes:
        node, stages = self.node, len(_spans(self.node))
        rounds = {
            "window": len(node.window),
            "start": node.fft_length // 8,
            "join": stages * node.fft_length // 8,
            "split": node.fft_length // 4,
            "sum": sum(len(band.weights) for band in node.bands),
            "finish": len(node.bands),
        }
        rows = self._microkernels(budget)
        work = sum(row.cycles * ceil_div(rounds[name], budget.cores) for name, row in rows.items())
        return 100 + tile["frame"] * round(work + _STAGE_CYCLES * (stages + 4))

    def describe(self, call: Call, budget: Budget) -> CCall:
        node = self.node
        full_weights = np.flatnonzero(np.array(node.window) == 1 << node.window_shift)
        fields: Fields = {
            **call.views,
            **call.lengths("frame"),
            "scratch": call.scratch,
            "hop": node.hop,
            "output_stride": call.stride("output", "frame"),
            "length": len(node.window),
            "points": node.fft_length // 2,
            "bands": len(node.bands),
            "window_shift": node.window_shift,
            "first_span": _spans(node)[0],
            "restart_end": int(full_weights.max(initial=-1) + 1) if node.peak_restarts else 0,
            "at": self.places,
            "noise_reduction": noise_reduction_fields(node.noise_reduction),
            "snr_shift": node.gain_control.snr_shift if node.gain_control else 0,
            "correction_bits": node.correction_bits,
            "log_scale": node.log_scale,
            "last_level": len(node.levels) - 1 if node.levels else 2**15 - 1,
            "level_bytes": node.out_qs[0].dtype.itemsize,
        }
        rows, shape = self._microkernels(budget), {"shift": node.window_shift}
        return CCall("nn_micro_features", "nn_micro_args", ("micro_features.h",), fields, rows, shape)


@lowers(MicroFeaturesParameters)
def lower_micro_features(node: MicroFeaturesParameters, tensors: Tensors) -> list[Kernel]:
    """Lowers a front end, after a copy of the noise from which it restarts, since the kernel updates that in place."""
    if not node.restarts:
        tensors.alias(node, output=1, input=1)
    copies = [copy_all(tensors.input(node, 1), tensors.output(node, 1))] if node.restarts else []
    (frames, bands), item, (tables, places) = node.out_dims[0].shape, node.out_qs[0].dtype.itemsize, _tables(node)
    samples = Extent("frame", node.in_dims[0].size(), 2, step=node.hop, window=len(node.window))
    operands = (
        Operand("input", tensors.input(node), (samples,), 2, alignment=2),
        Operand(
            "output", tensors.output(node), dense_extents(bands * item, frame=frames), bands * item, alignment=item
        ),
        Operand("noise", tensors.output(node, 1), (), bands * WORD, alignment=WORD, is_updated=True),
        tensors.table(node, "tables", tables),
    )
    return [*copies, MicroFeatures(nests=((Axis("frame", frames),),), operands=operands, node=node, places=places)]
