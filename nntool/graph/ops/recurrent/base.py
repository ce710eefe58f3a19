"""What the recurrent layers share: named inputs, their shapes and types, and the walk along the sequence."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from nntool.graph.dim import Dim, DimError
from nntool.graph.ops.base import OperatorParameters, type_names, types_rule
from nntool.graph.ops.boundary import ConstantInputParameters
from nntool.graph.ops.recurrent.cells import ACTIVATIONS, Gate, Values, Watch, ignore
from nntool.graph.ops.recurrent.fixed import MAX_DEPTH, STATE_FRACTION_BITS, FixedCell
from nntool.graph.parameters import GraphError, rule
from nntool.graph.qtype import Array, QType

if TYPE_CHECKING:
    from nntool.graph.nngraph import NNGraph

# From an input and the states to the next states, the hidden one last.
Step = Callable[[Array, list[Array]], list[Array]]


def _has_fraction_bits(qtype: QType, choices: range) -> bool:
    bits = -math.log2(qtype.tensor_scale)
    return abs(bits - round(bits)) < 1e-3 and round(bits) in choices


@dataclass(eq=False, repr=False, kw_only=True)
class RecurrentParameters(OperatorParameters):
    """The input is batch x time x depth, time x batch x depth, or batch x depth for a single step.

    An input's place in `INPUT_NAMES` is its edge's `to_idx`. Those in `absent` have no edge, and no entry in `in_dims`
    or `in_qs`. The outputs are the sequence, then the last value of each of `STATE_PARAMETERS`.
    """

    INPUT_NAMES: ClassVar[tuple[str, ...]]
    STATE_PARAMETERS: ClassVar[tuple[str, ...]]
    TAKES_ROW_SCALES: ClassVar[bool] = True
    input_count = None

    absent: tuple[str, ...] = ()
    activation: str = "tanh"
    time_major: bool = False
    revert: bool = False  # walks from the last step to the first; each output stays at its input's place
    restarts: bool = False  # each run starts from the same constants, as a loop does, unless the caller has the states
    has_state_inputs: bool = False

    @classmethod
    def get_name_indexes(cls) -> dict[str, int]:
        return {name: index for index, name in enumerate(cls.INPUT_NAMES)}

    @property
    def input_names(self) -> list[str]:
        """The inputs that are there."""
        return [name for name in self.INPUT_NAMES if name not in self.absent]

    @property
    def named_qs(self) -> dict[str, QType]:
        return dict(zip(self.input_names, self.in_qs, strict=True))

    @property
    def gate_inputs(self) -> Sequence[Gate]:
        raise NotImplementedError

    @property
    def state_positions(self) -> dict[int, int]:
        """For each state's place among the inputs, the output that holds its last value."""
        return {self.input_names.index(name): output for output, name in enumerate(self.STATE_PARAMETERS, 1)}

    @property
    def is_litert_int8(self) -> bool:
        """Whether it computes as LiteRT's int8 LSTM does. LiteRT cannot run any other integer layer."""
        return False

    @property
    def n_cells(self) -> int:
        """The number of time steps."""
        return self._steps_and_batch(self.in_dims[0])[0]

    @property
    def n_input_cells(self) -> int:
        """Every step has an input and an output."""
        return self.n_cells

    n_output_cells = n_input_cells

    @property
    def rnn_states_as_inputs(self) -> bool:
        return self.has_state_inputs

    @property
    def n_batches(self) -> int:
        return self._steps_and_batch(self.in_dims[0])[1]

    @property
    def n_inputs(self) -> int:
        return self.in_dims[0].shape[-1]

    @property
    def n_states(self) -> int:
        """The number of units, which a projection does not change."""
        return self.in_dims[1].shape[0]

    def set_states_as_inputs(self, G: NNGraph) -> None:
        """Replace each state by an input of the graph, `<state>_<node>`, which a run updates in place."""
        for state in self.STATE_PARAMETERS:
            own = G.in_edges(self)[self.input_names.index(state)]
            if isinstance(old := own.from_node, ConstantInputParameters):
                readers = G.out_edges(old) if old.is_mutated else [own]
                for edge in readers:
                    G.remove_edge(edge)
                if not G.reader_count(old):
                    G.remove(old)
                new = G.add_input(old.dims, G.unique_name(f"{state}_{self.name}"), old.qtype)
                new.start = old.value
                for edge in readers:
                    G.connect((new, 0), edge.to_node, edge.to_idx)
        self.has_state_inputs = True
        G.add_dimensions()

    def input_indexes(self, count: int) -> Sequence[int]:
        if count != len(self.input_names):
            raise GraphError(f"{self.name}: has {count} inputs, but takes {len(self.input_names)}")
        return [self.INPUT_NAMES.index(name) for name in self.input_names]

    def input_role(self, index: int) -> str:
        return self.input_names[index]

    def state_updates(self) -> dict[int, int]:
        return {} if self.restarts and not self.has_state_inputs else self.state_positions

    def bind(self, in_dims: Sequence[Dim], in_qs: Sequence[QType]) -> None:
        self.input_indexes(len(in_qs))
        self.out_qs = [(self.out_qs or in_qs)[0], *(in_qs[index] for index in self.state_positions)]
        super().bind(in_dims, in_qs)

    def activation_qs(self) -> list[QType]:
        return [self.in_qs[0], self.out_qs[0]]

    _check_types = types_rule("float32", "int8", "int16")

    @rule("a float layer's weights must be float32, or int8 that is expanded to it")
    def _check_float_weights(self) -> str | None:
        return type_names(self.in_qs) if self.is_float and type_names(self.in_qs) != "float32" else None

    @rule(f"the activation must be one of {', '.join(ACTIVATIONS)}")
    def _check_activation(self) -> str | None:
        return None if self.activation in ACTIVATIONS else self.activation

    @rule("an integer layer must have int8 matrices, int32 biases, and int16 states, peepholes and norms")
    def _check_integer_types(self) -> str | None:
        for name, qtype in [] if self.is_float else list(self.named_qs.items())[1:]:
            is_matrix = name.endswith("_w") and not name.startswith("c_2_")
            is_int8 = is_matrix or (name == "i_state" and self.is_litert_int8)
            if qtype.dtype != ("int8" if is_int8 else "int32" if name.endswith("_b") else "int16"):
                return f"{name} in {qtype.dtype}"
        return None

    @rule("only the matrices of an RNN or a GRU may have a scale for each row")
    def _check_row_scales(self) -> str | None:
        for name, qtype in self.named_qs.items():
            is_allowed = name.endswith("_w") and qtype.quantized_dimension == 0 and self.TAKES_ROW_SCALES
            if qtype.is_per_channel and not is_allowed:
                return f"{name} with {qtype.scale.size} scales"
        return None

    @rule("a 16-bit state's scale must be a power of two from 2^-15 to 2^-5, or to 2^-9 beside an int8 state")
    def _check_state_scales(self) -> str | None:
        choices = range(9, 16) if self.is_litert_int8 else STATE_FRACTION_BITS
        states = (self.in_qs[index] for index in self.state_positions if self.in_qs[index].dtype == np.int16)
        return next((f"{each.tensor_scale:g}" for each in states if not _has_fraction_bits(each, choices)), None)

    def get_output_size(self, in_dims: Sequence[Dim]) -> list[Dim]:
        dims, sequence = dict(zip(self.input_names, in_dims, strict=True)), in_dims[0]
        if sequence.rank not in (2, 3) or in_dims[1].rank != 2:
            raise DimError(f"needs an input with 2 or 3 axes and weights with 2, not {sequence} and {in_dims[1]}")
        units, batch = in_dims[1].shape[0], self._steps_and_batch(sequence)[1]
        width = dims["proj_w"].shape[0] if "proj_w" in dims and dims["proj_w"].rank else units
        shapes = {"i_2_": [units, sequence.shape[-1]], "r_2_": [units, width], "proj_w": [width, units]}
        shapes |= {"proj_b": [width], "i_state": [batch, width], "c_state": [batch, units]}
        shapes |= {"w_2_": shapes["i_2_"], "h_state": shapes["i_state"]}
        if not (self.is_float or self.is_litert_int8) and max(units, width, sequence.shape[-1]) > MAX_DEPTH:
            raise DimError(f"an integer layer may have at most {MAX_DEPTH:,} inputs and units")
        for name in self.input_names[1:]:
            shape = next((shape for start, shape in shapes.items() if name.startswith(start)), [units])
            if dims[name].size() != math.prod(shape) if name in self.STATE_PARAMETERS else dims[name].shape != shape:
                raise DimError(f"{name} should be {Dim.unnamed(shape)}, not {dims[name]}")
        return [Dim.unnamed([*sequence.shape[:-1], width]), *(dims[name] for name in self.STATE_PARAMETERS)]

    def compute_load(self) -> int:
        named = zip(self.input_names, self.in_dims, strict=True)
        return self.n_cells * self.n_batches * sum(dim.size() for name, dim in named if name.endswith("_w"))

    def get_parameter_size(self) -> int:
        return sum(dim.size() for index, dim in enumerate(self.in_dims) if index and index not in self.state_positions)

    def execute(self, inputs: Sequence[Array], watch: Watch = ignore) -> list[Array]:
        values = dict(zip(self.input_names, inputs, strict=True))
        output = np.empty(self.out_dims[0].shape, self.out_qs[0].dtype)
        states = [values[name].reshape(self.n_batches, -1) for name in self.STATE_PARAMETERS]
        fixed = None if self.is_float or self.is_litert_int8 else self.fixed_cell(values)
        step = fixed.step if fixed else self._step(values, watch)
        for x, y in zip(self._in_walking_order(inputs[0]), self._in_walking_order(output), strict=True):
            states = step(x, states)
            for name, state in zip(self.STATE_PARAMETERS, states, strict=True):
                watch(f"new_{name}", state)
            y[...] = fixed.output_of(states[-1]) if fixed else states[-1]
        last = zip(states, self.out_dims[1:], self.out_qs[1:], strict=True)
        return [output, *(state.reshape(dim.shape).astype(qtype.dtype) for state, dim, qtype in last)]

    def fixed_cell(self, values: Values) -> FixedCell:
        raise NotImplementedError

    def _step(self, values: Values, watch: Watch) -> Step:
        raise NotImplementedError

    def _steps_and_batch(self, sequence: Dim) -> tuple[int, int]:
        if sequence.rank == 2:
            return 1, sequence.shape[0]
        first, second, _ = sequence.shape
        return (first, second) if self.time_major else (second, first)

    def _in_walking_order(self, sequence: Array) -> Array:
        """A view of time x batch x depth."""
        if sequence.ndim == 2:
            return sequence[np.newaxis]
        return (sequence if self.time_major else sequence.swapaxes(0, 1))[:: -1 if self.revert else 1]
