"""Defines a filter's work apart from its operator, and the registry of the kernels that offer to do it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

import numpy as np

from nntool.graph import Array
from nntool.graph.fixed_point import wrap_int32
from nntool.graph.ops import FilterParameters
from nntool.graph.ops.filters import Rounding
from nntool.kernels.base import Microkernel
from nntool.kernels.shared.windows import Window
from nntool.kernels.tensors import Tensors
from nntool.quantization.ramp import requantize_by_ramp
from nntool.quantization.requantization import Requantization, requantize
from nntool.tiler.kernel import WORD, Kernel, Operand, round_up


@dataclass(frozen=True)
class Filter:
    """A Filter is a window of weights that slides over an image: a convolution, a depthwise filter or a dense layer."""

    node: FilterParameters  # has the types and the rounding
    window: Window
    weights: Array  # as stored: [output channel, tap row, tap column, input channel of its group]
    bias: Array  # as stored
    groups: int = 1
    _requantizations: dict[frozenset[str], Requantization | None] = field(default_factory=dict)  # by the forms

    @property
    def is_int8(self) -> bool:
        return self.node.out_qs[0].dtype == np.int8

    @property
    def is_depthwise(self) -> bool:
        return self.depth == self.channels == 1

    @property
    def rounds_in_double(self) -> bool:
        """Tells whether LiteRT rescales the sums in float64, as it does those of a dense layer."""
        return self.node.rounding is Rounding.DOUBLE

    @property
    def channels(self) -> int:
        """Returns the channels of one group's output."""
        return len(self.weights) // self.groups

    @property
    def depth(self) -> int:
        """Returns the channels of one group's input."""
        return int(self.weights.shape[3])

    def true_weights(self) -> Array:
        """Returns int8 weights less their zero point."""
        return self.weights.astype(np.int16) - np.int16(self.node.weight_zero_point)

    def padding(self, count: int) -> Array:
        """Returns at least `count` copies of the input's zero point, in whole words."""
        return np.full(round_up(count), self.node.in_qs[0].tensor_zero_point, np.int8)

    def depthwise_operands(self, tensors: Tensors, records: Array, channels_per_record: int) -> list[Operand]:
        """Returns the input, output, weights and padding of an int8 depthwise filter, along the axis "channel"."""
        return [
            self.window.input(tensors.input(self.node), channel=self.groups),
            self.window.output(tensors.output(self.node), channel=self.groups),
            tensors.table(self.node, "weights", records, ("channel", channels_per_record)),
            tensors.table(self.node, "padding", self.padding(self.groups).reshape(-1, WORD), ("channel", WORD)),
        ]

    def folded_bias(self) -> Array:
        """Returns the bias for an int8 kernel that multiplies inputs as they are stored."""
        return wrap_int32(self.bias - (0 if self.node.zero_point_folded else self.node.zero_point_share(self.weights)))

    def plain_bias(self) -> Array:
        """Returns the bias for a kernel that takes the zero point from each input."""
        if not self.node.zero_point_folded:
            return self.bias
        return wrap_int32(self.bias + self.node.zero_point_share(self.weights))

    def requantization(self, microkernel: Microkernel) -> Requantization | None:
        """Returns the cheapest exact form that an int8 microkernel has, or None if it has none."""
        if (forms := frozenset(microkernel.forms)) not in self._requantizations:
            sums = self.node, self.true_weights(), self.folded_bias()
            ramp = requantize_by_ramp(*sums) if "ramp" in forms else None
            self._requantizations[forms] = ramp or requantize(*sums, forms)
        return self._requantizations[forms]


Offer = Callable[[Filter, Tensors], Iterable[Kernel]]
OFFERS: list[Offer] = []


def offers(offer: Offer) -> Offer:
    """Marks a function that yields a kernel's candidates for a filter: none, if the kernel cannot do its work."""
    OFFERS.append(offer)
    return offer
