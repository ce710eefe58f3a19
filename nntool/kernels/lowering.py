"""Lowers a graph's operators to a program: a sequence of kernels over buffers."""

from collections.abc import Container
from dataclasses import replace

from nntool.errors import NNToolError, listing
from nntool.graph import NNGraph, Parameters
from nntool.graph.checks import Totals, require_known
from nntool.graph.ops import ConstantInputParameters, FilterParameters, InputParameters, OutputParameters
from nntool.kernels.folders import import_kernels
from nntool.kernels.groups import find_groups
from nntool.kernels.ring.lowering import Rings
from nntool.kernels.shuffle.branches import guarded_tasks
from nntool.kernels.shuffle.kernel import copy_all
from nntool.kernels.shuffle.layout import writes_variable
from nntool.kernels.tensors import LOWERINGS, Tensors, Unsupported
from nntool.kernels.unpacking.choice import best_kernel, weight_format
from nntool.options import Budget
from nntool.tiler.kernel import Buffer, Kernel, Operand
from nntool.tiler.program import Program, Task
from nntool.tiler.tiling import least_l1_bytes

MAX_TASKS = 15_000
_SOME_BYTES = Buffer("bytes", 2)  # a copy of these is the pattern for the planner's own copies
_NAMES_IN_A_REFUSAL = 3
_Lowered = tuple[list[Kernel], list[Buffer]]  # with the node's inputs that are not constant, then its outputs


def lower(
    graph: NNGraph,
    budget: Budget,
    *,
    may_feed_back: bool = False,
    may_grow_weights: bool = True,
    compact: Container[str] = (),
) -> Program:
    """Returns the graph's program, or refuses all the nodes that have no kernel in one message.

    The nodes that `compact` names take the fewest bytes of constants, whatever that costs in cycles.
    """
    require_known(graph, "C")
    tensors = Tensors(graph, budget, may_grow_weights=may_grow_weights)
    tasks, causes = _tasks(graph, tensors, compact)
    refused: dict[str, list[str]] = {}
    for node, cause in causes.items():
        refused.setdefault(cause, []).append(node.name)
    if refused:
        raise listing(
            f"{graph.name} cannot be compiled, though it runs with --on python",
            [f"{_first_names(names)}: {cause}" for cause, names in refused.items()],
            "compile --partition compiles the rest",
        )

    inputs: dict[Parameters, Buffer] = {node: tensors.output(node) for node in graph.input_nodes()}
    outputs: dict[Parameters, Buffer] = {}
    for node in graph.output_nodes():
        outputs[node] = source = tensors.input(node)
        if source.data is not None or source.initial is not None or (may_feed_back and source in inputs.values()):
            outputs[node] = tensors.output(node)
            tasks.append(Task(node, copy_all(source, outputs[node])))
    tasks.sort(key=lambda task: writes_variable(task.node, task.kernel))
    return Program(tasks, inputs, outputs, copy_all(_SOME_BYTES, _SOME_BYTES), may_feed_back=may_feed_back)


def could_feed_back(graph: NNGraph) -> bool:
    """Tells whether an output could be the next run's input, beside another input whose writing must not destroy it."""

    def form(node: Parameters) -> tuple[int, str]:
        return node.out_dims[0].size(), node.out_qs[0].dtype.name

    inputs = [form(node) for node in graph.input_nodes() if not node.is_state]
    return len(inputs) > 1 and any(form(node) in inputs for node in graph.output_nodes())


def uncompilable(graph: NNGraph, budget: Budget) -> dict[Parameters, str]:
    """Returns the nodes that have no kernel, or none that fits the target's L1, each with the cause."""
    tasks, causes = _tasks(graph, Tensors(graph, budget))
    for task in tasks:
        if (needed := least_l1_bytes(task.kernel, budget)) > budget.most_l1:
            causes[task.node] = f"its smallest tile needs {needed} bytes of L1"
    return causes


