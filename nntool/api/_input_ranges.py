"""The real range that an input is quantized for: what it says about pixels, and whether samples miss it."""

import math
from dataclasses import dataclass

import numpy as np

from nntool.graph import Array, NNGraph, Parameters, QType
from nntool.graph.ops import QuantizeParameters
from nntool.quantization.origin import Range

# How networks are usually fed: the real values of black and white.
USUAL_RANGES = ((0.0, 1.0), (-1.0, 1.0), (0.0, 255.0), (-128.0, 127.0), (-0.5, 0.5))
# How far a range's ends may be from another's, as a share of its span.
SAME_RANGE = 0.01
NEAR_RANGE = 0.2
# Samples miss a range if this share of their values lies well outside it, or if they span this little of it.
_CLIPPED_SHARE = 0.1
_NARROW_SHARE = 0.01


def first_quantization(G: NNGraph, node: Parameters) -> QType:
    """A float input that the model quantizes at once says as much as an integer one."""
    readers = [edge.to_node for edge in G.out_edges(node)]
    if node.out_qs[0].is_float and readers and all(isinstance(reader, QuantizeParameters) for reader in readers):
        return readers[0].out_qs[0]
    return node.out_qs[0]


def real_range(qtype: QType) -> Range:
    low, high = ((limit - qtype.tensor_zero_point) * qtype.tensor_scale for limit in qtype.limits)
    return low, high


def distance(found: Range, wanted: Range) -> float:
    return max(abs(found[0] - wanted[0]), abs(found[1] - wanted[1])) / abs(wanted[1] - wanted[0])


def likely_pixel_range(found: Range) -> tuple[Range, bool]:
    """Black and white for a network whose images spanned `found`, and whether that is sure."""
    usual = min(USUAL_RANGES, key=lambda each: distance(found, each))
    if distance(found, usual) <= SAME_RANGE:
        return found, True  # each grey level is then one stored value, as it is when a camera feeds the chip
    return usual if distance(found, usual) <= NEAR_RANGE else found, False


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

    def add(self, real: Array) -> None:
        if self.qtype.is_float or self.qtype.dtype.kind == "b" or self.qtype.dtype.itemsize > 2:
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
        slack = SAME_RANGE * (self.high - self.low)
        holding = [each for each in USUAL_RANGES if each[0] - slack <= self.low and self.high <= each[1] + slack]
        if not holding:
            return "prepare them as the training data was, with -N or `set input_norm_func`"
        black, white = min(holding, key=lambda each: each[1] - each[0])
        gain = (wanted[1] - wanted[0]) / (white - black)
        factor = f"*{gain:.4g}" if gain >= 1 else f"/{1 / gain:.4g}"
        offset = round(wanted[0] - black * gain, 3)
        formula = f"x{factor}{offset:+.4g}" if offset else f"x{factor}"
        return (
            f'if they are on a scale of {span_text((black, white))}, convert them, as -N "x: {formula}" does for files'
        )
