"""Declares the commands that open, change and save the model."""

import os
import warnings
from argparse import ArgumentTypeError, Namespace

import cmd2

from nntool.api import NNGraph
from nntool.errors import NNToolError
from nntool.model import changes
from nntool.model.camera import camera_text
from nntool.model.listening import listener_text
from nntool.model.operators import run_operator_file
from nntool.reports.detections import detector_text
from nntool.reports.steps import steps_table
from nntool.reports.table import Table
from nntool.sdk import dsp
from nntool.sdk.fusions import GROUPS, passes_named
from nntool.sdk.interface import interface_text, toggle_frozen
from nntool.shell import arguments, selectors
from nntool.shell.arguments import argument, file, switch
from nntool.shell.holder import ModelHolder
from nntool.shell.parsing import MODEL, SOME_NODES, command, table_command
from nntool.storage.names import SEPARATORS
from nntool.storage.results import check_writable

_INPUT = argument("input", metavar="INPUT", help="the input's name or step")
_NODE_HELP = "a node's name or step"
_DSP_OPTIONS = {
    "frame_size": "samples in a frame",
    "frame_step": "samples from one frame to the next",
    "n_fft": "the transform's length",
    "n_frames": "frames in the input",
    "n_fbanks": "mel bands",
    "window_fn": "hanning (the default), hamming, blackman or none",
    "preemp_factor": "must be 0",
}


def _file_or_folder(text: str) -> str:
    """Parses a path, and keeps a final slash, which names a folder that is not there yet."""
    return f"{arguments.path(text)}{os.sep if text.endswith(SEPARATORS) else ''}"


def _steps(text: str) -> int | None:
    if text != "none" and not text.isdecimal():
        raise ArgumentTypeError(f"{text!r} is neither a number of steps nor none")
    return None if text == "none" else int(text)


def _pass_choices(_: object) -> cmd2.Choices:
    return cmd2.Choices.from_values([*GROUPS, *NNGraph.fusion_names()])


@command(
    'open "my models/fashion.tflite"', file("model", metavar="MODEL", help=arguments.MODEL_HELP), arguments.OPENING
)
def do_open(shell: ModelHolder, args: Namespace) -> None:
    """Open a model, in place of the one that is open."""
    arguments.check_open_arguments(args)
    shell.open_model(args.model, **arguments.import_options(args))


@command("undo")
def do_undo(shell: ModelHolder, _: Namespace) -> None:
    """Take back the last change to the open model or to a setting. Files stay."""
    shell.poutput(f"Took back: {shell.undo()}")


@table_command(
    "show -s", SOME_NODES, switch("-s", "--show_constants", help="list weights and other constants too"), category=MODEL
)
def do_show(shell: ModelHolder, args: Namespace) -> Table:
    """List the steps of the open model."""
    G = shell.graph
    nodes = selectors.chosen_nodes(G, args.nodes)
    return steps_table(G, nodes, show_constants=args.show_constants)


@command("adjust")
def do_adjust(shell: ModelHolder, _: Namespace) -> None:
    """Give the inputs and outputs NNTool's layout and types. compile, run and export keep the model's own."""
    shell.graph.adjust_order()
    shell.poutput(interface_text(shell.graph))


@command(
    "fusions --scale8",
    switch("--scale8", "--pow2", *(f"--{group}" for group in GROUPS), help="run every pass (the default)"),
    argument("-a", "--apply", nargs="+", metavar="PASS", choices_provider=_pass_choices, help="run these"),
    switch("-l", "--list", help="list the passes"),
    switch("--no_postprocess"),
)
def do_fusions(shell: ModelHolder, args: Namespace) -> None:
    """Simplify the open model, keeping its results. compile and run do this on a copy."""
    if args.list:
        shell.poutput("\n".join(NNGraph.fusion_names()))
        return
    names = [GROUPS[0]] if args.scale8 or not args.apply else []
    for name in args.apply or ():
        try:
            names += passes_named([name])
        except NNToolError as error:
            warnings.warn(f"left out an {error}", stacklevel=1)
    G, before = shell.graph, len(shell.graph)
    if names:
        G.fusions(*names)
    shell.poutput(f"{before} steps before, {len(G)} after.")


