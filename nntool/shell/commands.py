"""Does the work of `compile`, `partition`, `run` and `gen`, for the command line and the shell alike."""

import json
import warnings
from argparse import Namespace
from collections.abc import Callable
from dataclasses import replace

from nntool.api import NNGraph, RunResult
from nntool.errors import NNToolError
from nntool.identifiers import first_free
from nntool.model.compiling import compile_project, split_keywords
from nntool.model.dumps import array_key, npz_bytes
from nntool.model.flash import fit_flash
from nntool.model.integers import require_integer_network
from nntool.model.listening import listener_text
from nntool.model.operators import run_operator_file
from nntool.model.quantizing import file_statistics, quantization_summary
from nntool.model.report import ReportFiles, is_page
from nntool.options import LEVELS, Options
from nntool.reports.detections import detector_text
from nntool.samples.sources import IMAGE_SUFFIXES
from nntool.sdk.destination import Destination
from nntool.sdk.interface import adjust
from nntool.shell.arguments import import_options, input_options, option_keywords, quantization_options
from nntool.storage.results import check_writable, write_files

Write = Callable[[str], None]


def compile_model(args: Namespace, write: Write, G: NNGraph | None = None) -> None:
    """Compiles `G`, or without one the file that `args` names."""
    if args.partition:
        _partition(args, write, G)
        return
    check_writable(args.report, [args.model, args.directory, args.labels, *(args.calibrate or ())])
    for path in args.report:
        if path.suffix != ".json" and not is_page(path) and path.resolve().is_relative_to(args.directory.resolve()):
            raise NNToolError(
                f"{path} could be one of the project's files: give the report a name that ends in .json or .html"
            )
    if args.target == "autotiler":
        _compile_for_autotiler(args, write, G)
        return
    G, options = _prepared(args, G), Options(args.target, **option_keywords(args))
    reports = ReportFiles(
        args.report, args.calibrate, input_options(args), are_calibration_samples=True, words=args.words
    )
    G = _fitted(G, options, args, reports, write)
    report = compile_project(G.recipe, args.directory, options, reports)
    if args.calibrate or args.io or args.qtune:
        write(f"{quantization_summary(G)}\n")
    if args.detect:
        write(f"{detector_text(G)}\n")
    if G.recipe.graph is not G.recipe.windowed:
        write(f"{listener_text(G.recipe.listener)}\n")
    write(f"Wrote the {args.target} project to {args.directory}\n\n{report.show_memory()}\n\n{report.show_fit()}")


def run_model(args: Namespace, write: Write, G: NNGraph | None = None) -> None:
    """Runs `G`, or without one the file that `args` names."""
    check_writable(
        [args.output, args.trace, *args.report], [args.model, args.labels, *args.input, *(args.calibrate or ())]
    )
    G, keywords = _prepared(args, G), option_keywords(args) | vars(input_options(args))
    options, reading = split_keywords(args.on, keywords)
    reports = ReportFiles(args.report, args.input, reading, args.keep_state, simulator=args.simulator, words=args.words)
    keywords |= {"on": args.on, "keep_state": args.keep_state, "simulator": args.simulator, "trace": bool(args.trace)}
    G = _fitted(G, options, args, reports, write)
    with reports.explaining_refusal(G.recipe, options):
        result = G.run(args.input, **keywords)
    files = {args.output: _archive(result)} if args.output else {}
    files |= {args.trace: json.dumps(result.trace, separators=(",", ":")).encode()} if args.trace else {}
    write_files(files | reports.contents(G.recipe, options, result.plan, result.report))
    if not args.output:
        write(result.show())


def generate_network(args: Namespace, write: Write, G: NNGraph) -> None:
    """Writes an application's network, for `gen` and `nntool -g`."""
    from nntool.sdk.generation import generate

    # NNTool's -c names a file, and the tiler's a folder.
    given = args.flash_directory
    is_file = given is not None and not given.is_dir() and (given.exists() or bool(given.suffix))
    if ignored := args.template_file or (given if is_file else None):
        warnings.warn(f"{ignored} is not used: nntool has its own templates", stacklevel=2)
    if args.anonymise:
        warnings.warn("--anonymise has no effect: the code's comments name the layers", stacklevel=2)
    destination = Destination(
        directory=args.model_directory,
        model_file=args.model_file,
        header_file=args.header_file,
        basic_kernel_source_file=args.basic_kernel_source_file,
        basic_kernel_header_file=args.basic_kernel_header_file,
        code_directory=args.code_directory,
        flash_directory=None if is_file else given,
        host_flash_folder=args.host_flash_folder,
        tensor_directory=args.tensor_directory,
        writes_tensors=not args.dont_dump_tensors,
    )
    budgets = {level: size for level in LEVELS if (size := getattr(args, level.upper())) is not None}
    write(generate(G.recipe, destination, budgets).summary)


