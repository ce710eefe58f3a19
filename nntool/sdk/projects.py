"""Writes a whole GAP SDK application, and runs its network on a simulator: `gen_project` and `performance`."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from nntool.display import Block, Displayed
from nntool.errors import NNToolError
from nntool.generators.writing import write_project
from nntool.graph import Array, NNGraph
from nntool.graph.execution import run_graph
from nntool.graph.ops import InputParameters
from nntool.identifiers import c_identifier
from nntool.model.recipe import Recipe
from nntool.reports.report import Report
from nntool.runners import run_plan
from nntool.samples.options import InputOptions
from nntool.samples.samples import read_inputs
from nntool.samples.sources import Sources
from nntool.sdk.interface import application_graph
from nntool.sdk.settings import setting
from nntool.sdk.view import View
from nntool.targets import gap8
from nntool.warning import warn

CHIP = gap8.TARGET  # that the SDK is for
# They would have main.c open the memory devices.
_DEVICE_SETTINGS = (
    "l3_ram_ext_managed",
    "l3_flash_ext_managed",
    *(f"default_{side}_{kind}_location" for side in ("input", "output") for kind in ("home", "exec")),
)
_DEVICE_OPTIONS = ("OUT_HOME_MEM_LOC", "OUT_EXEC_MEM_LOC")
_SDK_HEADERS = ("Gap", "GapBuiltins", "GapSystem", "at_api", "at_api_emul", "at_api_pmsis")  # NAME.h would hide them
_LOWEST_HERTZ = 1_000_000


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class TargetResult(Displayed):
    """A TargetResult is a simulated run. `output_tensors` is as `execute` gives it, with only inputs and outputs."""

    output_tensors: list[list[Array]]
    report: Report
    stdout: str
    returncode: int = 0  # a failure raises
    stderr: str = ""

    @property
    def performance(self) -> list[tuple[str, int, int, float]]:
        """Lists the name, cycles, MACs and MACs a cycle of each layer that took time, and then of "Total"."""
        rows = [(layer.name, layer.cycles, layer.macs) for layer in self.report.layers]
        rows.append(("Total", self.report.cycles, self.report.computed_macs))
        return [(name, cycles, macs, macs / cycles) for name, cycles, macs in rows if cycles]

    def _headline(self) -> str:
        return self.report._headline()

    def _blocks(self) -> list[Block]:
        return self.report._blocks()


def one_sample(recipe: Recipe, sources: Sources | None, options: InputOptions) -> list[Array]:
    """Returns stored values for each of the model's own inputs: from what `execute` takes, or else seeded noise."""
    if sources is None:
        generator = np.random.default_rng(0)
        return [_noise(node, generator) for node in recipe.graph.input_nodes()]
    recipe, sources = View.of(recipe).own_sources(sources)
    batches, _ = read_inputs(recipe.inputs(), sources, options)
    if batches and len(batches[0]) != 1:
        raise NNToolError(f"give one sample, not {len(batches[0])}: `run` takes several")
    return [batch[0] for batch in batches]


def write_application(
    recipe: Recipe, directory: Path, sample: list[Array] | None, is_checked: bool, tolerance: float
) -> None:
    """Writes an application that runs the network once. If `is_checked`, it compares its outputs with NumPy's."""
    from nntool.sdk.application.project import Main, editable_files, sdk_project_files
    from nntool.sdk.application.sources import application_of
    from nntool.sdk.generation import application_options

    if not 0 <= tolerance < math.inf:
        raise NNToolError(f"the tolerance is {tolerance}: give a real value of 0 or more")
    if tolerance and not is_checked:
        raise NNToolError("a tolerance is for checked results: add test_results")
    G = application_graph(recipe)
    _leave_devices_to_the_network(G, recipe.settings)
    name = c_identifier(setting(recipe.settings, "graph_name") or G.name)
    name = f"model_{name}" if name in _SDK_HEADERS else name
    settings = {key: value for key, value in recipe.settings.items() if key not in _DEVICE_SETTINGS}
    if sample is None:
        inputs = {node.name: node.start for node in G.input_nodes() if node.start is not None}
    else:
        arrays = View.of(recipe).application_sample(G, sample)
        inputs = {node.name: values for node, values in zip(G.input_nodes(), arrays, strict=True)}
    outputs = run_graph(G, list(inputs.values()), {}) if is_checked else []
    main = Main(
        stacks=(setting(settings, "cluster_stack_size"), setting(settings, "cluster_slave_stack_size")),
        frequencies=_frequencies(settings),
        inputs=inputs,
        expected={node.name: values for node, values in zip(G.output_nodes(), outputs, strict=is_checked)},
        tolerance=tolerance,
    )
    options = application_options(replace(recipe, settings=settings | {"graph_name": name}), {})
    write_project(sdk_project_files(application_of(G, options), options, main), directory, editable_files(name))


