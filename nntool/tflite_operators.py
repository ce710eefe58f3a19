"""This table has one row for each TFLite operator, which serves both import and export.

A row is all that an operator needs if it reads its node's inputs in order and its options are the node's attributes.
Any other also has a function in `importers/tflite/converters/` or `exporters/writers/`.
"""

import math
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, NamedTuple

from nntool.graph import Parameters, ops
from nntool.graph.ops.detection import SCALE_KEYS
from nntool.graph.ops.maths import AtanOpParameters

FUSED_ACTIVATION = "FusedActivationFunction"
FUSED_ACTIVATIONS = {
    "NONE": ops.Activation(),
    "RELU": ops.Activation(0, math.inf),
    "RELU6": ops.Activation(0, 6),
    "RELU_N1_TO_1": ops.Activation(-1, 1),
}
DETECTOR = "TFLite_Detection_PostProcess"
DETECTOR_OPTIONS: dict[str, type] = {
    **dict.fromkeys([*SCALE_KEYS, "nms_score_threshold", "nms_iou_threshold"], float),
    **dict.fromkeys(["max_detections", "max_classes_per_detection", "detections_per_class"], int),
    "use_regular_nms": bool,
    "num_classes": int,
}


class Versions(NamedTuple):
    """Versions has, for each type of data, the operator's version that brought it, or 0 if LiteRT lacks it.

    Where the converter's number is past the newest that the reference kernels admit to, it is that newest one.
    """

    float32: int = 0
    int8: int = 0
    uint8: int = 0
    int16: int = 0
    int32: int = 0
    int64: int = 0
    bool: int = 0


@dataclass(frozen=True)
class Row:
    """A Row ties a TFLite operator to the class of its node, or to those of all the nodes that it may become."""

    nodes: type[Parameters] | tuple[type[Parameters], ...]
    versions: Versions | None = None  # None if export never writes it, or writes it for any type
    table: str = ""  # the schema's table of its options, less "Options"
    options: Mapping[str, str] = field(default_factory=dict)  # the node's attribute for each option in that table
    _: KW_ONLY
    fixed: Mapping[str, Any] = field(default_factory=dict)  # the attributes that the operator's name stands for
    max_rank: int = 6
    data_input: int = 0  # the input whose type decides the version
    symmetric: bool = False  # whether LiteRT needs zero point 0 in int16
    hybrid: bool = False  # whether it may have quantized weights between float tensors
    note: str = ""  # for the operator page, unless the operator's converter has one

    @property
    def node_classes(self) -> tuple[type[Parameters], ...]:
        return self.nodes if isinstance(self.nodes, tuple) else (self.nodes,)

    @property
    def options_type(self) -> str | None:
        return f"{self.table}Options" if self.table else None

    def takes(self, type_name: str) -> bool:
        """Returns whether LiteRT has the operator for data of this type."""
        return bool(getattr(self.versions, type_name, 0))


def _broadcasting(node: type[Parameters], versions: Versions, **fixed: Any) -> Row:
    return Row(node, versions, fixed=fixed, note="Broadcasts")


def _comparison(relation: str, versions: Versions) -> Row:
    return _broadcasting(ops.ComparisonParameters, versions, relation=relation)


def _relu(clamp: ops.Activation, versions: Versions) -> Row:
    return Row(ops.ReluActivationParameters, versions, fixed={"activation": clamp}, symmetric=True)


def _reducer(node: type[Parameters], versions: Versions) -> Row:
    return Row(node, versions, "Reducer", {"KeepDims": "keep_dims"}, symmetric=True)


_FUSED = {FUSED_ACTIVATION: "activation"}
_SUM = {**_FUSED, "PotScaleInt16": "pot_scale_int16"}
_RESIZE = {"AlignCorners": "align_corners", "HalfPixelCenters": "half_pixel_centers"}
_AXIS = {"Axis": "axis"}
_ON_LISTS = {"GetItem": Row(ops.GatherParameters), "Stack": Row(ops.PackParameters)}
_ON_LISTS |= dict.fromkeys(["Reserve", "FromTensor", "Length", "SetItem"], Row(()))

