"""`adjust` and `freeze`: the inputs and outputs that NNTool's applications expect."""

import functools
import itertools
import re
import runpy

import numpy as np
import pytest

from nntool.api import NNGraph, NNToolError, types
from nntool.api.quantization import QType
from nntool.api.utils import model_settings, quantization_options
from nntool.graph.execution import run_graph
from nntool.sdk.interface import application_graph
from nntool.shell.scripts import ScriptLine
from tests.graph.ops.test_detection import one_detector
from tests.models import litert
from tests.models.builder import ModelBuilder
from tests.state.support import shell_after
from tests.support import BOOT, IMAGES, MODEL, ROOT, litert_output, stored_pixels

Q15 = QType(np.int16, 2**-15)
PIXELS = np.random.default_rng(0).integers(0, 256, (6, 4, 5, 3))
PIXELS[0, 0, 0] = 0, 255, 255


def write_model(path, dtype="int8", io=None):
    """Its outputs are an image and a softmax."""
    b = ModelBuilder()
    x = b.input([1, 4, 5, 3], io or dtype, 1 / 255, 0 if io == "uint8" else -128)
    x = b.op("QUANTIZE", [x], "int8", 1 / 255, -128) if io else x
    image = b.conv(x, 2, scale=0.004, zero_point=3)
    outputs = [image, b.op("SOFTMAX", [b.dense(b.op("RESHAPE", [image, [1, 40]]), 4)], beta=1.0)]
    if io == "float32":
        outputs = [b.op("DEQUANTIZE", [each], "float32") for each in outputs]
    elif io:
        outputs = [b.op("QUANTIZE", [each], "uint8", each.scale, each.zero_point + 128) for each in outputs]
    path.write_bytes(b.build(outputs))
    return path


@pytest.fixture
def floats(tmp_path, monkeypatch):
    """A float model and its samples, in the working directory."""
    monkeypatch.chdir(tmp_path)
    np.save("hwc.npy", (PIXELS / 255).astype(np.float32))
    return write_model(tmp_path / "net.tflite", "float32")


one_shell = functools.cache(shell_after)  # starting one takes longer than these commands


def after(*commands):
    one_shell().play([ScriptLine("test", command) for command in ("open net.tflite", *commands)])
    return one_shell().graph


def ends(G):
    return [(node.out_dims[0].shape, node.out_qs[0].dtype.name) for node in (*G.input_nodes(), *G.output_nodes())]


def described(G):
    constants = {node.name: node.value.tobytes() for node in application_graph(G.recipe).nodes(types.ConstantInputNode)}
    return [(node.name, node.step_idx, node.out_dims, node.out_qs, node.at_options) for node in G], constants


@pytest.mark.parametrize("io", [None, "float32", "uint8"])
def test_an_imported_model_gives_literts_results_at_nntools_edges(tmp_path, io):
    plain = write_model(tmp_path / "plain.tflite").read_bytes()
    image, scores = litert.run(plain, [(PIXELS[:1] - 128).astype(np.int8)])
    G = NNGraph.load_graph(path := write_model(tmp_path / "net.tflite", io=io))
    own = G.copy()
    G.adjust_order()
    given = np.moveaxis(PIXELS[0] - (0 if io == "uint8" else 128), -1, 0).astype("uint8" if io == "uint8" else "int8")
    assert ends(G) == [([3, 4, 5], given.dtype.name), ([2, 4, 5], "int8"), ([4], "int16")]
    wanted = [np.moveaxis(image[0], -1, 0), (scores[0].astype(np.int16) + 128) * 128]

    real = np.moveaxis(PIXELS[0] / 255, -1, 0)
    for results in (G.execute([given], quantize=True), G.execute([real], quantize=True)):
        np.testing.assert_equal([results[0][0], results[-2][0], results[-1][0]], [given, *wanted])
    np.testing.assert_equal(run_graph(application_graph(G.recipe), [given]), wanted)
    np.testing.assert_equal(G.execute([real], dequantize=True)[-1][0], wanted[1] / 2**15)
    np.testing.assert_allclose(G.execute([real])[-2][0], np.moveaxis(own.execute([PIXELS[0] / 255])[-2][0][0], -1, 0))

    G.export(tmp_path / "again.tflite")
    sample = own[0].out_qs[0].quantize(PIXELS[:1] / 255)
    np.testing.assert_equal(G.run(sample, on="python").outputs, litert.run(path.read_bytes(), [sample]))
    assert ends(NNGraph.load_graph(tmp_path / "again.tflite")) == ends(own)
    assert ends(application_graph(own.recipe)) == [([4, 5, 3], given.dtype.name), ([4, 5, 2], "int8"), ([4], "int16")]


