"""Weights are rounded to int8 so that the layer's outputs change least, rather than each weight.

They are rounded one input at a time, and each error is made up for by the weights of correlated inputs still
to come (Frantar et al.'s GPTQ). Short rows also try several scales, of which one often fits them much better.
With fewer than 8 bits, the lowest step is used too, and the scales that are tried clip the largest weights.
"""

from collections.abc import Sequence

import numpy as np

from nntool.graph import Array, Parameters, QType
from nntool.graph.ops import Conv2DParameters, FcParameters
from nntool.quantization.origin import Weights

MAX_CORRELATED = 1280  # inputs to one output; the correlations take the square of this
ROWS_PER_SAMPLE = 256
_SCALES_TRIED = 16
_SCALES_RANKED = 32  # for fewer than 8 bits, of which the best are tried
_SEARCH_LIMIT = 2**24  # multiplications for one scale, past which only one is tried
_SMALLEST_SCALE = 1e-30

_Limits = tuple[int, int]  # the lowest and highest step


class Moments:
    """Moments sums the rows that weights multiply, and their products, for each group of a convolution."""

    def __init__(self, groups: int, depth: int) -> None:
        self.count, self.energy = 0, 0.0  # the number of rows, and the sum of their squares
        self.sums = np.zeros((groups, depth))
        self.products = np.zeros((groups, depth, depth)) if depth <= MAX_CORRELATED else None

    @classmethod
    def unknown(cls, depth: int) -> "Moments":
        """Returns those of rows that were not recorded, as a transposed convolution's are not."""
        moments = cls(1, depth)
        moments.count, moments.products = 1, None
        return moments

    @classmethod
    def pooled(cls, parts: Sequence["Moments"]) -> "Moments":
        """Returns those of several layers that share weights. Each counts alike, whatever the size of its inputs."""
        live = [part for part in parts if part.energy]
        if len(live) < 2:
            return (live or parts)[0]
        pool = cls(*live[0].sums.shape)
        pool.count = sum(part.count for part in live)
        total = sum(part.count / part.energy for part in live)
        for part in live:
            share = pool.count / (part.energy * total)
            pool.sums += share * part.sums
            if pool.products is not None and part.products is not None:
                pool.products += share * part.products
        return pool

    def add(self, rows: Array) -> None:
        """Takes in rows, as groups x rows x depth."""
        rows = np.where(np.isfinite(rows), rows, 0).astype(np.float64)
        self.count += rows.shape[1]
        self.energy += float(np.square(rows).sum())
        self.sums += rows.sum(axis=1)
        if self.products is not None:
            self.products += rows.swapaxes(1, 2) @ rows


def filter_rows(node: Parameters, data: Array, random: np.random.Generator) -> Array | None:
    """Returns some of the rows that a convolution or a dense layer multiplies, as groups x rows x depth."""
    if isinstance(node, FcParameters):
        rows = data.reshape(-1, node.in_dims[1][1])
        return rows[np.newaxis, random.permutation(len(rows))[:ROWS_PER_SAMPLE]]
    if not isinstance(node, Conv2DParameters):
        return None
    windows = node.windows(data, 0)
    pixels = random.permutation(int(np.prod(windows.shape[:3])))[:ROWS_PER_SAMPLE]
    chosen = windows[np.unravel_index(pixels, windows.shape[:3])]
    grouped = chosen.reshape(len(pixels), node.groups, -1, *windows.shape[4:])
    return grouped.transpose(1, 0, 3, 4, 2).reshape(node.groups, len(pixels), -1)


def nearest(weights: Array, *, per_channel: bool = True, bits: int = 8) -> tuple[Array, QType]:
    """Rounds each weight to the nearest step of a symmetric scale, and returns the steps with their type."""
    largest = np.abs(weights).reshape(len(weights) if per_channel else 1, -1).max(axis=1)
    qtype = QType(np.int8, np.maximum(largest / (2 ** (bits - 1) - 1), _SMALLEST_SCALE), 0, 0)
    return qtype.quantize(weights), qtype


