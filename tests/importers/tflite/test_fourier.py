"""TFLite's Fourier transforms, complex tensors and audio operators give what LiteRT gives."""

import numpy as np
import pytest
from flatbuffers import flexbuffers

from nntool.errors import NNToolError
from tests.compiling import graph_of
from tests.exporters.support import check_round_trip, opcodes
from tests.graph.helpers import run_samples
from tests.graph.ops.support import assert_close
from tests.models import litert
from tests.models.builder import ModelBuilder, Tensor, constant


def noise(b):
    return [b.rng.uniform(-1, 1, (2, *x.shape)).astype("f4") for x in b.inputs]


def rfft(b, shape, lengths):
    return b.op("RFFT2D", [b.input(shape, "float32"), lengths], "complex64")


def parts(b, z):
    return [b.op(opcode, [z], "float32") for opcode in ("REAL", "IMAG")]


def custom(b, name, inputs, **options):
    return b.add(name, inputs, [Tensor((), "float32")], custom_options=bytes(flexbuffers.Dumps(options)))[0]


def test_transforms_and_operators_on_complex_tensors():
    b = ModelBuilder()
    ends = [*parts(b, rfft(b, (2, 5, 20), [4, 16])), *parts(b, rfft(b, (3, 6), [4, 8]))]  # cut, and filled up
    z = b.op("RESHAPE", [rfft(b, (3, 1, 32), [1, 32]), [3, 17]])
    turns = constant(np.exp(1j * np.arange(17)), "complex64")
    gains = b.op("CAST", [b.input((3, 17), "float32")], "complex64")
    ends += parts(b, b.op("MUL", [b.op("MUL", [z, turns]), gains]))
    ends += [b.op("COMPLEX_ABS", [z], "float32"), b.op("CAST", [z], "float32")]
    model, inputs = b.build(ends), noise(b)
    assert_close(run_samples(graph_of(model), inputs), litert.run_samples(model, inputs))
    assert "RFFT2D" in opcodes(check_round_trip(model, inputs))


def audio_operators(b, channels, length, is_squared, **mfcc):
    x = b.input((400, channels), "float32")
    x = custom(b, "AudioSpectrogram", [x], window_size=length, stride=50, magnitude_squared=is_squared)
    return custom(b, "Mfcc", [x, constant([8000])], **mfcc) if mfcc else x


MFCC = {
    "lower_frequency_limit": 130.7,
    "upper_frequency_limit": 3700.0,
    "filterbank_channel_count": 12,
    "dct_coefficient_count": 5,
}


def test_audio_spectrogram_and_mfcc_become_spectrograms():
    b = ModelBuilder()
    cases = audio_operators(b, 2, 100, False), audio_operators(b, 1, 64, True), audio_operators(b, 1, 120, True, **MFCC)
    model, inputs = b.build(list(cases)), noise(b)
    names = [node.op_name for node in graph_of(model).steps()]
    assert (names.count("spectrogram"), names.count("fft"), names.count("log")) == (3, 0, 0)
    assert_close(run_samples(graph_of(model), inputs), litert.run_samples(model, inputs))
    check_round_trip(model, inputs)


def test_the_dct_of_tf_signal_is_a_dense_layer():
    """The converter writes its slice of complex bins as a Flex operator, which LiteRT lacks."""
    b = ModelBuilder()
    z = b.op("RESHAPE", [rfft(b, (3, 1, 10), [1, 20]), [3, 11]])
    masks = b"*\x0e\n\x08end_mask\x12\x02\x18\x01*\x10\n\nbegin_mask\x12\x02\x18\x03"
    bounds = [1, 1], [0, 10], [1, 1]
    (z,) = b.add("FlexStridedSlice", [z, *bounds], [Tensor((3, 10), "complex64")], custom_options=masks)
    z = b.op("MUL", [z, constant(2 * np.exp(-1j * np.pi * np.arange(10) / 20), "complex64")])
    G, (x,) = graph_of(b.build([b.op("REAL", [z], "float32")])), noise(b)
    assert {node.op_name for node in G.steps() if node.is_operator} <= {"linear", "reshape"}
    cosines = 2 * np.cos(np.outer(np.arange(10) + 0.5, np.arange(10)) * np.pi / 10)
    assert_close(run_samples(G, [x]), [(x[:, :, 0] @ cosines).astype("f4")])


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda b: rfft(b, (1, 8), [1, 8]), "complex64"),
        (lambda b: b.op("REAL", [b.op("EXP", [rfft(b, (1, 8), [1, 8])])], "float32"), "complex64"),
        (lambda b: b.op("REAL", [b.input((4,), "float32")]), "should be complex64"),
        (lambda b: parts(b, rfft(b, (1, 8), [1, 2**20]))[0], "length must be 1 to 65,536"),
        (lambda b: audio_operators(b, 1, 500, True), "400 samples do not make frames of 500"),
        (lambda b: custom(b, "AudioSpectrogram", [b.input((9, 1), "float32")], stride=1), "window_size"),
        (lambda b: audio_operators(b, 1, 64, True, **MFCC | {"upper_frequency_limit": 5000}), "half the sample rate"),
    ],
)
def test_refusals_name_the_cause(make, cause):
    b = ModelBuilder()
    with pytest.raises(NNToolError, match=cause):
        graph_of(b.build([make(b)]))
