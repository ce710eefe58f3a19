"""Rewrites PyTorch's `repeat` with fewer axes. Its LiteRT export reshapes to twice as many, broadcasts and reshapes."""

import itertools
import math
from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np

from nntool.graph import Array
from nntool.graph.parameters import MAX_ELEMENTS, MAX_RANK
from nntool.importers.tflite.reader import ABSENT, FileTensor, Operator, Subgraph


def with_short_repeats(subgraph: Subgraph) -> Subgraph:
    """Returns the subgraph with adjacent axes merged in each broadcast between reshapes that has too many."""
    tensors, operators = list(subgraph.tensors), []
    reads = Counter(itertools.chain(subgraph.outputs, *(operator.inputs for operator in subgraph.operators)))
    reshapes = {op.outputs[0]: op for op in subgraph.operators if op.opcode == "RESHAPE" and op.inputs and op.outputs}
    reshaped = Counter(reshape.inputs[0] for reshape in reshapes.values())
    bypassed: Counter[int] = Counter()

    def added(like: int, **fields: Any) -> int:
        tensors.append(replace(tensors[like], index=len(tensors), **fields))
        return len(tensors) - 1

    for op in subgraph.operators:
        is_repeat = op.opcode == "BROADCAST_TO" and op.inputs and op.outputs and op.inputs[0] in reshapes
        if not is_repeat or reads[op.outputs[0]] > reshaped[op.outputs[0]]:
            operators.append(op)
            continue
        reshape = reshapes[op.inputs[0]]  # which several broadcasts may share
        if not (shapes := _merged(_long_shape(reshape, tensors), _long_shape(op, tensors))):
            operators.append(op)
            continue
        own, whole = (added(op.inputs[1], shape=np.array(sizes.shape), data=sizes.view(np.uint8)) for sizes in shapes)
        source = added(op.inputs[0], shape=shapes[0])
        operators.append(replace(reshape, index=op.index, inputs=[reshape.inputs[0], own], outputs=[source]))
        operators.append(replace(op, inputs=[source, whole]))
        bypassed[op.inputs[0]] += 1
    unread = {index for index, count in bypassed.items() if count == reads[index]}
    return replace(subgraph, tensors=tensors, operators=[op for op in operators if unread.isdisjoint(op.outputs)])


def _merged(own: list[int], whole: list[int]) -> list[Array]:
    """Returns both shapes with an axis for each run of axes that repeat, or that do not. A misfit has none."""
    pairs = [pair for pair in itertools.zip_longest(own, whole) if pair != (1, 1)]
    if not own or len(own) != len(whole) or any(size not in (1, wanted) for size, wanted in pairs):
        return []
    runs = [list(run) for _, run in itertools.groupby(pairs, lambda pair: pair[0] == 1)] or [[(1, 1)]]
    return [np.array([math.prod(pair[side] for pair in run) for run in runs], np.int32) for side in range(2)]


def _long_shape(operator: Operator, tensors: list[FileTensor]) -> list[int]:
    """Returns an operator's constant shape, if its number of axes is all that is past a limit."""
    if len(operator.inputs) != 2 or operator.inputs[1] == ABSENT:
        return []
    tensor = tensors[operator.inputs[1]]
    rank = tensor.data.size // 4
    if tensor.type_name != "int32" or tensor.sizes != [rank] or not MAX_RANK < rank <= 2 * MAX_RANK:
        return []
    sizes: list[int] = np.frombuffer(tensor.data, np.int32, rank).tolist()
    return sizes if min(sizes) > 0 and math.prod(sizes) <= MAX_ELEMENTS else []
