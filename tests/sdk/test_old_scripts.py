"""What scripts written for NNTool rely on: variables, names, step numbers, and lines that it passed over."""

import warnings

import numpy as np
import pytest

from nntool.api import NNGraph, NNToolError
from nntool.api.types import SSDDetectorParameters
from nntool.interpreter.nntool_shell import NNToolShell
from nntool.shell.main import main
from nntool.shell.selectors import select_nodes
from tests.graph.ops.test_detection import one_detector
from tests.models.builder import ModelBuilder
from tests.state.support import shell_after
from tests.support import BOOT, MODEL

OPEN = f"open '{MODEL}'"
CONV, PAD, RELU = "CONV_2D_0_1", "PAD_0_0", "RELU_0_2"


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    b = ModelBuilder()
    padded = b.op("PAD", [b.input([1, 7, 6, 3], "float32"), [[0, 0], [1, 1], [1, 1], [0, 0]]])
    (tmp_path / "net.tflite").write_bytes(b.build([b.op("RELU", [b.conv(padded, 4, padding="VALID")])]))


def warnings_of(*commands):
    with warnings.catch_warnings(record=True, action="always") as caught:
        shell = shell_after(*commands)
    return shell, [str(each.message) for each in caught if each.category is UserWarning]


@pytest.mark.parametrize("form", ["$(RAM)", "{RAM}", "${RAM}", '"$(RAM)"', "AT_MEM_L3_$(KIND)RAM"])
def test_variables_expand_in_settings(form, monkeypatch):
    monkeypatch.setenv("RAM", "AT_MEM_L3_QSPIRAM")
    monkeypatch.setenv("KIND", "QSPI")
    assert shell_after(f"set l3_ram_device {form}").settings == {"l3_ram_device": "AT_MEM_L3_QSPIRAM"}


def test_a_value_is_words_and_never_a_redirection(tmp_path, monkeypatch):
    for name, value in {"FLAGS": "-s -c a>b.csv", "DIR": "my #1 | files", "NORM": "x: x >> 1"}.items():
        monkeypatch.setenv(name, value)
    shell = shell_after(OPEN, "show $(FLAGS)", 'save_state "$(DIR)/s.json"', "set input_norm_func $(NORM)")
    assert "constant" in (tmp_path / "a>b.csv").read_text()
    assert {path.name for path in tmp_path.iterdir()} == {"net.tflite", "a>b.csv", "my #1 | files"}
    assert shell.settings == {"input_norm_func": "x: x >> 1"}


def test_a_simulators_placeholders_are_no_variables(tmp_path):
    (tmp_path / "arguments.py").write_text("import sys; open('seen', 'w').write(sys.argv[1])")
    shell_after("run_pyscript arguments.py 'run {elf} {flash}'")
    assert (tmp_path / "seen").read_text() == "run {elf} {flash}"


@pytest.mark.parametrize(
    ("line", "text"),
    [
        ("set graph_monitor_cycles $(NOT_SET)", "$(NOT_SET) expands to nothing"),
        ("set graph_monitor_cycle false", "did you mean graph_monitor_cycles?"),
        ('set l3_ram_device "_SOME_RAM_"', "takes one of AT_MEM_L3_HRAM"),
        ("set graph_l1_promotion 2", "unknown setting"),
        ("set graph_size_opt much", "takes a whole number"),
        ("set graph_dump_tensor 7", "the chip prints no tensors"),
        ("show $(NOT_SET)", "NOT_SET is not set"),
        ("fusions -a fuse_pads", "did you mean fuse_pad?"),
        ("nodeoption DW_CONV_2D_0_5_fusion PARALLELFEATURES 0", "no node matches"),
        ("nodeoption CONV* PARALLELFEATURES 0", "PARALLELFEATURES has no effect"),
        ("nodeoption * RNN_USE_HARDACT 1", "keeps the exact activations"),
        ("nodeoption CONV_2D_0_1 ALLOCATE 1", "has no option ALLOCATE"),
        ("open net.tflite --use_hard_tanh --use_lut_sigmoid -q", "keeps the exact activations"),
    ],
)
def test_a_line_that_nntool_passed_over_warns_once(line, text):
    shell, warned = warnings_of("set graph_monitor_cycles true", "open net.tflite", line, line, "set l1_size 9")
    assert [(each.startswith("line 3: "), text in each) for each in warned] == [(True, True)]
    assert (shell.settings["graph_monitor_cycles"], shell.settings["l1_size"], len(shell.graph)) == (True, 9, 7)


