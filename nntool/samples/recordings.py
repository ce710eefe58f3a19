"""Cuts a recording into what each run takes, for an input that has an audio front end or is streamed."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from nntool.errors import NNToolError
from nntool.graph import Array
from nntool.graph.ops import InputParameters, Sound
from nntool.graph.qtype import Q15
from nntool.samples.options import InputOptions, padded
from nntool.samples.sounds import read_frames


def read_recording(path: Path, sound: Sound, options: InputOptions) -> Array:
    """Reads a sound file as one channel of 16-bit samples at the front end's rate."""
    if options.sample_rate not in (None, sound.rate):
        raise NNToolError(f"the front end works at {sound.rate:,} Hz, and resamples to that: leave out --sample-rate")
    return Q15.quantize(read_frames(path, replace(options, sample_rate=sound.rate)).mean(axis=1))


def runs_of(samples: Array, node: InputParameters, sound: Sound) -> Array:
    """Returns a clip in the input's shape, or a row for each whole step of a stream. Silence fills up a short sound."""
    length = node.out_dims[0].size()
    samples = padded(samples, [length])
    if sound.is_stream:
        return np.asarray(sliding_window_view(samples, length)[:: sound.advance]).reshape(-1, *node.out_dims[0].shape)
    if len(samples) >= length + sound.hop:
        raise NNToolError(
            f"the sound has {len(samples):,} samples at {sound.rate:,} Hz, but {node.name} takes a clip of {length:,}: "
            f"--slices 0:{length} takes its start, and run --keep-state gives a result for each step"
        )
    return samples[:length].reshape(node.out_dims[0].shape)


def steps_of(values: Array, shape: tuple[int, ...], time_axis: int) -> Array | None:
    """Returns the whole steps of a sequence, each in `shape`, or None for an array that is no such sequence.

    Time lies where it does in the input, or else along the rows.
    """
    others = [*shape[:time_axis], *shape[time_axis + 1 :]]
    found, rest = ([size for size in sizes if size > 1] for sizes in (values.shape, others))
    place = sum(size > 1 for size in shape[:time_axis])
    for at in (place, 0) if values.ndim <= len(shape) and len(found) == len(rest) + 1 else ():
        if found[:at] + found[at + 1 :] == rest and (count := found[at] // shape[time_axis]):
            sequence = np.moveaxis(values.reshape(found), at, 0)[: count * shape[time_axis]]
            return np.moveaxis(sequence.reshape(count, -1, *others), 1, 1 + time_axis)
    return None
