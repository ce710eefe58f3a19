"""Collects a report's figures from a graph, a plan or a run."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping

from nntool.generators.code_size import estimated_code_bytes
from nntool.graph import NNGraph
from nntool.graph.ops import ConstantInputParameters, InputParameters, OutputParameters
from nntool.reports.report import MEMORY_LABELS, InterfaceTensor, Layer, Peak, Report
from nntool.runners import FirmwareRun
from nntool.targets.target import ADDRESSABLE_BYTES
from nntool.tiler.kernel import round_up
from nntool.tiler.plan import Plan, Step, Terminal


def graph_report(G: NNGraph) -> Report:
    """Returns the report of a run in NumPy, which uses none of a target's memory."""
    layers = [
        Layer(
            name=node.name,
            operator=node.op_name,
            macs=node.compute_load(),
            model_macs=node.model_load(),
            in_branch=node in G.guards or None,
        )
        for node in G.steps()
        if not isinstance(node, InputParameters | ConstantInputParameters | OutputParameters)
    ]
    return Report(
        inputs=[*map(_node_tensor, G.input_nodes())],
        outputs=[*map(_node_tensor, G.output_nodes())],
        macs=sum(layer.model_macs for layer in layers),
        computed_macs=G.total_ops,
        layers=layers,
        memory=dict.fromkeys(MEMORY_LABELS, 0),
        sound_milliseconds=_sound_milliseconds(G.input_nodes()),
    )


def plan_report(
    plan: Plan, run: FirmwareRun | None = None, model_macs: Mapping[str, int] | None = None, skipped_macs: int = 0
) -> Report:
    """Returns a plan's figures, with the counts of a run if there was one.

    A node that takes several steps is one layer; one that takes none, such as a reshape, is not listed.
    `model_macs` are by node, where they may differ from those that are computed.
    """
    counts_cycles, counts_instructions = (plan.target.counter == unit for unit in ("cycles", "instructions"))
    is_chip = not plan.target.runner.is_native
    cycles = run if counts_cycles else None
    # With several harts, the count would depend on how the emulator interleaves them.
    instructions = run if counts_instructions and plan.budget.cores == 1 else None
    indexes_by_name = defaultdict(list)
    for index, step in enumerate(plan.steps):
        indexes_by_name[step.name].append(index)
    layer_names = {task.node: step.name for step in plan.steps for task in step.tasks}
    own_macs = Counter[str]()
    for node, name in layer_names.items():
        own_macs[name] += model_macs.get(node, 0) if model_macs else 0
    layers = []
    for name, indexes in indexes_by_name.items():
        steps = [plan.steps[index] for index in indexes]
        macs = sum(step.macs for step in steps)
        layers.append(
            Layer(
                name=name,
                operator=steps[-1].operator,
                macs=macs,
                model_macs=own_macs[name] if model_macs else macs,
                tiles=sum(step.tiles for step in steps),
                estimated_cycles=sum(step.estimated_cycles for step in steps) if is_chip else None,
                estimated_instructions=_instructions(steps) if counts_instructions else None,
                cycles=_ticks(cycles, indexes),
                instructions=_ticks(instructions, indexes),
                in_branch=any(step.guard for step in steps) or None,
            )
        )
    sound = _sound_milliseconds(plan.inputs)
    busy = plan.budget.milliseconds(cycles.ticks if cycles else plan.estimated_cycles)
    return Report(
        inputs=[*map(_planned_tensor, plan.inputs)],
        outputs=[*map(_planned_tensor, plan.outputs)],
        macs=sum(layer.model_macs for layer in layers),
        computed_macs=sum(layer.macs for layer in layers),
        skipped_macs=skipped_macs,
        layers=layers,
        memory=dict(plan.memory),
        memory_map=memory_map(plan),
        peak=_peak(plan),
        target=plan.target.title,
        cores=plan.budget.cores,
        capacity=_capacity(plan),
        estimated_code_bytes=estimated_code_bytes(plan) if is_chip else None,
        estimated_cycles=plan.estimated_cycles if is_chip else None,
        estimated_instructions=_instructions(plan.steps) if counts_instructions else None,
        estimated_milliseconds=plan.budget.milliseconds(plan.estimated_cycles) if is_chip else None,
        cycles=cycles.ticks if cycles else None,
        instructions=instructions.ticks if instructions else None,
        clock_mhz=plan.budget.clock,
        milliseconds=plan.budget.milliseconds(cycles.ticks) if cycles else None,
        sound_milliseconds=sound,
        real_time_share=busy / sound if sound and counts_cycles else None,
    )


