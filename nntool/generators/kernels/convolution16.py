"""The arguments of the kernel for filters of int16 by int8."""

from nntool.generators.c_syntax import Field, Symbol
from nntool.generators.kernels.base import (
    Assembly,
    InnerLoop,
    KernelCall,
    describes,
    image_fields,
    length_fields,
    window_fields,
)
from nntool.tiler.plan import Call
from nntool.tiler.primitives.convolution16 import Convolution16


@describes
def _convolution16(primitive: Convolution16, call: Call) -> KernelCall:
    node = primitive.node
    low, high = map(int, node.output_range())
    fields: dict[str, Field] = {
        "segments": primitive.segments,
        "length": primitive.length,
        "low": low,
        "high": high,
        **image_fields(call),
        "window": window_fields(primitive.window, call),
        **length_fields(call, "group", "channel"),
        "depth": primitive.depth,
        "segment_taps": primitive.segment_taps,
        "weights": call.views["weights"],
        "block_bytes": call.views["weights"].shape[-1],
        "padding": call.views.get("padding", Symbol("NULL")),
        "scratch": call.scratch or Symbol("NULL"),
        "scratch_bytes": primitive.core_scratch_bytes,
        "is_long": int(primitive.is_long),
        "has_long_sums": node.has_long_sums,
        "rounding": Symbol(f"NN_{node.rounding.name}"),
    }
    kind, form = "conv16" if primitive.depth else "depthwise16", "long" if primitive.is_long else "short"
    inner_loop = InnerLoop("multiply", f"{kind}_{form}", Assembly("conv16.inc", "nn_define_multiply16", (kind, form)))
    return KernelCall("nn_conv16", "nn_conv16_args", ("conv16_multiply.h",), fields, inner_loop)
