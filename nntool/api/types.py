"""Exports edges, and the classes by which `NNGraph.nodes` selects nodes."""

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
from nntool.graph.ops.detection import DetectorParameters, SSDDetectorParameters
from nntool.graph.ops.filters import MatMulOpParameters
from nntool.graph.ops.layout import TransposeParameters
from nntool.graph.ops.recurrent import GRUParameters, LSTMParameters, RNNParameters

# The names of NNTool 4.22.
ActivationNode = ActivationParameters
ConcatNode = ConcatParameters
ConstantInputNode = ConstantInputParameters
Conv2DNode = Conv2DParameters
FcNode = FcParameters
GRUNode = GRUParameters
GlobalPoolingNode = GlobalPoolingParameters
InputNode = InputParameters
LSTMNode = LSTMParameters
LinearNode = FcParameters
MatMulOpNode = MatMulOpParameters
MatrixAddNode = MatrixAddParameters
MatrixMulNode = MatrixMulParameters
NNNodeBase = Parameters
OutputNode = OutputParameters
PadNode = PadParameters
PoolingNode = PoolingParameters
QuantizeNode = QuantizeParameters
RNNNode = RNNParameters
ReshapeNode = ReshapeParameters
SSDDetectorNode = SSDDetectorParameters
SoftMaxNode = SoftMaxParameters
TransposeNode = TransposeParameters

__all__ = [
    "ActivationNode",
    "ActivationParameters",
    "ConcatNode",
    "ConcatParameters",
    "ConstantInputNode",
    "ConstantInputParameters",
    "Conv2DNode",
    "Conv2DParameters",
    "DetectorParameters",
    "FcNode",
    "FcParameters",
    "GRUNode",
    "GRUParameters",
    "GlobalPoolingNode",
    "GlobalPoolingParameters",
    "InputNode",
    "InputParameters",
    "LSTMNode",
    "LSTMParameters",
    "LinearNode",
    "MatMulOpNode",
    "MatMulOpParameters",
    "MatrixAddNode",
    "MatrixAddParameters",
    "MatrixMulNode",
    "MatrixMulParameters",
    "NNEdge",
    "NNNodeBase",
    "OutputNode",
    "OutputParameters",
    "PadNode",
    "PadParameters",
    "Parameters",
    "PoolingNode",
    "PoolingParameters",
    "QuantizeNode",
    "QuantizeParameters",
    "RNNNode",
    "RNNParameters",
    "ReshapeNode",
    "ReshapeParameters",
    "SSDDetectorNode",
    "SSDDetectorParameters",
    "SoftMaxNode",
    "SoftMaxParameters",
    "TransposeNode",
    "TransposeParameters",
]
