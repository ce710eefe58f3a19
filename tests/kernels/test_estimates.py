"""The planner chooses by its estimates, so each kernel's must stay near what a run counts."""

import functools
from inspect import isabstract

import numpy as np
import pytest

from nntool.audio.micro import MicroSpeech
from nntool.graph import NNGraph, QType
from nntool.graph.ops import FftParameters
from nntool.graph.ops.cepstrum import CepstrumParameters
from nntool.graph.ops.recurrent import GRUParameters
from nntool.kernels.base import CKernel
from nntool.runners import run_plan
from tests.audio.micro_references import sounds
from tests.compiling import graph_of, kernels_of, plan_of
from tests.graph.ops import test_detection, test_ranking, test_yolo
from tests.graph.ops import test_recurrent_integer as integer
from tests.graph.ops.examples import one_node
from tests.graph.ops.test_filters import Network
from tests.graph.ops.test_int16_filters import add_layer
from tests.graph.ops.test_spectrogram import DECIBEL_STEPS, DECIBELS, spectrogram, triangles
from tests.kernels import test_groups as groups
from tests.kernels import test_ring as ring
from tests.models import recurrent_layers
from tests.models.builder import ModelBuilder, Tensor, constant
from tests.models.random_models import random_inputs
from tests.models.signal import SignalBuilder
from tests.models.small_weights import narrow
from tests.runners.tools import one_of_each

RELU = {"activation": "RELU", "zero_point": -128}
IMAGE = 1, 16, 16, 24


def lstm(b, dtype, steps=4, depth=24):
    make_inputs = recurrent_layers.int8_lstm_inputs if dtype == "int8" else recurrent_layers.float_lstm_inputs
    x = recurrent_layers.sequence(b, steps, 1, depth, dtype=dtype)
    return recurrent_layers.lstm(b, make_inputs(b, x, 32 if dtype == "int8" else 8, False))[0]


def svdf(b):
    features = constant(b.rng.integers(-127, 128, (64, 100)), "int8", 0.001)
    times = constant(b.rng.integers(-4000, 4000, (64, 16)), "int16", 0.0001)
    state = Tensor((1, 64 * 16), "int16", 0.0003, is_variable=True)
    return b.op("SVDF", [b.input([1, 100]), features, times, None, state], rank=1, activation="RELU")


def of_4_bits(b, output):
    narrow(b.operators[-1], -8, 7)
    return output


