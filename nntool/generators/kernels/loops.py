"""The inner loops that several kernels call."""

from nntool.generators.kernels.base import Assembly, InnerLoop

SUM_LANES = InnerLoop("sum", "sum_lanes", Assembly("lanes.inc", "nn_define_sum_lanes"))


def dot(field: str = "dot") -> InnerLoop:
    return InnerLoop(field, "dot", Assembly("dense.inc", "nn_define_dot"))


def top_byte(type_name: str) -> InnerLoop:
    return InnerLoop("top", f"top_{type_name}", Assembly("top_byte.inc", f"nn_define_top_{type_name}"))
