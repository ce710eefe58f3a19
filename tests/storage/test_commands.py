"""Commands and methods that are stopped half way change nothing, and no command overwrites what it reads."""

import io
import os
import shutil
import subprocess

import cmd2
import numpy as np
import onnx
import pytest
from PIL import Image

from nntool.api import NNGraph
from nntool.api import builder as nn
from nntool.errors import NNToolError
from nntool.shell.interpreter import NNToolShell
from nntool.shell.main import main
from nntool.shell.scripts import ScriptLine
from nntool.state.document import State, encode_state
from tests.storage.support import at_line, interrupt, snapshot
from tests.support import NNTOOL

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

COMMANDS = """\
adjust
aquant x.npy
astats x.npy -c out.csv
compile -o out --target host --report out.json
draw -f out.svg
dump x.npy -q -P out.npz
export out.tflite
extract 4
fquant
freeze x
fusions --scale8
gen -M out
gen_project out
imageformat x bw8 offset_int8 --pixel-range -1 1
input_resizer x bilinear --from_w 8 --from_h 8
nodeoption x ALLOCATE 1
open net.json
partition -o out --target host
qerror x.npy
qshow -c out.csv
qtune --step 4 bits=16
remove -u 5
run --input x.npy --on python --output out.npz --report out.json
run_pyscript script.py
save_state saved.json
set l2_size 1000
show > out.txt
stats
temps
undo
validate x.npy --class_number 0
verify""".splitlines()


def network():
    net, rng = nn.Builder("net"), np.random.default_rng(0)
    x = nn.relu(nn.conv(net.input((1, 4, 4, 1), name="x"), rng.normal(size=(3, 3, 1, 2))))
    G = net.build({"y": nn.dense(x.reshape(1, 8), rng.normal(size=(8, 3)))})
    G.quantize(G.collect_statistics(samples()))
    return G


@pytest.fixture(scope="module")
def G():
    return network()


def samples():
    return np.random.default_rng(1).uniform(-1, 1, (2, 1, 4, 4, 1)).astype(np.float32)


def described(G):
    return encode_state(State(G.recipe.graph, G.recipe.origin, G.settings, G.recipe.interface)), G.show()


