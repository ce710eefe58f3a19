"""Expands the weights that TFLite Micro's tools compress, so that the importer sees ordinary constants.

A file has a TFLM_DECODE operator before each reader, or else lists lookup tables in its COMPRESSION_METADATA.
The formats are those of `kernels/decode_state*.h` and `compression/metadata.fbs` in TFLite Micro.
"""

import math
import struct
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import tflite
from flatbuffers.number_types import Int32Flags, Uint8Flags, Uint32Flags

from nntool.graph import Array
from nntool.graph.checks import MAX_CONSTANT_BYTES
from nntool.importers.errors import DamagedError, check_count
from nntool.importers.tflite.metadata import metadata_root, slot_place, tables_in
from nntool.importers.tflite.reader import ABSENT, MAX_OPERATORS, MAX_TENSORS, FileTensor, Model, Operator
from nntool.importers.tflite.tensors import check_tensor_size

DECODE = "TFLM_DECODE"
MAX_HUFFMAN_BITS = 2**23  # of all tensors, since they are decoded one code at a time
_METADATA = b"COMPRESSION_METADATA"
_TYPES = "bool", "int8", "int16", "int32", "int64", "float32"
_LOOKUP, _HUFFMAN, _PRUNING = range(3)
_HEADER_BYTES = 16
_ONE_TABLE = 15  # in place of a channel axis


def decompressed(model: Model, content: bytes) -> Model:
    """Returns the model with the values of its compressed tensors, and without the operators that decode them."""
    tensors = [list(subgraph.tensors) for subgraph in model.subgraphs]
    decoder = _Decoder()
    try:
        for number, index, bits, tables in _listed_lookups(content):
            tensors[number][index] = decoder.listed(model.subgraphs[number].tensors[index], bits, tables)
        for subgraph, own in zip(model.subgraphs, tensors, strict=True):
            for operator in filter(_decodes, subgraph.operators):
                codes, tables_of = operator.inputs[::2], operator.inputs[1::2]
                for index, code, table in zip(operator.outputs, codes, tables_of, strict=True):
                    own[index] = decoder.decoded(own[index], own[code].data, own[table].data)
    except (struct.error, AttributeError, LookupError, OverflowError, TypeError, ValueError):
        raise DamagedError("its compressed weights do not fit their tables and shapes") from None
    subgraphs = [
        replace(subgraph, tensors=own, operators=[op for op in subgraph.operators if not _decodes(op)])
        for subgraph, own in zip(model.subgraphs, tensors, strict=True)
    ]
    return replace(model, subgraphs=subgraphs)


def _decodes(operator: Operator) -> bool:
    return operator.custom_name == DECODE and ABSENT not in operator.inputs


def _listed_lookups(content: bytes) -> Iterator[tuple[int, int, int, Array]]:
    """Yields the subgraph, the tensor, the bits of an index and the tables' bytes for each entry of the metadata."""
    if _METADATA not in content or (root := metadata_root(content, _METADATA)) is None:  # other metadata may be damaged
        return
    if (version := root.GetSlot(slot_place(0), 1, Uint32Flags)) > 1:
        raise DamagedError(f"its compression metadata has version {version}, and only version 1 is known")
    model, count = tflite.Model.GetRootAs(content), 0
    for number, subgraph in enumerate(tables_in(root, 1, MAX_OPERATORS)):
        entries = tables_in(subgraph, 0, MAX_TENSORS + 1)
        count = check_count(count + len(entries), MAX_TENSORS, "compressed tensors")
        for entry in entries:
            index, buffer, bits = (
                entry.GetSlot(slot_place(slot), 0, kind)
                for slot, kind in enumerate((Int32Flags, Uint32Flags, Uint8Flags))
            )
            if index < 0 or buffer >= model.BuffersLength():
                raise IndexError
            yield number, index, bits, model.Buffers(buffer).DataAsNumpy()


