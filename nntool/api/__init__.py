"""Offers nntool to Python. What this package and its modules without an underscore export is public."""

from nntool.api._graph import NNGraph
from nntool.errors import BudgetError, NNToolError
from nntool.graph import Conv2DFilterDim, DilationDim, Dim, FcFilterDim, PadDim, PoolFilterDim, StrideDim
from nntool.graph.ops.opaque import OperatorInfo, TensorInfo
from nntool.graph.partition import Border, Stage
from nntool.model.compiling import RunResult
from nntool.model.operators import register_operator, unregister_operator
from nntool.model.partition import Partition
from nntool.quantization.layer_errors import LayerError
from nntool.reports.flash import FlashChoice
from nntool.reports.report import Layer, Peak, Report
from nntool.reports.validation import Validation
from nntool.sdk.projects import TargetResult

__all__ = [
    "Border",
    "BudgetError",
    "Conv2DFilterDim",
    "DilationDim",
    "Dim",
    "FcFilterDim",
    "FlashChoice",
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
