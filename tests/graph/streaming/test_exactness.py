"""From reset, a streamed network gives exactly what its whole window gives."""

import numpy as np
import pytest

from nntool.exporters.exporter import export_tflite
from nntool.graph import QType, ops
from nntool.graph.passes import optimize
from nntool.graph.streaming import stream
from nntool.graph.streaming.flow import shape_of
from nntool.runners import run_plan
from tests.compiling import assert_same, graph_of, host_compiler, plan_of
from tests.graph.helpers import operator_names, run_samples
from tests.graph.streaming.networks import (
    Network,
    RandomStack,
    assert_gives_window,
    in_integers,
    steps_of,
)
from tests.models import litert

TIME = {"input_1": 1}


@pytest.mark.parametrize("seed", range(24))
def test_random_stacks(seed):
    net = RandomStack(seed, 72)
    body = net.body(net.x)
    G = net.done(*[[body], [net.head(body)], [body, net.head(body)]][seed % 3])
    G = in_integers(G, bits) if (bits := (0, 8, 16, 0)[seed % 4]) else G
    assert_gives_window(G, stream(G, net.strides * net.pick(1, 2), TIME))


@pytest.mark.parametrize("seed", range(100, 106))
def test_a_stream_goes_on_as_a_longer_window_would(seed):
    short, long = (RandomStack(seed, length) for length in (72, 108))
    short_graph, long_graph = (net.done(net.body(net.x)) for net in (short, long))
    assert_gives_window(long_graph, stream(short_graph, short.strides * 3, TIME))


@pytest.mark.parametrize(
    ("length", "steps", "warm_up", "first"),
    [(12, 2, 5, 0), (12, 4, 2, 0), (13, 2, 6, 0), (13, 4, 3, 2), (12, 8, 1, 4), (12, 16, 0, 4)],
)
def test_a_head_sees_the_latest_window_that_its_strides_allow(length, steps, warm_up, first):
    net = Network(1, length, 1, 2)
    G = net.done(net.dense(net.reshape(net.conv(net.conv(net.x, 3, stride=2), 2), 1, -1), 3))
    streamed = stream(G, steps)
    assert (streamed.warm_up, streamed.output_axes) == (warm_up, {})
    for later in range(3):
        assert_gives_window(G, streamed, first + later * steps)


@pytest.mark.parametrize("steps", [1, 2, 3, 4, 6])
@pytest.mark.parametrize("unread", [0, 1, 5])
def test_a_recurrent_layer_starts_at_its_first_step_and_gives_the_state_after_its_last(steps, unread):
    net = Network(1, 12, 1, 2)
    rows = net.reshape(net.crop(net.conv(net.x, 4), -unread or None), 1, -1, 2)
    layer, _ = net.recurrent(ops.LSTMParameters, rows, 3)
    G = net.done((layer, 0), (layer, 1), (layer, 2))
    assert_gives_window(G, stream(G, steps))


def test_what_is_no_number_during_the_warm_up_leaves_no_trace():
    net = Network(1, 8, 1, 2)
    product = net.node(ops.MatrixMulParameters, net.crop(net.x, 2, None), net.crop(net.x, -2))
    ratio = net.node(ops.MatrixDivParameters, product, product)
    layers = net.conv(ratio, 3, padding=(2, 0)), net.recurrent(ops.GRUParameters, net.reshape(ratio, 1, -1, 2), 2)
    G = net.done(ratio, *layers)
    _, (ratios, *results) = assert_gives_window(G, stream(G, 1))
    assert not np.isfinite(ratios[:2]).any()
    assert all(np.isfinite(result[2:]).all() for result in results)


def test_a_causal_layer_gains_only_its_history_and_the_given_graph_stays():
    net = Network(1, 16, 1, 2)
    G = net.done(net.node(ops.MatrixAddParameters, net.x, net.conv(net.pad(net.x, 4), 3, dilation=2)))
    before = export_tflite(G)
    streamed = stream(G, 1)
    assert operator_names(streamed.graph) == ["conv2d_window", "conv2d_latest", "conv2d_shift", "conv2d", "add"]
    assert streamed.graph["conv2d_history"].value.shape == (1, 4, 1, 2)
    assert (streamed.axes, streamed.warm_up, streamed.delays) == (TIME, 0, {"output_1": 0})
    assert export_tflite(G) == before


def test_layers_between_a_pad_and_its_convolution_delay_nothing():
    net = Network(1, 8, 2, 2)
    x = net.node(ops.SoftMaxParameters, net.dense(net.pad(net.x, 2), 3))
    G = net.done(net.conv(net.reshape(x, 1, 20, 1, 3), 5))
    streamed = stream(G, 1, TIME)
    assert streamed.delays == {"output_1": 0}
    assert_gives_window(G, streamed)


def gated_dilation(net):
    batches = net.node(ops.SpaceToBatchParameters, net.pad(net.x, 3, 2), block=(3, 1))
    pair = [net.node(ops.BatchToSpaceParameters, net.conv(batches, 2), block=(3, 1)) for _ in range(2)]
    return net.node(ops.MatrixMulParameters, *(net.crop(half, 16) for half in pair))


def time_distributed(net):
    split, _ = net.node(ops.SplitParameters, net.reshape(net.x, 16, 1, 4), axis=0, sizes=(1,) * 16, drops_axis=True)
    weights = net.weights(3, 4), net.weights(3)
    rows = [net.node(ops.SoftMaxParameters, net.node(ops.FcParameters, (split, at), *weights)) for at in range(16)]
    return net.node(ops.PackParameters, *rows, axis=0)


