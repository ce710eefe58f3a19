"""State: a variable tensor for LiteRT's own recurrent layers, and otherwise a resource variable."""

import numpy as np

from nntool.exporters.emitter import Emitter
from nntool.exporters.model import HANDLE_TYPE, InexpressibleError, Operator, Subgraph, Tensor
from nntool.graph import NNGraph, Parameters
from nntool.graph.ops import ConstantInputParameters
from nntool.graph.ops.recurrent import LSTMParameters, RNNParameters
from nntool.graph.ops.svdf import SVDFParameters


class States:
    def __init__(self, G: NNGraph, main: Subgraph) -> None:
        self._graph, self._main = G, main
        self._updaters: dict[Parameters, Parameters] = {
            G.in_edges(node)[index].from_node: node for node in G.steps() for index in node.state_updates()
        }
        self._initializer = Subgraph("initializer")
        self._handles: dict[Tensor, Tensor] = {}  # by the tensor that was read from the variable

    def read(self, out: Emitter) -> Tensor | None:
        """What a constant holds as a run starts; None unless a run changes it."""
        node = out.node
        assert isinstance(node, ConstantInputParameters)
        if node not in self._updaters:
            return None
        tensor = Tensor(node.name, node.value.shape, node.qtype)
        if not isinstance(self._updaters[node], LSTMParameters | RNNParameters | SVDFParameters):
            return self._read_variable(node, tensor)
        if len(self._graph.out_edges(node)) > 1:
            raise InexpressibleError("LiteRT overwrites a layer's state in place, so no other node may read it")
        if np.any(node.value != (node.qtype.zero_point if node.qtype.dtype == np.int8 else 0)):
            raise InexpressibleError("LiteRT starts a layer's state at zero, and this one starts elsewhere")
        tensor.is_variable = True
        return tensor

    def keep(self, out: Emitter, outputs: list[Tensor]) -> None:
        """Assign the resource variables that a node updates."""
        for index, output in out.node.state_updates().items():
            if handle := self._handles.get(state := out.inputs[index]):
                out.add(Operator("ASSIGN_VARIABLE", [handle, out.view(outputs[output], qtype=state.qtype)], []))

    def initializers(self) -> list[Subgraph]:
        """The subgraphs that follow the main one."""
        return [self._initializer] if self._handles else []

    def _read_variable(self, node: ConstantInputParameters, tensor: Tensor) -> Tensor:
        if not self._handles:
            self._main.operators.insert(0, Operator("CALL_ONCE", [], [], {"InitSubgraphIndex": 1}))
        start = Tensor(f"{node.name}/start", tensor.shape, node.qtype, node.value)
        setter = Operator("ASSIGN_VARIABLE", [_handle(self._initializer, node.name), start], [])
        self._initializer.operators.append(setter)
        self._handles[tensor] = _handle(self._main, node.name)
        self._main.operators.append(Operator("READ_VARIABLE", [self._handles[tensor]], [tensor]))
        return tensor


def _handle(subgraph: Subgraph, name: str) -> Tensor:
    handle = Tensor(f"{name}/handle", (), HANDLE_TYPE)
    subgraph.operators.append(Operator("VAR_HANDLE", [], [handle], {"Container": "", "SharedName": name}))
    return handle
