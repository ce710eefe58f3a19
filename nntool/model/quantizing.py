"""Calibrates and quantizes a recipe. The quantizer is imported when it is needed, since most runs do without it."""

import os
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, cast

from nntool.errors import NNToolError
from nntool.graph import Array, NNGraph
from nntool.graph.checks import require_finite_weights, require_known
from nntool.graph.ops import QuantizeParameters
from nntool.graph.ops.base import OperatorParameters
from nntool.model.camera import AS_GIVEN, camera_input_qtypes, formatters, recalibrated_cameras
from nntool.model.integers import exact_recipe
from nntool.model.listening import has_state, microphones_of
from nntool.model.recipe import Observations, Recipe
from nntool.progress import progress
from nntool.quantization.dequantize import float_twin
from nntool.quantization.options import OPTIONS, checked_options, weight_bits
from nntool.quantization.origin import Calibration, Options, Origin, Range
from nntool.quantization.vocabulary import translated
from nntool.samples.batches import Dataset, Keeper, in_numpy, is_tensor
from nntool.samples.datasets import Data, sources_of
from nntool.samples.inputs import ModelInputs
from nntool.samples.kept import KeptReading
from nntool.samples.options import InputOptions
from nntool.samples.samples import Samples, read_inputs
from nntool.samples.sources import Source, is_path
from nntool.samples.standalone import FileImporter

if TYPE_CHECKING:
    from nntool.quantization.statistics import Statistics

Ranges = Mapping[str, list[Range]]  # of each node's outputs
_NAMES_SHOWN = 6


def float_graph(recipe: Recipe) -> NNGraph:
    """Returns a new float graph to calibrate, with no front end."""
    from nntool.quantization.adoption import has_integers
    from nntool.quantization.calibration import prepare

    require_known(recipe.network, "NumPy")
    require_finite_weights(recipe.network)
    G = float_twin(recipe.source) if has_integers(recipe.source) else recipe.source.copy()
    if not (recipe.origin and recipe.origin.calibration.is_measured):
        # What the inputs' integer types say of pixels would be lost in float.
        model = recipe.network_inputs()
        known = {node.name: model.pixels(node) for node in model.G.input_nodes() if model.known_range(node)}
        for node in (node for node in G.input_nodes() if node.name in known):
            node.pixel_ranges = pixels.ranges if (pixels := known[node.name]) else ()
    prepare(G)
    return G


def collect_statistics(recipe: Recipe, given: Data, options: InputOptions, keep_state: bool) -> "Statistics":
    """Runs the float graph on one source of many samples, on a list of paths, or on each batch of a dataset."""
    from nntool.quantization.statistics import collect

    if is_path(given) or is_tensor(given):
        return file_statistics(recipe, [in_numpy(given)], options, keep_state)
    if isinstance(given, list | tuple) and given and all(map(is_path, given)):
        return file_statistics(recipe, list(given), options, keep_state)
    model, kept = _calibration_inputs(recipe, options, keep_state)
    dataset = sources_of(model, given, options, "calibration")
    assert isinstance(dataset, Dataset)
    keeper = Keeper(dataset)

    def samples() -> Iterator[Sequence[Array]]:
        for sources, _ in progress(keeper, "Calibrating", dataset.length):
            files = [Path(source) for source in sources if isinstance(source, str | os.PathLike)]
            yield from zip(*read_inputs(model, sources, kept.options_for(files))[0], strict=True)

    statistics = collect(model.G, samples(), {}, keep_state=keep_state)
    statistics.reading = given.kept_reading(options) if isinstance(given, FileImporter) else kept.reading()
    statistics.files = keeper.kept, options
    return statistics


def file_statistics(
    recipe: Recipe, sources: Sequence[Source], options: InputOptions, keep_state: bool, *, are_for_images: bool = False
) -> "Statistics":
    """Runs the float graph on files, folders and patterns.

    With `are_for_images` the options are meant for other files too, and leave normalized arrays alone.
    """
    from nntool.quantization.statistics import collect

    model, kept = _calibration_inputs(recipe, options, keep_state)
    samples = Samples(model, sources, options)
    own = kept.options_for(samples.files())
    if are_for_images and options.normalizes and samples.hold_normalized_pictures():
        own = replace(options.without_normalization(), divisor=1)
    if own != options:
        with warnings.catch_warnings(action="ignore"):  # the first search for files gave them
            samples = Samples(model, sources, own)
    arrays = (sample.arrays for sample in progress(samples, "Calibrating"))
    statistics = collect(model.G, arrays, kept.reading(), keep_state=keep_state)
    statistics.files = (sources, own) if all(map(is_path, sources)) else None  # an array may be of any size
    return statistics


