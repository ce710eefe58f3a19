"""The arguments of the pool kernels."""

from nntool.generators.c_syntax import Field
from nntool.generators.kernels.base import (
    KernelCall,
    describes,
    image_fields,
    length_fields,
    window_fields,
)
from nntool.tiler.plan import Call
from nntool.tiler.primitives.pool import Pool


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
