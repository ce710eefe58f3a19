"""Makes a table for each channel of the elementwise operators that depend on one 8-bit tensor and on its channel."""

from collections.abc import Container
from dataclasses import dataclass

import numpy as np

from nntool.graph import Array, NNGraph, Parameters, Tensor
from nntool.graph.ops import ElementwiseParameters
from nntool.graph.ops.curves import every_byte
from nntool.kernels.elementwise.kernel import Strided, elementwise
from nntool.kernels.shared.vectors import has_vectors
from nntool.kernels.tensors import Tensors
from nntool.tiler.kernel import Kernel

_FEWEST_PIXELS = 512  # with fewer, a channel's 256 bytes take longer to fetch from flash than they save
_TABLE_BYTES = 256


@dataclass(frozen=True)
class _Tabulated:
    source: Tensor
    reader: tuple[Parameters, int]  # an input that is the source
    values: Array  # [byte, channel]
    absorbed: tuple[Parameters, ...] = ()


class ChannelTables:
    """ChannelTables finds such operators, as a PReLU or a product and a maximum. Its members need no other kernel."""

    def __init__(self, graph: NNGraph, tensors: Tensors, excluded: Container[Parameters]) -> None:
        self._graph, self._tensors = graph, tensors
        self._found: dict[Parameters, _Tabulated] = {}
        if tensors.may_grow_weights and not has_vectors(tensors.budget):
            for node in graph.steps():
                if node not in excluded and (found := self._tabulate(node)):
                    self._found[node] = found
        self._absorbed = {node for found in self._found.values() for node in found.absorbed}

    def __contains__(self, node: Parameters) -> bool:
        return node in self._found

    def kernels(self, node: Parameters) -> list[Kernel]:
        """Returns the lookup that ends a chain of operators, and nothing for any other node."""
        if node in self._absorbed or node not in self._found:
            return []
        found, channels = self._found[node], node.out_dims[0][-1]
        tables = self._tensors.constant(f"{node.name} tables", found.values.T)
        places = (
            Strided(buffer, (channels, 1))
            for buffer in (self._tensors.output(node), self._tensors.input(*found.reader))
        )
        shape = node.out_dims[0].size() // channels, channels
        return [elementwise("lookup_own", shape, *places, Strided(tables, (0, _TABLE_BYTES), item=_TABLE_BYTES))]

    def _tabulate(self, node: Parameters) -> _Tabulated | None:
        if not isinstance(node, ElementwiseParameters) or any(q.dtype.itemsize > 1 for q in node.activation_qs()):
            return None
        output = node.out_dims[0]
        if output.rank == 0 or output.size() < _FEWEST_PIXELS * output[-1]:
            return None
        operands, inner, absorbed = [], [], list[Parameters]()
        for index, (edge, dim) in enumerate(zip(self._graph.in_edges(node), node.in_dims, strict=True)):
            producer = edge.from_node
            if producer.is_constant and dim.size() == (dim.shape or [1])[-1]:
                operands.append(producer.execute([])[0].reshape(1, -1))
                continue
            if producer.is_constant or dim.shape != output.shape:
                return None
            if producer in self._found and all(out.to_node is node for out in self._graph.out_edges(producer)):
                inner.append(self._found[producer])
                absorbed.append(producer)
            else:
                inner.append(_Tabulated(edge.tensor, (node, index), every_byte(node.in_qs[index])[:, np.newaxis]))
            operands.append(inner[-1].values)
        if len({each.source for each in inner}) != 1 or all(operand.shape[1] == 1 for operand in operands):
            return None
        with np.errstate(all="ignore"):
            return _Tabulated(inner[0].source, inner[0].reader, node.execute(operands)[0], tuple(absorbed))
