"""Falls back on an opaque node for a TFLite operator that could not be converted."""

import itertools
import re
import struct
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from flatbuffers import flexbuffers

from nntool.graph import QType
from nntool.graph.ops.opaque import MAX_NESTING, SHARES_VARIABLES, STAND_IN_TYPE, UNKNOWN
from nntool.graph.parameters import MAX_ELEMENTS
from nntool.importers.errors import UnsupportedError
from nntool.importers.opaque import Failure, OpaqueOutput, opaque_node
from nntool.importers.tflite.assembly import Assembly
from nntool.importers.tflite.reader import ABSENT, MAX_CUSTOM_OPTION_BYTES, FileTensor, Operator
from nntool.importers.tflite.sequences import Joiner
from nntool.importers.tflite.subgraph_run import SubgraphRun
from nntool.importers.tflite.tensors import HANDLE_TYPES, ComplexOperand, Handle, Operand, declared_dim, tensor_qtype

_COUNTS_ITS_RESULTS = ("WHERE", "UNIQUE", "RANGE")  # so a free first axis is no batch

_MAX_VALUES = 4096  # a flexbuffer may point into itself


class Fallback:
    """A Fallback adds opaque nodes. `batch` is the size that it gives to the free first axes of their outputs."""

    def __init__(self, assembly: Assembly, joiner: Joiner, batch: int | None) -> None:
        self._assembly, self._joiner, self._batch = assembly, joiner, batch

    def add(self, run: SubgraphRun, operator: Operator, name: str, failure: Failure) -> list[Operand]:
        """Adds an operator's node. Outputs that no node can read come back refused, with the file's type and shape."""
        found = [self._input(run, index) for index in operator.inputs]
        obstacles = [failure.obstacle, *(obstacle for _, obstacle in found)]
        if len(operator.custom_options) == MAX_CUSTOM_OPTION_BYTES:
            obstacles.append(f"its options must be under {MAX_CUSTOM_OPTION_BYTES:,} bytes")
        obstacle = SHARES_VARIABLES if SHARES_VARIABLES in obstacles else next(filter(None, obstacles), "")
        kind = operator.opcode if operator.custom_name is None else operator.custom_name
        batch = None if kind in _COUNTS_ITS_RESULTS else self._batch
        tensors = [run.subgraph.tensors[index] for index in operator.outputs]
        outputs = [OpaqueOutput(_shape(tensor, batch), _qtype(tensor) or tensor.type_name) for tensor in tensors]
        node = opaque_node(name, failure._replace(obstacle=obstacle), outputs, operator=kind)
        node.options, node.custom_options = _options_of(operator), operator.custom_options
        node.absent = tuple(index for index, (operand, _) in enumerate(found) if operand is None)
        results = self._assembly.add_opaque(node, [operand for operand, _ in found if operand])
        return [
            replace(out, dim=declared_dim(tensor), qtype=_qtype(tensor) or out.qtype) if out.is_refused else out
            for out, tensor in zip(results, tensors, strict=True)
        ]

    def _input(self, run: SubgraphRun, index: int) -> tuple[Operand | None, str]:
        """Returns an input's operand, and why a registered function cannot be given it."""
        if index == ABSENT:
            return None, ""
        tensor = run.subgraph.tensors[index]
        if index not in run.operands and not tensor.data.size and not tensor.is_variable:
            return None, ""
        try:
            operand = self._joiner.join(run.as_stored(index))
        except UnsupportedError as error:
            data = np.array(tensor.data[:MAX_ELEMENTS])
            return Operand.of(data, STAND_IN_TYPE) if data.size else None, str(error)
        if isinstance(operand, Handle):
            return None, SHARES_VARIABLES
        if isinstance(operand, ComplexOperand):  # its real part keeps the node in its place in the graph
            return operand.parts[0], "tensors of type complex64 are not supported"
        if operand.value is not None and not operand.value.size:
            return None, ""
        if operand.is_refused:
            return operand, "the shape or the type of an input is not known"
        return operand, "it may update a variable tensor" if tensor.is_variable else ""


def _qtype(tensor: FileTensor) -> QType | None:
    try:
        return None if tensor.type_name in HANDLE_TYPES else tensor_qtype(tensor)
    except UnsupportedError:
        return None


def _shape(tensor: FileTensor, batch: int | None) -> tuple[int, ...] | None:
    """Returns the declared shape, or None if even its rank is unknown.

    Files write a free axis as 1 with -1 in the signature, and an unknown rank like a scalar without `has_rank`.
    """
    shape = tensor.sizes
    if not shape and not tensor.has_rank:
        return None
    for axis, size in enumerate(tensor.signature[: len(shape)].tolist() or shape):
        if size < 0:
            shape[axis] = max(shape[axis], batch) if axis == 0 and batch else UNKNOWN
    return tuple(shape)


def _options_of(operator: Operator) -> dict[str, Any]:
    """Returns an operator's options as plain data.

    A builtin's have the schema's names. A custom operator's are read if they are a flexbuffer, whose list is "items".
    """
    if operator.custom_name is None:
        return dict(_builtin_options(operator.options))
    try:
        decoded = _decoded(flexbuffers.GetRoot(operator.custom_options), itertools.count(), depth=0)
    except (LookupError, TypeError, ValueError, OverflowError, struct.error):
        return {}  # the format is the operator's own
    return decoded if isinstance(decoded, dict) else {"items": decoded} if isinstance(decoded, list) else {}


def _builtin_options(options: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    for accessor, value in options.items():
        name = re.sub(r"(?<!^)(?=[A-Z])", "_", accessor.removesuffix("AsNumpy")).lower()
        if accessor.endswith("AsNumpy"):
            yield name, np.asarray(value)[:_MAX_VALUES].tolist() if np.ndim(value) else []
        elif isinstance(value, bytes):
            yield name, _text(value)
        elif isinstance(value, int | float) and f"{re.sub('(Length|IsNone)$', '', accessor)}AsNumpy" not in options:
            yield name, value


def _decoded(ref: Any, counter: Iterator[int], depth: int) -> Any:
    if next(counter) > _MAX_VALUES or depth > MAX_NESTING:
        raise ValueError
    if ref.IsMap:
        pairs = zip(ref.AsMap.Keys, ref.AsMap.Values, strict=True)
        return {key.AsKey: _decoded(item, counter, depth + 1) for key, item in pairs}
    if ref.IsVector or ref.IsTypedVector or ref.IsFixedTypedVector:  # the library's IsAnyVector raises
        items = ref.AsVector if ref.IsVector else ref.AsTypedVector if ref.IsTypedVector else ref.AsFixedTypedVector
        return [_decoded(item, counter, depth + 1) for item in items]
    if ref.IsString:
        return _text(bytes(ref.AsStringBytes))
    if ref.IsBlob:
        return bytes(ref.AsBlob)
    return ref.AsInt - (ref.AsInt >> 63 > 0) * 2**64 if ref.IsInt else ref.Value  # C and states hold an int64


def _text(data: bytes) -> str | bytes:
    """Decodes a string if it is text: a Flex operator keeps a protocol buffer in one."""
    try:
        return data.decode()
    except UnicodeDecodeError:
        return data
