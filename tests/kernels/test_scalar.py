"""The kernels for scalar cores are exact at their edges and bounds, and grow the weights only where they may."""

from dataclasses import replace

import numpy as np
import pytest

from nntool.errors import BudgetError
from nntool.kernels import filters
from nntool.kernels.convolution.kernel import Convolution, convolutions
from nntool.kernels.dense.kernel import WIDE_DOT, Dense, dense
from nntool.kernels.depthwise3.kernel import ScalarDepthwise3, depthwise3
from nntool.kernels.lowering import lower
from nntool.kernels.paired.kernel import Paired, paired
from nntool.kernels.winograd.kernel import Winograd, winograd
from nntool.options import Options
from nntool.runners import run_plan
from nntool.targets import DEFAULT_TARGET, NATIVE_TARGET
from nntool.targets.target import Memory
from tests.compiling import assert_same, graph_of, host_compiler, kernels_of, plan_of
from tests.models import litert
from tests.models.builder import ModelBuilder, constant
from tests.models.random_models import random_inputs
from tests.runners.tools import builds

TILED = replace(NATIVE_TARGET, imitates=frozenset())
UNTILED = replace(TILED, l1=Memory())
RELU = {"activation": "RELU"}


@pytest.fixture
def scalar_kernels_win(monkeypatch):
    """Small layers seldom pay for these kernels, so each gets the first that takes it."""

    def first_offer(layer, tensors):
        tensors.may_take_scratch = True  # also when a tight budget has the model planned again
        offers = winograd, depthwise3, paired, dense
        return next(found[-1:] for offer in offers if (found := list(offer(layer, tensors))))

    monkeypatch.setattr(filters, "OFFERS", [first_offer])


def check(model, target, inputs=None, compiler=None, **options):
    inputs, plan = inputs or random_inputs(model, 0, samples=3), plan_of(graph_of(model), target, **options)
    compiler = host_compiler() if plan.target.runner.is_native else compiler
    assert_same(run_plan(plan, "model", inputs, compiler=compiler).outputs, litert.run_samples(model, inputs))
    return plan


def padded(b, x, down, across):
    return b.op("PAD", [x, [[0, 0], down, across, [0, 0]]])


def legacy_filter(b, opcode, x, shape, weight_zero, **options):
    """A filter of uint8, whose weights have nine bits without their zero point."""
    weights = constant(b.rng.integers(0, 255, shape), "uint8", 0.001, weight_zero)
    bias = constant(b.rng.integers(-999, 999, shape[-1 if "DEPTHWISE" in opcode else 0]), "int32", 0.001 * x.scale)
    return b.op(opcode, [x, weights, bias], **options)


def odd_layers():
    b, outputs = ModelBuilder(), []
    for batch, rows, columns, depth in ((1, 1, 1, 4), (1, 1, 2, 5), (1, 2, 1, 6), (2, 7, 5, 7), (1, 4, 6, 9)):
        x = b.input([batch, rows, columns, depth], zero_point=-20)
        outputs += [b.conv(x, depth - 2, **RELU), *(b.depthwise(x, stride=(n, n), **RELU) for n in (1, 2))]
    for pads in (([1, 0], [0, 1]), ([0, 1], [1, 0]), ([0, 0], [0, 0])):
        outputs += [b.depthwise(padded(b, x, *pads), padding="VALID", stride=(n, n), **RELU) for n in (1, 2)]
    outputs += [b.conv(padded(b, x, [3, 0], [0, 4]), 4, padding="VALID", **RELU), b.conv(x, 1, padding="VALID", **RELU)]
    for options in ({"zero_point": 1}, {"scale": 1e-5}):
        outputs += [b.conv(x, 5, **options), b.conv(x, 5, (1, 1), **options), b.depthwise(x, **options)]
        outputs.append(b.depthwise(x, stride=(2, 2), **options))
    outputs += [b.conv(x, 3, stride=(2, 2), **RELU), b.conv(x, 2, (2, 3), dilation=(2, 2), **RELU)]
    for depth in (1, 2, 3):
        outputs.append(b.conv(b.input([2, 5, 11, depth], zero_point=7), 3, (4, 3), stride=(2, 1), **RELU))
    outputs += [b.dense(b.input([7, 13]), 5, **RELU), b.dense(b.input([1, 203]), 35)]

    x = b.input([1, 5, 4, 5], "uint8", zero_point=100)
    for weight_zero in (1, 200):
        outputs += [legacy_filter(b, "CONV_2D", x, (3, n, n, 5), weight_zero, **RELU) for n in (1, 3)]
        depthwise = {"depth_multiplier": 1, **RELU}
        outputs.append(legacy_filter(b, "DEPTHWISE_CONV_2D", x, (1, 3, 3, 5), weight_zero, **depthwise))
    outputs.append(legacy_filter(b, "FULLY_CONNECTED", x, (19, 100), 77))
    return b.build(outputs)


