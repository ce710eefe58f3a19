"""The typed keywords: they agree with the options' declarations, do what the older forms do, and refuse slips."""

import inspect
from dataclasses import fields
from typing import Any, Literal, get_args, get_origin, get_type_hints

import numpy as np
import pytest

from nntool import api
from nntool.api import NNGraph, NNToolError, builder, utils
from nntool.api._keywords import TargetKeywords
from nntool.api.builder._layers import RnnActivation
from nntool.graph.ops.recurrent.cells import ACTIVATIONS
from nntool.model import changes, detecting
from nntool.options import Options
from nntool.quantization.options import OPTIONS
from nntool.quantization.vocabulary import NNTOOL_OPTIONS, NNToolQuantizeKeywords
from nntool.samples.options import InputOptions
from tests.model.test_detecting import yolov8

SAMPLES = np.random.default_rng(0).normal(size=(8, 1, 6)).astype(np.float32)


@pytest.fixture
def G():
    net = builder.Builder()
    return net.build(builder.dense(net.input((1, 6)), np.random.default_rng(1).normal(size=(6, 4))))


def values_of(hint):
    """The values of a Literal, of bool, or of a union of them."""
    if get_origin(hint) is Literal:
        return set(get_args(hint))
    return {True, False} if hint is bool else {value for part in get_args(hint) for value in values_of(part)}


@pytest.mark.parametrize(
    ("keywords", "options", "narrower"),
    [(api.CompileKeywords, Options, {"target", "optimize"}), (api.InputKeywords, InputOptions, {"mode", "nptype"})],
)
def test_keywords_are_the_fields_of_their_options(keywords, options, narrower):
    typed, declared = get_type_hints(keywords), {field.name: field.type for field in fields(options)}
    assert typed.keys() == declared.keys()
    assert {name for name in typed if typed[name] != declared[name]} == narrower


def test_the_quantizers_keywords_have_its_names_and_values():
    typed = {name: {str(v).lower() for v in values_of(h)} for name, h in get_type_hints(api.QuantizeKeywords).items()}
    assert typed == {name: set(option.words) for name, option in OPTIONS.items()}
    assert set(get_type_hints(NNToolQuantizeKeywords)) == {*OPTIONS, *NNTOOL_OPTIONS}


def test_other_keywords_and_choices_are_those_of_run_time():
    assert set(get_type_hints(api.DetectKeywords)) == set(detecting._NAMES)
    assert values_of(api.ImageFormat) == set(changes.IMAGE_FORMATS)
    assert values_of(api.PixelRule) == set(changes.PIXEL_RULES)
    assert values_of(api.ResizeMethod) == set(changes.RESIZE_METHODS)
    assert values_of(RnnActivation) == set(ACTIVATIONS)
    arguments = get_type_hints(NNGraph.execute_on_target)
    others = {"input_tensors", "directory", "settings", "dont_run", "return"}
    assert get_type_hints(TargetKeywords) == {name: hint for name, hint in arguments.items() if name not in others}


def test_no_public_name_takes_or_gives_any():
    public = [getattr(module, name) for module in (api, builder, utils) for name in module.__all__]
    classes = [base for item in public if inspect.isclass(item) for base in item.__mro__ if "nntool" in base.__module__]
    members = [member for item in classes for name, member in vars(item).items() if not name.startswith("_")]
    functions = [getattr(item, "fget", getattr(item, "__func__", item)) for item in (*public, *members)]
    annotated = [*classes, *filter(inspect.isfunction, functions)]
    assert {NNGraph.run, api.RunResult, builder.Tensor.reshape, utils.import_data} <= set(annotated)
    hints = [(item, *pair) for item in annotated for pair in inspect.get_annotations(item).items()]
    assert [(item, name) for item, name, hint in hints if hint in (Any, "Any") and not name.startswith("_")] == []


