"""A filter's work, apart from the operator that it comes from."""

from dataclasses import dataclass

import numpy as np

from nntool.graph import Array
from nntool.graph.fixed_point import wrap_int32
from nntool.graph.ops import FilterParameters
from nntool.tiler.access import round_up
from nntool.tiler.primitives.windows import Window


@dataclass(frozen=True)
class Filtering:
    node: FilterParameters  # has the types and the rounding
    window: Window
    weights: Array  # as stored: [output channel, tap row, tap column, input channel of its group]
    bias: Array  # as stored
    groups: int = 1

    @property
    def channels(self) -> int:
        """Of one group's output."""
        return len(self.weights) // self.groups

    @property
    def depth(self) -> int:
        """The channels of one group's input."""
        return int(self.weights.shape[3])

    def true_weights(self) -> Array:
        """int8 weights less their zero point."""
        return self.weights.astype(np.int16) - np.int16(self.node.weight_zero_point)

    def padding(self, count: int) -> Array:
        """At least so many of the input's zero point, in whole words."""
        return np.full(round_up(count), self.node.in_qs[0].tensor_zero_point, np.int8)

    def folded_bias(self) -> Array:
        """The bias of an int8 kernel that multiplies inputs as they are stored."""
        return wrap_int32(self.bias - (0 if self.node.zero_point_folded else self.node.zero_point_share(self.weights)))

    def plain_bias(self) -> Array:
        """The bias of a kernel that takes the zero point from each input."""
        if not self.node.zero_point_folded:
            return self.bias
        return wrap_int32(self.bias + self.node.zero_point_share(self.weights))
