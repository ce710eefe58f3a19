"""Turns users' arrays and files into the stored values that one input takes."""

import math
import os
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path

import numpy as np

from nntool.errors import NNToolError
from nntool.graph import Array, QType
from nntool.graph.ops import InputParameters
from nntool.graph.ops.camera import RGB565, pack_rgb565, unpack_rgb565
from nntool.quantization.dequantize import first_quantization
from nntool.quantization.origin import Range
from nntool.samples.arrays import (
    archived_array,
    array_names,
    channels_last,
    fit_array,
    fit_raw,
    map_array,
    map_raw,
    raw_channels_last,
    read_table,
)
from nntool.samples.inputs import ModelInputs
from nntool.samples.kept import with_reading
from nntool.samples.options import InputOptions
from nntool.samples.pixels import WHITE, Pixels, picture_shape, span_text
from nntool.samples.ranges import NEAR_RANGE, RangeWatch, fits, lies_within
from nntool.samples.recordings import fit_samples, read_recording, runs_of, steps_of
from nntool.samples.sounds import FULL_SCALE, LOUDEST, CommonRate, fit_sound, normalized_sound, read_frames
from nntool.samples.sources import (
    RAW_SUFFIXES,
    SOUND_SUFFIXES,
    Source,
    file_suffix,
    is_path,
    label_of,
    naming,
    warn_once,
)

ENOUGH_TO_JUDGE = 32  # samples: a long job should not have to end before its range is questioned


