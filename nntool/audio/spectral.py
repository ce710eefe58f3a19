"""Builds a spectrogram, mel spectrogram or MFCC as a graph: one spectrogram node among ordinary ones."""

import math
from dataclasses import dataclass, replace

import numpy as np

from nntool.audio.front_end import FrontEnd
from nntool.errors import NNToolError
from nntool.graph import Array, Dim, NNGraph, QType, ops
from nntool.graph.history import append, with_history
from nntool.graph.nngraph import Tensor
from nntool.graph.ops.spectrogram import Band, Logarithm
from nntool.graph.qtype import FLOAT, Q15

Matrix = tuple[tuple[float, ...], ...]

_SHARES = 8  # a search for the largest value is split into so many, so that cores can divide it


@dataclass(frozen=True, kw_only=True)
class Levels:
    """Levels says how the strengths of bands become logarithms."""

    logarithm: Logarithm
    normalize: str = "none"  # or the clip is first divided by its "largest" sample, or by its "peak" of either sign
    depth: float | None = None  # no level lies further than this below the clip's highest
    is_relative: bool = False  # the clip's highest level is subtracted
    mean: float = 0  # is subtracted last, after any transform

    @property
    def needs_all_frames(self) -> bool:
        return self.normalize != "none" or self.depth is not None or self.is_relative


@dataclass(frozen=True, kw_only=True)
class SpectralFrontEnd(FrontEnd):
    """A SpectralFrontEnd pads a clip, and takes its spectrogram, then any logarithm, then any cosine transform."""

    taper: tuple[float, ...]
    fft: int
    power: int
    bands: tuple[Band, ...] = ()
    levels: Levels | None = None
    transform: Matrix = ()  # [features, bands]
    padding: str = "none"  # "constant" or "reflect" centre the frames, and "end" adds zeros after the clip
    clip: int | None = None

    def clip_length(self, frames: int) -> int:
        """Returns the samples in a clip. Unless stated, it is whole seconds where they fit and all samples count."""
        last = (frames - 1) * self.hop
        fewest = {"none": self.span(frames), "end": last + 1}.get(self.padding, last + self.window % 2)
        lengths = range(fewest, fewest + self.hop)
        if self.clip is not None:
            if self.clip not in lengths:
                raise NNToolError(
                    f"the network takes {frames} frames, which need a clip of {lengths[0]} to {lengths[-1]} samples, "
                    f"not {self.clip}"
                )
            return self.clip
        if self.padding == "none" and not (self.levels and self.levels.normalize != "none"):
            return fewest
        seconds = max(math.ceil(fewest / self.rate), 1) * self.rate
        return seconds if seconds in lengths else lengths[-1] if self.padding == "end" or not fewest else fewest

    def graph(self, frames: int, qtype: QType, new_frames: int | None = None) -> NNGraph:
        G = NNGraph("audio")
        length = self.span(new_frames) if new_frames else self.clip_length(frames)
        source = G.add_input(Dim.unnamed([1, length]), qtype=Q15)
        source.bind([], [])
        samples, kept = (source, 0), frames - (new_frames or frames)
        padded = samples if new_frames else self._padded(G, samples, frames)
        if self.levels and self.levels.needs_all_frames:
            levels = self._levels_over_all_frames(G, self.levels, samples, padded, kept, qtype)
            features = self._features(G, levels, qtype)
        else:
            is_last = not self.levels or not (self.transform or self.levels.mean)
            own = qtype if is_last else FLOAT if qtype.is_float else self._level_type()
            features = self._features(G, self._spectrogram(G, padded, self._logarithm, own), qtype)
            features = with_history(G, "features", features, 0, kept, qtype.quantize(self._silence()))
        G.connect(features, G.add_output())
        G.add_dimensions()
        return G

    @property
    def _logarithm(self) -> Logarithm | None:
        return self.levels.logarithm if self.levels else None

    def _silence(self) -> Array:
        """Returns the real features of a silent frame."""
        if not self.levels:
            return np.zeros(())
        level = self.levels.logarithm.of(np.zeros(()))
        return np.asarray((level * np.sum(self.transform, axis=1) if self.transform else level) - self.levels.mean)

    def _level_type(self, headroom: float = 1) -> QType:
        """Returns an int16 type that holds the level of any sound, even if it is `headroom` times full scale."""
        assert self.levels
        weight = max((sum(band.weights) for band in self.bands), default=1)
        extremes = self.levels.logarithm.of(np.array([0, weight * (headroom * np.abs(self.taper).sum()) ** self.power]))
        return QType(np.int16, max(np.abs(extremes).max(), np.ptp(extremes) * self.levels.is_relative) / 32767)

    def _padded(self, G: NNGraph, samples: Tensor, frames: int) -> Tensor:
        if self.padding == "none":
            return samples
        length, before = _size(samples), 0 if self.padding == "end" else self.window // 2
        padding = (0, 0), (before, max(self.span(frames) - before - length, 0))
        if self.padding == "reflect" and length <= before:
            raise NNToolError(
                f"a clip of {length} samples is too short to be reflected by {before}; state center=false"
            )
        kind = ops.MirrorPadParameters if self.padding == "reflect" else ops.PadParameters
        return append(G, kind("centre", padding=padding), samples)

    def _spectrogram(self, G: NNGraph, samples: Tensor, logarithm: Logarithm | None, qtype: QType) -> Tensor:
        node = ops.SpectrogramParameters(
            "spectrogram",
            window=self.taper,
            hop=self.hop,
            fft_length=self.fft,
            power=self.power,
            bands=self.bands,
            logarithm=logarithm,
            out_qs=[qtype],
        )
        append(G, node, samples)
        return append(G, ops.ReshapeParameters("frames", shape=tuple(node.out_dims[0].shape[1:])), (node, 0))

    def _levels_over_all_frames(
        self, G: NNGraph, levels: Levels, samples: Tensor, padded: Tensor, kept: int, qtype: QType
    ) -> Tensor:
        """Adds the levels of the new frames, their history, and then the steps that depend on the whole clip."""
        logarithm, own = levels.logarithm, FLOAT if qtype.is_float else self._level_type()
        if levels.normalize != "none":
            # The logarithm's floor and offset apply after the division. This floor is too low to count even then.
            lowest = (logarithm.floor + logarithm.offset) * 2.0 ** (-15 * self.power - 10)
            logarithm = Logarithm(logarithm.gain, lowest)
            own = replace(self, levels=replace(levels, logarithm=logarithm))._level_type()
        new = self._spectrogram(G, padded, logarithm, own)
        values = with_history(G, "levels", new, 0, kept, own.quantize(logarithm.of(np.zeros(()))))
        if levels.normalize != "none":
            peak = _peak(G, samples, levels.normalize, math.ceil(kept / new[0].out_dims[0][0]))
            node = ops.PeakNormalizationParameters(
                "normalize", power=self.power, logarithm=levels.logarithm, out_qs=[own]
            )
            values = append(G, node, values, peak)
        if levels.depth is None and not levels.is_relative:
            return values
        highest = _extreme(G, values, "max")
        if levels.depth is not None:
            values = append(G, ops.MaxOpParameters("top_db"), values, _less(G, "lowest", highest, levels.depth, own))
        return append(G, ops.MatrixSubParameters("relative"), values, highest) if levels.is_relative else values

    def _features(self, G: NNGraph, values: Tensor, qtype: QType) -> Tensor:
        """Adds what follows the levels: the transform, the mean and the change to the network's type."""
        mean = self.levels.mean if self.levels else 0
        if qtype.is_float:
            values = _converted(G, values, qtype)
        if self.transform:
            return _transformed(G, values, self.transform, -mean, qtype)
        if mean:
            values = _less(G, "less_mean", values, mean, qtype if qtype.is_float else _wide(qtype))
        return _converted(G, values, qtype)


