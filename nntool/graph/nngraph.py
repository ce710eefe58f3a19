"""The graph holds nodes joined by indexed edges, and knows the order in which they run."""

from __future__ import annotations

import copy
import itertools
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Protocol, TypeVar, overload

import numpy as np
from numpy.typing import ArrayLike

from nntool.graph.dim import Dim
from nntool.graph.guards import Guard, find_guards
from nntool.graph.ops.boundary import ConstantInputParameters, InputParameters, OutputParameters
from nntool.graph.ops.branches import BranchParameters
from nntool.graph.parameters import GraphError, Parameters
from nntool.graph.qtype import QType
from nntool.identifiers import first_free

Node = TypeVar("Node", bound=Parameters)
Tensor = tuple[Parameters, int]  # a node and one of its outputs

FUSION_SUFFIX = "_fusion"
_OUTPUT_NUMBER = re.compile(r":[0-9]+$")


def channel_count(tensor: Tensor) -> int:
    """Returns the size of a tensor's last axis, or 1 for a scalar."""
    return (tensor[0].out_dims[tensor[1]].shape or [1])[-1]


@dataclass(frozen=True)
class NNEdge:
    """An NNEdge feeds output `from_idx` of one node to input `to_idx` of another."""

    from_node: Parameters
    to_node: Parameters
    params: object = field(default=None, compare=False)
    from_idx: int = 0
    to_idx: int = 0

    @property
    def tensor(self) -> Tensor:
        return self.from_node, self.from_idx


class QRec(Protocol):
    """A QRec has the types of one node's inputs and outputs."""

    in_qs: list[QType]
    out_qs: list[QType]


class QSet(Mapping[str, QRec]):
    """A QSet has each node's types, by its name, or by a pair of a fusion's name and its own."""

    def __init__(self, G: NNGraph) -> None:
        self._G = G

    def __getitem__(self, key: str | tuple[str, str]) -> QRec:
        if isinstance(key, tuple):
            key = key[1] if key[1] in self._G else key[0]
        if not isinstance(key, str):
            raise KeyError(key)
        return self._G[key]

    def __iter__(self) -> Iterator[str]:
        return (node.name for node in self._G.nodes())

    def __len__(self) -> int:
        return len(self._G)


