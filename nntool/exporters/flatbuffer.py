"""Packs subgraphs into the bytes of a .tflite file."""

from dataclasses import dataclass
from typing import Any

import flatbuffers
import numpy as np
import tflite
from flatbuffers import flexbuffers

from nntool.exporters.model import HANDLE_TYPE, ExportTensor, Operator, Subgraph, operator_version
from nntool.graph import QType
from nntool.tflite_operators import OPERATORS

BUFFER_ALIGNMENT = 16  # what the schema asks for
SIGNATURE_KEY = "serving_default"


@dataclass(frozen=True)
class _Table:
    """A _Table is a table of the schema. A field is a number, text, bytes, an array, tables, or None."""

    kind: str
    fields: dict[str, object]


def _table(kind: str, **fields: object) -> _Table:
    return _Table(kind, fields)


def pack(subgraphs: list[Subgraph]) -> bytes:
    """Returns the bytes of a file whose first subgraph is the model itself."""
    codes: dict[tuple[str, int], int] = {}
    buffers: dict[bytes, int] = {b"": 0}
    graphs = [_subgraph(subgraph, codes, buffers) for subgraph in subgraphs]
    model = _table(
        "Model",
        Version=3,
        Description="Exported by nntool",
        OperatorCodes=[_operator_code(*code) for code in codes],
        Subgraphs=graphs,
        SignatureDefs=[_signature(subgraphs[0])],
        Buffers=[_table("Buffer", Data=data or None) for data in buffers],
    )
    builder = flatbuffers.Builder(sum(map(len, buffers)) + 2**16)
    builder.Finish(_write(builder, model), b"TFL3")
    return bytes(builder.Output())


def _subgraph(subgraph: Subgraph, codes: dict[tuple[str, int], int], buffers: dict[bytes, int]) -> _Table:
    tensors = subgraph.tensors()
    indexes = {None: -1} | {tensor: index for index, tensor in enumerate(tensors)}

    def listed(some: list[ExportTensor] | list[ExportTensor | None]) -> object:
        return np.array([indexes[tensor] for tensor in some], np.int32)

    operators = [
        _table(
            "Operator",
            OpcodeIndex=codes.setdefault((operator.opcode, operator_version(operator)), len(codes)),
            Inputs=listed(operator.inputs),
            Outputs=listed(operator.outputs),
            Intermediates=listed(operator.intermediates) if operator.intermediates else None,
            **_options(operator),
        )
        for operator in subgraph.operators
    ]
    converted = {tensor for op in subgraph.operators if op.opcode == "QUANTIZE" for tensor in (*op.inputs, *op.outputs)}
    return _table(
        "SubGraph",
        Name=subgraph.name,
        Tensors=[_tensor(tensor, buffers, is_converted=tensor in converted) for tensor in tensors],
        Inputs=listed(subgraph.inputs),
        Outputs=listed(subgraph.outputs),
        Operators=operators,
    )


def _tensor(tensor: ExportTensor, buffers: dict[bytes, int], *, is_converted: bool) -> _Table:
    data = b"" if tensor.value is None else tensor.value.tobytes()
    return _table(
        "Tensor",
        Name=tensor.name,
        Shape=np.array(tensor.shape, np.int32),
        HasRank=True,
        Type=tflite.TensorType.RESOURCE if tensor.qtype == HANDLE_TYPE else tensor_type(tensor.qtype),
        Buffer=buffers.setdefault(data, len(buffers)),
        Quantization=_quantization(tensor.qtype, is_converted),
        IsVariable=tensor.is_variable,
    )


def tensor_type(qtype: QType) -> int:
    """Returns the schema's number for a type."""
    return int(getattr(tflite.TensorType, qtype.dtype.name.upper()))


def _quantization(qtype: QType, is_converted: bool) -> _Table | None:
    needs_scale = qtype.dtype.name in ("int8", "uint8", "int16") or (is_converted and not qtype.is_float)
    if not needs_scale and qtype == QType(qtype.dtype):
        return None
    axis = qtype.quantized_dimension
    return _table("QuantizationParameters", Scale=qtype.scale, ZeroPoint=qtype.zero_point, QuantizedDimension=axis)


def _options(operator: Operator) -> dict[str, object]:
    if not hasattr(tflite.BuiltinOperator, operator.opcode):
        return {"CustomOptions": bytes(flexbuffers.Dumps(operator.options))}
    if not (kind := OPERATORS[operator.opcode].options_type) or operator.opcode == "RESHAPE":  # its shape is an input
        return {}
    options = _Table(kind, operator.options)
    return {"BuiltinOptionsType": getattr(tflite.BuiltinOptions, options.kind), "BuiltinOptions": options}


def _operator_code(opcode: str, version: int) -> _Table:
    builtins = tflite.BuiltinOperator
    number = getattr(builtins, opcode, builtins.CUSTOM)
    return _table(
        "OperatorCode",
        BuiltinCode=number,
        DeprecatedBuiltinCode=min(number, builtins.PLACEHOLDER_FOR_GREATER_OP_CODES),
        CustomCode=opcode if number == builtins.CUSTOM else None,
        Version=version,
    )


def _signature(main: Subgraph) -> _Table:
    tensors = main.tensors()

    def entries(ends: list[ExportTensor]) -> list[_Table]:
        names = [main.own_names.get(tensor) or tensor.name for tensor in ends]
        if len(set(names)) < len(names):  # a runner finds tensors by name
            names = [tensor.name for tensor in ends]
        pairs = zip(names, ends, strict=True)
        return [_table("TensorMap", Name=name, TensorIndex=tensors.index(tensor)) for name, tensor in pairs]

    return _table(
        "SignatureDef", SignatureKey=SIGNATURE_KEY, Inputs=entries(main.inputs), Outputs=entries(main.outputs)
    )


def _write(builder: Any, value: object) -> object:
    """Returns a number itself, or the offset at which anything else was written."""
    match value:
        case _Table(kind, fields):
            written = {name: _write(builder, field) for name, field in fields.items() if field is not None}
            getattr(tflite, f"{kind}Start")(builder)
            for name, field in written.items():
                getattr(tflite, f"{kind}Add{name}")(builder, field)
            return builder.EndObject()
        case list():
            offsets = [_write(builder, item) for item in value]
            builder.StartVector(4, len(offsets), 4)
            for offset in reversed(offsets):
                builder.PrependUOffsetTRelative(offset)
            return builder.EndVector()
        case bytes():
            builder.Prep(BUFFER_ALIGNMENT, len(value))
            return builder.CreateByteVector(value)
        case str():
            return builder.CreateString(value, errors="replace")
        case np.ndarray():
            return builder.CreateNumpyVector(value)
    return value
