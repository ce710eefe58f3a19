"""Integer networks as NEMO, QuantLab, Deeploy and Brevitas write them, against onnxruntime or their definitions."""

import numpy as np
import onnx
import pytest

from nntool.api import NNGraph
from nntool.errors import NNToolError
from nntool.graph import ops
from nntool.graph.execution import run_graph
from nntool.shell.main import main
from tests.importers.onnx.texts import by_onnxruntime, imported, parsed, saved

IMAGE = (1, 4, 6, 6)
QONNX = "qonnx.custom_op.general"


def whole(low, high, *shape):
    return np.random.default_rng([high, *shape]).integers(low, high + 1, shape).astype(np.float32)


PIXELS = whole(0, 255, 5, *IMAGE)
PIXELS[0], PIXELS[1] = 0, 255
WEIGHTS = whole(-20, 20, 4, 4, 3, 3)
WEIGHTS[:, 0, 0, 0] = -128, 127, -128, 127
# Products stay below 2^24, so that onnxruntime's are exact.
CONSTANTS = {"w": WEIGHTS, "v": whole(-9, 9, 4, 4, 3, 3), "d": whole(-64, 63, 4, 1, 3, 3), "m": whole(-9, 9, 144, 3)}
CONSTANTS |= {"k": whole(20, 60, 4, 1, 1), "l": whole(-99999, 999999, 4, 1, 1), "bias": whole(-999, 999, 3)}
CONSTANTS |= {"signs": np.float32([-30, 41, 0, -7]).reshape(4, 1, 1), "odd": np.int64(2**16 - 1), "five": np.int64(5)}
CONSTANTS |= {f"n{number}": np.float32(number) for number in (4, 21, 32, 43, 256, 16384)}


def nemo(result, sums, factors="k"):
    return f"""{result}1 = Mul({factors}, {sums}) {result}2 = Add({result}1, l) {result}3 = Cast<to=7>({result}2)
        {result}4 = Mul({result}3, five) {result}5 = Div({result}4, odd) {result}6 = Cast<to=1>({result}5)
        {result} = Clip<min=0.0, max=255.0>({result}6)"""


def floored(result, value, divisor, low=0.0, high=255.0):
    return f"""{result}1 = Div({value}, {divisor}) {result}2 = Floor({result}1)
        {result} = Clip<min={low}, max={high}>({result}2)"""


STEM = f"s = Conv<pads=[1,1,1,1]>(x, v) {nemo('a', 's')} t = Conv<group=4, pads=[1,1,1,1]>(a, d) {nemo('b', 't')}"
# Each is an output of one network.
HEADS = {
    "pooled": "pooled = MaxPool<kernel_shape=[2,2]>(b)",
    "falling": f"f = Conv(x, w) {nemo('falling', 'f', 'signs')}",
    "nibbles": f"g = Conv(a, v) g1 = Mul(g, k) {floored('nibbles', 'g1', 'n16384', -8.0, 7.0)}",
    "unclipped_sum": f"h = Add(a, b) h1 = Conv<pads=[1,1,1,1]>(h, v) {floored('unclipped_sum', 'h1', 'n43')}",
    "weighted_sum": """i = Mul(a, n32) i1 = Mul(b, n21) i2 = Add(i, i1) i3 = Div(i2, n32) i4 = Floor(i3)
        i5 = Flatten(i4) weighted_sum = Gemm(i5, m, bias)""",
    "difference": f"j = Sub(a, x) {floored('difference', 'j', 'n4', -40.0, 50.0)}",
    "mean": f"e = AveragePool<kernel_shape=[2,2]>(a) e1 = Mul(e, n43) {floored('mean', 'e1', 'n32')}",
    "dense": f"o = Flatten(x) o1 = Gemm(o, m, bias) {floored('dense', 'o1', 'n256', -128.0, 127.0)}",
    "joined": f"p = Add(a, l) {floored('q', 'p', 'n16384')} joined = Concat<axis=1>(q, b)",
}


