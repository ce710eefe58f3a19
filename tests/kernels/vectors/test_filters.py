"""The filters for vectors equal LiteRT with one binary at any vector length, as do their portable microkernels."""

import functools
import shutil
from dataclasses import replace

import numpy as np
import pytest

from nntool.errors import BudgetError
from nntool.graph.ops.filters import FcParameters, Rounding
from nntool.kernels import filters
from nntool.kernels.base import VECTORS
from nntool.kernels.shared.filter import Filter
from nntool.kernels.shared.windows import Window
from nntool.kernels.shared.zve32x.lane_filter import LaneScaling
from nntool.kernels.vector_convolution.kernel import VectorConvolution, vector_convolutions
from nntool.kernels.vector_depthwise.kernel import VectorDepthwise, vector_depthwise
from nntool.runners import run_plan, running
from nntool.targets import NATIVE_TARGET
from nntool.targets.rvv import TARGET, machine
from nntool.tiler.plan import Call
from tests.compiling import actions, assert_same, graph_of, host_compiler, kernels_of, plan_of
from tests.graph.ops.test_filters import Network
from tests.graph.ops.test_int16_filters import add_layer
from tests.models import litert
from tests.models.builder import ModelBuilder, constant
from tests.models.random_models import random_inputs
from tests.runners.tools import needs

needs_qemu = needs("qemu-system-riscv32", "qemu-system-riscv64")
TILING_HOST = replace(NATIVE_TARGET, imitates=VECTORS)


