"""QUANTIZE and DEQUANTIZE with int32 on either side, as TFLite Micro's keyword benchmarks end."""

import numpy as np
import pytest

from nntool.errors import NNToolError
from nntool.exporters import export_tflite
from nntool.runners import run_plan
from tests.compiling import assert_same, graph_of, host_compiler, plan_of
from tests.exporters.support import check_round_trip
from tests.graph.helpers import run_samples
from tests.models.builder import ModelBuilder, Tensor, constant
from tests.models.signal import run_micro

OF_MICRO = [("int8", "int32"), ("int16", "int32"), ("int32", "int8"), ("int32", "int16")]
EXPORTED = [*OF_MICRO, ("uint8", "int32"), ("int32", "uint8")]
OWN = [("float32", "int32"), ("int32", "float32"), ("int32", "int32")]
# The scale and the zero point of the input, then of the output. Halving makes ties.
FORMS = [(1, 0, 2, 0), (2, 0, 1, 0), (0.37, 5, 0.011, 100), (1e-6, 9, 0.05, 3)]


def samples(dtype, rng):
    if dtype == "float32":
        return np.float32([[np.nan, np.inf, -np.inf, 2**32, -3e9, 2**31, *np.arange(-5, 5), *rng.normal(0, 99, 16)]])
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    spread = rng.integers(low, high, 20) >> rng.integers(0, 8 * np.dtype(dtype).itemsize, 20)
    return np.array([[low, high, *np.arange(10) - 5 * (low < 0), *spread]], dtype)


def conversions(pairs, forms=FORMS):
    b, rng, outputs = ModelBuilder(), np.random.default_rng(0), []
    for source, target in pairs:
        for scale, zero_point, *result in forms:
            opcode, result = ("DEQUANTIZE", []) if target == "float32" else ("QUANTIZE", result)
            outputs += b.add(opcode, [b.input([32], source, scale, zero_point)], [Tensor((32,), target, *result)])
    return b.build(outputs), [samples(each.dtype, rng) for each in b.inputs]


def test_results_are_tflite_micros():
    model, inputs = conversions(OF_MICRO)
    assert_same(run_samples(graph_of(model), inputs), run_micro(model, inputs, len(inputs)))


def test_floats_round_away_from_zero_and_saturate():
    model, inputs = conversions(OWN[:2], [(0.5, 7, 2, -3)])
    whole, real = run_samples(graph_of(model), inputs)
    assert whole[0, :9].tolist() == [-3, 2**31 - 1, -(2**31), 2**31 - 3, -1_500_000_003, 2**30 - 3, -6, -5, -5]
    assert real[0, :4].tolist() == [-(2**30), 2**30, -6, -5.5]


def test_kernels_equal_numpy():
    model, inputs = conversions([*EXPORTED, *OWN], FORMS[::2])
    G = graph_of(model)
    assert_same(run_plan(plan_of(G, "host"), "model", inputs, compiler=host_compiler()).outputs, run_samples(G, inputs))


def test_export_keeps_the_scale_of_int32_even_if_it_is_one():
    check_round_trip(*conversions(EXPORTED, FORMS[:3]))


@pytest.mark.parametrize("pair", OWN)
def test_export_names_what_litert_lacks(pair):
    with pytest.raises(NNToolError, match="LiteRT has no conversion from {} to {}".format(*pair)):
        export_tflite(graph_of(conversions([pair])[0]))


def test_an_int32_constant_is_dequantized_by_its_scales_and_never_without():
    def model(scale):
        b = ModelBuilder()
        bias = b.op("DEQUANTIZE", [constant([100_000, -3], "int32", scale)], "float32")
        return b.build([b.op("ADD", [b.input([2], "float32"), bias])])

    assert_same(run_samples(graph_of(model([0.5, 2])), [np.float32([[1, 1]])]), [np.float32([[50_001, -5]])])
    with pytest.raises(NNToolError, match="int32 tensors without a scale"):
        graph_of(model(None))