LAYERS = {
    "convolution": lambda b: b.conv(b.input(IMAGE), 16, **RELU),
    "pointwise": lambda b: b.conv(b.input(IMAGE), 32, (1, 1), zero_point=0),
    "few channels": lambda b: b.conv(b.input([1, 16, 16, 8]), 16, (1, 1), **RELU),
    "first layer": lambda b: b.conv(b.input([1, 32, 32, 3]), 16, stride=(2, 2), **RELU),
    "wide depthwise": lambda b: b.depthwise(b.input([1, 10, 10, 24]), (9, 9), **RELU),
    "depthwise 3x3": lambda b: b.depthwise(b.input(IMAGE), **RELU),
    "strided depthwise": lambda b: b.depthwise(b.input(IMAGE), stride=(2, 2), **RELU),
    "depthwise 5x5": lambda b: b.depthwise(b.input(IMAGE), (5, 5), **RELU),
    "dense": lambda b: b.dense(b.input([1, 400]), 64),
    "dense rows": lambda b: b.dense(b.input([32, 64]), 64, **RELU),
    "LSTM of long inputs": lambda b: lstm(b, "int8", steps=8, depth=400),
    "matrix product": lambda b: b.op("BATCH_MATMUL", [b.input([32, 48]), b.input([48, 32])], scale=1.3),
    "computed convolution": lambda b: b.op(
        "CONV_2D", [b.input(IMAGE), b.input([16, 3, 3, 24]), constant([9] * 16)], scale=5.3
    ),
    "correlation": lambda b: b.op(
        "DEPTHWISE_CONV_2D", [b.input(IMAGE), b.input([1, 4, 4, 24]), constant([9] * 24)], depth_multiplier=1, scale=1.3
    ),
    "float convolution": lambda b: b.conv(b.input([1, 4, 4, 4], "float32"), 4),
    "4-bit convolution": lambda b: of_4_bits(b, b.conv(b.input([1, 8, 8, 32]), 32, (1, 3), **RELU)),
    "max pool": lambda b: b.op("MAX_POOL_2D", [b.input(IMAGE)], window=(3, 3)),
    "average pool": lambda b: b.op("AVERAGE_POOL_2D", [b.input(IMAGE)], window=(3, 3), stride=(2, 2)),
    "mean": lambda b: b.op("MEAN", [b.input([1, 16, 16, 64]), [1, 2]]),
    "maximum": lambda b: b.op("REDUCE_MAX", [b.input(IMAGE), [3]]),
    "softmax": lambda b: b.op("SOFTMAX", [b.input([32, 64])], beta=1),
    "log softmax": lambda b: b.op("LOG_SOFTMAX", [b.input([16, 40])], scale=1 / 16, zero_point=127),
    "add": lambda b: b.op("ADD", [b.input(IMAGE), b.input(IMAGE)], scale=0.0817),
    "multiply": lambda b: b.op("MUL", [b.input(IMAGE), b.input(IMAGE)], scale=0.21),
    "table": lambda b: b.op("TANH", [b.input(IMAGE)]),
    "epilogue": lambda b: b.op("TANH", [b.conv(b.input([1, 40, 40, 8]), 16, (1, 1))]),
    "transpose": lambda b: b.op("TRANSPOSE", [b.input([32, 32, 8]), [1, 0, 2]]),
    "gather": lambda b: b.op("GATHER", [b.input([64, 32]), b.rng.integers(0, 64, 200).tolist()]),
    "top-k": lambda b: test_ranking.top_k(b, b.input([1, 3000]), 10)[0],
    "suppression": lambda b: test_ranking.suppression(
        b, b.input([200, 4], "float32"), b.input([200], "float32"), 20, 0.5, 0
    )[0],
    "resize": lambda b: b.op("RESIZE_BILINEAR", [b.input([1, 8, 8, 16]), [16, 16]]),
    "svdf": svdf,
    "int8 LSTM": lambda b: lstm(b, "int8"),
    "float LSTM": lambda b: lstm(b, "float32"),
}


def fixed_gru():
    G, rng = NNGraph(), np.random.default_rng(0)
    node, values = integer.float_layer(rng, GRUParameters, {}, units=32, depth=24)
    node, values = integer.quantized(node, values, integer.INPUT_TYPES["int8"])
    integer.add_layer(G, node, values)
    G.add_dimensions()
    return G, [values[0][np.newaxis]]


def signal_stages():
    b = SignalBuilder(runs=1)
    samples, words = (b.given(b.rng.integers(1, 9999, (1, 256), dtype)) for dtype in ("int16", "uint32"))
    stages = {
        "window": b.window(samples, range(256)),
        "auto scale": b.auto_scale(samples)[0],
        "int16 FFT": b.fft(samples, 256),
        "int32 FFT": b.fft(b.noise([256], "int32"), 256),
        "energy": b.energy(samples, 0, 128),
        "filter bank": b.filter_bank(words, 40),
        "root": b.square_root(b.given(b.rng.integers(1, 2**40, (1, 256), "uint64")), constant(1)),
        "noise reduction": b.subtract_noise(words)[0],
        "PCAN": b.pcan(words, words),
        "logarithm": b.log(words),
    }
    return list(stages), graph_of(b.build(list(stages.values()))), b.samples


