"""The passes over moves keep LiteRT's outputs where they fire, and leave the graph alone where they must not."""

import numpy as np
import pytest

from tests.graph.ops.moves import assert_numpy_matches, samples
from tests.graph.test_passes import assert_does_not_fire, assert_fires
from tests.models.builder import ModelBuilder

TO_FRONT, TO_BACK = [0, 3, 1, 2], [0, 2, 3, 1]


@pytest.fixture
def b():
    return ModelBuilder()


@pytest.fixture
def x(b):
    return b.input([2, 7, 6, 3], zero_point=-9)


def operators_left(b, outputs):
    G = assert_numpy_matches(b.build(outputs), samples(b))
    return [node.op_name for node in G if node.op_name not in ("input", "output", "constant")]


def test_transposes_in_a_row_merge(b, x):
    y = b.op("TRANSPOSE", [b.op("TRANSPOSE", [x, TO_FRONT]), [1, 0, 3, 2]])
    assert_fires("merge_transposes", b.build([y]), ["TRANSPOSE_0_1"])


@pytest.mark.parametrize(("shape", "transposes"), [([3, 2], 0), ([2, 3], 2)])
def test_transposes_cancel_across_reshapes_that_undo_each_other(b, shape, transposes):
    x = b.op("TRANSPOSE", [b.input([2, 3]), [1, 0]])
    y = b.op("TRANSPOSE", [b.op("RESHAPE", [b.op("RESHAPE", [x, [1, 3, 2]]), shape]), [1, 0]])
    assert operators_left(b, [b.op("TANH", [y])]).count("transpose") == transposes


def test_transposes_cancel_around_pads_and_functions(b, x):
    for _ in range(2):
        x = b.op("PAD", [b.op("TRANSPOSE", [x, TO_FRONT]), [[0, 0], [0, 1], [2, 0], [1, 3]]])
        x = b.op("TRANSPOSE", [b.op("TANH", [x]), TO_BACK])
    assert operators_left(b, [x]) == ["pad", "tanh"] * 2


@pytest.mark.parametrize(("order", "is_shared"), [(TO_BACK, True), (TO_FRONT, False)])
def test_transposes_stay_around_a_function(b, x, order, is_shared):
    between = b.op("TANH", [b.op("TRANSPOSE", [x, TO_FRONT])])
    assert_does_not_fire("merge_transposes", b.build([b.op("TRANSPOSE", [between, order]), *[between] * is_shared]))


def test_moves_that_keep_the_order_become_reshapes(b):
    x = b.input([1, 5, 1, 3])
    outputs = [
        b.op("TRANSPOSE", [x, [2, 1, 3, 0]]),
        b.op("SLICE", [x, [0] * 4, [-1] * 4]),
        b.op("REVERSE_V2", [x, [2]]),
        b.op("TILE", [x, [1] * 4]),
        b.op("PACK", [x], axis=4, values_count=1),
    ]
    assert operators_left(b, outputs) == ["reshape"] * 2


def test_moves_that_change_the_order_or_drop_values_stay(b, x):
    outputs = [
        b.op("TRANSPOSE", [x, TO_FRONT]),
        b.op("REVERSE_V2", [x, [0]]),
        b.op("SLICE", [x, [0] * 4, [1, 7, 6, 3]]),
    ]
    assert_does_not_fire("remove_moves", b.build(outputs))


def dilated(b, x, block, padding, convolve):
    """As TensorFlow writes it: more padding makes whole blocks, and is cropped afterwards."""
    spare = -(np.sum(padding, 1) + b.shape(x)[1:-1]) % block
    crops = np.stack([0 * spare, spare], 1)
    return b.op("BATCH_TO_SPACE_ND", [convolve(b.op("SPACE_TO_BATCH_ND", [x, block, padding + crops])), block, crops])


@pytest.mark.parametrize(
    "layer", [lambda b, y: b.conv(y, 4, padding="VALID"), lambda b, y: b.depthwise(y, padding="VALID")]
)
def test_dilation_in_two_dimensions(b, x, layer):
    for block in ([2, 3], [4, 2]):
        x = dilated(b, x, block, np.transpose([block, block]), lambda y: layer(b, y))
    assert operators_left(b, [x]) == ["conv2d"] * 2


def test_dilation_of_a_padded_convolution_with_a_crop_that_stays(b):
    y = b.conv(b.op("SPACE_TO_BATCH_ND", [b.input([1, 8, 9, 2], zero_point=5), [2, 3], [[0, 0]] * 2]), 3, (2, 3))
    assert operators_left(b, [b.op("BATCH_TO_SPACE_ND", [y, [2, 3], [[1, 0], [0, 2]]])]) == ["conv2d", "strided_slice"]


@pytest.mark.parametrize("axis", [1, 2])
def test_causal_dilation_in_one_dimension(b, axis):
    def convolve(y):
        y = b.conv(b.op("EXPAND_DIMS", [y, axis]), 5, (1, 3) if axis == 1 else (3, 1), padding="VALID")
        return b.op("SQUEEZE", [y], squeeze_dims=[axis])

    y = dilated(b, b.input([2, 13, 3], zero_point=4), [4], [[8, 0]], convolve)
    assert operators_left(b, [y]) == ["pad", "reshape", "conv2d", "reshape"]


@pytest.mark.parametrize(("block", "stride", "is_shared"), [([1, 4], 1, False), ([2, 2], 2, False), ([2, 2], 1, True)])
def test_what_is_not_a_dilation_stays(b, block, stride, is_shared):
    y = b.conv(b.op("SPACE_TO_BATCH_ND", [b.input([1, 8, 8, 2]), [2, 2], [[0, 0]] * 2]), 3, stride=(stride, stride))
    assert_does_not_fire(
        "fuse_dilation", b.build([b.op("BATCH_TO_SPACE_ND", [y, block, [[0, 0]] * 2]), *[y] * is_shared])
    )
