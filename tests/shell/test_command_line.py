import json
import re
import shutil
import subprocess
import sys
from importlib.metadata import version

import numpy as np
import pytest
from PIL import Image, ImageOps

from nntool.shell.main import main
from tests.support import BOOT, IMAGES, MODEL, litert_output, nntool, stored_pixels

RUN = ["run", MODEL, "--input", BOOT]
PLAN_KEYS = {"inputs", "outputs", "macs", "layers", "memory", "memory_map", "peak", "clock_mhz"}
PLAN_KEYS |= {"computed_macs", "skipped_macs", "target", "cores", "capacity"}
ESTIMATES = {"estimated_code_bytes", "estimated_cycles", "estimated_milliseconds"}


@pytest.fixture
def call(capsys, tmp_path, monkeypatch):
    """The command, in this process and an empty folder."""
    monkeypatch.chdir(tmp_path)

    def called(*argv):
        try:
            status = main(list(map(str, argv)))
        except SystemExit as stop:
            status = stop.code
        return subprocess.CompletedProcess(argv, status, *capsys.readouterr())

    return called


def test_run_prints_the_answer_and_each_layers_cycles():
    done = nntool(*RUN)
    assert (done.returncode, done.stderr) == (0, "")
    assert re.search(r"output_1 \(output_0\): int8 1x10, largest 0\.\d+ at index 9", done.stdout)
    assert re.search(r"^layer .* cycles", done.stdout, re.MULTILINE)
    assert re.search(r"^CONV_2D_0_0 +\S+ +28,224 +\d+ +[\d,]+ +\d+\.\d\d$", done.stdout, re.MULTILINE)


def test_run_saves_outputs_and_a_report(call, tmp_path):
    samples = np.stack([stored_pixels(image) for image in IMAGES])
    np.save("x.npy", samples)
    done = call("run", MODEL, "--input", "x.npy", "--output", "new/out", "--report", "r.json", "--cores", 3)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
    with np.load("new/out") as outputs:
        assert outputs.files == ["output_1"]
        np.testing.assert_array_equal(outputs["output_1"], np.stack(list(map(litert_output, samples))), strict=True)
    report = json.loads((tmp_path / "r.json").read_text())
    assert report.keys() == PLAN_KEYS | ESTIMATES | {"cycles", "milliseconds"}
    assert report["milliseconds"] == pytest.approx(report["cycles"] / 175_000)
    assert report["memory"].keys() == {"l1", "l2", "l3", "flash", "activations"}
    assert sum(layer["cycles"] for layer in report["layers"]) == report["cycles"]
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["new", "out", "r.json", "x.npy"]


@pytest.mark.skipif(not shutil.which("qemu-system-riscv32"), reason="needs Debian's qemu-system-misc")
@pytest.mark.parametrize("cores", [1, 2])
def test_instructions_are_counted_on_one_hart_only(call, tmp_path, cores):
    assert call(*RUN, "--on", "rv32", "--cores", cores, "--report", "r.json").returncode == 0
    report = json.loads((tmp_path / "r.json").read_text())
    counts = {"estimated_instructions"} | ({"instructions"} if cores == 1 else set())
    assert report.keys() - PLAN_KEYS == ESTIMATES | counts


def test_the_clock_turns_cycles_into_time(call, tmp_path):
    printed = call(*RUN, "--clock", 0.5, "--report", "r.html").stdout + call(*RUN, "--clock", 0.5).stdout
    cycles = int(re.search(r"in ([\d,]+) simulated cycles", printed)[1].replace(",", ""))
    time = f"{cycles / 500:.3g} ms at 0.5 MHz"
    assert time in printed
    assert time in (tmp_path / "r.html").read_text()


@pytest.mark.parametrize("clock", ["0", "nan", "150000000"])
def test_a_clock_that_is_not_in_mhz_is_refused(call, clock):
    assert "give it in MHz" in call(*RUN, "--clock", clock).stderr


def test_many_samples_are_printed_in_part(call):
    np.save("x.npy", np.stack([stored_pixels(BOOT)] * 12))
    printed = call("run", MODEL, "--input", "x.npy", "--on", "python").stdout
    assert printed.count("at index 9") == 10
    assert "and 2 more" in printed


def test_a_warning_is_one_line_and_the_pixel_range_reaches_the_model(call):
    ImageOps.invert(Image.open(BOOT)).resize((56, 56)).save("negative.png")
    done = call("run", MODEL, "--input", "negative.png", "--on", "python", "--pixel-range", 1, 0)
    assert done.stderr == "nntool: warning: negative.png: resized from 56x56 to 28x28 for input_1\n"
    assert "at index 9" in done.stdout


