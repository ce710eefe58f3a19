"""Parses a TFLite flatbuffer into plain data, so that nothing after it can read outside the file."""

import functools
import inspect
import struct
from collections.abc import Callable
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import numpy as np
import tflite
from flatbuffers.table import Table

from nntool.errors import NNToolError
from nntool.graph import Array
from nntool.graph.checks import MAX_EDGES
from nntool.graph.parameters import MAX_RANK
from nntool.importers.errors import DamagedError, check_count
from nntool.importers.tflite.sparsity import Sparsity
from nntool.text import abridged, shown

MAX_OPERATORS = 5_000
MAX_TENSORS = 20_000
MAX_OPERANDS = 1_000  # of one operator, and of the model
MAX_SIGNATURES = 100
MAX_SCALES = 2**22  # of all tensors, which may share one list
MAX_CUSTOM_OPTION_BYTES = 2**16  # the rest is not read
ABSENT = -1  # the index of an optional input that is left out
CONVERSIONS = "QUANTIZE", "DEQUANTIZE"
PACKED_TYPES = {"int4": 4, "uint4": 4, "int2": 2}  # with their bits
_NEWER_TYPES = {19: "INT2", 20: "UINT4"}  # than the bindings
_BLOCKWISE = 2  # among the kinds of QuantizationDetails


@dataclass(frozen=True)
class Blocks:
    """Blocks describe blockwise quantization: each run of `size` values along the last axis has its own scale."""

    scales: int  # a tensor's index
    zero_points: int  # a tensor's index, or ABSENT
    size: int


@dataclass(frozen=True)
class FileTensor:
    """A FileTensor is a tensor as the file stores it. Nothing about it has been checked."""

    index: int
    name: str  # read only for the inputs and outputs of a subgraph
    type_name: str
    shape: Array
    data: Array  # bytes; empty unless the tensor is a constant
    scale: Array
    zero_point: Array
    quantized_dimension: int
    is_variable: bool
    signature: Array  # the shape with -1 for each free axis; empty if there is none
    has_rank: bool
    blocks: Blocks | None
    foreign_form: str  # a way to store or scale values that nntool does not read
    packed_type: str = ""  # a key of PACKED_TYPES, if the data is of that type; `type_name` is then int8
    sparsity: Sparsity | None = None
    is_converted: bool = False  # whether a QUANTIZE or DEQUANTIZE reads or writes it

    @property
    def sizes(self) -> list[int]:
        """Returns the shape as a list, cut short just past the limit on axes."""
        return list(self.shape[: MAX_RANK + 1].tolist())


@dataclass(frozen=True)
class Operator:
    """An Operator is one step of a subgraph. It names its tensors by their indexes."""

    index: int
    opcode: str
    custom_name: str | None
    inputs: list[int]
    outputs: list[int]
    options_type: str | None
    options: dict[str, Any]  # by the name of the schema's accessor
    custom_options: bytes
    intermediates: list[int]  # tensors that hold only the scales of an operator's inner values
    has_unknown_options: bool = False

    @property
    def called_subgraphs(self) -> dict[str, int]:
        """Returns the indexes of the subgraphs that the operator runs, by option."""
        return {option: index for option, index in self.options.items() if option.endswith("SubgraphIndex")}


@dataclass(frozen=True)
class Subgraph:
    """A Subgraph is the model itself, if it is the first, or else a part of a loop, a branch or an initializer."""

    index: int
    tensors: list[FileTensor]
    operators: list[Operator]
    inputs: list[int]
    outputs: list[int]


@dataclass(frozen=True)
class Signature:
    """A Signature is an entry point of the model. Its inputs and outputs are pairs of a name and a tensor's index."""

    key: str
    subgraph: int
    inputs: list[tuple[str, int]]
    outputs: list[tuple[str, int]]


@dataclass(frozen=True)
class Model:
    """A Model is the content of a file."""

    subgraphs: list[Subgraph]
    signatures: list[Signature]


@functools.cache
def enum_names(enum: type) -> dict[int, str]:
    """Returns the names in one of the bindings' enumerations, by value."""
    return {value: name for name, value in vars(enum).items() if not name.startswith("_")}


def read_model(content: bytes) -> Model:
    """Parses a file, and refuses one that is damaged or past a limit."""
    try:
        return _read_model(content)
    except (struct.error, IndexError, OverflowError, TypeError, ValueError):  # how flatbuffers meets a bad offset
        raise DamagedError("it points outside the file, which may have been cut short") from None


