"""Builds the graph by going through a file's nodes in the order in which they would run."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import onnx

from nntool.errors import NNToolError
from nntool.graph import Array, GraphError, NNGraph, QType
from nntool.graph.building import GraphBuilder, Value
from nntool.graph.building.tidying import tidy
from nntool.graph.dim import DimError
from nntool.graph.ops.boundary import INTERFACE_TYPES
from nntool.graph.parameters import RuleError
from nntool.graph.spectra import recognize_spectrograms
from nntool.importers.errors import EXCLUDED, DamagedOnnxError, UnsupportedError, check_count
from nntool.importers.input_shapes import InputShapes, bind_inputs
from nntool.importers.input_values import InputValues, fixed_inputs, stored_value
from nntool.importers.onnx import fallback, floats, reader
from nntool.importers.onnx.call import NodeCall, Operand, checked_attributes, plain_attributes, schema_of
from nntool.importers.onnx.converters import CONVERTERS
from nntool.importers.onnx.integers import between, dynamic, quantlab
from nntool.importers.onnx.integers.rewriting import make_integer
from nntool.importers.onnx.integers.rounding import Roundings
from nntool.importers.onnx.lists import ListOperators
from nntool.importers.onnx.tensors import TensorReader, declared_shape, graph_type
from nntool.importers.opaque import free_name, reason_for
from nntool.text import shown

Operands = Sequence[Operand | None]


def import_onnx(
    content: bytes,
    name: str = "model",
    folder: Path | None = None,
    input_shapes: InputShapes = (),
    input_values: InputValues = (),
) -> NNGraph:
    """Returns the graph of an `.onnx` file's content. `folder` holds its external data, unless it is in memory."""
    model = reader.read_model(content)
    importer = OnnxImporter(model, name, folder, {})
    G = importer.build(input_shapes, input_values)
    # Only now is it known how many boxes the model reads of a suppression that sets no limit, as PyTorch's does not.
    most_rows = importer.lists.rows_needed()
    return OnnxImporter(model, name, folder, most_rows).build(input_shapes, input_values) if most_rows else G


def _is_time_major(node: onnx.NodeProto) -> bool:
    is_batch_first = any(attribute.name == "layout" and attribute.i for attribute in node.attribute)
    return node.op_type in ("LSTM", "GRU", "RNN") and not is_batch_first


@dataclass
class Scope:
    """A Scope has the tensors that a graph, a branch or one call of a function can name."""

    opsets: Mapping[str, int]
    prefix: str = ""  # of its nodes' names
    depth: int = 0
    outer: "Scope | None" = None  # a branch sees the tensors around it, and a function does not
    arguments: Mapping[str, onnx.AttributeProto] = field(default_factory=dict)  # the attributes of a function's call
    operands: dict[str, Operand | None] = field(default_factory=dict)
    stored: dict[str, onnx.TensorProto | onnx.SparseTensorProto] = field(default_factory=dict)  # decoded when read
    declared: dict[str, onnx.TypeProto] = field(default_factory=dict)

    def declare(self, graph: onnx.GraphProto) -> None:
        """Takes in a graph's initializers, and the types that it states."""
        self.stored |= {tensor.name: tensor for tensor in graph.initializer}
        self.stored |= {tensor.values.name: tensor for tensor in graph.sparse_initializer}
        self.declared |= {info.name: info.type for info in (*graph.value_info, *graph.output)}

    def holds(self, name: str) -> bool:
        return name in self.operands or name in self.stored

    def with_arguments(self, node: onnx.NodeProto) -> onnx.NodeProto:
        """Returns the node, with the call's attributes where it refers to them."""
        if not any(attribute.ref_attr_name for attribute in node.attribute):
            return node
        result = onnx.NodeProto()
        result.CopyFrom(node)
        del result.attribute[:]
        for attribute in node.attribute:
            if source := self.arguments.get(attribute.ref_attr_name) if attribute.ref_attr_name else attribute:
                result.attribute.append(source)
                result.attribute[-1].name = attribute.name
        return result


