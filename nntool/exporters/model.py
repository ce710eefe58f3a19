"""Holds a .tflite file as plain data, checks its operators against what LiteRT takes, and gives them versions."""

from collections.abc import Callable
from dataclasses import dataclass, field

from nntool.graph import Array, QType
from nntool.graph.ops import UNSIGNED_TYPES
from nntool.tflite_operators import OPERATORS

HANDLE_TYPE = QType(object)  # of a tensor that only names a resource variable
_OUTPUT_SCALES = {("L2_NORMALIZATION", "int8"): 2**-7, ("L2_NORMALIZATION", "uint8"): 2**-7}
_OUTPUT_SCALES |= {("LOG_SOFTMAX", "int8"): 2**-4, ("LOGISTIC", "int16"): 2**-15}


class InexpressibleError(Exception):
    """LiteRT cannot give a node's results. The exporter adds the node's name."""


@dataclass(eq=False)
class ExportTensor:
    """An ExportTensor is a tensor of the file that is being written."""

    name: str
    shape: tuple[int, ...]
    qtype: QType
    value: Array | None = None  # of a constant
    is_variable: bool = False  # its reader updates it in place
    flipped: "ExportTensor | None" = None  # the same real values, in int8 for uint8 and the other way round

    @property
    def type_name(self) -> str:
        return self.qtype.dtype.name


@dataclass(frozen=True, eq=False)
class Operator:
    """An Operator is one use of a TFLite operator, with its tensors and options."""

    opcode: str  # a builtin's name, or else a custom operator's
    inputs: list[ExportTensor | None]  # None for an optional one that is absent
    outputs: list[ExportTensor]
    options: dict[str, object] = field(default_factory=dict)  # by the schema's names, in camel case
    intermediates: list[ExportTensor] = field(default_factory=list)

    def input(self, index: int) -> ExportTensor:
        tensor = self.inputs[index]
        assert tensor is not None
        return tensor


@dataclass
class Subgraph:
    """A Subgraph is a list of operators in the order of running, with its inputs and outputs."""

    name: str
    inputs: list[ExportTensor] = field(default_factory=list)
    operators: list[Operator] = field(default_factory=list)
    outputs: list[ExportTensor] = field(default_factory=list)
    own_names: dict[ExportTensor, str] = field(default_factory=dict)  # what the original model calls inputs and outputs

    def tensors(self) -> list[ExportTensor]:
        """Returns the tensors in the order of their first use."""
        used = (tensor for op in self.operators for tensor in (*op.inputs, *op.outputs, *op.intermediates))
        return [tensor for tensor in dict.fromkeys([*self.inputs, *used]) if tensor]

    def remove_unread_operators(self) -> None:
        needed: set[ExportTensor | None] = {*self.outputs}
        kept = []
        for operator in reversed(self.operators):
            if not operator.outputs or needed.intersection(operator.outputs) or _keeps_state(operator):
                needed.update(operator.inputs)
                kept.append(operator)
        self.operators = kept[::-1]


def _keeps_state(operator: Operator) -> bool:
    return any(tensor and tensor.is_variable for tensor in operator.inputs)


def _data(operator: Operator) -> ExportTensor:
    return operator.input(OPERATORS[operator.opcode].data_input)


def _has(*options: str) -> Callable[[Operator], bool]:
    return lambda operator: any(operator.options.get(name) for name in options)


def _is_past_rank(rank: int) -> Callable[[Operator], bool]:
    return lambda operator: len(operator.outputs[0].shape) > rank


def _broadcasts_past_rank_4(operator: Operator) -> bool:
    return operator.input(0).shape != operator.input(1).shape and len(operator.outputs[0].shape) > 4


def _magnifies(operator: Operator) -> bool:
    first, second, product = (tensor.qtype for tensor in (operator.input(0), operator.input(1), operator.outputs[0]))
    return product.dtype.name == "int8" and first.tensor_scale * second.tensor_scale >= product.tensor_scale


