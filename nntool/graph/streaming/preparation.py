"""Brings a graph into the form in which time is easiest to follow, without changing its results."""

from nntool.graph import NNGraph, Parameters, Tensor, ops
from nntool.graph.history import append
from nntool.graph.nngraph import copy_node
from nntool.graph.passes import cleanup, fusion, layout
from nntool.graph.passes.rewrite import for_each
from nntool.graph.streaming.flow import StreamError


def prepared(G: NNGraph) -> NNGraph:
    """Returns a copy without state, whose dilations and padding lie within their layers."""
    G = G.copy()
    for run_pass in (
        cleanup.remove_dead_nodes,
        layout.defer_broadcasts,
        cleanup.fold_constants,
        _unshare_batches,
        layout.fuse_dilation,
        _roll_up,
        layout.merge_transposes,
        layout.fold_transposes,
        fusion.fuse_pads,
    ):
        run_pass(G)
    for node in G.steps():
        _make_stateless(G, node)
    return G


def _make_stateless(G: NNGraph, node: Parameters) -> None:
    """Lets a recurrent layer start afresh, as it does on a window after a reset. Refuses any other state."""
    for place in node.state_updates():
        state = G.in_edges(node)[place].from_node
        is_sequence = isinstance(node, ops.RecurrentParameters) and node.n_cells > 1
        if not (is_sequence and isinstance(state, ops.ConstantInputParameters) and G.reader_count(state) == 1):
            raise StreamError(f"{node.name}: keeps state from run to run, so the network is streamed already")
        state.is_mutated = False
    if isinstance(node, ops.RecurrentParameters):
        node.restarts = True


@for_each(ops.Conv2DParameters)
def _unshare_batches(G: NNGraph, node: ops.Conv2DParameters) -> bool:
    """Gives a dilated convolution its own space-to-batch. TensorFlow shares one between a gate and its filter."""
    edge = G.in_edges(node)[0]
    chain = [edge.from_node]
    if isinstance(chain[0], ops.ReshapeParameters):
        chain.insert(0, G.in_edges(chain[0])[0].from_node)
    if not isinstance(chain[0], ops.SpaceToBatchParameters) or all(G.reader_count(move) == 1 for move in chain):
        return False
    tensor = G.in_edges(chain[0])[0].tensor
    for move in chain:
        tensor = append(G, copy_node(move), tensor)
    G.reconnect(edge, tensor)
    return True


@for_each(ops.PackParameters)
def _roll_up(G: NNGraph, node: ops.PackParameters) -> bool:
    """Applies layers to all steps at once, where TimeDistributed repeats them for each and stacks the results."""
    rows = [edge.tensor for edge in G.in_edges(node)]
    layers: list[Parameters] = []
    while _works_on_rows(G, rows[0][0]) and len({_layer_key(G, layer) for layer, _ in rows}) == 1:
        layers.insert(0, rows[0][0])
        rows = [G.in_edges(layer)[0].tensor for layer, _ in rows]
    if node.axis or not layers or not all(_is_step(row, step, len(rows)) for step, row in enumerate(rows)):
        return False
    sources = {G.in_edges(row)[0].tensor for row, _ in rows}
    if len(sources) > 1:
        return False
    depth, shape = layers[0].in_dims[0].shape[-1], tuple(node.out_dims[0].shape)
    tensor = append(G, ops.ReshapeParameters(f"{node.name}_rows", shape=(-1, depth)), *sources)
    for layer in layers:
        tensor = append(G, copy_node(layer), tensor, *(edge.tensor for edge in G.in_edges(layer)[1:]))
    tensor = append(G, ops.ReshapeParameters(f"{node.name}_steps", shape=shape), tensor)
    for edge in G.out_edges(node):
        G.reconnect(edge, tensor)
    G.remove(node)
    return True


def _works_on_rows(G: NNGraph, node: Parameters) -> bool:
    """Returns whether a node maps each row of a matrix to a row, with constants that all rows share."""
    if not isinstance(node, ops.FcParameters | ops.ElementwiseParameters | ops.RowParameters):
        return False
    others = [edge.from_node for edge in G.in_edges(node)[1:]]
    is_shared = isinstance(node, ops.FcParameters) or all(dim.shape[:-1] in ([], [1]) for dim in node.in_dims[1:])
    keeps_rows = node.in_dims[0].rank == 2 and node.in_dims[0].shape[:-1] == node.out_dims[0].shape[:-1]
    return keeps_rows and is_shared and all(other.is_constant for other in others)


def _layer_key(G: NNGraph, node: Parameters) -> tuple[object, ...]:
    constants = (edge.from_node for edge in G.in_edges(node)[1:])
    values = (source.execute([])[0].tobytes() if source.is_constant else source for source in constants)
    return type(node), repr(node.attributes()), *node.in_qs, *node.out_qs, *map(str, node.in_dims), *values


def _is_step(tensor: Tensor, step: int, steps: int) -> bool:
    """Returns whether a tensor is all of one step, of a tensor that has time first."""
    node, output = tensor
    if not isinstance(node, ops.ViewParameters) or node.in_dims[0].shape[:1] != [steps]:
        return False
    if node.in_qs[0] != node.out_qs[output]:
        return False
    if isinstance(node, ops.SplitParameters):
        return node.axis == 0 and output == step and node.sizes == (1,) * steps
    wanted = range(step, step + 1), *map(range, node.in_dims[0].shape[1:])
    return isinstance(node, ops.StridedSliceParameters) and node.indexes == wanted
