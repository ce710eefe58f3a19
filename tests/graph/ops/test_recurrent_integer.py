"""Each layer's integer forms: near its float form, and the same in NumPy and in C."""

import numpy as np
import pytest

from nntool.compiler import plan_graph
from nntool.graph import Dim, NNGraph, QType
from nntool.graph.ops.recurrent import GRUParameters, LSTMParameters, RNNParameters
from nntool.graph.ops.recurrent.fixed import ONE, tanh
from nntool.kernels.recurrent.input_products import InputProducts
from nntool.options import Options
from nntool.quantization.recurrent import bias_scales, has_channel_scales, implied_ranges, integer_form, trace
from nntool.runners import run_plan
from nntool.targets import DEFAULT_TARGET
from tests.compiling import kernels_of
from tests.graph.helpers import run_samples
from tests.graph.ops.support import assert_close, check_graph

EXTRAS = {"peepholes": LSTMParameters.PEEPHOLES, "projection": ("proj_w", "proj_b"), "norm": LSTMParameters.NORMS}
INPUT_TYPES = {"int8": QType(np.int8, 3 / 255, -43), "int16": QType(np.int16, 2 / 32767)}


def lstm(*features, is_coupled=False, **attributes):
    absent = [name for feature, names in EXTRAS.items() if feature not in features for name in names]
    absent += ["i_2_i_w", "r_2_i_w", "i_b", "c_2_i_w", "i_norm"] * is_coupled
    return LSTMParameters, {"absent": tuple(absent), **attributes}


LAYERS = [
    (RNNParameters, {}),
    (RNNParameters, {"activation": "relu", "restarts": True, "time_major": True}),
    (RNNParameters, {"activation": "relu6", "revert": True}),
    (GRUParameters, {"linear_before_reset": True, "restarts": True}),
    (GRUParameters, {"revert": True, "time_major": True}),
    (GRUParameters, {"activation": "relu", "linear_before_reset": True}),
    (GRUParameters, {"activation": "relu_n1_to_1", "restarts": True}),
    lstm(restarts=True),
    lstm(is_coupled=True, activation="relu", cell_clip=0.4),
    lstm("projection", "norm", proj_clip=0.9),
    lstm("peepholes", "norm", is_coupled=True),
    lstm("peepholes", "projection"),
]


def float_layer(rng, kind, attributes, units, depth, steps=6, batch=2, gain=1.0):
    """A bound node and its inputs."""
    node = kind("layer", **attributes)
    width = units - 2 if "proj_w" in node.input_names else units
    shapes = {"input": [steps, batch, depth] if node.time_major else [batch, steps, depth], "c_state": [batch, units]}
    shapes |= {"i_state": [batch, width], "h_state": [batch, width], "proj_w": [width, units], "proj_b": [width]}
    for gate in node.gate_inputs:
        shapes |= {gate.of_input: [units, depth], gate.of_state: [units, width]}
    inputs = []
    for name in node.input_names:
        shape = shapes.get(name, [units])
        spread = gain * 0.7 / np.sqrt(shape[1]) if name.endswith("_w") and len(shape) == 2 else 0.2
        inputs.append(
            rng.uniform(-1, 2, shape) if name == "input" else rng.normal(name.endswith("norm"), spread, shape)
        )
    node.bind([Dim.unnamed(each.shape) for each in inputs], [QType()] * len(inputs))
    return node, [each.astype(np.float32) for each in inputs]


def quantized(node, inputs, input_q):
    """The bound integer node and its stored inputs, or None."""
    seen, matrices = trace(node, inputs), {}
    for position, rows in seen.rows.items():
        weights = inputs[position]
        assert rows.shape == (node.n_cells * node.n_batches, weights.shape[1])
        qtype = QType(np.int8, np.abs(weights).max(axis=1 if has_channel_scales(node) else None) / 127, 0, 0)
        matrices[position] = qtype.quantize(weights), qtype
    inner = {name: (values.min(), values.max()) for name, values in seen.inner.items()}
    with np.errstate(over="ignore"):
        output = node.execute(inputs)[0]
    form = integer_form(node, dict(enumerate(inputs[1:], 1)), matrices, input_q, (output.min(), output.max()), inner)
    if form is None:
        return None
    new, stored = form
    values, qtypes = zip((input_q.quantize(inputs[0]), input_q), *map(stored.get, range(1, len(inputs))), strict=True)
    new.bind(node.in_dims, qtypes)
    return new, values


def decibels(exact, rough):
    return 10 * np.log10(np.sum(exact**2) / np.sum((exact - rough) ** 2))


def arithmetic_qsnr(node, new, values):
    """Against float arithmetic on the same weights and input."""
    exact = node.execute([qtype.dequantize(value) for qtype, value in zip(new.in_qs, values, strict=True)])[0]
    return decibels(exact, new.out_qs[0].dequantize(new.execute(values)[0]))


