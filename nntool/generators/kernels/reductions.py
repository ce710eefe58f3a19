"""The arguments of the pool, reduction and softmax kernels."""

from nntool.generators.c_syntax import Field
from nntool.generators.kernels.base import (
    KernelCall,
    describes,
    image_fields,
    length_fields,
    reduction_fields,
    stride_of,
    window_fields,
)
from nntool.tiler.plan import Call
from nntool.tiler.primitives.pool import Pool
from nntool.tiler.primitives.reduce import Mean
from nntool.tiler.primitives.softmax import Softmax


@describes
def _pool(primitive: Pool, call: Call) -> KernelCall:
    fields: dict[str, Field] = {
        **image_fields(call),
        "window": window_fields(primitive.window, call),
        **length_fields(call, "channel"),
        "low": primitive.low,
        "high": primitive.high,
    }
    return KernelCall("nn_average_pool" if primitive.is_average else "nn_max_pool", "nn_pool_args", ("pool.h",), fields)


@describes
def _mean(primitive: Mean, call: Call) -> KernelCall:
    fields: dict[str, Field] = {
        **call.views,
        **length_fields(call, "line", "item"),
        "input_stride": stride_of(call, "input", "line"),
        "depth_stride": stride_of(call, "input", "depth"),
        "output_stride": stride_of(call, "output", "line"),
        "bias": primitive.bias,
        **reduction_fields(call),
        "scaling": primitive.scaling._asdict(),
    }
    return KernelCall("nn_mean", "nn_mean_args", ("reduce.h",), fields)


@describes
def _softmax(primitive: Softmax, call: Call) -> KernelCall:
    fields: dict[str, Field] = {**call.views, **length_fields(call, "row"), "length": primitive.length}
    return KernelCall("nn_softmax", "nn_softmax_args", ("softmax.h",), fields)
