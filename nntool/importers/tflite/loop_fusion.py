"""Replaces the WHILE that Keras makes of an LSTM, a GRU or a SimpleRNN by one node."""

from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from nntool.errors import NNToolError
from nntool.graph import Array, NNGraph, QType, ops
from nntool.graph.nngraph import Tensor
from nntool.graph.ops import ConstantInputParameters
from nntool.graph.ops.slices import GatherParameters, StridedSliceParameters
from nntool.importers.loop_cells import Cell, CellFinder, Mismatch, require
from nntool.importers.tflite.call import FlowCall, OperatorCall
from nntool.importers.tflite.reader import Operator, Subgraph
from nntool.importers.tflite.sequences import Sequence
from nntool.importers.tflite.tensors import Operand, TensorList
from nntool.importers.tflite.variables import variables_by_handle

if TYPE_CHECKING:
    from nntool.importers.tflite.importer import TFLiteImporter

_MAX_OPERATORS = 64
# With only these on its counters, a loop that is right at both ends is right at every step between.
_ON_COUNTERS = {"ADD", "CONCATENATION", "EXPAND_DIMS", "PACK", "RESHAPE"}
_IN_CONDITIONS = {"LESS", "LOGICAL_AND"}
_BY_COUNTERS = {"DYNAMIC_UPDATE_SLICE", "GATHER", "SLICE", "TensorListGetItem", "TensorListSetItem"}
_IN_CELLS = {"ADD", "DEQUANTIZE", "FULLY_CONNECTED", "LOGISTIC", "MUL", "RELU", "RELU6", "RELU_N1_TO_1", "SUB", "TANH"}
_IN_BODIES = _ON_COUNTERS | _BY_COUNTERS | _IN_CELLS | {"SPLIT", "SPLIT_V", "STRIDED_SLICE"}


class _Walk(NamedTuple):
    """A _Walk names a recurrent loop's variables by their places. The others are handed on unchanged."""

    cell: Cell
    sequence: int
    states: list[int]  # in the order of the layer's, with the hidden one last
    results: list[int]  # each ends up with every step's state, or with the last if it has one row
    counters: list[int]


def fuse_loop(call: FlowCall, operator: Operator, subgraphs: list[Subgraph]) -> list[Operand] | None:
    """Returns the results of an outermost WHILE, or None if it must be unrolled, which reports its faults."""
    indexes = call.option("CondSubgraphIndex"), call.option("BodySubgraphIndex")
    try:
        require(all(0 < index < len(subgraphs) for index in indexes))
        walk = _Probe(type(call.importer)(subgraphs, "spare"), call, *(subgraphs[index] for index in indexes)).walk()
        is_stateful = any(_is_variable(call.input(state)) for state in walk.states)
        require(not is_stateful or all(_owns_variable(call, operator, state, subgraphs) for state in walk.states))
    except (Mismatch, NNToolError):
        return None
    return _add_layer(call, walk, restarts=not is_stateful)


def _is_variable(start: Operand) -> bool:
    return start.value is None and start.source is not None and isinstance(start.source[0], ConstantInputParameters)


def _owns_variable(call: FlowCall, loop: Operator, place: int, subgraphs: list[Subgraph]) -> bool:
    """Tells whether the state is a variable that only this loop reads and updates, as a stateful layer's is."""
    main, old, new = subgraphs[0], loop.inputs[place], loop.outputs[place : place + 1]
    if call.importer.assembly.depth or not (_is_variable(call.input(place)) and new):
        return False
    handles = list(map(variables_by_handle, subgraphs))
    read = next((op for op in main.operators if op.opcode == "READ_VARIABLE" and old in op.outputs), None)
    if read is None or (key := handles[0].get(read.inputs[0])) is None:
        return False
    uses = [op for op in main.operators if key in map(handles[0].get, op.inputs)]
    tensors = [*main.outputs, *(tensor for op in main.operators for tensor in op.inputs)]
    return (
        [(op.opcode, op.inputs[1:]) for op in uses] == [("READ_VARIABLE", []), ("ASSIGN_VARIABLE", new)]
        and tensors.count(old) == tensors.count(new[0]) == 1
        and sum(key in keys.values() for keys in handles) == 2  # the other subgraph gives it its first value
    )


