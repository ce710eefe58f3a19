"""Draws a sound's waveform, and the features that a front end made of it."""

import base64
import io
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from PIL import Image, ImageColor

from nntool.graph import Array
from nntool.graph.ops import Sound

COLOURS = ("#fff6e0", "#fedfa6", "#fdbb74", "#f68d4f", "#c9452a", "#921a1c", "#2b0a10")  # from low to high
MOST_COLUMNS = 4096
FULL_SCALE = 1 << 15
_WAVEFORM_COLUMNS = 1200


@dataclass(frozen=True, kw_only=True)
class Features:
    """Features holds the 16-bit `samples` of an input, and the real `values` made of them, as [frames, features]."""

    input_name: str
    sound: Sound
    samples: Array
    values: Array

    @property
    def seconds(self) -> float:
        return len(self.samples) / self.sound.rate

    @property
    def peak(self) -> int:
        return int(np.abs(self.samples.astype(np.int32)).max())

    @property
    def frames_per_column(self) -> int:
        return -(-len(self.values) // MOST_COLUMNS)

    @property
    def covered(self) -> float:
        """Returns the share of the sound's width that the frames take, at a hop each."""
        return min(len(self.values) * self.sound.hop / len(self.samples), 1)

    @cached_property
    def limits(self) -> tuple[float, float]:
        """Returns the values of the first colour and the last."""
        finite = self.values[np.isfinite(self.values)]
        return (float(finite.min()), float(finite.max())) if finite.size else (0, 0)

    def picture(self) -> str:
        """Returns a PNG as a data URL, with time across and the first feature at the bottom."""
        columns = np.fmax.reduceat(self.values, range(0, len(self.values), self.frames_per_column))
        low, high = self.limits
        levels = np.nan_to_num((columns - low) / ((high - low) or 1)).clip(0, 1)
        image = Image.fromarray(np.round(255 * levels.T[::-1]).astype(np.uint8))
        stops, channels = np.linspace(0, 255, len(COLOURS)), np.transpose([*map(ImageColor.getrgb, COLOURS)])
        palette = np.stack([np.interp(range(256), stops, channel) for channel in channels], axis=1)
        image.putpalette(palette.round().astype(np.uint8).tobytes())
        image.save(file := io.BytesIO(), "PNG")
        return f"data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}"

    def waveform(self) -> str:
        """Returns the points of the sound's outline: the sample's number, and its value in percent of the peak."""
        starts = np.arange(0, len(self.samples), -(-len(self.samples) // _WAVEFORM_COLUMNS))
        highs, lows = (extreme.reduceat(self.samples, starts) for extreme in (np.maximum, np.minimum))
        heights = np.concatenate([highs, lows[::-1]]) * (100 / (self.peak or 1))
        return " ".join(f"{x},{y:.0f}" for x, y in zip([*starts, *starts[::-1]], heights, strict=True))