def _read_model(content: bytes) -> Model:
    model = tflite.Model.GetRootAs(content)
    if model.Version() != 3:
        raise NNToolError(f"the model has schema version {model.Version()}, and only version 3 is supported")
    if model.SubgraphsLength() == 0:
        raise DamagedError("it has no graph")
    graphs = list(map(model.Subgraphs, range(check_count(model.SubgraphsLength(), MAX_OPERATORS, "subgraphs"))))
    check_count(sum(graph.TensorsLength() for graph in graphs), MAX_TENSORS, "tensors")
    check_count(sum(graph.OperatorsLength() for graph in graphs), MAX_OPERATORS, "operators")
    operators = (graph.Operators(index) for graph in graphs for index in range(graph.OperatorsLength()))
    check_count(sum(map(_operand_count, operators)), MAX_EDGES, "inputs and outputs of operators")
    subgraphs = [_read_subgraph(content, model, graph, index) for index, graph in enumerate(graphs)]
    check_count(sum(tensor.scale.size for subgraph in subgraphs for tensor in subgraph.tensors), MAX_SCALES, "scales")
    count = check_count(model.SignatureDefsLength(), MAX_SIGNATURES, "signatures")
    return Model(subgraphs, [_read_signature(model.SignatureDefs(index), len(subgraphs)) for index in range(count)])


def _read_signature(signature: Any, subgraph_count: int) -> Signature:
    def pairs(entry: Callable[[int], Any], count: int) -> list[tuple[str, int]]:
        entries = map(entry, range(check_count(count, MAX_OPERANDS, "tensors in a signature")))
        return [(_name(item.Name()), item.TensorIndex()) for item in entries]

    key, subgraph = _name(signature.SignatureKey()), signature.SubgraphIndex()
    if subgraph >= subgraph_count:
        raise DamagedError(f"the signature {key!r} names subgraph {subgraph}, of {subgraph_count}")
    inputs = pairs(signature.Inputs, signature.InputsLength())
    return Signature(key, subgraph, inputs, pairs(signature.Outputs, signature.OutputsLength()))


def _name(text: bytes | None) -> str:
    return shown((text or b"")[:4096].decode(errors="backslashreplace"))


def _operand_count(operator: Any) -> int:
    return int(operator.InputsLength() + operator.OutputsLength() + operator.IntermediatesLength())


def _read_subgraph(content: bytes, model: Any, graph: Any, number: int) -> Subgraph:
    count = graph.TensorsLength()
    inputs = _tensor_indexes(graph.InputsAsNumpy(), range(count), "the list of inputs")
    outputs = _tensor_indexes(graph.OutputsAsNumpy(), range(count), "the list of outputs")
    operators = [_read_operator(model, graph.Operators(i), i, count) for i in range(graph.OperatorsLength())]
    named = {*inputs, *outputs}
    converted = {index for op in operators if op.opcode in CONVERSIONS for index in (*op.inputs, *op.outputs)}
    tensors = [
        _read_tensor(content, model, graph.Tensors(i), i, is_named=i in named, is_converted=i in converted)
        for i in range(count)
    ]
    return Subgraph(number, tensors, operators, inputs, outputs)


def _read_tensor(
    content: bytes, model: Any, tensor: Any, index: int, *, is_named: bool, is_converted: bool
) -> FileTensor:
    data = _vector(0)
    if buffer_index := tensor.Buffer():
        if buffer_index >= model.BuffersLength():
            raise DamagedError(f"tensor {index} names buffer {buffer_index}, of {model.BuffersLength()}")
        buffer = model.Buffers(buffer_index)
        is_appended = buffer.Offset() > 1  # large models keep their data after the flatbuffer
        data = np.frombuffer(content, np.uint8, buffer.Size(), buffer.Offset()) if is_appended else buffer.DataAsNumpy()
    quantization = tensor.Quantization()
    blocks = _read_blocks(quantization)
    type_name = (_NEWER_TYPES | enum_names(tflite.TensorType)).get(tensor.Type(), f"number {tensor.Type()}").lower()
    sparsity = tensor.Sparsity() and Sparsity.read(tensor.Sparsity())
    packed_type = type_name if type_name in PACKED_TYPES and (_vector(data).size or sparsity) else ""
    return FileTensor(
        index,
        _name(tensor.Name()) if is_named else "",
        "int8" if packed_type else type_name,
        _vector(tensor.ShapeAsNumpy()),
        _vector(data),
        _vector(quantization and quantization.ScaleAsNumpy()),
        _vector(quantization and quantization.ZeroPointAsNumpy()),
        quantization.QuantizedDimension() if quantization else 0,
        tensor.IsVariable(),
        _vector(tensor.ShapeSignatureAsNumpy()),
        tensor.HasRank(),
        blocks,
        _foreign_form(tensor, blocks),
        packed_type,
        sparsity,
        is_converted,
    )


