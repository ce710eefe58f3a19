"""Sizes up a protocol buffer before it is parsed: two bytes of the file can take two hundred of memory."""

import numpy as np
import onnx
from google.protobuf.descriptor import Descriptor, FieldDescriptor
from google.protobuf.message import DecodeError

from nntool.errors import NNToolError

MAX_FIELDS = 1_000_000
MAX_LISTED_INTEGERS = 2**24  # those that are not in a tensor's raw data

_VARINT, _DELIMITED = 0, 2
_FIXED_SIZES = {1: 8, 5: 4}
_INTEGER_TYPES = (FieldDescriptor.TYPE_INT32, FieldDescriptor.TYPE_INT64, FieldDescriptor.TYPE_UINT64)


def check_counts(content: bytes) -> None:
    """Raises `DecodeError` for what is no protocol buffer."""
    if len(content) <= 2 * MAX_FIELDS:
        return
    fields = integers = position = 0
    messages: list[tuple[Descriptor, int]] = [(onnx.ModelProto.DESCRIPTOR, len(content))]  # each with its end
    while messages:
        message, end = messages[-1]
        if position >= end:
            messages.pop()
            continue
        fields += 1
        tag, position = _varint(content, position)
        size, position = _size(content, position, tag & 7)
        if position + size > end:
            raise DecodeError
        field = message.fields_by_number.get(tag >> 3) if tag & 7 == _DELIMITED else None
        if field and field.message_type:
            messages.append((field.message_type, position + size))
        else:
            if field and field.type in _INTEGER_TYPES:  # the last byte of each has no top bit
                integers += int(np.count_nonzero(np.frombuffer(content, np.uint8, size, position) < 0x80))
            position += size
        if fields > MAX_FIELDS:
            raise NNToolError(f"the model is past the limit of {MAX_FIELDS:,} fields: it has too many nodes or names")
        if integers > MAX_LISTED_INTEGERS:
            raise NNToolError(
                f"the model is past the limit of {MAX_LISTED_INTEGERS:,} listed integers: store tensors as raw data"
            )


def _size(content: bytes, position: int, wire_type: int) -> tuple[int, int]:
    """The bytes of a value that are left to skip, and where they start."""
    if wire_type in _FIXED_SIZES:
        return _FIXED_SIZES[wire_type], position
    if wire_type not in (_VARINT, _DELIMITED):
        raise DecodeError
    value, position = _varint(content, position)
    return value if wire_type == _DELIMITED else 0, position


def _varint(content: bytes, position: int) -> tuple[int, int]:
    value = shift = 0
    for byte in content[position : position + 10]:
        position += 1
        if byte < 0x80:
            return value | byte << shift, position
        value |= (byte & 0x7F) << shift
        shift += 7
    raise DecodeError
