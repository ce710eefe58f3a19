"""Makes the recipe that follows from a change of structure: a front end, a stream, a cut, or an edit of nodes."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from numbers import Integral

from nntool.errors import NNToolError
from nntool.graph import NNGraph, Parameters
from nntool.graph.cutting import cut_out, drop_run, nodes_after, nodes_before
from nntool.graph.nngraph import Tensor
from nntool.graph.ops import InputParameters
from nntool.graph.ops.camera import FORMAT_CHANNELS, RULES
from nntool.keywords import check_choice
from nntool.model.camera import Camera, Formatter, Resizer, formatter_pixels
from nntool.model.quantizing import requantized
from nntool.model.recipe import Recipe
from nntool.quantization.origin import Origin, extremes_key, tensor_key
from nntool.samples.options import MAX_SIDE, InputOptions
from nntool.warning import warn

IMAGE_FORMATS = (*FORMAT_CHANNELS, "none")
PIXEL_RULES = (*RULES, "none")
RESIZE_METHODS = ("bilinear", "nearest", "none")


def toggle_formatter(recipe: Recipe, input_name: str, image_format: str, rule: str, given: InputOptions) -> Recipe:
    """Adds a formatter to an input or, if it has one, removes it. The network is quantized anew for its type."""
    check_choice("image format", image_format, IMAGE_FORMATS)
    check_choice("rule", rule, PIXEL_RULES)
    if rule == "none":
        rule = "out_int16" if image_format.endswith("16") else "offset_int8"
    node, camera = _camera_input(recipe, input_name)
    formatter = None
    if not camera.formatter and image_format == "none":
        warn(f"{input_name} has no formatter, so nothing changed")
    elif not camera.formatter:
        formatter = Formatter(image_format, rule, formatter_pixels(recipe.network_inputs(), node, given))
    return requantized(replace(recipe, cameras={**recipe.cameras, input_name: replace(camera, formatter=formatter)}))


def toggle_resizer(recipe: Recipe, input_name: str, method: str, width: int | None, height: int | None) -> Recipe:
    """Adds a resizer from frames of this size to an input or, if it has one, removes it."""
    check_choice("method", method, RESIZE_METHODS)
    _, camera = _camera_input(recipe, input_name)
    resizer = None
    if not camera.resizer and method == "none":
        warn(f"{input_name} has no resizer, so nothing changed")
    elif not camera.resizer:
        if width is None or height is None or any(side not in range(1, MAX_SIDE + 1) for side in (width, height)):
            raise NNToolError(f"a resizer needs the frame's size: from_w and from_h, each from 1 to {MAX_SIDE}")
        resizer = Resizer(method == "bilinear", (int(height), int(width)))
    return replace(recipe, cameras={**recipe.cameras, input_name: replace(camera, resizer=resizer)})


def set_microphone(recipe: Recipe, spec: str | None, input_name: str | None) -> Recipe:
    """Gives an input an audio front end, in place of any that it has. The SPEC "none" only removes that."""
    names = [node.name for node in recipe.network.input_nodes() if not node.is_state]
    if input_name is None and len(names) != 1:
        raise NNToolError(f"name the input that takes sound, with the shell's `audio SPEC INPUT`: {', '.join(names)}")
    check_choice("input", name := input_name or names[0], names)
    microphones = {other: own for other, own in recipe.microphones.items() if other != name}
    if spec not in (None, "none"):
        if not isinstance(spec, str):
            raise NNToolError(f"an audio front end is named by a text, such as 'micro-speech', not {spec!r}")
        _front_end_input(recipe, name, "an audio front end")
        if recipe.cameras.get(name, Camera()) != Camera():
            raise NNToolError(f"{name} takes a camera's pixels: remove its formatter and resizer first")
        microphones[name] = spec
    return replace(recipe, microphones=microphones)


def set_stream(recipe: Recipe, steps: int | None, time_axis: int | None) -> Recipe:
    """Makes a run take so many new steps of time, or with None a whole window again."""
    if steps is None:
        return recipe.unstreamed()
    if isinstance(steps, bool) or not isinstance(steps, Integral) or steps < 1:
        raise NNToolError(f"a stream takes a whole number of steps, from 1 on, not {steps!r}")
    if not isinstance(time_axis, Integral | None):
        raise NNToolError(f"the axis of time is a whole number, not {time_axis!r}")
    return replace(recipe, stream_steps=int(steps), time_axis=time_axis)


def restructure(recipe: Recipe, edit: Callable[[NNGraph], None]) -> Recipe:
    """Edits a copy of the source graph: the float one, which is then quantized anew, or else the network."""
    recipe, G = _with_own_source(recipe)
    edit(G)
    return requantized(recipe)


def remove_nodes(recipe: Recipe, first_name: str, last_name: str | None, *, up: bool, leave: bool) -> Recipe:
    """Removes all before a node, all after it, or all from it to another. With `leave` the named nodes stay."""
    recipe, G = _with_own_source(recipe)
    first = _source_node(G, first_name)
    if last_name is None:
        gone = (nodes_before if up else nodes_after)(G, first)
        return _after_cut(recipe, cut_out(G, gone if leave else gone | {first}))
    last = _source_node(G, last_name)
    if recipe.origin:
        ends = [edge.tensor for edge in (*G.in_edges(first), *G.in_edges(last))] + [(first, 0), (last, 0)]
        _require_unscaled(recipe.origin, ends)
    drop_run(G, first, last, leave=leave)
    return requantized(recipe)


def extract_node(recipe: Recipe, name: str) -> Recipe:
    """Removes every operator but one."""
    recipe, G = _with_own_source(recipe)
    return _after_cut(recipe, cut_out(G, set(G.nodes()) - {_source_node(G, name)}))


def _camera_input(recipe: Recipe, name: str) -> tuple[InputParameters, Camera]:
    if name in recipe.microphones:
        raise NNToolError(f"{name} takes sound: remove its front end first, with `audio none`")
    return _front_end_input(recipe, name, "a camera"), recipe.cameras.get(name, Camera())


def _front_end_input(recipe: Recipe, name: str, front_end: str) -> InputParameters:
    inputs = {node.name: node for node in recipe.network.input_nodes() if not node.is_state}
    check_choice("input", name, inputs)
    if (dtype := inputs[name].out_qs[0].dtype.name) not in ("float32", "int8", "uint8", "int16"):
        raise NNToolError(f"{name} is {dtype}, and {front_end} needs a float32, int8, uint8 or int16 input")
    return inputs[name]


def _with_own_source(recipe: Recipe) -> tuple[Recipe, NNGraph]:
    """Returns a recipe that shares no graph with another, and so may still be edited, and its source graph."""
    recipe = replace(recipe, network=recipe.network.copy(), origin=recipe.origin and recipe.origin.copy())
    return recipe, recipe.source


def _source_node(G: NNGraph, name: str) -> Parameters:
    if name not in G:
        raise NNToolError(f"{name} only converts types or layouts: choose the node before or after it")
    return G[name]


def _after_cut(recipe: Recipe, made: Mapping[str, Tensor]) -> Recipe:
    """Completes a cut. The inputs and outputs that it `made` inherit nothing from earlier ones of their names."""
    origin = recipe.origin
    if origin:
        _require_unscaled(origin, list(made.values()))
        origin = _with_ends(origin, made)
    for name in filter(recipe.network.__contains__, made):
        recipe.network[name].at_options = {}
    cameras = {name: camera for name, camera in recipe.cameras.items() if name in recipe.source and name not in made}
    orders = {name: order for name, order in recipe.interface.orders.items() if name not in made}
    microphones = {
        name: spec for name, spec in recipe.microphones.items() if name in recipe.source and name not in made
    }
    recipe = replace(recipe, origin=origin, cameras=cameras, microphones=microphones, observations=None)
    return requantized(replace(recipe, interface=replace(recipe.interface, orders=orders)))


def _require_unscaled(origin: Origin, tensors: list[Tensor]) -> None:
    for node, index in tensors:
        if tensor_key(node.name, index) in origin.calibration.gains:
            raise NNToolError(
                f"calibration scaled the channels of {node.name}, so the graph cannot be cut there: "
                "cut it before aquant, or give aquant --no_equalize"
            )


def _with_ends(origin: Origin, made: Mapping[str, Tensor]) -> Origin:
    """Gives each new input or output the ranges of the tensor that it stands for."""
    calibration = origin.calibration
    ranges = {clip_type: dict(by_tensor) for clip_type, by_tensor in calibration.ranges.items()}
    for by_tensor in ranges.values():
        for name, (node, index) in made.items():
            by_tensor.pop(extremes_key(name), None)
            if (key := tensor_key(node.name, index)) in by_tensor:
                by_tensor[tensor_key(name)] = by_tensor[key]
    interface = {name: qtype for name, qtype in calibration.interface.items() if name not in made}
    options = {name: own for name, own in origin.node_options.items() if name in origin.graph and name not in made}
    return replace(origin, calibration=replace(calibration, ranges=ranges, interface=interface), node_options=options)
