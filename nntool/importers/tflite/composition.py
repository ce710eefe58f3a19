"""Lets a converter compose its nodes with the functions of `graph/building/`, as the ONNX importer does."""

from collections.abc import Callable

from nntool.graph import Tensor
from nntool.graph.building import GraphBuilder, Value
from nntool.importers.tflite.call import OperatorCall
from nntool.importers.tflite.converters.base import checked
from nntool.importers.tflite.tensors import Operand


def composed(call: OperatorCall, build: Callable[..., Value], *operands: Operand) -> list[Operand]:
    """Adds the nodes that `build` makes of the operands' values, and returns its result as the operator's output."""
    builder = GraphBuilder()
    values = [
        builder.input(operand.dim.shape, operand.qtype)
        if operand.value is None
        else builder.constant(operand.value, operand.qtype)
        for operand in operands
    ]
    made: dict[Tensor, Operand] = {x.source: given for x, given in zip(values, operands, strict=True) if x.source}
    with builder.naming(call.name):
        result = builder.tensor(checked(call, lambda: build(*values)), f"{call.name}_value")
    graph = builder.graph
    for node in graph.steps():
        if node.is_constant:
            made[node, 0] = Operand.of(node.execute([])[0], node.out_qs[0])
        elif node.is_operator:
            outputs = call.add(node, [made[edge.tensor] for edge in graph.in_edges(node)])
            made |= {(node, index): output for index, output in enumerate(outputs)}
    return [made[result]]
