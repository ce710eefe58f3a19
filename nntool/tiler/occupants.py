"""Lists what a placement puts where, for the reports."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise

from nntool.tiler.kernel import Buffer
from nntool.tiler.placement import Placement
from nntool.tiler.plan import Occupant, Space
from nntool.tiler.program import Program


def occupants(placement: Placement, near: Space) -> Iterator[Occupant]:
    """Yields a placement as people see it: what lies at which address, during which tasks. Slots are `near`."""
    program = placement.program
    heirs = _heirs(program)
    for buffer, (space, offset) in placement.tensors.items():
        use = "state" if buffer.initial is not None else "lines" if buffer in program.lines else "tensor"
        life = program.lifetimes[buffer]
        names = {life.start: buffer.name} | (heirs[buffer] if use == "tensor" else {})
        for start, stop in pairwise([*names, life.stop]):
            yield Occupant(names[start], use, space, offset, program.size(buffer), range(start, stop))
    for index, (task, layout) in enumerate(zip(program.tasks, placement.layouts, strict=True)):
        name, tiling = task.node.name, layout.tiling
        if layout.scratch:
            yield Occupant(name, "scratch", *layout.scratch, tiling.scratch_bytes, range(index, index + 1))
        for copy in layout.copies.values():
            yield Occupant(name, "staging", Space.L2, copy.offset, copy.size, copy.tasks)
        for operand in task.kernel.operands:
            tile = "tile" if operand.buffer.data is None else "weights"
            # A prefetch fills the first buffer on the operand's way in.
            entry = Space.L2 if operand.name in layout.staging else near
            for space, use, offsets, sizes in (
                (near, tile, layout.slots, tiling.slots),
                (Space.L2, "staging", layout.staging, tiling.staging),
            ):
                for slot, offset in enumerate(offsets.get(operand.name, ())):
                    is_early = slot == 0 and space is entry and operand.name in layout.prefetched
                    size = sizes[operand.name][slot]
                    yield Occupant(name, use, space, offset, size, range(index - is_early * layout.lead, index + 1))


def _heirs(program: Program) -> defaultdict[Buffer, dict[int, str]]:
    """Returns the names of the tensors that are written in place of each storage buffer, by their first task."""
    heirs = defaultdict[Buffer, dict[int, str]](dict)
    unwritten = dict(program.overwritten)
    for index, task in enumerate(program.tasks):
        for operand in task.kernel.operands:
            if operand.is_written and (storage := unwritten.pop(operand.buffer, None)):
                heirs[storage][index] = operand.buffer.name
    return heirs
