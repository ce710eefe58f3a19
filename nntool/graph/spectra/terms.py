"""Follows a transform's results forwards, and knows of each element which function of which frame it is."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from nntool.graph import Array, Parameters, ops
from nntool.graph.spectra.framing import Framing
from nntool.graph.spectra.operands import constant_factor, moved
from nntool.graph.spectra.transforms import Transform, as_transform

_AS_GOOD_AS_INFINITE = 1e38  # as the upper bound of a clip


@dataclass(frozen=True)
class Meaning:
    """A Meaning says what a row of weights makes of a frame.

    Without a `transform` the row is a filter on the samples, whose result is raised to `power`. With one it sums the
    bins' magnitudes to that power. Then follows (max(sum, floor) + offset) ** exponent or, with a `gain`, so many
    times the logarithm.
    """

    framing: Framing
    transform: Transform | None = None
    power: int = 1
    floor: float = 0
    offset: float = 0
    exponent: float = 1
    gain: float | None = None

    @property
    def is_linear(self) -> bool:
        """Says whether a sum of such elements has the sum of their weights."""
        is_plain = (self.floor, self.offset, self.exponent, self.gain) == (0, 0, 1, None)
        return is_plain and (self.transform is not None or self.power == 1)


@dataclass(frozen=True, eq=False)
class Term:
    """A Term stands for a tensor. Each element is one of the rows of `weights`, applied to one of the frames."""

    meaning: Meaning
    weights: Array
    frames: Array  # counted through all signals
    rows: Array  # -1 for an element that is zero

    def changed(self, weights: Array | None = None, **meaning: object) -> "Term":
        weights = self.weights if weights is None else weights
        return replace(self, meaning=replace(self.meaning, **meaning), weights=weights)  # type: ignore[arg-type]


def follow(
    node: Parameters, terms: Mapping[int, Term], constants: Mapping[int, Array], tolerance: float
) -> list[Term] | None:
    """Returns the terms of a node's outputs, from its inputs by position, or None if it is no part of a spectrogram."""
    if len(terms) + len(constants) < len(node.in_dims) or len({term.meaning for term in terms.values()}) > 1:
        return None
    if isinstance(node, ops.MoveParameters):
        return _moved(node, terms, constants)
    result = _computed(node, terms, constants, tolerance)
    clamp = getattr(node, "activation", ops.Activation())
    if result and clamp.low > -math.inf:
        result = _floored(result, clamp.low)
    is_known = result and clamp.high >= _AS_GOOD_AS_INFINITE and np.isfinite(result.weights).all()
    return [_shaped(result, node.out_dims[0].shape)] if result and is_known else None


def _computed(
    node: Parameters, terms: Mapping[int, Term], constants: Mapping[int, Array], tolerance: float
) -> Term | None:
    term, shape = next(iter(terms.values())), node.out_dims[0].shape
    if isinstance(node, ops.ElementwiseParameters) and any(
        term.rows.size != math.prod(shape) for term in terms.values()
    ):
        return None
    if (factor := constant_factor(node, constants)) is not None:
        return _scaled(_shaped(term, shape), factor)
    number = next((float(value.flat[0]) for value in constants.values() if (value == value.flat[0]).all()), None)
    number = number if number is not None and math.isfinite(number) else None
    match node:
        case ops.SquareOpParameters():
            return _raised(term, 2)
        case ops.SqrtOpParameters():
            return _raised(term, 0.5)
        case ops.PowOpParameters() if number is not None and 1 in constants:
            return _raised(term, number)
        case ops.MatrixMulParameters() if len(terms) == 2 and type(node) is ops.MatrixMulParameters:
            return _raised(term, 2) if _are_equal(*terms.values()) else None
        case ops.SumParameters() if len(terms) == 2:
            both = _stacked(list(terms.values()))
            return _summed(both, np.array([1, node.SECOND_SIGN]), tolerance)
        case ops.SumParameters() if number is not None and (1 in constants or node.SECOND_SIGN > 0):
            return _shifted(term, number * node.SECOND_SIGN)
        case ops.SummingParameters():
            kept, reduced = node.input_axes()
            frames, rows = (
                labels.transpose(kept + reduced).reshape(-1, node.count) for labels in (term.frames, term.rows)
            )
            return _summed(replace(term, frames=frames, rows=rows), np.array(1 / node.divisor), tolerance)
        case ops.FcParameters() | ops.Conv2DParameters() if constants.keys() == {1, 2}:
            return _filtered(node, term, constants[1], constants[2])
        case ops.MaxOpParameters() if number is not None:
            return _floored(term, number)
        case ops.ReluActivationParameters():
            return term
        case ops.AbsOpParameters() if term.meaning.transform and term.meaning.gain is None:
            return term
        case ops.LogOpParameters() if term.meaning.transform and term.meaning.gain is None and term.rows.min() >= 0:
            return term.changed(gain=term.meaning.exponent, exponent=1)
    return None


