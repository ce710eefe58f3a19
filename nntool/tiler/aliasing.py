"""Lets buffers share bytes: slices and concatenations need no copy, and elementwise kernels work in place."""

import itertools
from collections import defaultdict
from dataclasses import replace

from nntool.tiler.kernel import Buffer, Operand
from nntool.tiler.program import Program, Task


def remove_copies(program: Program, slack: int) -> Program:
    """Replaces copies of adjacent bytes by aliases: a slice stays where it is, and parts are made in their whole.

    A small slice may keep a large tensor alive, so copies stay where aliases add over `slack` bytes to the peak.
    """
    limit = max(program.live_bytes()) + slack
    options = (_aliased(program, slices=slices) for slices in (True, False))
    return next((option for option in options if max(option.live_bytes()) <= limit), program)


def _aliased(program: Program, *, slices: bool) -> Program:
    writers: defaultdict[Buffer, list[Task]] = defaultdict(list)
    changing = set(program.inputs.values() if program.may_feed_back else ())  # their bytes take more than one value
    changing |= program.updated
    for task in program.tasks:
        for operand in task.kernel.operands:
            if operand.is_written:
                writers[operand.buffer].append(task)
            if operand.is_updated or operand.buffer.initial is not None:
                changing.add(operand.buffer)
    is_joined = {buffer: _are_disjoint_copies(tasks) for buffer, tasks in writers.items()}

    parents: dict[Buffer, tuple[Buffer, int]] = {}
    kept = []
    for task in program.tasks:
        if size := task.kernel.adjacent_bytes_copied():
            output, source = task.kernel.operands
            if source.buffer.data is None and not {output.buffer, source.buffer} & changing:
                fills_output = size == output.buffer.size and len(writers[output.buffer]) == 1
                if fills_output and (slices or size == source.buffer.size):
                    parents[output.buffer] = source.buffer, source.offset
                    continue
                if size == source.buffer.size and source.buffer not in parents and is_joined[output.buffer]:
                    parents[source.buffer] = output.buffer, output.offset
                    continue
        kept.append(task)

    aliased = replace(program, parts=_wholes(parents))
    return replace(aliased, tasks=[task.moved(aliased.whole) for task in kept])


def _are_disjoint_copies(tasks: list[Task]) -> bool:
    ranges = sorted((task.kernel.operands[0].offset, task.kernel.adjacent_bytes_copied()) for task in tasks)
    is_apart = all(start + size <= following for (start, size), (following, _) in itertools.pairwise(ranges))
    return is_apart and all(size for _, size in ranges)


def _wholes(parents: dict[Buffer, tuple[Buffer, int]]) -> dict[Buffer, tuple[Buffer, int]]:
    parts = {}
    for part, (whole, offset) in parents.items():
        while whole in parents:
            whole, offset = parents[whole][0], offset + parents[whole][1]
        parts[part] = whole, offset
    return parts


def overwritable_input(program: Program, index: int) -> Buffer | None:
    """Returns an input over which a task may write its output, since nothing reads it afterwards."""
    kernel = program.tasks[index].kernel
    if not kernel.works_in_place or index in program.group_of:
        return None
    output, *inputs = kernel.operands
    if output.buffer.initial is not None or program.lifetimes[output.buffer].start != index:
        return None
    if index == 0 and output.buffer in program.early_storage():
        return None

    def matches(operand: Operand) -> bool:
        same_bytes = (operand.extents, operand.item, operand.offset) == (output.extents, output.item, output.offset)
        return same_bytes and operand.buffer.size == output.buffer.size

    for buffer in (operand.buffer for operand in inputs if operand.buffer.data is None):
        is_last_use = program.lifetimes[buffer].stop == index + 1 and buffer is not output.buffer
        if is_last_use and all(matches(operand) for operand in inputs if operand.buffer is buffer):
            return buffer
    return None


def work_in_place(program: Program) -> Program:
    """Returns the program with every output stored over an input, where that is possible."""
    overwritten: dict[Buffer, Buffer] = {}
    for index, task in enumerate(program.tasks):
        if source := overwritable_input(program, index):
            overwritten[task.kernel.operands[0].buffer] = overwritten.get(source, source)
    return replace(program, overwritten=overwritten)