def estimate_of(plan: Plan) -> tuple[int, str]:
    """Returns the estimate of what a run of a plan would count, and its unit."""
    if plan.target.counter == "instructions":
        return _instructions(plan.steps), "instructions"
    return plan.estimated_cycles, "cycles"


def _instructions(steps: Iterable[Step]) -> int:
    """Where instructions are counted, the planner takes each for a cycle, and adds the waits for flash."""
    return sum(step.estimated_cycles - sum(task.flash_waits for task in step.tasks) for step in steps)


def _capacity(plan: Plan) -> dict[str, int]:
    """Returns what the chip has for the code and in each memory. A machine that is no chip has no such limits."""
    target = plan.target
    if target.l2.capacity == ADDRESSABLE_BYTES:
        return {}
    code = plan.l2_left_for_code if target.code_in_l2 else target.flash + target.code_flash - plan.memory["flash"]
    sizes = {"code": code, "flash": target.flash, "l1": target.l1.usable, "l2": target.l2.usable}
    return {name: size for name, size in (sizes | {"l3": target.l3.usable}).items() if size}


def _sound_milliseconds(inputs: Iterable[InputParameters | Terminal]) -> float | None:
    """Returns the time from one run to the next that keeps up with every sound input."""
    return min((1000 * sound.advance / sound.rate for tensor in inputs if (sound := tensor.sound)), default=None)


def _node_tensor(node: InputParameters | OutputParameters) -> InterfaceTensor:
    shape, dtype = node.out_dims[0].shape, node.out_qs[0].dtype.name
    return InterfaceTensor(name=node.name, own_name=node.own_name or None, shape=shape, dtype=dtype)


def _planned_tensor(terminal: Terminal) -> InterfaceTensor:
    shape, dtype = list(terminal.shape), terminal.dtype.name
    return InterfaceTensor(name=terminal.name, own_name=terminal.own_name or None, shape=shape, dtype=dtype)


def _peak(plan: Plan) -> Peak | None:
    if plan.peak is None:
        return None
    return Peak(bytes=plan.memory["activations"], lower_bound=plan.peak.bytes, step=plan.peak.step)


def _ticks(run: FirmwareRun | None, step_indexes: list[int]) -> int | None:
    """The first step's count includes starting and ending the run, so that the layers add up to the whole."""
    if run is None:
        return None
    outside = run.ticks - sum(run.step_ticks) if 0 in step_indexes else 0
    return outside + sum(run.step_ticks[index] for index in step_indexes)


def memory_map(plan: Plan) -> dict[str, dict[str, int]]:
    """Returns where every byte of a network's data and stack lies, by memory and use."""
    state = sum(round_up(buffer.size) for buffer in plan.states)
    parts = {
        "l1": {"tiles": plan.l1_bytes},
        "l2": {
            "tensors": plan.l2_bytes - plan.uncounted_bytes,
            "state": state,
            "staging": plan.uncounted_bytes - state,
            "linked_constants": plan.memory["l2"] - plan.l2_bytes,
        },
        "l3": {"tensors": plan.l3_bytes},
        "flash": {"linked_constants": plan.constant_bytes, "streamed_constants": plan.flash_bytes + plan.cached_bytes},
    }
    for memory, uses in plan.target.other_bytes.items():
        parts.setdefault(memory, {}).update(uses)
    if plan.target.code_in_l2:
        parts["l2"]["left_for_code"] = plan.l2_left_for_code
    return parts
