"""Replaces the WHILE that Keras makes of a GRU or a SimpleRNN by one node."""

from dataclasses import replace

from nntool.errors import NNToolError
from nntool.graph import NNGraph, QType
from nntool.graph.ops import ConstantInputParameters
from nntool.graph.ops.slices import StridedSliceParameters
from nntool.importers.tflite.call import FlowCall
from nntool.importers.tflite.loop_cells import Mismatch, require
from nntool.importers.tflite.loop_probe import Probe, Walk, counted
from nntool.importers.tflite.reader import Operator, Subgraph
from nntool.importers.tflite.tensors import Operand
from nntool.importers.tflite.variables import variable_key


def fuse_loop(call: FlowCall, operator: Operator, subgraphs: list[Subgraph]) -> list[Operand] | None:
    """The results of a WHILE in the main subgraph; None if it has to be unrolled, which also reports its faults."""
    indexes = call.option("CondSubgraphIndex"), call.option("BodySubgraphIndex")
    try:
        require(all(0 < index < len(subgraphs) for index in indexes))
        walk = Probe(type(call.importer)(subgraphs, "spare"), call, *(subgraphs[index] for index in indexes)).walk()
        start = call.input(walk.state)
        require(start.value is not None or _owns_variable(start, operator, walk.state, subgraphs))
    except (Mismatch, NNToolError):
        return None
    return _add_layer(call, walk)


def _owns_variable(start: Operand, loop: Operator, place: int, subgraphs: list[Subgraph]) -> bool:
    """Whether the state is a variable that only this loop reads and updates, as a stateful layer's is."""
    main, old, new = subgraphs[0], loop.inputs[place], loop.outputs[place : place + 1]
    if not (start.source and isinstance(start.source[0], ConstantInputParameters) and new):
        return False
    handles = [
        {
            tensor: variable_key(each.options)
            for each in one.operators
            if each.opcode == "VAR_HANDLE"
            for tensor in each.outputs
        }
        for one in subgraphs
    ]
    read = next((each for each in main.operators if each.opcode == "READ_VARIABLE" and old in each.outputs), None)
    if read is None or (key := handles[0].get(read.inputs[0])) is None:
        return False
    uses = [each for each in main.operators if key in map(handles[0].get, each.inputs)]
    tensors = [*main.outputs, *(tensor for each in main.operators for tensor in each.inputs)]
    return (
        [(each.opcode, each.inputs[1:]) for each in uses] == [("READ_VARIABLE", []), ("ASSIGN_VARIABLE", new)]
        and tensors.count(old) == tensors.count(new[0]) == 1
        and sum(key in each.values() for each in handles) == 2  # the other subgraph gives it its first value
    )


def _add_layer(call: FlowCall, walk: Walk) -> list[Operand]:
    assembly, results = call.importer.assembly, call.all_inputs()
    sequence, start = call.importer.plain(results[walk.sequence]), results[walk.state]
    forwards, restarts = _before_reversal(assembly.graph, sequence), start.value is not None
    if start.source and not restarts:
        assembly.variable_tensors[start.source] = start.source
    node = walk.cell.layer(call.name, time_major=True, revert=bool(forwards), restarts=restarts, **walk.cell.attributes)
    inputs = {name: Operand.of(value, QType()) for name, value in walk.cell.constants.items()}
    inputs["input"] = forwards or sequence
    inputs[node.STATE_PARAMETERS[0]] = Operand(start.dim, start.qtype, start.value) if restarts else start
    output = call.add(node, [inputs[name] for name in node.input_names])[0]

    steps = range(sequence.dim[0])[:: -1 if forwards else 1]
    for index in walk.counters:
        results[index] = counted(results[index], len(steps))
    for index in [*walk.results, walk.state] if restarts else walk.results:  # a variable is already updated
        shape = results[index].dim.shape
        rows = steps if len(shape) == 3 and shape[0] > 1 else steps[-1:]
        indexes = rows, *map(range, start.dim)
        part = StridedSliceParameters(f"{call.name}_result_{index}", indexes=indexes, shape=tuple(shape))
        is_whole = rows == range(len(steps)) and len(shape) == 3
        results[index] = output if is_whole else call.add(part, [output])[0]
    return results


def _before_reversal(G: NNGraph, sequence: Operand) -> Operand | None:
    node, (steps, *others) = sequence.source and sequence.source[0], map(range, sequence.dim)
    if not isinstance(node, StridedSliceParameters) or node not in G or sequence.value is not None:
        return None
    is_reversal = node.indexes == (steps[::-1], *others) and node.in_dims[0].shape == sequence.dim.shape
    return replace(sequence, source=G.in_edges(node)[0].tensor, origin=None) if is_reversal else None
