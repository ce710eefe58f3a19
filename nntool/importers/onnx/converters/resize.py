"""Converts Resize, and Upsample, which is its older form."""

from collections.abc import Callable, Mapping
from typing import NamedTuple, TypeVar

import numpy as np

from nntool.graph import Array
from nntool.graph.building import Value, moves
from nntool.graph.building.layers import channels_first, channels_last
from nntool.graph.building.resampling import Sampling, filtered, nearest, resample
from nntool.graph.parameters import check_size
from nntool.importers.onnx.call import NodeCall
from nntool.importers.onnx.converters.base import converts

Choice = TypeVar("Choice")

_HAS_COORDINATE_MODES = 11  # the opset from which scales are the third input


class _Axis(NamedTuple):
    inputs: int
    outputs: int
    scale: float  # the stated one, which need not be their ratio


def _half_pixel(outputs: Array, axis: _Axis) -> Array:
    return np.asarray((outputs + 0.5) / axis.scale - 0.5)


# Each output's place in the input.
_PLACES: dict[str, Callable[[Array, _Axis], Array]] = {
    "asymmetric": lambda outputs, axis: outputs / axis.scale,
    "align_corners": lambda outputs, axis: outputs * (axis.inputs - 1) / max(axis.outputs - 1, 1),
    "half_pixel": _half_pixel,
    "pytorch_half_pixel": lambda outputs, axis: _half_pixel(outputs, axis) * (axis.outputs > 1),
    "half_pixel_symmetric": lambda outputs, axis: (
        _half_pixel(outputs, axis) + (axis.inputs - axis.outputs / axis.scale) / 2
    ),
    "tf_half_pixel_for_nn": lambda outputs, axis: (outputs + 0.5) / axis.scale,
}
_ROUNDINGS: dict[str, Callable[[Array], Array]] = {
    "floor": np.floor,
    "ceil": np.ceil,
    "round_prefer_floor": lambda places: np.ceil(places - 0.5),
    "round_prefer_ceil": lambda places: np.floor(places + 0.5),
}
_POLICIES = {"stretch": None, "not_larger": min, "not_smaller": max}
_RADII = {"nearest": 0, "linear": 1, "bilinear": 1, "cubic": 2}  # old converters kept the name of opset 1


def _chosen(call: NodeCall, name: str, choices: Mapping[str, Choice], default: str) -> Choice:
    return choices[call.choice(name, choices, default)]


def _axes(call: NodeCall, x: Value) -> dict[int, _Axis]:
    axes = moves.checked_axes(call.attribute("axes", range(x.rank)), x.rank)
    is_old = call.opset < _HAS_COORDINATE_MODES
    has_sizes = not is_old and (given := call.optional(3)) is not None and given.size > 0
    if listed := call.attribute("scales"):
        values = np.array(listed, np.float32)
    else:
        values = call.array(3, "sizes") if has_sizes else call.array(1 if is_old else 2, "scales")
    if values.shape != (len(axes),) or not (np.isfinite(values) & (values > 0)).all():
        raise call.invalid(f"{values.tolist()} is not a positive size or scale for each of {len(axes)} axes")
    inputs = np.array(moves.permuted(x.shape, axes))
    scales = values / inputs if has_sizes else values
    # The product is taken in float32, as onnxruntime does.
    outputs = values if has_sizes else np.floor(values * inputs.astype(np.float32))
    if has_sizes and (pick := _chosen(call, "keep_aspect_ratio_policy", _POLICIES, "stretch")):
        scales = np.full(len(axes), pick(scales))
        outputs = np.floor(scales * inputs + 0.5)
    check_size([int(size) for size in outputs])
    if np.array_equal(outputs, inputs):  # onnxruntime copies then, whatever the scales
        return {}
    found = zip(axes, inputs, outputs, scales, strict=True)
    return {axis: _Axis(int(old), int(new), float(scale)) for axis, old, new, scale in found if scale != 1}


def _cubic(distances: Array, a: float) -> Array:
    near = ((a + 2) * distances - (a + 3)) * distances**2 + 1
    return np.asarray(np.where(distances <= 1, near, a * (distances - 1) * (distances - 2) ** 2))


def _sampling(call: NodeCall, axis: _Axis) -> Sampling:
    is_old = call.opset < _HAS_COORDINATE_MODES
    place = _chosen(call, "coordinate_transformation_mode", _PLACES, "asymmetric" if is_old else "half_pixel")
    places, radius = place(np.arange(axis.outputs), axis), _chosen(call, "mode", _RADII, "nearest")
    if not radius:
        old_rounding = "ceil" if axis.scale < 1 else "floor"
        rounded = _chosen(call, "nearest_mode", _ROUNDINGS, old_rounding if is_old else "round_prefer_floor")
        # A float32 scale such as 1/3 leaves places a hair beside the ties that it stands for.
        halves = np.round(places * 2) / 2
        return nearest(rounded(np.where(np.isclose(places, halves, 1e-7, 1e-7), halves, places)), axis.inputs)
    narrowing, a = min(axis.scale, 1) if call.attribute("antialias", 0) else 1, call.attribute("cubic_coeff_a", -0.75)

    def curve(distances: Array) -> Array:
        return 1 - distances * narrowing if radius == 1 else _cubic(distances * narrowing, a)

    skips_outside = bool(call.attribute("exclude_outside", 0))
    return filtered(places, axis.inputs, curve, radius / narrowing, skips_outside=skips_outside)


@converts(
    "Resize",
    "Upsample",
    attributes="antialias axes coordinate_transformation_mode cubic_coeff_a exclude_outside "
    "extrapolation_value keep_aspect_ratio_policy mode nearest_mode scales",
    note="Constant scales or sizes; not `tf_crop_and_resize`",
)
def _resize(call: NodeCall) -> Value:
    x = call.input(0)
    samplings = {axis: _sampling(call, sizes) for axis, sizes in _axes(call, x).items()}
    if x.rank < 3 or 1 in samplings:  # then the channels come last already, if there are any
        return resample(x, samplings)
    moved = {max(axis - 1, 0): sampling for axis, sampling in samplings.items()}
    return channels_first(resample(channels_last(x), moved))
