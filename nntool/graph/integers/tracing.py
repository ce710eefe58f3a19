"""Follows a float graph node by node, and finds the line that each tensor lies on."""

import copy
import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from fractions import Fraction

import numpy as np

from nntool.graph import Array, NNGraph, Parameters, QType, Tensor, ops
from nntool.graph.integer_forms import Stored, form_of
from nntool.graph.integers.lines import ONE, ZERO, Bytes, Line, Rounder, Sums, byte_type, fractions
from nntool.graph.integers.nodes import IntegerNodes, fits_int32
from nntool.graph.passes.rewrite import weights_of

FindWeights = Callable[[Array], Stored | None]  # gives real weights in int8, with a scale for each channel or for all

_ROUNDERS: Mapping[type, Rounder] = {
    ops.FloorOpParameters: math.floor,
    ops.CeilOpParameters: math.ceil,
    ops.RoundOpParameters: round,
}
_ARITHMETIC = ops.MatrixAddParameters, ops.MatrixSubParameters, ops.MatrixMulParameters, ops.MatrixDivParameters
_MOST_TERMS = 4  # of a sum that a filter reads: each one costs it as many products again


class Tracer:
    """A Tracer has the lines of a graph's tensors. It adds the integer nodes that later lines go through."""

    def __init__(self, G: NNGraph, find_weights: FindWeights) -> None:
        self.G, self.nodes, self._find_weights = G, IntegerNodes(G), find_weights
        self.lines: dict[Tensor, Line] = {}
        self._joined: dict[Line, Bytes] = {}

    def trace(self, node: Parameters) -> None:
        """Finds the lines of a node's outputs, if they have any."""
        inputs = [edge.tensor for edge in self.G.in_edges(node)]
        if node.is_constant or not inputs or not all(map(_is_plain, node.out_qs)):
            return
        if node.selects_values and not isinstance(node, ops.ReluActivationParameters):
            self.lines |= self._selected(node, inputs) or self._moved_terms(node, inputs)
            return
        line = self._line(node, inputs) if any(tensor in self.lines for tensor in inputs) else None
        if line and isinstance(node, ops.ClampedParameters):
            line = self._changed(line, node, lambda own: own.clipped(node.activation))
        if line and not node.out_qs[0].is_float:
            (low, high), (least, most) = line.span(), node.out_qs[0].limits
            line = line if least <= low and high <= most else None  # it would wrap
        if isinstance(node, ops.ReluActivationParameters) and not (line and self.nodes.settled(line, node.name)):
            line = self._rounded_floats(node) or line
        if line:
            self.lines[node, 0] = line

    def bytes_of(self, tensor: Tensor) -> tuple[Bytes, Fraction] | None:
        """Returns the bytes that a tensor is a multiple of, and the factor."""
        if not (line := self.lines.get(tensor)) or not (line := self.nodes.settled(line, tensor[0].name)):
            return None
        ((term, slopes),) = line.slopes.items()
        assert isinstance(term, Bytes)
        return term, slopes[0]

    def _line(self, node: Parameters, inputs: list[Tensor]) -> Line | None:
        line = self.lines.get(inputs[0])
        if type(node) in (*_ARITHMETIC, ops.FloorDivParameters):
            return self._arithmetic(node, inputs)
        if line is None:
            return None
        if type(node) in _ROUNDERS:
            return line.rounded(_ROUNDERS[type(node)])
        match node:
            case ops.CastParameters():
                return line if node.out_qs[0].is_float else line.rounded(math.trunc)
            case ops.ReluActivationParameters():
                return line
            case ops.FilterParameters():
                return self._filtered(node, inputs[0])
            case ops.AveragePoolParameters() if not any(node.padding):
                window = ops.Conv2DParameters(node.name, stride=node.stride)
                return self._averaged(window, inputs[0], node.filter.h, node.filter.w)
            case ops.GlobalAveragePoolParameters() if node.out_dims[0].shape == _one_pixel(node.in_dims[0].shape):
                return self._averaged(ops.Conv2DParameters(node.name), inputs[0], *node.in_dims[0].shape[1:3])
        return None

    def _changed(self, line: Line, node: Parameters, change: Callable[[Line], Line | None]) -> Line | None:
        """Changes a line, or else the one through its computed bytes."""
        if changed := change(line):
            return changed
        straight = self.nodes.straightened(line, node.name)
        return change(straight) if straight else None

    def _arithmetic(self, node: Parameters, inputs: list[Tensor]) -> Line | None:
        lines, shape = [self.lines.get(tensor) for tensor in inputs], node.out_dims[0].shape
        if any(line and dim.shape != shape for line, dim in zip(lines, node.in_dims, strict=True)):
            return None
        if lines[0] and lines[1]:
            return self._added(node, lines[0], lines[1]) if isinstance(node, ops.SumParameters) else None
        data = int(lines[0] is None)
        line, numbers = lines[data], _channel_numbers(inputs[1 - data][0])
        if line is None or numbers is None:
            return None
        if isinstance(node, ops.SumParameters):
            sign = ONE * node.SECOND_SIGN
            factors, offsets = (sign, numbers) if data else (ONE, numbers * sign)
        elif isinstance(node, ops.MatrixMulParameters):
            factors, offsets = numbers, ZERO
        elif data or not numbers.all():
            return None
        else:
            factors, offsets = 1 / numbers, ZERO
        line = self._changed(line, node, lambda own: own.mapped(factors, offsets))
        if line and isinstance(node, ops.FloorDivParameters):
            return line.rounded(math.floor)
        return line.rounded(math.trunc) if line and not node.out_qs[0].is_float else line

    def _added(self, node: ops.SumParameters, first: Line, second: Line) -> Line | None:
        left, right = (self._changed(line, node, lambda x: x if x.is_straight else None) for line in (first, second))
        right = right and right.mapped(ONE * node.SECOND_SIGN, ZERO)
        return left.plus(right) if left and right else None

    def _filtered(self, node: ops.FilterParameters, tensor: Tensor) -> Line | None:
        if not (constants := weights_of(self.G, node)) or not (stored := self._find_weights(constants[0])):
            return None
        (weights, qtype), is_grouped = stored, isinstance(node, ops.Conv2DParameters) and node.groups > 1
        window = copy.copy(node)
        weights = weights.astype(np.int64) - qtype.zero_point.reshape(-1, *[1] * (weights.ndim - 1))
        if not (found := self.bytes_of(tensor)) and not is_grouped and weights.shape[-1] == node.in_dims[0].shape[-1]:
            if not (line := self.nodes.straightened(self.lines[tensor], node.name)):
                return None
            found, weights = self._side_by_side(line, node.name), np.tile(weights, len(line.slopes))
            window.own_share /= len(line.slopes)
        if not found or weights.min() < -128 or weights.max() > 127:
            return None
        sums = Sums(window, found[0], weights)
        return Line({sums: fractions(qtype.scale) * found[1]}, fractions(constants[1])) if fits_int32(sums) else None

    def _side_by_side(self, line: Line, name: str) -> tuple[Bytes, Fraction] | None:
        """A residual sum that is not clipped passes a byte, so a filter reads its terms, as further channels."""
        terms = [term for term in line.slopes if isinstance(term, Bytes)]
        slopes = {slope for slopes in line.slopes.values() for slope in slopes}
        if line.offset.any() or len(slopes) > 1 or not 1 < len(terms) <= _MOST_TERMS:
            return None
        low, high = min(term.low for term in terms), max(term.high for term in terms)
        if not (qtype := byte_type(low, high)):
            return None
        if line not in self._joined:
            joint = ops.ConcatParameters(f"{name}_terms", axis=len(terms[0].shape) - 1, out_qs=[qtype])
            parts = [self.nodes.retyped(term, qtype, f"{name}_term") for term in terms]
            self._joined[line] = Bytes(self.nodes.add(joint, *parts), low, high)
        return self._joined[line], slopes.pop()

    def _averaged(self, window: ops.Conv2DParameters, tensor: Tensor, rows: int, columns: int) -> Line | None:
        if not (found := self.bytes_of(tensor)):
            return None
        window.groups, window.own_share = found[0].shape[-1], 0.0
        sums = Sums(window, found[0], np.ones((window.groups, rows, columns, 1), np.int64))
        return Line({sums: ONE * found[1] / (rows * columns)}, ZERO) if fits_int32(sums) else None

    def _selected(self, node: Parameters, inputs: list[Tensor]) -> dict[Tensor, Line]:
        """Applies a move, a max pool or the like to the bytes themselves."""
        data = [tensor for tensor in inputs if tensor[0].out_qs[tensor[1]] == node.out_qs[0]]
        found = [pair for tensor in data if (pair := self.bytes_of(tensor))]
        is_clamped = isinstance(node, ops.ClampedParameters) and node.activation != ops.Activation()
        has_filling = isinstance(node, ops.PadParameters) and node.value
        if len(found) < len(data) or len({unit for _, unit in found}) != 1 or is_clamped or has_filling:
            return {}
        low, high = min(0, *(term.low for term, _ in found)), max(0, *(term.high for term, _ in found))
        if not (qtype := found[0][0].qtype if len(found) == 1 else byte_type(low, high)):
            return {}
        new = _on_bytes(node, qtype)
        if isinstance(new, ops.GatherParameters) and len(data) > 1:
            return {}  # its indices have the type of its data
        stored = {
            tensor: self.nodes.retyped(term, qtype, node.name) for tensor, (term, _) in zip(data, found, strict=True)
        }
        self.nodes.add(new, *(stored.get(tensor, tensor) for tensor in inputs))
        outputs = range(len(node.out_qs))
        return {(node, at): Line({Bytes((new, at), low, high): ONE * found[0][1]}, ZERO) for at in outputs}

    def _moved_terms(self, node: Parameters, inputs: list[Tensor]) -> dict[Tensor, Line]:
        """Applies a move, such as a pad or a flattening, to each term of a sum that passes a byte."""
        is_plain = len(inputs) == len(node.out_qs) == 1 and not (isinstance(node, ops.PadParameters) and node.value)
        if not (isinstance(node, ops.MoveParameters) and is_plain and inputs[0] in self.lines):
            return {}
        line = self.nodes.straightened(self.lines[inputs[0]], node.name)
        if not (line and line.is_uniform) or line.offset.any():
            return {}
        moved: dict[Bytes | Sums, Array] = {}
        for term, slopes in line.slopes.items():
            assert isinstance(term, Bytes)
            tensor = self.nodes.add(_on_bytes(node, term.qtype), term.tensor)
            moved[Bytes(tensor, min(term.low, 0), max(term.high, 0))] = slopes[:1]
        return {(node, 0): Line(moved, ZERO)}

    def _rounded_floats(self, clip: ops.ReluActivationParameters) -> Line | None:
        """Makes bytes of floats that lie on no line, where the network rounds them and clips them to a byte."""
        rounding, (low, high) = self.G.in_edges(clip)[0].from_node, (clip.activation.low, clip.activation.high)
        is_whole = type(rounding) in _ROUNDERS or (
            isinstance(rounding, ops.CastParameters) and not rounding.in_qs[0].is_float
        )
        if not is_whole or low % 1 or high % 1 or not (qtype := byte_type(low, high)):
            return None
        source = rounding, 0
        if isinstance(rounding, ops.RoundOpParameters):  # which the conversion does too, as it does a division
            source = self.G.in_edges(rounding)[0].tensor
            if isinstance(source[0], ops.MatrixDivParameters) and source[0].activation == ops.Activation():
                dividend, divisor = self.G.in_edges(source[0])
                scales = _channel_numbers(divisor.from_node)
                if scales is not None and len(scales) == 1 and scales[0] > 0:
                    source, qtype = dividend.tensor, QType(np.int8, float(scales[0]), qtype.zero_point)
        conversion = ops.QuantizeParameters(clip.name, out_qs=[qtype], ties_to_even=True)
        term = Bytes(self.nodes.add(conversion, source), *(end - qtype.tensor_zero_point for end in qtype.limits))
        return replace(Line.of(term), low=int(low), high=int(high))


def _on_bytes(node: Parameters, qtype: QType) -> Parameters:
    return form_of(node, {}, [qtype] * len(node.out_qs)).node


def _is_plain(qtype: QType) -> bool:
    """Tells whether a type's stored values are the numbers that they stand for."""
    return qtype == QType(qtype.dtype) and qtype.dtype.name in ("float32", "int32", "int64")


def _one_pixel(shape: list[int]) -> list[int] | None:
    return [shape[0], 1, 1, shape[3]] if len(shape) == 4 else None


def _channel_numbers(node: Parameters) -> Array | None:
    """Returns a constant that has one finite number, or one for each channel."""
    if not node.is_constant or node.out_dims[0].size() not in (1, *node.out_dims[0].shape[-1:]):
        return None
    (values,) = node.execute([])
    return fractions(values) if np.isfinite(values).all() else None
