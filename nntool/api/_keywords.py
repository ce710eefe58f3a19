"""Types the keywords and choices that only the methods of `NNGraph` take."""

from typing import Literal, TypedDict

from nntool.options import BudgetKeywords
from nntool.samples.options import InputKeywords

ImageFormat = Literal["bw8", "bw16", "rgb888", "rgb16", "rgb565_rgb888", "none"]
PixelRule = Literal["offset_int8", "shift_int8", "out_int16", "none"]
ResizeMethod = Literal["bilinear", "nearest", "none"]


class RunKeywords(BudgetKeywords, InputKeywords, total=False):
    """RunKeywords are the compiler's options but for `target`, which a run calls `on`, and the input options."""


class DetectKeywords(TypedDict, total=False):
    """DetectKeywords are the fields of a detector's SPEC. docs/detectors.md has the meanings."""

    conf: float | None
    iou: float | None
    max_det: int | None
    max_nms: int | None
    agnostic_nms: bool | None
    nc: int | None
    full_score: float | None


class TargetKeywords(TypedDict, total=False):
    """TargetKeywords are the arguments of `execute_on_target` that do not decide whether it has a result."""

    script: object
    output_tensors: bool
    performance: bool
    pretty: bool
    at_log: bool
    jobs: int | None
    profile: bool
    at_loglevel: int
    print_output: bool
    pmsis_os: str
    source: str
    platform: str
    do_clean: bool
    cmake: bool
    write_out_to_file: bool
    simulator: str | None


class NoKeywords(TypedDict):
    """NoKeywords makes a checker flag the further keywords that a call only warns of, for NNTool's scripts."""
