"""Every microkernel of the pointwise kernel is exact in every form, at ragged ends and at the edges of an image."""

import itertools

import pytest

from nntool.kernels import filters
from nntool.kernels.pointwise.kernel import BY_BLOCKS, BY_PAIRS, BY_TABLE, Pointwise, pointwise_filters
from nntool.kernels.shared.microkernels import XPULP_WORD_FORMS
from nntool.targets import DEFAULT_TARGET, NATIVE_TARGET, TARGETS
from tests.compiling import assert_exact, graph_of, kernels_of, least_l1
from tests.kernels.test_scalar import legacy_filter
from tests.models.builder import ModelBuilder, constant
from tests.models.random_models import random_inputs

RELU = {"activation": "RELU", "zero_point": -128}
CLAMPED = {"activation": "RELU", "zero_point": 9}  # which no centered line can do


def layers():
    b, outputs = ModelBuilder(), []
    for (depth, channels), options in zip(
        ((1, 7), (3, 1), (7, 6), (11, 5), (16, 8), (8, 7), (14, 2), (4, 4), (21, 9), (18, 12), (24, 8), (20, 12)),
        (
            RELU,
            RELU,
            {"zero_point": 0},
            CLAMPED,
            RELU,
            {"zero_point": 5},
            CLAMPED,
            {"scale": 1e-5},
            RELU,
            CLAMPED,
            {},
            RELU,
        ),
        strict=True,
    ):
        x = b.input([2, 3, 7, depth], zero_point=-20)
        outputs += [b.conv(x, channels, (1, 1), stride=stride, **options) for stride in ((1, 1), (1, 1), (2, 3))]
    for depth, window, stride in ((3, (3, 3), (2, 2)), (1, (10, 4), (2, 2)), (1, (3, 3), (1, 1)), (5, (2, 9), (1, 2))):
        outputs.append(b.conv(b.input([1, 9, 8, depth], zero_point=7), 6, window, stride=stride, **RELU))
    padded = b.op("PAD", [b.input([1, 3, 4, 3], zero_point=7), [[0, 0], [5, 4], [6, 5], [0, 0]]])
    outputs.append(b.conv(padded, 5, (2, 3), padding="VALID", **RELU))
    for shape in ((7, 1, 1, 3), (6, 1, 1, 10), (5, 3, 3, 3)):
        x = b.input([1, 5, 5, shape[3]], "uint8", zero_point=100)
        outputs += [legacy_filter(b, "CONV_2D", x, shape, 200, activation="RELU", zero_point=0) for _ in range(2)]
    x = b.input([1, 3, 3, 42], "uint8", zero_point=100)
    outputs.append(legacy_filter(b, "CONV_2D", x, (39, 1, 1, 42), 200, zero_point=128))
    outputs += [b.conv(b.input([1, 5, 1, 41]), 26, (1, 1), **options) for options in (RELU, CLAMPED, {})]
    # So fine a scale has no line.
    x, scales = b.input([5, 900], scale=1.0), b.rng.uniform(2e-5, 3e-5, 9)
    weights = constant(b.rng.integers(-127, 128, (9, 900)), "int8", scales, axis=0)
    outputs.append(b.op("FULLY_CONNECTED", [x, weights, constant([0] * 9, "int32", scales)], scale=1.0))
    return b.build(outputs)


def take_turns(monkeypatch):
    """Makes the layers take the candidates in turn, whatever they cost."""
    turns, chosen = itertools.count(), {}

    def offer(layer, tensors):
        candidates = list(pointwise_filters(layer, tensors))
        turn = chosen.setdefault(layer.node.name, next(turns))
        return [candidates[-1 - turn % len(candidates)]]

    monkeypatch.setattr(filters, "OFFERS", [offer])


@pytest.mark.parametrize("target", [DEFAULT_TARGET.name, NATIVE_TARGET.name])
def test_odd_layers(target, monkeypatch):
    take_turns(monkeypatch)
    model = layers()
    budgets = {"cores": 3, "l1": least_l1(graph_of(model), 3)} if target != DEFAULT_TARGET.name else {}
    plan = assert_exact(model, random_inputs(model, 0, samples=2), target, **budgets)
    kernels = [kernel for kernel in kernels_of(plan) if isinstance(kernel, Pointwise)]
    by_blocks, by_pairs, by_table = (
        [kernel for kernel in kernels if kernel.multiply in rows] for rows in (BY_BLOCKS, BY_PAIRS, BY_TABLE)
    )
    assert {kernel.form for kernel in by_blocks} >= set(XPULP_WORD_FORMS) - {"bent", "high"}
    assert {kernel.form for kernel in by_pairs} == {"centered", "centered_bent", "line"}
    assert {kernel.words for kernel in by_pairs} == {1, 2, 3, 4}
    assert by_table
    assert {kernel.form for kernel in by_blocks if kernel.has_lone_pixel} >= {"centered", "centered_bent", "line"}
    for found in (by_blocks, by_pairs):
        assert {(kernel.gathers, kernel.weight_zero != 0) for kernel in found} >= {(0, 0), (0, 1), (1, 0)}


@pytest.mark.parametrize("target", [name for name, target in TARGETS.items() if "core_caches" in target.features])
def test_the_loop_for_a_small_cache(target):
    b = ModelBuilder()
    x = b.input([1, 3, 7, 22], zero_point=-20)
    model = b.build([b.conv(x, 12, (1, 1), **options) for options in (RELU, {"zero_point": 5})])
    kernels = kernels_of(assert_exact(model, random_inputs(model, 0, samples=2), target))
    assert all("core_caches" in kernel.multiply.features for kernel in kernels)
    assert {kernel.form for kernel in kernels} == {"centered", "centered_bent"}
