"""Copies a model that is in memory into the bytes of its file, so that it is read just as a file is."""

import contextlib
import io
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol, runtime_checkable

from nntool.errors import NNToolError

_CHUNK_BYTES = 2**20


@runtime_checkable
class BinaryFile(Protocol):
    """A BinaryFile is an open file, an `io.BytesIO`, or anything else that is read as they are."""

    def read(self, size: int, /) -> bytes: ...


@runtime_checkable
class OnnxModel(Protocol):
    """An OnnxModel is an `onnx.ModelProto`. It is described here because the onnx package is optional."""

    @property
    def ir_version(self) -> int: ...

    def SerializeToString(self) -> bytes: ...


class OnnxProgram(Protocol):
    """An OnnxProgram is what `torch.onnx.export` returns."""

    @property
    def model_proto(self) -> OnnxModel: ...


ModelInMemory = bytes | bytearray | memoryview | BinaryFile | OnnxModel | OnnxProgram


@dataclass(frozen=True)
class MemoryFile:
    """A MemoryFile is the content of a model's file or a state. Its text is what refusals call it."""

    content: bytes = field(repr=False)
    name: str = ""  # of the open file that it was read from
    folder: Path | None = None  # of that file, if it is on a disk

    @property
    def stem(self) -> str:
        return Path(self.name).stem or "model"

    def __str__(self) -> str:
        return self.name or "the model in memory"


def memory_file(given: ModelInMemory, limit: int) -> MemoryFile:
    """Returns a copy that later changes to `given` do not reach. More than `limit` bytes are refused."""
    given = getattr(given, "model_proto", given)  # read once, as it serializes all the weights
    if isinstance(given, bytes | bytearray | memoryview):
        _check_size(memoryview(given).nbytes, limit)
        return MemoryFile(bytes(given))
    if isinstance(given, OnnxModel):
        return memory_file(_serialized(given), limit)
    if isinstance(given, BinaryFile):
        name = name if isinstance(name := getattr(given, "name", None), str) else ""
        return MemoryFile(_read(given, limit), name, _folder(given, name))
    raise NNToolError(
        "load_graph takes a path, bytes, a binary file, an onnx.ModelProto or the ONNXProgram of torch.onnx.export, "
        f"not a {type(given).__name__}: export the model to TFLite or ONNX, and give that"
    )


def _folder(file: BinaryFile, name: str) -> Path | None:
    """Returns the folder of an open file. Its name alone does not tell: a member of an archive has one too."""
    with contextlib.suppress(OSError, AttributeError):  # it has no descriptor, or the name leads nowhere
        if isinstance(file, io.IOBase) and os.path.samestat(os.fstat(file.fileno()), Path(name).stat()):
            return Path(name).absolute().parent
    return None


def _serialized(model: OnnxModel) -> bytes:
    from google.protobuf.message import EncodeError

    try:
        return model.SerializeToString()
    except (EncodeError, ValueError):
        raise NNToolError("the model is too large to be a protocol buffer, and far past the limit") from None


def _read(file: BinaryFile, limit: int) -> bytes:
    """Reads the rest of a file, or all of one that is at its end because it has just been written."""
    try:
        if isinstance(file.read(0), str):
            raise NNToolError('the file is open as text: open it with the mode "rb"')
        content = _rest(file, limit)
        if not content and isinstance(file, io.IOBase) and file.seekable():
            file.seek(0)
            return _rest(file, limit)
    except (OSError, ValueError) as error:
        raise NNToolError(f'cannot read the file, which must be open with the mode "rb": {error}') from None
    return content


def _rest(file: BinaryFile, limit: int) -> bytes:
    content = io.BytesIO()
    while chunk := file.read(_CHUNK_BYTES):  # a pipe or a socket may give less at a time
        content.write(chunk)
        _check_size(content.tell(), limit)
    return content.getvalue()


def _check_size(size: int, limit: int) -> None:
    if size > limit:
        raise NNToolError(f"the model in memory has over {limit:,} bytes, past the limits of models and states")
