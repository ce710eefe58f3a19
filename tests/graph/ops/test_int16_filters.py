"""The blocked kernel for int16 by int8, at the limits of its sums."""

import numpy as np
import pytest

from nntool.kernels.convolution16.kernel import Convolution16
from nntool.targets import DEFAULT_TARGET, NATIVE_TARGET
from tests.compiling import assert_exact, kernels_of
from tests.graph.ops.test_filters import Network
from tests.models.builder import constant


def add_layer(net, opcode, image, shape, weight=None, scale=0.4, **options):
    """With an int64 bias. A layer of one `weight` has the largest sums that its shape allows."""
    x, axis = net.data(image), 3 * (opcode == "DEPTHWISE_CONV_2D")
    values = net.rng.integers(-127, 128, shape) if weight is None else np.full(shape, weight)
    depth = np.prod(shape) // shape[axis]
    scales = net.rng.uniform(0.5, 1, shape[axis]) * scale / 128 / (depth if weight else depth**0.5)
    bias = constant(net.rng.integers(-(2**20), 2**20, shape[axis]), "int64", np.float32(x.scale) * np.float32(scales))
    net.layer(opcode, [x, constant(values, "int8", scales, axis=axis), bias], **options)


@pytest.mark.parametrize(("port", "cores"), [(NATIVE_TARGET.name, 3), (DEFAULT_TARGET.name, 8)])
def test_both_forms_are_exact_on_extreme_inputs(port, cores):
    net = Network(0, "int16")
    add_layer(net, "CONV_2D", [1, 5, 7, 3], (9, 3, 5, 3), activation="RELU")
    add_layer(net, "CONV_2D", [1, 3, 3, 18], (14, 3, 2, 9), dilation=(1, 2))
    add_layer(net, "CONV_2D", [1, 3, 1, 510], (5, 1, 1, 510), -127)
    add_layer(net, "DEPTHWISE_CONV_2D", [1, 5, 3, 23], (1, 3, 3, 23), depth_multiplier=1)
    add_layer(net, "CONV_2D", [1, 3, 1, 600], (5, 1, 1, 600), -127)
    add_layer(net, "DEPTHWISE_CONV_2D", [1, 5, 3, 9], (1, 2, 2, 9), scale=200, depth_multiplier=1)
    add_layer(net, "DEPTHWISE_CONV_2D", [1, 2, 3, 6], (1, 3, 3, 6), 127, scale=30000, depth_multiplier=1)
    add_layer(net, "FULLY_CONNECTED", [3, 700], (6, 700), 127)
    inputs = [
        np.stack([each[0], each[1] | 0x7FFF, each[1] & 0 | 0x7FFF, each[1] & 0 | -0x8000]) for each in net.samples()
    ]
    plan = assert_exact(net.build(net.outputs), inputs, port, cores=cores)
    assert {type(each) for each in kernels_of(plan)} == {Convolution16}
    assert sorted(each.is_long for each in kernels_of(plan)) == [False] * 5 + [True] * 3
