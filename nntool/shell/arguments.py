"""Declares the arguments that the command line and the shell share. It imports no compiler, so `--help` is quick."""

import json
import warnings
from argparse import SUPPRESS, ArgumentTypeError, Namespace
from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from nntool.errors import NNToolError
from nntool.options import LEVELS, Options
from nntool.storage.inputs import note_input
from nntool.storage.names import typed_path
from nntool.targets import DEFAULT_TARGET, TARGETS

if TYPE_CHECKING:
    from nntool.samples.options import InputOptions

Argument = Callable[[Any], object]  # adds itself to a parser, or to one of its groups


def argument(*names: str, **options: Any) -> Argument:
    """Declares an argument, in the words of `add_argument`."""
    return lambda parser: parser.add_argument(*names, **options)


def switch(*names: str, help: str = SUPPRESS, **options: Any) -> Argument:
    """Declares a flag that takes no value. Without help it is hidden."""
    return argument(*names, action="store_true", help=help, **options)


def file(*names: str, metavar: str, help: str, **options: Any) -> Argument:
    """Declares an argument that is a path."""
    return argument(*names, type=path, metavar=metavar, help=help, **options)


def several(*arguments: Argument, title: str = "", are_exclusive: bool = False) -> Argument:
    """Joins arguments, under a title in the help or such that only one may be given."""

    def add(parser: Any) -> None:
        group = parser.add_argument_group(title) if title else parser
        group = group.add_mutually_exclusive_group() if are_exclusive else group
        for add_one in arguments:
            add_one(group)

    return add


def path(text: str) -> Path:
    """Parses a path. It expands a home directory, since scripts have no Unix shell to do that."""
    if not text:
        raise ArgumentTypeError("the path is empty")
    return typed_path(text)


def byte_count(text: str) -> int:
    """Parses a budget."""
    if not text.isdecimal():
        raise ArgumentTypeError(f"{text!r} is not a number of bytes: write digits only, such as 48000")
    return int(text)


def _option_flag(name: str, default: object, metadata: dict[str, Any]) -> Argument:
    parse = (
        {"type": {"BYTES": byte_count, "N": int, "MHZ": float}[metadata["metavar"]]} if "metavar" in metadata else {}
    )
    return argument(f"--{name.replace('_', '-')}", default=default, **metadata, **parse)


RUNNERS = ("python", *TARGETS)
SIMULATED = [name for name, target in TARGETS.items() if not target.runner.is_native]
_TRACED = [name for name, target in TARGETS.items() if target.runner.simulator]
_DEFAULT = DEFAULT_TARGET.name

MODEL_HELP = "a .tflite or .onnx file, or a state"
KEEP_STATE = switch("--keep-state", help="carry the model's state from sample to sample")
OPERATORS = file("--operators", action="append", metavar="FILE.py", help="run this file, which registers operators")
SIMULATOR = argument(
    "--simulator", metavar="'COMMAND {elf} {flash}'", help="run the firmware with this program, such as GVSoC"
)
# Each command names the target in its own way.
OPTION_FLAGS = {
    option.name: _option_flag(option.name, option.default, dict(option.metadata))
    for option in fields(Options)
    if option.name != "target"
}

IMPORTING = several(
    argument(
        "--input-shape",
        dest="input_shapes",
        action="append",
        default=[],
        metavar="NAME=1x3x96x96",
        help="the shape of an input, where the model leaves it open",
    ),
    argument(
        "--input-value",
        dest="input_values",
        action="append",
        default=[],
        metavar="NAME=16000",
        help="a constant that takes the place of an input, such as a sample rate",
    ),
    argument(
        "--signature", metavar="NAME", help="which of a TFLite model's signatures to use (default: serving_default)"
    ),
)
_HARD_ACTIVATIONS = ("use_hard_tanh", "use_hard_sigmoid")
OPENING = several(
    switch("-q", "--load_quantization", help="has no effect: a model's quantization is always loaded"),
    *map(switch, ("-n", "--use_lut_tanh", "--use_lut_sigmoid", "--no_fold_batchnorm", "--no_remove_quantize_ops")),
    *map(switch, ("--no_rescale_perchannel", *(f"--{name}" for name in _HARD_ACTIVATIONS))),
    IMPORTING,
    argument("--input_shapes", "--subs", nargs="+", action="extend", help=SUPPRESS),
    argument("--input_values", "--fixed_inputs", nargs="+", action="extend", help=SUPPRESS),
    argument("--orgmodel_path", help=SUPPRESS),
    argument("--out_ranges", help=SUPPRESS),
)

