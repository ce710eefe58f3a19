"""Reads and sets node options. Switches are read from the graph's structure; the others are kept in `at_options`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from nntool.errors import NNToolError
from nntool.graph import NNGraph, Parameters
from nntool.graph.ops import ConstantInputParameters, InputParameters, OutputParameters
from nntool.graph.ops.detection import DetectorParameters
from nntool.graph.ops.recurrent import LSTMParameters, RecurrentParameters
from nntool.model.changes import restructure
from nntool.model.recipe import Recipe
from nntool.quantization.origin import Value
from nntool.sdk.values import MEMORIES, OneOf, boolean, c_name, intended_name, number
from nntool.warning import warn

Parsed = TypeVar("Parsed")

_ALIASES = {"OUTPUT_C_STATE": "LSTM_OUTPUT_C_STATE"}
_SWITCHES = {"1": True, "true": True, "0": False, "false": False, "none": False}

THRESHOLDS = ("NMS_SCORE_THRESHOLD", "NMS_IOU_THRESHOLD")

# Without one of these, an application builds and gives wrong values. Without another, it works or does not compile.
_DECIDING = ("FIXED_ORDER", *THRESHOLDS)

AUTOTILER_HINTS = ("PARALLELFEATURES", "TILEORIENTATION", "ENABLEIM2COL")  # kept only with that back end

WITHOUT_EFFECT = {
    **dict.fromkeys(
        (*AUTOTILER_HINTS, "HWC", "USEHWCE"),
        "nntool chooses each layer's kernel and tiles by their cost",
    ),
    **dict.fromkeys(("RNN_SAME_INOUT_SCALE", "QUANT_C_STATE_WITH_STAT"), "a recurrent layer's scales are calibrated"),
    "RNN_USE_HARDACT": "nntool keeps the exact activations",
    "PADTYPE": "padding is always the model's",
    "OUTPUT_H_STATE": "the last step of the layer's output is that state",
}


@dataclass(frozen=True)
class Switch:
    """A Switch is a node option that changes the graph's structure."""

    is_on: bool
    turn_on: Callable[[], None]
    turn_off: Callable[[], None]

    def set(self, value: object) -> None:
        """Turns it on or off, as a script's 1 or 0 says."""
        if (wanted := _SWITCHES.get(str(value).lower())) is None:
            raise NNToolError(f"a node option is 1 or 0, not {value!r}")
        if wanted != self.is_on:
            (self.turn_on if wanted else self.turn_off)()


@dataclass(frozen=True)
class KeptOption:
    """A KeptOption is one that the code generator reads from `at_options`, which has no entry while it is off."""

    owners: tuple[type[Parameters], ...]
    parse: Callable[[str], Value]


KEPT_OPTIONS = {
    "ALLOCATE": KeptOption((InputParameters, OutputParameters), boolean),
    "FIXED_ORDER": KeptOption((InputParameters, OutputParameters), boolean),
    "EXTERN_INPUT_POINTER": KeptOption((InputParameters,), boolean),
    "EXTERN_OUTPUT_POINTER": KeptOption((OutputParameters,), boolean),
    "OUT_HOME_MEM_LOC": KeptOption((Parameters,), OneOf(*MEMORIES)),
    "OUT_EXEC_MEM_LOC": KeptOption((Parameters,), OneOf(*MEMORIES)),
    "NODE_CNAME": KeptOption((Parameters,), c_name),
    "RESET_NAME": KeptOption((Parameters,), c_name),
}


def set_option(recipe: Recipe, nodes: Sequence[Parameters], selector: str, option_name: str, value: object) -> Recipe:
    """Sets or clears an option of the visible nodes that `selector` named. A harmless one that all lack only warns."""
    option = standard_name(option_name)
    is_hint = option in AUTOTILER_HINTS and recipe.settings.get("backend") == "autotiler"
    names = [node.name for node in nodes if is_hint or option in option_values(recipe, node)]
    if option in WITHOUT_EFFECT and not is_hint:
        warn(f"{option} has no effect: {WITHOUT_EFFECT[option]}")
    elif not names:
        pass_over(option, f"{selector} has no option {option_name}, so nothing changed")
    elif option in THRESHOLDS:
        return set_detectors(recipe, option.lower(), _parsed(option, number, value))
    elif is_hint or option in KEPT_OPTIONS:
        parsed = str(value).lower() != "none" and _parsed(
            option, boolean if is_hint else KEPT_OPTIONS[option].parse, value
        )
        G, origin = recipe.windowed.copy(), recipe.origin and recipe.origin.copy()
        graphs = [G, origin.graph] if origin else [G]  # so that it outlasts quantizing again
        for node in (graph[name] for graph in graphs for name in names if name in graph):
            node.at_options.pop(option, None)
            if parsed or is_hint:  # a hint that is off overrules AutoTiler's own choice
                node.at_options[option] = parsed
        return replace(recipe, origin=origin).with_graph(G)
    else:

        def switch(G: NNGraph) -> None:
            for name in names:
                switches(G, G[name])[option].set(value)

        return restructure(recipe, switch)
    return recipe


