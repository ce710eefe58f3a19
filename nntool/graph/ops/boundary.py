"""Values enter and leave a graph through these nodes: inputs, outputs, constants and assignments to state."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from nntool.graph.dim import Dim, DimError
from nntool.graph.ops.base import type_names
from nntool.graph.parameters import ROW, Example, Parameters, rule
from nntool.graph.qtype import Array, QType
from nntool.text import printable

INTERFACE_TYPES = ("float32", "int8", "uint8", "int16", "int32", "int64", "bool")
UNSIGNED_TYPES = ("uint32", "uint64")  # of TFLite Micro's Signal operators; other nodes only move and cast them


@dataclass(frozen=True)
class Sound:
    """A Sound says how an input of 16-bit samples is filled from a microphone."""

    rate: int  # samples in a second
    advance: int  # samples from the start of one run's to the start of the next run's
    hop: int  # the same for frames
    is_stream: bool = False  # a run takes the next step of a recording, not a whole clip


class _InterfaceParameters(Parameters):
    is_operator, has_effect = False, True

    index: int = 0  # the position among the model's inputs, or among its outputs
    own_name: str = ""  # what the model's file calls it

    @property
    def full_name(self) -> str:
        """Gives the name to show: the node's, with the model's own beside it, as in `input_1 (image)`."""
        return self.name if self.own_name in ("", self.name) else f"{self.name} ({printable(self.own_name)})"

    @rule("a model's inputs and outputs must be float32, integers or bool, with one scale")
    def _check_type(self) -> str | None:
        qtype = self.out_qs[0]
        if qtype.is_per_channel:
            return f"{qtype.scale.size} scales"
        return None if qtype.dtype.name in INTERFACE_TYPES + UNSIGNED_TYPES else qtype.dtype.name

    def execute(self, inputs: Sequence[Array]) -> list[Array]:
        return [inputs[0]]

    @property
    def allocate(self) -> bool:
        """Says whether the generated constructor allocates it, in place of the application."""
        return bool(self.at_options.get("ALLOCATE"))

    @allocate.setter
    def allocate(self, is_on: bool) -> None:
        self._switch("ALLOCATE", is_on)

    @property
    def fixed_order(self) -> bool:
        """Says whether `adjust_order` keeps the model's order of its axes."""
        return bool(self.at_options.get("FIXED_ORDER"))

    @fixed_order.setter
    def fixed_order(self, is_on: bool) -> None:
        self._switch("FIXED_ORDER", is_on)

    def _switch(self, option: str, is_on: bool) -> None:
        self.at_options.pop(option, None)
        if is_on:
            self.at_options[option] = True


class InputParameters(_InterfaceParameters):
    """Stands for one of the model's inputs."""

    op_name = "input"
    input_count = 0

    dims: Dim
    start: Array | None = None  # makes it state that the caller owns: what a reset gives it
    pixel_ranges: tuple[tuple[float, float], ...] = ()  # black and white, by channel, if the model's file says
    sound: Sound | None = None  # if it takes samples for an audio front end

    @property
    def is_state(self) -> bool:
        return self.start is not None

    def get_output_size(self, in_dims: Sequence[Dim]) -> list[Dim]:
        return [self.dims]


class OutputParameters(_InterfaceParameters):
    """Stands for one of the model's outputs."""

    op_name = "output"
    keeps_type = True

    warm_up: int = 0  # in a stream, the runs after a reset that come before its first whole result

    def bind(self, in_dims: Sequence[Dim], in_qs: Sequence[QType]) -> None:
        self.out_qs = list(in_qs)
        super().bind(in_dims, in_qs)

    def get_output_size(self, in_dims: Sequence[Dim]) -> list[Dim]:
        return [in_dims[0]]


class ConstantInputParameters(Parameters):
    """Holds a tensor known at compile time. `value` is as stored, and read-only: assign a new array to change it.

    With `is_mutated` it is state instead: `value` is what it starts from, and a reader's `state_updates` replace it.
    """

    op_name = "constant"
    input_count = 0
    is_operator = False

    def __init__(
        self, name: str, value: ArrayLike, dims: Dim | None = None, qtype: QType | None = None, is_mutated: bool = False
    ) -> None:
        self.is_mutated = is_mutated
        array = np.asarray(value)
        super().__init__(name, out_qs=[qtype or QType(np.float32 if array.dtype.kind == "f" else array.dtype)])
        self.value = array if dims is None else array.reshape(dims.shape)
        self.out_dims_hint = [dims.keys] if dims is not None and dims.is_named else None

    @property
    def is_constant(self) -> bool:
        return not self.is_mutated

    @property
    def qtype(self) -> QType:
        return self.out_qs[0]

    @property
    def dims(self) -> Dim:
        return Dim.unnamed(self._value.shape)

    @property
    def value(self) -> Array:
        return self._value

    @value.setter
    def value(self, stored: Array) -> None:
        self._value = np.asarray(stored, self.qtype.dtype, order="C").view()
        self._value.flags.writeable = False

    @property
    def dqvalue(self) -> Array:
        """Gives the real values. Assigning them makes the constant float."""
        return self.qtype.dequantize(self._value)

    @dqvalue.setter
    def dqvalue(self, real: Array) -> None:
        self.out_qs = [QType()]
        self.value = real

    def value_as(self, qtype: QType) -> Array:
        return self._value if qtype == self.qtype else qtype.quantize(self.dqvalue)

    def get_output_size(self, in_dims: Sequence[Dim]) -> list[Dim]:
        return [self.dims]

    def execute(self, inputs: Sequence[Array]) -> list[Array]:
        return [self._value]


class AssignVariableParameters(Parameters):
    """Gives the state at input 0 the bytes of input 1 for the next run. This run goes on seeing the old ones."""

    op_name = "assign_variable"
    input_count = 2
    keeps_type = True
    example = Example(ROW, ROW)

    @rule("a variable must keep its type")
    def _check_type(self) -> str | None:
        return None if self.in_qs[0].dtype == self.in_qs[1].dtype else type_names(self.in_qs)

    def get_output_size(self, in_dims: Sequence[Dim]) -> list[Dim]:
        if in_dims[0].shape != in_dims[1].shape:
            raise DimError(f"a variable of shape {in_dims[0]} cannot hold {in_dims[1]}")
        return [in_dims[0]]

    def state_updates(self) -> dict[int, int]:
        return {0: 0}

    def execute(self, inputs: Sequence[Array]) -> list[Array]:
        return [inputs[1].copy()]  # the value may be the caller's own array
