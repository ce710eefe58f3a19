"""Cuts a recording into what each run takes, for an input that has an audio front end or is streamed."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from nntool.errors import NNToolError
from nntool.graph import Array
from nntool.graph.ops import InputParameters, Sound
from nntool.graph.qtype import Q15
from nntool.samples.arrays import fit_array
from nntool.samples.options import InputOptions, padded
from nntool.samples.pixels import span_text
from nntool.samples.sounds import LOUDEST, read_frames


def read_recording(path: Path, sound: Sound, options: InputOptions) -> Array:
    """Reads a sound file as one channel of 16-bit samples at the front end's rate."""
    if options.sample_rate not in (None, sound.rate):
        raise NNToolError(f"the front end works at {sound.rate:,} Hz, and resamples to that: leave out --sample-rate")
    frames = read_frames(path, replace(options, sample_rate=sound.rate))
    _require_sound(frames)
    return Q15.quantize(frames.mean(axis=1))


def fit_samples(values: Array, node: InputParameters, sound: Sound, options: InputOptions) -> Array:
    """Returns the runs of an array that is one row or column of samples, or that has a row for each clip or run."""
    if values.size == max(values.shape, default=0):
        _require_sound(samples := options.crop(values.ravel()))
        return runs_of(samples, node, sound)
    _require_sound(rows := options.crop(values))
    length = node.out_dims[0].size()
    if not sound.is_stream and rows.ndim and length < rows.shape[-1] < length + sound.hop:
        rows = rows[..., :length]
    return fit_array(rows, node, replace(options, slices=None))


def _require_sound(samples: Array) -> None:
    if not samples.size:
        raise NNToolError("it holds no samples")
    if samples.dtype.kind != "f":
        return
    low, high = float(samples.min()), float(samples.max())
    if not np.isfinite([low, high]).all():
        raise NNToolError("some of its samples are not finite numbers")
    if max(-low, high) > LOUDEST:
        raise NNToolError(
            f"its samples span {span_text((low, high))}, but floats are read as -1 to 1: "
            "divide them by their full scale, or store them as int16, which for a table is -F int16"
        )


def runs_of(samples: Array, node: InputParameters, sound: Sound) -> Array:
    """Returns a clip in the input's shape, or a row for each whole step of a stream. Silence fills up a short sound."""
    length = node.out_dims[0].size()
    samples = padded(samples, [length])
    if sound.is_stream:
        return np.asarray(sliding_window_view(samples, length)[:: sound.advance]).reshape(-1, *node.out_dims[0].shape)
    if len(samples) >= length + sound.hop:
        raise NNToolError(
            f"the sound has {len(samples):,} samples at {sound.rate:,} Hz, but {node.name} takes a clip of {length:,}: "
            f"--slices 0:{length} takes its start. Validation needs clips; "
            "run --keep-state gives a result for each step"
        )
    return samples[:length].reshape(node.out_dims[0].shape)


def steps_of(values: Array, shape: tuple[int, ...], time_axis: int, *, by_rows: bool = False) -> Array | None:
    """Returns the whole steps of a sequence, each in `shape`, or None for an array that is no such sequence.

    Time lies where it does in the input, or else along the rows, as it always does `by_rows`.
    """
    others = [*shape[:time_axis], *shape[time_axis + 1 :]]
    found, rest = ([size for size in sizes if size > 1] for sizes in (values.shape, others))
    place = 0 if by_rows else sum(size > 1 for size in shape[:time_axis])
    for at in (place, 0) if values.ndim <= len(shape) and len(found) == len(rest) + 1 else ():
        if found[:at] + found[at + 1 :] == rest and (count := found[at] // shape[time_axis]):
            sequence = np.moveaxis(values.reshape(found), at, 0)[: count * shape[time_axis]]
            return np.moveaxis(sequence.reshape(count, -1, *others), 1, 1 + time_axis)
    return None
