"""The safeguard makes a calibrated network usable: it widens what 8 bits would destroy, and says so."""

from collections.abc import Iterator
from dataclasses import replace

from nntool.errors import NNToolError
from nntool.graph import NNGraph, Parameters, Tensor
from nntool.graph.ops import BinaryParameters, InputParameters, JoinParameters
from nntool.graph.passes.fringes import head_of, tail_of
from nntool.quantization.calibration import calibrate
from nntool.quantization.error import FEWEST_VALUES
from nntool.quantization.front_ends import sound_inputs
from nntool.quantization.options import graph_option, node_option
from nntool.quantization.origin import Origin
from nntool.quantization.probing import Probe, with_rounding
from nntool.quantization.statistics import Statistics
from nntool.quantization.tensor_types import TensorTypes, is_real
from nntool.quantization.widening import Widener, with_float_nodes
from nntool.warning import warn

_EFFORT = 8e6  # elements to compute in each trial
_USEFUL_DB = 22  # what a useless result is raised to, whatever that costs
_GOOD_DB = 26  # what one that is less than useful is raised to, where that is cheap
_WORTHWHILE_DB = 3
_NAMED = 4
_AMPLE_DB = 30  # an end with this much in integers stays in integers
_WORTH_FLOAT_DB = 2
USELESS_DB = 15
_FLOAT_BITS = 32


def safeguarded(origin: Origin, statistics: Statistics, *, may_widen: bool) -> Origin:
    """Returns the origin with the options that it needs, and with the widths that its interface needs."""
    probe = Probe(origin.graph, statistics, _EFFORT, sees_logits=False, fewest=FEWEST_VALUES)
    start, least_bits = origin, _least_interface_bits(origin, probe)
    before = reached = probe.qsnr(origin)
    if before < _USEFUL_DB:  # then the fault is certain, and its cure must hold for the variation that was seen
        probe.is_strict = True
        before = reached = probe.qsnr(origin)
    floated = _with_float_interface(_without_drifts(origin), probe, before) if may_widen else origin
    if floated.node_options != origin.node_options:
        origin = calibrate(floated, statistics)  # the methods were chosen while those steps hid their effects
        reached = probe.qsnr(origin)
    is_useless = reached < USELESS_DB
    for is_cheap, aim in ((True, _GOOD_DB), (False, _USEFUL_DB)):
        if may_widen and reached < _USEFUL_DB and (is_cheap or is_useless):
            widener = Widener(_without_drifts(origin), statistics, probe)
            wider = widener.cheaply(aim, reached + _WORTHWHILE_DB) if is_cheap else widener.at_any_cost(aim)
            is_changed = wider.node_options != origin.node_options
            if is_changed and (found := probe.qsnr(wider)) >= min(reached + _WORTHWHILE_DB, aim):
                origin, reached = wider, found
    has_target = bool(graph_option(origin.graph_options, "min_qsnr"))
    is_refused = any(bits > 8 for bits in least_bits.values()) and _has_integer_interface(origin)
    if origin.node_options != start.node_options:
        warn(_what_was_widened(start, origin, before, reached))
    if reached < USELESS_DB and not is_refused and not has_target:
        warn(
            f"{origin.graph.name} quantizes badly: its worst output channel has a QSNR of {reached:.1f} dB on the "
            "samples. qerror shows where it is lost"
        )
    unasked = [] if has_target else _widened_interface(start, origin)
    return replace(origin, calibration=replace(origin.calibration, edge_bits=least_bits, widened_edges=unasked))


def _without_drifts(origin: Origin) -> Origin:
    """Drops the corrections of the biases, which make up for the very errors that widening takes away."""
    return replace(origin, calibration=replace(origin.calibration, drifts={}))


def _has_integer_interface(origin: Origin) -> bool:
    return graph_option(origin.graph_options, "io") != "float"


def _what_was_widened(start: Origin, end: Origin, before: float, after: float) -> str:
    changes = []
    for option, wording in (("bits", "in 16 bits"), ("scheme", "float")):
        chosen = (name for name, options in end.node_options.items() if option in options)
        names = [name for name in chosen if option not in start.node_options.get(name, {})]
        names = [name for name in names if option == "scheme" or end.node_options[name].get("scheme") != "float"]
        more = f" and {len(names) - _NAMED} more" if names[_NAMED:] else ""
        changes += [f"{', '.join(names[:_NAMED])}{more} {wording}"] if names else []
    return (
        f"nntool keeps {', and '.join(changes)}: that raises the QSNR of {end.graph.name}'s worst output channel "
        f"from {before:.1f} to {after:.1f} dB"
    )


