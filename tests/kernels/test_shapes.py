"""Shapes and numbers that random small models seldom reach, on the portable kernels and on their XpulpV2 twins."""

import itertools

import numpy as np
import pytest

from nntool.kernels import filters
from nntool.kernels.convolution.kernel import Convolution, convolutions
from nntool.kernels.dense.kernel import Dense
from nntool.kernels.depthwise3.kernel import Depthwise3, depthwise3
from nntool.kernels.folders import import_kernels
from nntool.kernels.planar.kernel import Planar
from nntool.kernels.pointwise.kernel import pointwise_filters
from nntool.kernels.shared import filter as shared_filter
from nntool.quantization.requantization import requantize
from nntool.tiler.plan import Loop, Transfer
from tests.compiling import actions, assert_exact, graph_of, kernels_of, least_l1
from tests.models.builder import ModelBuilder, constant
from tests.models.random_models import random_inputs
from tests.runners.tools import TILED_TARGETS

pytestmark = pytest.mark.parametrize("port", TILED_TARGETS)
import_kernels()
WITHOUT_POINTWISE = [offer for offer in filters.OFFERS if offer is not pointwise_filters]
ALL_BYTES = np.arange(-128, 128, dtype=np.int8)


def check(b, outputs, port, inputs=None, **budgets):
    model = b.build(outputs)
    return assert_exact(model, inputs or random_inputs(model, 0, samples=3), port, **budgets)


def test_every_filter_kernel_in_every_requantization_form(port, monkeypatch):
    def high_at_zero_point_1(node, weights, bias, forms):
        lacking = {"bent"} if node.out_qs[0].tensor_zero_point == 1 else set()
        return requantize(node, weights, bias, forms - lacking - {"centered"})

    monkeypatch.setattr(shared_filter, "requantize", high_at_zero_point_1)
    monkeypatch.setattr(shared_filter, "requantize_by_ramp", lambda *sums: None)  # which the tests of edges reach
    monkeypatch.setattr(filters, "OFFERS", WITHOUT_POINTWISE)
    b = ModelBuilder()
    x = b.input([1, 7, 5, 6], zero_point=9)
    outputs = []
    for options in ({"activation": "RELU"}, {"zero_point": 0}, {"zero_point": 1}, {"scale": 1e-5}):
        outputs += [b.conv(x, 7, **options), b.depthwise(x, **options), b.depthwise(x, (2, 5), **options)]
        outputs += [
            b.depthwise(x, (9, 9), **options),
            b.conv(x, 7, (4, 3), dilation=(2, 2), padding="VALID", **options),
        ]
    kernels = {(type(each), getattr(each, "depth", 0) > 0, each.form) for each in kernels_of(check(b, outputs, port))}
    kinds = (Convolution, True), (Convolution, False), (Depthwise3, False), (Planar, False)
    assert kernels == {(*kind, form) for kind in kinds for form in ("line", "bent", "high", "full")}


@pytest.mark.parametrize("budgets", [{}, {"cores": 3, "l1": 400}], ids=["whole", "tiled"])
def test_filters_with_one_output_pixel(port, budgets):
    b = ModelBuilder()
    x, column = b.input([1, 3, 2, 7], zero_point=9), b.input([1, 10, 1, 44], zero_point=-30)
    outputs = []
    for options in ({"activation": "RELU"}, {"zero_point": 0}, {"scale": 1e-5}):
        outputs.append(b.conv(x, 39, (3, 2), padding="VALID", **options))
        outputs.append(b.depthwise(column, (9, 1), stride=(2, 1), padding="VALID", **options))
    outputs.append(b.dense(outputs[1], 3))
    kernels = kernels_of(check(b, outputs, port, **budgets))
    found = {(each.is_depthwise, each.form, bool(each.scaling["first_rounding"])) for each in kernels}
    assert found == {(False, "high", False), *itertools.product((False, True), ("high", "full"), [True])}


def test_short_sums_take_no_tables_of_terms(port):
    b = ModelBuilder()
    x, y = b.input([256], scale=0.03, zero_point=-7), b.input([1], scale=0.0171, zero_point=100)
    outputs = [b.op("ADD", [x, y], scale=0.0417), b.op("SUB", [x, y], scale=0.0233, activation="RELU")]
    plan = check(b, outputs, port, [np.tile(ALL_BYTES, (256, 1)), ALL_BYTES.reshape(256, 1)])
    assert {each.run for each in kernels_of(plan)} == {"add_linear"}


