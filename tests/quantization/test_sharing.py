"""Weights that several layers share are stored once, however the model is quantized."""

import numpy as np
import pytest

from nntool.compiler import plan_graph
from nntool.graph import ops
from nntool.options import Options
from nntool.quantization.sharing import with_common_ranges
from nntool.targets import DEFAULT_TARGET
from tests.models.builder import ModelBuilder
from tests.quantization.support import load, qsnrs, quantized, real


def siamese(branches):
    b = ModelBuilder()
    first, second = ([real(b.rng, *shape, spread=0.2), real(b.rng, shape[0])] for shape in ((16, 3, 3, 4), (8, 256)))

    def branch(x):
        x = b.op("CONV_2D", [x, *first], activation="RELU", dilation=(1, 1))
        return b.op("FULLY_CONNECTED", [x, *second])

    return b, [branch(b.input([1, 4, 4, 4], "float32")) for _ in range(branches)]


def unrolled_cell(steps):
    b = ModelBuilder()
    weights, state = [real(b.rng, 32, 32, spread=0.2), real(b.rng, 32, spread=0.2)], b.input([1, 32], "float32")
    for _ in range(steps):
        state = b.op("TANH", [b.op("FULLY_CONNECTED", [state, *weights])])
    return b, [state]


def quantize(b, outputs, sizes=(1, 1.2, 0.9), **options):
    F = load(b.build(outputs))
    inputs = [
        b.rng.normal(0, size, (16, *x.shape)).astype(np.float32) for x, size in zip(b.inputs, sizes, strict=False)
    ]
    G = quantized(F, inputs, clip_type="minmax", compensate_rounding=True, equalize=True, **options)
    return G, min(qsnrs(F, G, inputs))


def matrices(G):
    return {G.in_edges(node)[1].from_node for node in G.nodes(ops.FilterParameters)}


def flash(G):
    return plan_graph(G.recipe.optimized(), Options(DEFAULT_TARGET.name)).constant_bytes


def test_more_branches_take_no_more_flash():
    (one, _), (three, decibels) = quantize(*siamese(1)), quantize(*siamese(3))
    assert len(matrices(three)) == 2
    assert flash(three) < 1.1 * flash(one)
    assert decibels > 30


@pytest.mark.filterwarnings("ignore:.*quantizes badly")
@pytest.mark.parametrize("bits", [8, 4])
def test_the_steps_of_a_cell_keep_one_matrix(bits):
    G, _ = quantize(*unrolled_cell(3), weight_bits=bits)
    assert len(matrices(G)) == 1


def test_branches_of_unlike_sizes_keep_their_own_scales():
    G, decibels = quantize(*siamese(2), sizes=(1, 100))
    assert len(matrices(G)) == 2
    assert decibels > 25


def test_no_range_grows_past_twice_its_width():
    ranges = {"a": (0, 10), "b": (-2, 6), "c": (0, 4), "d": (-1, 2), "alone": (0, 9)}
    common = {"a": (-2, 10), "b": (-2, 10), "c": (-1, 4), "d": (-1, 4), "alone": (0, 9)}
    assert with_common_ranges(ranges, [["a", "b", "c", "d", "unmeasured"]]) == common
