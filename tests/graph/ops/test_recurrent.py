"""LSTMs and RNNs against LiteRT, with state carried from sample to sample."""

import numpy as np
import pytest

from nntool.compiler import plan_graph
from nntool.errors import NNToolError
from nntool.kernels.recurrent.input_products import InputProducts
from nntool.options import Options
from nntool.runners import run_plan
from nntool.targets import DEFAULT_TARGET, NATIVE_TARGET
from tests.compiling import graph_of, host_compiler, kernels_of
from tests.graph.helpers import run_samples
from tests.graph.ops.support import assert_close, check_model
from tests.models import litert
from tests.models import recurrent_layers as layers
from tests.models.builder import ModelBuilder, Tensor, constant

# LiteRT's bidirectional LSTM has no layer norm, and a projection that widens overruns its scratch memory.
BIDIRECTIONAL_FEATURES = ["coupled", "peepholes", "projection", "projection_bias"]
FEATURES = [*BIDIRECTIONAL_FEATURES, "widening", "norm"]


def some(rng, features):
    return [each for each in features if rng.random() < 0.4]


def random_sequence(b, dtype="float32", fewest_steps=0):
    rng, time_major = b.rng, bool(b.rng.integers(2))
    steps, batch, depth = rng.integers([fewest_steps, 1, 1], [6, 4, 14]).tolist()
    return layers.sequence(b, steps, batch, depth, time_major, dtype), time_major


def int8_lstm(b):
    rng, (x, time_major) = b.rng, random_sequence(b, "int8")
    gain, cell_bits = rng.choice([0.01, 1, 1, 4, 300]), int(rng.integers(9, 16))
    inputs = layers.int8_lstm_inputs(b, x, int(rng.integers(1, 24)), time_major, rng.random() < 0.3, gain, cell_bits)
    return layers.lstm(b, inputs, time_major, rng.choice([20, 24]), cell_clip=rng.choice([0, 0.7, 10]), proj_clip=0.1)


def int8_lstm_with_extras(b):
    rng, (x, time_major) = b.rng, random_sequence(b, "int8")
    gain, cell_bits = rng.choice([1e-4, 0.01, 1, 1, 4, 300]), int(rng.integers(9, 16))
    inputs = layers.int8_lstm_inputs(b, x, int(rng.integers(2, 24)), time_major, rng.random() < 0.3, gain, cell_bits)
    features = [rng.choice(["peepholes", "narrowing"]), *some(rng, ["projection", "projection_bias", "norm"])]
    inputs = layers.add_int8_extras(b, inputs, features + ["projection"] * ("narrowing" in features))
    return layers.lstm(b, inputs, time_major, cell_clip=rng.choice([0, 0.7]), proj_clip=rng.choice([0, 0.3]))


def float_lstm(b):
    rng, (x, time_major) = b.rng, random_sequence(b)
    features = some(rng, FEATURES)
    options = {"cell_clip": rng.choice([0, 0.3, 10]), "proj_clip": rng.choice([0, 0.1])}
    if len(x.shape) == 3 and rng.random() < 0.2:
        features.append("diagonal")
        options["diagonal_recurrent_tensors"] = True
    inputs = layers.float_lstm_inputs(b, x, int(rng.integers(4, 12)), time_major, features)
    count = 24 if "norm" in features else rng.choice([20, 24])
    return layers.lstm(b, inputs, time_major, count, rng.choice(["TANH", *layers.ACTIVATIONS[1:]]), **options)


def rnn(b):
    x, time_major = random_sequence(b)
    return layers.rnn(b, x, int(b.rng.integers(1, 14)), time_major, b.rng.choice(layers.ACTIVATIONS))


def bidirectional(b):
    rng, (x, time_major) = b.rng, random_sequence(b, fewest_steps=1)
    kind, auxiliary = rng.choice(["LSTM", "RNN"]), rng.choice([None, "linked", "backward"])
    units, merges = rng.integers(1, 8, 2).tolist(), bool(rng.integers(2))
    if kind == "LSTM":  # LiteRT wants equal sizes; for the merge, see the test of a merged batch
        units, merges = units[:1] * 2, merges and (time_major or x.shape[0] == 1)
    return layers.bidirectional(b, kind, x, units, time_major, merges, auxiliary, some(rng, BIDIRECTIONAL_FEATURES))


