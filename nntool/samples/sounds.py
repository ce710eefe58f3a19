"""Reads a sound file as samples. The libraries are imported when they are needed, since most runs read no sound."""

import io
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from nntool.errors import NNToolError
from nntool.graph import Array, Parameters
from nntool.samples.options import SAMPLE_RATES, InputOptions, padded
from nntool.samples.sources import Warn

FULL_SCALE = 2**15  # a normalization sees every sound as 16-bit samples
LOUDEST = 4  # the most that sounds from -1 to 1 are expected to reach
MAX_SAMPLES = 2**27  # of all channels, before and after resampling
_UNKNOWN_LENGTH = 0x7FFF0000  # a program that writes to a pipe states at least so many bytes
_NO_LENGTH = b"data\0\0\0\0"  # or none at all, which libsndfile would take at its word
_HEADER_BYTES = 128


class CommonRate:
    """A CommonRate takes the model's rate from the sounds themselves, as long as they all have the same."""

    def __init__(self) -> None:
        self.rate: int | None = None
        self._first: Path | None = None

    def add(self, path: Path) -> None:
        """Takes note of a file's rate, and refuses one that differs from the first."""
        if (rate := file_rate(path)) is None:
            return
        if self.rate is None:
            self.rate, self._first = rate, path
        elif rate != self.rate:
            raise NNToolError(
                f"it is at {rate:,} Hz, but {self._first} is at {self.rate:,} Hz: "
                "give the model's rate with --sample-rate, and sounds are resampled to it"
            )

    def assume(self, path: Path, name: str, warn: Warn) -> None:
        """Takes a file's rate as that of the input `name`, with a warning."""
        self.add(path)
        if self.rate:
            warn(
                "rate",
                f"{path} is at {self.rate:,} Hz, which is taken as the rate of {name}; "
                "--sample-rate resamples it to another",
            )


def file_rate(path: Path) -> int | None:
    """Returns a sound's samples per second, or None if it has no header."""
    if path.suffix.lower() == ".pcm":
        return None
    with _opened(path) as sound:
        return int(sound.samplerate)


def read_frames(path: Path, options: InputOptions) -> Array:
    """Reads real values from -1 to 1 at the options' rate, as samples by channels."""
    return options.crop(_read_pcm(path, options) if path.suffix.lower() == ".pcm" else _read_sound(path, options))


def normalized_sound(frames: Array, options: InputOptions) -> Array:
    """Applies the options' normalization, which sees the frames as 16-bit samples."""
    return sound_options(options).normalize(frames * FULL_SCALE) if options.normalizes else frames


def sound_options(options: InputOptions) -> InputOptions:
    """Fills in the divisor that gives -1 to 1, so that an offset or a shift alone keeps a sound's units."""
    is_open = options.normalizes and options.norm_func is None and options.divisor is None
    return replace(options, divisor=FULL_SCALE) if is_open else options


def fit_sound(path: Path, node: Parameters, options: InputOptions) -> Array:
    """Reads frames in an input's shape. Channels are averaged, unless the input has room for all."""
    frames = read_frames(path, options)
    dim, channels = node.out_dims[0], frames.shape[1]
    has_room = len(dim.layout_shape) == 2 and channels in dim.layout_shape and len(frames) != dim.size()
    length = dim.size() // channels if has_room else dim.size()
    rate = file_rate(path)
    if options.sample_rate not in (None, rate) and rate and abs(len(frames) - length) == 1:  # resampling rounds
        frames = padded(frames[:length], [length])
    if len(frames) == length or (options.zero_pad and len(frames) < length):
        frames = padded(frames if has_room else frames.mean(axis=1), [length])
        return (frames.T if has_room and dim.layout_shape[1] != channels else frames).reshape(dim.shape)
    remedy = "--zero_pad fills it up" if len(frames) < length else f"--slices 0:{length} takes its start"
    if rate and options.sample_rate is None:
        remedy = f"give the model's rate with --sample-rate, and if the length still differs, {remedy}"
    pace = f" at {options.sample_rate or rate:,} Hz" if rate else ""
    raise NNToolError(
        f"the sound has {len(frames):,} samples{pace}, but {node.name} takes {dim.size():,} values ({dim}): {remedy}. "
        "If the model takes features such as a spectrogram, name its front end with --audio"
    )


def _read_pcm(path: Path, options: InputOptions) -> Array:
    """Reads one channel with no header."""
    dtype, data = np.dtype(options.nptype or np.int16), path.read_bytes()
    if len(data) % dtype.itemsize:
        raise NNToolError(f"its {len(data):,} bytes are no whole number of {dtype} samples: -F sets their type")
    values = np.frombuffer(data, dtype.newbyteorder("<")).astype(np.float64).reshape(-1, 1)
    return values if dtype.kind == "f" else values / 2 ** (8 * dtype.itemsize - 1) - (dtype.kind == "u")


def _read_sound(path: Path, options: InputOptions) -> Array:
    with _opened(path) as sound:
        rate, wanted = sound.samplerate, options.sample_rate or sound.samplerate
        if (count := sound.frames * sound.channels * max(wanted, rate) // rate) > MAX_SAMPLES:
            raise NNToolError(f"it holds {count:,} samples, and the limit is {MAX_SAMPLES:,}: cut it into clips")
        frames = np.asarray(sound.read(always_2d=True))
    if wanted == rate:
        return frames
    import soxr

    return np.asarray(soxr.resample(frames, rate, wanted))


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    import soundfile

    try:
        with path.open("rb") as file:
            is_unfinished = _NO_LENGTH in file.read(_HEADER_BYTES)
        content = (
            io.BytesIO(path.read_bytes().replace(_NO_LENGTH, b"data\xff\xff\xff\xff", 1)) if is_unfinished else None
        )
        name = str(path) if sys.platform == "win32" else os.fsencode(path)  # the form that can spell any name there
        with soundfile.SoundFile(content or name) as sound:
            # libsndfile reads as much as there is, and only logs that the header promised more.
            stated = re.search(r"^data : (\d+) \(should be \d+\)", sound.extra_info, re.MULTILINE)
            if stated and int(stated[1]) < _UNKNOWN_LENGTH:
                raise NNToolError(f"the file is cut short: it should hold {int(stated[1]):,} bytes of samples")
            if not sound.frames:
                raise NNToolError("the file is cut short: it holds no samples")
            if sound.samplerate not in SAMPLE_RATES:
                raise NNToolError(f"its rate is {sound.samplerate:,} Hz, and the limit is {SAMPLE_RATES[-1]:,}")
            yield sound
    except soundfile.LibsndfileError as error:
        raise NNToolError(f"damaged, or not a sound ({error.error_string.rstrip('.')})") from None
