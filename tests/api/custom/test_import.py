"""What is not supported opens as opaque nodes."""

from pathlib import Path

import numpy as np
import pytest

from nntool.api import NNGraph, NNToolError, register_operator
from nntool.graph.ops.opaque import OpaqueParameters
from nntool.shell.main import main
from tests.api.custom.support import custom, flip, flip_in_numpy, opened, sandwich
from tests.graph.ops.test_control_flow import loop
from tests.graph.ops.test_variables import Program, handle
from tests.models.builder import ModelBuilder, Tensor, constant

ATTRIBUTES = {"rate": 0.5, "mode": 'a*/"\n', "box": {"sizes": [1, -2]}, "blob": b"\0\xff", "on": True, "no": None}


def odd_model():
    b = ModelBuilder()
    x = b.input([1, 4, 4, 2])
    shapes = [(), (0, 3), (2**30, 2**30), (1,) * 9, (3, -7)]
    outputs = [b.op("TANH", [custom(b, "Odd", [x], shape)]) for shape in shapes]
    text = b.add("FlexAsString", [x, None, constant([1, 2])], [Tensor((2,), "string")], custom_options=b"\1\2\3")[0]
    outputs += [text, b.op("RELU", [b.input([4], "string")], "int8"), b.op("CAST", [x], "float64")]
    outputs += [custom(b, "Set", [], [3], like=x, **ATTRIBUTES), b.conv(x, 3, activation="TANH")]
    outputs += b.add("REVERSE_SEQUENCE", [x, [1]], [Tensor((1, 4, 4, 2), "int8", 0.1, 3)], seq_dim=1)
    b.add("Print\n", [x], [])
    return opened(b, outputs)


def test_any_model_can_be_shown_drawn_saved_and_partitioned(tmp_path):
    G = odd_model()
    G.fusions()
    shown = G.show()
    for text in ("opaque Odd", "0x3", "1073741824x1073741824", "3x?", "string", "opaque Print\\n", "activation TANH"):
        assert text in shown
    assert "opaque FlexAsString" in G.draw(filepath=tmp_path).read_text()
    again = NNGraph.load_graph(G.write_graph_state(tmp_path))
    assert again.show() == shown
    assert again.partition().show() == G.partition().show()
    nodes = {node.operator: node for node in again.nodes(OpaqueParameters)}
    assert nodes["Set"].options == ATTRIBUTES
    assert (builtin := nodes["REVERSE_SEQUENCE"]).options == {"seq_dim": 1, "batch_dim": 0}
    assert (builtin.out_dims[0].shape, builtin.out_qs[0].tensor_zero_point) == ([1, 4, 4, 2], 3)
    assert (nodes["FlexAsString"].custom_options, nodes["FlexAsString"].absent) == (b"\1\2\3", (1,))


@pytest.mark.parametrize(
    "command", ["compile -o out", "compile -o out --calibrate x.npy", "run --input x.npy --on python", "-g"]
)
def test_using_it_is_refused_with_the_ways_out(command, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    b, outputs = sandwich("float32")
    (tmp_path / "m.tflite").write_bytes(b.build(outputs))
    first, *others = command.split()
    assert main([first, "m.tflite", *others]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    cause, _, advice = line.partition(". ")
    assert cause.endswith("): CUSTOM: the operator 'Flip' is not supported, in CUSTOM_0_1")
    assert "--operators" in advice
    assert "--partition" in advice
    assert [path.name for path in tmp_path.iterdir()] == ["m.tflite"]


def test_a_model_for_another_chip_has_one_cause():
    b = ModelBuilder()
    x, scratch = b.input([4]), Tensor((64,), "uint8")
    G = opened(b, [b.op("MATRIX_DIAG", [custom(b, "ethos-u", [x, scratch], [4])])])
    assert "opaque ethos-u" in G.show()
    for use in (G.partition, lambda: G.run(np.zeros(4, np.int8))):
        with pytest.raises(NNToolError, match=r"\A[^\n]*by Vela[^\n]*\Z"):
            use()


def test_no_pass_folds_merges_or_drops_one():
    b = ModelBuilder()
    x, fixed = b.input([4]), constant([1, 2, 3, 4], "int8", 0.05)
    custom(b, "Unread", [b.op("TANH", [x])], [4])
    G = opened(b, [custom(b, "Random", [each], [4]) for each in (x, x, fixed)])
    names = [node.name for node in G.steps()]
    G.fusions()
    assert [node.name for node in G.steps()] == names


def test_a_registration_gives_the_shapes_that_a_model_leaves_out():
    b = ModelBuilder()
    outputs = [b.op("NEG", [b.op("Flip", [b.input([1, 3], "float32")])])]
    x, G = np.float32([[1, 2, 3]]), opened(b, outputs)
    register_operator("Flip", numpy=flip_in_numpy, output_shapes=lambda op: [op.inputs[0].shape])
    with pytest.raises(NNToolError, match="no known shape: register it with output_shapes, before the model is opened"):
        G.run(x, on="python")
    assert opened(b, outputs).run(x, on="python").outputs[0].tolist() == [[-3, -2, -1]]


def test_a_fixed_loop_has_a_node_for_each_step_and_any_other_is_one():
    def model(steps):
        b = ModelBuilder()
        x, count = b.input([1, 3]), steps or b.input([], "int32", None)
        return opened(b, loop(b, count, [x], lambda body, counter, value: [flip(body, value, (1, 3))]))

    assert [node.name for node in model(None).nodes(OpaqueParameters)] == ["WHILE_0_0"]
    with pytest.raises(NNToolError, match=r"steps must be fixed.*\n.*'Flip' is not supported, in CUSTOM_2_1"):
        model(None).run([], on="python")
    register_operator("Flip", numpy=flip_in_numpy)
    assert model(3).run(np.int8([[1, 2, 3]]), on="python").outputs[0].tolist() == [[3, 2, 1]]


def test_a_kept_state_opens_with_its_attributes():
    """Like those of tests/state/kept, the file is never written again."""
    G = NNGraph.load_graph(Path(__file__).with_name("kept_version_1.json"))
    assert {node.operator: node.options for node in G.nodes(OpaqueParameters)}["Set"] == ATTRIBUTES
    assert "3x?" in G.show()


def test_an_operator_that_is_handed_a_variable_rules_out_a_partition():
    b = Program()
    name = b.variable(constant([1.0], "float32"))
    b.add("Bump", [handle(b, name)], [])
    with pytest.raises(NNToolError, match="resource variables"):
        opened(b, [b.op("ADD", [b.read(name), b.input([1], "float32")])]).partition()
