"""The rounding of weights to fewer than 8 bits."""

import numpy as np
import pytest

from nntool.quantization.rounding import Moments, round_summed, round_weights
from tests.models import recurrent_layers
from tests.models.builder import ModelBuilder
from tests.quantization.support import PLAIN, load, qsnrs, quantized, smooth_images, uneven_network

METHODS = PLAIN | {"compensate_rounding": True, "bias_correction": True}


def moments_of(rows):
    moments = Moments(1, rows.shape[1])
    moments.add(rows[np.newaxis])
    return moments


def rounded(weights, rows, bits):
    options = {"compensates": True, "corrects_bias": True, "per_channel": True, "bits": bits}
    return round_weights(weights, None, moments_of(rows), np.ones((1, rows.shape[1])), **options)


def filters(seed):
    return uneven_network(), smooth_images(seed, 12)


def sequences(seed):
    b = ModelBuilder(0)
    x = recurrent_layers.sequence(b, 8, 1, 8)
    model = b.build([recurrent_layers.lstm(b, recurrent_layers.float_lstm_inputs(b, x, 8, False))[0]])
    steps = np.random.default_rng(seed).normal(0, 0.3, (12, 1, 8, 8))
    return model, [(steps.cumsum(axis=3) + 1).astype("f4")]


@pytest.mark.parametrize("case", [filters, sequences])
def test_samples_make_coarse_weights_better_than_the_nearest(case, tmp_path):
    (model, samples), (_, unseen) = case(1), case(2)
    F = load(model)
    tuned, direct = quantized(F, samples, **METHODS), quantized(F, samples, weight_bits=4, **METHODS)
    nearest = type(F).load_graph(tuned.write_graph_state(tmp_path / "state.json"))
    for G in (tuned, nearest):
        G.quantize(graph_options={"weight_bits": 4})
    assert min(qsnrs(F, G, unseen)[0] for G in (tuned, direct)) > qsnrs(F, nearest, unseen)[0] + 3


@pytest.mark.parametrize("bits", [2, 4])
def test_weights_that_were_trained_for_the_bits_stay_as_they_are(bits):
    rng, half = np.random.default_rng(0), 2 ** (bits - 1)
    steps = rng.integers(-half, half, (6, 64))
    steps[0], steps[1] = 0, np.maximum(steps[1], 1 - half)
    weights = (steps * rng.uniform(0.1, 1, (6, 1))).astype("f4")
    found = rounded(weights, rng.normal(size=(200, 64)), bits)
    np.testing.assert_array_equal(found.stored, steps)
    np.testing.assert_allclose(found.qtype.dequantize(found.stored), weights, rtol=1e-5)


def test_a_gates_second_matrix_makes_up_for_the_first():
    rng = np.random.default_rng(0)
    inputs = rng.normal(size=(2000, 8))
    states = inputs @ rng.normal(size=(8, 24)) + rng.normal(1, 0.1, (2000, 24))
    first, second = rng.normal(size=(16, 8)), rng.normal(0, 0.05, (16, 24))

    def noise(*found):
        parts = zip(found, (first, second), (inputs, states), strict=True)
        return np.square(sum(x @ (w.qtype.dequantize(w.stored) - exact).T + w.bias for w, exact, x in parts)).mean()

    both = moments_of(np.hstack([inputs, states]))
    together = round_summed(first, second, both, corrects_bias=True, per_channel=True, bits=4)
    assert noise(*together) < noise(rounded(first, inputs, 4), rounded(second, states, 4)) / 4