def _read_blocks(quantization: Any) -> Blocks | None:
    """Reads a table that the bindings are too old for. A later field than these three gives blocks another shape."""
    table = quantization.Details() if quantization and quantization.DetailsType() == _BLOCKWISE else None
    if table is None or _has_fields_from(table, 3):
        return None
    return Blocks(*(_int32_field(table, number) for number in range(3)))


def _foreign_form(tensor: Any, blocks: Blocks | None) -> str:
    quantization = tensor.Quantization()
    if _has_unknown_fields(tensor):
        return "tensors with data in another file, or with other fields that are newer than nntool,"
    if quantization and (_has_unknown_fields(quantization) or (quantization.DetailsType() and not blocks)):
        return "tensors with custom or multi-axis quantization"
    return ""


def _read_operator(model: Any, operator: Any, index: int, tensor_count: int) -> Operator:
    options_type = enum_names(tflite.BuiltinOptions).get(operator.BuiltinOptionsType())
    table = operator.BuiltinOptions()
    if operator.BuiltinOptions2Type():  # the schema's first union of options is full
        options_type = enum_names(tflite.BuiltinOptions2).get(operator.BuiltinOptions2Type())
        table = operator.BuiltinOptions2()
    options, options_class = None, getattr(tflite, options_type or "NONE", None)
    if options_class is not None and table is not None:
        options = options_class()
        options.Init(table.Bytes, table.Pos)
    return Operator(
        index,
        *_read_opcode(model, operator, index),
        _tensor_indexes(operator.InputsAsNumpy(), range(ABSENT, tensor_count), f"operator {index}"),
        _tensor_indexes(operator.OutputsAsNumpy(), range(tensor_count), f"operator {index}"),
        options_type,
        _read_options(options) if options else {},
        _vector(operator.CustomOptionsAsNumpy())[:MAX_CUSTOM_OPTION_BYTES].tobytes(),
        _tensor_indexes(operator.IntermediatesAsNumpy(), range(tensor_count), f"operator {index}"),
        options is not None and _has_unknown_fields(options),
    )


def _read_opcode(model: Any, operator: Any, index: int) -> tuple[str, str | None]:
    """Returns an operator's opcode, and its name if it is a custom one."""
    if operator.OpcodeIndex() >= model.OperatorCodesLength():
        raise DamagedError(f"operator {index} names code {operator.OpcodeIndex()}, of {model.OperatorCodesLength()}")
    code = model.OperatorCodes(operator.OpcodeIndex())
    # Files fill in the old 8-bit field, the new one or both. The bindings' `BuiltinCode` ignores a small new one.
    number = max(code.DeprecatedBuiltinCode(), _int32_field(code._tab, 3))
    opcode = enum_names(tflite.BuiltinOperator).get(number, f"BUILTIN_{number}")
    if opcode != "CUSTOM":
        return opcode, None
    return opcode, abridged((code.CustomCode() or b"")[:4096].decode(errors="backslashreplace"))


def _int32_field(table: Any, number: int) -> int:
    offset = _field_offset(table, number)
    return int(offset and struct.unpack_from("<i", table.Bytes, offset)[0])


def _read_options(options: Any) -> dict[str, Any]:
    members = vars(type(options)).items()
    return {name: get(options) for name, get in members if inspect.isfunction(get) and get.__code__.co_argcount == 1}


def _vector(values: object) -> Array:
    """Returns an empty array for the 0 that the bindings give for an absent vector."""
    return values if isinstance(values, np.ndarray) else np.empty(0, np.uint8)


def _tensor_indexes(values: object, valid: range, owner: str) -> list[int]:
    check_count(len(_vector(values)), MAX_OPERANDS, f"tensors in {owner}")
    indexes: list[int] = _vector(values).tolist()
    for index in indexes:
        if index not in valid:
            raise DamagedError(f"{owner} names tensor {index}, of {valid.stop}")
    return indexes


def _field_offset(table: Table, number: int) -> int:
    """Returns where a field lies in the file, by its place in the schema; 0 if it has its default."""
    offset = table.Offset(4 + 2 * number)
    return int(offset and table.Pos + offset)


def _has_fields_from(table: Table, first: int) -> bool:
    """Tells whether a table sets the field with this place in the schema, or a later one."""
    return any(_field_offset(table, number) for number in range(first, first + 16))


def _has_unknown_fields(record: Any) -> bool:
    """Tells whether a table sets a field that is newer than the `tflite` bindings, so that none is ignored."""
    return _has_fields_from(record._tab, _field_count(type(record).__name__))


@functools.cache
def _field_count(kind: str) -> int:
    counts: list[int] = []  # the bindings tell it only to a builder
    getattr(tflite, f"{kind}Start")(SimpleNamespace(StartObject=counts.append))
    return counts[0]
