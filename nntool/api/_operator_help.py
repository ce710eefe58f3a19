"""The supported operators, as `help tflite` lists them."""

import textwrap

from nntool.importers.tflite.converters import CONVERTERS

_LINE_WIDTH = 120


def tflite_help() -> str:
    indent = max(map(len, CONVERTERS)) + 2
    rows = [
        textwrap.fill(f"{opcode:{indent}}{each.note}", _LINE_WIDTH, subsequent_indent=" " * indent)
        for opcode, each in CONVERTERS.items()
    ]
    return "\n".join(
        [f"These {len(rows)} TFLite operators are supported; docs/operators.md has their types and rules.", "", *rows]
    )
