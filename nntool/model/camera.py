"""Describes a camera in front of an input, and makes its nodes: a formatter of raw pixels and a resizer of frames."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from nntool.errors import NNToolError
from nntool.graph import Dim, NNGraph, Parameters, QType
from nntool.graph.ops import InputParameters, QuantizeParameters
from nntool.graph.ops.camera import (
    FORMAT_CHANNELS,
    PIXELS,
    RGB565,
    UNKNOWN_RANGE,
    ImageFormatParameters,
    InputResizerParameters,
    rule_qtype,
    with_size,
)
from nntool.samples.inputs import ModelInputs
from nntool.samples.kept import with_reading
from nntool.samples.options import InputOptions
from nntool.samples.pixels import Pixels, picture_shape
from nntool.samples.ranges import agrees

AS_GIVEN = "as given to imageformat"
_GUESSES = (UNKNOWN_RANGE, "by default")  # the second is in states of release 0.1


@dataclass(frozen=True)
class Formatter:
    """A Formatter converts raw pixels to what the network's input takes."""

    image_format: str
    rule: str
    pixels: Pixels
    node_options: Mapping[str, object] = field(default_factory=dict)


@dataclass(frozen=True)
class Resizer:
    """A Resizer scales a frame to the size of the network's input."""

    is_bilinear: bool
    frame_size: tuple[int, int]  # rows and columns
    averages: bool = True  # whether `bilinear` does when it shrinks
    node_options: Mapping[str, object] = field(default_factory=dict)


@dataclass(frozen=True)
class Camera:
    """A Camera is the front end of one input."""

    formatter: Formatter | None = None
    resizer: Resizer | None = None


def with_cameras(network: NNGraph, cameras: Mapping[str, Camera]) -> NNGraph:
    """Returns the network behind the cameras' nodes. A formatter gives the type that follows it in one step."""
    if not cameras:
        return network
    G = network.copy()
    for source in G.input_nodes():
        camera = cameras.get(source.name, Camera())
        last = _add_formatter(G, source, camera.formatter) if camera.formatter else None
        if camera.resizer:
            _add_resizer(G, source, camera.resizer, last)
    G.add_dimensions()
    return G


def split_cameras(G: NNGraph) -> dict[str, Camera]:
    """Takes the cameras' nodes out of a graph, which is how a state stores them, and returns them by input name."""
    cameras: dict[str, Camera] = {}
    for node in G.steps():
        if not isinstance(node, ImageFormatParameters | InputResizerParameters):
            continue
        source = _input_of(G, node)
        camera = cameras.get(source.name, Camera())
        source.dims = Dim.unnamed(node.out_dims[0].shape)
        if isinstance(node, InputResizerParameters):
            rows, columns = node.in_dims[0].shape[node.row_axis : node.row_axis + 2]
            camera = replace(camera, resizer=Resizer(node.is_bilinear, (rows, columns), node.averages, node.at_options))
        else:
            formatter = Formatter(node.image_format, node.pixel_rule, _pixels_of(node), node.at_options)
            camera = replace(camera, formatter=formatter)
            source.out_qs = [node.quantize_from or QType()] if node.quantize_name else list(node.out_qs)
            if node.quantize_name:
                G.insert_node_after(node, QuantizeParameters(G.unique_name(node.quantize_name), out_qs=node.out_qs))
        cameras[source.name] = camera
        G.bypass(node)
    if cameras:
        G.add_dimensions()
    return cameras


def formatters(cameras: Mapping[str, Camera]) -> dict[str, Formatter]:
    """Returns the formatter of each input that has one."""
    return {name: camera.formatter for name, camera in cameras.items() if camera.formatter}


def camera_input_qtypes(cameras: Mapping[str, Camera]) -> dict[str, QType]:
    """Returns the types that need no requantization after the formatters. The quantizer chooses the others."""
    qtypes = {
        name: rule_qtype(formatter.rule, formatter.pixels.ends) for name, formatter in formatters(cameras).items()
    }
    return {name: qtype for name, qtype in qtypes.items() if qtype}


def recalibrated_cameras(cameras: Mapping[str, Camera], model: ModelInputs) -> dict[str, Camera]:
    """Returns the cameras with the black and white of a new calibration, which `model` has."""
    settled = dict(cameras)
    for node in model.G.input_nodes():
        formatter = cameras.get(node.name, Camera()).formatter
        if formatter and formatter.pixels.source != AS_GIVEN:
            pixels = formatter_pixels(model, node, InputOptions(), formatter.pixels)
            settled[node.name] = replace(cameras[node.name], formatter=replace(formatter, pixels=pixels))
    return settled


def formatter_pixels(
    model: ModelInputs, node: InputParameters, given: InputOptions, earlier: Pixels | None = None
) -> Pixels:
    """Finds what pixels mean to an input of the network. A float model may leave that to its calibration."""
    reading = with_reading(InputOptions(), model.reading)
    pixels = _stated(given, AS_GIVEN) or _stated(reading, "from the calibration's normalization")
    # Scripts set "x: x" for a formatter's sake, so the settings do not override what the input is made for.
    if pixels := pixels or model.quantized_pixels(node):
        return pixels
    settings, found = InputOptions().with_settings(model.settings), model.known_range(node)
    if earlier and earlier.source not in _GUESSES and found and agrees(found, earlier.ends):
        return earlier
    pixels = _stated(settings, "from input_norm_func" if settings.norm_func else "from input_divisor and input_offset")
    if pixels and (found is None or agrees(found, pixels.ends)):
        return pixels
    if pixels := model.pixels(node):
        return pixels
    if found:
        raise model.unknown_pixels(node)
    return Pixels(((0.0, 1.0),), UNKNOWN_RANGE)


