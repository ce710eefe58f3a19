"""Replaces float nodes by their integer forms, which moves each conversion to float on to where it cancels."""

import numpy as np

from nntool.graph import NNGraph, Parameters, QType, Tensor
from nntool.graph.integer_forms import Form
from nntool.graph.integers.rewriting import make_exact, whole_weights
from nntool.graph.ops import CastParameters, FilterParameters, InputParameters, OperatorParameters, QuantizeParameters
from nntool.graph.passes.cleanup import merge_duplicates, remove_dead_nodes
from nntool.graph.passes.fusion import fuse_activations, fuse_lookups
from nntool.graph.passes.rewrite import remove_unread, rewrite
from nntool.importers.onnx.integers.forms import integer_form, norm_form
from nntool.importers.onnx.integers.rounding import Roundings
from nntool.importers.onnx.integers.sites import Grids, integer_source, site_of
from nntool.warning import warn


def make_integer(G: NNGraph, roundings: Roundings) -> None:
    """Rewrites a graph of float nodes between conversions into integers, in place, and warns of what stays float."""
    grids = roundings.grids
    if not G.nodes(QuantizeParameters):
        if roundings.is_exact:
            make_exact(G, {}, lambda real: grids.find(real, per_channel=True) or whole_weights(real))
        return
    rewrite(G, lambda node: _adopt_scale(G, node))
    rewrite(G, lambda node: _cancel(G, node) or _take_form(G, grids, node))
    remove_dead_nodes(G)
    fuse_activations(G)
    rewrite(G, lambda node: _unshare(G, node))
    fuse_lookups(G)
    merge_duplicates(G)
    if names := [node.name for node in G.nodes(FilterParameters) if _is_slowed(G, grids, node)]:
        warn(
            f"{len(names)} layer(s) with quantized weights stay in float, which is slow, first {names[0]}: "
            "quantize each one's input and output, and give it symmetric 8-bit weights, or use --calibrate"
        )


def _is_slowed(G: NNGraph, grids: Grids, node: FilterParameters) -> bool:
    weights = G.in_edges(node)[1].from_node
    return node.is_float and weights.is_constant and bool(grids.find(weights.execute([])[0], per_channel=True))


def _adopt_scale(G: NNGraph, node: Parameters) -> bool:
    """Gives an integer input of the model the scale that all its readers give it."""
    if not isinstance(node, InputParameters):
        return False
    readers = [edge.to_node for edge in G.out_edges(node)]
    qtypes = {reader.out_qs[0] if isinstance(reader, CastParameters) else None for reader in readers}
    if len(qtypes) != 1 or (qtype := qtypes.pop()) is None or qtype.dtype != node.out_qs[0].dtype:
        return False
    node.out_qs = [qtype]
    for reader in readers:
        G.bypass(reader)
    return True


def _cancel(G: NNGraph, node: Parameters) -> bool:
    """Makes one conversion, or none, of the way from integers to float and back."""
    if not isinstance(node, QuantizeParameters) or not (source := integer_source(G, G.in_edges(node)[0].tensor)):
        return False
    if _is_for_a_table(source[0].out_qs[source[1]], node.out_qs[0]):
        return False
    G.reconnect(G.in_edges(node)[0], source)
    vars(node).update(in_qs=[source[0].out_qs[source[1]]], ties_to_even=False)
    if node.in_qs == node.out_qs:
        G.bypass(node)
    return True


def _is_for_a_table(source: QType, target: QType) -> bool:
    """LiteRT's change of scale rounds twice, which biases factors near 1. A table costs the same and is exact."""
    return source != target and source.dtype == target.dtype == np.int8


def _take_form(G: NNGraph, grids: Grids, node: Parameters) -> bool:
    if not (isinstance(node, OperatorParameters) and node.is_float and (site := site_of(G, grids, node))):
        return False
    form = norm_form(node, site) or integer_form(node, site)
    if not (form and form.binds(node)):
        return False
    _replace(G, node, form)
    return True


def _replace(G: NNGraph, node: Parameters, form: Form) -> None:
    """Puts a form in a node's place. It reads integers, and its readers get its results as floats."""
    new, edges = form.node, G.in_edges(node)
    sources, readers = {edge.to_idx: edge.tensor for edge in edges}, G.out_edges((node, *form.absorbed)[-1])
    for old in (node, *form.absorbed):
        constants = {edge.from_node for edge in G.in_edges(old) if edge.to_idx in form.inputs}
        G.remove(old)
        remove_unread(G, (source for source in constants if source.is_constant))  # which frees their names
    for index, wanted in form.inputs.items():
        if isinstance(wanted, QType):
            source = integer_source(G, sources[index])
            assert source
            sources[index] = _converted(G, source, wanted)
        else:
            constant = G.add_constant(name=f"{new.name}_{new.input_role(index)}", value=wanted[0], qtype=wanted[1])
            constant.bind([], [])
            sources[index] = constant, 0
    for index, source in sources.items():
        G.connect(source, new, index)
    for old in form.absorbed:
        G.record_merge(old, new)
    read = sorted({edge.from_idx for edge in readers})
    reals = {index: _converted(G, (new, index), node.out_qs[index]) for index in read}  # indexes stay as they are
    for edge in readers:
        G.connect(reals[edge.from_idx], edge.to_node, edge.to_idx)


def _converted(G: NNGraph, tensor: Tensor, qtype: QType) -> Tensor:
    writer, index = tensor
    if writer.out_qs[index] == qtype:
        return tensor
    name = G.unique_name(f"{writer.name}_to_{qtype.dtype}")
    if is_table := _is_for_a_table(writer.out_qs[index], qtype):
        writer, index = tensor = _converted(G, tensor, QType())
    conversion = QuantizeParameters(name, out_qs=[qtype], ties_to_even=is_table)
    conversion.bind([writer.out_dims[index]], [writer.out_qs[index]])
    G.connect(tensor, conversion)
    return conversion, 0


def _unshare(G: NNGraph, node: Parameters) -> bool:
    """Gives each reader a conversion to float of its own, since a table takes in only what nothing else reads."""
    if not (source := integer_source(G, (node, 0))):
        return False
    others = G.out_edges(node)[1:]
    for edge in others:
        G.reconnect(edge, _converted(G, source, QType()))
    return bool(others)