@pytest.mark.parametrize(
    ("command", "shapes"),
    [
        ("freeze input_1", [[4, 5, 3], [2, 4, 5]]),
        ("freeze 0 output_1", [[4, 5, 3], [4, 5, 2]]),
        ("freeze input_1 output_1 --transpose 1,2,0", [[5, 3, 4], [5, 2, 4]]),
        ("nodeoption output_1 FIXED_ORDER 1", [[3, 4, 5], [4, 5, 2]]),
        ("qtune --step * hwc=True", [[4, 5, 3], [4, 5, 2]]),
        ("imageformat input_1 rgb888", [[4, 5, 3], [2, 4, 5]]),
    ],
)
def test_what_keeps_channels_last(floats, command, shapes):
    for G in (after(command, "adjust"), after("adjust", command)):
        assert [shape for shape, _ in ends(G)] == [*shapes, [4]]


def test_a_frozen_order_moves_the_values_and_a_second_freeze_undoes_it(floats):
    own, x = after(), PIXELS[0] / 255
    G = after("adjust", "freeze input_1 output_1 --transpose 1,2,0")
    np.testing.assert_equal(G.execute([x.transpose(1, 2, 0)])[-2][0], own.execute([x])[-2][0][0].transpose(1, 2, 0))
    assert described(after("freeze 0", "aquant hwc.npy", "freeze 0", "adjust")) == described(
        after("adjust", "aquant hwc.npy")
    )
    for command, cause in [("freeze CONV_2D_0_0", "no input or output"), ("freeze 0 --transpose 0,1", "of the 3 axes")]:
        with pytest.raises(NNToolError, match=cause):
            after(command)


def test_only_a_convolution_or_the_like_makes_an_edge_channels_first(tmp_path):
    b = ModelBuilder()
    (tmp_path / "sum.tflite").write_bytes(b.build([b.op("ADD", [b.input([1, 4, 5, 3]), b.input([1, 4, 5, 3])])]))
    assert ends(shell_after(f"open {tmp_path}/sum.tflite", "adjust").graph) == [([4, 5, 3], "int8")] * 3


@pytest.mark.parametrize("io", ["float32", "uint8"])
def test_fusions_leave_an_output_its_integer_type(floats, io):
    b = ModelBuilder()
    x = b.op("LOGISTIC", [b.dense(b.input([1, 4]), 3)])
    floats.write_bytes(b.build([b.op("DEQUANTIZE" if io == "float32" else "QUANTIZE", [x], io, 1 / 256, 0)]))
    for commands in ([], ["fusions", "adjust"], ["adjust", "fusions"]):
        assert application_graph(after(*commands).recipe)[-1].out_qs == [QType(np.int8, 1 / 256, -128)]


def test_commands_give_one_graph_in_any_order(floats):
    def graphs(fixed, *movable):
        commands = [*fixed, *movable]
        orders = [order for order in itertools.permutations(commands) if [c for c in order if c in fixed] == fixed]
        for place in np.random.default_rng(0).choice(len(orders), 3):
            order = list(orders[place])
            order.insert(place % len(order), "save_state s.json\nopen s.json")
            yield described(after(*"\n".join(order).splitlines()))

    quantizing = ["aquant hwc.npy", "qtune --step CONV_2D_0_0 bits=16"]
    for last in ("freeze output_1", "imageformat input_1 rgb888 shift_int8"):
        first, *others = graphs(
            quantizing[: 1 if "image" in last else 2], "adjust", "fusions", "nodeoption 0 ALLOCATE 1", last
        )
        assert all(other == first for other in others)


