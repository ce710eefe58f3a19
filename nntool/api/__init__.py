"""nntool from Python. What this package and `nntool.api.types` export is public; the rest is not."""

from nntool.api._graph import NNGraph, RunResult
from nntool.errors import BudgetError, NNToolError
from nntool.graph import Conv2DFilterDim, DilationDim, Dim, FcFilterDim, PadDim, PoolFilterDim, StrideDim
from nntool.reports.report import Layer, Peak, Report

__all__ = [
    "BudgetError",
    "Conv2DFilterDim",
    "DilationDim",
    "Dim",
    "FcFilterDim",
    "Layer",
    "NNGraph",
    "NNToolError",
    "PadDim",
    "Peak",
    "PoolFilterDim",
    "Report",
    "RunResult",
    "StrideDim",
]
