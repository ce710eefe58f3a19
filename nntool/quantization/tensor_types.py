"""Gives each tensor of a float graph a width and an integer type."""

import functools
import math
from collections.abc import Container

import numpy as np

from nntool.errors import NNToolError
from nntool.graph import NNGraph, Parameters, QType, Tensor, ops
from nntool.graph.components import components
from nntool.graph.interface import pow2_type
from nntool.quantization.front_ends import microphone_type, sound_inputs
from nntool.quantization.masks import AS_GOOD_AS_INFINITE, READERS_OF_SCORES, SOFTMAXES, added_masks, fills_mask
from nntool.quantization.options import graph_option, node_option
from nntool.quantization.origin import Origin, Range, Value, extremes_key, tensor_key
from nntool.quantization.ranges import HEADROOM_16, activation_type

_EVERYTHING = (-math.inf, math.inf)


def is_real(tensor: Tensor) -> bool:
    """Returns whether a tensor of the float graph holds real numbers, and not indexes or truth values."""
    return tensor[0].out_qs[tensor[1]].is_float


def float_nodes(G: NNGraph, origin: Origin) -> set[Parameters]:
    """Returns the nodes that are float by option, and the moves between those or a float interface."""
    chosen = {node for node in G.steps() if node_option(origin, node.name, "scheme") == "float"}
    moves = {
        node for node in G.nodes(ops.MoveParameters) if "scheme" not in origin.node_options.get(node.name, {})
    } - chosen
    links = ({node} | ({edge.from_node for edge in G.in_edges(node)} & moves) for node in moves)
    between = set()
    for run in components(links) if chosen else ():
        edges = (edge for node in run for edge in (*G.in_edges(node), *G.out_edges(node)) if is_real(edge.tensor))
        around = {node for edge in edges for node in (edge.from_node, edge.to_node) if not node.is_constant} - run
        if around & chosen and all(_is_float_end(origin, node) for node in around - chosen):
            between |= run
    return chosen | between


def _is_float_end(origin: Origin, node: Parameters) -> bool:
    is_end = isinstance(node, ops.InputParameters | ops.OutputParameters) and not node.is_state
    return is_end and node_option(origin, node.name, "io") == "float"


def sharing_groups(G: NNGraph, floats: Container[Parameters] = ()) -> list[list[Tensor]]:
    """Returns the float tensors, in sets that need one type. Masks, and moves that stay float, tie nothing."""
    links = list[list[Tensor]]()
    for node in G.steps():
        outputs = list(filter(is_real, ((node, index) for index in range(len(node.out_dims)))))
        links += ([tensor] for tensor in outputs)
        is_float_move = node in floats and isinstance(node, ops.MoveParameters)
        if node.keeps_type and not is_float_move and not fills_mask(G, node):
            links.append([*filter(is_real, (edge.tensor for edge in G.in_edges(node))), *outputs])
    return [sorted(group, key=lambda tensor: (tensor[0].step_idx, tensor[1])) for group in components(links)]


def distinguished_range(G: NNGraph, node: Parameters) -> Range:
    """Returns the values that the node's readers tell apart in 8 bits."""
    ranges = np.array([edge.to_node.input_span for edge in G.out_edges(node)] or [_EVERYTHING])
    return float(ranges.min()), float(ranges.max())


