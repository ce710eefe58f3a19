"""The arguments of the shuffle kernel."""

from nntool.generators.c_syntax import Field
from nntool.generators.kernels.base import KernelCall, describes, stride_of
from nntool.tiler.expr import bounds
from nntool.tiler.plan import Call
from nntool.tiler.primitives.shuffle import Shuffle


@describes
def _shuffle(primitive: Shuffle, call: Call) -> KernelCall:
    fields: dict[str, Field] = {**call.views, "bytes": primitive.operand("output").item}
    longest_first = sorted(call.spans, key=lambda axis: -bounds(call.spans[axis].length)[1])
    for index, name in enumerate(("items", "lines", "planes", "volumes")):
        fields[name] = {"length": 1}
        for axis in longest_first[index : index + 1]:
            strides = {"to": stride_of(call, "output", axis), "from": stride_of(call, "input", axis)}
            fields[name] = {"length": call.spans[axis].length, **strides}
    return KernelCall("nn_shuffle", "nn_shuffle_args", ("shuffle.h",), fields)
