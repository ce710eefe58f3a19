"""`cmake -P run.cmake`, which builds and runs a project's example without make."""

import os
import shutil
import subprocess
import sys

import pytest

from nntool.generators.project import project_files
from nntool.generators.writing import write_project
from nntool.targets import TARGETS
from tests.generators.networks import integer_model, plan_of
from tests.generators.test_external import assert_advice_is_right, too_full_plan
from tests.generators.test_project import assert_example_prints_litert_outputs
from tests.runners.tools import needs, needs_for

pytestmark = needs("cmake")


def run_script(project, *options, emulator=""):
    """Runs the script from another folder, with no program on PATH but the emulator."""
    tools = project.parent / "tools"
    tools.mkdir()
    if emulator:
        (tools / emulator).symlink_to(shutil.which(emulator))
    command = [shutil.which("cmake"), "-Werror=dev", *options, "-P", project / "run.cmake"]
    done = subprocess.run(command, cwd=tools, env=os.environ | {"PATH": str(tools)}, capture_output=True, text=True)
    return done.returncode, done.stdout, " ".join(done.stderr.split())


@pytest.fixture
def project(tmp_path):
    return tmp_path / "a b's $(模型)"


@pytest.mark.parametrize(("target", "l2"), [("host", 1500), pytest.param("esp32c3", None, marks=needs_for("esp32c3"))])
def test_the_example_runs_here_and_on_an_emulator(project, target, l2):
    """tests/test_package.py runs one on a simulator."""
    plan = plan_of(model := integer_model(), target, l2=l2)
    assert bool(plan.flash_bytes) == bool(l2)
    write_project(project_files(plan, "net"), project)
    status, printed, errors = run_script(project, emulator=TARGETS[target].runner.emulator.partition(" ")[0])
    assert (status, errors) == (0, "")
    assert_example_prints_litert_outputs(printed, model, plan)


@pytest.mark.parametrize(
    ("body", "options", "cause"),
    [
        ("return STATUS;", ["-DCFLAGS=-w -DSTATUS=3"], "the firmware failed: 3"),
        ("for (volatile int i = 1; i;) {}", ["-DTIME_LIMIT=0.1"], "hung, and was stopped after TIME_LIMIT=0.1 s"),
        ("return missing;", [], "undeclared identifier 'missing'"),
        ("", [f"-DPYTHON={sys.executable}.gone"], "nntool is not installed for"),
    ],
)
def test_a_failure_names_its_cause(project, body, options, cause):
    files = project_files(plan_of(integer_model(), "host"), "net")
    write_project(files | {"net.c": "", "main.c": f"int main(void) {{ {body} }}"}, project)
    status, _, errors = run_script(project, *options)
    assert status != 0
    assert cause in errors


def test_it_says_how_far_to_lower_l2(project):
    write_project(project_files(too_full_plan(), "net"), project)
    status, _, errors = run_script(project, "-DRUN=OFF")
    assert status != 0
    assert_advice_is_right(errors)
