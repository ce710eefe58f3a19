"""`load_graph` on models that are not given by a path."""

import io
import tarfile
import zipfile

import numpy as np
import onnx
import pytest

from nntool import importers
from nntool.api import NNGraph, NNToolError
from nntool.state import document
from tests.importers.onnx.texts import parsed
from tests.support import BOOT, MODEL, litert_output, stored_pixels

X = np.float32([[-1, 2, 3]])
SUMS = [[0, 4, 6]]


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def model():
    return parsed("(float[1,3] x) => (y) { y = Add(x, w) }", w=np.float32([1, 2, 3]))


def result(given, **keywords):
    return NNGraph.load_graph(given, **keywords).run([X], on="python").outputs[0].tolist()


class Trickle(io.RawIOBase):
    """Gives a few bytes at a time, as a pipe may."""

    def __init__(self, content):
        self._file = io.BytesIO(content)

    def read(self, size):
        return self._file.read(min(size, 7))


def just_written(content):
    (file := io.BytesIO()).write(content)
    return file


def after_a_header(content):
    (file := io.BytesIO(b"header" + content)).read(6)
    return file


@pytest.mark.parametrize("form", [bytes, bytearray, memoryview, io.BytesIO, Trickle, just_written, after_a_header])
def test_every_form_of_bytes_is_read(model, form):
    assert result(form(model.SerializeToString())) == SUMS


def test_a_tflite_model_does_not_follow_its_buffer():
    G = NNGraph.load_graph(memoryview(buffer := bytearray(MODEL.read_bytes())))
    buffer[:] = bytes(len(buffer))
    np.testing.assert_array_equal(G.run(BOOT, on="python").outputs[0], litert_output(stored_pixels(BOOT)))


def test_a_proto_takes_shapes_and_is_left_as_it_is():
    model = parsed("(float[1,N] x, float[1] s) => (y) { y = Mul(x, s) }")
    before = model.SerializeToString()
    assert result(model, input_shapes={"x": (1, 3)}, input_values={"s": 2}) == [[-2, 4, 6]]
    assert model.SerializeToString() == before


def test_what_pytorch_exports_is_read():
    torch = pytest.importorskip("torch")
    from onnxscript import ir

    program = torch.onnx.ONNXProgram(ir.from_proto(parsed("(float[1,3] x) => (y) { y = Relu(x) }")), None)
    assert result(program) == [[0, 2, 3]]


def test_it_is_called_model_until_it_is_named_and_its_state_is_read_from_memory_too(model, tmp_path):
    G = NNGraph.load_graph(model)
    assert G.name == "model"
    G.name = "adder"
    assert G.write_graph_state().resolve() == tmp_path / "adder.json"
    state = (tmp_path / "adder.json").read_bytes()
    assert (NNGraph.load_graph(state).name, result(state)) == ("adder", SUMS)
    with pytest.raises(NNToolError, match="--signature is for a model's file"):
        NNGraph.load_graph(state, signature="a")


def test_an_open_file_has_the_name_and_folder_of_its_path(model, tmp_path):
    (folder := tmp_path / "models").mkdir()
    onnx.save(model, folder / "net.onnx", save_as_external_data=True, location="weights", size_threshold=0)
    with (folder / "net.onnx").open("rb") as file:
        assert result(file) == SUMS
        assert NNGraph.load_graph(file).write_graph_state() == folder / "net.json"


def test_external_data_is_never_taken_from_the_working_directory(model, tmp_path):
    onnx.save(model, "net.onnx", save_as_external_data=True, location="weights", size_threshold=0)
    with zipfile.ZipFile("a.zip", "w") as zipped, tarfile.open("a.tar", "w") as tarred:
        zipped.write("net.onnx")
        tarred.add("net.onnx")
    with zipfile.ZipFile("a.zip") as zipped, tarfile.open("a.tar") as tarred:
        for given in (model, model.SerializeToString(), zipped.open("net.onnx"), tarred.extractfile("net.onnx")):
            with pytest.raises(NNToolError, match=r"weights are in weights, .* no folder .* onnx\.load"):
                NNGraph.load_graph(given)
    assert result(onnx.load("net.onnx")) == SUMS


def closed():
    (file := io.BytesIO(b"x")).close()
    return file


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (b"", "the model in memory: the file is empty"),
        (io.BytesIO(), "the file is empty"),
        (b"PK\x03\x04 keras", "the model in memory: not a TFLite or ONNX model: it looks like a zip"),
        (io.StringIO("x"), "open as text"),
        (closed(), "cannot read the file, .* closed"),
        (None, "not a NoneType"),
        (onnx.GraphProto(), "not a GraphProto"),
    ],
    ids=range(7),
)
def test_what_is_no_model_is_refused(given, message):
    with pytest.raises(NNToolError, match=message):
        NNGraph.load_graph(given)


def test_the_limits_are_those_of_files(model, monkeypatch):
    monkeypatch.setattr(importers, "MAX_FILE_BYTES", 10)
    with pytest.raises(NNToolError, match=f"has {model.ByteSize()} bytes; the limit is 10"):
        NNGraph.load_graph(model)
    monkeypatch.setattr(document, "MAX_FILE_BYTES", 20)
    for given in (bytes(21), model, long := Trickle(bytes(10_000))):
        with pytest.raises(NNToolError, match="over 20 bytes"):
            NNGraph.load_graph(given)
    assert long._file.tell() == 21