def model_of(body, outputs, opset=10, **constants):
    results = ", ".join(f"float[] {name}" for name in outputs)
    model = parsed(f"(float[1,4,6,6] x) => ({results}) {{ {body} }}", opset, **constants)
    model.opset_import.append(onnx.helper.make_opsetid(QONNX, 1))
    return model


def chains():
    return model_of(" ".join([STEM, *HEADS.values()]), HEADS, **CONSTANTS)


def float_filters(G):
    return [node.name for node in G.nodes(ops.FilterParameters) if node.is_float]


def exact(folder, model, samples=PIXELS):
    G = NNGraph.load_graph(saved(folder, model))
    G.quantize(G.collect_statistics([sample] for sample in samples))
    return G


def assert_gives(G, expected, on="python", samples=PIXELS, **options):
    for actual, wanted in zip(G.run([samples], on=on, **options).outputs, zip(*expected, strict=True), strict=True):
        np.testing.assert_array_equal(actual.ravel(), np.ravel(wanted))


@pytest.fixture(scope="module")
def network(tmp_path_factory):
    model = chains()
    return exact(tmp_path_factory.mktemp("chains"), model), [by_onnxruntime(model, [x]) for x in PIXELS]


def test_chains_are_right_in_float(network, tmp_path):
    assert_gives(NNGraph.load_graph(saved(tmp_path, chains())), network[1])


@pytest.mark.parametrize("on", ["python", "host", "rvv"])  # the last divides, where the others fit a line
def test_whole_samples_put_chains_on_integer_layers(network, on):
    G, expected = network
    assert not float_filters(G)
    assert all(len(np.unique(np.concatenate(head, None))) > 8 for head in zip(*expected, strict=True))
    assert_gives(G, expected, on)


def test_a_state_stays_exact_when_it_is_calibrated_again(network, tmp_path):
    network[0].write_graph_state(tmp_path / "state.json")
    G = NNGraph.load_graph(tmp_path / "state.json")
    G.quantize(G.collect_statistics([x] for x in PIXELS))
    assert_gives(G, network[1])


def test_qerror_advises_no_command_that_has_no_effect(network):
    table = network[0].qerror([PIXELS]).show()
    assert table.count("own rounding and clipping") == 3
    assert "`" not in table


def test_export_refuses_the_rounding(network, tmp_path):
    with pytest.raises(NNToolError, match="cannot round as an integer network"):
        network[0].export(tmp_path / "model.tflite")


@pytest.mark.parametrize(("samples", "cause"), [(PIXELS / 255, "fractions from 0 to 1"), (PIXELS * 2, "0 to 510")])
def test_samples_that_are_not_bytes_are_refused(tmp_path, samples, cause):
    with pytest.raises(NNToolError, match=f"is an integer network.*{cause}"):
        exact(tmp_path, model_of(STEM, ["b"], **CONSTANTS), samples)


@pytest.mark.parametrize(("io", "shift"), [("uint8", 0), ("int8", -128)])
def test_io_says_which_bytes_come_in(tmp_path, io, shift):
    model, x = model_of(STEM, ["b"], **CONSTANTS), PIXELS[2] + shift
    np.save(tmp_path / "x.npy", x.astype(io))
    files = ["--input", tmp_path / "x.npy", "--output", tmp_path / "y.npz"]
    assert not main(["run", *map(str, [saved(tmp_path, model), *files]), "--on", "python", "--io", io])
    stored = np.load(tmp_path / "y.npz")["output_1"]
    assert stored.dtype == io
    np.testing.assert_array_equal(stored.ravel().astype(int) - shift, by_onnxruntime(model, [x])[0].ravel())


def sums_of(x, weights):
    return by_onnxruntime(model_of("y = Conv(x, w)", ["y"], w=weights), [x])[0].astype(np.float64)


