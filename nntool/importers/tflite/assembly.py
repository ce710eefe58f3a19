"""Assembles the graph from operands, and takes back what a failed conversion has added."""

from collections.abc import Callable, Sequence

from nntool.errors import NNToolError
from nntool.graph import Array, GraphError, NNGraph, Parameters
from nntool.graph.building import PartialGraph
from nntool.graph.checks import folding_work
from nntool.graph.nngraph import Tensor
from nntool.graph.ops import InputParameters, OutputParameters, UnaryParameters
from nntool.graph.ops.boundary import AssignVariableParameters
from nntool.graph.ops.opaque import OpaqueParameters
from nntool.graph.ops.recurrent import RecurrentParameters
from nntool.graph.parameters import RuleError
from nntool.importers.errors import DamagedError, UnsupportedError
from nntool.importers.opaque import Failure, free_name, reason_for
from nntool.importers.tflite.tensors import Operand

MAX_CONSTANT_WORK = 2**23  # results and multiply-accumulates of the operators that read only constants
_MAX_INNER_REASONS = 1000


class Assembly(PartialGraph[Operand]):
    """An Assembly is the graph of a TFLite file under construction. Its nodes read `Operand`s."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.opaque: list[OpaqueParameters] = []
        self.depth = 0  # of the subgraph that is being run; 0 for the model's own
        self.variable_tensors: dict[Tensor, Tensor] = {}  # each one's state, and its latest value
        self._constants: dict[object, Tensor] = {}
        self._constant_work = 0
        self._abandoned: dict[Parameters, None] = {}

    def attempt(
        self, kind: str, convert: Callable[[], list[Operand]], reads_refused: bool = False
    ) -> list[Operand] | Failure:
        """Returns what `convert` gives, or why the operator has to become an opaque node.

        An operator that `reads_refused` tensors fails anyway: it is tried only to find reasons of its own.
        """
        count, opaque_count, states = len(self.graph), len(self.opaque), dict(self.variable_tensors)
        reason = obstacle = ""
        try:
            results = convert()
            if not reads_refused and not any(result.is_refused for result in results):
                return results
        except (RuleError, UnsupportedError) as error:
            reason = reason_for(kind, error)
        except GraphError as error:
            if not self.opaque:  # after one, shapes are only the declared ones, so a misfit proves nothing
                raise
            obstacle = "" if reads_refused else f"it does not fit the shapes that are declared before it ({error})"
        if len(self.graph) > count:
            self._abandoned |= dict.fromkeys(self.graph.nodes()[count:])
        self.variable_tensors = {state: states.get(state, state) for state in self.variable_tensors}
        inner = [pair for op in self.opaque[opaque_count:] for pair in ((op.reason, op.name), *op.inner_reasons)]
        del self.opaque[opaque_count:]
        return Failure(reason, obstacle, tuple(pair for pair in inner if pair[0])[:_MAX_INNER_REASONS])

    def add_opaque(self, node: OpaqueParameters, operands: list[Operand]) -> list[Operand]:
        """Adds an opaque node and returns its outputs. Those that no other node can read are marked as refused."""
        free_name(self.graph, node.name)
        node.bind([operand.dim for operand in operands], [operand.qtype for operand in operands])
        self._connect(node, operands)
        self.gate(node)
        self.opaque.append(node)
        return [
            Operand(node.out_dims[index], node.out_qs[index], source=(node, index), is_refused=bool(output.problem))
            for index, output in enumerate(node.declared)
        ]

    def finish(self) -> NNGraph:
        """Returns the graph, without what failed attempts have left and no later node has come to share."""
        self.lists.fill_outputs()
        waiting = list(self._abandoned)
        while waiting:
            node = waiting.pop()
            if node in self._abandoned and node in self.graph and not self.graph.reader_count(node):
                waiting += [edge.from_node for edge in self.graph.in_edges(node)]
                self.graph.remove(node)
        self.graph.add_dimensions()
        return self.graph

    def add_operation(self, node: Parameters, operands: list[Operand]) -> list[Operand]:
        """Adds a node and returns its outputs. If all inputs are constant they have values, as shapes must."""
        if isinstance(node, UnaryParameters) and len(node.out_qs) > 1:  # its rules count on one
            raise DamagedError(f"{node.name} has {len(node.out_qs)} outputs instead of 1")
        node.bind([operand.dim for operand in operands], [operand.qtype for operand in operands])
        if len(node.out_qs) != len(node.out_dims):
            raise DamagedError(f"{node.name} has {len(node.out_qs)} outputs instead of {len(node.out_dims)}")
        known = [operand.value for operand in operands if operand.value is not None]
        is_constant = len(known) == len(operands) and not isinstance(node, InputParameters | OutputParameters)
        values: Sequence[Array | None] = self._fold(node, known) if is_constant else [None] * len(node.out_dims)
        self._hand_over_variable_tensors(node, operands)
        is_kept = not (is_constant and self.depth)  # a loop's counters leave no trace
        if is_kept:
            self._connect(node, operands)
        if is_kept and node.state_updates():
            self.gate(node)
        is_refused = any(operand.is_refused for operand in operands)
        return [
            Operand(dim, qtype, values[index], (node, index) if is_kept else None, is_refused=is_refused)
            for index, (dim, qtype) in enumerate(zip(node.out_dims, node.out_qs, strict=True))
        ]

    def _hand_over_variable_tensors(self, node: Parameters, operands: list[Operand]) -> None:
        """Names each variable tensor after the node that updates it. What reads it later sees the new value."""
        for index, output in ({} if isinstance(node, AssignVariableParameters) else node.state_updates()).items():
            state = operands[index].source
            if state is None or self.variable_tensors.get(state) != state or self.graph.out_edges(state[0]):
                raise UnsupportedError("each state must be a variable tensor that no earlier operator reads")
            self.graph.rename(state[0], f"{node.input_role(index)}_{node.name}")
            self.variable_tensors[state] = node, output
        if isinstance(node, RecurrentParameters) and node.restarts:
            starts = ((operands[index].source, output) for index, output in node.state_positions.items())
            self.variable_tensors |= {start: (node, output) for start, output in starts if start}

    def tensor(self, value: Operand, constant_name: str) -> Tensor:
        if value.source:
            return value.source
        array, key = value.value, value.origin
        assert array is not None
        if key is None:  # a converter made it, and in a loop it does so at every step
            key = (value.qtype, array.shape, array.tobytes()) if self.depth else object()
        if key not in self._constants:
            self.totals.hold(constant_name, array.nbytes, key)
            self._constants[key] = self.graph.add_constant(name=constant_name, value=array, qtype=value.qtype), 0
        return self._constants[key]

    def _connect(self, node: Parameters, inputs: Sequence[Operand]) -> None:
        super()._connect(self.graph.add_node(node), inputs)  # `nodes()` lists an operator before its constants

    def _count_folding(self, node: Parameters) -> None:
        self._constant_work += folding_work(node)
        if self._constant_work > MAX_CONSTANT_WORK:
            raise NNToolError(f"{node.name}: work on constants alone is past the limit of {MAX_CONSTANT_WORK:,} values")
