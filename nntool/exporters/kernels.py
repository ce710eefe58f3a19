"""What LiteRT's operators take, and which version of each a file must ask for."""

from collections.abc import Callable
from typing import NamedTuple

from nntool.exporters.model import InexpressibleError, Operator, Tensor

DETECTOR = "TFLite_Detection_PostProcess"


class Kernel(NamedTuple):
    """For each type of data, the version that brought it; 0 if LiteRT lacks it.

    Where the converter's number is past the newest that the reference kernels admit to, it is that newest one.
    """

    options: str  # the name of its table of options
    float32: int = 0
    int8: int = 0
    uint8: int = 0
    int16: int = 0
    int32: int = 0
    int64: int = 0
    bool: int = 0
    max_rank: int = 6


KERNELS = {
    "ABS": Kernel("", 1, 2, 0, 3, 3),
    "ADD": Kernel("Add", 1, 2, 0, 3, 1, 4),
    "ARG_MAX": Kernel("ArgMax", 1, 2, 0, 0, 1, 0, 2),
    "ARG_MIN": Kernel("ArgMin", 1, 2, 0, 0, 1, 0, 2),
    "AVERAGE_POOL_2D": Kernel("Pool2D", 1, 2, 1, 3),
    "BATCH_MATMUL": Kernel("BatchMatMul", 1, 2, 0, 3, max_rank=5),
    "BATCH_TO_SPACE_ND": Kernel("", 1, 2, 1, 4, 1, 1, 1, max_rank=4),
    "BROADCAST_TO": Kernel("", 2, 3, 2, 3, 2, 2, 2),
    "CAST": Kernel("", 1, 3, 1, 1, 1, 1, 1),
    "CONCATENATION": Kernel("Concatenation", 1, 2, 1, 3, 1, 1, 1),
    "CONV_2D": Kernel("Conv2D", 1, 3, 1, 4),
    "DEPTHWISE_CONV_2D": Kernel("DepthwiseConv2D", 1, 3, 1, 5),
    "DEPTH_TO_SPACE": Kernel("DepthToSpace", 1, 1, 1, 0, 1, 1, max_rank=4),
    "DEQUANTIZE": Kernel("", 0, 2, 1, 3),
    "DIV": Kernel("Div", 1, 1, 0, 1, 1),
    "DYNAMIC_UPDATE_SLICE": Kernel("", 1, 1, 1, 4, 1, 1, 1),
    "ELU": Kernel("", 1, 1),
    "EQUAL": Kernel("", 1, 2, 0, 5, 1, 1, 1),
    "FLOOR_DIV": Kernel("", 2, int32=1),
    "FLOOR_MOD": Kernel("", 1, int32=1, int64=1),
    "FULLY_CONNECTED": Kernel("FullyConnected", 1, 4, 1, 7),
    "GATHER": Kernel("Gather", 1, 2, 1, 4, 1, 1, 3),
    "GELU": Kernel("Gelu", 1, 2, 0, 1),
    "HARD_SWISH": Kernel("", 1, 1),
    "L2_NORMALIZATION": Kernel("L2Norm", 1, 2, 1),
    "LEAKY_RELU": Kernel("LeakyRelu", 1, 1, 0, 2),
    "LOG_SOFTMAX": Kernel("", 1, 2),
    "LSTM": Kernel("LSTM", 1, 1),
    "MAX_POOL_2D": Kernel("Pool2D", 1, 2, 0, 3),
    "MEAN": Kernel("Reducer", 1, 2, 0, 3, 1, 1),
    "MIRROR_PAD": Kernel("MirrorPad", 1, 2, 1, 3, 1, 1, 1),
    "MUL": Kernel("Mul", 1, 2, 0, 4, 1, 5),
    "NEG": Kernel("", 1, 1, 0, 1, 1, 1),
    "NOT_EQUAL": Kernel("", 1, 2, 0, 4, 1, 1, 1),
    "PACK": Kernel("Pack", 1, 2, 1, 3, 1, 1),
    "POW": Kernel("", 1, int32=1),
    "PRELU": Kernel("", 1, 1, 0, 1),
    "QUANTIZE": Kernel("", 1, 1, 1, 1),
    "RESHAPE": Kernel("", 1, 1, 1, 1, 1, 1, 1),
    "RESIZE_BILINEAR": Kernel("ResizeBilinear", 1, 2, 1, 4),
    "RESIZE_NEAREST_NEIGHBOR": Kernel("ResizeNearestNeighbor", 1, 2, 1, 4, 1, 0, 1),
    "REVERSE_V2": Kernel("", 1, 3, 0, 1),
    "RNN": Kernel("RNN", 1),
    "SELECT_V2": Kernel("", 1, 1, 1, 1, 1, 1, 1),
    "SIGN": Kernel("", 1, int32=2),
    "SOFTMAX": Kernel("Softmax", 1, 2, 0, 3),
    "SPACE_TO_BATCH_ND": Kernel("", 1, 2, 1, 4, 1, 1, 1, max_rank=4),
    "SPACE_TO_DEPTH": Kernel("SpaceToDepth", 1, 2, 1, 0, 1, 1, max_rank=4),
    "SPLIT_V": Kernel("SplitV", 1, 2, 1, 1, 1, 1),
    "SQUARED_DIFFERENCE": Kernel("", 1, 2, int32=1),
    "STRIDED_SLICE": Kernel("StridedSlice", 1, 2, 1, 1, 1, 1, 3),
    "SUB": Kernel("Sub", 1, 2, 0, 5, 1, 4),
    "SVDF": Kernel("SVDF", 1, 3),
    "TILE": Kernel("", 1, 2, 1, 1, 1, 1, 1),
    "TRANSPOSE": Kernel("", 1, 2, 1, 5, 1, 1, 3),
    "TRANSPOSE_CONV": Kernel("TransposeConv", 3, 3, 3, 3),
    "UNIDIRECTIONAL_SEQUENCE_LSTM": Kernel("UnidirectionalSequenceLSTM", 1, 1),
    "UNIDIRECTIONAL_SEQUENCE_RNN": Kernel("SequenceRNN", 1),
    "UNPACK": Kernel("Unpack", 1, 2, 2, 4, 1, 0, 3),
    DETECTOR: Kernel("", 1),
    **dict.fromkeys(["CEIL", "COS", "FLOOR", "ROUND", "SIN", "SQUARE"], Kernel("", 1)),
    **dict.fromkeys(["EXP", "LOG", "SQRT"], Kernel("", 1, 2, 0, 2)),
    **dict.fromkeys(["GREATER", "LESS_EQUAL"], Kernel("", 1, 2, 0, 1, 1, 1)),
    **dict.fromkeys(["GREATER_EQUAL", "LESS"], Kernel("", 1, 2, 0, 3, 1, 1)),
    **dict.fromkeys(["LOGICAL_AND", "LOGICAL_NOT", "LOGICAL_OR"], Kernel("", bool=1)),
    **dict.fromkeys(["LOGISTIC", "RELU", "RELU6", "RSQRT", "TANH"], Kernel("", 1, 2, 0, 3)),
    **dict.fromkeys(["MAXIMUM", "MINIMUM"], Kernel("", 1, 2, 1, 4, 1, 1)),
    **dict.fromkeys(["PAD", "PADV2"], Kernel("", 1, 2, 1, 3, 1, 1, 5, max_rank=5)),
    **dict.fromkeys(["REDUCE_ALL", "REDUCE_ANY"], Kernel("Reducer", bool=1)),
    **dict.fromkeys(["REDUCE_MAX", "REDUCE_MIN"], Kernel("Reducer", 1, 2, 0, 3, 1, 1)),
    **dict.fromkeys(["REDUCE_PROD", "SUM"], Kernel("Reducer", 1, 2, 0, 2, 1, 1)),
    **dict.fromkeys(["RELU_0_TO_1", "RELU_N1_TO_1"], Kernel("", 1, 1)),
    **dict.fromkeys(["ASSIGN_VARIABLE", "READ_VARIABLE"], Kernel("")),
    "CALL_ONCE": Kernel("CallOnce"),
    "VAR_HANDLE": Kernel("VarHandle"),
}
_UNTYPED = ("ASSIGN_VARIABLE", "CALL_ONCE", "READ_VARIABLE", "VAR_HANDLE")
_DATA_INPUT = {"SELECT_V2": 1, "TRANSPOSE_CONV": 2}
_SYMMETRIC_IN_INT16 = {
    *("ABS", "BATCH_TO_SPACE_ND", "CONCATENATION", "DEQUANTIZE", "LEAKY_RELU", "MEAN", "MIRROR_PAD", "REDUCE_MAX"),
    *("REDUCE_MIN", "REDUCE_PROD", "RELU", "RELU6", "SOFTMAX", "SPACE_TO_BATCH_ND", "SUM"),
}
_OUTPUT_SCALES = {("L2_NORMALIZATION", "int8"): 2**-7, ("L2_NORMALIZATION", "uint8"): 2**-7}
_OUTPUT_SCALES |= {("LOG_SOFTMAX", "int8"): 2**-4, ("LOGISTIC", "int16"): 2**-15}


