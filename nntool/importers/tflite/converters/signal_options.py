"""Reads the options of TFLite Micro's Signal operators, which are a FlexBuffer of whole numbers."""

import struct

from flatbuffers import flexbuffers

from nntool.importers.errors import UnsupportedError
from nntool.importers.tflite.call import OperatorCall


def whole_options(call: OperatorCall, **limits: tuple[int, int]) -> list[int]:
    """Returns the named options in order, and refuses one that is not between its lowest and its highest value."""
    values = [whole_option(call, name) for name in limits]
    for value, (name, (low, high)) in zip(values, limits.items(), strict=True):
        if not low <= value <= high:
            allowed = f"{low:,}" if low == high else f"from {low:,} to {high:,}"
            raise UnsupportedError(f"{name} must be {allowed} (found {value:,})")
    return values


def whole_option(call: OperatorCall, name: str) -> int:
    """Returns an option that must be a number or a truth value."""
    try:
        option = flexbuffers.GetRoot(call.custom_options).AsMap[name]
        if option.IsNumeric or option.IsBool:
            return int(option.AsInt)
    except (LookupError, TypeError, ValueError, OverflowError, struct.error):
        pass
    raise call.invalid(f"its option {name} is missing or damaged")
