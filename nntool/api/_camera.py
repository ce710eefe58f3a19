"""A camera in front of an input: putting its nodes into a graph, and taking them out."""

from dataclasses import dataclass
from typing import NamedTuple

from nntool.api._camera_ranges import (
    ASSUMED,
    PixelRange,
    calibrated_pixel_range,
    reading_pixel_range,
    settings_pixel_range,
)
from nntool.api._core import Core
from nntool.api._reading.pictures import picture_shape
from nntool.errors import NNToolError
from nntool.graph import Dim, NNGraph, Parameters, QType
from nntool.graph.ops import InputParameters, QuantizeParameters
from nntool.graph.ops.camera import (
    FORMAT_CHANNELS,
    PIXELS,
    RGB565,
    ImageFormatParameters,
    InputResizerParameters,
    rule_qtype,
    with_size,
)
from nntool.quantization.origin import Calibration, tensor_key


@dataclass
class Formatter:
    image_format: str
    rule: str
    pixels: PixelRange


class Resizer(NamedTuple):
    is_bilinear: bool
    frame_size: tuple[int, int]  # rows and columns


@dataclass
class Camera:
    formatter: Formatter | None = None
    resizer: Resizer | None = None


def detach_cameras(G: NNGraph) -> dict[str, Camera]:
    """Remove the formatters and resizers, so that the inputs are the model's own again. The result is by input name."""
    cameras: dict[str, Camera] = {}
    for node in G.steps():
        if not isinstance(node, ImageFormatParameters | InputResizerParameters):
            continue
        source = input_of(G, node)
        camera = cameras.setdefault(source.name, Camera())
        source.dims = Dim.unnamed(node.out_dims[0].shape)
        if isinstance(node, InputResizerParameters):
            rows, columns = node.in_dims[0].shape[node.row_axis : node.row_axis + 2]
            camera.resizer = Resizer(node.is_bilinear, (rows, columns))
        else:
            camera.formatter = Formatter(node.image_format, node.pixel_rule, _pixels_of(G, node))
            source.out_qs = [node.quantize_from or QType()] if node.quantize_name else list(node.out_qs)
            if node.quantize_name:
                G.insert_node_after(node, QuantizeParameters(G.unique_name(node.quantize_name), out_qs=node.out_qs))
        G.bypass(node)
    G.add_dimensions()
    return cameras


def attach_cameras(G: NNGraph, cameras: dict[str, Camera]) -> None:
    """Put cameras in front of whatever the inputs are now. A formatter gives the type that follows it in one step."""
    for source in G.input_nodes():
        camera = cameras.get(source.name, Camera())
        last = _attach_formatter(G, source, camera.formatter) if camera.formatter else None
        if camera.resizer:
            _attach_resizer(G, source, camera.resizer, last)
    G.add_dimensions()


def camera_input_qtype(camera: Camera, input_name: str, calibration: Calibration) -> QType | None:
    """The type that needs no requantization after the formatter; None leaves the choice to the quantizer.

    It also settles the camera's black and white, if the calibration is all there is to go by or contradicts them.
    """
    calibrated = calibration.ranges["minmax"].get(tensor_key(input_name))
    if (formatter := camera.formatter) is None or calibrated is None:
        return None
    known = reading_pixel_range(calibration.reading) or formatter.pixels
    formatter.pixels = calibrated_pixel_range(known, calibrated)
    return rule_qtype(formatter.rule, formatter.pixels.ends)


def input_of(G: NNGraph, node: Parameters) -> InputParameters:
    """The input that a camera's node serves."""
    while not isinstance(node, InputParameters):
        node = G.in_edges(node)[0].from_node
    return node


def formatter_of(G: NNGraph, source: Parameters) -> ImageFormatParameters | None:
    return next((node for node in G.nodes(ImageFormatParameters) if input_of(G, node) is source), None)