def test_the_nodes_of_adjust_take_no_step_numbers(floats):
    G = after("adjust")
    assert [G[step].name for step in (0, 3, -3, -1)] == ["input_1", "CONV_2D_0_0", "SOFTMAX_0_3", "output_2"]
    assert [G[name].step_idx for name in ("input_1_order", "CONV_2D_0_0")] == [0, 3]
    assert G.execute([np.zeros((3, 4, 5))])[3][0].shape == (1, 4, 5, 2)


@pytest.mark.parametrize(
    ("options", "qtype"),
    [
        ("", QType(np.int8, 1 / 127)),
        ('-N "x: x*255/128-1"', QType(np.int8, 1 / 128)),
        ("--force_input_size 16", QType(np.int16, 1 / 32767)),
        ('-s POW2 -N "x: x*255"', QType(np.int16, 2**-7)),
        ("-s POW2 -f 8", QType(np.int8, 2**-7)),
        ("--io uint8", QType(np.uint8, 1 / 255)),
    ],
)
def test_a_calibrated_input_is_symmetric(floats, options, qtype):
    G = application_graph(after(f"aquant hwc.npy {options}").recipe)
    assert (G[0].out_qs, G[-1].out_qs) == ([qtype], [Q15])
    if "POW2" in options:
        assert (np.log2(G[-2].out_qs[0].tensor_scale) % 1, G[-2].out_qs[0].tensor_zero_point) == (0, 0)


def test_samples_may_be_in_the_adjusted_layout(floats):
    np.save("chw.npy", chw := np.moveaxis(np.load("hwc.npy"), -1, 1))
    chw.tofile("chw.dat")
    G = after("adjust", "aquant hwc.npy")
    for files in ("chw.npy", "chw.dat -F float32"):
        assert described(after("adjust", f"aquant {files}", f"dump {files} -q", f"astats {files}")) == described(G)
    errors = G.qerror("chw.npy")
    assert errors == G.qerror("hwc.npy")
    assert all(G[each.step] is G[each.name] and each.cos_sim > 0.9999 for each in errors)
    labels = [int(G.execute([each])[-1][0].argmax()) for each in chw]
    assert G.validate("chw.npy", labels, node=-1).float_predictions.tolist() == labels


def test_an_autotiler_model_is_measured_on_the_calibration_samples(floats, capsys):
    shell_after("open net.tflite", "compile -o out --target autotiler --calibrate hwc.npy")
    qsnrs = re.findall(r"Output_\d: (\S+) dB", capsys.readouterr().out.split("on 6 calibration sample(s)")[1])
    assert [float(each) > 30 for each in qsnrs] == [True, True]


def test_images_are_read_as_ever_and_a_grey_one_needs_no_transpose():
    G = NNGraph.load_graph(MODEL)
    G.adjust_order()
    assert G[0].out_dims[0].shape == [1, 28, 28]
    assert not G.nodes(types.TransposeNode)
    scores = litert_output(stored_pixels(BOOT))[0]
    np.testing.assert_equal(G.execute(BOOT, quantize=True)[-1][0], (scores.astype(np.int16) + 128) * 128)
    G.quantize(graph_options={"softmax_out_8bits": True})
    np.testing.assert_array_equal(G.execute(BOOT, quantize=True)[-1][0], scores, strict=True)


def test_nntools_options_are_translated_warned_of_or_refused(floats):
    old = "--no_narrow_weights --max_precision_limit 3 --kernel_type lut"
    assert described(after(f"aquant hwc.npy --sq_bits 16 {old}")) == described(after("aquant hwc.npy --bits 16"))
    assert described(after("aquant hwc.npy -s POW2", "qtune --step * scheme=scaled"))[0][0][3] == [QType()]
    G = after("aquant hwc.npy")
    G.quantize(node_options={"CONV_2D_0_0_fusion": {"force_output_size": 16, "use_ne16": False}})
    assert G["CONV_2D_0_0"].out_qs[0].dtype == np.int16
    with pytest.warns(UserWarning, match="no bfloat16"):
        G.quantize(schemes=["float"], graph_options={"float_type": "bfloat16"})
    assert {dtype for _, dtype in ends(application_graph(G.recipe))} == {"float32"}
    for command, cause in [("aquant hwc.npy --use_ne16", "NE16"), ("aquant --stats x.pickle", "can run any code")]:
        with pytest.raises(NNToolError, match=cause):
            after(command)


