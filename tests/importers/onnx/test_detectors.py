"""The ends of detectors as PyTorch writes them, against ONNX Runtime. Their lists are padded to a fixed length."""

import numpy as np
import pytest

from nntool.api import NNGraph
from nntool.errors import NNToolError
from nntool.graph.ops import NonMaxSuppressionParameters, TopKParameters
from nntool.graph.passes import optimize
from tests.graph.helpers import run_samples
from tests.graph.ops.support import assert_close, check_graph
from tests.graph.ops.test_ranking import crowd
from tests.importers.onnx.texts import by_onnxruntime, imported, parsed, saved

CONSTANTS = {
    **{f"l{number}": np.int64([number]) for number in (0, 1, 2, 4, 12)},
    **{"i0": np.int64(0), "i1": np.int64(1), "back": np.int64([-1]), "all": np.int64([2**63 - 1])},
    **{"half": np.float32([0.5]), "far": np.float32(50), "step": np.float32(0.1), "zero": np.int8(0)},
}
BEST = """rows = Gather(x, i0) box = Gather(boxes, i0) score = ReduceMax<keepdims=0>(rows, l0)
    label = ArgMax<keepdims=0>(rows)"""
KEEP = """b = Unsqueeze({0}, l0) s1 = Unsqueeze({1}, l0) s2 = Unsqueeze(s1, l0)
    triples = NonMaxSuppression(b, s2, all, half) column = Gather<axis=1>(triples, l2) keep = Squeeze(column, l1)"""
TORCHVISION = f"{BEST} {KEEP.format('box', 'score')} kept = Gather(box, keep)"
# A mask, an offset for each class, the best 12 and a pad, as in Ultralytics' export.
MASKED = f"""{BEST} mask = Greater(score, half)
    n1 = NonZero(mask) t1 = Transpose(n1) n2 = NonZero(mask) t2 = Transpose(n2)
    mb = GatherND(box, t1) ms = GatherND(score, t2) ml = GatherND(label, t2) n = Shape(ml)
    one = Concat<axis=0>(n, l1) four = Concat<axis=0>(n, l4) c1 = Reshape(ml, one) c4 = Expand(c1, four)
    cf = Cast<to=1>(c4) offset = Mul(cf, far) apart = Add(mb, offset) {KEEP.format("apart", "ms")}
    top = Slice(keep, l0, l12) kb = Gather(mb, top) ks = Gather(ms, top) kc = Gather(c1, top)
    ku = Unsqueeze(ks, l1) kf = Cast<to=1>(kc) found = Concat<axis=1>(kb, ku, kf) count = Shape<end=1>(found)
    rest = Sub(l12, count) pads = Concat<axis=0>(l0, l0, rest, l0) y = Pad(found, pads)"""


def detector(body, outputs="y", batch=1):
    model = parsed(f"(float[{batch}, 40, 4] boxes, float[{batch}, 3, 40] x) => ({outputs}) {{ {body} }}", **CONSTANTS)
    for output in model.graph.output:
        output.ClearField("type")
    return model


def samples(batch=1):
    """From no confident box to many. Scores tie."""
    rng, tops = np.random.default_rng(0), np.reshape([5, 7, 11, 11], (4, 1, 1, 1))
    scores = rng.integers(0, tops, (4, batch, 3, 40)).astype(np.float32) / 10
    scores[1, ..., 5:] = 0
    return [crowd(rng, 4, batch, 40), scores]


def padded_results(model, G, inputs):
    def padded(found, shape):
        widths = [(0, full - size) for full, size in zip(shape, found.shape, strict=True)]
        return np.pad(found, widths, constant_values=-(found.dtype.kind == "i")) if widths else found

    results = zip(*(by_onnxruntime(model, sample) for sample in zip(*inputs, strict=True)), strict=True)
    shapes = (node.in_dims[0].shape for node in G.output_nodes())
    return [np.stack([padded(x, shape) for x in found]) for found, shape in zip(results, shapes, strict=True)]


def test_a_masked_suppression_ends_in_a_fixed_number_of_rows_and_picks_no_more():
    model = detector(
        f"{MASKED} v, i = TopK<axis=1, largest=0>(x, l2) m = NonMaxSuppression(boxes, x, l4, half, half)",
        "y, count, v, i, m",
    )
    G, inputs = imported(model), samples()
    assert sorted(node.rows for node in G.nodes(NonMaxSuppressionParameters)) == [12, 12]
    expected = padded_results(model, G, inputs)
    assert expected[1].min() == 0 < expected[1][1] < expected[1].max() == 12
    optimize(G)
    check_graph(G, inputs, expected, seed=5)


