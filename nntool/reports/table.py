"""Plain-text tables."""

from collections.abc import Mapping, Sequence

Cell = str | int | float | None


def format_table(rows: Sequence[Mapping[str, Cell]]) -> str:
    """Each row maps headings to cells. Numbers are aligned right, and a column without values is left out."""
    columns = []
    for heading in dict.fromkeys(heading for row in rows for heading in row):
        cells = [row.get(heading) for row in rows]
        if all(cell is None for cell in cells):
            continue
        texts = [heading, *map(_text, cells)]
        width = max(map(len, texts))
        align = str.ljust if any(isinstance(cell, str) for cell in cells) else str.rjust
        columns.append([align(text, width) for text in texts])
    return "\n".join("  ".join(line).rstrip() for line in zip(*columns, strict=True))


def _text(cell: Cell) -> str:
    if cell is None or isinstance(cell, str):
        return cell or ""
    return f"{cell:,.2f}" if isinstance(cell, float) else f"{cell:,}"
