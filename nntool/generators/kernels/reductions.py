"""The arguments of the reduction and softmax kernels."""

from nntool.generators.c_syntax import Field
from nntool.generators.kernels.base import (
    KernelCall,
    describes,
    length_fields,
    reduction_fields,
    stride_of,
)
from nntool.tiler.plan import Call
from nntool.tiler.primitives.reduce import Mean
from nntool.tiler.primitives.softmax import Rows


@describes
def _mean(primitive: Mean, call: Call) -> KernelCall:
    fields: dict[str, Field] = {
        **call.views,
        **length_fields(call, "line", "item"),
        "input_stride": stride_of(call, "input", "line"),
        "depth_stride": stride_of(call, "input", "depth"),
        "output_stride": stride_of(call, "output", "line"),
        "bias": primitive.bias,
        **reduction_fields(call),
        "scaling": primitive.scaling._asdict(),
    }
    return KernelCall("nn_mean", "nn_mean_args", ("reduce.h",), fields)


@describes
def _rows(primitive: Rows, call: Call) -> KernelCall:
    fields: dict[str, Field] = {
        **call.views,
        **length_fields(call, "row"),
        "length": primitive.length,
        **primitive.constants,
    }
    if primitive.is_float:
        return KernelCall(f"nn_{primitive.kernel}", "nn_float_row_args", ("softmax_float.h",), fields)
    return KernelCall(f"nn_{primitive.kernel}", "nn_row_args", ("softmax.h",), fields)
