"""Compiles a model's bytes, runs them, and compares with LiteRT."""

import numpy as np

from nntool.compiler import plan_graph
from nntool.errors import BudgetError
from nntool.graph.checks import require_known
from nntool.graph.passes import optimize
from nntool.importers.tflite import import_tflite
from nntool.options import Options
from nntool.runners import run_plan
from nntool.tiler.plan import Branch, Call, Loop, Part, When
from tests.models import litert
from tests.runners.tools import SANITIZING_GCC, needs

# The same checks in half the compile time. Without the last flag, undefined behaviour is named instead of trapped.
QUICK_TO_BUILD = ["-Og", "--param=asan-instrumentation-with-call-threshold=0", "-fsanitize-undefined-trap-on-error"]


def graph_of(model):
    G = import_tflite(model, "model")
    require_known(G)
    optimize(G)
    return G


def plan_of(G, target, **options):
    """Plans a graph as `compile` does, but with all its channels."""
    return plan_graph(G, Options(target, **options))


def least_l1(G, cores=8):
    try:
        plan_of(G, "host", cores=cores, l1=0)
    except BudgetError as refusal:
        return refusal.needed
    return 0


def host_compiler():
    """GCC with its sanitizers where there is one; else zig, whose address sanitizer does not link."""
    return None if needs("gcc").args[0] else [*SANITIZING_GCC, *QUICK_TO_BUILD, "-Werror"]


def assert_same(actual, expected):
    assert len(actual) == len(expected)
    for mine, theirs in zip(actual, expected, strict=True):
        np.testing.assert_array_equal(mine, theirs, strict=True)


def assert_exact(model, inputs, port, **budgets):
    """Returns the plan."""
    plan = plan_of(graph_of(model), port, **budgets)
    result = run_plan(plan, "model", inputs, compiler=host_compiler() if port == "host" else None)
    assert_same(result.outputs, litert.run_samples(model, inputs))
    return plan


def actions(body):
    """Every action, nested ones too."""
    for action in body:
        yield action
        if isinstance(action, When | Loop | Part | Branch):
            yield from actions(action.body)


def kernels_of(plan):
    return [action.kernel for step in plan.steps for action in actions(step.body) if isinstance(action, Call)]
