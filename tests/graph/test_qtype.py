import numpy as np

from nntool.graph import QType
from nntool.graph.ops import ConstantInputParameters


def test_per_channel_round_trip():
    qtype = QType(np.int8, [0.5, 2], 0, quantized_dimension=0)
    stored = qtype.quantize([[1, -100], [1, -100]])
    assert (stored.dtype, stored.tolist()) == (np.int8, [[2, -128], [1, -50]])
    assert qtype.dequantize(stored).tolist() == [[1, -64], [2, -100]]


def test_int32_saturates():
    assert QType(np.int32, 1).quantize([1e12, -1e12]).tolist() == [2**31 - 1, -(2**31)]


def test_equality_and_text():
    assert QType(np.int8, 0.5, -128) == QType("int8", [0.5], [-128], quantized_dimension=3)
    assert QType(np.int8, 0.5, -128) != QType(np.int8, 0.5, 0)
    assert [str(QType(np.int8, 0.5, -128)), str(QType())] == ["0<(i8+128)*0.5<127.5", "f32"]


def test_a_constant_converts_between_types():
    node = ConstantInputParameters("c", np.array([2, 4]), qtype=QType(np.int8, 0.5))
    assert node.dqvalue.tolist() == [1, 2]
    assert node.value_as(QType(np.uint8, 0.25, 10)).tolist() == [14, 18]
    node.dqvalue = np.array([0.25])
    assert (node.qtype, node.value.tolist(), node.dims.shape) == (QType(), [0.25], [1])
