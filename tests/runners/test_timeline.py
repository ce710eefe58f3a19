"""The timeline that `run --trace` writes."""

import itertools
import json
from collections import Counter, defaultdict

import numpy as np
import pytest

from nntool.api import NNGraph
from nntool.errors import NNToolError
from nntool.shell.main import main
from nntool.tiler.expr import evaluate
from nntool.tiler.plan import Transfer, walk
from tests.generators.test_external import BUDGETS, large_model
from tests.models.builder import ModelBuilder


def loaded(folder, model):
    (folder / "m.tflite").write_bytes(model)
    G = NNGraph.load_graph(folder / "m.tflite")
    return G, np.ones((2, *G.input_nodes()[0].out_dims[0].shape), np.int8)


def events(trace, category):
    return [event for event in trace["traceEvents"] if event.get("cat") == category]


def test_the_first_sample_has_an_event_for_each_dma_command_of_the_plan(tmp_path):
    G, samples = loaded(tmp_path, large_model())
    result = G.run(samples, trace=True, **BUDGETS)
    planned = [
        evaluate(action.source.shape[0] * action.source.shape[1], variables)
        for step in result.plan.steps
        for action, variables in walk(step.body, {})
        if isinstance(action, Transfer)
        and not (action.source.space.is_external or action.destination.space.is_external)
    ]
    assert [event["args"]["bytes"] for event in events(result.trace, "dma")] == list(filter(None, planned))
    assert {event["name"] for event in events(result.trace, "external")} == {"flash to L2", "RAM to L2", "L2 to RAM"}
    tracks = defaultdict(list)
    for event in (event for event in result.trace["traceEvents"] if event["ph"] == "X"):
        assert 0 <= event["ts"] <= event["ts"] + event["dur"] <= result.report.cycles
        tracks[event["pid"], event["tid"]].append(event)
    for before, after in itertools.chain.from_iterable(map(itertools.pairwise, tracks.values())):
        assert before["ts"] + before["dur"] <= after["ts"]  # so no two commands share an id, either


def streamed_run(folder, cores):
    """Dense layers with many weights run as a stream, in which steps are marked after their barriers."""
    b = ModelBuilder()
    x = b.op("RESHAPE", [b.conv(b.input([1, 8, 8, 8]), 8), [1, 512]])
    for width in (256, 320, 192, 384):
        x = b.dense(x, width)
    G, samples = loaded(folder, b.build([x]))
    result = G.run(samples, trace=True, cores=cores)
    assert [loop.steps for loop in result.plan.table_loops] == [range(1, 5)]
    return result.report.layers, events(result.trace, "layer")


def test_a_lone_core_shows_the_reports_layers(tmp_path):
    layers, shown = streamed_run(tmp_path, 1)
    outside = layers[0].cycles - shown[0]["dur"]  # a report gives the first layer the run's start and end
    assert 0 < outside < 500
    counted = [(layer.name, layer.cycles - outside * (layer is layers[0])) for layer in layers]
    assert [(event["name"], event["dur"]) for event in shown] == counted


def test_each_core_shows_each_tile_under_its_layer(tmp_path):
    layers, shown = streamed_run(tmp_path, 8)
    for core in range(8):
        counts = Counter(event["name"] for event in shown if event["tid"] == core)
        assert list(counts) == [layer.name for layer in layers]
        assert [counts[layer.name] for layer in layers[2:4]] == [layer.tiles for layer in layers[2:4]]


def test_the_command_writes_the_trace_and_only_where_there_is_one(tmp_path, capsys):
    b = ModelBuilder()
    G, samples = loaded(tmp_path, b.build([b.op("AVERAGE_POOL_2D", [b.input([1, 50, 50, 32])], window=(50, 50))]))
    np.save(tmp_path / "x.npy", samples)
    command = ["run", str(tmp_path / "m.tflite"), "--input", str(tmp_path / "x.npy"), "--trace"]
    assert main([*command, str(tmp_path / "t.json")]) == 0
    commands = [event["args"] for event in events(json.loads((tmp_path / "t.json").read_text()), "dma")]
    assert max(each["rows"] for each in commands) > 1
    assert {each["id"] for each in commands} <= set(range(16))

    assert main([*command, str(tmp_path / "x.npy")]) != 0
    assert "named twice" in capsys.readouterr().err
    with pytest.raises(NNToolError, match="only the built-in simulator"):
        G.run(samples, on="host", trace=True)
