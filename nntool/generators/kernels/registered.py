"""The arguments of the function of templates/operators.c.j2 that calls the user's."""

from nntool.generators.c_syntax import Field, Symbol
from nntool.generators.kernels.base import KernelCall, describes
from nntool.tiler.plan import Call
from nntool.tiler.primitives.registered import RegisteredCall


def caller_name(primitive: RegisteredCall) -> str:
    return f"nn_call_{primitive.node.step_idx}"


@describes
def _registered(primitive: RegisteredCall, call: Call) -> KernelCall:
    node, name = primitive.node, caller_name(primitive)
    inputs = node.with_gaps([call.views[f"input_{index}"] for index in range(len(node.in_qs))])
    fields: dict[str, Field] = {f"inputs[{index}]": view for index, view in enumerate(inputs) if view}
    fields |= {f"outputs[{index}]": call.views[f"output_{index}"] for index in range(len(node.out_qs))}
    return KernelCall(name, f"{name}_args", (), fields | {"scratch": call.scratch or Symbol("NULL")})
