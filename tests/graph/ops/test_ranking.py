"""Top-k, suppression and gathers at computed indexes, against LiteRT."""

import numpy as np
import pytest

from nntool.exporters import export_tflite
from nntool.graph import QType
from nntool.graph.ops import TopKParameters
from nntool.runners import run_plan
from tests.compiling import assert_same, graph_of, host_compiler, plan_of
from tests.graph.helpers import run_samples
from tests.graph.ops.examples import one_node, side_by_side
from tests.graph.ops.support import assert_close, check_model
from tests.models import litert
from tests.models.builder import ModelBuilder, Tensor, constant


def top_k(b, x, k, index_type="int32"):
    return b.add("TOPK_V2", [x, k], [Tensor((), x.dtype, x.scale, x.zero_point), Tensor((), index_type)])


def suppression(b, boxes, scores, rows, *numbers):
    outputs = [Tensor((), dtype) for dtype in ("int32", "float32", "int32")[:: 1 if len(numbers) == 3 else 2]]
    inputs = [boxes, scores, rows, *(constant(number, "float32") for number in numbers)]
    return b.add(f"NON_MAX_SUPPRESSION_V{len(numbers) + 2}", inputs, outputs)


def crowd(rng, *shape):
    """Boxes on a coarse grid, so that some are equal, empty or flipped, and overlaps hit the thresholds."""
    corner = rng.integers(0, 8, (*shape, 2))
    return np.concatenate([corner, corner + rng.integers(-1, 5, (*shape, 2))], -1).astype(np.float32)


def on_host(G, inputs):
    """Under the sanitizers, which stop a read outside a tensor."""
    outputs = run_plan(plan_of(G, "host"), "model", inputs, compiler=host_compiler()).outputs
    assert_same(outputs, run_samples(G, inputs))
    return outputs


def with_extremes(rng, tensor):
    is_float = tensor.dtype == "float32"
    low, high = (-np.inf, np.inf) if is_float else (np.iinfo(tensor.dtype).min, np.iinfo(tensor.dtype).max)
    values = [low, high, *(np.linspace(-2, 2, 9) if is_float else np.linspace(low, high, 30)[1:-1].astype(int))]
    return rng.choice(np.array(values, tensor.dtype), (3, *tensor.shape))


def test_top_k_has_litert_s_order_of_ties_in_every_type():
    b, outputs = ModelBuilder(), []
    shapes = {"int8": [3000], "uint8": [2, 5, 7], "int16": [3, 400], "int32": [19, 6], "float32": [1, 700]}
    for (dtype, shape), ks in zip(shapes.items(), ((1, 5), (7,), (3,), (6,), (4, 700)), strict=True):
        x = b.input(shape, dtype, None if dtype == "int32" else 0.05)
        outputs += [output for k in ks for output in top_k(b, x, k, "int16" if k == 5 else "int32")]
    model, inputs = b.build(outputs), [with_extremes(b.rng, x) for x in b.inputs]
    check_model(model, inputs, seed=1)
    assert_same(litert.run_samples(export_tflite(graph_of(model)), inputs), litert.run_samples(model, inputs))


def test_nan_is_neither_among_the_largest_nor_among_the_smallest():
    nodes = (TopKParameters("node", k=4, seeks_max=seeks_max) for seeks_max in (True, False))
    G, _ = side_by_side(one_node(node, [((5,), QType())]) for node in nodes)
    x = np.float32([[np.nan, 2, -np.inf, -np.nan, 2]])
    largest = np.float32([[2, 2, -np.inf, np.nan]]), np.int32([[1, 4, 2, 0]])
    assert_same(on_host(G, [x, x]), [*largest, np.float32([[-np.inf, 2, 2, np.nan]]), np.int32([[2, 1, 4, 0]])])


@pytest.fixture(scope="module")
def suppressions():
    b = ModelBuilder()
    boxes, scores = b.input([90, 4], "float32"), b.input([90], "float32")
    hard = (10, 0.5, 0.3), (100, 0.25, -np.inf), (5, 0, 0), (60, 1, 0.5), (4, 0.5, 2), (20, 0.5, 0.1, 0)
    soft = (30, 1, 0.2, 0.5), (100, 0.6, 0.05, 0.1)
    model = b.build([output for case in (*hard, *soft) for output in suppression(b, boxes, scores, *case)])
    return model, [crowd(b.rng, 6, 90), b.rng.integers(-2, 11, (6, 90)).astype(np.float32) / 10]


def test_suppression_has_litert_s_survivors_among_equal_scores(suppressions):
    check_model(*suppressions, seed=2)


def test_an_exported_suppression_gives_the_same(suppressions):
    model, inputs = suppressions
    assert_same(litert.run_samples(export_tflite(graph_of(model)), inputs), litert.run_samples(model, inputs))


def test_gather_nd_takes_computed_indexes_and_stays_inside_its_table():
    b, outputs = ModelBuilder(), []
    table = b.input([5, 6, 7])
    for depth, dtype in enumerate(("int16", "int32", "int64"), 1):
        outputs.append(b.op("GATHER_ND", [table, b.input([2, 4, depth], dtype, None)]))
    model, values = b.build(outputs), b.rng.integers(-128, 128, (3, 5, 6, 7), np.int8)
    inside = [b.rng.integers(0, 5, (3, *x.shape), x.dtype) for x in b.inputs[1:]]
    wild = [with_extremes(b.rng, x) for x in b.inputs[1:]]
    both = [*map(np.concatenate, zip([values, *inside], [values, *wild], strict=True))]
    assert_same([output[:3] for output in on_host(graph_of(model), both)], litert.run_samples(model, [values, *inside]))


@pytest.mark.parametrize("opcode", ["SLICE", "STRIDED_SLICE"])
def test_a_slice_by_the_count_is_padded_with_zeros_or_by_the_model(opcode):
    b = ModelBuilder()
    boxes, scores = b.input([90, 4], "float32"), b.input([90], "float32")
    places, count = suppression(b, boxes, scores, 12, 0.1, 0.9)
    cut = b.op(opcode, [places, [0], b.op("RESHAPE", [count, [1]]), *[[1]] * (opcode != "SLICE")])
    rest = b.op("SUB", [[12], b.op("SHAPE", [cut], out_type=2)])
    padding = b.op("RESHAPE", [b.op("CONCATENATION", [[0], rest]), [1, 2]])
    filled = b.op("PADV2", [b.op("GATHER", [scores, cut]), padding, constant(-5, "float32")])
    model = b.build([filled, b.op("GATHER", [boxes, cut])])
    inputs = [crowd(b.rng, 4, 90) + np.float32([0, 0, 2, 2]), b.rng.random((4, 90), np.float32)]
    for *sample, my_scores, my_boxes in zip(*inputs, *run_samples(graph_of(model), inputs), strict=True):
        their_scores, their_boxes = litert.run(model, sample)
        assert len(their_boxes) < 12
        assert_same([my_scores, my_boxes], [their_scores, np.pad(their_boxes, [(0, 12 - len(their_boxes)), (0, 0)])])


def test_scatter_nd_sums_the_updates_of_one_place():
    b = ModelBuilder()
    places, updates = b.input([2, 9, 2], "int32", None), b.input([2, 9, 5], "float32")
    model = b.build([b.op("SCATTER_ND", [places, updates, [3, 4, 5]], "float32")])
    inputs = [b.rng.integers(0, 3, (2, 2, 9, 2), np.int32), b.rng.random((2, 2, 9, 5), np.float32)]
    assert_close(run_samples(graph_of(model), inputs), litert.run_samples(model, inputs))
