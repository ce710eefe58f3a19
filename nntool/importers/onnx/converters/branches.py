"""Converts If: to the nodes of one branch if the condition is constant, and else to those of both and their merges."""

import numpy as np

from nntool.errors import NNToolError
from nntool.graph.building import Value, moves
from nntool.graph.building.builder import inverse
from nntool.graph.ops import MergeParameters
from nntool.importers.errors import UnsupportedError, unlike_branches
from nntool.importers.onnx.call import NodeCall, Operand
from nntool.importers.onnx.converters.base import converts
from nntool.importers.onnx.integers.between import plain

_BRANCHES = {True: "then_branch", False: "else_branch"}


@converts(
    "If",
    attributes="then_branch else_branch",
    note="Only the branch that is taken runs. Both must give the same shapes",
)
def _if(call: NodeCall) -> list[Operand]:
    condition = call.input(0)
    if condition.constant is not None:
        return call.run_graph(call.attribute(_BRANCHES[bool(call.number(0, "condition"))]))
    if condition.size != 1 or condition.dtype != np.bool_:
        raise call.invalid("its condition should be one bool")
    condition, sides = moves.reshape(condition, condition.source_shape), []
    for side, attribute in _BRANCHES.items():
        try:
            with call.builder.branch(condition, side):
                sides.append(call.run_graph(call.attribute(attribute)))
        except NNToolError as error:
            if len(call.builder.conditions) or isinstance(error, UnsupportedError):
                raise
            raise NNToolError(
                f"{error} (in the {attribute} of {call.name}; if an input chooses the branch, give its --input-value)"
            ) from error
    if len(sides[0]) != len(sides[1]):
        raise call.invalid("its branches differ in their number of outputs")
    return [_merged(call, condition, first, second) for first, second in zip(*sides, strict=True)]


def _merged(call: NodeCall, condition: Value, first: Operand | None, second: Operand | None) -> Operand:
    if isinstance(first, tuple) and isinstance(second, tuple):
        if len(first) != len(second):
            raise unlike_branches(f"sequences of {len(first)}", len(second))
        return tuple(_merged_tensor(call, condition, *pair) for pair in zip(first, second, strict=True))
    return _merged_tensor(call, condition, first, second)


def _merged_tensor(call: NodeCall, condition: Value, *operands: Operand | None) -> Value:
    if operands[0] is operands[1] and isinstance(operands[0], Value):
        return operands[0]
    first, second = (plain(call, operand) for operand in operands)
    if not (isinstance(first, Value) and isinstance(second, Value)) or first.dtype != second.dtype:
        raise call.invalid("its branches give different types")
    if first.shape != second.shape:
        raise unlike_branches(first.dim, second.dim)
    if first.constant is not None and second.constant is not None and np.array_equal(first.constant, second.constant):
        return first  # such as a shape, which has to stay constant
    order = moves.leader([first, second]).order
    (result,) = call.builder.add(MergeParameters(""), condition, *(moves.transpose(x, order) for x in (first, second)))
    return moves.transpose(result, inverse(order))
