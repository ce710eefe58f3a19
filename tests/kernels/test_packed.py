"""Weights that fit in 4 or 2 bits are stored so, and give the results that they give unpacked."""

from dataclasses import replace

import numpy as np
import pytest

from nntool import compiler
from nntool.kernels import filters
from nntool.kernels.dense.kernel import Dense, dense
from nntool.kernels.lowering import lower
from nntool.kernels.pixel.kernel import Pixel, pixel
from nntool.kernels.shared.filter import OFFERS
from nntool.kernels.shared.vectors import has_vectors
from nntool.kernels.unpacking.formats import Format, format_of, pack_records
from nntool.kernels.unpacking.kernel import Unpacking
from nntool.options import Options
from nntool.runners import run_plan
from nntool.targets import DEFAULT_TARGET, NATIVE_TARGET, TARGETS
from nntool.targets.target import Memory
from tests.compiling import assert_same, graph_of, host_compiler, kernels_of, least_l1, plan_of
from tests.models import litert, recurrent_layers
from tests.models.builder import ModelBuilder
from tests.models.small_weights import narrow, stretch
from tests.runners.tools import needs_for

SCALAR = replace(NATIVE_TARGET, imitates=frozenset(), l1=Memory())


def odd_layers():
    b = ModelBuilder()
    x = recurrent_layers.sequence(b, 3, 1, 21, dtype="int8")
    layers = [
        (b.conv(b.input([1, 5, 7, 10]), 70, stride=(2, 1)), -8, 7),
        (b.conv(b.input([1, 3, 3, 68]), 10, (1, 3), groups=2, activation="RELU"), -2, 1),
        (b.depthwise(b.input([1, 6, 5, 70]), (5, 7)), 0, 15),
        (recurrent_layers.lstm(b, recurrent_layers.int8_lstm_inputs(b, x, 19, False))[0], -7, 7),
        (b.dense(b.input([3, 1003]), 6), -8, 7),
        (b.dense(b.input([1, 333]), 21, activation="RELU"), -2, 1),
        (b.dense(b.input([1, 77]), 38), -8, 7),
        (b.dense(b.input([2, 9]), 3), -2, 1),
        (b.dense(b.input([2, 70]), 38), -3, 12),
        (b.dense(b.input([2, 45]), 9), -1, 2),
        (b.conv(b.input([1, 4, 1, 25]), 13, (4, 1), padding="VALID"), -8, 7),
    ]
    for operator, (_, low, high) in zip(b.operators, layers, strict=True):
        narrow(operator, low, high)
    stretched = [b.conv(b.input([1, 3, 4, 22]), 9), b.conv(b.input([1, 4, 3, 40]), 7, (2, 1))]
    for operator, steps in zip(b.operators[-2:], (7, 1), strict=True):
        stretch(operator, steps)
    stepped = [b.dense(b.input([2, 50]), 11), b.conv(b.input([1, 3, 3, 28]), 11, (1, 3))]
    for weights in (operator.inputs[1] for operator in b.operators[-2:]):
        weights.value = (weights.value.T // 16 * np.arange(6, 17, dtype=np.int8)).T
    return b.build([*(output for output, *_ in layers), *stretched, *stepped]), recurrent_layers.random_inputs(b, 2)


@pytest.fixture
def packs_at_any_price(monkeypatch):
    def compactly(G, budget, **options):
        return lower(G, budget, **options | {"compact": [node.name for node in G.steps()]})

    def fused_if_possible(layer, tensors):
        fused = [kernel for kernel in pixel(layer, tensors) if kernel.dot or kernel.form == "q31"]
        fused = fused or [kernel for kernel in dense(layer, tensors) if kernel.bits < 8]
        return fused * (not has_vectors(tensors.budget)) or [k for offer in OFFERS for k in offer(layer, tensors)]

    monkeypatch.setattr(compiler, "lower", compactly)
    monkeypatch.setattr(filters, "OFFERS", [fused_if_possible])


@pytest.mark.parametrize(
    ("target", "options"),
    [
        (DEFAULT_TARGET, {"cores": 6, "l1": 3000}),
        (SCALAR, {"cores": 2}),
        *(pytest.param(t, {}, marks=needs_for(name)) for name, t in TARGETS.items() if "zve32x" in t.features),
    ],
    ids=lambda value: getattr(value, "name", ""),
)
def test_odd_shapes_are_exact(packs_at_any_price, target, options):
    model, inputs = odd_layers()
    plan = plan_of(graph_of(model), target, **options)
    built_with = host_compiler() if target.runner.is_native else None
    result = run_plan(plan, "model", inputs, compiler=built_with, keep_state=True)
    assert_same(result.outputs, litert.run_samples(model, inputs))
    forms = {(each.form.bits, each.form.is_range) for each in kernels_of(plan) if isinstance(each, Unpacking)}
    assert forms == {(4, True), (2, True), (4, False), (2, False)}
    assert "zve32x" in target.features or any(
        each.form.steps for each in kernels_of(plan) if isinstance(each, Unpacking)
    )
    fused = {(each.bits, each.operands[-1].name) for each in kernels_of(plan) if isinstance(each, Dense)}
    fused |= {each.blocks.symbol for each in kernels_of(plan) if isinstance(each, Pixel)}
    kinds = {"pixel_dense_4", "pixel_dense_2", "pixel_packed_{form}"}
    kinds |= {(4, "biases"), (2, "biases"), (4, "offsets"), (2, "offsets"), (4, "steps")}
    assert "zve32x" in target.features or fused == kinds


@pytest.mark.parametrize("target", [name for name in TARGETS if name != NATIVE_TARGET.name])
@pytest.mark.parametrize(("low", "high", "bits"), [(-8, 7, 4), (-2, 1, 2)])
def test_a_large_convolution_takes_little_more_than_its_bits(target, low, high, bits):
    b = ModelBuilder()
    output = b.conv(b.input([1, 12, 12, 64]), 72, (1, 5))
    narrow(b.operators[0], low, high)
    (task,) = lower(graph_of(b.build([output])), Options(target).budget).tasks
    assert task.kernel.operand("weights").buffer.size <= 72 * (5 * 64 * bits // 8 + 32)


def test_weights_stay_whole_where_l1_has_no_room_to_unpack_them():
    b = ModelBuilder()
    output = b.conv(b.input([1, 12, 12, 64]), 8)
    narrow(b.operators[0], -8, 7)
    G = graph_of(b.build([output]))
    plans = [plan_of(G, NATIVE_TARGET, l1=l1) for l1 in (least_l1(G), None)]
    assert [isinstance(kernels_of(plan)[0], Unpacking) for plan in plans] == [False, True]


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (range(-8, 8), Format(4, tuple(range(-8, 8)))),
        ([-1, 1], Format(2, (-1, 0, 1, 2))),
        (range(3, 10), Format(4, tuple(range(16)))),
        ([-127, 127], Format(2, (-127, 0, 127))),
        (range(-8, 9), None),
    ],
)
def test_the_narrowest_format_is_taken(values, expected):
    assert format_of(np.array(values)) == expected


def test_only_words_that_are_small_in_every_record_are_packed():
    records = np.array([[1, 0, 0, 0, *range(-4, 8)], [99, 0, 0, 0, *range(-8, 4)]], np.int8)
    stored, runs = pack_records(records, Format(4, tuple(range(-8, 8))))
    assert runs == [1, 1, 1]
    assert stored[1].tolist() == [99, 0, 0, 0, 0x40, 0x51, 0x62, 0x73, 0, 1, 2, 3]
