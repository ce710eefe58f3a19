"""Converts reductions, running sums and products, and the normalizations that are built on reductions."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from nntool.graph import Array, QType
from nntool.graph.building import Value, expansions, moves
from nntool.graph.building.arithmetic import along_axis, elementwise, reduce
from nntool.graph.building.builder import runs_by_axis
from nntool.graph.building.layers import channels_first, channels_last
from nntool.graph.building.neighbours import local_response_norm, running_totals
from nntool.graph.ops import reductions, softmax
from nntool.graph.ops.binary import SquaredDifferenceParameters
from nntool.graph.ops.layout import checked_axis
from nntool.importers.errors import UnsupportedError
from nntool.importers.onnx.call import NodeCall
from nntool.importers.onnx.converters import numeric as n
from nntool.importers.onnx.converters.base import converts, formulas

Reduction = Callable[[Value, Sequence[int]], Value]  # keeps the axes

_LEAST_NORM = 1e-30  # a row of zeros stays zeros
_GROUP_NORM_BY_CHANNEL = 21  # before this opset, the scale and bias have a value for each group


def _reduction(
    kind: type[reductions.ReductionParameters], combine: n.Function, numpy: Callable[..., Array] | None = None
) -> Reduction:
    def apply(x: Value, axes: Sequence[int]) -> Value:
        if numpy and x.constant is not None:  # which may be an empty list of sizes
            x.builder.count_constant_work(x.size)
            return x.builder.constant(numpy(x.constant, axis=tuple(axes), keepdims=True, dtype=x.dtype))
        if x.dtype == np.int64 and x.constant is None:
            return _by_halves(combine, x, axes)
        return n.cast(reduce(kind, n.widened(x), axes, keepdims=True), x.dtype)

    return apply


def _by_halves(combine: n.Function, x: Value, axes: Sequence[int]) -> Value:
    """Reduces with elementwise nodes, which have 64 bits where the reducing kernel has 32."""
    for axis in axes:
        while half := x.shape[axis] // 2:
            first, second, odd = moves.split(x, [half, half, x.shape[axis] % 2], axis)
            x = moves.concatenate([combine(first, second), odd], axis)
    return x


_sum = _reduction(reductions.GlobalSumPoolParameters, n.add, np.sum)
_max = _reduction(reductions.GlobalMaxPoolParameters, n.maximum)
_min = _reduction(reductions.GlobalMinPoolParameters, n.minimum)


def _mean(x: Value, axes: Sequence[int]) -> Value:
    if x.dtype.kind in "iu":
        return n.divide(_sum(x, axes), math.prod(x.shape[axis] for axis in axes))
    return reduce(reductions.GlobalAveragePoolParameters, x, axes, keepdims=True)


def _log_sum_exp(x: Value, axes: Sequence[int]) -> Value:
    top = _max(x, axes)
    return n.add(n.log(_sum(n.exp(n.subtract(x, top)), axes)), top)


_REDUCTIONS: dict[str, Reduction] = {
    "ReduceL1": lambda x, axes: _sum(n.absolute(x), axes),
    "ReduceL2": lambda x, axes: n.sqrt(_sum(n.square(x), axes)),
    "ReduceLogSum": lambda x, axes: n.log(_sum(x, axes)),
    "ReduceLogSumExp": _log_sum_exp,
    "ReduceMax": _max,
    "ReduceMean": _mean,
    "ReduceMin": _min,
    "ReduceProd": _reduction(reductions.GlobalProdPoolParameters, n.multiply, np.prod),
    "ReduceSum": _sum,
    "ReduceSumSquare": lambda x, axes: _sum(n.square(x), axes),
}


def _global_pool(kind: type[reductions.ReductionParameters]) -> Callable[[Value], Value]:
    return lambda x: reduce(kind, x, range(2, x.rank), keepdims=True)


_GLOBAL_POOLS: dict[str, n.Function] = {
    "GlobalAveragePool": _global_pool(reductions.GlobalAveragePoolParameters),
    "GlobalLpPool": lambda x, *, p: n.lp_norm(x, p, _global_pool(reductions.GlobalSumPoolParameters)),
    "GlobalMaxPool": _global_pool(reductions.GlobalMaxPoolParameters),
}
formulas(_GLOBAL_POOLS)


@converts(*_REDUCTIONS, attributes="axes keepdims noop_with_empty_axes")
def _reduce(call: NodeCall) -> Value:
    x = call.input(0)
    listed = call.listed("axes", 1) or ([] if call.attribute("noop_with_empty_axes") else range(x.rank))
    axes = sorted({checked_axis(axis, x.rank) for axis in listed})
    result = _REDUCTIONS[call.op_type](x, axes)
    return result if call.attribute("keepdims") else moves.squeeze(result, axes)


@converts("ArgMax", "ArgMin", attributes="axis keepdims select_last_index")
def _arg_extreme(call: NodeCall) -> Value:
    x, is_last = n.widened(call.input(0)), call.attribute("select_last_index")
    axis = checked_axis(call.attribute("axis"), x.rank)
    kind: type[reductions.ReductionParameters]
    kind = reductions.ArgMaxParameters if call.op_type == "ArgMax" else reductions.ArgMinParameters
    if x.dtype == np.int64:
        kind, x = reductions.ArgMaxParameters, n.equal(x, (_max if call.op_type == "ArgMax" else _min)(x, [axis]))
    if is_last:
        x = moves.slice_axis(x, axis, slice(None, None, -1))
    found = reduce(kind, x, [axis], call.attribute("keepdims"), QType(np.int64))
    return n.subtract(x.shape[axis] - 1, found) if is_last else found


@converts("CumSum", "CumProd", attributes="exclusive reverse", note="As shifts by 1, 2, 4 and so on")
def _running(call: NodeCall) -> Value:
    x, exclusive, reverse = call.input(0), call.attribute("exclusive"), call.attribute("reverse")
    axis = checked_axis(call.number(1, "axis"), x.rank)
    combine, neutral = (n.add, 0) if call.op_type == "CumSum" else (n.multiply, 1)
    return running_totals(x, axis, combine, neutral, exclusive=exclusive, reverse=reverse)


def _epsilon(call: NodeCall) -> float:
    return float(call.attribute("epsilon", 1e-5))


@converts(
    "BatchNormalization", attributes="epsilon momentum spatial training_mode", note="Inference; constant statistics"
)
def _batch_norm(call: NodeCall) -> Value:
    if call.attribute("training_mode", 0) or len(call.is_read) > 1:
        raise UnsupportedError("it is in training mode: call model.eval() before exporting")
    x, scale, bias, mean, variance = map(call.input, range(5))
    if not call.attribute("spatial", 1) and scale.rank > 1:  # each element has its own statistics
        x = moves.reshape(x, [x.shape[0], -1])
        scale, bias, mean, variance = (moves.reshape(term, [-1]) for term in (scale, bias, mean, variance))
    normal = expansions.batch_norm(x, scale, bias, mean=mean, variance=variance, axis=1, epsilon=_epsilon(call))
    return moves.reshape(normal, call.input(0).shape)


def _trailing_axes(call: NodeCall) -> list[int]:
    rank = call.input(0).rank
    return list(range(checked_axis(call.attribute("axis", -1), rank), rank))


@converts("LayerNormalization", attributes="axis epsilon stash_type")
def _layer_norm(call: NodeCall) -> list[Value]:
    x, axes = call.input(0), _trailing_axes(call)
    results = [expansions.layer_norm(x, call.input(1), call.optional(2), axes, _epsilon(call))]
    if any(call.is_read[1:]):
        mean = reduce(reductions.GlobalAveragePoolParameters, x, axes, keepdims=True)
        squares = elementwise(SquaredDifferenceParameters(""), x, mean)
        variance = reduce(reductions.GlobalAveragePoolParameters, squares, axes, keepdims=True)
        results += [mean, n.rsqrt(n.add(variance, _epsilon(call)))]
    return results


@converts("RMSNormalization", attributes="axis epsilon stash_type")
def _rms_norm(call: NodeCall) -> Value:
    return expansions.rms_norm(call.input(0), call.input(1), None, _trailing_axes(call), _epsilon(call))


@converts("InstanceNormalization", attributes="epsilon")
def _instance_norm(call: NodeCall) -> Value:
    x = parts = call.input(0)
    # PyTorch's group norm flattens channels and pixels into one axis. Apart again, they need no transpose.
    if x.rank == 3 and x.source and (runs := runs_by_axis(x.runs, x.shape)) and len(runs[-1]) == 2:
        parts = moves.reshape(x, [*x.shape[:2], *(run.size for run in runs[-1])])
    return moves.reshape(expansions.instance_norm(parts, call.input(1), call.input(2), 1, _epsilon(call)), x.shape)


@converts("GroupNormalization", attributes="epsilon num_groups stash_type")
def _group_norm(call: NodeCall) -> Value:
    x, groups, terms = call.input(0), call.attribute("num_groups"), [call.input(1), call.input(2)]
    if call.opset < _GROUP_NORM_BY_CHANNEL and x.rank > 1 and groups > 0:
        repeats = [1, x.shape[1] // groups]
        terms = [moves.reshape(moves.tile(moves.reshape(term, [-1, 1]), repeats), [-1]) for term in terms]
    return expansions.group_norm(x, *terms, groups=groups, axis=1, epsilon=_epsilon(call))


@converts("LpNormalization", attributes="axis p")
def _lp_normalization(call: NodeCall) -> Value:
    x, axes, kind = call.input(0), [call.attribute("axis", -1)], reductions.GlobalSumPoolParameters
    norm = n.lp_norm(x, call.attribute("p", 2), lambda powers: reduce(kind, powers, axes, keepdims=True))
    return n.divide(x, n.maximum(norm, _LEAST_NORM))


@converts("LRN", attributes="alpha beta bias size")
def _local_response_norm(call: NodeCall) -> Value:
    alpha, beta, bias = call.attribute("alpha", 1e-4), call.attribute("beta", 0.75), call.attribute("bias", 1.0)
    x, size = channels_last(call.input(0)), call.attribute("size")
    return channels_first(local_response_norm(x, ((size - 1) // 2, size // 2), alpha=alpha, beta=beta, bias=bias))


@converts("Softmax", "LogSoftmax", attributes="axis", note="Before opset 13, over all axes from `axis` on")
def _softmax(call: NodeCall) -> Value:
    x = call.input(0)
    node = softmax.SoftMaxParameters("") if call.op_type == "Softmax" else softmax.LogSoftMaxParameters("")
    axis = checked_axis(call.attribute("axis"), x.rank)
    if call.opset >= 13 or math.prod(x.shape[axis + 1 :]) == 1:
        return along_axis(node, x, axis)
    return moves.reshape(along_axis(node, moves.reshape(x, [*x.shape[:axis], -1]), -1), x.shape)
