"""Odd names on a terminal, in tables, pictures and archives, and typed back into commands."""

import csv
import io
import re
import shlex
import subprocess
import zipfile
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pytest

from nntool.api import NNGraph, NNToolError
from nntool.model.dumps import read_dump
from nntool.shell.interpreter import NNToolShell
from nntool.shell.main import main
from nntool.shell.scripts import ScriptLine
from nntool.shell.selectors import select_nodes
from nntool.text import display_width, printable
from tests.api.custom.support import custom, opened
from tests.generators import odd_names
from tests.importers.onnx.texts import saved
from tests.models import litert
from tests.models.builder import ModelBuilder
from tests.runners.tools import needs

SHOWN = {printable(name) for name in odd_names.NODES if 0 < len(name) < 200}


def is_inert(text):
    return all(line.isprintable() for line in text.split("\n"))


def play(shell, *commands):
    shell.stdout = io.StringIO()
    shell.play([ScriptLine("test", command) for command in commands])
    return shell.stdout.getvalue()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("names")
    np.save(folder / "x.npy", np.random.default_rng(0).normal(size=(2, 1, 4)).astype("f"))
    return folder


@pytest.fixture(scope="module")
def shell(folder):
    shell = NNToolShell()
    shell.open_model(saved(folder, odd_names.chain(), f"{odd_names.FILE}.onnx"))
    play(shell, f"aquant {folder}/x.npy")
    return shell


def test_text_is_spelt_out():
    assert printable("a\n\x1b\u202e\udcff\0é模") == r"a\n\x1b\u202e\xff\x00é模"


def test_tables(shell, folder):
    text = play(shell, f"show -c {folder}/t.csv")
    assert is_inert(text + shell.prompt)
    assert all(name in text for name in SHOWN)
    assert len({display_width(line.partition(" linear ")[0]) for line in text.split("\n") if " linear " in line}) == 1
    with (folder / "t.csv").open(newline="") as file:
        names = [row["name"] for row in csv.DictReader(file)]
    assert not any(name.lstrip().startswith(tuple("=+-@")) or not name.isprintable() for name in names)
    assert {name.removeprefix("'") for name in names} >= SHOWN


@needs("dot")
def test_pictures(shell, folder):
    play(shell, f"draw -f {folder}/g.svg", f"draw -f {folder}/g.dot")
    drawn = subprocess.run(["dot", "-Tsvg", folder / "g.dot"], capture_output=True, check=True).stdout
    for picture in (drawn, (folder / "g.svg").read_bytes()):
        texts = ElementTree.fromstring(picture).iterfind(".//{*}text")
        assert {each.text.replace("\xa0", " ") for each in texts} >= SHOWN


def test_the_report(shell, folder):
    play(shell, f"report {folder}/r.html")
    page, parser, texts, tags = (folder / "r.html").read_text(), HTMLParser(), set(), []
    parser.handle_data, parser.handle_starttag = texts.add, lambda tag, _: tags.append(tag)
    parser.feed(page)
    assert is_inert(page)
    assert tags.count("script") == 1
    assert all(name in "".join(texts) for name in SHOWN)


def test_a_dump_keeps_every_tensor_apart(shell, folder):
    play(shell, f"dump {folder}/x.npy -q -P {folder}/d.npz", f"dump {folder}/x.npy -q -S kept")
    members = zipfile.ZipFile(folder / "d.npz").namelist()
    assert len(set(members)) == len(members)
    assert not any(".." in member.split("/") or "\\" in member for member in members)
    dump = read_dump(folder / "d.npz")
    assert dump.keys() >= SHOWN - {"pair:1"} | {"pair:1:0"}  # "pair:1" would be the second output of "pair"
    assert np.array_equal(np.load(folder / "d.npz")["/abs/Conv"], dump["/abs/Conv"].values)
    assert play(shell, "tensors -t kept -s onnx::Relu_1").count("onnx::Relu_1") == 2


def test_completions_select_their_nodes_and_do_nothing_else(shell, folder):
    items = shell.node_choices().items
    assert len(items) == len(shell.graph)
    for item in items:
        assert not set(item.text) & set("|>#$ ,'\"{") and not item.text.startswith("-")
        assert [node.name for node in select_nodes(shell.graph, item.text)] == [item.display]
    (folder / "q|touch").touch()
    for quote, count in (("", 0), ('"', 1)):
        line = f"open {quote}{folder}/q"
        assert len(shell.complete(f"{folder}/q", line, line.index("/"), len(line)).items) == count


def test_states_and_exports(shell, folder):
    G, x = shell.graph, np.ones((1, 4), "f")
    again = NNGraph.load_graph(G.write_graph_state(folder / "s.json"))
    assert (again.name, [node.name for node in again]) == (G.name, [node.name for node in G])
    play(shell, f"export {folder}/e.tflite")
    assert np.array_equal(litert.run((folder / "e.tflite").read_bytes(), [x])[0], G.run(x, on="python").outputs[0])


def test_the_command_line(tmp_path, capsys):
    (model := tmp_path / f"{odd_names.FILE}.tflite").write_bytes(odd_names.with_custom_operator())
    assert main(["partition", str(model), "--target", "host", "-o", str(tmp_path / odd_names.FILE)]) == 0
    assert main(["compile", str(model), "-o", str(tmp_path / "out")]) == 1
    assert is_inert("".join(capsys.readouterr()))
    assert main(["compile", f"{model}x", "-o", str(tmp_path / "out")]) == 1
    assert capsys.readouterr().err.removesuffix("\n").isprintable()


def test_operators_with_long_names_stay_different():
    b, names = ModelBuilder(), ["x" * length + end for length in (100, 300) for end in "12"]
    x = b.input([1, 4])
    G = opened(b, [custom(b, name, [x], (1, 4)) for name in names])
    operators = {node.operator for node in G if node.op_name == "opaque"}
    assert len(operators) == 4
    assert operators >= set(names[:2])


def test_a_suggested_flag_works_as_typed(tmp_path):
    model = odd_names.chain(["x"])
    model.graph.input[0].type.tensor_type.shape.dim[1].dim_param = "n"
    with pytest.raises(NNToolError) as refusal:
        NNGraph.load_graph(path := saved(tmp_path, model))
    (flag,) = shlex.split(re.search("--input-shape (.*)", str(refusal.value))[1])
    assert NNGraph.load_graph(path, input_shapes=[flag.replace("xn", "x4")])["input_1"].dims.shape == [1, 4]
