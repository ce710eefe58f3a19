"""`remove` and `extract`."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace

from nntool import graph
from nntool.api._camera import attach_cameras, detach_cameras
from nntool.api._quantizing import Quantizing
from nntool.api._rollback import all_or_nothing
from nntool.errors import NNToolError
from nntool.graph import Parameters
from nntool.graph.cutting import cut_out, drop_run, nodes_after, nodes_before
from nntool.graph.nngraph import Tensor
from nntool.quantization.origin import Origin, extremes_key, tensor_key


class Cutting(Quantizing):
    @all_or_nothing
    def remove_nodes(
        self,
        node_from: Parameters | str | int,
        node_to: Parameters | str | int | None = None,
        up: bool = True,
        leave: bool = True,
        no_check: bool = False,
    ) -> None:
        """Remove all that comes before a node, or with `up=False` after it, or all up to `node_to`.

        With `leave` the named nodes stay. Cut tensors become inputs and outputs. Shapes are checked even so.
        """
        with self._cutting() as (G, made):
            first = self._own_node(G, node_from)
            if node_to is None:
                gone = (nodes_before if up else nodes_after)(G, first)
                made |= cut_out(G, gone if leave else gone | {first})
                return
            last = self._own_node(G, node_to)
            if self._origin:
                ends = [edge.tensor for edge in (*G.in_edges(first), *G.in_edges(last))] + [(first, 0), (last, 0)]
                _require_unscaled(self._origin, ends)
            drop_run(G, first, last, leave=leave)

    def _extract(self, node: Parameters | str | int) -> None:
        """Keep only one operator."""
        with self._cutting() as (G, made):
            made |= cut_out(G, set(G.nodes()) - {self._own_node(G, node)})

    @contextmanager
    def _cutting(self) -> Iterator[tuple[graph.NNGraph, dict[str, Tensor]]]:
        """A graph without cameras to cut, and a place for what `cut_out` returns. A refusal changes nothing."""
        own = self._unadjusted()
        cameras = detach_cameras(own)
        origin = self._origin and self._origin.copy()
        made: dict[str, Tensor] = {}
        yield origin.graph if origin else own, made
        cameras = {name: camera for name, camera in cameras.items() if name not in made}
        if origin:
            _require_unscaled(origin, list(made.values()))
            origin = _with_ends(origin, made)
            own._become(origin.graph.copy())
            own._origin = origin
        attach_cameras(own, cameras)
        for name in made:
            own[name].at_options = {}
        if origin:
            own._requantize()
        with self._own_edges():
            for name in filter(self.__contains__, made):  # a new input is not the old one of that name
                self[name].at_options = {}
            self._become(own)
            self._origin = origin
            orders = {name: order for name, order in self._edge_options.orders.items() if name not in made}
            self._edge_options = replace(self._edge_options, orders=orders)

    def _own_node(self, G: graph.NNGraph, node: Parameters | str | int) -> Parameters:
        if (name := self._find(node).name) not in G:
            raise NNToolError(f"{name} only converts types or layouts: choose the node before or after it")
        return G[name]


def _require_unscaled(origin: Origin, tensors: list[Tensor]) -> None:
    for node, index in tensors:
        if tensor_key(node.name, index) in origin.calibration.gains:
            raise NNToolError(
                f"calibration scaled the channels of {node.name}, so the graph cannot be cut there: "
                "cut it before aquant, or give aquant --no_equalize"
            )


def _with_ends(origin: Origin, made: Mapping[str, Tensor]) -> Origin:
    """A new input or output has the ranges of its tensor, and nothing of an old one of its name."""
    calibration = origin.calibration
    ranges = {clip_type: dict(each) for clip_type, each in calibration.ranges.items()}
    for each in ranges.values():
        for name, (node, index) in made.items():
            each.pop(extremes_key(name), None)
            if (key := tensor_key(node.name, index)) in each:
                each[tensor_key(name)] = each[key]
    interface = {name: qtype for name, qtype in calibration.interface.items() if name not in made}
    options = {name: each for name, each in origin.node_options.items() if name in origin.graph and name not in made}
    return replace(origin, calibration=replace(calibration, ranges=ranges, interface=interface), node_options=options)
