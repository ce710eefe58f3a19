"""Converts convolutions, with any pool behind them, and linear layers."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from nntool.graph import Array, QType, ops
from nntool.sdk.autotiler.builder import ModelBuilder, converts, refusal
from nntool.sdk.autotiler.converters import pools
from nntool.sdk.autotiler.model import Arithmetic, Binding, Value, places_in_order, reads, writes
from nntool.sdk.autotiler.numbers import Clamp, activation_of, clamp_of, clipped, hints, multiplier, scaled, symmetric

_WIDTHS = (4, 1)  # the bytes of a bias and of a scale
_LONGEST_ROW = 2**16 - 1

# A sum times its multiplier wraps in 32 bits. With shifts up to 20, that takes 2,048 output steps.
_SMALLEST_FACTOR = 2.0**-13
_LARGEST_PRODUCT = 3 * 2**29


class _Weights(NamedTuple):
    """_Weights are a filter's weights, biases and multipliers, as the SQ8 kernels take them."""

    rows: Array  # [output channel, the rest as in the graph]
    biases: Array
    scales: Array
    shifts: Array


def _preference(node: ops.Conv2DParameters, index: int, planned: QType) -> QType | None:
    """Prefers an input with zero point 0 if there is padding, since the kernels pad with stored zeros."""
    return symmetric(node.in_qs[0]) if index == 0 and any(node.padding) and not node.is_float else None


