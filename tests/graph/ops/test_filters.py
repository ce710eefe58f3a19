"""Convolutions, dense layers, matrix products and pools in every number format."""

import numpy as np
import pytest

from nntool.kernels.convolution.kernel import Convolution
from nntool.kernels.depthwise3.kernel import Depthwise3
from nntool.kernels.direct.kernel import Direct
from nntool.kernels.planar.kernel import Planar
from nntool.targets import DEFAULT_TARGET
from tests.compiling import assert_exact, kernels_of
from tests.graph.ops.support import check_model
from tests.models import litert
from tests.models.builder import ModelBuilder, constant
from tests.runners.tools import TILED_TARGETS

FORMATS = ["float32", "int8", "uint8", "int16"]


class Network(ModelBuilder):
    """Independent layers, each with an input of its own, scaled so that few outputs saturate."""

    def __init__(self, seed, dtype):
        super().__init__(seed)
        self.dtype, self.outputs = dtype, []

    def between(self, low, high, count=None):
        return self.rng.integers(low, high + 1, count).tolist()

    def pick(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def quantization(self):
        if self.dtype == "int16":
            return self.rng.uniform(1, 2) / 2**13, 0
        return self.rng.uniform(1, 2) / 2**5, self.between(-40, 40) + 128 * (self.dtype == "uint8")

    def data(self, shape):
        return self.input(shape, self.dtype, *self.quantization())

    def weights(self, shape, axis, depth, per_channel=True):
        if self.dtype == "float32":
            return constant(self.rng.normal(0, depth**-0.5, shape), "float32")
        scale = (
            self.rng.uniform(0.5, 1, shape[axis] if per_channel and self.dtype != "uint8" else None) / 128 / depth**0.5
        )
        if self.dtype == "uint8":
            return constant(self.rng.integers(0, 256, shape), "uint8", scale, self.pick(128, 90, 150, 255, 1))
        return constant(self.rng.integers(-127, 128, shape), "int8", scale, axis=axis)

    def filter(self, opcode, x, shape, axis=0, before=(), **options):
        weights = self.weights(shape, axis, np.prod(shape) / shape[axis], self.pick(True, False))
        real = self.rng.normal(size=shape[axis])
        if self.dtype == "float32":
            bias = constant(real, "float32")
        else:
            is_long = self.dtype == "int16" and (opcode == "DEPTHWISE_CONV_2D" or self.pick(True, False))
            scale = np.float32(x.scale) * np.float32(weights.scale)
            bias = constant(real / scale, "int64" if is_long else "int32", scale)
        inputs = [*before, weights, x, bias] if before else [x, weights, bias]
        self.layer(opcode, inputs, activation=self.pick("NONE", "RELU", "RELU6"), **options)

    def layer(self, opcode, inputs, **options):
        self.outputs.append(self.op(opcode, inputs, self.dtype, *self.quantization(), **options))

    def window(self, channels, dilates=True):
        kernel = self.pick([3, 3], [1, 1], self.between(1, 4, 2))
        dilation = self.pick([1, 1], [1, 1], self.between(1, 2, 2)) if dilates else [1, 1]
        sizes = [(taps - 1) * step + self.between(1, 6) for taps, step in zip(kernel, dilation, strict=True)]
        options = {"stride": self.pick([1, 1], self.between(1, 3, 2)), "padding": self.pick("SAME", "VALID")}
        return (
            self.data([self.pick(1, 1, 2), *sizes, channels]),
            kernel,
            options | ({"dilation": dilation} if dilates else {}),
        )

    def check(self, seed):
        model = self.build(self.outputs)
        check_model(model, self.samples(), seed)

    def samples(self):
        if self.dtype == "float32":
            return [self.rng.normal(size=(2, *x.shape)).astype(np.float32) for x in self.inputs]
        info = np.iinfo(self.dtype)
        return [self.rng.integers(info.min, info.max + 1, (2, *x.shape), self.dtype) for x in self.inputs]


@pytest.mark.parametrize("dtype", FORMATS)
@pytest.mark.parametrize("seed", range(2))
def test_convolutions_dense_layers_and_pools(dtype, seed):
    net = Network(seed, dtype)
    for _ in range(3):
        depth, groups = net.pick(1, 3, 4, 9, 10), net.pick(1, 1, 2)
        x, kernel, options = net.window(depth * groups)
        net.filter("CONV_2D", x, (groups * net.between(1, 9), *kernel, depth), **options)

        multiplier = net.pick(1, 1, 1, 2)
        x, kernel, options = net.window(net.between(1, 9))
        net.filter(
            "DEPTHWISE_CONV_2D", x, (1, *kernel, x.shape[3] * multiplier), 3, depth_multiplier=multiplier, **options
        )

        x = net.data([net.pick(1, 2, 5), net.between(1, 70)])
        net.filter("FULLY_CONNECTED", x, (net.between(1, 20), x.shape[1]))
    for opcode in ("MAX_POOL_2D", "AVERAGE_POOL_2D") * 2:
        x, kernel, options = net.window(net.between(1, 9), dilates=False)
        net.outputs.append(net.op(opcode, [x], window=kernel, activation=net.pick("NONE", "RELU"), **options))
    net.check(seed)


@pytest.mark.parametrize("dtype", FORMATS)
def test_transposed_convolutions(dtype):
    net = Network(FORMATS.index(dtype), dtype)
    for _ in range(5):
        kernel, stride, padding = net.between(1, 4, 2), net.between(1, 3, 2), net.pick("SAME", "VALID")
        sizes = [taps + net.between(0, 5) for taps in kernel]
        inner = [
            -(-(size if padding == "SAME" else size - taps + 1) // step)
            for size, taps, step in zip(sizes, kernel, stride, strict=True)
        ]
        x, channels = net.data([net.pick(1, 2), *inner, net.pick(1, 3, 8)]), net.between(1, 6)
        shape = [x.shape[0], *sizes, channels]
        net.filter("TRANSPOSE_CONV", x, (channels, *kernel, x.shape[3]), before=[shape], stride=stride, padding=padding)
    net.check(FORMATS.index(dtype))


@pytest.mark.parametrize("dtype", ["float32", "int8", "int16"])
def test_matrix_products(dtype):
    net = Network(1, dtype)
    for left, right in (([], []), ([2], [2]), ([3, 1], [2]), ([1], [2, 1, 2]), ([2], None), ([], None), ([2], [2])):
        rows, depth, columns = net.between(1, 7, 3)
        flips = net.pick(False, False, True), net.pick(False, True)
        first = net.data([*left, *[rows, depth][:: -1 if flips[0] else 1]])
        shape = [depth, columns][:: -1 if flips[1] else 1]
        second = net.weights(shape, 0, depth, per_channel=False) if right is None else net.data([*right, *shape])
        scale, zero_point = net.quantization()
        options = {"scale": scale * (1 if right is None else 6), "zero_point": zero_point}
        net.outputs.append(net.op("BATCH_MATMUL", [first, second], adj_x=flips[0], adj_y=flips[1], **options))
    net.check(4)


def test_dynamic_range_weights_are_expanded():
    def build(expanded):
        net = Network(0, "int8")
        weights = net.weights((5, 3, 3, 2), 0, 18), net.weights((4, 5), 0, 5, per_channel=False)
        first, second = (each.as_float() if expanded else each for each in weights)
        x = net.op("CONV_2D", [net.input([1, 4, 4, 2], "float32"), first, constant([1] * 5, "float32")])
        return net.build([net.op("FULLY_CONNECTED", [x, second, None])])

    inputs = [np.random.default_rng(0).normal(size=(2, 1, 4, 4, 2)).astype(np.float32)]
    check_model(build(expanded=False), inputs, 1, litert.run_samples(build(expanded=True), inputs))


def test_legacy_uint8_runs_on_the_simd_kernels():
    net = Network(3, "uint8")
    net.filter("CONV_2D", net.data([1, 5, 5, 9]), (6, 3, 3, 9))
    net.filter("DEPTHWISE_CONV_2D", net.data([1, 5, 5, 6]), (1, 3, 3, 6), 3, depth_multiplier=1)
    net.filter("DEPTHWISE_CONV_2D", net.data([1, 5, 5, 6]), (1, 5, 5, 6), 3, depth_multiplier=1)
    net.filter("DEPTHWISE_CONV_2D", net.data([1, 9, 9, 6]), (1, 3, 4, 6), 3, depth_multiplier=1)
    for operator in net.operators:
        operator.inputs[1].zero_point = 100
    plan = assert_exact(net.build(net.outputs), net.samples(), DEFAULT_TARGET.name)
    assert [each.multiply.symbol for each in kernels_of(plan) if isinstance(each, Convolution)] == [
        "offset_conv_{form}",
        "split_depthwise_{form}",
    ]
    assert [each.on_plane.parts for each in kernels_of(plan) if isinstance(each, Planar)] == [2]
    assert [each.parts for each in kernels_of(plan) if isinstance(each, Depthwise3)] == [2]


@pytest.mark.parametrize("port", TILED_TARGETS)
def test_windows_too_large_for_l1_are_tiled_too(port):
    net = Network(0, "int8")
    net.filter("DEPTHWISE_CONV_2D", net.data([1, 25, 20, 3]), (1, 25, 20, 3), 3, depth_multiplier=1, padding="VALID")
    net.filter("CONV_2D", net.data([1, 1, 1100, 64]), (1, 1, 3, 64), dilation=(1, 512), stride=(1, 50))
    net.filter("CONV_2D", net.data([1, 4, 4, 2048]), (2, 3, 3, 2048), stride=(2, 2))
    plan = assert_exact(net.build(net.outputs), net.samples(), port, l1=3000)
    assert {type(each) for each in kernels_of(plan)} == {Direct}
