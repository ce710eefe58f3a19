"""The table of a graph's steps."""

from nntool.graph import NNGraph
from nntool.graph.ops import ConstantInputParameters
from nntool.reports.table import Cell, format_table


def steps_table(G: NNGraph, *, show_constants: bool) -> str:
    def is_listed(node: object) -> bool:
        return show_constants or not isinstance(node, ConstantInputParameters)

    rows: list[dict[str, Cell]] = [
        {
            "step": node.step_idx,
            "name": node.name,
            "operation": node.op_name,
            "inputs": ",".join(str(edge.from_node.step_idx) for edge in G.in_edges(node) if is_listed(edge.from_node)),
            "shape": " ".join(map(str, node.out_dims)),
            "type": " ".join(qtype.dtype.name for qtype in node.out_qs),
            "live bytes": live_bytes,
            "parameters": node.get_parameter_size() or None,
            "MACs": node.compute_load() or None,
        }
        for node, live_bytes in zip(G.steps(), G.live_bytes(), strict=True)
        if is_listed(node)
    ]
    parameters = sum(node.get_parameter_size() for node in G.steps())
    total: dict[str, Cell] = {"name": "total", "parameters": parameters, "MACs": G.total_ops}
    interface = [f"{node.name}: {node.out_qs[0]}" for node in (*G.input_nodes(), *G.output_nodes())]
    return "\n".join([format_table([*rows, total]), "", *interface])