def simulate(recipe: Recipe, sample: list[Array], simulator: str | None, *, as_shown: bool = False) -> TargetResult:
    """Runs a sample on the plan that `gen` makes.

    With `as_shown` the inputs and outputs have the types that `execute` gives, which before `adjust` are not `gen`'s.
    """
    from nntool.sdk.application.interface import interface_of
    from nntool.sdk.application.memory import plan_application
    from nntool.sdk.generation import application_options

    view, options = View.of(recipe), application_options(recipe, {})
    G = recipe.optimized() if as_shown and not recipe.interface.is_adjusted else application_graph(recipe)
    inputs = view.application_sample(G, sample)
    network, _ = plan_application(G, interface_of(G, options), options)
    run = run_plan(network.plan, G.name, [values[None] for values in inputs], simulator=simulator)
    report = network.report(run)
    ends = [node.name for node in (*G.input_nodes(), *G.output_nodes())]
    values = dict(zip(ends, [*inputs, *(batch[0, ...] for batch in run.outputs)], strict=False))  # states follow
    place = simulator or "nntool's built-in GAP8 simulator"
    return TargetResult(
        output_tensors=[[values[node.name]] if node.name in values else [] for node in view.numbered_steps(view.graph)],
        report=report,
        stdout=f"{report.show()}\nRan on {place}, without the GAP SDK and not on a board.",
    )


def check_platform(platform: str, source: str = "") -> None:
    """Refuses NNTool's names for a GAP9 and for a real board."""
    if "gap9" in source.lower():
        raise NNToolError(f"{source} is a GAP9, and nntool compiles for GAP8: leave out source")
    if platform != "gvsoc":
        raise NNToolError(
            f"cannot run on the platform {platform!r}: only 'gvsoc', which stands for a simulator; "
            "for a board, build the result of gen_project with the GAP SDK"
        )


def refuse_script(script: object) -> None:
    """Refuses NNTool's `script` argument, which would not be run."""
    if script:
        raise NNToolError(
            "script would not be run, since a project holds the graph as it is now: leave it out, "
            "and make the graph with NNToolShell.get_graph_from_commands([open line, *script])"
        )


def _leave_devices_to_the_network(G: NNGraph, settings: Mapping[str, object]) -> None:
    dropped = [name for name in _DEVICE_SETTINGS if name in settings]
    for node in (*G.input_nodes(), *G.output_nodes()):
        dropped += [f"{name} of {node.name}" for name in _DEVICE_OPTIONS if name in node.at_options]
        node.at_options = {name: value for name, value in node.at_options.items() if name not in _DEVICE_OPTIONS}
    if dropped:
        warn(f"the project's main.c opens no device and passes arguments in L2, so it ignores {', '.join(dropped)}")


def _frequencies(settings: Mapping[str, object]) -> dict[str, int]:
    given = {domain: int(hertz) for domain in ("FC", "CL") if (hertz := setting(settings, f"{domain.lower()}_freq"))}
    for domain, hertz in given.items():
        if hertz < _LOWEST_HERTZ:
            raise NNToolError(f"{domain.lower()}_freq is {hertz}, and is in Hz: write 175000000 for 175 MHz")
    return given


def _noise(node: InputParameters, generator: np.random.Generator) -> Array:
    shape, qtype = node.out_dims[0].shape, node.out_qs[0]
    if node.start is not None:
        return node.start.reshape(shape)
    if qtype.is_float:
        return generator.uniform(-1, 1, shape).astype(qtype.dtype)
    if qtype.dtype.name not in ("int8", "uint8", "int16"):  # such as indexes, which noise would put out of range
        return np.zeros(shape, qtype.dtype)
    low, high = qtype.limits
    return generator.integers(low, high, shape, endpoint=True).astype(qtype.dtype)
