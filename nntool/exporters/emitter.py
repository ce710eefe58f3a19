"""Adds the operators of one node to the file."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import tflite
from numpy.typing import ArrayLike

from nntool.exporters import kernels
from nntool.exporters.model import InexpressibleError, Operator, Subgraph, Tensor
from nntool.graph import Array, Parameters, QType
from nntool.graph.ops import Activation, ClampedParameters
from nntool.graph.qtype import other_sign

CLAMPS = {
    Activation(): "NONE",
    Activation(0): "RELU",
    Activation(0, 6): "RELU6",
    Activation(-1, 1): "RELU_N1_TO_1",
}
INDEX = QType(np.int32)

Constants = dict[tuple[object, ...], Tensor]  # by type, shape and bytes


@dataclass(frozen=True)
class Emitter:
    node: Parameters
    inputs: list[Tensor]
    subgraph: Subgraph
    constants: Constants

    def add(self, operator: Operator) -> list[Tensor]:
        kernels.check(operator)
        self.subgraph.operators.append(operator)
        return operator.outputs

    def op(
        self,
        opcode: str,
        inputs: Sequence[Tensor | None],
        shape: Sequence[int] | None = None,
        qtype: QType | None = None,
        **options: object,
    ) -> Tensor:
        """An operator's one output, which by default has the shape and type of the node's first."""
        output = self.tensor(opcode.lower(), self.node.out_dims[0].shape if shape is None else shape, qtype)
        return self.add(Operator(opcode, list(inputs), [output], options))[0]

    def tensor(self, role: str, shape: Sequence[int], qtype: QType | None = None) -> Tensor:
        return Tensor(f"{self.node.name}/{role}", tuple(shape), qtype or self.node.out_qs[0])

    def constant(self, role: str, value: ArrayLike, qtype: QType = INDEX) -> Tensor:
        array = np.asarray(value, qtype.dtype)
        tensor = Tensor(f"{self.node.name}/{role}", array.shape, qtype, array)
        return self.constants.setdefault((qtype, array.shape, array.tobytes()), tensor)

    def value(self, index: int) -> Array:
        """An input that has to be constant."""
        value = self.inputs[index].value
        if value is None:
            raise InexpressibleError(f"its {self.node.input_role(index)} must be constant")
        return value

    def copy(self, tensor: Tensor, shape: Sequence[int], qtype: QType) -> Tensor:
        """RESHAPE copies bytes, so it can also give them another scale."""
        return self.op("RESHAPE", [tensor, self.constant("shape", shape)], shape, qtype)

    def view(self, tensor: Tensor, shape: Sequence[int] | None = None, qtype: QType | None = None) -> Tensor:
        """The same stored values under another shape, scale or zero point."""
        shape, qtype = tensor.shape if shape is None else tuple(shape), qtype or tensor.qtype
        if (shape, qtype) == (tensor.shape, tensor.qtype):
            return tensor
        if tensor.value is not None:
            return self.constant("constant", tensor.value.reshape(shape), qtype)
        return self.copy(tensor, shape, qtype)

    def at_output_scale(self, index: int = 0) -> Tensor:
        """The input of a node that works on stored values. LiteRT wants the output's scale on it."""
        return self.view(self.inputs[index], qtype=self.node.out_qs[0])

    def twin(self, tensor: Tensor) -> Tensor:
        """The same real values, in uint8 for int8 and in int8 for uint8."""
        qtype = other_sign(tensor.qtype)
        if tensor.value is not None:
            return self.constant(qtype.dtype.name, tensor.value.view(np.uint8) ^ 0x80, qtype)
        if tensor.twin is None:
            tensor.twin = self.op("QUANTIZE", [tensor], tensor.shape, qtype)
            tensor.twin.twin = tensor
        return tensor.twin

    def widened(self, tensor: Tensor) -> Tensor:
        """int16 as int32, for the operators on stored values that lack it."""
        return self.op("CAST", [tensor], tensor.shape, INDEX) if tensor.type_name == "int16" else tensor

    def transposed(self, tensor: Tensor, order: Sequence[int] | None) -> Tensor:
        if not order:
            return tensor
        shape = [tensor.shape[axis] for axis in order]
        return self.op("TRANSPOSE", [tensor, self.constant("order", order)], shape, tensor.qtype)

    def clamp_name(self, names: dict[Activation, str] = CLAMPS) -> str | None:
        """Which of LiteRT's clamps has the effect of the node's, if any does."""
        assert isinstance(self.node, ClampedParameters)
        trial = copy.copy(self.node)
        for clamp in (self.node.activation, *names):
            trial.activation = clamp
            if clamp in names and trial.output_range() == self.node.output_range():
                return names[clamp]
        return None

    def fused(self) -> dict[str, int]:
        """The option for the node's clamp. `clamped` adds one that cannot be fused."""
        return {"FusedActivationFunction": getattr(tflite.ActivationFunctionType, self.clamp_name() or "NONE")}

    def clamped(self, tensor: Tensor, *, is_fused: bool = True) -> Tensor:
        assert isinstance(self.node, ClampedParameters)
        if is_fused and self.clamp_name():
            return tensor
        free = copy.copy(self.node)
        free.activation = Activation()
        for opcode, bound, end in zip(
            ("MAXIMUM", "MINIMUM"), self.node.output_range(), free.output_range(), strict=True
        ):
            if bound != end:
                if tensor.type_name == "int16":  # which MAXIMUM and MINIMUM take only with zero point 0
                    tensor = self.view(tensor, qtype=QType(np.int16, tensor.qtype.scale))
                tensor = self.op(opcode, [tensor, self.constant("bound", bound, tensor.qtype)], tensor.shape)
        return tensor

    def look_up(self, tensor: Tensor, table: Array, qtype: QType) -> Tensor:
        """`table` has an entry for each stored value, from 0 up or in int8 from -128."""
        indices = tensor if tensor.qtype == INDEX else self.op("CAST", [tensor], tensor.shape, INDEX)
        if tensor.type_name == "int8":
            indices = self.op("ADD", [indices, self.constant("offset", 128)], tensor.shape, INDEX)
        shape = (*tensor.shape, *table.shape[1:])
        return self.op("GATHER", [self.constant("table", table, qtype), indices], shape, qtype)
