"""Declares the commands that show a model's structure, and where it loses accuracy."""

import math
import warnings
from argparse import SUPPRESS, ArgumentTypeError, Namespace
from typing import get_args

from nntool.errors import NNToolError
from nntool.model import analysis
from nntool.reports.quantization import errors_table, spreads_table
from nntool.reports.remedies import Request
from nntool.reports.steps import live_tensors_table, operations_table, types_table
from nntool.reports.table import Table
from nntool.reports.validation import Task
from nntool.samples.labels import FOLDERS, read_class_names
from nntool.shell import arguments, selectors
from nntool.shell.arguments import KEEP_STATE, READING, argument, file, input_options, option_keywords, several, switch
from nntool.shell.holder import ModelHolder
from nntool.shell.parsing import ANALYSIS, FILES, OPTIONAL_FILES, SOME_NODES, STEP_FLAG, command, table_command
from nntool.targets import DEFAULT_TARGET


def _decibels(text: str) -> float:
    try:
        if math.isfinite(value := float(text)):
            return value
    except ValueError:
        pass
    raise ArgumentTypeError(f"{text!r} is not a number of decibels, such as 30")


_SPREADS = several(
    STEP_FLAG,
    argument("-q", "--qsnr", type=_decibels, default=30, metavar="QSNR", help="count the bits for this (default: 30)"),
    switch("-d", "--detailed", help="add a row for each channel"),
)


@table_command("temps -c memory.csv")
def do_temps(shell: ModelHolder, args: Namespace) -> Table:
    """List the memory that activations take at each step."""
    return live_tensors_table(shell.graph)


@table_command("statistics")
def do_statistics(shell: ModelHolder, args: Namespace) -> Table:
    """Count the nodes, parameters and MACs of each operation."""
    return operations_table(shell.graph)


@command("verify", category=ANALYSIS)
def do_verify(shell: ModelHolder, _: Namespace) -> None:
    """Check each node's shapes, types and attributes, and that its result is read."""
    for node in analysis.unread_nodes(shell.graph):
        warnings.warn(f"nothing reads {node.name}", stacklevel=1)
    shell.poutput(f"All {len(shell.graph):,} nodes fit their inputs and their operators' rules.")


@command(
    "draw 0:20 -q -f start.svg",
    SOME_NODES,
    file("-f", "--file", metavar="FILE", help=".svg, or .dot or .gv for Graphviz (default: NAME.svg)"),
    switch("-q", "--quantization", help="show each tensor's scale and zero point"),
    switch("-s", "--show_constants", help="draw weights and other constants too"),
    switch("-a", "--all_dims", help="show the shapes of each node's inputs too"),
    switch("-F", "-y"),
    argument("--expressions", choices=("quantized", "unquantized"), help=SUPPRESS),
    category=ANALYSIS,
)
def do_draw(shell: ModelHolder, args: Namespace) -> None:
    """Draw the open model."""
    G, nodes = shell.graph, selectors.chosen_nodes(shell.graph, args.nodes)
    path = G.draw(
        args.all_dims, args.file, quant_labels=args.quantization, nodes=nodes, show_constants=args.show_constants
    )
    shell.poutput(f"Wrote the picture to {path}")


@table_command("qshow CONV* -c types.csv", SOME_NODES)
def do_qshow(shell: ModelHolder, args: Namespace) -> Table:
    """List each tensor's type, scale and range."""
    G, nodes = shell.graph, selectors.chosen_nodes(shell.graph, args.nodes)
    return types_table(G, nodes, analysis.equalized_nodes(G.recipe))


@table_command(
    "qerror samples",
    FILES,
    READING,
    argument(
        "-r", "--report_lowest", type=_decibels, metavar="QSNR", help="mark layers below this (default: the worst 3)"
    ),
    switch("-s", "--step", "--compare_quantized", help="no effect: layers are also measured alone"),
    KEEP_STATE,
)
def do_qerror(shell: ModelHolder, args: Namespace) -> Table:
    """Compare each layer with float, after the layers before it and alone."""
    G = shell.graph
    errors = G.qerror(args.files, keep_state=args.keep_state, **vars(input_options(args)))
    request = Request((), [*map(str, args.files)], vars(input_options(args)), args.keep_state)
    return errors_table(G, errors, below=args.report_lowest, is_imported=G.recipe.origin is None, request=request)


