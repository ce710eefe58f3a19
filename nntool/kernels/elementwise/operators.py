"""Lowers elementwise operators, each to a run and its table.

A new operator needs nothing here if it is of one-byte tensors, or if its run is nn_TYPE_OPNAME and has no constants.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from nntool.graph import Array, Parameters
from nntool.graph.ops import (
    Activation,
    BinaryParameters,
    QuantizeParameters,
    UnaryParameters,
    activations,
    binary,
    maths,
)
from nntool.graph.ops.base import OperatorParameters
from nntool.graph.ops.binary import ComparisonParameters, LogicalParameters, SelectParameters
from nntool.graph.ops.curves import CurveParameters, InterpolationParameters, every_byte
from nntool.graph.ops.peak import PeakNormalizationParameters
from nntool.graph.ops.quantize import CastParameters
from nntool.kernels.elementwise import short_forms
from nntool.kernels.elementwise.kernel import KERNEL_AXES, Strided, elementwise
from nntool.kernels.shared.microkernels import HIGH_SHIFTS, Scaling
from nntool.kernels.shared.vectors import has_vectors
from nntool.kernels.tensors import Tensors, Unsupported, lowers
from nntool.quantization import tables
from nntool.tiler.kernel import Kernel, merge_axes, row_major

_BYTE_RUNS = {"mul": "multiply", "div": "divide", "min": "smaller", "max": "larger"}
_REPAYS_A_KILOBYTE = 2048  # elements, from which a faster run is worth a table of that size
_LEAST_L1_FOR_TABLES = 4096
_SHORTEST_RUN = 8  # that repays finding a slope
_Run = tuple[str, Array | None]  # with its table


class _Int16Constants(NamedTuple):
    """These are the nn_int16_constants of elementwise_int16.h. Each pair is a multiplier and a shift."""

    first: tuple[int, int] = (0, 0)
    second: tuple[int, int] = (0, 0)
    result: tuple[int, int] = (0, 0)
    input_shift: int = 0
    sign: int = 1
    input_zero_point: int = 0
    relations: int = 0

    def table(self, node: OperatorParameters) -> Array:
        bounds = node.output_range() if node.out_qs[0].dtype.kind in "iu" else (0, 1)
        return np.hstack([*self, node.out_qs[0].tensor_zero_point, bounds]).astype(np.int32)


def _places(node: Parameters, tensors: Tensors) -> list[Strided]:
    """Returns where a node's output and its broadcast inputs hold each element."""
    rank = node.out_dims[0].rank
    buffers = [tensors.output(node), *(tensors.input(node, index) for index in range(len(node.in_dims)))]
    places = []
    for buffer, dim, qtype in zip(buffers, node.out_dims + node.in_dims, node.out_qs + node.in_qs, strict=True):
        own, item = [1] * (rank - dim.rank) + dim.shape, qtype.dtype.itemsize
        strides = [stride if size > 1 else 0 for size, stride in zip(own, row_major(own, item), strict=True)]
        places.append(Strided(buffer, strides, item=item))
    return places


def _map_node(
    node: Parameters, tensors: Tensors, run: str, table: Array | Sequence[int] | None = None, **fields: Any
) -> list[Kernel]:
    """Returns one `run` over a node's output and its broadcast inputs. `fields` are those of `Elementwise`."""
    values = np.array(table, np.int32) if isinstance(table, Sequence) else table
    operand = None if values is None else tensors.table(node, "table", values)
    return [replace(elementwise(run, node.out_dims[0].shape, *_places(node, tensors), table=operand), **fields)]


def _repays_a_table(node: Parameters, tensors: Tensors) -> bool:
    """Vectors are faster with the plain arithmetic, and a small L1 is better spent on tiles."""
    budget, is_large = tensors.budget, node.out_dims[0].size() >= _REPAYS_A_KILOBYTE
    has_room = budget.l1 >= _LEAST_L1_FOR_TABLES or not budget.target.is_tiled
    return is_large and has_room and tensors.may_grow_weights and not has_vectors(budget)


@lowers(UnaryParameters)
def lower_unary(node: UnaryParameters, tensors: Tensors) -> list[Kernel]:
    """Lowers an operator of one input: to a table of 256 results if that has one byte."""
    source, result = (qtype.dtype for qtype in node.activation_qs())
    only_converts = isinstance(node, CastParameters) or (isinstance(node, QuantizeParameters) and node.is_float)
    keeps_bytes = source.itemsize == 1 and tables.lookup_table(node).tobytes() == bytes(range(256))
    if keeps_bytes or (only_converts and source == result):
        tensors.alias(node)
        return []
    if source.itemsize == 1:
        return _map_node(node, tensors, *_from_byte(node))
    if isinstance(node, CastParameters):
        return _map_node(node, tensors, f"cast_{source}_to_{result}")
    if isinstance(node, QuantizeParameters) and np.int32 in (source, result):
        return _map_node(node, tensors, *_wide_conversion(node))
    if source == np.float32:
        return _map_node(node, tensors, *_from_float(node, tensors))
    if source == np.int16:
        return _map_node(node, tensors, *_from_int16(node))
    return _map_node(node, tensors, f"{source}_{node.op_name}")


