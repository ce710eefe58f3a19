"""Loop, as Keras's ONNX export writes a GRU or a SimpleRNN, and as scripted PyTorch writes a `for`."""

import numpy as np
import pytest

from nntool.errors import NNToolError
from nntool.graph.execution import run_graph
from nntool.graph.ops.recurrent import RecurrentParameters
from tests.graph.ops.support import assert_close
from tests.importers.onnx.texts import by_onnxruntime, imported, parsed

RNN = "a = MatMul(row, w) b = MatMul(h, u) s = Add(a, b) t = Add(s, bias) next = Tanh(t)"
GRU = """a = MatMul(row, w3) b = MatMul(h, u3)
    xz, xr, xh = Split<axis = -1, num_outputs = 3>(a) hz, hr, hh = Split<axis = -1, num_outputs = 3>(b)
    sz = Add(xz, hz) z = Sigmoid(sz) sr = Add(xr, hr) r = Sigmoid(sr) recalled = Mul(r, hh) s = Add(xh, recalled)
    candidate = Tanh(s) rest = Sub(unit, z) old = Mul(z, h) new = Mul(rest, candidate) next = Add(old, new)"""
AGEING = "age = Cast<to = 1>(i) " + RNN.replace("Add(s, bias)", "Add(s, age)")


def looped(cell, *, batch=2, steps=5, index="at", collected="next", start="zeros", goes_on="Less(later, count)"):
    rng = np.random.default_rng(0)
    shapes = {"w": (3, 4), "u": (4, 4), "w3": (3, 12), "u3": (4, 12), "bias": (4,)}
    model = parsed(
        f"""(float[5, {batch}, 3] x, float[{batch}, 4] given) => (int64 n, float[B, 4] last, float[T, B, 4] all) {{
            n, last, all = Loop(most, yes, zero, {start}) <body = step (int64 i, bool on, int64 at, float[B, 4] h)
                    => (bool still, int64 later, float[B, 4] next, float[B, 4] shown) {{
                later = Add(at, one) still = {goes_on} row = Gather(x, {index}) {cell} shown = Identity({collected})
            }}>
        }}""",
        **{name: rng.normal(0, 0.5, shape).astype(np.float32) for name, shape in shapes.items()},
        **{"most": 9, "count": steps, "zero": 0, "one": 1, "yes": True, "unit": np.float32(1)},
        zeros=np.zeros((batch, 4), np.float32),
    )
    return model, [rng.normal(size=shape).astype(np.float32) for shape in ((5, batch, 3), (batch, 4))]


@pytest.mark.parametrize(
    ("cell", "options", "layers"),
    [
        (GRU, {}, ["gru"]),
        (GRU, {"batch": 1, "start": "given"}, ["gru"]),
        (RNN, {"index": "i"}, ["rnn"]),
        (RNN, {"steps": 3}, []),
        (RNN, {"index": "one"}, []),
        (RNN, {"collected": "t"}, []),
        (AGEING, {}, []),
    ],
)
def test_known_cells_become_one_node_and_other_loops_unroll(cell, options, layers):
    model, inputs = looped(cell, **options)
    G = imported(model)
    assert [node.op_name for node in G.nodes(RecurrentParameters)] == layers
    assert not any("trial" in node.name for node in G.nodes())
    assert_close(run_graph(G, inputs), by_onnxruntime(model, inputs))


def test_an_lstm_becomes_one_node():
    rng = np.random.default_rng(0)
    model = parsed(
        """(float[5, 1, 3] x, float[1, 4] h0, float[1, 4] c0) => (float[1, 4] hidden, float[1, 4] memory) {
            hidden, memory = Loop(most, "", h0, c0) <body = step (int64 n, bool on, float[1, 4] h, float[1, 4] c)
                    => (bool still, float[1, 4] next_h, float[1, 4] next_c) {
                still = Identity(on) row = Gather(x, n) a = MatMul(row, w) b = MatMul(h, u) s = Add(a, b)
                si, sf, sc, so = Split<axis = 1, num_outputs = 4>(s)
                i = Sigmoid(si) f = Sigmoid(sf) candidate = Tanh(sc) o = Sigmoid(so)
                old = Mul(f, c) new = Mul(i, candidate) next_c = Add(old, new) t = Tanh(next_c) next_h = Mul(o, t)
            }>
        }""",
        most=5,
        w=rng.normal(size=(3, 16)).astype(np.float32),
        u=rng.normal(size=(4, 16)).astype(np.float32),
    )
    G, inputs = imported(model), [rng.normal(size=shape).astype(np.float32) for shape in ((5, 1, 3), (1, 4), (1, 4))]
    assert [node.op_name for node in G.nodes(RecurrentParameters)] == ["lstm"]
    assert_close(run_graph(G, inputs), by_onnxruntime(model, inputs))


def test_a_condition_on_data_is_refused():
    model, _ = looped(f"{RNN} top = ReduceMax<keepdims = 0>(next)", goes_on="Less(top, unit)")
    with pytest.raises(NNToolError, match="Loop: the number of steps must be fixed"):
        imported(model)
