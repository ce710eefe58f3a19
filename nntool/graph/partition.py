"""Splits a graph around the nodes that cannot be compiled."""

import copy
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from nntool.errors import NNToolError
from nntool.graph import Array, Dim, NNGraph, Parameters, Tensor
from nntool.graph.nngraph import tensor_name
from nntool.graph.ops import AssignVariableParameters, ConstantInputParameters, InputParameters, OpaqueParameters
from nntool.graph.ops.opaque import SHARES_VARIABLES, OperatorInfo, TensorInfo


@dataclass(frozen=True, eq=False, kw_only=True)
class Border:
    """A Border is a tensor that the application holds. `maker` is a stage, "input", "constant" or "state"."""

    name: str
    tensor: TensorInfo | None  # None if the model does not declare a shape and a type that can be used
    maker: str
    readers: tuple[str, ...]  # stages, and the model's outputs
    value: Array | None  # of a constant, or what state starts from
    next_value: str | None  # for state: the border that it is set to after the last stage


@dataclass(frozen=True, eq=False, kw_only=True)
class Stage:
    """A Stage is a part, or an `operator` left to the application for a `reason`. It names tensors by borders."""

    name: str
    inputs: tuple[str | None, ...]  # None for an optional one that is left out
    outputs: tuple[str, ...]
    operator: OperatorInfo | None = None
    reason: str = ""


@dataclass(frozen=True, eq=False)
class Split:
    """A Split is a model as stages, with the graph of each part and the borders between them."""

    name: str
    stages: list[Stage]  # in the order of running
    parts: dict[str, NNGraph]
    borders: dict[str, Border]
    outputs: dict[str, str]  # the border of each of the model's outputs


def split(G: NNGraph, missing: Mapping[Parameters, str], prefix: str) -> Split:
    """Splits a graph around the `missing` nodes, each with its reason. Parts are named after `prefix`."""
    for node in G.nodes(OpaqueParameters):
        if node.obstacle == SHARES_VARIABLES:
            raise NNToolError(f"{G.name} cannot be partitioned around {node.name}: {node.obstacle}")
    if guarded := [node.name for node in missing if node in G.guards]:
        raise NNToolError(
            f"{G.name} cannot be partitioned around {guarded[0]}: it runs only in one side of a branch; "
            "register a function for it, or choose the branch with --input-value"
        )
    return _Splitter(G, missing, prefix).result()