def last_of_unpacked(net):
    return net.node(ops.SplitParameters, net.conv(net.x, 2), axis=1, sizes=(1,) * 15, drops_axis=True)[0], 14


def gated_halves(net):
    split, _ = net.node(ops.SplitParameters, net.pad(net.x, 1), axis=2, sizes=(1, 1))
    return net.conv(net.node(ops.MatrixMulParameters, (split, 0), (split, 1)), 2)


def attention_over_frequency(net):
    scores = net.node(ops.MatMulOpParameters, net.x, net.conv(net.x, 2, padding=(1, 0)), transposed=(False, True))
    return net.node(ops.MatMulOpParameters, net.node(ops.SoftMaxParameters, scores), net.x)


def embedding(net):
    classes = net.node(ops.ArgMaxParameters, net.x, axis=(3,), out_qs=[QType(np.int32)])
    return net.conv(net.node(ops.GatherParameters, net.weights(2, 3), classes), 3)


def spectrogram(net):
    frames = {"window": tuple(np.hanning(12)), "hop": 8, "fft_length": 16}
    return net.node(ops.SpectrogramParameters, net.reshape(net.pad(net.x, 1), 1, -1), **frames)


def two_flattened_branches(net):
    flat = [net.reshape(net.conv(net.x, taps), 1, -1) for taps in (2, 5)]
    return net.dense(net.node(ops.ConcatParameters, *flat, net.input(1, 3), axis=1), 2)


def step_index(net, step):
    return net.constant(np.array(step, np.int32))


LAYERS = [
    *(gated_dilation, time_distributed, last_of_unpacked, gated_halves, attention_over_frequency, embedding),
    *(spectrogram, two_flattened_branches),
]
SHORT_LAYERS = {
    "joined zeros": lambda net: net.conv(
        net.node(ops.ConcatParameters, net.constant(np.zeros((1, 2, 2, 2))), net.x, axis=1), 3
    ),
    "two fills": lambda net: net.conv(net.pad(net.pad(net.x, 1, value=2), 1), 3),
    "upsampling": lambda net: net.node(ops.NearestNeighborResizerParameters, net.conv(net.x, 2), new_shape=(45, 3)),
    "stack": lambda net: net.node(ops.PackParameters, net.crop(net.x, 1, None), net.conv(net.x, 2), axis=0),
    "tile": lambda net: net.node(ops.TileParameters, net.x, multiples=(2, 1, 1, 3, 1)),
    "mirrored bands": lambda net: net.node(ops.MirrorPadParameters, net.x, padding=((0, 0), (0, 0), (1, 1), (0, 0))),
    "gathered last": lambda net: net.node(ops.GatherParameters, net.conv(net.x, 2), step_index(net, 14), axis=1),
    "gathered band": lambda net: net.node(ops.GatherParameters, net.x, step_index(net, 0), axis=0),
    "product by rows": lambda net: net.node(ops.MatMulOpParameters, net.reshape(net.x, 16, 4), net.weights(4, 3)),
    "product over time": lambda net: net.node(ops.MatMulOpParameters, net.weights(3, 16), net.reshape(net.x, 16, 4)),
    "same at all steps": lambda net: net.node(ops.MatrixAddParameters, net.x, net.constant(np.ones((16, 1, 1)))),
    "second stream": lambda net: net.node(ops.MatrixAddParameters, net.x, net.input(1, 16, 1, 2)),
    "timeless input": lambda net: net.node(ops.MatrixAddParameters, net.x, net.input(2)),
}


@pytest.mark.parametrize("layer", [*LAYERS, *SHORT_LAYERS.values()], ids=[*(f.__name__ for f in LAYERS), *SHORT_LAYERS])
def test_layers(layer):
    net = Network(1, 16, 2, 2)
    G = net.done(layer(net))
    for steps in (2, 4):
        assert_gives_window(G, stream(G, steps, TIME))


def held_network():
    """Has each kind of state that streaming adds: histories, a held pad, a held layer that is cut, and a head."""
    net = Network(1, 16, 2, 3)
    x = net.conv(net.conv(net.x, 4, across=3), 3, dilation=2, padding=(4, 0))
    y = net.recurrent(ops.LSTMParameters, net.reshape(x, 1, shape_of(x)[1], -1), 4, restarts=False)
    return net.done(y, net.node(ops.GlobalMaxPoolParameters, y, axis=(1,)))


def test_compiled_code_gives_the_same():
    G = in_integers(held_network(), 8)
    streamed = stream(G, 2)
    inputs, expected = assert_gives_window(G, streamed)
    steps = steps_of(streamed, inputs)
    optimize(streamed.graph)
    assert_same(run_samples(streamed.graph, steps, {}), expected)
    result = run_plan(plan_of(streamed.graph, "host"), "model", steps, keep_state=True, compiler=host_compiler())
    assert_same(result.outputs, expected)


@pytest.mark.parametrize("steps", [1, 2])
def test_an_exported_file_gives_the_same_in_litert_and_when_imported(steps):
    G = in_integers(held_network(), 8)
    streamed = stream(G, steps)
    inputs, expected = assert_gives_window(G, streamed)
    model, runs = export_tflite(streamed.graph), steps_of(streamed, inputs)
    assert_same(litert.run_samples(model, runs), expected)
    assert_same(run_samples(graph_of(model), runs, {}), expected)