def test_harmless_lines_are_quiet(capsys):
    _, warned = warnings_of(
        "set debug true",
        "set log_level WARNING",
        "set graph_reorder_constant_in false",
        "set l2_ram_ext_managed False",
        "set graph_dump_tensor 0",
        "set privileged_l3_flash_size 1850000",
        "open net.tflite --no_fold_batchnorm",
        "fusions -a scaled_match_group expression_matcher rnn_unpack --no_postprocess",
        "fusions --pow2",
        "show -t -w 120",
    )
    assert (warned, capsys.readouterr().err) == ([], "")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("set graph_monitor_cycles maybe", "takes true or false"),
        ("set graph_monitor_cvar_name a[1];", "takes a name of letters"),
        ("set input_divisr 255", "did you mean input_divisor"),
        ("set INPUT_OFFSET -1", "did you mean input_offset"),
        ("set l3_ram_ext_manged true", "did you mean l3_ram_ext_managed"),
        ("set input_norm_func $(NOT_SET)", "expands to nothing: export it"),
        ("set default_input_exec_location AT_MEM_L3_HYPERRAM", "takes one of"),
        ("nodeoption input_0 FIXED_ORDER 1", "no node matches .* depend on FIXED_ORDER"),
        ("nodeoption input_1 FIXED_ODER 1", "has no option FIXED_ODER.* depend on FIXED_ORDER"),
        ("nodeoption CONV* NMS_SCORE_THRESHOLD 0.5", "depend on NMS_SCORE_THRESHOLD"),
        ("set debug perhaps", "debug: "),
        ("nodeoption 0 NODE_CNAME 'a b'", "takes a name of letters"),
        ("nodeoption 0 ALLOCATE perhaps", "ALLOCATE takes true or false"),
        ("save_state $(NOT_SET)/net.json", "would lie in the root folder"),
        ("dsp_preprocessing input_1 MFCCPreprocessingNode --n_fft 512", "lacks frame_size, frame_step"),
        ("fquant --use_ne16", "NE16"),
        ("compile netModel.c", "`gen` writes the kernels"),
        ("savegraph net", "`save_state`"),
        ("show -x steps.xls", "use -c FILE.csv"),
        ("show DW_CONV_2D_0_1_fusion", "did you mean CONV_2D_0_1"),
        ("open net.tflite --subs batch=1", "--input-shape names 'batch', which is not an input"),
        ("open net.tflite --fixed_inputs x=1", "--input-value names 'x', which is not an input"),
    ],
)
def test_a_real_error_stops_the_script(line, cause, capsys):
    with pytest.raises(NNToolError, match=f"^line 3: .*{cause}"):
        shell_after("set debug true", "open net.tflite", line)
    assert "Traceback" not in capsys.readouterr().err


@pytest.mark.parametrize(("name", "gone"), [("fuse_gap_convs", {RELU}), ("fuse_pad", {PAD}), ("insert_copies", set())])
def test_a_named_pass_does_its_own_work_alone(name, gone):
    G = NNToolShell.get_graph_from_commands(["open net.tflite", f"fusions -a {name}"])
    assert {PAD, RELU} - {node.name for node in G} == gone


def test_python_refuses_the_slips_that_stop_a_script():
    G = NNGraph.load_graph("net.tflite")
    with pytest.raises(NNToolError, match="did you mean default_input_exec_location"):
        G.generate(settings={"default_input_exec_locaton": "AT_MEM_L3_HRAM"})
    with pytest.raises(NNToolError, match="depend on FIXED_ORDER"):
        G.set_node_option(CONV, "FIXED_ORDER", 1)
    with pytest.raises(NNToolError, match="did you mean input_shapes"):
        NNGraph.load_graph("net.tflite", input_shape={"batch": 4})
    for name in ("subs", "fixed_inputs"):
        with pytest.raises(NNToolError, match=f"has no {name}: give sizes as input_shapes"):
            NNGraph.load_graph("net.tflite", **{name: {"batch": 4}})


