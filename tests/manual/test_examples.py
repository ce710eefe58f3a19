"""The manual's commands and programs, taken from its pages and run as they stand."""

import re
import shlex
import subprocess
from pathlib import Path

import pytest

from nntool.shell.main import main
from tests.manual.pages import blocks
from tests.support import ROOT

# These install packages or run this suite. test_package.py tries a wheel and the demo.
SETUP = {
    "python3 -m venv .venv",
    ". .venv/bin/activate",
    "pip install .[onnx]",
    "make demo",
    "make test",
    "make test-quick",
}
# Code with these calls needs a training framework. It is compared with the program that made an example's model.
EXPORTS = {"tf.lite.TFLiteConverter": "examples/fashion/train.py", "torch.onnx.export": "examples/pytorch/train.py"}


@pytest.fixture(autouse=True)
def clone(tmp_path, monkeypatch):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)


def commands(code):
    lines = (shlex.split(line, comments=True) for line in code.replace("\\\n", "").splitlines())
    return [tuple(words) for words in lines if words and " ".join(words) not in SETUP]


def follow(*names):
    """Runs the pages' code blocks in order. A command that an earlier page had is not run again."""
    done = set()
    for language, code in (block for name in names for block in blocks(ROOT / name)):
        if language == "python" and not any(call in code for call in EXPORTS):
            exec(code, {})
        elif language == "nntool":
            Path("script").write_text(code)
            assert main(["-s", "script"]) == 0, code
        elif language == "sh":
            for words in (command for command in commands(code) if command not in done):
                done.add(words)
                assert (main(words[1:]) if words[0] == "nntool" else subprocess.run(words).returncode) == 0, words


def test_the_readme_and_the_first_steps(capfd):
    follow("README.md", "docs/first-steps.md")
    printed, warned = capfd.readouterr()
    assert warned == ""
    (answer,) = (code for language, code in blocks(ROOT / "docs/first-steps.md") if language == "text")
    assert printed.partition("\n")[2].startswith(answer)
    assert re.search(r"^output_1:( -?\d+){10}\ncycles: \d+$", printed, re.MULTILINE)
    assert "in int16: node_Conv_89" in printed
    assert "in float32" not in printed
    assert "QSNR" in Path("build/quantized.html").read_text()
    assert "at index 8" in printed.rpartition("Saved the state")[2]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("audio", ["at index 7", "of real time", "Wrote the host project to build/keywords"]),
        ("commands", ["Wrote the gap8 project to build/my network", "Wrote the gap8 project to build/from_state"]),
        ("inputs", ["at index 8", "input_1 takes uint8 1x244x324x1"]),
        ("models", ["at index 8", "c_state_lstm"]),
        ("python", ["\nDEPTHWISE_CONV_2D_0_1 1.0\n"]),
        ("quantization", ["All 12 tensors are identical", "{'scores': array("]),
        ("streaming", ["with time along axis 2", "run 25 gives the first whole result"]),
        ("speed-and-memory", ["streamed constants", "Wrote the rv32 project", "at index 8"]),
    ],
)
def test_a_page(name, expected, capfd):
    follow(f"docs/{name}.md")
    printed, warned = capfd.readouterr()
    assert [text for text in expected if text not in printed] == []
    assert warned == ""


@pytest.mark.parametrize("call", EXPORTS)
def test_the_code_for_exporting_is_that_of_an_example(call):
    (code,) = (code for _, code in blocks(ROOT / "docs/models.md") if call in code)
    program = [line.strip() for line in (ROOT / EXPORTS[call]).read_text().splitlines()]
    assert [line for line in code.splitlines() if line not in program] == []
