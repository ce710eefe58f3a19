"""Reads model files into graphs."""

import os
from pathlib import Path

from nntool.errors import NNToolError
from nntool.graph import NNGraph
from nntool.importers.tflite import import_tflite

MAX_FILE_BYTES = 256 * 2**20

_OTHER_KINDS = {
    b"PK\x03\x04": "a zip archive, such as a .keras or PyTorch file; convert the model to .tflite, or unpack it",
    b"\x89HDF": "a Keras HDF5 file; convert it with the TFLite converter",
    b"\x1f\x8b": "a gzip archive; unpack it",
    b"version https://git-lfs": "a Git LFS pointer; fetch the model with `git lfs pull`",
    b"<": "a web page or other markup; download the raw file",
    b"\x08": "a protocol buffer, such as an ONNX model or a SavedModel; convert it to .tflite",
}


def load_model(path: str | os.PathLike[str]) -> NNGraph:
    """The graph of a model file, named after the file. Raises `NNToolError` for a file that cannot be used."""
    path = Path(path)
    try:
        return import_tflite(_read(path), path.stem)
    except OSError as error:
        raise NNToolError(f"{path}: {error.strerror}") from None
    except NNToolError as error:
        raise NNToolError(f"{path}: {error}") from None


def _read(path: Path) -> bytes:
    if (size := path.stat().st_size) > MAX_FILE_BYTES:
        raise NNToolError(f"the file has {size:,} bytes; the limit is {MAX_FILE_BYTES:,}")
    with path.open("rb") as file:
        content = file.read(size or MAX_FILE_BYTES)  # a pipe reports no size
    if not content:
        raise NNToolError("the file is empty")
    if content[4:8] != b"TFL3":
        start = content[:256].lstrip()
        kind = next((kind for magic, kind in _OTHER_KINDS.items() if start.startswith(magic)), None)
        raise NNToolError(f"not a TFLite model: it looks like {kind}" if kind else "not a TFLite model")
    return content


__all__ = ["load_model"]
