"""Writes the tables that end `docs/operators.md`, from the converters, rules and passes themselves.

Run `python -m nntool.importers.documentation docs/operators.md` after changing any of them.
"""

import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

from nntool.graph.building.expansions import EXPANSIONS
from nntool.graph.ops import InputParameters
from nntool.graph.passes import PASSES
from nntool.importers.tflite.converters import CONVERTERS

MARKER = "<!-- The rest is written by: python -m nntool.importers.documentation docs/operators.md -->\n"
_INTRODUCTIONS = {
    "TFLite operators": "An operator with no node is worked out at import. `show` lists a model's nodes.",
    "Rules": "A node's types and attributes must follow these. A refusal quotes the rule that was broken.",
    "Expansions": "ONNX models and the [builder](builder.md) have these operators, which become several nodes.",
    "Passes": "`compile` and `run` rewrite the graph with these, as the shell's `fusions` does.",
}


def with_current_tables(page: str) -> str:
    """The page, with everything after `MARKER` written anew."""
    sections = [
        _table("TFLite operators", ["Operator", "Node", "Notes"], _operators()),
        _table("Rules", ["Rule", "Applies to"], _rules()),
        _table("Expansions", ["Composite operator", "Becomes", "Needs"], _expansions()),
        _table("Passes", ["Pass, in the order of running", "Effect"], _passes()),
    ]
    return page.partition(MARKER)[0] + MARKER + "".join(sections)


def _table(title: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [f"| {' | '.join(row)} |\n" for row in (header, ["---"] * len(header), *rows)]
    return f"\n## {title}\n\n{_INTRODUCTIONS[title]}\n\n{''.join(lines)}"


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


if __name__ == "__main__":
    path = Path(sys.argv[1])
    path.write_text(with_current_tables(path.read_text()))
