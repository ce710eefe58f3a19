"""Sparse constants, in every format that the schema allows."""

import itertools

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

from nntool.errors import NNToolError
from nntool.graph.execution import run_graph
from tests.compiling import assert_same, graph_of
from tests.graph.ops.support import assert_close
from tests.importers.tflite.test_stored_forms import packed
from tests.models import litert
from tests.models.builder import ModelBuilder, assemble, constant, pack

VECTORS = {1: schema.Int32VectorT, 2: schema.Uint16VectorT, 3: schema.Uint8VectorT}


def sparse_form(dense, order, compressed, blocks=None, kind=1):
    """The stored values and the record. `compressed` has a flag for each level, and `blocks` a size by axis."""
    blocks = blocks or {}
    split = [
        part for axis, size in enumerate(dense.shape) for part in (size // blocks.get(axis, 1), blocks.get(axis, 1))
    ]
    inner = [2 * axis + 1 for axis in blocks]
    axes = [*range(0, 2 * dense.ndim, 2), *inner]
    entries = [dense.reshape(split).transpose([*axes, *(set(range(len(split))) - set(axes))])]
    entries = [entries[0].reshape([split[axis] for axis in axes]).transpose(order)]
    levels = []
    for axis, is_compressed in zip(order, compressed, strict=True):
        size = split[axes[axis]]
        kept = [[i for i in range(size) if not is_compressed or entry[i].any()] for entry in entries]
        entries = [entry[i] for entry, own in zip(entries, kept, strict=True) for i in own]
        segments, indices = np.cumsum([0, *map(len, kept)]).tolist(), [i for own in kept for i in own]
        csr = (kind, VECTORS[kind](segments), kind, VECTORS[kind](indices)) if is_compressed else ()
        levels.append(schema.DimensionMetadataT(int(is_compressed), size, *csr))
    return np.array(entries, dense.dtype), schema.SparsityParametersT(list(order), list(blocks), levels)


def pruned(shape, dtype, seed=0):
    rng = np.random.default_rng(seed)
    return (rng.integers(-7, 8, shape) * (rng.random(shape) < 0.2)).astype(dtype)


def sparse_model(dense, *form, bits=None, is_direct=False):
    """A DENSIFY, or else a dense layer that reads the tensor itself. It is `model.subgraphs[0].tensors[1]`."""
    values, record = sparse_form(dense, *form)
    weights = constant(values, dense.dtype.name, 0.1 if dense.dtype == np.int8 else None)
    if bits:
        packed(weights, f"int{bits}", bits)
    weights.shape = dense.shape
    b = ModelBuilder()
    x = b.input([1, dense.shape[-1]] if is_direct else [1], "float32")
    if not is_direct:
        weights = b.op("DENSIFY", [weights])
        weights.shape = dense.shape
        weights = weights if dense.dtype == np.float32 else b.op("DEQUANTIZE", [weights], "float32")
    output = b.op("FULLY_CONNECTED", [x, weights, None]) if is_direct else b.op("ADD", [x, weights])
    model = assemble(b.inputs, b.operators, [output])
    model.subgraphs[0].tensors[1].sparsity = record
    return model


@pytest.mark.parametrize("dtype", ["float32", "float16", "int8"])
def test_every_order_format_and_block_gives_the_dense_tensor(dtype):
    rng, x = np.random.default_rng(1), [np.zeros(1, np.float32)]
    for seed, blocks in enumerate(3 * [{}, {0: 2}, {2: 4}, {0: 2, 2: 2}]):
        dense = pruned((4, 3, 8), dtype, seed)
        order = [*rng.permutation(3).tolist(), *(3 + rng.permutation(len(blocks))).tolist()]
        compressed = [*rng.integers(0, 2, 3), *[0] * len(blocks)]
        model = pack(sparse_model(dense, order, compressed, blocks, 1 + seed % 3))
        real = dense.astype(np.float32) * np.float32(0.1 if dtype == "int8" else 1)
        assert_same(run_graph(graph_of(model), x), [real])
        assert_same(litert.run(model, x), [real])


@pytest.mark.parametrize(("dtype", "bits"), [("float32", None), ("int8", None), ("int8", 4)])
def test_a_dense_layer_reads_sparse_weights_itself(dtype, bits):
    x = np.random.default_rng(0).normal(size=(1, 32)).astype(np.float32)
    for dense, form in itertools.product(
        [pruned((3, 32), dtype), np.zeros((3, 32), dtype)], [([0, 1], [0, 1]), ([0, 1, 2], [0, 1, 0], {1: 16})]
    ):
        model = pack(sparse_model(dense, *form, bits=bits, is_direct=True))
        real = dense.astype(np.float32) * np.float32(0.1 if dtype == "int8" else 1)
        assert_close(run_graph(graph_of(model), [x]), [x @ real.T])


@pytest.mark.parametrize(
    ("part", "field", "value", "cause"),
    [
        ("record", "traversalOrder", [0, 0, 2], "is no order of its 3 levels"),
        ("record", "traversalOrder", list(range(10_000)), "is no order"),
        ("record", "blockMap", [5], "do not divide axis 5"),
        ("rows", "denseSize", 2**31 - 1, "level 0 has 2,147,483,647 entries, and its axis 2"),
        ("blocks", "denseSize", 0, "blocks of 0"),
        ("blocks", "denseSize", 3, "blocks of 3"),
        ("columns", "format", 7, "neither dense nor CSR"),
        ("columns", "arraySegments", None, "needs 3 segment bounds"),
        ("columns", "arraySegments", schema.Int32VectorT([0, 2, 2**31 - 1]), "from 0 to its 4 indices"),
        ("columns", "arraySegments", schema.Int32VectorT([0, 5, 4]), "does not fit its axis"),
        ("columns", "arrayIndices", schema.Int32VectorT([0, 1, 0, -1]), "does not fit its axis"),
        ("columns", "arrayIndices", schema.Int32VectorT([0, 1, 0, 2]), "does not fit its axis"),
        ("tensor", "buffer", 0, "it lists 8 values, and the tensor has 0"),
        ("tensor", "shape", [2, 2**30], "past the limit"),
    ],
)
def test_a_wrong_record_is_refused(part, field, value, cause):
    model = sparse_model(np.ones((2, 4), np.float32), [0, 1, 2], [0, 1, 0], {1: 2})
    tensor = model.subgraphs[0].tensors[1]
    parts = dict(zip(("rows", "columns", "blocks"), tensor.sparsity.dimMetadata, strict=True))
    setattr({"tensor": tensor, "record": tensor.sparsity, **parts}[part], field, value)
    with pytest.raises(NNToolError, match=cause):
        graph_of(pack(model))
