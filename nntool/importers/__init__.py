"""Reads model files into graphs."""

import os
import re
from importlib.util import find_spec
from pathlib import Path

from nntool.errors import NNToolError
from nntool.graph import NNGraph
from nntool.importers.in_memory import MemoryFile
from nntool.importers.input_shapes import InputShapes as InputShapes
from nntool.importers.input_values import InputValues as InputValues
from nntool.importers.tflite import import_tflite
from nntool.storage.inputs import note_input
from nntool.text import printable, shell_word

MAX_FILE_BYTES = 128 * 2**20

_ONNX_START = b"\x08"  # the tag of `ir_version`, which every model has and protobuf writes first

# What users give for a model or a state that is neither, by how the file starts.
_KINDS = {
    rb"PK\x03\x04": "a zip archive, such as a .keras or PyTorch file; export it to .tflite or .onnx, or unpack it",
    rb".{4}ORTM": "onnxruntime's own .ort format; give the .onnx file that it was made from",
    rb"\x89HDF": "a Keras HDF5 file; convert it with the TFLite converter",
    rb"\x1f\x8b|\xfd7zXZ|BZh|7z\xbc\xaf|.{257}ustar[\0 ]": "an archive; unpack it",
    rb"\x80[\x02-\x05]": "a pickle, such as a PyTorch file; export it to .onnx",
    rb"\x93NUMPY": "a NumPy array; samples go after --input or --calibrate",
    rb'.{4}\0{4}\{"': "a safetensors file, which has weights and no graph; export the model to .onnx",
    rb"\x08\x01\x12.{1,5}\x0a|\x0a.{1,3}\x0a.*(Placeholder|Const)": (
        "a TensorFlow SavedModel or frozen graph; convert it with the TFLite converter"
    ),
    rb"version https://git-lfs": "a Git LFS pointer; fetch it with `git lfs pull`",
    rb"\s*<": "a web page or other markup; download the raw file",
    rb"[^\0\x08]*(char|int8_t)\s[^;\0]*\]\s*[^;=\0]*=": "a C array; give the .tflite file that it was made from",
}
_BYTES_LOOKED_AT = 2048  # enough to pass a licence


def load_model(
    source: str | os.PathLike[str] | MemoryFile,
    input_shapes: InputShapes = (),
    signature: str | None = None,
    input_values: InputValues = (),
) -> NNGraph:
    """Returns the graph of a model file, named after the file. Raises `NNToolError` if the file cannot be used."""
    file = source if isinstance(source, MemoryFile) else Path(source)
    try:
        content, folder = (file.content, file.folder) if isinstance(file, MemoryFile) else (_read(file), file.parent)
        _check_content(content)
        if content[4:8] == b"TFL3":
            return import_tflite(content, file.stem, input_shapes, signature, input_values)
        if signature is not None:
            raise NNToolError("an ONNX model has no signatures: leave out --signature")
        return _import_onnx(content, file.stem, folder, input_shapes, input_values)
    except OSError as error:
        raise NNToolError(f"{printable(file)}: {error.strerror}") from None
    except NNToolError as error:
        raise NNToolError(f"{printable(file)}: {error}") from None


def _import_onnx(
    content: bytes, name: str, folder: Path | None, input_shapes: InputShapes, input_values: InputValues
) -> NNGraph:
    if not find_spec("onnx"):
        source = Path(__file__).parents[2]
        extra = shell_word(f"{source if (source / 'pyproject.toml').exists() else 'PATH/TO/nntool'}[onnx]")
        raise NNToolError(f"ONNX models need the onnx package; install it with: pip install {extra}")
    from nntool.importers.onnx.importer import import_onnx

    return import_onnx(content, name, folder, input_shapes, input_values)


def _read(path: Path) -> bytes:
    if (path / "saved_model.pb").is_file():
        raise NNToolError("this folder is a TensorFlow SavedModel; convert it with the TFLite converter")
    if path.is_dir():
        raise NNToolError("this is a folder; give a .tflite or .onnx file, or a state")
    _check_size(size := path.stat().st_size)
    note_input(path)
    with path.open("rb") as file:
        return file.read(size or MAX_FILE_BYTES)  # a pipe reports no size


def _check_size(size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise NNToolError(f"the file has {size:,} bytes; the limit is {MAX_FILE_BYTES:,}")


def _check_content(content: bytes) -> None:
    _check_size(len(content))
    if not content:
        raise NNToolError("the file is empty")
    if content[4:8] != b"TFL3" and ((kind := other_kind(content)) or not content.startswith(_ONNX_START)):
        raise NNToolError(f"not a TFLite or ONNX model: it looks like {kind}" if kind else "not a TFLite or ONNX model")


def other_kind(content: bytes) -> str | None:
    """Says what a file looks like that is no model or state, and what to do about that."""
    start = content[:_BYTES_LOOKED_AT]
    return next((kind for pattern, kind in _KINDS.items() if re.match(pattern, start, re.DOTALL)), None)
