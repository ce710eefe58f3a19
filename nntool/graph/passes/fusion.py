"""Defines the passes that fold a node into its neighbour, where no bit of the result changes."""

from collections.abc import Callable

import numpy as np

from nntool.graph import Array, NNGraph, PadDim, Parameters, QType, Tensor, ops
from nntool.graph.ops.curves import every_byte
from nntool.graph.passes.rewrite import for_each, remove_unread, source_past_reshapes
from nntool.graph.qtype import ascending_values


@for_each(ops.ReluActivationParameters)
def fuse_activations(G: NNGraph, node: ops.ReluActivationParameters) -> bool:
    """Folds a ReLU that does not rescale into the convolution, dense layer, pool, add or multiply before it."""
    if node.in_qs != node.out_qs:
        return False
    producer, output = source_past_reshapes(G, G.in_edges(node)[0])
    if not isinstance(producer, ops.ClampedParameters) or output > 0 or G.reader_count(producer) > 1:
        return False
    producer.activation = producer.activation.then(node.activation)
    G.record_merge(node, producer)
    G.bypass(node)
    return True


@for_each(ops.WindowParameters)
def fuse_pads(G: NNGraph, node: ops.WindowParameters) -> bool:
    """Folds a pad of rows and columns into the convolution or max pool after it."""
    changed = False
    while _fuse_pad(G, node):
        changed = True
    return changed


def _fuse_pad(G: NNGraph, node: ops.WindowParameters) -> bool:
    edge = G.in_edges(node)[0]
    pad = edge.from_node
    if not isinstance(pad, ops.PadParameters) or pad.in_qs != pad.out_qs:
        return False
    batch, rows, columns, channels = pad.padding
    if any(batch + channels) or pad.fill_value != node.neutral_value(pad.out_qs[0]):
        return False
    padding = PadDim(*(node.padding + PadDim(*rows, *columns)))
    height, width = node.window_extent(node.in_dims)
    if max(padding.t, padding.b) >= height or max(padding.l, padding.r) >= width:
        return False  # kernels may assume that every window overlaps the input
    node.padding = padding
    G.record_merge(pad, node)
    G.reconnect(edge, G.in_edges(pad)[0].tensor)
    return True


@for_each(Parameters)
def fuse_lookups(G: NNGraph, node: Parameters) -> bool:
    """Makes one table of the elementwise operators that depend on a single 8-bit tensor and on constant numbers."""
    changed = False
    while found := _tabulate(G, node, looks_through=True) or _lone_table(G, node):
        source, table = found
        node, changed = _replace(G, node, source, table), True
    return changed


def _lone_table(G: NNGraph, node: Parameters) -> tuple[Tensor, Array] | None:
    """Tabulates an operator of several inputs. One of one input is a table already."""
    return _tabulate(G, node, looks_through=False) if len(node.in_qs) > 1 else None


def _tabulate(G: NNGraph, node: Parameters, *, looks_through: bool) -> tuple[Tensor, Array] | None:
    """Returns the 8-bit tensor that decides a node, and the node's output for each byte.

    With `looks_through`, that tensor must lie behind at least one operator that only this node reads.
    """
    if not isinstance(node, ops.ElementwiseParameters):
        return None
    edges, sources, operands, goes_further = G.in_edges(node), set(), [], False
    for edge, qtype, dim in zip(edges, node.in_qs, node.in_dims, strict=True):
        producer = edge.from_node
        if producer.is_constant:
            (value,) = producer.execute([])
            if np.any(value != value.flat[0]):
                return None
            operands.append(value.ravel()[:1])
            continue
        if dim.shape != node.out_dims[0].shape:
            return None
        is_own = looks_through and all(out.to_node is node for out in G.out_edges(producer))
        if is_own and (inner := _tabulate(G, producer, looks_through=False)):
            source, values, goes_further = *inner, True
        elif qtype.dtype.itemsize == 1:
            source, values = edge.tensor, every_byte(qtype)
        else:
            return None
        sources.add(source)
        operands.append(values)
    if len(sources) != 1 or goes_further != looks_through:
        return None
    with np.errstate(all="ignore"):
        return sources.pop(), node.execute(operands)[0]