def model_of(make_layer, count, seed, samples=3):
    b = ModelBuilder(seed)
    return b.build([output for _ in range(count) for output in make_layer(b)]), layers.random_inputs(b, samples)


def run_in_numpy(model, inputs):
    return run_samples(graph_of(model), inputs, {})


@pytest.mark.parametrize("make_layer", [int8_lstm, int8_lstm_with_extras, float_lstm, rnn, bidirectional])
@pytest.mark.parametrize("seed", range(6))
def test_numpy_matches_litert(make_layer, seed):
    model, inputs = model_of(make_layer, 10, 100 + seed)
    assert_close(run_in_numpy(model, inputs), litert.run_samples(model, inputs))


@pytest.mark.parametrize(
    ("make_layer", "count", "seed"),
    [
        (int8_lstm, 10, 0),
        (int8_lstm, 10, 1),
        (int8_lstm_with_extras, 5, 9),
        (float_lstm, 8, 4),
        (float_lstm, 8, 5),
        (rnn, 12, 6),
        (bidirectional, 5, 7),
    ],
)
def test_compiled_code_matches_litert(make_layer, count, seed):
    check_model(*model_of(make_layer, count, seed), seed, keep_state=True)


def test_the_products_of_long_inputs_are_made_for_all_steps_at_once():
    b, outputs = ModelBuilder(), []
    for steps, batch, depth, units, time_major, gain, features in (
        (7, 1, 301, 52, False, 1, []),
        (5, 3, 256, 57, True, 300, []),
        (4, 2, 402, 40, False, 1, ["peepholes", "projection"]),
    ):
        x = layers.sequence(b, steps, batch, depth, time_major, "int8")
        inputs = layers.int8_lstm_inputs(b, x, units, time_major, is_coupled=time_major, gain=gain)
        outputs += layers.lstm(b, layers.add_int8_extras(b, inputs, features), time_major)
    model, inputs = b.build(outputs), layers.random_inputs(b, 2)
    expected = litert.run_samples(model, inputs)
    for options in (Options(DEFAULT_TARGET.name), Options(NATIVE_TARGET.name, cores=3, l1=16_000)):
        plan = plan_graph(graph_of(model), options)
        assert sum(isinstance(kernel, InputProducts) for kernel in set(kernels_of(plan))) == 3
        assert_close(run_plan(plan, "model", inputs, keep_state=True).outputs, expected)
    small = plan_graph(graph_of(model), Options(DEFAULT_TARGET.name, optimize="memory"))
    assert not any(isinstance(kernel, InputProducts) for kernel in kernels_of(small))


def test_a_merged_batch_is_both_directions_side_by_side():
    """LiteRT's own merged, batch-major LSTM reads past its state from the second sequence on."""
    models = []
    for merges in (True, False):
        b = ModelBuilder()
        models.append(b.build(layers.bidirectional(b, "LSTM", layers.sequence(b, 3, 2, 5), [4, 4], False, merges)))
    inputs = layers.random_inputs(b, 2)
    assert_close(run_in_numpy(models[0], inputs), [np.concatenate(litert.run_samples(models[1], inputs), axis=-1)])


def test_every_value_of_each_gate():
    """The inputs count from 0 to 2047, and the units' biases spread that over all 16 bits."""
    b, units, outputs = ModelBuilder(), 32, []
    for cell_bits in (9, 12, 15):
        inputs = layers.int8_lstm_inputs(b, b.input([64, 32, 2], scale=1.0), units, False, cell_bits=cell_bits)
        for gate in "ifco":
            inputs[f"i_2_{gate}_w"] = constant([[32, 1]] * units, "int8", 2.0**-12)
            inputs[f"r_2_{gate}_w"] = constant(np.zeros((units, units)), "int8", 1.0)
            inputs[f"{gate}_b"] = constant(b.rng.permutation(units) * 2048 - 32768, "int32", 2.0**-12)
        outputs += layers.lstm(b, inputs)
    counts = np.stack(np.indices((64, 32), np.int8), axis=-1)[np.newaxis]
    model, inputs = b.build(outputs), [counts] * len(b.inputs)
    expected = litert.run_samples(model, inputs)
    assert_close(run_in_numpy(model, inputs), expected)
    plan = plan_graph(graph_of(model), Options(NATIVE_TARGET.name, cores=1))
    assert_close(run_plan(plan, "model", inputs, compiler=host_compiler()).outputs, expected)
    assert_close(run_plan(plan_graph(graph_of(model), Options(DEFAULT_TARGET.name)), "model", inputs).outputs, expected)


