"""How every recurrent kernel walks along its sequence. See runtime/kernels/sequence.h."""

from dataclasses import replace

from nntool.graph import Array
from nntool.graph.ops.recurrent import RecurrentParameters
from nntool.graph.ops.recurrent.cells import Values
from nntool.tiler.access import Axis, Buffer, Extent, Operand, Primitive
from nntool.tiler.primitives.copies import copy
from nntool.tiler.primitives.tensors import Tensors


def constants(node: RecurrentParameters, tensors: Tensors) -> Values:
    varying = ("input", *node.STATE_PARAMETERS)
    return {name: tensors.value(node, index) for index, name in enumerate(node.input_names) if name not in varying}


def start_states(node: RecurrentParameters, tensors: Tensors) -> list[Primitive]:
    """States are updated where they lie, so a layer that restarts works on copies."""
    copies = []
    for index, output in node.state_positions.items():
        if node.state_updates():
            tensors.alias(node, output, index)
        else:
            start = tensors.input(node, index)
            copies.append(copy(start, [start.size], 1, tensors.output(node, output), [1]))
    return copies


def tables(node: RecurrentParameters, tensors: Tensors, named: dict[str, Array], *direct: str) -> list[Operand]:
    """Whole tables. Those in `direct` stay in L2, as they could outgrow L1."""
    return [replace(tensors.table(node, name, values), is_direct=name in direct) for name, values in named.items()]


def nests(node: RecurrentParameters, records: Array) -> tuple[tuple[Axis, ...], ...]:
    """One nest, so that the records are split only within a single time step."""
    batch, units = Axis("batch", node.n_batches, single=True), Axis("unit", len(records), reduces=True)
    return ((batch, Axis("time", node.n_cells), units),)


def walk(node: RecurrentParameters, tensors: Tensors, records: Array) -> list[Operand]:
    """The operands that every recurrent kernel has."""
    operands = [
        _sequence(node, "input", tensors.input(node)),
        _sequence(node, "output", tensors.output(node)),
        tensors.table(node, "weights", records, ("unit", 1)),
    ]
    for index, output in node.state_positions.items():
        name = "c_state" if node.input_names[index] == "c_state" else "state"
        state, alignment = tensors.output(node, output), node.in_qs[index].dtype.itemsize
        row = state.size // node.n_batches
        extents = (Extent("batch", node.n_batches, row),)
        operands.append(Operand(name, state, extents, row, alignment=alignment, is_updated=True))
    return operands


def _sequence(node: RecurrentParameters, name: str, buffer: Buffer) -> Operand:
    steps, batches = node.n_cells, node.n_batches
    row = buffer.size // (steps * batches)
    step, batch = (row * batches, row) if node.time_major else (row, row * steps)
    extents = Extent("batch", batches, batch), Extent("time", steps, -step if node.revert else step)
    offset, alignment = (steps - 1) * step * node.revert, node.in_qs[0].dtype.itemsize
    return Operand(name, buffer, extents[:: -1 if node.time_major else 1], row, offset, alignment)
