"""Translates NNTool's quantization options into ours."""

from collections.abc import Mapping
from typing import Literal

from nntool.errors import NNToolError
from nntool.quantization.options import QuantizeKeywords
from nntool.warning import warn

INTERFACE_OPTIONS = ("hwc", "softmax_out_8bits")
_NE16 = ("use_ne16", "force_ne16")
_WIDTHS = ("bits", "sq_bits", "force_output_size", "force_external_size", "force_input_size")  # the first one counts
_HALF_FLOATS, _FLOATS = ("float16", "ieee16", "bfloat16"), ("float32", "ieee32")
WITHOUT_EFFECT = (
    "narrow_weights",
    "narrow_state",
    "force_rnn_1_minus_1_out",
    "max_precision_limit",
    "pow2_biases",
    "kernel_type",
)
NNTOOL_OPTIONS = (*INTERFACE_OPTIONS, *_NE16, *_WIDTHS[1:], "float_type", *WITHOUT_EFFECT)
_SWITCHES = {"1": True, "true": True, "0": False, "false": False}


class NNToolQuantizeKeywords(QuantizeKeywords, total=False):
    """NNToolQuantizeKeywords add the `NNTOOL_OPTIONS`, for a type checker."""

    hwc: bool
    softmax_out_8bits: bool
    use_ne16: bool
    force_ne16: bool
    sq_bits: Literal[8, 16]
    force_output_size: Literal[8, 16]
    force_external_size: Literal[8, 16]
    force_input_size: Literal[8, 16]
    float_type: Literal["float32", "ieee32", "float16", "ieee16", "bfloat16"]
    narrow_weights: bool
    narrow_state: bool
    force_rnn_1_minus_1_out: bool
    max_precision_limit: int
    pow2_biases: int
    kernel_type: str


def translated(given: Mapping[str, object]) -> tuple[dict[str, object], dict[str, bool]]:
    """Returns the quantizer's options, not yet checked, and those of the interface. None stands for not given."""
    given = {name: value for name, value in given.items() if value is not None}
    for name in _NE16:
        if _switch(name, given.get(name, False)):
            raise NNToolError(f"{name} asks for NE16, GAP9's accelerator, which nntool has no code for: leave it out")
    options = {name: value for name, value in given.items() if name not in NNTOOL_OPTIONS}
    if widths := [given[name] for name in _WIDTHS if name in given]:
        options["bits"] = widths[0]
    scheme = str(given.get("scheme")).lower()
    float_type = str(given.get("float_type", "float32")).lower()
    if float_type not in _HALF_FLOATS + _FLOATS:
        raise NNToolError(f"float_type takes one of {', '.join(_FLOATS + _HALF_FLOATS)}, not {given['float_type']!r}")
    if scheme == "float" and str(options.get("bits")) in ("16", "32"):
        float_type = "float16" if str(options.pop("bits")) == "16" else float_type
    if float_type in _HALF_FLOATS:
        warn(f"nntool has no {float_type}, so float layers, inputs and outputs are float32")
    if scheme in ("pow2", "symmetric"):
        options.setdefault("bits", 16)
    return options, {name: _switch(name, given[name]) for name in INTERFACE_OPTIONS if name in given}


def _switch(name: str, value: object) -> bool:
    if (found := _SWITCHES.get(str(value).lower())) is None:
        raise NNToolError(f"{name} takes one of true, false, not {value!r}")
    return found
