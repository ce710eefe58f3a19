"""The real range that an input is quantized for: what it says about pixels, and whether samples miss it."""

import math
from dataclasses import dataclass

import numpy as np

from nntool.api._core import Core
from nntool.api._reading.options import WHITE
from nntool.graph import Array, NNGraph, Parameters, QType
from nntool.graph.ops import QuantizeParameters
from nntool.quantization.origin import Range, tensor_key

# How networks are usually fed: the real values of black and white.
USUAL_RANGES = ((0.0, 1.0), (-1.0, 1.0), (0.0, 255.0), (-128.0, 127.0), (-0.5, 0.5))
# How far a range's ends may be from another's, as a share of its span.
SAME_RANGE = 0.01
NEAR_RANGE = 0.2
# Samples miss a range if this share of their values lies well outside it, or if they span this little of it.
_CLIPPED_SHARE = 0.1
_NARROW_SHARE = 0.01
_FITTING_SHARE = 0.1  # the least of a scale that values are expected to span


def first_quantization(G: NNGraph, node: Parameters) -> QType:
    """A float input that the model quantizes at once says as much as an integer one."""
    readers = [edge.to_node for edge in G.out_edges(node)]
    if node.out_qs[0].is_float and readers and all(isinstance(reader, QuantizeParameters) for reader in readers):
        return readers[0].out_qs[0]
    return node.out_qs[0]


def calibrated_range(G: NNGraph, node: Parameters) -> Range | None:
    """What the samples spanned, if nntool quantized the graph."""
    if not isinstance(G, Core) or G._origin is None:
        return None
    return G._origin.calibration.ranges.get("minmax", {}).get(tensor_key(node.name))


def real_range(qtype: QType) -> Range:
    low, high = ((limit - qtype.tensor_zero_point) * qtype.tensor_scale for limit in qtype.limits)
    return low, high


def distance(found: Range, wanted: Range) -> float:
    return max(abs(found[0] - wanted[0]), abs(found[1] - wanted[1])) / abs(wanted[1] - wanted[0])


def likely_pixel_range(qtype: QType) -> tuple[Range, bool]:
    """Black and white for an input of this type, and whether that is sure."""
    found = real_range(qtype)
    is_symmetric = qtype.dtype == np.int16  # so 0 to 1 is stored as -1 to 1 is
    if is_symmetric and distance(found, (-WHITE, WHITE)) <= SAME_RANGE:
        return (0.0, found[1]), True
    usual = min(USUAL_RANGES, key=lambda each: distance(found, each))
    if distance(found, usual) <= SAME_RANGE:
        return found, not is_symmetric  # each grey level is one stored value, as it is when a camera feeds the chip
    return usual if distance(found, usual) <= NEAR_RANGE else found, False


def fits(found: Range, ends: Range) -> bool:
    """Whether values that span `found` can be on the scale of `ends`."""
    low, high = sorted(ends)
    slack = SAME_RANGE * (high - low)
    return low - slack <= found[0] and found[1] <= high + slack and found[1] - found[0] >= _FITTING_SHARE * (high - low)


def holding_range(found: Range) -> Range | None:
    """The narrowest usual range that holds `found`."""
    return min((each for each in USUAL_RANGES if fits(found, each)), key=lambda each: each[1] - each[0], default=None)


def span_text(ends: Range) -> str:
    return f"{ends[0]:.4g} to {ends[1]:.4g}"


@dataclass
class RangeWatch:
    """Follows the real values that one input is given."""

    name: str
    qtype: QType
    low: float = math.inf
    high: float = -math.inf
    count: int = 0
    clipped: int = 0

    @property
    def is_quantized(self) -> bool:
        return self.qtype.dtype.name in ("int8", "uint8", "int16")

    def pixels_complaint(self, ends: Range) -> str | None:
        """What black and white become says more than any sample: it shows 0 to 1 in place of -1 to 1."""
        if not self.is_quantized:
            return None
        (likely, is_sure), own = likely_pixel_range(self.qtype), real_range(self.qtype)
        given = min(ends), max(ends)
        if distance(given, likely) <= NEAR_RANGE or (not is_sure and (fits(given, own) or fits(own, given))):
            return None
        return (
            f"{self.name} is quantized for {span_text(own)}, but pixels are turned into {span_text(ends)}: "
            f"give --pixel-range {likely[0]:.4g} {likely[1]:.4g}, or make -N or `set input_norm_func` give that range"
        )

    def add(self, real: Array) -> None:
        if not self.is_quantized:
            return
        low, high = real_range(self.qtype)
        margin = NEAR_RANGE * (high - low)
        self.low, self.high = min(self.low, float(real.min())), max(self.high, float(real.max()))
        self.count += real.size
        self.clipped += int(np.count_nonzero((real < np.float64(low - margin)) | (real > np.float64(high + margin))))

    def complaint(self) -> str | None:
        if not self.count:
            return None
        low, high = wanted = real_range(self.qtype)
        if self.clipped > _CLIPPED_SHARE * self.count:
            effect = "so many values are clipped"
        elif 0 < self.high - self.low < _NARROW_SHARE * (high - low):
            effect = "so nearly all detail is lost"
        else:
            return None
        return (
            f"{self.name} is quantized for {span_text(wanted)}, but the samples span "
            f"{span_text((self.low, self.high))}, {effect}: {self._advice(wanted)}"
        )

    def _advice(self, wanted: Range) -> str:
        if (holding := holding_range((self.low, self.high))) is None:
            return "prepare them as the training data was, with -N or `set input_norm_func`"
        black, white = holding
        gain = (wanted[1] - wanted[0]) / (white - black)
        factor = f"*{gain:.4g}" if gain >= 1 else f"/{1 / gain:.4g}"
        offset = round(wanted[0] - black * gain, 3)
        formula = f"x{factor}{offset:+.4g}" if offset else f"x{factor}"
        return (
            f'if they are on a scale of {span_text((black, white))}, convert them, as -N "x: {formula}" does for files'
        )
