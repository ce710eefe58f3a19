"""Parses an ONNX file, and puts the nodes that a graph needs in an order in which they can run."""

from collections.abc import Iterable, Iterator, Sequence

import networkx as nx
import numpy as np
import onnx
from google.protobuf.descriptor import Descriptor, FieldDescriptor
from google.protobuf.message import DecodeError

from nntool.errors import NNToolError
from nntool.importers.errors import DamagedOnnxError, check_count
from nntool.text import shown

OPSETS = range(7, 30)  # a later one may change what an operator means
MAX_NODES = 20_000  # with those of each function that is called and each branch that is taken
MAX_OPERANDS = 1_000  # of one node, and of the model
MAX_NESTING = 16

MAX_FIELDS = 1_000_000
MAX_LISTED_INTEGERS = 2**24  # those that are not in a tensor's raw data

# The order of their weights depends on the processor, and the file does not record it.
_MACHINE_DOMAINS = ("com.microsoft.nchwc", "com.ms.internal.nhwc")
_MACHINE_OPERATORS = ("EPContext", "NhwcFusedConv")

_VARINT, _DELIMITED = 0, 2
_FIXED_SIZES = {1: 8, 5: 4}
_INTEGER_TYPES = (FieldDescriptor.TYPE_INT32, FieldDescriptor.TYPE_INT64, FieldDescriptor.TYPE_UINT64)


def read_model(content: bytes) -> onnx.ModelProto:
    """Parses a file, and refuses one that is damaged, past a limit or made for another processor."""
    try:
        _check_fields(content)
        model = onnx.load_model_from_string(content)
    except DecodeError:
        raise DamagedOnnxError("it is cut short, or is another kind of file") from None
    if not model.HasField("graph"):
        raise NNToolError("not a TFLite or ONNX model: it looks like another protocol buffer, such as a SavedModel")
    if not model.opset_import:
        raise DamagedOnnxError("it names no opset, and may be cut short")
    if not model.graph.output:
        raise DamagedOnnxError("it has no outputs")
    check_count(len(model.graph.output), MAX_OPERANDS, "outputs")
    check_count(len(model.graph.initializer) + len(model.functions), 2 * MAX_NODES, "initializers and functions")
    for node in model.graph.node:
        if node.domain in _MACHINE_DOMAINS or (node.domain == "com.microsoft" and node.op_type in _MACHINE_OPERATORS):
            raise NNToolError(
                f"onnxruntime laid the model out for one processor, as in {shown(node.domain)}.{shown(node.op_type)}: "
                "give the original file, or save it on the CPU provider at the level ORT_ENABLE_EXTENDED"
            )
    return model


def opsets_of(imports: Iterable[onnx.OperatorSetIdProto]) -> dict[str, int]:
    """Returns the opset of each domain, where "" is ONNX's own, and refuses a model with one that is not read."""
    opsets = {domain_of(entry.domain): entry.version for entry in imports}
    if opsets.get("", OPSETS[0]) not in OPSETS:
        span = f"{OPSETS[0]} to {OPSETS[-1]}"
        raise NNToolError(f"the model has opset {opsets['']}, and nntool reads {span}: export it with one of those")
    return opsets


def domain_of(name: str) -> str:
    """Returns a domain's name, with "" for both spellings of ONNX's own."""
    return "" if name == "ai.onnx" else name


def names_read(node: onnx.NodeProto) -> Iterator[str]:
    """Yields a node's inputs, then what its subgraphs read from around them."""
    yield from filter(None, node.input)
    for graph in (attribute.g for attribute in node.attribute if attribute.HasField("g")):
        own = {entry.name for entry in (*graph.input, *graph.initializer)}
        own |= {tensor.values.name for tensor in graph.sparse_initializer}
        own |= {name for inner in graph.node for name in inner.output}
        read = [
            *(name for inner in graph.node for name in names_read(inner)),
            *(output.name for output in graph.output),
        ]
        yield from (name for name in read if name not in own)


def running_order(nodes: Sequence[onnx.NodeProto], results: Iterable[str]) -> tuple[list[int], set[str]]:
    """Returns the nodes that the results need, as near to the file's order as can be, and the tensors that are read."""
    writers: dict[str, int] = {}
    for index, node in enumerate(nodes):
        check_count(max(len(node.input), len(node.output)), MAX_OPERANDS, f"tensors at one {shown(node.op_type)}")
        for name in filter(None, node.output):
            if name in writers:
                raise DamagedOnnxError(f"the tensor {shown(name)!r} is written twice")
            writers[name] = index
    read = set(results)
    links = nx.DiGraph()
    waiting = list({writers[name] for name in read if name in writers})
    links.add_nodes_from(waiting)
    while waiting:
        reader = waiting.pop()
        read.update(names := set(names_read(nodes[reader])))
        for writer in (writers[name] for name in names if name in writers):
            waiting += [] if writer in links else [writer]
            links.add_edge(writer, reader)
    try:
        return list(nx.lexicographical_topological_sort(links)), read
    except nx.NetworkXUnfeasible:
        node = nodes[nx.find_cycle(links)[0][0]]
        raise DamagedOnnxError(f"{shown(node.name or node.op_type)} depends on its own output") from None


def _check_fields(content: bytes) -> None:
    """Sizes up a protocol buffer before it is parsed, since two bytes of the file can take two hundred of memory.

    Raises `DecodeError` for what is no protocol buffer.
    """
    if len(content) <= 2 * MAX_FIELDS:
        return
    fields = integers = position = 0
    messages: list[tuple[Descriptor, int]] = [(onnx.ModelProto.DESCRIPTOR, len(content))]  # each with its end
    while messages:
        message, end = messages[-1]
        if position >= end:
            messages.pop()
            continue
        fields += 1
        tag, position = _varint(content, position)
        size, position = _size(content, position, tag & 7)
        if position + size > end:
            raise DecodeError
        field = message.fields_by_number.get(tag >> 3) if tag & 7 == _DELIMITED else None
        if field and field.message_type:
            messages.append((field.message_type, position + size))
        else:
            if field and field.type in _INTEGER_TYPES:  # the last byte of each has no top bit
                integers += int(np.count_nonzero(np.frombuffer(content, np.uint8, size, position) < 0x80))
            position += size
        if fields > MAX_FIELDS:
            raise NNToolError(f"the model is past the limit of {MAX_FIELDS:,} fields: it has too many nodes or names")
        if integers > MAX_LISTED_INTEGERS:
            raise NNToolError(
                f"the model is past the limit of {MAX_LISTED_INTEGERS:,} listed integers: store tensors as raw data"
            )


def _size(content: bytes, position: int, wire_type: int) -> tuple[int, int]:
    """Returns how many bytes of a value are left to skip, and where they start."""
    if wire_type in _FIXED_SIZES:
        return _FIXED_SIZES[wire_type], position
    if wire_type not in (_VARINT, _DELIMITED):
        raise DecodeError
    value, position = _varint(content, position)
    return value if wire_type == _DELIMITED else 0, position


def _varint(content: bytes, position: int) -> tuple[int, int]:
    value = shift = 0
    for byte in content[position : position + 10]:
        position += 1
        if byte < 0x80:
            return value | byte << shift, position
        value |= (byte & 0x7F) << shift
        shift += 7
    raise DecodeError
