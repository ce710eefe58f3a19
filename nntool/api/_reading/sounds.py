"""A sound file as samples."""

import wave
from pathlib import Path

import numpy as np

from nntool.api._reading.options import InputOptions, padded
from nntool.errors import NNToolError
from nntool.graph import Array, Parameters

FULL_SCALE = 2**15  # a normalization sees every sound as 16-bit samples


def read_frames(path: Path, options: InputOptions) -> Array:
    """Real values from -1 to 1, as samples by channels."""
    return options.crop(_read_pcm(path, options) if path.suffix.lower() == ".pcm" else _read_wave(path))


def fit_sound(path: Path, node: Parameters, options: InputOptions) -> Array:
    """Frames in the input's shape. Channels are averaged, unless the input has room for all."""
    frames = read_frames(path, options)
    dim = node.out_dims[0]
    has_room = len(dim.layout_shape) == 2 and dim.layout_shape[1] == frames.shape[1] and len(frames) != dim.size()
    length = dim.layout_shape[0] if has_room else dim.size()
    if len(frames) == length or (options.zero_pad and len(frames) < length):
        return padded(frames if has_room else frames.mean(axis=1), [length]).reshape(dim.shape)
    remedy = "--zero_pad fills it up" if len(frames) < length else f"--slices 0:{length} takes its start"
    raise NNToolError(
        f"the sound has {len(frames):,} samples, but {node.name} takes {dim.size():,} values ({dim}); {remedy}, but "
        "if the model takes features such as a spectrogram, compute them and give a .npy"
    )


def _read_pcm(path: Path, options: InputOptions) -> Array:
    """One channel with no header."""
    dtype, data = np.dtype(options.nptype or np.int16), path.read_bytes()
    if len(data) % dtype.itemsize:
        raise NNToolError(f"its {len(data):,} bytes are no whole number of {dtype} samples: -F sets their type")
    values = np.frombuffer(data, dtype.newbyteorder("<")).astype(np.float64).reshape(-1, 1)
    return values if dtype.kind == "f" else values / 2 ** (8 * dtype.itemsize - 1) - (dtype.kind == "u")


def _read_wave(path: Path) -> Array:
    try:
        with path.open("rb") as file, wave.open(file) as sound:
            channels, width, count = sound.getnchannels(), sound.getsampwidth(), sound.getnframes()
            data = sound.readframes(count)
    except (wave.Error, EOFError, RuntimeError) as error:
        raise NNToolError(
            f"damaged, or not a plain PCM .wav ({str(error) or 'cut short'}): save it as 16-bit PCM"
        ) from None
    if len(data) != count * channels * width:
        raise NNToolError(f"the file is cut short: it should hold {count:,} samples")
    digits = np.frombuffer(data, np.uint8).reshape(count, channels, width)
    fractions = digits @ 256.0 ** np.arange(-width, 0) * 2
    # 8-bit samples are offset by half the range; wider ones are in two's complement.
    return np.asarray(fractions - 1 if width == 1 else fractions - 2 * (fractions >= 1))
