"""Finds the tables of runs that replace an operator's arithmetic by less, and proves them exact for every input."""

import numpy as np

from nntool.graph import Array
from nntool.graph.ops import UnaryParameters, binary
from nntool.graph.ops.curves import every_byte

_SHIFT_BITS = 5
_NO_BEND = 31
_GUESS_SHIFT, _GUESS_MANTISSA_BITS = 20, 14  # as in elementwise_float.h
_SLOPE_OF_INFINITY = 32767  # the only odd one, by which xpulp/quantize.inc knows that a run may have a NaN
_SIGN, _INFINITY = 1 << 31, 0x7F800000


def factor_table(factors: Array) -> Array:
    """Returns the table of nn_add_linear. Each factor is also split into a signed half and a signed byte."""
    lowest = factors[:2].astype(np.int8)
    halves = ((factors[:2] - lowest) >> 8).astype(np.int16)
    in_upper_bytes = lowest.astype(np.int16) << 8
    return np.concatenate([factors.astype(np.int32), halves.view(np.int32), in_upper_bytes.view(np.int32)])


def slopes(node: binary.MatrixMulParameters, factor: int) -> tuple[Array, int] | None:
    """Returns the table of nn_multiply_sloped or nn_prelu_sloped, if input `factor` repeats, and the bend's shift."""
    x, y = np.arange(-128, 128, dtype=np.int8), every_byte(node.in_qs[factor])[:, np.newaxis]
    expected = node.execute([x, y] if factor else [y, x])[0]
    steps = x.astype(np.int64) - node.in_qs[1 - factor].tensor_zero_point
    multiplier, exponent = node.multiplier()
    real = (y.astype(np.int64) - node.in_qs[factor].tensor_zero_point) * (multiplier * 2.0 ** (exponent - 31))
    shifts = 31 - np.frexp(np.abs(real) * np.abs(steps).max() + 130)[1].astype(np.int64)
    if shifts.min() < 1:
        return None
    bend_shift = min(1 - exponent, _NO_BEND) if exponent < 0 else _NO_BEND
    bends = np.where(real < 0, -1, 1) * (1 << shifts >> bend_shift) * np.where(steps < 0, -1, 1)
    level: Array | int = node.out_qs[0].tensor_zero_point
    rectified = np.zeros(0, np.int8)
    if isinstance(node, binary.PReluParameters):
        level = rectified = node.execute([x, np.array(node.in_qs[1].tensor_zero_point, np.int8)])[0]
        steps, bends = np.minimum(steps, 0), np.where(real < 0, 1, -1) * (1 << shifts >> bend_shift)

    # The true slope lies between these two, so where one passes a step too early the other seldom does.
    below, above = (rounded(real * 2.0**shifts).astype(np.int64) for rounded in (np.floor, np.ceil))
    heights = (steps * slope + bends + (1 << shifts - 1) for slope in (below, above))
    outputs = (np.clip((height >> shifts) + level, *node.output_range()) for height in heights)
    fits_below, fits_above = ((output == expected).all(axis=1, keepdims=True) for output in outputs)
    chosen = np.where(fits_below, below, above)
    if not np.all((fits_below | fits_above) & ((chosen < 0) == (real < 0))):
        return None
    words = (chosen << _SHIFT_BITS | shifts).astype(np.int32)
    return np.concatenate([words.ravel().view(np.int8), rectified]), bend_shift


def guesses(node: UnaryParameters, thresholds: Array) -> Array | None:
    """Returns the nn_guesses that quantize floats as a search among these `thresholds` does."""
    qtype, lowest, ranks = node.out_qs[0], int(thresholds[0]), thresholds[1:].astype(np.int64)
    fraction_bits = _GUESS_SHIFT - _GUESS_MANTISSA_BITS
    halves = 2.0 ** (np.arange(256) - 128 + fraction_bits) / qtype.tensor_scale
    sizes = 2 * np.round(halves).clip(1, _SLOPE_OF_INFINITY // 2)
    sizes[-1] = _SLOPE_OF_INFINITY
    by_exponent = np.concatenate([sizes, -sizes]).astype(np.int64)
    firsts = np.where(ranks < 0, _SIGN + ~ranks, ranks)  # the bits of the least float of each step
    limits = np.array([0, *(_unsigned_keys(firsts) - 1), 2**32 - 1])

    # From one of these floats to the next, the guess moves one way and the right output stays.
    octaves = np.arange(512) << 23
    bits = np.concatenate([edges + side for edges in (firsts, octaves) for side in (-1, 0, 1)]) % 2**32
    bits = bits[bits % _SIGN <= _INFINITY]
    mantissas = 1 << _GUESS_MANTISSA_BITS | bits % 2**23 >> 23 - _GUESS_MANTISSA_BITS
    steps = mantissas * by_exponent[bits >> 23] >> _GUESS_SHIFT
    header = qtype.tensor_zero_point, lowest - 1, lowest + 255
    guessed = np.clip(steps + header[0], *header[1:])
    with np.errstate(all="ignore"):
        expected = node.execute([bits.astype(np.uint32).view(np.float32)])[0]
        of_nan = node.execute([np.array([np.nan], np.float32)])[0]
    if of_nan != header[0] or np.any(guessed + (limits[guessed - header[1]] < _unsigned_keys(bits)) != expected):
        return None
    return np.concatenate(
        [by_exponent.astype(np.int16).view(np.uint32), np.array([*header, *limits]).astype(np.uint32)]
    )


def _unsigned_keys(bits: Array) -> Array:
    """Returns numbers that rise with the floats of one sign."""
    return np.where(bits >= _SIGN, 2**32 - bits, bits)
