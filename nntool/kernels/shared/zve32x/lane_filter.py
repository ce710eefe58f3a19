"""Chooses how a filter for vectors requantizes, and packs its blocks of weights. See lane_filter.h."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from nntool.graph import Array
from nntool.graph.fixed_point import INT32_MAX, reduce_multiplier, wrap_int32
from nntool.graph.ops import FilterParameters
from nntool.graph.ops.filters import Rounding
from nntool.kernels.base import Fields, Symbol
from nntool.kernels.direct.kernel import channel_records
from nntool.kernels.shared.filter import Filter
from nntool.kernels.shared.packing import join_records
from nntool.quantization.requantization import stand_in_multipliers
from nntool.tiler.kernel import Sizes, ceil_div, round_up
from nntool.tiler.plan import Call

BLOCK_LANES = 64
LANES_SHARED = 16
REGISTER_LANES = 4  # sums in one register of the shortest vectors, for which estimates are made
_RECORD_INSTRUCTIONS = 75  # for an output that scalar code finishes


@dataclass(frozen=True)
class LaneScaling:
    """A LaneScaling is the way from a filter's sums to its outputs, and each channel's constants for it."""

    node: FilterParameters
    product: str | None  # as in nn_product; None where the channels have records
    constants: tuple[Array, ...]  # a block has each in turn, for all its channels
    shared: tuple[int, int] = (0, 0)  # the multiplier and the shift, if all channels have the same

    @classmethod
    def of(cls, layer: Filter, bias: Array) -> "LaneScaling":
        """Returns the short form where it is exact for every channel, and otherwise records."""
        node = layer.node
        multipliers, exponents = node.multipliers()
        shifts = np.where(multipliers == 0, 1, -exponents)
        short: Array | None = multipliers
        is_too_long = node.has_long_sums and largest_sums(layer, bias).max() > INT32_MAX
        if shifts.min() < 1 or is_too_long or node.rounding is Rounding.FLOOR:
            short = None
        elif node.rounding is Rounding.REDUCED:
            short = reduce_multiplier(multipliers) << 16
        elif node.rounding is Rounding.DOUBLE:
            largest = largest_sums(layer, bias)
            short = stand_in_multipliers(node, multipliers, shifts, largest) if layer.is_int8 else None
        if short is None:
            return cls(node, None, (channel_records(node, bias),))
        has_negatives = node.output_range()[0] < node.out_qs[0].tensor_zero_point
        product = "DOWN" if node.rounding is not Rounding.TWICE else "AWAY" if has_negatives else "UP"
        biases = wrap_int32(bias).astype("<i4")
        if np.ptp(short) == np.ptp(shifts) == 0:
            return cls(node, product, (biases,), (int(short[0]), int(shifts[0])))
        return cls(node, product, (biases, short.astype("<i4"), shifts.astype("<i2")))

    @property
    def item(self) -> int:
        """Returns the bytes of an input or an output."""
        return int(self.node.out_qs[0].dtype.itemsize)

    @property
    def clamps(self) -> bool:
        return tuple(self.node.output_range()) != tuple(self.node.out_qs[0].limits)

    def kind(self, *, has_offset: bool) -> str:
        """Returns the name under which a microkernel for these sums is compiled, as in NN_EACH_KIND."""
        if self.product is None:
            return f"{self.node.out_qs[0].dtype.name}_records"
        return "offset" if has_offset else self.node.out_qs[0].dtype.name

    def fields(self) -> Fields:
        """Returns the nn_lane_scaling."""
        node = self.node
        low, high = map(int, node.output_range())
        fields: Fields = {"zero_point": node.out_qs[0].tensor_zero_point, "low": low, "high": high}
        if self.product is None:
            return fields | {"rounding": Symbol(f"NN_{node.rounding.name}"), "has_long_sums": node.has_long_sums}
        return fields | {"clamps": self.clamps, "product": Symbol(f"NN_PRODUCT_{self.product}")}

    def weights_fields(self, call: Call, block: int, zero_point: int, copies: int = 1) -> Fields:
        """Returns the nn_lane_weights of a tile, whose blocks have so many copies of each channel."""
        return {
            "data": call.views["weights"],
            "channels": call.spans["channel"].length * copies,
            "block": block,
            "channel_bytes": call.kernel.operand("weights").item // copies,
            "zero_point": zero_point,
            **dict(zip(("multiplier", "shift"), self.shared, strict=True)),
        }

    def instructions(self, lanes: Sizes) -> Sizes:
        """Estimates the instructions that start and finish one vector of sums."""
        if self.product is not None:
            return 8 + 2 * (self.product == "AWAY") + 2 * self.clamps
        if self.item == 1 and self.node.rounding is Rounding.TWICE:
            return 50 + 35 * ceil_div(lanes, 4 * REGISTER_LANES)
        return 50 + _RECORD_INSTRUCTIONS * lanes

    def pack(self, weights: Array, channels: Array, block: int) -> Array:
        """Returns the blocks of each row of `channels`, which are indexes of the `weights`' rows.

        The result is [row, channel, byte], but only a whole block's bytes belong to its channels.
        """
        blocks = []
        for first in range(0, channels.shape[1], block):
            own = channels[:, first : first + block]
            data = join_records(1, *(values[own] for values in self.constants), weights[own].swapaxes(1, 2))
            size = own.shape[1] * round_up(data.shape[1] // own.shape[1])
            blocks.append(np.pad(data, [(0, 0), (0, size - data.shape[1])]).reshape(*own.shape, -1))
        return np.concatenate(blocks, axis=1)


def largest_sums(layer: Filter, bias: Array | int = 0) -> Array:
    """Returns a bound on the magnitude of each channel's sum, whether or not inputs keep their zero point."""
    gains = np.abs(layer.true_weights()).reshape(len(layer.weights), -1).sum(axis=1, dtype=np.int64)
    return np.asarray(gains * (255.0 if layer.is_int8 else 32768.0) + np.abs(np.asarray(bias, np.float64)))


def strips(channels: Sizes) -> Mapping[int, Sizes]:
    """Returns how many strips NN_DEFINE_STRIPS makes of some channels, by the registers that their sums take."""
    registers = ceil_div(channels, REGISTER_LANES)
    rest = np.where(registers % 8 == 7, 0, registers % 8)
    return {8: (registers + 1) // 8, 4: 1 * (rest >= 3), 2: 1 * (rest % 4 == 2), 1: 1 * (rest % 4 == 1)}
