"""Works out the features that a network's audio front ends give it, for the HTML report to draw."""

from collections.abc import Sequence
from itertools import takewhile

import numpy as np

from nntool.graph import Array
from nntool.graph.execution import State, run_graph
from nntool.graph.ops import Sound
from nntool.model.listening import microphones_of
from nntool.model.microphone import features_name
from nntool.model.recipe import Recipe
from nntool.reports.page.features import Features
from nntool.samples.datasets import Data
from nntool.samples.options import InputOptions
from nntool.samples.samples import Samples


def first_features(recipe: Recipe, sources: Data, options: InputOptions) -> list[Features]:
    """Returns the features of the first clip, or of the whole first recording of a stream, for each sound input."""
    samples, inputs = Samples(recipe.inputs(), sources, options), recipe.graph.input_nodes()
    first, microphones = next(iter(samples)), microphones_of(recipe.windowed, recipe.microphones)
    steps = [first] if recipe.stream_steps is None else list(takewhile(lambda step: step.path == first.path, samples))
    found = []
    for index, node in enumerate(inputs):
        if not node.sound:
            continue
        front_end, given = microphones[node.name].front_end, recipe.graph[features_name(node.name)]
        frames, qtype = given.out_dims[0].size() // front_end.features, given.out_qs[0]
        front, runs = front_end.graph(frames, qtype, recipe.stream_steps), [step.arrays[index] for step in steps]
        state: State = {}
        new_frames = [run_graph(front, [run], state)[0][-(recipe.stream_steps or frames) :] for run in runs]
        values, sound = qtype.dequantize(np.concatenate(new_frames)), node.sound
        found.append(Features(input_name=node.name, sound=sound, samples=_joined(runs, sound), values=values))
    return found


def _joined(runs: Sequence[Array], sound: Sound) -> Array:
    """Returns the samples that the runs were cut from. Any that lay between two runs are silent."""
    samples = np.zeros((len(runs) - 1) * sound.advance + runs[0].size, np.int16)
    for number, run in enumerate(runs):
        samples[number * sound.advance :][: run.size] = run.ravel()
    return samples
