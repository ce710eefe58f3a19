"""Shows a converter one node of an ONNX file, with its attributes checked against the operator's definition."""

import itertools
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, SupportsInt, cast

import onnx

from nntool.graph import Array, GraphError
from nntool.graph.building import GraphBuilder, Value
from nntool.importers.errors import DamagedOnnxError, UnsupportedError
from nntool.importers.onnx.integers.rounding import Roundings
from nntool.importers.onnx.reader import MAX_OPERANDS, domain_of
from nntool.importers.onnx.tensors import TensorReader
from nntool.text import shown

Operand = Value | tuple[Value, ...]  # a tensor, or a sequence of them

_REDEFINED = {"MeanVarianceNormalization": 9}  # before this opset, an experimental operator had the name


@dataclass(frozen=True)
class NodeCall:
    """A NodeCall has a node's inputs and attributes, and the builder that takes its nodes."""

    name: str
    op_type: str
    opset: int  # of the node's domain
    builder: GraphBuilder
    inputs: Sequence[Operand | None]  # None where an optional input is left out
    attributes: Mapping[str, Any]  # with this opset's defaults: numbers, text, arrays, graphs, and lists of them
    is_read: Sequence[bool]  # for each output
    # Adds a subgraph's nodes, and gives its outputs. A loop's body also takes its inputs, and a prefix for its names.
    run_graph: Callable[..., list[Operand]]
    roundings: Roundings

    def all_inputs(self) -> list[Value]:
        """Returns all inputs, each of which must be present and a tensor."""
        return [self.input(index) for index in range(len(self.inputs))]

    def attribute(self, name: str, default: Any = None) -> Any:
        """Returns an attribute, or `default` where neither the node nor its opset has a value."""
        return self.attributes.get(name, default)

    def choice(self, name: str, choices: Collection[Any], default: Any = None) -> Any:
        """Returns an attribute of which only some values are implemented."""
        if (value := self.attribute(name, default)) not in choices:
            raise UnsupportedError(f"{name}={shown(value)} is not supported")
        return value

    def has_input(self, index: int) -> bool:
        return index < len(self.inputs) and self.inputs[index] is not None

    def optional(self, index: int) -> Value | None:
        """Returns an input, or None if it is left out."""
        return self.input(index) if self.has_input(index) else None

    def input(self, index: int) -> Value:
        operand = self.inputs[index] if self.has_input(index) else None
        if not isinstance(operand, Value):
            raise self.invalid(f"input {index} is {'missing' if operand is None else 'a sequence'}")
        return operand

    def sequence(self, index: int) -> tuple[Value, ...]:
        if not self.has_input(index) or not isinstance(operand := self.inputs[index], tuple):
            raise self.invalid(f"input {index} is not a sequence")
        return operand

    def array(self, index: int, role: str) -> Array:
        """Returns the values of an input that has to be known at import. A refusal calls it `role`."""
        if (array := self.input(index).constant) is None:
            raise UnsupportedError(f"the {role} must be constant")
        return array

    def number(self, index: int, role: str) -> Any:
        """Returns an input that has to be one constant number."""
        if (array := self.array(index, role)).size != 1:
            raise self.invalid(f"the {role} should be one number, not {array.size}")
        return array.item()

    def integers(self, index: int, role: str) -> list[int]:
        """Returns a short constant list, such as a shape or axes, flattened."""
        array = self.array(index, role)
        if array.size and (array.dtype.kind not in "iu" or array.size > MAX_OPERANDS):
            raise self.invalid(f"the {role} should be a few integers, not {array.size} of {array.dtype}")
        return [int(number) for number in array.flat]

    def listed(self, name: str, index: int) -> list[int] | None:
        """Returns integers that are an attribute in early opsets and an input in later ones."""
        return self.integers(index, name) if self.has_input(index) else self.attribute(name)

    def invalid(self, cause: str) -> GraphError:
        """Returns the error to raise for a node that contradicts the format."""
        return GraphError(f"{self.name}: {cause}")


def schema_of(node: onnx.NodeProto, opset: int) -> onnx.defs.OpSchema | None:
    """Returns ONNX's definition of a node's operator in an opset, if it has one.

    Before the opset that brought an operator, this is its first definition: onnxruntime writes LayerNormalization so.
    """
    domain = domain_of(node.domain)
    try:
        if not onnx.defs.has(node.op_type, domain) or opset < _REDEFINED.get(node.op_type, opset):
            return None
        version = next(v for v in itertools.count(max(opset, 0)) if onnx.defs.has(node.op_type, v, domain))
        return onnx.defs.get_schema(node.op_type, version, domain)
    except TypeError:  # for a name that is not UTF-8, or an absurd opset
        return None


def plain_attributes(node: onnx.NodeProto, tensors: TensorReader) -> dict[str, Any]:
    """Returns the attributes that a node sets, as numbers, text, arrays, graphs, and lists of them."""
    return {shown(attribute.name): _plain(_stored(attribute), tensors) for attribute in node.attribute}


def checked_attributes(
    node: onnx.NodeProto, name: str, schema: onnx.defs.OpSchema | None, heeded: Collection[str], tensors: TensorReader
) -> dict[str, Any]:
    """Returns a node's attributes with the defaults. One that is not `heeded` is refused, unless it has its default."""
    defined, given = dict(schema.attributes) if schema else {}, plain_attributes(node, tensors)
    defaults = {key: _plain(_stored(spec.default_value), tensors) for key, spec in defined.items()}
    for attribute in node.attribute:
        key = shown(attribute.name)
        if schema and key not in defined:
            raise UnsupportedError(f"the attribute {key} is not part of the operator in the model's opset")
        if schema and attribute.type != int(cast(SupportsInt, defined[key].type)):
            raise DamagedOnnxError(f"the attribute {key} of {name} has the wrong type")
        if key not in heeded and (defaults.get(key) is None or given[key] != defaults[key]):
            raise UnsupportedError(f"the attribute {key} is not supported")
    if missing := [key for key, spec in defined.items() if spec.required and key not in given]:
        raise DamagedOnnxError(f"{name} lacks the attribute {missing[0]}")
    if schema and not schema.min_input <= len(node.input) <= schema.max_input:
        raise DamagedOnnxError(f"{name} has {len(node.input)} inputs, which {node.op_type} does not take")
    return {key: value for key, value in (defaults | given).items() if value is not None}


def _stored(attribute: onnx.AttributeProto) -> Any:
    try:
        return onnx.helper.get_attribute_value(attribute)
    except ValueError:
        raise DamagedOnnxError(f"the attribute {shown(attribute.name)} has no value") from None


def _plain(value: Any, tensors: TensorReader) -> Any:
    match value:
        case bytes():
            return value.decode(errors="replace")
        case list():
            return [_plain(item, tensors) for item in value]
        case onnx.TensorProto():
            return tensors.array(value)
        case onnx.SparseTensorProto():
            return tensors.dense(value)
    return value