def quantize(
    recipe: Recipe,
    statistics: Ranges | None,
    schemes: Sequence[str] | None,
    graph_options: Mapping[str, object],
    node_options: Mapping[str, Mapping[str, object]],
    keeps_options: bool,
) -> Recipe:
    """Returns the recipe quantized from statistics or, without them, tuned with other options."""
    scheme = {"scheme": schemes if isinstance(schemes, str) else schemes[0]} if schemes else {}
    options, of_interface = translated({**scheme, **graph_options})
    by_node: dict[str, dict[str, object]] = {}
    for name, given in node_options.items():
        own, own_of_interface = translated(given)
        by_node |= {name: own} if own else {}
        of_interface |= own_of_interface
    checked = checked_options(options, has_samples=statistics is not None)
    recipe = replace(recipe, interface=replace(recipe.interface, **of_interface))  # type: ignore[arg-type]
    is_retuned = bool(checked or by_node) or not (graph_options or node_options) or not keeps_options
    stays_float = checked == {"scheme": "float"} and not by_node and not recipe.is_quantized
    if statistics is None and (stays_float or not is_retuned):
        return recipe
    if exact := exact_recipe(recipe, statistics, checked, by_node):
        return exact
    origin = _new_origin(recipe, statistics, checked, by_node, keeps_options)
    if statistics is None:
        return requantized(replace(recipe, origin=_with_new_roundings(recipe, origin)))
    method = {name: value for name, value in checked.items() if OPTIONS[name].needs_samples}
    recipe = replace(recipe, origin=origin, observations=Observations(cast("Statistics", statistics), method))
    return requantized(replace(recipe, cameras=recalibrated_cameras(recipe.cameras, recipe.network_inputs())))


def _with_new_roundings(recipe: Recipe, origin: Origin) -> Origin:
    """Rounds weights whose bits have changed as calibration would, while its observations are at hand."""
    from nntool.quantization.narrowing import Narrower

    old, seen = recipe.origin, recipe.observations
    if not (old and seen and seen.statistics.suits(origin.graph)):
        return origin
    if all(weight_bits(origin, node.name) == weight_bits(old, node.name) for node in origin.graph.nodes()):
        return origin
    return Narrower(origin, *seen).origin(origin.calibration.weight_bits)


def requantized(recipe: Recipe) -> Recipe:
    """Returns the recipe with its network quantized anew from its origin, if it has one. Nodes keep their options."""
    if recipe.origin is None:
        return recipe
    from nntool.quantization.quantizer import quantized

    _require_unedited(recipe.origin)
    G = quantized(recipe.origin, camera_input_qtypes(recipe.cameras), is_adjusted=recipe.interface.is_adjusted)
    G.name = recipe.network.name
    for node in G.nodes():
        if node.name in recipe.network:  # an option that was cleared must not come back from the origin
            node.at_options = {}
    for node in recipe.network.nodes():
        if node.name in G:
            G[node.name].at_options = node.at_options | G[node.name].at_options
    recipe = replace(recipe, network=G)
    if not recipe.interface.is_adjusted:  # otherwise it is the adjusted types that count
        require_wide_interface(recipe.graph, recipe.origin)
    return recipe


def require_wide_interface(G: NNGraph, origin: Origin | None) -> None:
    """Refuses an input or output that has fewer bits than the calibration found it to need."""
    if origin and origin.calibration.edge_bits:
        from nntool.quantization.safeguard import require_wide_interface

        require_wide_interface(G, origin)


def quantization_summary(G: NNGraph) -> str:
    """Words how many layers have each type, and the types of the inputs and outputs."""
    layers: dict[str, list[str]] = {"int8": [], "int16": [], "float32": []}
    ends = (*G.input_nodes(), *G.output_nodes())
    shared = {node.step_idx for node in ends}  # with the nodes of `adjust`, which are no layers
    for node in G.steps():
        if isinstance(node, OperatorParameters) and not (
            isinstance(node, QuantizeParameters) or node.step_idx in shared
        ):
            layers.get(node.out_qs[0].dtype.name, []).append(node.name)
    commonest = max(layers, key=lambda dtype: len(layers[dtype]))
    lines = []
    for dtype, names in layers.items():
        more = ", ..." if names[_NAMES_SHOWN:] else ""
        listed = "" if dtype == commonest else f": {', '.join(names[:_NAMES_SHOWN])}{more}"
        lines += [f"{len(names):,} layer{'s' * (len(names) > 1)} in {dtype}{listed}"] if names else []
    return "\n".join(lines + [f"{node.full_name}: {node.out_qs[0]}" for node in ends])


