"""Writes the files that an application made for NNTool builds with, as `gen` does."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path

from nntool.generators.operators import HEADER
from nntool.model.recipe import Recipe
from nntool.sdk.application.options import FLASHES, RAMS, ApplicationOptions
from nntool.sdk.application.sources import MARK, Application, application_of
from nntool.sdk.destination import Destination, Generated, check_replaceable
from nntool.sdk.interface import application_graph
from nntool.sdk.settings import network_prefix, setting
from nntool.storage.results import write_files
from nntool.targets.gap8 import TARGET as GAP8
from nntool.warning import warn

_L1_HEAP_BYTES = 64_000  # what PMSIS and an application's own variables leave, before the stacks
_CAPACITIES = {"l1": GAP8.l1.capacity, "l2": GAP8.l2.capacity}
_MODEST_BUDGETS = {"l1": 45_000, "l2": 300_000}  # they leave room for a 6 KB master stack, and for the program


def generate(recipe: Recipe, to: Destination, budgets: Mapping[str, int]) -> Generated:
    """Writes a network's kernels, or its AutoTiler model. `budgets`, such as {"l1": 48000}, overrule the settings."""
    if recipe.settings.get("backend") == "autotiler":
        from nntool.sdk.autotiler.writing import write_autotiler_model

        return write_autotiler_model(recipe, to, budgets)
    G = application_graph(recipe)
    options = application_options(recipe, _within_the_chip(budgets), to.host_flash_folder)
    application = application_of(G, options)
    _warn_of_flash(application, options)
    _warn_of_states(application)

    prefix, folder = options.prefix, to.folder(recipe.settings)
    code = to.code_directory or folder
    note = f"/* {MARK} It is here for Makefiles that name it: all the code is in a network's Kernels.c. */\n"
    expressions = to.expression_files(folder, note)
    files = [
        (folder / (to.model_file or f"{prefix}Model.c"), note.encode()),
        *((path, text.encode()) for path, text in expressions.values()),
        (folder / (to.header_file or f"{prefix}Info.h"), application.info.encode()),
        (code / f"{prefix}Kernels.h", application.header.encode()),
        ((to.flash_directory or code) / application.flash_file, application.flash),
    ]
    if application.operator_header:
        files.append((code / HEADER, application.operator_header.encode()))
    files.append((code / f"{prefix}Kernels.c", application.source.encode()))  # last: to make it stands for all
    check_replaceable([path for path, _ in files], MARK)
    write_files(dict(files))
    texts = {"model": application.source} | {key: text for key, (_, text) in expressions.items()}
    return Generated(texts, _summary(application, options, code))


def application_options(recipe: Recipe, budgets: Mapping[str, int], host_flash_folder: str = "") -> ApplicationOptions:
    """Returns what a recipe's settings, and any budgets that overrule them, decide about an application's network."""
    get = partial(setting, recipe.settings)

    def places(side: str) -> tuple[str, ...]:
        return tuple(get(f"default_{side}_{kind}_location") for kind in ("home", "exec"))

    stacks = get("cluster_stack_size") + 7 * get("cluster_slave_stack_size")
    return ApplicationOptions(
        prefix=network_prefix(recipe.settings, recipe.network.name),
        cores=min(get("cluster_num_cores"), GAP8.most_cores),
        l1=budgets.get("l1", min(get("l1_size"), max(_L1_HEAP_BYTES - stacks, 0))),
        l2=budgets.get("l2", get("l2_size")),
        l3=budgets.get("l3", get("l3_size")),
        ram=RAMS[get("l3_ram_device")],
        flash=FLASHES[get("l3_flash_device")],
        is_ram_managed=get("l3_ram_ext_managed"),
        is_flash_managed=get("l3_flash_ext_managed"),
        keeps_weights_in_flash=get("graph_const_exec_from_flash"),
        warm=min(get("graph_warm_construct"), 2),
        input_places=places("input"),
        output_places=places("output"),
        cycles_array=get("graph_monitor_cvar_name") if get("graph_monitor_cycles") else None,
        names_array=get("graph_produce_node_cvar_name") if get("graph_produce_node_names") else None,
        operations_array=get("graph_produce_operinfos_cvar_name") if get("graph_produce_operinfos") else None,
        host_flash_folder=host_flash_folder,
    )


def _within_the_chip(budgets: Mapping[str, int]) -> dict[str, int]:
    """Replaces budgets that GAP8 does not have, since some Makefiles give it those of GAP9."""
    beyond = {level: _MODEST_BUDGETS[level] for level, most in _CAPACITIES.items() if budgets.get(level, 0) > most}
    for level, size in beyond.items():
        warn(f"--{level.upper()} {budgets[level]} is more than GAP8 has, so {size} is used")
    return {**budgets, **beyond}


def _warn_of_flash(application: Application, options: ApplicationOptions) -> None:
    left = application.plan.flash_bytes - application.memory.weights_in_ram
    if left and not options.keeps_weights_in_flash:
        warn(
            f"{left} bytes of weights do not fit in --L3 and stay in flash, "
            "so the network stops the program if a task callback waits for it"
        )


def _warn_of_states(application: Application) -> None:
    """Warns of wide states: applications allocate a byte a unit, and the header checks only typed arguments."""
    for tensor in application.interface.inputs:
        qtype = tensor.node.out_qs[0]
        if tensor.is_written and not tensor.is_allocated and not qtype.is_float and qtype.dtype.itemsize > 1:
            warn(
                f"the state {tensor.name} takes {tensor.nbytes} bytes of {tensor.c_type}: "
                "check how the application allocates it"
            )


def _summary(application: Application, options: ApplicationOptions, folder: Path) -> str:
    memory, interface = application.memory, application.interface
    return "\n".join(
        [
            f"Wrote {folder / options.prefix}Kernels.c",
            f"int {options.prefix}CNN({', '.join(interface.parameters).replace('__restrict__ ', '')})",
            *(f"  {tensor.description}" for tensor in interface.tensors),
            f"Construction allocates {memory.l1} bytes of L1, {memory.l2 + memory.arena} of L2 and {memory.l3} of L3; "
            f"the flash file has {len(application.flash)}",
        ]
    )