PIXELS = several(
    argument(
        "--pixel-range",
        type=float,
        nargs=2,
        metavar=("BLACK", "WHITE"),
        help="the real values of an image's black and white (default: from the calibration or the model)",
    ),
    argument("-N", "--norm_func", metavar="'x: ...'", help="arithmetic on a file's values, such as 'x: x/128-1'"),
)
READING = several(
    PIXELS,
    argument("-D", "--divisor", type=float, metavar="D", help="without -N, divide a file's values by this"),
    argument("-O", "--offset", type=float, metavar="O", help="without -N, then add this"),
    argument(
        "-B", "--bit_shift", dest="shift", type=int, metavar="BITS", help="first shift left, or right if negative"
    ),
    argument("-H", "--height", type=int, metavar="H", help="resize images to this height"),
    argument("-W", "--width", type=int, metavar="W", help="resize images to this width"),
    argument("-M", "--mode", metavar="MODE", help="convert images to this Pillow mode, such as L, RGB or YCbCr"),
    switch("-T", "--transpose", help="files are channels-last, even if the input is not"),
    argument("-F", "--nptype", metavar="TYPE", help="the type of the values in raw, .pcm and .csv files, such as int8"),
    argument("--sample-rate", type=int, metavar="HZ", help="resample sounds to this rate (default: the calibration's)"),
    switch("--rgb888_rgb565", help="keep only the colours that an RGB565 camera gives"),
    argument("--slices", metavar="START:END,...", help="take this part of each file, axis by axis"),
    switch("--zero_pad", help="fill up what is smaller than the input with zeros"),
    title="how files are read",
)

_QUANTIZATION_NAMES = ("scheme", "bits", "min_qsnr", "io", "clip_type", "weight_bits", "quantized_dimension")
_QUANTIZATION_SWITCHES = {
    "equalize": "do not scale channels to fill their tensor's range",
    "compensate_rounding": "round each weight to its nearest step",
    "bias_correction": "leave the biases as they are",
    "allow_asymmetric_out": "give every calibrated tensor zero point 0",
}
QUANTIZING = several(
    argument("--bits", choices=("8", "16"), help="of the activations (default: 8)"),
    argument(
        "--min-qsnr", type=float, metavar="DB", help="make a cheap set of layers 16-bit, to reach this at the outputs"
    ),
    argument(
        "--io", choices=("float", "int8", "uint8", "int16"), help="of the inputs and outputs (default: the model's)"
    ),
    argument("--clip_type", metavar="TYPE", help="minmax, percentile, mse, std3 or std5 (default: what measures best)"),
    argument("--weight_bits", type=int, metavar="N", help="2 to 8 (default); 4 or fewer are packed, and save flash"),
    argument("--quantized_dimension", choices=("channel", "tensor"), help="what has a scale of its own in the weights"),
    *(
        argument(f"--no_{name}", dest=name, action="store_false", default=None, help=text)
        for name, text in _QUANTIZATION_SWITCHES.items()
    ),
    title="how to quantize",
)

