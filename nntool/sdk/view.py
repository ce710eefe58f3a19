"""Derives the graph that users see from a recipe, runs it, and carries their edits of its nodes into a new recipe."""

from collections.abc import Mapping
from dataclasses import dataclass, is_dataclass, replace

import numpy as np

from nntool.errors import NNToolError
from nntool.graph import Array, Dim, NNGraph, Parameters
from nntool.graph.nngraph import copy_node
from nntool.graph.ops import OutputParameters, QuantizeParameters
from nntool.model import analysis
from nntool.model.recipe import Recipe
from nntool.quantization.layer_errors import Results
from nntool.samples.sources import Source, Sources, is_path, source_list
from nntool.sdk.interface import Adapter, add_adapters
from nntool.sdk.node_options import repeat_switches, with_structure_of_network

_DERIVED_FIELDS = ("in_qs", "in_dims", "out_dims", "step_idx")  # `add_dimensions` fills them in


@dataclass(frozen=True)
class View:
    """A View is a recipe's graph as users see it: after `adjust`, with an adapter at each input and output."""

    recipe: Recipe
    graph: NNGraph
    adapters: Mapping[str, Adapter]

    @staticmethod
    def of(recipe: Recipe) -> "View":
        """Derives the view. Its recipe also knows which inputs have become channels-first."""
        if not recipe.interface.is_adjusted:
            return View(recipe, recipe.graph, {})
        adapters = add_adapters(G := recipe.graph.copy(), recipe)
        moved = frozenset(node.name for node in G.input_nodes() if not node.is_state and adapters[node.name].is_moved)
        view = View(recipe if moved == recipe.channels_first else replace(recipe, channels_first=moved), G, adapters)
        view.number_steps(G)
        return view

    def numbered_steps(self, G: NNGraph) -> list[Parameters]:
        """Returns the node of each step. Adapters take none, so that the numbers in scripts hold."""
        added = {name for adapter in self.adapters.values() for name in adapter.nodes}
        return [node for node in G.steps() if node.name not in added]

    def number_steps(self, G: NNGraph) -> None:
        """Gives an adapter's nodes the step of their input or output."""
        for step, node in enumerate(self.numbered_steps(G)):
            node.step_idx = step
            for name in filter(G.__contains__, self.adapters[node.name].nodes if node.name in self.adapters else ()):
                G[name].step_idx = step

    def execute(self, sources: Sources, quantize: bool, dequantize: bool) -> Results:
        """Runs the recipe's own graph, and passes the values at its ends through the adapters."""
        if not self.adapters:
            return analysis.execute(self.recipe, sources, quantize, dequantize)
        G, results = self.graph, analysis.execute(*self.own_sources(sources), quantize, dequantize)
        values = {node.name: results[node.step_idx] for node in self.recipe.graph}
        for name in (node.name for node in G.input_nodes() if not node.is_state):
            values[name] = [self.given_as(name, array) for array in values[self.adapters[name].conversion or name]]
        for node in G.steps():
            if node.name not in values or isinstance(node, OutputParameters):
                source, index = G.in_edges(node)[0].tensor
                arrays = values[source.name][index : index + 1]
                stays_real = isinstance(node, QuantizeParameters) and (dequantize or not quantize)
                values[node.name] = arrays if stays_real else [node.execute([array])[0] for array in arrays]
        return [values[node.name] for node in self.numbered_steps(G)]

    def own_sources(self, sources: Sources) -> tuple[Recipe, list[Source]]:
        """Converts arrays in the view's layout and types to the model's own. Returns the recipe to read them with."""
        given, inputs, recipe = list(source_list(sources)), self.graph.input_nodes(), self.recipe
        nodes = [node for node in inputs if len(given) == len(inputs) or not node.is_state]
        for place, (node, source) in enumerate(zip(nodes, given, strict=False)):
            if is_path(source) or node.name not in self.adapters:
                continue
            values, qtype = np.asarray(source), node.out_qs[0]
            if values.dtype == qtype.dtype and qtype != self.recipe.graph[node.name].out_qs[0]:
                values = qtype.dequantize(values)
            if list(values.shape) == node.dims.shape:
                for name in self.adapters[node.name].nodes:
                    (values,) = self.graph[name].execute([values])
                if node.name in recipe.channels_first:
                    recipe = replace(recipe, channels_first=recipe.channels_first - {node.name})
            given[place] = values
        return recipe, given

    def given_as(self, input_name: str, values: Array) -> Array:
        """Returns what must enter an input's adapter for `values`, in the model's own layout, to leave it."""
        for name in reversed(self.adapters[input_name].nodes if input_name in self.adapters else ()):
            order = getattr(node := self.graph[name], "transpose", None)
            values = values.transpose(np.argsort(order)) if order else values.reshape(node.in_dims[0].shape)
        return np.ascontiguousarray(values)

    def application_sample(self, application: NNGraph, sample: list[Array]) -> list[Array]:
        """Converts a sample of the recipe's own graph for its `application_graph`."""
        arrays = {}
        for own, values in zip(self.recipe.graph.input_nodes(), sample, strict=True):
            node, values = application[own.name], self.given_as(own.name, values)
            if node.out_qs[0] != own.out_qs[0]:
                values = node.out_qs[0].quantize(own.out_qs[0].dequantize(values))
            arrays[own.name] = values.reshape(node.out_dims[0].shape)
        return [arrays[node.name] for node in application.input_nodes()]

    def edited(self, G: NNGraph) -> Recipe:
        """Returns the recipe with any edits that were made to `G`, which began as a copy of the view's graph."""
        if _is_same(_contents(G), _contents(self.graph)):
            return self.recipe
        own = NNGraph.copy(G) if self.graph is self.recipe.windowed else self._with_edits(G)
        recipe = with_structure_of_network(self.recipe.with_graph(own))
        if recipe.origin and (names := _beyond_options(self.recipe, recipe)):
            edited_nodes = list(dict.fromkeys([*recipe.origin.edited_nodes, *names]))
            recipe = replace(recipe, origin=replace(recipe.origin, edited_nodes=edited_nodes))
        return recipe

    def _with_edits(self, G: NNGraph) -> NNGraph:
        """Repeats on the recipe's windowed graph, by name, what tells `G` from the view's graph."""
        own = self.recipe.windowed.copy()
        mine, shown, edited = _contents(own)[1], _contents(self.graph)[1], _contents(G)[1]
        # A layer that reads an input's adapter reads the input itself there, or its conversion.
        layers = [name for name in shown.keys() & mine.keys() if name not in self.adapters]
        stands_for = {source: mine[name].sources[at] for name in layers for at, source in shown[name].sources.items()}
        added = {name for name in edited if name not in shown or edited[name].kind is not shown[name].kind}
        removed = (shown.keys() - edited.keys()) | (added & shown.keys())
        rewired = {name for name in edited.keys() - added if edited[name].sources != shown[name].sources}
        rewired |= {name for name in edited if any(source in removed for source, _ in edited[name].sources.values())}
        derived = {node.name for node in self.recipe.graph} - mine.keys()
        changed_nodes = {name for name in derived - removed if not _is_same(edited[name], shown[name])}
        if refused := sorted((removed | rewired | changed_nodes) & derived):
            raise NNToolError(f"{refused[0]} is part of what audio or stream made: change the graph before those")
        of_adapters = (shown.keys() - mine.keys()) | self.adapters.keys()
        if refused := sorted((removed | rewired) & of_adapters):
            raise NNToolError(f"{refused[0]} is part of what adjust made: change the graph there before adjust_order")
        own.name = G.name
        for name in removed:
            own.remove(name)
        for name, node in edited.items():
            if name in added:
                own.add_node(copy_node(G[name]))
            elif name in mine:
                fields, before = vars(copy_node(G[name])), shown[name].fields
                changed = (key for key, value in node.fields.items() if not _is_same(value, before.get(key)))
                vars(own[name]).update({key: fields[key] for key in changed})
        for name in (name for name in edited if name in added | rewired):
            for edge in own.in_edges(name):
                own.remove_edge(edge)
            for at, source in edited[name].sources.items():
                source_name, index = stands_for.get(source, source)
                own.connect((own[source_name], index), own[name], at)
        own.add_dimensions()
        return own


