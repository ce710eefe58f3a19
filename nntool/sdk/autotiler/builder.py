"""Builds an AutoTiler model call by call, and keeps the table of which function converts which class of node."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from nntool.errors import NNToolError
from nntool.graph import Array, NNGraph, Parameters, QType, Tensor
from nntool.graph.ops import ConstantInputParameters
from nntool.identifiers import Identifiers
from nntool.sdk.application.naming import Names
from nntool.sdk.autotiler.model import (
    Arithmetic,
    Binding,
    GeneratorCall,
    Library,
    Model,
    ModelTensor,
    Role,
    Stack,
    Value,
    places_in_order,
    reads,
    writes,
)
from nntool.sdk.autotiler.numbers import covers, multiplier, packed, scaled

_CONVERSIONS = {("int8", "int8"), ("uint8", "int8"), ("int16", "int8"), ("int8", "int16")}

Convert = TypeVar("Convert", bound=Callable[["ModelBuilder", Any], None])
# Given a node, the index of an input and the type planned for the first output: the type it should come in, or None.
Preference = Callable[[Any, int, QType], QType | None]


class ModelBuilder:
    """A ModelBuilder is what converters work with, in order of steps, to read inputs, add calls and define outputs.

    It adds the transposes, copies and changes of type that are needed between layers. The index of an input is a place
    in `node.in_qs`.
    """

    def __init__(self, G: NNGraph) -> None:
        self.G, self.model = G, Model()
        self.values: dict[Tensor, Value] = {}
        self.fused: set[Parameters] = set()  # nodes whose work an earlier call does
        self.transposes: dict[tuple[object, ...], ModelTensor] = {}  # by source and strides, for readers to share
        self._planned = _planned_types(G)
        self.names, self._taken = Names(G), Identifiers(ignores_case=True)  # they also name files

    def source(self, node: Parameters, index: int) -> Parameters:
        """Returns the node behind an input."""
        return self.G.in_edges(node)[index].from_node

    def constant_input(self, node: Parameters, index: int) -> ConstantInputParameters:
        if not isinstance(source := self.source(node, index), ConstantInputParameters):
            raise refusal(node, f"a computed input {index}")
        return source

    def given(self, node: Parameters, index: int = 0) -> Value:
        """Returns an input in whatever type and layout its producer left it."""
        source, output = self.G.in_edges(node)[index].tensor
        if isinstance(source, ConstantInputParameters) and (source, 0) not in self.values:
            qtype = self.planned_type(source)
            tensor = self.constant(node, "Constant", source.value_as(qtype), qtype.dtype)
            self.values[source, 0] = Value(tensor, qtype, places_in_order(source.value.shape))
        return self.values[source, output]

    def read(
        self, node: Parameters, index: int = 0, qtype: QType | None = None, order: Sequence[int] | None = None
    ) -> Value:
        """Returns an input in `qtype` (or as given) with its axes in `order` (or row-major), and may add calls."""
        value = self.given(node, index)
        value = self.arranged(node, value, places_in_order(value.places.shape, order))
        return self.converted(node, value, qtype or value.qtype)

    def planned_type(self, node: Parameters, index: int = 0) -> QType:
        """Returns the type that the readers of an output prefer."""
        return self._planned[node, index]

    def int8_type(self, node: Parameters) -> QType:
        """Returns the planned type of the first output, for a kernel that takes and gives only int8."""
        for qtype in (node.in_qs[0], node.out_qs[0]):
            if qtype.dtype != np.int8:
                raise refusal(node, f"{qtype.dtype.name} tensors: quantize the model to 8 bits, with --min-qsnr 0")
        planned = self.planned_type(node)
        return planned if planned.dtype == np.int8 else node.out_qs[0]

    def write(
        self, node: Parameters, index: int = 0, qtype: QType | None = None, order: Sequence[int] | None = None
    ) -> Value:
        """Defines an output in a new buffer: in `qtype`, or else as planned, and laid out as in `read`."""
        return self.write_at(node, places_in_order(node.out_dims[index].shape, order), qtype, index)

    def write_at(self, node: Parameters, places: Array, qtype: QType | None = None, index: int = 0) -> Value:
        """Defines an output in a new buffer, with its elements at the given places."""
        qtype = qtype or self.planned_type(node, index)
        tensor = self.local(node, qtype.dtype, places.size)
        tensor.options = node.at_options
        self.values[node, index] = Value(tensor, qtype, places)
        return self.values[node, index]

    def local(self, node: Parameters, dtype: DTypeLike, size: int) -> ModelTensor:
        """Adds a tensor that only lives between calls."""
        return self.tensor(f"S{node.step_idx}_Output", Role.LOCAL, dtype, size)

    def constant(self, node: Parameters, name: str, values: ArrayLike, dtype: DTypeLike = np.int8) -> ModelTensor:
        """Adds a tensor with a file, named after the node's step."""
        flat = np.asarray(values).astype(dtype).ravel()
        return self.tensor(f"S{node.step_idx}_{name}", Role.CONSTANT, dtype, flat.size, flat)

    def flag(self, name: str) -> ModelTensor:
        """Returns the char argument of this name, which layers may share."""
        known = [tensor for tensor in self.model.tensors if tensor.role is Role.FLAG and tensor.name == name]
        return known[0] if known else self.tensor(name, Role.FLAG, np.int8, 1)

    def tensor(self, name: str, role: Role, dtype: DTypeLike, size: int, values: Array | None = None) -> ModelTensor:
        self.model.tensors.append(ModelTensor(self.unique(name), role, np.dtype(dtype), size, values))
        return self.model.tensors[-1]

    def call_name(self, node: Parameters, description: str | None = None) -> str:
        """Returns a name from the step and a description, or the node's own if there is none or NODE_CNAME is set."""
        is_described = description and "NODE_CNAME" not in node.at_options
        return f"S{node.step_idx}_{description}" if is_described else self.names.nodes[node]

    def add(
        self,
        name: str,
        generator: str,
        arguments: Sequence[int | str],
        bindings: Sequence[Binding | str],
        arithmetic: Arithmetic,
        controls: Mapping[str, int] | None = {},
        library: Library | None = None,
    ) -> None:
        """Adds a `GeneratorCall`. `library` is what it needs beside the CNN and copy generators."""
        self.model.calls.append(GeneratorCall(self.unique(name), generator, arguments, bindings, arithmetic, controls))
        if library and library not in self.model.libraries:
            self.model.libraries.append(library)

    def unique(self, wanted: str) -> str:
        return self._taken.new(wanted)

    def arranged(self, node: Parameters, value: Value, places: Array) -> Value:
        """Returns the same values at other places, by a transpose if they have to move."""
        value = self.compact(node, value)
        sources = np.empty(places.size, np.int32)
        sources[places.ravel()] = value.places.ravel()
        axes = _strided_axes(sources)
        if axes is None or len(axes) > 3:
            raise refusal(node, "a change of order over more than three axes")
        if len(axes) < 2:
            return Value(value.tensor, value.qtype, places)
        stored = sorted(axes, key=lambda axis: -axis[1])
        shape, order = [size for size, _ in stored], [stored.index(axis) for axis in axes]
        channels, height, width = [1, *shape][-3:]
        generator, operation = "CNN_MatTranspose", "KOP_MATTRANSP"
        if len(axes) == 3:
            generator, operation = "CNN_3DTensorPermute", f"KOP_MATPERM_CHW2{''.join('CHW'[axis] for axis in order)}"
        if known := self.transposes.get((value.tensor, *axes)):
            return Value(known, value.qtype, places)
        result = self.transposes[value.tensor, *axes] = self.local(node, value.tensor.dtype, places.size)
        self.add(
            f"S{node.step_idx}_Transpose",
            generator,
            [result.dtype.itemsize, channels, width, height, operation],
            [*reads(value.tensor), *writes(result)],
            lambda data: [data.reshape(shape).transpose(order)],
        )
        return Value(result, value.qtype, places)

    def compact(self, node: Parameters, value: Value) -> Value:
        """Returns the value in a buffer that it fills. A slice becomes part of a stack, so it must have no gaps."""
        if value.fills_tensor:
            return value
        start, size, whole = int(value.places.min()), value.places.size, value.tensor
        if value.places.max() + 1 - start != size:
            raise refusal(node, "a slice with gaps")
        if whole.role is not Role.LOCAL or self.is_stacked(whole):
            whole = self.copied(node, whole)
        sizes = [start, size, whole.size - start - size]
        parts = [self.local(node, whole.dtype, length) for length in sizes if length]
        self.model.stacks.append(Stack(whole, parts))
        return Value(parts[start > 0], value.qtype, value.places - start)

    def is_stacked(self, tensor: ModelTensor) -> bool:
        return any(tensor in (stack.whole, *stack.parts) for stack in self.model.stacks)

    def copied(self, node: Parameters, tensor: ModelTensor) -> ModelTensor:
        result = self.local(node, tensor.dtype, tensor.size)
        arguments, bindings = [tensor.size, tensor.dtype.itemsize], [*reads(tensor), *writes(result)]
        self.add(f"S{node.step_idx}_Copy", "CNN_Copy", arguments, bindings, lambda data: [data])
        return result

    def converted(self, node: Parameters, value: Value, qtype: QType) -> Value:
        """Returns the same real values in another type."""
        if qtype == value.qtype:
            return value
        source = value.qtype
        if (source.dtype.name, qtype.dtype.name) not in _CONVERSIONS:
            raise refusal(node, f"a conversion from {source.dtype.name} to {qtype.dtype.name}")
        widens = qtype.dtype.itemsize > 1
        scale, shift = multiplier(source.tensor_scale / qtype.tensor_scale, 2**15 if widens else 255, 22)
        factor = scale / 2**shift
        if widens:
            offset = round(qtype.tensor_zero_point - source.tensor_zero_point * factor)
        else:
            offset = round(qtype.tensor_zero_point / (factor or 1) - source.tensor_zero_point)

        result = self.local(node, qtype.dtype, value.tensor.size)
        self.add_conversion(node, value.tensor, result, scale, shift, offset)
        return Value(result, qtype, value.places)

    def add_conversion(
        self, node: Parameters, source: ModelTensor, result: ModelTensor, scale: int, shift: int, offset: int = 0
    ) -> None:
        """Adds a CNN_Convert, which adds the offset after it scales to 16 bits, and before it scales to 8."""
        limits = np.iinfo(result.dtype)

        def arithmetic(data: Array, _: Array) -> list[Array]:
            wide = data.astype(np.int64)
            steps = scaled(wide, scale, shift) + offset if limits.bits > 8 else scaled(wide + offset, scale, shift)
            return [np.clip(steps, limits.min, limits.max)]

        infos = self.constant(node, "Convert_Infos", packed("iHBx", offset, scale, shift))
        widths = [dtype.itemsize * (-1 if dtype.kind == "u" else 1) for dtype in (source.dtype, result.dtype)]
        arguments: list[int | str] = [*widths, source.size, "KOP_CONVERT_FP_FP_SCALE"]
        bindings = [*reads(source), *writes(result), *reads(infos)]
        self.add(f"S{node.step_idx}_Convert", "CNN_Convert", arguments, bindings, arithmetic, controls=None)


