"""The two ways in which an ONNX model is refused."""

import zlib

from nntool.errors import NNToolError
from nntool.text import printable


class DamagedError(NNToolError):
    """The file contradicts itself or the format, so nothing of it is used."""

    def __init__(self, cause: str) -> None:
        super().__init__(f"the ONNX model is damaged: {cause}")


class UnsupportedError(NNToolError):
    """A valid node that has no primitives. It becomes opaque, and the message, without its name, is the reason."""


def shown(text: object) -> str:
    """A name from the file, fit for one line of a message. Long ones that start alike stay different."""
    plain = printable(text)
    return plain if len(plain) <= 200 else f"{plain[:188]}...{zlib.crc32(plain.encode()):08x}"
