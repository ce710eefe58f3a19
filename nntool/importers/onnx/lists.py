"""Converts the operators that make or measure a list whose length is known only at run time.

`graph/building/lists.py` follows such lists through all other operators.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from nntool.graph import Array, QType, ops
from nntool.graph.building import GraphBuilder, Value, moves
from nntool.graph.building.arithmetic import reduce
from nntool.graph.building.lists import Counted
from nntool.importers.errors import UnsupportedError
from nntool.importers.onnx.call import NodeCall, Operand
from nntool.importers.onnx.converters import numeric as n
from nntool.importers.onnx.converters.base import Results
from nntool.importers.onnx.converters.ranking import coordinates, filled, listed

_SIZE_INPUTS = {"Reshape": 1, "Expand": 1, "ConstantOfShape": 0, "Range": 1, "Slice": 2, "Pad": 1}


class ListOperators:
    """ListOperators stands before the converters. `most_rows` shortens suppressions, by their names.

    Only a model that `suppresses` may pick by a mask, as a detector does for its confident boxes.
    """

    def __init__(self, builder: GraphBuilder, most_rows: Mapping[str, int], *, suppresses: bool) -> None:
        self._builder, self._lists, self._most_rows, self._suppresses = builder, builder.lists, most_rows, suppresses
        self._picked: dict[Value, Value] = {}  # PyTorch writes a NonZero for each use of a mask

    def rows_needed(self) -> dict[str, int]:
        """Returns how many rows the model reads of each suppression that has more."""
        read = ((node, rows) for (node, _), rows in self._lists.rows_read.items())
        return {x.name: rows for x, rows in read if isinstance(x, ops.NonMaxSuppressionParameters) and rows < x.rows}

    def convert(self, call: NodeCall, convert: Callable[[NodeCall], Results]) -> Results:
        if call.op_type == "NonMaxSuppression":
            return convert(replace(call, attributes={**call.attributes, "most_rows": self._most_rows.get(call.name)}))
        if call.op_type == "NonZero" and self._suppresses and call.input(0).constant is None:
            return self._pick(call)
        first = call.inputs[0] if call.inputs else None
        is_list = isinstance(first, Value) and first.source in self._lists.rows
        if is_list and call.op_type in ("Shape", "Size"):
            shape = self._lists.shape(self._builder.tensor(call.input(0)), QType(np.int32), call.name)
            sizes = moves.index(self._builder.value(shape), [slice(call.attribute("start"), call.attribute("end"))])
            return n.cast(sizes if call.op_type == "Shape" else reduce(ops.GlobalProdPoolParameters, sizes), np.int64)
        index = _SIZE_INPUTS.get(call.op_type)
        if index is not None and (size := self._size(call.optional(index))):
            return self._sized(_with_input(call, index, self._builder.constant(size.values[-1])), convert, size)
        result = convert(call)
        if is_list and call.op_type == "Slice" and isinstance(result, Value) and result.size:
            tensors = map(self._builder.tensor, (call.input(0), result))
            self._lists.check_slice(next(tensors), next(tensors), np.array(call.listed("ends", 2)), call.name)
        return result

    def _size(self, x: Value | None) -> Counted | None:
        return self._lists.sizes[self._builder.tensor(x)] if x and x.source in self._lists.sizes else None

    def _sized(self, call: NodeCall, convert: Callable[[NodeCall], Results], size: Counted) -> Results:
        """Converts an operator that has been given the largest value of its `size` input."""
        count, trials = size
        if call.op_type == "Reshape" or not np.ptp(trials, axis=0).any():
            return convert(call)
        if call.op_type == "Pad":
            return convert(self._before_pad(call, trials))
        result = convert(call)
        assert isinstance(result, Value)
        shapes = np.tile(result.shape, (len(trials), 1))
        if call.op_type == "Slice":
            starts, steps = call.integers(1, "starts"), call.listed("steps", 4) or [1]
            if any(starts) or set(steps) != {1} or (trials < 0).any():
                raise UnsupportedError("a slice whose end is computed at run time must take all rows before that")
            axes = call.listed("axes", 3) or list(range(len(starts)))
            shapes[:, axes] = np.minimum(shapes[:, axes], trials)
        else:
            sizes = trials.reshape(len(trials), -1)
            shapes[:, -sizes.shape[1] :] -= sizes[-1] - sizes
        return self._builder.value(self._lists.cut(self._builder.tensor(result), count, shapes, call.name))

    def _before_pad(self, call: NodeCall, trials: Array) -> NodeCall:
        tensor = self._builder.tensor(call.input(0))
        if tensor not in self._lists.rows or call.has_input(3) or call.attribute("mode") != "constant":
            raise UnsupportedError("the pads must be constant, unless they fill a list with one value")
        before, after = np.split(trials, 2, axis=1)
        value = call.number(2, "value") if call.has_input(2) and call.input(2).size else 0
        whole = self._lists.padded(tensor, before + after, abs(before).max(0), value, call.name)
        return _with_input(call, 0, self._builder.value(whole))

    def _pick(self, call: NodeCall) -> Value:
        """Returns the coordinates of a mask's true values, which a stable sort brings to the front."""
        x = call.input(0)
        if x not in self._picked:
            is_set = x if x.dtype == np.bool_ else n.not_equal(x, 0)
            flags = n.cast(moves.reshape(filled(call, is_set, False), [math.prod(x.shape)]), np.int32)
            _, places = self._builder.add(ops.TopKParameters("", k=flags.size), flags)
            found = listed(call, places, reduce(ops.GlobalSumPoolParameters, flags))
            self._picked[x] = moves.transpose(coordinates(found, x.shape))
        return self._picked[x]


def _with_input(call: NodeCall, index: int, operand: Operand) -> NodeCall:
    return replace(call, inputs=[operand if place == index else x for place, x in enumerate(call.inputs)])
