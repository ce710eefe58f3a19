"""Reads a file's metadata. The slots of TFLITE_METADATA are those of tflite-support's metadata_schema.fbs."""

import struct
from collections.abc import Container

import numpy as np
import tflite
from flatbuffers.number_types import Float32Flags, Uint8Flags
from flatbuffers.table import Table

from nntool.graph import NNGraph

Ranges = tuple[tuple[float, float], ...]

_SUBGRAPHS, _INPUTS, _PROCESS_UNITS = 3, 2, 4  # of ModelMetadata, SubGraphMetadata and TensorMetadata
_OPTIONS_TYPE, _OPTIONS = 0, 1  # of ProcessUnit
_MEAN, _DEVIATION = 0, 1  # of NormalizationOptions
_NORMALIZATION = 1  # in the union ProcessUnitOptions
_MAX_ENTRIES = 64


def with_pixel_ranges(G: NNGraph, content: bytes, fixed: Container[int]) -> NNGraph:
    """Gives the graph's inputs the black and white that the file states, and returns the graph.

    `fixed` has the positions of the file's inputs that the graph lacks.
    """
    stated = dict(enumerate(ranges for number, ranges in enumerate(_pixel_ranges(content)) if number not in fixed))
    for node in G.input_nodes():
        node.pixel_ranges = stated.get(node.index, ())
    return G


def metadata_root(content: bytes, name: bytes) -> Table | None:
    """Returns the root table of the flatbuffer that a file has under this name."""
    model = tflite.Model.GetRootAs(content)
    for entry in map(model.Metadata, range(min(model.MetadataLength(), _MAX_ENTRIES))):
        if entry.Name() == name:
            data = bytes(model.Buffers(entry.Buffer()).DataAsNumpy())
            return Table(data, struct.unpack_from("<I", data)[0])
    return None


def _pixel_ranges(content: bytes) -> list[Ranges]:
    """Returns each input's ranges. There are none if the metadata is damaged, or might be another signature's."""
    try:
        root = metadata_root(content, b"TFLITE_METADATA")
        if root is not None and tflite.Model.GetRootAs(content).SignatureDefsLength() <= 1:
            return [_ranges(tensor) for tensor in tables_in(tables_in(root, _SUBGRAPHS)[0], _INPUTS)]
    except (struct.error, AttributeError, IndexError, OverflowError, TypeError, ValueError):  # from a bad offset
        pass
    return []


def _ranges(tensor: Table) -> Ranges:
    for unit in tables_in(tensor, _PROCESS_UNITS):
        if unit.GetSlot(slot_place(_OPTIONS_TYPE), 0, Uint8Flags) != _NORMALIZATION:
            continue
        options = Table(unit.Bytes, unit.Indirect(unit.Pos + unit.Offset(slot_place(_OPTIONS))))
        offsets = [options.Offset(slot_place(slot)) for slot in (_MEAN, _DEVIATION)]
        if not all(offsets):
            continue
        mean, deviation = (options.GetVectorAsNumpy(Float32Flags, offset).astype(float) for offset in offsets)
        with np.errstate(all="ignore"):
            ends = np.stack([(level - mean) / deviation for level in (0, 255)], axis=1)
        if len(ends) in (1, 3) and np.isfinite(ends).all() and np.all(ends[:, 0] != ends[:, 1]):
            ranges = tuple((black, white) for black, white in ends.tolist())
            return ranges[:1] if len(set(ranges)) == 1 else ranges
    return ()


def tables_in(table: Table, slot: int, most: int = _MAX_ENTRIES) -> list[Table]:
    """Returns the first tables of the vector in a slot."""
    offset = table.Offset(slot_place(slot))
    count = min(table.VectorLen(offset), most) if offset else 0
    return [Table(table.Bytes, table.Indirect(table.Vector(offset) + 4 * index)) for index in range(count)]


def slot_place(slot: int) -> int:
    """Returns where a slot is in a table's list of offsets, which begins with two sizes."""
    return 4 + 2 * slot
