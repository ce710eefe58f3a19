import json
import re

import numpy as np
import pytest

from nntool import api
from nntool.api import BudgetError, NNGraph, NNToolError, types
from tests.support import BOOT, EXAMPLE, IMAGES, MODEL, ROOT, litert_output, stored_pixels

# Convolution, depthwise, pointwise, depthwise, pointwise and the two dense layers of train.py.
EXAMPLE_MACS = 196 * 16 * 9 * 2 + 196 * 16 * 32 + 36 * 32 * 9 + 36 * 32 * 64 + 576 * 32 + 32 * 10


@pytest.fixture
def G():
    return NNGraph.load_graph(MODEL)


@pytest.mark.parametrize("image", IMAGES, ids=lambda path: path.stem)
def test_the_example_names_its_images(G, image):
    labels = (EXAMPLE / "labels.txt").read_text().splitlines()
    assert labels[G.run(image, on="python").outputs[0].argmax()] == image.stem.replace("_", " ")


@pytest.mark.parametrize("on", ["python", "host", "gap8"])
def test_samples_give_litert_outputs(G, on):
    noise = np.random.default_rng(0).integers(-128, -64, (3, 1, 28, 28, 1), np.int8)
    samples = np.concatenate([[stored_pixels(image) for image in IMAGES], noise])
    result = G.run(samples, on=on)
    np.testing.assert_array_equal(result.outputs[0], np.stack(list(map(litert_output, samples))), strict=True)
    assert result.report.macs == EXAMPLE_MACS
    assert (result.report.cycles is not None, result.report.instructions) == (on == "gap8", None)


def test_compile_reports_within_the_budget_and_leaves_the_graph(G, tmp_path):
    before = G.show(show_constants=True)
    report = G.compile(tmp_path, l1=8000, cores=4)
    assert (tmp_path / "fashion.h").is_file()
    assert 0 < report.memory["l1"] <= 8000
    assert json.loads(report.to_json()).keys() == {
        "inputs",
        "outputs",
        "macs",
        "layers",
        "memory",
        "memory_map",
        "clock_mhz",
        "peak",
        *("computed_macs", "skipped_macs", "target", "cores", "capacity"),
        *("estimated_code_bytes", "estimated_cycles", "estimated_milliseconds"),
    }
    assert G.show(show_constants=True) == before


def test_a_budget_error_holds_the_smallest_that_works(G, tmp_path):
    with pytest.raises(BudgetError) as refusal:
        G.compile(tmp_path / "project", l2=1000)
    assert not (tmp_path / "project").exists()
    assert G.compile(tmp_path / "project", l2=refusal.value.needed).memory["l2"] <= refusal.value.needed


def test_an_edited_main_is_kept_with_a_warning(G, tmp_path):
    G.compile(tmp_path)
    (tmp_path / "main.c").write_text("mine")
    with pytest.warns(UserWarning, match=r"kept your own .*main\.c"):
        G.compile(tmp_path)
    assert (tmp_path / "main.c").read_text() == "mine"


def test_nntools_steps_keep_the_results(G):
    G.adjust_order()
    G.fusions("scaled_match_group")
    np.testing.assert_array_equal(G.run(BOOT, on="host").outputs[0], litert_output(stored_pixels(BOOT)))


def test_fusions_run_only_the_named_passes_and_none_after_a_wrong_name(G):
    def first_bias():
        return G.in_edges("CONV_2D_0_0")[2].from_node.value.tolist()

    imported = first_bias()
    G.fusions("fuse_pad")
    with pytest.raises(NNToolError, match="unknown pass 'typo'"):
        G.fusions("fold_zero_points", "typo")
    assert first_bias() == imported
    G.fusions("fold_zero_points")
    assert first_bias() != imported


def test_a_copy_is_a_whole_graph_of_its_own(G):
    other = G.copy()
    other.bypass(other.nodes(types.SoftMaxParameters)[0])
    other.add_dimensions()
    assert "SOFTMAX" in G.show()
    assert "SOFTMAX" not in other.show()


@pytest.mark.parametrize(
    ("options", "message"),
    [({"on": "gap9"}, "choose from python, .*gap8"), ({"on": "host", "simulator": "x"}, "builds none")],
)
def test_a_wrong_call_is_refused(G, options, message):
    with pytest.raises(NNToolError, match=message):
        G.run(BOOT, **options)


def test_the_manual_names_everything_public():
    manual = (ROOT / "docs" / "python.md").read_text()
    classes = [name for name in vars(types) if not name.startswith("_")]
    assert [name for name in (*api.__all__, *classes) if f"`{name}" not in manual] == []


def test_the_manuals_example_runs(tmp_path, monkeypatch, capsys):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)
    exec(re.search(r"```python\n(.*?)```", (ROOT / "docs" / "python.md").read_text(), re.DOTALL)[1], {})
    assert re.search(r"^class 8 in \d+ cycles$", capsys.readouterr().out, re.MULTILINE)