def _data(operator: Operator) -> Tensor:
    return operator.input(_DATA_INPUT.get(operator.opcode, 0))


def _has(*options: str) -> Callable[[Operator], bool]:
    return lambda operator: any(operator.options.get(name) for name in options)


def _is_past_rank(rank: int) -> Callable[[Operator], bool]:
    return lambda operator: len(operator.outputs[0].shape) > rank


def _broadcasts_past_rank_4(operator: Operator) -> bool:
    return operator.input(0).shape != operator.input(1).shape and len(operator.outputs[0].shape) > 4


def _magnifies(operator: Operator) -> bool:
    first, second, product = (each.qtype for each in (operator.input(0), operator.input(1), operator.outputs[0]))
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


def takes(opcode: str, type_name: str) -> bool:
    return bool(getattr(KERNELS[opcode], type_name, 0))


def version(operator: Operator) -> int:
    if operator.opcode in _UNTYPED:
        return 1
    features = (number for opcodes, number, uses in _FEATURES if operator.opcode in opcodes and uses(operator))
    return max([getattr(KERNELS[operator.opcode], _data(operator).type_name), *features])


def check(operator: Operator) -> None:
    """Refuse an operator that LiteRT would."""
    opcode = operator.opcode
    if opcode in _UNTYPED:
        return
    data, output, limit = _data(operator), operator.outputs[0], KERNELS[opcode].max_rank
    if not takes(opcode, data.type_name):
        raise InexpressibleError(f"LiteRT has no {opcode} for {data.type_name}")
    if (rank := max(len(data.shape), len(output.shape))) > limit:
        raise InexpressibleError(f"LiteRT's {opcode} takes at most {limit} axes (found {rank})")
    is_symmetric = opcode in _SYMMETRIC_IN_INT16 or (opcode, output.type_name) == ("QUANTIZE", "int16")
    zero_point = data.qtype.zero_point[0] or output.qtype.zero_point[0]
    if is_symmetric and data.type_name == "int16" and zero_point:
        raise InexpressibleError(f"LiteRT's {opcode} needs zero point 0 in int16 (found {zero_point})")
    if (scale := _OUTPUT_SCALES.get((opcode, data.type_name))) and output.qtype.tensor_scale != scale:
        found = output.qtype.tensor_scale
        raise InexpressibleError(f"LiteRT's {opcode} needs an output scale of 1/{1 / scale:g} (found {found:.9g})")
