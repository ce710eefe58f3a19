"""Brings a model's float64 constants to float32, in which every float is computed, and reports a changed interface.

float16 and bfloat16 are widened as they are read, which is exact. float64 lasts for as long as only such constants
meet, since exporters work out sizes in it.
"""

from collections.abc import Iterable, Sequence

import numpy as np
import onnx

from nntool.graph.building import Value
from nntool.importers.onnx.call import Operand
from nntool.importers.onnx.tensors import graph_type, stored_type
from nntool.text import shown
from nntool.warning import warn

_FLOAT32 = np.finfo(np.float32)
_ARITHMETIC = "Abs Add Ceil Clip Div Exp Floor Log Max Min Mod Mul Neg Pow Range Reciprocal ReduceProd ReduceSum Round"
_CHOICES = "Equal Greater GreaterOrEqual Less LessOrEqual Where"
_MOVES = "Cast CastLike Concat Expand Gather Identity Reshape Slice Squeeze Unsqueeze"
_ON_SIZES = frozenset(f"{_ARITHMETIC} Sqrt Sub {_CHOICES} {_MOVES}".split())  # these work on float64 constants


class Narrowing:
    """A Narrowing gives each float64 constant one float32 form, so that shared weights stay shared."""

    def __init__(self) -> None:
        self._narrowed: dict[Value, Value] = {}

    def value(self, x: Value) -> Value:
        """Returns a float64 constant in float32, and any other value as it is."""
        if x.constant is None or x.dtype != np.float64:
            return x
        if x not in self._narrowed:
            # A mask must stay finite, since it is multiplied by zero, and an epsilon must stay above zero.
            magnitudes = np.clip(np.abs(x.constant), _FLOAT32.tiny, _FLOAT32.max)
            kept = np.where(np.isfinite(x.constant), np.sign(x.constant) * magnitudes, x.constant)
            self._narrowed[x] = x.builder.constant(kept.astype(np.float32))
        return self._narrowed[x]

    def operands(self, op_type: str, operands: Sequence[Operand | None]) -> list[Operand | None]:
        """Returns a node's inputs as it is to see them."""
        values = [x for x in operands if isinstance(x, Value)]
        if op_type in _ON_SIZES and all(x.constant is not None and x.dtype != np.float32 for x in values):
            return list(operands)
        return [self.value(x) if isinstance(x, Value) else x for x in operands]


def warn_of_interface(interface: Iterable[onnx.ValueInfoProto]) -> None:
    """Tells the user which inputs and outputs are float32 in place of the file's float type."""
    numbers = {info.name: number for info in interface if (number := info.type.tensor_type.elem_type)}
    changed = [f"{shown(name)} ({stored_type(n)})" for name, n in numbers.items() if stored_type(n) != graph_type(n)]
    if changed:
        warn(f"the network computes in float32, so that is the type of {', '.join(changed)}")
