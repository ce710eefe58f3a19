"""Converts the operators that cut, measure or pad a list whose length is the count of a suppression.

`graph/building/lists.py` follows such lists through all other operators.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from nntool.graph import Array, Tensor
from nntool.importers.errors import UnsupportedError
from nntool.importers.tflite.assembly import Assembly
from nntool.importers.tflite.call import OperatorCall
from nntool.importers.tflite.tensors import Operand

_SIZE_INPUTS = {"RESHAPE": 1, "BROADCAST_TO": 1, "FILL": 0, "SLICE": 2, "STRIDED_SLICE": 2, "PAD": 1, "PADV2": 1}


def expand_with_lists(
    assembly: Assembly, opcode: str, call: OperatorCall, expand: Callable[[OperatorCall], list[Operand]]
) -> list[Operand]:
    """Returns an operator's outputs. One that reads a size which follows from a count gets its largest value."""
    lists, index = assembly.lists, _SIZE_INPUTS.get(opcode)
    if opcode.startswith("NON_MAX_SUPPRESSION"):
        results = expand(call)
        if results[-1].source and results[-1].value is None:
            lists.add_count(results[-1].source, results[0].dim.size())
        return results
    if not lists.sizes or not call.has_input(0):
        return expand(call)
    source = call.input(0).source
    if opcode == "SHAPE" and source and source in lists.rows:
        return [_operand(lists.shape(source, call.output_qtype, call.name))]
    given = call.input(index).source if index is not None and call.has_input(index) else None
    size = lists.sizes.get(given) if given else None
    if size and index is not None:
        call = _with_input(call, index, Operand.of(size.values[-1, ...]))
    if not size or opcode == "RESHAPE" or not np.ptp(size.values, axis=0).any():
        results = expand(call)
        if opcode == "STRIDED_SLICE" and source and results[0].source:
            lists.check_slice(source, results[0].source, call.array(2, "end"), call.name)
        return results
    if opcode in ("PAD", "PADV2"):
        if not source or source not in lists.rows:
            raise UnsupportedError("the padding must be constant, unless it fills a list")
        stored = call.array(2, "pad value").item() if call.has_input(2) else call.output_qtype.tensor_zero_point
        whole = lists.padded(source, size.values.sum(-1), size.values[..., 0].max(0), stored, call.name)
        return expand(_with_input(call, 0, replace(call.input(0), source=whole)))
    (result,) = expand(call)
    shapes = _shapes(opcode, call, result, size.values)
    return [_operand(lists.cut(assembly.tensor(result, f"{call.name}_value"), size.counter, shapes, call.name))]


def _shapes(opcode: str, call: OperatorCall, result: Operand, trials: Array) -> Array:
    """Returns the result's shape at each trial count."""
    shapes = np.tile(result.dim.shape, (len(trials), 1))
    varies = np.flatnonzero(np.ptp(trials, axis=0))
    is_plain = (trials[:, varies] >= 0).all()
    if opcode == "STRIDED_SLICE":
        is_plain &= not any(call.option(f"{mask}Mask") for mask in ("Ellipsis", "NewAxis", "ShrinkAxis"))
        is_plain &= not call.array(1, "start")[varies].any() and (call.array(3, "stride")[varies] == 1).all()
    if not is_plain:
        raise UnsupportedError("a slice whose end is computed at run time must take all rows before that")
    shapes[:, varies] = np.minimum(shapes[:, varies], trials[:, varies])
    return shapes


def _with_input(call: OperatorCall, index: int, operand: Operand) -> OperatorCall:
    return replace(call, inputs=[operand if place == index else x for place, x in enumerate(call.inputs)])


def _operand(tensor: Tensor) -> Operand:
    return Operand(tensor[0].out_dims[tensor[1]], tensor[0].out_qs[tensor[1]], source=tensor)
