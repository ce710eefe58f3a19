"""Converts the operators that only say how a model is stored: its compressed weights, and its composites."""

from dataclasses import replace

from nntool.importers.tflite.call import FlowCall, OperatorCall
from nntool.importers.tflite.converters.base import Flow, Uint8, converts
from nntool.importers.tflite.tensors import Operand


@converts("DENSIFY", note="Any sparse constant is made dense at import", uint8=Uint8.STORED)
def _densify(call: OperatorCall) -> list[Operand]:
    weights = call.constant(0, "input")
    if weights.qtype.dtype != call.output_qtype.dtype:
        raise call.invalid(f"its input is {weights.qtype.dtype}, but its output is {call.output_qtype.dtype}")
    return [replace(weights, qtype=call.output_qtype)]


@converts("STABLEHLO_COMPOSITE", note="Runs the decomposition in the file", uint8=Uint8.STORED, kind=Flow)
def _composite(call: FlowCall) -> list[Operand]:
    return call.importer.run_subgraph(call, call.option("DecompositionSubgraphIndex"), call.all_inputs())
