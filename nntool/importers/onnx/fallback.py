"""Falls back on an opaque node for an ONNX operator that could not be converted, and finds out about its outputs."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx

from nntool.graph import QType
from nntool.graph.building import Value
from nntool.graph.ops.boundary import INTERFACE_TYPES
from nntool.graph.ops.opaque import UNKNOWN, OpaqueParameters
from nntool.graph.parameters import MAX_RANK
from nntool.importers.onnx.call import Operand
from nntool.importers.onnx.reader import MAX_OPERANDS
from nntool.importers.onnx.tensors import declared_shape, graph_type
from nntool.importers.opaque import Failure, OpaqueOutput, opaque_node
from nntool.text import shown


def stand_in(
    node: onnx.NodeProto,
    reason: str,
    operands: Sequence[Operand | None],
    attributes: Mapping[str, Any],
    outputs: Sequence[OpaqueOutput],
) -> OpaqueParameters:
    """Returns the opaque node for one of the file's. An empty input counts as absent, as exporters mean it."""
    absent = tuple(index for index, x in enumerate(operands) if x is None or (isinstance(x, Value) and not x.size))
    options = {key: value for key, value in attributes.items() if _is_plain(value)}
    is_whole = len(options) == len(attributes) and len(absent) + sum(map(_is_held, operands)) == len(operands)
    failure = Failure(reason, "" if is_whole else "it takes a subgraph, a sequence, or a tensor that no graph holds")
    return opaque_node("", failure, outputs, operator=shown(node.op_type), options=options, absent=absent)


def held_inputs(operands: Sequence[Operand | None]) -> list[Value]:
    """Returns the tensors, those of sequences too, that an edge can carry."""
    groups = (operand if isinstance(operand, tuple) else [operand] for operand in operands if operand)
    return [value for group in groups for value in group if _is_held(value)]


def _is_held(operand: Operand | None) -> bool:
    if not isinstance(operand, Value):
        return False
    return operand.size > 0 and operand.rank <= MAX_RANK and operand.dtype.name in INTERFACE_TYPES


def _is_plain(value: object) -> bool:
    if isinstance(value, np.ndarray):
        return value.dtype.name in (*INTERFACE_TYPES, "float64")
    return all(map(_is_plain, value)) if isinstance(value, list) else isinstance(value, int | float | str)


def inferred_types(
    node: onnx.NodeProto, schema: onnx.defs.OpSchema, operands: Sequence[Operand | None]
) -> dict[str, onnx.TypeProto]:
    """Returns the types that ONNX's own rules give to the outputs, if any, by name."""
    values = {name: x for name, x in zip(node.input, operands, strict=True) if isinstance(x, Value)}
    types = {
        name: onnx.helper.make_tensor_type_proto(onnx.helper.np_dtype_to_tensor_dtype(value.dtype), value.shape)
        for name, value in values.items()
    }
    data = {
        name: onnx.numpy_helper.from_array(x.constant)
        for name, x in values.items()
        if x.constant is not None and x.size <= MAX_OPERANDS
    }
    try:
        return onnx.shape_inference.infer_node_outputs(schema, node, types, data)
    except (onnx.shape_inference.InferenceError, onnx.checker.ValidationError, LookupError, ValueError, RuntimeError):
        return {}


def best_output(candidates: Sequence[onnx.TypeProto | None], symbols: Mapping[str, int], usual: QType) -> OpaqueOutput:
    """Describes an output by the first candidate that says all. With no declared type, it has the `usual` one."""
    found = [_output(kind, symbols, usual) for kind in candidates if kind and kind.WhichOneof("value")]
    return min(found or [OpaqueOutput(None, usual)], key=lambda out: (bool(out.declared.problem), out.shape is None))


def _output(kind: onnx.TypeProto, symbols: Mapping[str, int], usual: QType) -> OpaqueOutput:
    if not kind.HasField("tensor_type"):
        return OpaqueOutput(None, str(kind.WhichOneof("value")).removesuffix("_type"))
    sizes = declared_shape(kind)
    shape = None if sizes is None else tuple(symbols.get(x, UNKNOWN) if isinstance(x, str) else x for x in sizes)
    dtype = graph_type(kind.tensor_type.elem_type) if kind.tensor_type.elem_type else usual.dtype
    name = "string" if dtype == np.object_ else dtype.name
    return OpaqueOutput(shape, QType(dtype) if name in INTERFACE_TYPES else name)
