"""Runs a model layer by layer in NumPy, and measures it against the float model."""

import math
import warnings
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from nntool.errors import NNToolError
from nntool.graph import Array, NNGraph, Parameters, execution
from nntool.graph.history import new_part
from nntool.graph.nngraph import tensor_name
from nntool.graph.ops import OutputParameters
from nntool.graph.passes.rewrite import is_unread
from nntool.model.camera import formatters
from nntool.model.microphone import features_name
from nntool.model.recipe import Recipe
from nntool.progress import progress
from nntool.quantization.dequantize import float_twin, is_quantized
from nntool.quantization.layer_errors import LayerError, Reference, Results, layer_errors
from nntool.quantization.origin import tensor_key
from nntool.quantization.spread import Spread
from nntool.reports.steps import listed_nodes
from nntool.reports.table import Row
from nntool.samples.batches import Dataset
from nntool.samples.datasets import Data
from nntool.samples.inputs import ModelInputs
from nntool.samples.options import InputOptions
from nntool.samples.pixels import WHITE, Pixels
from nntool.samples.samples import Sample, Samples, read_inputs
from nntool.samples.sources import IMAGE_SUFFIXES, Sources, is_path, source_list

Tensors = Sequence[Sequence[ArrayLike]]


def reference_of(recipe: Recipe, G: NNGraph | None = None) -> Reference:
    """Sets a recipe's graph, or `G` that passes made from it, beside the float one that it stands for.

    That is the one it was quantized from, or else itself dequantized, behind the same audio front ends.
    """
    floats = recipe.origin.graph if recipe.origin else float_twin(recipe.network)
    heard = replace(recipe, network=floats, cameras={}).graph
    reference = Reference(G or recipe.graph, heard, recipe.origin.calibration.gains if recipe.origin else {})
    features = set(map(features_name, recipe.microphones))
    for tensor, (node, _) in list(reference.counterparts.items()):
        if (new := new_part(reference.G, tensor)) != tensor and new in reference.counterparts:
            if new in reference.gains:
                reference.gains[tensor] = reference.gains[new]
        elif node.name in recipe.microphones or (node.name not in floats and node.name not in features):
            del reference.counterparts[tensor]  # a front end's own values, or the upkeep of a stream's history
    return reference


class Pairs:
    """Pairs yields each sample twice: as the stored inputs of a recipe's graph, and as real ones for its reference.

    The real ones are what the stored ones mean, unless the float model can read the files itself. Then the loss in
    rounding an input, or in a camera's format, counts as error too.
    """

    def __init__(self, recipe: Recipe, sources: Data, options: InputOptions, G: NNGraph | None = None) -> None:
        self.reference, inputs = reference_of(recipe, G), recipe.graph.input_nodes()
        self.samples = Samples(recipe.inputs(G), sources, options)
        self._own_reading: Samples | None = None
        if formatter := next(iter(formatters(recipe.cameras).values()), None):
            suffixes = {path and path.suffix.lower() for _, path in self.samples.places()}
            reads_itself = bool(suffixes) and suffixes <= set(IMAGE_SUFFIXES) and len(inputs) == 1
            # Scripts set "x: x" once a formatter is there, which says nothing of the float model.
            stated = options.with_settings(recipe.settings)
            if not stated.says_values or stated.pixels() == Pixels(((0, WHITE),)):
                options = replace(options.without_normalization(), norm_func=formatter.pixels.formula())
        else:
            reads_itself = bool(recipe.origin) and any(is_quantized(node.out_qs[0]) for node in inputs)
        if reads_itself and not recipe.microphones and not any(camera.resizer for camera in recipe.cameras.values()):
            floats = replace(recipe.network_inputs(), G=self.reference.graph, time_axes=recipe.listener.time_axes)
            with warnings.catch_warnings(action="ignore"):  # the first reading gave them
                self._own_reading = Samples(floats, Dataset([]), options)

    def __len__(self) -> int:
        return len(self.samples)

    def __iter__(self) -> Iterator[tuple[list[Array], list[Array]]]:
        return ((sample.arrays, self.real_inputs(sample)) for sample in self.samples)

    def shown(self, description: str) -> Iterator[tuple[list[Array], list[Array]]]:
        """Yields the same, with a progress bar."""
        return progress(iter(self), description, self.samples.total)

    def real_inputs(self, sample: Sample) -> list[Array]:
        """Returns what the float model takes for a sample."""
        if self._own_reading is not None:
            # Only the quantized input's type may say what the files mean.
            with warnings.catch_warnings(action="ignore"), suppress(NNToolError):
                real = self._own_reading.read(sample.entry)
                if self.reference.has_camera or self._rounds_to(real, sample):
                    return real
        return self.reference.float_inputs(sample.arrays)

    def _rounds_to(self, real: list[Array], stored: Sample) -> bool:
        """Tells whether both readings agree. They differ for stored values, or pixels that the type explains."""
        inputs = zip(self.reference.G.input_nodes(), real, stored.arrays, strict=True)
        return all(np.array_equal(self.reference.stored((node, 0), given), wanted) for node, given, wanted in inputs)


