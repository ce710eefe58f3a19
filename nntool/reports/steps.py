"""The tables of a graph's steps and of their types."""

from collections.abc import Collection, Mapping, Sequence

from nntool.graph import NNGraph, Parameters, QType
from nntool.graph.ops import ConstantInputParameters
from nntool.reports.table import Figure, Row, Table


def steps_table(
    G: NNGraph,
    nodes: Collection[Parameters] | None = None,
    *,
    show_constants: bool = False,
    numbers: Mapping[str, int] | None = None,
) -> Table:
    def is_listed(node: object) -> bool:
        return show_constants or not isinstance(node, ConstantInputParameters)

    listed = listed_nodes(G, nodes, show_constants=show_constants)
    live_bytes = dict(zip(G.steps(), G.live_bytes(), strict=True))
    steps = numbers or {node.name: node.step_idx for node in G}
    rows: list[Row] = [
        {
            "step": steps[node.name],
            "name": node.name,
            "operation": node.op_name,
            "inputs": ",".join(
                str(steps[each.from_node.name]) for each in G.in_edges(node) if is_listed(each.from_node)
            ),
            "shape": " ".join(map(str, node.out_dims)),
            "type": " ".join(qtype.dtype.name for qtype in node.out_qs),
            "live bytes": live_bytes[node],
            "parameters": node.get_parameter_size() or None,
            "MACs": node.compute_load() or None,
        }
        for node in listed
    ]
    total: Row = {
        "name": "total",
        "parameters": sum(node.get_parameter_size() for node in listed),
        "MACs": sum(node.compute_load() for node in listed),
    }
    return Table([*rows, total], [f"{node.name}: {node.out_qs[0]}" for node in (*G.input_nodes(), *G.output_nodes())])


def listed_nodes(G: NNGraph, nodes: Collection[Parameters] | None, *, show_constants: bool = False) -> list[Parameters]:
    """In step order. Constants are left out, unless they are asked for or nothing else was chosen."""
    chosen = G.steps() if nodes is None else sorted(nodes, key=lambda node: node.step_idx)
    others = [node for node in chosen if not isinstance(node, ConstantInputParameters)]
    return chosen if show_constants or not others else others


def types_table(G: NNGraph, nodes: Collection[Parameters] | None = None, scaled: Collection[str] = ()) -> Table:
    """A row for each output. `scaled` names the nodes whose channels were multiplied by gains."""
    rows: list[Row] = []
    for node in listed_nodes(G, nodes):
        is_constant = [edge.from_node.is_constant for edge in G.in_edges(node)]
        for index, qtype in enumerate(node.out_qs):
            row: Row = {"step": node.step_idx, "name": tensor_name(node, index), "operation": node.op_name}
            row["reads"] = _type_names([q for q, fixed in zip(node.in_qs, is_constant, strict=True) if not fixed])
            row |= _type_cells(qtype)
            row["constants"] = _type_names([q for q, fixed in zip(node.in_qs, is_constant, strict=True) if fixed])
            rows.append(row | {"gains": "yes" if node.name in scaled else None})
    notes = ["real = (stored - zero point) * scale. [N] marks a constant with a scale for each of N channels."]
    if any(row["gains"] for row in rows):
        notes.append("A tensor with gains holds each channel of the float model's times a factor, to fill its range.")
    return Table(rows, notes)


def tensor_name(node: Parameters, output: int = 0) -> str:
    return f"{node.name}:{output}" if output else node.name


def _type_names(qtypes: Sequence[QType]) -> str | None:
    names = (qtype.dtype.name + (f"[{qtype.scale.size}]" if qtype.is_per_channel else "") for qtype in qtypes)
    return " ".join(dict.fromkeys(names)) or None


def _type_cells(qtype: QType) -> Row:
    cells: Row = {"type": _type_names([qtype]), **dict.fromkeys(("scale", "zero point", "min", "max"))}
    if qtype.dtype.kind in "iu" and not qtype.is_per_channel and (qtype.dtype.itemsize < 4 or qtype.scale != 1):
        low, high = qtype.dequantize(qtype.limits).tolist()
        cells |= {"scale": Figure(qtype.tensor_scale, ".6g"), "zero point": qtype.tensor_zero_point}
        cells |= {"min": Figure(low), "max": Figure(high)}
    return cells
