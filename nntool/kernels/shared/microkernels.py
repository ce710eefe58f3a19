"""Defines the microkernels that several kernels call, and the forms in which microkernels requantize."""

from typing import NamedTuple

from nntool.graph.ops.base import OperatorParameters
from nntool.kernels.base import XPULP, Microkernel, microkernels
from nntool.kernels.shared.vectors import vector_row

# The cycles for one output, in each form of requantize.h. A bent line pays only where the high product is slow.
XPULP_FORMS = {"line": 5, "bent": 8, "high": 12, "full": 22}
# These are for a loop that stores neighbouring channels together. See xpulp/block.inc.
XPULP_WORD_FORMS = XPULP_FORMS | {"centered": 4, "centered_bent": 6, "high_once": 10}
# These are for a loop that takes one channel at a time, and count the bias too. See ramp.h.
XPULP_CHANNEL_FORMS = {form: cycles + 1 for form, cycles in XPULP_FORMS.items()} | {"ramp": 5}
PORTABLE_FORMS = {"line": 10, "high": 15, "full": 26}
HIGH_SHIFTS = range(-29, 0)  # those that the form NN_HIGH can take. It stores 1 - shift

SUM_LANES = microkernels(  # a round is a pixel
    Microkernel("sum_lanes", 11, channels=4),
    Microkernel("sum_lanes", 6, XPULP, "xpulp/lanes.inc", "nn_define_sum_lanes", channels=4),
)
SUM_BYTES = microkernels(  # a round is a byte
    Microkernel("sum_bytes", 2.6), Microkernel("sum_bytes", 0.5, XPULP, "xpulp/byte_sum.inc", "nn_define_sum_bytes")
)
TOP_BYTE = microkernels(  # a round is a byte
    Microkernel("top_{type}", 3),
    Microkernel("top_{type}", 1, XPULP, "xpulp/top_byte.inc", "nn_define_top_{type}"),
    vector_row("top_{type}", 0.15, "vector_top_byte.h"),
)


class Scaling(NamedTuple):
    """A Scaling is the nn_scaling of requantize.h: the way from a sum to an int8 output."""

    multiplier: int
    shift: int
    zero_point: int
    low: int
    high: int

    @classmethod
    def of(cls, node: OperatorParameters, multiplier: int, shift: int) -> "Scaling":
        low, high = map(int, node.output_range())
        return cls(multiplier, shift, node.out_qs[0].tensor_zero_point, low, high)
