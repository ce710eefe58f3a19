"""Tells what a file is that was given for a model or a state, and is neither."""

import re

_KINDS = {
    rb"PK\x03\x04": "a zip archive, such as a .keras or PyTorch file; export it to .tflite or .onnx, or unpack it",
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


def other_kind(content: bytes) -> str | None:
    """What it looks like, and what to do about that."""
    start = content[:_BYTES_LOOKED_AT]
    return next((kind for pattern, kind in _KINDS.items() if re.match(pattern, start, re.DOTALL)), None)
