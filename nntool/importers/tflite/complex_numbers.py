"""Imports operators on complex64 tensors, each of which becomes two float tensors: its real and imaginary parts."""

import itertools
import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from nntool.graph import Parameters, QType, ops
from nntool.importers.errors import UnsupportedError
from nntool.importers.tflite.call import OperatorCall
from nntool.importers.tflite.reader import Operator
from nntool.importers.tflite.tensors import COMPLEX_TYPE, ComplexOperand, Operand
from nntool.tflite_operators import OPERATORS

_OWN = ("RFFT2D", "REAL", "IMAG", "COMPLEX_ABS")  # their converters know of complex tensors
_FLEX_MOVES = {"FlexStridedSlice": "STRIDED_SLICE", "FlexSlice": "SLICE", "FlexTranspose": "TRANSPOSE"}
_LINEAR = ("ADD", "SUB")  # like a move, these treat each part alone


class Steps:
    """Steps adds the inner nodes of an operator, with numbered names, and returns the one output of each."""

    def __init__(self, call: OperatorCall) -> None:
        self._call, self._numbers = call, itertools.count(1)

    def __call__(self, kind: type[Parameters], *operands: Operand, **attributes: Any) -> Operand:
        node = kind(f"{self._call.name}_{kind.op_name}_{next(self._numbers)}", **attributes)
        return self._call.add(node, list(operands))[0]


def as_builtin(operator: Operator) -> Operator:
    """Returns the builtin for a Flex operator that the converter wrote only because its tensors are complex.

    The masks of a slice are integer attributes in a protocol buffer, each after its name.
    """
    if not (opcode := _FLEX_MOVES.get(operator.custom_name or "")):
        return operator
    masks = re.findall(rb"\x0a.([a-z_]+_mask)\x12\x02\x18([\x00-\x7f])", operator.custom_options, re.DOTALL)
    if len(masks) < operator.custom_options.count(b"_mask\x12"):
        return operator
    options = {name.decode().title().replace("_", ""): value[0] for name, value in masks}
    return replace(
        operator, opcode=opcode, custom_name=None, options_type=OPERATORS[opcode].options_type, options=options
    )


def parts_of(call: OperatorCall, index: int) -> tuple[Operand, Operand]:
    """Returns the real and imaginary parts of an input that has to be complex."""
    if not isinstance(operand := call.input(index), ComplexOperand):
        raise call.invalid(f"input {index} should be complex64, not {operand.qtype.dtype}")
    return operand.parts


def complex_results(opcode: str, expand: Callable[[OperatorCall], list[Operand]], call: OperatorCall) -> list[Operand]:
    """Adds the nodes of an operator that reads or writes a complex tensor, and returns its outputs."""
    kinds = OPERATORS[opcode].node_classes
    is_move = kinds and issubclass(kinds[0], ops.MoveParameters)
    if opcode in (*_OWN, "SHAPE"):
        return expand(call)
    if opcode == "CAST":
        return [_cast(call)]
    if opcode == "MUL" and not call.option("FusedActivationFunction"):
        return [_product(call)]
    if not (is_move or opcode in _LINEAR) or call.option("FusedActivationFunction"):
        raise UnsupportedError("tensors of type complex64 are not supported")
    parts = [expand(_for_part(call, index)) for index in range(2)]
    return [ComplexOperand.of_parts(*pair) for pair in zip(*parts, strict=True)]


def _for_part(call: OperatorCall, index: int) -> OperatorCall:
    inputs = [operand.parts[index] if isinstance(operand, ComplexOperand) else operand for operand in call.inputs]
    name = f"{call.name}_{('real', 'imaginary')[index]}"
    return replace(call, name=name, inputs=inputs, output_qtypes=[QType()] * len(call.output_qtypes))


def _cast(call: OperatorCall) -> Operand:
    """A cast to a real type drops the imaginary part."""
    x, is_complex = call.input(0), call.output_qtype == COMPLEX_TYPE
    if isinstance(x, ComplexOperand) and is_complex:
        return x
    real, qtype = x.parts[0] if isinstance(x, ComplexOperand) else x, QType() if is_complex else call.output_qtype
    if real.qtype != qtype:
        (real,) = call.add(ops.CastParameters(call.name, out_qs=[qtype]), [real])
    return ComplexOperand.of_parts(real, Operand.of(np.zeros(x.dim.shape, np.float32))) if is_complex else real


def _product(call: OperatorCall) -> Operand:
    (a, b), (c, d), step = parts_of(call, 0), parts_of(call, 1), Steps(call)
    ac, bd, ad, bc = (step(ops.MatrixMulParameters, *pair) for pair in ((a, c), (b, d), (a, d), (b, c)))
    return ComplexOperand.of_parts(step(ops.MatrixSubParameters, ac, bd), step(ops.MatrixAddParameters, ad, bc))
