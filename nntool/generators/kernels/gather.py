"""The arguments of the gather kernel."""

from nntool.generators.c_syntax import Field
from nntool.generators.kernels.base import KernelCall, describes, length_fields, stride_of
from nntool.tiler.plan import Call
from nntool.tiler.primitives.gather import Gather


@describes
def _gather(primitive: Gather, call: Call) -> KernelCall:
    fields: dict[str, Field] = {**call.views, **length_fields(call, "plane", "pick", "byte")}
    for name, entries in (("output", "pick"), ("table", "entry" if primitive.scans else "pick")):
        fields[f"{name}_plane_stride"] = stride_of(call, name, "plane")
        fields[f"{name}_entry_stride"] = stride_of(call, name, entries)
    fields |= {"entries": primitive.entries, "index_bytes": primitive.operand("indices").item}
    fields["first_held"], fields["held"] = call.spans.get("entry", (0, primitive.entries))
    return KernelCall("nn_gather", "nn_gather_args", ("gather.h",), fields)