@command(
    "freeze input_1 output_1",
    argument("nodes", nargs="+", metavar="NODES", help=selectors.HELP),
    argument("--transpose", metavar="A,B,C", help="put the model's axes, without the batch, in this order"),
)
def do_freeze(shell: ModelHolder, args: Namespace) -> None:
    """Make inputs or outputs keep the model's order of axes in adjust. A second call undoes it."""
    try:
        order = [int(axis) for axis in args.transpose.split(",")] if args.transpose else None
    except ValueError:
        raise NNToolError(f"--transpose takes axes with commas, such as 2,0,1, not {args.transpose!r}") from None
    G = shell.graph
    for name in [node.name for node in selectors.select_nodes(G, ",".join(args.nodes))]:
        G.recipe = toggle_frozen(G.recipe, name, order)
        is_frozen = G.get_node_option(name, "FIXED_ORDER")
        shell.poutput(f"{name} is {'frozen' if is_frozen else 'no longer frozen'}.")


@command(
    "remove SOFTMAX_0_5",
    argument("first", metavar="FROM", help=_NODE_HELP),
    argument("last", nargs="?", metavar="TO", help="the last node to remove"),
    switch("-u", "--up", help="remove all before the node instead"),
    switch("--leave", help="keep the named nodes themselves"),
    switch("--no_check", help="accepted; shapes are checked even so"),
)
def do_remove(shell: ModelHolder, args: Namespace) -> None:
    """Remove a node and all after it, or the nodes from one to another. Cut tensors become inputs and outputs."""
    G = shell.graph
    first, last = selectors.one_node(G, args.first), args.last and selectors.one_node(G, args.last)
    G.remove_nodes(first, last, args.up, args.leave)
    shell.poutput(interface_text(G))


@command("extract CONV_2D_0_3", argument("node", metavar="STEP", help=_NODE_HELP))
def do_extract(shell: ModelHolder, args: Namespace) -> None:
    """Keep only one step of the open model, as a model of its own."""
    G = shell.graph
    G.recipe = changes.extract_node(G.recipe, selectors.one_node(G, args.node).name)
    shell.poutput(interface_text(G))


@command(
    "imageformat input_1 bw8 offset_int8",
    _INPUT,
    argument(
        "format",
        nargs="?",
        default="none",
        choices=changes.IMAGE_FORMATS,
        help="a byte a channel, or two a pixel for RGB565",
    ),
    argument(
        "rule",
        nargs="?",
        default="none",
        choices=changes.PIXEL_RULES,
        help="x-128, x>>1, x<<7, or the format's usual one",
    ),
    arguments.PIXELS,
)
def do_imageformat(shell: ModelHolder, args: Namespace) -> None:
    """Make an input take a camera's raw pixels, which the chip converts. A second call undoes it."""
    G = shell.graph
    for name in [node.name for node in selectors.select_nodes(G, args.input)]:
        G.imageformat(name, args.format, args.rule, norm_func=args.norm_func, pixel_range=args.pixel_range)
        shell.poutput(camera_text(G, name))


@command(
    "input_resizer input_1 bilinear --from_w 324 --from_h 244",
    _INPUT,
    argument("method", nargs="?", default="none", choices=changes.RESIZE_METHODS, help="how pixels are chosen"),
    argument("--from_w", type=int, metavar="W", help="the frame's width"),
    argument("--from_h", type=int, metavar="H", help="the frame's height"),
)
def do_input_resizer(shell: ModelHolder, args: Namespace) -> None:
    """Make an input take frames of another size, which the chip resizes. A second call undoes it."""
    G = shell.graph
    for name in [node.name for node in selectors.select_nodes(G, args.input)]:
        G.input_resizer(name, args.method, from_w=args.from_w, from_h=args.from_h)
        shell.poutput(camera_text(G, name))


