"""Keeps the buffers behind a graph's tensors while it is lowered, and the registry of the lowerings."""

from collections.abc import Callable
from typing import Any

import numpy as np

from nntool.graph import Array, NNGraph, Parameters
from nntool.graph.ops import ConstantInputParameters, InputParameters
from nntool.kernels.shared.windows import Window
from nntool.options import Budget
from nntool.tiler.kernel import WORD, Buffer, Extent, Kernel, Operand


class Unsupported(Exception):
    """A lowering raises this for a valid node that has no kernel."""


class Tensors:
    """Tensors gives each lowering the buffers of a node's inputs and outputs, and stores its constants."""

    def __init__(self, graph: NNGraph, budget: Budget, *, may_grow_weights: bool = True) -> None:
        self.budget = budget
        self.is_compact = False  # whether the node that is being lowered must take the fewest bytes of constants
        self.may_take_scratch = may_grow_weights and budget.optimize == "speed"
        self.windows: dict[Parameters, Window] = {}  # of the convolutions whose input has only the pixels under taps
        self.macs = graph.total_ops
        self.last_filter: Kernel | None = None
        self._graph = graph
        self._inputs: dict[tuple[Parameters, int], Buffer] = {}
        self._outputs: dict[tuple[Parameters, int], Buffer] = {}
        self._constants: dict[bytes, Buffer] = {}

    @property
    def may_grow_weights(self) -> bool:
        """Tells whether a kernel may buy speed with larger weights, and with the scratch that goes with them."""
        return self.may_take_scratch and not self.is_compact

    def input(self, node: Parameters, index: int = 0) -> Buffer:
        """Returns the buffer of one of a node's inputs."""
        if (node, index) in self._inputs:
            return self._inputs[node, index]
        edge = self._graph.in_edges(node)[index]
        if edge.from_node.is_constant:
            return self.constant(f"{node.name} input {index + 1}", self.value(node, index))
        return self.output(edge.from_node, edge.from_idx)

    def replace_input(self, node: Parameters, index: int, buffer: Buffer) -> None:
        """Gives one reader of a tensor a buffer of its own."""
        self._inputs[node, index] = buffer

    def is_constant(self, node: Parameters, index: int) -> bool:
        return self._graph.in_edges(node)[index].from_node.is_constant

    def is_fixed(self, node: Parameters, index: int) -> bool:
        """Tells whether an input has a `value`."""
        source = self._graph.in_edges(node)[index].from_node
        return isinstance(source, ConstantInputParameters) and not source.is_mutated

    def value(self, node: Parameters, index: int) -> Array:
        """Returns the value of an input that must be known at compile time."""
        source = self._graph.in_edges(node)[index].from_node
        if not isinstance(source, ConstantInputParameters) or source.is_mutated:
            raise Unsupported("weights and biases must be constant")
        return source.value

    def output(self, node: Parameters, index: int = 0) -> Buffer:
        """Returns the buffer of one of a node's outputs, which it makes on first use."""
        if (node, index) not in self._outputs:
            size = node.out_dims[index].size() * node.out_qs[index].dtype.itemsize
            start = node.start if isinstance(node, InputParameters) else None
            start = node.value if isinstance(node, ConstantInputParameters) else start
            self._outputs[node, index] = Buffer(node.name, size, initial=None if start is None else start.tobytes())
        return self._outputs[node, index]

    def alias(self, node: Parameters, output: int = 0, input: int = 0) -> None:
        """Lets one of a node's outputs be the bytes of one of its inputs."""
        self._outputs[node, output] = self.input(node, input)

    def constant(self, name: str, values: Array) -> Buffer:
        """Returns a buffer with these values. Equal constants are stored once."""
        data = np.ascontiguousarray(values).tobytes()
        return self._constants.setdefault(data, Buffer(name, len(data), data))

    def table(self, node: Parameters, name: str, values: Array, *axes: tuple[str, int]) -> Operand:
        """Returns a word-aligned constant operand. Each `(axis, per)` follows one leading dimension of `values`."""
        values = np.ascontiguousarray(values)
        strides = [values.nbytes // int(np.prod(values.shape[:rank])) for rank in range(len(axes) + 1)]
        extents = tuple(Extent(axis, values.shape[i], strides[i + 1], per=per) for i, (axis, per) in enumerate(axes))
        return Operand(name, self.constant(f"{node.name} {name}", values), extents, strides[-1], alignment=WORD)


Lowering = Callable[[Any, Tensors], list[Kernel]]
LOWERINGS: dict[type[Parameters], Lowering] = {}


def lowers(node_class: type[Parameters]) -> Callable[[Lowering], Lowering]:
    """Marks the function that returns the kernels for a class of node, and for subclasses without one of their own."""

    def register(lowering: Lowering) -> Lowering:
        if LOWERINGS.setdefault(node_class, lowering) is not lowering:
            raise TypeError(f"{node_class.__name__} has two lowerings")
        return lowering

    return register