def test_quantlab_and_deeploy_round_as_their_kernels_do_past_float32s_precision(tmp_path):
    body = """s = Conv<weight_bits=8, bias_bits=32>(x, w)
        a = RequantShift<div=float {4194304}, n_levels_out=float[1] {256}, signed=float[1] {1}>(s, k, l)
        b = PACTOps.RequantShift<div=8388608, n_levels=16, signed=0>(s, k, l)
        y = Add<in1_rq=1, in1_mul=245015, in1_add=262144, in1_shift=19, in1_n_levels=256, in2_rq=0,
            out_rq=1, out_mul=3, out_add=1, out_shift=1, out_n_levels=64, add_bits=8>(a, b)"""
    factors, offsets = whole(9000, 20000, 4, 1, 1), whole(-(2**24), 2**24, 4, 1, 1)
    model, expected = model_of(body, "aby", w=WEIGHTS, k=factors, l=offsets), []
    for x in PIXELS:
        heights = sums_of(x, WEIGHTS) * factors + offsets
        a, b = np.clip((heights + 2**21) // 2**22, -128, 127), np.clip((heights + 2**22) // 2**23, 0, 15)
        expected.append([a, b, np.clip(((np.clip((a * 245015 + 2**18) // 2**19, 0, 255) + b) * 3 + 1) // 2, 0, 63)])
    assert_gives(NNGraph.load_graph(saved(tmp_path, model)), expected)
    G = exact(tmp_path, model)
    assert not float_filters(G)
    assert_gives(G, expected)


def test_deeploys_hardswish_and_its_numbers_for_each_channel_of_a_sequence(tmp_path):
    body = """r = Reshape(x, shape) h = iHardswish<three=-30, six=60, one_over_six=5>(r)
        y = RequantShift<div=8192, n_levels=256, signed=0>(h, k, l)"""
    model = model_of(body, "y", shape=np.int64([1, 4, 36]), k=CONSTANTS["k"], l=CONSTANTS["l"])
    heights = PIXELS.astype(float) * np.clip(PIXELS - 30, 0, 60) * 5 * CONSTANTS["k"] + CONSTANTS["l"]
    assert_gives(NNGraph.load_graph(saved(tmp_path, model)), np.clip((heights + 4096) // 8192, 0, 255)[:, np.newaxis])


def quant(x, scale, zero_point, low, high, rounder=np.rint):
    return (np.clip(rounder(x / scale + zero_point), low, high) - zero_point) * scale


@pytest.mark.parametrize("step", [2.0**-3, 0.1371])
def test_qonnx_is_exact_on_integer_layers_ties_included(tmp_path, step):
    body = f"""a = {QONNX}.Quant<narrow=0, signed=1>(x, fine, zero, eight)
        q = {QONNX}.IntQuant<narrow=1, signed=1>(w, scales, zero, four) s = Conv(a, q) r = Relu(s)
        even = {QONNX}.Quant<narrow=0, signed=0, rounding_mode="ROUND">(r, step, zero, eight)
        shifted = {QONNX}.Quant<narrow=1, signed=0>(s, step, three, four)
        up = {QONNX}.Quant<narrow=0, signed=1, rounding_mode="CEIL">(s, step, zero, eight)
        signs = {QONNX}.BipolarQuant(s, step) cut = {QONNX}.Trunc(even, step, zero, eight, four)
        both = Add(even, up) double = Add(step, step) half = {QONNX}.Quant<narrow=0>(both, double, zero, eight)"""
    scales, weights = np.float32([1, 2, 4, 2]).reshape(4, 1, 1, 1) / 16, whole(-40, 40, 4, 4, 3, 3) / 64
    numbers = {"zero": 0, "three": 3, "four": 4, "eight": 8, "fine": 0.125, "step": step}
    numbers = {name: np.float32(number) for name, number in numbers.items()}
    model = model_of(
        body, ["even", "shifted", "up", "signs", "cut", "s", "half"], 13, w=weights, scales=scales, **numbers
    )
    samples, step, expected = whole(-300, 300, 5, *IMAGE) / 16, numbers["step"], []
    for x in samples:
        s = sums_of(quant(x, np.float32(0.125), 0, -128, 127), quant(weights, scales, 0, -7, 7))
        even, shifted, up = quant(s, step, 0, 0, 255), quant(s, step, 3, 0, 14), quant(s, step, 0, -128, 127, np.ceil)
        signs, half = np.where(s >= 0, step, -step), quant(even + up, 2 * step, 0, -128, 127)
        expected.append(np.float32([even, shifted, up, signs, even / step // 16 * step, s, half]))
    G = NNGraph.load_graph(saved(tmp_path, model))
    assert not float_filters(G)
    assert not G.nodes(ops.RoundOpParameters)
    assert_gives(G, expected, samples=samples)


def test_a_mostly_float_network_with_exact_layers_can_be_calibrated(tmp_path):
    body = f"""s = Conv<pads=[1,1,1,1]>(x, w) a = {QONNX}.Quant(s, step, zero, eight)
        q = {QONNX}.Quant(d, step, zero, eight) t = Conv<group=4>(a, q) b = {QONNX}.Quant(t, step, zero, eight)
        y = Conv<group=4>(b, q)"""
    numbers = {"step": np.float32(0.02), "zero": np.float32(0), "eight": np.float32(8)}
    model, samples = model_of(body, "y", 13, w=WEIGHTS / 99, d=CONSTANTS["d"] / 99, **numbers), PIXELS / 255
    (expected,) = NNGraph.load_graph(saved(tmp_path, model)).run([samples], on="python").outputs
    G = exact(tmp_path, model, samples)
    assert not float_filters(G)
    np.testing.assert_allclose(G.run([samples], on="python").outputs[0], expected, atol=np.ptp(expected) / 30)


def with_two_bits(folder, second_weights):
    """Most of its products are in the first layer, whose input nothing rounds."""
    body = f"""s = Conv<pads=[1,1,1,1]>(x, w) a = {QONNX}.Quant<narrow=0>(s, step, zero, two)
        q = {QONNX}.Quant(d, fine, zero, eight) y = Conv<group=4>(a, {second_weights})"""
    numbers = {name: np.float32(n) for name, n in {"step": 0.7, "fine": 0.01, "zero": 0, "two": 2, "eight": 8}.items()}
    model, samples = model_of(body, "y", 13, w=WEIGHTS / 99, d=CONSTANTS["d"] / 99, **numbers), PIXELS / 255 - 0.5
    (expected,) = NNGraph.load_graph(saved(folder, model)).run([samples], on="python").outputs
    return exact(folder, model, samples).run([samples], on="python").outputs[0], expected


def test_calibrating_keeps_exact_layers_with_activations_of_few_bits(tmp_path):
    with pytest.warns(UserWarning, match="leaves Conv_0 in float"):
        np.testing.assert_array_equal(*with_two_bits(tmp_path, "q"))


@pytest.mark.filterwarnings("ignore:nntool keeps")
def test_calibrating_float_layers_keeps_the_rounding_between_them(tmp_path):
    actual, expected = with_two_bits(tmp_path, "d")
    assert np.median(np.abs(actual - expected)) < np.ptp(expected) / 100


def test_a_scale_before_a_floor_is_not_folded_into_the_weights():
    """41 * (1 / 41) is below 1 in float32, where 41 / 41 is not."""
    body, divisor = "s = Conv(x, w) q = Div(s, n) y = Floor(q)", np.float32(41)
    model = model_of(body, ["y"], w=np.eye(4, dtype=np.float32).reshape(4, 4, 1, 1), n=divisor)
    np.testing.assert_array_equal(run_graph(imported(model), [np.full(IMAGE, divisor)])[0], np.ones(IMAGE))