@pytest.mark.parametrize(("dtype", "least"), [("int8", 33), ("int16", 55)])
@pytest.mark.parametrize(("kind", "attributes"), LAYERS)
def test_integer_arithmetic_follows_float(kind, attributes, dtype, least):
    node, inputs = float_layer(np.random.default_rng(0), kind, attributes, 24, 9, steps=20)
    new, values = quantized(node, inputs, INPUT_TYPES[dtype])
    assert new.out_qs[0].dtype == dtype
    assert arithmetic_qsnr(node, new, values) > least


def test_an_int8_gru_moves_by_less_than_an_output_step():
    node, inputs = float_layer(np.random.default_rng(0), GRUParameters, {}, 8, 3, steps=300)
    inputs[node.input_names.index("z_b")] += 6
    assert arithmetic_qsnr(node, *quantized(node, inputs, INPUT_TYPES["int8"])) > 40


def test_a_layer_that_blows_up_has_no_integer_form():
    node, inputs = float_layer(np.random.default_rng(0), RNNParameters, {"activation": "none"}, 8, 3, steps=30, gain=5)
    assert quantized(node, inputs, INPUT_TYPES["int16"]) is None


def test_the_tanh_table_is_within_eight_steps():
    values = np.arange(-9 * ONE, 9 * ONE)
    assert np.abs(tanh(values) - np.tanh(values / ONE) * ONE).max() < 8


def add_layer(G, node, values):
    G.rename(G.add_node(node), f"layer_{len(G)}")
    for name, index, value, qtype in zip(
        node.input_names, node.input_indexes(len(values)), values, node.in_qs, strict=True
    ):
        is_state = name in node.STATE_PARAMETERS and not node.restarts
        if name == "input":
            source = G.add_input(Dim.unnamed(value.shape), qtype=qtype)
        else:
            source = G.add_constant(name=name, value=value, qtype=qtype, is_mutated=is_state)
        G.connect((source, 0), node, index)
    for output in range(len(node.out_dims)):
        G.connect((node, output), G.add_output())


def random_network(seed, cases):
    rng, G, samples = np.random.default_rng(seed), NNGraph(), []
    for (kind, attributes), dtype in cases:
        sizes = rng.integers([3, 1, 1, 1], [22, 14, 5, 3]).tolist()
        node, values = float_layer(
            rng, kind, attributes, *sizes, gain=1 if dtype == "float32" else rng.choice([1, 1, 30])
        )
        if dtype != "float32":
            node, values = quantized(node, values, INPUT_TYPES[dtype]) or (node, values)
        add_layer(G, node, values)
        qtype = node.in_qs[0]
        samples.append(qtype.quantize(rng.normal(0, 1.5, (3, *values[0].shape))))
    G.add_dimensions()
    return G, samples


def check_against_numpy(G, samples, seed):
    check_graph(G, samples, run_samples(G, samples, {}), seed, keep_state=True)


def test_compiled_code_equals_numpy():
    cases = [(LAYERS[index], "int8") for index in (2, 3, 4, 11)]
    cases += [(LAYERS[index], "int16") for index in (1, 6, 7, 8, 9)]
    cases += [(LAYERS[index], "float32") for index in (3, 4)]
    cases += [((GRUParameters, {"activation_zr": "tanh", "activation": "sign_bit"}), "int16")]
    check_against_numpy(*random_network(4, cases), 4)


def test_the_products_of_long_inputs_are_made_for_all_steps_at_once():
    rng, G, samples = np.random.default_rng(0), NNGraph(), []
    for index, units in ((2, 203), (3, 69), (4, 70), (8, 66)):
        node, values = quantized(*float_layer(rng, *LAYERS[index], units, 321, steps=5), INPUT_TYPES["int8"])
        add_layer(G, node, values)
        samples.append(values[0][np.newaxis])
    G.add_dimensions()
    plan = plan_graph(G, Options(DEFAULT_TARGET.name))
    assert sum(isinstance(kernel, InputProducts) for kernel in set(kernels_of(plan))) == 4
    assert_close(run_plan(plan, "model", samples).outputs, run_samples(G, samples, {}))


@pytest.mark.parametrize(("kind", "attributes"), [LAYERS[3], lstm(), LAYERS[9]])
def test_an_integer_node_gives_back_its_biases_and_ranges(kind, attributes):
    node, inputs = float_layer(np.random.default_rng(0), kind, attributes, 8, 3)
    new, values = quantized(node, inputs, INPUT_TYPES["int8"])
    scales, ranges = bias_scales(new), implied_ranges(new)
    assert len(scales) == sum(name.endswith("_b") for name in node.input_names)
    for position, scale in scales.items():
        np.testing.assert_allclose(values[position] * scale, inputs[position], atol=1e-4)
    for name, seen in trace(node, inputs).inner.items():
        assert 0.99 < ranges[name][1] / np.abs(seen).max() < 2.1


def test_a_layer_that_restarts_counts_its_work_once():
    G, _ = random_network(0, [(LAYERS[3], "int8")])
    assert sum(step.macs for step in plan_graph(G, Options(DEFAULT_TARGET.name)).steps) == G.total_ops
