"""Writes the tables that end `docs/operators.md`, from the converters, rules, passes and limits themselves.

Run `python -m nntool.importers.documentation docs/operators.md` after changing any of them.
"""

import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

from nntool.graph.building.expansions import EXPANSIONS
from nntool.graph.ops import InputParameters
from nntool.graph.ops.window import MAX_WINDOW
from nntool.graph.parameters import MAX_ELEMENTS, MAX_RANK
from nntool.graph.passes import PASSES
from nntool.importers import MAX_FILE_BYTES
from nntool.importers.tflite.assembly import MAX_CONSTANT_WORK
from nntool.importers.tflite.converters import CONVERTERS
from nntool.importers.tflite.importer import MAX_NESTING, MAX_UNROLLED_OPERATORS
from nntool.importers.tflite.reader import MAX_OPERANDS, MAX_OPERATORS, MAX_TENSORS

MARKER = "<!-- The rest is written by: python -m nntool.importers.documentation docs/operators.md -->\n"


def with_current_tables(page: str) -> str:
    """The page, with everything after `MARKER` written anew."""
    sections = [
        _table("TFLite operators", ["Operator", "Node", "Notes"], _operators()),
        _table("Rules", ["Rule", "Applies to"], _rules()),
        _table("Expansions", ["Composite operator", "Becomes", "Needs"], _expansions()),
        _table("Passes", ["Pass, in the order of running", "Effect"], _passes()),
        _table("Limits", ["What", "At most"], _limits()),
    ]
    return page.partition(MARKER)[0] + MARKER + "".join(sections)


def _table(title: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [f"| {' | '.join(row)} |\n" for row in (header, ["---"] * len(header), *rows)]
    return f"\n## {title}\n\n{''.join(lines)}"


def _operators() -> Iterable[Sequence[str]]:
    for opcode, each in CONVERTERS.items():
        yield opcode, ", ".join(f"`{kind.op_name}`" for kind in each.node_classes) or "none", each.note


def _rules() -> Iterable[Sequence[str]]:
    classes = dict.fromkeys(kind for each in CONVERTERS.values() for kind in each.node_classes)
    yield from ((text, "the model") for text in InputParameters.rules())
    for text in dict.fromkeys(text for node_class in classes for text in node_class.rules()):
        bound = [f"`{each.op_name}`" for each in classes if text in each.rules()]
        free = [f"`{each.op_name}`" for each in classes if text not in each.rules()]
        if len(bound) <= len(free):
            yield text, ", ".join(bound)
        else:
            yield text, f"all but {', '.join(free)}" if free else "all"


def _expansions() -> Iterable[Sequence[str]]:
    for name, each in sorted(EXPANSIONS.items()):
        takers: dict[str, list[str]] = {}
        for argument, need in each.needs.items():
            takers.setdefault(need.text, []).append(f"`{argument}`")
        yield f"`{name}`", each.result, "; ".join(f"{', '.join(names)}: {text}" for text, names in takers.items())


def _passes() -> Iterable[Sequence[str]]:
    return ((f"`{name}`", run_pass.__doc__ or "") for name, run_pass in PASSES.items())


def _limits() -> Iterable[Sequence[str]]:
    limits = {
        "Bytes in the file": MAX_FILE_BYTES,
        "Operators": MAX_OPERATORS,
        "Operators in all steps of all loops, with their conditions and counters": MAX_UNROLLED_OPERATORS,
        "Depth of loops and branches inside each other": MAX_NESTING,
        "Tensors": MAX_TENSORS,
        "Inputs, or outputs, of the model or of one operator": MAX_OPERANDS,
        "Axes of a tensor": MAX_RANK,
        "Elements of a tensor, or of a convolution's or pool's input once padded": MAX_ELEMENTS,
        "Results and multiply-accumulates of all operators that read only constants": MAX_CONSTANT_WORK,
        "Side of a window, stride and dilation": MAX_WINDOW,
    }
    return ((what, f"{limit:,}") for what, limit in limits.items())


if __name__ == "__main__":
    path = Path(sys.argv[1])
    path.write_text(with_current_tables(path.read_text()))
