"""Follows the rows that a transform reads back through moves and windows, to the signal of which they are frames."""

import math
from dataclasses import dataclass

import numpy as np

from nntool.graph import Array, NNGraph, Tensor
from nntool.graph.spectra.operands import constant_factor, is_unclamped, moved, operands_of, shape_of


@dataclass(frozen=True)
class Framing:
    """A Framing cuts each of the `signals` in a tensor into `frames`. What lies outside a signal counts as zero."""

    source: Tensor
    signals: int
    frames: int
    start: int  # of the first frame; negative if there is padding
    hop: int
    length: int


def trace_frames(G: NNGraph, tensor: Tensor, rows: Array) -> tuple[Framing, Array] | None:
    """Returns the earliest framing that gives these rows of a tensor, and the matrix that takes a frame to a row.

    `rows` count the tensor's elements from 1, and 0 stands for padding. The matrix is given by its diagonal, which has
    zeros at its end where the rows are longer than the frames.
    """
    found, gains = None, (rows > 0).astype(np.float64)
    places = {tensor: rows}  # for each tensor, which of its elements each entry is, or 0
    while places:
        if len(places) == 1:
            found = _regular(*next(iter(places.items())), gains) or found
        latest = max(places, key=lambda tensor: tensor[0].step_idx)
        (node, output), own = latest, places.pop(latest)
        tensors, constants = operands_of(G, node)
        labels, first = {}, 0
        for index in (index for index in range(len(tensors)) if index not in constants):
            size = node.in_dims[index].size()
            labels[index], first = (
                np.arange(first + 1, first + size + 1).reshape(node.in_dims[index].shape),
                first + size,
            )
        if labels and (factor := constant_factor(node, constants)) is not None and is_unclamped(node):
            gains = gains * np.append(1, np.broadcast_to(factor, shape_of(latest)))[own]
            result = np.broadcast_to(next(iter(labels.values())), shape_of(latest))
        elif labels and (results := moved(node, labels, constants)):
            result = results[output]
        else:
            break
        own = np.append(0, result)[own]
        for index, numbers in labels.items():
            part = np.where((own >= numbers.flat[0]) & (own <= numbers.flat[-1]), own - numbers.flat[0] + 1, 0)
            if part.any():
                places[tensors[index]] = places.get(tensors[index], 0) + part
    return found


def _regular(source: Tensor, places: Array, gains: Array) -> tuple[Framing, Array] | None:
    """Tries each of the tensor's leading axes as the last that counts signals."""
    shape, is_sample = shape_of(source), places > 0
    length = int(np.flatnonzero(is_sample.any(axis=0)).max(initial=-1)) + 1
    window = gains[is_sample.argmax(axis=0), np.arange(places.shape[1])] * is_sample.any(axis=0)
    if not length or (is_sample & (gains != window)).any():
        return None
    is_used = window != 0  # zeros that center a short window may come from anywhere
    for signals in sorted({math.prod(shape[:rank]) for rank in range(len(shape) + 1)}):
        if len(places) % signals:
            continue
        frames, samples = len(places) // signals, math.prod(shape) // signals
        rows, columns = np.nonzero(is_sample[:frames] & is_used)
        if not len(rows):
            continue
        starts = places[rows, columns] - 1 - columns
        hop = int(starts[-1] - starts[0]) // int(rows[-1] - rows[0]) if rows[-1] > rows[0] else length
        start = int(starts[0] - rows[0] * hop)
        times = start + hop * np.arange(frames)[:, None] + np.arange(places.shape[1])
        expected = np.where(
            (times >= 0) & (times < samples), times + samples * np.arange(signals)[:, None, None] + 1, 0
        )
        if hop > 0 and np.array_equal(expected.reshape(places.shape)[:, is_used], places[:, is_used]):
            return Framing(source, signals, frames, start, hop, length), window
    return None