def _require_unedited(origin: Origin | None) -> None:
    if origin and origin.edited_nodes:
        raise NNToolError(
            f"{origin.edited_nodes[0]} was changed after quantizing, and this step quantizes anew, which would undo "
            "that: change it before quantize, or after adjust_order and all other changes"
        )


def _calibration_inputs(recipe: Recipe, options: InputOptions, keep_state: bool) -> tuple[ModelInputs, KeptReading]:
    """Returns the float graph to read samples for, and the record of how they are read."""
    earlier = recipe.network_inputs().reading
    match list(formatters(recipe.cameras).values()):
        case [formatter] if formatter.pixels.source == AS_GIVEN:
            earlier = {"norm_func": formatter.pixels.formula()}
    G = float_graph(recipe)
    microphones = microphones_of(G, recipe.microphones)
    is_stream = keep_state and has_state(G)
    front_ends = {
        node.name: microphones[node.name].alone(node, is_stream=is_stream)
        for node in G.input_nodes()
        if node.name in microphones
    }
    model = ModelInputs(
        G,
        recipe.settings,
        channels_first=recipe.channels_first,
        front_ends=front_ends,
        quantized=recipe.network_inputs(),
    )
    return model, KeptReading(options, recipe.settings, earlier, finds_rate=not front_ends)


def _new_origin(
    recipe: Recipe,
    statistics: Ranges | None,
    options: Options,
    node_options: Mapping[str, Mapping[str, object]],
    keeps_options: bool,
) -> Origin:
    """Merges the options with those in force, and calibrates if there are statistics."""
    from nntool.quantization.adoption import adopted, interface_options
    from nntool.quantization.calibration import calibrate
    from nntool.quantization.front_ends import front_end_options
    from nntool.quantization.safeguard import safeguarded
    from nntool.quantization.selection import exact_steps, steps_after_selection
    from nntool.quantization.statistics import Statistics
    from nntool.quantization.tensor_types import sharing_groups
    from nntool.quantization.widening import widened, with_float_nodes

    old, network = recipe.origin, recipe.network
    require_known(network)
    _require_unedited(old)
    if statistics is None and old is None:
        if not recipe.is_quantized:
            raise NNToolError(f"{network.name} is not quantized yet: calibrate it first, with aquant or --calibrate")
        old = adopted(network.copy())
    by_node = interface_options(network) if old is None else old.node_options if keeps_options else {}
    # What is now said of the whole graph replaces what was said of single nodes.
    by_node = {name: {key: own[key] for key in own if key not in options} for name, own in by_node.items()}
    kept = old.graph_options if old and keeps_options else {}
    if kept.get("scheme") == "pow2" and "scheme" in options:  # its 16 bits were only its default
        kept = {key: value for key, value in kept.items() if key != "bits"}
    origin = old if old and statistics is None else Origin(float_graph(recipe), Calibration())
    if "weight_bits" in options or not keeps_options:  # they replace what a budget chose, too
        origin = replace(origin, calibration=replace(origin.calibration, weight_bits={}))
    for given, own in node_options.items():
        if given not in origin.graph:
            is_known = given in recipe.graph
            why = "it was merged into a neighbour, or only converts types" if is_known else "`show` lists the names"
            raise NNToolError(f"{given} takes no quantization options: {why}")
        name = origin.graph[given].name
        by_node[name] = by_node.get(name, {}) | checked_options(own, has_samples=False)
    by_node = {name: own for name, own in by_node.items() if own}
    origin = replace(origin, graph_options=kept | options, node_options=by_node)
    if isinstance(statistics, Statistics):
        origin = with_float_nodes(origin, [steps_after_selection(origin.graph), exact_steps(origin.graph)])
        origin = calibrate(front_end_options(origin, sharing_groups(origin.graph)), statistics)
        if options.get("min_qsnr") != 0:
            origin = safeguarded(origin, statistics, may_widen=recipe.settings.get("backend") != "autotiler")
        if target := float(options.get("min_qsnr", 0)):
            origin = widened(origin, statistics, target)
    elif statistics is not None:
        raise NNToolError("statistics must be what collect_statistics returned")
    lasting: Options = {key: value for key, value in origin.graph_options.items() if not OPTIONS[key].needs_samples}
    return replace(origin, graph_options=lasting)