def _from_byte(node: UnaryParameters) -> _Run:
    table = tables.lookup_table(node)
    if table.tobytes() == bytes(byte ^ 0x80 for byte in range(256)):
        return "flip", None
    return f"lookup_{table.itemsize}", table


def _wide_conversion(node: QuantizeParameters) -> _Run:
    """Returns the run from or to int32, with the nn_conversion of elementwise_conversion.h."""
    source, target = node.activation_qs()
    if source.is_float or target.is_float:
        factor = int((target if source.is_float else source).scale.view(np.int32)[0]), 0
    else:
        factor = node.multipliers()[0]
    limits = (0, 0) if target.is_float else target.limits
    table = np.array([*factor, source.tensor_zero_point, target.tensor_zero_point, *limits], np.int32)
    return f"convert_{source.dtype}_to_{'byte' if target.dtype.itemsize == 1 else target.dtype}", table


def _scales_and_zero_points(node: UnaryParameters) -> Array:
    return np.array([(qtype.tensor_scale, qtype.tensor_zero_point) for qtype in node.activation_qs()], np.float32)


def _from_float(node: UnaryParameters, tensors: Tensors) -> _Run:
    match node:
        case QuantizeParameters() if node.out_qs[0].dtype == np.int16:
            return "float32_to_int16", _scales_and_zero_points(node)
        case QuantizeParameters():
            thresholds = tables.quantize_thresholds(node)
            guesses = short_forms.guesses(node, thresholds) if _repays_a_table(node, tensors) else None
            return ("float32_to_byte", thresholds) if guesses is None else ("float32_to_byte_guessed", guesses)
        case activations.ReluActivationParameters():
            return "float32_relu", np.array(node.output_range(), np.float32)
        case activations.LeakyActivationParameters():
            return "float32_leaky", np.array([node.leak_factor], np.float32)
        case activations.GeluActivationParameters(approximate=True):
            return "float32_gelu_approximate", None
        case InterpolationParameters(span=(low, high), heights=heights):
            if not node.out_qs[0].is_float or len(heights) < 2 or not low < high:
                raise Unsupported("this float form of a table has no kernel, until it is quantized")
            last = len(heights) - 1
            table = [low, last / (high - low), last, *heights, heights[-1]]
            return "float32_interpolation", np.array(table, np.float32)
    return f"float32_{node.op_name}", None


def _from_int16(node: UnaryParameters) -> _Run:
    match node:
        case QuantizeParameters(is_float=True):
            return "float32_from_int16", _scales_and_zero_points(node)
        case maths.SqrtOpParameters():
            return "float32_sqrt_of_int16", _scales_and_zero_points(node)
        case activations.SCurveParameters():
            return f"int16_{node.op_name}", np.append(node.input_multiplier(), node.points()).astype(np.uint16)
        case CurveParameters():
            return "int16_curve", node.points()
        case activations.SlopesParameters():
            above, below = node.multipliers()
            sign, zero_point = -1 if node.negative_slope < 0 else 1, node.in_qs[0].tensor_zero_point
            table = _Int16Constants(above, below, sign=sign, input_zero_point=zero_point).table(node)
            if isinstance(node, maths.AbsOpParameters):
                return "int16_abs", table
            return "int16_slopes" if node.out_qs[0].dtype == np.int16 else "int16_slopes_to_byte", table
    return f"int16_{node.op_name}", None


@lowers(BinaryParameters)
def lower_binary(node: BinaryParameters, tensors: Tensors) -> list[Kernel]:
    """Lowers an arithmetic operator of two inputs."""
    if node.is_quantized:
        return _lower_int16(node, tensors) if node.is_int16 else _lower_bytes(node, tensors)
    dtype = node.out_qs[0].dtype
    bounds = None if node.activation == Activation() else np.array(node.output_range(), dtype)
    return _map_node(node, tensors, f"{dtype}_{node.op_name}", bounds)


def _sloped(node: binary.MatrixMulParameters, tensors: Tensors) -> Kernel | None:
    """Returns a product as runs along which one factor repeats, if those are long and a line gives each exactly."""
    (output, *inputs), shape = _places(node, tensors), node.out_dims[0].shape
    is_prelu = isinstance(node, binary.PReluParameters)
    axes = merge_axes(zip(shape, output.strides, inputs[0].strides, inputs[1].strides, strict=True))[
        -len(KERNEL_AXES) :
    ]
    for factor in (1,) if is_prelu else (1, 0):
        longest = max(size * (strides[factor] == 0) for size, _, *strides in axes)
        if longest >= _SHORTEST_RUN and (found := short_forms.slopes(node, factor)):
            run, table = "prelu_sloped" if is_prelu else "multiply_sloped", tensors.table(node, "table", found[0])
            kernel = elementwise(run, shape, output, inputs[1 - factor], inputs[factor], table=table)
            zero_points = (node.in_qs[1 - factor].tensor_zero_point,)
            return replace(kernel, scaling=Scaling.of(node, 0, found[1]), zero_points=zero_points)
    return None