def _partition(args: Namespace, write: Write, G: NNGraph | None) -> None:
    if args.report or args.target == "autotiler":
        raise NNToolError("a partition has no --report and no AutoTiler model: get those for a part from Python")
    partition = _prepared(args, G).partition(args.target)
    lines = [partition.show()]
    if args.directory:
        reports = partition.compile(args.directory, **option_keywords(args))
        lines += [f"{name}: {report.summary()}" for name, report in reports.items()]
        lines.append(f"Wrote the {args.target} project to {args.directory}")
    write("\n\n".join(lines))


def _compile_for_autotiler(args: Namespace, write: Write, G: NNGraph | None) -> None:
    from nntool.sdk.autotiler.writing import write_autotiler_model

    if args.report or args.cores or args.flash is not None or args.keep_channels or args.optimize != "speed":
        raise NNToolError(
            "AutoTiler does its own planning: leave out --report, --cores, --flash, --optimize and --keep-channels"
        )
    recipe = adjust(_prepared(args, G).recipe)
    budgets = {level: size for level in LEVELS if (size := getattr(args, level)) is not None}
    samples = (args.calibrate, input_options(args)) if args.calibrate else None
    write(write_autotiler_model(recipe, Destination(directory=args.directory), budgets, samples).summary)


def _prepared(args: Namespace, G: NNGraph | None) -> NNGraph:
    """Returns the graph to work on, which is a copy if the arguments add to it or quantize it."""
    for file in args.operators or ():
        run_operator_file(file)
    if G is None:
        G = NNGraph.load_graph(args.model, **import_options(args))
    keep_state = getattr(args, "keep_state", False)
    is_changed = any(given is not None for given in (args.calibrate, args.io, args.audio, args.stream, args.detect))
    if is_changed or args.qtune or (keep_state and G.recipe.microphones):
        G = G.copy()
    if args.detect is not None:
        G.detect(args.detect)
    if args.audio is not None:
        G.audio(args.audio)
    if args.calibrate:
        if getattr(args, "target", None) == "autotiler":  # it has only 8 bits, so nothing may be widened
            G.settings["backend"] = "autotiler"
        has_images = any(path.suffix.lower() in IMAGE_SUFFIXES for path in getattr(args, "input", ()))
        options = input_options(args)
        statistics = file_statistics(G.recipe, args.calibrate, options, keep_state, are_for_images=has_images)
        G.quantize(statistics, graph_options=quantization_options(args))
    elif args.io:
        require_integer_network(G.recipe)
        G.quantize(graph_options={"io": args.io})
    if args.stream is not None:
        G.stream(args.stream, time_axis=args.time_axis)
    if keep_state and G.recipe.microphones:
        G.recipe = G.recipe.keeping_state()
    if args.qtune:  # last, since a report numbers the steps of the whole graph
        from nntool.shell.tuning import parse_step, tuned_options

        G.quantize(None, None, *tuned_options(G, [parse_step("--qtune", *words) for words in args.qtune], {}))
    return G


def _fitted(G: NNGraph, options: Options, args: Namespace, reports: ReportFiles, write: Write) -> NNGraph:
    """Returns the graph, or a copy whose weights have the bits that fit in the flash."""
    if options.flash is None:
        return G
    with reports.explaining_refusal(G.recipe, options):
        recipe, choice = fit_flash(G.recipe, options, args.labels)
    if choice:
        write(f"{choice.show()}\n")
    return NNGraph.of(replace(recipe, observations=None))  # which spares compiling a second search


def _archive(result: RunResult) -> bytes:
    arrays = {f"output_{number}": array for number, array in enumerate(result.outputs, 1)}
    for name, values in result.states.items():
        arrays[first_free(array_key(name), arrays)] = values
    return npz_bytes(arrays)