def _tasks(graph: NNGraph, tensors: Tensors, compact: Container[str] = ()) -> tuple[list[Task], dict[Parameters, str]]:
    """Returns the tasks of the nodes that have kernels, and for each other node the cause."""
    lowered: dict[object, _Lowered] = {}
    tasks, causes, totals = list[Task](), {}, Totals()
    rings = Rings(graph, tensors)
    tensors.is_compact = bool(compact)  # a group's bytes belong to no one layer, so a budget cannot weigh them
    groups = find_groups(graph, tensors, rings.replaced)
    for node in graph.steps():
        tensors.is_compact = node.name in compact
        tasks += rings.before(node)
        try:
            shared = groups[node].lower(node, tensors) if node in groups else []
            is_own = node not in groups and node not in rings.replaced
            kernels = _lower_once(graph, node, tensors, lowered) if is_own else shared
            for task in guarded_tasks(graph, node, kernels, tensors):
                tasks.append(task)
                for buffer in task.constants():  # readers of one constant may each pack it in their own way
                    totals.hold(buffer.name, buffer.size, buffer)
        except Unsupported as cause:
            causes[node] = str(cause)
        if len(tasks) > MAX_TASKS:
            raise NNToolError(f"{node.name}: the model is past the limit of {MAX_TASKS:,} kernels in a run")
    return tasks + rings.remaining(), causes


def _lower_once(graph: NNGraph, node: Parameters, tensors: Tensors, lowered: dict[object, _Lowered]) -> list[Kernel]:
    """Reuses the kernels of an equal node, as in an unrolled loop, which spares packing weights and proving tables."""
    sources = [edge.from_node for edge in graph.in_edges(node)]
    inputs = [tensors.input(node, index) for index, source in enumerate(sources) if not source.is_constant]
    if not inputs or len(set(inputs)) < len(inputs) or any(buffer.initial or buffer.data for buffer in inputs):
        return _lower_node(node, tensors)
    shapes = tensors.windows.get(node), *(tuple(dim.shape) for dim in node.in_dims)
    key = type(node), repr(node.attributes()), *node.in_qs, *node.out_qs, *shapes, *map(_constant_key, sources)
    kernels = [] if key in lowered else _lower_node(node, tensors)
    outputs = [tensors.output(node, index) for index in range(len(node.out_dims))]
    if key in lowered:
        return _on_other_tensors(*lowered[key], [*inputs, *outputs])
    written = {operand.buffer for kernel in kernels for operand in kernel.operands if operand.is_written}
    if written.issuperset(outputs) and written.isdisjoint(inputs):  # so no output is an alias
        lowered[key] = kernels, [*inputs, *outputs]
    return kernels


def _on_other_tensors(kernels: list[Kernel], old: list[Buffer], new: list[Buffer]) -> list[Kernel]:
    """Returns the same work on other tensors, with temporaries of its own."""
    replacements = dict(zip(old, new, strict=True))

    def moved(operand: Operand) -> Operand:
        if operand.buffer.data is not None:
            return operand
        return replace(operand, buffer=replacements.setdefault(operand.buffer, replace(operand.buffer)))

    return [replace(kernel, operands=tuple(map(moved, kernel.operands))) for kernel in kernels]


def _lower_node(node: Parameters, tensors: Tensors) -> list[Kernel]:
    if isinstance(node, InputParameters | OutputParameters | ConstantInputParameters):
        return []
    for kind in type(node).__mro__:
        if kind in LOWERINGS:
            kernels = LOWERINGS[kind](node, tensors)
            # A filter's weights have been packed already, as part of the choice of its kernel.
            form = None if isinstance(node, FilterParameters) else weight_format(node, tensors)
            return [best_kernel([kernel], form, tensors) or kernel for kernel in kernels] if form else kernels
    raise Unsupported(f"there is no kernel for {node.op_name}")


def _first_names(names: list[str]) -> str:
    others = len(names) - _NAMES_IN_A_REFUSAL
    return ", ".join(names[:_NAMES_IN_A_REFUSAL]) + (f" and {others} more" if others > 0 else "")


def _constant_key(source: Parameters) -> object:
    """Weights are one node for all steps, but a pass may give each step a bias of its own."""
    if not isinstance(source, ConstantInputParameters):
        return None
    return source if source.value.ndim > 1 else source.value.tobytes()


import_kernels()  # last, since some of the modules import this one
