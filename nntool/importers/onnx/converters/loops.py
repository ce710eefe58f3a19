"""Converts Loop: to one recurrent node if it walks a cell along a sequence, as Keras's GRU does, or else unrolled."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import onnx

from nntool.graph.building import Value, moves
from nntool.importers.errors import UnsupportedError
from nntool.importers.loop_cells import Cell, CellFinder, Mismatch, require
from nntool.importers.onnx.call import NodeCall, Operand
from nntool.importers.onnx.converters.base import converts
from nntool.importers.onnx.converters.recurrent import add_walk
from nntool.importers.onnx.reader import names_read

_FIRST_CARRIED = 2  # among the inputs of a loop and of its body. Among the body's outputs it is 1


@converts(
    "Loop", attributes="body", note="A fixed number of steps. An LSTM, GRU or RNN cell becomes one node; others unroll"
)
def _loop(call: NodeCall) -> list[Operand]:
    body, starts = call.attribute("body"), [start for start in call.inputs[_FIRST_CARRIED:] if start is not None]
    if not len(starts) + _FIRST_CARRIED == len(call.inputs) == len(body.input) or len(body.output) <= len(starts):
        raise call.invalid("its body does not take and give the values that it carries")
    try:
        return _as_layer(call, body, [start for start in starts if isinstance(start, Value)])
    except Mismatch:
        steps = list(_steps(call, body, starts))
    rows = list(zip(*(results[len(starts) :] for results in steps), strict=True))
    if not steps and len(body.output) > 1 + len(starts):
        raise UnsupportedError("a loop that collects its steps must take at least one")
    return [*(steps[-1][: len(starts)] if steps else starts), *(_stacked(call, parts) for parts in rows)]


def _steps(call: NodeCall, body: onnx.GraphProto, carried: Sequence[Operand]) -> Iterator[list[Operand]]:
    """Runs the body until the loop ends, and yields each step's outputs after the condition."""
    if not (call.has_input(0) or call.has_input(1)):
        raise UnsupportedError("it has neither a number of steps nor a condition")
    most = call.number(0, "number of steps") if call.has_input(0) else np.inf
    step, goes_on = 0, call.optional(1) or call.builder.constant(True)
    while step < most and (not call.has_input(1) or _holds(goes_on)):
        arguments = [call.builder.constant(np.int64(step)), goes_on, *carried]
        condition, *results = call.run_graph(body, arguments, f"{call.name}_t{step}_")
        if not isinstance(condition, Value) or len(results) < len(carried):
            raise call.invalid("its body should give a condition, and then the values that it carries")
        yield results
        step, goes_on, carried = step + 1, condition, results[: len(carried)]


def _holds(condition: Value) -> bool:
    if condition.constant is None:
        raise UnsupportedError("the number of steps must be fixed, and not depend on the model's inputs")
    return bool(condition.constant.all())


def _stacked(call: NodeCall, parts: Sequence[Operand]) -> Value:
    rows = [moves.expand_dims(part, [0]) for part in parts if isinstance(part, Value)]
    if len(rows) < len(parts):
        raise call.invalid("it collects a sequence, where only tensors can be stacked")
    return moves.concatenate(rows, 0)


