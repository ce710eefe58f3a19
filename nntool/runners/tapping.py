"""Reads a network's inner tensors from its compiled code, by making them outputs."""

from collections.abc import Callable, Iterator, Sequence

from nntool.errors import BudgetError, NNToolError
from nntool.graph import NNGraph
from nntool.graph.execution import zeros_of
from nntool.graph.guards import Guard
from nntool.graph.nngraph import Tensor
from nntool.graph.ops import MergeParameters, OutputParameters
from nntool.tiler.plan import Plan


def tapped_plans(
    G: NNGraph, tensors: Sequence[Tensor], plan: Callable[[NNGraph], Plan]
) -> Iterator[tuple[Plan, dict[Tensor, int]]]:
    """Yields as few plans as the budgets allow, each with the number of the output that holds each of its tensors."""
    own = {G.in_edges(node)[0].tensor: number for number, node in enumerate(G.output_nodes())}
    own |= {(node, 0): number for number, node in enumerate(G.output_nodes())}
    places = {tensor: own[tensor] for tensor in tensors if tensor in own}
    waiting = [tensor for tensor in tensors if tensor not in own]
    if not waiting:
        yield plan(G), places
    while waiting:
        found, count = _longest_plan(G, waiting, plan)
        first = len(G.output_nodes())
        yield found, places | {tensor: number for number, tensor in enumerate(waiting[:count], first)}
        places, waiting = {}, waiting[count:]


def _longest_plan(G: NNGraph, tensors: Sequence[Tensor], plan: Callable[[NNGraph], Plan]) -> tuple[Plan, int]:
    """Bisects for the most leading tensors that fit, after trying them all."""
    best, fitting, too_many, count = None, 0, len(tensors) + 1, len(tensors)
    while count > fitting:
        try:
            best, fitting = plan(_with_outputs(G, tensors[:count])), count
        except BudgetError as error:
            too_many, cause = count, error
        count = (fitting + too_many) // 2
    if best is None:
        plan(G)  # if the network itself does not fit, that is the cause
        raise NNToolError(f"{tensors[0][0].name} does not fit as an output: leave it out with -s. {cause}")
    return best, fitting


def _with_outputs(G: NNGraph, tensors: Sequence[Tensor]) -> NNGraph:
    tapped = NNGraph.copy(G)
    for number, (node, index) in enumerate(tensors, len(G.output_nodes())):
        output = OutputParameters(tapped.unique_name(f"output_{number + 1}"), index=len(G) + number)
        tapped.connect(_zero_if_skipped(tapped, (tapped[node.name], index), G.guards.get(node, ())), output)
    tapped.add_dimensions()
    return tapped


def _zero_if_skipped(G: NNGraph, tensor: Tensor, guard: Guard) -> Tensor:
    """Returns a tensor of a branch as NumPy gives it. As an output itself, it would be computed in every run."""
    if not guard:
        return tensor
    node, index = tensor
    zeros = G.add_constant(name=f"{node.name}_skipped", value=zeros_of(tensor), qtype=node.out_qs[index]), 0
    for (writer, output), value in reversed(guard):
        merge = MergeParameters(G.unique_name(f"{node.name}_if_run"))
        sides = (tensor, zeros) if value else (zeros, tensor)
        for place, source in enumerate(((G[writer.name], output), *sides)):
            G.connect(source, merge, place)
        tensor = merge, 0
    return tensor
