"""The arguments of the convolution and dense kernels."""

from nntool.generators.c_syntax import Field, Symbol
from nntool.generators.kernels.base import (
    Assembly,
    InnerLoop,
    KernelCall,
    describes,
    image_fields,
    length_fields,
    pad_fields,
    reduction_fields,
    stride_of,
    window_fields,
)
from nntool.tiler.plan import Call
from nntool.tiler.primitives.convolution import Convolution, Depthwise3
from nntool.tiler.primitives.dense import Dense


@describes
def _convolution(primitive: Convolution, call: Call) -> KernelCall:
    kind, form = "conv" if primitive.depth else "depthwise", primitive.form
    fields: dict[str, Field] = {
        **image_fields(call),
        "window": window_fields(primitive.window, call),
        **length_fields(call, "group", "channel"),
        "depth": primitive.depth,
        "weights": call.views["weights"],
        "padding": call.views.get("padding", Symbol("NULL")),
        "block_bytes": call.views["weights"].shape[-1],
        "scratch": call.scratch or Symbol("NULL"),
        "scratch_bytes": primitive.core_scratch_bytes,
        "locate": Symbol(f"nn_locate_{primitive.locate}"),
    }
    twin = None if form == "full" else Assembly("conv.inc", "nn_define_multiply", (kind, form))
    inner_loop = InnerLoop("multiply", f"{kind}_{form}", twin)
    return KernelCall("nn_conv", "nn_conv_args", ("conv_locate.h", "conv_multiply.h"), fields, inner_loop)


@describes
def _depthwise3(primitive: Depthwise3, call: Call) -> KernelCall:
    fields: dict[str, Field] = {
        **image_fields(call),
        **pad_fields(call),
        **length_fields(call, "channel"),
        "weights": call.views["weights"],
        "padding": call.views["padding"],
        "channel_bytes": call.views["weights"].shape[-1],
    }
    twin = None if primitive.form == "full" else Assembly("depthwise3.inc", "nn_define_depthwise3", (primitive.form,))
    inner_loop = InnerLoop("filter", f"depthwise3_{primitive.form}", twin)
    return KernelCall("nn_depthwise3", "nn_depthwise3_args", ("depthwise3.h",), fields, inner_loop)


@describes
def _dense(primitive: Dense, call: Call) -> KernelCall:
    fields: dict[str, Field] = {
        **call.views,
        **length_fields(call, "row", "channel"),
        "input_stride": stride_of(call, "input", "row"),
        "output_stride": stride_of(call, "output", "row"),
        "block_stride": stride_of(call, "weights", "channel"),
        "per_channel": int(primitive.scale is None),
        "zero_point": primitive.zero_point,
        "low": primitive.low,
        "high": primitive.high,
        **reduction_fields(call),
        "scale": dict(zip(("low", "high_and_shift"), primitive.scale or (0, 0), strict=True)),
    }
    inner_loop = InnerLoop("dot", "dot", Assembly("dense.inc", "nn_define_dot"))
    return KernelCall("nn_dense", "nn_dense_args", ("dense.h",), fields, inner_loop)
