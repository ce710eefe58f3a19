"""Parameters is the base class of every node. Rules say which nodes are valid, and traits what may be assumed."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar, dataclass_transform

import numpy as np

from nntool.display import Block, Column, Displayed, listed
from nntool.errors import NNToolError
from nntool.graph.dim import Dim, DimError
from nntool.graph.qtype import Array, QType
from nntool.text import printable, shown

if TYPE_CHECKING:
    from nntool.graph.nngraph import NNGraph

MAX_RANK = 6
MAX_ELEMENTS = 2**25
IMAGE_AXES = ("n", "h", "w", "c")
IMAGE, ROW = (2, 2, 4, 4), (4,)  # the usual shapes in examples

Check = TypeVar("Check", bound=Callable[[Any], str | None])


class GraphError(NNToolError):
    """A node or an edge does not fit the graph."""


class RuleError(GraphError):
    """A node breaks one of its operator's rules; `cause` is the message without the node's name."""

    def __init__(self, name: str, cause: str) -> None:
        super().__init__(f"{name}: {cause}")
        self.cause = cause


def rule(text: str) -> Callable[[Check], Check]:
    """Marks a method as a constraint on a node's types and attributes; it returns the offending value, if any.

    `text` is both the refusal and the line in the operator table.
    """

    def mark(check: Check) -> Check:
        vars(check)["rule"] = text
        return check

    return mark


def check_size(shape: Sequence[int]) -> None:
    """Refuses a shape that is empty or past the limits."""
    if len(shape) > MAX_RANK:
        raise DimError(f"a tensor has {len(shape)} axes; the limit is {MAX_RANK}")
    if min(shape, default=1) < 1:
        raise DimError(f"a tensor of shape {Dim.unnamed(shape)} has no elements")
    if math.prod(shape) > MAX_ELEMENTS:
        raise DimError(f"a tensor of shape {Dim.unnamed(shape)} is past the limit of {MAX_ELEMENTS:,} elements")


class Example:
    """An Example is a small use of an operator. The tests try it in every type that the operator's rules allow.

    `shapes` are those of inputs in the type under test, unless `dtypes` names another for that position. `constants`
    follow them: each is an array, or the shape of random float weights. `attributes` are the node's.
    """

    def __init__(
        self,
        *shapes: tuple[int, ...],
        constants: Sequence[tuple[int, ...] | Array] = (),
        dtypes: Mapping[int, str] | None = None,
        is_positive: bool = False,  # whether the operator is undefined for other inputs
        **attributes: Any,
    ) -> None:
        self.shapes, self.constants, self.dtypes = shapes, constants, dtypes or {}
        self.is_positive, self.attributes = is_positive, attributes


@dataclass_transform(eq_default=False, kw_only_default=True, field_specifiers=(field,))
@dataclass(eq=False, repr=False)
class Parameters(Displayed):
    """Parameters is a node. A subclass is a dataclass of an operator's attributes, with its rules and arithmetic.

    `out_qs` belongs to the node; left empty, it becomes the first input's type. `NNGraph.add_dimensions` fills in
    `in_qs`, `in_dims`, `out_dims` and `step_idx`. The hints name the axes of the first inputs and outputs.
    """

    op_name: ClassVar[str]
    input_count: ClassVar[int | None] = 1  # None: one or more
    example: ClassVar[Example | None] = None

    # The traits tell the passes and the quantizer what they may assume. The tests check them on the example.
    is_operator: ClassVar[bool] = True  # it is no input, output or constant
    has_effect: ClassVar[bool] = False  # it must stay even if nothing reads it
    can_be_noop: ClassVar[bool] = False  # it does nothing if its output has its input's shape and type
    keeps_type: ClassVar[bool] = False  # it works on stored values, so all its real tensors need one type
    selects_values: ClassVar[bool] = False  # each output is an input or a bound, so rounding may come before or after
    rescales: ClassVar[bool] = False  # its integer form suits any scales that a QDQ model gives its tensors
    fixed_outputs: ClassVar[tuple[QType, ...]] = ()  # its output's type in each width in which that is not free
    gives_probabilities: ClassVar[bool] = False
    takes_images: ClassVar[bool] = False  # its first input and output have the `IMAGE_AXES`
    is_order_free: ClassVar[bool] = False  # it works as well with its axes in any other order
    is_channelwise: ClassVar[bool] = False  # an output channel reads only that channel, if it `keeps_last_axis`
    passes_gains: ClassVar[bool] = False  # a positive factor on an input channel comes out on that output channel

    name: str
    in_dims_hint: Sequence[Sequence[str]] | None = None
    out_dims_hint: Sequence[Sequence[str]] | None = None
    out_qs: list[QType] = field(default_factory=list, kw_only=True)
    in_qs: list[QType] = field(default_factory=list, init=False)
    in_dims: list[Dim] = field(default_factory=list, init=False)
    out_dims: list[Dim] = field(default_factory=list, init=False)
    step_idx: int = field(default=-1, init=False)
    at_options: dict[str, object] = field(default_factory=dict, init=False)

    def __init_subclass__(cls) -> None:
        dataclass(eq=False, repr=False, kw_only=True)(cls)

    def __post_init__(self) -> None:
        if self.takes_images:
            self.in_dims_hint = self.out_dims_hint = [IMAGE_AXES]

    def get_output_size(self, in_dims: Sequence[Dim]) -> list[Dim]:
        """Returns the outputs' shapes. Raises `DimError` if the inputs' do not fit together."""
        raise NotImplementedError

    def execute(self, inputs: Sequence[Array]) -> list[Array]:
        """Returns the outputs' stored values, from the inputs'."""
        raise NotImplementedError

    @property
    def full_name(self) -> str:
        """Gives the name to show. An input or an output adds the model's own to it."""
        return self.name

    @property
    def is_constant(self) -> bool:
        """Says whether the output is known at compile time."""
        return False

    @property
    def is_state(self) -> bool:
        """Says whether it is an input that a run updates in place, by its reader's `state_updates`."""
        return False

    @property
    def is_quantizable(self) -> bool:
        """Says whether the quantizer may give it integer types, where its rules allow them."""
        return True

    @property
    def keeps_last_axis(self) -> bool:
        """Says whether the input's last axis stays as it is, for an operator that may work along any."""
        return True

    @property
    def input_span(self) -> tuple[float, float]:
        """Gives the real inputs beyond which an 8-bit output no longer changes."""
        return -math.inf, math.inf

    def fixed_output(self, bits: int) -> QType | None:
        """Returns the type that an output of that width must have, if it is not free."""
        return next((qtype for qtype in self.fixed_outputs if qtype.dtype == f"int{bits}"), None)

    def state_updates(self) -> dict[int, int]:
        """Returns, for each input that is state, the output that holds its value for the next run."""
        return {}

    def input_indexes(self, count: int) -> Sequence[int]:
        """Returns the `to_idx` of each input. They have gaps where an optional input is absent."""
        return range(count)

    def input_role(self, index: int) -> str:
        """Returns what a constant at this input is named after."""
        return f"constant_{index}"

    def compute_load(self) -> int:
        """Returns the multiply-accumulates in one run."""
        return 0

    def model_load(self) -> int:
        """Returns the multiply-accumulates of the model's own layer, which nntool may have rewritten with more."""
        return self.compute_load()

    def get_parameter_size(self) -> int:
        """Returns the number of weights and biases."""
        return 0

    def attributes(self) -> dict[str, object]:
        """Returns what, besides its inputs and types, decides the node's result."""
        common = Parameters.__dataclass_fields__
        return {own.name: getattr(self, own.name) for own in fields(self) if own.name not in common}

    @classmethod
    @functools.cache
    def rules(cls) -> dict[str, Callable[[Any], str | None]]:
        """Returns each rule's check by its text, in the order of checking: a rule may rely on those before it."""
        members = {name: member for base in reversed(cls.__mro__) for name, member in vars(base).items()}
        return {member.rule: member for member in members.values() if hasattr(member, "rule")}

    def verify(self, G: NNGraph | None = None) -> list[str]:
        """Returns the first rule that the node breaks, with the offending value; empty for a valid node."""
        for text, check in self.rules().items():
            if offender := check(self):
                return [f"{text} (found {offender})"]
        return []

    def bind(self, in_dims: Sequence[Dim], in_qs: Sequence[QType]) -> None:
        """Takes the inputs' shapes and types, checks them, and works out the outputs' shapes."""
        if len(in_dims) != (max(len(in_dims), 1) if self.input_count is None else self.input_count):
            raise GraphError(f"{self.name}: has {len(in_dims)} inputs, but takes {self.input_count or 'some'}")
        self.in_qs = list(in_qs)
        self.out_qs = self.out_qs or self.in_qs[:1] or [QType()]
        if broken := self.verify():
            raise RuleError(self.name, broken[0])
        try:
            self.in_dims = _checked(in_dims, self.in_dims_hint)
            self.out_dims = _checked(self.get_output_size(self.in_dims), self.out_dims_hint)
        except DimError as error:
            raise GraphError(f"{self.name}: {error}") from None

    @property
    def output_types(self) -> list[str]:
        """Gives each output's type and shape in words, such as "int8 1x10"."""
        return [f"{qtype.dtype.name} {dim}" for qtype, dim in zip(self.out_qs, self.out_dims, strict=False)]

    def _headline(self) -> str:
        name = shown(self.full_name)
        return f"{name}: step {self.step_idx}, {listed(self.output_types)}" if self.out_dims else name

    def _blocks(self) -> list[Block]:
        sides = {"input": (self.in_dims, self.in_qs), "output": (self.out_dims, self.out_qs)}
        tensors = [
            (f"{side} {index}", str(dim), str(qtype))
            for side, (dims, qtypes) in sides.items()
            for index, (dim, qtype) in enumerate(zip(dims, qtypes, strict=False))
        ]
        attributes = [(name, printable(_brief(value))) for name, value in (self.attributes() | self.at_options).items()]
        return [
            list(map(Column, ("tensor", "shape", "type"), zip(*tensors, strict=True))),
            list(map(Column, ("attribute", "value"), zip(*attributes, strict=True))),
        ]


def _brief(value: object) -> object:
    return f"{value.dtype.name} array of shape {value.shape}" if isinstance(value, np.ndarray) else value


def _checked(dims: Sequence[Dim], hints: Sequence[Sequence[str]] | None) -> list[Dim]:
    """Returns copies of shapes that are within the limits, named by the hints."""
    for dim in dims:
        check_size(dim.shape)
    clones = [dim.clone() for dim in dims]
    for dim, names in zip(clones, hints or (), strict=False):
        if dim.rank != len(names):
            raise DimError(f"needs a tensor with the {len(names)} axes {', '.join(names)}, not {dim}")
        dim.apply_naming_hints(names)
    return clones
