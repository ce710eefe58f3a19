"""Follows TensorFlow's tensor lists, in which a loop collects its steps while the batch is still free.

Lengths and indexes are known at import, so only stacking a list, or reading a row of a tensor, adds a node.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from nntool.graph import Dim, ops
from nntool.graph.parameters import check_size
from nntool.importers.errors import UnsupportedError
from nntool.importers.tflite.call import FlowCall
from nntool.importers.tflite.converters.base import Flow, Uint8, checked, converts, known, one_integer
from nntool.importers.tflite.tensors import HANDLE_TYPE, Operand, TensorList

MAX_LENGTH = 2**16
_Convert = Callable[[FlowCall], Operand]


def _on_lists(name: str, note: str = "") -> Callable[[_Convert], object]:
    """Registers a function for both TensorFlow's operator and LiteRT's custom one, which take the same inputs."""
    register = converts(f"Flex{name}", name, note=note, uint8=Uint8.STORED, kind=Flow)
    return lambda convert: register(lambda call: [convert(call)])


def _list(call: FlowCall) -> TensorList:
    if not isinstance(found := call.input(0), TensorList):
        raise call.invalid("its first input is not a tensor list")
    return found


def _index(call: FlowCall) -> int:
    index, length = one_integer(call, 1, "index"), _list(call).dim[0]
    if not 0 <= index < length:
        raise UnsupportedError(f"a list must not grow (found index {index} in a list of {length})")
    return index


def _item(call: FlowCall, index: int, name: str, shape_input: int) -> Operand:
    """Returns one of the list's items. One that was never set is zero, as in TensorFlow."""
    source = _list(call)
    if index in source.items:
        return source.items[index]
    if source.stacked:
        row = Operand.of(np.array(index, np.int32))
        return call.add(ops.GatherParameters(name, axis=0, out_qs=call.output_qtypes), [source.stacked, row])[0]
    other = next(iter(source.items.values()), None)
    shape = other.dim.shape if other else call.integers(shape_input, "shape of an item")
    if -1 in shape:
        raise UnsupportedError("a list with items of a free size must be written before it is read")
    checked(call, lambda: check_size(shape))
    qtype = call.output_qtype
    return Operand.of(np.broadcast_to(qtype.quantize(np.zeros([1] * len(shape))), shape), qtype)


@_on_lists("TensorListReserve", note=f"Constant length, at most {MAX_LENGTH:,}")
def _reserve(call: FlowCall) -> Operand:
    if not 0 < (length := one_integer(call, 1, "length")) <= MAX_LENGTH:
        raise UnsupportedError(f"a list must have 1 to {MAX_LENGTH:,} items (found {length:,})")
    return TensorList(Dim.unnamed([length]), HANDLE_TYPE)


@_on_lists("TensorListFromTensor")
def _from_tensor(call: FlowCall) -> Operand:
    if not (tensor := call.importer.plain(call.input(0))).dim.rank:
        raise call.invalid("a scalar has no rows to make a list of")
    return TensorList(Dim.unnamed([tensor.dim[0]]), HANDLE_TYPE, stacked=tensor)


@_on_lists("TensorListLength")
def _length(call: FlowCall) -> Operand:
    return known(np.array(_list(call).dim[0]), call.output_qtype)


@_on_lists("TensorListGetItem", note="An index known at import, such as a loop's counter")
def _get_item(call: FlowCall) -> Operand:
    return _item(call, _index(call), call.name, shape_input=2)


@_on_lists("TensorListSetItem", note="An index known at import, such as a loop's counter")
def _set_item(call: FlowCall) -> Operand:
    return replace(_list(call), items={**_list(call).items, _index(call): call.importer.plain(call.input(2))})


@_on_lists("TensorListStack")
def _stack(call: FlowCall) -> Operand:
    if (source := _list(call)).stacked and not source.items:
        return source.stacked
    items = [_item(call, index, f"{call.name}_item_{index}", shape_input=1) for index in range(source.dim[0])]
    return call.add(ops.PackParameters(call.name, axis=0, out_qs=call.output_qtypes), items)[0]