class Layers(Network):
    def convolution(self, image, channels, kernel, groups=1, **options):
        self.filter("CONV_2D", self.data(image), (channels, *kernel, image[3] // groups), **options)

    def per_channel(self, image, kernel, multiplier=1, **options):
        shape = 1, *kernel, image[3] * multiplier
        self.filter("DEPTHWISE_CONV_2D", self.data(image), shape, 3, depth_multiplier=multiplier, **options)

    def scaled(self, opcode, image, shape, scale, bias, **options):
        """A layer whose sums are rescaled by exactly `scale`, with weights so small that ties are common."""
        x, axis = self.input(image, scale=1.0, zero_point=3), 3 * (opcode == "DEPTHWISE_CONV_2D")
        weights = constant(self.rng.integers(-2, 3, shape), "int8", scale)
        biases = constant(np.resize(bias, shape[axis]), "int32", scale)
        self.outputs.append(self.op(opcode, [x, weights, biases], scale=1.0, zero_point=-5, **options))

    def add_shapes(self):
        """93 and 119 channels have strips of every size, and a narrower last block."""
        self.convolution([2, 5, 7, 3], 119, (3, 3))
        self.convolution([1, 9, 11, 10], 14, (2, 3), 2, stride=(2, 1), dilation=(1, 3))
        self.convolution([1, 3, 13, 21], 93, (1, 1))
        self.convolution([1, 6, 6, 23], 24, (3, 5), stride=(3, 2), padding="VALID")
        self.filter("TRANSPOSE_CONV", self.data([1, 3, 7, 5]), (9, 3, 2, 5), before=[[1, 6, 14, 9]], stride=(2, 2))
        self.filter("FULLY_CONNECTED", self.data([1, 75]), (119, 75))
        self.per_channel([2, 9, 6, 119], (3, 3))
        self.per_channel([1, 11, 8, 93], (3, 3), stride=(2, 2))
        self.per_channel([1, 7, 23, 5], (3, 3))
        self.per_channel([1, 2, 19, 12], (5, 4), dilation=(1, 4))
        self.per_channel([1, 6, 5, 21], (2, 3), 3, stride=(1, 2))

    def add_narrow(self):
        for channels in range(1, 5):
            self.convolution([1, 7, 11, 3], channels, (channels, channels))
        self.filter("CONV_2D", self.data([1, 1, 2, 203]), (2, 1, 1, 203))

    def add_int8_extremes(self):
        for scale, bias in ((2.0**-3, [0, 4]), (1.5, [0]), (2.0**-24, [2**31 - 5000, 5000 - 2**31, 2**23, -(2**23)])):
            self.scaled("CONV_2D", [1, 3, 5, 2], (37, 1, 1, 2), scale, bias)
            self.scaled("DEPTHWISE_CONV_2D", [1, 5, 3, 37], (1, 1, 2, 37), scale, bias, depth_multiplier=1)
            self.scaled("FULLY_CONNECTED", [7, 2], (37, 2), scale, bias)

    def add_int16_extremes(self):
        add_layer(self, "CONV_2D", [1, 7, 1, 510], (5, 1, 1, 510), -127)
        add_layer(self, "CONV_2D", [1, 7, 1, 1100], (37, 1, 1, 1100), -128)
        add_layer(self, "DEPTHWISE_CONV_2D", [1, 5, 3, 9], (1, 2, 2, 9), scale=200, depth_multiplier=1)


@functools.cache
def network():
    """Returns a graph, its samples and LiteRT's outputs. The last two samples are the lowest and the highest."""
    net = Layers(0, "int8")
    net.add_int8_extremes()
    net.add_shapes()
    for net.dtype in ("int8", "uint8", "int16"):
        net.add_narrow()
    for net.dtype in ("uint8", "int16"):
        net.convolution([1, 4, 5, 3], 93, (3, 3))
        net.per_channel([1, 6, 5, 55], (3, 3))
        net.per_channel([1, 4, 5, 9], (3, 2), 2)
    net.add_int16_extremes()
    model = net.build(net.outputs)
    inputs = [
        np.concatenate([values, *(np.full_like(values, end) for end in (limits.min, limits.max))])
        for values in random_inputs(model, 0, 1)
        for limits in [np.iinfo(values.dtype)]
    ]
    return graph_of(model), inputs, litert.run_samples(model, inputs)


@pytest.fixture
def only_vectors(monkeypatch):
    """Keeps scalar kernels from winning the smallest layers."""
    monkeypatch.setattr(filters, "OFFERS", [vector_convolutions, vector_depthwise])


def assert_near_estimates(plan, counts):
    for step, count in zip(plan.steps, counts, strict=True):
        kernel = next(action.kernel for action in actions(step.body) if isinstance(action, Call))
        if isinstance(kernel, VectorConvolution | VectorDepthwise):
            # Scalar code multiplies by a float64 scale, and takes four times as long on a tie, which these layers seek.
            is_float64 = kernel.scaling.product is None and kernel.scaling.node.rounding is Rounding.DOUBLE
            assert (0.2 if is_float64 else 0.75) < step.estimated_cycles / count < 1.25, step.name


@needs_qemu
def test_one_binary_is_exact_at_every_length(only_vectors, monkeypatch, tmp_path):
    G, inputs, expected = network()
    build, built = running.build_program, tmp_path / "first.elf"

    def build_once(files, target, directory, **options):
        if not built.exists():
            shutil.copy(build(files, target, directory, **options), built)
        shutil.copy(built, directory / running.PROGRAM)

    monkeypatch.setattr(running, "build_program", build_once)
    plan = plan_of(G, TARGET)
    for bits in (128, 256, 512, 1024):
        longer = replace(plan, budget=replace(plan.budget, target=machine(bits)))
        run = run_plan(longer, "model", inputs)
        assert_same(run.outputs, expected)
        if bits == 128:
            assert_near_estimates(plan, run.step_ticks)


def test_the_layers_reach_every_microkernel(only_vectors):
    unwrapped = (getattr(each, "kernel", each) for each in kernels_of(plan_of(network()[0], TARGET)))
    kernels = [each for each in unwrapped if hasattr(each, "multiply")]
    reached = {
        (type(each), each.multiply.suffix, each.scaling.kind(has_offset=bool(getattr(each, "weight_zero", 0))))
        for each in kernels
    }
    short, records = ["int8", "offset", "int16"], ["int8_records", "int16_records"]
    assert reached == {
        *((VectorConvolution, "_by_channels", kind) for kind in short + records),
        *((VectorConvolution, suffix, kind) for suffix in ("_by_pixels", "_by_depth") for kind in short),
        *((VectorDepthwise, "_by_channels", kind) for kind in ["int8", "int16", *records]),
    }
    assert {each.scaling.product for each in kernels} == {"DOWN", "UP", "AWAY", None}
    assert {len(each.scaling.constants) for each in kernels if each.scaling.product} == {1, 3}  # one scale, or many


def test_a_dense_layers_short_multipliers_give_its_result_for_every_sum():
    """Some of the scales give exact ties, and some give sums that nearly tie."""
    scales = [2.0**-4, 2.0**-7, 1 / 3, 1 / 10, 1 / 98, 0.0123, 3 / 700]
    net = Layers(0, "int8")
    for scale in scales:
        x = net.input([1, 2], scale=scale)
        weights, bias = constant(np.full((5, 2), 127), "int8", 1.0), constant([0] * 5, "int32", scale)
        net.outputs.append(net.op("FULLY_CONNECTED", [x, weights, bias], scale=1.0))
    G, sums = graph_of(net.build(net.outputs)), np.arange(-32512, 32259)
    nodes = [node for node in G.nodes() if isinstance(node, FcParameters)]
    assert len(nodes) == len(scales)
    for node in nodes:
        layer = Filter(node, Window.of_points(1), np.full((5, 1, 1, 2), 127, np.int8), np.zeros(5, np.int32))
        multiplier, shift = LaneScaling.of(layer, layer.bias).shared
        results = (sums * multiplier + (1 << 30 + shift)) >> 31 + shift
        np.testing.assert_array_equal(results.clip(-128, 127), node.rescale(sums[:, np.newaxis])[:, 0].clip(-128, 127))


@pytest.mark.parametrize(("optimize", "most"), [("speed", 6 * 9 * 256), ("memory", 9 * 256)])
def test_patches_take_little_memory(optimize, most):
    b = ModelBuilder()
    x = b.input([1, 8, 8, 256])
    kernels = kernels_of(plan_of(graph_of(b.build([b.conv(x, 2), b.conv(x, 32)])), TARGET, optimize=optimize))
    assert max(each.core_scratch_bytes for each in kernels) == most


def test_portable_microkernels_are_exact_in_the_smallest_tiles(only_vectors):
    """The host runs them under sanitizers, which check each access's bounds and alignment."""
    G, inputs, expected = network()
    with pytest.raises(BudgetError) as refusal:
        plan_of(G, TILING_HOST, cores=3, l1=0)
    plan = plan_of(G, TILING_HOST, cores=3, l1=refusal.value.needed)
    assert max(step.tiles for step in plan.steps) > 1
    assert_same(run_plan(plan, "model", inputs, compiler=host_compiler()).outputs, expected)


@needs_qemu
@pytest.mark.parametrize(
    ("target", "compiler"),
    [(machine(256, 64), None), pytest.param(TARGET, [TARGET.toolchain.gcc], marks=needs(TARGET.toolchain.gcc))],
    ids=["64 bits", "gcc"],
)
def test_several_cores_are_exact_in_depth_first_stripes(only_vectors, target, compiler):
    """The cores divide the first layers by pixels, and the last two by channels."""
    b = ModelBuilder()
    x = b.depthwise(b.conv(b.input([1, 40, 21, 3], zero_point=7), 12, zero_point=-9), zero_point=4)
    x = b.conv(b.depthwise(b.conv(x, 24, (1, 1)), (5, 5), stride=(2, 2)), 2)
    model = b.build([x, b.depthwise(b.conv(x, 93, (20, 11), padding="VALID"))])
    plan, inputs = plan_of(graph_of(model), target, cores=3, l2=18_000), random_inputs(model, 0, 1)
    assert any(".." in step.name for step in plan.steps)
    assert {VectorConvolution, VectorDepthwise} <= set(map(type, kernels_of(plan)))
    assert_same(run_plan(plan, "model", inputs, compiler=compiler).outputs, litert.run_samples(model, inputs))
