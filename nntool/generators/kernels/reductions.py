"""The arguments of the reduction and softmax kernels."""

from nntool.generators.c_syntax import Field
from nntool.generators.kernels.base import KernelCall, describes, length_fields, reduction_fields, stride_of
from nntool.generators.kernels.loops import SUM_LANES, top_byte
from nntool.tiler.plan import Call
from nntool.tiler.primitives.reduce import Reduce
from nntool.tiler.primitives.softmax import Rows


@describes
def _reduce(primitive: Reduce, call: Call) -> KernelCall:
    fields: dict[str, Field] = {
        **call.views,
        **length_fields(call, "line", "item"),
        **{f"{name}_{axis}_stride": stride_of(call, name, axis) for name in call.views for axis in ("line", "item")},
        "depth_stride": stride_of(call, "input", "depth"),
        **reduction_fields(call),
        **primitive.constants,
        **({"first_index": call.spans["depth"].start} if primitive.seeks_index else {}),
        "start": {"real": float(primitive.start)} if primitive.type == "float32" else {"whole": primitive.start},
    }
    if primitive.sums_lanes:
        return KernelCall("nn_reduce_lanes", "nn_reduce_args", ("reduce.h",), fields, SUM_LANES)
    return KernelCall(f"nn_reduce_{primitive.kind}_{primitive.type}", "nn_reduce_args", ("reduce.h",), fields)


@describes
def _rows(primitive: Rows, call: Call) -> KernelCall:
    fields: dict[str, Field] = {
        **call.views,
        **length_fields(call, "row"),
        "length": primitive.length,
        **primitive.constants,
        **({"partials": call.scratch} if call.scratch else {}),
    }
    if primitive.is_float:
        return KernelCall(f"nn_{primitive.kernel}", "nn_float_row_args", ("softmax_float.h",), fields)
    inner_loop = top_byte("int8") if primitive.seeks_top_byte else None
    return KernelCall(f"nn_{primitive.kernel}", "nn_row_args", ("softmax.h",), fields, inner_loop)
