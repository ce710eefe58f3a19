"""How a call of a kernel is described, and the arguments that several kernels share."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass

from nntool.generators.c_syntax import Field, Symbol
from nntool.tiler.access import Primitive
from nntool.tiler.expr import Value, combine
from nntool.tiler.plan import Call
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


@functools.singledispatch
def _kernel_call(primitive: Primitive, call: Call) -> KernelCall:
    raise NotImplementedError(type(primitive).__name__)


describes = _kernel_call.register  # marks the function for the primitive that its first parameter is annotated with


def kernel_call(call: Call) -> KernelCall:
    return _kernel_call(call.primitive, call)


def length_fields(call: Call, *axes: str) -> dict[str, Value]:
    return {f"{axis}s": call.spans[axis].length for axis in axes}


def stride_of(call: Call, name: str, axis: str) -> Value:
    dimension = call.primitive.operand(name).dimension(axis)
    return 0 if dimension is None else call.views[name].strides[dimension]


def image_fields(call: Call) -> dict[str, Field]:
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


def pad_fields(call: Call) -> dict[str, Value]:
    _, down, across, *_ = call.primitive.operand("input").extents
    return {"pad_top": down.padding_before(call.spans["row"]), "pad_left": across.padding_before(call.spans["column"])}


def window_fields(window: Window, call: Call) -> dict[str, Value]:
    down, across = window.down, window.across
    steps = {
        "stride_y": down.stride,
        "stride_x": across.stride,
        "dilation_y": down.dilation,
        "dilation_x": across.dilation,
    }
    return {"rows": down.taps, "columns": across.taps, **steps, **pad_fields(call)}


def reduction_fields(call: Call) -> dict[str, Field]:
    start, length = call.spans["depth"]
    return {
        "depth": length,
        "starts": combine("==", start, 0),
        "ends": combine("==", start + length, call.primitive.axes["depth"].size),
        "carried": call.scratch or Symbol("NULL"),
    }
