"""Expands composite operators into primitive nodes. Each is a function of values that declares its `needs`."""

import math
import re
from collections.abc import Sequence
from numbers import Integral, Real
from typing import NamedTuple

import numpy as np

from nntool.graph import Dim, DimError
from nntool.graph.building import Value, moves
from nntool.graph.building.arithmetic import along_axis, elementwise, multiply, reduce, unrepeated
from nntool.graph.building.needs import EXPANSIONS as EXPANSIONS
from nntool.graph.building.needs import AttributeNeed, Need, TensorNeed, expansion, integers, one_of
from nntool.graph.ops import FcParameters, MatrixAddParameters, MatrixMulParameters, binary, maths
from nntool.graph.ops.activations import GeluActivationParameters
from nntool.graph.ops.filters import MatMulOpParameters
from nntool.graph.ops.layout import checked_axis
from nntool.graph.ops.reductions import GlobalAveragePoolParameters, GlobalMaxPoolParameters, GlobalSumPoolParameters
from nntool.graph.parameters import MAX_RANK, check_size

_SIZES = integers("integers that are not negative", least=0)
_IMAGES = TensorNeed(ranks=range(3, 5))
_ANY = TensorNeed()
_DATA = TensorNeed(ranks=range(1, MAX_RANK + 1))
_VECTOR = TensorNeed(ranks=range(1, 2))
_STATISTIC = TensorNeed(ranks=range(1, 2), is_constant=True)
_AXES = integers("integers")
_AXIS = AttributeNeed("an integer", lambda value: isinstance(value, Integral))
_COUNT = AttributeNeed("a positive integer", lambda value: isinstance(value, Integral) and int(value) > 0)
_EPSILON = AttributeNeed("finite and not negative", lambda x: isinstance(x, Real) and 0 <= float(x) < math.inf)
_OF_ROW_NORMS: dict[str, Need] = {"x": _DATA, "scale": _ANY, "bias": _ANY, "axes": _AXES, "epsilon": _EPSILON}
_LEAST_ROOT = 1e-18  # keeps a row of zeros from dividing by zero

_SUBSCRIPTS = r"[a-zA-Z ]*(?:\.\.\.[a-zA-Z ]*)?"
_EQUATION = re.compile(rf"{_SUBSCRIPTS}(?:,{_SUBSCRIPTS})?(?:->{_SUBSCRIPTS})?")
_ELLIPSIS = "0123456789"[:MAX_RANK]  # its axes are labelled by the last of these


@expansion("`gelu`, which is one table in int8", x=_ANY, approximate=one_of("none", "tanh"))
def gelu(x: Value, approximate: str = "none") -> Value:
    """Applies the Gaussian error linear unit, exactly or by its approximation with tanh."""
    return elementwise(GeluActivationParameters("", approximate=approximate == "tanh"), x)


