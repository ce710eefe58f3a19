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

__all__ = [
    "ActivationParameters",
    "ConcatParameters",
    "ConstantInputParameters",
    "Conv2DParameters",
    "FcParameters",
    "GlobalPoolingParameters",
    "InputParameters",
    "MatrixAddParameters",
    "MatrixMulParameters",
    "NNEdge",
    "OutputParameters",
    "PadParameters",
    "Parameters",
    "PoolingParameters",
    "QuantizeParameters",
    "ReshapeParameters",
    "SSDDetectorParameters",
    "SoftMaxParameters",
]