def assert_every_kernel_and_form(plan):
    filters_and_forms = {(type(kernel), kernel.form) for kernel in kernels_of(plan) if hasattr(kernel, "form")}
    kinds = Winograd, Paired, ScalarDepthwise3
    assert filters_and_forms == {(kind, form) for kind in kinds for form in ("line", "high", "full")}
    assert [kernel.dot for kernel in kernels_of(plan) if isinstance(kernel, Dense)] == [WIDE_DOT, WIDE_DOT]


@pytest.mark.usefixtures("scalar_kernels_win")
def test_odd_layers_on_eight_cores():
    assert_every_kernel_and_form(check(odd_layers(), UNTILED, cores=8))


@pytest.mark.usefixtures("scalar_kernels_win")
@pytest.mark.parametrize(("target", "compiler"), builds("rp2350"))
def test_odd_layers_on_cores_that_trap_a_misaligned_access(target, compiler):
    assert_every_kernel_and_form(check(odd_layers(), target, compiler=compiler))


def test_filters_of_one_pixel(monkeypatch):
    monkeypatch.setattr(filters, "OFFERS", [convolutions])
    b, outputs = ModelBuilder(), []
    x = b.input([2, 5, 1, 22], zero_point=9)
    for options in (RELU, {"zero_point": 1}, {"scale": 1e-5}):
        outputs += [b.conv(x, 7, (5, 1), padding="VALID", **options), b.depthwise(x, stride=(5, 1), **options)]
    outputs += [b.conv(b.input([1, 1, 1, 7]), 9, (1, 1), **RELU), b.conv(x, 6, groups=2, stride=(5, 1), **RELU)]
    x = b.input([1, 2, 3, 7], "uint8", zero_point=100)
    whole = {"padding": "VALID", **RELU}
    outputs.append(legacy_filter(b, "CONV_2D", x, (5, 2, 3, 7), 200, **whole))
    outputs.append(legacy_filter(b, "DEPTHWISE_CONV_2D", x, (1, 2, 3, 7), 200, depth_multiplier=1, **whole))
    plan = check(b.build(outputs), UNTILED, cores=2)
    kernels = [getattr(kernel, "producer", kernel) for kernel in kernels_of(plan)]  # a filter may carry epilogues
    rows = [kernel.multiply for kernel in kernels if isinstance(kernel, Convolution)]
    assert {row.pixels for row in rows} == {1}
    assert len({row.symbol for row in rows}) == 4


def chain(rows):
    b = ModelBuilder()
    x = b.conv(b.input([1, rows, 9, 3], zero_point=5), 21, (3, 2), **RELU)
    x = b.conv(b.depthwise(b.conv(x, 18, **RELU), **RELU), 22, (1, 1), **RELU)
    return b.build([b.dense(b.op("RESHAPE", [b.depthwise(x, stride=(2, 2), **RELU), [1, -1]]), 17)])


def least(model, target, level, **options):
    with pytest.raises(BudgetError) as refusal:
        plan_of(graph_of(model), target, **{level: 0}, **options)
    return refusal.value.needed


