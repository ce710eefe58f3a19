"""These measures say how far a tensor is from its reference: as a whole, or in its worst channel.

A channel is the elements that hold one quantity, such as a detector's widths. A transpose or a concatenation may put it
on any axis, so it is traced from the layer that computed it.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from nntool.errors import NNToolError
from nntool.graph import Array, NNGraph, Tensor, ops

FEWEST_VALUES = 8  # that show a variation
_FURTHEST_TRACE = 24  # nodes
_LEAST_PROBABILITY_VARIATION = 0.1  # of its energy: samples that are all of one class need no finer steps
_UNLIKELY = 1e-3  # a chance
_CONSTANT = 1e-13  # a smaller share of variation is float32's own rounding


@dataclass
class Difference:
    """A Difference holds sums over any number of pairs of a reference and its approximation."""

    signal: float = 0.0
    noise: float = 0.0
    energy: float = 0.0  # of the approximation
    product: float = 0.0
    largest: float = 0.0

    def add(self, reference: ArrayLike, approximation: ArrayLike) -> "Difference":
        first, second = (np.asarray(values, np.float64) for values in (reference, approximation))
        if first.squeeze().shape != second.squeeze().shape:
            raise NNToolError(f"tensors of shapes {first.shape} and {second.shape} cannot be compared")
        errors = errors_of(first, second)
        is_finite = np.isfinite(first.ravel()) | (errors != 0)
        first, second = first.ravel()[is_finite], second.ravel()[is_finite]
        with np.errstate(all="ignore"):
            self.signal += _dot(first, first)
            self.noise += _dot(errors, errors)
            self.energy += _dot(second, second)
            self.product += _dot(first, second)
        self.largest = float(np.max(errors, initial=self.largest))
        return self

    @property
    def qsnr(self) -> float:
        if self.noise == 0:
            return math.inf
        if self.signal == 0 or not math.isfinite(self.noise):
            return -math.inf
        return 10 * (math.log10(self.signal) - math.log10(self.noise))

    @property
    def cosine(self) -> float:
        lengths = math.sqrt(self.signal) * math.sqrt(self.energy)
        if self.noise == 0 or not 0 < lengths < math.inf:
            return float(self.noise == 0)
        return max(-1.0, min(self.product / lengths, 1.0))


def errors_of(reference: ArrayLike, approximation: ArrayLike) -> Array:
    """Returns each element's distance, flattened. A mask of minus infinity is no error where both have it."""
    first, second = (np.asarray(values, np.float64).ravel() for values in (reference, approximation))
    with np.errstate(all="ignore"):
        return np.where((first == second) | (np.isnan(first) & np.isnan(second)), 0, np.abs(first - second))


def qsnr(reference: ArrayLike, approximation: ArrayLike) -> float:
    """Returns the reference's energy over that of the difference, in dB. It is infinite for equal tensors."""
    return Difference().add(reference, approximation).qsnr


def cos_sim(reference: ArrayLike, approximation: ArrayLike) -> float:
    """Returns the cosine of the angle between two tensors: 1 for equal ones, and 0 if only one is all zeros."""
    return Difference().add(reference, approximation).cosine


def _dot(first: ArrayLike, second: ArrayLike) -> float:
    """Returns the dot product without BLAS, whose sum depends on the number of threads."""
    return float(np.einsum("i,i", np.asarray(first), np.asarray(second)))