def test_planar_windows_in_both_orientations(port):
    b = ModelBuilder()
    x, tall = b.input([2, 11, 13, 5], zero_point=-20), b.input([1, 70, 1, 3], zero_point=4)
    outputs = [
        b.depthwise(x, (5, 5), activation="RELU"),
        b.depthwise(x, (7, 7), stride=(2, 2)),
        b.depthwise(x, (7, 9), stride=(2, 1), activation="RELU", zero_point=-128),
        b.depthwise(x, (5, 5), stride=(2, 2), activation="RELU", zero_point=-128),
        b.depthwise(x, (3, 3), 3, dilation=(2, 2), activation="RELU"),
        b.depthwise(x, (3, 6), 2, stride=(3, 1), padding="VALID"),
        b.depthwise(tall, (15, 1)),
        b.depthwise(b.input([1, 3, 2, 16], zero_point=11), (7, 7)),  # whose outer taps meet only padding
        b.depthwise(b.op("PAD", [b.input([1, 6, 7, 3]), [[0, 0], [4, 4], [3, 3], [0, 0]]]), (5, 4), padding="VALID"),
    ]
    plan = check(b, outputs, port, cores=3, l1=3000)
    assert {(type(each), each.on_plane.is_transposed) for each in kernels_of(plan)} == {(Planar, False), (Planar, True)}
    assert any(each.on_plane.has_lone_column and each.form == "ramp" for each in kernels_of(plan))


@pytest.mark.parametrize("l1", [None, 60])
def test_depthwise3_at_every_edge(port, l1, monkeypatch):
    monkeypatch.setattr(filters, "OFFERS", [depthwise3])
    b = ModelBuilder()
    outputs = []
    for rows, columns in ((1, 1), (1, 2), (2, 1), (3, 3), (5, 6), (9, 4), (7, 8), (4, 7)):
        x = b.input([2, rows, columns, 5], zero_point=-20)
        zero_point = 3 if rows == 5 else -128  # which decides between a line and a ramp
        outputs += [b.depthwise(x, activation="RELU", zero_point=zero_point, stride=(step, step)) for step in (1, 2)]
    for pads in ([[1, 0], [0, 1]], [[0, 1], [1, 0]], [[0, 0], [0, 0]]):
        outputs.append(b.depthwise(b.op("PAD", [x, [[0, 0], *pads, [0, 0]]]), padding="VALID"))
    plan = check(b, outputs, port, cores=3, l1=l1 and l1 + least_l1(graph_of(b.build(outputs)), 3))
    assert {type(each) for each in kernels_of(plan)} == {Depthwise3}
    assert {each.form for each in kernels_of(plan)} >= {"ramp", "line"}
    assert {each.height for each in kernels_of(plan)} == {2, 3}
    assert any(each.is_transposed for each in kernels_of(plan))


def test_depthwise3_takes_second_parts_only_in_the_channels_that_have_them(port):
    b = ModelBuilder()
    x = b.input([1, 5, 8, 6], "uint8", zero_point=20)
    values = b.rng.integers(0, 160, (1, 3, 3, 6))
    values[0, 0, 0, 1] = values[0, 2, 1, 2] = values[0, 1, 2, 5] = 255
    operands = [x, constant(values, "uint8", 0.00123, 70), constant([-9000] * 6, "int32", 0.00123 * x.scale)]
    outputs = [
        b.op("DEPTHWISE_CONV_2D", operands, zero_point=zero_point, stride=(stride, stride), depth_multiplier=1)
        for stride, zero_point in itertools.product((1, 2), (0, 120))
    ]
    kernels = kernels_of(check(b, outputs, port))
    assert {(each.form, each.wide_share) for each in kernels if isinstance(each, Depthwise3)} == {
        ("ramp", 0.5),
        ("bent", 0.5),
    }


def test_windows_that_cross_the_sides_of_an_image(port, monkeypatch):
    """The last candidate copies them, where there is one that can."""
    monkeypatch.setattr(filters, "OFFERS", [lambda *arguments: list(convolutions(*arguments))[-1:]])
    b = ModelBuilder()
    shapes = (4, (3, 3), 1), (8, (3, 3), 1), (37, (2, 3), 1), (16, (3, 3), 2), (13, (4, 5), 2), (12, (3, 7), 1)
    outputs = [
        b.conv(b.input([1, 4, columns, 4], zero_point=9), 5, window, stride=(stride, stride), activation="RELU")
        for columns, window, stride in shapes
    ]
    kernels = kernels_of(check(b, outputs, port, cores=3))
    assert {(each.merges_taps, each.gathers_edges) for each in kernels} == {(True, True), (True, False)}


def test_one_pixel_tiles_that_lie_mostly_in_the_padding(port):
    b = ModelBuilder()
    x = b.op("PAD", [b.input([1, 3, 4, 3], zero_point=7), [[0, 0], [5, 4], [6, 5], [0, 0]]])
    outputs = [b.conv(x, 5, (6, 7), padding="VALID")]
    plan = check(b, outputs, port, l1=least_l1(graph_of(b.build(outputs))))
    assert len(plan.steps) == 1
    assert plan.steps[0].tiles >= 7 * 9


def test_a_dense_row_longer_than_l1(port):
    b = ModelBuilder()
    x = b.input([2, 70_001], zero_point=3)
    plan = check(b, [b.dense(x, 3)], port, l2=500_000)
    assert plan.steps[0].tiles > 2


