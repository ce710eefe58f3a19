"""Reads samples for all the inputs of a graph: many one at a time, or those of one run at once."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from nntool.errors import NNToolError
from nntool.graph import Array
from nntool.samples.arrays import with_shared_archives
from nntool.samples.features import reader_for
from nntool.samples.inputs import ModelInputs
from nntool.samples.options import InputOptions
from nntool.samples.reader import ENOUGH_TO_JUDGE
from nntool.samples.sources import Source, Sources, find_files, in_input_order, label_of, source_list

_NO_OPTIONS = InputOptions()


class Sample(NamedTuple):
    """A Sample holds a value for every input of a graph."""

    label: str  # the first input's file, with [index] if that holds several samples
    path: Path | None
    arrays: list[Array]  # for every input node, in its shape and stored type


class Samples:
    """Samples reads files, folders, patterns and arrays one sample at a time. Going through it again warns no more.

    With several inputs the sources go to them in turn, and the inputs' samples pair up in sorted order. Inputs that
    are state take no source: they start afresh.
    """

    def __init__(self, model: ModelInputs, sources: Sources, options: InputOptions = _NO_OPTIONS) -> None:
        G = model.G
        self._starts = [node.start for node in G.input_nodes()]
        self._readers = [reader_for(model, node, options) for node in G.input_nodes() if not node.is_state]
        sources = with_shared_archives(source_list(sources), [reader.node for reader in self._readers])
        inputs = len(self._readers)
        if not sources or not inputs:
            cause = "name files, a folder or a pattern" if inputs else f"{G.name} has no inputs"
            raise NNToolError(f"there are no samples: {cause}")
        if len(sources) % inputs:
            names = ", ".join(reader.node.name for reader in self._readers)
            raise NNToolError(
                f"{G.name} takes a file, folder or pattern for each input in turn ({names}), but got {len(sources)}"
            )
        sources = in_input_order(sources, G.input_nodes())
        self._counted = [
            [(part, reader.count(part)) for source in sources[turn::inputs] for part in _expand(source)]
            for turn, reader in enumerate(self._readers)
        ]
        totals = [sum(count for _, count in counted) for counted in self._counted]
        if len(set(totals)) > 1:
            found = ", ".join(f"{reader.node.name} has {n:,}" for reader, n in zip(self._readers, totals, strict=True))
            raise NNToolError(f"every input needs the same number of samples, but {found}")
        self._length = totals[0]

    def __len__(self) -> int:
        return self._length

    def places(self) -> list[tuple[str, Path | None]]:
        """Returns each sample's label and path, without reading it."""
        return [_named(*place) for place in _places(self._counted[0])]

    def files(self) -> list[Path]:
        """Returns the files of all inputs."""
        return [source for counted in self._counted for source, _ in counted if isinstance(source, Path)]

    def hold_normalized_pictures(self) -> bool:
        """Tells whether the very first source is an array of floats that cannot be pixels from 0 to 255."""
        return self._readers[0].holds_normalized_pictures(self._counted[0][0][0])

    def __iter__(self) -> Iterator[Sample]:
        for number, places in enumerate(zip(*map(_places, self._counted), strict=True), 1):
            given = iter(
                [reader.read(source, index or 0) for reader, (source, index) in zip(self._readers, places, strict=True)]
            )
            if number in (ENOUGH_TO_JUDGE, self._length):
                for reader in self._readers:
                    reader.judge_range(may_be_quiet=number < max(self._length, ENOUGH_TO_JUDGE))
            yield Sample(*_named(*places[0]), [next(given) if start is None else start for start in self._starts])


def _named(source: Source, index: int | None) -> tuple[str, Path | None]:
    return label_of(source) + ("" if index is None else f"[{index}]"), source if isinstance(source, Path) else None


def _expand(source: Source) -> Sequence[Source]:
    return find_files(source) if isinstance(source, str | os.PathLike) else [np.asarray(source)]


def _places(counted: list[tuple[Source, int]]) -> Iterator[tuple[Source, int | None]]:
    for source, count in counted:
        for index in range(count):
            yield source, index if count > 1 else None


def read_inputs(
    model: ModelInputs, sources: Sources, options: InputOptions, *, keep_state: bool = False
) -> tuple[list[Array], bool]:
    """Returns an array for each input, with a leading sample axis, and whether the user gave that axis.

    The inputs that are state may be given once for all samples, or all be left out to start afresh.
    Beside a stream, an input without time may be given once too.
    """
    G, nodes = model.G, model.G.input_nodes()
    sources = with_shared_archives(source_list(sources), [node for node in nodes if not node.is_state])
    if not nodes:
        raise NNToolError(f"{G.name} has no inputs: its outputs are constants")
    if len(sources) == sum(not node.is_state for node in nodes):
        given = iter(in_input_order(sources, nodes))
        sources = [next(given) if node.start is None else node.start for node in nodes]
    if len(sources) != len(nodes):
        wanted = ", ".join(f"{node.name}: {node.out_qs[0].dtype} {node.out_dims[0]}" for node in nodes)
        raise NNToolError(f"{G.name} takes one file or array for each input ({wanted}), but got {len(sources)}")
    readers = [reader_for(model, node, options) for node in nodes]
    arrays = [reader.read(source) for reader, source in zip(readers, sources, strict=True)]
    for reader in readers:
        reader.judge_range()
    samples = {node: array.reshape(-1, *node.out_dims[0].shape) for node, array in zip(nodes, arrays, strict=True)}
    has_sample_axis = any(array.ndim == batch.ndim for array, batch in zip(arrays, samples.values(), strict=True))
    streams = [node for node in nodes if node.name in model.time_axes or (node.sound and node.sound.is_stream)]
    counted = streams or [node for node in nodes if not node.is_state]
    counts = {len(batch) for node, batch in samples.items() if node in counted or len(batch) > 1}
    if len(counts) > 1:
        found = ", ".join(f"{node.name} has {len(batch)}" for node, batch in samples.items())
        raise NNToolError(f"every input needs the same number of samples, but {found}")
    for node, batch in samples.items():
        if node in streams and len(batch) > 1 and not keep_state:
            raise NNToolError(
                f"{node.name} has {len(batch):,} steps of a stream, each after the last: give --keep-state"
            )
        if keep_state and node.is_state and np.any(batch != batch[0]):
            raise NNToolError(
                f"{node.name} differs between samples, but state is kept: give only the one to start from"
            )
    count = max(counts, default=1)
    return [np.broadcast_to(batch, (count, *batch.shape[1:])) for batch in samples.values()], has_sample_axis