def execute(recipe: Recipe, sources: Sources, quantize: bool, dequantize: bool) -> Results:
    """Returns every node's outputs for one sample: in float, or quantized as stored or as real values."""
    if not (quantize or dequantize):
        reference, given = reference_of(recipe), source_list(sources)
        is_real = all(not is_path(source) and np.asarray(source).dtype.kind == "f" for source in given)
        # They reach the float model without a rounding to the input's type.
        if is_real and not reference.has_camera:
            return reference.float_results(_one_sample(ModelInputs(reference.graph), given))
        return reference.float_results(reference.float_inputs(_one_sample(recipe.inputs(), given)))
    _require_quantized(recipe)
    results = execution.execute(recipe.graph, _one_sample(recipe.inputs(), sources))
    if not dequantize:
        return results
    real = reference_of(recipe).real
    return [[real((node, at), stored) for at, stored in enumerate(results[node.step_idx])] for node in recipe.graph]


def compare_steps(
    measure: Callable[[ArrayLike, ArrayLike], float], first: Tensors, second: Tensors, index: int
) -> list[float]:
    """Measures one output of each step in two results of `execute`. A step that lacks it gives NaN."""
    if len(first) != len(second):
        raise NNToolError(f"the results have {len(first)} and {len(second)} steps: take both from one graph's execute")
    return [
        measure(ours[index], theirs[index]) if index < min(len(ours), len(theirs)) else math.nan
        for ours, theirs in zip(first, second, strict=True)
    ]


def errors_by_layer(recipe: Recipe, sources: Data, options: InputOptions, keep_state: bool) -> list[LayerError]:
    """Returns each layer's error against float, over all the samples."""
    _require_quantized(recipe)
    pairs = Pairs(recipe.keeping_state() if keep_state else recipe.unstreamed(), sources, options)
    return layer_errors(pairs.reference, pairs.shown("Comparing"), keep_state=keep_state)


def equalized_nodes(recipe: Recipe) -> set[str]:
    """Returns the names of the nodes whose channels the calibration multiplied by gains."""
    gains = recipe.origin.calibration.gains if recipe.origin else {}
    return {node.name for node in recipe.network if tensor_key(node.name) in gains}


def unread_nodes(G: NNGraph) -> list[Parameters]:
    """Returns the nodes whose results nothing reads, and refuses a node that does not fit its inputs."""
    G = NNGraph.copy(G)
    return [
        *(node for node in G.input_nodes() if not G.reader_count(node)),
        *(node for node in G if is_unread(G, node)),
    ]


def weight_spreads(recipe: Recipe, G: NNGraph, nodes: Collection[Parameters] | None) -> Iterator[tuple[Row, Spread]]:
    """Yields the spread of each float weight tensor of the nodes, which are those of the visible graph `G`."""
    floats = reference_of(recipe).graph
    for node in listed_nodes(G, nodes):
        if node.name in floats and (layer := floats[node.name]).get_parameter_size():
            for index, edge in enumerate(floats.in_edges(layer)):
                if index and edge.from_node.is_constant and layer.in_dims[index].rank > 1:
                    (weights,) = edge.from_node.execute([])
                    names: Row = {"step": node.step_idx, "name": node.name, "input": layer.input_role(index)}
                    yield names, Spread(len(weights)).add(weights.reshape(len(weights), -1).T)


def activation_spreads(
    recipe: Recipe, G: NNGraph, nodes: Collection[Parameters] | None, sources: Sources, options: InputOptions
) -> list[tuple[Row, Spread]]:
    """Returns the spread of the same nodes' float outputs on samples."""
    pairs = Pairs(recipe.unstreamed(), sources, options)
    reference = pairs.reference
    nodes = nodes and [reference.G[node.name] for node in nodes if node.name in reference.G]
    spreads = {
        (node, index): Spread(dim.shape[-1] if dim.rank else 1)
        for node in listed_nodes(reference.G, nodes)
        for index, dim in enumerate(node.out_dims)
        if (node, index) in reference.counterparts and (nodes or not isinstance(node, OutputParameters))
    }
    for _, real in pairs.shown("Measuring"):
        values = reference.run(real)
        for tensor, spread in spreads.items():
            spread.add(values[tensor])
    listed = [(G[node.name], index, spread) for (node, index), spread in spreads.items() if node.name in G]
    return [({"step": node.step_idx, "name": tensor_name(node, index)}, spread) for node, index, spread in listed]


def _require_quantized(recipe: Recipe) -> None:
    if not recipe.is_quantized:
        name = recipe.network.name
        raise NNToolError(f"{name} is a float model: quantize it first, with `aquant FILES` or G.quantize")


def _one_sample(model: ModelInputs, sources: Sources) -> list[Array]:
    batches, _ = read_inputs(model, sources, InputOptions())
    if counts := [len(batch) for batch in batches if len(batch) > 1]:
        raise NNToolError(f"execute takes one sample, not {counts[0]:,}: call it for each, or use run")
    return [np.array(batch[0]) for batch in batches]
