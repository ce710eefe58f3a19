"""Holds the input options, which say how files become a model's input values."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Literal, TypedDict, get_args

import numpy as np

from nntool.errors import NNToolError
from nntool.graph import Array
from nntool.keywords import check_choice, did_you_mean
from nntool.samples.norm_func import parse_norm_func
from nntool.samples.pixels import Pixels, fitted_pixels

MAX_SIDE = 8192
MAX_SHIFT = 31
SAMPLE_RATES = range(1, 768_001)
ImageMode = Literal["1", "L", "P", "RGB", "RGBA", "CMYK", "YCbCr", "LAB", "HSV", "I", "F"]
RawType = Literal["uint8", "int8", "uint16", "int16", "uint32", "int32", "int64", "float16", "float32", "float64"]
IMAGE_MODES: tuple[str, ...] = get_args(ImageMode)
RAW_TYPES: tuple[str, ...] = get_args(RawType)

_SIZE_SETTINGS = {"width": "image_width", "height": "image_height", "mode": "image_mode"}
_VALUE_SETTINGS = {"norm_func": "input_norm_func", "divisor": "input_divisor", "offset": "input_offset"}


class InputKeywords(TypedDict, total=False):
    """InputKeywords are the fields of `InputOptions` for a type checker. docs/inputs.md has the meanings."""

    height: int | None
    width: int | None
    transpose: bool
    divisor: float | None
    offset: float | None
    shift: int | None
    mode: ImageMode | None
    nptype: RawType | type[np.number[Any]] | np.dtype[Any] | None
    norm_func: str | Callable[[Array], Array] | None
    rgb888_rgb565: bool
    zero_pad: bool
    slices: str | None
    pixel_range: Sequence[float] | None
    sample_rate: int | None


@dataclass(frozen=True, kw_only=True)
class InputOptions:
    """InputOptions say how files are read, and None stands for not given. docs/inputs.md has the meanings."""

    height: int | None = None
    width: int | None = None
    transpose: bool = False
    divisor: float | None = None
    offset: float | None = None
    shift: int | None = None
    mode: str | None = None
    nptype: str | None = None
    norm_func: str | Callable[[Array], Array] | None = None
    rgb888_rgb565: bool = False
    zero_pad: bool = False
    slices: str | None = None
    pixel_range: Sequence[float] | None = None
    sample_rate: int | None = None

    def __post_init__(self) -> None:
        for name, side in (("height", self.height), ("width", self.width)):
            if side is not None and side not in range(1, MAX_SIDE + 1):
                raise NNToolError(f"an image's {name} must be from 1 to {MAX_SIDE}, not {side!r}")
        if self.divisor == 0 or not all(math.isfinite(term or 0) for term in (self.divisor, self.offset)):
            raise NNToolError("the input divisor and offset must be finite, and the divisor must not be 0")
        if abs(self.shift or 0) > MAX_SHIFT:
            raise NNToolError(f"the shift must be from -{MAX_SHIFT} to {MAX_SHIFT} bits, not {self.shift}")
        if self.sample_rate is not None and self.sample_rate not in SAMPLE_RATES:
            raise NNToolError(f"the sample rate must be from 1 to {SAMPLE_RATES[-1]:,} Hz, not {self.sample_rate!r}")
        if self.mode is not None:
            check_choice("image mode", self.mode, IMAGE_MODES)
        if self.nptype is not None and self.nptype not in (*RAW_TYPES, *map(np.dtype, RAW_TYPES)):
            advice = f"choose from {', '.join(RAW_TYPES)}{did_you_mean(self.nptype, RAW_TYPES)}"
            raise NNToolError(f"unknown type {self.nptype!r} for raw files: {advice}")
        if isinstance(self.norm_func, str):
            parse_norm_func(self.norm_func)
        self.index()
        self._check_pixel_range()

    def _check_pixel_range(self) -> None:
        ends = self.pixel_range
        if ends is None:
            return
        if len(ends) != 2 or ends[0] == ends[1] or not all(map(math.isfinite, ends)):
            raise NNToolError(f"the pixel range must be two different numbers, black and white, not {tuple(ends)}")
        if self.normalizes:
            raise NNToolError("--pixel-range and -N, -D, -O or -B each say what a pixel means: give only one")

    @classmethod
    def from_keywords(cls, keywords: Mapping[str, Any]) -> "InputOptions":
        """Returns the options that Python's keywords give, and refuses an unknown one."""
        for name in keywords:
            check_choice("option", name, [field.name for field in fields(cls)])
        return cls(**keywords)

    @property
    def normalizes(self) -> bool:
        """Tells whether they give arithmetic to apply to a file's values."""
        return any(value is not None for value in (self.norm_func, self.divisor, self.offset, self.shift))

    @property
    def says_values(self) -> bool:
        """Tells whether they say what a file's values mean."""
        return self.normalizes or self.pixel_range is not None

    def with_settings(self, settings: Mapping[str, Any]) -> "InputOptions":
        """Returns these options, with a graph's settings for those that were not given."""
        names = dict(_SIZE_SETTINGS)
        if self.pixel_range is None:
            names |= _VALUE_SETTINGS
        if self.divisor is not None or self.offset is not None:
            del names["norm_func"]  # it would override what the command asks for
        found = {field: settings.get(name) for field, name in names.items() if getattr(self, field) is None}
        return replace(self, **{field: value for field, value in found.items() if value not in (None, "")})

    def without_normalization(self) -> "InputOptions":
        return replace(self, norm_func=None, divisor=None, offset=None, shift=None, pixel_range=None)

    def normalize(self, values: Array) -> Array:
        """Shifts values, and then applies the function, or else the divisor and the offset."""
        if values.dtype.kind not in "fiub":
            raise NNToolError(f"its type is {values.dtype.name}, and only numbers can be normalized")
        real = values.astype(np.float64)
        if self.shift:
            real = real * 2.0**self.shift if self.shift > 0 else np.floor(real * 2.0**self.shift)
        if self.norm_func is None:
            return np.asarray(real / (self.divisor or 1) + (self.offset or 0))
        function = parse_norm_func(self.norm_func) if isinstance(self.norm_func, str) else self.norm_func
        return np.asarray(function(real), np.float64)

    def pixels(self) -> Pixels | None:
        """Returns what the options make of pixels: None if they say nothing, or it is no straight line by channel."""
        if self.pixel_range is not None:
            return Pixels(((float(self.pixel_range[0]), float(self.pixel_range[1])),))
        return fitted_pixels(self.normalize) if self.normalizes else None

    def index(self) -> tuple[slice, ...]:
        """Returns `slices` as NumPy takes it."""
        if self.slices is None:
            return ()
        try:
            parts = [[int(end) if end.strip() else None for end in part.split(":")] for part in self.slices.split(",")]
        except ValueError:
            parts = [[]]
        if any(len(part) not in (2, 3) or part[2:] == [0] for part in parts):
            raise NNToolError(
                f"cannot read the slices {self.slices!r}: write START:END for each axis, as in 0:96,8:104"
            )
        return tuple(slice(*part) for part in parts)

    def crop(self, values: Array) -> Array:
        """Returns the part of an array that `slices` selects."""
        index = self.index()
        if len(index) > values.ndim or (index and not values[index].size):
            raise NNToolError(f"the slices {self.slices!r} select nothing from the shape {values.shape}")
        return values[index] if index else values


def padded(values: Array, shape: Sequence[int]) -> Array:
    """Adds zeros after the end of each leading axis that is shorter than in `shape`."""
    missing = [max(wanted - size, 0) for size, wanted in zip(values.shape, shape, strict=False)]
    return np.pad(values, [(0, count) for count in missing] + [(0, 0)] * (values.ndim - len(missing)))