def test_quantize_takes_options_as_keywords_which_override_the_dictionary(G, tmp_path):
    other, statistics = G.copy(), G.collect_statistics(SAMPLES)
    G.quantize(statistics, graph_options={"bits": 8, "weight_bits": 4}, bits=16, io="int16", clip_type=None)
    other.quantize(statistics, graph_options={"bits": 16, "weight_bits": 4, "io": "int16"})
    assert G.input_nodes()[0].out_qs[0].dtype == np.int16
    assert G.write_graph_state(tmp_path / "a").read_bytes() == other.write_graph_state(tmp_path / "b").read_bytes()
    G.quantize(bits=8, io="int8")
    assert G.output_nodes()[0].out_qs[0].dtype == np.int8


def test_detect_takes_fields_as_keywords():
    G = NNGraph.load_graph(yolov8())
    G.detect("yolov8,iou=0.5", conf=np.float32(0.375), max_det=7, agnostic_nms=True, nc=None)
    expected = {"nms_score_threshold": 0.375, "nms_iou_threshold": 0.5, "max_detections": 7, "agnostic_nms": True}
    assert expected.items() <= G["detector"].parameters.items()
    with pytest.raises(NNToolError, match="conf is given twice"):
        G.detect("yolov8,conf=0.5", conf=0.4)


@pytest.mark.parametrize(
    ("call", "meant"),
    [
        (lambda G: G.compile("out", optimise="speed"), "optimize"),
        (lambda G: G.compile("out", L1=9000), "l1"),
        (lambda G: G.compile("out", optimize="sped"), "speed"),
        (lambda G: G.compile("out", target="RV32"), "rv32"),
        (lambda G: G.run(SAMPLES, on="pyhton"), "python"),
        (lambda G: G.run(SAMPLES, core=2), "cores"),
        (lambda G: G.run(SAMPLES, keepstate=True), "keep_state"),
        (lambda G: G.run(SAMPLES, mode="rgb"), "RGB"),
        (lambda G: G.run(SAMPLES, nptype="unit8"), "uint8"),
        (lambda G: G.write_report("out.html", pixelrange=(0, 1)), "pixel_range"),
        (lambda G: G.collect_statistics(SAMPLES, normfunc="x: x"), "norm_func"),
        (lambda G: G.qerror(SAMPLES, divisr=2), "divisor"),
        (lambda G: G.validate(SAMPLES, label=1), "labels"),
        (lambda G: G.quantize(bit=16), "bits"),
        (lambda G: G.quantize(graph_option={}), "graph_options"),
        (lambda G: G.quantize(clip_type="minmx"), "minmax"),
        (lambda G: G.fit_flash(100, targt="rv32"), "target"),
        (lambda G: G.detect("yolov8", maxdet=3), "max_det"),
        (lambda G: G.input_resizer("input_1", "bilinaer"), "bilinear"),
        (lambda G: G.partition().compile("out", clok=50), "clock"),
        (lambda G: utils.import_data("a.png", widht=3), "width"),
        (lambda G: G.load_graph("a.onnx", input_shape={"x": 1}), "input_shapes"),
        (lambda G: G.load_graph("a.onnx", signatures="a"), "signature"),
    ],
)
def test_a_slip_is_refused_with_what_was_meant(G, tmp_path, monkeypatch, call, meant):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(NNToolError, match=rf"did you mean {meant}\?$"):
        call(G)
    assert not list(tmp_path.iterdir())


def classes_in(hint):
    own = [origin] if inspect.isclass(origin := get_origin(hint) or hint) else []
    return {*own, *(found for part in get_args(hint) for found in classes_in(part))}


def test_what_a_graphs_methods_return_can_be_imported():
    methods = [method for name, method in vars(NNGraph).items() if inspect.isfunction(method) and name[0] != "_"]
    returned = {found for method in methods for found in classes_in(get_type_hints(method)["return"])}
    assert {api.Report, api.Partition, api.TargetResult} <= returned
    ours = (found for found in returned if found.__module__.startswith("nntool"))
    assert [found for found in ours if getattr(api, found.__name__, None) is not found] == []
