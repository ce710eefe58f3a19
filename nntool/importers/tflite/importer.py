"""Builds the graph by going through a file's operators in the order in which they would run."""

import functools
from collections.abc import Mapping
from dataclasses import replace

from nntool.errors import NNToolError
from nntool.graph import Array, Dim, NNGraph, QType
from nntool.graph.checks import OTHER_CHIPS
from nntool.graph.ops import InputParameters, OutputParameters
from nntool.graph.ops.filters import ProductParameters
from nntool.graph.ops.opaque import SHARES_VARIABLES
from nntool.graph.qtype import other_sign
from nntool.graph.spectra import recognize_spectrograms
from nntool.importers.errors import EXCLUDED, DamagedError, UnsupportedError
from nntool.importers.input_shapes import InputShapes
from nntool.importers.input_values import InputValues, fixed_inputs, stored_value
from nntool.importers.opaque import Failure
from nntool.importers.tflite import sequences
from nntool.importers.tflite.assembly import Assembly
from nntool.importers.tflite.call import FlowCall, OperatorCall
from nntool.importers.tflite.complex_numbers import as_builtin, complex_results
from nntool.importers.tflite.compression import decompressed
from nntool.importers.tflite.converters import CONVERTERS
from nntool.importers.tflite.converters.base import Converter, Flow, Uint8
from nntool.importers.tflite.fallback import Fallback
from nntool.importers.tflite.lists import expand_with_lists
from nntool.importers.tflite.loop_fusion import fuse_loop
from nntool.importers.tflite.metadata import with_pixel_ranges
from nntool.importers.tflite.reader import ABSENT, Operator, Subgraph, read_model
from nntool.importers.tflite.repeats import with_short_repeats
from nntool.importers.tflite.sequences import Joiner
from nntool.importers.tflite.signatures import Interface, select_signature
from nntool.importers.tflite.subgraph_run import SubgraphRun
from nntool.importers.tflite.tensors import (
    COMPLEX_TYPE,
    ComplexOperand,
    Handle,
    Operand,
    intermediate_qtype,
    is_uint8,
    may_have_scale,
)
from nntool.importers.tflite.variables import Variables, retyped

MAX_UNROLLED_OPERATORS = 10_000  # of all steps of all loops, their conditions included
MAX_NESTING = 16
# The operators that may compute in float from 8-bit weights, which LiteRT calls hybrid.


def import_tflite(
    content: bytes,
    name: str = "model",
    input_shapes: InputShapes = (),
    signature: str | None = None,
    input_values: InputValues = (),
) -> NNGraph:
    """Returns the graph of a `.tflite` file's content. What is not supported becomes opaque nodes."""
    subgraphs, interface = select_signature(decompressed(read_model(content), content), signature, input_shapes)
    fixed = fixed_inputs(interface.input_names, input_values)
    G = TFLiteImporter([*map(with_short_repeats, subgraphs)], name, interface.batch).build(interface, fixed)
    recognize_spectrograms(G)
    return with_pixel_ranges(G, content, fixed)


