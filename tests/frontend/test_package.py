"""The package as users get it: a wheel made from the source archive, installed away from the checkout."""

import os
import shutil
import subprocess
import sys
import zipfile

import numpy as np

from tests.frontend.support import BOOT, EXAMPLE, MODEL, ROOT, litert_output, stored_pixels


def python(*arguments, **options):
    done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_an_installed_wheel_compiles_and_runs_the_example(tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    shutil.copytree(ROOT / "nntool", source / "nntool", ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copytree(ROOT / "bin", source / "bin")
    for name in ("pyproject.toml", "setup.py", "MANIFEST.in"):
        shutil.copy(ROOT / name, source)
    files = {path.relative_to(source).as_posix() for path in (source / "nntool").rglob("*") if path.is_file()}
    python("-m", "build", "--no-isolation", "--outdir", tmp_path, source)
    shutil.rmtree(source)
    (wheel,) = tmp_path.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        assert files - set(archive.namelist()) == set()

    python("-m", "pip", "install", "--no-deps", "--no-index", "--target", site, wheel)
    away = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(site)}}
    assert python("-c", "import nntool.api; print(nntool.api.__file__)", **away).startswith(str(site))
    python(site / "bin" / "nntool", "compile", MODEL, "-o", "project", **away)
    assert (tmp_path / "project" / "fashion.h").is_file()
    python(site / "bin" / "nntool", "run", MODEL, "--input", BOOT, "--output", "out.npz", **away)
    with np.load(tmp_path / "out.npz") as outputs:
        np.testing.assert_array_equal(outputs["output_1"], litert_output(stored_pixels(BOOT)))


def test_the_demo_prints_its_answer_and_cycles(tmp_path):
    printed = python(EXAMPLE / "demo.py", cwd=tmp_path)
    assert "ankle_boot.png: ankle boot" in printed
    assert "MACs/cycle" in printed
    assert (tmp_path / "build" / "fashion" / "Makefile").is_file()
