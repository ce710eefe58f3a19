"""Chooses how a dense layer turns its sums into outputs, as LiteRT does in float64. See dense.h."""

from dataclasses import dataclass

import numpy as np

from nntool.graph import Array
from nntool.kernels.base import Fields
from nntool.kernels.shared.filter import Filter
from nntool.kernels.shared.packing import join_records, split_doubles
from nntool.quantization.requantization import LINE, requantize_by_shared_line, stand_in_multipliers

_SHIFT_BITS = 5  # the low bits of a bias's word in the form "q31". Sums are moved up by as many
_SHIFTS = range(2 - _SHIFT_BITS, 2**_SHIFT_BITS + 2 - _SHIFT_BITS)


@dataclass(frozen=True)
class DenseScaling:
    """A DenseScaling is a form, "line", "q31" or "double", with each channel's record and the layer's arguments."""

    form: str
    records: Array
    fields: Fields


def by_line(layer: Filter) -> DenseScaling | None:
    """Returns one line for all channels, if that is exact."""
    if (fit := requantize_by_shared_line(layer.node, layer.true_weights(), layer.folded_bias())) is None:
        return None
    line = {name: int(fit.constants[0][name]) for name in LINE.names or ()}
    return DenseScaling("line", join_records(1, fit.bias.astype("<i4")), {"line": line})


def by_scales(layer: Filter) -> DenseScaling:
    """Returns a 31-bit multiplier for each channel where those are exact, or else the float64 scales."""
    # Beyond this range every result is zero, or saturates, all the same.
    scales = split_doubles(np.clip(layer.node.scales(), 2.0**-40, 2.0**10))
    is_shared = bool(np.all(scales == scales[0]))
    if not is_shared and (found := by_q31(layer)):
        return found
    scale = dict(zip(("low", "high_and_shift"), map(int, scales[0] * is_shared), strict=True))
    records = join_records(1, layer.folded_bias().astype("<i4"), *([] if is_shared else [scales]))
    return DenseScaling("double", records, _range(layer) | {"per_channel": int(not is_shared), "scale": scale})


def by_q31(layer: Filter) -> DenseScaling | None:
    """Returns an nn_q31 for each channel, if all are exact."""
    (multipliers, exponents), bias = layer.node.multipliers(), layer.folded_bias().astype(np.int64)
    largest = 128 * np.abs(layer.true_weights()).reshape(len(bias), -1).sum(axis=1, dtype=np.int64) + np.abs(bias)
    if largest.max() >> (31 - _SHIFT_BITS) or -exponents.max() < _SHIFTS[0]:
        return None
    shifts = np.minimum(-exponents, _SHIFTS[-1]).astype(np.int64)  # with more, every result is zero too
    if (exact := stand_in_multipliers(layer.node, multipliers, shifts, largest)) is None:
        return None
    words = bias << _SHIFT_BITS | shifts - _SHIFTS[0], exact
    return DenseScaling("q31", join_records(1, *(each.astype("<i4") for each in words)), _range(layer))


def _range(layer: Filter) -> Fields:
    low, high = map(int, layer.node.output_range())
    return {"range": {"zero_point": layer.node.out_qs[0].tensor_zero_point, "low": low, "high": high}}
