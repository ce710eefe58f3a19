"""Expansions into one node."""

from collections.abc import Sequence

import numpy as np

from nntool.graph.building import moves
from nntool.graph.building.arithmetic import elementwise
from nntool.graph.building.expansions.needs import Operand, expansion, integers, one_of
from nntool.graph.building.values import Value
from nntool.graph.dim import Dim, DimError
from nntool.graph.ops.activations import GeluActivationParameters
from nntool.graph.parameters import check_size

_SIZES = integers("integers that are not negative", least=0)


@expansion("`gelu`, which is one table in int8", x=Operand(), approximate=one_of("none", "tanh"))
def gelu(x: Value, approximate: str = "none") -> Value:
    return elementwise(GeluActivationParameters("", approximate=approximate == "tanh"), x)


@expansion("`tile`, which `defer_broadcasts` drops where it can", x=Operand(types=()), shape=_SIZES)
def broadcast_to(x: Value, shape: Sequence[int]) -> Value:
    own = moves.with_rank(x, len(shape))
    if own.rank != len(shape) or any(size not in (1, full) for size, full in zip(own.shape, shape, strict=True)):
        raise DimError(f"shape {Dim.unnamed(x.shape)} does not broadcast to {list(shape)}")
    if 0 in shape:
        return x.builder.constant(np.empty(shape, x.dtype), x.qtype)
    if own.constant is None:
        return moves.tile(own, [full // size for size, full in zip(own.shape, shape, strict=True)])
    check_size(shape)
    return x.builder.constant(np.broadcast_to(own.constant, shape), own.qtype)


@expansion("`broadcast_to` if only axes of size 1 repeat, else `tile`", x=Operand(types=()), multiples=_SIZES)
def tile(x: Value, multiples: Sequence[int]) -> Value:
    x = moves.with_rank(x, len(multiples))
    multiples = [*[1] * (x.rank - len(multiples)), *multiples]
    pairs = list(zip(x.shape, multiples, strict=True))
    shape = [size * count for size, count in pairs]
    if 0 in shape:
        return x.builder.constant(np.empty(shape, x.dtype), x.qtype)
    return broadcast_to(x, shape) if all(1 in pair for pair in pairs) else moves.tile(x, multiples)