def networks():
    """Yields the names of some layers, their graph and a sample."""
    b = ModelBuilder()
    model = b.build([add(b) for add in LAYERS.values()])
    yield list(LAYERS), graph_of(model), recurrent_layers.random_inputs(b, 1)
    net = Network(0, "int16")
    add_layer(net, "CONV_2D", [1, 12, 12, 16], (16, 3, 3, 16))
    add_layer(net, "DEPTHWISE_CONV_2D", [1, 12, 12, 16], (1, 3, 3, 16), depth_multiplier=1)
    model = net.build(net.outputs)
    yield ["int16 convolution", "int16 depthwise"], graph_of(model), random_inputs(model, 0, 1)
    b = ModelBuilder()
    model = b.build([groups.keras(b, [32, 48])])
    yield ["layer norm"], graph_of(model), random_inputs(model, 0, 1)
    model, inputs = test_detection.one_detector("uint8", count=1000)
    yield ["detector"], graph_of(model), inputs
    node = test_yolo.detector(max_det=10, class_count=4, first_score=4)
    G, _ = one_node(node, [((1, 1000, 8), QType("uint8", 1 / 255))] * 2)
    yield ["YOLO detector"], G, [np.random.default_rng(0).integers(0, 65, (1, 1, 1000, 8), np.uint8)] * 2
    node = CepstrumParameters("dct", transform=np.eye(10, 40).tolist(), out_qs=[QType("int8", 0.03)])
    G, inputs = one_node(node, [((49, 40), QType("int16", 1e-4))])
    yield ["cepstrum"], G, [inputs[0][:1]]
    G, inputs = spectrogram(480, DECIBEL_STEPS, 8, bands=triangles(40, 0, 240, 241), logarithm=DECIBELS)
    yield ["spectrogram"], G, [inputs[0][:1]]
    yield ["micro front end"], MicroSpeech().graph(6, QType("int8"), 6), [sounds()["vowels"][None, None, :2080]]
    yield ["fixed-point GRU"], *fixed_gru()
    yield signal_stages()
    for name, node, shape in (
        ("float FFT", FftParameters("fft", length=256), (2, 256)),
        ("float inverse FFT", FftParameters("fft", length=100, is_inverse=True), (2, 51, 2)),
    ):
        G, inputs = one_node(node, [(shape, QType())])
        yield [name], G, [inputs[0][:1]]
    b = ModelBuilder()  # alone, since a step before it would hide the transfer of its weights
    model = b.build([b.conv(b.input([1, 5, 1, 40]), 64, (5, 1), padding="VALID", **RELU)])
    yield ["one pixel"], graph_of(model), random_inputs(model, 0, 1)
    G = NNGraph()
    ring.finished(G, [ring.shifted(G, [1, 64], 0, 60)[1]])
    yield ["ring"], G, [np.zeros((1, 1, 64), np.int8)]


# Waits for the flash are part of an estimate, but only a count of cycles has them.
ESTIMATED = one_of_each(lambda target: (target.tuned_for, target.counter))


@functools.cache
def planned(target):
    return [(names, G, inputs, plan_of(G, target)) for names, G, inputs in networks()]


def test_every_kernel_has_a_layer_here():
    """Some kernels serve only some targets. Nothing is known of a user's function."""
    plans = (plan for target in ESTIMATED for *_, plan in planned(*target.values))
    kinds = {type(kernel) for plan in plans for kernel in kernels_of(plan)}
    assert kinds >= {kind for kind in CKernel.__subclasses__() if not (kind.calls_user_code or isabstract(kind))}


# The least and the most for an estimate over its count. Measured: 0.75 to 1.32 in cycles, 0.58 to 1.39 in instructions.
BOUNDS = {"cycles": (0.7, 1.4), "instructions": (0.55, 1.5)}
HIGHER = {
    # Plain C has one estimate for all targets, in which a division takes many cycles.
    ("instructions", "float convolution"): 2,
    ("instructions", "average pool"): 2.2,
}


@pytest.mark.parametrize("target", ESTIMATED)
def test_estimates_are_near_the_counts(target):
    ratios = {}
    for names, G, inputs, plan in planned(target):
        counts = run_plan(plan, "model", inputs).step_ticks
        stepped = {step.name for step in plan.steps}
        lasts = (G.in_edges(output)[0].from_node for output in G.output_nodes())
        # An epilogue runs in its producer's step.
        nodes = dict.fromkeys((last if last.name in stepped else G.in_edges(last)[0].from_node).name for last in lasts)
        for name, node in zip(names, nodes, strict=True):
            own = [index for index, step in enumerate(plan.steps) if step.name == node]
            ratios[name] = sum(plan.steps[index].estimated_cycles for index in own) / np.take(counts, own).sum()
    unit = plan.target.counter
    low, high = BOUNDS[unit if plan.target.features else "instructions"]  # which is what plain C is estimated in
    assert {name: ratio for name, ratio in ratios.items() if not low < ratio < HIGHER.get((unit, name), high)} == {}
