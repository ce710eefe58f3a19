"""Drawing a graph and checking it."""

import os
import warnings
from collections.abc import Iterable
from pathlib import Path

from nntool.api._core import Core
from nntool.api._files import check_writable, write_files
from nntool.errors import NNToolError
from nntool.graph import Parameters
from nntool.graph.passes.rewrite import is_unread
from nntool.reports.steps import listed_nodes

_GRAPHVIZ_SUFFIXES = (".dot", ".gv")
_OTHER_PICTURES = (".pdf", ".png", ".jpg", ".jpeg")


class Inspection(Core):
    def draw(
        self,
        all_dims: bool = False,
        filepath: str | os.PathLike[str] | None = None,
        view: bool = True,
        expressions: str | None = None,
        quant_labels: bool = False,
        fusions: bool = False,
        nodes: Iterable[Parameters | str] | None = None,
        *,
        show_constants: bool = False,
    ) -> Path:
        """Write an .svg picture, by default named after the graph, or a .dot or .gv file. Returns its path.

        `view`, `expressions` and `fusions` have no effect: nothing is opened, and a box always lists what it fused.
        """
        from nntool.reports.drawing import Drawing

        path = _picture_path(Path(filepath or "."), self.name)
        check_writable([path], other_paths=[])
        names = None if nodes is None else [node if isinstance(node, str) else node.name for node in nodes]
        if missing := [name for name in names or () if name not in self]:
            raise NNToolError(f"{self.name} has no node named {missing[0]!r}")
        chosen = None if names is None else {self[name] for name in names}
        if not (listed := listed_nodes(self, chosen, show_constants=show_constants)):
            raise NNToolError("there are no nodes to draw")
        drawing = Drawing.of(self, listed, all_dims=all_dims, with_types=quant_labels)
        write_files(
            {path: (drawing.to_dot() if path.suffix.lower() in _GRAPHVIZ_SUFFIXES else drawing.to_svg()).encode()}
        )
        return path

    def _unread_nodes(self) -> list[Parameters]:
        """Raises for a node that does not fit its inputs."""
        G = self.copy()
        unread_inputs = [node for node in G.input_nodes() if not G.reader_count(node)]
        return [*unread_inputs, *(node for node in G if is_unread(G, node))]


def _picture_path(path: Path, graph_name: str) -> Path:
    """Its suffix is always a picture's, so that no model or sample is overwritten."""
    if path.is_dir():
        return path / f"{graph_name}.svg"
    if path.suffix.lower() in _OTHER_PICTURES:
        warnings.warn(f"no {path.suffix} file is drawn: the picture is SVG, which browsers show", stacklevel=3)
        return path.with_suffix(".svg")
    return path if path.suffix.lower() in (".svg", *_GRAPHVIZ_SUFFIXES) else path.with_name(f"{path.name}.svg")
