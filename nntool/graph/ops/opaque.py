"""An opaque node is an operator that nntool does not know, or not in this form. Users register functions for it."""

import copy
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike

from nntool.errors import NNToolError
from nntool.graph.dim import Dim, DimError
from nntool.graph.ops.boundary import INTERFACE_TYPES
from nntool.graph.parameters import ROW, Example, GraphError, Parameters, check_size
from nntool.graph.qtype import Array, QType

UNKNOWN = -1  # the size of an axis
STAND_IN_TYPE = QType(np.uint8)
SHARES_VARIABLES = "it may use the model's resource variables"  # an obstacle that also rules out a partition
MAX_NESTING = 16  # of plain data


@dataclass(frozen=True)
class TensorInfo:
    """A TensorInfo is a tensor's shape and type. A real value is (stored - zero_point) * scale."""

    shape: tuple[int, ...]
    _qtype: QType = field(repr=False)

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._qtype.dtype

    @property
    def scale(self) -> float | Array:
        """Gives the scale, which is an array for a constant with one for each channel."""
        return self._qtype.scale if self._qtype.is_per_channel else self._qtype.tensor_scale

    @property
    def zero_point(self) -> int | Array:
        return self._qtype.zero_point if self._qtype.is_per_channel else self._qtype.tensor_zero_point

    @property
    def scaled_axis(self) -> int | None:
        """Gives the axis of those channels."""
        return self._qtype.quantized_dimension

    def quantize(self, real: ArrayLike) -> Array:
        """Returns stored values for real ones: rounded away from zero at ties, and saturated."""
        return self._qtype.quantize(real)

    def dequantize(self, stored: ArrayLike) -> Array:
        """Returns real values, as float32, for stored ones."""
        return self._qtype.dequantize(stored)


@dataclass(frozen=True)
class OperatorInfo:
    """An OperatorInfo is one use of an operator. An absent input, and an output of unknown shape, are None."""

    name: str
    node: str
    attributes: Mapping[str, Any]
    custom_options: bytes
    inputs: Sequence[TensorInfo | None]
    outputs: Sequence[TensorInfo | None]


@dataclass(frozen=True, kw_only=True)
class Registration:
    """A Registration holds the functions that the user has registered for one operator."""

    numpy: Callable[..., Any] | None = None
    c_function: str | None = None
    c_sources: tuple[Path, ...] = ()
    parallel: bool = False
    scratch_bytes: int = 0
    takes_integers: bool = False
    output_shapes: Callable[[OperatorInfo], Sequence[Sequence[int]]] | None = None


REGISTRATIONS: dict[str, Registration] = {}  # by the operator's name; no graph or state holds any code


class Plain(Protocol):
    """Plain data is None, a bool, number, text, bytes or array of numbers, or a list or a dictionary of such."""


@dataclass(frozen=True)
class Declared:
    """Declared is what a model says of an output. It may be anything: without a `shape`, even the rank is unknown."""

    shape: tuple[int, ...] | None
    foreign_type: str = ""  # the name of a type that no graph holds, such as "string"; `out_qs` has STAND_IN_TYPE

    @property
    def problem(self) -> str:
        """Says why no node can read it. In `out_dims` it is then a single value."""
        if self.foreign_type:
            return f"has the type {self.foreign_type}"
        if self.shape is None or min(self.shape, default=0) < 0:
            return "has no known shape"
        try:
            check_size(self.shape)
        except DimError as error:
            return f"cannot be held: {error}"
        return ""

    @property
    def shape_text(self) -> str:
        if self.shape is None:
            return "?"
        return "x".join("?" if size < 0 else str(size) for size in self.shape) or str(Dim.unnamed([]))


