"""Every operator is compiled, stored and quantized, and has its traits checked, by way of its class's example."""

import copy

import numpy as np
import pytest

from nntool.graph import QType
from nntool.graph.ops import ClampedParameters
from nntool.graph.ops.base import OperatorParameters
from nntool.graph.passes import optimize
from nntool.quantization.calibration import calibrate, prepare
from nntool.quantization.dequantize import float_twin
from nntool.quantization.error import qsnr
from nntool.quantization.origin import Calibration, Origin
from nntool.quantization.quantizer import quantized
from nntool.quantization.statistics import collect
from nntool.state.document import State, decode_state, encode_state
from tests.graph.helpers import run_samples
from tests.graph.ops.examples import OPERATORS, TYPES, every_example, example_graphs, side_by_side
from tests.graph.ops.support import check_graph

RUNNABLE = {tag: kind for tag, kind in OPERATORS.items() if tag != "opaque"}  # it needs a user's function
# These run in NumPy, but have no kernel for the type.
WITHOUT_KERNEL = {
    "int32": {"global_average_pool"},
    "int64": {f"global_{kind}_pool" for kind in ("average", "sum", "prod", "max", "min")},
}


def having(trait):
    return [tag for tag, kind in RUNNABLE.items() if getattr(kind, trait)]


def float_example(tag):
    return next(example_graphs(OPERATORS[tag], "float32"), None)


def takes_int8(node):
    narrow = copy.copy(node)
    narrow.in_qs, narrow.out_qs = ([QType("int8") if q.is_float else q for q in qs] for qs in (node.in_qs, node.out_qs))
    return not (isinstance(narrow, OperatorParameters) and narrow._check_types())


@pytest.mark.parametrize("tag", OPERATORS)
def test_each_class_has_an_example_that_is_valid_in_some_type(tag):
    assert OPERATORS[tag].example, f"give {OPERATORS[tag].__name__} an example"
    assert every_example(OPERATORS[tag])


@pytest.mark.parametrize("dtype", TYPES)
def test_the_compiled_examples_give_numpys_results(dtype):
    kinds = (kind for tag, kind in RUNNABLE.items() if tag not in WITHOUT_KERNEL.get(dtype, ()))
    G, inputs = side_by_side(case for kind in kinds for case in example_graphs(kind, dtype))
    expected = run_samples(G, inputs, {})
    optimize(G)
    check_graph(G, inputs, expected, TYPES.index(dtype), keep_state=True)


@pytest.mark.parametrize("tag", OPERATORS)
def test_an_example_comes_back_from_a_state_as_it_was(tag):
    for G, inputs in every_example(OPERATORS[tag]):
        restored = decode_state(encode_state(State(G))).graph
        assert type(restored["node"]) is type(G["node"])
        assert (restored["node"].attributes(), restored["node"].out_qs) == (G["node"].attributes(), G["node"].out_qs)
        if tag in RUNNABLE:
            np.testing.assert_equal(run_samples(restored, inputs, {}), run_samples(G, inputs, {}))


@pytest.mark.parametrize("bits", [8, 16])
@pytest.mark.parametrize("tag", [tag for tag in RUNNABLE if float_example(tag)])
def test_a_quantized_example_and_its_float_twin_follow_the_float_one(tag, bits):
    """Without its `keeps_type` or its `fixed_outputs`, an operator is far off here, or stays float."""
    F, inputs = float_example(tag)
    expected = run_samples(F, inputs, {})
    prepare(F)
    start = Origin(F, Calibration(), {"bits": bits, "clip_type": "minmax", "compensate_rounding": False})
    G = quantized(calibrate(start, collect(F, zip(*inputs, strict=True), {}, keep_state=True)))
    if bits == 8 and "node" in F:  # a conversion from float to float is gone
        has_integers = takes_int8(F["node"]) or tag == "spectrogram"  # whose samples always have 16 bits
        assert G["node"].in_qs[-1].is_float != (F["node"].is_quantizable and has_integers)
    for graph in (G, float_twin(G)):
        assert qsnr(expected[0], run_samples(graph, inputs, {})[0]) > 20


@pytest.mark.parametrize("tag", having("selects_values"))
def test_an_operator_that_selects_values_makes_no_new_ones(tag):
    G, inputs = float_example(tag)
    node = G["node"]
    bounds = node.output_range() if isinstance(node, ClampedParameters) else [0]  # which padding has
    assert np.isin(run_samples(G, inputs)[0], np.concatenate([*map(np.ravel, inputs), bounds])).all()


@pytest.mark.parametrize("tag", having("passes_gains"))
def test_a_gain_on_each_channel_passes_through(tag):
    (G, (values,)), gains = float_example(tag), np.float32([1, 2, 4, 8])
    np.testing.assert_array_equal(run_samples(G, [values * gains])[0], run_samples(G, [values])[0] * gains)


@pytest.mark.parametrize("tag", having("is_channelwise"))
def test_channels_that_are_kept_apart_can_change_places(tag):
    G, inputs = every_example(OPERATORS[tag])[0]
    assert G["node"].keeps_last_axis
    mirrored = run_samples(G, [values[..., ::-1] for values in inputs])[0]
    np.testing.assert_array_equal(mirrored[..., ::-1], run_samples(G, inputs)[0])


@pytest.mark.parametrize("tag", [tag for tag in RUNNABLE if isinstance(OPERATORS[tag].input_span, tuple)])
def test_an_8_bit_output_is_level_beyond_the_input_span(tag):
    node = float_example(tag)[0]["node"]
    output_q = node.fixed_output(8) or QType("int8", 2**-7)
    for end in filter(np.isfinite, node.input_span):
        at_end, beyond = output_q.quantize(node.execute([np.float32([end, 10 * end])])[0])
        assert at_end == beyond
