"""Operators that move values without changing them."""

from typing import Any

from nntool.graph import ops
from nntool.importers.tflite.call import Call
from nntool.importers.tflite.converters.base import Conversion, Converter, Table, Uint8, listed_option
from nntool.importers.tflite.tensors import UnsupportedError


def _pad(call: Call) -> Conversion:
    sizes = call.integers(1, "padding")
    if call.input(1).dim.shape[1:] != [2]:
        raise call.invalid(f"padding of shape {call.input(1).dim} is not a list of pairs")
    attributes: dict[str, Any] = {"padding": tuple(zip(sizes[::2], sizes[1::2], strict=True))}
    if call.has_input(2):
        value = call.value(2, "pad value")
        if value.size != 1 or call.input(2).qtype != call.output_qtype:
            raise call.invalid("the pad value should be one number with the output's type, scale and zero point")
        attributes["value"] = value.item()
    return attributes, [call.input(0)]


def _concatenation(call: Call) -> Conversion:
    if call.option("FusedActivationFunction"):
        raise UnsupportedError("a fused activation is not supported")
    return {"axis": call.option("Axis")}, [call.input(index) for index in range(len(call.inputs))]


def _reshape(call: Call) -> Conversion:
    # As in LiteRT, the option counts only when the second input is not a list of sizes.
    if call.has_input(1) and (call.input(1).dim.rank == 1 or call.input(1).is_refused):
        shape = call.integers(1, "shape")
    else:
        shape = listed_option(call, "NewShape")
        shape = [] if shape == [0] else shape  # how old converters wrote a scalar
    return {"shape": tuple(shape)}, [call.input(0)]


def _expand_dims(call: Call) -> Conversion:
    shape, axes = call.input(0).dim.shape, call.integers(1, "axis")
    if len(axes) != 1 or not -len(shape) - 1 <= axes[0] <= len(shape):
        raise call.invalid(f"an axis cannot be added at {axes} to shape {call.input(0).dim}")
    shape.insert(axes[0] % (len(shape) + 1), 1)
    return {"shape": tuple(shape)}, [call.input(0)]


def _squeeze(call: Call) -> Conversion:
    dim = call.input(0).dim
    axes = listed_option(call, "SqueezeDims") or [axis for axis, size in enumerate(dim) if size == 1]
    if any(not -dim.rank <= axis < dim.rank or dim[axis] != 1 for axis in axes):
        raise call.invalid(f"axes {axes} of shape {dim} are not all of size 1")
    shape = tuple(size for axis, size in enumerate(dim) if axis not in axes and axis - dim.rank not in axes)
    return {"shape": shape}, [call.input(0)]


CONVERTERS: Table = {
    "CONCATENATION": Converter(ops.ConcatParameters, _concatenation, "ConcatenationOptions", "No fused activation"),
    "EXPAND_DIMS": Converter(ops.ReshapeParameters, _expand_dims, note="Constant axis"),
    "PAD": Converter(ops.PadParameters, _pad, note="Any axes; constant padding"),
    "PADV2": Converter(ops.PadParameters, _pad, note="Any axes; constant padding and value"),
    "RESHAPE": Converter(ops.ReshapeParameters, _reshape, "ReshapeOptions", "Constant shape", Uint8.EITHER),
    "SQUEEZE": Converter(ops.ReshapeParameters, _squeeze, "SqueezeOptions"),
}