def test_a_mean_over_more_than_l1_holds(port):
    b = ModelBuilder()
    x = b.input([2, 150, 150, 3], zero_point=-5)
    outputs = [b.op("MEAN", [x, axes], scale=0.002) for axes in ([1, 2], [0, 2], [0, 1, 2, 3])]
    check(b, outputs, port, l1=3000)


def test_rows_further_apart_than_the_dma_can_stride(port):
    b = ModelBuilder()
    x = b.input([1, 3, 4200, 8])
    plan = check(b, [b.conv(x, 2, (3, 1), stride=(1, 7))], port, l1=9000)
    row_loops = [each for each in actions(plan.steps[0].body) if isinstance(each, Loop)][1:]
    assert any(isinstance(loop.body[0], Transfer) for loop in row_loops)


@pytest.mark.parametrize("rows", [1, 256])
def test_dense_rounds_ties_as_float64_does(port, rows, monkeypatch):
    """With a scale of 1/6 or 1/10, only the float64 product's own rounding decides which sums are ties."""
    monkeypatch.setattr(filters, "OFFERS", WITHOUT_POINTWISE)
    b = ModelBuilder()
    x = b.input([rows, 1], scale=1.0)
    outputs = []
    for divisor in (2, 6, 10, 14, 22, 26, 98):
        weights = constant(np.arange(1, 7).reshape(-1, 1), "int8", 1.0)
        outputs.append(b.op("FULLY_CONNECTED", [x, weights, constant([0] * 6, "int32", 1.0)], scale=float(divisor)))
    plan = check(b, outputs, port, [ALL_BYTES.reshape(-1, rows, 1)])
    kernels = [getattr(each, "kernel", each) for each in kernels_of(plan)]  # such small weights may be packed
    assert any(isinstance(each, Dense) for each in kernels)


def test_biases_at_the_ends_of_int32(port):
    b = ModelBuilder()
    x = b.input([1, 16, 16, 1], scale=1.0)
    outputs = []
    for scale in (2.0**-36, 2.0**-26):
        weights = constant(np.reshape([0, 0, 100, -100, 127], (5, 1, 1, 1)), "int8", scale)
        bias = constant([2**30, -(2**31), -(2**31), 2**31 - 1, 2**25], "int32", scale)
        outputs.append(b.op("CONV_2D", [x, weights, bias], scale=1.0, zero_point=5))
    check(b, outputs, port, [ALL_BYTES.reshape(1, 1, 16, 16, 1)])


def test_add_and_mul_of_every_pair(port):
    b = ModelBuilder()
    x, y = b.input([256, 1], scale=0.03, zero_point=-7), b.input([256], scale=0.03, zero_point=100)
    outputs = [b.op("ADD", [x, y], scale=0.024), b.op("ADD", [x, y], scale=0.0417), b.op("MUL", [x, y], scale=0.21)]
    outputs.append(b.op("MUL", [x, y], scale=0.0011))
    plan = check(b, outputs, port, [ALL_BYTES.reshape(1, 256, 1), ALL_BYTES.reshape(1, 256)], optimize="memory")
    assert {each.run for each in kernels_of(plan)} == {"add_high", "add_linear", "multiply", "multiply_high"}


def test_quantize_on_both_sides_of_every_tie(port):
    ties = ((np.arange(-140, 140) + 0.5) * np.float32(0.037)).astype(np.float32)
    values = np.concatenate([ties, np.nextafter(ties, 9), np.nextafter(ties, -9), np.float32([0, -0.0, 1e-42, 1e6])])
    b = ModelBuilder()
    x = b.input(values.shape, "float32")
    outputs = [
        b.op("QUANTIZE", [x], dtype, scale=0.037, zero_point=zero) for dtype, zero in (("int8", -3), ("uint8", 130))
    ]
    check(b, outputs, port, [values[np.newaxis]])


@pytest.mark.parametrize("budgets", [{}, {"l1": 7500, "cores": 3}])
def test_dense_layers_of_both_forms_and_elementwise_steps_run_from_one_table(port, budgets):
    b = ModelBuilder()
    x = b.input([2, 333], zero_point=-3)
    for channels, activation in ((70, "RELU"), (37, "NONE"), (6, "RELU")):
        scale = 0.005 / np.sqrt(b.shape(x)[1])
        weights = constant(b.rng.integers(-127, 128, (channels, b.shape(x)[1])), "int8", scale)
        bias = constant(b.rng.integers(-999, 999, channels), "int32", scale * x.scale)
        x = b.op("FULLY_CONNECTED", [x, weights, bias], activation=activation)
    x, y = b.dense(x, 9), b.input([2, 9])
    for _ in range(4):
        x = b.op("ADD", [b.op("MUL", [x, y]), y])
    plan = check(b, [x], port, **budgets)
    assert [each.scaling.form for each in kernels_of(plan)[:4]] == ["line", "line", "line", "q31"]
    assert [loop.steps for loop in plan.table_loops] == [range(12)]
