"""Edges, and the classes by which `NNGraph.nodes` selects nodes."""

from nntool.graph import NNEdge, Parameters
from nntool.graph.ops import (
    ActivationParameters,
    ConcatParameters,
    ConstantInputParameters,
    Conv2DParameters,
    FcParameters,
    GlobalPoolingParameters,
    InputParameters,
    MatrixAddParameters,
    MatrixMulParameters,
    OutputParameters,
    PadParameters,
    PoolingParameters,
    QuantizeParameters,
    ReshapeParameters,
    SoftMaxParameters,
)
from nntool.graph.ops.detection import SSDDetectorParameters
from nntool.graph.ops.layout import TransposeParameters
from nntool.graph.ops.matmul import MatMulOpParameters
from nntool.graph.ops.recurrent import GRUParameters, LSTMParameters, RNNParameters

__all__ = [
    "ActivationParameters",
    "ConcatParameters",
    "ConstantInputParameters",
    "Conv2DParameters",
    "FcParameters",
    "GRUParameters",
    "GlobalPoolingParameters",
    "InputParameters",
    "LSTMParameters",
    "MatMulOpParameters",
    "MatrixAddParameters",
    "MatrixMulParameters",
    "NNEdge",
    "OutputParameters",
    "PadParameters",
    "Parameters",
    "PoolingParameters",
    "QuantizeParameters",
    "RNNParameters",
    "ReshapeParameters",
    "SSDDetectorParameters",
    "SoftMaxParameters",
    "TransposeParameters",
]
