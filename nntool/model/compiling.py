"""Compiles a recipe to a project, runs it in NumPy or on a target, and reports on either."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from nntool.display import Block, Displayed, listed
from nntool.errors import NNToolError
from nntool.graph import Array, Dim, NNGraph, Parameters
from nntool.graph.execution import State, run_graph
from nntool.keywords import did_you_mean
from nntool.model.flash import within_flash
from nntool.model.recipe import Recipe
from nntool.model.report import ReportFiles, is_page
from nntool.model.runnable import runnable
from nntool.options import OPTION_NAMES, Options
from nntool.reports.detections import DetectorOutputs, detections_text, detector_outputs
from nntool.reports.figures import graph_report
from nntool.reports.outputs import outputs_text
from nntool.reports.report import Report
from nntool.samples.batches import Dataset, rereadable
from nntool.samples.datasets import Data, sources_of
from nntool.samples.options import InputOptions
from nntool.samples.samples import Samples, read_inputs
from nntool.samples.sources import Sources
from nntool.storage.replacing import together
from nntool.storage.results import check_writable, write_files
from nntool.targets import NATIVE_TARGET, TARGETS
from nntool.tiler.plan import Plan

NUMPY = "python"  # where a graph runs without being compiled


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class RunResult(Displayed):
    """A RunResult holds a run's outputs, in the model's order and types, and its report."""

    outputs: list[Array]
    states: dict[str, Array]  # the inputs that are state, by name and in order, as the run left them
    report: Report
    trace: dict[str, Any] | None = None  # in the Chrome trace-event format
    output_nodes: Sequence[Parameters]
    plan: Plan | None
    detections: Sequence[DetectorOutputs] = ()

    def show(self) -> str:
        """Returns the outputs, stored and real, any detections, and the table of layers."""
        return "\n\n".join([*self._output_texts(), self.report.show()])

    def _headline(self) -> str:
        outputs = listed(f"{array.dtype.name} {Dim.unnamed(array.shape)}" for array in self.outputs)
        return f"{outputs}; {self.report._headline()}"

    def _blocks(self) -> list[Block]:
        return [*self._output_texts(), *self.report._blocks()]

    def _output_texts(self) -> list[str]:
        nodes = self.output_nodes
        samples = [array.reshape(-1, *node.out_dims[0].shape) for node, array in zip(nodes, self.outputs, strict=True)]
        return [outputs_text(nodes, samples), *(detections_text(found, samples) for found in self.detections)]


def split_keywords(on: str, keywords: Mapping[str, Any]) -> tuple[Options, InputOptions]:
    """Sorts a run's keywords into the options of the compilation and those for reading files."""
    if on not in (places := (NUMPY, *TARGETS)):
        raise NNToolError(f"cannot run on {on!r}: choose from {', '.join(places)}{did_you_mean(on, places)}")
    own = {name: value for name, value in keywords.items() if name in OPTION_NAMES and name != "target"}
    reading = {name: value for name, value in keywords.items() if name not in own}
    return Options(NATIVE_TARGET if on == NUMPY else on, **own), InputOptions.from_keywords(reading)


def compile_project(
    recipe: Recipe, directory: str | os.PathLike[str], options: Options, reports: ReportFiles
) -> Report:
    """Writes a C project together with its reports."""
    with reports.explaining_refusal(recipe, options), together():
        recipe = within_flash(recipe, options)
        network = recipe.planned(options)
        report = network.write(directory)
        write_files(reports.contents(recipe, options, network.plan, report))
    return report


def run(
    recipe: Recipe,
    sources: Sources,
    on: str,
    keywords: Mapping[str, Any],
    keep_state: bool = False,
    simulator: str | None = None,
    trace: bool = False,
) -> RunResult:
    """Runs samples in the model's own layout, in NumPy or compiled for the target `on`."""
    options, reading = split_keywords(on, keywords)
    if simulator is not None and options.machine.runner.is_native:
        others = " or ".join(repr(name) for name, target in TARGETS.items() if not target.runner.is_native)
        raise NNToolError(f"a simulator runs firmware, and {on!r} builds none: run on {others}")
    if trace and (not options.machine.runner.simulator or simulator is not None):
        others = " or ".join(repr(name) for name, target in TARGETS.items() if target.runner.simulator)
        raise NNToolError(f"only the built-in simulator makes a trace: run on {others}, and name no other simulator")
    G = (ready := runnable(recipe, options, keep_state)).graph
    samples, has_sample_axis = read_inputs(ready.inputs, sources, reading, keep_state=keep_state)
    if on == NUMPY:
        arrays, report, plan, timeline = _run_in_numpy(G, samples, keep_state), graph_report(G), None, None
    else:
        G, network, firmware, _ = ready.compiled()
        done = firmware.run(samples, keep_state=keep_state, simulator=simulator, trace=trace)
        arrays, report, plan, timeline = list(done.outputs), network.report(done), network.plan, done.timeline
    if not has_sample_axis:
        arrays = [array[0, ...] for array in arrays]
    nodes, names = G.output_nodes(), [node.name for node in G.input_nodes() if node.is_state]
    outputs, states = arrays[: len(nodes)], dict(zip(names, arrays[len(nodes) :], strict=True))
    return RunResult(
        outputs=outputs,
        states=states,
        report=report,
        trace=timeline,
        output_nodes=nodes,
        plan=plan,
        detections=detector_outputs(G),
    )


def write_page(
    recipe: Recipe, path: Path, samples: Data | None, on: str, keywords: Mapping[str, Any], keep_state: bool
) -> Report:
    """Writes the HTML report. The first sample is run for its cycles, and the error is measured on many."""
    if not is_page(path):
        raise NNToolError(f"{path} is no name for a page: end it in .html")
    check_writable([path])
    options, reading = split_keywords(on, keywords)
    keep_state = keep_state or recipe.stream_steps is not None  # a step from reset says nothing of a stream's error
    recipe = recipe.keeping_state() if keep_state else recipe
    if samples is not None and isinstance(samples := sources_of(recipe.inputs(), samples, reading), Dataset):
        samples = rereadable(samples, is_sequence=keep_state)
    page = ReportFiles([path], samples, reading, keep_state)
    with page.explaining_refusal(recipe, options):
        recipe = within_flash(recipe, options)
        if samples is not None:
            first = next(iter(Samples(recipe.inputs(), samples, reading)))
            result = run(recipe, first.arrays, on, {name: keywords[name] for name in keywords.keys() & OPTION_NAMES})
            plan, report = result.plan, result.report
        elif on == NUMPY:
            plan, report = None, graph_report(recipe.optimized())
        else:
            network = recipe.planned(options)
            plan, report = network.plan, network.report()
    write_files(page.contents(recipe, options, plan, report))
    return report


def _run_in_numpy(G: NNGraph, samples: list[Array], keep_state: bool) -> list[Array]:
    """Returns what the firmware gives: the outputs, then the inputs that are state as each sample leaves them."""
    state: State = {}
    results = []
    for sample in zip(*samples, strict=True):
        state = state if keep_state else {}
        outputs = run_graph(G, sample, state)
        inputs = zip(G.input_nodes(), sample, strict=True)
        results.append([*outputs, *(state.get(node.name, given) for node, given in inputs if node.is_state)])
    return [np.stack(arrays) for arrays in zip(*results, strict=True)]
