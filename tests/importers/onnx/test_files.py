"""Whole files: their structure, their external data, and what is refused."""

import sys

import numpy as np
import onnx
import pytest

from nntool.api import NNGraph
from nntool.errors import NNToolError
from tests.importers.onnx.texts import parsed, saved

X = np.float32([[-1, 2, 3]])
SIGNATURE = "(float[1,3] x) => (y)"


def result(path):
    return NNGraph.load_graph(path).run([X], on="python").outputs[0].tolist()


def refusal(path):
    with pytest.raises(NNToolError) as caught:
        result(path)
    return str(caught.value)


def test_a_model_is_known_by_its_content_and_an_initializer_is_no_input(tmp_path):
    model = parsed("(float[3] w, float[1,3] x) => (y) { y = Add(x, w) }", w=np.float32([1, 2, 3]))
    assert result(saved(tmp_path, model, "model.tflite")) == [[0, 4, 6]]


def test_without_the_package_the_message_says_how_to_install_it(tmp_path, monkeypatch):
    path = saved(tmp_path, parsed(f"{SIGNATURE} {{ y = Relu(x) }}"))
    monkeypatch.setitem(sys.modules, "onnx", None)
    assert refusal(path).endswith("[onnx]'")


def test_nodes_keep_their_names_and_may_come_in_any_order(tmp_path):
    nodes = '["twin"] y = Tanh(d) a = Abs(x) ["Abs_1"] b = Exp(a) ["twin"] c = Neg(b) ["input_1"] d = Sin(c) z = Odd(x)'
    G = NNGraph.load_graph(saved(tmp_path, parsed(f"{SIGNATURE} {{ {nodes} }}")))
    assert [node.name for node in G.steps()] == [
        "input_1",
        "Abs_1_1",
        "Abs_1",
        "twin",
        "input_1_4",
        "twin_0",
        "output_1",
    ]


def test_functions_are_inlined_and_constant_branches_taken(tmp_path):
    text = f"""{SIGNATURE} {{ a = own.Leak<slope=0.5>(x) y = own.Leak(a) }}
    <domain: "own", opset_import: ["": 20]>
    Leak<slope: float = 0.25>(v) => (w) {{
        n = Size(v) one = Constant<value_int=1>() many = Greater(n, one)
        w = If(many) <then_branch = t () => (r) {{ r = LeakyRelu<alpha: float = @slope>(v) }},
                      else_branch = e () => (s) {{ s = Det(v) }}>
    }}"""
    assert result(saved(tmp_path, parsed(text))) == [[-0.125, 2, 3]]


def test_all_that_is_not_supported_is_listed_and_the_model_still_opens(tmp_path):
    nodes = """a, i = TopK(x, k) ["top"] h = RandomUniformLike(a) ["odd"] b = own.Odd(h)
        c = Relu(b) ["late"] d = own.Odd(c)
        ["new"] e = Relu<slope=2.0>(x) ["sized"] f = Tile(x, i) ["mode"] g = Pad<mode="far">(x, pads)
        y = Sum(d, e, f, g)"""
    path = saved(tmp_path, parsed(f"{SIGNATURE} {{ {nodes} }}", k=[2], pads=[0] * 4))
    G = NNGraph.load_graph(path)
    assert [dim.shape for dim in G["top"].out_dims] == [[1, 2]]
    assert "odd" in NNGraph.load_graph(G.write_graph_state(tmp_path)).show()
    assert sorted(refusal(path).splitlines()[1:-1]) == [
        "  Pad: mode=far is not supported, in mode",
        "  RandomUniformLike: the operator is not supported, in top",
        "  Relu: the attribute slope is not part of the operator in the model's opset, in new",
        "  Tile: the repeats must be constant, in sized",
        "  own.Odd: the operator is not supported, in odd, late",
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("{ y = Relu(z) }", "Relu_0 reads 'z', which nothing writes"),
        ("{ a = Relu(x) }", "an output reads 'y'"),
        ("{ a = Add(x, y) y = Relu(a) }", "depends on its own output"),
        ("{ y = Relu(x) y = Abs(x) }", "'y' is written twice"),
        ("{ y = Add(x) }", "Add_0 has 1 inputs"),
        ("{ y = Concat(x, x) }", "lacks the attribute axis"),
        ('{ y = Softmax<axis="one">(x) }', "axis of Softmax_0 has the wrong type"),
        ("{ y = Softmax<axis=7>(x) }", "Softmax_0: a tensor with 2 axes has no axis 7"),
        ("{ y = Cast<to=999>(x) }", "no tensor type number 999"),
        ("{ y = Reshape(x, huge) }", "Reshape_0: an input of shape 1x3 cannot be reshaped"),
        ("{ y = ConstantOfShape(huge) }", "ConstantOfShape_0: the model is past the limit of 67,108,864 values"),
        ("{ y = Tile(x, huge) }", "past the limit"),
        ("{ y = Gather(x, huge) }", "Gather_0: an index lies outside"),
        ('{ y = own.F(x) } <domain: "own"> F(v) => (w) { w = own.F(v) }', "nested past the limit"),
    ],
)
def test_a_damaged_model_gets_one_line(tmp_path, text, cause):
    message = refusal(saved(tmp_path, parsed(f"{SIGNATURE} {text}", huge=[10**6, 10**6])))
    assert cause in message
    assert "\n" not in message


def test_other_faults_of_a_file(tmp_path):
    model = parsed(f"{SIGNATURE} {{ y = Add(x, w) }}", w=np.float32([1, 2, 3]))
    path = saved(tmp_path, model)
    path.write_bytes(path.read_bytes()[:40])
    assert "cut short" in refusal(path)
    model.graph.initializer[0].raw_data = bytes(5)
    assert "'w' does not hold the values of its shape" in refusal(saved(tmp_path, model))
    model.graph.initializer[0].dims[0] = 2**40
    assert "past the limit" in refusal(saved(tmp_path, model))
    assert "opset 6, and nntool reads 7 to" in refusal(saved(tmp_path, parsed(f"{SIGNATURE} {{ y = Relu(x) }}", 6)))
    assert "x has the type uint16" in refusal(saved(tmp_path, parsed("(uint16[1,3] x) => (y) { y = Relu(x) }")))


def test_external_data_is_read_from_the_models_folder_only(tmp_path):
    (folder := tmp_path / "model").mkdir()
    model, path = parsed(f"{SIGNATURE} {{ a = Add(x, v) y = Mul(a, w) }}", v=X, w=-X), folder / "model.onnx"
    onnx.save(model, path, save_as_external_data=True, location="weights", size_threshold=0)
    assert result(path) == [[-2, -8, -18]]
    (tmp_path / "weights").write_bytes((folder / "weights").read_bytes())
    (folder / "weights").write_bytes(bytes(20))
    assert "weights ends inside the tensor 'w'" in refusal(path)
    (folder / "weights").unlink()
    assert "weights, which is missing" in refusal(path)
    (folder / "weights").symlink_to(tmp_path / "weights")
    assert "a link to outside the model's folder" in refusal(path)
    for location in ("../weights", str(tmp_path / "weights")):
        model.graph.initializer[0].external_data[0].value = location
        assert "outside the model's folder" in refusal(saved(folder, model))
