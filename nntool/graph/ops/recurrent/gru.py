"""The gated recurrent unit."""

from collections.abc import Sequence
from dataclasses import dataclass

from nntool.graph.ops.recurrent.base import RecurrentParameters, Step
from nntool.graph.ops.recurrent.cells import ACTIVATIONS, GRU_GATES, FloatGru, Gate, Values, Watch
from nntool.graph.ops.recurrent.fixed import FixedGru
from nntool.graph.parameters import rule


@dataclass(eq=False, repr=False, kw_only=True)
class GRUParameters(RecurrentParameters):
    """state = z * state + (1 - z) * candidate.

    The gate r scales the state before the candidate's matrix, or with `linear_before_reset` the product and its bias.
    """

    op_name = "gru"
    INPUT_NAMES = (
        "input",
        *("w_2_z_w", "w_2_r_w", "w_2_h_w"),
        *("r_2_z_w", "r_2_r_w", "r_2_h_w"),
        *("z_b", "r_b", "w_h_b", "r_h_b"),
        "h_state",
    )
    STATE_PARAMETERS = ("h_state",)

    linear_before_reset: bool = False
    activation_zr: str = "sigmoid"

    @property
    def gate_inputs(self) -> Sequence[Gate]:
        return GRU_GATES

    @rule("the activation of the gates z and r must be sigmoid or tanh")
    def _check_gate_activation(self) -> str | None:
        return None if self.activation_zr in ("sigmoid", "tanh") else self.activation_zr

    def fixed_cell(self, values: Values) -> FixedGru:
        return FixedGru(self, values)

    def _step(self, values: Values, watch: Watch) -> Step:
        activations = ACTIVATIONS[self.activation], ACTIVATIONS[self.activation_zr]
        return FloatGru(values, watch, *activations, self.linear_before_reset).step