@command(
    "audio micro-speech",
    argument("spec", metavar="SPEC", help=f"{arguments.AUDIO_HELP}; none removes it"),
    argument("input", nargs="?", metavar="INPUT", help="the input's name or step, if there are several"),
)
def do_audio(shell: ModelHolder, args: Namespace) -> None:
    """Make an input take a microphone's 16-bit samples, of which the chip computes the features."""
    G = shell.graph
    G.audio(args.spec, args.input and selectors.one_node(G, args.input).name)
    shell.poutput(listener_text(G.recipe.listener))


@command("detect yolov8,conf=0.4", argument("spec", metavar="SPEC", help=arguments.DETECT_HELP))
def do_detect(shell: ModelHolder, args: Namespace) -> None:
    """Make a YOLO model give boxes, as an SSD does, in place of its raw head."""
    shell.graph.detect(args.spec)
    shell.poutput(detector_text(shell.graph))


@command(
    "dsp_preprocessing input_1 MFCCPreprocessingNode --config_json mfcc.json",
    _INPUT,
    argument(
        "node_type", choices=dsp.NODE_TYPES, metavar="TYPE", help="MFCCPreprocessingNode or RFFT2DPreprocessingNode"
    ),
    file("--config_json", metavar="FILE.json", help="the configuration, which the other options override"),
    *(argument(f"--{key}", metavar="VALUE", help=text) for key, text in _DSP_OPTIONS.items()),
    argument("--magsquared", nargs="?", const="true", metavar="BOOL", help="power (the default) or magnitudes"),
)
def do_dsp_preprocessing(shell: ModelHolder, args: Namespace) -> None:
    """Do what audio does, from NNTool's configuration of an MFCC or a spectrogram."""
    G = shell.graph
    name = selectors.one_node(G, args.input).name
    stored = arguments.read_json(args.config_json) if args.config_json else {}
    typed = {key: value for key in (*_DSP_OPTIONS, "magsquared") if (value := vars(args)[key]) is not None}
    G.audio(spec := dsp.dsp_spec(args.node_type, dsp.input_shape(G.recipe, name), stored, typed), name)
    shell.poutput(f"The front end is {spec}\n{listener_text(G.recipe.listener)}")


@command(
    "stream 1",
    argument("steps", type=_steps, metavar="STEPS", help=f"{arguments.STEPS_HELP}; none for a whole window again"),
    arguments.TIME_AXIS,
)
def do_stream(shell: ModelHolder, args: Namespace) -> None:
    """Turn a network over a window of time into one that takes only the new steps, with its history as state."""
    shell.graph.stream(args.steps, time_axis=args.time_axis)
    shell.poutput(listener_text(shell.graph.recipe.listener))


@command(
    "save_state build/tuned.json",
    argument(
        "destination",
        type=_file_or_folder,
        nargs="?",
        metavar="PATH",
        completer=ModelHolder.file_choices,
        help="a .json file or a folder (default: the graph's name, beside the model)",
    ),
)
def do_save_state(shell: ModelHolder, args: Namespace) -> None:
    """Save the open model, its quantization and the settings in one file, which open, compile and run take."""
    shell.poutput(f"Saved the state to {shell.graph.write_graph_state(args.destination)}")


@command("export fashion_int8.tflite", file("file", metavar="FILE.tflite", help="any but the open model's own file"))
def do_export(shell: ModelHolder, args: Namespace) -> None:
    """Write the open model as a .tflite file that LiteRT runs."""
    check_writable([args.file], other_paths=[shell.model_path])
    shell.graph.export(args.file)
    shell.poutput(f"Wrote {args.file}")


@command("register my_operators.py", file("file", metavar="FILE.py", help="it calls nntool.api.register_operator"))
def do_register(shell: ModelHolder, args: Namespace) -> None:
    """Run a Python file that registers your own operators."""
    shell.poutput(f"Registered {', '.join(map(repr, run_operator_file(args.file)))}")
