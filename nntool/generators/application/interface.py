"""A network's arguments, named and ordered as NNTool's applications pass them."""

import math
import re
from dataclasses import dataclass

from nntool.errors import NNToolError
from nntool.generators.application.options import Options
from nntool.graph import NNGraph, Parameters
from nntool.graph.ops import ConstantInputParameters, InputParameters, OutputParameters
from nntool.graph.ops.recurrent import RecurrentParameters
from nntool.graph.qtype import QType

C_TYPES = {
    "bool": "unsigned char",
    "int8": "signed char",
    "uint8": "unsigned char",
    "int16": "signed short",
    "uint16": "unsigned short",
    "int32": "signed int",
    "int64": "signed long long",
    "float32": "float",
}
_LONGEST_SHIFT = 30  # applications compute 1 << QNORM in an int


@dataclass(frozen=True, eq=False)
class Tensor:
    node: InputParameters | OutputParameters
    is_in_l3: bool

    @property
    def name(self) -> str:
        return c_name(self.node)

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
        """Whether the application defines its pointer."""
        return any(self.node.at_options.get(f"EXTERN_{kind}_POINTER") for kind in ("INPUT", "OUTPUT"))

    @property
    def is_global(self) -> bool:
        return self.is_allocated or self.is_extern

    @property
    def description(self) -> str:
        qtype = self.node.out_qs[0]
        meaning = f", scale {qtype.tensor_scale:.9g}, zero point {qtype.tensor_zero_point}" * (qtype.dtype.kind in "iu")
        return f"{self.name}: {self.c_type} {self.node.out_dims[0]}{meaning}{', in external RAM' * self.is_in_l3}"


@dataclass(frozen=True)
class Interface:
    inputs: list[Tensor]
    outputs: list[Tensor]
    states_by_flag: dict[str, set[str]]  # the names of the states that each reset flag clears

    @property
    def tensors(self) -> list[Tensor]:
        return self.inputs + self.outputs

    @property
    def parameters(self) -> list[str]:
        inputs, outputs = ([t.declaration for t in each if not t.is_global] for each in (self.inputs, self.outputs))
        return [*inputs, *(f"char {flag}" for flag in self.states_by_flag), *outputs]


def interface_of(G: NNGraph, options: Options) -> Interface:
    inputs = [Tensor(node, _is_in_l3(node, options.inputs_in_l3 and not node.is_state)) for node in G.input_nodes()]
    outputs = [Tensor(node, _is_in_l3(node, options.outputs_in_l3)) for node in G.output_nodes()]
    flags = _reset_flags(G)
    names = [*(tensor.name for tensor in inputs + outputs), *flags]
    if repeated := sorted(name for name in names if names.count(name) > 1):
        raise NNToolError(f"two arguments would be called {repeated[0]}: give one another NODE_CNAME or RESET_NAME")
    return Interface(sorted(inputs, key=_order), sorted(outputs, key=_order), flags)


def c_name(node: Parameters) -> str:
    name = _identifier(node.name)
    is_edge = isinstance(node, InputParameters | OutputParameters) and name[0].isalpha()
    return str(node.at_options.get("NODE_CNAME") or (name.capitalize() if is_edge else f"S{node.step_idx}_Op_{name}"))


def output_scales(G: NNGraph) -> dict[str, tuple[float, int, int, int]]:
    """By each node's name in C: the scale, the same as an 8-bit multiplier and a shift, and the zero point."""
    scales = {}
    for node in G.steps():
        if node.out_qs and not isinstance(node, ConstantInputParameters):
            scales[c_name(node)] = header_scale(node.out_qs[0])
    return scales


def header_scale(qtype: QType) -> tuple[float, int, int, int]:
    scale = qtype.tensor_scale
    shift = min(max(7 - math.frexp(scale)[1], 0), _LONGEST_SHIFT)
    return scale, round(scale * 2**shift), shift, qtype.tensor_zero_point


def _order(tensor: Tensor) -> str:
    return tensor.node.name


def _identifier(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9_]", "_", text)


def _is_in_l3(node: Parameters, default: bool) -> bool:
    places = [str(node.at_options[key]) for key in ("OUT_HOME_MEM_LOC", "OUT_EXEC_MEM_LOC") if key in node.at_options]
    return any("_L3_" in place for place in places) if places else default


def reset_flag(G: NNGraph, node: Parameters) -> str:
    """A layer whose states are arguments has a flag of its own, which does nothing, as in NNTool 4.22."""
    is_handed_out = isinstance(node, RecurrentParameters) and node.has_state_inputs
    owners = (node, *_kept_states(G, node))
    named = [each.at_options["RESET_NAME"] for each in owners if "RESET_NAME" in each.at_options]
    return str(named[0]) if named else f"{_identifier(node.name)}_Reset" if is_handed_out else "Reset"


def _kept_states(G: NNGraph, node: Parameters) -> list[ConstantInputParameters]:
    sources = [edge.from_node for edge in G.in_edges(node)]
    return [each for each in sources if isinstance(each, ConstantInputParameters) and each.is_mutated]


def _reset_flags(G: NNGraph) -> dict[str, set[str]]:
    flags: dict[str, set[str]] = {}
    for node in G.steps():
        if (kept := _kept_states(G, node)) or isinstance(node, RecurrentParameters):
            flags.setdefault(reset_flag(G, node), set()).update(each.name for each in kept)
    return flags
