"""Takes nodes out of a graph."""

import itertools
from collections.abc import Collection

from nntool.errors import NNToolError
from nntool.graph import Dim, NNGraph, Parameters, Tensor, ops
from nntool.graph.components import reached


def nodes_before(G: NNGraph, node: Parameters) -> set[Parameters]:
    """Returns the nodes that a node depends on."""
    return reached([node], lambda other: (edge.from_node for edge in G.in_edges(other))) - {node}


def nodes_after(G: NNGraph, *nodes: Parameters) -> set[Parameters]:
    """Returns the nodes that depend on any of these."""

    def readers(node: Parameters) -> list[Parameters]:
        return [edge.to_node for edge in G.out_edges(node)]

    return reached((reader for node in nodes for reader in readers(node)), readers)


def cut_out(G: NNGraph, gone: Collection[Parameters]) -> dict[str, Tensor]:
    """Removes nodes. What they gave the rest becomes inputs, and what they read of it outputs.

    The result has the tensor that each new input or output stands for.
    """
    kept = [node for node in G.steps() if node not in gone and not _is_source(node)]
    kept = [
        node for node in kept if not (isinstance(node, ops.OutputParameters) and G.in_edges(node)[0].from_node in gone)
    ]
    if all(isinstance(node, ops.OutputParameters) for node in kept):
        raise NNToolError("that would leave no operator in the graph")
    staying = set(kept)
    entering = [e for node in kept for e in G.in_edges(node) if not (e.from_node in staying or _is_source(e.from_node))]
    given = {G.in_edges(node)[0].tensor for node in kept if isinstance(node, ops.OutputParameters)}
    leaving = [e.tensor for node in kept for e in G.out_edges(node) if e.to_node not in staying]
    read = {edge.from_node for node in kept for edge in G.in_edges(node) if _is_source(edge.from_node)}
    for node in [node for node in G.nodes() if node not in staying and node not in read]:
        G.remove(node)
    made: dict[str, Tensor] = {}
    for source, index in dict.fromkeys(edge.tensor for edge in entering):
        new = G.add_input(Dim.unnamed(source.out_dims[index].shape), _free_name(G, "input"), source.out_qs[index])
        for edge in (edge for edge in entering if edge.tensor == (source, index)):
            G.connect((new, 0), edge.to_node, edge.to_idx)
        made[new.name] = source, index
    for tensor in (tensor for tensor in dict.fromkeys(leaving) if tensor not in given):
        G.connect(tensor, output := G.add_output(_free_name(G, "output")))
        made[output.name] = tensor
    for ends in (G.input_nodes(), G.output_nodes()):
        for index, end in enumerate(ends):
            end.index = index
    G.add_dimensions()
    return made


def drop_run(G: NNGraph, first: Parameters, last: Parameters, *, leave: bool) -> None:
    """Removes the nodes from `first` to `last`, or with `leave` those between them, and closes the gap."""
    if first is not last and last not in nodes_after(G, first):
        raise NNToolError(f"{last.name} does not come after {first.name}")
    run = (nodes_after(G, first) & nodes_before(G, last)) | (set() if leave else {first, last})
    if not run or not all(node.is_operator for node in run):
        raise NNToolError(f"from {first.name} to {last.name} is no run of operators that could be removed")
    reads = {e.tensor for node in run for e in G.in_edges(node) if e.from_node not in run}
    sources = {tensor for tensor in reads if not isinstance(tensor[0], ops.ConstantInputParameters)}
    leaving = [edge for node in run for edge in G.out_edges(node) if edge.to_node not in run]
    if len(sources) != 1 or len({edge.tensor for edge in leaving}) != 1:
        raise NNToolError(f"the nodes from {first.name} to {last.name} must read one tensor and give one")
    (source, index), (end, end_index) = sources.pop(), leaving[0].tensor
    before, after = source.out_dims[index], end.out_dims[end_index]
    if before.size() != after.size():
        raise NNToolError(f"the nodes from {first.name} to {last.name} turn {before} into {after}, so they must stay")
    bridge: list[Parameters] = []
    if before.shape != after.shape:
        bridge.append(ops.ReshapeParameters(G.unique_name(f"{end.name}_shape"), shape=tuple(after.shape)))
    if source.out_qs[index] != end.out_qs[end_index]:
        bridge.append(ops.QuantizeParameters(G.unique_name(f"{end.name}_type"), out_qs=[end.out_qs[end_index]]))
    tensor = source, index
    for node in bridge:
        G.connect(tensor, node)
        tensor = node, 0
    for edge in leaving:
        G.reconnect(edge, tensor)
    for node in run:
        G.remove(node)
    for node in {node for node, _ in reads if not G.out_edges(node)}:
        G.remove(node)
    G.add_dimensions()


def _is_source(node: Parameters) -> bool:
    return isinstance(node, ops.InputParameters | ops.ConstantInputParameters)


def _free_name(G: NNGraph, kind: str) -> str:
    return next(name for number in itertools.count(1) if (name := f"{kind}_{number}") not in G)
