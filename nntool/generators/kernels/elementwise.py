"""The arguments of the elementwise kernels."""

from nntool.generators.c_syntax import Field
from nntool.generators.kernels.base import Assembly, InnerLoop, KernelCall, describes, length_fields, stride_of
from nntool.tiler.plan import Call
from nntool.tiler.primitives.elementwise import KERNEL_AXES, Elementwise


@describes
def _elementwise(primitive: Elementwise, call: Call) -> KernelCall:
    fields: dict[str, Field] = {}
    for name, view in call.views.items():
        strides = {f"{axis}_stride": stride_of(call, name, axis) for axis in KERNEL_AXES}
        fields[name] = view if name == "table" else {"data": view, **strides}
    if primitive.scaling:
        fields["scaling"] = primitive.scaling._asdict()
    fields |= zip(("first_zero_point", "second_zero_point"), primitive.zero_points, strict=False)
    fields |= length_fields(call, *KERNEL_AXES)
    twin = Assembly("add.inc", "nn_define_add_scaled") if primitive.run == "add_scaled" else None
    inner_loop = InnerLoop("run", primitive.run, twin)
    return KernelCall("nn_elementwise", "nn_elementwise_args", ("elementwise.h",), fields, inner_loop)