@converts(ops.Conv2DParameters, prefers=_preference)
def _convolution(builder: ModelBuilder, node: ops.Conv2DParameters) -> None:
    qtype, window, pool = builder.int8_type(node), pools.window_of(node), _fusable_pool(builder, node)
    given = builder.given(node).qtype
    source = builder.read(node, 0, symmetric(given) if any(node.padding) else given, pools.CHANNELS_FIRST)
    output = builder.write(pool or node, 0, qtype, pools.CHANNELS_FIRST)
    weights = _weights_of(builder, node, source.qtype, qtype)
    weights = weights._replace(rows=weights.rows.transpose(pools.CHANNELS_FIRST))
    activation = activation_of(node)
    clamp = clamp_of(activation.then(pool.activation) if pool else activation, qtype)

    outputs, depth, rows, columns = weights.rows.shape
    is_depthwise = node.is_depthwise and outputs == node.groups
    groups = [] if is_depthwise or node.groups == 1 else [depth, outputs // node.groups]
    operation = "KOP_CONV_DW" if is_depthwise else "KOP_CONV"
    pooling = [pools.pool_operation(pool), *pools.window_of(pool).arguments] if pool else pools.NO_POOL
    sizes = [*groups, *_WIDTHS, depth * node.groups, outputs, *window.image[::-1]]
    is_product = (rows, columns) == (1, 1) and not is_depthwise
    name = f"Conv2d_{outputs}x{depth}x{rows}x{columns}{f'_{pools.pool_name(pool)}' if pool else ''}{clamp.suffix}"
    builder.add(
        builder.call_name(node, name),
        f"CNN_{'Grouped' if groups else ''}ConvolutionPoolAct_SQ8",
        [*sizes, operation, *window.arguments, *pooling, clamp.operation],
        _bindings(builder, node, source, output, weights, clamp),
        _arithmetic(window, node.groups, lambda steps: clamp(pools.pooled(pool, steps) if pool else steps)),
        window.controls | ({"ENABLEIM2COL": 1} if is_product else {}) | hints(node),
    )
    if pool:
        builder.fused.add(pool)


def _fusable_pool(builder: ModelBuilder, node: ops.Conv2DParameters) -> ops.PoolingParameters | None:
    """Returns the pool that can join a convolution. Kernels pool before they clamp, which only a maximum allows."""
    match [edge.to_node for edge in builder.G.out_edges(node)]:
        case [ops.PoolingParameters() as pool] if not any(pool.padding) and pool.filter.size() <= pools.LARGEST_AVERAGE:
            commutes = isinstance(pool, ops.MaxPoolParameters) or activation_of(node) == ops.Activation()
            return pool if commutes and pool.in_qs == pool.out_qs else None
    return None


@converts(ops.FcParameters)
def _linear(builder: ModelBuilder, node: ops.FcParameters) -> None:
    qtype, (outputs, depth) = builder.int8_type(node), node.in_dims[1].shape
    if max(outputs, depth) > _LONGEST_ROW:
        raise refusal(node, f"more than {_LONGEST_ROW:,} inputs or outputs")
    source, count = builder.compact(node, builder.given(node)), node.in_dims[0].size() // depth
    weights = _weights_of(builder, node, source.qtype, qtype)
    clamp, window = clamp_of(activation_of(node), qtype), pools.Window((1, count))
    arguments: list[int | str] = [*_WIDTHS, depth, outputs]
    if count == 1:  # the weights follow the input's order, which spares a transpose
        weights = weights._replace(rows=weights.rows[:, np.argsort(source.places.ravel())])
        generator, controls = "CNN_LinearAct_SQ8", {}
        arguments += ["KOP_LINEAR"]
    else:  # each row is a pixel of a 1x1 convolution
        source = builder.arranged(node, source, places_in_order([count, depth], (1, 0)))
        generator, controls = "CNN_ConvolutionPoolAct_SQ8", {"ENABLEIM2COL": 1}
        arguments += [count, 1, "KOP_CONV", *window.arguments, *pools.NO_POOL]
    output = builder.write_at(node, places_in_order([count, outputs], (1, 0)).reshape(node.out_dims[0].shape), qtype)
    builder.add(
        builder.call_name(node, f"Linear_{outputs}x{depth}{clamp.suffix}"),
        generator,
        [*arguments, clamp.operation],
        _bindings(builder, node, source, output, weights, clamp),
        _arithmetic(window, 1, clamp),
        controls | hints(node),
    )


def _bindings(
    builder: ModelBuilder, node: ops.FilterParameters, source: Value, output: Value, weights: _Weights, clamp: Clamp
) -> list[Binding]:
    return [
        *reads(source.tensor, builder.constant(node, "Weights", weights.rows)),
        *reads(builder.constant(node, "Biases", weights.biases, np.int32)),
        *writes(output.tensor),
        *reads(builder.constant(node, "Mul_scale", weights.scales, np.uint8)),
        *reads(builder.constant(node, "Mul_shift", weights.shifts)),
        *reads(builder.constant(node, "Infos", clamp.infos.packed())),
    ]


def _arithmetic(window: pools.Window, groups: int, finish: Callable[[Array], Array]) -> Arithmetic:
    def run(data: Array, weights: Array, biases: Array, scales: Array, shifts: Array, _: Array) -> list[Array]:
        filters = weights.reshape(groups, len(biases) // groups, -1).astype(np.float64)
        columns = window.taps(data).transpose(0, 3, 4, 1, 2).reshape(groups, filters.shape[2], -1)
        sums = (filters @ columns.astype(np.float64)).reshape(len(biases), -1) + biases[:, None]
        return [finish(clipped(scaled(sums, scales[:, None], shifts[:, None])))]

    return run


def _weights_of(builder: ModelBuilder, node: ops.FilterParameters, source: QType, target: QType) -> _Weights:
    """Keeps the weights as they are, but for a channel that has a zero point or a scale too fine for the kernels."""
    if node.lines is not None:
        raise refusal(node, "the exact rounding of an integer network")
    stored, biases = (builder.constant_input(node, index).value for index in (1, 2))
    rows = stored.reshape(len(stored), -1).astype(np.float64) - node.weight_zero_point
    sums = biases.ravel().astype(np.float64) + (node.zero_point_share(stored) if node.zero_point_folded else 0)
    unit = np.broadcast_to(node.in_qs[1].scale.astype(np.float64), len(rows)) / target.tensor_scale
    bias_steps = sums * node.in_qs[0].tensor_scale * unit + target.tensor_zero_point

    factors = unit * source.tensor_scale
    excess = np.maximum(np.maximum(rows.max(axis=1) / 127, rows.min(axis=1) / -128), 1)
    needed = np.maximum(factors * excess, _SMALLEST_FACTOR)
    if needed.max() > 255:
        raise refusal(node, "a factor above 255 from sums to output steps")
    scales, shifts = np.array([multiplier(factor) for factor in needed]).T
    actual = scales / 2.0**shifts
    rows = np.clip(np.rint(rows * np.where(needed > factors, factors / actual, 1)[:, None]), -128, 127)
    folded = np.rint(bias_steps / actual) - source.tensor_zero_point * rows.sum(axis=1)
    limit = _LARGEST_PRODUCT // scales
    return _Weights(rows.reshape(stored.shape), np.clip(folded, -limit, limit), scales, shifts)