def _replace(G: NNGraph, node: Parameters, source: Tensor, table: Array) -> Parameters:
    lookup = ops.LookupParameters(node.name, out_qs=node.out_qs, table=table.tobytes())
    readers, producers = G.out_edges(node), [edge.from_node for edge in G.in_edges(node)]
    G.remove(node)
    G.connect(source, G.add_node(lookup))
    lookup.bind([source[0].out_dims[source[1]]], [source[0].out_qs[source[1]]])
    for edge in readers:
        G.connect((lookup, 0), edge.to_node, edge.to_idx)
    remove_unread(G, producers)
    for producer in producers:
        if producer not in G and not producer.is_constant:
            G.record_merge(producer, lookup)
    return lookup


@for_each(ops.LookupParameters)
def remove_identity_lookups(G: NNGraph, node: ops.LookupParameters) -> bool:
    """Drops a table that gives each byte back, as one from uint8 to int8 and back does."""
    if not (node.in_qs == node.out_qs and node.table == bytes(range(256))):
        return False
    G.bypass(node)
    return True


@for_each(ops.DetectorParameters)
def fold_into_detectors(G: NNGraph, node: ops.DetectorParameters) -> bool:
    """Lets a detector read integers in place of their conversions, and of a rising function of 8-bit scores."""
    offsets = _fold(G, node, 0, node.in_qs[0].dequantize, _is_conversion)
    scores = _fold(G, node, 1, node.real_scores, _never_falls)
    if scores is not None:
        node.score_table = tuple(scores.tolist())
    takes_int16 = isinstance(node, ops.YoloDetectorParameters)
    widened = [edge for edge in G.in_edges(node) if takes_int16 and _widens_int16(edge.from_node)]
    for edge in widened:
        G.reconnect(edge, G.in_edges(edge.from_node)[0].tensor)
    return offsets is not None or scores is not None or bool(widened)


def _widens_int16(node: Parameters) -> bool:
    return isinstance(node, ops.QuantizeParameters) and node.is_float and node.in_qs[0].dtype == np.int16


def _is_conversion(qtype: QType, table: Array) -> bool:
    return np.array_equal(table, qtype.dequantize(ascending_values(qtype)))


def _never_falls(_: QType, table: Array) -> bool:
    return bool(np.all(table[:-1] <= table[1:]))


def _fold(
    G: NNGraph, node: Parameters, index: int, real: Callable[[Array], Array], accepts: Callable[[QType, Array], bool]
) -> Array | None:
    """Connects an input to the earliest 8-bit tensor that decides it acceptably. Returns each byte's real value."""
    edge = G.in_edges(node)[index]
    found: tuple[Tensor, Array] | None = None
    functions: list[Parameters] = []
    step = edge.from_node
    while isinstance(step, ops.UnaryParameters | ops.ReshapeParameters):
        before, qtype = G.in_edges(step)[0], step.in_qs[0]
        if isinstance(step, ops.UnaryParameters):
            functions.insert(0, step)
            if qtype.dtype.name in ("int8", "uint8"):
                table = real(_through(functions, ascending_values(qtype)))
                found = (before.tensor, table) if accepts(qtype, table) else found
        elif step.in_qs != step.out_qs:
            break
        step = before.from_node
    if found is None:
        return None

    (source, output), table = found
    G.reconnect(edge, (source, output))
    if source.out_dims[output].shape != (shape := node.in_dims[index].shape):
        name = G.unique_name(f"{node.name}_{node.input_role(index)}")
        G.insert_node_before(ops.ReshapeParameters(name, shape=tuple(shape)), node, index)
    return table


def _through(functions: list[Parameters], values: Array) -> Array:
    with np.errstate(all="ignore"):
        for function in functions:
            (values,) = function.execute([values])
    return values