@pytest.mark.usefixtures("scalar_kernels_win")
def test_tiles():
    model = chain(rows=25)
    plan = check(model, TILED, cores=3, l1=least(model, TILED, "l1", cores=3) + 300)
    assert plan.steps[1].tiles > 20
    assert plan.steps[-1].tiles > 1


@pytest.mark.usefixtures("scalar_kernels_win")
def test_depth_first_stripes():
    model = chain(rows=61)
    plan = check(model, UNTILED, cores=2, l2=least(model, UNTILED, "l2", cores=2, l3=0), l3=0)
    (group,) = (step for step in plan.steps if len(step.tasks) > 1)
    assert set(map(type, kernels_of(replace(plan, steps=(group,))))) >= {Winograd, Paired, ScalarDepthwise3}


@pytest.mark.usefixtures("scalar_kernels_win")
def test_chunks_at_and_past_their_bound():
    """A bias cancels the sum of one extreme input, so that an error of one shows in the output."""
    chunks = np.array([[-128, -127, 0, 0], [-128, -128, 0, 0], [127, 127, 1, 0], [64, 64, 64, 64], [127, 127, 3, 0]])
    weights = np.concatenate([chunks, np.minimum(-chunks, 127), [[-128] * 4, [127] * 4]]).repeat(2, 0)
    bias = -weights.sum(axis=1) * np.resize([-128, 127], len(weights))
    b = ModelBuilder()
    x = b.input([1, 1, 8, 4], scale=1.0)
    y = b.op("CONV_2D", [x, constant(weights.reshape(-1, 1, 1, 4), "int8", 1.0), constant(bias, "int32", 1.0)])
    pairs = np.int8([-128, -128, -128, 127, 127, -128, 127, 127]).repeat(4).reshape(1, 1, 1, 8, 4)
    (kernel,) = kernels_of(check(b.build([y]), UNTILED, [pairs], cores=1))
    assert isinstance(kernel, Paired)


def test_winograd_takes_sums_up_to_a_quarter_of_int32(monkeypatch):
    monkeypatch.setattr(filters, "OFFERS", [winograd])
    b, outputs = ModelBuilder(), []
    for depth in (3640, 3641):  # 9 * 128 * 128 * depth is just below 2**29, and just above
        weights = constant(np.full((1, 3, 3, depth), -128), "int8", 2.0**-23)
        x = b.input([1, 4, 4, depth], scale=1.0)
        outputs.append(b.op("CONV_2D", [x, weights, constant([0], "int32", 2.0**-23)], padding="VALID"))
    extremes = [np.int8([-128, 127]).repeat(np.prod(x.shape)).reshape(2, *x.shape) for x in b.inputs]
    plan = check(b.build(outputs), UNTILED, extremes, cores=1)
    assert [kernel.depth for kernel in kernels_of(plan) if isinstance(kernel, Winograd)] == [3640]


def lowered(target, optimize="speed", **flags):
    """Returns the kernels of some layers that can trade weights for speed, and the bytes of their constants."""
    b = ModelBuilder()
    x = b.input([1, 12, 12, 32])
    model = b.build([b.conv(x, 16, **RELU), b.conv(x, 64, (1, 1), **RELU), b.dense(b.input([1, 64]), 1001)])
    tasks = lower(graph_of(model), Options(target, optimize=optimize).budget, **flags).tasks
    return {type(task.kernel) for task in tasks}, sum(buffer.size for task in tasks for buffer in task.constants())


def test_weights_grow_only_for_speed_on_scalar_cores(monkeypatch):
    kinds, grown = lowered(UNTILED)
    assert kinds == {Winograd, Paired, Dense}
    others = [lowered(UNTILED, "memory"), lowered(UNTILED, may_grow_weights=False)]
    monkeypatch.setattr(filters, "OFFERS", [convolutions, dense])
    plain = lowered(UNTILED, "memory")
    assert others == [plain, plain]
    assert plain[1] < grown
    monkeypatch.undo()
    assert lowered(DEFAULT_TARGET)[0].isdisjoint({Winograd, Paired})