def _add_layer(call: FlowCall, walk: _Walk, *, restarts: bool) -> list[Operand]:
    assembly, results = call.importer.assembly, call.all_inputs()
    sequence = call.importer.plain(_rows(results[walk.sequence]))
    forwards = _before_reversal(assembly.graph, sequence)
    node = walk.cell.layer(call.name, time_major=True, revert=bool(forwards), restarts=restarts, **walk.cell.attributes)
    inputs = {name: Operand.of(value, QType()) for name, value in walk.cell.constants.items()}
    inputs["input"] = forwards or sequence
    for name, state in zip(node.STATE_PARAMETERS, walk.states, strict=True):
        start = call.importer.plain(results[state])
        inputs[name] = start if start.value is None else Operand(start.dim, start.qtype, start.value)
        if not restarts:
            assembly.variable_tensors[_source(start)] = _source(start)
    output, *last_states = call.add(node, [inputs[name] for name in node.input_names])
    steps, hidden = range(sequence.dim[0])[:: -1 if forwards else 1], inputs[node.STATE_PARAMETERS[-1]]

    def states_after(rows: range, shape: tuple[int, ...], place: int) -> Operand:
        if rows == range(len(steps)) and len(shape) == 3:
            return output
        indexes = rows, *map(range, hidden.dim)
        return call.add(StridedSliceParameters(f"{call.name}_result_{place}", indexes=indexes, shape=shape), [output])[
            0
        ]

    for index in walk.counters:
        results[index] = _counted(results[index], len(steps))
    for index in walk.results:
        start, rows = results[index], steps[-results[index].dim[0] :]
        stacked = states_after(rows, (len(rows), *hidden.dim), index)
        results[index] = replace(start, stacked=stacked) if isinstance(start, TensorList) else stacked
    for index, last in zip(walk.states, last_states, strict=True) if restarts else ():  # variables are already updated
        results[index] = last
    if hidden.value is not None:  # quantized, the state has a type of its own, which pays only where it is fed back
        results[walk.states[-1]] = states_after(steps[-1:], tuple(hidden.dim), walk.states[-1])
    return results


def _before_reversal(G: NNGraph, sequence: Operand) -> Operand | None:
    node, (steps, *others) = sequence.source and sequence.source[0], map(range, sequence.dim)
    if not isinstance(node, StridedSliceParameters) or node not in G or sequence.value is not None:
        return None
    is_reversal = node.indexes == (steps[::-1], *others) and node.in_dims[0].shape == sequence.dim.shape
    return replace(sequence, source=G.in_edges(node)[0].tensor, origin=None) if is_reversal else None


