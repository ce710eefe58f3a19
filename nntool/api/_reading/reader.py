"""Turns users' arrays and files into the stored values that one input takes."""

import os
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np

from nntool.api._camera import formatter_of
from nntool.api._core import Core
from nntool.api._reading.arrays import channels_last, fit_array, fit_raw, map_array, raw_channels_last
from nntool.api._reading.files import RAW_SUFFIXES, SOUND_SUFFIXES
from nntool.api._reading.options import InputOptions, from_pixels
from nntool.api._reading.ranges import (
    USUAL_RANGES,
    RangeWatch,
    calibrated_range,
    first_quantization,
    fits,
    holding_range,
    likely_pixel_range,
    real_range,
    span_text,
)
from nntool.api._reading.sounds import FULL_SCALE, fit_sound
from nntool.api._reading.sources import Source, file_suffix, is_path, label_of, naming, warn_once
from nntool.errors import NNToolError
from nntool.graph import Array, NNGraph
from nntool.graph.ops import InputParameters
from nntool.graph.ops.camera import pack_rgb565, unpack_rgb565
from nntool.quantization.origin import Range


class Reader:
    """Reads for one input, and makes each kind of remark once."""

    def __init__(self, G: NNGraph, node: InputParameters, options: InputOptions) -> None:
        self.node = node
        self._shape = tuple(node.out_dims[0].shape)
        self._watch = RangeWatch(node.name, first_quantization(G, node))
        settings = G.settings if isinstance(G, Core) else {}
        self._is_channels_first = isinstance(G, Core) and node.name in G._channels_first
        self._warn = warn_once({"size"} if settings.get("adjust_image") else set())
        # The settings describe files: an array made in Python may have been normalized already.
        self._array_options, self._options = options, options.with_settings(settings)
        # Images and sounds are read as the calibration's were. An array may hold either those values or raw ones.
        origin = G._origin if isinstance(G, Core) else None
        self._media_options = self._options.with_reading(origin.calibration.reading if origin else {})
        if node.is_state:
            self._array_options = self._options = self._media_options = InputOptions()
        formatter = formatter_of(G, node)
        self._is_packed = bool(formatter and formatter.is_packed)
        self._calibrated = None if formatter else calibrated_range(G, node)
        if formatter:
            if options.normalizes or options.pixel_range is not None:
                self._warn("raw", f"{node.name} takes raw pixels, so the files are not normalized")
            self._array_options, self._options = options.without_normalization(), self._options.without_normalization()
            self._media_options = self._media_options.without_normalization()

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
            is_unsaid = self._media_options.normalizes and not self._options.normalizes
            if is_unsaid and is_path(source) and (values.dtype.kind == "f" or self.node.out_qs[0].is_float):
                self._warn(
                    "reading",
                    f"{self.node.name} was calibrated on normalized files, but {label_of(source)} is taken as it is:"
                    ' give the same option again, or -N "x: x" if that is right',
                )
            return self._to_stored(self._to_real(values, self._options if is_path(source) else self._array_options))

    def judge_range(self) -> None:
        """Warn if the samples so far clearly miss the range that the input is quantized for."""
        if complaint := self._watch.complaint():
            self._warn("range", complaint)

    def _mapped(self, source: Source) -> Array | None:
        """None for an image or a sound."""
        if not isinstance(source, str | os.PathLike):
            return self._fit(np.asarray(source), self._array_options)
        suffix = file_suffix(path := Path(source))
        if suffix in RAW_SUFFIXES:
            is_pairs = self._is_packed and self._options.nptype is not None  # whether called uint8 or uint16
            raw = fit_raw(path, self.node, replace(self._options, nptype="uint8") if is_pairs else self._options)
            is_moved = self._is_channels_first and not self._options.transpose
            return raw_channels_last(raw, self._shape) if is_moved else raw
        return self._fit(map_array(path), self._options) if suffix == ".npy" else None

    def _fit(self, values: Array, options: InputOptions) -> Array:
        if self._is_packed and values.dtype == np.dtype("<u2"):
            values = values[..., None].view(np.uint8)
        if self._is_channels_first and not options.transpose:
            values = channels_last(values, self._shape)
        return fit_array(values, self.node, options)

    def _to_real(self, values: Array, options: InputOptions) -> Array:
        if options.normalizes:
            samples = values.reshape(-1, *self._shape)
            values = np.stack([options.normalize(sample) for sample in samples]).reshape(values.shape)
        elif options.pixel_range is not None and values.dtype == np.uint8:
            values = from_pixels(values, options.pixel_range)
        if values.dtype.kind == "f" or (self.node.out_qs[0].is_float and values.dtype.kind in "iu"):
            self._watch.add(values)
        return values

    def _read_sound(self, path: Path) -> Array:
        real = fit_sound(path, self.node, self._media_options)
        if self._media_options.normalizes:
            real = self._media_options.normalize(real * FULL_SCALE)
        # Quiet is no fault in a sound, so its scale is judged and not its samples.
        scale = np.linspace(-1, 1, 101)
        self._watch.add(real if self._media_options.normalizes else scale)
        return self._to_stored(real)

    def _read_image(self, path: Path) -> Array:
        from nntool.api._reading.images import fit_image  # Pillow is slow to import

        shape = (*self._shape[:-1], 3) if self._is_packed else self._shape
        pixels, picture = fit_image(path, self.node.name, shape, self._media_options, self._warn)
        if self._is_packed:
            return pack_rgb565(pixels).reshape(self._shape)
        if self._media_options.rgb888_rgb565 and picture.channels == 3:
            pixels = unpack_rgb565(pack_rgb565(pixels))
        real = (
            self._media_options.normalize(pixels)
            if self._media_options.normalizes
            else from_pixels(pixels, self._pixel_range)
        )
        if self._media_options.normalizes and self._normalized_ends is None:
            self._watch.add(real)
        return self._to_stored((np.moveaxis(real, -1, 0) if picture.is_channels_first else real).reshape(shape))

    @cached_property
    def _normalized_ends(self) -> Range | None:
        try:
            ends = self._media_options.pixel_ends()
        except NNToolError:  # it suits this input's pictures, but not every picture
            return None
        return ends and self._judged(ends)

    @cached_property
    def _pixel_range(self) -> Range:
        """A quantized input's range is that of the images it was calibrated on."""
        qtype = self._watch.qtype
        if self._media_options.pixel_range is not None:
            black, white = self._media_options.pixel_range
            return self._judged((black, white))
        if qtype.is_float:
            ends, is_sure, state = USUAL_RANGES[0], False, "float"
        elif qtype.dtype.kind == "b":
            raise NNToolError(f"{self.node.name} takes truth values, not an image")
        else:
            (ends, is_sure), state = likely_pixel_range(qtype), f"quantized for {span_text(real_range(qtype))}"
            if self._calibrated and (usual := holding_range(self._calibrated)):
                return usual
        if not is_sure:
            self._warn(
                "pixels",
                f"{self.node.name} is {state}, so pixels are taken as {span_text(ends)}; "
                "--pixel-range sets another range",
            )
        return ends

    def _judged(self, ends: Range) -> Range:
        if not (self._calibrated and fits(self._calibrated, ends)) and (
            complaint := self._watch.pixels_complaint(ends)
        ):
            self._warn("range", complaint)
        return ends

    def _to_stored(self, values: Array) -> Array:
        qtype = self.node.out_qs[0]
        if values.dtype.kind == "f" or (qtype.is_float and values.dtype.kind in "iu"):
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
