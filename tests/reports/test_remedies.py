"""The advice on accuracy is whole commands, which work as they stand."""

import os
import subprocess

import numpy as np
import pytest

from nntool.api import NNGraph
from nntool.reports.remedies import Remedy, Request
from nntool.shell.main import main
from tests.importers.onnx.texts import parsed, saved
from tests.reports.document import read_page

pytestmark = pytest.mark.filterwarnings("ignore:.*values are clipped")

ODD = "it's a  $(touch pwned) `id`; <b>"


@pytest.fixture
def model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    random = np.random.default_rng(0)
    weights = {name: random.normal(size=(16, 16)).astype(np.float32) for name in "vw"}
    model = parsed("(float[1,16] x) => (float[] y) { a = Gemm(x, v) b = Tanh(a) y = Gemm(b, w) }", **weights)
    for node in model.graph.node:
        node.name = f"{ODD}, {node.output[0]}"
    np.save("wide values.npy", samples := random.normal(size=(4, 1, 16)).astype(np.float32))
    np.save("narrow.npy", samples / 4)
    return saved(tmp_path, model, f"{ODD}.onnx")


def advice(folder):
    """Each layer that is advised on, with its QSNR alone and its commands."""
    entries = read_page(folder / "r.html")["lost"].find("li")
    return [
        (next(li.find("a")).text, float(li.text.split()[0]), ["".join(c.children) for c in li.find("code", "command")])
        for li in entries
    ]


def alone(folder, name):
    return next(
        float(row["QSNR alone"]) for row in read_page(folder / "r.html")["errors"].rows() if row["Layer"] == name
    )


@pytest.mark.skipif(os.name == "nt", reason="needs sh")
@pytest.mark.parametrize(("calibration", "flag"), [("wide values.npy", "--qtune"), ("narrow.npy", "--calibrate")])
def test_the_command_line_can_be_pasted_into_sh_and_helps(tmp_path, model, calibration, flag):
    call = ["run", model.name, "--on", "python", "--input", "wide values.npy", "--min-qsnr", "0", "--report", "r.html"]
    assert main([*call, "--calibrate", calibration]) == 0
    name, before, (line, *_) = next(entry for entry in advice(tmp_path) if entry[2])
    assert flag in line.partition(calibration)[2]
    # sh only splits the line into its words, which spares starting nntool again.
    script = f'nntool() {{ printf "%s\\0" "$@"; }}; {line}'
    words = subprocess.run(["sh", "-c", script], check=True, capture_output=True, text=True).stdout.split("\0")[:-1]
    assert main(words) == 0
    assert alone(tmp_path, name) > before + 3
    assert not (tmp_path / "pwned").exists()


@pytest.mark.parametrize(("calibration", "command"), [("wide values.npy", "qtune"), ("narrow.npy", "aquant")])
def test_a_page_from_python_gives_commands_for_the_shell_and_for_python(tmp_path, model, calibration, command):
    G = NNGraph.load_graph(model)
    G.quantize(G.collect_statistics(calibration), graph_options={"min_qsnr": 0})
    G.write_graph_state("state.json")
    G.write_report("r.html", "wide values.npy", on="python", divisor=-1.0)
    name, before, (in_shell, in_python, *_) = next(entry for entry in advice(tmp_path) if entry[2])
    assert in_shell.startswith(command)

    exec(in_python, {"G": G})
    G.write_report("r.html", "wide values.npy", on="python", divisor=-1.0)
    assert alone(tmp_path, name) > before + 3

    (tmp_path / "r.html").unlink()
    (tmp_path / "script").write_text(f'{in_shell}\nreport r.html "wide values.npy" --on python -D -1\n')
    assert main(["state.json", "-s", "script"]) == 0
    assert alone(tmp_path, name) > before + 3


def test_the_advice_for_python_takes_a_folder_or_pattern_for_each_input(tmp_path):
    G = NNGraph.load_graph(saved(tmp_path, parsed("(float[1,2] a, float[1,2] b) => (float[1,2] y) {y = Sub(a, b)}")))
    for name, values in {"a/0": [1, 2], "a/1": [-3, 0], "b/0": [5, 6], "b/1": [7, 9]}.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        np.save(tmp_path / name, np.float32(values))
    request = Request(files=[str(tmp_path / "a"), str(tmp_path / "b" / "*.npy")])
    exec(request.commands(Remedy("Calibrate"))["In Python"], {"G": G})
    output = G.run([np.float32([-3, 0]), np.float32([7, 9])], on="python").outputs[0]
    assert output.ravel() == pytest.approx([-10, -9], abs=0.1)


def test_the_shells_own_run_gets_its_line_back_and_qerror_names_its_files(tmp_path, model, capsys):
    line = 'run --on python --input "wide values.npy" --report r.html'
    (tmp_path / "script").write_text(f'aquant narrow.npy\nqerror "wide values.npy" -D 0.5\n{line}\n')
    assert main([model.name, "-s", "script"]) == 0
    assert '`aquant "wide values.npy" --divisor 0.5`' in capsys.readouterr().out
    assert advice(tmp_path)[0][2][0] == f'{line} --calibrate "wide values.npy"'


@pytest.mark.parametrize("file", ["{HOME}.npy", "$(HOME).npy", "a'b\"c.npy"])
def test_a_name_that_the_shell_would_change_gets_no_command_for_it(file):
    assert list(Request(files=[file]).commands(Remedy("Calibrate"))) == ["In Python"]
