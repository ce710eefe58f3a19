"""A short form that the compiler accepts equals the reference on every accumulator, tried one by one."""

import numpy as np
import pytest

from nntool.graph.fixed_point import wrap_int32
from nntool.graph.ops import Conv2DParameters
from nntool.kernels.shared.microkernels import PORTABLE_FORMS, XPULP_FORMS, XPULP_WORD_FORMS
from nntool.quantization.ramp import requantize_by_ramp
from nntool.quantization.requantization import requantize
from tests.compiling import graph_of
from tests.models.builder import ModelBuilder, constant


def requantized(weights, bias, scale, zero_point=0, activation="NONE", forms=XPULP_FORMS):
    """A one-channel layer, and the form that it gets."""
    b = ModelBuilder()
    x = b.input([1, 1, 1, len(weights)], scale=1.0)
    operands = [x, constant(np.reshape(weights, (1, 1, 1, -1)), "int8", scale), constant([bias], "int32", scale)]
    (node,) = graph_of(b.build([b.op("CONV_2D", operands, zero_point=zero_point, activation=activation)])).nodes(
        Conv2DParameters
    )
    return node, requantize(node, operands[1].value, np.array([bias]), forms)


def as_the_kernel_does(requantization, products):
    k = {name: int(requantization.constants[name][0]) for name in requantization.constants.dtype.names}
    if requantization.form == "ramp":
        fine = wrap_int32(products * k["fine_slope"] + k["fine_intercept"]) >> 14
        return np.clip(wrap_int32(products * k["slope"] + fine + k["intercept"]) >> k["intercept"] % 32, -128, 127)
    sums = wrap_int32(products + requantization.bias[0])
    if requantization.form in ("line", "bent"):
        x = np.clip(sums, 0, k["span"])
        height = (x * k["slope"] + (wrap_int32(x * k["fine_slope"]) >> 13)) % 2**32
        if requantization.form == "bent":
            height += (height > k["bend"]) << k["bend"] % 32
        return wrap_int32(height + k["intercept"]) >> 24
    if requantization.form in ("centered", "centered_bent"):
        x = np.clip(sums, -k["span"] - 1, k["span"])
        height = x * k["slope"] + (wrap_int32(x * k["fine_slope"] + k["intercept"]) >> k["intercept"] % 32)
        return wrap_int32(height + (x > k.get("bends_after", 0)) * k.get("rise", 0)) >> 24
    high = wrap_int32(4 * sums) * k["multiplier"] >> 32
    scaled = wrap_int32(high + (high >> 31 | 1) + (1 << k["shift"] - 1)) >> k["shift"]
    return np.clip(scaled + k["zero_point"], k["low"], k["high"])


def test_short_forms_on_every_accumulator():
    rng, forms = np.random.default_rng(0), []
    for trial in range(150):
        weights = rng.integers(-127, 128, rng.integers(1, 30))
        scale = 2 ** rng.uniform(-14, -1) if rng.random() < 0.8 else 2.0 ** rng.integers(-24, 1)
        bias = int(np.clip(rng.normal(0, 60 / scale), -(2**28), 2**28))
        zero_point, activation = rng.choice([-128, 0, 37]), rng.choice(["NONE", "RELU", "RELU6"])
        offered = (PORTABLE_FORMS, XPULP_FORMS)[trial % 2 == 0]
        node, requantization = requantized(weights, bias, scale, int(zero_point), str(activation), offered)
        forms.append(requantization.form)
        if requantization.form != "full":
            ends = np.stack([-128 * weights, 127 * weights])
            products = np.arange(ends.min(axis=0).sum(), ends.max(axis=0).sum() + 1)
            expected = np.clip(node.rescale(products + bias) + zero_point, *node.output_range())
            np.testing.assert_array_equal(as_the_kernel_does(requantization, products), expected)
            centered = requantize(node, weights[np.newaxis], np.array([bias]), XPULP_WORD_FORMS)
            if centered.form != requantization.form:
                forms.append(centered.form)
                assert np.array_equal(as_the_kernel_does(centered, products), expected)
            if ramp := requantize_by_ramp(node, weights[np.newaxis], np.array([bias])):
                forms.append(ramp.form)
                assert np.array_equal(as_the_kernel_does(ramp, products), expected)
    assert forms.count("line") > 60
    assert forms.count("ramp") > 30
    assert forms.count("centered") > 30
    assert forms.count("bent") + forms.count("high") > 15
    assert min(forms.count(form) for form in ("bent", "high", "centered_bent")) > 5


@pytest.mark.parametrize(
    ("weights", "bias", "scale", "activation", "form"),
    [
        ([100] * 9, 0, 0.00123, "RELU", "line"),
        ([100] * 9, 0, 0.00123, "NONE", "bent"),  # ties round the other way below zero
        ([0] * 9, 2**30, 2.0**-36, "NONE", "line"),  # constant, whatever its numbers
        ([100] * 9, 2**31 - 1, 2.0**-26, "NONE", "full"),  # the sum may wrap
        ([100] * 9, 0, 3.7, "NONE", "full"),  # a left shift
    ],
)
def test_the_form_follows_from_the_range(weights, bias, scale, activation, form):
    assert requantized(weights, bias, scale, activation=activation)[1].form == form


def test_a_centered_line_takes_a_few_wide_steps_far_from_its_origin():
    node, found = requantized([127] * 4, 40_000, 1 / 30_011, -128, "RELU", XPULP_WORD_FORMS)
    products = np.arange(-128 * 508, 127 * 508 + 1)
    expected = np.clip(node.rescale(products + 40_000) - 128, -128, 127)
    assert (found.form, np.ptp(expected)) == ("centered", 3)
    np.testing.assert_array_equal(as_the_kernel_does(found, products), expected)
