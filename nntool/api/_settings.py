"""The settings behind the shell's `set` and `G.settings`. A new one is a row of `SETTINGS`."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from difflib import get_close_matches

from nntool.api._arithmetic import parse_norm_func
from nntool.api._input_options import IMAGE_MODES, MAX_SIDE
from nntool.errors import NNToolError

Value = bool | int | float | str

_BOOLEANS = {"true": True, "1": True, "on": True, "yes": True, "false": False, "0": False, "off": False, "no": False}


@dataclass(frozen=True)
class Setting:
    name: str
    default: Value | None  # None: not set
    parse: Callable[[str], Value]  # raises `NNToolError`, saying what it takes
    description: str

    def checked(self, value: object) -> Value | None:
        """The setting's own type, from that type or from text. "none" and nothing give the default."""
        text = str(value).strip()
        try:
            return self.default if text.lower() in ("", "none") else self.parse(text)
        except NNToolError as error:
            raise NNToolError(f"{self.name}: {error}") from None


def _boolean(text: str) -> bool:
    if text.lower() not in _BOOLEANS:
        raise NNToolError(f"takes true or false, not {text!r}")
    return _BOOLEANS[text.lower()]


def _number(text: str) -> float:
    try:
        if math.isfinite(number := float(text)):
            return number
    except ValueError:
        pass
    raise NNToolError(f"takes a number, such as 127.5, not {text!r}")


def _divisor(text: str) -> float:
    if (number := _number(text)) == 0:
        raise NNToolError("cannot be 0")
    return number


def _function(text: str) -> str:
    parse_norm_func(text)
    return text


def _whole_number(low: int, high: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        try:
            if low <= (number := int(text)) <= high:
                return number
        except ValueError:
            pass
        raise NNToolError(f"takes a whole number from {low:,} to {high:,}, not {text!r}")

    return parse


def _one_of(*choices: str) -> Callable[[str], str]:
    def parse(text: str) -> str:
        if (choice := {each.lower(): each for each in choices}.get(text.lower())) is None:
            raise NNToolError(f"takes one of {', '.join(choices)}, not {text!r}")
        return choice

    return parse


SETTINGS = {
    setting.name: setting
    for setting in (
        Setting("input_norm_func", None, _function, 'Arithmetic on the values of input files, such as "x: x/128-1"'),
        Setting("input_divisor", None, _divisor, "What the values of input files are divided by"),
        Setting("input_offset", None, _number, "What is added to them after that"),
        Setting("image_width", None, _whole_number(1, MAX_SIDE), "The width that images are resized to"),
        Setting("image_height", None, _whole_number(1, MAX_SIDE), "The height that images are resized to"),
        Setting("image_mode", None, _one_of(*IMAGE_MODES), "The Pillow mode that images are converted to"),
        Setting("adjust_image", False, _boolean, "Whether images are resized to fit without a warning"),
    )
}


def checked_settings(settings: Mapping[str, object]) -> dict[str, Value]:
    """Those that differ from their defaults, each in its own type."""
    values = {name: _setting(name).checked(value) for name, value in settings.items()}
    return {name: value for name, value in values.items() if value is not None and value != SETTINGS[name].default}


def _setting(name: str) -> Setting:
    if name not in SETTINGS:
        similar = get_close_matches(str(name), SETTINGS, n=1)
        raise NNToolError(f"unknown setting {name!r}" + (f": did you mean {similar[0]}?" if similar else ""))
    return SETTINGS[name]