class NNGraph:
    """An NNGraph is a network. Nodes are found by name or step; after a change, `add_dimensions` updates them."""

    def __init__(self, name: str = "model") -> None:
        self.name = name
        self.liveness: dict[Tensor, range] = {}  # the steps during which each tensor is needed
        self.merged: dict[str, str] = {}  # for each node that a pass fused away, the one that does its work
        self._by_name: dict[str, Parameters] = {}
        self._inputs: dict[Parameters, dict[int, NNEdge]] = {}  # by `to_idx`
        self._outputs: dict[Parameters, dict[Parameters, dict[int, NNEdge]]] = {}  # by reader, and then likewise
        self._steps: list[Parameters] | None = None
        self._guards: Mapping[Parameters, Guard] = {}

    def __getitem__(self, key: str | int) -> Parameters:
        return self._node(key) if isinstance(key, str) else self._ordered()[key]

    def __contains__(self, node: object) -> bool:
        return self._own_name(node) in self._by_name if isinstance(node, str) else node in self._inputs

    def __iter__(self) -> Iterator[Parameters]:
        return iter(self.steps())

    def __len__(self) -> int:
        return len(self._by_name)

    @overload
    def nodes(self, node_classes: type[Node], sort: bool = False) -> list[Node]: ...
    @overload
    def nodes(
        self, node_classes: tuple[type[Parameters], ...] | None = None, sort: bool = False
    ) -> list[Parameters]: ...
    def nodes(
        self, node_classes: type[Parameters] | tuple[type[Parameters], ...] | None = None, sort: bool = False
    ) -> list[Node] | list[Parameters]:
        """Returns the nodes of the given classes, in the order they were added or, with `sort`, by name."""
        found = [node for node in self._by_name.values() if isinstance(node, node_classes or Parameters)]
        return sorted(found, key=lambda node: node.name) if sort else found

    def input_nodes(self) -> list[InputParameters]:
        return sorted(self.nodes(InputParameters), key=lambda node: node.index)

    def output_nodes(self) -> list[OutputParameters]:
        return sorted(self.nodes(OutputParameters), key=lambda node: node.index)

    def in_edges(self, node: Parameters | str) -> list[NNEdge]:
        """Returns the edges into a node, by input index."""
        edges = self._inputs[self._node(node)]
        return list(map(edges.__getitem__, sorted(edges)))

    def indexed_in_edges(self, node: Parameters | str) -> list[NNEdge | None]:
        """Returns the edge into each input of a node; None for an optional input that is absent."""
        edges = {edge.to_idx: edge for edge in self.in_edges(node)}
        return [edges.get(index) for index in range(max(edges, default=-1) + 1)]

    def out_edges(self, node: Parameters | str) -> list[NNEdge]:
        return [edge for edges in self._outputs[self._node(node)].values() for edge in edges.values()]

    def reader_count(self, node: Parameters) -> int:
        """Returns how many nodes read any output of a node."""
        return len(self._outputs[node])

    def steps(self) -> list[Parameters]:
        """Returns the nodes in the order of running: inputs, operators each just after its constants, then outputs."""
        return list(self._ordered())

    @property
    def guards(self) -> Mapping[Parameters, Guard]:
        """Gives, for each operator that only one side of a branch needs, the conditions under which it runs."""
        self._ordered()
        return self._guards

    @property
    def total_ops(self) -> int:
        """Gives the multiply-accumulates in one run, with those of both sides of a branch."""
        return sum(node.compute_load() for node in self._by_name.values())

    @property
    def quantization(self) -> QSet:
        """Gives each node's types, by its name."""
        return QSet(self)

    def live_bytes(self) -> list[int]:
        """Returns for each step the size of the tensors alive during it, constants excluded."""
        changes = [0] * (len(self) + 1)
        for (node, index), steps in self.liveness.items():
            if not isinstance(node, ConstantInputParameters | OutputParameters):
                size = node.out_dims[index].size() * node.out_qs[index].dtype.itemsize
                changes[steps.start] += size
                changes[steps.stop] -= size
        return list(itertools.accumulate(changes[:-1]))

    def unique_name(self, name: str) -> str:
        """Returns `name`, with a number added if a node has it already."""
        return first_free(name, self._by_name)

    def add_node(self, node: Node) -> Node:
        if not (node.name and node.name.isprintable()):
            raise GraphError(f"a node's name must be one line of printable text, not {node.name!r}")
        if self._by_name.setdefault(node.name, node) is not node:
            raise GraphError(f"the graph already has a node named {node.name}")
        self._inputs.setdefault(node, {})
        self._outputs.setdefault(node, {})
        self._steps = None
        return node

    def add_input(self, dim: Dim, name: str | None = None, qtype: QType | None = None) -> InputParameters:
        index = max((node.index + 1 for node in self.input_nodes()), default=0)
        name = name or f"input_{index + 1}"
        return self.add_node(InputParameters(name, dims=dim, index=index, out_qs=[qtype or QType()]))

    def add_output(self, name: str | None = None) -> OutputParameters:
        index = max((node.index + 1 for node in self.output_nodes()), default=0)
        return self.add_node(OutputParameters(name or f"output_{index + 1}", index=index))

    def add_constant(
        self,
        dim: Dim | None = None,
        name: str | None = None,
        value: ArrayLike = 0,
        *,
        qtype: QType | None = None,
        is_mutated: bool = False,
    ) -> ConstantInputParameters:
        name = self.unique_name(name or "constant")
        return self.add_node(
            ConstantInputParameters(name, value=np.asarray(value), dims=dim, qtype=qtype, is_mutated=is_mutated)
        )

    def add_edge(self, edge: NNEdge) -> None:
        """Adds an edge, and its nodes if they are new."""
        self.add_node(edge.from_node)
        self.add_node(edge.to_node)
        if edge.to_idx in self._inputs[edge.to_node]:
            raise GraphError(f"{edge.to_node.name}: input {edge.to_idx} is already connected")
        self._inputs[edge.to_node][edge.to_idx] = edge
        self._outputs[edge.from_node].setdefault(edge.to_node, {})[edge.to_idx] = edge

    def connect(self, tensor: Tensor, node: Parameters, index: int = 0) -> None:
        """Makes a tensor the input of a node at that index."""
        self.add_edge(NNEdge(tensor[0], node, from_idx=tensor[1], to_idx=index))

    def remove_edge(self, edge: NNEdge) -> None:
        readers = self._outputs[edge.from_node]
        del readers[edge.to_node][edge.to_idx], self._inputs[edge.to_node][edge.to_idx]
        if not readers[edge.to_node]:
            del readers[edge.to_node]
        self._steps = None

    def reconnect(self, edge: NNEdge, tensor: Tensor) -> None:
        """Makes the reader at the end of `edge` read `tensor` instead."""
        self.remove_edge(edge)
        self.connect(tensor, edge.to_node, edge.to_idx)

    def remove(self, node: Parameters | str) -> None:
        """Removes a node and its edges."""
        node = self._node(node)
        for edge in {*self.in_edges(node), *self.out_edges(node)}:
            self.remove_edge(edge)
        del self._by_name[node.name], self._inputs[node], self._outputs[node]
        self._steps = None

    def bypass(self, node: Parameters, index: int = 0) -> None:
        """Removes a node, whose readers then read its input at that index."""
        source = self.in_edges(node)[index].tensor
        for edge in self.out_edges(node):
            self.reconnect(edge, source)
        self.remove(node)

    def record_merge(self, gone: Parameters, heir: Parameters) -> None:
        """Makes the name of `gone` find `heir`, once `gone` has left the graph."""
        self.merged = {name: heir.name if old == gone.name else old for name, old in self.merged.items()}
        self.merged[gone.name] = heir.name

    def rename(self, node: Parameters, name: str) -> None:
        self._by_name = {name if held is node else key: held for key, held in self._by_name.items()}
        node.name = name

    def replace_node(self, old: Parameters, new: Parameters) -> None:
        """Gives `new` all the edges and options of `old`, and removes `old`."""
        incoming, outgoing = self.in_edges(old), self.out_edges(old)
        if new.name != old.name:
            self.add_node(new)  # a clash of names must leave the graph as it was
        self.remove(old)
        self.add_node(new).at_options = old.at_options | new.at_options
        for edge in incoming:
            self.connect(edge.tensor, new, edge.to_idx)
        for edge in outgoing:
            self.connect((new, edge.from_idx), edge.to_node, edge.to_idx)

    def insert_node_at_edge(self, node: Parameters, edge: NNEdge) -> None:
        self.connect(edge.tensor, node)
        self.reconnect(edge, (node, 0))

    def insert_node_before(self, node: Parameters, before: Parameters, to_idx: int = 0) -> None:
        """Puts `node` in front of one input of `before`."""
        self.insert_node_at_edge(node, {edge.to_idx: edge for edge in self.in_edges(before)}[to_idx])

    def insert_node_after(self, after: Parameters, node: Parameters, from_idx: int = 0) -> None:
        """Puts `node` between one output of `after` and all its readers."""
        readers = [edge for edge in self.out_edges(after) if edge.from_idx == from_idx]
        self.connect((after, from_idx), node)
        for edge in readers:
            self.reconnect(edge, (node, 0))

    def add_dimensions(self) -> None:
        """Recomputes steps, shapes, input types and liveness. Raises `GraphError` for an invalid node."""
        self.liveness = {}
        for step, node in enumerate(self._ordered()):
            edges = self.in_edges(node)
            for index, edge in zip(node.input_indexes(len(edges)), edges, strict=True):
                if edge.to_idx != index or edge.tensor not in self.liveness:
                    raise GraphError(f"{node.name}: input {index} is not connected to a tensor")
                self.liveness[edge.tensor] = range(edge.from_node.step_idx, step + 1)
            node.step_idx = step
            node.bind(
                [edge.from_node.out_dims[edge.from_idx] for edge in edges],
                [edge.from_node.out_qs[edge.from_idx] for edge in edges],
            )
            self.liveness.update({(node, index): range(step, step + 1) for index in range(len(node.out_dims))})

    def copy(self) -> NNGraph:
        """Returns a graph that can be changed without changing this one.

        Constants' values, being read-only, are shared.
        """
        other = NNGraph(self.name)
        other.merged = dict(self.merged)
        clones = {node: other.add_node(copy_node(node)) for node in self._by_name.values()}
        for node, clone in clones.items():
            for edge in self.in_edges(node):
                other.connect((clones[edge.from_node], edge.from_idx), clone, edge.to_idx)
        other.add_dimensions()
        return other

    def _node(self, node: Parameters | str) -> Parameters:
        return self._by_name[self._own_name(node)] if isinstance(node, str) else node

    def _own_name(self, name: str) -> str:
        """Returns a node's own name. NNTool calls a fused group after its first node, with a suffix."""
        for spelling in (name, name.removesuffix(FUSION_SUFFIX)):
            for candidate in (spelling, self.merged.get(spelling)):
                if candidate in self._by_name:
                    return candidate
        return name

    def _ordered(self) -> list[Parameters]:
        if self._steps is None:
            self._guards = {}
            self._steps = self._schedule()
            if self.nodes(BranchParameters):
                self._guards = find_guards(self._steps, lambda node: [edge.tensor for edge in self.in_edges(node)])
                self._steps = self._schedule()
        return self._steps

    def _schedule(self) -> list[Parameters]:
        """Orders the nodes. Operators keep the model's order wherever their inputs and their guards allow it."""
        operators = [node for node in self._by_name.values() if node.is_operator]
        wanted = [*self.input_nodes(), *operators, *self.nodes(ConstantInputParameters), *self.output_nodes()]
        placed: dict[Parameters, None] = {}
        waiting: set[Parameters] = set()
        stack = [(node, False) for node in reversed(wanted)]
        while stack:
            node, is_ready = stack.pop()
            if is_ready:
                placed[node] = None
            elif node not in placed:
                if node in waiting:
                    raise GraphError(f"{node.name} depends on its own output: the graph has a cycle")
                waiting.add(node)
                stack.append((node, True))
                stack.extend((edge.from_node, False) for edge in reversed(self.in_edges(node)))
                stack.extend((writer, False) for (writer, _), _ in reversed(self._guards.get(node, ())))
        return list(placed)


def copy_node(node: Node) -> Node:
    """Returns a node that can be edited without changing this one."""
    clone = copy.copy(node)
    vars(clone).update({key: copy.copy(own) for key, own in vars(node).items() if isinstance(own, list | dict | Dim)})
    return clone


def tensor_name(node: Parameters, output: int = 0) -> str:
    """Returns NODE:N, or NODE for the first output unless the node's own name ends like that."""
    return f"{node.name}:{output}" if output or _OUTPUT_NUMBER.search(node.name) else node.name


def writer_name(tensor: str) -> str:
    """Returns the name of the node, from a `tensor_name`."""
    return _OUTPUT_NUMBER.sub("", tensor)
