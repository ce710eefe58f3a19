"""What is known of the outputs of a node that has no primitives."""

from collections.abc import Mapping, Sequence

import numpy as np
import onnx

from nntool.graph import QType
from nntool.graph.building import Value
from nntool.graph.ops.boundary import INTERFACE_TYPES
from nntool.graph.ops.opaque import STAND_IN_TYPE, UNKNOWN, Declared
from nntool.importers.onnx.call import Operand
from nntool.importers.onnx.interface import declared_shape
from nntool.importers.onnx.reader import MAX_OPERANDS
from nntool.importers.onnx.tensors import numpy_type


def inferred_types(
    node: onnx.NodeProto, schema: onnx.defs.OpSchema, operands: Sequence[Operand | None]
) -> dict[str, onnx.TypeProto]:
    """What ONNX's own rules make of the outputs, if anything."""
    values = {name: each for name, each in zip(node.input, operands, strict=True) if isinstance(each, Value)}
    types = {name: type_of(each) for name, each in values.items()}
    data = {
        name: onnx.numpy_helper.from_array(each.constant)
        for name, each in values.items()
        if each.constant is not None and each.size <= MAX_OPERANDS
    }
    try:
        return onnx.shape_inference.infer_node_outputs(schema, node, types, data)
    except (onnx.shape_inference.InferenceError, onnx.checker.ValidationError, LookupError, ValueError, RuntimeError):
        return {}


def type_of(value: Value) -> onnx.TypeProto:
    return onnx.helper.make_tensor_type_proto(onnx.helper.np_dtype_to_tensor_dtype(value.dtype), value.shape)


def described(
    candidates: Sequence[onnx.TypeProto | None], symbols: Mapping[str, int], usual: QType
) -> tuple[Declared, QType]:
    """By the first candidate that says all. An output that has no declared type is taken to have the `usual` one."""
    found = [_described(each, symbols, usual) for each in candidates if each and each.WhichOneof("value")]
    return min(found, key=lambda each: (bool(each[0].problem), each[0].shape is None), default=(Declared(None), usual))


def _described(kind: onnx.TypeProto, symbols: Mapping[str, int], usual: QType) -> tuple[Declared, QType]:
    if not kind.HasField("tensor_type"):
        return Declared(None, str(kind.WhichOneof("value")).removesuffix("_type")), STAND_IN_TYPE
    sizes = declared_shape(kind)
    shape = sizes and [size if isinstance(size, int) else symbols.get(size, UNKNOWN) for size in sizes]
    dtype = numpy_type(kind.tensor_type.elem_type) if kind.tensor_type.elem_type else usual.dtype
    foreign = "" if dtype.name in INTERFACE_TYPES else "string" if dtype == np.object_ else dtype.name
    return Declared(None if shape is None else tuple(map(int, shape)), foreign), STAND_IN_TYPE if foreign else QType(
        dtype
    )
