"""Tables of what a graph is made of, and of the tensors that are alive at each step."""

from collections import defaultdict
from collections.abc import Mapping

from nntool.graph import NNGraph, Parameters
from nntool.graph.ops import ConstantInputParameters, OutputParameters
from nntool.reports.steps import listed_nodes
from nntool.reports.table import Row, Table


def operations_table(G: NNGraph) -> Table:
    groups: dict[str, list[Parameters]] = defaultdict(list)
    for node in G:
        groups[node.op_name].append(node)
    rows: list[Row] = [
        {
            "operation": name,
            "nodes": len(nodes),
            "parameters": sum(node.get_parameter_size() for node in nodes) or None,
            "MACs": sum(node.compute_load() for node in nodes) or None,
        }
        for name, nodes in (*sorted(groups.items()), ("total", G.steps()))
    ]
    constants = sum(node.value.nbytes for node in G.nodes(ConstantInputParameters))
    return Table(rows, [f"Constants take {constants:,} bytes."])


def live_tensors_table(G: NNGraph, numbers: Mapping[str, int]) -> Table:
    sources: dict[int, dict[int, None]] = defaultdict(dict)
    for (node, _), steps in G.liveness.items():
        if not isinstance(node, ConstantInputParameters | OutputParameters):
            for step in steps:
                sources[step][numbers[node.name]] = None
    live_bytes, nodes = G.live_bytes(), listed_nodes(G, None)
    rows: list[Row] = [
        {
            "step": numbers[node.name],
            "name": node.name,
            "live bytes": live_bytes[node.step_idx],
            "outputs of steps": ",".join(map(str, sources[node.step_idx])),
        }
        for node in nodes
    ]
    peak = max(nodes, key=lambda node: live_bytes[node.step_idx])
    return Table(
        rows,
        [
            f"The peak is {live_bytes[peak.step_idx]:,} bytes, at {peak.name}.",
            "`compile` reorders steps and shares buffers, and prints what the chip needs.",
        ],
    )
