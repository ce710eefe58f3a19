"""Reads the NAME=VALUE fields of a SPEC, by default those of an audio front end."""

import math
import re
from collections.abc import Collection, Iterable, Mapping
from difflib import get_close_matches

from nntool.errors import NNToolError

# Each field, with what the libraries call it.
NAMES = {
    "rate": ("sr", "sample_rate"),
    "window": ("win_length", "frame_length"),
    "hop": ("hop_length", "frame_step"),
    "fft": ("n_fft", "fft_length"),
    "taper": ("window_fn",),
    "periodic": (),
    "center": ("centre",),
    "pad": ("pad_mode",),
    "pad_end": (),
    "clip": (),
    "scale": (),
    "normalize": (),
    "power": (),
    "bands": ("n_mels", "num_mel_bins"),
    "low": ("fmin", "f_min", "lower_edge_hertz"),
    "high": ("fmax", "f_max", "upper_edge_hertz"),
    "mel_scale": (),
    "mel_norm": (),
    "triangles": (),
    "log": (),
    "floor": ("amin",),
    "offset": ("eps",),
    "top_db": (),
    "ref": (),
    "mean": (),
    "deviation": ("std",),
    "coefficients": ("n_mfcc",),
    "dct_norm": (),
    "lifter": (),
}
_HERTZ = {"": 1.0, "hz": 1.0, "k": 1e3, "khz": 1e3}
_QUANTITY = re.compile(r"([-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?) *([a-z]*)")


def one_of(word: str, choices: Collection[str], what: str) -> str:
    """Returns a word that is among the choices, and refuses any other."""
    if word in choices:
        return word
    similar = get_close_matches(word, choices, n=1)
    advice = f"did you mean {similar[0]}?" if similar else f"choose from {', '.join(choices)}"
    raise NNToolError(f"'{word}' is not {what}; {advice}")


class Fields:
    """Fields hands out checked values by name, and notes which were asked for. A default of None makes one required."""

    def __init__(self, items: Iterable[str], names: Mapping[str, tuple[str, ...]] = NAMES) -> None:
        field_of = {spelling: name for name, others in names.items() for spelling in (name, *others)}
        self._texts: dict[str, str] = {}
        self._asked: set[str] = set()
        for item in items:
            spelling, _, text = (part.strip() for part in item.partition("="))
            if not text or "=" in text:
                raise NNToolError(f"'{item}' is not one NAME=VALUE; commas separate the fields")
            spelling = spelling.replace("-", "_")
            known = field_of if get_close_matches(spelling, field_of) else names
            name = field_of[one_of(spelling, known, "a field")]
            if name in self._texts:
                raise NNToolError(f"{name} is given twice, as {self._texts[name]} and as {text}")
            self._texts[name] = text

    def __contains__(self, name: str) -> bool:
        return name in self._texts

    def text(self, name: str) -> str | None:
        self._asked.add(name)
        return self._texts.get(name)

    def unasked(self) -> list[str]:
        return [name for name in self._texts if name not in self._asked]

    def choice(self, name: str, default: str, choices: Collection[str]) -> str:
        return one_of(self.text(name) or default, choices, f"a value of {name}")

    def flag(self, name: str, default: bool) -> bool:
        return self.choice(name, str(default).lower(), ("true", "false")) == "true"

    def number(
        self, name: str, default: float | None, low: float, high: float, units: dict[str, float] | None = None
    ) -> float:
        text, units = self.text(name), units or {"": 1}
        if text is None:
            if default is None:
                raise NNToolError(f"{name} must be stated")
            if not low <= default <= high:
                raise NNToolError(
                    f"{name} must be stated, since its default of {default:g} is not from {low:g} to {high:g}"
                )
            return default
        if not (match := _QUANTITY.fullmatch(text)) or match[2] not in units:
            endings = f", bare or in {' or '.join(filter(None, units))}" if len(units) > 1 else ""
            raise NNToolError(f"{name}={text} is not a number{endings}")
        value = float(match[1]) * units[match[2]]
        if not low <= value <= high:
            raise NNToolError(f"{name}={text} is out of range: {value:g} is not from {low:g} to {high:g}")
        return value

    def whole(self, name: str, default: int | None, low: int, high: int, units: dict[str, float] | None = None) -> int:
        value = self.number(name, default, low, high, units)
        if abs(value - round(value)) > 1e-6:
            below = math.floor(value)
            raise NNToolError(f"{name}={self.text(name)} makes {value:g}; state a whole number, such as {below}")
        return round(value)

    def rate(self) -> int:
        return self.whole("rate", None, 100, 384_000, _HERTZ)

    def frequency(self, name: str, default: float) -> float:
        """Returns a frequency of at most half the rate."""
        return self.number(name, default, 0, self.rate() / 2, _HERTZ)

    def samples(self, name: str, default: int | None, low: int, high: int) -> int:
        """Returns a length that is given in samples, ms or s."""
        return self.whole(name, default, low, high, {"": 1, "ms": self.rate() / 1000, "s": self.rate()})