def camera_text(G: NNGraph, input_name: str) -> str:
    """What an input takes, and what the chip does with it."""
    source = G[input_name]
    lines = [f"{input_name} takes {source.out_qs[0].dtype} {source.out_dims[0]}."]
    for node in G.steps():
        if isinstance(node, InputResizerParameters) and input_of(G, node) is source:
            lines.append(f"{node.name} resizes it to {node.out_dims[0]}.")
        elif isinstance(node, ImageFormatParameters) and input_of(G, node) is source:
            is_own = node.out_qs[0] == rule_qtype(node.pixel_rule, node.pixel_range)
            result = "which gives" if is_own else "and converts that to"
            pixels = PixelRange(node.pixel_range, node.range_source)
            lines.append(f"{node.name} applies {node.pixel_rule}, {result} {node.out_qs[0]}: {pixels}.")
    return "\n".join(lines if lines[1:] else [f"{lines[0]} It has no formatter or resizer now."])


def _pixels_of(G: NNGraph, node: ImageFormatParameters) -> PixelRange:
    """A script may set its normalization after `imageformat`."""
    pixels = PixelRange(node.pixel_range, node.range_source)
    return (settings_pixel_range(G.settings) if pixels == ASSUMED and isinstance(G, Core) else None) or pixels


def _lone_quantize(G: NNGraph, source: InputParameters) -> QuantizeParameters | None:
    match [edge.to_node for edge in G.out_edges(source)]:
        case [QuantizeParameters() as reader]:
            return reader
    return None


def _attach_formatter(G: NNGraph, source: InputParameters, formatter: Formatter) -> ImageFormatParameters:
    shape, channels = source.dims.shape, FORMAT_CHANNELS[formatter.image_format]
    picture = picture_shape(shape)
    is_flat = picture is None and len(source.dims.layout_shape) == 1 and formatter.image_format != RGB565
    if not (source.dims.size() % channels == 0 if is_flat else picture and picture.channels == channels):
        kind = "a grey" if channels == 1 else "an RGB"
        raise NNToolError(f"{formatter.image_format} gives {kind} image, but {source.name} has the shape {source.dims}")
    quantize = _lone_quantize(G, source)
    node = ImageFormatParameters(
        G.unique_name(f"{source.name}_formatter"),
        out_qs=list((quantize or source).out_qs),
        image_format=formatter.image_format,
        pixel_rule=formatter.rule,
        pixel_range=formatter.pixels.ends,
        range_source=formatter.pixels.source,
        is_channels_first=bool(picture and picture.is_channels_first),
        quantize_from=source.out_qs[0] if quantize and not source.out_qs[0].is_float else None,
        quantize_name=quantize.name if quantize else None,
    )
    if quantize:
        G.bypass(quantize)
    G.insert_node_after(source, node)
    shape = [shape[0], *shape[2:], shape[1]] if node.is_channels_first else shape
    source.dims, source.out_qs = Dim.unnamed([*shape[:-1], 2] if node.is_packed else shape), [PIXELS]
    G.add_dimensions()
    return node


def _attach_resizer(
    G: NNGraph, source: InputParameters, resizer: Resizer, formatter: ImageFormatParameters | None
) -> None:
    """Resizing comes first, since frames are mostly larger than inputs, unless it needs another node's integers."""
    shape = formatter.out_dims[0].shape if formatter else source.dims.shape
    if (picture := picture_shape(shape)) is None:
        raise NNToolError(f"{source.name} has the shape {Dim.unnamed(shape)}, which has no rows and columns to resize")
    frame_axis = 1 if formatter and picture.is_channels_first else picture.row_axis
    after: Parameters = (_lone_quantize(G, source) if source.out_qs[0].is_float else None) or source
    if formatter and formatter.is_packed and resizer.is_bilinear:
        after = formatter
    node = InputResizerParameters(
        G.unique_name(f"{source.name}_resizer"),
        is_bilinear=resizer.is_bilinear,
        new_shape=(picture.height, picture.width),
        row_axis=frame_axis if after is source else picture.row_axis,
    )
    G.insert_node_after(after, node)
    source.dims = Dim.unnamed(with_size(source.dims.shape, frame_axis, resizer.frame_size))
