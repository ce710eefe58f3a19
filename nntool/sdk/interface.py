"""Gives a graph the inputs and outputs that NNTool's applications expect: their layout, and their types."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

import numpy as np

from nntool.errors import NNToolError
from nntool.graph import Dim, NNGraph, Parameters, QType
from nntool.graph.checks import require_known
from nntool.graph.interface import InterfaceOptions, pow2_type
from nntool.graph.nngraph import Tensor
from nntool.graph.ops import (
    InputParameters,
    OutputParameters,
    QuantizeParameters,
    ReshapeParameters,
    SoftMaxParameters,
)
from nntool.graph.ops.detection import DetectorParameters
from nntool.graph.ops.layout import MoveParameters, TransposeParameters
from nntool.graph.passes import optimize
from nntool.graph.qtype import Q15
from nntool.model.quantizing import requantized, require_wide_interface
from nntool.model.recipe import Recipe
from nntool.sdk.node_options import check_kept_options

_BOXES, _SCORES = QType(np.int16, 2**-14), QType(np.int8, 2**-7)
_COUNT_OUTPUT = 3  # of a detector
_End = InputParameters | OutputParameters


@dataclass
class Adapter:
    """An Adapter is what `adjust` put between one input or output and the rest of the graph."""

    is_moved: bool  # whether the values have another order than in the model
    nodes: list[str] = field(default_factory=list)  # in the order in which values pass them
    conversion: str | None = None  # the node from float that an input has replaced


def adjust(recipe: Recipe) -> Recipe:
    """Returns the recipe with NNTool's interface. A calibrated network is quantized anew, for symmetric inputs."""
    if recipe.interface.is_adjusted:
        return recipe
    return requantized(replace(recipe, interface=replace(recipe.interface, is_adjusted=True)))


def toggle_frozen(recipe: Recipe, name: str, order: Sequence[int] | None) -> Recipe:
    """Makes an input or output keep its layout, or no longer keep it, or gives it an order of axes."""
    G = recipe.network.copy()
    ends: dict[str, _End] = {node.name: node for node in G.input_nodes()}
    ends |= {node.name: node for node in G.output_nodes()}
    if name not in ends:
        raise NNToolError(f"{name} is no input or output: choose from {', '.join(ends)}")
    orders = {other: axes for other, axes in recipe.interface.orders.items() if other != name}
    if order is not None:
        _check_order(recipe.graph[name], order)
        orders[name] = tuple(order)
    ends[name].fixed_order = order is not None or not ends[name].fixed_order
    return replace(recipe, network=G, interface=replace(recipe.interface, orders=orders))


def application_graph(recipe: Recipe, without_passes: Collection[str] = ()) -> NNGraph:
    """Returns a new optimized graph with the interface that an application sees. Only `adjust` reorders its axes."""
    require_known(recipe.graph)
    check_kept_options(recipe.graph)
    if not recipe.interface.is_adjusted:
        recipe = adjust(replace(recipe, interface=replace(recipe.interface, hwc=True, orders={})))
    G = recipe.graph.copy()
    with sparing_outputs(G):
        optimize(G, without_passes)
    add_adapters(G, recipe)
    optimize(G, without_passes)
    return G


def add_adapters(G: NNGraph, recipe: Recipe) -> dict[str, Adapter]:
    """Gives `G` the recipe's interface, and returns the adapters by input or output. State stays as it is."""
    ends: list[_End] = [*(node for node in G.input_nodes() if not node.is_state), *G.output_nodes()]
    orders = {node: _axis_order(G, node, recipe.interface) for node in ends}
    is_quantized = any(qtype.dtype.itemsize < 4 for node in G if not node.is_constant for qtype in node.out_qs)
    is_pow2 = recipe.origin is not None and recipe.origin.graph_options.get("scheme") == "pow2"
    adapters = {}
    for node, order in orders.items():
        shape = node.out_dims[0].shape
        adapter = adapters[node.name] = Adapter(_moves_values(_without_batch(shape), order) and not node.fixed_order)
        if isinstance(node, InputParameters):
            _adapt_input(G, node, order, adapter)
        elif _is_detector_count(G.in_edges(node)[0].tensor):
            G.remove(node)
        else:
            _drop_conversions(G, node)
            source, index = tensor = G.in_edges(node)[0].tensor
            if not source.out_qs:  # an input's new layout, which this output reads directly
                G.add_dimensions()
            wanted = _output_type(G, tensor, recipe.interface, is_quantized, is_pow2)
            retype: list[Parameters] = [QuantizeParameters(f"{node.name}_type", out_qs=[wanted])]
            for step in retype * (wanted != source.out_qs[index]) + _output_moves(node.name, shape, order):
                step.name = G.unique_name(step.name)
                G.insert_node_before(step, node)
                adapter.nodes.append(step.name)
    G.add_dimensions()
    require_wide_interface(G, recipe.origin)
    return adapters


@contextmanager
def sparing_outputs(G: NNGraph) -> Iterator[None]:
    """Hides the outputs' conversions from the passes: once one is part of a table, its integer type is lost."""
    conversions = {node.name: _drop_conversions(G, node) for node in G.output_nodes()}
    G.add_dimensions()
    yield
    for name, steps in reversed(conversions.items()):
        for step in steps:
            G.insert_node_before(step, G[name])
    G.add_dimensions()


def interface_text(G: NNGraph) -> str:
    """Words the shape and type of each input and output."""
    ends = (*G.input_nodes(), *G.output_nodes())
    return "\n".join(f"{node.full_name}: {node.out_dims[0]} of {node.out_qs[0]}" for node in ends)


