"""Offers nntool to Python. What this package and its modules without an underscore export is public."""

from nntool.api._graph import NNGraph
from nntool.api._keywords import DetectKeywords, ImageFormat, PixelRule, ResizeMethod, RunKeywords
from nntool.errors import BudgetError, NNToolError
from nntool.graph import (
    Array,
    Conv2DFilterDim,
    DilationDim,
    Dim,
    FcFilterDim,
    NNEdge,
    PadDim,
    Parameters,
    PoolFilterDim,
    QRec,
    QType,
    StrideDim,
)
from nntool.graph.nngraph import QSet
from nntool.graph.ops.opaque import OperatorInfo, TensorInfo
from nntool.graph.partition import Border, Stage
from nntool.importers import InputShapes, InputValues
from nntool.importers.in_memory import ModelInMemory
from nntool.model.compiling import RunResult
from nntool.model.operators import register_operator, unregister_operator
from nntool.model.partition import Partition
from nntool.model.quantizing import Ranges
from nntool.options import BudgetKeywords, CompileKeywords, PlanKeywords
from nntool.quantization.layer_errors import LayerError, Results
from nntool.quantization.options import QuantizeKeywords
from nntool.reports.flash import FlashChoice, NarrowedLayer
from nntool.reports.layer_errors import LayerErrors
from nntool.reports.report import InterfaceTensor, Layer, Peak, Report
from nntool.reports.validation import Validation
from nntool.samples.labels import Labels
from nntool.samples.options import InputKeywords
from nntool.samples.sources import Sources
from nntool.sdk.projects import TargetResult

__all__ = [
    "Array",
    "Border",
    "BudgetError",
    "BudgetKeywords",
    "CompileKeywords",
    "Conv2DFilterDim",
    "DetectKeywords",
    "DilationDim",
    "Dim",
    "FcFilterDim",
    "FlashChoice",
    "ImageFormat",
    "InputKeywords",
    "InputShapes",
    "InputValues",
    "InterfaceTensor",
    "Labels",
    "Layer",
    "LayerError",
    "LayerErrors",
    "ModelInMemory",
    "NNEdge",
    "NNGraph",
    "NNToolError",
    "NarrowedLayer",
    "OperatorInfo",
    "PadDim",
    "Parameters",
    "Partition",
    "Peak",
    "PixelRule",
    "PlanKeywords",
    "PoolFilterDim",
    "QRec",
    "QSet",
    "QType",
    "QuantizeKeywords",
    "Ranges",
    "Report",
    "ResizeMethod",
    "Results",
    "RunKeywords",
    "RunResult",
    "Sources",
    "Stage",
    "StrideDim",
    "TargetResult",
    "TensorInfo",
    "Validation",
    "register_operator",
    "unregister_operator",
]
