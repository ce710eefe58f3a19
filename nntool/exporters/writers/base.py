"""What a writer is, and the form that legacy operators share."""

from collections.abc import Callable, Sequence
from typing import Any

from nntool.exporters.emitter import Emitter
from nntool.exporters.model import Tensor
from nntool.graph import Parameters
from nntool.graph.qtype import other_sign

# Takes a node of its class. The exporter gives each tensor that it returns the shape and scale of the node's output.
Writer = Callable[[Any, Emitter], Tensor | list[Tensor]]
Table = dict[type[Parameters], Writer]


def maybe_legacy(
    out: Emitter,
    opcode: str,
    inputs: list[Tensor],
    is_legacy: bool,
    shape: Sequence[int] | None = None,
    **options: object,
) -> Tensor:
    """With `is_legacy` the operator works in uint8, as its arithmetic came from there."""
    if not is_legacy:
        return out.op(opcode, inputs, shape, None, **options)
    unsigned = [out.twin(tensor) if tensor.type_name == "int8" else tensor for tensor in inputs]
    return out.twin(out.op(opcode, unsigned, shape, other_sign(out.node.out_qs[0]), **options))
