"""Statistics are what the samples show of a float graph, gathered in one pass and in constant memory."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from nntool.display import Block, Column, Displayed, counted
from nntool.errors import NNToolError
from nntool.graph import Array, NNGraph, Parameters, Tensor
from nntool.graph.execution import State, execute, skipped_nodes
from nntool.graph.nngraph import channel_count
from nntool.graph.ops import OutputParameters, RecurrentParameters
from nntool.graph.passes.rewrite import weights_of
from nntool.quantization import recurrent
from nntool.quantization.equalization import scalable_groups
from nntool.quantization.origin import Options, Range, gate_key, inner_key, tensor_key, weights_key
from nntool.quantization.ranges import Histogram
from nntool.quantization.rounding import MAX_CORRELATED, Moments, filter_rows

MAX_PROBES = 100
MAX_PROBE_BYTES = 2**23


def measured_tensors(G: NNGraph) -> list[Tensor]:
    """Returns the float tensors whose ranges the samples must show."""
    writers = (node for node in G.steps() if not node.is_constant and not isinstance(node, OutputParameters))
    return [(node, index) for node in writers for index, qtype in enumerate(node.out_qs) if qtype.is_float]


class Statistics(Displayed, Mapping[str, list[Range]]):
    """Statistics maps a node's name to the lowest and highest value of each float output, zero included."""

    def __init__(self, G: NNGraph, reading: Options, *, keeps_state: bool) -> None:
        self.count, self.keeps_state = 0, keeps_state
        self.reading = reading  # for the calibration to keep
        self.files: Any = None  # those of the samples, and how they were read, if they can be read again
        self.probes: list[Sequence[Array]] = []  # a fair draw from the samples, to measure choices on
        self.moments: dict[str, Moments] = {}
        self.histograms: dict[str, Histogram] = {}
        self.unreached = [node.name for node in G.steps() if node in G.guards]  # by any sample so far
        self.fractional: set[str] = set()  # the inputs for which some sample has other than whole numbers
        self._keys: dict[str, list[str]] = {}
        self._random = np.random.default_rng(0)
        scalable = {tensor for group in scalable_groups(G) for tensor in group}
        for node, index in measured_tensors(G):
            key = tensor_key(node.name, index)
            self.histograms[key] = Histogram(channel_count((node, index)) if (node, index) in scalable else 1)
            self._keys.setdefault(node.name, []).append(key)

    def __getitem__(self, name: str) -> list[Range]:
        histograms = [self.histograms[key] for key in self._keys[name]]
        return [(float(histogram.low.min()), float(histogram.high.max())) for histogram in histograms]

    def __iter__(self) -> Iterator[str]:
        return iter(self._keys)

    def __len__(self) -> int:
        return len(self._keys)

    def _headline(self) -> str:
        return f"of {counted(len(self), 'node')}, from {counted(self.count, 'sample')}"

    def _blocks(self) -> list[Block]:
        rows = [(name, f"{low:.4g}", f"{high:.4g}") for name, ranges in self.items() for low, high in ranges]
        return [list(map(Column, ("name", "min", "max"), zip(*rows, strict=True), (False, True, True)))]

    def suits(self, G: NNGraph) -> bool:
        """Tells whether the samples still fit a graph, whose states may since have become inputs."""
        return len(self.probes[0]) == len(G.input_nodes())

    def add(self, G: NNGraph, sample: Sequence[Array], state: State) -> None:
        results = execute(G, sample, state)
        _refuse_nan(G, results, self.count + 1)
        skipped = {node.name for node in skipped_nodes(G, results)}
        self.unreached = [name for name in self.unreached if name in skipped]
        for node, outputs in zip(G.steps(), results, strict=True):
            if node.name in skipped:
                continue
            for index, values in enumerate(outputs):
                if histogram := self.histograms.get(tensor_key(node.name, index)):
                    histogram.add(values)
            if node.compute_load():
                self._add_rows(G, node, [results[edge.from_node.step_idx][edge.from_idx] for edge in G.in_edges(node)])
        self.fractional |= {node.name for node in G.input_nodes() if np.any(results[node.step_idx][0] % 1 != 0)}
        self.count += 1
        room = np.clip(MAX_PROBE_BYTES // max(sum(array.nbytes for array in sample), 1), 2, MAX_PROBES)
        place = len(self.probes) if self.count <= room else self._random.integers(self.count)
        if place < room:
            self.probes[place : place + 1] = [[array.copy() for array in sample]]

    def _add_rows(self, G: NNGraph, node: Parameters, inputs: list[Array]) -> None:
        matrices = {}
        if isinstance(node, RecurrentParameters) and node.is_float:
            trace = recurrent.trace(node, inputs)
            for name, values in trace.inner.items():
                if (key := inner_key(node.name, name)) not in self.histograms:
                    self.histograms[key] = Histogram(1)
                self.histograms[key].add(values)
            matrices = {weights_key(node.name, index): rows[np.newaxis] for index, rows in trace.rows.items()}
            for first, second in recurrent.summed_positions(node).items():
                if (both := np.hstack([trace.rows[first], trace.rows[second]])).shape[1] <= MAX_CORRELATED:
                    matrices[gate_key(node.name, first)] = both[np.newaxis]
        elif weights_of(G, node) and (rows := filter_rows(node, inputs[0], self._random)) is not None:
            matrices = {weights_key(node.name): rows}
        for key, rows in matrices.items():
            if key not in self.moments:
                self.moments[key] = Moments(len(rows), rows.shape[2])
            self.moments[key].add(rows)


def collect(
    G: NNGraph, samples: Iterable[Sequence[Array]], reading: Options, *, keep_state: bool = False
) -> Statistics:
    """Runs the samples. A model that takes one step of a stream in a run keeps its state, to show its ranges."""
    statistics = Statistics(G, reading, keeps_state=keep_state or _is_streaming(G))
    state: State = {}
    for sample in samples:
        statistics.add(G, sample, state if statistics.keeps_state else {})
    if not statistics.count:
        raise NNToolError("there are no samples to calibrate on")
    if unmeasured := [name for name in statistics.unreached if name in statistics]:
        raise NNToolError(
            f"no sample takes the branch with {unmeasured[0]}, so its ranges are unknown: add samples that do or, "
            "if an input chooses the branch, give its --input-value"
        )
    return statistics


def _refuse_nan(G: NNGraph, results: list[list[Array]], number: int) -> None:
    """Refuses NaN in an output, where the quantized network would give confident numbers."""
    if any(np.isnan(results[node.step_idx][0]).any() for node in G.output_nodes()):
        first = next(
            node
            for node, outputs in zip(G.steps(), results, strict=True)
            if any(np.isnan(values).any() for values in outputs)
        )
        raise NNToolError(
            f"the float model gives NaN for sample {number}, from {first.name} on: check its normalization"
        )


def _is_streaming(G: NNGraph) -> bool:
    return any(
        node.state_updates() and not (isinstance(node, RecurrentParameters) and node.n_cells > 1) for node in G.steps()
    )
