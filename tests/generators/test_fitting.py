"""A project's code fits in the L2 that its data leave."""

import re

import numpy as np
import pytest

from nntool.api import NNGraph
from nntool.errors import NNToolError
from nntool.generators import network
from nntool.generators.project import project_files
from nntool.runners.fitting import linked_bytes
from nntool.targets.gap8 import TARGET as GAP8
from tests.api.custom.support import custom
from tests.generators.test_project import make
from tests.models.builder import ModelBuilder


@pytest.fixture
def full(tmp_path):
    """Its weights could fill L2."""
    b = ModelBuilder()
    x = b.input([1, 128])
    for width in [128, 124] * 18:
        x = b.dense(x, width)
    (tmp_path / "m.tflite").write_bytes(b.build([x]))
    return NNGraph.load_graph(tmp_path / "m.tflite")


@pytest.mark.parametrize("error", [0, 12_000], ids=["as estimated", "underestimated"])
def test_the_default_budget_leaves_room_for_the_code_and_the_sdk(full, monkeypatch, error):
    monkeypatch.setattr(network, "_KERNEL_AND_PORT_BYTES", network._KERNEL_AND_PORT_BYTES - error)
    plan = full.run(np.zeros((1, 128), np.int8)).plan
    assert (
        GAP8.l2.capacity - 2 * GAP8.code_in_l2.system_bytes
        < linked_bytes(project_files(plan, "m"), GAP8)
        <= GAP8.l2.capacity - GAP8.code_in_l2.system_bytes
    )


def test_a_budget_that_cannot_link_writes_nothing_and_names_one_that_can(full, tmp_path):
    with pytest.raises(NNToolError, match="lower --l2 by") as refusal:
        full.compile(tmp_path / "out", l2=GAP8.l2.capacity)
    assert not (tmp_path / "out").exists()
    full.compile(tmp_path / "out", l2=int(re.search(r"to (\d+)$", str(refusal.value))[1]))
    assert "output_1:" in make(tmp_path / "out", "run")


def test_the_parts_after_an_unfilled_operator_count_too(tmp_path):
    b = ModelBuilder()
    x = b.conv(custom(b, "Upsample", [b.conv(b.input([1, 32, 32, 3]), 16)], (1, 128, 128, 16)), 12)
    (tmp_path / "m.tflite").write_bytes(b.build([x]))
    with pytest.raises(NNToolError, match="which is more than GAP8 has"):
        NNGraph.load_graph(tmp_path / "m.tflite").partition().compile(tmp_path / "out")
