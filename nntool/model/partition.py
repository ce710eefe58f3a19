"""Compiles what can be compiled of a graph, and leaves the rest to the application."""

import contextlib
import os
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Generic, Protocol, TypeVar, Unpack

from nntool.compiler import Network, flash_refusal
from nntool.display import Block, Displayed, counted
from nntool.errors import BudgetError, NNToolError
from nntool.generators.writing import write_project
from nntool.graph import NNGraph
from nntool.graph.checks import refuse_other_chips
from nntool.graph.ops.opaque import TensorInfo
from nntool.graph.partition import Border, Stage, split
from nntool.graph.passes import optimize
from nntool.identifiers import c_identifier
from nntool.kernels.lowering import uncompilable
from nntool.keywords import checks_keywords
from nntool.model.recipe import Recipe
from nntool.options import BudgetKeywords, Options
from nntool.reports.partition import partition_text
from nntool.reports.report import Report
from nntool.runners.fitting import linked_bytes
from nntool.tiler.plan import Plan
from nntool.tiler.planner import check_weights

# They would change what a missing operator is to compute. Compiling a part runs them.
_FUSING_PASSES = ("fuse_op_activation_scale8", "fuse_pad", "fold_zero_points")


class _HasRecipe(Protocol):
    @property
    def recipe(self) -> Recipe: ...


Part = TypeVar("Part", bound=_HasRecipe)