def round_weights(
    weights: Array,
    bias: Array | None,
    moments: Moments,
    gains: Array,
    *,
    compensates: bool,
    corrects_bias: bool,
    per_channel: bool,
    bits: int = 8,
) -> Weights:
    """Rounds a layer's weights. `gains`, as groups x depth, have multiplied the inputs since their `moments`."""
    rows = weights.reshape(len(gains), -1, gains.shape[1]).astype(np.float64)
    mean, spread = _mean_and_spread(moments, gains, corrects_bias)
    if spread is not None and not compensates:
        spread = None if bits == 8 else spread * np.eye(gains.shape[1])
    stored, qtype = _rounded(weights, len(gains), spread, per_channel, bits)
    correction = ((rows - qtype.dequantize(stored).reshape(rows.shape)) @ mean[..., None]).ravel()
    return Weights(stored, qtype, np.asarray(correction if bias is None else correction + bias, np.float32))


def round_summed(
    first: Array, second: Array, moments: Moments, *, corrects_bias: bool, per_channel: bool, bits: int
) -> tuple[Weights, Weights]:
    """Rounds two matrices whose products are added, as in a recurrent gate, so that the second makes up for the first.

    The `moments` are those of their inputs side by side.
    """
    mean, spread = _mean_and_spread(moments, np.ones_like(moments.sums), corrects_bias)
    assert spread is not None
    own, other = slice(first.shape[1]), slice(first.shape[1], None)
    regression = np.linalg.solve(spread[0, other, other], spread[0, other, own]).T
    unexplained = spread[:, own, own] - regression @ spread[:, other, own]
    stored, qtype = _rounded(first, 1, unexplained, per_channel, bits)
    error = first - qtype.dequantize(stored)
    rounded = Weights(stored, qtype, np.asarray(error @ mean[0, own], np.float32))
    stored, qtype = _rounded(second + error @ regression, 1, spread[:, other, other], per_channel, bits)
    return rounded, Weights(stored, qtype, np.asarray((second - qtype.dequantize(stored)) @ mean[0, other], np.float32))


def _mean_and_spread(moments: Moments, gains: Array, corrects_bias: bool) -> tuple[Array, Array | None]:
    """Returns the part of the inputs whose error a bias takes up, and the covariance of the rest if it is known."""
    mean = moments.sums / moments.count * gains * corrects_bias
    if moments.products is None:
        return mean, None
    products = moments.products / moments.count * gains[:, None] * gains[..., None]
    return mean, _damped(products - mean[:, None] * mean[..., None], products, moments.count)


def _rounded(weights: Array, groups: int, spread: Array | None, per_channel: bool, bits: int) -> tuple[Array, QType]:
    stored, qtype = nearest(weights, per_channel=per_channel, bits=bits)
    if spread is None and bits == 8:
        return stored, qtype
    rows = weights.reshape(groups, -1, weights[0].size).astype(np.float64)
    tries = _SCALES_TRIED if rows.size * rows.shape[2] <= _SEARCH_LIMIT else 1
    whole = np.broadcast_to(qtype.scale, len(weights)).reshape(groups, 1, -1)  # these clip nothing
    if bits == 8:
        limits, scales = (-127, 127), whole * (1 + np.arange(tries if per_channel else 1)[:, None] / 254)
    else:
        limits = -(2 ** (bits - 1)), 2 ** (bits - 1) - 1
        scales = _clipping_scales(rows, whole, limits, spread, per_channel)[:, :tries]
    steps, chosen = _best_steps(rows, scales.astype(np.float32), limits, spread, per_channel)
    chosen = chosen if bits == 8 else _unbiased_scales(rows, steps, chosen, spread)
    return steps.reshape(weights.shape).astype(np.int8), QType(np.int8, chosen, 0, 0)


def _unbiased_scales(rows: Array, steps: Array, scales: Array, spread: Array | None) -> Array:
    """Returns scales that give the outputs their size back. Clipping shrinks them all, which adds up over layers."""
    seen = rows if spread is None else rows @ spread
    wanted, got = ((seen * values).reshape(len(scales), -1).sum(axis=1) for values in (rows, steps))
    return np.asarray(
        np.clip(np.divide(wanted, got, out=scales.astype(np.float64), where=got > 0), scales / 2, scales * 2)
    )


