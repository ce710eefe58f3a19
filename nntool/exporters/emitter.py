"""An Emitter adds the operators of one node to the file, and `write` chooses them."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from functools import singledispatch
from typing import Any

import numpy as np
import tflite
from numpy.typing import ArrayLike

from nntool.exporters.model import ExportTensor, InexpressibleError, Operator, Subgraph, check_operator
from nntool.graph import Array, Parameters, QType
from nntool.graph.ops import Activation, ClampedParameters
from nntool.graph.qtype import other_sign
from nntool.tflite_operators import FUSED_ACTIVATION, FUSED_ACTIVATIONS, OPERATORS, opcode_for

INDEX = QType(np.int32)

Constants = dict[tuple[object, ...], ExportTensor]  # by type, shape and bytes


@dataclass(frozen=True)
class Emitter:
    """An Emitter holds a node and the tensors that it reads, and adds operators and constants on its behalf."""

    node: Parameters
    inputs: list[ExportTensor]
    subgraph: Subgraph
    constants: Constants

    def add(self, operator: Operator) -> list[ExportTensor]:
        """Checks an operator against what LiteRT takes, adds it, and returns its outputs."""
        check_operator(operator)
        self.subgraph.operators.append(operator)
        return operator.outputs

    def op(
        self,
        opcode: str,
        inputs: Sequence[ExportTensor | None],
        shape: Sequence[int] | None = None,
        qtype: QType | None = None,
        **options: object,
    ) -> ExportTensor:
        """Adds an operator and returns its one output, which by default has the shape and type of the node's first."""
        output = self.tensor(opcode.lower(), self.node.out_dims[0].shape if shape is None else shape, qtype)
        return self.add(Operator(opcode, list(inputs), [output], options))[0]

    def tensor(self, role: str, shape: Sequence[int], qtype: QType | None = None) -> ExportTensor:
        return ExportTensor(f"{self.node.name}/{role}", tuple(shape), qtype or self.node.out_qs[0])

    def constant(self, role: str, value: ArrayLike, qtype: QType = INDEX) -> ExportTensor:
        array = np.asarray(value, qtype.dtype)
        tensor = ExportTensor(f"{self.node.name}/{role}", array.shape, qtype, array)
        return self.constants.setdefault((qtype, array.shape, array.tobytes()), tensor)

    def value(self, index: int) -> Array:
        """Returns the value of an input that has to be constant."""
        value = self.inputs[index].value
        if value is None:
            raise InexpressibleError(f"its {self.node.input_role(index)} must be constant")
        return value

    def copy(self, tensor: ExportTensor, shape: Sequence[int], qtype: QType) -> ExportTensor:
        """Copies a tensor's bytes with a RESHAPE, which can also give them another scale."""
        return self.op("RESHAPE", [tensor, self.constant("shape", shape)], shape, qtype)

    def view(
        self, tensor: ExportTensor, shape: Sequence[int] | None = None, qtype: QType | None = None
    ) -> ExportTensor:
        """Returns the same stored values under another shape, scale or zero point.

        Change a scale only where the node does: the file's float twin keeps the real values. A CAST keeps stored ones.
        """
        shape, qtype = tensor.shape if shape is None else tuple(shape), qtype or tensor.qtype
        if (shape, qtype) == (tensor.shape, tensor.qtype):
            return tensor
        if tensor.value is not None:
            return self.constant("constant", tensor.value.reshape(shape), qtype)
        return self.copy(tensor, shape, qtype)

    def at_output_scale(self, index: int = 0) -> ExportTensor:
        """Returns an input under the output's scale, which LiteRT wants if a node works on stored values."""
        return self.view(self.inputs[index], qtype=self.node.out_qs[0])

    def flip_sign(self, tensor: ExportTensor) -> ExportTensor:
        """Returns the same real values, in uint8 for int8 and in int8 for uint8."""
        qtype = other_sign(tensor.qtype)
        if tensor.value is not None:
            return self.constant(qtype.dtype.name, tensor.value.view(np.uint8) ^ 0x80, qtype)
        if tensor.flipped is None:
            tensor.flipped = self.op("QUANTIZE", [tensor], tensor.shape, qtype)
            tensor.flipped.flipped = tensor
        return tensor.flipped

    def widened(self, tensor: ExportTensor) -> ExportTensor:
        """Casts int16 to int32, for the operators on stored values that lack it."""
        return self.op("CAST", [tensor], tensor.shape, INDEX) if tensor.type_name == "int16" else tensor

    def transposed(self, tensor: ExportTensor, order: Sequence[int] | None) -> ExportTensor:
        if not order:
            return tensor
        shape = [tensor.shape[axis] for axis in order]
        return self.op("TRANSPOSE", [tensor, self.constant("order", order)], shape, tensor.qtype)

    def clamp_name(self, clamps: dict[str, Activation] = FUSED_ACTIVATIONS) -> str | None:
        """Returns which of LiteRT's clamps has the effect of the node's, if any does. The node's own comes first."""
        assert isinstance(self.node, ClampedParameters)
        trial, names = copy.copy(self.node), {clamp: name for name, clamp in clamps.items()}
        for clamp in (self.node.activation, *names):
            trial.activation = clamp
            if clamp in names and trial.output_range() == self.node.output_range():
                return names[clamp]
        return None

    def options(self, opcode: str) -> dict[str, Any]:
        """Returns the options that the operator's row takes from the node's attributes."""
        options = {option: getattr(self.node, name) for option, name in OPERATORS[opcode].options.items()}
        return options | self.fused() if FUSED_ACTIVATION in options else options

    def by_row(
        self,
        inputs: Sequence[ExportTensor],
        shape: Sequence[int] | None = None,
        *,
        is_legacy: bool = False,
        **options: object,
    ) -> ExportTensor:
        """Adds the operator whose row fits the node, with that row's options and then the node's clamp."""
        if not (opcode := opcode_for(self.node)):
            raise InexpressibleError(f"LiteRT has no operator like {self.node.op_name}")
        options = self.options(opcode) | options
        result = self.maybe_legacy(opcode, inputs, is_legacy, shape, **options)
        is_clamped = isinstance(self.node, ClampedParameters)
        return self.clamped(result, is_fused=FUSED_ACTIVATION in options) if is_clamped else result

    def maybe_legacy(
        self,
        opcode: str,
        inputs: Sequence[ExportTensor],
        is_legacy: bool,
        shape: Sequence[int] | None,
        **options: object,
    ) -> ExportTensor:
        """Adds an operator, which with `is_legacy` works in uint8, as its arithmetic came from there."""
        if not is_legacy:
            return self.op(opcode, inputs, shape, None, **options)
        unsigned = [self.flip_sign(tensor) if tensor.type_name == "int8" else tensor for tensor in inputs]
        return self.flip_sign(self.op(opcode, unsigned, shape, other_sign(self.node.out_qs[0]), **options))

    def fused(self) -> dict[str, int]:
        """Returns the option for the node's clamp. `clamped` adds one that cannot be fused."""
        return {FUSED_ACTIVATION: getattr(tflite.ActivationFunctionType, self.clamp_name() or "NONE")}

    def clamped(self, tensor: ExportTensor, *, is_fused: bool = True) -> ExportTensor:
        """Adds the node's clamp as MAXIMUM and MINIMUM, unless the operator before has fused it."""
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

    def look_up(self, tensor: ExportTensor, table: Array, qtype: QType) -> ExportTensor:
        """Gathers from a table with an entry for each stored value, from 0 up or in int8 from -128."""
        indices = tensor if tensor.qtype == INDEX else self.op("CAST", [tensor], tensor.shape, INDEX)
        if tensor.type_name == "int8":
            indices = self.op("ADD", [indices, self.constant("offset", 128)], tensor.shape, INDEX)
        shape = (*tensor.shape, *table.shape[1:])
        return self.op("GATHER", [self.constant("table", table, qtype), indices], shape, qtype)


@singledispatch
def write(node: Parameters, out: Emitter) -> ExportTensor | list[ExportTensor]:
    """Adds the operators that give a node's stored results: by its row, unless `writers/` registers a function.

    The exporter then gives each tensor the shape and scale of the node's output.
    """
    return out.by_row(out.inputs)
