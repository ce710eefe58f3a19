"""Reads sound as the features that a network takes behind its front end, which is what calibrates it."""

import os
from pathlib import Path

import numpy as np

from nntool.graph import Array, NNGraph
from nntool.graph.execution import State, run_graph
from nntool.graph.ops import InputParameters
from nntool.samples.arrays import map_array
from nntool.samples.inputs import ModelInputs
from nntool.samples.options import InputOptions
from nntool.samples.reader import Reader
from nntool.samples.sources import SOUND_SUFFIXES, Source, file_suffix, label_of, naming


class FeatureReader(Reader):
    """A FeatureReader passes sounds through a front end. Arrays in the input's own shape are features already."""

    def __init__(self, model: ModelInputs, node: InputParameters, options: InputOptions, front_end: NNGraph) -> None:
        super().__init__(model, node, options)
        self._front_end = front_end
        self._sounds = Reader(ModelInputs(front_end), front_end.input_nodes()[0], options)
        self._state: State = {}

    def count(self, source: Source) -> int:
        return self._sounds.count(source) if self._is_sound(source) else super().count(source)

    def read(self, source: Source, index: int | None = None) -> Array:
        if not self._is_sound(source):
            return super().read(source, index)
        samples = self._sounds.read(source, index)
        if samples.ndim > 2:
            return np.stack([self._features(row, at) for at, row in enumerate(samples)])
        return self._features(samples, index or 0)

    def _features(self, samples: Array, index: int) -> Array:
        """Returns one run's features. The steps of a recording come in order, and share the front end's state."""
        sound = self._sounds.node.sound
        if not (index and sound and sound.is_stream):
            self._state = {}
        return run_graph(self._front_end, [samples], self._state)[0]

    def _is_sound(self, source: Source) -> bool:
        if not isinstance(source, str | os.PathLike):
            values = np.asarray(source)
        else:
            with naming(label_of(source)):
                if (suffix := file_suffix(Path(source))) != ".npy":
                    return suffix in SOUND_SUFFIXES
                values = map_array(Path(source))
        dim = self.node.out_dims[0]
        is_column = values.ndim == 2 and values.shape[1] == 1
        return values.ndim > 0 and values.shape[0 if is_column else -1] not in (*dim.shape, dim.size(), 1)


def reader_for(model: ModelInputs, node: InputParameters, options: InputOptions) -> Reader:
    """Returns what reads one input's samples."""
    front_end = model.front_ends.get(node.name)
    return Reader(model, node, options) if front_end is None else FeatureReader(model, node, options, front_end)
