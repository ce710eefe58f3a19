"""The general converters against ONNX Runtime: in NumPy, in C, and quantized."""

import numpy as np
import onnx
import pytest

from nntool.api import NNGraph
from nntool.graph.ops import QuantizeParameters
from tests.graph.ops.support import assert_close
from tests.importers.onnx.texts import by_onnxruntime, parsed, saved

SHAPE = (1, 4, 6, 8)
CONSTANTS = {
    **{name: np.float32(value) for name, value in {"half": 0.5, "one": 1, "three": 3, "low": -0.25}.items()},
    **{name: np.int64(value) for name, value in {"i0": 0, "i1": 1, "i2": 2, "i3": 3, "last": -1}.items()},
    **{name: np.int64(value) for name, value in {"l1": [1], "l2": [2], "l3": [3], "back": [-1], "far": [-99]}.items()},
    "slopes": np.float32([0.1, -0.2, 0.3, 2]).reshape(4, 1, 1),
    "pads": np.int64([0, 0, 2, -1, 0, 0, 1, 3]),
    "twice": np.int64([1, 2, 1, 2]),
    "picks": np.int64([3, -1, 0, 0]),
    "places": np.arange(24).reshape(1, 4, 6, 1) % 8 - 4,
    "rows": np.int64([[0, 2], [0, -4]]),
    "box": np.moveaxis(np.mgrid[:1, :4, 2:4, -3:-2], 0, -1),
    "off_on": np.float32([-1, 2]),
}
# Each makes y. x lies within -4 and 4, p within 1 and 3, and u within -0.8 and 0.8.
WITH_INTEGER_FORMS = [
    *(f"y = {op}(x)" for op in ("Abs", "Atan", "Celu<alpha=2.0>", "Elu<alpha=0.5>", "Erf", "Gelu", "HardSigmoid")),
    *(f"y = {op}(x)" for op in ("HardSwish", "LeakyRelu", "Mish", "Neg", "Relu", "Selu", "Sigmoid", "Softplus")),
    *(f"y = {op}(x)" for op in ("Softsign", "Tanh", "ThresholdedRelu", "Shrink", "Cosh", "Sinh", "Exp", "Trilu")),
    *(f"y = {op}(p)" for op in ("Log", "Sqrt", "Reciprocal", "Acosh", "ReduceLogSum")),
    *(f"y = {op}(u)" for op in ("Asin", "Acos", "Atanh")),
    *(f"y = {op}(x, p)" for op in ("Add", "Sub", "Mul", "Div", "Max", "Min", "Mean", "Sum", "Concat<axis=1>")),
    *(f"y = Reduce{op}(x, l2)" for op in ("L1", "L2", "LogSumExp", "Max", "Mean", "Min", "Sum", "SumSquare")),
    *(f'y = Pad<mode="{mode}">(x, pads, half)' for mode in ("constant", "reflect", "edge")),
    *(f'y = DepthToSpace<blocksize=2, mode="{mode}">(x)' for mode in ("DCR", "CRD")),
    "y = SpaceToDepth<blocksize=2>(x)",
    "y = Softmax<axis=1>(x)",
    "y = LogSoftmax<axis=2>(x)",
    "y = Clip(x, low, three)",
    "y = Clip(x, one, three)",
    "y = PRelu(x, slopes)",
    "y = Pow(x, i3)",
    "y = CumSum<reverse=1, exclusive=1>(x, i2)",
    "y = Slice(x, back, far, l3, back)",
    "y = Slice(x, far, far, l3, back)",
    "y = Tile(x, twice)",
    "y = Gather<axis=1>(x, picks)",
    "y = Gather<axis=3>(x, index)",
    "y = GatherElements<axis=3>(x, places)",
    "a = GatherND(p, rows) y = ScatterND(x, rows, a)",
    "a = GatherND(p, box) y = ScatterND(x, box, a)",
    "a = Less(x, one) y = Where(a, x, p)",
    "a = SplitToSequence<axis=1>(x, i3) b = SequenceInsert(a, p, i1) c = SequenceErase(b, i0) "
    "y = ConcatFromSequence<axis=1>(c)",
    "a = SplitToSequence<axis=2, keepdims=0>(x) b = SequenceLength(a) c = Sub(b, i2) y = SequenceAt(a, c)",
    "a = SequenceEmpty() b = SequenceInsert(a, x) c = SequenceInsert(b, p) "
    "y = ConcatFromSequence<axis=0, new_axis=1>(c)",
    # x.expand(2, -1, -1, -1), as PyTorch writes it
    "a = Constant<value_ints=[2, -1, -1, -1]>() b = Shape(a) c = ConstantOfShape<value=int64[1] {1}>(b) "
    "d = Mul(c, last) e = Equal(a, d) f = Where(e, c, a) y = Expand(x, f)",
]
OTHERS = [
    *(f"y = {op}(x)" for op in ("Sin", "Cos", "Asinh", "Floor", "Ceil", "Round", "Sign", "IsNaN", "IsInf")),
    *(f"a = Pow(x, i3) y = {op}(a)" for op in ("Atan", "Softplus", "Mish", "Erf")),
    "y = Tan(u)",
    "a = Cast<to=11>(x) b = Cast<to=11>(half) c = Mul(a, b) y = Cast<to=1>(c)",
    "y = Pow(p, x)",
    "y = Mod<fmod=1>(x, p)",
    "y = ReduceProd(p, l1)",
    "y = ArgMax<axis=1, select_last_index=1>(x)",
    "y = OneHot<axis=0>(index, i3, off_on)",
    "a = Less(x, one) b = Greater(x, u) y = Xor(a, b)",
    *(f"y = {op}(index, i3)" for op in ("Add", "Div", "Mod", "Mod<fmod=1>", "Max", "Equal", "Pow")),
    *(f"y = {op}(index)" for op in ("ReduceMean", "ReduceMax", "ArgMin", "Abs", "Sign")),
    "a = Mod(index, i2) b = Unsqueeze(a, l1) y = GatherND(slopes, b)",
    "a = Cast<to=3>(index) b = Mul(a, a) c = Mul(b, b) y = Mul(c, c)",
]


