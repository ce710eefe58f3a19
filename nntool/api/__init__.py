"""nntool from Python. What this package, `types` and `builder` export is public; the rest is not."""

from nntool.api._graph import NNGraph, RunResult
from nntool.api._on_target import TargetResult
from nntool.api._partition import Partition
from nntool.api._registering import register_operator, unregister_operator
from nntool.errors import BudgetError, NNToolError
from nntool.graph import Conv2DFilterDim, DilationDim, Dim, FcFilterDim, PadDim, PoolFilterDim, StrideDim
from nntool.graph.partition import Border, Stage
from nntool.graph.registration import OperatorInfo, TensorInfo
from nntool.quantization.layer_errors import LayerError
from nntool.reports.report import Layer, Peak, Report
from nntool.reports.validation import Validation

__all__ = [
    "Border",
    "BudgetError",
    "Conv2DFilterDim",
    "DilationDim",
    "Dim",
    "FcFilterDim",
    "Layer",
    "LayerError",
    "NNGraph",
    "NNToolError",
    "OperatorInfo",
    "PadDim",
    "Partition",
    "Peak",
    "PoolFilterDim",
    "Report",
    "RunResult",
    "Stage",
    "StrideDim",
    "TargetResult",
    "TensorInfo",
    "Validation",
    "register_operator",
    "unregister_operator",
]
