"""Weights that are compressed as TFLite Micro's tools do it. Its interpreter is the reference."""

import flatbuffers
import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

from nntool.errors import NNToolError
from nntool.graph.execution import run_graph
from nntool.importers.tflite.compression import decompressed
from nntool.importers.tflite.reader import read_model
from nntool.importers.tflite.tensors import constant_operand
from tests.compiling import assert_same, graph_of
from tests.models.builder import ModelBuilder, Tensor, assemble, constant, pack
from tests.models.signal import run_micro

SHAPE = 3, 5, 3
INDEXES = np.random.default_rng(0).integers(0, 5, SHAPE)
TABLES = np.random.default_rng(1).integers(-128, 128, (3, 5))
CODES = ["0", "10", "110", "1110", "1111"]


def bit_string(text):
    return np.packbits([int(bit) for bit in text.ljust(-(-len(text) // 32) * 32, "0")])


def fields(numbers, bits):
    return bit_string("".join(f"{number:0{bits}b}" for number in numbers.flat))


def decoding(output, method, settings, codes, tables, stride=0):
    header = np.uint8([method, 1, 0, 0, 1, settings, stride, *[0] * 9])
    ancillary = np.append(header, np.frombuffer(tables.tobytes(), np.uint8))
    b = ModelBuilder()
    b.input([1])
    return b.build(b.add("TFLM_DECODE", [constant(codes, "uint8"), constant(ancillary, "uint8")], [output]))


def values_of(model):
    """The output, which no graph could have if it has a scale for each channel."""
    (subgraph,) = decompressed(read_model(model), model).subgraphs
    tensor = subgraph.tensors[subgraph.outputs[0]]
    values = [constant_operand(tensor, None).value]
    if tensor.scale.size < 2:
        assert_same(run_graph(graph_of(model), [np.zeros(1, np.int8)]), values)
    return values


def check(model, expected):
    assert_same(values_of(model), [expected])
    assert_same(run_micro(model, [np.zeros((1, 1), np.int8)], 1), [expected[np.newaxis]])


def looked_up(axis):
    return TABLES[0 if axis is None else np.indices(SHAPE)[axis], INDEXES]


@pytest.mark.parametrize(
    ("dtype", "bits", "axis"),
    [("int8", 3, 0), ("int8", 4, 2), ("int16", 7, 0), ("int64", 5, None), ("float32", 6, None)],
)
def test_lookup_tables(dtype, bits, axis):
    output = Tensor(SHAPE, dtype, None if axis is None else [1, 2, 3], axis=axis or 0)
    tables, settings = TABLES[: 1 if axis is None else 3].astype(dtype), (15 if axis is None else axis) << 4 | bits
    check(decoding(output, 0, settings, fields(INDEXES, bits), tables, 5), looked_up(axis).astype(dtype))


def test_tables_of_the_first_tools_follow_the_scales():
    model = decoding(Tensor(SHAPE, "int8", [1, 2, 3], axis=2), 0, 3, fields(INDEXES, 3), TABLES.astype(np.int8), 5)
    assert_same(values_of(model), [looked_up(2).astype(np.int8)])


@pytest.mark.parametrize(("dtype", "scale", "zero_point"), [("float32", None, 0), ("int8", [1, 2, 3], [4, -5, 6])])
def test_pruned_values_are_the_zero_point(dtype, scale, zero_point):
    mask, values = INDEXES > 2, looked_up(0).astype(dtype)
    model = decoding(Tensor(SHAPE, dtype, scale, zero_point, 2), 2, 0, fields(mask.astype(int), 1), values[mask])
    check(model, np.where(mask, values, zero_point).astype(dtype))


def huffman_model(dtype, width, codes):
    """The first table reads two bits, and so does the one for codes that start with 11."""
    symbols = TABLES[0] % 2 ** (8 * np.dtype(dtype).itemsize)
    entries = [(17, 0), (17, 0), (18, 1), None, (17, 2), (17, 2), (18, 3), (18, 4)]
    pairs = [(entry[0], symbols[entry[1]]) if entry else (1, 1) for entry in entries]
    tables = np.array([head << (width - 5) | payload for head, payload in pairs], f"uint{width}")
    return decoding(Tensor(SHAPE, dtype, 1), 1, 1 << 4 | (width == 32), codes, tables)


@pytest.mark.parametrize(("dtype", "width"), [("int8", 16), ("int8", 32), ("int16", 32)])
def test_huffman_codes(dtype, width):
    codes = bit_string("".join(CODES[index] for index in INDEXES.flat))
    check(huffman_model(dtype, width, codes), looked_up(None).astype(dtype))


def test_lookup_tables_in_the_metadata():
    weights = constant(fields(INDEXES, 3).view(np.int8), "int8", [1, 2, 3], axis=2)
    weights.shape = SHAPE
    model = assemble([Tensor((1,), "int8", 1)], [], [weights])
    builder = flatbuffers.Builder()
    builder.StartObject(3)
    builder.PrependInt32Slot(0, 1, 0)
    builder.PrependUint32Slot(1, len(model.buffers), 0)
    builder.PrependUint8Slot(2, 3, 0)
    table = builder.EndObject()
    for slot in (0, 1):  # the subgraph's list of tensors, and the list of subgraphs
        builder.StartVector(4, 1, 4)
        builder.PrependUOffsetTRelative(table)
        vector = builder.EndVector()
        builder.StartObject(2)
        builder.PrependUOffsetTRelativeSlot(slot, vector, 0)
        table = builder.EndObject()
    builder.Finish(table)
    model.buffers += [schema.BufferT(TABLES.astype(np.uint8).ravel()), schema.BufferT(list(builder.Output()))]
    model.metadata = [schema.MetadataT("COMPRESSION_METADATA", len(model.buffers) - 1)]
    assert_same(values_of(pack(model)), [looked_up(2).astype(np.int8)])


@pytest.mark.parametrize(
    ("shape", "method", "bits", "stride", "cause"),
    [
        (SHAPE, 127, 3, 5, "custom or newer method of TFLM_DECODE"),
        (SHAPE, 0, 0, 5, "do not fit their tables"),
        (SHAPE, 0, 3, 0, "do not fit their tables"),
        (SHAPE, 0, 3, 1, "do not fit their tables"),
        (SHAPE, 2, 0, 0, "do not fit their tables"),
        ((9, 9), 0, 3, 5, "do not fit their tables"),
        ((2**20, 2**20), 0, 3, 5, "past the limit"),
        ((2**24,), 1, 0, 0, "bits of Huffman codes; the limit is"),
    ],
)
def test_what_cannot_be_decoded_is_refused(shape, method, bits, stride, cause):
    model = decoding(Tensor(shape, "int8", 1), method, 15 << 4 | bits, fields(INDEXES, 3), np.int8(TABLES[0]), stride)
    with pytest.raises(NNToolError, match=cause):
        graph_of(model)


def test_huffman_codes_that_are_cut_short_are_refused():
    with pytest.raises(NNToolError, match="do not fit their tables"):
        graph_of(huffman_model("int8", 16, bit_string("0")))
