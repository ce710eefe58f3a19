"""Builds the graph from a file's operators, and collects everything in it that is not supported."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from nntool.errors import NNToolError
from nntool.graph import Array, DimError, GraphError, NNGraph, Parameters, QType
from nntool.graph.nngraph import Tensor as GraphTensor
from nntool.graph.ops import InputParameters, OutputParameters, QuantizeParameters
from nntool.graph.ops.recurrent import RecurrentParameters
from nntool.graph.parameters import MAX_RANK, RuleError, check_size
from nntool.importers.tflite import legacy
from nntool.importers.tflite.call import Call
from nntool.importers.tflite.converters import CONVERTERS
from nntool.importers.tflite.converters.base import Uint8
from nntool.importers.tflite.reader import ABSENT, DamagedError, Model, Operator, Tensor, read_model
from nntool.importers.tflite.tensors import (
    Operand,
    UnsupportedError,
    constant_operand,
    declared_dim,
    intermediate_qtype,
    is_constant,
    tensor_qtype,
)

MAX_CONSTANT_WORK = 2**23  # results and multiply-accumulates of the operators that read only constants

_OTHER_CHIPS = {"ethos-u": "Vela", "edgetpu-custom-op": "the Edge TPU compiler"}


def import_tflite(content: bytes, name: str = "model") -> NNGraph:
    """The graph of a `.tflite` file's content."""
    return _Importer(read_model(content), name).run()


