"""Pairs, loaders, datasets and generators. The classes here act as PyTorch's and TensorFlow's do."""

import pickle
from types import SimpleNamespace

import numpy as np
import pytest

from nntool.api import NNGraph, NNToolError
from nntool.samples import batches
from tests.importers.onnx.texts import parsed, saved

RNG = np.random.default_rng(0)
X, B = RNG.uniform(-1, 1, (7, 4)).astype(np.float32), RNG.uniform(2, 3, (7, 4)).astype(np.float32)
W = RNG.normal(size=(4, 3)).astype(np.float32)
Y, Y2 = (X @ W).argmax(axis=1), ((X - B) @ W).argmax(axis=1)


class Tensor:
    def __init__(self, values, needs_grad=True):
        self.values, self.needs_grad, self.ndim = np.asarray(values), needs_grad, np.ndim(values)

    def detach(self):
        return Tensor(self.values, needs_grad=False)

    def cpu(self):
        return self

    def numpy(self):
        if self.needs_grad:
            raise RuntimeError("Can't call numpy() on Tensor that requires grad")
        return self.values

    def __array__(self, dtype=None, copy=None):
        return self.numpy()

    def __len__(self):
        return len(self.values)


class Indexed:
    """Has no __iter__, and no IndexError at its end."""

    def __len__(self):
        return len(X)

    def __getitem__(self, index):
        return Tensor(X[index % 7]), int(Y[index % 7])


class RandomSampler:
    pass


class Loader:
    """Shuffles anew on each pass, and ends in a batch of one."""

    def __init__(self, *columns, size=3):
        self.columns, self.size, self.sampler, self.rng = columns, size, RandomSampler(), np.random.default_rng(1)

    def __iter__(self):
        order = self.rng.permutation(len(X))
        for start in range(0, len(X), self.size):
            yield [Tensor(column[order[start : start + self.size]]) for column in self.columns]


def refilled():
    buffer, label = np.empty((1, 4), np.float32), np.empty(1, int)
    for x, y in zip(X, Y, strict=True):
        buffer[:], label[:] = x, y
        yield buffer, label


class Stage(Loader):
    """Is a step of a tf.data.Dataset's pipeline."""

    def __init__(self, *earlier):
        super().__init__(X)
        self.sampler, self._inputs, self.cardinality = None, lambda: earlier, lambda: len(X)


class ShuffleDataset(Stage):
    pass


def loader_with(**samplers):
    vars(loader := Loader(X)).update({"sampler": None, **samplers})
    return loader


@pytest.fixture(scope="module")
def graphs(tmp_path_factory):
    texts = {
        "one": "(float[1,4] x) => (float[1,3] y) {y = MatMul(x, w)}",
        "two": "(float[1,4] a, float[1,4] b) => (float[1,3] y) {d = Sub(a, b) y = MatMul(d, w)}",
        "same": "(float[1,4] x) => (float[1,4] y) {y = Add(x, x)}",
    }
    return {name: NNGraph.load_graph(saved(tmp_path_factory.mktemp(name), parsed(t, w=W))) for name, t in texts.items()}


@pytest.fixture(scope="module")
def quantized(graphs):
    found = {name: graphs[name].copy() for name in ("one", "two")}
    for G, given in zip(found.values(), (X, [[X, B]]), strict=True):
        G.quantize(G.collect_statistics(given))
    return found


LABELLED = {
    "whole arrays": ("one", lambda: (X, Y)),
    "one batch of a loader": ("one", lambda: [Tensor(X), Tensor(Y)]),
    "one-hot": ("one", lambda: (X[:, None], np.eye(3)[Y])),
    "a list of labels": ("one", lambda: (list(X), Y.tolist())),
    "pairs": ("one", lambda: list(zip(X, Y, strict=True))),
    "zip": ("one", lambda: zip(X.tolist(), Y.tolist(), strict=True)),
    "dataset": ("one", Indexed),
    "loader": ("one", lambda: Loader(X, Y)),
    "as many in a batch as values": ("one", lambda: Loader(X, np.eye(3)[Y], size=4)),
    "uncollated": ("one", lambda: [(tuple(X[:4]), tuple(Y[:4])), (tuple(X[4:]), tuple(Y[4:]))]),
    "dictionaries": ("one", lambda: [{"image": x, "label": y, "id": "a"} for x, y in zip(X, Y, strict=True)]),
    "a reused buffer": ("one", lambda: refilled),
    "two whole arrays": ("two", lambda: ((X, B), Y2)),
    "two whole arrays by name": ("two", lambda: ({"b": B, "a": X}, Y2)),
    "three whole arrays": ("two", lambda: (X, B, Y2)),
    "nested pairs": ("two", lambda: [((a, b), y) for a, b, y in zip(X, B, Y2, strict=True)]),
    "triples": ("two", lambda: Loader(X, B, Y2, size=2)),
}
UNLABELLED = {
    "tensor": ("one", lambda: Tensor(X)),
    "loader of inputs": ("one", lambda: Loader(X)),
    "converter's lists": ("one", lambda: lambda: ([x[None]] for x in X)),
    "converter's two lists": ("two", lambda: lambda: ([a, b] for a, b in zip(X, B, strict=True))),
    "converter's dictionaries": ("two", lambda: lambda: ({"b": b, "a": a} for a, b in zip(X, B, strict=True))),
    "converter's signatures": (
        "one",
        lambda: lambda: (item for x in X for item in (("decode", {"z": x * 9}), ("encode", {"x": x}))),
    ),
    "pairs that are two inputs": ("two", lambda: list(zip(X, B, strict=True))),
    "lists that are two inputs": ("two", lambda: [[a, b] for a, b in zip(X, B, strict=True)]),
    "loader of two inputs": ("two", lambda: Loader(X, B)),
}


