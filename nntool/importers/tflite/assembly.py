"""The graph while it is being built, and everything found so far that is not supported."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from nntool.errors import NNToolError
from nntool.graph import Array, GraphError, NNGraph, Parameters
from nntool.graph.nngraph import Tensor as GraphTensor
from nntool.graph.ops import InputParameters, OutputParameters, UnaryParameters
from nntool.graph.ops.recurrent import RecurrentParameters
from nntool.graph.ops.variables import AssignVariableParameters
from nntool.graph.parameters import RuleError
from nntool.importers.tflite.reader import DamagedError
from nntool.importers.tflite.tensors import Operand, UnsupportedError

MAX_CONSTANT_WORK = 2**23  # results and multiply-accumulates of the operators that read only constants


class Assembly:
    def __init__(self, name: str) -> None:
        self.graph = NNGraph(name)
        self.refusals: dict[str, list[str]] = defaultdict(list)  # the nodes for each cause
        self.depth = 0  # of the subgraph that is being run; 0 for the model's own
        self.variable_tensors: dict[GraphTensor, GraphTensor] = {}  # each one's state, and its latest value
        self._constants: dict[object, GraphTensor] = {}
        self._constant_work = 0

    @contextmanager
    def collecting(self, kind: str, name: str, follows_refusal: Callable[[], bool] = lambda: False) -> Iterator[None]:
        try:
            yield
        except RuleError as error:
            self.refusals[f"{kind}: {error.cause}"].append(name)
        except UnsupportedError as error:
            self.refusals[f"{kind}: {error}"].append(name)
        except GraphError:
            # Downstream of a refusal shapes are only the declared ones, so a misfit proves nothing.
            if not follows_refusal():
                raise

    def refusal(self) -> NNToolError:
        lines = ["the model uses what is not supported (docs/operators.md lists what is):"]
        for cause, names in self.refusals.items():
            others = f" and {len(names) - 2} more" if len(names) > 2 else ""
            lines.append(f"  {cause}, in {', '.join(names[:2])}{others}")
        return NNToolError("\n".join(lines))

    def add_operation(self, node: Parameters, operands: list[Operand]) -> list[Operand]:
        """A node's outputs, with their values if the inputs are constant: they may serve as weights or shapes."""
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
        if is_kept and not self.refusals:
            self._connect(node, operands)
        is_refused = any(operand.is_refused for operand in operands)
        return [
            Operand(dim, qtype, values[index], (node, index) if is_kept else None, is_refused=is_refused)
            for index, (dim, qtype) in enumerate(zip(node.out_dims, node.out_qs, strict=True))
        ]

    def _hand_over_variable_tensors(self, node: Parameters, operands: list[Operand]) -> None:
        """Name each after the node that updates it. What reads it later sees the new value."""
        for index, output in ({} if isinstance(node, AssignVariableParameters) else node.state_updates()).items():
            state = operands[index].source
            if state is None or self.variable_tensors.get(state) != state or self.graph.out_edges(state[0]):
                raise UnsupportedError("each state must be a variable tensor that no earlier operator reads")
            self.graph.rename(state[0], f"{node.input_role(index)}_{node.name}")
            self.variable_tensors[state] = node, output
        if isinstance(node, RecurrentParameters) and node.restarts:
            starts = ((operands[index].source, output) for index, output in node.state_positions.items())
            self.variable_tensors |= {start: (node, output) for start, output in starts if start}

    def _connect(self, node: Parameters, operands: list[Operand]) -> None:
        self.graph.add_node(node)
        for index, (operand, to_idx) in enumerate(zip(operands, node.input_indexes(len(operands)), strict=True)):
            source = operand.source or self._constant(operand, f"{node.name}_{node.input_role(index)}")
            self.graph.connect(source, node, to_idx)

    def _constant(self, operand: Operand, name: str) -> GraphTensor:
        assert operand.value is not None
        key = operand.origin
        if key is None:  # a converter made it, and in a loop it does so at every step
            key = (operand.qtype, operand.value.shape, operand.value.tobytes()) if self.depth else object()
        if key not in self._constants:
            self._constants[key] = self.graph.add_constant(name=name, value=operand.value, qtype=operand.qtype), 0
        return self._constants[key]

    def _fold(self, node: Parameters, inputs: list[Array]) -> list[Array]:
        self._constant_work += sum(dim.size() for dim in node.out_dims) + node.compute_load()
        if self._constant_work > MAX_CONSTANT_WORK:
            raise NNToolError(f"{node.name}: work on constants alone is past the limit of {MAX_CONSTANT_WORK:,} values")
        with np.errstate(all="ignore"):
            return [np.asarray(value) for value in node.execute(inputs)]