def take_fields(held: Parameters, node: Parameters) -> None:
    """Makes a node that the user may hold equal to another. Its dictionaries, such as `at_options`, may be held too."""
    fields = vars(copy_node(node))
    for key, value in fields.items():
        if isinstance(value, dict) and isinstance(own := vars(held).get(key), dict):
            own.clear()
            own.update(value)
            fields[key] = own
    held.__dict__ = fields


def _beyond_options(before: Recipe, after: Recipe) -> list[str]:
    """Returns the nodes that differ by more than node options, and so by what an origin cannot hold."""
    expected = before.with_graph(before.windowed.copy()).network  # taken apart as `after` was
    repeat_switches(after.network, expected)
    old, new = _contents(expected)[1], _contents(after.network)[1]

    def is_kept(first: _Contents, second: _Contents) -> bool:
        same_fields = (
            _is_same(first.fields[key], second.fields.get(key)) for key in first.fields.keys() - {"at_options"}
        )
        return (first.kind, first.sources) == (second.kind, second.sources) and all(same_fields)

    return [name for name in new | old if not (name in old and name in new and is_kept(old[name], new[name]))]


@dataclass(frozen=True)
class _Contents:
    """What an edit can change of a node."""

    kind: type
    fields: dict[str, object]
    sources: dict[int, tuple[str, int]]  # for each input, a node and which of its outputs


def _contents(G: NNGraph) -> tuple[object, dict[str, _Contents]]:
    def of(node: Parameters) -> _Contents:
        fields = {key: value for key, value in vars(node).items() if key not in _DERIVED_FIELDS}
        return _Contents(type(node), fields, {e.to_idx: (e.from_node.name, e.from_idx) for e in G.in_edges(node)})

    return (G.name, G.merged), {node.name: of(node) for node in G.nodes()}


def _is_same(first: object, second: object) -> bool:
    """Tells whether two fields have the same value. Dictionaries must also have the same order."""
    if first is second or type(first) is not type(second):
        return first is second
    if isinstance(first, dict) and isinstance(second, dict):
        return list(first) == list(second) and all(map(_is_same, first.values(), second.values()))
    if isinstance(first, list | tuple) and isinstance(second, list | tuple):
        return len(first) == len(second) and all(map(_is_same, first, second))
    if isinstance(first, np.ndarray) and isinstance(second, np.ndarray):
        return (first.dtype, first.shape, first.tobytes()) == (second.dtype, second.shape, second.tobytes())
    if isinstance(first, Dim) or is_dataclass(first):
        return _is_same(vars(first), vars(second))
    return bool(first == second)