@pytest.mark.parametrize(
    ("body", "batch"),
    [
        ("y = NonMaxSuppression(boxes, x, l12, half, half)", 2),
        ("y = NonMaxSuppression<center_point_box=1>(boxes, x, all)", 2),
        ("v, i = TopK<axis=1>(x, l2) j = Mod(i, l2) w = Neg(v) y = ScatterElements<axis=1>(x, j, w)", 2),
        (f"{TORCHVISION} y = Transpose(kept)", 1),
        (f"{TORCHVISION} y = Reshape(kept, back)", 1),
        (f"{TORCHVISION} y = Size(kept)", 1),
        (f"{TORCHVISION} a = Softmax(kept) y = ReduceMax(a, l1)", 1),
        (f"{TORCHVISION} n = Shape(keep) y = ConstantOfShape<value=int64[1]{{7}}>(n)", 1),
        (f"{TORCHVISION} n = Shape(keep) y = Slice(box, l0, n)", 1),
        (f"{TORCHVISION} n = Size(keep) y = Range(i0, n, i1)", 1),
        (
            f"{TORCHVISION} s = Gather(score, keep) m = Greater(s, half) n = NonZero(m) t = Transpose(n)"
            " y = GatherND(kept, t)",
            1,
        ),
    ],
)
def test_what_is_computed_row_by_row_is_padded_with_zeros_and_indexes_with_minus_one(body, batch):
    model, inputs = detector(body, batch=batch), samples(batch)
    G = imported(model)
    assert_close(run_samples(G, inputs), padded_results(model, G, inputs))


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (f"{TORCHVISION} y = ReduceMean(kept, l0)", "ReduceMean: it works across the rows of a list"),
        (f"{TORCHVISION} y = Concat<axis=0>(kept, box)", "Concat: it works across the rows of a list"),
        (f"{TORCHVISION} y = Gather(kept, back)", "Gather: it works across the rows of a list"),
        (f"{TORCHVISION} y = Slice(kept, l0, back)", "cannot be sliced from its end"),
        (f"{TORCHVISION} u = Unsqueeze(keep, l1) y = Add(u, keep)", "Add: it joins lists"),
        ("y = NonZero(x)", "NonZero: the size of its output depends on the data"),
        ("y = Unique(x)", "Unique: the size of its output depends on the data"),
        ("y = GridSample(x, boxes)", "GridSample: sampling at computed positions is left out"),
        ("y = own.TreeEnsembleRegressor(x)", "TreeEnsembleRegressor: tree ensembles are not compiled"),
    ],
)
def test_what_unused_rows_would_spoil_and_what_has_no_bound_is_refused(body, cause):
    with pytest.raises(NNToolError, match=cause):
        imported(detector(body))


def test_top_k_takes_the_integers_of_a_qdq_model():
    model = detector("q = QuantizeLinear(x, step, zero) d = DequantizeLinear(q, step, zero) y, i = TopK(d, l4)", "y, i")
    G, inputs = imported(model), samples()
    assert G.nodes(TopKParameters)[0].in_qs[0].dtype == np.int8
    assert_close(run_samples(G, inputs), padded_results(model, G, inputs))


def test_calibration_keeps_the_search_in_8_bits_and_the_few_rows_after_it_in_float(tmp_path):
    body = MASKED.replace("Gather(x,", "Gather(p,").replace("Gather(boxes,", "Gather(r,")
    model, rng = detector(f"p = Sigmoid(x) r = Abs(boxes) {body}"), np.random.default_rng(0)
    inputs = [np.abs(crowd(rng, 12, 1, 40)), rng.normal(-2, 2, (12, 1, 3, 40)).astype(np.float32)]
    G = NNGraph.load_graph(saved(tmp_path, model))
    G.quantize(G.collect_statistics(list(map(list, zip(*inputs, strict=True)))))
    kinds = {node.op_name: node.out_qs[0].dtype.name for node in G if node.op_name in ("sigmoid", "abs", "concat")}
    assert kinds == {"sigmoid": "int8", "abs": "int8", "concat": "float32"}
