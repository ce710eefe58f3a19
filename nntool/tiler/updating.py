"""Replaces a slice of a tensor where it lies, if nothing needs the old values afterwards."""

from collections import defaultdict
from dataclasses import replace

from nntool.graph import Parameters
from nntool.graph.ops.slices import UpdateSliceParameters
from nntool.tiler.kernel import Buffer
from nntool.tiler.program import Program


def update_in_place(program: Program) -> Program:
    """Returns the program without the copies of what such updates leave as it is."""
    updates: defaultdict[Parameters, list[int]] = defaultdict(list)
    uses: defaultdict[Buffer, list[int]] = defaultdict(list)
    for index, task in enumerate(program.tasks):
        if isinstance(task.node, UpdateSliceParameters):
            updates[task.node].append(index)
        for buffer in task.tensors():
            uses[buffer].append(index)

    olds = {program.tasks[first].kernel.operands[1].buffer for first, *_ in updates.values()}
    homes: dict[Buffer, Buffer] = {}  # of each result that takes its input's bytes
    times: dict[int, float | None] = {}  # when a task runs instead, if it does at all
    for *keeps, write in updates.values():
        if not keeps:
            continue
        result, old = (operand.buffer for operand in program.tasks[keeps[0]].kernel.operands)
        home = homes.get(old, old)
        # A variable is dead if the result is assigned to it, which is then a copy of nothing.
        assigns = [i for i in uses[result] if home.initial is not None and program.tasks[i].tensors() == [home, result]]
        assigns = [index for index in assigns if program.tasks[index].kernel.adjacent_bytes_copied() == home.size]
        last_read = max(index for index in uses[old] if index not in assigns)
        is_read_too_soon = any(write < index <= last_read for index in uses[result])
        is_kept = old in program.outputs.values() or (home.initial is not None and not assigns)
        is_terminal = result in program.outputs.values()
        # Fed back to its own input, it needs no copy. To another one, it would be lost if its own were written first.
        rivals = [buffer for buffer in program.inputs.values() if buffer.size == home.size]
        must_lie_apart = program.may_feed_back and home in rivals and len(rivals) > 1
        if old.data is not None or is_read_too_soon or is_kept or (is_terminal and (must_lie_apart or assigns)):
            continue
        new = program.tasks[write].kernel.operands[1].buffer
        if last_read > write and (new in olds or new.initial is not None):  # it may change while the update waits
            continue
        homes[result] = home
        times |= dict.fromkeys((*keeps, *assigns)) | {write: max(write, last_read + 0.5)}
    if not homes:
        return program

    order = sorted(
        (time, index) for index in range(len(program.tasks)) if (time := times.get(index, index)) is not None
    )
    tasks = [program.tasks[index].moved(lambda buffer: (homes.get(buffer, buffer), 0)) for _, index in order]
    outputs = {node: homes.get(buffer, buffer) for node, buffer in program.outputs.items()}
    return replace(program, tasks=tasks, outputs=outputs, updated=frozenset(homes.values()))
