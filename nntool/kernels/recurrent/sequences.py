"""Defines the axes, operands and arguments that all recurrent kernels share. See sequence.h."""

from collections.abc import Container, Mapping
from dataclasses import replace

from nntool.graph import Array
from nntool.graph.ops.recurrent import GRUParameters, RecurrentParameters
from nntool.graph.ops.recurrent.cells import Values
from nntool.kernels.base import Field, Fields, Symbol, microkernels
from nntool.kernels.dense.kernel import DOT, DOT_CHANNELS
from nntool.kernels.shared.vectors import vector_row
from nntool.kernels.shuffle.kernel import copy_all
from nntool.kernels.tensors import Tensors
from nntool.tiler.kernel import WORD, Axis, Buffer, Extent, Kernel, Operand
from nntool.tiler.plan import Call

# A round is a word of the input. A dense layer has a vector kernel of its own, with other packing.
RECURRENT_DOT = microkernels(*DOT, vector_row("dot", 2.5, "vector_dot.h", DOT_CHANNELS))


def constant_inputs(node: RecurrentParameters, tensors: Tensors) -> Values:
    """Returns a layer's weights and biases by name."""
    varying = ("input", *node.STATE_PARAMETERS)
    return {name: tensors.value(node, index) for index, name in enumerate(node.input_names) if name not in varying}


def start_states(node: RecurrentParameters, tensors: Tensors) -> list[Kernel]:
    """Returns copies of the states for a layer that restarts, since a kernel updates them where they lie."""
    copies = []
    for index, output in node.state_positions.items():
        if node.state_updates():
            tensors.alias(node, output, index)
        else:
            copies.append(copy_all(tensors.input(node, index), tensors.output(node, output)))
    return copies


def nests(node: RecurrentParameters, records: Array) -> tuple[tuple[Axis, ...], ...]:
    """Returns one nest of axes, so that the records are split only within a single time step."""
    batch, units = Axis("batch", node.n_batches, single=True), Axis("unit", len(records), reduces=True)
    return ((batch, Axis("time", node.n_cells), units),)


def operands(
    node: RecurrentParameters,
    tensors: Tensors,
    records: Array,
    tables: Values,
    totals: Buffer | None = None,
    in_l2: Container[str] = ("projection",),
) -> tuple[Operand, ...]:
    """Returns the sequences, weights, states and whole `tables`. Those named `in_l2` could outgrow L1.

    The `totals` of the input's products take the input's place.
    """
    found = [
        replace(_sequence(node, "totals", totals), alignment=WORD)
        if totals
        else _sequence(node, "input", tensors.input(node)),
        _sequence(node, "output", tensors.output(node)),
        tensors.table(node, "weights", records, ("unit", 1)),
    ]
    for index, output in node.state_positions.items():
        name = "c_state" if node.input_names[index] == "c_state" else "state"
        state, alignment = tensors.output(node, output), node.in_qs[index].dtype.itemsize
        row = state.size // node.n_batches
        extents = (Extent("batch", node.n_batches, row),)
        found.append(Operand(name, state, extents, row, alignment=alignment, is_updated=True))
    found += [replace(tensors.table(node, name, tables[name]), bypasses_l1=name in in_l2) for name in tables]
    return tuple(found)


def _sequence(node: RecurrentParameters, name: str, buffer: Buffer) -> Operand:
    steps, batches = node.n_cells, node.n_batches
    row = buffer.size // (steps * batches)
    step, batch = (row * batches, row) if node.time_major else (row, row * steps)
    extents = Extent("batch", batches, batch), Extent("time", steps, -step if node.revert else step)
    offset, alignment = (steps - 1) * step * node.revert, node.in_qs[0].dtype.itemsize
    return Operand(name, buffer, extents[:: -1 if node.time_major else 1], row, offset, alignment)


def has_totals(kernel: Kernel) -> bool:
    """Tells whether a kernel before this one has multiplied the input."""
    return any(operand.name == "totals" for operand in kernel.operands)


def inside(member: str, fields: Mapping[str, Field]) -> Fields:
    """Returns the fields as those of a struct's member."""
    return {f"{member}.{name}": value for name, value in fields.items()}


def common_fields(call: Call, item: int) -> Fields:
    """Returns a tile's nn_sequence, whose values have `item` bytes."""
    kernel, (first, count) = call.kernel, call.spans["unit"]
    source = "totals" if has_totals(kernel) else "input"
    fields: Fields = {
        "input": call.views[source],
        "output": call.views["output"],
        "input_stride": call.stride(source, "time"),
        "output_stride": call.stride("output", "time"),
        "steps": call.spans["time"].length,
        "depth": 0 if source == "totals" else kernel.operand("input").item // item,
        "state": call.views["state"],
        "state_bytes": kernel.operand("state").item,
        "weights": call.views["weights"],
        "record_bytes": kernel.operand("weights").item,
        "first": first,
        "end": first + count,
        "units": kernel.axes["unit"].size,
    }
    return inside("sequence", fields)


def extra_fields(call: Call) -> Fields:
    """Returns an LSTM's optional tables."""
    return {name: call.views.get(name) for name in ("peepholes", "norms", "projection")}


def activation_symbol(name: str) -> Symbol:
    """Returns an activation's name in sequence.h."""
    return Symbol(f"NN_CELL_{name.upper()}")


def gru_fields(node: GRUParameters) -> Fields:
    """Returns the arguments that only a GRU has."""
    return {
        "gate_activation": activation_symbol(node.activation_zr),
        "linear_before_reset": int(node.linear_before_reset),
    }
