import json
import re
from pathlib import Path

import pytest

from nntool.api import NNGraph
from tests.autotiler.layers import layer_errors, simulated
from tests.autotiler.networks import NAMES, network
from tests.models import corpus

RECORDED = corpus.ROOT.parent / "autotiler-calls.json"
COMPARED = ("kws_dscnn_int8", "ic_resnet8_int8", "vww_int8", "ad_int8", "sww_int8")


@pytest.mark.parametrize("name", NAMES)
def test_tensors_are_declared_once_written_first_and_of_their_size(name, tmp_path):
    text = network(name).generate(directory=tmp_path, settings={"backend": "autotiler"}, write_constants=True)["model"]
    model = simulated(network(name))[0].model
    assert sorted(re.findall(r'"(\w+)", ARG_SCOPE', text)) == sorted({each.name for each in model.tensors})
    ready = {each for each in model.tensors if each.role.name in ("INPUT", "CONSTANT")}
    for call in model.calls:
        for _ in model.stacks:
            ready |= {whole for whole, parts in model.stacks if ready >= set(parts)}
            ready |= {part for whole, parts in model.stacks if whole in ready for part in parts}
        assert ready >= set(call.tensors("IN"))
        ready |= set(call.tensors("OUT"))
    sizes = {each.name: each.size * each.dtype.itemsize for each in model.tensors if each.role.name == "CONSTANT"}
    assert {Path(each).stem: Path(each).stat().st_size for each in re.findall(r'ConstInfo\("(.*?)"', text)} == sizes


@pytest.mark.parametrize("name", ["filters", "pools"])
def test_layers_are_within_two_steps_of_float(name):
    assert max(layer_errors(*simulated(network(name))).values()) <= 2


@pytest.mark.parametrize("entry", [each for each in corpus.entries() if each.name in COMPARED], ids=str)
def test_calls_are_those_of_nntool(entry):
    G = NNGraph.load_graph(entry.path)
    G.adjust_order()
    calls = [[each.generator, *map(str, each.arguments)] for each in simulated(G)[0].model.calls]
    assert calls == [[each[0], *each[3:]] for each in json.loads(RECORDED.read_text())[entry.name]]