def camera_text(G: NNGraph, input_name: str) -> str:
    """Words what an input takes, and what the chip does with it."""
    source = G[input_name]
    lines = [f"{input_name} takes {source.out_qs[0].dtype} {source.out_dims[0]}."]
    for node in G.steps():
        if isinstance(node, InputResizerParameters) and _input_of(G, node) is source:
            lines.append(f"{node.name} resizes it to {node.out_dims[0]}.")
        elif isinstance(node, ImageFormatParameters) and _input_of(G, node) is source:
            result = "which gives" if node.is_plain and node.out_qs[0] == node.own_qtype else "and converts that to"
            pixels = UNKNOWN_RANGE if node.range_source == UNKNOWN_RANGE else _pixels_of(node)
            lines.append(f"{node.name} applies {node.pixel_rule}, {result} {node.out_qs[0]}: {pixels}.")
    return "\n".join(lines if lines[1:] else [f"{lines[0]} It has no formatter or resizer now."])


def _stated(options: InputOptions, source: str) -> Pixels | None:
    if not options.says_values:
        return None
    if (pixels := options.pixels()) is None:
        raise NNToolError(
            f"a formatter can scale and offset each channel and reverse their order, but the function {source} does "
            "more: make the rest a layer of the model, or prepare the pixels in the application"
        )
    return pixels._replace(source=source)


def _input_of(G: NNGraph, node: Parameters) -> InputParameters:
    """Returns the input that a camera's node serves."""
    while not isinstance(node, InputParameters):
        node = G.in_edges(node)[0].from_node
    return node


def _pixels_of(node: ImageFormatParameters) -> Pixels:
    return Pixels(node.channel_ranges or (node.pixel_range,), node.range_source, node.is_reversed)


def lone_quantize(G: NNGraph, source: InputParameters) -> QuantizeParameters | None:
    """Returns the conversion that is an input's only reader, if there is one."""
    match [edge.to_node for edge in G.out_edges(source)]:
        case [QuantizeParameters() as reader]:
            return reader
    return None


def _add_formatter(G: NNGraph, source: InputParameters, formatter: Formatter) -> ImageFormatParameters:
    shape, channels = source.dims.shape, FORMAT_CHANNELS[formatter.image_format]
    picture = picture_shape(shape)
    is_flat = picture is None and len(source.dims.layout_shape) == 1 and formatter.image_format != RGB565
    if not (source.dims.size() % channels == 0 if is_flat else picture and picture.channels == channels):
        kind = "a grey" if channels == 1 else "an RGB"
        raise NNToolError(f"{formatter.image_format} gives {kind} image, but {source.name} has the shape {source.dims}")
    pixels = formatter.pixels
    if len(pixels.ranges) > channels:
        raise NNToolError(f"{formatter.image_format} gives one channel, but {pixels}")
    quantize = lone_quantize(G, source)
    node = ImageFormatParameters(
        G.unique_name(f"{source.name}_formatter"),
        out_qs=list((quantize or source).out_qs),
        image_format=formatter.image_format,
        pixel_rule=formatter.rule,
        pixel_range=pixels.ends,
        range_source=pixels.source,
        channel_ranges=pixels.ranges if len(pixels.ranges) > 1 else (),
        is_reversed=pixels.is_reversed and channels > 1,
        is_channels_first=bool(picture and picture.is_channels_first),
        quantize_from=source.out_qs[0] if quantize and not source.out_qs[0].is_float else None,
        quantize_name=quantize.name if quantize else None,
    )
    node.at_options = dict(formatter.node_options)
    if quantize:
        G.bypass(quantize)
    G.insert_node_after(source, node)
    shape = [shape[0], *shape[2:], shape[1]] if node.is_channels_first else shape
    source.dims, source.out_qs = Dim.unnamed([*shape[:-1], 2] if node.is_packed else shape), [PIXELS]
    G.add_dimensions()
    return node


def _add_resizer(
    G: NNGraph, source: InputParameters, resizer: Resizer, formatter: ImageFormatParameters | None
) -> None:
    """Adds a resizer. It comes first, as frames are mostly larger than inputs, unless it needs a node's integers."""
    shape = formatter.out_dims[0].shape if formatter else source.dims.shape
    if (picture := picture_shape(shape)) is None:
        raise NNToolError(f"{source.name} has the shape {Dim.unnamed(shape)}, which has no rows and columns to resize")
    frame_axis = 1 if formatter and picture.is_channels_first else picture.row_axis
    after: Parameters = (lone_quantize(G, source) if source.out_qs[0].is_float else None) or source
    if formatter and formatter.is_packed and resizer.is_bilinear:
        after = formatter
    node = InputResizerParameters(
        G.unique_name(f"{source.name}_resizer"),
        is_bilinear=resizer.is_bilinear,
        averages=resizer.averages and resizer.is_bilinear,
        new_shape=(picture.height, picture.width),
        row_axis=frame_axis if after is source else picture.row_axis,
    )
    node.at_options = dict(resizer.node_options)
    G.insert_node_after(after, node)
    source.dims = Dim.unnamed(with_size(source.dims.shape, frame_axis, resizer.frame_size))