def test_the_old_form_of_qtune_warns_and_changes_nothing(floats):
    with pytest.warns(UserWarning, match="qtune without --step"):
        assert described(after("qtune * option --hwc", "adjust")) == described(after("adjust"))


def test_edges_are_integer_even_beside_an_operator_that_stays_float(floats):
    b = ModelBuilder()
    x = b.input([1, 4, 5, 3], "float32")
    floats.write_bytes(b.build([b.op("POW", [x, x])]))
    G = after("adjust", "aquant hwc.npy")
    assert G["POW_0_0"].out_qs == [QType()]
    assert ends(G) == [([4, 5, 3], "int8")] * 2
    real = np.round(PIXELS[0] / 255 * 127) / 127
    step = G[-1].out_qs[0].tensor_scale
    np.testing.assert_allclose(G.execute([real], dequantize=True)[-1][0], real**real, atol=0.51 * step)
    assert ends(after("adjust", "aquant hwc.npy", "qtune --step POW_0_0 scheme=float"))[1] == ([4, 5, 3], "float32")


def test_a_model_that_came_quantized_can_be_calibrated_and_its_pixels_stay_unsigned(floats):
    write_model(floats, io="uint8")
    assert ends(after("adjust", "aquant hwc.npy")) == [([3, 4, 5], "uint8"), ([2, 4, 5], "int8"), ([4], "int16")]


def test_a_detector_gives_q14_boxes_and_int8_classes_and_scores(tmp_path):
    model, inputs = one_detector("uint8")
    (tmp_path / "ssd.tflite").write_bytes(model)
    G = NNGraph.load_graph(tmp_path / "ssd.tflite")
    boxes, classes, scores, count = (each[0] for each in G.run([each[0] for each in inputs], on="python").outputs)
    G.adjust_order()
    found = run_graph(application_graph(G.recipe), [each[0, 0] for each in inputs])
    assert count > 1
    assert ends(G)[2:] == [([10, 4], "int16"), ([10], "int8"), ([10], "int8")]
    np.testing.assert_allclose(found[0], np.clip(boxes * 2**14, -(2**15), 2**15 - 1), atol=0.5, rtol=0)
    np.testing.assert_array_equal(found[1], classes)
    np.testing.assert_allclose(found[2], np.minimum(scores * 2**7, 127), atol=0.5, rtol=0)
    assert len(G.run([each[0] for each in inputs], on="python").outputs) == 4


def test_the_worked_example_runs(tmp_path, capsys):
    runpy.run_path(str(ROOT / "examples" / "quantize_for_application.py"))["main"](tmp_path / "fashion.json")
    answers = re.findall(r"^(\w+): ([\w ]+), \d+ in Q15", capsys.readouterr().out, re.MULTILINE)
    assert [answer.lower().replace(" ", "_") for _, answer in answers] == [image.stem for image in IMAGES]
    G = NNGraph.load_graph(tmp_path / "fashion.json")
    assert (G[0].allocate, G[0].fixed_order, G.settings) == (True, False, {"graph_monitor_cycles": True})
    assert G.quantization["CONV_2D_0_0_fusion", "CONV_2D_0_0"].out_qs[0].dtype == np.int16
    assert ends(G) == [([1, 28, 28], "int8"), ([10], "int16")]


def test_python_names_what_it_does_not_do():
    with pytest.warns(UserWarning, match="without use_hard_tanh"):
        NNGraph.load_graph(MODEL, use_hard_tanh=True, remove_quantize_ops=False)
    with pytest.raises(NNToolError, match="use_ne16 asks for NE16"):
        quantization_options(use_ne16=True)
    with pytest.warns(UserWarning, match="unknown setting 'graph_l1_promotion'"):
        assert model_settings(graph_l1_promotion=1, l1_size=50_000) == {"l1_size": 50_000}
