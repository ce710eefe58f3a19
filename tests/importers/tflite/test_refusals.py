"""Files that cannot be used get a short message with the cause."""

import os

import numpy as np
import pytest

from nntool.errors import NNToolError
from nntool.graph.passes import optimize
from nntool.importers import MAX_FILE_BYTES, load_model
from nntool.importers.tflite import import_tflite
from nntool.importers.tflite.reader import MAX_OPERATORS
from tests.compiling import graph_of
from tests.models.builder import ModelBuilder, constant, pack, unpack
from tests.models.random_models import random_model


def refusal(content):
    with pytest.raises(NNToolError) as caught:
        graph_of(content)
    return str(caught.value)


def small_model():
    """Tensors: 0 input, 1 weights, 2 bias, 3 the convolution's output, 4 the model's."""
    b = ModelBuilder()
    return b.build([b.op("TANH", [b.conv(b.input([1, 4, 4, 2]), 3)])])


def test_everything_unsupported_is_listed_at_once():
    b = ModelBuilder()
    x = b.input([1, 4, 4, 2])
    y = b.conv(x, 3, activation="TANH")
    for _ in range(4):
        y = b.op("MATRIX_DIAG", [y])
    y = b.op("MAX_POOL_2D", [b.op("My\nOp", [y])], window=(2, 2))  # valid, though its input's shape is unknown
    wide = b.op("TANH", [y], "int16")
    assert refusal(b.build([b.op("SEGMENT_SUM", [wide, wide], "int8")])).splitlines()[1:-1] == [
        "  CONV_2D: the fused activation TANH is not supported, in CONV_2D_0_0",
        "  MATRIX_DIAG: the operator is not supported, in MATRIX_DIAG_0_1, MATRIX_DIAG_0_2 and 2 more",
        "  CUSTOM: the operator 'My\\nOp' is not supported, in CUSTOM_0_5",
        "  TANH: tensors must be all float32, all int8 or all int16 (found int8 and int16), in TANH_0_7",
        "  SEGMENT_SUM: the operator is not supported, in SEGMENT_SUM_0_8",
    ]


def weights(shape, **quantization):
    return constant(np.ones(shape), "int8", **{"scale": 0.1, **quantization})


@pytest.mark.parametrize(
    ("layer", "cause"),
    [
        (lambda b, x: b.op("RELU", [b.input([4], "int32")]), "found int32"),
        (lambda b, x: b.input([4], "float64"), "found float64"),
        (lambda b, x: b.input([4], "string"), "type string"),
        (lambda b, x: b.op("FULLY_CONNECTED", [x, constant(np.ones((3, 2)), "float32")]), "float32 weights"),
        (lambda b, x: b.op("FULLY_CONNECTED", [x, b.input([3, 2], "float32")]), "float32 weights"),
        (lambda b, x: b.op("FULLY_CONNECTED", [x, weights((3, 2), zero_point=4)]), "must have zero point 0"),
        (lambda b, x: b.op("FULLY_CONNECTED", [x, weights((3, 2), scale=[1, 2], axis=1)]), "another axis"),
        (lambda b, x: b.op("FULLY_CONNECTED", [x, weights((3, 5))]), "does not make rows of 5"),
        (lambda b, x: b.op("FULLY_CONNECTED", [x, weights((3, 2)), [1, 2]]), "3 output channels have 2 biases"),
        (lambda b, x: b.dense(x, 3, weights_format=1), "shuffled"),
        (lambda b, x: b.op("CONV_2D", [x, weights((3, 1, 1, 5))]), "do not fit 2 channels"),
        (lambda b, x: b.op("CONV_2D", [x]), "input 1 is missing"),
        (lambda b, x: b.conv(x, 3, kernel=(5, 1), padding="VALID"), "larger than its 4x4 input"),
        (lambda b, x: b.conv(x, 3, stride=(0, 1)), "found stride 0x1"),
        (lambda b, x: b.conv(x, 3, dilation=(9000, 9000)), "past the limit"),
        (lambda b, x: b.conv(x, 3, scale=1e-20), "below 2^30"),
        (lambda b, x: b.op("MAX_POOL_2D", [x], window=(0, 2)), "spans 0x2"),
        (lambda b, x: b.op("MAX_POOL_2D", [b.input([4, 4])], window=(2, 2)), "4 axes"),
        (lambda b, x: b.op("ADD", [x, b.input([3])]), "do not broadcast"),
        (lambda b, x: b.op("ADD", [x, x], scale=1e-9), "above 2^-19"),
        (lambda b, x: b.op("MEAN", [x, [4]]), "no axis 4"),
        (lambda b, x: b.op("PAD", [x, [[0, 0], [-1, 0], [0, 0], [0, 0]]]), "negative"),
        (lambda b, x: b.op("PAD", [x, [[2**30, 0]] * 4]), "past the limit"),
        (lambda b, x: b.op("PAD", [weights((1, 1)), [[0, 4000]] * 2]), "work on constants alone"),
        (lambda b, x: b.op("CONCATENATION", [x, x], scale=1), "output's scale"),
        (lambda b, x: b.op("CONCATENATION", [x, x], axis=4), "cannot be joined"),
        (lambda b, x: b.op("RESHAPE", [x, [5, -1]]), "cannot be reshaped"),
        (lambda b, x: b.op("RESHAPE", [x, [-4, -8]]), "no elements"),
        (lambda b, x: b.op("SQUEEZE", [x], squeeze_dims=[1]), "not all of size 1"),
        (lambda b, x: b.op("SOFTMAX", [x], zero_point=0), "zero point -128"),
        (lambda b, x: b.op("SOFTMAX", [x], beta=float("nan")), "beta nan"),
        (lambda b, x: b.op("ethos-u", [x]), "Vela"),
    ],
)
def test_an_invalid_or_unsupported_layer(layer, cause):
    b = ModelBuilder()
    assert cause in refusal(b.build([layer(b, b.input([1, 4, 4, 2]))]))