def _with_float_interface(origin: Origin, probe: Probe, qsnr: float) -> Origin:
    """Keeps float the steps next to an input or output where one scale would destroy what passes them.

    Raw readings have offsets and units of their own until the model has normalized them. A detector's boxes and scores
    are joined only to be handed out. All such steps become float, and then each end that gains nothing by it is given
    back. `qsnr` is the origin's.
    """
    G = origin.graph
    # An input that is float by option stays so for an application too. An output takes the type that reaches it.
    sides = {node: [node, *head_of(G, node)] for node in G.input_nodes() if not node.is_state}
    chosen = [
        steps
        for end, steps in (*sides.items(), *((node, tail_of(G, node)) for node in G.output_nodes()))
        if node_option(origin, end.name, "io") == "float"
        if any(isinstance(node, JoinParameters | BinaryParameters) for node in steps)
    ]
    if not chosen or qsnr >= _AMPLE_DB:
        return origin
    enough = min(probe.qsnr(with_float_nodes(origin, chosen)) - _WORTH_FLOAT_DB, _AMPLE_DB)
    for steps in chosen:
        rest = [other for other in chosen if other is not steps]
        if (probe.qsnr(with_float_nodes(origin, rest)) if rest else qsnr) >= enough:
            chosen = rest
    return with_float_nodes(origin, chosen)


def _least_interface_bits(origin: Origin, probe: Probe) -> dict[str, int]:
    """Returns the width of each input and output that 8 bits destroy, even if the rest of the network is float."""
    G, found = origin.graph, {}
    types = TensorTypes(G, replace(origin, graph_options={}))  # the widths outlast the options
    for node in (*G.input_nodes(), *G.output_nodes()):
        tensor = _tensor_at(G, node)
        if not is_real(tensor) or tensor[0].is_constant or len(tensor[0].out_qs) > 1:
            continue
        for bits in (8, 16):
            # An application's input is symmetric, which is the coarsest type that it can get.
            qtype = types.interface_qtype(tensor, bits) if tensor[0] is node else types.qtype(tensor, bits)
            if probe.graph_qsnr(with_rounding(G, [tensor], qtype)) >= USELESS_DB:
                break
            found[node.name] = 2 * bits
    return found


def _widened_interface(before: Origin, after: Origin) -> list[str]:
    """Returns the names of the inputs and outputs that would have had 8 bits in an application, and now have more."""
    G = before.graph

    def narrow(origin: Origin) -> set[str]:
        types = TensorTypes(G, origin)
        tensors = {node.name: _tensor_at(G, node) for node in (*G.input_nodes(), *G.output_nodes())}
        return {
            name
            for name, tensor in tensors.items()
            if is_real(tensor) and tensor[0] not in types.floats
            if all(types.bits(read) == 8 for read in (tensor, *_sources(G, tensor[0])) if is_real(read))
        }

    return sorted(narrow(before) - narrow(after))


def _sources(G: NNGraph, node: Parameters) -> Iterator[Tensor]:
    """Yields what the last layer before a node reads, since that layer is as wide as its widest tensor."""
    for edge in G.in_edges(node):
        yield edge.tensor
        if node.keeps_type:
            yield from _sources(G, edge.from_node)


def _tensor_at(G: NNGraph, end: Parameters) -> Tensor:
    return (end, 0) if isinstance(end, InputParameters) else G.in_edges(end)[0].tensor


def require_wide_interface(G: NNGraph, origin: Origin) -> None:
    """Refuses a quantized graph that has a narrower input or output than its calibration allows."""
    for node in (*G.input_nodes(), *G.output_nodes()):
        dtype = node.out_qs[0].dtype
        if 8 * dtype.itemsize < (bits := origin.calibration.edge_bits.get(node.name, 0)):
            if dtype.itemsize == 1 and origin.graph[node.name] in sound_inputs(origin.graph):
                raise NNToolError(
                    f"{node.name} holds sound, whose quiet parts {dtype.name} would destroy. Calibrate without --io, "
                    "and it takes 16-bit samples. --min-qsnr 0 accepts the loss"
                )
            raise NNToolError(
                f"{node.name} holds quantities of unlike sizes or offsets, which one {dtype.name} scale would destroy. "
                f"Calibrate with --io {'float' if bits == _FLOAT_BITS else 'float or --io int16'}"
                f"{_other_way(origin.graph, origin.graph[node.name])}. --min-qsnr 0 accepts the loss"
            )


def _other_way(G: NNGraph, end: Parameters) -> str:
    if isinstance(end, InputParameters):
        return ", or normalize the readings before the network"
    join = next((node for node in tail_of(G, end) if isinstance(node, JoinParameters)), None)
    return f", or split it into outputs of their own: in the shell, `remove {join.name}` first" if join else ""