def model_of(cases):
    """One model with an output for each case."""
    model = parsed(
        f"(float{list(SHAPE)} x, float{list(SHAPE)} p, float{list(SHAPE)} u, int64[5] index) => () {{}}", **CONSTANTS
    )
    for number, case in enumerate(cases):
        nodes = parsed(f"() => () {{ {case} }}").graph.node
        own = {name for node in nodes for name in node.output}
        for names in (side for node in nodes for side in (node.input, node.output)):
            names[:] = [f"{name}_{number}" if name in own else name for name in names]
        model.graph.node.extend(nodes)
        model.graph.output.append(onnx.ValueInfoProto(name=f"y_{number}"))
    return model


def sample():
    rng = np.random.default_rng(0)
    floats = [rng.uniform(low, high, SHAPE).astype(np.float32) for low, high in ((-4, 4), (1, 3), (-0.8, 0.8))]
    return [*floats, np.int64([-3, 7, 0, -8, 2])]


def test_float_results_equal_onnxruntime(tmp_path):
    model = model_of(WITH_INTEGER_FORMS + OTHERS)
    G, expected = NNGraph.load_graph(saved(tmp_path, model)), by_onnxruntime(model, sample())
    for runner in ("python", "host"):
        assert_close(G.run(sample(), on=runner).outputs, expected)


def test_quantized_results_are_near_and_need_no_float(tmp_path):
    model = model_of(WITH_INTEGER_FORMS)
    G = NNGraph.load_graph(saved(tmp_path, model))
    G.quantize(G.collect_statistics([sample()]), graph_options={"io": "float"})
    in_float = [n.name for n in G.steps() if n.in_qs and n.out_qs[0].is_float and n.op_name != "output"]
    assert [name for name in in_float if not isinstance(G[name], QuantizeParameters)] == []
    outputs = G.run(sample(), on="python").outputs
    for case, found, wanted in zip(WITH_INTEGER_FORMS, outputs, by_onnxruntime(model, sample()), strict=True):
        assert np.linalg.norm(found - wanted) < 0.1 * np.linalg.norm(wanted), case
    for found, wanted in zip(G.run(sample(), on="host").outputs, outputs, strict=True):
        np.testing.assert_array_equal(found, wanted)


@pytest.mark.parametrize(
    ("opset", "nodes"),
    [
        (9, "y = Softmax(x)"),
        (12, "y = LogSoftmax<axis=-2>(x)"),
        (13, "y = Softmax(x)"),
        (9, "y = Clip<min=-1.0>(x)"),
        (9, "y = Slice<starts=[1, -3], ends=[9, -1], axes=[1, 3]>(x)"),
        (10, "y = Pad<pads=[0, 1, 0, 2, 0, 0, 3, 0], value=1.5>(x)"),
        (11, "a, y = Split<axis=2, split=[1, 5]>(x)"),
        (11, "a = Squeeze(x) y = Unsqueeze<axes=[-1, 1]>(a)"),
        (12, "y = ReduceSum<axes=[1, -1], keepdims=0>(x)"),
        (9, "y, unread = Dropout<ratio=0.3>(x)"),
    ],
)
def test_an_operator_means_what_it_did_in_the_models_opset(tmp_path, opset, nodes):
    model = parsed(f"(float{list(SHAPE)} x) => (y) {{ {nodes} }}", opset)
    G = NNGraph.load_graph(saved(tmp_path, model))
    assert_close(G.run(sample()[:1], on="python").outputs, by_onnxruntime(model, sample()[:1]))


def test_a_scatter_over_a_slice_is_an_update_of_it(tmp_path):
    G = NNGraph.load_graph(saved(tmp_path, model_of(["a = GatherND(p, box) y = ScatterND(x, box, a)"])))
    assert [node.start for node in G.steps() if node.op_name == "update_slice"] == [(0, 0, 2, 5)]
