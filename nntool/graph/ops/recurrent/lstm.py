"""The LSTM, with its optional peepholes, projection and layer norm."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from nntool.graph.dim import Dim
from nntool.graph.ops.base import MAX_RESCALE
from nntool.graph.ops.boundary import OutputParameters
from nntool.graph.ops.recurrent.base import RecurrentParameters, Step
from nntool.graph.ops.recurrent.cells import ACTIVATIONS, LSTM_GATES, FloatLstm, Gate, Values, Watch
from nntool.graph.ops.recurrent.fixed import FixedLstm
from nntool.graph.ops.recurrent.litert import GATE_FRACTION_BITS, LitertLstm, litert_factors
from nntool.graph.parameters import GraphError, rule
from nntool.graph.qtype import QType

if TYPE_CHECKING:
    from nntool.graph.nngraph import NNGraph


@dataclass(eq=False, repr=False, kw_only=True)
class LSTMParameters(RecurrentParameters):
    """With no input gate, 1 - forget stands in for it. A clip of 0 is none."""

    op_name = "lstm"
    INPUT_NAMES = (
        "input",
        *("i_2_i_w", "i_2_f_w", "i_2_c_w", "i_2_o_w"),
        *("r_2_i_w", "r_2_f_w", "r_2_c_w", "r_2_o_w"),
        *("c_2_i_w", "c_2_f_w", "c_2_o_w"),
        *("i_b", "f_b", "c_b", "o_b"),
        *("proj_w", "proj_b", "i_state", "c_state"),
        *("i_norm", "f_norm", "c_norm", "o_norm"),
    )
    STATE_PARAMETERS = ("c_state", "i_state")
    TAKES_ROW_SCALES = False
    PEEPHOLES: ClassVar = ("c_2_i_w", "c_2_f_w", "c_2_o_w")
    NORMS: ClassVar = ("i_norm", "f_norm", "c_norm", "o_norm")
    _EXTRAS: ClassVar = (*PEEPHOLES, "proj_w", "proj_b", *NORMS)
    _INPUT_GATE: ClassVar = ("i_2_i_w", "r_2_i_w", "i_b", "c_2_i_w", "i_norm")

    absent: tuple[str, ...] = _EXTRAS
    cell_clip: float = 0.0
    proj_clip: float = 0.0
    hidden_q: QType | None = None  # what the cells' outputs are computed in, if not in the layer's output type
    sum_scales: tuple[float, ...] = ()  # of each gate's int16 sums before an integer layer norm

    @property
    def gates(self) -> str:
        """A letter for each gate: input, forget, cell and output."""
        return "fco" if "i_2_i_w" in self.absent else "ifco"

    @property
    def gate_inputs(self) -> Sequence[Gate]:
        return [LSTM_GATES[letter] for letter in self.gates]

    @property
    def is_litert_int8(self) -> bool:
        return self.in_qs[0].dtype == self.named_qs["i_state"].dtype == np.int8

    def sum_scale(self, gate: str) -> float:
        return self.sum_scales[self.gates.index(gate)] if self.sum_scales else 2.0**-GATE_FRACTION_BITS

    def set_c_state_as_output(self, G: NNGraph) -> None:
        """Add the cell state after the last step as an output of the graph."""
        if not any(edge.from_idx == 1 and isinstance(edge.to_node, OutputParameters) for edge in G.out_edges(self)):
            G.connect((self, 1), G.add_output())
        G.add_dimensions()

    def bind(self, in_dims: Sequence[Dim], in_qs: Sequence[QType]) -> None:
        names = set(self.input_names)
        wanted = set(self.INPUT_NAMES) - set(self._EXTRAS) | ({"proj_w"} if "proj_b" in names else set())
        wanted.update(name for group in (self.PEEPHOLES, self.NORMS) if names & set(group) for name in group)
        if not names & set(self._INPUT_GATE):
            wanted -= set(self._INPUT_GATE)
        if missing := [name for name in self.absent if name in wanted]:
            raise GraphError(f"{self.name}: the input {missing[0]} is missing")
        super().bind(in_dims, in_qs)

    @rule("a float LSTM must have an activation: without one, LiteRT reads memory that it has not written")
    def _check_has_activation(self) -> str | None:
        return "none" if self.is_float and self.activation == "none" else None

    @rule("clips must not be negative")
    def _check_clips(self) -> str | None:
        return next((f"{clip:g}" for clip in (self.cell_clip, self.proj_clip) if not clip >= 0), None)

    @rule("the sums before a layer norm must have a positive scale for each gate")
    def _check_sum_scales(self) -> str | None:
        is_valid = len(self.sum_scales) in (0, len(self.gates)) and all(0 < each < 2**128 for each in self.sum_scales)
        return None if is_valid else ", ".join(f"{each:g}" for each in self.sum_scales[:5])

    def misplaces_peepholes(self, in_dims: Sequence[Dim]) -> bool:
        """LiteRT's int8 kernel takes as many peepholes as the projection has outputs."""
        dims = dict(zip(self.input_names, in_dims, strict=True))
        return "c_2_f_w" in dims and dims["i_state"].size() != dims["c_state"].size()

    @rule("the factors into an int8 layer's gates and output must be below 2^30")
    def _check_factors(self) -> str | None:
        factors = litert_factors(self) if self.is_litert_int8 else {}
        return next((f"{factor:.3g}" for factor in factors.values() if not factor < MAX_RESCALE), None)

    def fixed_cell(self, values: Values) -> FixedLstm:
        return FixedLstm(self, values)

    def _step(self, values: Values, watch: Watch) -> Step:
        if self.is_float:
            return FloatLstm(values, watch, ACTIVATIONS[self.activation], self.cell_clip, self.proj_clip).step
        return LitertLstm(self, values).step
