"""Turns users' arrays and files into the stored values that a model's inputs take."""

import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from nntool.api._sounds import read_sound
from nntool.errors import NNToolError
from nntool.graph import Array, NNGraph, Parameters

Source = Array | str | os.PathLike[str]


def read_inputs(
    G: NNGraph, sources: Source | Sequence[Source], pixel_range: Sequence[float] | None, *, keep_state: bool = False
) -> tuple[list[Array], bool]:
    """An array for each input, with a leading sample axis, and whether the user gave that axis.

    The inputs that are state may be given once for all samples, or all be left out to start afresh.
    """
    if isinstance(sources, np.ndarray | str | os.PathLike):
        sources = [sources]
    nodes = G.input_nodes()
    if len(sources) == sum(not node.is_state for node in nodes):
        given = iter(sources)
        sources = [next(given) if node.start is None else node.start for node in nodes]
    if len(sources) != len(nodes):
        wanted = ", ".join(map(_describe, nodes))
        raise NNToolError(f"{G.name} takes one file or array for each input ({wanted}), but got {len(sources)}")
    arrays = [_read(G, node, source, pixel_range) for node, source in zip(nodes, sources, strict=True)]
    samples = {node: array.reshape(-1, *node.out_dims[0].shape) for node, array in zip(nodes, arrays, strict=True)}
    has_sample_axis = any(array.ndim == each.ndim for array, each in zip(arrays, samples.values(), strict=True))
    counts = {len(each) for node, each in samples.items() if not node.is_state or len(each) > 1}
    if len(counts) > 1:
        found = ", ".join(f"{node.name} has {len(each)}" for node, each in samples.items())
        raise NNToolError(f"every input needs the same number of samples, but {found}")
    for node, each in samples.items():
        if keep_state and node.is_state and np.any(each != each[0]):
            raise NNToolError(
                f"{node.name} differs between samples, but state is kept: give only the one to start from"
            )
    return [
        np.broadcast_to(each, (max(counts, default=1), *each.shape[1:])) for each in samples.values()
    ], has_sample_axis


def _read(G: NNGraph, node: Parameters, source: Source, pixel_range: Sequence[float] | None) -> Array:
    label = os.fspath(source) if isinstance(source, str | os.PathLike) else "the array"
    try:
        is_file = isinstance(source, str | os.PathLike)
        values = _read_file(G, node, Path(label), pixel_range) if is_file else np.asarray(source)
        return _to_stored(node, _to_shape(node, values))
    except OSError as error:
        raise NNToolError(f"{label}: {error.strerror or error}") from None
    except NNToolError as error:
        raise NNToolError(f"{label}: {error}") from None


def _read_file(G: NNGraph, node: Parameters, path: Path, pixel_range: Sequence[float] | None) -> Array:
    if path.stat().st_size == 0:
        raise NNToolError("the file is empty")
    match path.suffix.lower():
        case ".npy":
            return _read_array(path)
        case ".npz":
            raise NNToolError("a .npz holds several arrays: save each input as its own .npy with numpy.save")
        case ".wav":
            return read_sound(path, node)
        case _:
            from nntool.api._images import read_image  # Pillow is slow to import

            return read_image(path, G, node, pixel_range)


def _read_array(path: Path) -> Array:
    try:
        # Mapped, so that a header with an absurd shape allocates nothing. Objects are never unpickled.
        return np.asarray(np.lib.format.open_memmap(path, mode="r"))
    except OSError:
        raise
    except Exception as error:  # NumPy evaluates the header, which fails in many ways
        raise NNToolError(f"damaged, or not an array of numbers as numpy.save writes it ({error})") from None


def _to_shape(node: Parameters, values: Array) -> Array:
    shape = tuple(node.out_dims[0].shape)
    if values.ndim and values.shape[1:] == shape:
        if len(values) == 0:
            raise NNToolError("there are no samples in it")
        return values
    if values.squeeze().shape == tuple(size for size in shape if size != 1):
        return values.reshape(shape)
    several = ", ".join(["N", *map(str, shape)])
    raise NNToolError(f"its shape is {values.shape}, but {node.name} takes {shape}, or ({several}) for N samples")


def _to_stored(node: Parameters, values: Array) -> Array:
    qtype = node.out_qs[0]
    if values.dtype.kind == "f" or (qtype.is_float and values.dtype.kind in "iu"):
        with np.errstate(over="ignore"):
            is_finite = np.isfinite(values.astype(np.float32))
        if not is_finite.all():
            index = tuple(np.argwhere(~is_finite)[0].tolist())
            raise NNToolError(f"the value at {index} is {values[index]}, and inputs must be finite float32 numbers")
        return qtype.quantize(values)
    if values.dtype.name != qtype.dtype.name:
        wanted = "numbers" if qtype.is_float else f"{qtype.dtype} as it is, or floats, which are quantized"
        raise NNToolError(f"its type is {values.dtype.name}, but {node.name} takes {wanted}")
    return values.astype(qtype.dtype)


def _describe(node: Parameters) -> str:
    return f"{node.name}: {node.out_qs[0].dtype} {node.out_dims[0]}"
