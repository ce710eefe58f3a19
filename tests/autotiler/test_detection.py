"""The SSD detector as AutoTiler calls, run with the kernels' arithmetic."""

import warnings

import numpy as np
import pytest

from nntool.errors import NNToolError
from nntool.generators.autotiler.conversion import model_of
from nntool.generators.autotiler.cost import output_qsnrs
from nntool.generators.autotiler.simulation import simulate
from nntool.graph import Dim, NNGraph, QType
from nntool.graph.ops.detection import SSDDetectorParameters
from nntool.graph.qtype import ascending_values
from tests.operators.test_detection import OPTIONS

ANCHORS = 30
OFFSETS, PROBABILITIES, LOGITS = QType(np.int8, 0.04, 9), QType(np.int8, 2**-8, -128), QType(np.int8, 0.05, 20)


def logistic(x):
    return 1 / (1 + np.exp(-x))


def detector(function=None, columns=5, width=4, sides=(0.1, 0.4), **parameters):
    """A graph, its inputs, and the node's own outputs. Candidates' scores lie well apart, so their order is certain."""
    rng, G, score_q = np.random.default_rng(2), NNGraph(), LOGITS if function else PROBABILITIES
    anchors = np.hstack([rng.uniform(0.2, 0.8, (ANCHORS, 2)), rng.uniform(*sides, (ANCHORS, 2))]).astype(np.float32)
    offsets, scores = rng.normal(0, 1, (1, ANCHORS, width)), np.full((1, ANCHORS, columns), 0.05)
    scores[0, :16, 0] = 0.95
    scores[0, rng.permutation(ANCHORS)[:16], rng.integers(1, 3, 16)] = np.linspace(0.35, 0.95, 16)
    scores = np.log(scores / (1 - scores)) if function else scores
    table = function and tuple(function(score_q.dequantize(ascending_values(score_q))).tolist())
    options = OPTIONS | {"use_regular_nms": True, "max_detections": 16} | parameters
    node = SSDDetectorParameters("detector", parameters=options, score_table=table)
    for index, (real, qtype) in enumerate([(offsets, OFFSETS), (scores, score_q)]):
        G.connect((G.add_input(Dim.unnamed(real.shape), qtype=qtype), 0), node, index)
    G.connect((G.add_constant(name="anchors", value=anchors), 0), node, 2)
    for index in range(3):
        G.connect((node, index), G.add_output())
    G.add_dimensions()
    stored = OFFSETS.quantize(offsets), score_q.quantize(scores)
    inputs = {"input_1": OFFSETS.dequantize(stored[0]), "input_2": score_q.dequantize(stored[1])}
    return G, inputs, node.execute([*stored, anchors])


@pytest.mark.parametrize("function", [None, logistic])
@pytest.mark.parametrize("sides", [(0.1, 0.4), (0.5, 0.9)], ids=["small", "large"])
def test_the_same_boxes_survive(function, sides):
    G, inputs, (boxes, classes, scores, count) = detector(function, sides=sides, nms_iou_threshold=0.28)
    for near in (0.26, 0.30):  # no overlap is so near the threshold that Q7 and int8 anchors decide it
        assert np.array_equal(detector(function, sides=sides, nms_iou_threshold=near)[2][0], boxes)
    results = simulate(model_of(G, {}), inputs)
    assert 2 < count < 16
    assert np.array_equal(results["output_2"], classes)
    assert results["output_3"] == pytest.approx(scores, abs=2 / 128)
    assert results["output_1"] == pytest.approx(boxes, abs=2 / 127)  # two steps of the int8 anchors


def test_the_call_and_its_types():
    model = model_of(detector(logistic, max_bb_before_nms=40)[0], {})
    sigmoid, call, _ = model.calls
    assert (sigmoid.generator, sigmoid.arguments) == ("CNN_Act_SQ8", [1, 5, ANCHORS, "KOP_SIGMOID"])
    assert call.arguments == [ANCHORS, 5, 16, 40, "0.300", "0.400"]
    assert [(each.direction, each.tensor.size) for each in call.bindings] == [
        *(("IN", ANCHORS * width) for width in (4, 5, 4)),
        *(("OUT", size) for size in (64, 16, 16)),
        *[("IN", 8)] * 2,
    ]
    types = [model.edges[f"output_{number}"].qtype for number in (1, 2, 3)]
    assert types == [QType(np.int16, 2**-14), QType(np.int8, 1, 1), QType(np.int8, 2**-7)]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"width": 6}, "keypoints"),
        ({"columns": 4}, "without a background class"),
        ({"columns": 129, "num_classes": 128}, "more than 127 classes"),
        ({"max_bb_before_nms": 40_000}, "more than 32,000"),
        ({"sides": (20, 90)}, "anchors that reach 2"),
        ({"function": np.tanh}, "other than LOGISTIC"),
    ],
)
def test_what_the_generator_lacks_is_refused(options, cause):
    with pytest.raises(NNToolError, match=f"detector .*{cause}.*default back end"):
        model_of(detector(**options)[0], {})


def test_a_threshold_that_too_many_pass_is_warned_of():
    with pytest.warns(UserWarning, match=r"threshold of 0, .*\(40\) of the 120 scores.*ssd_setter"):
        model_of(detector(nms_score_threshold=0, max_bb_before_nms=40)[0], {})
    with warnings.catch_warnings(action="error"):
        model_of(detector(nms_score_threshold=0, max_bb_before_nms=120)[0], {})
        model_of(detector(max_bb_before_nms=40)[0], {})


def test_the_cost_is_measured_before_rows_are_sorted():
    G, inputs, _ = detector(logistic)
    sample = [node.out_qs[0].quantize(inputs[node.name]) for node in G.input_nodes()]
    qsnrs = output_qsnrs(G, model_of(G, {}), [sample])
    assert list(qsnrs) == ["offsets of detector", "scores of detector"]
    assert all(30 < each < 60 for each in qsnrs.values())
