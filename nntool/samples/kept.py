"""Records how a calibration's samples were read, so that later commands read theirs alike."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from nntool.errors import NNToolError
from nntool.graph import Array
from nntool.quantization.origin import Options
from nntool.samples.options import InputOptions
from nntool.samples.sounds import FULL_SCALE, CommonRate, sound_options
from nntool.samples.sources import IMAGE_SUFFIXES, SOUND_SUFFIXES, naming

_TYPES = {
    "norm_func": str,
    "divisor": float,
    "offset": float,
    "shift": int,
    "mode": str,
    "sample_rate": int,
    "black": float,
    "white": float,
    "is_function_lost": bool,
}
_VALUE_OPTIONS = ("norm_func", "divisor", "offset", "shift")


class KeptReading:
    """A KeptReading follows a calibration's files. Images and sounds still go by the `earlier` one's options."""

    def __init__(
        self, options: InputOptions, settings: Mapping[str, Any], earlier: Mapping[str, Any], *, finds_rate: bool = True
    ) -> None:
        self._finds_rate = finds_rate  # a front end has its own
        self._given, self._settings, self._earlier = options, settings, earlier
        self._used = options
        self._rate = CommonRate()
        self._has_sounds = False

    def options_for(self, paths: Iterable[Path]) -> InputOptions:
        """Notes some of the files, and returns the options to read them with."""
        files = {path: path.suffix.lower() for path in paths}
        if not files:
            return self._given
        options = self._given.with_settings(self._settings)
        if set(files.values()) <= {*IMAGE_SUFFIXES, *SOUND_SUFFIXES}:
            options = with_reading(options, self._earlier)
        for path in (path for path, suffix in files.items() if suffix in SOUND_SUFFIXES):
            self._has_sounds = True
            if options.sample_rate is None and self._finds_rate:
                with naming(str(path)):
                    self._rate.add(path)
        self._used = replace(options, sample_rate=options.sample_rate or self._rate.rate)
        # Arrays made in Python may come with the files, and settings are not for those.
        are_settings = options == self._given.with_settings(self._settings)
        return replace(self._given, sample_rate=self._used.sample_rate) if are_settings else self._used

    def reading(self) -> Options:
        """Returns the options that gave the files' values their meaning, as a calibration stores them."""
        options = sound_options(self._used) if self._has_sounds else self._used
        found: dict[str, Any] = {name: getattr(options, name) for name in (*_VALUE_OPTIONS, "mode", "sample_rate")}
        if options.pixel_range is not None:
            found["black"], found["white"] = options.pixel_range
        if callable(options.norm_func):
            formula = self._formula(options)
            found |= dict.fromkeys(_VALUE_OPTIONS) | ({"norm_func": formula} if formula else {"is_function_lost": True})
        return {name: _TYPES[name](value) for name, value in found.items() if value is not None}

    def _formula(self, options: InputOptions) -> str | None:
        """Spells a Python function as text, if it is a straight line for each channel."""
        with suppress(Exception):  # a user's function need not take a picture
            if not self._has_sounds:
                pixels = options.pixels()
                return pixels and pixels.formula()
            sound = np.random.default_rng(0).uniform(-FULL_SCALE, FULL_SCALE, (1, 256))
            gain, offset = np.polyfit(sound[0], options.normalize(sound)[0], 1)
            if all(np.allclose(options.normalize(x), x * gain + offset, 0, abs(gain)) for x in (sound, sound / 9)):
                return f"x: x * {gain:.12g} + {offset:.12g}"
        return None


def with_reading(options: InputOptions, reading: Mapping[str, Any]) -> InputOptions:
    """Fills in what the options leave open with what a calibration kept."""
    for name, value in reading.items():
        if type(value) not in (_TYPES.get(name), int if _TYPES.get(name) is float else None):
            raise NNToolError(f"the calibration's input option {name!r} is damaged: calibrate again")
    found: dict[str, Any] = {name: getattr(options, name) or reading.get(name) for name in ("mode", "sample_rate")}
    if not options.says_values:
        found |= {name: reading.get(name) for name in _VALUE_OPTIONS}
        if {"offset", "shift"} & reading.keys():  # a kept divisor is never left open, not even for sounds
            found["divisor"] = reading.get("divisor", 1.0)
        if {"black", "white"} <= reading.keys():
            found["pixel_range"] = reading["black"], reading["white"]
        if reading.get("is_function_lost"):
            found["norm_func"] = _lost_function
    return replace(options, **found)


def _lost_function(_: Array) -> Array:
    raise NNToolError(
        "the model was calibrated with a Python norm_func that cannot be stored: "
        "give it again as norm_func, or as text with -N"
    )
