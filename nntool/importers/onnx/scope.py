"""The tensors that a graph, a branch or one call of a function can name."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import onnx

from nntool.importers.onnx.call import Operand


@dataclass
class Scope:
    opsets: Mapping[str, int]
    prefix: str = ""  # of its nodes' names
    depth: int = 0
    outer: "Scope | None" = None  # a branch sees the tensors around it, and a function does not
    arguments: Mapping[str, onnx.AttributeProto] = field(default_factory=dict)  # the attributes of a function's call
    operands: dict[str, Operand | None] = field(default_factory=dict)
    stored: dict[str, onnx.TensorProto | onnx.SparseTensorProto] = field(default_factory=dict)  # decoded when read
    declared: dict[str, onnx.TypeProto] = field(default_factory=dict)

    def declare(self, graph: onnx.GraphProto) -> None:
        self.stored |= {each.name: each for each in graph.initializer}
        self.stored |= {each.values.name: each for each in graph.sparse_initializer}
        self.declared |= {each.name: each.type for each in (*graph.value_info, *graph.output)}

    def holds(self, name: str) -> bool:
        return name in self.operands or name in self.stored

    def with_arguments(self, node: onnx.NodeProto) -> onnx.NodeProto:
        """The node, with the call's attributes where it refers to them."""
        if not any(each.ref_attr_name for each in node.attribute):
            return node
        result = onnx.NodeProto()
        result.CopyFrom(node)
        del result.attribute[:]
        for each in node.attribute:
            if source := self.arguments.get(each.ref_attr_name) if each.ref_attr_name else each:
                result.attribute.append(source)
                result.attribute[-1].name = each.name
        return result
