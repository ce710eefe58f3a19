"""Finds the tensors whose channels can only be changed together."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import networkx as nx

from nntool.graph.nngraph import NNGraph, Tensor
from nntool.graph.parameters import Parameters


class Ties(NamedTuple):
    """A node that lets its output's channels change. Inputs in neither list must keep theirs."""

    tied: Sequence[int] = ()  # the inputs that change as the output does
    free: Sequence[int] = ()  # those whose change the node can make up for


def channel_groups(G: NNGraph, ties_of: Callable[[Parameters], Ties | None]) -> list[list[Tensor]]:
    """The sets of tied tensors that every neighbour lets change. Both the sets and their tensors are in step order."""
    links, fixed = nx.Graph(), set[Tensor]()
    for node in G.steps():
        inputs = [edge.tensor for edge in G.in_edges(node)]
        outputs = [(node, index) for index in range(len(node.out_dims))]
        links.add_nodes_from(outputs)
        if ties := ties_of(node):
            links.add_edges_from((inputs[index], outputs[0]) for index in ties.tied)
            fixed.update(tensor for index, tensor in enumerate(inputs) if index not in (*ties.tied, *ties.free))
        else:
            fixed.update(inputs + outputs)
    groups = (group for group in nx.connected_components(links) if not group & fixed)
    return [sorted(group, key=lambda tensor: tensor[0].step_idx) for group in groups]