def test_compile_writes_a_project_with_the_report_inside(call, tmp_path):
    done = call("compile", MODEL, "-o", "my project", "--l1", 9000, "--report", "my project/report.json")
    assert (done.returncode, done.stderr) == (0, "")
    assert "Wrote the gap8 project to my project" in done.stdout
    assert (tmp_path / "my project" / "Makefile").is_file()
    assert 0 < json.loads((tmp_path / "my project" / "report.json").read_text())["memory"]["l1"] <= 9000


@pytest.mark.parametrize(
    ("argv", "message"),
    [
        (["compile", "gone.tflite", "-o", "out"], "gone.tflite: No such file"),
        (["compile", MODEL, "-o", "out", "--report", "out/Makefile"], "ends in .json"),
        (["compile", BOOT, "-o", "out"], "not a TFLite or ONNX model"),
        (["compile", MODEL, "-o", "out", "--l1", 10, "--report", "r.json"], "--l1"),
        (["compile", MODEL, "-o", "out", "--report", "."], "is a folder"),
        (["compile", MODEL, "-o", "out", "--report", "kept/r.json"], "is not a folder"),
        (["compile", MODEL, "-o", "kept"], "kept is a file"),
        ([*RUN, BOOT, "--output", "kept"], "but got 2"),
        ([*RUN, "--l2", 10, "--output", "kept", "--report", "r.json"], "--l2"),
        ([*RUN, "--output", "out.npz", "--report", "out.npz"], "named twice"),
        (["run", MODEL, "--input", "kept", "--output", "kept"], "named twice"),
        ([*RUN, "--simulator", "false {elf} {flash}", "--output", "kept"], "exit status 1"),
        (["-g", MODEL, "--fixed_inputs", "x=1"], "--input-value names 'x', which is not an input"),
        (["gone.tflite"], "gone.tflite: No such file"),
        (["-s", "gone.txt"], "gone.txt: No such file"),
    ],
)
def test_a_refusal_is_short_and_changes_no_file(call, tmp_path, argv, message):
    (tmp_path / "kept").write_text("mine")
    done = call(*argv)
    assert (done.returncode, done.stdout) == (1, "")
    assert message in done.stderr
    assert "internal error" not in done.stderr
    assert len(done.stderr.splitlines()) <= 3
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"kept": "mine"}


@pytest.mark.parametrize(
    "argv",
    [
        ["compile", MODEL],
        ["compile", MODEL, "-o", ""],
        ["compile", MODEL, "-o", "out", "--target", "gap9"],
        ["compile", MODEL, "-o", "out", "--cores", 9],
        ["compile", MODEL, "-o", "out", "--l1", "64k"],
        ["compile", MODEL, "-o", "out", "--l2", -1],
        ["run", MODEL],
        [*RUN, "--on", "host", "--simulator", "gvsoc"],
        ["compiel", MODEL],
    ],
)
def test_a_wrong_call_exits_with_2(call, argv):
    done = call(*argv)
    assert done.returncode == 2
    assert "usage: nntool" in done.stderr


def test_a_fault_of_ours_has_no_traceback(call, monkeypatch):
    monkeypatch.setattr("nntool.api.NNGraph.load_graph", lambda *_, **__: 1 // 0)
    done = call("compile", MODEL, "-o", "out")
    assert done.returncode == 1
    assert re.fullmatch(r"nntool: internal error, ZeroDivisionError: .*\n", done.stderr)


def test_a_report_can_go_down_a_pipe():
    done = nntool(*RUN, "--on", "python", "--output", "/dev/null", "--report", "/dev/stdout")
    assert json.loads(done.stdout)["layers"][0]["name"] == "CONV_2D_0_0"


def test_version(call):
    assert call("--version").stdout == f"nntool {version('nntool')}\n"


@pytest.mark.parametrize(
    ("argv", "needless"),
    [
        (["--help"], {"numpy", "cmd2", "jinja2"}),
        (["run", "--help"], {"numpy", "cmd2", "jinja2"}),
        (
            ["compile", MODEL, "-o", "out"],
            {"cmd2", "PIL", "rich", "onnx", "nntool.quantization.quantizer", "nntool.state"},
        ),
    ],
)
def test_slow_libraries_are_imported_only_when_needed(tmp_path, argv, needless):
    code = "import sys; from nntool.shell.main import main; sys.exit(main())"
    command = [sys.executable, "-X", "importtime", "-c", code, *argv]
    timings = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stderr
    imported = {line.split()[-1] for line in timings.splitlines()}
    assert "argparse" in imported
    assert not imported & needless