def test_passes_can_be_left_out():
    G = NNGraph.load_graph("net.tflite")
    G.fusions("pow2_match_group", exclude_match_names=["fuse_gap_convs"])
    assert (G[PAD].name, G[RELU].name) == (CONV, RELU)


@pytest.mark.parametrize("commands", [["fusions"], ["adjust", "fquant", "save_state", "open net.json"]])
def test_fused_nodes_answer_to_all_their_names(commands):
    G = shell_after("open net.tflite", *commands).graph
    for name in (CONV, f"{CONV}_fusion", PAD, f"{PAD}_fusion", RELU):
        assert G[name].name == CONV
        assert G.quantization[name].out_qs == G[CONV].out_qs
        assert select_nodes(G, name) == [G[CONV]]
    assert select_nodes(G, f"RELU*,{CONV}_f*") == [G[CONV]]
    assert "RELU_0_3" not in G


def test_a_fusion_is_tuned_under_any_name():
    G = shell_after("open net.tflite", "fquant").graph
    G.quantize(node_options={f"{RELU}_fusion": {"weight_bits": 3}})
    assert set(G.in_edges(CONV)[1].from_node.value.flat) == set(range(-4, 4))


@pytest.mark.parametrize("commands", [["fusions"], ["adjust", "fusions"], ["adjust", "fquant"]])
def test_the_first_convolution_is_step_3(commands, tmp_path):
    G = shell_after("open net.tflite", *commands, "show -c show.csv", "qshow -c qshow.csv").graph
    assert [node.name for node in select_nodes(G, "0,3,-1")] == ["input_1", CONV, "output_1"]
    assert [node.name for node in select_nodes(G, "-2:")] == [CONV, "output_1"]
    assert f"\n3,{CONV},conv2d,0," in (tmp_path / "show.csv").read_text()
    assert f"\n3,{CONV}," in (tmp_path / "qshow.csv").read_text()


def test_node_options_last_until_they_are_cleared(capsys):
    commands = ["nodeoption 0,-1 allocate 1", "adjust", "fquant", "nodeoption output_1 ALLOCATE", "fquant"]
    G = shell_after("open net.tflite", *commands, "save_state", "open net.json", "nodeoption").graph
    assert [G.get_node_option(name, "ALLOCATE") for name in ("input_1", "output_1", CONV)] == [True, False, None]
    assert capsys.readouterr().out.endswith("net.json\ninput_1 ALLOCATE 1\n")


def test_a_detectors_thresholds_are_node_options(tmp_path):
    (tmp_path / "ssd.tflite").write_bytes(one_detector("uint8")[0])
    G = shell_after("open ssd.tflite", "nodeoption * NMS_SCORE_THRESHOLD 0.75").graph
    assert G.nodes(SSDDetectorParameters)[0].parameters["nms_score_threshold"] == 0.75
    with pytest.raises(NNToolError, match="NMS_IOU_THRESHOLD takes a number"):
        shell_after("open ssd.tflite", "nodeoption * NMS_IOU_THRESHOLD high")


def test_a_script_that_dumps_can_run_again(capsys):
    dump = f"dump '{BOOT}' -S quant -q -d -P"
    shell_after(OPEN, f"dump '{BOOT}' -S float", f"{dump} kept.npy", f"{dump} kept.npy", "tensors -t float kept.npy -Q")
    assert "QSNR" in capsys.readouterr().out
    np.save("sample.npy", [1])
    with pytest.raises(NNToolError, match="would be overwritten"):
        shell_after(OPEN, f"{dump} sample.npy")


@pytest.mark.parametrize(
    ("words", "status", "text"),
    [
        ("help", 0, "commands (each has its own --help)"),
        ("help run", 0, "usage: nntool run"),
        ("compil net.tflite -o out", 2, "did you mean compile?"),
        ("show net.tflite", 2, "'show' is neither a command nor a file"),
    ],
)
def test_a_word_is_not_taken_for_a_model(words, status, text, capsys):
    with pytest.raises(SystemExit) as leaving:
        main(words.split())
    assert leaving.value.code == status
    assert text in "".join(capsys.readouterr())
