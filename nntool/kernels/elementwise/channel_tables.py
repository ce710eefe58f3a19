"""Makes a table for each channel of the elementwise operators that depend on one 8-bit tensor and on its channel."""

from collections.abc import Container
from dataclasses import dataclass

import numpy as np

from nntool.graph import Array, NNEdge, NNGraph, Parameters
from nntool.graph.ops import ElementwiseParameters
from nntool.graph.ops.curves import every_byte
from nntool.kernels.elementwise.kernel import Strided, elementwise
from nntool.kernels.shared.vectors import has_vectors
from nntool.kernels.tensors import Tensors
from nntool.tiler.kernel import Buffer, Kernel

_FEWEST_PIXELS = 512  # with fewer, a channel's 256 bytes take longer to fetch from flash than they save
_TABLE_BYTES = 256


@dataclass(frozen=True)
class ChannelTables:
    """ChannelTables hold what some nodes make of each byte of a source: a PReLU, say, or a product and a maximum."""

    source: NNEdge
    values: Array  # [byte, channel]
    nodes: tuple[Parameters, ...] = ()  # only the last one's output has other readers

    def lookup(self, tensors: Tensors, source: Buffer) -> Kernel:
        """Returns the kernel that does the work of all the nodes."""
        last, channels = self.nodes[-1], self.values.shape[1]
        tables = Strided(tensors.constant(f"{last.name} tables", self.values.T), (0, _TABLE_BYTES), item=_TABLE_BYTES)
        places = (Strided(buffer, (channels, 1)) for buffer in (tensors.output(last), source))
        return elementwise("lookup_own", (source.size // channels, channels), *places, tables)


def channel_tables(graph: NNGraph, tensors: Tensors, taken: Container[Parameters]) -> list[ChannelTables]:
    """Returns the longest chains of nodes that are worth such tables, among those that are not taken."""
    found: dict[Parameters, ChannelTables] = {}
    for node in graph.steps() if tensors.may_grow_weights and not has_vectors(tensors.budget) else ():
        if node not in taken and (tables := _tabulate(graph, node, found)):
            for earlier in tables.nodes[:-1]:
                found.pop(earlier, None)
            found[node] = tables
    return list(found.values())


def _tabulate(graph: NNGraph, node: Parameters, found: dict[Parameters, ChannelTables]) -> ChannelTables | None:
    if not isinstance(node, ElementwiseParameters) or any(qtype.dtype.itemsize > 1 for qtype in node.activation_qs()):
        return None
    output = node.out_dims[0]
    if output.rank == 0 or output.size() < _FEWEST_PIXELS * output[-1]:
        return None
    operands, inner = [], []
    for edge, dim, qtype in zip(graph.in_edges(node), node.in_dims, node.in_qs, strict=True):
        producer = edge.from_node
        if producer.is_constant and dim.size() == (dim.shape or [1])[-1]:
            operands.append(producer.execute([])[0].reshape(1, -1))
            continue
        if producer.is_constant or dim.shape != output.shape:
            return None
        is_own = producer in found and all(out.to_node is node for out in graph.out_edges(producer))
        inner.append(found[producer] if is_own else ChannelTables(edge, every_byte(qtype)[:, np.newaxis]))
        operands.append(inner[-1].values)
    if len({each.source.tensor for each in inner}) != 1 or all(operand.shape[1] == 1 for operand in operands):
        return None
    with np.errstate(all="ignore"):
        values = node.execute(operands)[0]
    return ChannelTables(inner[0].source, values, (*(earlier for each in inner for earlier in each.nodes), node))
