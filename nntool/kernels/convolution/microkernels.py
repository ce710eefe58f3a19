"""Lists the convolution's microkernels, and packs weights in the format that each reads."""

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from nntool.graph import Array
from nntool.kernels.base import XPULP, Microkernel, microkernels
from nntool.kernels.shared.filter import Filter
from nntool.kernels.shared.microkernels import PORTABLE_FORMS, XPULP_FORMS, XPULP_WORD_FORMS
from nntool.kernels.shared.packing import blocks_of, int8_parts, interleave, is_int8


class PackedWeights(NamedTuple):
    """PackedWeights are a filter's weights in the order in which a microkernel reads them."""

    blocks: Array  # [group, block of channels, ...]
    zero_point: int = 0  # that the microkernel has yet to take off


def _int8_weights(layer: Filter, segments: int, block: int) -> PackedWeights | None:
    if layer.is_depthwise or not is_int8(weights := layer.true_weights()):
        return None
    return PackedWeights(interleave(weights.astype(np.int8).reshape(layer.groups, layer.channels, segments, -1), block))


def _offset_weights(layer: Filter, segments: int, block: int) -> PackedWeights | None:
    """Keeps the zero point on weights that would have nine bits without it."""
    if layer.is_depthwise or is_int8(layer.true_weights()):
        return None
    weights = layer.weights.astype(np.int8).reshape(layer.groups, layer.channels, segments, -1)
    return PackedWeights(interleave(weights, block), layer.node.weight_zero_point)


def _depthwise_weights(count: int, layer: Filter, segments: int, block: int) -> PackedWeights | None:
    """Stores each weight as the sum of `count` int8, with a word of four channels for each."""
    parts = int8_parts(layer.true_weights()[..., 0]) if layer.is_depthwise else None
    if parts is None or parts.shape[-1] != count:
        return None
    return PackedWeights(blocks_of(parts.reshape(1, layer.groups, -1), block).swapaxes(2, 3))


@dataclass(frozen=True, kw_only=True)
class Multiply(Microkernel):
    """A Multiply is a microkernel that follows the indirection buffer, and reads one format of weights."""

    pack: Callable[[Filter, int, int], PackedWeights | None]  # returns None for weights that the format cannot hold


def _rows(kind: str, pack: Any, portable_cycles: int, lone_cycles: int, *xpulp: tuple[int, int]) -> Iterator[Multiply]:
    """Yields the portable rows for a format of weights, and XpulpV2's for each (pixels, cycles)."""
    row = functools.partial(Multiply, f"{kind}_{{form}}", pack=pack, channels=4)
    yield row(portable_cycles, pixels=4, forms=PORTABLE_FORMS)
    yield row(lone_cycles, source="kernels/conv_lone.h", suffix="_lone", forms=PORTABLE_FORMS)
    for pixels, cycles in xpulp:
        macro = f"nn_define_multiply {kind}, {{form}}, {pixels}"
        assembly = functools.partial(row, cycles, source="xpulp/conv.inc", pixels=pixels, forms=XPULP_FORMS)
        if pixels == 1:
            yield assembly(XPULP, macro=f"{macro}, by_channels", suffix="_1")
        else:
            # Fitting a depthwise filter's centered lines would take the compiler time, and this kernel seldom wins it.
            forms = XPULP_FORMS if "depthwise" in kind else XPULP_WORD_FORMS
            yield assembly(XPULP, macro=f"{macro}, by_words", suffix=f"_{pixels}", forms=forms)
            yield assembly(XPULP | {"core_caches"}, macro=f"{macro}, in_pairs", suffix=f"_{pixels}_compact")


MULTIPLY = microkernels(  # a round is a word of each pixel of a block, or a tap of a depthwise filter
    *_rows("conv", _int8_weights, 160, 52, (4, 24), (1, 10)),
    *_rows("offset_conv", _offset_weights, 160, 52, (4, 24), (1, 10)),
    *_rows("depthwise", functools.partial(_depthwise_weights, 1), 62, 21, (4, 29)),
    *_rows("split_depthwise", functools.partial(_depthwise_weights, 2), 70, 29, (4, 50)),
)
COPY_RUNS = microkernels(  # a round is a word
    Microkernel("copy_runs", 12),
    Microkernel("copy_runs", 3.5, XPULP, "xpulp/copy_runs.inc", "nn_define_copy_runs {run}", "_{run}"),
)
