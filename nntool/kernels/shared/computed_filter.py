"""Describes a filter whose weights or biases are computed at run time, so that no kernel can have them packed."""

import copy
from collections.abc import Collection
from dataclasses import dataclass
from typing import cast

import numpy as np

from nntool.graph import Dim
from nntool.graph.ops.filters import FilterParameters, ProductParameters
from nntool.kernels.base import Fields
from nntool.kernels.shared.windows import Window
from nntool.kernels.tensors import Tensors
from nntool.quantization.requantization import LINE, Requantization, requantize, requantize_by_scaling
from nntool.tiler.kernel import Buffer, Operand, dense_operand

_SPANNING_WEIGHT = 513  # its products with int8 span those of any two int8 values less their zero points


@dataclass(frozen=True)
class ComputedFilter:
    """A ComputedFilter is a convolution whose `weights` are a tensor of [group, channel, *taps, depth]."""

    node: FilterParameters
    window: Window
    weights: Buffer
    tensors: Tensors
    groups: int = 1

    @property
    def channels(self) -> int:
        """Returns the output channels of each group."""
        return self.node.in_dims[1][0] // self.groups

    @property
    def depth(self) -> int:
        """Returns the input channels of each group."""
        return self.node.in_dims[1].shape[-1]

    @property
    def is_int8_with_one_scale(self) -> bool:
        return self.node.out_qs[0].dtype == np.int8 and not self.node.in_qs[1].is_per_channel

    @property
    def largest_bias(self) -> int:
        if not self.tensors.is_fixed(self.node, 2):
            return 2**31
        return int(np.abs(self.tensors.value(self.node, 2).astype(np.int64)).max())

    def biases(self) -> Operand:
        """Returns the biases as the node reads them."""
        buffer, item = self.tensors.input(self.node, 2), self.node.in_qs[2].dtype.itemsize
        return dense_operand("biases", buffer, item, group=self.groups, channel=self.channels)


def requantize_any_sum(
    node: ProductParameters, products: int, largest_bias: int, forms: Collection[str] | None
) -> Requantization | None:
    """Returns one requantization that is exact for any sum of so many int8 products and a bias.

    It has the cheapest of the `forms`, or without them a multiplier and a shift.
    """
    channel = cast(FilterParameters, copy.copy(node))  # a filter of one channel, which can reach each of the sums
    channel.out_dims = [Dim.unnamed([1])]
    spanning = channel, np.array([[_SPANNING_WEIGHT * products - (-largest_bias // 127)]]), np.zeros(1, np.int64)
    return requantize_by_scaling(*spanning) if forms is None else requantize(*spanning, forms)


def shared_constants(requantization: Requantization) -> Fields:
    """Returns the nn_shared_constants of requantize.h."""
    record = requantization.constants[0]
    constants: Fields = dict(zip(record.dtype.names, record.tolist(), strict=True))
    if "span" not in constants:
        return {"scaling": constants}
    return {"bent": {"line": {name: constants.pop(name) for name in LINE.names or ()}, **constants}}
