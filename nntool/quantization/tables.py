"""These tables replace an elementwise operator's arithmetic, and are filled in by the operator's own reference."""

import itertools

import numpy as np

from nntool.graph import Array
from nntool.graph.fixed_point import INT32_MAX
from nntool.graph.ops import CommonScaleParameters, ComparisonParameters, SumParameters, UnaryParameters
from nntool.graph.ops.curves import every_byte

_INFINITY_BITS = 0x7F800000


def lookup_table(node: UnaryParameters) -> Array:
    """Returns the output for each input byte, read as unsigned."""
    return node.execute([every_byte(node.in_qs[0])])[0]


def quantize_thresholds(node: UnaryParameters) -> Array:
    """Returns the lowest output, then the least float32 that reaches each higher one, as an ordered integer."""
    lowest, _ = node.out_qs[0].limits
    levels = lowest + np.arange(256)
    below, above = np.full(256, -_INFINITY_BITS - 1), np.full(256, _INFINITY_BITS + 1)
    while np.any(above - below > 1):
        keys = (below + above) >> 1
        reals = (keys ^ (keys >> 63 & INT32_MAX)).astype(np.int32).view(np.float32)
        reached = node.execute([reals])[0] >= levels
        below, above = np.where(reached, below, keys), np.where(reached, keys, above)
    return np.array([lowest, *above[1:]], np.int32)


def input_terms(node: CommonScaleParameters | ComparisonParameters) -> Array:
    """Returns both inputs at one scale, as [input, byte]."""
    return np.array([node.rescale_input(index, every_byte(qtype)) for index, qtype in enumerate(node.in_qs)], np.int32)


def add_terms(node: SumParameters) -> Array:
    """Returns what each input contributes to the sum that the node then rescales, as [input, byte]."""
    return np.asarray(input_terms(node) * [[1], [node.SECOND_SIGN]])


def add_factors(node: SumParameters) -> tuple[Array, int] | None:
    """Returns a, b and c, and a shift, such that a clamp of `a * x + b * y + c >> shift` is exact for all pairs."""
    steps, shift = _terms_in_steps(node)
    if shift < 1:
        return None
    values, expected = every_byte(node.in_qs[0]).astype(np.int64), _all_sums(node)
    zero_points = np.array([qtype.tensor_zero_point for qtype in node.in_qs])
    slopes = np.round((steps[:, values.argmax()] - steps[:, values.argmin()]) / 255 * 2.0**shift).astype(np.int64)
    for nudges in itertools.product((0, 1, -1), repeat=2):
        factors = slopes + nudges
        terms = factors[:, np.newaxis] * (values - zero_points[:, np.newaxis])
        if (constant := _exact_constant(node, expected, terms, shift)) is not None:
            return np.array([*factors, constant - factors @ zero_points]), shift
    return None


def _terms_in_steps(node: SumParameters) -> tuple[Array, int]:
    """Returns each input's terms in output steps, and the bits of fraction that keep sums to 32 bits, slopes to 24."""
    multiplier, exponent = node.multiplier()
    steps = add_terms(node) * (multiplier * 2.0 ** (exponent - 31))
    steepest = np.ptp(steps, axis=1).max() / 254  # which leaves room for rounding
    return steps, min(31 - int(np.abs(steps).max(axis=1).sum() + 130).bit_length(), 23 - int(steepest).bit_length())


def _all_sums(node: SumParameters) -> Array:
    values = every_byte(node.in_qs[0])
    return node.execute([values[:, np.newaxis], values])[0].astype(np.int64)


def _exact_constant(node: SumParameters, expected: Array, terms: Array, shift: int) -> int | None:
    """Returns what lifts each sum of terms to its output's floor and keeps it below the next, unless the clamp does."""
    low, high = node.output_range()
    shortfall = (expected << shift) - terms[0][:, np.newaxis] - terms[1]
    natural = (2 * node.out_qs[0].tensor_zero_point + 1) << shift - 1
    least = shortfall.max(where=expected > low, initial=natural - (1 << shift))
    most = shortfall.min(where=expected < high, initial=natural) + (1 << shift) - 1
    return None if least > most else int(np.clip(natural, least, most))