class _Decoder:
    """A _Decoder gives tensors their values, and keeps the work for all of them within limits."""

    def __init__(self) -> None:
        self._totals: Counter[str] = Counter()

    def listed(self, tensor: FileTensor, bits: int, tables: Array) -> FileTensor:
        """Decodes a tensor of the metadata, which has a table for each of its scales."""
        self._hold(tensor)
        rows = tables.view(tensor.type_name).reshape(max(tensor.scale.size, 1), -1)
        return _with_values(tensor, _looked_up(tensor, tensor.data, bits, rows, _channel_axis(tensor)))

    def decoded(self, tensor: FileTensor, codes: Array, ancillary: Array) -> FileTensor:
        """Decodes an output of the operator. The ancillary data is a header and then tables."""
        method, version, method_version, settings, stride = struct.unpack_from("BB2xBBB", ancillary.data)
        if method > _PRUNING or version != 1 or method_version != 1:
            return replace(tensor, foreign_form=f"tensors compressed by a custom or newer method of {DECODE}")
        self._hold(tensor)
        tables = ancillary[_HEADER_BYTES:]
        if method == _HUFFMAN:
            self._count(max(8 * codes.size, math.prod(tensor.sizes)), MAX_HUFFMAN_BITS, "bits of Huffman codes")
            return _with_values(tensor, _from_huffman(tensor, codes, settings, tables))
        values = tables.view(tensor.type_name)
        if method == _PRUNING:
            return _with_values(tensor, _unpruned(tensor, codes, values))
        rows, axis = values.reshape(-1, stride), settings >> 4
        if axis == 0 and len(rows) == tensor.scale.size:  # the first tools left the axis to the scales
            axis = _channel_axis(tensor)
        return _with_values(tensor, _looked_up(tensor, codes, settings & 7, rows, axis))

    def _hold(self, tensor: FileTensor) -> None:
        if tensor.type_name not in _TYPES or tensor.packed_type or tensor.sparsity:
            raise DamagedError(f"tensor {tensor.index} is compressed, but is not plain {', '.join(_TYPES)}")
        check_tensor_size(tensor, tensor.sizes)
        size = math.prod(tensor.sizes) * np.dtype(tensor.type_name).itemsize
        self._count(size, MAX_CONSTANT_BYTES, "bytes of decompressed weights")

    def _count(self, amount: int, limit: int, what: str) -> None:
        self._totals[what] = check_count(self._totals[what] + amount, limit, what)


def _with_values(tensor: FileTensor, values: Array) -> FileTensor:
    return replace(tensor, data=np.ascontiguousarray(values, tensor.type_name).ravel().view(np.uint8))


def _channel_axis(tensor: FileTensor) -> int:
    """Returns the axis of the scales. That of a depthwise layer's bias may be its weights', 3."""
    return min(tensor.quantized_dimension, tensor.shape.size - 1)


def _along(vector: Array, axis: int, shape: list[int]) -> Array:
    """Returns one value, or one for each index of an axis, ready to broadcast to the shape."""
    if vector.size == 1:
        return vector.reshape(())
    return vector.reshape([size if other == axis else 1 for other, size in enumerate(shape)])


def _fields(codes: Array, shape: list[int], bits: int) -> Array:
    """Returns the numbers of so many bits, up to 8, that are packed from each byte's top with no gaps."""
    count = math.prod(shape) * bits
    rows = np.unpackbits(codes[: -(-count // 8)])[:count].reshape(*shape, bits)
    return np.asarray(np.packbits(rows, axis=-1)[..., 0] >> (8 - bits))


def _looked_up(tensor: FileTensor, codes: Array, bits: int, tables: Array, axis: int) -> Array:
    if not 1 <= bits <= 7:
        raise ValueError
    channels = np.arange(1 if axis == _ONE_TABLE else len(tables))
    return np.asarray(tables[_along(channels, axis, tensor.sizes), _fields(codes, tensor.sizes, bits)])


def _unpruned(tensor: FileTensor, mask: Array, kept: Array) -> Array:
    """Returns the kept values where the mask has a bit set, and the zero point elsewhere."""
    zero_points = tensor.zero_point if tensor.zero_point.size else np.zeros(1)
    values = np.full(tensor.sizes, _along(zero_points, _channel_axis(tensor), tensor.sizes), kept.dtype)
    places = np.flatnonzero(_fields(mask, tensor.sizes, 1))
    values.ravel()[places] = kept[np.arange(places.size)]
    return values


def _from_huffman(tensor: FileTensor, codes: Array, settings: int, tables: Array) -> Array:
    """Walks tables whose entries are a flag, four bits of length, and a symbol or the offset of the next table."""
    width = 32 if settings & 1 else 16
    entries, stream = tables.view(f"<u{width // 8}").data, codes.tobytes() + bytes(3)
    symbols, position = [], 0
    for _ in range(math.prod(tensor.sizes)):
        place, bits = 0, (settings >> 4) + 1
        while True:
            window = int.from_bytes(stream[position >> 3 : (position >> 3) + 3], "big")
            place += (window >> (24 - position % 8 - bits)) % 2**bits
            head, payload = divmod(entries[place], 2 ** (width - 5))
            is_symbol, length = divmod(head, 16)
            position += min(length, bits) if is_symbol else bits
            if position > 8 * codes.size:
                raise IndexError
            if is_symbol:
                break
            place, bits = place + payload, length + 1
        symbols.append(payload)
    return np.array(symbols).astype(tensor.type_name)
