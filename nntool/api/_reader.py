"""Turns users' arrays and files into the stored values that one input takes."""

import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from nntool.api._arrays import fit_array, fit_raw, map_array
from nntool.api._input_files import RAW_SUFFIXES, SOUND_SUFFIXES
from nntool.api._input_options import InputOptions, from_pixels
from nntool.api._input_ranges import (
    USUAL_RANGES,
    RangeWatch,
    first_quantization,
    likely_pixel_range,
    real_range,
    span_text,
)
from nntool.api._sounds import FULL_SCALE, fit_sound
from nntool.errors import NNToolError
from nntool.graph import Array, NNGraph, Parameters
from nntool.quantization.origin import Range

Source = Array | str | os.PathLike[str]


def is_path(source: object) -> bool:
    return isinstance(source, str | os.PathLike)


def label_of(source: Source) -> str:
    return os.fspath(source) if isinstance(source, str | os.PathLike) else "the array"


@contextmanager
def naming(label: str) -> Iterator[None]:
    """Put the file's name in front of whatever goes wrong with it."""
    try:
        yield
    except OSError as error:
        raise NNToolError(f"{label}: {error.strerror or error}") from None
    except NNToolError as error:
        raise NNToolError(f"{label}: {error}") from None


def file_suffix(path: Path) -> str:
    """The suffix of a file that can hold samples."""
    if path.is_dir():
        raise NNToolError("it is a folder: name a file in it")
    if path.stat().st_size == 0:
        raise NNToolError("the file is empty")
    if path.suffix.lower() == ".npz":
        raise NNToolError("a .npz holds several arrays: save each input as its own .npy with numpy.save")
    return path.suffix.lower()


class Reader:
    """Reads for one input, and makes each kind of remark once. Options apply to files; arrays are taken as they are."""

    def __init__(self, G: NNGraph, node: Parameters, options: InputOptions) -> None:
        self.node, self.options = node, options
        self._shape = tuple(node.out_dims[0].shape)
        self._watch = RangeWatch(node.name, first_quantization(G, node))
        self._remarks: set[str] = set()

    def count(self, source: Source) -> int:
        """The number of samples, found without reading them."""
        with naming(label_of(source)):
            values = self._mapped(source)
            return len(values) if values is not None and values.shape != self._shape else 1

    def read(self, source: Source, index: int | None = None) -> Array:
        """One sample, or without an index all, with a sample axis if the source has one."""
        with naming(label_of(source)):
            # Mapped anew each time, so that pages that have been read do not stay in memory.
            values = self._mapped(source)
            if values is None:
                path = Path(label_of(source))
                return self._read_sound(path) if path.suffix.lower() in SOUND_SUFFIXES else self._read_image(path)
            if index is not None and values.shape != self._shape:
                values = values[index, ...]
            return self._to_stored(self._from_file(values) if is_path(source) else values)

    def judge_range(self) -> None:
        """Warn if the samples so far clearly miss the range that the input is quantized for."""
        if complaint := self._watch.complaint():
            self._warn("range", complaint)

    def _mapped(self, source: Source) -> Array | None:
        """None for an image or a sound."""
        if not isinstance(source, str | os.PathLike):
            return fit_array(np.asarray(source), self.node, InputOptions())
        suffix = file_suffix(path := Path(source))
        if suffix in RAW_SUFFIXES:
            return fit_raw(path, self.node, self.options)
        return fit_array(map_array(path), self.node, self.options) if suffix == ".npy" else None

    def _from_file(self, values: Array) -> Array:
        if self.options.normalizes:
            samples = values.reshape(-1, *self._shape)
            return np.stack([self.options.normalize(sample) for sample in samples]).reshape(values.shape)
        if self.options.pixel_range is not None and values.dtype == np.uint8:
            return from_pixels(values, self.options.pixel_range)
        return values

    def _read_sound(self, path: Path) -> Array:
        real = fit_sound(path, self.node, self.options)
        if self.options.normalizes:
            return self._to_stored(self.options.normalize(real * FULL_SCALE))
        return self._to_stored(real)

    def _read_image(self, path: Path) -> Array:
        from nntool.api._images import fit_image  # Pillow is slow to import

        pixels, layout = fit_image(path, self.node.name, self._shape, self.options, self._warn)
        if self.options.normalizes:
            real = self.options.normalize(pixels)
        else:
            given = self.options.pixel_range
            real = from_pixels(pixels, self._pixel_range() if given is None else given)
        return self._to_stored((np.moveaxis(real, -1, 0) if layout.is_channels_first else real).reshape(self._shape))

    def _pixel_range(self) -> Range:
        """A quantized input's range is that of the images it was calibrated on."""
        if self._watch.qtype.is_float:
            ends, is_sure, state = USUAL_RANGES[0], False, "float"
        else:
            found = real_range(self._watch.qtype)
            (ends, is_sure), state = likely_pixel_range(found), f"quantized for {span_text(found)}"
        if not is_sure:
            self._warn(
                "pixels",
                f"{self.node.name} is {state}, so pixels are taken as {span_text(ends)}; "
                "--pixel-range sets another range",
            )
        return ends

    def _to_stored(self, values: Array) -> Array:
        qtype = self.node.out_qs[0]
        if values.dtype.kind == "f" or (qtype.is_float and values.dtype.kind in "iu"):
            with np.errstate(over="ignore"):
                is_finite = np.isfinite(values.astype(np.float32))
            if not is_finite.all():
                index = tuple(np.argwhere(~is_finite)[0].tolist())
                raise NNToolError(f"the value at {index} is {values[index]}, and inputs must be finite float32 numbers")
            self._watch.add(values)
            return qtype.quantize(values)
        if values.dtype.name != qtype.dtype.name:
            wanted = "numbers" if qtype.is_float else f"{qtype.dtype} as it is, or floats, which are quantized"
            hint = "; if a file holds pixels, give --pixel-range" if values.dtype == np.uint8 else ""
            raise NNToolError(f"its type is {values.dtype.name}, but {self.node.name} takes {wanted}{hint}")
        return values.astype(qtype.dtype)

    def _warn(self, kind: str, message: str) -> None:
        if kind not in self._remarks:
            self._remarks.add(kind)
            warnings.warn(message, stacklevel=2)
