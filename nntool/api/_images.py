"""An image file as a model's input."""

import math
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from nntool.errors import NNToolError
from nntool.graph import Array, NNGraph, Parameters, QType
from nntool.graph.ops import QuantizeParameters

FORMATS = ("PNG", "JPEG", "BMP", "PPM", "GIF", "TIFF", "WEBP")
MODES = {1: "L", 3: "RGB"}
WHITE = 255

# How networks are usually fed: the real values of black and white.
USUAL_RANGES = ((0.0, 1.0), (-1.0, 1.0), (0.0, 255.0), (-128.0, 127.0), (-0.5, 0.5))
# How far a quantized range's ends may be from a usual one's, as a share of its span.
SAME_RANGE = 0.01
NEAR_RANGE = 0.2


class _Layout(NamedTuple):
    height: int
    width: int
    channels: int
    is_channels_first: bool = False


def read_image(path: Path, G: NNGraph, node: Parameters, pixel_range: Sequence[float] | None) -> Array:
    """Real values in the input's shape."""
    image = _decode(path)
    layout = _layout(node, image)
    image = image.convert(MODES[layout.channels])
    if image.size != (layout.width, layout.height):
        _warn(f"{path}: resized from {image.width}x{image.height} to {layout.width}x{layout.height} for {node.name}")
        image = image.resize((layout.width, layout.height), Image.Resampling.BILINEAR)
    pixels = np.moveaxis(np.asarray(image), -1, 0) if layout.is_channels_first else np.asarray(image)
    black, white = _infer_range(G, node) if pixel_range is None else _checked(pixel_range)
    return np.reshape(black + pixels / WHITE * (white - black), node.out_dims[0].shape)


def _decode(path: Path) -> Image.Image:
    """The picture upright, with 8-bit channels and no transparency."""
    with path.open("rb") as file:
        try:
            image = ImageOps.exif_transpose(Image.open(file, formats=FORMATS))
        except UnidentifiedImageError:
            raise NNToolError(f"not a .npy, a .wav or an image in one of the formats {', '.join(FORMATS)}") from None
        except Exception as error:  # each of Pillow's decoders has its own errors
            raise NNToolError(f"cannot decode the image: {error}") from None
    assert image is not None
    if image.mode == "F":
        raise NNToolError("the pixels are floats, whose range is unknown: give them as a .npy")
    if image.mode.startswith("I"):
        # Pillow's own conversion clips 16-bit grey instead of scaling it.
        return Image.fromarray(np.round(np.clip(np.asarray(image) / 0xFFFF, 0, 1) * WHITE).astype(np.uint8))
    if image.has_transparency_data:
        image = image.convert("RGBA")
        if np.asarray(image.getchannel("A")).min() < WHITE:
            _warn(f"{path}: transparency is ignored, so the model sees whatever colour lies under it")
    return image


def _layout(node: Parameters, image: Image.Image) -> _Layout:
    shape = node.out_dims[0].shape
    match shape:
        case [1, height, width, 1 | 3] | [height, width, 3] if height > 1:
            return _Layout(height, width, shape[-1])
        case [1, 3, height, width]:
            return _Layout(height, width, 3, is_channels_first=True)
    for channels in MODES:
        if shape in ([1, image.height * image.width * channels], [image.height * image.width * channels]):
            return _Layout(image.height, image.width, channels)
    # Features and sequences have these shapes too, so an image must fit as it is.
    if tuple(node.out_dims[0].layout_shape) == tuple(size for size in (image.height, image.width) if size != 1):
        return _Layout(image.height, image.width, 1)
    raise NNToolError(
        f"an image {image.width} wide and {image.height} high does not fit {node.name}, "
        f"whose shape is {tuple(shape)}: give a .npy"
    )


def _infer_range(G: NNGraph, node: Parameters) -> tuple[float, float]:
    """A quantized input's range is that of the images it was calibrated on."""
    qtype = _first_quantization(G, node)
    if qtype.is_float:
        _warn(f"{node.name} is float, so pixels are taken as 0 to 1; --pixel-range sets another range")
        return USUAL_RANGES[0]
    low, high = ((limit - qtype.tensor_zero_point) * qtype.tensor_scale for limit in qtype.limits)
    distance, usual = min((max(abs(low - a), abs(high - b)) / (b - a), (a, b)) for a, b in USUAL_RANGES)
    if distance <= SAME_RANGE:
        return low, high  # each grey level is then one stored value, as it is when a camera feeds the chip
    black, white = usual if distance <= NEAR_RANGE else (low, high)
    _warn(
        f"{node.name} is quantized for {low:.4g} to {high:.4g}, so pixels are taken as {black:.4g} to {white:.4g}; "
        "--pixel-range sets another range"
    )
    return black, white


def _first_quantization(G: NNGraph, node: Parameters) -> QType:
    """A float input that the model quantizes at once says as much as an integer one."""
    readers = [edge.to_node for edge in G.out_edges(node)]
    if node.out_qs[0].is_float and readers and all(isinstance(reader, QuantizeParameters) for reader in readers):
        return readers[0].out_qs[0]
    return node.out_qs[0]


def _checked(pixel_range: Sequence[float]) -> tuple[float, float]:
    if len(pixel_range) != 2 or pixel_range[0] == pixel_range[1] or not all(map(math.isfinite, pixel_range)):
        raise NNToolError(f"the pixel range must be two different numbers, black and white, not {tuple(pixel_range)}")
    return pixel_range[0], pixel_range[1]


def _warn(message: str) -> None:
    warnings.warn(message, stacklevel=2)
