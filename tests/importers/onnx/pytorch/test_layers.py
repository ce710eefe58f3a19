"""Convolutions, pools and resizes give onnxruntime's values."""

import numpy as np
import pytest

from nntool.errors import NNToolError
from tests.importers.onnx.pytorch.nets import Net, operators
from tests.importers.onnx.pytorch.random_windows import KINDS, pool, transposed_convolution


@pytest.mark.parametrize("kind", KINDS)
def test_random_geometry(tmp_path, kind):
    net = Net()
    net.checked(tmp_path, *(kind(net, net.rng) for _ in range(25)))


def test_geometry_that_tflite_lacks_is_exact_on_the_chip(tmp_path):
    net = Net(seed=1)
    doubled = net.ConvTranspose(
        net.input(1, 4, 5, 5), net.weights(4, 4, 3, 3), strides=[2, 2], pads=[1] * 4, output_padding=[1, 1]
    )
    dilated = net.AveragePool(net.input(1, 4, 7, 7), kernel_shape=[3, 2], dilations=[2, 3], pads=[2, 1, 0, 1])
    G = net.load(tmp_path, doubled, dilated, pool(net, net.rng), transposed_convolution(net, net.rng))
    samples = net.samples(2)
    G.quantize(G.collect_statistics(list(map(list, zip(*samples, strict=True)))))
    on_chip, reference = (G.run(samples, on=on).outputs for on in ("gap8", "python"))
    for mine, exact, real in zip(on_chip, reference, net.expected(samples), strict=True):
        np.testing.assert_array_equal(mine, exact)
        assert np.abs(mine - real).max() < 0.03 * np.abs(real).max()


@pytest.mark.parametrize(
    ("mode", "coordinates", "operator"),
    [
        ("nearest", "asymmetric", "resize_nearest"),
        ("linear", "half_pixel", "resize_bilinear"),
        ("linear", "pytorch_half_pixel", "resize_bilinear"),
        ("linear", "align_corners", "resize_bilinear"),
    ],
)
@pytest.mark.parametrize("sizes", [[10, 21], [3, 4], [12]])
def test_pytorchs_resizes_are_one_node(tmp_path, mode, coordinates, operator, sizes):
    net = Net()
    attributes = {"mode": mode, "coordinate_transformation_mode": coordinates, "nearest_mode": "floor"}
    resized = net.Resize(net.input(1, 1, *[5, 7][: len(sizes)]), "", "", [1, 1, *sizes], **attributes)
    assert operators(net.checked(tmp_path, resized)) == [operator]


def test_a_scale_that_is_not_the_ratio_of_sizes_is_kept(tmp_path):
    net = Net()
    net.checked(tmp_path, net.Resize(net.input(1, 2, 5, 7), "", np.float32([1, 1, 1.5, 0.6]), mode="linear"))


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (lambda net: net.Conv(net.input(1, 2, 4, 4, 4, 4), net.weights(2, 2, 3, 3, 3, 3)), "only 1D to 3D .* 4D"),
        (lambda net: net.Conv(net.input(1, 2, 4, 4), net.weights(2, 3, 3, 3)), "do not fit 2 channels"),
        (lambda net: net.Conv(net.input(1, 2, 4, 4), net.weights(2, 2, 3, 3), strides=[0, 1]), "must be 1 to"),
        (lambda net: net.MaxPool(net.input(1, 2, 4), kernel_shape=[2], pads=[2, 0]), "would miss the input"),
        (lambda net: net.Resize(net.input(1, 1, 4), "", np.float32([1, 1, 1e9])), "past the limit"),
        (
            lambda net: net.BatchNormalization(net.input(2, 3), *[np.ones(3, np.float32)] * 4, training_mode=1),
            r"model\.eval\(\)",
        ),
    ],
)
def test_refusals_name_the_node_and_the_cause(tmp_path, build, cause):
    net = Net()
    name = build(net)
    with pytest.raises(NNToolError, match=cause) as refusal:
        net.load(tmp_path, name).compile(tmp_path / "project")
    assert name in str(refusal.value)
