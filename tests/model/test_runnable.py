"""A second run uses the first one's plan and program, and a run after any change does not."""

import gc
import runpy
import shutil
import tempfile
import weakref
from collections import Counter

import numpy as np
import pytest

from nntool.api import NNGraph, NNToolError, unregister_operator
from nntool.model import runnable
from nntool.runners import running
from tests.model import test_flash, test_listening
from tests.models.builder import ModelBuilder
from tests.quantization.support import load, real
from tests.support import IMAGES, MODEL, ROOT, litert_output, stored_pixels

SAMPLES = np.random.default_rng(0).normal(size=(4, 1, 6)).astype("f4")
ONCE = {"plan_network": 1, "build_program": 1}


@pytest.fixture
def calls(monkeypatch):
    """Counts the plans and the builds."""
    counts = Counter()

    def count(module, name):
        function = getattr(module, name)
        monkeypatch.setattr(module, name, lambda *given, **more: counts.update([name]) or function(*given, **more))

    count(runnable, "plan_network")
    count(running, "build_program")
    return counts


def dense():
    b = ModelBuilder(1)
    return load(b.build([b.op("FULLY_CONNECTED", [b.input((1, 6), "float32"), real(b.rng, 3, 6), real(b.rng, 3)])]))


def layer(G):
    return G["FULLY_CONNECTED_0_0"]


def weights(G):
    return G.in_edges(layer(G))[1].from_node


def answer(G, on="python", **options):
    return G.run(SAMPLES, on=on, **options).outputs[0]


def test_other_inputs_run_on_the_same_program_and_leave_no_file(calls, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    G, pixels = NNGraph.load_graph(MODEL), np.stack([stored_pixels(image) for image in IMAGES])
    expected = np.stack([litert_output(sample) for sample in pixels])
    first = G.run(IMAGES[0])
    cycles, first.report.layers[:], first.outputs[0][:] = first.report.cycles, [], 0  # a result is its owner's
    G.show(), G.run(pixels, on="python")
    again = G.run(pixels, trace=True, keep_state=True)
    np.testing.assert_array_equal(again.outputs[0], expected)
    np.testing.assert_array_equal(G.run(IMAGES[2], divisor=255).outputs[0], expected[2])
    assert again.report.cycles == cycles
    assert again.report.layers and again.trace
    assert calls == ONCE
    assert [path for path in tmp_path.iterdir() if not path.name.startswith("_jinja2")] == []  # the templates' cache


def test_a_write_into_a_constants_array_is_compiled(calls):
    G = dense()
    weights(G).value = own = 2 * weights(G).value
    bias = G.in_edges(layer(G))[2].from_node.value
    np.testing.assert_allclose(answer(G, "host"), SAMPLES @ own.T + bias, atol=1e-5)
    answer(G, "host")
    assert calls == ONCE
    own[1] = 7
    np.testing.assert_allclose(answer(G, "host"), SAMPLES @ own.T + bias, atol=1e-5)
    assert calls["build_program"] == 2


def rescale(G):
    layer(G).out_qs[0].scale = 2 * layer(G).out_qs[0].scale


def write_into_weights(G):
    (stored := weights(G).value).flags.writeable = True
    stored[0] = 1


CHANGES = {
    "quantize": lambda G: G.quantize(graph_options={"bits": 16}),
    "assignment": lambda G: setattr(weights(G), "value", weights(G).value // 2),
    "write": write_into_weights,
    "a type in place": rescale,
}


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_a_change_gives_what_it_gives_without_an_earlier_run(change):
    used, fresh = dense(), dense()
    for G in (used, fresh):
        G.quantize(G.collect_statistics(SAMPLES), graph_options=test_flash.QUICK)
    before = answer(used)
    change(used), change(fresh)
    np.testing.assert_array_equal(answer(used), answer(fresh))
    assert not np.array_equal(answer(used), before)


@pytest.mark.filterwarnings("ignore:input_1 is quantized for")
def test_settings_are_followed():
    G = NNGraph.load_graph(MODEL)
    before = G.run(IMAGES[0], on="python").outputs[0]
    G.settings["input_divisor"] = 2000
    after = G.run(IMAGES[0], on="python").outputs[0]
    np.testing.assert_array_equal(after, NNGraph.load_graph(MODEL).run(IMAGES[0], on="python", divisor=2000).outputs[0])
    assert not np.array_equal(after, before)


def test_each_target_and_option_has_its_own_program_and_warns_each_time(calls):
    G, cycles = dense(), []
    answer(G, "host")
    for cores in (1, 8, 1, 8):
        with pytest.warns(UserWarning, match="computes in float"):
            cycles.append(G.run(SAMPLES, on="gap8", cores=cores).report.cycles)
    assert cycles[0] == cycles[2] != cycles[1] == cycles[3]
    assert calls == {"plan_network": 3, "build_program": 3}


def test_fewer_bits_are_told_each_time():
    G = test_flash.calibrated()
    flash = test_flash.flash_of(G, target="host") - 100
    for _ in range(2):
        with pytest.warns(UserWarning, match="get fewer bits"):
            G.run(test_flash.SAMPLES, on="python", flash=flash)


def test_a_window_and_a_stream_are_not_taken_for_each_other(tmp_path):
    used, fresh = (test_listening.listening(test_listening.classifier(tmp_path)) for _ in range(2))
    recording = test_listening.sound()
    window = used.run(recording, on="python").outputs[0]
    steps = [G.run(recording, on="python", keep_state=True).outputs[0] for G in (used, fresh)]
    np.testing.assert_array_equal(*steps, strict=True)
    assert steps[0].shape != window.shape


def test_an_operator_is_compiled_again_once_it_is_registered_again_or_its_file_changes(calls, tmp_path, request):
    request.addfinalizer(lambda: unregister_operator("MedianFilter"))
    folder = shutil.copytree(ROOT / "examples" / "custom_operator", tmp_path / "operator")
    G, image = NNGraph.load_graph(folder / "denoiser.tflite"), np.zeros((1, 16, 16, 1), np.int8)
    for builds in (1, 2):
        runpy.run_path(str(folder / "operators.py"))
        G.run(image, on="host"), G.run(image, on="host")
        assert calls["build_program"] == builds
    (folder / "median_filter.c").write_text("#error the file was edited\n")
    with pytest.raises(NNToolError, match="the file was edited"):
        G.run(image, on="host")


def test_a_node_that_cannot_be_compared_counts_as_changed():
    G = dense()
    layer(G).note = lambda: None
    assert G.run(SAMPLES, on="python").output_nodes[0] is not G.run(SAMPLES, on="python").output_nodes[0]


def test_few_are_kept_and_none_past_a_change_or_the_graph():
    def kept_by_a_run(**options):
        return weakref.ref(G.run(SAMPLES, on="python", **options).output_nodes[0])

    def alive():
        gc.collect()
        return sum(node() is not None for node in kept)

    G = dense()
    kept = [kept_by_a_run(clock=clock) for clock in range(1, 10)]
    assert alive() == runnable.MOST_KEPT
    weights(G).value = 2 * weights(G).value
    kept.append(kept_by_a_run())
    assert alive() == 1
    G = None
    assert alive() == 0