def _is_dilated(operator: Operator) -> bool:
    return (operator.options["DilationHFactor"], operator.options["DilationWFactor"]) != (1, 1)


# The operators, the version that brought a feature to them, and whether an operator uses that feature.
_FEATURES: list[tuple[tuple[str, ...], int, Callable[[Operator], bool]]] = [
    (("BATCH_TO_SPACE_ND", "SPACE_TO_BATCH_ND"), 3, lambda operator: len(operator.input(0).shape) != 4),
    (("CAST",), 3, lambda operator: operator.outputs[0].type_name == "int8"),
    (("CONV_2D",), 6, lambda operator: operator.input(0).shape[3] != operator.input(1).shape[3]),
    (("CONV_2D",), 8, _has("QuantizedBiasType")),
    (("DEPTHWISE_CONV_2D",), 2, _is_dilated),
    (("DIV",), 2, _broadcasts_past_rank_4),
    (("FULLY_CONNECTED",), 5, _has("KeepNumDims")),
    (("FULLY_CONNECTED",), 6, lambda operator: operator.inputs[2] is None),
    (("FULLY_CONNECTED",), 11, _has("QuantizedBiasType")),
    (("GATHER",), 5, _has("BatchDims")),
    (("GATHER",), 6, lambda operator: operator.input(1).type_name == "int16"),
    (("MAXIMUM", "MINIMUM", "SUB"), 3, _broadcasts_past_rank_4),
    (("MUL",), 3, _magnifies),
    (("PAD", "PADV2", "STRIDED_SLICE", "TRANSPOSE"), 4, _is_past_rank(4)),
    (("QUANTIZE",), 2, lambda operator: operator.outputs[0].type_name == "int16"),
    (("RESIZE_BILINEAR",), 3, _has("HalfPixelCenters")),
    (("RESIZE_NEAREST_NEIGHBOR",), 3, _has("HalfPixelCenters", "AlignCorners")),
    (("TRANSPOSE",), 6, _is_past_rank(5)),
    (("TRANSPOSE_CONV",), 4, _has("FusedActivationFunction")),
    (("TRANSPOSE_CONV",), 5, _has("QuantizedBiasType")),
]


def operator_version(operator: Operator) -> int:
    """Returns the lowest version of the operator that has its type and the features that it uses."""
    if not (versions := OPERATORS[operator.opcode].versions):
        return 1
    features = (number for opcodes, number, uses in _FEATURES if operator.opcode in opcodes and uses(operator))
    return max([getattr(versions, _data(operator).type_name), *features])


def check_operator(operator: Operator) -> None:
    """Refuses an operator that LiteRT would."""
    opcode, row = operator.opcode, OPERATORS[operator.opcode]
    for tensor in filter(None, (*operator.inputs, *operator.outputs)):
        if tensor.type_name in UNSIGNED_TYPES:
            raise InexpressibleError(f"LiteRT has few operators for {tensor.type_name}, so none is exported")
    if not row.versions:
        return
    data, output, limit = _data(operator), operator.outputs[0], row.max_rank
    if not row.takes(data.type_name):
        raise InexpressibleError(f"LiteRT has no {opcode} for {data.type_name}")
    if (rank := max(len(data.shape), len(output.shape))) > limit:
        raise InexpressibleError(f"LiteRT's {opcode} takes at most {limit} axes (found {rank})")
    is_symmetric = row.symmetric or (opcode, output.type_name) == ("QUANTIZE", "int16")
    zero_point = data.qtype.zero_point[0] or output.qtype.zero_point[0]
    if is_symmetric and data.type_name == "int16" and zero_point:
        raise InexpressibleError(f"LiteRT's {opcode} needs zero point 0 in int16 (found {zero_point})")
    if (scale := _OUTPUT_SCALES.get((opcode, data.type_name))) and output.qtype.tensor_scale != scale:
        found = output.qtype.tensor_scale
        raise InexpressibleError(f"LiteRT's {opcode} needs an output scale of 1/{1 / scale:g} (found {found:.9g})")
