"""These are the options of quantization, for a graph and for single nodes."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Literal, TypedDict

from nntool.errors import NNToolError
from nntool.keywords import did_you_mean
from nntool.quantization.origin import Options, Origin, Value


@dataclass(frozen=True)
class Option:
    """An Option has a default, a parser for its text, and the words that say what it takes."""

    default: Value
    parse: Callable[[str], Value | None]  # None for a wrong value
    wanted: str
    needs_samples: bool = False  # such an option belongs to the whole graph, too
    words: tuple[str, ...] = ()  # all the spellings of a choice


def _choice(*values: Value, needs_samples: bool = False, **aliases: Value) -> Option:
    """Returns an option with these values, of which the first is the default."""
    names = {str(value).lower(): value for value in values}
    return Option(values[0], (names | aliases).get, f"one of {', '.join(names)}", needs_samples, (*names, *aliases))


def _decibels(text: str) -> float | None:
    try:
        return value if 0 <= (value := float(text)) < math.inf else None
    except ValueError:
        return None


OPTIONS = {
    "scheme": _choice("scaled", "float", "pow2", sq8="scaled", symmetric="pow2"),
    "bits": _choice(8, 16),
    "clip_type": _choice(
        "auto", "minmax", "percentile", "mse", "std3", "std5", none="minmax", laplace="mse", gaus="mse", mix="mse"
    ),
    "allow_asymmetric_out": _choice(True, False),
    "quantized_dimension": _choice("channel", "tensor"),
    "weight_bits": _choice(8, 7, 6, 5, 4, 3, 2),
    "io": _choice("float", "int8", "uint8", "int16", float32="float"),
    "equalize": _choice("auto", True, False, needs_samples=True),
    "compensate_rounding": _choice("auto", True, False, needs_samples=True),
    "bias_correction": _choice(True, False, needs_samples=True),
    "min_qsnr": Option(0.0, _decibels, "a number of decibels, such as 35", needs_samples=True),
}


class QuantizeKeywords(TypedDict, total=False):
    """QuantizeKeywords are the `OPTIONS` for a type checker. docs/quantization.md has the meanings."""

    scheme: Literal["scaled", "float", "pow2", "sq8", "symmetric"]
    bits: Literal[8, 16]
    clip_type: Literal["auto", "minmax", "percentile", "mse", "std3", "std5", "none", "laplace", "gaus", "mix"]
    allow_asymmetric_out: bool
    quantized_dimension: Literal["channel", "tensor"]
    weight_bits: Literal[8, 7, 6, 5, 4, 3, 2]
    io: Literal["float", "int8", "uint8", "int16", "float32"]
    equalize: Literal["auto"] | bool
    compensate_rounding: Literal["auto"] | bool
    bias_correction: bool
    min_qsnr: float


def checked_options(given: Mapping[str, object], *, has_samples: bool) -> Options:
    """Checks options given as Python values or as text, and returns them in their one spelling."""
    options = {}
    for name, value in given.items():
        if name not in OPTIONS:
            advice = [f"did you mean {similar}?" for similar in get_close_matches(name, OPTIONS, n=1)]
            raise NNToolError(
                f"unknown quantization option {name!r}: {advice[0] if advice else 'choose from ' + ', '.join(OPTIONS)}"
            )
        option = OPTIONS[name]
        if (parsed := option.parse(str(value).lower())) is None:
            slip = did_you_mean(value, [word for word in option.words if not word.isdecimal()])
            raise NNToolError(f"{name} takes {option.wanted}, not {value!r}{slip}")
        if option.needs_samples and not has_samples:
            raise NNToolError(f"{name} needs the samples, and is for the whole graph: give it when you calibrate")
        options[name] = parsed
    return options


def graph_option(options: Options, name: str) -> Value:
    """Returns an option's value for the whole graph."""
    return options.get(name, OPTIONS[name].default)


def node_option(origin: Origin, node: str, name: str) -> Value:
    """Returns an option's value for one node: its own, or else the graph's."""
    return origin.node_options.get(node, {}).get(name, graph_option(origin.graph_options, name))


def weight_bits(origin: Origin, node: str) -> int:
    """Returns the bits of a node's weights: its own option, or else what a budget left it, or else the graph's."""
    unasked = origin.calibration.weight_bits.get(node, graph_option(origin.graph_options, "weight_bits"))
    return int(origin.node_options.get(node, {}).get("weight_bits", unasked))