def _shaped(term: Term, shape: Sequence[int]) -> Term:
    return replace(term, frames=term.frames.reshape(shape), rows=term.rows.reshape(shape))


def _are_equal(first: Term, second: Term) -> bool:
    return all(np.array_equal(getattr(first, name), getattr(second, name)) for name in ("weights", "frames", "rows"))


def _flattened(terms: Sequence[Term]) -> Term:
    """Returns one term with the elements of all, one after the other."""
    if len(terms) == 1:
        return _shaped(terms[0], [-1])
    firsts = np.cumsum([0, *(len(term.weights) for term in terms)])
    rows = [np.where(term.rows < 0, -1, term.rows + first).ravel() for term, first in zip(terms, firsts, strict=False)]
    weights = np.concatenate([term.weights for term in terms])
    return Term(
        terms[0].meaning, weights, np.concatenate([term.frames.ravel() for term in terms]), np.concatenate(rows)
    )


def _stacked(terms: Sequence[Term]) -> Term:
    """Returns [element, term] for terms of one size."""
    whole = _shaped(_flattened(terms), [len(terms), -1])
    return replace(whole, frames=whole.frames.T, rows=whole.rows.T)


def _moved(node: Parameters, terms: Mapping[int, Term], constants: Mapping[int, Array]) -> list[Term] | None:
    whole, labels, first = _flattened(list(terms.values())), {}, 1
    for index, term in terms.items():
        labels[index], first = np.arange(first, first + term.rows.size).reshape(term.rows.shape), first + term.rows.size
    if (results := moved(node, labels, constants)) is None:
        return None
    frames, rows = np.append(-1, whole.frames), np.append(-1, whole.rows)
    return [replace(whole, frames=frames[result], rows=rows[result]) for result in results]


def _one_frame(term: Term) -> Array | None:
    """Returns the frame that all the elements along the last axis belong to, if they do."""
    frames = term.frames.max(axis=-1)
    return frames if ((term.frames == frames[..., None]) | (term.rows < 0)).all() else None


def _weights_at(term: Term, rows: Array) -> Array:
    return np.asarray(term.weights[rows] * (rows >= 0)[..., None])


