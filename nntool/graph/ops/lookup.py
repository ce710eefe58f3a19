"""Any function of one byte."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from nntool.graph.ops.base import UnaryParameters
from nntool.graph.ops.elementwise import ElementwiseParameters
from nntool.graph.parameters import rule
from nntool.graph.qtype import Array, QType


def every_byte(qtype: QType) -> Array:
    """The stored value that each byte, read as unsigned, stands for."""
    return np.arange(256).astype(qtype.dtype)


@dataclass(eq=False, repr=False, kw_only=True)
class LookupParameters(UnaryParameters, ElementwiseParameters):
    op_name = "lookup"

    table: bytes  # the output for each of `every_byte`

    @rule("the input must have one byte for each element")
    def _check_types(self) -> str | None:
        return None if self.in_qs[0].dtype.itemsize == 1 else self.in_qs[0].dtype.name

    def execute(self, inputs: Sequence[Array]) -> list[Array]:
        return [np.asarray(np.frombuffer(self.table, self.out_qs[0].dtype)[inputs[0].view(np.uint8)])]