class _Probe:
    """A _Probe finds out whether a loop walks one cell along a sequence, and raises `Mismatch` for any other.

    It runs a few steps in `spare`, an importer of the same file whose graph is thrown away.
    """

    def __init__(self, spare: "TFLiteImporter", call: OperatorCall, condition: Subgraph, body: Subgraph) -> None:
        self._spare, self._call, self._condition, self._body = spare, call, condition, body
        self._graph = spare.assembly.graph
        self._starts = call.all_inputs()
        require(len(self._starts) == len(body.inputs) == len(body.outputs))
        changed = [index for index, tensor in enumerate(body.inputs) if tensor != body.outputs[index]]
        self._counters = [index for index in changed if self._starts[index].qtype.dtype == np.int32]
        self._carried = [index for index in changed if index not in self._counters]
        self._arguments = [self._stand_in(start, index in self._carried) for index, start in enumerate(self._starts)]

    def walk(self) -> _Walk:
        self._check_operators()
        states = [index for index in self._carried if self._starts[index].dim.rank == 2]
        require(len(states) in (1, 2))
        try:
            sequence, cell = self._step(0, states)
        except Mismatch:
            require(len(states) == 2)
            states.reverse()  # a loop may have an LSTM's two states in either order
            sequence, cell = self._step(0, states)
        steps = self._starts[sequence].dim[0]
        require(all(self._step(step, states)[0] == sequence for step in {1, 2, steps - 1} if 0 < step < steps))
        require([self._goes_on(step) for step in (0, steps - 1, steps)] == [True, True, False])
        results = [index for index in self._carried if index not in states]
        return _Walk(cell, sequence, states, results, self._counters)

    def _stand_in(self, start: Operand, is_carried: bool) -> Operand:
        if isinstance(start, TensorList):
            require(not start.items and is_carried == (start.stacked is None))
            return replace(start, stacked=start.stacked and self._stand_in(start.stacked, is_carried))
        if start.value is not None and not is_carried:
            return Operand(start.dim, start.qtype, start.value)
        require(start.qtype == QType() and not start.is_refused)
        node = ops.InputParameters(self._graph.unique_name("argument"), dims=start.dim, out_qs=[start.qtype])
        return self._spare.assembly.add_operation(node, [])[0]

    def _check_operators(self) -> None:
        body, condition = self._body, self._condition
        require(max(len(body.operators), len(condition.operators)) <= _MAX_OPERATORS)
        require(all(operator.opcode in _IN_CONDITIONS for operator in condition.operators))
        of_counters = {body.inputs[index] for index in self._counters}
        varying = {tensor for tensor, given in zip(body.inputs, self._arguments, strict=True) if given.value is None}
        for operator in body.operators:
            kind = (operator.custom_name or operator.opcode).removeprefix("Flex")
            require(kind in _IN_BODIES)
            if of_counters.isdisjoint(operator.inputs):
                continue
            if kind in _ON_COUNTERS:
                require(all(body.tensors[index].type_name == "int32" for index in operator.outputs))
                of_counters.update(operator.outputs)
            else:
                require(kind in _BY_COUNTERS and operator.inputs[0] in varying)

    def _run(self, subgraph: Subgraph, step: int) -> list[Operand]:
        arguments = list(self._arguments)
        for index in self._counters:
            arguments[index] = _counted(self._starts[index], step)
        results = self._spare.run_subgraph(self._call, subgraph.index, arguments)
        require(not self._spare.assembly.opaque)
        return results

    def _goes_on(self, step: int) -> bool:
        results = self._run(self._condition, step)
        require(len(results) == 1 and results[0].dim.size() == 1 and results[0].qtype.dtype == bool)
        return bool(_known(results[0]).item())

    def _step(self, step: int, states: list[int]) -> tuple[int, Cell]:
        """Returns the place of the sequence that a step reads, and its cell."""
        earlier = set(self._graph.nodes(GatherParameters))
        results = self._run(self._body, step)
        for index in self._counters:
            require(np.array_equal(_known(results[index]), _known(_counted(self._starts[index], step + 1))))
        gathers = [node for node in self._graph.nodes(GatherParameters) if node not in earlier]
        require(len(gathers) == 1 and gathers[0].axis == 0 and gathers[0].in_dims[0].rank == 3)
        table, row = (edge.from_node for edge in self._graph.in_edges(gathers[0]))
        require(isinstance(row, ops.ConstantInputParameters) and row.value.tolist() == step)
        sources = [_rows(argument).source for argument in self._arguments]
        require((table, 0) in sources and sources.index((table, 0)) not in self._carried)
        *memories, state = states
        next_state = _source(results[state])
        for index in set(self._carried) - set(states):
            self._check_result(self._arguments[index], results[index], next_state, step, table.out_dims[0][0])
        finder = CellFinder(self._graph, (gathers[0], 0), _source(self._arguments[state]))
        memory = [_source(side[index]) for index in memories for side in (self._arguments, results)]
        return sources.index((table, 0)), finder.find_lstm(next_state, *memory) if memory else finder.find(next_state)

    def _check_result(self, old: Operand, new: Operand, next_state: Tensor, step: int, steps: int) -> None:
        if isinstance(old, TensorList):
            items = {index: item.source for index, item in new.items.items()} if isinstance(new, TensorList) else {}
            require(old.dim[0] in (1, steps) and items == {min(step, old.dim[0] - 1): next_state})
            require(isinstance(new, TensorList) and new.dim == old.dim and not new.stacked)
            return
        count, row_shape = old.dim.shape[:1], next_state[0].out_dims[next_state[1]].shape
        require(count in ([1], [steps]) and old.dim.shape[1:] == row_shape and new.dim.shape == old.dim.shape)
        runs = new.runs if isinstance(new, Sequence) else [(new, range(new.dim[0]))]
        found = [(_source(tensor), rows) for tensor, rows in runs]
        place, whole = min(step, old.dim[0] - 1), _source(old)
        row = found[min(place > 0, len(found) - 1)][0]
        wanted = [(whole, range(place)), (row, range(1)), (whole, range(place + 1, old.dim[0]))]
        require(found == [run for run in wanted if run[1]])
        require(isinstance(row[0], ops.ReshapeParameters) and self._graph.in_edges(row[0])[0].tensor == next_state)


def _rows(sequence: Operand) -> Operand:
    """Returns the tensor that a list was made from. Any other operand stays as it is."""
    return (isinstance(sequence, TensorList) and sequence.stacked) or sequence


def _counted(start: Operand, steps: int) -> Operand:
    return Operand.of(np.asarray(_known(start) + np.int32(steps)), start.qtype)


def _known(operand: Operand) -> Array:
    if operand.value is None:
        raise Mismatch
    return operand.value


def _source(operand: Operand) -> Tensor:
    if operand.source is None:
        raise Mismatch
    return operand.source