def _summed(term: Term, factors: Array, tolerance: float) -> Term | None:
    """Adds up the last axis of a matrix, weighted. The squares of two filters may add up to the power in a bin."""
    meaning, count = term.meaning, term.rows.shape[1]
    if (frames := _one_frame(term)) is None:
        return None
    factors = np.broadcast_to(factors, term.rows.shape)
    kinds, rows = np.unique(np.column_stack([term.rows, factors]), axis=0, return_inverse=True)
    parts, factors, rows = kinds[:, :count].astype(np.int64), kinds[:, count:], np.where(frames < 0, -1, rows.ravel())
    if len(kinds) > 2 * len(term.weights):  # then frames differ
        return None
    if meaning.is_linear and (meaning.transform is None or factors.min() >= 0):
        weights = sum(
            _weights_at(term, part) * factor[:, None] for part, factor in zip(parts.T, factors.T, strict=True)
        )
        return Term(meaning, np.asarray(weights), frames, rows)
    if meaning != Meaning(meaning.framing, power=2) or count != 2 or factors.min() < 0:
        return None
    real, imaginary = (_weights_at(term, parts) * np.sqrt(factors)[..., None]).swapaxes(0, 1)
    if (found := as_transform(real + 1j * imaginary, tolerance)) is None:
        return None
    transform, bins, gains = found
    weights = np.zeros((len(bins), transform.length // 2 + 1))
    weights[np.arange(len(bins)), bins] = gains**2
    return Term(replace(meaning, transform=transform), weights, frames, rows)


def _filtered(node: ops.FilterParameters, term: Term, weights: Array, bias: Array) -> Term | None:
    """Follows a dense layer or a pointwise convolution, which mixes the same rows of every frame."""
    weights = weights.reshape(len(weights), -1).astype(np.float64)
    if isinstance(node, ops.Conv2DParameters):
        is_pointwise = node.window_size(node.in_dims) == (1, 1) and node.groups == 1 and not any(node.padding)
        if not is_pointwise or (node.stride.h, node.stride.w) != (1, 1):
            return None
    term = _shaped(term, [-1, weights.shape[1]])
    frames, is_alike = _one_frame(term), (term.rows == term.rows[0]).all() and (bias == bias.flat[0]).all()
    if frames is None or not (is_alike and term.meaning.is_linear) or (term.meaning.transform and weights.min() < 0):
        return None
    labels = np.broadcast_arrays(frames[:, None], np.arange(len(weights)))
    return _shifted(Term(term.meaning, weights @ _weights_at(term, term.rows[0]), *labels), float(bias.flat[0]))


def _scaled(term: Term, factor: Array) -> Term | None:
    meaning, number = term.meaning, float(factor.flat[0])
    if (factor != number).any() or (meaning.is_linear and number <= 0):
        factors = np.broadcast_to(factor, term.rows.shape).reshape(-1, 1)
        return _summed(_shaped(term, [-1, 1]), factors, 0)
    if meaning.gain is not None:
        return term.changed(gain=meaning.gain * number) if number else None
    if number <= 0:
        return None
    return _with_gain(term, number ** (1 / (meaning.exponent if meaning.transform else meaning.power)))


def _with_gain(term: Term, gain: float) -> Term:
    return term.changed(term.weights * gain, floor=term.meaning.floor * gain, offset=term.meaning.offset * gain)


def _shifted(term: Term, number: float) -> Term | None:
    meaning = term.meaning
    if number == 0:
        return term
    if not meaning.transform or meaning.exponent != 1 or term.rows.min() < 0:
        return None
    if meaning.gain is not None:  # a sum after the logarithm is a product before it, within what a float holds
        return _with_gain(term, math.exp(number / meaning.gain)) if abs(number / meaning.gain) < 20 else None
    return term.changed(offset=meaning.offset + number) if number > 0 else None


def _floored(term: Term, number: float) -> Term | None:
    meaning = term.meaning
    if not meaning.transform or meaning.gain is not None:
        return None
    if number <= 0:
        return term
    floor = max(meaning.floor, number ** (1 / meaning.exponent) - meaning.offset)
    return term.changed(floor=floor) if term.rows.min() >= 0 else None


def _raised(term: Term, exponent: float) -> Term | None:
    meaning = term.meaning
    if not meaning.transform:
        return term.changed(power=2) if (meaning.power, exponent) == (1, 2) else None
    if meaning.gain is not None or not 1 / 8 <= exponent * meaning.exponent <= 8:
        return None
    exponent *= meaning.exponent
    is_bins = not meaning.offset and np.count_nonzero(term.weights, axis=1).max() <= 1
    if is_bins and (power := meaning.power * exponent) in (1, 2):
        return term.changed(term.weights**exponent, power=int(power), floor=meaning.floor**exponent, exponent=1)
    return term.changed(exponent=exponent)