class Reader:
    """A Reader reads the samples of one input, and gives each kind of warning once."""

    def __init__(self, model: ModelInputs, node: InputParameters, options: InputOptions) -> None:
        self.node = node
        self._model = model
        self._shape = tuple(node.out_dims[0].shape)
        picture = picture_shape(self._shape)
        self._picture = picture if picture and picture.channels in (1, 3) and len(self._shape) > 2 else None
        self._watch = RangeWatch(node.name, first_quantization(model.G, node))
        self._is_channels_first = node.name in model.channels_first
        self._time_axis = model.time_axes.get(node.name)
        self._warn = warn_once({"size"} if model.settings.get("adjust_image") else set())
        # The settings describe files: an array made in Python may have been normalized already.
        self._array_options, self._options = options, options.with_settings(model.settings)
        # Images and sounds are read as the calibration's were. An array may hold either those values or raw ones.
        self._media_options = with_reading(self._options, model.reading)
        if node.is_state:
            self._array_options = self._options = self._media_options = InputOptions()
        self._takes_raw_pixels = node.name in model.camera_formats
        self._is_packed = model.camera_formats.get(node.name) == RGB565
        is_raw = self._takes_raw_pixels or node.sound is not None
        self._calibrated = None if is_raw else model.calibrated_range(node)
        if is_raw:
            if options.says_values:
                what = "samples" if node.sound else "pixels"
                self._warn("raw", f"{node.name} takes raw {what}, so the files are not normalized")
            self._array_options, self._options = options.without_normalization(), self._options.without_normalization()
            self._media_options = self._media_options.without_normalization()
        self._rate = CommonRate()
        self._loaded: dict[Path, Array] = {}  # the last file that could not be mapped
        self._conversions: dict[str, Callable[[Array], Array] | None] = {}  # by file

    def count(self, source: Source) -> int:
        """Returns the number of samples in a source, without converting them."""
        with naming(label_of(source)):
            values = self._mapped(source)
            return len(values) if values is not None and values.shape != self._shape else 1

    def read(self, source: Source, index: int | None = None) -> Array:
        """Returns one sample or, without an index, all of them, with a sample axis if the source has one."""
        with naming(label := label_of(source)):
            # Mapped anew each time, so that pages that have been read do not stay in memory.
            values = self._mapped(source)
            if values is None:
                path = Path(label)
                return self._read_sound(path) if path.suffix.lower() in SOUND_SUFFIXES else self._read_image(path)
            if is_path(source) and label not in self._conversions:
                is_sound = Path(label).suffix.lower() in SOUND_SUFFIXES  # and so converted already
                self._conversions = {label: None if is_sound else self._file_conversion(values)}
            convert = self._conversions[label] if is_path(source) else self._conversion(values, self._array_options)
            if index is not None and values.shape != self._shape:
                values = values[index, ...]
            if convert:
                values = np.stack([convert(sample) for sample in values.reshape(-1, *self._shape)]).reshape(
                    values.shape
                )
            if self._are_real(values):
                self._watch.add(values)
            return self._to_stored(values)

    def judge_range(self, *, may_be_quiet: bool = True) -> None:
        """Warns or refuses if the samples so far clearly miss the range that the input is quantized for."""
        if self._picture and not self._options.says_values and self._watch.is_on_another_pixel_scale():
            raise NNToolError(self._watch.complaint(may_be_quiet=False))
        if complaint := self._watch.complaint(may_be_quiet=may_be_quiet):
            self._warn("range", complaint)

    def holds_normalized_pictures(self, source: Source) -> bool:
        """Tells whether a source is an array of floats that cannot be pixels from 0 to 255."""
        with naming(label_of(source)):
            values = self._mapped(source)
            return values is not None and values.dtype.kind == "f" and not fits(_extremes(values), (0, WHITE))

    def _mapped(self, source: Source) -> Array | None:
        """Returns a source's array in the input's shape, or None for an image or a sound that is one sample."""
        if not isinstance(source, str | os.PathLike):
            return self._fit(np.asarray(source), self._array_options)
        suffix, fit = file_suffix(path := Path(source)), partial(self._fit, options=self._options)
        if suffix in SOUND_SUFFIXES and (sound := self.node.sound) and path not in self._loaded:
            self._loaded = {path: runs_of(read_recording(path, sound, self._options), self.node, sound)}
        if suffix in SOUND_SUFFIXES and self._time_axis is not None and path not in self._loaded:
            self._loaded = {path: self._read_sound(path)}
        if suffix in RAW_SUFFIXES and self.node.sound:
            return fit(map_raw(path, np.dtype(self._options.nptype or np.int16)))
        if suffix in RAW_SUFFIXES:
            is_pairs = self._is_packed and self._options.nptype is not None  # whether called uint8 or uint16
            raw = fit_raw(path, self.node, replace(self._options, nptype="uint8") if is_pairs else self._options)
            is_moved = self._is_channels_first and not self._options.transpose
            return raw_channels_last(raw, self._shape) if is_moved else raw
        if suffix == ".npz" and path not in self._loaded:
            self._loaded = {path: archived_array(path, array_names(self.node), fit)}
        if suffix == ".csv" and path not in self._loaded:
            self._loaded = {path: self._read_table(path)}
        return fit(map_array(path)) if suffix == ".npy" else self._loaded.get(path)

    def _read_table(self, path: Path) -> Array:
        whole = replace(self._options, slices=None)  # they crop the table as it is read
        if self.node.sound:
            return self._fit(read_table(path, self._options), whole)
        if self._time_axis is not None:
            steps = steps_of(read_table(path, self._options), self._shape, self._time_axis, by_rows=True)
            if steps is not None:
                return steps
        return fit_array(read_table(path, self._options, self._shape), self.node, whole)

    def _fit(self, values: Array, options: InputOptions) -> Array:
        if self.node.sound:
            return fit_samples(values, self.node, self.node.sound, options)
        if self._time_axis is not None and (steps := self._steps(options.crop(values))) is not None:
            return steps
        if self._is_packed and values.dtype == np.dtype("<u2"):
            values = values[..., None].view(np.uint8)
        if self._is_channels_first and not options.transpose:
            values = channels_last(values, self._shape)
        return fit_array(values, self.node, options)

    def _steps(self, values: Array) -> Array | None:
        """Returns a sequence as the steps of a streamed input, or None if this is not both."""
        if self._time_axis is None or values.shape == self._shape:
            return None
        return steps_of(values, self._shape, self._time_axis)

    def _conversion(self, values: Array, options: InputOptions) -> Callable[[Array], Array] | None:
        """Returns what the options do to each sample of an array."""
        if options.normalizes:
            return options.normalize if callable(options.norm_func) else partial(self._by_channel, options.normalize)
        pixels = options.pixels()
        if pixels and values.dtype == np.uint8:
            return pixels.real
        # Calibration runs in float, but takes the arrays that a run of the quantized model takes.
        held = self._model.quantized if self.node.out_qs[0].is_float else None
        stored = held and held.stored_type(self.node.name, values)
        return stored.dequantize if stored else None

    def _file_conversion(self, values: Array) -> Callable[[Array], Array] | None:
        """Returns a file's conversion: that of the options, or else that of images or of the calibration's files."""
        if self._options.says_values or self.node.is_state:
            return self._conversion(values, self._options)
        if self._picture and values.dtype == np.uint8 != self.node.out_qs[0].dtype:
            return partial(self._by_channel, self._pixel_values)
        if self._calibrated and self._media_options.normalizes and self._are_real(values):
            normalize = partial(self._by_channel, self._media_options.normalize)
            return normalize if self._is_raw(values, normalize, self._calibrated) else None
        return self._conversion(values, self._options)

    def _is_raw(self, values: Array, normalize: Callable[[Array], Array], calibrated: Range) -> bool:
        """Tells by the calibrated range whether an array has yet to be normalized as the calibration's files were."""
        samples = values.reshape(-1, *self._shape)[:ENOUGH_TO_JUDGE]
        plain = _extremes(samples)
        try:
            normalized = _extremes(np.stack([normalize(sample) for sample in samples]))
        except NNToolError:
            if lies_within(plain, calibrated, NEAR_RANGE):
                return False
            raise
        for is_plausible in (partial(lies_within, margin=NEAR_RANGE), _fills):
            if is_plausible(plain, calibrated) != (is_raw := is_plausible(normalized, calibrated)):
                return is_raw
        if np.allclose(plain, normalized):
            return True
        raise NNToolError(
            f"{self.node.name} was calibrated on normalized files, and values of {span_text(plain)} do not show "
            'whether this one is: give the same option again, or -N "x: x" to take it as it is'
        )

    def _by_channel(self, function: Callable[[Array], Array], sample: Array) -> Array:
        """Applies a function that expects a picture's channels to be last."""
        if self._picture and self._picture.is_channels_first:
            return np.moveaxis(function(np.moveaxis(sample, 1, -1)), -1, 1)
        return function(sample)

    def _read_sound(self, path: Path) -> Array:
        options = self._media_options
        frames = None
        if self._time_axis is not None:
            channels = read_frames(path, options)
            has_room = channels.shape[1] == math.prod(self._shape) // self._shape[self._time_axis]
            sequence = channels if has_room else channels.mean(axis=1)
            frames = steps_of(sequence, self._shape, self._time_axis, by_rows=True)
        frames = fit_sound(path, self.node, options) if frames is None else frames
        if options.sample_rate is None:
            self._rate.assume(path, self.node.name, self._warn)
        if not options.normalizes and self.node.out_qs[0] == QType(np.int16):
            return self._to_stored(frames * FULL_SCALE)
        found = self._model.known_range(self.node)
        if not options.normalizes and found and not lies_within(found, (-LOUDEST, LOUDEST)):
            raise NNToolError(
                f"{self.node.name} is made for {span_text(found)}, but sounds are read as -1 to 1: "
                'give the training\'s scale with -N, such as -N "x: x" for 16-bit samples'
            )
        self._watch.add(real := normalized_sound(frames, options))
        return self._to_stored(real)

    def _read_image(self, path: Path) -> Array:
        from nntool.samples.images import fit_image  # Pillow is slow to import

        shape = (*self._shape[:-1], 3) if self._is_packed else self._shape
        pixels, picture = fit_image(path, self.node.name, shape, self._media_options, self._warn)
        if self._is_packed:
            return pack_rgb565(pixels).reshape(self._shape)
        if self._media_options.rgb888_rgb565 and picture.channels == 3:
            pixels = unpack_rgb565(pack_rgb565(pixels))
        real = pixels if self._takes_raw_pixels else self._pixel_values(pixels)
        if self._media_options.normalizes and self._stated_pixels is None:
            self._watch.add(real)
        return self._to_stored((np.moveaxis(real, -1, 0) if picture.is_channels_first else real).reshape(shape))

    def _pixel_values(self, pixels: Array) -> Array:
        if self._media_options.normalizes:
            return self._media_options.normalize(pixels)
        if self.node.out_qs[0].dtype.kind == "b":
            raise NNToolError(f"{self.node.name} takes truth values, not an image")
        meaning = self._stated_pixels or self._model.pixels(self.node)
        if meaning is None or len(meaning.ranges) not in (1, pixels.shape[-1]):
            raise self._model.unknown_pixels(self.node)
        return meaning.real(pixels)

    @cached_property
    def _stated_pixels(self) -> Pixels | None:
        """Returns what the options make of pixels, with a warning if the input is quantized for something else."""
        try:
            pixels = self._media_options.pixels()
        except Exception:  # a function that suits this input's pictures need not suit every picture
            return None
        is_open = pixels and not (self._calibrated and fits(self._calibrated, pixels.ends))
        if pixels and is_open and (complaint := self._watch.pixels_complaint(pixels.ends)):
            self._warn("range", complaint)
        return pixels

    def _are_real(self, values: Array) -> bool:
        return values.dtype.kind == "f" or (self.node.out_qs[0].is_float and values.dtype.kind in "iu")

    def _to_stored(self, values: Array) -> Array:
        qtype = self.node.out_qs[0]
        if self._are_real(values):
            with np.errstate(over="ignore"):
                is_finite = np.isfinite(values.astype(np.float32))
            if not is_finite.all():
                index = tuple(np.argwhere(~is_finite)[0].tolist())
                raise NNToolError(f"the value at {index} is {values[index]}, and inputs must be finite float32 numbers")
            return qtype.quantize(values)
        if values.dtype.name != qtype.dtype.name:
            wanted = "numbers" if qtype.is_float else f"{qtype.dtype} as it is, or floats, which are quantized"
            hint = "; if they are pixels, give --pixel-range" if values.dtype == np.uint8 else ""
            raise NNToolError(f"its type is {values.dtype.name}, but {self.node.name} takes {wanted}{hint}")
        return values.astype(qtype.dtype)


def _extremes(values: Array) -> Range:
    return float(values.min()), float(values.max())


def _fills(found: Range, ends: Range) -> bool:
    """Tells whether values lie near a range and span a fair share of it."""
    return lies_within(found, ends, NEAR_RANGE) and fits((max(found[0], ends[0]), min(found[1], ends[1])), ends)
