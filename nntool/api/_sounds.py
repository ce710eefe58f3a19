"""A .wav file as a model's input."""

import wave
from pathlib import Path

import numpy as np

from nntool.errors import NNToolError
from nntool.graph import Array, Parameters


def read_sound(path: Path, node: Parameters) -> Array:
    """Real values from -1 to 1 in the input's shape. Channels are averaged, unless the input has room for all."""
    frames = _read_frames(path)
    dim = node.out_dims[0]
    if len(frames) == dim.size():
        return np.asarray(frames.mean(axis=1)).reshape(dim.shape)
    if frames.shape == tuple(dim.layout_shape):
        return frames.reshape(dim.shape)
    raise NNToolError(
        f"the sound has {len(frames):,} samples, but {node.name} takes {dim.size():,} values ({dim}); "
        "if the model takes features such as a spectrogram, compute them and give a .npy"
    )


def _read_frames(path: Path) -> Array:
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
