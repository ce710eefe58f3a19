"""The options of an opaque operator, as plain data."""

import itertools
import re
import struct
from collections.abc import Iterator
from typing import Any

import numpy as np
from flatbuffers import flexbuffers

from nntool.graph.ops.opaque import MAX_NESTING
from nntool.importers.tflite.reader import Operator

_MAX_VALUES = 4096  # a flexbuffer may point into itself


def attributes_of(operator: Operator) -> dict[str, Any]:
    """A builtin's under the schema's names. A custom operator's if they are a flexbuffer, whose list is "items"."""
    if operator.custom_name is None:
        return dict(_builtin_options(operator.options))
    try:
        decoded = _decoded(flexbuffers.GetRoot(operator.custom_options), itertools.count(), depth=0)
    except (LookupError, TypeError, ValueError, OverflowError, struct.error):
        return {}  # the format is the operator's own
    return decoded if isinstance(decoded, dict) else {"items": decoded} if isinstance(decoded, list) else {}


def _builtin_options(options: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    for accessor, value in options.items():
        name = re.sub(r"(?<!^)(?=[A-Z])", "_", accessor.removesuffix("AsNumpy")).lower()
        if accessor.endswith("AsNumpy"):
            yield name, np.asarray(value)[:_MAX_VALUES].tolist() if np.ndim(value) else []
        elif isinstance(value, bytes):
            yield name, _text(value)
        elif isinstance(value, int | float) and f"{re.sub('(Length|IsNone)$', '', accessor)}AsNumpy" not in options:
            yield name, value


def _decoded(ref: Any, counter: Iterator[int], depth: int) -> Any:
    if next(counter) > _MAX_VALUES or depth > MAX_NESTING:
        raise ValueError
    if ref.IsMap:
        pairs = zip(ref.AsMap.Keys, ref.AsMap.Values, strict=True)
        return {key.AsKey: _decoded(each, counter, depth + 1) for key, each in pairs}
    if ref.IsVector or ref.IsTypedVector or ref.IsFixedTypedVector:  # the library's IsAnyVector raises
        items = ref.AsVector if ref.IsVector else ref.AsTypedVector if ref.IsTypedVector else ref.AsFixedTypedVector
        return [_decoded(each, counter, depth + 1) for each in items]
    if ref.IsString:
        return _text(bytes(ref.AsStringBytes))
    if ref.IsBlob:
        return bytes(ref.AsBlob)
    return ref.AsInt - (ref.AsInt >> 63 > 0) * 2**64 if ref.IsInt else ref.Value  # C and states hold an int64


def _text(data: bytes) -> str | bytes:
    """A Flex operator keeps a protocol buffer in a string."""
    try:
        return data.decode()
    except UnicodeDecodeError:
        return data
