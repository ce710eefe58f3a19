"""Lowers the nodes that mark a branch, and puts each task under its node's guard."""

from nntool.graph import NNGraph, Parameters
from nntool.graph.guards import Condition
from nntool.graph.ops import GateParameters, MergeParameters
from nntool.kernels.shuffle.kernel import copy_all
from nntool.kernels.tensors import Tensors, lowers
from nntool.tiler.kernel import Kernel
from nntool.tiler.program import Flag, Task


@lowers(MergeParameters)
def lower_merge(node: MergeParameters, tensors: Tensors) -> list[Kernel]:
    """Lowers a merge to a copy for each side, of which one runs."""
    return [copy_all(tensors.input(node, index), tensors.output(node)) for index in (1, 2)]


@lowers(GateParameters)
def lower_gate(node: GateParameters, tensors: Tensors) -> list[Kernel]:
    """Lowers a gate to nothing: its output is its second input's bytes."""
    tensors.alias(node, input=1)
    return []


def guarded_tasks(graph: NNGraph, node: Parameters, kernels: list[Kernel], tensors: Tensors) -> list[Task]:
    """Returns the tasks of a node's kernels, each with the flags that say whether it runs."""
    guards = [graph.guards.get(node, ())] * len(kernels)
    if isinstance(node, MergeParameters):
        condition = graph.in_edges(node)[0].tensor
        guards = [(*guard, Condition(condition, value)) for guard, value in zip(guards, (True, False), strict=True)]
    return [
        Task(node, kernel, guard=tuple(Flag(tensors.output(*tensor), 0, value) for tensor, value in guard))
        for kernel, guard in zip(kernels, guards, strict=True)
    ]