def test_dynamic_range_weights_are_expanded():
    b = ModelBuilder()
    inputs = layers.float_lstm_inputs(b, layers.sequence(b, 4, 1, 5), 6, False, ["peepholes", "projection"])
    for name in (name for name, each in inputs.items() if each and name.endswith("_w")):
        inputs[name] = constant(b.rng.integers(-127, 128, inputs[name].shape), "int8", 0.004)
    outputs, samples = layers.lstm(b, inputs)[:1], layers.random_inputs(b, 2)
    assert_close(run_in_numpy(b.build(outputs), samples), litert.run_samples(b.build_float(outputs), samples))


@pytest.mark.parametrize(("l1", "is_streamed"), [(60_000, False), (8_000, True)])
def test_weights_stay_in_l1_when_they_fit(l1, is_streamed):
    b, steps = ModelBuilder(), 10
    outputs = layers.lstm(b, layers.int8_lstm_inputs(b, layers.sequence(b, steps, 1, 40, dtype="int8"), 48, False))
    model = b.build(outputs[:1])
    (step,) = plan_graph(graph_of(model), Options(DEFAULT_TARGET.name, l1=l1)).steps
    assert step.tiles > steps if is_streamed else step.tiles == 1


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"proj_w": constant(np.ones((4, 4)), "int16", 0.1)}, r"\(found proj_w in int16\)"),
        ({"i_state": Tensor((1, 4), "int16", 2**-15, is_variable=True)}, r"\(found int8 and int16\)"),
        ({"c_state": Tensor((1, 4), "int16", 2**-16, is_variable=True)}, r"power of two .* \(found 1.52588e-05\)"),
        ({"c_state": Tensor((1, 4), "int16", 0.001, is_variable=True)}, r"power of two .* \(found 0.001\)"),
        ({"c_state": constant(np.zeros((1, 4)), "int16", 2**-12)}, "must be a variable tensor"),
        ({"r_2_f_w": constant(np.ones((4, 4)), "int8", [0.1] * 4)}, "r_2_f_w with 4 scales"),
        ({"r_2_f_w": constant(np.ones((4, 5)), "int8", 0.1)}, "r_2_f_w should be 4x4, not 4x5"),
        ({"r_2_f_w": constant(np.ones((4, 4)), "int8", 1e30)}, r"below 2\^30"),
        ({"r_2_i_w": None}, "the input r_2_i_w is missing"),
        ({"c_state": None}, "the input c_state is missing"),
    ],
)
def test_refusals_name_the_cause(change, message):
    b = ModelBuilder()
    inputs = layers.int8_lstm_inputs(b, layers.sequence(b, 2, 1, 3, dtype="int8"), 4, False)
    with pytest.raises(NNToolError, match=message):
        graph_of(b.build(layers.lstm(b, inputs | change)[:1]))


def test_int8_peepholes_with_a_narrowing_projection_are_refused():
    b = ModelBuilder()
    inputs = layers.int8_lstm_inputs(b, layers.sequence(b, 2, 1, 3, dtype="int8"), 4, False)
    outputs = layers.lstm(b, layers.add_int8_extras(b, inputs, ["peepholes", "projection", "narrowing"]))
    with pytest.raises(NNToolError, match="LiteRT misplaces int8 peepholes"):
        graph_of(b.build(outputs))


def test_a_float_lstm_without_an_activation_is_refused():
    b = ModelBuilder()
    outputs = layers.lstm(b, layers.float_lstm_inputs(b, layers.sequence(b, 2, 1, 3), 4, False), activation="NONE")
    with pytest.raises(NNToolError, match="must have an activation"):
        graph_of(b.build(outputs))
