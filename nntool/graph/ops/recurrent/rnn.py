"""The plain RNN."""

from collections.abc import Sequence
from dataclasses import dataclass

from nntool.graph.ops.recurrent.base import RecurrentParameters, Step
from nntool.graph.ops.recurrent.cells import ACTIVATIONS, RNN_GATE, FloatRnn, Gate, Values, Watch
from nntool.graph.ops.recurrent.fixed import FixedCell


@dataclass(eq=False, repr=False, kw_only=True)
class RNNParameters(RecurrentParameters):
    """state = activation(input weights * input + recurrent weights * state + bias)."""

    op_name = "rnn"
    INPUT_NAMES = ("input", "i_2_i_w", "r_2_i_w", "i_b", "i_state")
    STATE_PARAMETERS = ("i_state",)

    @property
    def gate_inputs(self) -> Sequence[Gate]:
        return [RNN_GATE]

    def fixed_cell(self, values: Values) -> FixedCell:
        return FixedCell(self, values)

    def _step(self, values: Values, watch: Watch) -> Step:
        return FloatRnn(values, watch, ACTIVATIONS[self.activation]).step
