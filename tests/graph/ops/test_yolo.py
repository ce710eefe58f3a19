"""A YOLO head's detector against a plain decoding, with ONNX Runtime's suppression."""

import numpy as np
import pytest

from nntool.graph import QType, ops
from nntool.graph.parameters import GraphError
from tests.compiling import assert_same
from tests.graph.helpers import run_samples
from tests.graph.ops.examples import one_node, side_by_side
from tests.graph.ops.support import assert_close, check_graph
from tests.graph.ops.test_detection import run_on_host
from tests.importers.onnx.texts import by_onnxruntime, parsed

SUPPRESSION = "(float[1,N,4] b, float[1,C,N] s) => (int64[K,3] y) {y = NonMaxSuppression(b, s, most, iou, least)}"


def decoded(head, has_objectness, conf=0.25, iou=0.45, max_det=100, max_nms=None, agnostic=False, full=1, size=(1, 1)):
    """The four outputs for a head's real values, a row for each anchor."""
    (x, y, w, h), by_class = head[:, :4].T, head[:, 4 + has_objectness :]
    objectness = head[:, 4] if has_objectness else np.float32(full)
    labels, scores = by_class.argmax(axis=1), by_class.max(axis=1) * objectness / np.float32(full * full)
    corners = np.stack([y - h / 2, x - w / 2, y + h / 2, x + w / 2], axis=1)
    order = np.argsort(-scores, kind="stable")
    order = order[((scores > np.float32(conf)) & (objectness > np.float32(conf * full)))[order]][:max_nms]
    ranks = np.zeros((1, by_class.shape[1], len(head)), np.float32)  # which have no ties
    ranks[0, labels[order] * (not agnostic), order] = len(head) - np.arange(len(order))
    model = parsed(SUPPRESSION, most=[len(head)], iou=np.float32([iou]), least=np.float32([0.5]))
    kept = order[np.isin(order, by_onnxruntime(model, [corners[None], ranks])[0][:, 2])][:max_det]
    outputs = [np.zeros(shape, np.float32) for shape in ((1, max_det, 4), (1, max_det), (1, max_det))]
    for output, values in zip(outputs, (corners / np.float32(size * 2), labels, scores), strict=True):
        output[0, : len(kept)] = values[kept]
    return [*outputs, np.float32([len(kept)])]


def detector(conf=0.25, iou=0.45, max_det=100, max_nms=None, agnostic=False, full=1, size=(1, 1), **fields):
    parameters = {"nms_score_threshold": conf, "nms_iou_threshold": iou, "max_detections": max_det}
    parameters |= {"max_bb_before_nms": max_nms, "agnostic_nms": agnostic}
    return ops.YoloDetectorParameters("node", parameters=parameters, full_score=full, image_size=size, **fields)


def random_case(rng, dtype):
    """A graph, two samples, and their outputs. Scores tie with each other and with the threshold."""
    anchors, classes, has_objectness = rng.choice([1, 9, 70, 300]), int(rng.choice([1, 3, 13])), bool(rng.integers(2))
    given = {
        "conf": float(rng.choice([0, 0.25, 0.75, 1], p=[0.2, 0.4, 0.3, 0.1])),
        "iou": float(rng.choice([0.101, 0.451, 1])),
        "max_det": int(rng.integers(1, 40)),
        "max_nms": [None, None, 11][rng.integers(3)],
        "agnostic": bool(rng.integers(2)),
        "full": float(rng.choice([1, 100])),
        "size": (48.0, 80.0),
    }
    shape = 1, int(anchors), 4 + has_objectness + classes
    q = QType() if dtype == "float32" else QType(dtype, given["full"] / 128, np.iinfo(dtype).min + 8)
    head = q.quantize(rng.integers(1, 33, (2, *shape)) * given["full"] / 32)
    node = detector(**given, class_count=classes, has_objectness=has_objectness, first_score=4)
    outputs = [decoded(q.dequantize(sample[0]), has_objectness, **given) for sample in head]
    return (one_node(node, [(shape, q)] * 2)[0], [head, head]), list(map(np.stack, zip(*outputs, strict=True)))


def random_cases(seed, count):
    rng = np.random.default_rng(seed)
    cases, outputs = zip(
        *(random_case(rng, dtype) for dtype in ["float32", "int8", "uint8", "int16"] * count), strict=True
    )
    return *side_by_side(cases), [output for own in outputs for output in own]


def test_numpy_gives_the_plain_decoding():
    G, inputs, expected = random_cases(0, 12)
    assert sum(counts.min() > 3 for counts in expected[3::4]) > 12
    assert_close(run_samples(G, inputs), expected)


def test_compiled_code_gives_the_plain_decoding():
    check_graph(*random_cases(1, 2))


def test_compiled_code_equals_numpy_to_the_bit_on_infinities_and_nan_too():
    G, inputs, _ = random_cases(2, 3)
    rng = np.random.default_rng(0)
    for scores in (values[..., 4:] for values in inputs[1::2] if values.dtype.kind == "f"):
        is_odd = rng.random(scores.shape) < 0.1
        scores[is_odd] = rng.choice([np.nan, np.inf, -np.inf, -1], is_odd.sum())
    assert_same(run_on_host(G, inputs), run_samples(G, inputs))


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"conf": -0.1}, "from 0 to 1"),
        ({"size": (0, 1)}, "the image's sides"),
        ({"first_score": 5}, "has 2 classes from column 5 on"),
    ],
)
def test_refusals(fields, cause):
    with pytest.raises(GraphError, match=cause):
        one_node(detector(class_count=2, **fields), [((1, 5, 6), QType())] * 2)
