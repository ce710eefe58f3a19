"""Chooses among a layer's kernels, and between small weights that are packed and those that are not."""

from collections.abc import Iterator, Sequence

from nntool.graph import Parameters
from nntool.kernels.base import CKernel
from nntool.kernels.shared.vectors import has_vectors
from nntool.kernels.tensors import Tensors
from nntool.kernels.unpacking.formats import Format, format_of
from nntool.kernels.unpacking.kernel import unpackings
from nntool.tiler.kernel import Kernel, round_up
from nntool.tiler.tiling import cheapest, full_cycles, least_l1_bytes

_MOST_LOSS = 1.13  # in estimated cycles, which leaves some of 15% for their error
_MOST_LOSS_OF_ONE_USE = 1.6  # vectors wait for weights that are used once, which no count of instructions shows
_SAME_SIZE = 1.05
_CALL_BYTES = 200  # a smaller saving is not worth the code and the start of a call that unpacks
_SAME_SPEED = 1.03


def weight_format(node: Parameters, tensors: Tensors) -> Format | None:
    """Returns the narrowest format for all those of a node's int8 weights that fit in one."""
    constants = (tensors.value(node, index) for index in range(len(node.in_dims)) if tensors.is_fixed(node, index))
    small = [each for each in constants if each.dtype.name == "int8" and each.ndim > 1 and format_of(each)]
    return format_of(*small) if small else None


def best_kernel(
    candidates: Sequence[Kernel], form: Format | None, tensors: Tensors, *, is_one_use: bool = False
) -> Kernel | None:
    """Returns the cheapest candidate or, for small weights, the one with the fewest bytes that is not much slower.

    A layer that must be compact gets the fewest bytes at any price.
    """
    budget = tensors.budget
    packed = [each for kernel in candidates for each in _packed(kernel, form, tensors)] if form else []
    fitting = [kernel for kernel in (*candidates, *packed) if least_l1_bytes(kernel, budget) <= budget.l1]
    if len(fitting) < 2 or not (form or tensors.is_compact):
        return cheapest(fitting or candidates, budget)
    cycles = {kernel: full_cycles(kernel, budget) for kernel in fitting}
    if not tensors.is_compact:
        loss = _MOST_LOSS_OF_ONE_USE if is_one_use and has_vectors(budget) else _MOST_LOSS
        fitting = [kernel for kernel in fitting if cycles[kernel] <= loss * min(cycles.values())]
    least = min(map(_constant_bytes, fitting))
    most_bytes = least if tensors.is_compact else max(least * _SAME_SIZE, least + _CALL_BYTES)
    smallest = [kernel for kernel in fitting if _constant_bytes(kernel) <= most_bytes]
    # Of one kernel's packings, the first has the least scratch.
    return next(kernel for kernel in smallest if cycles[kernel] <= _SAME_SPEED * min(map(cycles.__getitem__, smallest)))


def _packed(kernel: Kernel, form: Format, tensors: Tensors) -> Iterator[Kernel]:
    """Yields the variants of a kernel in which every operand of weights that gains by it is packed."""
    if not isinstance(kernel, CKernel):
        return
    variants: Sequence[CKernel] = [kernel]
    for name in (operand.name for operand in kernel.operands if "weights" in operand.name):
        variants = list(unpackings(variants[0], name, form, tensors)) or variants
    yield from (variant for variant in variants if variant is not kernel)


def _constant_bytes(kernel: Kernel) -> int:
    return sum(round_up(operand.buffer.size) for operand in kernel.operands if operand.buffer.data is not None)