class Partition(Displayed, Generic[Part]):
    """A Partition is a graph as `stages` that run in order: `parts` that compile, and the application's operators."""

    def __init__(self, recipe: Recipe, target: str, as_part: Callable[[NNGraph], Part]) -> None:
        """Splits into the fewest parts that compile for the target. Users may still change those, as by quantizing."""
        refuse_other_chips(recipe.graph)
        self._options = Options(target)
        check_weights(recipe.graph, self._options.machine)
        optimize(G := recipe.graph.copy(), _FUSING_PASSES)
        optimize(fused := G.copy())
        missing = {G[node.name]: reason for node, reason in uncompilable(fused, self._options.budget).items()}
        self._split = split(G, missing, c_identifier(G.name))
        self.stages: Sequence[Stage] = self._split.stages
        self.parts = {name: as_part(part.copy()) for name, part in self._split.parts.items()}
        self.borders: Mapping[str, Border] = self._split.borders
        self.outputs: Mapping[str, str] = self._split.outputs

    def show(self) -> str:
        """Returns the order of the stages, and a table of the borders."""
        return partition_text(self._split)

    def _headline(self) -> str:
        others = counted(len(self.stages) - len(self.parts), "operator")
        return f"{counted(len(self.parts), 'part')}, and {others} for the application"

    def _blocks(self) -> list[Block]:
        return [self.show()]

    @checks_keywords
    def compile(self, directory: str | os.PathLike[str], **keywords: Unpack[BudgetKeywords]) -> dict[str, Report]:
        """Writes one C project with all the parts, each with the options of `compile`, and returns their reports."""
        from nntool.generators.partition import border_bytes, partition_files, summed

        options = Options(self._options.target, **keywords)
        machine = options.machine
        if not self.parts:
            first = next((f": {stage.name}: {stage.reason}" for stage in self.stages), ", as it computes nothing")
            raise NNToolError(f"no part of {self._split.name} can be compiled{first}")
        networks = self._planned(dict.fromkeys(self.parts, options))
        is_fitted = options.l2 is None and machine.code_in_l2
        if is_fitted:
            networks = self._beside_borders(_plans(networks), options) or networks
        elif options.l2 is None and machine.flash_cache:
            networks = self._sharing_ram(_plans(networks), options) or networks
        files = partition_files(self._split, plans := _plans(networks), self.show())
        if is_fitted and (linked_bytes(files, machine) or 0) > machine.l2.capacity:
            raise NNToolError(
                f"beside the code, the parts take {summed(plans).memory['l2']} bytes of L2, and main.c's arrays for "
                f"the borders {border_bytes(self._split)}, which is more than {machine.title} has: "
                "give --l2 to get the project all the same, and move the arrays"
            )
        write_project(files, directory)
        return {name: network.report() for name, network in networks.items()}

    def _beside_borders(self, plans: dict[str, Plan], options: Options) -> dict[str, Network] | None:
        """Plans again, if L2 lacks room for the code, main.c's arrays and, where that can be had, the SDK."""
        from nntool.generators.partition import room_for_parts, summed

        needed, code = summed(plans).memory["l2"], options.machine.code_in_l2
        assert code
        for room in (room_for_parts(self._split, plans, other_bytes) for other_bytes in (code.system_bytes, 0)):
            if needed <= room:
                break
            shares = {name: replace(options, l2=plan.memory["l2"] * room // needed) for name, plan in plans.items()}
            with contextlib.suppress(BudgetError), warnings.catch_warnings(action="ignore"):  # they have been given
                return self._planned(shares)
        return None

    def _sharing_ram(self, plans: dict[str, Plan], options: Options) -> dict[str, Network] | None:
        """Plans again with more weights in flash, if the parts and main.c's arrays together pass the default budget."""
        from nntool.generators.partition import border_bytes

        l2, borders = options.machine.l2, border_bytes(self._split)
        if sum(plan.memory["l2"] for plan in plans.values()) + borders <= l2.budget(None):
            return None
        with warnings.catch_warnings(action="ignore"):  # they have been given
            least = {name: self._least_l2(name, options) for name in plans}
            if sum(least.values()) + borders > l2.usable:
                raise NNToolError(
                    f"the parts need {sum(least.values())} bytes of L2, and main.c's arrays for the borders {borders}, "
                    f"but {options.machine.title} has {l2.usable}: give --l2 to get the project all the same, "
                    "and let the parts and the arrays share memory"
                )
            spare = max(l2.budget(None) - borders - sum(least.values()), 0)
            wanted = {name: max(plan.memory["l2"] - least[name], 1) for name, plan in plans.items()}
            shares = {name: least[name] + spare * wanted[name] // sum(wanted.values()) for name in plans}
            return self._planned({name: replace(options, l2=share) for name, share in shares.items()})

    def _least_l2(self, part: str, options: Options) -> int:
        try:
            return self.parts[part].recipe.planned(replace(options, l2=0, flash=None)).plan.memory["l2"]
        except BudgetError as error:
            return error.needed

    def _least_flash(self, part: str, options: Options) -> int:
        try:
            return self.parts[part].recipe.planned(replace(options, flash=0)).plan.memory["flash"]
        except BudgetError as error:
            return error.needed

    def _planned(self, options: Mapping[str, Options]) -> dict[str, Network]:
        """Plans the parts, which share the budget of flash."""
        networks = self._planned_apart({name: replace(own, flash=None) for name, own in options.items()})
        flash = next(iter(options.values())).flash
        sizes = {name: plan.memory["flash"] for name, plan in _plans(networks).items()}
        if flash is None or sum(sizes.values()) <= flash:
            return networks
        with warnings.catch_warnings(action="ignore"):  # they have been given
            least = {name: self._least_flash(name, own) for name, own in options.items()}
            if (spare := flash - sum(least.values())) < 0:
                raise flash_refusal(self._split.name, flash, sum(least.values()), "for all its parts together, ")
            wanted = sum(sizes.values()) - sum(least.values())
            shares = {name: least[name] + spare * (sizes[name] - least[name]) // wanted for name in options}
            return self._planned_apart({name: replace(own, flash=shares[name]) for name, own in options.items()})

    def _planned_apart(self, options: Mapping[str, Options]) -> dict[str, Network]:
        networks = {}
        for stage in (stage for stage in self.stages if stage.operator is None):
            self._check_ends(stage, (recipe := self.parts[stage.name].recipe).graph)
            try:
                networks[stage.name] = recipe.planned(options[stage.name])
            except BudgetError as error:
                raise BudgetError(f"{stage.name}: {error}", error.level, error.needed) from None
        return networks

    def _check_ends(self, stage: Stage, part: NNGraph) -> None:
        ends = [node for node in (*part.input_nodes(), *part.output_nodes()) if not getattr(node, "is_state", False)]
        found = [TensorInfo(tuple(node.out_dims[0]), node.out_qs[0]) for node in ends]
        if found != [self.borders[str(name)].tensor for name in (*stage.inputs, *stage.outputs)]:
            raise NNToolError(
                f"the inputs or outputs of {stage.name} are no longer its borders: keep them, as the quantization "
                "option io='float' does, or compile the part on its own"
            )


def _plans(networks: Mapping[str, Network]) -> dict[str, Plan]:
    return {name: network.plan for name, network in networks.items()}
