"""Indexes and conditions that a model computes in float stay exact, also at values that no sample had."""

import numpy as np

from nntool.api import NNGraph
from nntool.graph.execution import run_graph
from tests.importers.onnx.texts import by_onnxruntime, parsed, saved

RNG = np.random.default_rng(0)


def calibrated(folder, model, samples):
    G = NNGraph.load_graph(saved(folder, model))
    G.quantize(G.collect_statistics(samples))
    return G.recipe.graph


def test_a_peak_is_split_into_its_row_and_column(tmp_path):
    model = parsed(
        """(float[600] heat) => (row, column) {
        place = ArgMax(heat) real = Cast<to = 1>(place) rows = Div(real, width) whole = Floor(rows)
        start = Mul(whole, width) rest = Sub(real, start) row = Cast<to = 6>(whole) column = Cast<to = 6>(rest)
        }""",
        width=np.float32(24),
    )
    peaks = np.eye(600, dtype=np.float32)
    G = calibrated(tmp_path, model, [[peaks[place]] for place in RNG.integers(300, size=8)])
    for place in range(0, 600, 23):
        assert [part.item() for part in run_graph(G, [peaks[place]])] == [*divmod(place, 24)]


def test_a_count_and_a_setting_choose_their_branch(tmp_path):
    model = parsed(
        """(float[8] x, int64 frames, float rate) => (y) {
        real = Cast<to = 1>(frames) time = Div(real, rate) is_early = Less(time, limit)
        y = If(is_early) <then_branch = t () => (a) { a = Neg(x) }, else_branch = e () => (b) { b = Relu(x) }>
        }""",
        limit=np.float32(0.03),
    )
    x, rate = np.linspace(-1, 1, 8, dtype=np.float32), np.array(100, np.float32)
    G = calibrated(tmp_path, model, [[RNG.permutation(x), np.array(frames), rate] for frames in (0, 10**6, 0, 10**7)])
    for frames in range(6):
        sample = [x, np.array(frames), rate]
        np.testing.assert_allclose(run_graph(G, sample)[0], by_onnxruntime(model, sample)[0], atol=0.02)