class _Importer:
    def __init__(self, model: Model, name: str) -> None:
        self.model = model
        self.graph = NNGraph(name)
        self.operands: dict[int, Operand | None] = {}  # None: written by something that was refused
        self.read_early: set[int] = set()  # read before anything wrote them, so nothing may
        self.constants: dict[object, GraphTensor] = {}
        self.refusals: dict[str, list[str]] = defaultdict(list)  # the nodes for each cause
        self.constant_work = 0
        self.variables: dict[GraphTensor, int] = {}  # the variable tensors that no node updates yet
        self.twins: dict[int, Operand] = {}  # a uint8 tensor in the form that `operands` does not have

    def run(self) -> NNGraph:
        if not self.model.outputs:
            raise DamagedError("it has no outputs")
        for number, index in enumerate(self.model.inputs, 1):
            self._claim(index, f"input_{number}")
            with self._collecting("inputs", f"input_{number}", []):
                self._add_input(index, number)
        for operator in self.model.operators:
            name = f"{operator.opcode}_0_{operator.index}"
            self._check_written(operator.inputs, name)
            for index in operator.outputs:
                self._claim(index, name)
            with self._collecting(operator.opcode, name, operator.inputs):
                self._add_operator(operator, name)
        for number, index in enumerate(self.model.outputs, 1):
            self._check_written([index], f"output_{number}")
            with self._collecting("outputs", f"output_{number}", [index]):
                self._add_node(OutputParameters(f"output_{number}", index=number - 1), [self._as_stored(index)])
        if self.refusals:
            raise NNToolError(self._refusal())
        self.graph.add_dimensions()
        return self.graph

    @contextmanager
    def _collecting(self, kind: str, name: str, inputs: list[int]) -> Iterator[None]:
        try:
            yield
        except RuleError as error:
            self.refusals[f"{kind}: {error.cause}"].append(name)
        except UnsupportedError as error:
            self.refusals[f"{kind}: {error}"].append(name)
        except GraphError:
            # Downstream of a refusal shapes are only the declared ones, so a misfit proves nothing.
            if not any(map(self._is_refused, inputs)):
                raise

    def _refusal(self) -> str:
        for name, opcode in self.model.other_opcodes.items():
            if opcode not in CONVERTERS:
                self.refusals[f"{opcode}: the operator is not supported"].append(name)
        lines = ["the model uses what is not supported (docs/operators.md lists what is):"]
        for cause, names in self.refusals.items():
            others = f" and {len(names) - 2} more" if len(names) > 2 else ""
            lines.append(f"  {cause}, in {', '.join(names[:2])}{others}")
        return "\n".join(lines)

    def _claim(self, index: int, writer: str) -> None:
        if index in self.operands or index in self.read_early:
            raise DamagedError(f"{writer} writes tensor {index}, which already has a value")
        self.operands[index] = None

    def _check_written(self, indexes: list[int], reader: str) -> None:
        for tensor in (self.model.tensors[index] for index in indexes if index != ABSENT):
            if tensor.index in self.operands:
                continue
            self.read_early.add(tensor.index)
            is_empty = not tensor.shape[:MAX_RANK].all()  # converters write an absent input so
            if not (is_constant(tensor) or tensor.is_variable or is_empty):
                raise DamagedError(f"{reader} reads tensor {tensor.index} before it has a value: a cycle, or lost data")

    def _is_refused(self, index: int) -> bool:
        if index not in self.operands:
            return False
        operand = self.operands[index]
        return operand is None or operand.is_refused

    def _operand(self, index: int) -> Operand:
        tensor = self.model.tensors[index]
        if index in self.operands:
            return self.operands[index] or Operand(declared_dim(tensor), tensor_qtype(tensor), is_refused=True)
        operand = self.operands[index] = self._variable(tensor) if tensor.is_variable else constant_operand(tensor)
        return operand

    def _variable(self, tensor: Tensor) -> Operand:
        """State starts as real zero. It is named once a node updates it."""
        dim, qtype = declared_dim(tensor), tensor_qtype(tensor)
        try:
            check_size(dim.shape)
        except DimError as error:
            raise NNToolError(f"tensor {tensor.index}: {error}") from None
        state = self.graph.add_constant(
            name="state", value=qtype.quantize(np.zeros(dim.shape)), qtype=qtype, is_mutated=True
        )
        self.variables[state, 0] = tensor.index
        return Operand(dim, qtype, source=(state, 0))

    def _as_stored(self, index: int) -> Operand:
        operand = self._operand(index)
        return self._twin(index, legacy.unshifted(operand.qtype)) if operand.is_shifted else operand

    def _as_int8(self, index: int) -> Operand:
        operand = self._operand(index)
        if not legacy.is_uint8(operand.qtype):
            return operand
        return (
            self._twin(index, legacy.shifted(operand.qtype))
            if operand.value is None
            else legacy.shifted_constant(operand)
        )

    def _twin(self, index: int, qtype: QType) -> Operand:
        if index not in self.twins:
            operand = self._operand(index)
            name = self.graph.unique_name(f"{operand.source[0].name if operand.source else 'constant'}_{qtype.dtype}")
            (self.twins[index],) = self._add_operation(QuantizeParameters(name, out_qs=[qtype]), [operand])
        return self.twins[index]

    def _add_input(self, index: int, number: int) -> None:
        tensor = self.model.tensors[index]
        dims, qtype = declared_dim(tensor), tensor_qtype(tensor)
        node = InputParameters(f"input_{number}", dims=dims, index=number - 1, out_qs=[qtype])
        self._add_node(node, [])
        self.operands[index] = Operand(node.out_dims[0], node.out_qs[0], source=(node, 0))

    def _add_operator(self, operator: Operator, name: str) -> None:
        if operator.custom_name in _OTHER_CHIPS:
            compiler = _OTHER_CHIPS[operator.custom_name]
            raise NNToolError(f"the model was compiled for another chip by {compiler}; use the file from before that")
        converter = CONVERTERS.get(operator.custom_name or operator.opcode)
        if converter is None:
            which = "" if operator.custom_name is None else f" {operator.custom_name!r}"
            raise UnsupportedError(f"the operator{which} is not supported")
        if converter.uint8 is Uint8.EITHER:
            shifts = any(self._operand(index).is_shifted for index in operator.inputs if index != ABSENT)
        else:
            shifts = converter.uint8 is Uint8.SHIFTED
        read = self._as_int8 if shifts else self._as_stored
        inputs = [None if index == ABSENT else read(index) for index in operator.inputs]
        stored = [tensor_qtype(self.model.tensors[index]) for index in operator.outputs]
        qtypes = [legacy.shifted(qtype) if shifts and legacy.is_uint8(qtype) else qtype for qtype in stored]
        options = operator.options if operator.options_type == converter.options_type else {}
        is_legacy = shifts and any(self.model.tensors[i].type_name == "uint8" for i in operator.inputs if i != ABSENT)
        if not stored and converter.node_classes:
            raise DamagedError(f"{name} has no outputs")
        inner = [intermediate_qtype(self.model.tensors[index]) for index in operator.intermediates]
        results = converter.expand(
            Call(name, inputs, qtypes, options, self._add_operation, operator.custom_options, is_legacy, inner)
        )
        if len(results) != len(stored):
            raise DamagedError(f"{name} has {len(stored)} outputs instead of {len(results)}")
        if not any(map(self._is_refused, operator.inputs)):
            for index, result, qtype in zip(operator.outputs, results, stored, strict=True):
                self.operands[index] = replace(result, origin=index, is_shifted=shifts and legacy.is_uint8(qtype))

    def _add_node(self, node: Parameters, operands: list[Operand]) -> None:
        node.bind([operand.dim for operand in operands], [operand.qtype for operand in operands])
        self._hand_over_variables(node, operands)
        if self.refusals:
            return  # the graph will not be used
        self.graph.add_node(node)
        for index, (operand, to_idx) in enumerate(zip(operands, node.input_indexes(len(operands)), strict=True)):
            role = node.input_role(index)
            self.graph.connect(operand.source or self._constant(operand, f"{node.name}_{role}"), node, to_idx)

    def _hand_over_variables(self, node: Parameters, operands: list[Operand]) -> None:
        """Name each variable tensor after the node that updates it. What reads it later sees the new value."""
        for index, output in node.state_updates().items():
            operand = operands[index]
            if operand.source in self.variables and not self.graph.out_edges(operand.source[0]):
                self.graph.rename(operand.source[0], f"{node.input_role(index)}_{node.name}")
                self.operands[self.variables.pop(operand.source)] = replace(operand, source=(node, output))
            elif isinstance(node, RecurrentParameters):
                raise UnsupportedError("each state must be a variable tensor that no earlier operator reads")

    def _constant(self, operand: Operand, name: str) -> GraphTensor:
        assert operand.value is not None
        key = name if operand.origin is None else operand.origin
        if key not in self.constants:
            self.constants[key] = self.graph.add_constant(name=name, value=operand.value, qtype=operand.qtype), 0
        return self.constants[key]

    def _add_operation(self, node: Parameters, operands: list[Operand]) -> list[Operand]:
        """A node's outputs, with their values if the inputs are constant: they may serve as weights or shapes."""
        self._add_node(node, operands)
        if len(node.out_qs) != len(node.out_dims):
            raise DamagedError(f"{node.name} has {len(node.out_qs)} outputs instead of {len(node.out_dims)}")
        known = [operand.value for operand in operands if operand.value is not None]
        values: Sequence[Array | None] = [None] * len(node.out_dims)
        if len(known) == len(operands):
            self.constant_work += sum(dim.size() for dim in node.out_dims) + node.compute_load()
            if self.constant_work > MAX_CONSTANT_WORK:
                raise NNToolError(
                    f"{node.name}: work on constants alone is past the limit of {MAX_CONSTANT_WORK:,} values"
                )
            with np.errstate(all="ignore"):
                values = node.execute(known)
        is_refused = any(operand.is_refused for operand in operands)
        return [
            Operand(node.out_dims[index], node.out_qs[index], value, (node, index), is_refused=is_refused)
            for index, value in enumerate(values)
        ]