def set_detectors(recipe: Recipe, key: str, value: float) -> Recipe:
    """Changes a parameter of every detector, such as a threshold."""

    def edit(G: NNGraph) -> None:
        for node in G.nodes(DetectorParameters):
            node.parameters[key] = value
        G.add_dimensions()

    return restructure(recipe, edit)


def option_values(recipe: Recipe, node: Parameters) -> dict[str, object]:
    """Returns every option that a node of the visible graph has, with False for one that is off."""
    if node.name not in recipe.graph:  # it is one of adjust's, which are derived anew
        return {}
    own = switches(recipe.source, recipe.source[node.name]) if node.name in recipe.source else {}
    values: dict[str, object] = {name: switch.is_on for name, switch in own.items()}
    if isinstance(node, DetectorParameters):
        values |= {name: node.parameters[name.lower()] for name in THRESHOLDS}
    kept = (name for name, option in KEPT_OPTIONS.items() if isinstance(node, option.owners))
    return values | {name: node.at_options.get(name, False) for name in kept}


def with_structure_of_network(recipe: Recipe) -> Recipe:
    """Repeats on the origin what methods such as `set_states_as_inputs` did, so that it outlasts quantizing again."""
    if recipe.origin is None:
        return recipe
    repeat_switches(recipe.network, (origin := recipe.origin.copy()).graph)
    return replace(recipe, origin=origin)


def repeat_switches(G: NNGraph, other: NNGraph) -> None:
    """Turns on in another graph the switches of recurrent layers that are on in `G`."""
    for node in (node for node in G.nodes(RecurrentParameters) if node.name in other):
        own = switches(other, other[node.name])
        for name, switch in switches(G, node).items():
            if switch.is_on and name in own:
                own[name].set(True)


def _parsed(name: str, parse: Callable[[str], Parsed], value: object) -> Parsed:
    try:
        return parse(str(value))
    except NNToolError as error:
        raise NNToolError(f"{name} {error}") from None


def pass_over(option: str, cause: str) -> None:
    """Warns that an option reaches no node, as NNTool does, or refuses if the results depend on it."""
    if meant := intended_name(option, _DECIDING):
        raise NNToolError(f"{cause}; the results depend on {meant}, so correct the node or the option")
    warn(cause)


def check_kept_options(G: NNGraph) -> None:
    """Refuses a bad value that a state or a script put into `at_options`, since they are written into C."""
    for node in G:
        for name in KEPT_OPTIONS.keys() & node.at_options.keys():
            try:
                KEPT_OPTIONS[name].parse(str(node.at_options[name]))
            except NNToolError as error:
                raise NNToolError(f"{node.name}: {name} {error}") from None


def standard_name(text: str) -> str:
    """Returns an option's name in capitals, and for an alias the name that it stands for."""
    return _ALIASES.get(text.upper(), text.upper())


def switches(G: NNGraph, node: Parameters) -> dict[str, Switch]:
    """Returns a node's switches by name."""
    options = {}
    if updates := node.state_positions if isinstance(node, RecurrentParameters) else node.state_updates():
        edges = G.in_edges(node)
        inputs = [state for index in updates if isinstance(state := edges[index].from_node, InputParameters)]
        options["RNN_STATES_AS_INPUTS"] = Switch(
            bool(inputs), lambda: _hand_out(G, node), lambda: _keep_inside(G, node, inputs)
        )
    if isinstance(node, LSTMParameters):
        readers = (edge.to_node for edge in G.out_edges(node) if edge.from_idx == 1)
        outputs = [reader for reader in readers if isinstance(reader, OutputParameters)]
        options["LSTM_OUTPUT_C_STATE"] = Switch(
            bool(outputs), lambda: node.set_c_state_as_output(G), lambda: _remove_outputs(G, outputs)
        )
    return options


def _hand_out(G: NNGraph, node: Parameters) -> None:
    if isinstance(node, RecurrentParameters):
        node.set_states_as_inputs(G)
        return
    for index in node.state_updates():
        state, place = G.in_edges(node)[index].from_node, len(G.input_nodes())
        assert isinstance(state, ConstantInputParameters)
        G.replace_node(
            state, InputParameters(state.name, dims=state.dims, index=place, start=state.value, out_qs=state.out_qs)
        )
    G.add_dimensions()


def _keep_inside(G: NNGraph, reader: Parameters, states: list[InputParameters]) -> None:
    if isinstance(reader, RecurrentParameters):
        reader.has_state_inputs = False
    is_kept = bool(reader.state_updates())
    for state in states:
        assert state.start is not None
        G.replace_node(
            state, ConstantInputParameters(state.name, state.start, qtype=state.out_qs[0], is_mutated=is_kept)
        )
    for index, node in enumerate(G.input_nodes()):
        node.index = index
    G.add_dimensions()


def _remove_outputs(G: NNGraph, outputs: list[OutputParameters]) -> None:
    for node in outputs:
        G.remove(node)
    for index, node in enumerate(G.output_nodes()):
        node.index = index
        G.rename(node, f"output_{index + 1}")
    G.add_dimensions()
