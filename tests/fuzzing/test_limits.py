"""Each limit refuses what is past it, and docs/limits.md states them."""

import json
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import pytest

from nntool import importers
from nntool.api import NNGraph
from nntool.errors import NNToolError
from nntool.graph import checks, parameters
from nntool.graph.ops import window
from nntool.importers.onnx import reader as onnx_reader
from nntool.importers.onnx import tensors as onnx_tensors
from nntool.importers.tflite import assembly, compression, importer, reader
from nntool.importers.tflite.converters import tensor_lists
from nntool.kernels import lowering
from nntool.state import arrays, codecs, document, graphs
from nntool.targets import TARGETS
from nntool.tiler import planner
from tests.fuzzing.absurd import CASES
from tests.importers.onnx.texts import parsed
from tests.models.builder import ModelBuilder, constant

STATED = {
    "Any network": {
        "Axes": parameters.MAX_RANK,
        "Elements": parameters.MAX_ELEMENTS,
        "Side": window.MAX_WINDOW,
        "Operators": checks.MAX_OPERATORS,
        "Inputs": checks.MAX_EDGES,
        "Bytes of constants, once": checks.MAX_CONSTANT_BYTES,
        "Bytes that": checks.MAX_TRAFFIC_BYTES,
        "Multiply": checks.MAX_MACS,
        "Values": checks.MAX_CONSTANT_WORK,
        "Kernels": lowering.MAX_TASKS,
        "Tiles": planner.MAX_TILES,
        "Bytes of tensors": planner.MAX_ARENA_BYTES,
    },
    "TFLite files": {
        "Bytes": importers.MAX_FILE_BYTES,
        "Operators": reader.MAX_OPERATORS,
        "Operators in all steps": importer.MAX_UNROLLED_OPERATORS,
        "Depth": importer.MAX_NESTING,
        "Items": tensor_lists.MAX_LENGTH,
        "Bytes of decompressed": checks.MAX_CONSTANT_BYTES,
        "Bits": compression.MAX_HUFFMAN_BITS,
        "Tensors": reader.MAX_TENSORS,
        "Signatures": reader.MAX_SIGNATURES,
        "Scales": reader.MAX_SCALES,
        "Inputs": reader.MAX_OPERANDS,
        "Results": assembly.MAX_CONSTANT_WORK,
    },
    "ONNX files": {
        "Bytes in": importers.MAX_FILE_BYTES,
        "Bytes of external": onnx_tensors.MAX_EXTERNAL_BYTES,
        "Nodes": onnx_reader.MAX_NODES,
        "Depth": onnx_reader.MAX_NESTING,
        "Inputs": onnx_reader.MAX_OPERANDS,
        "Fields": onnx_reader.MAX_FIELDS,
        "Integers": onnx_reader.MAX_LISTED_INTEGERS,
    },
    "States": {
        "Bytes in": document.MAX_FILE_BYTES,
        "Bytes besides": document.MAX_TEXT_BYTES,
        "Bytes of all arrays": arrays.MAX_ARRAY_BYTES,
        "Values": document.MAX_VALUES,
        "Nodes": graphs.MAX_NODES,
        "Items": codecs.MAX_TUPLE,
    },
}


@pytest.mark.parametrize("title", STATED)
def test_the_page_states_the_limits(title):
    section = (Path(__file__).parents[2] / "docs" / "limits.md").read_text().split(f"## {title}\n")[1].split("## ")[0]
    rows = re.findall(r"^\| (.*) \| ([\d,]+) \|$", section, re.MULTILINE)
    for (text, number), (start, limit) in zip(rows, STATED[title].items(), strict=True):
        assert (text[: len(start)], number) == (start, f"{limit:,}")


def refusal(path, content, **options):
    path.write_bytes(content)
    with pytest.raises(NNToolError) as caught:
        NNGraph.load_graph(path).compile(path.parent / "project", **options)
    assert not (path.parent / "project").exists()
    return str(caught.value)


@pytest.mark.parametrize(
    ("case", "cause"),
    [
        ("huge_kernel.tflite", "multiply-accumulates in a run"),
        ("many_transposed_convolutions.tflite", "10,000 operators"),
        ("many_dense_twins.tflite", "bytes of constants"),
        ("many_readers_of_one_weight.tflite", "bytes read and written"),
    ],
)
def test_a_small_file_that_asks_for_too_much(case, cause, tmp_path):
    assert cause in refusal(tmp_path / case, CASES[case]())


def small_tflite():
    b = ModelBuilder()
    x = b.conv(b.input([1, 12, 12, 4]), 8)
    return b.build([b.op("CONCATENATION", [x, b.op("TANH", [x], scale=x.scale, zero_point=0), x], axis=3)])


