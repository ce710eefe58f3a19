"""A user's script for a type checker, which is never run. A line with `type: ignore` is a mistake that must be caught.

Under --strict an ignore that hides nothing is an error itself.
"""

import io
from pathlib import Path
from typing import assert_type

import numpy as np
import onnx

from nntool import api
from nntool.api import NNGraph, register_operator
from nntool.api import builder as nn
from nntool.api.types import Conv2DParameters, LSTMNode
from nntool.api.utils import FileImporter, RandomIter, import_data, model_settings, qsnr, quantization_options


def loading(path: Path, content: bytes, model: onnx.ModelProto) -> None:
    assert_type(NNGraph.load_graph(path, input_shapes={"image": (1, 3, 96, 96)}, input_values={"sr": 16000}), NNGraph)
    for given in (content, bytearray(content), memoryview(content), io.BytesIO(content), path.open("rb"), model):
        NNGraph.load_graph(given)
    NNGraph.load_graph(path, input_shape={"image": (1, 3)})  # type: ignore[call-arg]
    NNGraph.load_graph(path.open())  # type: ignore[arg-type]


def quantizing(G: NNGraph, samples: api.Array) -> None:
    statistics = assert_type(G.collect_statistics("images/", pixel_range=(-1, 1), mode="RGB"), api.Ranges)
    G.collect_statistics(FileImporter.from_wildcard("*.raw", nptype=np.int16))
    G.collect_statistics(RandomIter(G))
    G.quantize(statistics, bits=16, io="int8", min_qsnr=35)
    G.quantize(graph_options=quantization_options(force_output_size=16), node_options={"conv": {"bits": 16}})
    options: api.QuantizeKeywords = {"weight_bits": 4}
    G.quantize(statistics, **options)
    assert_type(G.fit_flash(40_000, target="rv32", l2=9000), api.FlashChoice | None)
    assert_type(G.qerror(samples, divisor=255)[0].qsnr, float)
    assert_type(G.execute(samples, quantize=True), api.Results)
    assert_type(qsnr(samples, import_data("a.png", width=96)), float)
    G.quantize(statistics, bit=16)  # type: ignore[call-arg]
    G.quantize(statistics, bits=12)  # type: ignore[arg-type]
    G.quantize(statistics, io="in8")  # type: ignore[arg-type]
    G.collect_statistics(samples, mode="RBG")  # type: ignore[arg-type]
    G.qerror(samples, normfunc="x: x/255")  # type: ignore[call-arg]
    quantization_options(clip_typ="mse")  # type: ignore[call-arg]
    import_data("a.png", widht=96)  # type: ignore[call-arg]


def changing(G: NNGraph) -> None:
    G.detect("yolov8", conf=0.4, max_det=20)
    G.detect("yolov8,conf=0.4")
    G.imageformat("input_1", "rgb888", "offset_int8")
    assert_type(G.copy().nodes(Conv2DParameters), list[Conv2DParameters])
    assert_type(G.nodes(LSTMNode)[0].n_states, int)
    assert_type(G.in_edges(G["conv"])[0].from_node.out_qs[0], api.QType)
    assert_type(G[0].out_dims[0].shape, list[int])
    G.detect("yolov8", confidence=0.4)  # type: ignore[call-arg]
    G.input_resizer("input_1", "bilinaer")  # type: ignore[arg-type]


def running(G: NNGraph, sample: api.Array) -> None:
    assert_type(G.compile("build", target="gap8", l1=32_000, optimize="memory").layers, list[api.Layer])
    result = G.run([sample], on="gap8", cores=4, pixel_range=(0, 1))
    assert_type(result.outputs[0], api.Array)
    assert_type(result.report.cycles, int | None)
    assert_type(G.write_report("report.html", sample, l2=90_000), api.Report)
    assert_type(G.partition().parts["part"], NNGraph)
    assert_type(G.execute_on_target([sample], settings=model_settings(l2_size=1), pretty=True), api.TargetResult)
    assert_type(G.execute_on_target(directory="app", dont_run=True), api.TargetResult | None)
    G.compile("build", optimise="memory")  # type: ignore[call-arg]
    G.compile("build", optimize="size")  # type: ignore[arg-type]
    G.compile("build", l1="32k")  # type: ignore[arg-type]
    G.run(sample, target="gap8")  # type: ignore[call-arg]
    G.partition().compile("build", core=4)  # type: ignore[call-arg]


def registering() -> None:
    def doubled(op: api.OperatorInfo, x: api.Array) -> api.Array:
        return x + x

    register_operator("Double", numpy=doubled)


def building(kernel: api.Array) -> None:
    net = nn.Builder()
    x = nn.conv(net.input((None, 8, 3)), kernel, padding="same")
    assert_type((1 - x * 2 + x @ kernel) / x**2, nn.Tensor)
    assert_type(nn.maximum(nn.exp(x), 0.5).mean(axis=1).reshape(None, -1)[..., 0], nn.Tensor)
    assert_type(net.build({"y": x}), NNGraph)
    nn.conv(x, kernel, padding="smae")  # type: ignore[arg-type]
    nn.pad(x, 1, "mirror")  # type: ignore[arg-type]
