"""The shell has no way of its own to the compiler: it uses public names, and every command plans alike."""

import ast

import numpy as np
import pytest

from nntool import compiler
from nntool.api import builder as nn
from nntool.shell import commands
from nntool.shell.main import main
from nntool.targets.gap8 import pmsis_l1_bytes
from tests.state.support import shell_after
from tests.support import MODEL, ROOT


def test_the_shell_uses_no_private_name_of_another_package():
    private = set()
    for path in (ROOT / "nntool" / "shell").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom):
                private |= {*node.module.split("."), *(alias.name for alias in node.names)}
            elif isinstance(node, ast.Attribute) and ast.unparse(node.value) not in ("self", "self.history"):
                private.add(node.attr)
    of_libraries = {"_actions", "_build_history_parser"}  # argparse's and cmd2's
    assert {name for name in private if name.startswith("_") and not name.endswith("__")} == of_libraries


def test_a_budget_reaches_the_planner_in_the_object_that_compile_was_given(monkeypatch, tmp_path):
    seen, write, planner = [], commands.compile_project, compiler.Planner
    monkeypatch.setattr(commands, "compile_project", lambda *given: seen.append(given[2]) or write(*given))
    monkeypatch.setattr(compiler, "Planner", lambda *given: seen.append(given[-1]) or planner(*given))
    assert main(["compile", str(MODEL), "-o", str(tmp_path), "--l1", "20000"]) == 0
    given, planned = seen
    assert planned is given
    assert given.l1 == 20000


@pytest.mark.parametrize(("l1", "cores"), [(9000, 3), (30_000, 8)])
def test_performance_gen_and_run_make_the_same_plan(l1, cores, monkeypatch, tmp_path):
    """Its batch of two and its int8 ends are the same for an application, whose L1 also holds the stacks."""
    monkeypatch.chdir(tmp_path)
    net, rng = nn.Builder("net"), np.random.default_rng(0)
    G = net.build(nn.conv(net.input((2, 24, 24, 8)), rng.normal(size=(3, 3, 8, 16))))
    np.save("x.npy", sample := rng.normal(size=(2, 24, 24, 8)).astype(np.float32))
    G.quantize(G.collect_statistics(sample), graph_options={"io": "int8", "hwc": True})
    G.adjust_order()
    G.write_graph_state("net.json", {"l1_size": l1, "l2_size": 200_000, "l3_size": 0, "cluster_num_cores": cores})
    plans, check_plan = [], compiler.check_plan
    monkeypatch.setattr(compiler, "check_plan", lambda plan: plans.append(plan) or check_plan(plan))
    budgets = f"--l1 {l1 - pmsis_l1_bytes(cores, is_external=True)} --l2 200000 --l3 0 --cores {cores}"
    shell_after("open net.json", "gen -M out", "performance", f"run --input x.npy {budgets}", f"compile -o c {budgets}")
    generated, *others = ((plan.budget, plan.memory, repr(plan.steps)) for plan in plans)
    assert others == [generated] * 3
    assert plans[0].steps[0].tiles > 1


def test_performance_runs_the_plan_of_gen_without_adjust_too(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    net, rng = nn.Builder("net"), np.random.default_rng(0)
    G = net.build(nn.softmax(nn.dense(net.input((1, 8)), rng.normal(size=(8, 4)))))
    G.quantize(G.collect_statistics(rng.uniform(0, 1, (4, 1, 8))))
    G.write_graph_state("net.json")
    plans, check_plan = [], compiler.check_plan
    monkeypatch.setattr(compiler, "check_plan", lambda plan: plans.append(plan) or check_plan(plan))
    shell_after("open net.json", "gen -M out", "performance")
    generated, measured = plans
    assert measured.inputs[0].dtype == np.int8
    assert repr(measured.steps) == repr(generated.steps)