def unread_dequantize():
    b = ModelBuilder()
    b.op("DEQUANTIZE", [constant(np.ones(100), "int8", 0.1)], "float32")
    return b.build([b.input([1])])


def small_onnx():
    model = parsed("(float[50] x) => (y) { t = Sin(x) u = Add(t, w) y = Reshape(u, s) }", w=np.ones(50, "f"))
    model.graph.initializer.append(onnx.helper.make_tensor("s", onnx.TensorProto.INT64, [3], [1, -1, 1]))
    return model.SerializeToString()


def small_state():
    return CASES["much_work_on_constants.json"](count=3, elements=10)


@pytest.mark.parametrize(
    ("make", "module", "limits", "cause"),
    [
        (small_tflite, checks, {"MAX_EDGES": 5}, "CONCATENATION_0_2: .* 5 inputs of operators"),
        (small_tflite, reader, {"MAX_EDGES": 9}, "10 inputs and outputs of operators"),
        (small_tflite, reader, {"MAX_SCALES": 16}, "20 scales"),
        (small_tflite, lowering, {"MAX_TASKS": 3}, "3 kernels"),
        (small_tflite, planner, {"MAX_TILES": 1}, "the limit is 1: make the layer smaller"),
        (small_tflite, planner, {"MAX_ARENA_BYTES": 1000}, "bytes of tensors at once; the limit is 1,000"),
        (small_tflite, checks, {"MAX_CONSTANT_BYTES": 400}, "^CONV_2D_0_0 .*400 bytes of constants"),
        (unread_dequantize, checks, {"MAX_CONSTANT_BYTES": 399}, "DEQUANTIZE_0_0: .* 399 bytes of constants"),
        (small_onnx, checks, {"MAX_OPERATORS": 1}, "model: Add_1: .* 1 operators"),
        (small_onnx, checks, {"MAX_CONSTANT_BYTES": 199}, "model: .* 199 bytes of constants"),
        (small_onnx, onnx_reader, {"MAX_FIELDS": 20}, "20 fields"),
        (small_onnx, onnx_reader, {"MAX_FIELDS": 100, "MAX_LISTED_INTEGERS": 2}, "2 listed integers"),
        (small_state, checks, {"MAX_CONSTANT_WORK": 29}, "n3: .* 29 values of work on constants"),
        (small_state, checks, {"MAX_OPERATORS": 2}, "^model: .* 2 operators"),
        (small_state, graphs, {"MAX_EDGES": 3}, "4 inputs of nodes"),
        (small_state, document, {"MAX_TEXT_BYTES": 100}, "100 bytes besides its arrays"),
    ],
)
def test_a_lowered_limit(make, module, limits, cause, tmp_path, monkeypatch):
    for name, value in limits.items():
        monkeypatch.setattr(module, name, value)
    assert re.search(cause, refusal(tmp_path / "model", make(), l1=1600))


def test_constants_past_the_flash(tmp_path):
    message = refusal(tmp_path / "model", small_tflite(), target=replace(TARGETS["gap8"], flash=100), l1=1600)
    assert "320 bytes of constants; the flash holds 100" in message


def test_too_many_tiles_name_a_budget_that_works(tmp_path, monkeypatch):
    monkeypatch.setattr(planner, "MAX_TILES", 10)
    message = refusal(tmp_path / "model", small_tflite(), l1=1600)
    (l1,) = re.search(r"in CONV_2D_0_0; the limit is 10: .*a budget that works is --l1 (\d+)$", message).groups()
    report = NNGraph.load_graph(tmp_path / "model").compile(tmp_path / "project", l1=int(l1))
    assert sum(layer.tiles for layer in report.layers) <= 10


def test_counting_fields_passes_a_sound_file_and_refuses_a_cut_one(tmp_path, monkeypatch):
    monkeypatch.setattr(onnx_reader, "MAX_FIELDS", 100)
    (tmp_path / "whole").write_bytes(content := small_onnx())
    assert NNGraph.load_graph(tmp_path / "whole").output_nodes()[0].out_dims[0].shape == [1, 50, 1]
    for length in range(201, len(content) - 20, 9):
        assert "cut short" in refusal(tmp_path / "cut", content[:length])


def test_arrays_do_not_count_as_a_states_text(tmp_path, monkeypatch):
    b = ModelBuilder()
    (tmp_path / "m.tflite").write_bytes(b.build([b.dense(b.input([1, 100]), 100)]))
    monkeypatch.setattr(document, "MAX_TEXT_BYTES", 4000)
    state = NNGraph.load_graph(tmp_path / "m.tflite").write_graph_state()
    assert state.stat().st_size > 10_000
    wide = json.dumps(json.loads(state.read_text()) | {"note": "\N{GRINNING FACE}"}, ensure_ascii=False)
    assert "not ASCII" in refusal(state, wide.encode())
