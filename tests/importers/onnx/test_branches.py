"""If on run-time data against ONNX Runtime, and the inputs that users fix."""

import numpy as np
import pytest

from nntool.api import NNGraph
from nntool.compiler import optimize_graph
from nntool.errors import NNToolError
from nntool.graph.execution import run_graph
from nntool.importers.onnx.importer import import_onnx
from nntool.shell.main import main
from tests.graph.ops.support import assert_close
from tests.importers.onnx.texts import by_onnxruntime, imported, parsed, saved

RNG = np.random.default_rng(0)
IMAGES = RNG.normal(size=(4, 1, 3, 4, 5)).astype(np.float32)
RATES = np.array([16000, 16000, 8000, 8000])
NESTED = parsed(
    """(int64 sr, float[1, 3, 4, 5] x) => (float[1, 3, 4, 5] y, float[2] z) {
    is_wide = Equal(sr, wide)
    y, z = If(is_wide) <
        then_branch = t () => (float[1, 3, 4, 5] a, float[2] b) {
            c = Conv<pads = [1, 1, 1, 1]>(x, w)
            total = ReduceSum<keepdims = 0>(x)
            is_loud = Greater(total, zero)
            a = If(is_loud) <then_branch = u () => (float[1, 3, 4, 5] r) { r = Relu(c) },
                             else_branch = v () => (float[1, 3, 4, 5] s) { s = Identity(x) }>
            b = Identity(pair)
        },
        else_branch = e () => (float[1, 3, 4, 5] f, float[2] g) {
            q = QuantizeLinear(x, step)
            f = DequantizeLinear(q, step)
            g = Neg(pair)
        }>
    }""",
    wide=np.int64(16000),
    w=RNG.normal(size=(3, 3, 3, 3)).astype(np.float32),
    zero=np.float32(0),
    step=np.float32(0.1),
    pair=np.float32([1, 2]),
)
IMAGES[1] = -IMAGES[0]


def test_nested_branches_equal_onnx_runtime():
    G = imported(NESTED)
    optimize_graph(G)
    assert {len(guard) for guard in G.guards.values()} == {1, 2}
    for rate, x in zip(RATES, IMAGES, strict=True):
        assert_close(run_graph(G, [np.array(rate), x]), by_onnxruntime(NESTED, [np.array(rate), x]))


@pytest.mark.parametrize("given", [{"sr": 8000}, {"input_1": np.array([8000])}, ["sr = 8e3"], "sr=[8000],sr=8000"])
def test_a_fixed_input_folds_its_branch_away(given, tmp_path):
    G = NNGraph.load_graph(saved(tmp_path, NESTED), input_values=given).recipe.graph
    assert [node.full_name for node in G.input_nodes()] == ["input_1 (x)"] and not G.guards
    assert_close(run_graph(G, [IMAGES[0]]), by_onnxruntime(NESTED, [np.array(8000), IMAGES[0]]))


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ("16000", "needs a name, as in sr=16000; the model has sr, x"),
        ("rate=16000", "names 'rate', which is not an input"),
        ("sr=16k", "'16k' is not a value"),
        ("sr=nan", "is not a value"),
        ("sr=0.5", "gives 0.5 for sr, which its int64 cannot hold"),
        ("x=1e40", "which its float32 cannot hold"),
        ("sr=16,000", "gives 2 numbers for sr"),
        ("sr=1 input_1=2", "gives two values"),
        ("sr=1,x=0", "without an input"),
    ],
)
def test_a_value_that_does_not_fit_is_refused(given, message):
    with pytest.raises(NNToolError, match=message):
        import_onnx(NESTED.SerializeToString(), input_values=[given])


def test_branches_of_two_shapes_need_a_fixed_input(tmp_path, capsys):
    model = parsed("""(float[2, 3] x, bool turns) => (y) {
        y = If(turns) <then_branch = t () => (a) { a = Transpose(x) }, else_branch = e () => (b) { b = Relu(x) }>
    }""")
    command = ["compile", str(saved(tmp_path, model)), "-o", str(tmp_path / "project")]
    assert main(command) != 0
    assert "unless --input-value decides which runs (found 3x2 and 2x3)" in capsys.readouterr().err
    assert main([*command, "--input-value", "turns=True"]) == 0