class _Splitter:
    """Puts each node into the earliest part that it can go in.

    A path that passes n runs of missing nodes between others needs n + 1 parts in any split, and the longest such path
    is what this one has.
    """

    def __init__(self, G: NNGraph, missing: Mapping[Parameters, str], prefix: str) -> None:
        self._G, self._missing, self._prefix = G, missing, prefix
        self._levels: dict[Parameters, int] = {}  # a node's part; for a missing one, the part that it runs after
        for node in G.steps():
            if node.is_operator:
                self._levels[node] = self._earliest(node)
        for node in reversed(G.steps()):  # in an earlier part than its merge, a branch would run every time
            if node in G.guards:
                readers = (self._levels[edge.to_node] for edge in G.out_edges(node))
                self._levels[node] = min(readers, default=self._levels[node])
        self._next_values: dict[Parameters, Tensor] = {}  # of the states that the application holds
        for node in filter(_is_state, G.steps()):
            self._place_state(node)
        self._names: dict[Tensor, str] = {}

    def _earliest(self, node: Parameters) -> int:
        sources = [edge.from_node for edge in self._G.in_edges(node) if edge.from_node in self._levels]
        if node in self._missing:
            return max((self._levels[source] for source in sources), default=-1)
        return max((self._levels[source] + (source in self._missing) for source in sources), default=0)

    def _place_state(self, state: Parameters) -> None:
        """Keeps state in a part if only that part reads it, and its next value is known by then."""
        edges = [edge for edge in self._G.out_edges(state) if edge.to_node in self._levels]
        assignments: list[Parameters] = [
            e.to_node for e in edges if isinstance(e.to_node, AssignVariableParameters) and e.to_idx == 0
        ]
        readers = [edge.to_node for edge in edges if edge.to_node not in assignments]
        levels = {self._levels[reader] for reader in readers}
        is_read_by_one = len(levels) == 1 and not any(
            reader in self._missing or isinstance(reader, AssignVariableParameters) for reader in readers
        )
        if is_read_by_one and all(self._levels[assignment] <= min(levels) for assignment in assignments):
            self._levels |= dict.fromkeys([state, *assignments], min(levels))
            return
        for node in assignments:
            self._next_values[state] = self._G.in_edges(node)[1].tensor
        for node in readers:
            for index, output in node.state_updates().items():
                if self._G.in_edges(node)[index].from_node is state:
                    self._next_values[state] = node, output

    def result(self) -> Split:
        G = self._G
        for assignment in G.nodes(AssignVariableParameters):
            if G.in_edges(assignment)[0].from_node not in self._levels:
                del self._levels[assignment]  # the application makes this copy
        groups: dict[tuple[int, int], list[Parameters]] = defaultdict(list)
        for step, node in enumerate(G.steps()):
            if node in self._levels:
                groups[self._levels[node], step if node in self._missing else -1].append(node)

        for node in G.input_nodes():
            if node not in self._levels:
                self._name((node, 0))
        stages, parts = [], {}
        for (level, step), nodes in sorted(groups.items()):
            if step < 0:
                name = f"{self._prefix}_part_{level + 1}"
                parts[name], stage = self._part(name, nodes)
            stages.append(stage if step < 0 else self._operator(nodes[0]))
        outputs = {node.name: self._name(G.in_edges(node)[0].tensor) for node in G.output_nodes()}
        return Split(G.name, stages, parts, self._borders(stages, outputs), outputs)

    def _name(self, tensor: Tensor) -> str:
        """Makes it a border."""
        return self._names.setdefault(tensor, tensor_name(*tensor))

    def _part(self, name: str, nodes: list[Parameters]) -> tuple[NNGraph, Stage]:
        G, part, inside = self._G, NNGraph(name), set(nodes)
        read = dict.fromkeys(edge.tensor for node in nodes for edge in G.in_edges(node))
        entering = [tensor for tensor in read if tensor[0] not in inside and not tensor[0].is_constant]
        wanted = [edge.tensor for node in nodes for edge in G.out_edges(node) if edge.to_node not in inside]
        clones: dict[Tensor, Tensor] = {
            (node, index): (part.add_input(Dim.unnamed(node.out_dims[index]), qtype=node.out_qs[index]), 0)
            for node, index in entering
        }
        leaving = {tensor: part.add_output() for tensor in dict.fromkeys(wanted)}
        for node in [*(node for node, _ in read if node.is_constant), *nodes]:
            clone = copy.copy(node)
            clone.name = part.unique_name(node.name)
            if isinstance(clone, InputParameters):
                clone.index = len(part.input_nodes())
            part.add_node(clone)
            for edge in G.in_edges(node):
                part.connect(clones[edge.tensor], clone, edge.to_idx)
            clones |= {(node, index): (clone, index) for index in range(len(node.out_dims))}
        for tensor, output in leaving.items():
            part.connect(clones[tensor], output)
        part.add_dimensions()
        return part, Stage(name=name, inputs=self._all_named(entering), outputs=self._all_named(leaving))

    def _all_named(self, tensors: Iterable[Tensor]) -> tuple[str, ...]:
        return tuple(map(self._name, tensors))

    def _operator(self, node: Parameters) -> Stage:
        edges = self._G.indexed_in_edges(node)
        inputs = [self._name(edge.tensor) if edge else None for edge in edges]
        outputs = [(node, index) for index in range(len(node.out_dims))]
        if isinstance(node, OpaqueParameters):
            inputs, info = node.with_gaps(inputs), node.info()
        else:
            read = [_info(edge.tensor) if edge else None for edge in edges]
            info = OperatorInfo(node.op_name, node.name, node.attributes(), b"", read, [*map(_info, outputs)])
        reason = self._missing[node]
        return Stage(
            name=node.name, inputs=tuple(inputs), outputs=self._all_named(outputs), operator=info, reason=reason
        )

    def _borders(self, stages: list[Stage], outputs: Mapping[str, str]) -> dict[str, Border]:
        next_values = {state: self._name(tensor) for state, tensor in self._next_values.items()}
        self._all_named((state, 0) for state in next_values)
        makers = {name: stage.name for stage in stages for name in stage.outputs}
        readers: dict[str | None, dict[str, None]] = defaultdict(dict)
        for reader, names in (
            *((stage.name, stage.inputs) for stage in stages),
            *((k, [v]) for k, v in outputs.items()),
        ):
            for name in names:
                readers[name][reader] = None
        borders = {}
        for (node, index), name in self._names.items():
            kind = "state" if _is_state(node) else "constant" if node.is_constant else "input"
            start = node.value if isinstance(node, ConstantInputParameters) else getattr(node, "start", None)
            borders[name] = Border(
                name=name,
                tensor=_info((node, index)),
                maker=makers.get(name, kind),
                readers=tuple(readers[name]),
                value=None if name in makers else start,
                next_value=next_values.get(node),
            )
        return borders


def _is_state(node: Parameters) -> bool:
    return node.is_mutated if isinstance(node, ConstantInputParameters) else node.is_state


def _info(tensor: Tensor) -> TensorInfo | None:
    node, index = tensor
    if isinstance(node, OpaqueParameters) and node.declared[index].problem:
        return None
    return TensorInfo(tuple(node.out_dims[index]), node.out_qs[index])
