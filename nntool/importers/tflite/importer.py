"""Builds the graph from a file's operators, and collects everything in it that is not supported."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from nntool.errors import NNToolError
from nntool.graph import Dim, GraphError, NNGraph, Parameters
from nntool.graph.nngraph import Tensor as GraphTensor
from nntool.graph.ops import FilterParameters, InputParameters, OutputParameters
from nntool.graph.parameters import MAX_RANK, RuleError
from nntool.importers.tflite.call import Call
from nntool.importers.tflite.converters import CONVERTERS, Folder
from nntool.importers.tflite.reader import ABSENT, DamagedError, Model, Operator, read_model
from nntool.importers.tflite.tensors import (
    Operand,
    UnsupportedError,
    constant_operand,
    declared_dim,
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
                self._add_node(OutputParameters(f"output_{number}", index=number - 1), [self._operand(index)])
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
        if tensor.is_variable:
            raise UnsupportedError("variable tensors are not supported")
        operand = self.operands[index] = constant_operand(tensor)
        return operand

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
        converter = CONVERTERS.get(operator.opcode)
        if converter is None:
            which = "" if operator.custom_name is None else f" {operator.custom_name!r}"
            raise UnsupportedError(f"the operator{which} is not supported")
        if len(operator.outputs) != 1:
            raise DamagedError(f"{name} has {len(operator.outputs)} outputs instead of 1")
        (output,) = operator.outputs
        inputs = [None if index == ABSENT else self._operand(index) for index in operator.inputs]
        options = operator.options if operator.options_type == converter.options_type else {}
        call = Call(name, inputs, tensor_qtype(self.model.tensors[output]), options)
        is_refused = any(map(self._is_refused, operator.inputs))
        if isinstance(converter, Folder):
            sizes = converter.fold(call).astype(call.output_qtype.dtype)
            if not is_refused:
                self.operands[output] = Operand(Dim.unnamed(sizes.shape), call.output_qtype, sizes, origin=output)
            return
        attributes, operands = converter.convert(call)
        node = converter.node_class(name, out_qs=[call.output_qtype], **attributes)
        self._add_node(node, operands)
        if not is_refused:
            self.operands[output] = self._result(node, operands, output)

    def _add_node(self, node: Parameters, operands: list[Operand]) -> None:
        node.bind([operand.dim for operand in operands], [operand.qtype for operand in operands])
        if self.refusals:
            return  # the graph will not be used
        self.graph.add_node(node)
        roles = ("input", "weights", "biases") if isinstance(node, FilterParameters) else ()
        for index, operand in enumerate(operands):
            role = roles[index] if roles else f"constant_{index}"
            self.graph.connect(operand.source or self._constant(operand, f"{node.name}_{role}"), node, index)

    def _constant(self, operand: Operand, name: str) -> GraphTensor:
        assert operand.value is not None
        key = name if operand.origin is None else operand.origin
        if key not in self.constants:
            self.constants[key] = self.graph.add_constant(name=name, value=operand.value, qtype=operand.qtype), 0
        return self.constants[key]

    def _result(self, node: Parameters, operands: list[Operand], index: int) -> Operand:
        """A node's output, with its value if the inputs are constant: it may serve as weights."""
        values = [operand.value for operand in operands if operand.value is not None]
        value = None
        if len(values) == len(operands):
            self.constant_work += node.out_dims[0].size() + node.compute_load()
            if self.constant_work > MAX_CONSTANT_WORK:
                raise NNToolError(
                    f"{node.name}: work on constants alone is past the limit of {MAX_CONSTANT_WORK:,} values"
                )
            with np.errstate(all="ignore"):
                (value,) = node.execute(values)
        return Operand(node.out_dims[0], node.out_qs[0], value, (node, 0), origin=index)
