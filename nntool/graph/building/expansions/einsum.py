"""Einstein sums of one or two operands, by NumPy's rules."""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

from nntool.graph.building import moves
from nntool.graph.building.arithmetic import elementwise, reduce
from nntool.graph.building.expansions.needs import Attribute, Operand, expansion
from nntool.graph.building.expansions.products import matmul
from nntool.graph.building.values import Value
from nntool.graph.dim import Dim, DimError
from nntool.graph.ops import MatrixMulParameters
from nntool.graph.ops.reductions import GlobalSumPoolParameters
from nntool.graph.parameters import MAX_RANK

_SUBSCRIPTS = r"[a-zA-Z ]*(?:\.\.\.[a-zA-Z ]*)?"
_EQUATION = re.compile(rf"{_SUBSCRIPTS}(?:,{_SUBSCRIPTS})?(?:->{_SUBSCRIPTS})?")
_ELLIPSIS = "0123456789"[:MAX_RANK]  # its axes are labelled by the last of these


class _Term(NamedTuple):
    """A value with a letter for each axis."""

    value: Value
    labels: str

    def arranged(self, *groups: Sequence[str]) -> Value:
        """With one axis for each group of labels. Labels that the term lacks count as size 1."""
        axes = [[self.labels.index(label) for label in group if label in self.labels] for group in groups]
        moved = moves.transpose(self.value, [axis for group in axes for axis in group])
        return moves.reshape(moved, [math.prod(self.value.shape[axis] for axis in group) for group in axes])

    @property
    def stored_labels(self) -> str:
        return "".join(moves.permuted(self.labels, self.value.order))


@expansion(
    "Slices for diagonals, sums, transposes, reshapes, and `matmul` or `mul`",
    equation=Attribute(
        "letters and `...` for one or two operands, with an optional `->` and output",
        lambda text: isinstance(text, str) and bool(_EQUATION.fullmatch(text)),
    ),
    operands=Operand(),
)
def einsum(equation: str, *operands: Value) -> Value:
    inputs, output = _labels(equation, [each.rank for each in operands])
    given = list(map(_Term, operands, inputs))
    sizes = _sizes(given)
    terms = [_distinct(term) for term in given]
    terms = [_summed(term, output + "".join(other.labels for other in terms if other is not term)) for term in terms]
    return (_product(terms[0], terms[1], output, sizes) if len(terms) == 2 else terms[0]).arranged(*output)


def _labels(equation: str, ranks: Sequence[int]) -> tuple[list[str], str]:
    """Those of each operand's axes, and of the output's."""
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
    """A size of 1 broadcasts between operands, but not within one."""
    sizes: dict[str, int] = {}
    for value, labels in terms:
        for label, size in zip(labels, value.shape, strict=True):
            known = sizes.get(label, 1)
            if size != value.shape[labels.index(label)] or len({size, known} - {1}) > 1:
                shapes = " and ".join(str(Dim.unnamed(term.value.shape)) for term in terms)
                raise DimError(f"{label if label.isalpha() else '...'!r} has sizes that differ in {shapes}")
            sizes[label] = max(size, known)
    return sizes


def _distinct(term: _Term) -> _Term:
    """Without axes of size 1, and with the diagonal of those that share a label."""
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


def _product(a: _Term, b: _Term, output: str, sizes: dict[str, int]) -> _Term:
    """Labels are grouped in the order in which they are stored, which spares transposes."""
    if a.value.constant is not None:
        a, b = b, a
    batch = [label for label in a.stored_labels if label in b.labels and label in output]
    depth = [label for label in a.stored_labels if label not in output]
    rows = [label for label in a.stored_labels if label not in b.labels]
    columns = [label for label in b.stored_labels if label not in a.labels]
    if not depth:
        return _Term(elementwise(MatrixMulParameters(""), a.arranged(*output), b.arranged(*output)), output)
    product = matmul(a.arranged(batch, rows, depth), b.arranged(batch, depth, columns))
    labels = "".join(batch + rows + columns)
    return _Term(moves.reshape(product, [sizes[label] for label in labels]), labels)
