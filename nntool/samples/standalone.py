"""Makes samples without a model at hand, for `nntool.api.utils`."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Self, Unpack

import numpy as np

from nntool.errors import NNToolError
from nntool.graph import Array, NNGraph
from nntool.graph.ops.camera import pack_rgb565, unpack_rgb565
from nntool.quantization.origin import Options
from nntool.samples.arrays import archived_array, map_array, map_raw, read_table
from nntool.samples.kept import KeptReading
from nntool.samples.options import InputKeywords, InputOptions
from nntool.samples.sounds import normalized_sound, read_frames
from nntool.samples.sources import RAW_SUFFIXES, SOUND_SUFFIXES, file_suffix, find_files, naming

FileName = str | os.PathLike[str]


def import_data(filename: FileName, **input_options: Unpack[InputKeywords]) -> Array:
    """Returns a file's values. An image is rows by columns by channels, from 0 to 255 unless it is normalized."""
    return _import(Path(filename), InputOptions.from_keywords(input_options))


class FileImporter:
    """A FileImporter reads one sample at a time, as a list with an array for each input, and can be used again."""

    def __init__(self, files: Sequence[FileName | Sequence[FileName]], **input_options: Unpack[InputKeywords]) -> None:
        """Takes a file for each sample or, with several inputs, a list of them."""
        self._files = [[given] if isinstance(given, str | os.PathLike) else list(given) for given in files]
        self._options = InputOptions.from_keywords(input_options)

    @classmethod
    def from_wildcard(cls, wildcard: FileName, **input_options: Unpack[InputKeywords]) -> Self:
        """Reads the files of a pattern or folder, in sorted order."""
        return cls.from_wildcards([wildcard], **input_options)

    @classmethod
    def from_wildcards(cls, wildcards: Sequence[FileName], **input_options: Unpack[InputKeywords]) -> Self:
        """Reads a pattern or folder for each input. Their files pair up in sorted order."""
        found = [find_files(wildcard) for wildcard in wildcards]
        if len(set(map(len, found))) > 1:
            counts = ", ".join(f"{name} has {len(files):,}" for name, files in zip(wildcards, found, strict=True))
            raise NNToolError(f"every input needs the same number of files, but {counts}")
        return cls(list(zip(*found, strict=True)), **input_options)

    def kept_reading(self, later: InputOptions) -> Options:
        """Returns what a calibration keeps, if it applies the options `later` to these samples."""
        options = self._options
        if later.says_values:
            both = replace(later, pixel_range=None, norm_func=lambda x: later.normalize(self._options.normalize(x)))
            options = replace(both if options.normalizes else later, sample_rate=options.sample_rate)
        kept = KeptReading(options, {}, {})
        kept.options_for(Path(file) for files in self._files for file in files)
        return kept.reading()

    def __len__(self) -> int:
        return len(self._files)

    def __iter__(self) -> Iterator[list[Array]]:
        for files in self._files:
            yield [_import(Path(file), self._options) for file in files]


class RandomIter:
    """A RandomIter gives `count` samples for a graph's inputs, uniform from `low` to `high`, the same each time."""

    def __init__(self, G: NNGraph, count: int = 1, low: float = -1.0, high: float = 1.0, seed: int = 0) -> None:
        if count < 1 or not -np.inf < low < high < np.inf:
            raise NNToolError(f"random samples need a count above 0 and low below high, not {count}, {low} and {high}")
        self._shapes = [node.out_dims[0].shape for node in G.input_nodes() if not node.is_state]
        self._count, self._ends, self._seed = count, (low, high), seed

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[list[Array]]:
        rng = np.random.default_rng(self._seed)
        for _ in range(self._count):
            yield [rng.uniform(*self._ends, shape).astype(np.float32) for shape in self._shapes]


def _import(path: Path, options: InputOptions) -> Array:
    with naming(str(path)):
        suffix = file_suffix(path)
        if suffix in SOUND_SUFFIXES:
            frames = read_frames(path, options)
            frames = frames[:, 0] if frames.shape[1] == 1 else frames
            return normalized_sound(frames, options).astype(np.float32)
        if suffix == ".npy":
            values = options.crop(map_array(path))
        elif suffix == ".npz":
            values = archived_array(path, ["input_1"], options.crop)
        elif suffix == ".csv":
            values = read_table(path, options)
        elif suffix in RAW_SUFFIXES:
            values = options.crop(map_raw(path, np.dtype(options.nptype or np.uint8)))
        else:
            from nntool.samples.images import open_image  # Pillow is slow to import

            values = np.atleast_3d(np.asarray(open_image(path, options)))
            if options.rgb888_rgb565 and values.shape[-1] == 3:
                values = unpack_rgb565(pack_rgb565(values))
        if options.normalizes:
            return options.normalize(values).astype(np.float32)
        if values.dtype == np.uint8 and (pixels := options.pixels()):
            return pixels.real(values).astype(np.float32)
        return np.array(values)