class OnnxImporter:
    """An OnnxImporter converts a file's nodes one by one, and inlines its functions and branches."""

    def __init__(self, model: onnx.ModelProto, name: str, folder: Path | None, most_rows: Mapping[str, int]) -> None:
        self._model, self._builder, self._tensors = model, GraphBuilder(name), TensorReader(folder)
        self._functions = {
            (reader.domain_of(function.domain), function.name, function.overload): function
            for function in model.functions
        }
        self._symbols: dict[str, int] = {}
        self._unreadable: set[Operand | None] = set()  # outputs of opaque nodes that lack a shape or a type
        suppresses = any(node.op_type == "NonMaxSuppression" for node in model.graph.node)
        self.lists = ListOperators(self._builder, most_rows, suppresses=suppresses)
        self._node_count = 0
        self._roundings, self._narrowing = Roundings(), floats.Narrowing()

    def build(self, input_shapes: InputShapes, input_values: InputValues) -> NNGraph:
        """Returns the graph, with integer nodes where the file rounds, and tidied."""
        graph, scope = self._model.graph, Scope(reader.opsets_of(self._model.opset_import))
        scope.declare(graph)
        inputs = [info for info in graph.input if info.name not in scope.stored]
        fixed = fixed_inputs([info.name for info in inputs], input_values)
        self._add_inputs(scope, inputs, input_shapes, fixed)
        inputs = [info for number, info in enumerate(inputs) if number not in fixed]
        self._builder.reserved |= {f"output_{number + 1}" for number in range(len(graph.output))}
        results = self._add_nodes(scope, graph.node, [info.name for info in graph.output])
        for number, (output, result) in enumerate(zip(graph.output, results, strict=True), 1):
            if not isinstance(result, Value):
                raise NNToolError(f"the output {shown(output.name)} is a sequence, and only tensors are supported")
            self._builder.reserved.remove(f"output_{number}")
            self._builder.output(self._narrowing.value(result), f"output_{number}")
        G = self._builder.finish()
        for node, value in zip((*G.input_nodes(), *G.output_nodes()), (*inputs, *graph.output), strict=True):
            node.own_name = shown(value.name)
        make_integer(G, self._roundings)
        recognize_spectrograms(G)
        tidy(G)
        floats.warn_of_interface([*inputs, *graph.output])
        return G

    def _add_inputs(
        self, scope: Scope, inputs: Sequence[onnx.ValueInfoProto], wanted: InputShapes, fixed: Mapping[int, Array]
    ) -> None:
        check_count(len(inputs), reader.MAX_OPERANDS, "inputs")
        for info in inputs:
            kind = info.type.WhichOneof("value") or "nothing"
            found = graph_type(info.type.tensor_type.elem_type).name if kind == "tensor_type" else kind
            if found not in INTERFACE_TYPES:
                found = {"object": "string"}.get(found, found.removesuffix("_type"))
                types = ", ".join(INTERFACE_TYPES)
                raise NNToolError(f"the input {shown(info.name)} has the type {found}; export it as one of {types}")
        declared = {info.name: declared_shape(info.type) for info in inputs}
        time_major = {name for node in self._model.graph.node if _is_time_major(node) for name in node.input[:1]}
        shapes, self._symbols = bind_inputs(declared, wanted, time_major)
        if len(shapes) < len(inputs):
            raise DamagedOnnxError("two inputs have one name")
        for number, info in enumerate(inputs):
            shape, qtype = shapes[info.name], QType(graph_type(info.type.tensor_type.elem_type))
            if number in fixed:
                scope.operands[info.name] = self._builder.constant(stored_value(fixed[number], info.name, shape, qtype))
            else:
                scope.operands[info.name] = self._builder.input(shape, qtype)

    def _add_nodes(self, scope: Scope, nodes: Sequence[onnx.NodeProto], results: Sequence[str]) -> list[Operand | None]:
        if scope.depth > reader.MAX_NESTING:
            raise NNToolError(f"functions and branches are nested past the limit of {reader.MAX_NESTING}")
        self._node_count += max(len(nodes), 1)
        check_count(
            self._node_count, reader.MAX_NODES, "nodes or more, with its functions inlined and its loops unrolled"
        )
        order, read = reader.running_order(nodes, results)
        # Nodes that have names choose first, so that none loses its own to a made-up one.
        names = {i: self._reserve(scope, nodes[i], i) for i in sorted(order, key=lambda i: not nodes[i].name)}
        self._roundings.dynamic |= {names[index] for index in dynamic.undone(nodes, results) if index in names}
        for index in order:
            node, name = quantlab.standardized(scope.with_arguments(nodes[index])), names[index]
            with self._builder.naming(name):
                outputs = self._outputs(scope, node, name, [tensor in read for tensor in node.output])
            for tensor, output in zip(node.output, outputs, strict=False):
                if tensor and scope.holds(tensor):
                    raise DamagedOnnxError(f"{name} writes {shown(tensor)!r}, which is an input or an initializer")
                scope.operands[tensor] = output
        return [self._operand(scope, result, "an output") for result in results]

    def _reserve(self, scope: Scope, node: onnx.NodeProto, index: int) -> str:
        name = scope.prefix + shown(node.name or f"{shown(node.op_type)}_{index}")
        while name in self._builder.reserved or name in self._builder.graph:
            name = f"{name}_{index}"
        self._builder.reserved.add(name)
        return name

    def _operand(self, scope: Scope, name: str, user: str) -> Operand | None:
        while not scope.holds(name):
            if scope.outer is None:
                raise DamagedOnnxError(f"{user} reads {shown(name)!r}, which nothing writes")
            scope = scope.outer
        if name not in scope.operands:
            stored = scope.stored[name]
            array = self._tensors.array(stored) if isinstance(stored, onnx.TensorProto) else self._tensors.dense(stored)
            scope.operands[name] = self._builder.constant(array)
        return scope.operands[name]

    def _outputs(self, scope: Scope, node: onnx.NodeProto, name: str, is_read: list[bool]) -> Operands:
        operands = [self._operand(scope, tensor, name) if tensor else None for tensor in node.input]
        domain = reader.domain_of(node.domain)
        key = f"{shown(domain)}.{shown(node.op_type)}" if domain else shown(node.op_type)
        function = self._functions.get((domain, node.op_type, node.overload))
        if function and key not in CONVERTERS:
            return self._inline(scope, function, node, name, operands)
        operands = self._narrowing.operands(key, operands)
        try:
            if key not in CONVERTERS:
                raise UnsupportedError(EXCLUDED.get(shown(node.op_type), "the operator is not supported"))
            if self._unreadable.isdisjoint(operands):
                return self._convert(scope, node, name, key, operands, is_read)
            reason = ""
        except (RuleError, UnsupportedError) as error:
            reason = reason_for(key, error)
        return self._add_opaque(scope, node, name, operands, reason)

    def _convert(
        self, scope: Scope, node: onnx.NodeProto, name: str, key: str, operands: Operands, is_read: list[bool]
    ) -> Operands:
        domain, converter = reader.domain_of(node.domain), CONVERTERS[key]
        opset = scope.opsets.get(domain, 0)
        schema = schema_of(node, opset)
        attributes = checked_attributes(node, name, schema, converter.attributes, self._tensors)

        def run_graph(graph: onnx.GraphProto, inputs: Operands = (), prefix: str = scope.prefix) -> list[Operand]:
            inner = Scope(scope.opsets, prefix, scope.depth + 1, scope, scope.arguments)
            inner.declare(graph)
            inner.operands = {info.name: given for info, given in zip(graph.input, inputs, strict=False)}
            results = self._add_nodes(inner, graph.node, [info.name for info in graph.output])
            if (inputs or self._builder.conditions) and not self._unreadable.isdisjoint(results):
                raise UnsupportedError(f"a {'step' if inputs else 'branch'} gives a tensor of unknown shape or type")
            if self._builder.conditions:  # a merge reads them
                results = [self._narrowing.value(x) if isinstance(x, Value) else x for x in results]
            return [result for result in results if result is not None]

        call = NodeCall(
            name, node.op_type, opset, self._builder, operands, attributes, is_read, run_graph, self._roundings
        )
        try:
            with np.errstate(all="ignore"):
                made = self.lists.convert(call, functools.partial(between.convert, converter))
        except RuleError:
            raise
        except TypeError as error:
            if schema:
                raise
            raise DamagedOnnxError(f"{name} lacks an attribute, or has one of the wrong type") from error
        except (DimError, GraphError, ValueError, IndexError, ArithmeticError) as error:
            # The last three are NumPy's answers to shapes and numbers that do not fit together.
            cause = str(error).partition("\n")[0].removeprefix(f"{name}: ")
            raise NNToolError(f"{name}: {cause}") from error
        results: Operands = made if isinstance(made, list) else [made]
        for index in np.flatnonzero(is_read).tolist():
            if index >= len(results) or results[index] is None:
                role = f" ({schema.outputs[index].name})" if schema and index < len(schema.outputs) else ""
                raise UnsupportedError(f"output {index}{role} is not supported")
        return results

    def _inline(
        self, scope: Scope, function: onnx.FunctionProto, node: onnx.NodeProto, name: str, operands: Operands
    ) -> Operands:
        if len(operands) > len(function.input) or len(node.output) > len(function.output):
            raise DamagedOnnxError(f"{name} has more inputs or outputs than the function that it calls")
        arguments = {attribute.name: attribute for attribute in (*function.attribute_proto, *node.attribute)}
        opsets = {**scope.opsets, **reader.opsets_of(function.opset_import)}
        inner = Scope(opsets, f"{name}_", scope.depth + 1, arguments=arguments)
        inner.operands = dict.fromkeys(function.input) | dict(zip(function.input, operands, strict=False))
        inner.declared = {info.name: info.type for info in function.value_info}
        outputs = zip(function.output, node.output, strict=False)
        inner.declared |= {own: scope.declared[outer] for own, outer in outputs if outer in scope.declared}
        return self._add_nodes(inner, function.node, function.output[: len(node.output)])

    def _add_opaque(self, scope: Scope, node: onnx.NodeProto, name: str, operands: Operands, reason: str) -> Operands:
        free_name(self._builder.graph, name)
        schema = schema_of(node, scope.opsets.get(reader.domain_of(node.domain), 0))
        can_infer = self._unreadable.isdisjoint(operands)
        inferred = fallback.inferred_types(node, schema, operands) if schema and can_infer else {}
        implicit = [tensor for tensor in dict.fromkeys(reader.names_read(node)) if tensor not in node.input]
        inputs = fallback.held_inputs([*operands, *(self._operand(scope, tensor, name) for tensor in implicit)])
        usual = QType(inputs[0].dtype) if inputs else QType()
        types = [(inferred.get(tensor), scope.declared.get(tensor)) for tensor in node.output]
        outputs = [fallback.best_output(candidates, self._symbols, usual) for candidates in types]
        made = fallback.stand_in(node, reason, operands, plain_attributes(node, self._tensors), outputs)
        results = self._builder.add(made, *inputs)
        self._builder.gate(made)
        self._unreadable |= {x for x, declared in zip(results, made.declared, strict=True) if declared.problem}
        return results
