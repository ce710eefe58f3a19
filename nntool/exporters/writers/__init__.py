"""For each class of node, the operators that give its results."""

from nntool.exporters.emitter import Emitter
from nntool.exporters.model import InexpressibleError, Tensor
from nntool.exporters.writers import (
    camera,
    detection,
    elementwise,
    filters,
    gru,
    layout,
    recurrent,
    reductions,
    windows,
)
from nntool.exporters.writers.base import Table

WRITERS: Table = {
    **camera.WRITERS,
    **detection.WRITERS,
    **elementwise.WRITERS,
    **filters.WRITERS,
    **gru.WRITERS,
    **layout.WRITERS,
    **recurrent.WRITERS,
    **reductions.WRITERS,
    **windows.WRITERS,
}


def write(out: Emitter) -> list[Tensor]:
    """The stored values of a node's outputs, by the writer of its nearest class."""
    for kind in type(out.node).__mro__:
        if kind in WRITERS:
            written = WRITERS[kind](out.node, out)
            return [written] if isinstance(written, Tensor) else written
    raise InexpressibleError(f"LiteRT has no operator like {out.node.op_name}")