GENERATING = several(
    file("-M", "--model_directory", metavar="DIR", help="where the files go (default: here)"),
    argument("-m", "--model_file", metavar="NAME", help="the AutoTiler model, or a placeholder (default: NAMEModel.c)"),
    argument("-H", "--header_file", metavar="NAME", help="the header of scales (default: NAMEInfo.h)"),
    argument("--basic_kernel_source_file", metavar="NAME", help="another placeholder (default: Expression_Kernels.c)"),
    argument("--basic_kernel_header_file", metavar="NAME", help="and its header (default: Expression_Kernels.h)"),
    *(
        argument(
            f"--{level}", type=byte_count, metavar="BYTES", help=f"the most that construction allocates in {level}"
        )
        for level in map(str.upper, LEVELS)
    ),
    file("-o", dest="code_directory", metavar="DIR", help="another folder for NAMEKernels.c and .h"),
    file("-c", dest="flash_directory", metavar="DIR", help="another folder for the flash file"),
    argument("-f", dest="host_flash_folder", default="", metavar="DIR", help="where an emulation finds the flash file"),
    file("-T", "--tensor_directory", metavar="DIR", help="where an AutoTiler model's constants go"),
    switch("-d", "--dont_dump_tensors", help="leave those constants unwritten"),
    argument("--template_file", metavar="FILE", help="no effect"),
    switch("--anonymise", help="no effect"),
    argument("-l", "--log_level", metavar="LEVEL", help="no effect"),
    title="generating an application's network",
)


class Building(NamedTuple):
    """A Building is a command that both the command line and the shell have."""

    summary: str
    example: str  # without the model
    arguments: Argument


_REPORT_HELP = "save cycles, memory and error as a page (.html), or the main figures as JSON; may be given twice"
_CALIBRATE_HELP = "quantize a float model on these samples: files, folders or patterns"
_QTUNE_HELP = "quantize some nodes with an option of their own, such as bits=16; may be given again"
_INPUT_HELP = "an array, an image or a sound for each of the model's inputs"
_TARGET_HELP = f"the machine, or an AutoTiler model (default: {_DEFAULT})"
AUDIO_HELP = "micro-speech, micro-wake-word, mlperf-kws, or a library's features, such as torchaudio:log-mel,bands=40"
DETECT_HELP = "yolov5 or yolov8, with any of conf, iou, max_det, max_nms and agnostic_nms, as in yolov8,conf=0.4"
STEPS_HELP = "take so many new steps of time, or frames of sound, in a run, and keep the rest as state"
TIME_AXIS = argument("--time-axis", type=int, metavar="AXIS", help="the inputs' axis of time, where it is not plain")
LABELS = file(
    "--labels", metavar="FILE", help="the samples' classes, for what --flash costs (default: their folders or names)"
)
_COMMON = several(
    several(
        argument("--audio", metavar="SPEC", help=f"compute the input's features from sound: {AUDIO_HELP}"),
        argument("--stream", type=int, metavar="STEPS", help=STEPS_HELP),
        TIME_AXIS,
        title="sound and streams",
    ),
    argument("--detect", metavar="SPEC", help=f"give boxes in place of a raw head: {DETECT_HELP}"),
    *OPTION_FLAGS.values(),
    OPERATORS,
    file("--report", action="append", default=[], metavar="FILE", help=_REPORT_HELP),
    file("--calibrate", nargs="+", action="extend", metavar="FILE", help=_CALIBRATE_HELP),
    LABELS,
    QUANTIZING,
    argument("--qtune", nargs=2, action="append", default=[], metavar=("NODES", "KEY=VALUE"), help=_QTUNE_HELP),
    READING,
)
_COMPILE = several(
    file("-o", dest="directory", required=True, metavar="DIR", help="the project's folder"),
    switch("--partition", help="leave what cannot be compiled to the application"),
    argument("--target", choices=(*TARGETS, "autotiler"), default=_DEFAULT, help=_TARGET_HELP),
    _COMMON,
)
_RUN = several(
    file("--input", nargs="+", action="extend", required=True, metavar="FILE", help=_INPUT_HELP),
    argument("--on", choices=RUNNERS, default=_DEFAULT, help=f"where to run (default: {_DEFAULT}, simulated)"),
    file("--output", metavar="OUT.npz", help="save output_1, output_2, ... and do not print them"),
    KEEP_STATE,
    SIMULATOR,
    file("--trace", metavar="FILE.json", help=f"save a timeline for Perfetto (--on {' or '.join(_TRACED)})"),
    _COMMON,
)
_PARTITION = several(
    file("-o", dest="directory", metavar="DIR", help="the project's folder"),
    argument("--target", choices=TARGETS, default=_DEFAULT, help=f"the machine (default: {_DEFAULT})"),
    lambda parser: parser.set_defaults(partition=True),
    _COMMON,
)
BUILDING = {
    "compile": Building("Write a model as a C project.", "-o build/model --l1 48000", _COMPILE),
    "run": Building(
        "Run a model in NumPy, or compile it and run it on this machine or a simulated chip.",
        f"--input photo.png --on {_DEFAULT}",
        _RUN,
    ),
    "partition": Building(
        "Split a model around the operators that cannot be compiled; with -o, compile the parts.",
        "-o build/model",
        _PARTITION,
    ),
}