@pytest.fixture
def shell(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    network().write_graph_state("net.json")
    np.save("x.npy", samples())
    (tmp_path / "script.py").write_text("G.adjust_order(); app('set l1_size 9000')")
    shell = NNToolShell()
    shell.stdout = io.StringIO()
    play(shell, "open net.json", "set l3_size 4096")
    return shell


def play(shell, *commands):
    shell.play(ScriptLine("test", command) for command in commands)


def state_of(shell):
    return described(shell.graph), dict(shell._typed_settings), list(shell._past), shell.model_path


def test_a_command_that_is_stopped_at_its_very_end_changes_no_model_setting_or_undo_step(shell, monkeypatch):
    before, onecmd = state_of(shell), cmd2.Cmd.onecmd

    def stopped(self, statement, **options):
        onecmd(self, statement, **options)
        if "l1_size" not in statement.raw:  # that of script.py
            interrupt()

    monkeypatch.setattr(cmd2.Cmd, "onecmd", stopped)
    for command in COMMANDS:
        with pytest.raises(KeyboardInterrupt):
            play(shell, command)
        assert state_of(shell) == before, command


def test_a_command_that_cannot_print_changes_nothing(shell):
    before = state_of(shell)
    with pytest.raises(NNToolError, match="No space left"):
        play(shell, "adjust > /dev/full")
    assert state_of(shell) == before


@pytest.mark.parametrize(
    "change",
    [
        lambda G: G.fusions(),
        lambda G: G.adjust_order(),
        lambda G: G.quantize(graph_options={"bits": 16}),
        lambda G: G.set_node_option("x", "ALLOCATE", 1),
        lambda G: G.imageformat("x", "bw8", pixel_range=(-1, 1)),
        lambda G: G.input_resizer("x", "nearest", from_w=8, from_h=8),
        lambda G: G.remove_nodes(4, up=False),
    ],
)
def test_a_stopped_method_leaves_the_graph_with_its_own_nodes(change):
    G = network()
    G.adjust_order()
    before, nodes = described(G), list(G)
    with at_line(-1, None, "nntool/graph/nngraph.py") as lines:
        change(G.copy())
    with at_line(-1, None, "nntool/graph/nngraph.py") as copying:
        G.copy()
    total = next(lines) - next(copying)
    with pytest.raises(KeyboardInterrupt), at_line(total * 19 // 20, interrupt, "nntool/graph/nngraph.py"):
        change(G)
    assert (described(G), list(G)) == (before, nodes)


def test_redirection_replaces_or_adds_only_after_success(shell, tmp_path):
    play(shell, "shell echo one > log", "shell echo two >> log")
    for command in ("remove nothing > log", "remove nothing >> log", "remove nothing > new"):
        with pytest.raises(NNToolError, match="nothing"):
            play(shell, command)
    assert (tmp_path / "log").read_text() == "one\ntwo\n"
    assert not (tmp_path / "new").exists()


@pytest.mark.parametrize(
    "command",
    [
        "show > net.json",
        "show >> link.json",
        "history -o net.json",
        "qerror x.npy > x.npy",
        "run --input x.npy --on python --calibrate images --pixel-range 0 1 --output images/a.png",
        "run_script steps",
        "run_pyscript script.py > script.py",
    ],
)
def test_no_result_replaces_an_input(shell, tmp_path, command):
    (tmp_path / "link.json").symlink_to("net.json")
    (tmp_path / "steps").write_text("show > steps")
    (tmp_path / "images").mkdir()
    Image.new("L", (4, 4), 1).save("images/a.png")
    before = snapshot(tmp_path)
    with pytest.raises(NNToolError, match="would be overwritten"):
        play(shell, command)
    assert snapshot(tmp_path) == before


def test_no_result_replaces_a_models_external_data(shell, tmp_path, capsys):
    graph = "g (float[2, 1, 4, 4, 1] x) => (float[2, 1, 4, 4, 1] y) { y = Add(x, w) }"
    model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": 17]> {graph}')
    model.graph.initializer.append(onnx.numpy_helper.from_array(samples(), "w"))
    onnx.save(model, "m.onnx", save_as_external_data=True, location="weights.npz", size_threshold=0)
    before = snapshot(tmp_path)
    assert main(["run", "m.onnx", "--input", "x.npy", "--on", "python", "--output", "weights.npz"]) == 1
    assert "weights.npz is an input" in capsys.readouterr().err
    with pytest.raises(NNToolError, match=r"weights\.npz is an input"):
        play(shell, "open m.onnx", "dump x.npy -P weights.npz")
    assert snapshot(tmp_path) == before


def test_a_state_may_be_saved_over_itself(shell):
    play(shell, "save_state net.json")
    assert NNGraph.load_graph("net.json").settings == {"l3_size": 4096}


def test_autotiler_constants_spare_another_networks_and_the_users(shell, tmp_path):
    play(shell, "set backend autotiler", "gen -M out", "gen -M out")
    before = snapshot(tmp_path)
    with pytest.raises(NNToolError, match=r"would overwrite .*\.tensor"):
        play(shell, "set graph_name other", "aquant x.npy -N 'x: x + 3'", "gen -M out")
    assert snapshot(tmp_path) == before
    next(tmp_path.glob("out/tensors/*.tensor")).write_text("mine")
    with pytest.raises(NNToolError, match="which you wrote or edited"):
        play(shell, "set graph_name net", "gen -M out")
    shutil.rmtree("out/tensors")
    play(shell, "gen -M out")


def test_two_shells_add_to_one_history(tmp_path, monkeypatch):
    monkeypatch.setattr("atexit.register", lambda _: None)
    shells = {name: NNToolShell(tmp_path / "history") for name in ("help open", "help quit")}
    for command, shell in shells.items():
        shell.onecmd_plus_hooks(command)
        shell._persist_history()
    assert [item.raw for item in NNToolShell(tmp_path / "history").history] == list(shells)
    assert (tmp_path / "history").stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("given", [None, {"no input": samples()}, 3.5])
@pytest.mark.parametrize("method", ["run", "execute", "qerror", "validate", "collect_statistics"])
def test_what_holds_no_samples_is_refused(G, method, given):
    with pytest.raises(NNToolError, match=f"{type(given).__name__} cannot hold samples"):
        getattr(G, method)(given)


def test_another_process_elsewhere_writes_the_same_bytes(shell, tmp_path):
    script = ["open net.json", "set l3_size 4096", "aquant x.npy", "save_state saved.json"]
    script += ["export out.tflite", "draw -f out.svg", "dump x.npy -q -P out.npz", "qerror x.npy -c out.csv"]
    script += ["compile -o project --report out.json", "gen -M kernels", "set backend autotiler", "gen -M model"]
    there = shutil.copytree(tmp_path, tmp_path.with_name(f"{tmp_path.name} elsewhere"))
    environment = os.environ | {"PYTHONHASHSEED": "12345", "LC_ALL": "C", "TZ": "Asia/Tokyo", "COLUMNS": "40"}
    subprocess.run([NNTOOL], input="\n".join(script).encode(), cwd=there, env=environment, check=True)
    play(shell, *script)
    assert snapshot(tmp_path) == snapshot(there)
