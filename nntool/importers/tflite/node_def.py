"""Reads the attributes of a Flex operator, from the TensorFlow NodeDef that its options hold as a protocol buffer."""

from collections.abc import Iterator

from flatbuffers import flexbuffers

from nntool.importers.tflite.call import OperatorCall

# The numbers of fields in node_def.proto and attr_value.proto.
_ATTRIBUTE, _KEY, _VALUE, _LIST, _TEXT, _INTEGERS = 5, 1, 2, 1, 2, 3
_VARINT, _SIZED = 0, 2
_FIXED_BYTES = {1: 8, 5: 4}


def flex_attributes(call: OperatorCall) -> dict[str, str | list[int]]:
    """Returns those of a Flex operator's attributes that are texts or lists of natural numbers."""
    attributes: dict[str, str | list[int]] = {}
    try:
        for number, entry in _sized_fields(flexbuffers.GetRoot(call.custom_options).AsVector[1].AsStringBytes):
            pair = dict(_sized_fields(entry)) if number == _ATTRIBUTE else {}
            for kind, value in _sized_fields(pair.get(_VALUE, b"")):
                if kind == _TEXT:
                    attributes[pair[_KEY].decode()] = value.decode(errors="replace")
                elif kind == _LIST:
                    attributes[pair[_KEY].decode()] = list(
                        _varints(iter(dict(_sized_fields(value)).get(_INTEGERS, b"")))
                    )
    except Exception:  # flexbuffers has no error of its own
        raise call.invalid("its options are not those of a TensorFlow operator") from None
    return attributes


def _varints(stream: Iterator[int]) -> Iterator[int]:
    value = shift = 0
    for byte in stream:
        value, shift = value | (byte & 0x7F) << shift, shift + 7
        if byte < 0x80:
            yield value
            value = shift = 0


def _sized_fields(message: bytes) -> Iterator[tuple[int, bytes]]:
    """Yields the number and the bytes of each field that has a length, and skips the others."""
    stream = iter(message)
    numbers = _varints(stream)
    for tag in numbers:
        number, wire_type = divmod(tag, 8)
        size = next(numbers) if wire_type in (_VARINT, _SIZED) else _FIXED_BYTES[wire_type]
        content = bytes(next(stream) for _ in range(0 if wire_type == _VARINT else size))
        if wire_type == _SIZED:
            yield number, content
