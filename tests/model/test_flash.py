"""The budget of flash: the plans and the weights that it chooses, and its refusals."""

import json
import re
from pathlib import Path

import numpy as np
import pytest

from nntool.api import BudgetError, NNGraph, NNToolError
from nntool.options import Options
from tests.model.support import loaded
from tests.models.builder import ModelBuilder
from tests.quantization.support import load, outputs, qsnrs, real

SAMPLES = np.random.default_rng(0).normal(size=(16, 1, 32)).astype("f4")
LOUD, QUIET = "FULLY_CONNECTED_0_0", "FULLY_CONNECTED_0_1"
QUICK = {"clip_type": "minmax", "equalize": False, "compensate_rounding": True, "min_qsnr": 0}
QUICK_FLAGS = "--clip_type minmax --no_equalize --min-qsnr 0"


def two_branches():
    """Two layers of one size, of which the second hardly matters."""
    b = ModelBuilder(1)
    x = b.input((1, 32), "float32")
    loud, quiet = (
        b.op("FULLY_CONNECTED", [x, real(b.rng, 32, 32, spread=s), real(b.rng, 32, spread=s)]) for s in (1, 0.02)
    )
    return b.build([b.op("ADD", [loud, quiet])])


def calibrated(nodes=None, **options):
    G = load(two_branches())
    G.quantize(G.collect_statistics(SAMPLES), graph_options=QUICK | options, node_options=nodes)
    return G


def flash_of(G, **options):
    return G.recipe.planned(Options(**options)).plan.memory["flash"]


def bits_of(G):
    spans = [np.ptp(G.in_edges(name)[1].from_node.value.astype(int)) for name in (LOUD, QUIET)]
    return [2 if span < 4 else 4 if span < 16 else 8 for span in spans]


def refused(action):
    with pytest.raises(BudgetError, match="the smallest budget that works is --flash") as refusal:
        action()
    assert refusal.value.level == "flash"
    return refusal.value.needed


def convolutions():
    b = ModelBuilder(2)
    return load(b.build([b.conv(b.conv(b.input((1, 6, 6, 8)), 8), 8)]))


@pytest.mark.parametrize("target", ["gap8", "rp2350", "rvv"])
def test_the_smallest_budget_works_and_one_that_is_met_changes_nothing(target):
    G = convolutions()
    fastest = G.recipe.planned(Options(target)).report()
    assert G.recipe.planned(Options(target, flash=fastest.memory["flash"])).report() == fastest
    least = refused(lambda: flash_of(G, target=target, flash=0))
    assert flash_of(G, target=target, flash=least) == least


def test_layers_give_up_their_larger_weights_one_by_one():
    G = convolutions()
    most, least = flash_of(G, target="rv32"), refused(lambda: flash_of(G, target="rv32", flash=0))
    assert least < flash_of(G, target="rv32", flash=most - 1) < most
    assert refused(lambda: flash_of(G, target="rv32", flash=least - 1)) == least


def test_the_parts_of_a_partition_share_the_budget(tmp_path):
    b = ModelBuilder(2)
    x = b.conv(b.input((1, 8, 8, 8)), 8)
    y = b.input(b.shape(x))
    last = b.conv(y, 8)
    b.inputs.remove(y)
    b.add("Mine", [x], [y], custom_options=b"")
    b.operators[1:] = b.operators[:0:-1]  # LiteRT, which gives the shapes, does not know the operator
    partition = loaded(tmp_path, b.build([last])).partition("rv32")
    least = refused(lambda: partition.compile(tmp_path / "out", flash=0))
    sizes = [report.memory["flash"] for report in partition.compile(tmp_path / "out", flash=least).values()]
    assert len(sizes) == 2 and sum(sizes) == least


