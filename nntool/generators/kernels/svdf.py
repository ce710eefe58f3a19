"""The arguments of the SVDF kernels."""

from nntool.generators.c_syntax import Field
from nntool.generators.kernels.base import KernelCall, describes, length_fields, stride_of
from nntool.tiler.plan import Call
from nntool.tiler.primitives.elementwise import Scaling
from nntool.tiler.primitives.svdf import Svdf


@describes
def _svdf(primitive: Svdf, call: Call) -> KernelCall:
    node, state = primitive.node, primitive.node.in_qs[4]
    fields: dict[str, Field] = {
        **call.views,
        **length_fields(call, "row", "unit"),
        **{f"{name}_stride": stride_of(call, name, "row") for name in ("input", "output", "state")},
        "weights_stride": stride_of(call, "weights", "unit"),
        "rank": node.rank,
        "depth": primitive.depth,
        "memory": primitive.memory,
    }
    if node.is_float:
        fields["low"], fields["high"] = node.output_range()
    else:
        (multiplier, shift), to_output = node.multipliers()
        fields |= {"multiplier": multiplier, "shift": shift, "zero_point": state.tensor_zero_point}
        fields["scaling"] = Scaling.of(node, *to_output)._asdict()
    return KernelCall(f"nn_svdf_{state.dtype.name}", "nn_svdf_args", ("svdf.h",), fields)
