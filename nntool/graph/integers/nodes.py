"""Adds the integer nodes that compute lines."""

import copy
import math
from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction

import numpy as np

from nntool.graph import Array, NNGraph, Parameters, QType, Tensor, ops
from nntool.graph.fixed_point import INT32_MAX
from nntool.graph.history import append
from nntool.graph.integer_forms import filter_inputs
from nntool.graph.integers.lines import ONE, ZERO, Bytes, Line, Number, Sums, byte_type, denominators, fractions
from nntool.graph.ops.curves import every_byte

_LARGEST_SUM = 2**29  # of products, and of a bias: together they never wrap
_TOP = 255
_SHIFTS = range(23)


class IntegerNodes:
    """IntegerNodes adds bound nodes to a graph, beside those that it has. Each line is computed once."""

    def __init__(self, G: NNGraph) -> None:
        self.G = G
        self.names: dict[Parameters, str] = {}  # that new nodes should have, once the old ones are gone
        self._split: dict[Line, Line | None] = {}
        self._made: dict[Line, Bytes | None] = {}

    def add(self, node: Parameters, *inputs: Tensor) -> Tensor:
        self.names[node] = node.name
        return append(self.G, node, *inputs)

    def constant(self, name: str, value: Array, qtype: QType | None = None) -> Tensor:
        return self.add(ops.ConstantInputParameters(name, value=value, qtype=qtype))

    def settled(self, line: Line, name: str) -> Line | None:
        """Returns the same values as a multiple of one tensor of bytes, or None if no node can compute that."""
        unit = line.unit
        if line not in self._made:
            self._made[line] = self._bytes(line.mapped(ONE / unit, ZERO) or line, name)
        return Line({made: ONE * unit}, ZERO) if (made := self._made[line]) else None

    def straightened(self, line: Line, name: str) -> Line | None:
        """Returns the same values as a straight line through bytes. Whole numbers up to 510 are the sum of two."""
        if settled := self.settled(line, name):
            return settled
        if line.is_straight:
            return line if all(isinstance(term, Bytes) for term in line.slopes) else None
        if line not in self._split:
            self._split[line] = self._in_two(line, name)
        return self._split[line]

    def _in_two(self, line: Line, name: str) -> Line | None:
        (low, high), floored = line.span(), line.floored()
        if line.unit != 1 or not floored or low < 0 or high > 2 * _TOP or low > _TOP:
            return None
        lower = self.settled(replace(floored, low=low, high=_TOP), name)
        upper = self.settled(replace(floored, offset=floored.offset - _TOP, low=0, high=high - _TOP), name)
        return lower.plus(upper) if lower and upper else None

    def table(self, line: Line, name: str, qtype: QType) -> Tensor:
        """Computes a uniform line through one tensor of bytes, in any type."""
        ((term, slopes),) = line.slopes.items()
        assert isinstance(term, Bytes)
        steps = np.clip(every_byte(term.qtype).astype(int) - term.qtype.tensor_zero_point, term.low, term.high)
        values = [line.finish(step * slopes[0] + line.offset[0]) + qtype.tensor_zero_point for step in steps.tolist()]
        table = np.array([float(value) if qtype.is_float else int(value) for value in values], qtype.dtype)
        return self.add(ops.LookupParameters(name, table=table.tobytes(), out_qs=[qtype]), term.tensor)

    def retyped(self, term: Bytes, qtype: QType, name: str) -> Tensor:
        return term.tensor if term.qtype == qtype else self.table(Line.of(term), name, qtype)

    def sums(self, term: Sums) -> Tensor:
        """Computes a filter's sums, in int32."""
        lines = np.tile(np.array([1, 0, 1], np.int64), (len(term.weights), 1))
        return self._filter(term, lines, np.zeros(len(lines)), QType(np.int32), ops.Activation())

    def _bytes(self, line: Line, name: str) -> Bytes | None:
        low, high = line.span()
        if not (qtype := byte_type(low, high)):
            return None
        low, high, (term, *others) = int(low), int(high), line.slopes
        if isinstance(term, Bytes) and not others and line.is_uniform:
            is_same = line.slopes[term][0] == 1 and line.offset[0] == 0 and (low, high) == (term.low, term.high)
            return term if is_same else Bytes(self.table(line, name, qtype), low, high)
        line = replace(line, low=low, high=high)
        if not (floored := line.floored()):
            return self._in_halves(line, name) if line.rounder is round else None
        if len(others) == 1:
            return self._sum_of_two(floored, name, qtype)
        has_filter = not others and (isinstance(term, Sums) or len(term.shape) in (2, 4))
        return self._by_filter(floored, name, qtype) if has_filter else None

    def _in_halves(self, line: Line, name: str) -> Bytes | None:
        """Rounds ties to even. The steps up to even numbers lie on one line, and those to odd numbers on another."""
        half, total = Fraction(1, 2), Line({}, ZERO)
        for rounder, nudge in ((math.floor, half), (math.ceil, -half)):
            slopes = {term: slopes / 2 for term, slopes in line.slopes.items()}
            low, high = (rounder((end + nudge) / 2) for end in (line.low, line.high))
            if not (part := self.settled(Line(slopes, (line.offset + nudge) / 2, rounder, low, high), name)):
                return None
            total = total.plus(part)
        return self._bytes(replace(total, low=line.low, high=line.high), name)

    def _sum_of_two(self, line: Line, name: str, qtype: QType) -> Bytes | None:
        """Finds factors and a shift that give the line's value for every pair of bytes."""
        first, second = line.slopes
        if not (isinstance(first, Bytes) and isinstance(second, Bytes) and line.is_uniform):
            return None
        slopes = [slopes[0] for slopes in line.slopes.values()]
        x, y = np.arange(first.low, first.high + 1)[:, np.newaxis], np.arange(second.low, second.high + 1)
        grid = math.lcm(*(number.denominator for number in (*slopes, line.offset[0])))
        heights = x.astype(object) * int(slopes[0] * grid) + y.astype(object) * int(slopes[1] * grid)
        wanted = np.clip((heights + int(line.offset[0] * grid)) // grid, line.low, line.high).astype(np.int64)
        for shift in _SHIFTS:
            a, b = (round(slope * 2**shift) for slope in slopes)
            if max(abs(a), abs(b)) >= 2**22:
                break
            shortfall = (wanted << shift) - a * x - b * y
            least = int(shortfall[wanted > line.low].max(initial=-INT32_MAX))
            most = int(shortfall[wanted < line.high].min(initial=INT32_MAX)) + (1 << shift) - 1
            if least <= most and 255 * (abs(a) + abs(b)) + abs(least) + (128 << shift) <= INT32_MAX:
                node = ops.ShiftedSumParameters(name, factors=(a, b), offset=least, shift=shift, out_qs=[qtype])
                node.activation = _clamp(line, qtype)
                return Bytes(self.add(node, first.tensor, second.tensor), line.low, line.high)
        return None

    def _by_filter(self, line: Line, name: str, qtype: QType) -> Bytes | None:
        ((term, slopes),) = line.slopes.items()
        term = term if isinstance(term, Sums) else _identity_filter(term, name)
        arrays = np.broadcast_arrays(slopes, line.offset, *line.heights(), np.zeros(len(term.weights)))[:4]
        slopes, offsets = np.array([_fitting(line, *own) for own in zip(*arrays, strict=True)], object).T
        signs = np.sign(slopes).astype(np.int64)
        weights = term.weights * signs.reshape(-1, *[1] * (term.weights.ndim - 1))
        if weights.max() > 127:
            return self._mirrored(line, term, signs < 0, name)
        channels = [_channel(abs(slope), offset, line) for slope, offset in zip(slopes, offsets, strict=True)]
        if None in channels:
            return None
        numbers = np.array(channels, np.int64)
        tensor = self._filter(replace(term, weights=weights), numbers[:, :3], numbers[:, 3], qtype, _clamp(line, qtype))
        return Bytes(tensor, line.low, line.high)

    def _mirrored(self, line: Line, term: Sums, falls: Array, name: str) -> Bytes | None:
        """A weight of -128 cannot change its sign, so the channels that fall are computed upside down, and turned."""
        signs, top = fractions(np.where(falls, -1, 1)), fractions(falls) * (line.low + line.high)
        (slopes,) = line.slopes.values()
        grids = denominators(slopes, line.offset)
        offset = top + signs * line.offset + fractions(falls) * (1 - ONE / grids)  # -floor(x) is ceil(-x)
        rising = self.settled(replace(line, slopes={term: slopes * signs}, offset=offset), name)
        turned = rising and rising.mapped(signs, top)
        return self._bytes(replace(turned, low=line.low, high=line.high), f"{name}_turned") if turned else None

    def _filter(self, term: Sums, lines: Array, bias: Array, qtype: QType, clamp: ops.Activation) -> Tensor:
        node = copy.copy(term.node)
        node.lines, node.activation, node.out_qs = np.ascontiguousarray(lines), clamp, [qtype]
        weights_q = QType(np.int8, lines[:, 0] / lines[:, 2] / term.source.qtype.scale, 0, 0)
        constants = []
        for index, stored in filter_inputs(term.source.qtype, term.weights, weights_q, bias).items():
            if not isinstance(stored, QType):
                constants.append(self.constant(f"{node.name}_{node.input_role(index)}", *stored))
        return self.add(node, term.source.tensor, *constants)


def fits_int32(term: Sums) -> bool:
    """Tells whether a filter's sums are safe in int32, however its input is stored."""
    return bool(255 * np.abs(term.weights).reshape(len(term.weights), -1).sum(axis=1).max() < _LARGEST_SUM)


def _clamp(line: Line, qtype: QType) -> ops.Activation:
    is_implied = [line.low, line.high] == qtype.dequantize(qtype.limits).tolist()
    return ops.Activation() if is_implied else ops.Activation(float(line.low), float(line.high))


def _identity_filter(term: Bytes, name: str) -> Sums:
    """Returns a filter that copies bytes, which then have a line for each channel."""
    channels = term.shape[-1]
    if len(term.shape) == 2:
        return Sums(ops.FcParameters(name, own_share=0.0), term, np.eye(channels, dtype=np.int64))
    window = ops.Conv2DParameters(name, groups=channels, own_share=0.0)
    return Sums(window, term, np.ones((channels, 1, 1, 1), np.int64))


def _fitting(
    line: Line, slope: Fraction, offset: Fraction, lowest: Fraction, highest: Fraction
) -> tuple[Number, Number]:
    """Returns a channel's slope and offset. Training leaves some that never change, with slopes that no bias fits."""
    is_dead = line.finish(lowest) == line.finish(highest) and not _channel(abs(slope), offset, line)
    return (0, line.finish(lowest)) if is_dead else (slope, offset)


def _channel(slope: Fraction, offset: Fraction, line: Line) -> Sequence[int] | None:
    """Returns a channel's multiplier, offset, divisor and bias. Only a slope too fine for float32 is approximated."""
    if not slope:  # its weights are zero
        return 1, 0, 1, line.finish(offset)
    if slope > _LARGEST_SUM:
        return None
    bias = round((offset - Fraction(1, 2)) / slope)  # with which the scales alone come nearest
    rest, most = offset - bias * slope, int(INT32_MAX / (slope + 2))
    near = slope.limit_denominator(most)
    if abs(bias) >= _LARGEST_SUM or not near:
        return None
    divisor = near.denominator * (1 if near == slope else most // near.denominator)
    return int(near * divisor), math.floor(rest * divisor), divisor, bias