def _lower_bytes(node: BinaryParameters, tensors: Tensors) -> list[Kernel]:
    if (
        isinstance(node, binary.MatrixMulParameters)
        and _repays_a_table(node, tensors)
        and (line := _sloped(node, tensors))
    ):
        return [line]
    multiplier, shift = node.multiplier()
    run, table = _BYTE_RUNS.get(node.op_name, node.op_name), None
    match node:
        case binary.SumParameters() if linear := tables.add_factors(node):
            run, table, multiplier, shift = "add_linear", short_forms.factor_table(linear[0]), 0, linear[1]
        case binary.SumParameters():
            run, table = "add", tables.add_terms(node).astype(np.int32)
            if shift in HIGH_SHIFTS:  # each term is within 2^27
                run, shift = "add_high", 1 - shift
        case binary.SquaredDifferenceParameters():
            table = tables.input_terms(node)
            if int(np.ptp(table)) ** 2 < 2**29 and shift in HIGH_SHIFTS:
                run, shift = "squared_difference_high", 1 - shift
        case binary.PReluParameters():
            (table,) = node.execute([every_byte(node.in_qs[0]), np.zeros((), np.int8)])
        case binary.MatrixMulParameters() if shift in HIGH_SHIFTS:
            run, shift = "multiply_high", 1 - shift
    zero_points = tuple(qtype.tensor_zero_point for qtype in node.in_qs) if table is None or run == "prelu" else ()
    return _map_node(node, tensors, run, table, scaling=Scaling.of(node, multiplier, shift), zero_points=zero_points)


def _lower_int16(node: BinaryParameters, tensors: Tensors) -> list[Kernel]:
    run, constants = node.op_name, _Int16Constants(result=node.multiplier())
    if isinstance(node, binary.SumParameters):
        first, second = node.input_multiplier(0), node.input_multiplier(1)
        run, constants = "add", _Int16Constants(first, second, node.multiplier(), node.input_shift, node.SECOND_SIGN)
        if node.input_shift == 15 and all(-30 <= shift <= 0 for _, shift in (first, second, constants.result)):
            run = "add_shifted"
    elif isinstance(node, binary.SquaredDifferenceParameters):
        constants = constants._replace(first=node.input_multiplier(0), second=node.input_multiplier(1))
    elif isinstance(node, binary.PReluParameters):
        slopes_zero_point = node.in_qs[1].tensor_zero_point
        constants = constants._replace(first=node.positive_multiplier(), input_zero_point=slopes_zero_point)
    return _map_node(node, tensors, f"int16_{run}", constants.table(node))


@lowers(binary.ShiftedSumParameters)
def lower_shifted_sum(node: binary.ShiftedSumParameters, tensors: Tensors) -> list[Kernel]:
    """Lowers an integer network's sum to the run that adds along a line, with the zero points in its constant."""
    shares = sum(factor * qtype.tensor_zero_point for factor, qtype in zip(node.factors, node.in_qs, strict=True))
    constant = node.offset - shares + (node.out_qs[0].tensor_zero_point << node.shift)
    table = short_forms.factor_table(np.array([*node.factors, constant]))
    return _map_node(node, tensors, "add_linear", table, scaling=Scaling.of(node, 0, node.shift))


@lowers(ComparisonParameters)
def lower_comparison(node: ComparisonParameters, tensors: Tensors) -> list[Kernel]:
    """Lowers a comparison, with a bit for each of less, equal, greater and unordered that makes it true."""
    relations = int(node.holds([-1, 0, 1, np.nan], 0) @ [1, 2, 4, 8])
    dtype = node.in_qs[0].dtype
    if dtype.itemsize == 1:
        return _map_node(node, tensors, "compare", [*tables.input_terms(node).flat, relations])
    if not node.is_int16:
        return _map_node(node, tensors, f"{dtype}_compare", [relations])
    first, second = node.input_multiplier(0), node.input_multiplier(1)
    table = _Int16Constants(first, second, input_shift=node.INPUT_SHIFT, relations=relations).table(node)
    zero_points = () if node.compares_stored else tuple(qtype.tensor_zero_point for qtype in node.in_qs)
    return _map_node(node, tensors, "int16_compare", table, zero_points=zero_points)


@lowers(LogicalParameters)
def lower_logical(node: LogicalParameters, tensors: Tensors) -> list[Kernel]:
    """Lowers a logical and, or a logical or."""
    return _map_node(node, tensors, "both" if node.needs_both else "either")


@lowers(SelectParameters)
def lower_select(node: SelectParameters, tensors: Tensors) -> list[Kernel]:
    """Lowers the choice of each element from one of two inputs."""
    return _map_node(node, tensors, "select")


@lowers(PeakNormalizationParameters)
def lower_peak_normalization(node: PeakNormalizationParameters, tensors: Tensors) -> list[Kernel]:
    """Lowers the division of levels by a peak. See peak.h."""
    table = np.hstack([*node.peak_levels(), *node.floor_and_offset()]).astype(np.int32)
    return _map_node(node, tensors, "peak_normalization", table)