def _size(tensor: Tensor) -> int:
    return tensor[0].out_dims[0].size()


def _qtype(tensor: Tensor) -> QType:
    return tensor[0].out_qs[0]


def _wide(qtype: QType) -> QType:
    """Returns an int16 type without a zero point that covers another type."""
    if qtype.dtype == np.int16 and not qtype.tensor_zero_point:
        return qtype
    return QType(np.int16, np.abs(qtype.dequantize(qtype.limits)).max() / 32767)


def _converted(G: NNGraph, values: Tensor, qtype: QType) -> Tensor:
    return values if _qtype(values) == qtype else append(G, ops.QuantizeParameters("features", out_qs=[qtype]), values)


def _constant(G: NNGraph, name: str, stored: Array, qtype: QType) -> Tensor:
    node = G.add_constant(name=name, value=stored, qtype=qtype)
    node.bind([], [])
    return node, 0


def _less(G: NNGraph, name: str, values: Tensor, amount: float, qtype: QType) -> Tensor:
    own = FLOAT if qtype.is_float else QType(np.int16, abs(amount) / 32767)
    constant = _constant(G, f"{name}_amount", own.quantize([amount]), own)
    return append(G, ops.MatrixSubParameters(name, out_qs=[qtype]), values, constant)


def _extreme(G: NNGraph, values: Tensor, kind: str) -> Tensor:
    """Adds the "max" or "min" of a whole tensor, as [1]."""
    rows = append(G, ops.ReshapeParameters("shares", shape=(math.gcd(_size(values), _SHARES), -1)), values)
    each = append(G, ops.GlobalPoolingParameters(f"{kind}_of_shares", pool_type=kind, axis=(1,)), rows)
    return append(G, ops.GlobalPoolingParameters(kind, pool_type=kind, axis=(0,), keep_dims=True), each)


def _peak(G: NNGraph, samples: Tensor, normalize: str, earlier_runs: int) -> Tensor:
    """Adds the sample that a clip is divided by. A stream remembers that of each run whose frames are still in use."""
    peak = _extreme(G, samples, "max")
    if normalize == "peak":
        trough = append(G, ops.AbsOpParameters("trough"), _extreme(G, samples, "min"))
        peak = append(G, ops.MaxOpParameters("peak"), peak, trough)
    if not earlier_runs:
        return peak
    peaks = with_history(G, "peaks", peak, 0, earlier_runs)
    return append(G, ops.GlobalMaxPoolParameters("peak_of_runs", axis=(0,), keep_dims=True), peaks)


def _transformed(G: NNGraph, values: Tensor, transform: Matrix, bias: float, qtype: QType) -> Tensor:
    if not qtype.is_float:
        return append(G, ops.CepstrumParameters("dct", transform=transform, bias=bias, out_qs=[qtype]), values)
    weights = _constant(G, "dct_weights", FLOAT.quantize(transform), FLOAT)
    biases = _constant(G, "dct_biases", FLOAT.quantize([bias] * len(transform)), FLOAT)
    return append(G, ops.FcParameters("dct"), values, weights, biases)
