"""Puts an integer network that is written in floats on the integer kernels, in place of quantizing it."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, cast

import numpy as np

from nntool.errors import NNToolError
from nntool.graph import NNGraph, Parameters, ops
from nntool.graph.passes.float_layers import rounds_to_whole
from nntool.graph.passes.rewrite import weights_of
from nntool.model.recipe import Recipe
from nntool.quantization.options import OPTIONS
from nntool.quantization.origin import Options, Range
from nntool.warning import warn

if TYPE_CHECKING:
    from nntool.quantization.statistics import Statistics

Span = tuple[int, int]

_SPANS = {"uint8": (0, 255), "int8": (-128, 127)}
_FEWEST_FINE_LEVELS = 127  # as a ReLU leaves of 8 signed bits


def exact_recipe(
    recipe: Recipe, statistics: Mapping[str, list[Range]] | None, options: Options, by_node: Mapping[str, object]
) -> Recipe | None:
    """Returns an integer network's recipe, with the inputs that the samples or `io` show to be bytes, or else None."""
    G, io = recipe.network, str(options.get("io", "float"))
    if recipe.origin or options.get("scheme") == "float" or not _is_integer_network(G):
        return None
    changed = [name for name, value in options.items() if value != OPTIONS[name].default]
    if _exact_load(G):
        _warn_of_unused([*changed, *by_node])
        if floats := [node.name for node in G.nodes(ops.FilterParameters) if node.is_float]:
            message = f"an integer network keeps its own arithmetic, so calibrating leaves {floats[0]} in float"
            warn(f"{message}: quantize that layer's input and weights in training")
        return recipe
    if statistics is None and io not in _SPANS:
        raise NNToolError(f"{G.name} is an integer network: say which bytes it takes, with --io uint8 or --io int8")
    seen, names = cast("Statistics | None", statistics), _float_inputs(G)
    spans = {name: span for name in names if (span := _span(seen, name) if seen else _SPANS[io])}
    exact = _rewritten(G, spans, io if io in _SPANS else "float")
    for name in names if seen else ():
        # An input that the network rounds by itself need not be bytes.
        if name not in spans and _exact_load(_rewritten(G, spans | {name: _SPANS["uint8"]})) > _exact_load(exact):
            raise _refusal(G, cast("Statistics", seen), name)
    _warn_of_unused([*(name for name in changed if name != "io" or io not in _SPANS), *by_node])
    return replace(recipe, network=exact)


def require_integer_network(recipe: Recipe) -> None:
    """Refuses --io without samples, for a model that needs them."""
    if recipe.origin or not _is_integer_network(recipe.network):
        raise NNToolError("the option for io says how to quantize, and needs --calibrate")


def _rewritten(G: NNGraph, spans: Mapping[str, Span], io: str = "float") -> NNGraph:
    from nntool.graph.integers.rewriting import make_exact

    make_exact(G := G.copy(), spans, io=io)
    for node in G.input_nodes():
        node.pixel_ranges = node.pixel_ranges or ((spans[node.name],) if node.name in spans else ())
    return G


def _exact_load(G: NNGraph) -> int:
    """Returns how many products are on exact integer layers."""
    return sum(node.compute_load() for node in G.nodes(ops.FilterParameters) if node.lines is not None)


def _is_integer_network(G: NNGraph) -> bool:
    """Tells whether a graph rounds to whole numbers, and most of its filters' products are with whole weights.

    So is any with exact layers and activations of a few bits, since quantizing it anew would drop their rounding.
    """
    if not (_exact_load(G) or any(map(rounds_to_whole, G))):
        return False
    if _exact_load(G) and any(map(_has_few_levels, G)):
        return True

    def is_whole(node: ops.FilterParameters) -> bool:
        return node.lines is not None or ((found := weights_of(G, node)) is not None and not np.any(found[0] % 1))

    return sum(node.compute_load() * (1 if is_whole(node) else -1) for node in G.nodes(ops.FilterParameters)) > 0


def _has_few_levels(node: Parameters) -> bool:
    if isinstance(node, ops.LookupParameters):
        return len(np.unique(np.frombuffer(node.table, node.out_qs[0].dtype))) < _FEWEST_FINE_LEVELS
    if isinstance(node, ops.ClampedParameters) and node.out_qs[0].dtype == np.int8:
        low, high = node.output_range()
        return high - low + 1 < _FEWEST_FINE_LEVELS
    return False


def _float_inputs(G: NNGraph) -> list[str]:
    return [node.name for node in G.input_nodes() if node.out_qs[0].is_float and not node.is_state]


def _span(statistics: "Statistics", name: str) -> Span | None:
    """Returns the kind of byte that holds all of an input's samples. Unsigned comes first, as pixels are."""
    ((low, high),) = statistics[name]
    fitting = (span for span in _SPANS.values() if span[0] <= low and high <= span[1])
    return None if name in statistics.fractional else next(fitting, None)


def _refusal(G: NNGraph, statistics: "Statistics", name: str) -> NNToolError:
    ((low, high),), kind = statistics[name], "fractions" if name in statistics.fractional else "numbers"
    return NNToolError(
        f"{G.name} is an integer network, which takes whole numbers from 0 to 255 or from -128 to 127, but the samples "
        f"of {name} have {kind} from {low:g} to {high:g}: leave them unscaled, as with --pixel-range 0 255, or leave "
        "out --calibrate to run it in float"
    )


def _warn_of_unused(names: list[str]) -> None:
    if names:
        warn(f"an integer network keeps its own arithmetic, so this has no effect: {names[0]}")
