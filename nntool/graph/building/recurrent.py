"""The constants of a recurrent node, from weights that are stacked by gate."""

from collections.abc import Sequence

from nntool.graph.ops.recurrent.cells import Gate
from nntool.graph.qtype import Array


def gate_constants(
    gates: Sequence[Gate], of_input: Array, of_state: Array, input_bias: Array, state_bias: Array
) -> dict[str, Array]:
    """By the name of the node's input. Each array has an entry for each gate, and matrices are [units, depth]."""
    constants: dict[str, Array] = {}
    for gate, first, second, bias, other in zip(gates, of_input, of_state, input_bias, state_bias, strict=True):
        constants |= {gate.of_input: first, gate.of_state: second}
        constants |= {gate.bias: bias, gate.state_bias: other} if gate.state_bias else {gate.bias: bias + other}
    return constants
