"""Symbolic tensors, the batch size, refusals, and what a built graph can do."""

import re
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from nntool.api import NNGraph, NNToolError
from nntool.api import builder as nn

MANUAL = (Path(__file__).parents[3] / "docs" / "builder.md").read_text()


def test_a_tensor_knows_its_producer_and_consumers():
    net = nn.Builder()
    x = net.input((None, 6), name="features")
    y = nn.dense(x, np.ones((6, 4)), name="hidden")
    parts = nn.split(y, 2, axis=-1)
    z = parts[0] * parts[0]
    with pytest.raises(NNToolError):
        y @ y
    assert (y.shape, y.dtype, y.ndim) == ((None, 4), np.float32, 2)
    assert isinstance(parts, tuple)
    assert (x.producer.name, x.consumers, y.consumers) == ("features", (y.producer,), (parts[0].producer,))
    assert (parts[0].consumers, parts[1].consumers, parts[0].producer.outputs) == ((z.producer,), (), parts)
    assert [tensor.producer.kind for tensor in y.producer.inputs] == ["input", "constant"]
    G = net.build({"squares": z})
    assert [node.name for node in G if not node.is_constant] == [
        "features",
        "hidden",
        "split_1",
        "multiply_1",
        "squares",
    ]


@pytest.mark.parametrize("batch", [None, 1, 2, 5])
def test_the_batch_is_bound_by_build(batch):
    def function(x, token):
        rows = x.reshape(-1, 4)
        tokens = np.broadcast_to(token, (x.shape[0], 1, 4))
        return [rows.reshape(rows.shape[0], 2, 2), np.concatenate([tokens, x], 1), x.mean(0), x.T[:, 0], x[-1]]

    net, token = nn.Builder(), np.arange(4, dtype=np.float32)
    outputs = function(net.input((None, 3, 4)), net.constant(token))
    assert [output.shape for output in outputs] == [(None, 2, 2), (None, 4, 4), (3, 4), (4, None), (3, 4)]
    data = np.random.default_rng(0).random((batch or 1, 3, 4), np.float32)
    results = net.build(outputs, batch=batch).run(data, on="python").outputs
    for result, expected in zip(results, function(data, token), strict=True):
        np.testing.assert_allclose(result, expected, rtol=1e-6, strict=True)


def test_arguments_are_copied_at_the_call():
    net, weights, shape = nn.Builder(), np.ones(4), [2, 2]
    y = nn.reshape(net.input((4,)) * weights, shape)
    weights[:], shape[:] = 5, [4]
    assert net.build(y).run(np.ones(4, np.float32), on="python").outputs[0].tolist() == [[1, 1], [1, 1]]


def test_a_constant_scalar_is_computed_with():
    net = nn.Builder()
    G = net.build(net.input((2,)) + net.constant([1.0, 2.0]).sum() * 2)
    assert G.run(np.float32([0, 1]), on="python").outputs[0].tolist() == [6, 7]


def test_an_integer_input_looks_up_a_table():
    net, table = nn.Builder(), np.arange(10.0).reshape(5, 2)
    G = net.build(net.constant(table)[net.input((None, 3), np.int32) + 1])
    assert G.run(np.array([[3, 0, 1]], np.int32), on="python").outputs[0].tolist() == [table[[4, 1, 2]].tolist()]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda net, x: x + SimpleNamespace(todense=None), "add: sparse tensors"),
        (lambda net, x: net.constant(SimpleNamespace(layout="torch.sparse_coo")), "sparse tensors"),
        (lambda net, x: x * SimpleNamespace(is_nested=True), "ragged tensors"),
        (lambda net, x: x @ [[1, 2], [3]], "ragged tensors"),
        (lambda net, x: x + np.array([[1], [1, 2]], object), "ragged tensors"),
        (lambda net, x: net.input((1, None, 3)), "only the first axis.*ragged"),
        (lambda net, x: x + nn.Builder().input((4,)), "different builders"),
        (lambda net, x: nn.Builder().build(x), "tensors of this builder"),
        (lambda net, x: x + None, "not NoneType"),
        (lambda net, x: x * 1j, "not complex"),
        (lambda net, x: x * 1e300, "too large for float32"),
        (lambda net, x: net.input((4,), np.int8), "float32 or int32, not int8"),
        (lambda net, x: x + net.input((4,), np.int32), "add_1: .*found float32 and int32"),
        (lambda net, x: net.input((4,), np.int32) / 2, "must be float32"),
        (lambda net, x: net.input((4,), name="input_1"), "input_1 is taken"),
        (lambda net, x: net.input((4,), name="a b"), "a name must be"),
        (lambda net, x: net.input((0, 4)), "positive integers"),
        (lambda net, x: x + np.ones((2, 4)), r"add_1: .*with a batch of 3"),
        (lambda net, x: x.reshape(8), r"reshape_1: .*with a batch of 3"),
        (lambda net, x: net.build(x[:2]), r"index_1: with a batch of 1 it gives shape \(1, 4\), not \(2, 4\)"),
        (lambda net, x: net.build(x, batch=0), "positive integer"),
        (lambda net, x: nn.repeat(x, 10**12, 1), "past the limit"),
        (lambda net, x: x[None, None, None, None, None], "7 axes; the limit is 6"),
        (lambda net, x: x[0, [1, 2]], "beside an integer"),
        (lambda net, x: x[np.array([True, False])], "needs integers"),
        (lambda net, x: np.sort(x), "the builder has no sort"),
        (lambda net, x: np.sum(x, dtype=float), "dtype"),
        (lambda net, x: x * (x != 0), "no comparisons"),
        (lambda net, x: x * (x > 0), "no comparisons"),
        (lambda net, x: len(x.flatten()), "no first axis of known size"),
        (lambda net, x: bool(x), "has no values"),
        (lambda net, x: list(x), "no first axis of known size"),
        (lambda net, x: nn.einsum("ab,ab,ab", x, x, x), "einsum_1: equation must be .* one or two operands"),
        (lambda net, x: nn.conv(x[:, None], np.ones((1, 3, 2))), "does not fit 4 channels"),
        (lambda net, x: nn.max_pool(x[:, None], 1, padding="full"), "padding must be"),
        (lambda net, x: nn.gru(x[:, None], np.ones((4, 5)), np.ones((2, 6))), r"kernel must be .* \(4, 6\)"),
    ],
)
def test_refusals(call, message):
    net = nn.Builder()
    with pytest.raises(NNToolError, match=message):
        call(net, net.input((None, 4)))


def test_the_manual_names_everything_public():
    assert [name for name in nn.__all__ if not re.search(rf"`{name}\b", MANUAL)] == []


def test_the_manuals_example_gives_an_ordinary_graph(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    exec(re.search(r"```python\n(.*?)```", MANUAL, re.DOTALL)[1], names)
    G, sample = names["G"], names["samples"][0]
    assert list((tmp_path / "build" / "spotter").rglob("*.c"))
    assert "features" in G.draw(filepath=tmp_path / "graph.svg").read_text()
    again = NNGraph.load_graph(G.write_graph_state(tmp_path))
    np.testing.assert_array_equal(*(graph.run(sample, on="python").outputs[0] for graph in (G, again)))


def test_help_describes_every_public_name():
    methods = [nn.Builder.input, nn.Builder.constant, nn.Builder.build]
    for item in [*(getattr(nn, name) for name in nn.__all__ if name not in ("Operand", "Padding")), *methods]:
        assert re.match(r"([A-Z][a-z]+s|An?) .*\.$", item.__doc__.splitlines()[0]), item.__name__
