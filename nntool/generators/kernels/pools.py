"""The arguments of the pool kernels."""

from nntool.generators.c_syntax import Field
from nntool.generators.kernels.base import (
    Assembly,
    InnerLoop,
    KernelCall,
    describes,
    image_fields,
    length_fields,
    window_fields,
)
from nntool.generators.kernels.loops import SUM_LANES
from nntool.graph.ops import AveragePoolParameters
from nntool.tiler.plan import Call
from nntool.tiler.primitives.pool import Pool

_MAXIMA = InnerLoop("maxima", "window_maxima", Assembly("lanes.inc", "nn_define_window_maxima"))


@describes
def _pool(primitive: Pool, call: Call) -> KernelCall:
    fields: dict[str, Field] = {
        **image_fields(call),
        "window": window_fields(primitive.window, call),
        **length_fields(call, "channel"),
    }
    node = primitive.node
    low, high = node.output_range()
    fields["real" if node.is_float else "stored"] = {"low": low, "high": high}
    if isinstance(node, AveragePoolParameters):
        fields["offset"] = node.offset
    inner_loop = None if not primitive.is_int8 else SUM_LANES if primitive.is_average else _MAXIMA
    return KernelCall(f"nn_{node.op_name}_{node.out_qs[0].dtype}", "nn_pool_args", ("pool.h",), fields, inner_loop)
