"""Orders a program's branches so that the fewest bytes are live at once, by a beam search."""

from collections import defaultdict
from dataclasses import replace
from typing import NamedTuple

from nntool.tiler.kernel import Buffer
from nntool.tiler.program import Program

_BEAM = 12
_LOOKAHEAD = 40  # how far a task may move forward, which keeps the search linear


class _Prefix(NamedTuple):
    peak: int
    live: int
    last: int
    earlier: "_Prefix | None"


def order_branches(program: Program) -> Program:
    """Reorders the tasks if that lowers the peak. Sets of tasks are bit masks."""
    needs = _dependencies(program)
    if all(mask >> index & 1 for index, mask in enumerate(needs[1:])):
        return program
    users: defaultdict[Buffer, int] = defaultdict(int)
    for index, task in enumerate(program.tasks):
        for buffer in task.tensors():
            users[buffer] |= 1 << index
    states = {buffer for buffer in users if buffer.initial is not None}
    early = states | set(program.early_storage())
    late = states | set(map(program.storage, program.outputs.values()))
    touched = [[(users[b], program.size(b), b in early, b in late) for b in task.tensors()] for task in program.tasks]

    beam = {0: _Prefix(0, sum(program.size(buffer) for buffer in early if buffer in users), -1, None)}
    for _ in program.tasks:
        longer: dict[int, _Prefix] = {}
        for done, prefix in beam.items():
            first = (~done & done + 1).bit_length() - 1
            for index in range(first, min(first + _LOOKAHEAD, len(needs))):
                if done >> index & 1 or needs[index] & ~done:
                    continue
                after = done | 1 << index
                live = prefix.live + sum(
                    size for mask, size, is_early, _ in touched[index] if not (is_early or mask & done)
                )
                freed = sum(size for mask, size, _, is_late in touched[index] if not (is_late or mask & ~after))
                option = _Prefix(max(prefix.peak, live), live - freed, index, prefix)
                if after not in longer or option.peak < longer[after].peak:
                    longer[after] = option
        beam = dict(sorted(longer.items(), key=lambda entry: (entry[1].peak, entry[1].live, entry[0]))[:_BEAM])

    (best,), order = beam.values(), []
    while best.earlier is not None:
        order.append(program.tasks[best.last])
        best = best.earlier
    return min(program, replace(program, tasks=order[::-1]), key=lambda option: max(option.live_bytes()))


def _dependencies(program: Program) -> list[int]:
    readers: defaultdict[Buffer, int] = defaultdict(int)
    writers: defaultdict[Buffer, int] = defaultdict(int)
    needs = []
    for index, task in enumerate(program.tasks):
        mask = 0
        for flag in task.guard:
            mask |= writers[flag.buffer]
        for operand in task.kernel.operands:
            mask |= writers[operand.buffer] | (readers[operand.buffer] if operand.is_written else 0)
        for operand in task.kernel.operands:
            (writers if operand.is_written else readers)[operand.buffer] |= 1 << index
        for flag in task.guard:
            readers[flag.buffer] |= 1 << index
        needs.append(mask)
    return needs
