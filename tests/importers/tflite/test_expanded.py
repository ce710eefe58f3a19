"""The operators that become several nodes, and the types that only TFLite Micro runs."""

import itertools

import numpy as np
import pytest

from tests.graph.ops.support import assert_close, check_model
from tests.graph.ops.test_control_flow import refusal
from tests.graph.ops.test_recurrent import run_in_numpy
from tests.models import litert
from tests.models.builder import ModelBuilder, Tensor, constant
from tests.models.signal import run_micro
from tests.quantization.support import load, qsnrs, quantized

DIRECTIONS = [{"exclusive": a, "reverse": b} for a, b in itertools.product([False, True], repeat=2)]


def float_layers(b):
    x = b.input([1, 5, 6, 7], "float32")
    outputs = [b.op("CUMSUM", [x, axis], **way) for axis, way in zip((-1, 1, 0, 2), DIRECTIONS, strict=True)]
    for options in ({"padding": "SAME", "activation": "RELU_N1_TO_1"}, {"padding": "VALID", "stride": (2, 3)}):
        outputs += b.add("L2_POOL_2D", [x], [Tensor((), "float32")], table="Pool2D", window=(3, 2), **options)
    return x, outputs


def test_float_and_plain_integers_equal_litert():
    b = ModelBuilder()
    x, outputs = float_layers(b)
    indices = b.input([2, 3], "int32", None)
    long_indices = b.op("CAST", [indices], "int64")
    outputs += [b.op("CUMSUM", [indices, 1]), b.op("CUMSUM", [long_indices, 0], exclusive=True)]
    for axis, dtype, scale in [(-1, "float32", None), (0, "int8", 0.1), (1, "int32", None), (2, "uint8", 0.1)]:
        values = (constant(value, dtype, scale and scale * (1 + value)) for value in (9, 2))
        outputs.append(b.op("ONE_HOT", [long_indices if axis else indices, 4, *values], dtype, scale, axis=axis))
    corner = b.op("SLICE", [b.op("RESHAPE", [indices, [6]]), [0], [4]])
    outputs.append(b.op("DYNAMIC_UPDATE_SLICE", [x, b.op("SLICE", [outputs[0], [0] * 4, [1, 1, 3, 7]]), corner]))
    inputs = [b.rng.normal(size=(4, 1, 5, 6, 7)).astype(np.float32), b.rng.integers(-2, 6, (4, 2, 3), np.int32)]
    model = b.build(outputs)
    assert_close(run_in_numpy(model, inputs), litert.run_samples(model, inputs))


def test_types_that_litert_lacks_equal_tflite_micro():
    b, outputs, shape = ModelBuilder(), [], (2, 9)
    for way, (scale, zero_point) in zip(DIRECTIONS, [(0.1, 0), (0.37, -128), (0.05, 7), (0.8, 127)], strict=True):
        x = b.input(shape, "int8", 0.05, 0)
        outputs += b.add("CUMSUM", [x, 1], [Tensor(shape, "int8", scale, -zero_point // 2)], **way)
    terms = [b.input(shape, "int8", 0.05, 0) for _ in range(3)]
    outputs += b.add("ADD_N", terms, [Tensor(shape, "int8", 0.1, 4)])
    outputs += b.add("ZEROS_LIKE", terms[:1], [Tensor(shape, "int8", 0.05, 0)])
    wide = [b.input(shape, "int16", scale) for scale in (0.001, 0.0007)]
    outputs += b.add("SQUARED_DIFFERENCE", wide, [Tensor(shape, "int16", 0.03)])
    weights, bias = (
        constant(b.rng.integers(-127, 128, (2, 2, 2, 3)), "int8", 0.01),
        constant([-900, 700], "int16", 1e-5),
    )
    image = b.input((1, 2, 2, 3), "int16", 0.001)
    outputs += b.add("TRANSPOSE_CONV", [[1, 2, 2, 2], weights, image, bias], [Tensor((1, 2, 2, 2), "int16", 0.004)])
    limits = [np.iinfo(x.dtype) for x in b.inputs]
    inputs = [b.rng.integers(i.min, i.max + 1, (20, *x.shape), x.dtype) for x, i in zip(b.inputs, limits, strict=True)]
    for number, (x, limit) in enumerate(zip(inputs, limits, strict=True)):
        x[0], x[1], x[2] = limit.min, limit.max, limit.max if number % 2 else limit.min
    model = b.build(outputs)
    check_model(model, inputs, seed=1, expected=run_micro(model, inputs, len(outputs)))


@pytest.mark.parametrize("radius", [0, 2, 100])
def test_local_response_normalization_follows_its_definition(radius):
    b = ModelBuilder()
    y = b.op(
        "LOCAL_RESPONSE_NORMALIZATION", [b.input([1, 2, 3, 7], "float32")], radius=radius, bias=2, alpha=0.3, beta=0.75
    )
    x = b.rng.normal(size=(2, 1, 2, 3, 7)).astype(np.float32)
    is_near = np.abs(np.arange(7) - np.arange(7)[:, np.newaxis]) <= radius
    assert_close(run_in_numpy(b.build([y]), [x]), [x / (2 + 0.3 * x**2 @ is_near) ** 0.75])


def test_int8_sums_start_from_real_zero():
    b, shape = ModelBuilder(), (1, 4)
    x = b.input(shape, "int8", 0.5, -9)
    operators = {"CUMSUM": [x, 1], "ADD_N": [x, x, x], "ZEROS_LIKE": [x]}
    outputs = [b.add(name, inputs, [Tensor(shape, "int8", 0.5, 4)])[0] for name, inputs in operators.items()]
    steps = np.array([[[1, -2, 30, 0]]], np.int8)
    expected = [steps.cumsum(-1), 3 * steps, 0 * steps]
    np.testing.assert_array_equal(np.subtract(run_in_numpy(b.build(outputs), [steps - 9]), 4), expected)


def test_float_layers_quantize():
    b = ModelBuilder()
    x, outputs = float_layers(b)
    outputs[2] = b.op("LOCAL_RESPONSE_NORMALIZATION", [x], radius=2, bias=1, alpha=0.1, beta=0.5)
    F, inputs = load(b.build(outputs)), [b.rng.normal(size=(3, 1, 5, 6, 7)).astype(np.float32)]
    assert min(qsnrs(F, quantized(F, inputs), inputs)) > 25


def test_other_types_are_refused():
    b = ModelBuilder()
    x = b.input([1, 4, 4, 2], "int16")
    assert "CUMSUM: input and output must both be float32 or int8" in refusal(b.build([b.op("CUMSUM", [x, 1])]))