def test_the_layer_that_matters_least_loses_its_bits_first():
    G = calibrated()
    whole, before = flash_of(G), G.recipe
    assert G.fit_flash(whole) is None and G.recipe is before
    choice = G.fit_flash(whole - 400)
    assert bits_of(G) == [8, 4] and [layer[:2] for layer in choice.layers] == [(QUIET, 4)]
    assert flash_of(G, flash=whole - 400) <= whole - 400
    assert choice.qsnr == pytest.approx(qsnrs(load(two_branches()), G, [SAMPLES])[0], abs=1)
    G.fit_flash(whole - 700)  # its own choice is not the user's
    assert bits_of(G) == [8, 2]
    G.quantize(graph_options={"weight_bits": 8})
    assert bits_of(G) == [8, 8]


@pytest.mark.parametrize(("nodes", "bits"), [(None, [2, 2]), ({QUIET: {"weight_bits": 8}}, [2, 8])])
def test_the_smallest_budget_respects_the_bits_of_a_node(nodes, bits):
    G = calibrated(nodes)
    least = refused(lambda: G.fit_flash(0))
    assert refused(lambda: G.fit_flash(least - 1)) == least and bits_of(G) == [8, 8]
    G.fit_flash(least)
    assert bits_of(G) == bits and flash_of(G, flash=least) == least


def test_a_budget_does_not_undercut_the_qsnr_that_was_asked_for():
    G = calibrated(min_qsnr=25)
    with pytest.raises(NNToolError, match="give a larger --flash or a smaller --min-qsnr"):
        G.fit_flash(refused(lambda: G.fit_flash(0)))


def test_running_within_a_budget_leaves_the_graph_as_it_is():
    G = calibrated()
    flash, fitted = flash_of(G) - 400, G.copy()
    with pytest.warns(UserWarning, match=f"{QUIET} +4"):
        result = G.run(SAMPLES, on="host", flash=flash)
    assert result.report.memory["flash"] <= flash and bits_of(G) == [8, 8]
    fitted.fit_flash(flash)
    np.testing.assert_array_equal(result.outputs, outputs(fitted, [SAMPLES]))


def test_a_state_keeps_the_choice(play):
    Path("net.tflite").write_bytes(two_branches())
    np.save("x.npy", SAMPLES)
    np.save("y.npy", outputs(load(two_branches()), [SAMPLES])[0].argmax(axis=-1))
    flash = flash_of(calibrated()) - 700
    printed = play("open net.tflite", f"aquant x.npy {QUICK_FLAGS} --flash {flash} --labels y.npy", "save_state s.json")
    assert re.search(r"accuracy on 16 labelled sample\(s\): [\d.]+%, against 100.00% in float", printed)
    G = NNGraph.load_graph("s.json")
    saved = outputs(G, [SAMPLES])
    G.quantize()
    np.testing.assert_array_equal(outputs(G, [SAMPLES]), saved)
    assert bits_of(G) == [8, 2]
    assert refused(lambda: G.fit_flash(0)) == flash_of(G, flash=flash)  # the samples are gone


@pytest.mark.parametrize(
    ("name", "has_labels"),
    [("{label}/s{number}.npy", True), ("all/s{number}_{label}.npy", True), ("all/{number}.npy", False)],
)
def test_labels_are_found_where_the_float_model_bears_them_out(play, name, has_labels):
    Path("net.tflite").write_bytes(two_branches())
    labels = outputs(load(two_branches()), [SAMPLES])[0].argmax(axis=-1).ravel()
    for number, (sample, label) in enumerate(zip(SAMPLES, labels, strict=True)):
        (path := Path("data", name.format(number=number, label=label))).parent.mkdir(parents=True, exist_ok=True)
        np.save(path, sample)
    flash = flash_of(calibrated()) - 400
    printed = play(f"compile net.tflite -o out --calibrate data {QUICK_FLAGS} --flash {flash} --report r.json")
    assert QUIET in printed and "QSNR" in printed and ("accuracy" in printed) == has_labels
    assert json.loads(Path("r.json").read_text())["memory"]["flash"] <= flash


def test_a_page_explains_the_refusal(tmp_path):
    least = refused(lambda: convolutions().write_report(tmp_path / "page.html", flash=10))
    assert f"the plan for <code>--flash {least}</code>" in (tmp_path / "page.html").read_text()