class TensorTypes:
    """TensorTypes gives types to the origin's graph with its gains. An option on one tensor counts for its set."""

    def __init__(self, G: NNGraph, origin: Origin) -> None:
        self._G, self._origin = G, origin
        self.floats = float_nodes(G, origin)
        self._groups = {tensor: group for group in sharing_groups(G, self.floats) for tensor in group}
        self._types: dict[tuple[Tensor, int], QType] = {}
        self._is_pow2 = graph_option(origin.graph_options, "scheme") == "pow2"
        ranges = origin.calibration.ranges.get("minmax", {})
        self._microphones = {
            tensor: qtype
            for node in sound_inputs(G)
            if (qtype := microphone_type(ranges.get(extremes_key(node.name), (0, 0))))
            for tensor in self._groups[node, 0]
        }

    def bits(self, tensor: Tensor) -> int:
        return max(map(int, self._chosen(tensor, "bits")))

    def qtype(self, tensor: Tensor, bits: int) -> QType:
        first = self._groups[tensor][0]
        if bits == 16 and tensor in self._microphones:
            return self._microphones[tensor]
        is_output = any(isinstance(node, ops.OutputParameters) for node, _ in self._groups[tensor])
        if is_output and self._is_pow2:
            return self.interface_qtype(tensor, bits)
        if (first, bits) not in self._types:
            clip_type = "minmax" if bits == 16 else str(self._chosen(tensor, "clip_type")[0])
            limits = np.array([self._range(member, clip_type, bits) for member in self._groups[tensor]])
            is_symmetric = not all(self._chosen(tensor, "allow_asymmetric_out"))
            self._types[first, bits] = activation_type((limits.min(), limits.max()), bits, is_symmetric=is_symmetric)
        return self._types[first, bits]

    def interface_qtype(self, tensor: Tensor, bits: int) -> QType:
        """Returns NNTool's type for an input or output, which applications rely on: symmetric, with no room."""
        if bits == 16 and tensor in self._microphones:
            return self._microphones[tensor]
        dtype, steps = np.dtype(f"int{bits}"), 2 ** (bits - 1)
        if isinstance(tensor[0], ops.InputParameters):
            name, ranges = tensor[0].name, self._origin.calibration.ranges["minmax"]
            low, high = ranges.get(extremes_key(name)) or self.calibrated(tensor_key(name))
        else:
            limits = np.array([self._range(member, "minmax", 8) for member in self._groups[tensor]])
            low, high = limits.min(), limits.max()
        if self._is_pow2:
            return pow2_type(low, high, dtype)
        return QType(dtype, max(high / (steps - 1), -low / steps) or 1 / steps)

    def calibrated(self, key: str, clip_type: str = "minmax") -> Range:
        ranges = self._origin.calibration.ranges
        if key not in ranges["minmax"]:
            raise NNToolError(f"the range of {key.rpartition(':')[0]} is not known: calibrate the model, with aquant")
        return ranges.get(clip_type, {}).get(key, ranges["minmax"][key])

    def is_read_as_float(self, tensor: Tensor) -> bool:
        readers = (edge.to_node for edge in self._G.out_edges(tensor[0]) if edge.tensor == tensor)
        return all(reader in self.floats and reader.is_operator for reader in readers)

    @functools.cached_property
    def _added_masks(self) -> set[Tensor]:
        return added_masks(self._G, self._origin.calibration.ranges["minmax"])

    def is_masked(self, tensor: Tensor) -> bool:
        """Returns whether it holds a mask or masked scores, some so far off that no scale suits them and the rest."""
        group = self._groups[tensor]
        if not self._added_masks.isdisjoint(group) or any(fills_mask(self._G, node) for node, _ in group):
            return True
        readers = [edge.to_node for node, _ in group for edge in self._G.out_edges(node) if edge.tensor in group]
        sources = (edge.from_node for node, _ in group for edge in self._G.in_edges(node))
        # A range leaves out infinity, and a constant that no sample chose.
        if any(isinstance(reader, READERS_OF_SCORES) for reader in readers) and any(
            isinstance(source, ops.ConstantInputParameters) and (abs(source.value) >= AS_GOOD_AS_INFINITE).any()
            for source in sources
        ):
            return True
        ranges = self._origin.calibration.ranges["minmax"]
        lows = (ranges.get(tensor_key(node.name, index), (0, 0))[0] for node, index in group)
        return any(isinstance(reader, SOFTMAXES) for reader in readers) and min(lows) <= -AS_GOOD_AS_INFINITE

    def _chosen(self, tensor: Tensor, option: str) -> list[Value]:
        own = (self._origin.node_options.get(node.name, {}) for node, _ in self._groups[tensor])
        return [options[option] for options in own if option in options] or [
            graph_option(self._origin.graph_options, option)
        ]

    def _range(self, tensor: Tensor, clip_type: str, bits: int) -> Range:
        node, index = tensor
        if isinstance(node, ops.ConstantInputParameters):  # for state, what it is given later counts too
            readers = (edge.to_node for edge in self._G.out_edges(node))
            if all(isinstance(reader, ops.ExtremeParameters) or fills_mask(self._G, reader) for reader in readers):
                return 0, 0  # a bound that matters shows in the output's range, and a far one may saturate
            finite = node.value[np.isfinite(node.value)]
            return float(finite.min(initial=0)), float(finite.max(initial=0))
        is_padding = isinstance(node, ops.PadParameters) and abs(node.fill_value) >= AS_GOOD_AS_INFINITE
        if is_padding or isinstance(node, ops.OutputParameters) or node.is_state:
            return 0, 0
        low, high = self.calibrated(tensor_key(node.name, index), clip_type)
        if bits == 16:
            return low * HEADROOM_16, high * HEADROOM_16
        lowest, highest = distinguished_range(self._G, node)
        return max(low, lowest), min(high, highest)
