"""The package as users get it: a wheel made from the source archive, installed away from the checkout."""

import os
import re
import runpy
import shutil
import subprocess
import sys
import sysconfig
import venv
import zipfile

import numpy as np
import pytest

from tests.manual.pages import PAGES, blocks
from tests.runners.tools import needs
from tests.support import BOOT, EXAMPLE, MODEL, ROOT, litert_output, stored_pixels


def python(*arguments, **options):
    done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """The bin folder of an environment of its own, which borrows only the dependencies of this one."""
    folder = tmp_path_factory.mktemp("package")
    source, environment = folder / "source", folder / "environment"
    for name in ("nntool", "bin", "examples"):
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "setup.py", "MANIFEST.in"):
        shutil.copy(ROOT / name, source)
    files = {path.relative_to(source).as_posix() for path in (source / "nntool").rglob("*") if path.is_file()}
    python("-m", "build", "--no-isolation", "--outdir", folder, source)
    shutil.rmtree(source)
    (wheel,) = folder.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        assert files - set(archive.namelist()) == set()

    venv.create(environment, symlinks=True)
    python("-I", "-m", "pip", "--python", environment, "install", "--no-deps", "--no-index", wheel)
    (site,) = environment.glob("lib/*/site-packages")
    (site / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    return environment / "bin"


@pytest.fixture
def in_sdk(tmp_path):
    """Runs a command with another nntool first on PATH and PYTHONPATH, and in the working directory."""
    old = tmp_path / "old"
    for package in (old / "python" / "nntool", tmp_path / "nntool"):
        package.mkdir(parents=True)
        (package / "__init__.py").write_text("raise SystemExit(97)")
    (old / "nntool").write_text("#!/bin/sh\nexit 97\n")
    (old / "nntool").chmod(0o755)
    settings = {"PATH": f"{old}:{os.environ['PATH']}", "PYTHONPATH": f"{old}/python:", "PYTHONHOME": str(old)}

    def run(*command):
        done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, env=os.environ | settings)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run


def test_an_installed_wheel_compiles_and_runs_the_example(installed, in_sdk, tmp_path):
    launcher = installed / "nntool-isolated"
    in_sdk(launcher, "compile", MODEL, "-o", "project")
    assert (tmp_path / "project" / "fashion.h").is_file()
    in_sdk("make", "-C", "project", "--eval=probe: ; $(PYTHON) -m nntool.errors", "probe")
    in_sdk(launcher, "run", MODEL, "--input", BOOT, "--output", "out.npz")
    with np.load(tmp_path / "out.npz") as outputs:
        np.testing.assert_array_equal(outputs["output_1"], litert_output(stored_pixels(BOOT)))


def test_an_installed_wheel_writes_the_examples_and_keeps_the_users_edits(installed, in_sdk, tmp_path):
    edited = tmp_path / "examples" / "fashion" / "demo.py"
    edited.parent.mkdir(parents=True)
    edited.write_text("mine")
    assert "and kept 1 that" in in_sdk(installed / "nntool-isolated", "examples")
    assert edited.read_text() == "mine"
    for path in (MODEL, BOOT):
        assert (tmp_path / path.relative_to(ROOT)).read_bytes() == path.read_bytes()
    assert not [*(tmp_path / "examples").rglob("*.pyc")]


@needs("cmake")
def test_a_project_of_an_installed_wheel_runs_through_cmake(installed, in_sdk):
    in_sdk(installed / "nntool-isolated", "compile", MODEL, "-o", "project", "--l2", "20000")
    printed = in_sdk("cmake", "-P", "project/run.cmake")
    expected = litert_output(np.full_like(stored_pixels(BOOT), -128))  # the input's zero point
    assert f"output_1: {' '.join(map(str, expected.ravel()))}\ncycles: " in printed


def test_one_line_of_a_makefile_uses_the_installed_rules(installed, in_sdk, tmp_path):
    (tmp_path / "link").symlink_to(installed / "nntool-isolated")
    (tmp_path / "script").write_text("adjust\nset graph_warm_construct $(WARM)\nsave_state\n")
    (tmp_path / "Makefile").write_text(
        f"MODEL_PREFIX = net\nTRAINED_MODEL = {MODEL}\nNNTOOL = nntool\nNNTOOL_SCRIPT = script\nWARM = 1\n"
        "MODEL_L1_MEMORY = 16000\nall:: model\ninclude $(shell ./link --makefile)\n"
    )
    assert f"{installed}/nntool-isolated -g" in in_sdk("make", "-j")
    header = (tmp_path / "BUILD_MODEL" / "netKernels.h").read_text()
    assert "netCNN_Construct(int Warm)" in header
    assert int(re.search(r"_net_L1_Memory_SIZE (\d+)", header)[1]) <= 16000
    assert "nntool-isolated" not in in_sdk("make")


def test_a_checker_sees_the_installed_types_and_catches_misspelt_options(installed, tmp_path):
    """The script's `type: ignore` lines are the mistakes. The manual and the examples must be clean too."""
    scripts = [(ROOT / "tests" / "api" / "user_script.py").read_text()]
    scripts += [code for page in PAGES for language, code in blocks(page) if language == "python"]
    scripts += [path.read_text() for path in ROOT.glob("examples/**/*.py")]
    for number, code in enumerate(scripts):
        if "from nntool.api" in code and "import torch" not in code:  # PyTorch is optional, and slow to check
            (tmp_path / f"script_{number}.py").write_text(code)
    interpreter = ("--python-executable", installed / "python")
    printed = python("-I", "-m", "mypy", "--strict", *interpreter, ".", cwd=tmp_path, env={"PATH": os.environ["PATH"]})
    assert int(re.search(r"no issues found in (\d+) source files", printed)[1]) > 10


def test_setup_tells_an_old_python_what_to_do(monkeypatch):
    monkeypatch.setattr(sys, "version_info", (3, 8, 20))
    with pytest.raises(SystemExit, match=r"(?s)needs Python 3\.11.*migrating\.md"):
        runpy.run_path(ROOT / "setup.py")


def test_the_demo_prints_its_answer_and_cycles(tmp_path):
    printed = python(EXAMPLE / "demo.py", cwd=tmp_path)
    assert "ankle_boot.png: ankle boot" in printed
    assert "MACs/cycle" in printed
    assert (tmp_path / "build" / "fashion" / "Makefile").is_file()
