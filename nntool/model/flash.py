"""Fits a calibrated recipe into a budget of flash, by choosing the bits of each layer's weights."""

import math
import warnings
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

from nntool.compiler import flash_refusal
from nntool.errors import NNToolError
from nntool.graph.passes.channels import remove_channels
from nntool.kernels.compaction import layer_prices
from nntool.model.quantizing import requantized
from nntool.model.recipe import Observations, Recipe
from nntool.model.validating import Scoring, ThresholdError, validate
from nntool.options import Options
from nntool.quantization.options import graph_option
from nntool.quantization.origin import Origin
from nntool.reports.flash import FlashChoice, NarrowedLayer
from nntool.reports.validation import Validation
from nntool.samples.batches import Dataset
from nntool.samples.labels import FOLDERS, Labels
from nntool.tiler.knapsack import Price, cheapest_within
from nntool.warning import warn

_PACKED_BITS = (4, 2)
_ATTEMPTS = 4
_EFFORT = 8e6  # elements to compute for each QSNR

_Sizes = dict[str, int]  # the bytes of constants, by node


def within_flash(recipe: Recipe, options: Options) -> Recipe:
    """Returns the recipe to compile with these options, and warns of any bits that its weights had to give up."""
    recipe, choice = fit_flash(recipe, options)
    if choice:
        warn(choice.show())
    return recipe


def fit_flash(recipe: Recipe, options: Options, labels: Labels = None) -> tuple[Recipe, FlashChoice | None]:
    """Returns the recipe that loses the least within the budget, and what was chosen for it.

    One that fits by giving up speed stays as it is. So does one whose samples are gone, for the planner to judge.
    """
    origin, seen, flash = recipe.origin, recipe.observations, options.flash
    if (
        flash is None
        or origin is None
        or seen is None
        or origin.edited_nodes
        or not seen.statistics.suits(origin.graph)
    ):
        return recipe, None
    fastest = _layer_bytes(recipe, options, are_compact=False)
    if _total(fastest) <= flash or _total(compact := _layer_bytes(recipe, options)) <= flash:
        return recipe, None
    before = min(fastest, compact, key=_total)
    search = _Search(recipe, origin, seen, options, None if origin.calibration.weight_bits else compact)
    fitted, after = search.best_within(flash)
    if _total(after) > flash:
        least = min(_total(after), _total(before))
        raise flash_refusal(recipe.network.name, flash, least, "with the fewest bits that its weights can have, ")
    assert fitted.origin
    layers = [
        NarrowedLayer(name, bits, before.get(name, 0), after.get(name, 0))
        for name, bits in fitted.origin.calibration.weight_bits.items()
    ]
    return fitted, FlashChoice(
        budget=flash,
        bytes_before=_total(before),
        bytes=_total(after),
        layers=layers,
        qsnr_before=_qsnr(origin, seen),
        qsnr=_qsnr(fitted.origin, seen, least=float(graph_option(seen.method, "min_qsnr"))),
        validation=_validation(fitted, seen, labels),
    )


