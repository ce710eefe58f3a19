"""What differs on Windows and macOS. These tests need only nntool and pytest, so they run there too."""

import ast
import io
import os
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest

import nntool
from nntool.errors import NNToolError
from nntool.generators.writing import MANIFEST, write_listed
from nntool.identifiers import c_identifier
from nntool.model.dumps import npz_bytes
from nntool.runners.execution import execute
from nntool.samples.sources import find_files
from nntool.storage import names
from nntool.storage.folders import locked, scratch_folder
from nntool.storage.results import check_writable, write_files
from nntool.text import command_words, shell_word

PACKAGE = Path(nntool.__file__).parent
UNIX_MODULES = {"fcntl", "grp", "pty", "pwd", "readline", "resource", "termios", "tty"}
SUSPECTS = re.compile(rf"_text\(|\.open\(|subprocess|import ({'|'.join(UNIX_MODULES)})\b")  # parsing all is slow
only_windows = pytest.mark.skipif(sys.platform != "win32", reason="other systems replace open and read-only files")


def python(code, *arguments):
    return [sys.executable, "-c", code, *map(str, arguments)]


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.name != MANIFEST}


def takes_the_locales_encoding(call):
    name, keywords = getattr(call.func, "attr", ""), {keyword.arg for keyword in call.keywords}
    if "encoding" in keywords:
        return False
    if name == "open":
        return not call.args or getattr(call.args[0], "value", None) in ("r", "w", "a")
    return (
        "text" in keywords
        if name in ("run", "Popen")
        else len(call.args) == {"read_text": 0, "write_text": 1}.get(name)
    )


def test_no_file_needs_unix_or_the_locales_encoding():
    """The lint's `mypy --platform win32` finds the names that os and signal lack, but not these."""
    found = []
    for path in (*PACKAGE.rglob("*.py"), *PACKAGE.parent.glob("examples/**/*.py")):
        text = path.read_text("utf-8")
        for node in ast.walk(ast.parse(text if SUSPECTS.search(text) else "")):
            if (isinstance(node, ast.Import) and UNIX_MODULES & {alias.name for alias in node.names}) or (
                isinstance(node, ast.Call) and takes_the_locales_encoding(node)
            ):
                found.append(f"{path.relative_to(PACKAGE.parent)}: {ast.unparse(node)}")
    assert not found, "\n".join(found)


def test_the_package_can_be_unpacked_on_any_disk():
    paths = [path.relative_to(PACKAGE).as_posix().lower() for path in PACKAGE.rglob("*")]
    assert len(set(paths)) == len(paths)
    assert not {Path(path).name.partition(".")[0] for path in paths} & {"aux", "con", "nul", "prn"}


def test_no_project_is_named_after_a_device():
    assert [c_identifier(name) for name in ("aux", "COM1", "conv")] == ["model_aux", "model_COM1", "conv"]


def test_windows_commands_keep_backslashes_and_use_double_quotes(monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")
    assert command_words(r'"C:\My tools\sim.exe" -f C:\a\#1 {elf}') == [
        r"C:\My tools\sim.exe",
        "-f",
        r"C:\a\#1",
        "{elf}",
    ]
    words = [r"C:\nets\a.onnx", "x=1,3", "my nets\\", 'a"b', ""]
    assert [shell_word(word) for word in words] == [r"C:\nets\a.onnx", '"x=1,3"', r'"my nets\\"', '"a""b"', '""']


def test_an_archive_is_the_same_on_windows(monkeypatch):
    here = npz_bytes({"a": np.arange(3)})
    monkeypatch.setattr(sys, "platform", "win32")
    assert npz_bytes({"a": np.arange(3)}) == here
    assert zipfile.ZipFile(io.BytesIO(here)).infolist()[0].create_system == 3


def test_samples_are_in_one_order_everywhere(tmp_path):
    for name in ("a.npy", "B.npy"):
        (tmp_path / name).touch()
    assert [path.name for path in find_files(tmp_path / "*.npy")] == ["B.npy", "a.npy"]


def test_two_results_may_not_differ_only_in_case_where_that_is_ignored(tmp_path, monkeypatch):
    monkeypatch.setattr(names, "IGNORES_CASE", True)
    with pytest.raises(NNToolError, match="named twice"):
        check_writable([tmp_path / "out.json", tmp_path / "OUT.json"])
    with pytest.raises(NNToolError, match="would be one file"):
        write_listed({"op.c": "1", "Op.c": "2"}, tmp_path / MANIFEST)


@pytest.mark.parametrize("text", ["same\n", "other\n"])
def test_a_project_may_change_the_case_of_its_name(tmp_path, text):
    write_listed({"Net.c": "same\n"}, tmp_path / MANIFEST)
    if not (tmp_path / "net.c").exists():
        (tmp_path / "net.c").hardlink_to(tmp_path / "Net.c")  # one file with two names, as where case is ignored
    write_listed({"net.c": text}, tmp_path / MANIFEST)
    assert contents(tmp_path) == {"net.c": text.encode()}


def test_the_null_device_takes_a_result():
    check_writable([Path(os.devnull)])
    write_files({Path(os.devnull): b"result"})
    assert Path(os.devnull).read_bytes() == b""


def test_a_programs_lines_end_alike():
    assert execute(python(r"import os; os.write(1, b'a\r\nb')"), 600) == "a\nb\n"


def test_a_killed_nntool_leaves_no_program_and_no_lock(tmp_path):
    """The program's own child holds a folder, so taking that folder waits for its end."""
    holder = (
        "import sys, time, pathlib, nntool.storage.folders as f\nwith f.scratch_folder(pathlib.Path(sys.argv[1])) as s:"
    )
    holder += " (s / 'held').touch(); time.sleep(100); (s.parent / 'outlived').touch()"
    program = python("import subprocess, sys; subprocess.run(sys.argv[1:])", *python(holder, tmp_path))
    starter = "import sys; from nntool.runners.execution import execute; execute(sys.argv[1:], 600)"
    with subprocess.Popen(python(starter, *program)) as started:
        while not (held := list(tmp_path.glob("*/held"))):
            with pytest.raises(subprocess.TimeoutExpired):
                started.wait(0.05)
        with scratch_folder(tmp_path):
            assert held[0].exists()
        started.kill()
    with locked(held[0].parent):
        pass
    with scratch_folder(tmp_path) as fresh:
        assert list(tmp_path.iterdir()) == [fresh]


@only_windows
def test_a_file_that_is_open_changes_none(tmp_path):
    write_files({tmp_path / "a": b"old", tmp_path / "b": b"old"})
    with (tmp_path / "b").open("rb"), pytest.raises(NNToolError, match="another program has it open"):
        write_files({tmp_path / "a": b"new", tmp_path / "b": b"new"})
    assert contents(tmp_path) == {"a": b"old", "b": b"old"}


@only_windows
def test_a_read_only_file_leaves_no_scratch_folder(tmp_path):
    with scratch_folder(tmp_path) as scratch:
        (scratch / "copy").touch(0o444)
    assert not contents(tmp_path)
