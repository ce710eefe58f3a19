"""Declares the commands that calibrate, quantize and tune."""

import warnings
from argparse import REMAINDER, SUPPRESS, Namespace
from pathlib import Path

import numpy as np

from nntool.errors import NNToolError
from nntool.model.quantizing import file_statistics, float_graph, quantization_summary
from nntool.quantization.vocabulary import INTERFACE_OPTIONS, NNTOOL_OPTIONS
from nntool.shell import arguments, selectors
from nntool.shell.arguments import KEEP_STATE, READING, argument, file, input_options, quantization_options, several
from nntool.shell.holder import ModelHolder
from nntool.shell.parsing import OPTIONAL_FILES, command
from nntool.shell.tuning import Step, parse_step, tuned_options
from nntool.targets import DEFAULT_TARGET, TARGETS

_CATEGORY = "Quantization Commands"
_ON_BY_DEFAULT = ("narrow_weights", "narrow_state")
_OFF_BY_DEFAULT = (*INTERFACE_OPTIONS, "use_ne16", "force_ne16", "force_rnn_1_minus_1_out")


def _nntool_flag(name: str) -> arguments.Argument:
    if name in _ON_BY_DEFAULT:
        return argument(f"--no_{name}", dest=name, action="store_false", default=None)
    if name in _OFF_BY_DEFAULT:
        return argument(f"--{name}", action="store_true", default=None)
    return argument(f"--{name}", metavar="VALUE")


_SCRIPT_FLAGS = several(
    argument("-s", "--scheme", metavar="SCHEME", help="SQ8 (the default), POW2 or FLOAT"),
    argument("-f", "--force_width", dest="bits", metavar="BITS", help="the same as --bits"),
    file("--json", metavar="FILE", help="options by node, as for qtune"),
    arguments.QUANTIZING,
    several(*map(_nntool_flag, NNTOOL_OPTIONS), title="NNTool's options (docs/migrating.md)"),
)


@command(
    'aquant images -N "x: x/128-1"',
    OPTIONAL_FILES,
    argument("--stats", metavar="PICKLE", help="refused, since reading a pickle can run any code"),
    KEEP_STATE,
    argument("--flash", type=arguments.byte_count, metavar="BYTES", help="choose the weights' bits to fit in this"),
    argument("--target", choices=TARGETS, default=DEFAULT_TARGET.name, help="for --flash (default: %(default)s)"),
    arguments.LABELS,
    _SCRIPT_FLAGS,
    READING,
    category=_CATEGORY,
)
def do_aquant(shell: ModelHolder, args: Namespace) -> None:
    """Calibrate the open model on samples, and quantize it."""
    if args.stats is not None:
        raise NNToolError("--stats is refused, since reading a pickle can run any code: give the samples instead")
    if not args.files:
        raise NNToolError("aquant needs FILES: the samples to calibrate on")
    if args.labels and args.flash is None:
        raise NNToolError("--labels measures what --flash costs, and needs it: `validate` measures any model")
    G = shell.graph
    tuning = tuned_options(G, _read_tuning(args.json), _script_options(args))
    statistics = file_statistics(G.recipe, args.files, input_options(args), args.keep_state)
    G.quantize(statistics, None, *tuning)
    if args.flash is not None and (choice := G.fit_flash(args.flash, labels=args.labels, target=args.target)):
        shell.poutput(f"{choice.show()}\n")
    shell.poutput(quantization_summary(G))


@command(
    "fquant --uniform 1",
    several(
        argument("--uniform", type=float, metavar="MAX", help="values from -MAX to MAX"),
        argument("--normal", type=float, default=0.2, metavar="STD", help="normal values (default: 0.2)"),
        are_exclusive=True,
    ),
    argument("--num_inference", type=int, default=1, metavar="N", help="how many samples (default: 1)"),
    argument("--seed", type=int, default=0, metavar="N", help="for the random values (default: 0)"),
    _SCRIPT_FLAGS,
    category=_CATEGORY,
)
def do_fquant(shell: ModelHolder, args: Namespace) -> None:
    """Quantize on random inputs: good for timing, not for accuracy."""
    spread = args.normal if args.uniform is None else args.uniform
    if not 0 < spread < 1e30 or args.num_inference < 1 or args.seed < 0:
        raise NNToolError("--uniform, --normal and --num_inference must be above 0, and --seed must not be below")
    random = np.random.default_rng(args.seed)

    def values(shape: list[int], dtype: np.dtype) -> np.ndarray:
        real = random.normal(0, spread, shape) if args.uniform is None else random.uniform(-spread, spread, shape)
        return real if dtype.kind == "f" else np.zeros(shape, dtype)

    # Nothing is worth fitting to noise.
    plain = {"equalize": False, "compensate_rounding": False, "bias_correction": False, "clip_type": "minmax"}
    plain |= {"min_qsnr": 0}
    G = shell.graph
    inputs = [node for node in float_graph(G.recipe).input_nodes() if not node.is_state]
    samples = ([values(node.dims.shape, node.out_qs[0].dtype) for node in inputs] for _ in range(args.num_inference))
    tuning = tuned_options(G, _read_tuning(args.json), plain | _script_options(args))
    G.quantize(G.collect_statistics(samples), None, *tuning)
    shell.poutput(quantization_summary(G))


@command(
    "qtune --step CONV_2D_0_0,CONV_2D_0_1 bits=16 --step -2 scheme=float",
    argument("--step", nargs="+", action="append", default=[], metavar=("NODES", "KEY=VALUE"), help=selectors.HELP),
    file("--json", metavar="FILE", help='{"NODES": {"KEY": VALUE, ...}, ...}'),
    argument("old_form", nargs=REMAINDER, help=SUPPRESS),
    category=_CATEGORY,
)
def do_qtune(shell: ModelHolder, args: Namespace) -> None:
    """Quantize again with other options for some nodes, such as bits=16, scheme=float or clip_type=mse."""
    if args.old_form and (args.step or args.json):
        raise NNToolError(f"qtune cannot place {args.old_form[0]!r}: options follow --step NODES")
    if args.old_form:
        warnings.warn(
            "qtune without --step changes nothing, as in NNTool 4.22: write --step NODES KEY=VALUE", stacklevel=1
        )
        return
    steps = _read_tuning(args.json)
    steps += [parse_step("--step", *words) for words in args.step]
    if not steps:
        raise NNToolError("qtune needs --step NODES KEY=VALUE, or --json FILE")
    G = shell.graph
    G.quantize(None, None, *tuned_options(G, steps, {}))
    shell.poutput(quantization_summary(G))


def _script_options(args: Namespace) -> dict[str, object]:
    return quantization_options(args) | {
        name: value for name in NNTOOL_OPTIONS if (value := vars(args)[name]) is not None
    }


def _read_tuning(path: Path | None) -> list[Step]:
    if path is None:
        return []
    found = arguments.read_json(path)
    if not isinstance(found, dict) or not all(isinstance(options, dict) for options in found.values()):
        raise NNToolError(f'{path} must hold options by node, such as {{"CONV_2D_0_0": {{"bits": 16}}}}')
    return list(found.items())
