"""Runs the node tests that come with the `onnx` package, for the operators that have converters.

python -m tests.onnx_import.node_cases Conv Gemm    says what becomes of each case
python -m tests.onnx_import.node_cases --write      rewrites the table in docs/onnx-operators.md
"""

import functools
import importlib
import inspect
import pkgutil
import re
import sys
import warnings
from collections import defaultdict
from pathlib import Path
from unittest import mock

import numpy as np
import onnx
from onnx import numpy_helper
from onnx.backend.test.case import node as package

from nntool.errors import NNToolError
from nntool.graph.execution import run_graph
from nntool.graph.unknown import require_known
from nntool.importers.onnx.converters import CONVERTERS
from nntool.importers.onnx.importer import import_onnx
from nntool.importers.onnx.reader import OPSETS

PAGE = Path(__file__).parents[2] / "docs" / "onnx-operators.md"
MARKER = "<!-- The rest is written by: python -m tests.onnx_import.node_cases --write -->\n"
PASSED = "passed"


@functools.cache
def cases(op_types=tuple(CONVERTERS)):
    """By operator. A module makes its cases when it is imported, which is slow, so only those that name one are."""
    names = re.compile("|".join(f'"{name}"' for name in op_types))
    # The package would also expand each operator into its definition, which tests other operators.
    unexpanded = mock.patch.object(package, "function_testcase_helper", return_value=([], None))
    with unexpanded, warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        for module in pkgutil.iter_modules(package.__path__):
            path = Path(inspect.getfile(package)).with_name(f"{module.name}.py")
            if not module.ispkg and names.search(path.read_text()):
                importlib.import_module(f"{package.__name__}.{module.name}")
    found = defaultdict(list)
    for case in package._NodeTestCases:
        if "_expanded" not in case.name:
            found[case.model.graph.node[0].op_type].append(case)
    return found


def as_array(value):
    return numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else value


def outcome(case, computed):
    """PASSED, or the refusal, with the first `computed` inputs left as inputs and the rest made initializers."""
    model = onnx.ModelProto()
    model.CopyFrom(case.model)
    for each in model.opset_import:  # a case has the opset of its operator's last change
        each.version = max(each.version, 0 if each.domain else OPSETS[0])
    inputs, expected = ([as_array(each) for each in side] for side in case.data_sets[0])
    for declared, value in list(zip(model.graph.input, inputs, strict=True))[computed:]:
        if isinstance(value, np.ndarray | np.generic):
            model.graph.initializer.append(numpy_helper.from_array(np.asarray(value), declared.name))
    try:
        G = import_onnx(model.SerializeToString())
        require_known(G)
    except NNToolError as error:
        return " ".join(line.strip() for line in str(error).split("\n")[1:-1]) or str(error)
    actual = run_graph(G, [np.asarray(each) for each in inputs[:computed]])
    for found, wanted in zip(actual, map(np.asarray, expected), strict=True):
        assert (found.dtype, found.shape) == (wanted.dtype, wanted.shape), case.name
        if wanted.dtype.kind == "f":
            np.testing.assert_allclose(found, wanted, case.rtol, case.atol, err_msg=case.name)
        else:
            np.testing.assert_array_equal(found, wanted, err_msg=case.name)
    return PASSED


@functools.cache
def outcomes(op_type):
    """For each case: as it is, with all inputs but the first constant, and with all constant."""
    found = {}
    for case in cases()[op_type]:
        counts = (count := len(case.model.graph.input)), min(count, 1), 0
        distinct = {each: outcome(case, each) for each in set(counts)}
        found[case.name] = [distinct[each] for each in counts]
    return found


def row(op_type):
    results = outcomes(op_type).values()
    passed = [sum(each[form] == PASSED for each in results) for form in range(3)]
    counts = " | ".join(f"{count} / {len(results) - count}" if results else "" for count in passed)
    return f"| {op_type} | {counts} | {CONVERTERS[op_type].note} |\n"


def current_page():
    results = [each for op_type in CONVERTERS for each in outcomes(op_type).values()]
    passed = [sum(each[form] == PASSED for each in results) for form in range(3)]
    totals = " | ".join(f"**{count} / {len(results) - count}**" for count in passed)
    header = "| Operator | As given | First input computed | All constant | Notes |\n| --- | --- | --- | --- | --- |\n"
    rows = "".join(map(row, sorted(CONVERTERS)))
    return (
        f"{PAGE.read_text().partition(MARKER)[0]}{MARKER}\n{header}| **All {len(CONVERTERS)}** | {totals} | |\n{rows}"
    )


if __name__ == "__main__":
    if sys.argv[1:] == ["--write"]:
        PAGE.write_text(current_page())
        sys.exit()
    for name in (chosen := tuple(sys.argv[1:] or CONVERTERS)):
        for each in cases(chosen)[name]:
            for count in dict.fromkeys((len(each.model.graph.input), 1, 0)):
                try:
                    print(each.name, f"({count} computed):", outcome(each, count))
                except Exception as error:
                    print(
                        each.name,
                        f"({count} computed): WRONG",
                        type(error).__name__,
                        " ".join(str(error).split())[:300],
                    )