class _Search:
    """Prices the widths of each layer whose bits the user has left open, starting from the graph's own."""

    def __init__(
        self, recipe: Recipe, origin: Origin, seen: Observations, options: Options, widest: _Sizes | None
    ) -> None:
        """`widest` are the bytes with the graph's own bits, if they are known."""
        from nntool.quantization.narrowing import Narrower

        self._recipe, self._options = recipe, options
        self._narrower = Narrower(origin, seen.statistics, seen.method)
        self._most = most = int(graph_option(origin.graph_options, "weight_bits"))
        free = [name for name in self._narrower.layers if "weight_bits" not in origin.node_options.get(name, {})]
        widest = widest or self._tried({})[1]
        self._widest_bytes = _total(widest)
        self._savings = {name: {most: 0} for name in free}  # only of the widths that save more than the one before
        for bits in (bits for bits in _PACKED_BITS if bits < most):
            _, sizes = self._tried(dict.fromkeys(free, bits))
            for name, savings in self._savings.items():
                if (saved := widest.get(name, 0) - sizes.get(name, 0)) > max(savings.values()):
                    savings[bits] = saved

    def best_within(self, flash: int) -> tuple[Recipe, _Sizes]:
        """Returns the choice with the least noise that fits, or else the smallest.

        The layers' noises are taken to add up. Their bytes nearly do, so a choice that comes out too large is redone.
        """
        limit = flash - self._widest_bytes
        if -sum(max(savings.values()) for savings in self._savings.values()) <= limit:
            prices = self._prices()
            for _ in range(_ATTEMPTS):
                recipe, sizes = self._tried(bits := cheapest_within(prices, limit))
                if (excess := _total(sizes) - flash) <= 0:
                    return recipe, sizes
                limit = sum(prices[name][width].bytes for name, width in bits.items()) - excess
        return self._tried({name: min(savings) for name, savings in self._savings.items()})

    def _prices(self) -> dict[str, dict[int, Price]]:
        layers = {name: savings for name, savings in self._savings.items() if len(savings) > 1}
        noises = self._narrower.noises([(name, bits) for name in layers for bits in layers[name] if bits < 8])
        return {
            name: {bits: Price(-saved, noises.get((name, bits), 0.0)) for bits, saved in savings.items()}
            for name, savings in layers.items()
        }

    def _tried(self, bits: Mapping[str, int]) -> tuple[Recipe, _Sizes]:
        chosen = {name: width for name, width in bits.items() if width < self._most}
        recipe = requantized(replace(self._recipe, origin=self._narrower.origin(chosen)))
        return recipe, _layer_bytes(recipe, self._options)


def _total(sizes: _Sizes) -> int:
    return sum(sizes.values())


def _layer_bytes(recipe: Recipe, options: Options, *, are_compact: bool = True) -> _Sizes:
    """Returns the bytes of constants that a plan gives each node."""
    G = recipe.optimized()
    if not options.keep_channels:
        remove_channels(G)
    return {name: price.bytes for name, price in layer_prices(G, options.budget, are_compact=are_compact).items()}


def _qsnr(origin: Origin, seen: Observations, least: float = 0) -> float:
    """Returns the decibels of the worst output, and refuses a channel under the `least` that the user asked for."""
    from nntool.quantization.probing import Probe, decibels
    from nntool.quantization.quantizer import quantized

    probe = Probe(origin.graph, seen.statistics, _EFFORT, sees_logits=False)
    if least and (reached := probe.qsnr(origin)) < least:
        raise NNToolError(
            f"the weights that fit in the flash leave {reached:.1f} dB in the worst channel, not {least:g}: "
            "give a larger --flash or a smaller --min-qsnr"
        )
    return float(decibels(probe.noise(quantized(origin), leeway=math.inf).max(initial=0)))


def _validation(recipe: Recipe, seen: Observations, labels: Labels) -> Validation | None:
    """Scores the samples by the labels given or their own, or else by folders or names that float bears out."""
    if seen.statistics.files is None:
        if labels is not None:
            raise NNToolError("the calibration did not keep its array: give it (X, Y) in place of `labels`")
        return None
    sources, reading = seen.statistics.files
    is_dataset = isinstance(sources, Dataset)
    if is_dataset and labels is not None and not sources.is_whole:
        raise NNToolError("the calibration kept only some of its many samples: give them as (x, y) pairs, not `labels`")
    if is_dataset:
        recipe = replace(recipe, cameras={})  # arrays calibrate the network itself

    def scored(labels: Labels) -> Validation:
        with warnings.catch_warnings(action="ignore"):  # the calibration has read these files
            return validate(recipe, sources, reading, Scoring(labels=labels))

    if labels is not None:
        try:
            return scored(labels)
        except ThresholdError:
            warn("the labels were not scored, since the output is no probability: `validate` takes a threshold")
            return None
    are_pairs = is_dataset and sources.batches[0].labels is not None
    for guess in (FOLDERS, None):
        with suppress(NNToolError, OSError):
            validation = scored(guess)
            if are_pairs or (validation.beats_chance if validation.task == "classification" else validation.has_labels):
                return validation
    return None
