"""MediaPipe's transposed convolution, against XNNPACK, which LiteRT's default interpreter runs it with."""

import struct

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter

from tests.graph.ops.support import assert_close
from tests.graph.ops.test_control_flow import refusal
from tests.graph.ops.test_recurrent import run_in_numpy
from tests.models.builder import ModelBuilder, Tensor, constant

SAME, VALID = 1, 2
IMAGE = (1, 4, 5, 3)


def model_of(options, kernel=(2, 2), size=(8, 10)):
    b = ModelBuilder()
    weights, bias = (constant(b.rng.normal(size=shape), "float32") for shape in ((2, *kernel, 3), 2))
    inputs, output = [b.input(IMAGE, "float32"), weights, bias], Tensor((1, *size, 2), "float32")
    packed = struct.pack(f"<{len(options)}i", *options)
    return b.build(b.add("Convolution2DTransposeBias", inputs, [output], custom_options=packed))


@pytest.mark.parametrize(
    ("options", "kernel", "size"),
    [((SAME, 2, 2), (2, 2), (8, 10)), ((SAME, 3, 2), (3, 5), (8, 15)), ((VALID, 1, 2), (3, 2), (9, 6))],
)
def test_the_transposed_convolution_equals_litert(options, kernel, size):
    model, x = model_of(options, kernel, size), np.random.default_rng(0).normal(size=IMAGE).astype(np.float32)
    interpreter = Interpreter(model_content=model)
    interpreter.allocate_tensors()
    interpreter.set_tensor(interpreter.get_input_details()[0]["index"], x)
    interpreter.invoke()
    expected = interpreter.get_tensor(interpreter.get_output_details()[0]["index"])
    assert_close(run_in_numpy(model, [x[np.newaxis]]), [expected[np.newaxis]])


@pytest.mark.parametrize("options", [(SAME,), (0, 2, 2), (SAME, 2, -1), (SAME, 2, 2, 1)])
def test_other_options_are_refused(options):
    assert "options" in refusal(model_of(options))
