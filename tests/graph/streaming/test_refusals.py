"""What cannot be streamed is refused by layer, and the time axis is found only where the layers make it plain."""

import numpy as np
import pytest

from nntool.graph import ops
from nntool.graph.streaming import StreamError, stream
from tests.graph.streaming.networks import Network


def rows(net):
    return net.reshape(net.x, 1, 16, 4)


def squeeze_and_excite(net):
    mean = net.node(ops.GlobalAveragePoolParameters, net.x, axis=(1,), keep_dims=True)
    return net.node(ops.MatrixMulParameters, net.x, mean)


def from_given_state(net):
    return net.recurrent(ops.RNNParameters, rows(net), 3, starts=[net.input(1, 3)])


def two_rates(net):
    return net.node(ops.MatrixAddParameters, net.crop(net.x, 8), net.crop(net.x, 0, None, 2))


REFUSALS = {
    "conv2d: pads after the end of time": lambda net: net.conv(net.conv(net.x, 3, padding=(1, 1)), 2),
    "pad: pads after the end of time": lambda net: net.crop(net.pad(net.x, 2, 2), -1),
    "conv2d: pads after the end": lambda net: net.dense(net.reshape(net.conv(net.x, 2, padding=(0, 1)), 1, -1), 2),
    "transpose_conv2d: pads after the end": lambda net: net.spread(net.x, 4, 2),
    "average_pool: leaves its padding out": lambda net: net.pool(ops.AveragePoolParameters, net.x, 3, 1, (2, 0)),
    "mirror_pad: mirrors time": lambda net: net.node(
        ops.MirrorPadParameters, rows(net), padding=((0, 0), (2, 0), (0, 0))
    ),
    "matmul: .* attention over time": lambda net: net.node(
        ops.MatMulOpParameters, rows(net), rows(net), transposed=(False, True)
    ),
    "mul: combines every step with every other": lambda net: net.node(
        ops.MatrixMulParameters, net.reshape(net.x, 16, 1, 4), rows(net)
    ),
    "softmax: softmax over time": lambda net: net.node(ops.SoftMaxParameters, net.transpose(net.x, 0, 2, 3, 1)),
    "add: the constant .* varies over time": lambda net: net.node(
        ops.MatrixAddParameters, net.x, net.weights(16, 1, 1)
    ),
    "mul: combines single steps with the result of global_average_pool": squeeze_and_excite,
    "gru: walks backwards": lambda net: net.recurrent(ops.GRUParameters, rows(net), 3, revert=True),
    "rnn: starts from input_2": from_given_state,
    "strided_slice: reverses time": lambda net: net.crop(net.x, None, None, -1),
    "strided_slice: takes step 3 of 16 alone": lambda net: net.crop(net.x, 3, 4),
    "concat: joins tensors along time": lambda net: net.node(ops.ConcatParameters, net.x, net.x, axis=1),
    "tile: repeats the whole window": lambda net: net.node(ops.TileParameters, net.x, multiples=(1, 2, 1, 1)),
    "add: combines tensors that advance through time at different rates": two_rates,
    "reshape: mixes time with other axes": lambda net: net.reshape(net.crop(net.x, 15), 1, 10, 6),
    "resize_bilinear: resizes time": lambda net: net.node(ops.BilinearResizerParameters, net.x, new_shape=(32, 2)),
    "space_to_depth: space_to_depth cannot": lambda net: net.node(ops.SpaceToDepthParameters, net.x, block=(2, 2)),
    "conv2d: takes the steps of time for its channels": lambda net: net.conv(net.transpose(net.x, 0, 2, 3, 1), 1),
    "conv2d_1: the strides up to here need a multiple of 6 steps a run, such as 6, not 4": lambda net: net.conv(
        net.conv(net.x, 2, stride=2), 2, stride=3
    ),
}


@pytest.mark.parametrize("message", REFUSALS)
def test_refusals_name_the_layer_and_the_cause(message):
    net = Network(1, 16, 2, 2)
    with pytest.raises(StreamError, match=f"^{message}"):
        stream(net.done(REFUSALS[message](net)), 4, {"input_1": 1})


def test_a_network_with_state_is_refused():
    net = Network(1, 16, 2, 2)
    with pytest.raises(StreamError, match=r"^conv2d_shift: keeps state from run to run"):
        stream(stream(net.done(net.conv(net.x, 3)), 4).graph, 2)


@pytest.mark.parametrize(
    ("steps", "axes", "message"),
    [
        (0, None, "at least 1 step, not 0"),
        (1, {"sound": 1}, "has no input 'sound', only input_1, input_2"),
        (1, {"input_1": 0}, "input_1: its shape 1x16x2x2 has no axis 0 with more than one step"),
        (1, {"input_1": 4}, "has no axis 4"),
        (1, {"input_1": 1, "input_2": 0}, "the time axes must have one length"),
        (1, {"input_1": None, "input_2": None}, "no input has an axis of time"),
    ],
)
def test_wrong_arguments(steps, axes, message):
    net = Network(1, 16, 2, 2)
    G = net.done(net.node(ops.MatrixAddParameters, net.x, net.input(2)))
    with pytest.raises(StreamError, match=message):
        stream(G, steps, axes)


def unpadded_both_ways(net, x):
    return net.transpose(net.conv(net.transpose(net.conv(x, 3), 0, 2, 1, 3), 3), 0, 2, 1, 3)


@pytest.mark.parametrize(
    ("layer", "axis"),
    [
        (lambda net: net.conv(net.x, 3, across=3), 1),
        (lambda net: net.conv(net.transpose(net.x, 0, 2, 1, 3), 3, across=3), 2),
        (lambda net: net.conv(net.transpose(net.x, 0, 3, 1, 2), 3), 3),
        (lambda net: unpadded_both_ways(net, net.pad(net.x, 2)), 1),
        (lambda net: net.recurrent(ops.GRUParameters, net.reshape(unpadded_both_ways(net, net.x), 1, 6, -1), 2), 1),
        (lambda net: net.dense(net.reshape(net.x, 1, 8, -1), 2), 1),
    ],
)
def test_the_time_axis_is_found(layer, axis):
    net = Network(1, 8, 8, 8)
    assert stream(net.done(layer(net)), 1).axes == {"input_1": axis}


def test_an_axis_is_not_guessed():
    net = Network(1, 8, 6, 2)
    G = net.done(unpadded_both_ways(net, net.x))
    with pytest.raises(StreamError, match=r"give --time-axis. It could be axis 1 of input_1 \(1x8x6x2\), or axis 2 of"):
        stream(G, 1)
    assert stream(G, 1, {"input_1": -2}).axes == {"input_1": 2}


def test_a_batch_does_not_stand_in_for_time_that_is_refused():
    net = Network(2, 8, 3)
    G = net.done(net.dense(net.node(ops.MatrixAddParameters, net.x, net.constant(np.arange(8.0)[:, None])), 2))
    with pytest.raises(StreamError, match=r"(?s)give --time-axis.*not along axis 1 .* varies over time"):
        stream(G, 1)


def test_an_unrolled_loop_is_named_rather_than_its_features_offered_as_time():
    net = Network(1, 3, 4)
    steps = [net.dense(net.crop(net.x, step, step + 1), 2) for step in range(3)]
    with pytest.raises(StreamError, match=r"^strided_slice: takes step 0 of 3 alone, as an unrolled loop does"):
        stream(net.done(net.node(ops.ConcatParameters, *steps, axis=2)), 1)
