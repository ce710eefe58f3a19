"""Which kernel of runtime/kernels does each primitive's work, and with which arguments."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass

from nntool.generators.c_syntax import Field, Symbol
from nntool.tiler.access import Primitive
from nntool.tiler.expr import Value, combine
from nntool.tiler.plan import Call
from nntool.tiler.primitives.convolution import Convolution, Depthwise3
from nntool.tiler.primitives.dense import Dense
from nntool.tiler.primitives.elementwise import KERNEL_AXES, Elementwise
from nntool.tiler.primitives.pool import Pool
from nntool.tiler.primitives.reduce import Mean
from nntool.tiler.primitives.softmax import Softmax
from nntool.tiler.primitives.windows import Window


@dataclass(frozen=True)
class Assembly:
    """How to make the XpulpV2 twin of an inner loop: a macro of runtime/xpulp, and its arguments after the name."""

    file: str
    macro: str
    arguments: tuple[str, ...] = ()


@dataclass(frozen=True)
class InnerLoop:
    """The argument `field` points at nn_`name`, or at its twin."""

    field: str
    name: str
    twin: Assembly | None = None


@dataclass(frozen=True)
class KernelCall:
    function: str
    argument_type: str
    headers: tuple[str, ...]
    fields: Mapping[str, Field]
    inner_loop: InnerLoop | None = None


def kernel_call(call: Call) -> KernelCall:
    return _kernel_call(call.primitive, call)


@functools.singledispatch
def _kernel_call(primitive: Primitive, call: Call) -> KernelCall:
    raise NotImplementedError(type(primitive).__name__)


@_kernel_call.register
def _convolution(primitive: Convolution, call: Call) -> KernelCall:
    kind, form = "conv" if primitive.depth else "depthwise", primitive.form
    fields: dict[str, Field] = {
        **_images(call),
        "window": _window(primitive.window, call),
        **_lengths(call, "group", "channel"),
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


@_kernel_call.register
def _depthwise3(primitive: Depthwise3, call: Call) -> KernelCall:
    fields: dict[str, Field] = {
        **_images(call),
        **_pads(call),
        **_lengths(call, "channel"),
        "weights": call.views["weights"],
        "padding": call.views["padding"],
        "channel_bytes": call.views["weights"].shape[-1],
    }
    twin = None if primitive.form == "full" else Assembly("depthwise3.inc", "nn_define_depthwise3", (primitive.form,))
    inner_loop = InnerLoop("filter", f"depthwise3_{primitive.form}", twin)
    return KernelCall("nn_depthwise3", "nn_depthwise3_args", ("depthwise3.h",), fields, inner_loop)


@_kernel_call.register
def _dense(primitive: Dense, call: Call) -> KernelCall:
    fields: dict[str, Field] = {
        **call.views,
        **_lengths(call, "row", "channel"),
        "input_stride": _stride(call, "input", "row"),
        "output_stride": _stride(call, "output", "row"),
        "block_stride": _stride(call, "weights", "channel"),
        "per_channel": int(primitive.scale is None),
        "zero_point": primitive.zero_point,
        "low": primitive.low,
        "high": primitive.high,
        **_reduction(call),
        "scale": dict(zip(("low", "high_and_shift"), primitive.scale or (0, 0), strict=True)),
    }
    inner_loop = InnerLoop("dot", "dot", Assembly("dense.inc", "nn_define_dot"))
    return KernelCall("nn_dense", "nn_dense_args", ("dense.h",), fields, inner_loop)


@_kernel_call.register
def _pool(primitive: Pool, call: Call) -> KernelCall:
    fields: dict[str, Field] = {
        **_images(call),
        "window": _window(primitive.window, call),
        **_lengths(call, "channel"),
        "low": primitive.low,
        "high": primitive.high,
    }
    return KernelCall("nn_average_pool" if primitive.is_average else "nn_max_pool", "nn_pool_args", ("pool.h",), fields)


@_kernel_call.register
def _elementwise(primitive: Elementwise, call: Call) -> KernelCall:
    fields: dict[str, Field] = {}
    for name, view in call.views.items():
        strides = {f"{axis}_stride": _stride(call, name, axis) for axis in KERNEL_AXES}
        fields[name] = view if name == "table" else {"data": view, **strides}
    if primitive.scaling:
        fields["scaling"] = primitive.scaling._asdict()
    fields |= zip(("first_zero_point", "second_zero_point"), primitive.zero_points, strict=False)
    fields |= _lengths(call, *KERNEL_AXES)
    twin = Assembly("add.inc", "nn_define_add_scaled") if primitive.run == "add_scaled" else None
    inner_loop = InnerLoop("run", primitive.run, twin)
    return KernelCall("nn_elementwise", "nn_elementwise_args", ("elementwise.h",), fields, inner_loop)


@_kernel_call.register
def _mean(primitive: Mean, call: Call) -> KernelCall:
    fields: dict[str, Field] = {
        **call.views,
        **_lengths(call, "line", "item"),
        "input_stride": _stride(call, "input", "line"),
        "depth_stride": _stride(call, "input", "depth"),
        "output_stride": _stride(call, "output", "line"),
        "bias": primitive.bias,
        **_reduction(call),
        "scaling": primitive.scaling._asdict(),
    }
    return KernelCall("nn_mean", "nn_mean_args", ("reduce.h",), fields)


@_kernel_call.register
def _softmax(primitive: Softmax, call: Call) -> KernelCall:
    fields: dict[str, Field] = {**call.views, **_lengths(call, "row"), "length": primitive.length}
    return KernelCall("nn_softmax", "nn_softmax_args", ("softmax.h",), fields)


def _lengths(call: Call, *axes: str) -> dict[str, Value]:
    return {f"{axis}s": call.spans[axis].length for axis in axes}


def _stride(call: Call, name: str, axis: str) -> Value:
    dimension = call.primitive.operand(name).dimension(axis)
    return 0 if dimension is None else call.views[name].strides[dimension]


def _images(call: Call) -> dict[str, Field]:
    images: dict[str, Field] = {}
    for name in ("input", "output"):
        view = call.views[name]
        (_, rows, columns, *_), (_, row_stride, pixel_stride, *_) = view.shape, view.strides
        images[name] = {
            "data": view,
            "rows": rows,
            "columns": columns,
            "row_stride": row_stride,
            "pixel_stride": pixel_stride,
        }
    return images


def _pads(call: Call) -> dict[str, Value]:
    _, down, across, *_ = call.primitive.operand("input").extents
    return {"pad_top": down.padding_before(call.spans["row"]), "pad_left": across.padding_before(call.spans["column"])}


def _window(window: Window, call: Call) -> dict[str, Value]:
    down, across = window.down, window.across
    steps = {
        "stride_y": down.stride,
        "stride_x": across.stride,
        "dilation_y": down.dilation,
        "dilation_x": across.dilation,
    }
    return {"rows": down.taps, "columns": across.taps, **steps, **_pads(call)}


def _reduction(call: Call) -> dict[str, Field]:
    start, length = call.spans["depth"]
    return {
        "depth": length,
        "starts": combine("==", start, 0),
        "ends": combine("==", start + length, call.primitive.axes["depth"].size),
        "carried": call.scratch or Symbol("NULL"),
    }
