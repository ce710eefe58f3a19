"""Setting and reading the options of nodes."""

import warnings

from nntool.api._node_options import (
    AUTOTILER_HINTS,
    THRESHOLDS,
    WITHOUT_EFFECT,
    kept_options,
    node_options,
    option_values,
    standard_name,
)
from nntool.api._quantizing import Quantizing
from nntool.api._values import boolean, number
from nntool.errors import NNToolError
from nntool.graph import Parameters
from nntool.graph.ops.detection import SSDDetectorParameters


class NodeOptionMethods(Quantizing):
    def set_node_option(self, name: str, option_name: str, value: object = None) -> None:
        """Set an option, or clear it with 0, False or None. One that the node lacks only warns."""
        node, option = self._named(name), standard_name(option_name)
        if option in AUTOTILER_HINTS and self.settings.get("backend") == "autotiler":
            with self._own_edges():
                for each in (self, self._origin.graph if self._origin else self):
                    if node.name in each:
                        each[node.name].at_options[option] = value is not None and boolean(str(value))
        elif option in WITHOUT_EFFECT:
            warnings.warn(f"{option} has no effect: {WITHOUT_EFFECT[option]}", stacklevel=2)
        elif option in node_options(self, node):
            with self._editing() as G:
                node_options(G, G[node.name])[option].set(value)
        elif kept := kept_options(node).get(option):
            with self._own_edges():
                for each in (self, self._origin.graph if self._origin else self):
                    if node.name in each:
                        kept.set(each[node.name], option, value)
        elif option in THRESHOLDS and isinstance(node, SSDDetectorParameters):
            self._set_detectors(option.lower(), number(str(value)))
        else:
            warnings.warn(f"{name} has no option {option_name}, so nothing changed", stacklevel=2)

    def get_node_option(self, name: str, option_name: str) -> object:
        """An option's value, which is False while it is off; None if the node lacks it."""
        return option_values(self, self._named(name)).get(standard_name(option_name))

    def _set_detectors(self, key: str, value: float) -> None:
        with self._editing() as G:
            for node in G.nodes(SSDDetectorParameters):
                node.parameters[key] = value
            G.add_dimensions()

    def _named(self, name: str) -> Parameters:
        if name not in self:
            raise NNToolError(f"{self.name} has no node named {name!r}")
        return self[name]