class OpaqueParameters(Parameters):
    """Stands for an operator that only a user's function can compute. No pass folds, merges or drops it.

    Give it `declared` and `out_qs` for each output, and connect the inputs that are present, without gaps. An
    importer must make whatever reads an output that has a `problem` opaque too, with no `reason`.
    """

    op_name = "opaque"
    input_count = None
    has_effect = True
    example = Example(ROW, operator="OWN", reason="OWN: not supported", declared=(Declared(ROW),))

    operator: str  # what the user registers: a custom operator's name, an opcode or an ONNX op_type
    reason: str = ""  # its line in a refusal, such as "MATRIX_DIAG: the operator is not supported"
    declared: tuple[Declared, ...] = ()
    options: Mapping[str, Plain] = field(default_factory=dict)  # the operator's attributes
    custom_options: bytes = b""
    absent: tuple[int, ...] = ()  # the places of the optional inputs that are left out
    obstacle: str = ""  # why no registered function can compute it, besides the problems of its outputs
    inner_reasons: tuple[tuple[str, str], ...] = ()  # a reason and a name, for operators in subgraphs that it runs

    @property
    def registration(self) -> Registration | None:
        return REGISTRATIONS.get(self.operator)

    @property
    def takes_integers(self) -> bool:
        """Says whether its functions take float and quantized tensors alike, so either can stand for the other."""
        return bool(self.registration and self.registration.takes_integers)

    is_quantizable = takes_integers

    @property
    def hindrance(self) -> str:
        """Says why no registered function can compute it, if none can."""
        problems = (f"output {index} {output.problem}" for index, output in enumerate(self.declared) if output.problem)
        types = (f"an input has the type {q.dtype}" for q in self.in_qs if q.dtype.name not in INTERFACE_TYPES)
        follows = "" if self.reason else "it does not fit the shapes and types that are declared for its inputs"
        return self.obstacle or follows or next(problems, "") or next(types, "")

    def bind(self, in_dims: Sequence[Dim], in_qs: Sequence[QType]) -> None:
        if len(self.out_qs) != len(self.declared):
            raise GraphError(f"{self.name}: has {len(self.declared)} output(s), but {len(self.out_qs)} type(s)")
        self.in_dims, self.in_qs = [dim.clone() for dim in in_dims], list(in_qs)
        for index, qtype in enumerate(self.out_qs):
            if qtype.is_per_channel or qtype.dtype.name not in INTERFACE_TYPES:
                name = qtype.dtype.name + " with several scales" * qtype.is_per_channel
                self.out_qs = [*self.out_qs[:index], STAND_IN_TYPE, *self.out_qs[index + 1 :]]
                foreign = replace(self.declared[index], foreign_type=name)
                self.declared = (*self.declared[:index], foreign, *self.declared[index + 1 :])
        if self.step_idx < 0 and self.reason and self.registration and self.registration.output_shapes:
            self._ask_for_shapes(self.registration.output_shapes)  # later, its readers count on those that it has
        self.out_dims = self.get_output_size(self.in_dims)

    def get_output_size(self, in_dims: Sequence[Dim]) -> list[Dim]:
        return [Dim.unnamed([1] if output.problem else output.shape or ()) for output in self.declared]

    def with_gaps(self, inputs: Sequence[Any]) -> list[Any]:
        """Puts a value for each connected input in the operator's places, with None for those that are left out."""
        placed = list(inputs)
        for index in sorted(self.absent):
            placed.insert(index, None)
        return placed

    def info(self) -> OperatorInfo:
        """Returns what a registered function is told about this node."""
        inputs = [TensorInfo(tuple(dim), qtype) for dim, qtype in zip(self.in_dims, self.in_qs, strict=True)]
        outputs = [
            None if output.problem else TensorInfo(output.shape or (), qtype)
            for output, qtype in zip(self.declared, self.out_qs, strict=True)
        ]
        options = copy.deepcopy(dict(self.options))
        return OperatorInfo(self.operator, self.name, options, self.custom_options, self.with_gaps(inputs), outputs)

    def execute(self, inputs: Sequence[Array]) -> list[Array]:
        function = self.registration and self.registration.numpy
        if not function or self.hindrance:
            raise NNToolError(f"{self.name}: {self.hindrance or 'no NumPy function is registered for it'}")
        # Copies, since a function may write into its inputs, or use its result's memory again.
        result = self._ask("NumPy", function, *self.with_gaps([np.array(values) for values in inputs]))
        results = [] if result is None else list(result) if isinstance(result, list | tuple) else [result]
        if len(results) != len(self.out_dims):
            raise self._wrong("NumPy", f"returned {len(results)} array(s), not {len(self.out_dims)}")
        for index, (output, dim, qtype) in enumerate(zip(results, self.out_dims, self.out_qs, strict=True)):
            is_array = isinstance(output, np.ndarray | np.generic)
            if not is_array or list(output.shape) != dim.shape or output.dtype != qtype.dtype:
                found = (
                    f"{output.dtype} of shape {Dim.unnamed(output.shape)}" if is_array else f"a {type(output).__name__}"
                )
                raise self._wrong("NumPy", f"returned {found} for output {index}, not {qtype.dtype} of shape {dim}")
        return [np.array(values, order="C") for values in results]

    def _ask_for_shapes(self, function: Callable[[OperatorInfo], Sequence[Sequence[int]]]) -> None:
        given = self._ask("output_shapes", function)
        try:
            shapes = [tuple(size.__index__() for size in shape) for shape in given]
            self.declared = tuple(replace(old, shape=new) for old, new in zip(self.declared, shapes, strict=True))
        except (AttributeError, TypeError, ValueError):
            raise self._wrong("output_shapes", f"must return a list of {len(self.declared)} shape(s)") from None

    def _ask(self, kind: str, function: Callable[..., Any], *arguments: object) -> Any:
        try:
            return function(self.info(), *arguments)
        except Exception as error:
            raise self._wrong(kind, f"raised {type(error).__name__}: {error}") from error

    def _wrong(self, kind: str, fault: str) -> NNToolError:
        return NNToolError(f"{self.name}: the {kind} function of {self.operator!r} {fault}")