# By opcode, or by the name of a custom operator. Where several rows fit a node, export takes the first.
OPERATORS: dict[str, Row] = {
    # Several inputs, element by element
    "ADD": Row(ops.MatrixAddParameters, Versions(1, 2, 0, 3, 1, 4), "Add", _SUM, note="Broadcasts"),
    "SUB": Row(ops.MatrixSubParameters, Versions(1, 2, 0, 5, 1, 4), "Sub", _SUM, note="Broadcasts"),
    "MUL": Row(ops.MatrixMulParameters, Versions(1, 2, 0, 4, 1, 5), "Mul", _FUSED, note="Broadcasts"),
    "DIV": Row(ops.MatrixDivParameters, Versions(1, 1, 0, 1, 1), "Div", _FUSED, note="Broadcasts"),
    "ADD_N": Row(ops.MatrixAddParameters),
    "ATAN2": Row((AtanOpParameters, ops.SelectParameters)),
    "FLOOR_DIV": _broadcasting(ops.FloorDivParameters, Versions(2, int32=1)),
    "FLOOR_MOD": _broadcasting(ops.FloorModParameters, Versions(1, int32=1, int64=1)),
    "MAXIMUM": _broadcasting(ops.MaxOpParameters, Versions(1, 2, 1, 4, 1, 1)),
    "MINIMUM": _broadcasting(ops.MinOpParameters, Versions(1, 2, 1, 4, 1, 1)),
    "POW": _broadcasting(ops.PowOpParameters, Versions(1, int32=1)),
    "PRELU": _broadcasting(ops.PReluParameters, Versions(1, 1, 0, 1)),
    "SQUARED_DIFFERENCE": _broadcasting(ops.SquaredDifferenceParameters, Versions(1, 2, int32=1)),
    "EQUAL": _comparison("equal", Versions(1, 2, 0, 5, 1, 1, 1)),
    "NOT_EQUAL": _comparison("not_equal", Versions(1, 2, 0, 4, 1, 1, 1)),
    "LESS": _comparison("less", Versions(1, 2, 0, 3, 1, 1)),
    "LESS_EQUAL": _comparison("less_equal", Versions(1, 2, 0, 1, 1, 1)),
    "GREATER": _comparison("greater", Versions(1, 2, 0, 1, 1, 1)),
    "GREATER_EQUAL": _comparison("greater_equal", Versions(1, 2, 0, 3, 1, 1)),
    "LOGICAL_AND": _broadcasting(ops.LogicalParameters, Versions(bool=1), needs_both=True),
    "LOGICAL_OR": _broadcasting(ops.LogicalParameters, Versions(bool=1), needs_both=False),
    "SELECT": Row(ops.SelectParameters),
    "SELECT_V2": Row(ops.SelectParameters, Versions(1, 1, 1, 1, 1, 1, 1), data_input=1, note="Broadcasts"),
    # Conversions and activations
    "CAST": Row(ops.CastParameters, Versions(1, 3, 1, 1, 1, 1, 1)),
    "QUANTIZE": Row(ops.QuantizeParameters, Versions(1, 1, 1, 1, 1)),
    "DEQUANTIZE": Row(ops.QuantizeParameters, Versions(0, 2, 1, 3), symmetric=True),
    "ELU": Row(ops.EluActivationParameters, Versions(1, 1)),
    "GELU": Row(
        ops.GeluActivationParameters,
        Versions(1, 2, 0, 1),
        "Gelu",
        {"Approximate": "approximate"},
        note="Exact, or approximated by tanh",
    ),
    "HARD_SWISH": Row(ops.HSwishActivationParameters, Versions(1, 1)),
    "LEAKY_RELU": Row(
        ops.LeakyActivationParameters, Versions(1, 1, 0, 2), "LeakyRelu", {"Alpha": "leak_factor"}, symmetric=True
    ),
    "LOGISTIC": Row(ops.SigmoidActivationParameters, Versions(1, 2, 0, 3)),
    "TANH": Row(ops.TanHActivationParameters, Versions(1, 2, 0, 3)),
    "RELU": _relu(FUSED_ACTIVATIONS["RELU"], Versions(1, 2, 0, 3)),
    "RELU6": _relu(FUSED_ACTIVATIONS["RELU6"], Versions(1, 2, 0, 3)),
    "RELU_N1_TO_1": _relu(FUSED_ACTIVATIONS["RELU_N1_TO_1"], Versions(1, 1)),
    "RELU_0_TO_1": _relu(ops.Activation(0, 1), Versions(1, 1)),
    # Other functions of one input
    "ABS": Row(ops.AbsOpParameters, Versions(1, 2, 0, 3, 3), symmetric=True),
    "CEIL": Row(ops.CeilOpParameters, Versions(1)),
    "COS": Row(ops.CosOpParameters, Versions(1)),
    "EXP": Row(ops.ExpOpParameters, Versions(1, 2, 0, 2)),
    "FLOOR": Row(ops.FloorOpParameters, Versions(1)),
    "LOG": Row(ops.LogOpParameters, Versions(1, 2, 0, 2)),
    "LOGICAL_NOT": Row(ops.LogicalNotOpParameters, Versions(bool=1)),
    "NEG": Row(ops.NegOpParameters, Versions(1, 1, 0, 1, 1, 1), note="Negates stored values, as LiteRT does"),
    "ROUND": Row(ops.RoundOpParameters, Versions(1)),
    "RSQRT": Row(ops.RSqrtOpParameters, Versions(1, 2, 0, 3)),
    "SIGN": Row(ops.SignOpParameters, Versions(1, int32=2)),
    "SIN": Row(ops.SinOpParameters, Versions(1)),
    "SQRT": Row(ops.SqrtOpParameters, Versions(1, 2, 0, 2)),
    "SQUARE": Row(ops.SquareOpParameters, Versions(1)),
    # Filters, pools and resizes
    "CONV_2D": Row(ops.Conv2DParameters, Versions(1, 3, 1, 4), "Conv2D", hybrid=True),
    "DEPTHWISE_CONV_2D": Row(ops.Conv2DParameters, Versions(1, 3, 1, 5), "DepthwiseConv2D", hybrid=True),
    "TRANSPOSE_CONV": Row(
        ops.TransposeConv2DParameters, Versions(3, 3, 3, 3), "TransposeConv", data_input=2, hybrid=True
    ),
    "Convolution2DTransposeBias": Row(ops.TransposeConv2DParameters),
    "FULLY_CONNECTED": Row(
        ops.FcParameters, Versions(1, 4, 1, 7), "FullyConnected", {"KeepNumDims": "keep_dims", **_FUSED}, hybrid=True
    ),
    "BATCH_MATMUL": Row(
        (ops.MatMulOpParameters, ops.FcParameters), Versions(1, 2, 0, 3), "BatchMatMul", max_rank=5, hybrid=True
    ),
    "CONV_3D": Row(ops.Conv2DParameters, table="Conv3D"),
    "CONV_3D_TRANSPOSE": Row((ops.TransposeConv2DParameters, ops.Conv2DParameters), table="Conv3D"),
    "FlexAvgPool3D": Row(ops.AveragePoolParameters),
    "FlexMaxPool3D": Row(ops.MaxPoolParameters),
    "AVERAGE_POOL_2D": Row(ops.AveragePoolParameters, Versions(1, 2, 1, 3), "Pool2D"),
    "MAX_POOL_2D": Row(ops.MaxPoolParameters, Versions(1, 2, 0, 3), "Pool2D"),
    "STABLEHLO_REDUCE_WINDOW": Row((ops.AveragePoolParameters, ops.MaxPoolParameters), table="StablehloReduceWindow"),
    "RESIZE_BILINEAR": Row(ops.BilinearResizerParameters, Versions(1, 2, 1, 4), "ResizeBilinear", _RESIZE),
    "RESIZE_NEAREST_NEIGHBOR": Row(
        ops.NearestNeighborResizerParameters, Versions(1, 2, 1, 4, 1, 0, 1), "ResizeNearestNeighbor", _RESIZE
    ),
    # Reductions, and operators on whole rows
    "MEAN": _reducer(ops.GlobalAveragePoolParameters, Versions(1, 2, 0, 3, 1, 1)),
    "SUM": _reducer(ops.GlobalSumPoolParameters, Versions(1, 2, 0, 2, 1, 1)),
    "REDUCE_PROD": _reducer(ops.GlobalProdPoolParameters, Versions(1, 2, 0, 2, 1, 1)),
    "REDUCE_MAX": _reducer(ops.GlobalMaxPoolParameters, Versions(1, 2, 0, 3, 1, 1)),
    "REDUCE_MIN": _reducer(ops.GlobalMinPoolParameters, Versions(1, 2, 0, 3, 1, 1)),
    "REDUCE_ANY": _reducer(ops.GlobalMaxPoolParameters, Versions(bool=1)),
    "REDUCE_ALL": _reducer(ops.GlobalMinPoolParameters, Versions(bool=1)),
    "ARG_MAX": Row(ops.ArgMaxParameters, Versions(1, 2, 0, 0, 1, 0, 2), "ArgMax"),
    "ARG_MIN": Row(ops.ArgMinParameters, Versions(1, 2, 0, 0, 1, 0, 2), "ArgMin"),
    "TOPK_V2": Row(ops.TopKParameters, Versions(1, 2, 1, 3, 1)),
    "NON_MAX_SUPPRESSION_V4": Row(ops.NonMaxSuppressionParameters),
    "NON_MAX_SUPPRESSION_V5": Row(ops.NonMaxSuppressionParameters, Versions(1)),
    "SOFTMAX": Row(
        ops.SoftMaxParameters,
        Versions(1, 2, 0, 3),
        "Softmax",
        {"Beta": "beta"},
        symmetric=True,
        note="Over the last axis",
    ),
    "LOG_SOFTMAX": Row(ops.LogSoftMaxParameters, Versions(1, 2), note="Over the last axis"),
    "L2_NORMALIZATION": Row(ops.L2NormalizationParameters, Versions(1, 2, 1), "L2Norm"),
    # Moves
    "RESHAPE": Row(ops.ReshapeParameters, Versions(1, 1, 1, 1, 1, 1, 1), "Reshape"),
    "EXPAND_DIMS": Row(ops.ReshapeParameters),
    "SQUEEZE": Row(ops.ReshapeParameters, table="Squeeze"),
    "TRANSPOSE": Row(ops.TransposeParameters, Versions(1, 2, 1, 5, 1, 1, 3)),
    "PAD": Row(ops.PadParameters, Versions(1, 2, 1, 3, 1, 1, 5), max_rank=5),
    "PADV2": Row(ops.PadParameters, Versions(1, 2, 1, 3, 1, 1, 5), max_rank=5),
    "STABLEHLO_PAD": Row((ops.PadParameters, ops.StridedSliceParameters), table="StablehloPad"),
    "MIRROR_PAD": Row(ops.MirrorPadParameters, Versions(1, 2, 1, 3, 1, 1, 1), "MirrorPad", symmetric=True),
    "CONCATENATION": Row(
        (ops.ConcatParameters, ops.ConcatRescaleParameters),
        Versions(1, 2, 1, 3, 1, 1, 1),
        "Concatenation",
        _AXIS,
        symmetric=True,
    ),
    "PACK": Row(ops.PackParameters, Versions(1, 2, 1, 3, 1, 1), "Pack", _AXIS),
    "DEPTH_TO_SPACE": Row(ops.DepthToSpaceParameters, Versions(1, 1, 1, 0, 1, 1), "DepthToSpace", max_rank=4),
    "SPACE_TO_DEPTH": Row(ops.SpaceToDepthParameters, Versions(1, 2, 1, 0, 1, 1), "SpaceToDepth", max_rank=4),
    "BATCH_TO_SPACE_ND": Row(
        (ops.BatchToSpaceParameters, ops.StridedSliceParameters),
        Versions(1, 2, 1, 4, 1, 1, 1),
        max_rank=4,
        symmetric=True,
    ),
    "SPACE_TO_BATCH_ND": Row(
        (ops.PadParameters, ops.SpaceToBatchParameters), Versions(1, 2, 1, 4, 1, 1, 1), max_rank=4, symmetric=True
    ),
    "STRIDED_SLICE": Row(ops.StridedSliceParameters, Versions(1, 2, 1, 1, 1, 1, 3), "StridedSlice"),
    "SLICE": Row(ops.StridedSliceParameters),
    "REVERSE_V2": Row(ops.StridedSliceParameters, Versions(1, 3, 0, 1)),
    "SPLIT": Row(ops.SplitParameters),
    "SPLIT_V": Row(ops.SplitParameters, Versions(1, 2, 1, 1, 1, 1), "SplitV"),
    "UNPACK": Row(ops.SplitParameters, Versions(1, 2, 2, 4, 1, 0, 3), "Unpack"),
    "TILE": Row(ops.TileParameters, Versions(1, 2, 1, 1, 1, 1, 1)),
    "BROADCAST_TO": Row(ops.TileParameters, Versions(2, 3, 2, 3, 2, 2, 2)),
    "DYNAMIC_UPDATE_SLICE": Row(ops.UpdateSliceParameters, Versions(1, 1, 1, 4, 1, 1, 1)),
    "STABLEHLO_SCATTER": Row((ops.ConcatParameters, ops.GatherParameters), table="StablehloScatter"),
    "GATHER": Row(ops.GatherParameters, Versions(1, 2, 1, 4, 1, 1, 3), "Gather"),
    "GATHER_ND": Row(ops.GatherParameters),
    "SCATTER_ND": Row((ops.SelectParameters, ops.GlobalSumPoolParameters)),
    "EMBEDDING_LOOKUP": Row(ops.GatherParameters, hybrid=True),
    # Several nodes each
    "CUMSUM": Row((ops.StridedSliceParameters, ops.PadParameters, ops.MatrixAddParameters), table="Cumsum"),
    "L2_POOL_2D": Row((ops.MatrixMulParameters, ops.AveragePoolParameters, ops.SqrtOpParameters), table="Pool2D"),
    "LOCAL_RESPONSE_NORMALIZATION": Row(
        (ops.MatrixMulParameters, ops.AveragePoolParameters, ops.PowOpParameters), table="LocalResponseNormalization"
    ),
    "ONE_HOT": Row((ops.ComparisonParameters, ops.SelectParameters), table="OneHot"),
    # Spectra
    "RFFT2D": Row(ops.FftParameters),
    "COMPLEX_ABS": Row(ops.SqrtOpParameters),
    "REAL": Row(()),
    "IMAG": Row(()),
    "AudioSpectrogram": Row(ops.SpectrogramParameters),
    "Mfcc": Row((ops.SpectrogramParameters, ops.FcParameters)),
    # Worked out from shapes and constants
    "DENSIFY": Row(()),
    "BROADCAST_ARGS": Row(()),
    "FILL": Row(ops.TileParameters),
    "RANGE": Row(()),
    "RANK": Row(()),
    "SHAPE": Row(()),
    "UNSORTED_SEGMENT_PROD": Row(()),
    "ZEROS_LIKE": Row(ops.TileParameters),
    # Layers with state, and the detector
    "LSTM": Row(ops.LSTMParameters, Versions(1, 1), "LSTM", hybrid=True),
    "UNIDIRECTIONAL_SEQUENCE_LSTM": Row(ops.LSTMParameters, Versions(1, 1), "UnidirectionalSequenceLSTM", hybrid=True),
    "BIDIRECTIONAL_SEQUENCE_LSTM": Row(ops.LSTMParameters, table="BidirectionalSequenceLSTM", hybrid=True),
    "RNN": Row(ops.RNNParameters, Versions(1), "RNN", hybrid=True),
    "UNIDIRECTIONAL_SEQUENCE_RNN": Row(ops.RNNParameters, Versions(1), "SequenceRNN", hybrid=True),
    "BIDIRECTIONAL_SEQUENCE_RNN": Row(ops.RNNParameters, table="BidirectionalSequenceRNN", hybrid=True),
    "SVDF": Row(ops.SVDFParameters, Versions(1, 3), "SVDF", hybrid=True),
    DETECTOR: Row(ops.SSDDetectorParameters, Versions(1)),
    # TFLite Micro's Signal library
    "SignalWindow": Row(ops.SignalWindowParameters),
    "SignalFftAutoScale": Row(ops.SignalAutoScaleParameters),
    "SignalRfft": Row((ops.SignalFftParameters, ops.FftParameters)),
    "SignalIrfft": Row((ops.SignalFftParameters, ops.FftParameters)),
    "SignalEnergy": Row(ops.SignalEnergyParameters),
    "SignalFilterBank": Row(ops.SignalFilterBankParameters),
    "SignalFilterBankSquareRoot": Row(ops.SignalSquareRootParameters),
    "SignalFilterBankSpectralSubtraction": Row(ops.SignalNoiseReductionParameters),
    "SignalPCAN": Row(ops.SignalGainControlParameters),
    "SignalFilterBankLog": Row(ops.SignalLogParameters),
    "SignalDelay": Row(ops.ConcatParameters),
    "SignalFramer": Row(ops.GatherParameters),
    "SignalOverlapAdd": Row(ops.MatrixAddParameters),
    "SignalStacker": Row(ops.SelectParameters),
    # Loops, branches and variables
    "WHILE": Row((ops.LSTMParameters, ops.GRUParameters, ops.RNNParameters), table="While"),
    "IF": Row((), table="If"),
    "STABLEHLO_COMPOSITE": Row((), table="StableHLOComposite"),
    "CALL_ONCE": Row((), table="CallOnce"),
    "VAR_HANDLE": Row((), table="VarHandle"),
    "READ_VARIABLE": Row(()),
    "ASSIGN_VARIABLE": Row(ops.AssignVariableParameters),
    **{f"{prefix}TensorList{name}": row for name, row in _ON_LISTS.items() for prefix in ("Flex", "")},
}


def opcode_for(node: Parameters) -> str | None:
    """Returns the operator whose row fits a node's class and attributes: one that takes its type, if any does."""
    fitting = [
        opcode
        for opcode, row in OPERATORS.items()
        if row.versions and type(node) in row.node_classes[:1]
        if all(getattr(node, name) == value for name, value in row.fixed.items())
    ]
    return max(fitting, key=lambda opcode: OPERATORS[opcode].takes(node.in_qs[0].dtype.name), default=None)
