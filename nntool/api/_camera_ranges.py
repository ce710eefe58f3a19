"""The real values that a camera's black and white stand for."""

from collections.abc import Mapping
from typing import NamedTuple

from nntool.api._reading.options import InputOptions
from nntool.api._reading.ranges import USUAL_RANGES, fits, holding_range, likely_pixel_range, real_range, span_text
from nntool.errors import NNToolError
from nntool.graph import QType
from nntool.quantization.origin import Range


class PixelRange(NamedTuple):
    ends: Range
    source: str

    def __str__(self) -> str:
        return f"black and white are {span_text(self.ends)}, {self.source}"


ASSUMED = PixelRange(USUAL_RANGES[0], "by default")
_FROM_CALIBRATION = "from the calibrated range"
GUESSED = "guessed from the input's quantization"


def settings_pixel_range(settings: Mapping[str, object]) -> PixelRange | None:
    options = InputOptions().with_settings(settings)
    return _pixel_range(options, "input_norm_func" if options.norm_func else "input_divisor and input_offset")


def reading_pixel_range(reading: Mapping[str, object]) -> PixelRange | None:
    return _pixel_range(InputOptions().with_reading(reading), "the calibration's normalization")


def _pixel_range(options: InputOptions, source: str) -> PixelRange | None:
    if not options.normalizes:
        return None
    if (ends := options.pixel_ends()) is None:
        raise NNToolError(
            f"a formatter scales and offsets all pixels and channels alike, which {source} does not: "
            "make the rest a layer of the model, or prepare the pixels in the application"
        )
    return PixelRange(ends, f"from {source}")


def calibrated_pixel_range(known: PixelRange, calibrated: Range) -> PixelRange:
    """Samples seldom reach both black and white, so they only choose among the usual ranges."""
    if known != ASSUMED and known.source != _FROM_CALIBRATION and fits(calibrated, known.ends):
        return known
    return PixelRange(holding_range(calibrated) or calibrated, _FROM_CALIBRATION)


def model_pixel_range(qtype: QType, settings: Mapping[str, object]) -> PixelRange:
    """For an input as the model's file has it."""
    if qtype.is_float:
        return settings_pixel_range(settings) or ASSUMED
    ends, is_sure = likely_pixel_range(qtype)
    if is_sure:  # scripts set "x: x" for a formatter's sake, so the settings do not override it
        return PixelRange(ends, "from the input's quantization")
    given = settings_pixel_range(settings)
    if given and (fits(given.ends, real_range(qtype)) or fits(real_range(qtype), given.ends)):
        return given
    return PixelRange(ends, GUESSED)
