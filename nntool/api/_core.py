"""What the parts of the public `NNGraph` share."""

from typing import Self

from nntool import graph
from nntool.graph.passes import optimize
from nntool.quantization.origin import Origin


class Core(graph.NNGraph):
    def __init__(self, name: str = "model") -> None:
        super().__init__(name)
        self.settings: dict[str, bool | int | float | str] = {}  # those that differ from their defaults
        self._origin: Origin | None = None  # set once nntool has quantized the graph

    def copy(self) -> Self:
        """A graph that can be changed without changing this one."""
        G = self._taking_over(super().copy())
        G.settings = dict(self.settings)
        G._origin = self._origin and self._origin.copy()
        return G

    def _optimized(self) -> Self:
        G = self._taking_over(super().copy())
        G.settings, G._origin = self.settings, self._origin
        optimize(G)
        return G

    def _become(self, plain: graph.NNGraph) -> None:
        """Take over the nodes of a graph that is not used again. Each keeps the options of its namesake here."""
        for node in self.nodes():
            if node.name in plain:
                plain[node.name].at_options = node.at_options | plain[node.name].at_options
        vars(self).update({name: vars(plain)[name] for name in vars(graph.NNGraph())})

    @classmethod
    def _taking_over(cls, plain: graph.NNGraph) -> Self:
        # Importers lie below this package, so they can only build the base class.
        G = cls()
        G._become(plain)
        return G