@table_command(
    "validate x.npy --labels y.npy",
    OPTIONAL_FILES,
    READING,
    several(
        file("--dataset_dir", metavar="DIR", help="in place of FILES: a folder for each class"),
        file(
            "--labels",
            "--label_json",
            metavar="FILE",
            help="classes, targets, or COCO's or YOLO's boxes",
        ),
        argument("--class_number", type=int, metavar="N", help="the class of every sample"),
        are_exclusive=True,
    ),
    file("--class_names", metavar="FILE", help="each class's name, one a line"),
    argument(
        "--prediction_step_idx", metavar="NODE", help="the node that gives the scores (default: the first output)"
    ),
    argument(
        "--class_thr", type=float, metavar="T", help="a single score above this is class 1 (for a probability: 0.5)"
    ),
    argument("--task", choices=get_args(Task), help="what the model does (default: told from it and the labels)"),
    switch("-q", "--quantize", help="accepted for NNTool's scripts: both are always measured"),
)
def do_validate(shell: ModelHolder, args: Namespace) -> Table:
    """Score a classifier, regressor or detector, in float and quantized. A class is by default a name's last digits."""
    G = shell.graph
    if bool(args.files) == bool(args.dataset_dir):
        raise NNToolError("validate takes either FILES or --dataset_dir DIR (see `help validate`)")
    nodes = selectors.select_nodes(G, args.prediction_step_idx) if args.prediction_step_idx else [None]
    if len(nodes) > 1:
        raise NNToolError(f"--prediction_step_idx takes one node, but {args.prediction_step_idx} is {len(nodes)}")
    names = read_class_names(args.class_names) if args.class_names else []
    result = G.validate(
        args.files or args.dataset_dir,
        FOLDERS if args.dataset_dir else args.labels or args.class_number,
        class_names=names,
        node=nodes[0],
        threshold=args.class_thr,
        task=args.task,
        **vars(input_options(args)),
    )
    return result.table()


@table_command("stats -s CONV_2D_0_0 -d", _SPREADS)
def do_stats(shell: ModelHolder, args: Namespace) -> Table:
    """Show how each layer's weights are spread."""
    G = shell.graph
    spreads = list(analysis.weight_spreads(G.recipe, G, selectors.chosen_nodes(G, args.nodes)))
    if not spreads:
        raise NNToolError(f"{args.nodes or G.name} has no weights")
    return spreads_table(spreads, args.qsnr, as_weights=True, detailed=args.detailed)


@table_command("astats samples", FILES, READING, _SPREADS)
def do_astats(shell: ModelHolder, args: Namespace) -> Table:
    """Show how the float activations are spread."""
    G, nodes = shell.graph, selectors.chosen_nodes(shell.graph, args.nodes)
    spreads = analysis.activation_spreads(G.recipe, G, nodes, args.files, input_options(args))
    return spreads_table(spreads, args.qsnr, as_weights=False, detailed=args.detailed)


@command(
    "report model.html samples --l2 200000",
    file("file", metavar="FILE.html", help="the page"),
    file("samples", nargs="*", metavar="SAMPLES", help="to measure cycles and error on"),
    argument("--on", choices=arguments.RUNNERS, default=DEFAULT_TARGET.name, help="the machine (default: %(default)s)"),
    KEEP_STATE,
    *arguments.OPTION_FLAGS.values(),
    READING,
    category=ANALYSIS,
)
def do_report(shell: ModelHolder, args: Namespace) -> None:
    """Write a page that shows why the model is slow, why it does not fit and where it loses accuracy."""
    keywords = option_keywords(args) | vars(input_options(args))
    report = shell.graph.write_report(
        args.file, args.samples or None, on=args.on, keep_state=args.keep_state, **keywords
    )
    shell.poutput(f"Wrote {args.file}\n{report.summary()}")
