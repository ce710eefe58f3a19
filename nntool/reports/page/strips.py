"""Cuts the graph's picture into strips of a few rows, which the page sets side by side like newspaper columns."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from nntool.graph import NNGraph, Parameters
from nntool.reports.layering import Place, lay_out

BOX_WIDTH, BOX_HEIGHT = 164, 42
LINE_LENGTH = 23  # characters. A name has two lines
_ROW_GAP = 14
_ROW_HEIGHT = BOX_HEIGHT + _ROW_GAP
_MARGIN = 6
_STRIPS_ACROSS = 5
_FEWEST_ROWS, _MOST_ROWS = 3, 14


@dataclass
class Strip:
    """A Strip holds the boxes and arrows of a few rows of the picture."""

    top: int
    height: int
    places: list[Place] = field(default_factory=list)
    boxes: list[tuple[Parameters, int, int]] = field(default_factory=list)  # with the middle and the top
    paths: dict[str, None] = field(default_factory=dict)  # in order, each once

    @property
    def left(self) -> int:
        return round(min(place.x - place.width / 2 for place in self.places)) - _MARGIN

    @property
    def width(self) -> int:
        return round(max(place.x + place.width / 2 for place in self.places)) + _MARGIN - self.left


def strips_of(G: NNGraph, nodes: Sequence[Parameters]) -> list[Strip]:
    """Lays the nodes out in strips. An arrow that leaves one at the bottom enters the next at the top."""
    sizes = {node.name: (BOX_WIDTH, BOX_HEIGHT) for node in nodes}
    arrows = dict.fromkeys((edge.from_node.name, node.name) for node in nodes for edge in G.in_edges(node))
    layout = lay_out(sizes, [arrow for arrow in arrows if arrow[0] in sizes])
    rows = {y: row for row, y in enumerate(sorted({place.y for place in layout.boxes.values()}))}
    count = min(max(-(-len(rows) // _STRIPS_ACROSS), _FEWEST_ROWS), _MOST_ROWS)
    strips = [
        Strip(first * _ROW_HEIGHT - _ROW_GAP, min(count, len(rows) - first) * _ROW_HEIGHT + _ROW_GAP)
        for first in range(0, len(rows), count)
    ]
    for node in nodes:
        place = layout.boxes[node.name]
        strip = strips[rows[place.y] // count]
        strip.places.append(place)
        strip.boxes.append((node, round(place.x), rows[place.y] * _ROW_HEIGHT))
    for upper, lower in (pair for route in layout.routes for pair in pairwise(route)):
        for place in (upper, lower):
            strips[rows[place.y] // count].places.append(place)
            strips[rows[place.y] // count].paths[_path(upper, lower, rows[lower.y] * _ROW_HEIGHT)] = None
    return strips


def _path(upper: Place, lower: Place, end: int) -> str:
    """Returns the SVG path across the gap above `end`, and on through the row if the arrow only passes there."""
    start, middle = end - _ROW_GAP, end - _ROW_GAP // 2
    onwards = "" if lower.width else f"v{BOX_HEIGHT}"
    return f"M{upper.x:.0f} {start}C{upper.x:.0f} {middle} {lower.x:.0f} {middle} {lower.x:.0f} {end}{onwards}"