class TFLiteImporter:
    """A TFLiteImporter converts a file's operators one by one. Loops and branches call back to run their subgraphs."""

    def __init__(self, subgraphs: list[Subgraph], name: str, batch: int | None = None) -> None:
        self.assembly = Assembly(name)
        self.variables = Variables(subgraphs, self.assembly)
        self._subgraphs = subgraphs
        self._runs = {0: SubgraphRun(subgraphs[0], self.assembly)}  # each subgraph's latest
        self._unrolled = 0
        self._is_in_loop = False
        self._invariants: dict[object, list[Operand]] = {}  # what an operator in a loop made of the same constants
        self._joiner = Joiner(self.assembly)
        self._fallback = Fallback(self.assembly, self._joiner, batch)
        self._has_variables = any(op.opcode == "VAR_HANDLE" for one in subgraphs for op in one.operators)

    def build(self, interface: Interface, fixed: Mapping[int, Array]) -> NNGraph:
        """Returns the graph of the first subgraph. `fixed` has the numbers that replace inputs, by position."""
        run, assembly = self._runs[0], self.assembly
        if not run.subgraph.outputs:
            raise DamagedError("it has no outputs")
        for number, index in enumerate(run.subgraph.inputs):
            if number in fixed:
                self._fix_input(run, index, number, interface, fixed[number])
            else:
                self._add_input(run, index, number, interface, number - sum(other < number for other in fixed))
        self._add_operators(run)
        for number, index in enumerate(run.subgraph.outputs):
            self._add_output(run, index, number, interface.output_names[number])
        self.variables.keep()
        self._note_unreached_operators()
        return assembly.finish()

    def run_subgraph(self, caller: OperatorCall, index: int, arguments: list[Operand]) -> list[Operand]:
        """Adds the nodes of one more run of a subgraph, and returns its outputs."""
        subgraph = self.called_subgraph(caller, index, len(arguments))
        run = self._runs[index] = SubgraphRun(subgraph, self.assembly, self._runs.get(index))
        self.assembly.depth += 1
        try:
            for number, (tensor, argument) in enumerate(zip(subgraph.inputs, arguments, strict=True)):
                run.claim(tensor, caller.name)
                run.operands[tensor] = self._handed_over(argument, run.qtype(tensor), run.name("input", number))
            self._add_operators(run)
            run.check_written(subgraph.outputs, caller.name)
            return [run.as_stored(tensor) for tensor in subgraph.outputs]
        finally:
            self.assembly.depth -= 1

    def plain(self, operand: Operand) -> Operand:
        """Returns an operand as a node can read it: a sequence is joined, and a handle is refused."""
        if isinstance(operand, Handle):
            raise DamagedError(f"the handle from {operand.name} is used as a tensor")
        if isinstance(operand, ComplexOperand):
            raise UnsupportedError("tensors of type complex64 are not supported")
        return self._joiner.join(operand)

    def called_subgraph(self, caller: OperatorCall, index: int, arguments: int) -> Subgraph:
        """Returns a subgraph that an operator calls, and counts its operators against the limit."""
        if not 0 < index < len(self._subgraphs):
            raise DamagedError(f"{caller.name} runs subgraph {index}, of {len(self._subgraphs)}")
        subgraph = self._subgraphs[index]
        if arguments != len(subgraph.inputs):
            raise DamagedError(f"{caller.name} gives subgraph {index} {arguments} inputs, not {len(subgraph.inputs)}")
        if self.assembly.depth == MAX_NESTING:
            raise NNToolError(f"{caller.name}: loops and branches are nested past the limit of {MAX_NESTING}")
        self._unrolled += max(len(subgraph.operators), 1)
        if self._unrolled > MAX_UNROLLED_OPERATORS:
            raise NNToolError(
                f"{caller.name}: unrolled, the loops are past the limit of {MAX_UNROLLED_OPERATORS:,} operators; "
                "export fewer steps, and carry the state from run to run"
            )
        return subgraph

    def _handed_over(self, operand: Operand, qtype: QType, name: str) -> Operand:
        is_same = operand.qtype == qtype or operand.is_refused
        return operand if is_same else retyped(self.plain(operand), qtype, name, self.assembly)

    def _fix_input(self, run: SubgraphRun, index: int, number: int, interface: Interface, numbers: Array) -> None:
        name, qtype = interface.input_names[number], run.qtype(index)
        value = stored_value(numbers, name, interface.input_shapes[number], qtype)
        run.claim(index, name)
        run.operands[index] = replace(Operand.of(value, qtype), origin=run.origin(index))

    def _add_input(self, run: SubgraphRun, index: int, number: int, interface: Interface, place: int) -> None:
        """Adds the file's input `number`, which has this `place` among those that are not fixed."""
        name, own_name = f"input_{place + 1}", interface.input_names[number]
        dims = Dim.unnamed(interface.input_shapes[number])
        run.claim(index, name)

        def convert() -> list[Operand]:
            node = InputParameters(name, dims=dims, index=place, own_name=own_name, out_qs=[run.qtype(index)])
            return self.assembly.add_operation(node, [])

        if isinstance(results := self.assembly.attempt("inputs", convert), Failure):
            source = Operator(number, "input", None, [], [index], None, {}, b"", [])
            results = self._fallback.add(run, source, name, results._replace(obstacle="it is an input"))
        (run.operands[index],) = results

    def _add_output(self, run: SubgraphRun, index: int, number: int, own_name: str) -> None:
        name = f"output_{number + 1}"
        output = functools.partial(OutputParameters, name, index=number, own_name=own_name)
        run.check_written([index], name)
        if (operand := run.operands.get(index)) and operand.is_refused and operand.source:
            self.assembly.graph.connect(operand.source, output())
            return

        def convert() -> list[Operand]:
            return self.assembly.add_operation(output(), [self.plain(run.as_stored(index))])

        if isinstance(failure := self.assembly.attempt("outputs", convert), Failure):
            passage = Operator(number, "output", None, [index], [index], None, {}, b"", [])
            (result,) = self._fallback.add(run, passage, f"{name}_value", failure)
            assert result.source is not None
            self.assembly.graph.connect(result.source, output())

    def _add_operators(self, run: SubgraphRun) -> None:
        for operator in run.subgraph.operators:
            name = run.name(operator.opcode, operator.index)
            if operator.custom_name not in OTHER_CHIPS:  # Vela's scratch tensors have no writer
                run.check_written(operator.inputs, name)
            for index in operator.outputs:
                run.claim(index, name)
            convert = functools.partial(self._results, run, operator, name)
            kind = operator.custom_name if operator.custom_name in CONVERTERS else None
            results = self.assembly.attempt(kind or operator.opcode, convert, run.any_refused(operator.inputs))
            if isinstance(results, Failure):
                failure = results._replace(obstacle=self._obstacle(operator) or results.obstacle)
                results = self._fallback.add(run, operator, name, failure)
            run.operands.update(zip(operator.outputs, results, strict=True))

    def _obstacle(self, operator: Operator) -> str:
        """Says what keeps a registered function from standing in for an operator, whatever its tensors are."""
        if operator.custom_name in OTHER_CHIPS:
            return "it is code for another chip"
        if self.variables.is_initializing:
            return "it runs only once, before the model does"
        if isinstance(CONVERTERS.get(operator.opcode), Flow) and self._has_variables:
            return SHARES_VARIABLES
        return ""

    def _results(self, run: SubgraphRun, operator: Operator, name: str) -> list[Operand]:
        operator = as_builtin(operator) if run.is_complex(operator) else operator
        if not (converter := CONVERTERS.get(operator.custom_name or operator.opcode)):
            raise UnsupportedError(_unsupported(operator))
        if operator.has_unknown_options:
            raise UnsupportedError("it sets an option that is newer than nntool")
        if not isinstance(converter, Flow) and run.is_complex(operator) and not run.any_refused(operator.inputs):
            return self._convert_complex(converter, run, operator, name)
        for index in operator.inputs if run.any_refused(operator.inputs) else ():
            if index != ABSENT:
                run.qtype(index)  # its stand-in would break some other rule
        if isinstance(converter, Flow):
            return self._follow(converter, run, operator, name)
        given = [run.operand(index) for index in operator.inputs if index != ABSENT]
        if self.assembly.depth and len(operator.outputs) == 1:
            (output,) = operator.outputs
            if sequence := sequences.edit(operator, name, given, run.qtype(output)):
                return [replace(sequence, origin=run.origin(output))]
        if not self.assembly.depth or any(operand.value is None or operand.origin is None for operand in given):
            return self._convert(converter, run, operator, name)
        key = run.subgraph.index, operator.index, *(operand.origin for operand in given)
        if key not in self._invariants:
            self._invariants[key] = self._convert(converter, run, operator, name)
        return self._invariants[key]

    def _follow(self, flow: Flow, run: SubgraphRun, operator: Operator, name: str) -> list[Operand]:
        inputs = [None if index == ABSENT else run.as_stored(index) for index in operator.inputs]
        qtypes = [run.qtype(index) for index in operator.outputs]
        options = operator.options if operator.options_type == flow.options_type else {}
        call = FlowCall(
            name, inputs, qtypes, options, self.assembly.add_operation, operator.custom_options, importer=self
        )
        outer, self._is_in_loop = self._is_in_loop, self._is_in_loop or operator.opcode == "WHILE"
        try:
            may_fuse = self._is_in_loop and not outer
            results = (may_fuse and fuse_loop(call, operator, self._subgraphs)) or flow.expand(call)
        finally:
            self._is_in_loop = outer
        _check_output_count(name, operator, results)
        return [self._handed_over(result, qtypes[i], f"{name}_output_{i}") for i, result in enumerate(results)]

    def _convert(self, converter: Converter, run: SubgraphRun, operator: Operator, name: str) -> list[Operand]:
        present = [index for index in operator.inputs if index != ABSENT]
        is_hybrid = converter.hybrid and any(run.qtype(i).is_float for i in operator.outputs)
        if converter.uint8 is Uint8.EITHER:
            shifts = any(run.operand(index).is_shifted for index in present)
        else:
            shifts = converter.uint8 is Uint8.SHIFTED
        is_product = any(issubclass(kind, ProductParameters) for kind in converter.node_classes)
        if is_product or is_hybrid or operator.opcode in ("QUANTIZE", "DEQUANTIZE"):
            _require_scales(run, operator)
        read = run.as_hybrid if is_hybrid else run.as_int8 if shifts else run.as_stored
        inputs = [None if index == ABSENT else read(index) for index in operator.inputs]
        if operator.opcode != "SHAPE":  # which needs no sequence to be joined
            inputs = [operand and self.plain(operand) for operand in inputs]
        stored = [run.qtype(index) for index in operator.outputs]
        qtypes = [other_sign(qtype) if shifts and is_uint8(qtype) else qtype for qtype in stored]
        options = operator.options if operator.options_type == converter.options_type else {}
        is_legacy = shifts and any(run.subgraph.tensors[index].type_name == "uint8" for index in present)
        if not stored:
            raise DamagedError(f"{name} has 0 outputs")
        inner = [intermediate_qtype(run.subgraph.tensors[index]) for index in operator.intermediates]
        add = self.assembly.add_operation
        call = OperatorCall(name, inputs, qtypes, options, add, operator.custom_options, is_legacy, inner)
        results = expand_with_lists(self.assembly, operator.opcode, call, converter.expand)
        _check_output_count(name, operator, results)
        if operator.opcode in ("DEQUANTIZE", "CAST") and results[0].value is not None:  # many may name one buffer
            self.assembly.totals.hold(name, results[0].value.nbytes, run.origin(operator.outputs[0]))
        return [
            replace(result, origin=run.origin(index), is_shifted=shifts and is_uint8(qtype))
            for index, result, qtype in zip(operator.outputs, results, stored, strict=True)
        ]

    def _convert_complex(self, converter: Converter, run: SubgraphRun, operator: Operator, name: str) -> list[Operand]:
        given = (None if index == ABSENT else run.as_stored(index) for index in operator.inputs)
        inputs = [x if x is None or isinstance(x, ComplexOperand) else self.plain(x) for x in given]
        tensors = (run.subgraph.tensors[index] for index in operator.outputs)
        qtypes = [COMPLEX_TYPE if tensor.type_name == "complex64" else run.qtype(tensor.index) for tensor in tensors]
        options = operator.options if operator.options_type == converter.options_type else {}
        if not qtypes:
            raise DamagedError(f"{name} has 0 outputs")
        call = OperatorCall(name, inputs, qtypes, options, self.assembly.add_operation)
        results = complex_results(operator.custom_name or operator.opcode, converter.expand, call)
        _check_output_count(name, operator, results)
        if [result.qtype.dtype for result in results] != [qtype.dtype for qtype in qtypes]:
            raise DamagedError(f"{name} gives {results[0].qtype.dtype}, but its output is {qtypes[0].dtype}")
        return results

    def _note_unreached_operators(self) -> None:
        """Lets a refusal also list what the subgraphs lack that an opaque loop or branch would have run."""
        owner = next((node for node in self.assembly.opaque if node.operator in ("WHILE", "IF")), None)
        if owner is None:
            return
        for subgraph in self._subgraphs:
            for operator in subgraph.operators if subgraph.index not in self._runs else ():
                if (operator.custom_name or operator.opcode) not in CONVERTERS:
                    name = f"{operator.opcode}_{subgraph.index}_{operator.index}"
                    owner.inner_reasons += ((f"{operator.opcode}: {_unsupported(operator)}", name),)


def _unsupported(operator: Operator) -> str:
    if cause := EXCLUDED.get(operator.custom_name or operator.opcode):
        return cause
    return f"the operator{'' if operator.custom_name is None else f' {operator.custom_name!r}'} is not supported"


def _require_scales(run: SubgraphRun, operator: Operator) -> None:
    """Refuses a tensor without a scale where its real values are needed. Elsewhere it holds plain integers."""
    for tensor in (run.subgraph.tensors[i] for i in (*operator.inputs, *operator.outputs) if i != ABSENT):
        if may_have_scale(tensor) and not (tensor.scale.size or tensor.blocks):
            raise UnsupportedError(f"{tensor.type_name} tensors without a scale are not supported")


def _check_output_count(name: str, operator: Operator, results: list[Operand]) -> None:
    if len(results) != len(operator.outputs):
        raise DamagedError(f"{name} has {len(operator.outputs)} outputs instead of {len(results)}")
