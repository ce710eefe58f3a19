"""Reads samples for all the inputs of a graph: many one at a time, or those of one run at once."""

import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from nntool.errors import NNToolError
from nntool.graph import Array
from nntool.samples.arrays import with_shared_archives
from nntool.samples.batches import Batch, Dataset
from nntool.samples.datasets import Data, sources_of
from nntool.samples.features import reader_for
from nntool.samples.inputs import ModelInputs
from nntool.samples.options import InputOptions
from nntool.samples.reader import ENOUGH_TO_JUDGE
from nntool.samples.sources import Source, Sources, find_files, in_input_order, label_of, source_list

_NO_OPTIONS = InputOptions()


class Entry(NamedTuple):
    """An Entry says where one sample is."""

    label: str  # the first input's file, with [index] if that holds several samples
    path: Path | None
    parts: tuple[tuple[Source, int | None], ...]  # each input's source, and the index in it
    batch: Batch | None = None
    in_batch: tuple[int, int] = (0, 1)  # its index, and the batch's size

    def truth(self) -> Any:
        """Returns the label or target that came with the sample, or None."""
        return None if self.batch is None or self.batch.labels is None else self.batch.label(*self.in_batch)


class Sample(NamedTuple):
    """A Sample holds a value for every input of a graph."""

    label: str
    path: Path | None
    arrays: list[Array]  # for every input node, in its shape and stored type
    entry: Entry


class Samples:
    """Samples reads files, folders, patterns, arrays and datasets one sample at a time, and warns of each thing once.

    With several inputs the sources go to them in turn, and the inputs' samples pair up in sorted order. Inputs that
    are state take no source: they start afresh. Where `total` is None, there is only one pass.
    """

    def __init__(self, model: ModelInputs, data: Data, options: InputOptions = _NO_OPTIONS) -> None:
        self._G = G = model.G
        self._readers = [reader_for(model, node, options) for node in G.input_nodes() if not node.is_state]
        if not self._readers:
            raise NNToolError(f"there are no samples: {G.name} has no inputs")
        sources = sources_of(model, data, options)
        entries = self._of_batches(sources.batches) if isinstance(sources, Dataset) else self._of_sources(sources)
        is_stream = isinstance(sources, Dataset) and not isinstance(sources.batches, list)
        self._stream = entries if is_stream else None
        self.entries = [] if is_stream else list(entries)
        self.total = None if is_stream else len(self.entries)

    def _of_sources(self, sources: Sequence[Source]) -> Iterator[Entry]:
        sources, inputs = with_shared_archives(sources, [reader.node for reader in self._readers]), len(self._readers)
        if len(sources) % inputs:
            names = ", ".join(reader.node.name for reader in self._readers)
            raise NNToolError(
                f"{self._G.name} takes a file, folder or pattern for each input in turn ({names}), "
                f"but got {len(sources)}"
            )
        sources = in_input_order(sources, self._G.input_nodes())
        counted = [
            [(part, reader.count(part)) for source in sources[turn::inputs] for part in _expand(source)]
            for turn, reader in enumerate(self._readers)
        ]
        totals = [sum(count for _, count in parts) for parts in counted]
        if len(set(totals)) > 1:
            found = ", ".join(f"{reader.node.name} has {n:,}" for reader, n in zip(self._readers, totals, strict=True))
            raise NNToolError(f"every input needs the same number of samples, but {found}")
        for parts in zip(*map(_places, counted), strict=True):
            yield Entry(*_named(*parts[0]), parts)

    def _of_batches(self, batches: Iterable[Batch]) -> Iterator[Entry]:
        done = 0
        for batch in batches:
            entries = list(self._of_sources(batch.sources))
            for index, entry in enumerate(entries):
                label = entry.label if entry.path else f"sample {done + index}"
                yield Entry(label, entry.path, entry.parts, batch, (index, len(entries)))
            done += len(entries)

    def __len__(self) -> int:
        if self.total is None:
            raise TypeError("a dataset's samples are counted as they are read")
        return self.total

    def places(self) -> list[tuple[str, Path | None]]:
        """Returns each sample's label and path, without reading it."""
        return [(entry.label, entry.path) for entry in self.entries]

    def files(self) -> list[Path]:
        """Returns the files of all inputs."""
        by_input = zip(*(entry.parts for entry in self.entries), strict=True)
        return [source for parts in by_input for source, index in parts if isinstance(source, Path) and not index]

    def hold_normalized_pictures(self) -> bool:
        """Tells whether the very first source is an array of floats that cannot be pixels from 0 to 255."""
        return self._readers[0].holds_normalized_pictures(self.entries[0].parts[0][0])

    def read(self, entry: Entry) -> list[Array]:
        """Returns a sample's value for every input node."""
        parts = zip(self._readers, entry.parts, strict=True)
        given = iter([reader.read(source, index or 0) for reader, (source, index) in parts])
        return [next(given) if node.start is None else node.start for node in self._G.input_nodes()]

    def __iter__(self) -> Iterator[Sample]:
        number = 0
        for number, entry in enumerate(self._stream or self.entries, 1):
            arrays = self.read(entry)
            if number in (ENOUGH_TO_JUDGE, self.total):
                self._judge_range(number, self.total or number + 1)
            yield Sample(entry.label, entry.path, arrays, entry)
        if not number:
            raise NNToolError("there are no samples left: the dataset can be read only once")
        if self.total is None:
            self._judge_range(number, number)

    def _judge_range(self, number: int, total: int) -> None:
        for reader in self._readers:
            reader.judge_range(may_be_quiet=number < max(total, ENOUGH_TO_JUDGE))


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
