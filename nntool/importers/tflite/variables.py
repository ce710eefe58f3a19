"""Follows resource variables. Within a run each is just its latest value; between runs it is state."""

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from nntool.graph import QType
from nntool.graph.ops import ReshapeParameters
from nntool.graph.ops.boundary import AssignVariableParameters
from nntool.graph.ops.opaque import SHARES_VARIABLES
from nntool.importers.errors import DamagedError, UnsupportedError
from nntool.importers.opaque import Failure, opaque_node
from nntool.importers.tflite.assembly import Assembly
from nntool.importers.tflite.reader import ABSENT, Operator, Subgraph
from nntool.importers.tflite.tensors import Handle, Operand


def variable_key(options: dict[str, object]) -> object:
    """Returns what identifies the variable of a VAR_HANDLE."""
    return options.get("Container") or b"", options.get("SharedName") or b""


def retyped(operand: Operand, qtype: QType, name: str, assembly: Assembly) -> Operand:
    """Gives an operand's bytes another scale.

    LiteRT copies bytes out of a variable and between subgraphs, and the tensor that gets them says what they mean.
    """
    if operand.qtype == qtype or operand.is_refused:
        return operand
    if operand.qtype.dtype != qtype.dtype:
        raise DamagedError(f"{name} takes {qtype.dtype}, but is given {operand.qtype.dtype}")
    node = ReshapeParameters(name, shape=tuple(operand.dim.shape), out_qs=[qtype])
    return assembly.add_operation(node, [operand])[0]


@dataclass
class _Variable:
    initial: Operand | None = None
    state: Operand | None = None  # the value that the run before left, once something reads it
    latest: Operand | None = None
    writer: str = ""
    handle: Handle | None = None  # of the latest assignment


class Variables:
    """Variables holds the value of each resource variable while the file's operators are gone through."""

    def __init__(self, subgraphs: list[Subgraph], assembly: Assembly) -> None:
        self.is_initializing = False
        self.initializers: set[int] = set()  # the subgraphs that CALL_ONCE has run
        self._assembly = assembly
        self._variables: dict[object, _Variable] = {}
        self._assigned = _assigned_variables(subgraphs)

    def read(self, handle: Handle, qtype: QType, name: str) -> Operand:
        """Returns a variable's value. The first read of one that a run may change adds its state to the graph."""
        variable = self._variables.setdefault(handle.variable, _Variable())
        value = variable.latest or variable.state or variable.initial
        if value is None:
            raise UnsupportedError("a variable must be given a value, by CALL_ONCE or otherwise, before it is read")
        may_change = not self.is_initializing and not self._assigned.isdisjoint((handle.variable, None))
        if may_change and not (variable.latest or variable.state) and value.value is not None:
            start = retyped(value, qtype, f"{name}_start", self._assembly).value
            assert start is not None
            node = self._assembly.graph.add_constant(
                name=f"state_{handle.name}", value=start, qtype=qtype, is_mutated=True
            )
            value = variable.state = Operand(value.dim, qtype, source=(node, 0))
        return retyped(value, qtype, name, self._assembly)

    def assign(self, handle: Handle, value: Operand, name: str) -> None:
        """Sets a variable's initial value under CALL_ONCE, and otherwise its latest."""
        variable = self._variables.setdefault(handle.variable, _Variable())
        if not self.is_initializing:
            variable.latest, variable.writer, variable.handle = value, name, handle
        elif variable.state or variable.latest:
            raise UnsupportedError("CALL_ONCE must come before any other use of the variables that it sets")
        else:
            variable.initial = value

    def assigned(self) -> dict[object, Operand]:
        """Returns the latest value of each variable that this run has assigned so far."""
        return {key: variable.latest for key, variable in self._variables.items() if variable.latest}

    def restore(self, assigned: Mapping[object, Operand]) -> None:
        """Takes back the assignments since `assigned` was called."""
        for key, variable in self._variables.items():
            variable.latest = assigned.get(key)

    def join(self, sides: Sequence[Mapping[object, Operand]], merge: Callable[..., Operand]) -> None:
        """Ends a branch. `sides` have what each has `assigned`; one that leaves a variable alone keeps its value."""
        for key, value in {**sides[0], **sides[1]}.items():
            variable = self._variables[key]
            assert variable.handle is not None
            if variable.initial and not all(key in side for side in sides):
                value = self.read(variable.handle, value.qtype, f"{variable.writer}_kept")
            variable.latest = merge(value.qtype, *(side.get(key, value) for side in sides))

    def keep(self) -> None:
        """Ends the run: the last value of each variable becomes its state."""
        for variable in self._variables.values():
            state, latest = variable.state, variable.latest
            if state and latest and latest.source != state.source:
                assign = functools.partial(self._assignment, variable.writer, state, latest)
                if isinstance(failure := self._assembly.attempt("ASSIGN_VARIABLE", assign, latest.is_refused), Failure):
                    failure = failure._replace(obstacle=SHARES_VARIABLES)
                    node = opaque_node(variable.writer, failure, [], operator="ASSIGN_VARIABLE")
                    self._assembly.add_opaque(node, [state, latest])

    def _assignment(self, name: str, state: Operand, latest: Operand) -> list[Operand]:
        if latest.is_refused:
            return []
        if latest.dim.shape != state.dim.shape:
            raise UnsupportedError(f"a variable must keep its shape (found {state.dim} and {latest.dim})")
        return self._assembly.add_operation(AssignVariableParameters(name), [state, latest])


def variables_by_handle(subgraph: Subgraph) -> dict[int, object]:
    """Returns the variable that each VAR_HANDLE of a subgraph names, by the index of its tensor."""
    return {tensor: variable_key(op.options) for op in _having(subgraph, "VAR_HANDLE") for tensor in op.outputs}


def _having(subgraph: Subgraph, *opcodes: str) -> list[Operator]:
    return [operator for operator in subgraph.operators if operator.opcode in opcodes]


def _assigned_variables(subgraphs: list[Subgraph]) -> set[object]:
    """Returns the variables that a run may change. None stands for any, where a subgraph is handed the handle."""
    initializers = {operator.options.get("InitSubgraphIndex") for operator in _having(subgraphs[0], "CALL_ONCE")}
    callers = [operator for subgraph in subgraphs for operator in _having(subgraph, "WHILE", "IF")]
    initializers -= {index for caller in callers for index in caller.called_subgraphs.values()}
    assigned: set[object] = set()
    for subgraph in subgraphs:
        if subgraph.index not in initializers:
            handles = (next(iter(operator.inputs), ABSENT) for operator in _having(subgraph, "ASSIGN_VARIABLE"))
            assigned.update(map(variables_by_handle(subgraph).get, handles))
    return assigned
