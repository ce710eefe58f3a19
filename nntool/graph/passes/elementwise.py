"""Passes over operators on single elements."""

import numpy as np

from nntool.graph.nngraph import NNGraph, Tensor
from nntool.graph.ops.elementwise import ElementwiseParameters
from nntool.graph.ops.lookup import LookupParameters, every_byte
from nntool.graph.parameters import Parameters
from nntool.graph.passes.rewrite import Passes, remove_unread, rewrite
from nntool.graph.qtype import Array


def fuse_lookups(G: NNGraph) -> bool:
    """Make one table of the elementwise operators that depend on a single 8-bit tensor and on constant numbers."""

    def fuse(node: Parameters) -> bool:
        changed = False
        while found := _tabulate(G, node, looks_through=True) or _lone_table(G, node):
            source, table = found
            node, changed = _replace(G, node, source, table), True
        return changed

    return rewrite(G, fuse)


def _lone_table(G: NNGraph, node: Parameters) -> tuple[Tensor, Array] | None:
    """An operator of one input is a table already."""
    return _tabulate(G, node, looks_through=False) if len(node.in_qs) > 1 else None


def _tabulate(G: NNGraph, node: Parameters, *, looks_through: bool) -> tuple[Tensor, Array] | None:
    """The 8-bit tensor that decides a node, and the node's output for each byte.

    With `looks_through`, that tensor must lie behind at least one operator that only this node reads.
    """
    if not isinstance(node, ElementwiseParameters):
        return None
    edges, sources, operands, goes_further = G.in_edges(node), set(), [], False
    for edge, qtype, dim in zip(edges, node.in_qs, node.in_dims, strict=True):
        producer = edge.from_node
        if producer.is_constant:
            (value,) = producer.execute([])
            if np.any(value != value.flat[0]):
                return None
            operands.append(value.ravel()[:1])
            continue
        if dim.shape != node.out_dims[0].shape:
            return None
        is_own = looks_through and all(out.to_node is node for out in G.out_edges(producer))
        if is_own and (inner := _tabulate(G, producer, looks_through=False)):
            source, values, goes_further = *inner, True
        elif qtype.dtype.itemsize == 1:
            source, values = edge.tensor, every_byte(qtype)
        else:
            return None
        sources.add(source)
        operands.append(values)
    if len(sources) != 1 or goes_further != looks_through:
        return None
    with np.errstate(all="ignore"):
        return sources.pop(), node.execute(operands)[0]


def _replace(G: NNGraph, node: Parameters, source: Tensor, table: Array) -> Parameters:
    lookup = LookupParameters(node.name, out_qs=node.out_qs, table=table.tobytes())
    readers, producers = G.out_edges(node), [edge.from_node for edge in G.in_edges(node)]
    G.remove(node)
    G.connect(source, G.add_node(lookup))
    lookup.bind([source[0].out_dims[source[1]]], [source[0].out_qs[source[1]]])
    for edge in readers:
        G.connect((lookup, 0), edge.to_node, edge.to_idx)
    remove_unread(G, producers)
    for producer in producers:
        if producer not in G and not producer.is_constant:
            G.record_merge(producer, lookup)
    return lookup


def remove_identity_lookups(G: NNGraph) -> bool:
    """Drop a table that gives each byte back, as one from uint8 to int8 and back does."""

    def remove(node: Parameters) -> bool:
        if not (isinstance(node, LookupParameters) and node.in_qs == node.out_qs and node.table == bytes(range(256))):
            return False
        G.bypass(node)
        return True

    return rewrite(G, remove)


PASSES: Passes = {"fuse_lookups": fuse_lookups, "remove_identity_lookups": remove_identity_lookups}
