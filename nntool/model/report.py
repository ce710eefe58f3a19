"""Gathers what the HTML report shows, also when a budget was refused."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nntool.compiler import trial_plan
from nntool.errors import BudgetError, NNToolError, ShortfallError
from nntool.graph import NNGraph
from nntool.graph.passes.channels import remove_channels
from nntool.model.analysis import Pairs
from nntool.model.recipe import Recipe
from nntool.options import LEVELS, Options
from nntool.quantization.layer_errors import layer_errors
from nntool.reports.figures import graph_report
from nntool.reports.float_warning import float_layers
from nntool.reports.report import Report
from nntool.samples.datasets import Data
from nntool.samples.options import InputOptions
from nntool.samples.sources import is_path
from nntool.storage.results import write_files
from nntool.tiler.plan import Plan

if TYPE_CHECKING:
    from nntool.reports.page.costs import Alternative
    from nntool.reports.page.features import Features
    from nntool.reports.page.page import Accuracy

MOST_SAMPLES = 64
_MOST_BYTES_TO_PLAN = 32 << 20  # the checker takes four bytes for each


def is_page(path: Path) -> bool:
    """Tells whether a report is to be HTML. Any other is JSON."""
    return path.suffix.lower() in (".html", ".htm")


@dataclass(frozen=True)
class ReportFiles:
    """ReportFiles are the reports that a command was asked for, with the samples that a page measures the error on."""

    paths: Sequence[Path] = ()
    samples: Data | None = None
    reading: InputOptions = field(default_factory=InputOptions)
    keep_state: bool = False
    are_calibration_samples: bool = False
    simulator: str | None = None
    words: Sequence[str] = ()  # of the `compile` or `run` that asked for them

    def contents(self, recipe: Recipe, options: Options, plan: Plan | None, report: Report) -> dict[Path, bytes]:
        """Returns the bytes of each file."""
        page = self._page(recipe, options, plan, report) if any(map(is_page, self.paths)) else b""
        return {path: page if is_page(path) else report.to_json().encode() for path in self.paths}

    @contextmanager
    def explaining_refusal(self, recipe: Recipe, options: Options) -> Iterator[None]:
        """Writes pages that show why, if a budget is refused in here. It is refused all the same."""
        try:
            yield
        except BudgetError as refusal:
            if not (pages := list(filter(is_page, self.paths))):
                raise
            plan, report = _smallest_plan(recipe, options, refusal) or (None, graph_report(recipe.optimized()))
            if isinstance(refusal, ShortfallError):  # a default may have given way before it was refused
                refused: dict[str, Any] = {refusal.level: refusal.budget}
                options = replace(options, **refused)
            write_files(dict.fromkeys(pages, self._page(recipe, options, plan, report, refusal)))
            raise BudgetError(f"{refusal}\n{pages[0]} shows why", refusal.level, refusal.needed) from None

    def _page(
        self, recipe: Recipe, options: Options, plan: Plan | None, report: Report, refusal: BudgetError | None = None
    ) -> bytes:
        from nntool.reports.page.page import Page
        from nntool.reports.page.rendering import page_html

        accuracy, failure, optimized = None, None, recipe.optimized()
        features: list[Features] = []
        try:
            features = self._features(recipe)
            accuracy = self._accuracy(recipe)
        except NNToolError as error:  # the rest of the page, and the work that it is about, still stand
            failure = str(error)
        page = Page(
            graph=optimized,
            report=report,
            plan=plan,
            budget=options.budget if refusal else plan.budget if plan else None,
            float_nodes=set(float_layers(optimized)),
            is_quantized=recipe.is_quantized,
            accuracy=accuracy,
            accuracy_failure=failure,
            features=features,
            refusal=refusal,
            simulator=self.simulator,
            alternatives=_alternatives(optimized, options, plan) if plan else (),
        )
        return page_html(page).encode()

    def _features(self, recipe: Recipe) -> "list[Features]":
        from nntool.model.features import first_features

        if self.samples is None or not recipe.microphones:
            return []
        with warnings.catch_warnings(action="ignore"):  # the run or the calibration has read these files
            return first_features(
                recipe.unstreamed() if self.are_calibration_samples else recipe, self.samples, self.reading
            )

    def _accuracy(self, recipe: Recipe) -> "Accuracy | None":
        from nntool.reports.page.page import Accuracy
        from nntool.reports.quantization import errors_table, worst_layers
        from nntool.reports.remedies import Request

        if self.samples is None or not recipe.is_quantized:
            return None
        with warnings.catch_warnings(action="ignore"):  # the run or the calibration has read these files
            pairs = Pairs(recipe.unstreamed() if self.are_calibration_samples else recipe, self.samples, self.reading)
            # Folders are often sorted by class, so samples are spread out, unless each follows from the one before.
            stride = 1 if self.keep_state else -(-len(pairs) // MOST_SAMPLES)
            warm_up = max(node.warm_up for node in recipe.graph.output_nodes()) if self.keep_state else 0
            chosen = range(warm_up if warm_up < len(pairs) else 0, len(pairs), stride)[:MOST_SAMPLES]
            errors = layer_errors(pairs.reference, islice(pairs, 0, chosen[-1] + 1, stride), keep_state=self.keep_state)
        outputs = {node.name for node in recipe.graph.output_nodes()}
        given = self.samples if isinstance(self.samples, list | tuple) else [self.samples]
        files = [*map(str, given)] if all(map(is_path, given)) else []
        is_imported = recipe.origin is None
        return Accuracy(
            errors=errors,
            table=errors_table(recipe.graph, errors, below=None, is_imported=is_imported),
            advice=worst_layers(recipe.graph, errors, below=None, is_imported=is_imported),
            request=Request(self.words, files, vars(self.reading), self.keep_state),
            outputs=[error for error in errors if error.name in outputs],
            samples=len(chosen),
            are_calibration_samples=self.are_calibration_samples,
        )


def _alternatives(optimized: NNGraph, options: Options, plan: Plan) -> "list[Alternative]":
    """Plans without each option that asks for less than the default, and then without them all."""
    from nntool.reports.page.costs import Alternative

    usual = Options(options.target)
    tight = [name for name in ("l1", "l2", "cores") if getattr(options.budget, name) < getattr(usual.budget, name)]
    tight += ["flash"] * (options.flash is not None) + ["optimize"] * (options.optimize != usual.optimize)
    if not tight or options.machine.runner.is_native:
        return []
    G, found = optimized.copy(), []
    if not options.keep_channels:
        remove_channels(G)
    # After a refusal, the page shows a plan with a larger budget than was asked for.
    shown: dict[str, Any] = {name: getattr(plan.budget, name) for name in tight}
    for names in [[name] for name in tight] + [tight] * (len(tight) > 1):
        defaults = {name: getattr(usual, name) for name in names}
        if other := trial_plan(G, replace(options, **shown | defaults)):
            found.append(Alternative({name: shown[name] for name in names}, other))
    return found


def _smallest_plan(recipe: Recipe, options: Options, refusal: BudgetError) -> tuple[Plan, Report] | None:
    """Plans with each refused budget raised just enough, even beyond what the chip has."""
    for _ in (*LEVELS, "flash"):
        if refusal.needed > _MOST_BYTES_TO_PLAN:
            break
        larger: dict[str, Any] = {}
        if refusal.level in LEVELS:
            memory = getattr(options.machine, refusal.level)
            larger[refusal.level] = replace(memory, capacity=max(memory.capacity, memory.reserve + refusal.needed))
        raised: dict[str, Any] = {refusal.level: refusal.needed}
        options = replace(options, target=replace(options.machine, **larger), **raised)
        try:
            network = recipe.planned(options)
            return network.plan, network.report()
        except BudgetError as error:
            refusal = error
        except NNToolError:  # no budget mends it, and the first refusal is the one to give
            break
    return None
