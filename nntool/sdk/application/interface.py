"""Names and orders a network's arguments as NNTool's applications pass them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from nntool.errors import NNToolError
from nntool.graph import NNGraph, Parameters
from nntool.graph.ops import ConstantInputParameters, InputParameters, OutputParameters
from nntool.graph.qtype import QType
from nntool.sdk.application.naming import Names, kept_states, require_distinct
from nntool.sdk.application.options import FLASHES, RAMS, ApplicationOptions

C_TYPES = {
    "bool": "unsigned char",
    "int8": "signed char",
    "uint8": "unsigned char",
    "int16": "signed short",
    "uint16": "unsigned short",
    "int32": "signed int",
    "uint32": "unsigned int",
    "int64": "signed long long",
    "uint64": "unsigned long long",
    "float32": "float",
}
# The variables and members that the templates use where the application's global names are in scope.
_LOCAL_NAMES = """
    Warm Which part failure live parked is_leaving network step start core weights l3 ram_device
    private_l1 private_l2 private_l3 private_flash
"""
_LONGEST_SHIFT = 30  # applications compute 1 << QNORM in an int


@dataclass(frozen=True, eq=False)
class Argument:
    """An Argument is an input or output of the network, as the application declares it in C."""

    node: InputParameters | OutputParameters
    name: str
    is_in_l3: bool

    @property
    def c_type(self) -> str:
        return C_TYPES[self.node.out_qs[0].dtype.name]

    @property
    def declaration(self) -> str:
        return f"{self.c_type} *__restrict__ {self.name}"

    @property
    def nbytes(self) -> int:
        return self.node.out_dims[0].size() * self.node.out_qs[0].dtype.itemsize

    @property
    def is_written(self) -> bool:
        return isinstance(self.node, OutputParameters) or self.node.is_state

    @property
    def is_allocated(self) -> bool:
        return bool(self.node.at_options.get("ALLOCATE"))

    @property
    def is_extern(self) -> bool:
        """Tells whether the application defines its pointer."""
        return any(self.node.at_options.get(f"EXTERN_{kind}_POINTER") for kind in ("INPUT", "OUTPUT"))

    @property
    def is_global(self) -> bool:
        return self.is_allocated or self.is_extern

    @property
    def description(self) -> str:
        qtype = self.node.out_qs[0]
        meaning = f", scale {qtype.tensor_scale:.9g}, zero point {qtype.tensor_zero_point}" * (qtype.dtype.kind in "iu")
        name = f"{self.name} ({self.node.own_name})" if self.node.own_name else self.name
        return f"{name}: {self.c_type} {self.node.out_dims[0]}{meaning}{', in external RAM' * self.is_in_l3}"


@dataclass(frozen=True)
class Interface:
    """An Interface has the arguments of a network's function, and its reset flags."""

    inputs: list[Argument]
    outputs: list[Argument]
    states_by_flag: dict[str, set[str]]  # the names of the states that each reset flag clears

    @property
    def tensors(self) -> list[Argument]:
        return self.inputs + self.outputs

    @property
    def parameters(self) -> list[str]:
        inputs, outputs = ([t.declaration for t in side if not t.is_global] for side in (self.inputs, self.outputs))
        return [*inputs, *(f"char {flag}" for flag in self.states_by_flag), *outputs]

    @property
    def parameter_names(self) -> list[str]:
        return [parameter.split()[-1] for parameter in self.parameters]

    @property
    def wide_states(self) -> list[Argument]:
        """Returns the states that the application passes, and that have more than a byte for each value."""
        return [t for t in self.inputs if t.is_written and not t.is_global and t.node.out_qs[0].dtype.itemsize > 1]

    def states_mistaken_for_clear(self, flag: str) -> list[Argument]:
        """Returns the application's states under a flag, if filling them with 0, as for NNTool, would not clear them.

        That is so for an int8 LSTM. No run leaves such values, since a cell of 0 gives an output at its zero point.
        """
        states = [state for state in self.inputs if state.node.name in self.states_by_flag[flag]]
        return states if any(state.node.out_qs[0].tensor_zero_point for state in states) else []


def interface_of(G: NNGraph, options: ApplicationOptions) -> Interface:
    """Returns a graph's interface, or refuses names that would clash in C."""
    names = Names(G)
    inputs = [
        Argument(n, names.nodes[n], _is_in_l3(n, () if n.is_state else options.input_places, options))
        for n in G.input_nodes()
    ]
    outputs = [Argument(n, names.nodes[n], _is_in_l3(n, options.output_places, options)) for n in G.output_nodes()]
    flags: dict[str, set[str]] = {}
    for node, flag in names.flags.items():
        sources = [edge.from_node for edge in G.in_edges(node)]
        passed = [named for named in sources if isinstance(named, InputParameters) and named.is_state]
        flags.setdefault(flag, set()).update(named.name for named in (*kept_states(G, node), *passed))
    require_distinct([*(named.name for named in inputs + outputs), *flags], [*options.own_names, *options.arrays])
    require_distinct([named.name for named in inputs + outputs if named.is_global], _LOCAL_NAMES.split())
    for index, array in enumerate(options.arrays):
        require_distinct([array], [*options.own_names, *_LOCAL_NAMES.split(), *options.arrays[:index]])
    return Interface(sorted(inputs, key=_order), sorted(outputs, key=_order), flags)


def output_scales(G: NNGraph) -> dict[str, tuple[float, int, int, int]]:
    """Returns the `header_scale` of each node's first output, by the node's name in C."""
    names = Names(G).nodes
    nodes = [node for node in G.steps() if node.out_qs and not isinstance(node, ConstantInputParameters)]
    return {names[node]: header_scale(node.out_qs[0]) for node in nodes}


def header_scale(qtype: QType) -> tuple[float, int, int, int]:
    """Returns the scale, the same as an 8-bit multiplier and a shift, and the zero point."""
    scale = qtype.tensor_scale
    shift = min(max(7 - math.frexp(scale)[1], 0), _LONGEST_SHIFT)
    return scale, round(scale * 2**shift), shift, qtype.tensor_zero_point


def _order(tensor: Argument) -> str:
    return tensor.node.name


def _is_in_l3(node: Parameters, defaults: Sequence[str], options: ApplicationOptions) -> bool:
    own = [str(node.at_options[key]) for key in ("OUT_HOME_MEM_LOC", "OUT_EXEC_MEM_LOC") if key in node.at_options]
    places = [place for place in own or defaults if "_L3_" in place]
    for place in places:
        if place in FLASHES:
            raise NNToolError(
                f"{node.name} is placed in {place}, and no argument can be in flash: "
                "choose AT_MEM_L2, or the RAM that l3_ram_device names"
            )
        if len({RAMS[place], options.ram} - {RAMS["AT_MEM_L3_DEFAULTRAM"]}) > 1:
            raise NNToolError(
                f"{node.name} is placed in {place}, but the network's RAM is {options.ram.variable}: "
                f"set l3_ram_device {place}"
            )
    return bool(places)
