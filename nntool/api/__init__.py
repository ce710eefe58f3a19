"""nntool from Python. What this package, `types` and `builder` export is public; the rest is not."""

from nntool.api._graph import NNGraph, RunResult
from nntool.api._on_target import TargetResult
from nntool.errors import BudgetError, NNToolError
from nntool.graph import Conv2DFilterDim, DilationDim, Dim, FcFilterDim, PadDim, PoolFilterDim, StrideDim
from nntool.quantization.layer_errors import LayerError
from nntool.reports.report import Layer, Peak, Report
from nntool.reports.validation import Validation

__all__ = [
    "BudgetError",
    "Conv2DFilterDim",
    "DilationDim",
    "Dim",
    "FcFilterDim",
    "Layer",
    "LayerError",
    "NNGraph",
    "NNToolError",
    "PadDim",
    "Peak",
    "PoolFilterDim",
    "Report",
    "RunResult",
    "StrideDim",
    "TargetResult",
    "Validation",
]