def option_keywords(args: Namespace) -> dict[str, Any]:
    """Returns the fields of `Options` that a command has flags for."""
    return {name: getattr(args, name) for name in OPTION_FLAGS if name in args}


def input_options(args: Namespace) -> "InputOptions":
    """Returns how a command's files are to be read."""
    from nntool.samples.options import InputOptions

    return InputOptions(**{field.name: getattr(args, field.name) for field in fields(InputOptions)})


def quantization_options(args: Namespace) -> dict[str, object]:
    """Returns the options for the quantizer that were given."""
    names = (*_QUANTIZATION_NAMES, *_QUANTIZATION_SWITCHES)
    return {name: value for name in names if (value := getattr(args, name, None)) is not None}


def either_target(names: list[str]) -> str:
    """Words the choices of `--on` that would do."""
    *others, last = sorted(names, key=lambda name: name != _DEFAULT)
    return f"--on {', '.join(others)} or {last}"


def conflict(args: Namespace) -> str | None:
    """Returns what is wrong with a call of a `BUILDING` command that no single argument shows."""
    if "on" in args and args.simulator is not None and args.on not in SIMULATED:
        return f"--simulator runs firmware, and --on {args.on} builds none: use {either_target(SIMULATED)}"
    if "on" in args and args.trace and (args.on not in _TRACED or args.simulator is not None):
        return f"only the built-in simulator makes a --trace: use {either_target(_TRACED)}, and leave out --simulator"
    if args.time_axis is not None and args.stream is None:
        return "--time-axis says how to stream, and needs --stream"
    if args.labels and not (args.calibrate and args.flash is not None):
        return "--labels measures what --flash costs on the samples of --calibrate, and needs both"
    if not args.calibrate and (given := [name for name in quantization_options(args) if name != "io"]):
        return f"the option for {given[0]} says how to quantize, and needs --calibrate"
    return None


def import_options(args: Namespace) -> dict[str, Any]:
    """Returns the keywords of `load_graph` that the flags of `IMPORTING` give."""
    return {name: getattr(args, name) for name in ("input_shapes", "input_values", "signature")}


def check_open_arguments(args: Namespace) -> None:
    """Warns of NNTool's options for `open` that have no effect."""
    for name in _HARD_ACTIVATIONS:
        if getattr(args, name):
            warnings.warn(f"--{name} has no effect: nntool keeps the exact activations", stacklevel=1)
    if args.out_ranges:
        warnings.warn("--out_ranges has no effect: ranges come from the model or from aquant", stacklevel=1)


def read_json(path: Path) -> Any:
    """Reads a JSON file that an argument names."""
    note_input(path)
    try:
        return json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise NNToolError(f"{path} is not JSON: {error}") from None