@pytest.mark.parametrize("form", LABELLED | UNLABELLED)
def test_every_form_gives_the_same_samples(graphs, quantized, form):
    name, make = (LABELLED | UNLABELLED)[form]
    plain = [X, B][: len(graphs[name].input_nodes())]
    assert dict(graphs[name].collect_statistics(make())) == dict(graphs[name].collect_statistics([plain]))
    found, wanted = ([error.qsnr for error in quantized[name].qerror(given)] for given in (make(), plain))
    assert found == pytest.approx(wanted)


@pytest.mark.parametrize("form", LABELLED)
def test_labels_stay_with_their_samples(quantized, form):
    name, make = LABELLED[form]
    result = quantized[name].validate(make())
    assert (sorted(result.labels), result.float_accuracy) == (sorted(Y if name == "one" else Y2), 1)


def test_a_report_reads_an_iterator_once(quantized, tmp_path):
    for name, given in (("array", X), ("iterator", refilled())):
        quantized["one"].write_report(tmp_path / f"{name}.html", given, on="python")
    assert (tmp_path / "array.html").read_text() == (tmp_path / "iterator.html").read_text()


def test_an_iterator_that_was_read_is_refused(graphs, quantized):
    pairs = refilled()
    pickle.dumps(graphs["one"].collect_statistics(pairs))
    for method in (quantized["one"].validate, quantized["one"].qerror, graphs["one"].collect_statistics):
        with pytest.raises(NNToolError, match="empty once it has been read"):
            method(pairs)


def test_a_large_dataset_is_kept_in_part(monkeypatch):
    monkeypatch.setattr(batches, "MAX_KEPT_BYTES", 5000)
    dataset = batches.Dataset([batches.Batch([np.full(125, number)]) for number in range(30)])
    for is_sequence, wanted in ((False, [0, 8, 16, 24]), (True, [0, 1, 2, 3, 4])):
        kept = batches.rereadable(dataset, is_sequence=is_sequence)
        assert ([batch.sources[0][0] for batch in kept.batches], kept.is_whole) == (wanted, False)


def test_targets_in_the_shape_of_the_input(graphs):
    G = graphs["same"]
    columns = [[Tensor(X[:4]), [Tensor(column) for column in 2 * X[:4].T]]] * 2
    for given in ((X, 2 * X), list(zip(X, 2 * X, strict=True)), iter(columns)):
        assert G.validate(given).float_metrics["max_error"] == 0
    assert dict(G.collect_statistics(zip(X, B, strict=True))) == dict(G.collect_statistics(X))
    with pytest.warns(UserWarning, match=r"both are samples.*zip\(X, Y\)"):
        assert dict(G.collect_statistics((X, B))) == dict(G.collect_statistics(np.vstack([X, B])))


class Endless(Loader):
    def cardinality(self):
        return -1


@pytest.mark.parametrize(
    ("name", "given", "labels", "message"),
    [
        ("two", Loader(X, Y2), None, r"a pair is both inputs.*\(\(a, b\), y\)"),
        ("two", Loader(X, B), None, r"has 2 inputs.*\(\(a, b\), y\)"),
        ("two", (X, Y2), None, r"its shape is \(7,\)"),
        ("two", [[X[0], B[0]], [X[1], B[1]]], Y2[:2], "one for each sample, or one for each input"),
        ("two", [{"a": X, "c": B}], Y2, "the dictionary has 'a', 'c'"),
        ("one", (X, Y[:5]), None, "5 labels for a batch of 7"),
        ("one", (X, Y), Y, "come with labels"),
        ("one", Loader(X), Y, "the loader shuffles"),
        ("one", lambda: Loader(X), Y, "the loader shuffles"),
        ("one", loader_with(batch_sampler=SimpleNamespace(sampler=RandomSampler())), Y, "the loader shuffles"),
        ("one", loader_with(sampler=SimpleNamespace(shuffle=True)), Y, "the loader shuffles"),
        ("one", Stage(ShuffleDataset(Stage())), Y, "the loader shuffles"),
        ("one", Loader(X, Y, Y), None, "perhaps a label, but got 3"),
        ("one", Endless(X, Y), None, "repeats for ever"),
        ("one", [(X[0], 1), [X[1]]], None, "only one of sample 0 and sample 1"),
        ("one", [("a", {"x": X}), ("b", {"x": X})], Y, "'a' and 'b' both fit"),
        ("one", [("a", {"z": X})], Y, "no signature's samples fit: 'a' has z"),
    ],
)
def test_what_could_be_misread_is_refused(graphs, name, given, labels, message):
    with pytest.raises(NNToolError, match=message):
        graphs[name].validate(given, labels)


def test_a_sample_of_the_wrong_shape_is_no_label(graphs):
    for given in ([X, X[:3, :2]], [X[0], X[1, :3]], [X[:1], X[:1, :3]], [[X[0]], [X[1, :3]]]):
        with pytest.raises(NNToolError, match="its shape is"):
            graphs["one"].collect_statistics(given)