def _damped(spread: Array, products: Array, count: int) -> Array:
    """Trusts the correlations less, the fewer rows were seen. An input that never moved may yet do so."""
    depth = spread.shape[1]
    own, size = (np.diagonal(matrix, axis1=1, axis2=2) for matrix in (spread, products))
    ridge = (0.01 + depth / count) * (own + 0.1 * own.mean(axis=1, keepdims=True)) + 1e-6 * size.max() + 1e-30
    return np.asarray(spread + ridge[..., None] * np.eye(depth))


def _clipping_scales(rows: Array, whole: Array, limits: _Limits, spread: Array | None, per_channel: bool) -> Array:
    """Returns scales, as groups x tries x outputs, with those first whose nearest steps leave the least error."""
    half = -limits[0]
    # The second suits weights that were trained for these bits, and whose largest is the lowest step.
    shares = np.array([1, limits[1] / half, *np.geomspace(1, min(half / 32, 0.5), _SCALES_RANKED)[1:]])
    scales = whole * shares[:, None]
    importance = np.ones((1, rows.shape[2])) if spread is None else np.diagonal(spread, axis1=1, axis2=2)
    wanted, weighting = rows.astype(np.float32), (importance / importance.max()).astype(np.float32)[..., None]
    losses = np.empty(scales.shape)
    for index, scale in enumerate(scales.swapaxes(0, 1)):
        steps = wanted / scale[..., None].astype(np.float32)
        losses[:, index] = (np.square(steps - np.clip(np.rint(steps), *limits)) @ weighting)[..., 0] * scale**2
    return np.take_along_axis(scales, _pooled(losses, per_channel).argsort(axis=1, kind="stable"), axis=1)


def _pooled(losses: Array, per_channel: bool) -> Array:
    """Gives all outputs the sum of their losses, if they share a scale."""
    return losses if per_channel else np.broadcast_to(losses.sum(axis=(0, 2), keepdims=True), losses.shape)


def _best_steps(
    rows: Array, scales: Array, limits: _Limits, spread: Array | None, per_channel: bool
) -> tuple[Array, Array]:
    """Returns the steps, as groups x outputs x depth, and the scales that they are best with."""
    if spread is None:
        steps, chosen = np.clip(np.rint(rows / scales[:, 0, :, None]), *limits), scales[:, 0].ravel()
    else:
        steps, chosen = _compensated(rows, scales, limits, spread, per_channel)
    return steps, chosen if per_channel else chosen[:1]


def _compensated(rows: Array, scales: Array, limits: _Limits, spread: Array, per_channel: bool) -> tuple[Array, Array]:
    """Rounds with each of the scales, and keeps the best for each output."""
    (groups, outputs, depth), tries = rows.shape, scales.shape[1]
    flat_scales = scales.reshape(groups, -1)

    order = np.argsort(-np.diagonal(spread, axis1=1, axis2=2).mean(axis=0), kind="stable")  # the weightiest first
    carry = np.linalg.cholesky(np.linalg.inv(spread[:, order][:, :, order]))
    wanted = np.tile(rows[..., order].swapaxes(1, 2), tries) / flat_scales[:, None]
    steps, errors = np.empty_like(wanted), np.empty_like(wanted)
    for index in range(depth):
        aim = wanted[:, index] - (carry[:, index, None, :index] @ errors[:, :index])[:, 0]
        steps[:, index] = np.clip(np.rint(aim), *limits)
        errors[:, index] = (aim - steps[:, index]) / carry[:, index, index, None]

    losses = np.square(errors).sum(axis=1) * np.square(flat_scales, dtype=np.float64)
    best = _pooled(losses.reshape(scales.shape), per_channel).argmin(axis=1)[:, None]
    steps = np.take_along_axis(steps.reshape(groups, depth, tries, outputs), best[:, None], axis=2)[:, :, 0]
    return steps[:, np.argsort(order)].swapaxes(1, 2), np.take_along_axis(scales, best, axis=1).ravel()