def _planned_types(G: NNGraph) -> dict[Tensor, QType]:
    """Plans each tensor's type, from the outputs backwards.

    Where readers prefer different types, the one with the widest range wins: the others lose less by it.
    """
    planned: dict[Tensor, QType] = {}
    preferred: dict[Tensor, list[QType]] = {}
    preferences = {node: converter_of(node).prefers for node in G.steps()}
    for node, prefers in reversed(preferences.items()):
        for index, own in enumerate(node.out_qs):
            wanted = preferred.get((node, index), [])
            if sum(edge.from_idx == index for edge in G.out_edges(node)) > 1:
                wanted = [
                    qtype for qtype in wanted if covers(qtype, own)
                ]  # a narrower one would clip the other readers
            planned[node, index] = max(wanted or [own], key=lambda qtype: qtype.scale.max())
        for index, edge in enumerate(G.in_edges(node)):
            if prefers and (qtype := prefers(node, index, planned[node, 0])):
                preferred.setdefault(edge.tensor, []).append(qtype)
    return planned


def _strided_axes(sources: Array) -> list[tuple[int, int]] | None:
    """Returns the sizes and strides, the slowest first, of the view that reads these places in turn, if any does."""
    axes: list[tuple[int, int]] = []
    while sources.size > 1:
        stride = int(sources[1] - sources[0])
        breaks = np.flatnonzero(np.diff(sources) != stride)
        size = int(breaks[0]) + 1 if breaks.size else sources.size
        if stride < 1 or sources.size % size or (np.diff(sources.reshape(-1, size)) != stride).any():
            return None
        axes.insert(0, (size, stride))
        sources = sources[::size]
    return axes


class Converter(NamedTuple):
    """A Converter adds the calls for one class of node, and says in which types it prefers its inputs."""

    convert: Callable[[ModelBuilder, Any], None]
    prefers: Preference | None


CONVERTERS: dict[type[Parameters], Converter] = {}


def converts(*classes: type[Parameters], prefers: Preference | None = None) -> Callable[[Convert], Convert]:
    """Registers a converter. A producer writes its reader's preferred type where it can, which spares a conversion."""

    def register(convert: Convert) -> Convert:
        CONVERTERS.update(dict.fromkeys(classes, Converter(convert, prefers)))
        return convert

    return register


def converter_of(node: Parameters) -> Converter:
    """Returns the converter for a node's class, or for its nearest base class that has one."""
    for node_class in type(node).__mro__:
        if node_class in CONVERTERS:
            return CONVERTERS[node_class]
    raise refusal(node, "this operator")


def refusal(node: Parameters, what: str) -> NNToolError:
    """Returns the error to raise for a node with something that this back end does not take."""
    return NNToolError(
        f"{node.name} ({node.op_name}): the AutoTiler back end does not take {what}. "
        "Use the default back end: `--target gap8`, or `set backend nntool`"
    )