def _as_layer(call: NodeCall, body: onnx.GraphProto, starts: list[Value]) -> list[Operand]:
    """Adds the recurrent node that does a loop's work, or raises `Mismatch`.

    All steps have the same cell if the counters reach it only as the index of the one Gather that reads the sequence.
    """
    inputs, outputs = ([info.name for info in side] for side in (body.input, body.output))
    require(len(starts) + _FIRST_CARRIED == len(inputs) and not call.builder.conditions)
    olds, news, collected = inputs[_FIRST_CARRIED:], outputs[1 : 1 + len(starts)], outputs[1 + len(starts) :]
    copies = {node.output[0]: node.input[0] for node in body.node if node.op_type == "Identity" and node.input}
    changed = [place for place, new in enumerate(news) if copies.get(new, new) != olds[place]]
    states = [place for place in changed if starts[place].dtype == np.float32]
    counters = [*inputs[:_FIRST_CARRIED], *(olds[place] for place in changed if place not in states)]
    require(len(states) in (1, 2) and all(starts[place].rank == 2 for place in states))
    counted = _derived(counters, body.node)
    reads = [node for node in body.node if node.op_type == "Gather" and not counted.isdisjoint(node.input[1:])]
    require(len(reads) == 1 and not any(attribute.i for attribute in reads[0].attribute))
    (sequence, index), (row,) = reads[0].input, reads[0].output
    others = [node for node in body.node if row not in node.output]
    counted, data = _derived(counters, others), _derived([row, *(olds[place] for place in states)], others)
    kept = [olds[place] if place in states else new for place, new in enumerate(news)]
    require(counted.isdisjoint([*data, sequence]) and data.isdisjoint([sequence, outputs[0]]))
    require(all((new in data) == (place in states) for place, new in enumerate(news)) and data >= set(collected))

    clock = _part(body, others, data, inputs, [outputs[0], *kept, sequence, index])
    steps = list(_steps(call, clock, starts))
    require(steps and all(_is_number(results[-1], step) for step, results in enumerate(steps)))
    *results, x, _ = steps[-1]
    if not (isinstance(x, Value) and x.rank == 3 and x.shape[0] == len(steps) and x.dtype == np.float32):
        raise Mismatch
    step = _part(body, others, counted, [*olds, row], [*(news[place] for place in states), *collected])
    cell, states = _cell(call, step, starts, x, states)

    node = cell.layer("", restarts=True, **cell.attributes)
    named = {name: call.builder.constant(array) for name, array in cell.constants.items()}
    named |= {name: starts[place] for name, place in zip(node.STATE_PARAMETERS, states, strict=True)}
    whole, *lasts = add_walk(node, x, named, [True, any(call.is_read[states[-1] :][:1])])
    for place, last in zip(reversed(states), lasts, strict=True):
        results[place] = last
    return [*results, *[whole] * len(collected)]


def _cell(
    call: NodeCall, step: onnx.GraphProto, starts: list[Value], x: Value, states: list[int]
) -> tuple[Cell, list[int]]:
    """Returns a step's cell, and the states' places with the hidden one last. Nothing reads the nodes that it adds."""
    builder, name = call.builder, f"{call.name}_trial"
    row = builder.state(np.zeros(x.shape[1:], np.float32), name)
    olds = {place: builder.state(np.zeros(starts[place].shape, np.float32), name) for place in states}
    results = call.run_graph(step, [*(olds.get(place, start) for place, start in enumerate(starts)), row], f"{name}_")
    tensors = [builder.tensor(result) for result in results if isinstance(result, Value)]
    require(len(tensors) == len(step.output))
    news = dict(zip(states, tensors, strict=False))
    for *memories, hidden in (states, states[::-1]):
        try:
            require(set(tensors[len(states) :]) <= {news[hidden]})
            finder = CellFinder(builder.graph, builder.tensor(row), builder.tensor(olds[hidden]))
            memory = [tensor for place in memories for tensor in (builder.tensor(olds[place]), news[place])]
            return finder.find_lstm(news[hidden], *memory) if memory else finder.find(news[hidden]), [*memories, hidden]
        except Mismatch:
            continue
    raise Mismatch


def _derived(names: Iterable[str], nodes: Sequence[onnx.NodeProto]) -> set[str]:
    """Returns these tensors, and all that the nodes compute from them."""
    found, count = set(names), 0
    while count < len(found):
        count = len(found)
        for node in nodes:
            found.update(() if found.isdisjoint(names_read(node)) else node.output)
    return found


def _part(
    body: onnx.GraphProto, nodes: Sequence[onnx.NodeProto], unwanted: set[str], inputs: list[str], outputs: list[str]
) -> onnx.GraphProto:
    """Returns a graph of those nodes that write nothing unwanted, with the body's constants."""
    return onnx.GraphProto(
        node=[node for node in nodes if unwanted.isdisjoint(node.output)],
        initializer=body.initializer,
        sparse_initializer=body.sparse_initializer,
        input=[onnx.ValueInfoProto(name=name) for name in inputs],
        output=[onnx.ValueInfoProto(name=name) for name in outputs],
    )


def _is_number(operand: Operand, number: int) -> bool:
    return isinstance(operand, Value) and operand.constant is not None and operand.constant.tolist() == number