@pytest.mark.parametrize(
    ("part", "field", "value", "cause"),
    [
        (lambda g: g, "outputs", [], "no outputs"),
        (lambda g: g, "inputs", [99], "names tensor 99"),
        (lambda g: g, "inputs", [0, 0], "already has a value"),
        (lambda g: g.operators[0], "inputs", [-2, 1, 2], "names tensor -2"),
        (lambda g: g.operators[0], "inputs", [4, 1, 2], "cycle"),
        (lambda g: g.operators[1], "outputs", [3], "already has a value"),
        (lambda g: g.operators[0], "outputs", [1], "already has a value"),
        (lambda g: g.operators[1], "outputs", [], "0 outputs"),
        (lambda g: g.operators[0], "opcodeIndex", 7, "names code 7"),
        (lambda g: g.tensors[1], "buffer", 50, "names buffer 50"),
        (lambda g: g.tensors[1], "shape", [3, 9, 9, 2], "needs 486"),
        (lambda g: g.tensors[0], "shape", [1, 2**30, 2**30, 2], "past the limit"),
        (lambda g: g.tensors[0], "shape", [1, 0, 4, 2], "no elements"),
        (lambda g: g.tensors[0], "shape", [1] * 7, "the limit is 6"),
        (lambda g: g.tensors[0], "quantization", None, "without a scale"),
        (lambda g: g.tensors[3].quantization, "scale", [0.0], "has scale 0"),
        (lambda g: g.tensors[1].quantization, "scale", [1, np.nan, 1], "has scale nan"),
        (lambda g: g.tensors[1].quantization, "quantizedDimension", 3, "not the size of its axis 3"),
        (lambda g: g.tensors[0].quantization, "zeroPoint", [200], "zero point 200"),
    ],
)
def test_a_damaged_field(part, field, value, cause):
    model = unpack(small_model())
    setattr(part(model.subgraphs[0]), field, value)
    assert cause in refusal(pack(model))


def test_too_many_operators():
    model = unpack(small_model())
    model.subgraphs[0].operators = model.subgraphs[0].operators[1:] * (MAX_OPERATORS + 1)
    assert "5,001 operators; the limit is 5,000" in refusal(pack(model))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "the file is empty"),
        (b"abc", "not a TFLite or ONNX model"),
        (b"PK\x03\x04....", "zip archive"),
        (b"\x89HDF\r\n\x1a\n", "Keras"),
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        (b"\n\n<!DOCTYPE html>", "web page"),
        (small_model()[:200], "cut short"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_of_another_kind(tmp_path, content, cause):
    path = tmp_path / "model.tflite"
    path.write_bytes(content)
    with pytest.raises(NNToolError, match=f"model.tflite: .*{cause}"):
        load_model(path)


def test_a_file_that_cannot_be_read(tmp_path):
    with pytest.raises(NNToolError, match="No such file"):
        load_model(tmp_path / "absent.tflite")
    with pytest.raises(NNToolError, match="this is a folder"):
        load_model(tmp_path)
    (tmp_path / "huge").touch()
    os.truncate(tmp_path / "huge", MAX_FILE_BYTES + 1)
    with pytest.raises(NNToolError, match="the limit is"):
        load_model(tmp_path / "huge")


def test_every_truncation_is_refused():
    model = small_model()
    for length in range(8, len(model) - 16, 7):  # the last bytes are padding and a name
        assert "damaged" in refusal(model[:length])


def mutated(model, rng):
    """A few aligned words or bytes replaced, by values that are likely to matter."""
    words = np.frombuffer(model, np.int32).copy()
    for index in rng.integers(2, len(words), rng.integers(1, 4)):
        if rng.random() < 0.3:
            words[index : index + 1].view(np.uint8)[rng.integers(4)] = rng.integers(256)
        else:
            words[index] = rng.choice([0, 1, -1, 2, 3, 4, 9, 300, 2**31 - 1, -(2**31), words[index] ^ 4])
    return words.tobytes()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(12))
def test_mutations_are_imported_or_refused(seed):
    model, rng = random_model(seed), np.random.default_rng(seed)
    refusals = []
    for _ in range(60):
        try:
            graph = import_tflite(mutated(model, rng))
        except NNToolError as error:
            refusals.append(str(error))
        else:
            optimize(graph)
    assert 0 < max(map(len, refusals)) < 1000
