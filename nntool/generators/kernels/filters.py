"""The arguments of the convolution and dense kernels."""

from collections.abc import Mapping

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
from nntool.generators.kernels.loops import dot
from nntool.tiler.plan import Call
from nntool.tiler.primitives.convolution import Convolution
from nntool.tiler.primitives.dense import Dense
from nntool.tiler.primitives.depthwise import Depthwise3
from nntool.tiler.primitives.direct import Direct
from nntool.tiler.primitives.planar import Planar

_ACROSS_FOR_DOWN = {
    "rows": "columns",
    "row_stride": "pixel_stride",
    "stride_y": "stride_x",
    "dilation_y": "dilation_x",
    "pad_top": "pad_left",
}


@describes
def _convolution(primitive: Convolution, call: Call) -> KernelCall:
    kind, form = primitive.kind, primitive.form
    fields: dict[str, Field] = {
        **image_fields(call),
        "window": window_fields(primitive.window, call),
        **length_fields(call, "group", "channel"),
        "depth": primitive.depth,
        "weight_zero": primitive.weight_zero,
        "weights": call.views["weights"],
        "padding": call.views.get("padding", Symbol("NULL")),
        "block_bytes": call.views["weights"].shape[-1],
        "scratch": call.scratch or Symbol("NULL"),
        "scratch_bytes": primitive.core_scratch_bytes,
        "most_blocks": primitive.most_blocks,
        "locate": Symbol(f"nn_locate_{primitive.locate}"),
    }
    twin = Assembly("conv.inc", "nn_define_multiply", (kind, form, str(primitive.block_pixels)))
    inner_loop = InnerLoop("multiply", f"{kind}_{form}", twin, f"_{primitive.block_pixels}")
    copy_loop = None
    if primitive.locate == "patches":
        run = fields["run"] = primitive.run_bytes
        copy_twin = Assembly("copy_runs.inc", "nn_define_copy_runs", (str(run),))
        copy_loop = InnerLoop("copy_runs", "copy_runs", copy_twin, f"_{run}")
    return KernelCall("nn_conv", "nn_conv_args", ("conv_locate.h", "conv_multiply.h"), fields, inner_loop, copy_loop)


@describes
def _depthwise3(primitive: Depthwise3, call: Call) -> KernelCall:
    fields: dict[str, Field] = {
        **image_fields(call),
        **pad_fields(call),
        **length_fields(call, "channel"),
        "weights": call.views["weights"],
        "padding": call.views["padding"],
        "channel_bytes": call.views["weights"].shape[-1],
        "stride": primitive.stride,
        "parts": primitive.parts,
    }
    form, stride, parts = primitive.form, primitive.stride, primitive.parts
    twin = Assembly("depthwise3.inc", "nn_define_depthwise3", (form, str(stride), str(parts)))
    inner_loop = InnerLoop("filter", f"depthwise3_by{stride}_{form}", twin, f"_{parts}")
    return KernelCall("nn_depthwise3", "nn_depthwise3_args", ("depthwise3.h",), fields, inner_loop)


@describes
def _planar(primitive: Planar, call: Call) -> KernelCall:
    geometry: dict[str, Field] = {**image_fields(call), "window": window_fields(primitive.window, call)}
    fields: dict[str, Field] = {
        **(_transposed(geometry) if primitive.is_transposed else geometry),
        **length_fields(call, "group"),
        "multiplier": primitive.multiplier,
        "block_rows": primitive.block_rows,
        "band_rows": primitive.band_rows,
        "parts": primitive.parts,
        "weights": call.views["weights"],
        "channel_bytes": primitive.operand("weights").item // primitive.multiplier,
        "zero_point": primitive.zero_point,
        "scratch": call.scratch or Symbol("NULL"),
    }
    down, across = primitive.slides
    shape = primitive.block_rows, down.taps, primitive.words, primitive.parts, down.stride, across.stride, down.dilation
    twin = Assembly("planar.inc", "nn_define_planar", (primitive.form, *map(str, shape)))
    inner_loop = InnerLoop("filter", f"planar_{primitive.form}", twin, "".join(f"_{each}" for each in shape))
    return KernelCall("nn_planar", "nn_planar_args", ("planar.h",), fields, inner_loop)


def _transposed(fields: Mapping[str, Field]) -> dict[str, Field]:
    opposites = _ACROSS_FOR_DOWN | {across: down for down, across in _ACROSS_FOR_DOWN.items()}
    return {
        opposites.get(name, name): _transposed(value) if isinstance(value, Mapping) else value
        for name, value in fields.items()
    }


@describes
def _dense(primitive: Dense, call: Call) -> KernelCall:
    fields: dict[str, Field] = {
        **call.views,
        **length_fields(call, "row", "channel"),
        "input_stride": stride_of(call, "input", "row"),
        "output_stride": stride_of(call, "output", "row"),
        "block_stride": stride_of(call, "weights", "channel"),
        **reduction_fields(call),
        "carried": call.scratch or call.views["output"],  # always an address, so that a stream has one kind of call
    }
    if primitive.line:
        fields["line"] = primitive.line
    else:
        fields |= {
            "per_channel": int(primitive.scale is None),
            "zero_point": primitive.zero_point,
            "low": primitive.low,
            "high": primitive.high,
            "scale": dict(zip(("low", "high_and_shift"), primitive.scale or (0, 0), strict=True)),
        }
    return KernelCall("nn_dense_line" if primitive.line else "nn_dense", "nn_dense_args", ("dense.h",), fields, dot())


@describes
def _direct(primitive: Direct, call: Call) -> KernelCall:
    node, window = primitive.node, primitive.window
    fields: dict[str, Field] = {
        **image_fields(call),
        "window": window_fields(window, call)
        | {"rows": call.spans["tap_row"].length, "columns": call.spans["tap_column"].length},
        **length_fields(call, "group", "channel"),
        **reduction_fields(call),
        "weights": call.views["weights"],
        "records": call.views["records"],
    }
    followed = {
        "input": ("group", "depth"),
        "weights": ("group", "channel", "tap_row", "tap_column", "depth"),
        "records": ("group", "channel"),
    }
    for name, axes in followed.items():
        fields[f"{name}_strides"] = {axis: stride_of(call, name, axis) for axis in axes}
    low, high = node.output_range()
    if node.is_float:
        fields["real"] = {"low": float(low), "high": float(high)}
    else:
        zeros = (int(qtype.zero_point[0]) for qtype in (*node.in_qs[:2], *node.out_qs))
        fields["stored"] = {
            **dict(zip(("input_zero", "weight_zero", "output_zero"), zeros, strict=True)),
            "low": low,
            "high": high,
        }
        fields |= {"rounding": Symbol(f"NN_{node.rounding.name}"), "has_long_sums": node.has_long_sums}
    function = "_".join(["nn_direct", *(qtype.dtype.name for qtype in node.in_qs[:2])])
    return KernelCall(function, "nn_direct_args", ("direct.h",), fields)