@expansion("`tile`, which `defer_broadcasts` drops where it can", x=TensorNeed(types=()), shape=_SIZES)
def broadcast_to(x: Value, shape: Sequence[int]) -> Value:
    """Repeats a value along its axes of size 1, by NumPy's rules. A constant is not copied."""
    own = moves.with_rank(x, len(shape))
    if own.rank != len(shape) or any(size not in (1, full) for size, full in zip(own.shape, shape, strict=True)):
        raise DimError(f"shape {x.dim} does not broadcast to {list(shape)}")
    if 0 in shape:
        return x.builder.constant(np.empty(shape, x.dtype), x.qtype)
    if own.constant is None:
        return moves.tile(own, [full // size for size, full in zip(own.shape, shape, strict=True)])
    check_size(shape)
    return x.builder.constant(np.broadcast_to(own.constant, shape), own.qtype)


@expansion("`broadcast_to` if only axes of size 1 repeat, else `tile`", x=TensorNeed(types=()), multiples=_SIZES)
def tile(x: Value, multiples: Sequence[int]) -> Value:
    """Repeats a value by NumPy's rules."""
    x = moves.with_rank(x, len(multiples))
    multiples = [*[1] * (x.rank - len(multiples)), *multiples]
    pairs = list(zip(x.shape, multiples, strict=True))
    shape = [size * count for size, count in pairs]
    if 0 in shape:
        return x.builder.constant(np.empty(shape, x.dtype), x.qtype)
    return broadcast_to(x, shape) if all(1 in pair for pair in pairs) else moves.tile(x, multiples)


@expansion("`linear` if either is one constant matrix, else `matmul`", a=_DATA, b=_DATA, bias=_VECTOR)
def matmul(a: Value, b: Value, bias: Value | None = None) -> Value:
    """Multiplies matrices by NumPy's rules, and adds a `bias` that has a value for each column.

    A product with a constant matrix is a dense layer, which has per-channel weights and the fast kernel.
    """
    left, right = moves.with_rank(a, 2), moves.expand_dims(b, [1] if b.rank == 1 else [])
    if left.shape[-1] != right.shape[-2]:
        shapes = f"{a.dim} and {b.dim}"
        raise DimError(f"shapes {shapes} cannot be multiplied: {left.shape[-1]} columns meet {right.shape[-2]} rows")
    if bias and bias.size != right.shape[-1]:
        raise DimError(f"{right.shape[-1]} columns have {bias.size} biases")
    batch = Dim.broadcast([Dim.unnamed(factor.shape[:-2]) for factor in (left, right)]).shape
    shape = [*batch, left.shape[-2], right.shape[-1]]
    left, right = (unrepeated(factor, range(factor.rank - 2)) for factor in (left, right))
    if _is_weights(right):
        own = bias if bias and bias.constant is not None else None
        result, bias = _dense(left, _swapped(right), own), None if own else bias
    elif _is_weights(left):
        result = _swapped(_dense(_swapped(right), left, None))
    elif bias and bias.constant is not None and right.rank == 2:  # the bias joins the sums before they are rounded
        result, bias = along_axis(FcParameters("", keep_dims=True), left, -1, _swapped(right), bias), None
    else:
        flips = _is_stored_swapped(left), _is_stored_swapped(right)
        factors = (_swapped(factor) if flip else factor for factor, flip in zip((left, right), flips, strict=True))
        (result,) = a.builder.add(MatMulOpParameters("", transposed=flips), *factors)
    if bias:
        result = elementwise(MatrixAddParameters(""), result, bias)
    return moves.squeeze(broadcast_to(result, shape), [axis for axis, factor in ((-2, a), (-1, b)) if factor.rank == 1])


@expansion(
    "`matmul`, for one group and a window that is one pixel or the whole image",
    x=_IMAGES,
    weights=_IMAGES,
    bias=_VECTOR,
)
def convolution_as_product(x: Value, weights: Value, bias: Value | None = None) -> Value:
    """Convolves channels-last images with weights, output channel first, that need not be constant."""
    window = weights.shape[1:-1]
    is_pixel = math.prod(window) == 1
    if x.rank != weights.rank or x.shape[-1] != weights.shape[-1] or not (is_pixel or window == x.shape[1:-1]):
        shapes = f"weights of shape {weights.dim} on {x.dim}"
        raise DimError(f"{shapes} cover neither one pixel nor the whole image")
    filters = moves.reshape(weights, [weights.shape[0], -1])
    rows = x if is_pixel else moves.reshape(x, [x.shape[0], *[1] * len(window), -1])
    return matmul(rows, _swapped(filters), bias)


def _is_weights(x: Value) -> bool:
    return x.constant is not None and math.prod(x.shape[:-2]) == 1


def _swapped(x: Value) -> Value:
    return moves.transpose(x, [*range(x.rank - 2), -1, -2])


def _is_stored_swapped(x: Value) -> bool:
    return not x.is_in_order and _swapped(x).is_in_order


def _dense(x: Value, weights: Value, bias: Value | None) -> Value:
    """Adds a dense layer. A transpose among the values of a row is done to the weights instead."""
    x, places = moves.last_axis_as_stored(x)
    matrix = x.builder.constant(np.asarray(weights.constant).reshape(weights.shape[-2:])[:, places])
    bias = bias or x.builder.constant(np.zeros(matrix.shape[0], np.float32))
    return along_axis(FcParameters("", keep_dims=True), x, -1, matrix, bias)


@expansion("A division by the largest magnitude, a mean of squares, `rsqrt` and products", **_OF_ROW_NORMS)
def rms_norm(
    x: Value, scale: Value | None = None, bias: Value | None = None, axes: Sequence[int] = (-1,), epsilon: float = 1e-5
) -> Value:
    """Divides by the root of the mean of squares over `axes`, then applies any scale and bias.

    Rows of different loudness have squares that no 8-bit scale can hold, so each row is first brought to ±1. The
    divisor's own rounding cancels, since the mean of squares is taken after the division.
    """
    root = max(math.sqrt(epsilon), _LEAST_ROOT)
    peak = reduce(GlobalMaxPoolParameters, elementwise(maths.AbsOpParameters(""), x), axes, keepdims=True)
    peak = elementwise(MatrixAddParameters(""), peak, root)
    unit, floor = (elementwise(binary.MatrixDivParameters(""), term, peak) for term in (x, root))
    power = reduce(GlobalAveragePoolParameters, multiply(unit, unit), axes, keepdims=True)
    power = elementwise(MatrixAddParameters(""), power, multiply(floor, floor))
    return _affine(multiply(unit, elementwise(maths.RSqrtOpParameters(""), power)), scale, bias)


@expansion("A mean, `sub` and `rms_norm`", **_OF_ROW_NORMS)
def layer_norm(
    x: Value, scale: Value | None = None, bias: Value | None = None, axes: Sequence[int] = (-1,), epsilon: float = 1e-5
) -> Value:
    """Brings the mean over `axes` to 0 and the variance to 1, then applies any scale and bias."""
    mean = reduce(GlobalAveragePoolParameters, x, axes, keepdims=True)
    return rms_norm(elementwise(binary.MatrixSubParameters(""), x, mean), scale, bias, axes, epsilon)


@expansion(
    "`layer_norm` of each group of channels in each sample",
    x=TensorNeed(ranks=range(2, MAX_RANK)), scale=_VECTOR, bias=_VECTOR, groups=_COUNT, axis=_AXIS, epsilon=_EPSILON,
)  # fmt: skip
def group_norm(
    x: Value,
    scale: Value | None = None,
    bias: Value | None = None,
    *,
    groups: int,
    axis: int = -1,
    epsilon: float = 1e-5,
) -> Value:
    """Normalizes each group of channels in each sample. `axis` holds the channels, and the first axis the samples."""
    axis = checked_axis(axis, x.rank)
    if axis == 0 or x.shape[axis] % groups:
        raise DimError(f"axis {axis} of shape {x.dim} does not hold {groups} equal groups of channels")
    grouped = moves.reshape(x, [*x.shape[:axis], groups, -1, *x.shape[axis + 1 :]])
    axes = [other for other in range(1, grouped.rank) if other != axis]
    normal = moves.reshape(layer_norm(grouped, axes=axes, epsilon=epsilon), x.shape)
    return _affine(normal, *(vector and _per_channel(vector, x, axis) for vector in (scale, bias)))


@expansion(
    "`group_norm` with a group for each channel",
    x=TensorNeed(ranks=range(3, MAX_RANK)), scale=_VECTOR, bias=_VECTOR, axis=_AXIS, epsilon=_EPSILON,
)  # fmt: skip
def instance_norm(
    x: Value, scale: Value | None = None, bias: Value | None = None, axis: int = -1, epsilon: float = 1e-5
) -> Value:
    """Normalizes each channel of each sample. `axis` holds the channels."""
    return group_norm(x, scale, bias, groups=x.shape[checked_axis(axis, x.rank)], axis=axis, epsilon=epsilon)


@expansion(
    "`mul` and `add`, which the quantizer folds into a convolution or dense layer beside them",
    x=_DATA, scale=_VECTOR, bias=_VECTOR, mean=_STATISTIC, variance=_STATISTIC, axis=_AXIS, epsilon=_EPSILON,
)  # fmt: skip
def batch_norm(
    x: Value,
    scale: Value | None = None,
    bias: Value | None = None,
    *,
    mean: Value,
    variance: Value,
    axis: int = -1,
    epsilon: float = 1e-5,
) -> Value:
    """Normalizes by stored statistics, as in inference. `axis` holds the channels."""
    axis = checked_axis(axis, x.rank)
    spread = elementwise(MatrixAddParameters(""), _per_channel(variance, x, axis), epsilon)
    if not np.all(np.asarray(spread.constant) > 0):
        raise DimError("each variance plus epsilon must be positive")
    factor = elementwise(maths.RSqrtOpParameters(""), spread)
    factor = multiply(factor, _per_channel(scale, x, axis)) if scale else factor
    shift = multiply(_per_channel(mean, x, axis), factor)
    offset = _per_channel(bias, x, axis) if bias else 0.0
    return _affine(x, factor, elementwise(binary.MatrixSubParameters(""), offset, shift))


def _per_channel(vector: Value, x: Value, axis: int) -> Value:
    if vector.size != x.shape[axis]:
        raise DimError(f"{vector.size} values do not fit the {x.shape[axis]} channels of shape {x.dim}")
    return moves.expand_dims(vector, range(1, x.rank - axis))


def _affine(x: Value, scale: Value | None, bias: Value | None) -> Value:
    for kind, operand, neutral in ((MatrixMulParameters, scale, 1), (MatrixAddParameters, bias, 0)):
        if operand is None:
            continue
        if tuple(Dim.broadcast([x.dim, operand.dim]).shape) != x.shape:
            raise DimError(f"a scale or bias of shape {operand.dim} does not fit {x.dim}")
        if operand.constant is None or np.any(operand.constant != neutral):
            x = elementwise(kind(""), x, operand)
    return x


class _Term(NamedTuple):
    """A _Term is an operand of an Einstein sum, with a letter for each axis."""

    value: Value
    labels: str

    def arranged(self, *groups: Sequence[str]) -> Value:
        """Returns the value with one axis for each group of labels. Labels that the term lacks count as size 1."""
        axes = [[self.labels.index(label) for label in group if label in self.labels] for group in groups]
        moved = moves.transpose(self.value, [axis for group in axes for axis in group])
        return moves.reshape(moved, [math.prod(self.value.shape[axis] for axis in group) for group in axes])

    @property
    def stored_labels(self) -> str:
        return "".join(moves.permuted(self.labels, self.value.order))


@expansion(
    "Slices for diagonals, sums, transposes, reshapes, and `matmul` or `mul`",
    equation=AttributeNeed(
        "letters and `...` for one or two operands, with an optional `->` and output",
        lambda text: isinstance(text, str) and bool(_EQUATION.fullmatch(text)),
    ),
    operands=_ANY,
)
def einsum(equation: str, *operands: Value) -> Value:
    """Computes an Einstein sum of one or two operands, by NumPy's rules."""
    inputs, output = _labels(equation, [operand.rank for operand in operands])
    given = list(map(_Term, operands, inputs))
    sizes = _sizes(given)
    terms = [_distinct(term) for term in given]
    terms = [_summed(term, output + "".join(other.labels for other in terms if other is not term)) for term in terms]
    return (_contracted(terms[0], terms[1], output, sizes) if len(terms) == 2 else terms[0]).arranged(*output)


def _labels(equation: str, ranks: Sequence[int]) -> tuple[list[str], str]:
    """Returns the labels of each operand's axes, and of the output's."""
    left, arrow, output = equation.replace(" ", "").partition("->")
    terms, inputs, spare = left.split(","), [], 0
    if len(terms) != len(ranks):
        raise DimError(f"{equation!r} is for {len(terms)} operand(s), not {len(ranks)}")
    for term, rank in zip(terms, ranks, strict=True):
        count = rank - len(term.replace("...", ""))
        if count < 0 or (count and "..." not in term):
            raise DimError(f"the subscripts {term!r} do not fit an operand with {rank} axes")
        inputs.append(term.replace("...", _ELLIPSIS[MAX_RANK - count :]))
        spare = max(spare, count)
    if not arrow:
        output = "..." + "".join(sorted(label for label in left if label.isalpha() and left.count(label) == 1))
    if spare and "..." not in output:
        raise DimError(f"the output of {equation!r} needs `...` for the {spare} axes that have no letter")
    for label in filter(str.isalpha, output):
        if label not in left or output.count(label) > 1:
            raise DimError(f"the output's {label!r} must appear once there, and in an operand of {equation!r}")
    output = output.replace("...", _ELLIPSIS[MAX_RANK - spare :])
    if len(output) > MAX_RANK:
        raise DimError(f"the result of {equation!r} has {len(output)} axes; the limit is {MAX_RANK}")
    return inputs, output


def _sizes(terms: Sequence[_Term]) -> dict[str, int]:
    """Returns each label's size. A size of 1 broadcasts between operands, but not within one."""
    sizes: dict[str, int] = {}
    for value, labels in terms:
        for label, size in zip(labels, value.shape, strict=True):
            known = sizes.get(label, 1)
            if size != value.shape[labels.index(label)] or len({size, known} - {1}) > 1:
                shapes = " and ".join(str(term.value.dim) for term in terms)
                raise DimError(f"{label if label.isalpha() else '...'!r} has sizes that differ in {shapes}")
            sizes[label] = max(size, known)
    return sizes


def _distinct(term: _Term) -> _Term:
    """Drops the axes of size 1, and takes the diagonal of those that share a label."""
    labels = "".join(label for label, size in zip(term.labels, term.value.shape, strict=True) if size != 1)
    value = moves.squeeze(term.value)
    while repeated := next((label for label in labels if labels.count(label) > 1), None):
        first, second = labels.index(repeated), labels.rindex(repeated)
        others = [axis for axis in range(value.rank) if axis not in (first, second)]
        pairs = moves.transpose(value, [*others[:first], first, second, *others[first:]])
        merged = moves.reshape(pairs, [*pairs.shape[:first], -1, *pairs.shape[first + 2 :]])
        value = moves.slice_axis(merged, first, slice(None, None, value.shape[first] + 1))
        labels = labels[:second] + labels[second + 1 :]
    return _Term(value, labels)


def _summed(term: _Term, wanted: str) -> _Term:
    axes = [axis for axis, label in enumerate(term.labels) if label not in wanted]
    kept = "".join(label for label in term.labels if label in wanted)
    return _Term(reduce(GlobalSumPoolParameters, term.value, axes), kept)


def _contracted(a: _Term, b: _Term, output: str, sizes: dict[str, int]) -> _Term:
    """Multiplies two terms. Labels are grouped in the order in which they are stored, which spares transposes."""
    if a.value.constant is not None:
        a, b = b, a
    batch = [label for label in a.stored_labels if label in b.labels and label in output]
    depth = [label for label in a.stored_labels if label not in output]
    rows = [label for label in a.stored_labels if label not in b.labels]
    columns = [label for label in b.stored_labels if label not in a.labels]
    if not depth:
        return _Term(multiply(a.arranged(*output), b.arranged(*output)), output)
    product = matmul(a.arranged(batch, rows, depth), b.arranged(batch, depth, columns))
    labels = "".join(batch + rows + columns)
    return _Term(moves.reshape(product, [sizes[label] for label in labels]), labels)
