"""Legacy uint8 tensors, which are int8 once 128 is taken from their values and zero points."""

from dataclasses import replace

import numpy as np

from nntool.graph import QType
from nntool.graph.qtype import other_sign
from nntool.importers.tflite.tensors import Operand


def is_uint8(qtype: QType) -> bool:
    return bool(qtype.dtype == np.uint8)


def shifted_constant(operand: Operand) -> Operand:
    assert operand.value is not None
    value, origin = (operand.value ^ 0x80).view(np.int8), operand.derived_origin("shifted")
    return replace(operand, qtype=other_sign(operand.qtype), value=value, source=None, origin=origin)
