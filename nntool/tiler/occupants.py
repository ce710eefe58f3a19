"""Lists what a placement puts where, for the reports."""

from collections.abc import Iterator

from nntool.tiler.placement import Placement
from nntool.tiler.plan import Occupant, Space


def occupants(placement: Placement, near: Space) -> Iterator[Occupant]:
    """Yields a placement as people see it: what lies at which address, during which tasks. Slots are `near`."""
    program = placement.program
    for buffer, (space, offset) in placement.tensors.items():
        use = "state" if buffer.initial is not None else "lines" if buffer in program.lines else "tensor"
        yield Occupant(buffer.name, use, space, offset, program.size(buffer), program.lifetimes[buffer])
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
