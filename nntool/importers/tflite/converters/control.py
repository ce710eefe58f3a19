"""Runs loops, branches and variables at import, which leaves the nodes of the operators that they reach."""

from functools import partial

from nntool.graph import Dim, QType
from nntool.graph.ops import MergeParameters
from nntool.importers.errors import UnsupportedError, unlike_branches
from nntool.importers.tflite.call import FlowCall, OperatorCall
from nntool.importers.tflite.converters.base import Flow, Uint8, converts
from nntool.importers.tflite.tensors import HANDLE_TYPE, Handle, Operand
from nntool.importers.tflite.variables import retyped, variable_key

_flow = partial(converts, uint8=Uint8.STORED, kind=Flow)


def _condition(call: FlowCall, results: list[Operand]) -> Operand:
    if len(results) != 1 or results[0].dim.size() != 1 or results[0].qtype.dtype.name != "bool":
        raise call.invalid("its condition should be one bool")
    return call.importer.plain(results[0])


def _decide(call: FlowCall, results: list[Operand], refusal: str) -> bool | None:
    """Returns a condition's value; None if it depends on an operator that was refused."""
    if any(result.is_refused for result in results):
        return None
    value = _condition(call, results).value
    if value is None:
        raise UnsupportedError(refusal)
    return bool(value.item())


def _unknown_outputs(call: OperatorCall) -> list[Operand]:
    return [Operand(Dim.unnamed([1]), qtype, is_refused=True) for qtype in call.output_qtypes]


@_flow("WHILE", note="A fixed number of steps. A float LSTM, GRU or SimpleRNN becomes one node; others are unrolled")
def _while(call: FlowCall) -> list[Operand]:
    values, run = call.all_inputs(), call.importer.run_subgraph
    refusal = "the number of steps must be fixed, and not depend on the model's inputs or state"
    while goes_on := _decide(call, run(call, call.option("CondSubgraphIndex"), values), refusal):
        values = run(call, call.option("BodySubgraphIndex"), values)
        if any(value.is_refused for value in values):
            return _unknown_outputs(call)  # one step has shown what the body lacks
    return _unknown_outputs(call) if goes_on is None else values


@_flow("IF", note="Only the branch that is taken runs. Both must give the same shapes")
def _if(call: FlowCall) -> list[Operand]:
    if call.input(0).is_refused:
        return _unknown_outputs(call)
    importer, assembly, condition = call.importer, call.importer.assembly, _condition(call, [call.input(0)])

    def run(side: bool) -> list[Operand]:
        branch = call.option("ThenSubgraphIndex" if side else "ElseSubgraphIndex")
        return importer.run_subgraph(call, branch, call.all_inputs()[1:])

    def merge(name: str, qtype: QType, *sides: Operand) -> Operand:
        if sides[0] is sides[1]:
            return sides[0]
        if any(side.is_refused for side in sides):
            return Operand(Dim.unnamed([1]), qtype, is_refused=True)
        if sides[0].dim.shape != sides[1].dim.shape:
            raise unlike_branches(*(side.dim for side in sides))
        unique = assembly.graph.unique_name
        typed = [retyped(importer.plain(side), qtype, unique(f"{name}_side"), assembly) for side in sides]
        return call.add(MergeParameters(unique(name)), [condition, *typed])[0]

    if condition.value is not None:
        return run(bool(condition.value.item()))
    before, results, assigned = importer.variables.assigned(), [], []
    for side in (True, False):
        with assembly.branch(condition, side):
            results.append(run(side))
        assigned.append(importer.variables.assigned())
        importer.variables.restore(before)
        if len(results[-1]) != len(call.output_qtypes):
            raise call.invalid(f"it has {len(call.output_qtypes)} outputs, and a branch has {len(results[-1])}")
    importer.variables.join(assigned, partial(merge, f"{call.name}_variable"))
    return list(map(partial(merge, call.name), call.output_qtypes, *results))


@_flow("CALL_ONCE", note="Gives variables the values that a reset restores")
def _call_once(call: FlowCall) -> list[Operand]:
    variables, index = call.importer.variables, call.option("InitSubgraphIndex")
    if call.importer.assembly.depth:
        raise UnsupportedError("it is supported only in the model's main subgraph")
    if index not in variables.initializers:
        variables.initializers.add(index)
        variables.is_initializing = True
        try:
            call.importer.run_subgraph(call, index, [])
        finally:
            variables.is_initializing = False
    return []


@_flow("VAR_HANDLE")
def _var_handle(call: FlowCall) -> list[Operand]:
    return [Handle(Dim.unnamed([]), HANDLE_TYPE, variable=variable_key(call.options), name=call.name)]


def _handle(call: OperatorCall) -> Handle:
    handle = call.input(0)
    if not isinstance(handle, Handle):
        raise call.invalid("its first input is not a variable's handle")
    return handle


@_flow("READ_VARIABLE", note="A variable that no run assigns is a constant")
def _read_variable(call: FlowCall) -> list[Operand]:
    return [call.importer.variables.read(_handle(call), qtype, call.name) for qtype in call.output_qtypes[:1]]


@_flow("ASSIGN_VARIABLE", note="The last value is kept as state")
def _assign_variable(call: FlowCall) -> list[Operand]:
    call.importer.variables.assign(_handle(call), call.importer.plain(call.input(1)), call.name)
    return []
