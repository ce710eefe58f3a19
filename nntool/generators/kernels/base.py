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
    variant: str = ""  # tells apart the twins that are unrolled for different shapes


@dataclass(frozen=True)
class KernelCall:
    function: str
    argument_type: str
    headers: tuple[str, ...]
    fields: Mapping[str, Field]
    inner_loop: InnerLoop | None = None
    second_loop: InnerLoop | None = None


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
        view, operand = call.views[name], call.primitive.operand(name)
        row, column = (operand.dimension(axis) or 0 for axis in ("row", "column"))
        sizes = {"rows": view.shape[row], "columns": view.shape[column]}
        images[name] = {"data": view, **sizes, "row_stride": view.strides[row], "pixel_stride": view.strides[column]}
    return images


def pad_fields(call: Call) -> dict[str, Value]:
    extents = {extent.axis: extent for extent in call.primitive.operand("input").extents}
    sides = {"pad_top": extents["row"], "pad_left": extents["column"]}
    return {name: extent.padding_before(*(call.spans[axis] for axis in extent.axes)) for name, extent in sides.items()}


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
    starts: Value = 1
    ends: Value = 1
    for name, axis in call.primitive.axes.items():
        if axis.reduces:
            start, length = call.spans[name]
            starts = combine("&&", starts, combine("==", start, 0))
            ends = combine("&&", ends, combine("==", start + length, axis.size))
    return {
        "depth": call.spans["depth"].length,
        "starts": starts,
        "ends": ends,
        "carried": call.scratch or Symbol("NULL"),
    }
