"""A call of the user's C function, on whole tensors where they lie. See runtime/nn_operator.h."""

from collections.abc import Mapping
from dataclasses import dataclass

from nntool.graph import QType
from nntool.graph.ops.opaque import OpaqueParameters
from nntool.graph.registration import Registration
from nntool.graph.unknown import lack
from nntool.tiler.access import WORD, Axis, Buffer, Operand, Primitive, Sizes
from nntool.tiler.primitives.registry import lowers
from nntool.tiler.primitives.tensors import Tensors, Unsupported

MAX_TENSORS = 32  # their pointers lie on a core's small stack
_CYCLES_PER_BYTE = 10  # a guess: nothing is known of the function


@dataclass(frozen=True, eq=False, kw_only=True)
class RegisteredCall(Primitive):
    node: OpaqueParameters
    registration: Registration

    @property
    def code_name(self) -> str:
        return str(self.registration.c_function)

    def scratch_bytes(self, tile: Mapping[str, Sizes], cores: int) -> Sizes:
        return self.registration.scratch_bytes

    def cycles(self, tile: Mapping[str, Sizes], cores: int) -> Sizes:
        work = _CYCLES_PER_BYTE * sum(operand.item for operand in self.operands)
        return 100 + work // (cores if self.registration.parallel else 1)


@lowers(OpaqueParameters)
def lower_opaque(node: OpaqueParameters, tensors: Tensors) -> list[Primitive]:
    if (cause := lack(node, "C")) or node.registration is None:
        raise Unsupported(cause)
    if len(node.in_qs) + len(node.absent) + len(node.out_qs) > MAX_TENSORS:
        raise Unsupported(f"a registered C function takes up to {MAX_TENSORS} inputs and outputs")
    operands = (
        *(_whole(f"input_{index}", tensors.input(node, index), qtype) for index, qtype in enumerate(node.in_qs)),
        *(_whole(f"output_{index}", tensors.output(node, index), qtype) for index, qtype in enumerate(node.out_qs)),
    )
    return [RegisteredCall(nests=((Axis("call", 1),),), operands=operands, node=node, registration=node.registration)]


def _whole(name: str, buffer: Buffer, qtype: QType) -> Operand:
    return Operand(name, buffer, item=buffer.size, alignment=min(qtype.dtype.itemsize, WORD), is_direct=True)
