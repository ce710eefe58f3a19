"""Estimates the size of a project's program from its C, without compiling it. benchmarks/estimates.py has the error."""

import functools
import re
from collections.abc import Iterable

from nntool.generators.network import with_includes
from nntool.generators.sharing import write_steps
from nntool.generators.steps import StepWriter
from nntool.generators.table_loops import TableLoopCode
from nntool.tiler.kernel import WORD
from nntool.tiler.plan import Plan

_COMMENT = re.compile(r"/\*.*?\*/", re.DOTALL)
_FUNCTION = re.compile(r"\b(nn_\w+)\([^;{}]*\)\n\{(.*?)\n\}", re.DOTALL)
_NAME = re.compile(r"\bnn_\w+")

# A least-squares fit of the relative error, on 20 models that zig built for four targets.
_FIXED_BYTES = 4000  # the start-up code, the port and the example
_BYTES_PER_STEP_CHARACTER = 0.55
_BYTES_PER_KERNEL_STATEMENT = 30
_VECTOR_BYTES = 5000  # since vector kernels are inlined for each width


def estimated_code_bytes(plan: Plan) -> int:
    """Estimates the bytes of the example program without the model's constants, to the nearest hundred."""
    writer = StepWriter("network", plan.budget)
    steps, script = write_steps(plan, writer)
    lines, table_bytes = [], WORD * sum(map(len, script.rows if script else ()))
    for code in script.functions if script else steps.values():
        if isinstance(code, TableLoopCode):
            lines += [line for call in code.calls for line in call]
            table_bytes += code.row_bytes * len(code.rows)
        else:
            lines += [*code.lines, *(line for part in code.parts for line in part.lines)]
    kernels, characters = _reached_code(" ".join(lines), writer.headers), len("".join(lines).replace(" ", ""))
    size = _BYTES_PER_STEP_CHARACTER * characters + _BYTES_PER_KERNEL_STATEMENT * kernels.count(";")
    return int(round(_FIXED_BYTES + size + table_bytes + _VECTOR_BYTES * ("__riscv_v" in kernels), -2))


def _reached_code(caller: str, headers: Iterable[str]) -> str:
    """Returns the bodies of the functions that some C can reach in the kernels' headers."""
    texts = with_includes(f"kernels/{header}" for header in headers).values()
    unseen = {name: body for text in texts for name, body in _functions(text).items()}
    reached = [caller]
    for body in reached:
        reached += [unseen.pop(name) for name in _NAME.findall(body) if name in unseen]
    return "".join(reached[1:])


@functools.cache
def _functions(header: str) -> dict[str, str]:
    return dict(_FUNCTION.findall(_COMMENT.sub("", header)))