def channel_numbers(G: NNGraph, tensor: Tensor) -> Array:
    """Returns the channel of each element of a float graph's tensor. Odd numbers mark probabilities."""
    found: dict[Tensor, Array] = {}

    def traced(tensor: Tensor, reach: int) -> Array:
        if tensor not in found:
            shape = tensor[0].out_dims[tensor[1]].shape
            found[tensor] = np.broadcast_to(of_writer(tensor, reach - 1, shape), shape)
        return found[tensor]

    def of_writer(tensor: Tensor, reach: int, shape: list[int]) -> Array:
        node, sources = tensor[0], [edge.tensor for edge in G.in_edges(tensor[0])]
        if node.gives_probabilities:
            return np.ones((), np.int64)
        if reach and isinstance(node, ops.OutputParameters | ops.UnaryParameters):
            return traced(sources[0], reach)
        if reach and isinstance(node, ops.MoveParameters) and all(qtype.is_float for qtype in node.in_qs):
            parts, first = [], 0
            for source in sources:  # a concatenation's parts are apart
                parts.append((traced(source, reach) + first).astype(np.float32))
                first = int(parts[-1].max(initial=first)) // 2 * 2 + 2
            moved = node.execute(parts)[tensor[1]]
            return _renumbered(np.where((moved >= 0) & (moved < first), moved, first).astype(np.int64))
        if reach and isinstance(node, ops.TopKParameters | ops.NonMaxSuppressionParameters):  # a rank is no channel
            return np.asarray((traced(sources[-1], reach) % 2).min())
        if reach and isinstance(node, ops.GlobalMaxPoolParameters) and (traced(sources[0], reach) == 1).all():
            return np.ones((), np.int64)  # the best class's probability
        if reach and isinstance(node, ops.GatherParameters) and not sources[1][0].is_constant:
            return node.execute([traced(sources[0], reach), np.zeros(node.in_dims[1].shape, np.int32)])[0]
        if reach and isinstance(node, ops.SelectParameters) and sources[2][0].is_constant:
            return traced(sources[1], reach)
        if reach and isinstance(node, ops.BinaryParameters):
            is_product = isinstance(node, ops.MatrixMulParameters | ops.MatrixDivParameters)
            left, right = (operand(source, reach, is_product) for source in sources)
            return _renumbered((left // 2 * (right.max(initial=0) // 2 + 1) + right // 2) * 2 + left % 2 * (right % 2))
        return 2 * np.arange(shape[-1]) if shape else np.zeros((), np.int64)

    def operand(source: Tensor, reach: int, is_product: bool) -> Array:
        """Each factor makes another quantity, and an offset makes none."""
        if not isinstance(source[0], ops.ConstantInputParameters):
            return traced(source, reach)
        factors = source[0].value * is_product
        return 2 * np.unique(factors, return_inverse=True)[1].reshape(factors.shape)

    with np.errstate(all="ignore"):
        return traced(tensor, _FURTHEST_TRACE)


def _renumbered(numbers: Array) -> Array:
    return np.asarray(2 * np.unique(numbers // 2, return_inverse=True)[1].reshape(numbers.shape) + numbers % 2)


class Variation:
    """Sums a reference's values over the samples, to hold errors against. Without `channels`, all elements are one."""

    def __init__(self, channels: Array | None = None) -> None:
        self._channels = np.zeros(1, np.int64) if channels is None else channels.ravel()
        self._is_pooled = channels is None
        self._samples, self._sums = 0, np.zeros(1)  # by element
        self._squares, self._nonzero = self.squared(np.zeros(0)), self.squared(np.zeros(0))  # by channel

    def add(self, values: Array) -> None:
        finite = np.nan_to_num(np.asarray(values, np.float64).ravel(), posinf=0, neginf=0)
        self._samples, self._sums = self._samples + 1, self._sums + finite
        self._squares += self.squared(finite)
        self._nonzero += self._by_channel(finite != 0)

    def squared(self, values: Array) -> Array:
        """Returns the energy in each channel."""
        return self._by_channel(np.square(values.ravel(), dtype=np.float64))

    def noise_ratio(self, noise: Array, leeway: float = 1, *, is_strict: bool = False) -> float:
        """Returns the errors' energy over the variation: of the whole, or of a channel that is `leeway` times worse.

        A few samples may happen to agree. Unless `is_strict`, a channel has the most variation that they leave likely.
        """
        if not noise.any():
            return 0.0
        counts, sums = self._samples * self._by_channel(np.ones_like(self._sums)), self._by_channel(self._sums)
        seen = self._squares - self._by_channel(np.square(self._sums)) / self._samples
        # With a few samples, the differences between a channel's elements have to stand in.
        spread = self._squares - np.square(sums) / np.maximum(counts, 1) * (counts >= FEWEST_VALUES)
        signal = self._floored(seen if self._samples >= FEWEST_VALUES else spread)
        if not (signal.any() and np.isfinite(noise).all()):
            return math.inf
        own, is_judged = signal, (self._nonzero >= FEWEST_VALUES) | (self._is_probability & (signal > 0))
        if 1 < self._samples < FEWEST_VALUES:
            doubt = 1 if is_strict else _UNLIKELY ** (-2 / (self._samples - 1))
            is_small = (counts < FEWEST_VALUES) & (self._nonzero == counts) & (counts > 0) & ~self._is_probability
            own, is_judged = np.where(is_small, self._floored(seen) * doubt, signal), is_judged | is_small
        return float(np.max(noise[is_judged] / own[is_judged] / leeway, initial=noise.sum() / signal.sum()))

    @property
    def _is_probability(self) -> Array:
        return np.asarray(np.arange(len(self._squares)) % 2 == 1)

    def _floored(self, variation: Array) -> Array:
        """Returns the variation with a floor: a constant channel is measured against its value."""
        variation = np.where(variation > _CONSTANT * self._squares, variation, self._squares)
        return np.asarray(np.maximum(variation, self._is_probability * _LEAST_PROBABILITY_VARIATION * self._squares))

    def _by_channel(self, values: Array) -> Array:
        if self._is_pooled:
            return np.array([values.sum()], np.float64)
        return np.bincount(self._channels[: len(values)], values, self._channels.max(initial=0) + 1).astype(np.float64)