def _check_order(end: Parameters, order: Sequence[int]) -> None:
    if sorted(order) != list(range(rank := len(_without_batch(end.out_dims[0].shape)))):
        raise NNToolError(f"{','.join(map(str, order))} is not an order of the {rank} axes of {end.name}")


def _without_batch(shape: list[int]) -> list[int]:
    return shape[1:] if len(shape) > 1 and shape[0] == 1 else shape


def _axis_order(G: NNGraph, node: _End, options: InterfaceOptions) -> tuple[int, ...]:
    """Returns which of the model's axes, without the batch, each axis of an input or output is."""
    axes = list(range(len(_without_batch(node.out_dims[0].shape))))
    if node.fixed_order:
        order = options.orders.get(node.name, tuple(axes))
        _check_order(node, order)
        return order
    if not options.hwc and len(axes) > 1 and _is_image(G, node):
        axes.insert(len(axes) == 4, axes.pop())  # a batch of several stays first
    return tuple(axes)


def _is_image(G: NNGraph, end: Parameters) -> bool:
    """Tells whether a convolution or the like decides the order of an input or output. Nothing else moves one."""
    seen, waiting = {end}, [end]
    while waiting:
        node = waiting.pop()
        before = [edge.from_node for edge in G.in_edges(node) if not edge.from_node.is_constant]
        for other in {*before, *(edge.to_node for edge in G.out_edges(node))} - seen:
            if other.takes_images:
                return True
            seen.add(other)
            if other.is_order_free or _only_adds_axes(other):
                waiting.append(other)
    return False


def _only_adds_axes(node: Parameters) -> bool:
    if not isinstance(node, ReshapeParameters):
        return False
    before, after = node.in_dims[0], node.out_dims[0]
    return before.layout_shape == after.layout_shape and before.shape[-1:] == after.shape[-1:]


def _moves_values(shape: list[int], order: tuple[int, ...]) -> bool:
    long_axes = [axis for axis in order if shape[axis] > 1]
    return long_axes != sorted(long_axes)


def _adapt_input(G: NNGraph, node: InputParameters, order: tuple[int, ...], adapter: Adapter) -> None:
    match [edge.to_node for edge in G.out_edges(node)]:
        case [QuantizeParameters() as conversion] if node.out_qs[0].is_float:
            node.out_qs, adapter.conversion = list(conversion.out_qs), conversion.name
            G.bypass(conversion)
    own, last = node.dims.shape, G[node.name]
    inner = _without_batch(own)
    node.dims = Dim.unnamed(shape := [inner[axis] for axis in order])
    steps: list[Parameters] = []
    if _moves_values(inner, order):
        steps.append(TransposeParameters(f"{node.name}_order", transpose=tuple(np.argsort(order).tolist())))
        shape = inner
    if shape != own:
        steps.append(ReshapeParameters(f"{node.name}_shape", shape=tuple(own)))
    for step in steps:
        step.name = G.unique_name(step.name)
        G.insert_node_after(last, step)
        adapter.nodes.append(step.name)
        last = step


def _output_moves(name: str, own: list[int], order: tuple[int, ...]) -> list[Parameters]:
    inner = _without_batch(own)
    moves = _moves_values(inner, order)
    shape = inner if moves else [inner[axis] for axis in order]
    steps: list[Parameters] = [ReshapeParameters(f"{name}_shape", shape=tuple(shape))] if shape != own else []
    return steps + ([TransposeParameters(f"{name}_order", transpose=order)] if moves else [])


def _is_detector_count(tensor: Tensor) -> bool:
    return isinstance(tensor[0], DetectorParameters) and tensor[1] == _COUNT_OUTPUT


def _drop_conversions(G: NNGraph, output: Parameters) -> list[Parameters]:
    """Lets an output read what its conversions to float or uint8 read, and returns them in order."""
    dropped: list[Parameters] = []
    while True:
        edge = G.in_edges(output)[0]
        last = edge.from_node
        is_conversion = isinstance(last, QuantizeParameters) and not last.in_qs[0].is_float
        if not is_conversion or last.out_qs[0].dtype.kind == "i":
            return dropped
        G.reconnect(edge, G.in_edges(last)[0].tensor)
        if G.out_edges(last):  # others read it too, so this output would need one of its own
            last = QuantizeParameters(G.unique_name(f"{output.name}_{last.name}"), out_qs=last.out_qs)
        else:
            G.remove(last)
        dropped.insert(0, last)


def _output_type(G: NNGraph, tensor: Tensor, options: InterfaceOptions, is_quantized: bool, is_pow2: bool) -> QType:
    node, index = tensor
    qtype = node.out_qs[index]
    if isinstance(node, DetectorParameters) and is_quantized:
        boxes = _BOXES if node.has_relative_boxes else qtype
        return [boxes, QType(np.int8 if node.classes <= 128 else np.int16), _SCORES][index]
    if qtype.dtype.name not in ("int8", "int16"):
        return qtype
    while isinstance(node, MoveParameters | QuantizeParameters) and len(G.in_edges(node)) == 1:
        node = G.in_edges(node)[0].from_node
    if isinstance(node, SoftMaxParameters) and not options.softmax_out_8bits:
        return Q15
    if isinstance(node, SoftMaxParameters) and qtype.dtype == np.int16:
        return QType(np.int8, 2**-7) if is_pow2 else QType(np.int8, 2**-8, -128)
    low, high = qtype.dequantize(qtype.limits).tolist()
    return pow2_type(low, high, qtype.dtype) if is_pow2 else qtype
