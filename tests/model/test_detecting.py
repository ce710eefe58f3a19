"""`--detect` on small models whose heads are written as the exporters write them."""

import numpy as np
import pytest

from nntool.api import NNGraph, NNToolError
from nntool.graph import ops
from nntool.shell.interpreter import NNToolShell
from nntool.shell.main import main
from tests.compiling import assert_same
from tests.graph.ops.support import assert_close
from tests.graph.ops.test_detection import one_detector
from tests.graph.ops.test_yolo import decoded
from tests.importers.onnx.texts import by_onnxruntime, parsed, saved
from tests.models import litert

SIZE, STRIDES, CLASSES, BINS = (32, 48), (8, 16), 3, 16
IMAGES = np.random.default_rng(0).integers(0, 256, (3, 1, 3, *SIZE)).astype(np.float32) / 255
QUICKLY = {"clip_type": "minmax", "compensate_rounding": False, "bias_correction": False, "equalize": False}
IOU = {"yolov5": 0.45, "yolov8": 0.7}


def cells(stride):
    """The column and row of each cell."""
    return np.stack(np.mgrid[: SIZE[0] // stride, : SIZE[1] // stride][::-1], axis=-1).astype(np.float32)


def features(channels):
    """The layers that give each stride's logits, and their weights."""
    rng = np.random.default_rng(1)
    weights = {f"w{s}": rng.normal(0, 2.5 / s, (channels, 3, s, s)).astype(np.float32) for s in STRIDES}
    text = "".join(f"f{s} = Conv<strides=[{s},{s}]>(x, w{s}) " for s in STRIDES)
    return text, {name: w - w.mean(axis=(1, 2, 3), keepdims=True) for name, w in weights.items()}


def model_of(text, constants, outputs="float[A,B,C] y"):
    return parsed(f"(float[1,3,{SIZE[0]},{SIZE[1]}] x) => ({outputs}) {{{text}}}", **constants)


def yolov5(unit=(1, 1), full=1, outputs="float[A,B,C] y"):
    text, constants = features(3 * (5 + CLASSES))
    constants |= {"sizes": [2, 2, 1 + CLASSES], "two": np.float32(2), "rows": [1, -1, 5 + CLASSES]}
    for s in STRIDES:
        text += f"""r{s} = Reshape(f{s}, shape{s}) t{s} = Transpose<perm=[0,1,3,4,2]>(r{s}) p{s} = Sigmoid(t{s})
            a{s}, b{s}, c{s} = Split<axis=4>(p{s}, sizes) d{s} = Mul(a{s}, two) e{s} = Add(d{s}, grid{s})
            xy{s} = Mul(e{s}, stride{s}) g{s} = Mul(b{s}, b{s}) wh{s} = Mul(g{s}, anchors{s}) q{s} = Mul(c{s}, full)
            j{s} = Concat<axis=4>(xy{s}, wh{s}, q{s}) y{s} = Reshape(j{s}, rows) """
        stride = np.float32(s) / np.float32(unit[::-1])
        constants |= {f"shape{s}": [1, 3, 5 + CLASSES, *cells(s).shape[:2]], f"grid{s}": cells(s) - 0.5}
        constants |= {f"stride{s}": stride, f"anchors{s}": np.float32([4, 6, 8]).reshape(3, 1, 1, 1) * stride}
    return model_of(f"{text} y = Concat<axis=1>(y8, y16)", constants | {"full": np.float32(full)}, outputs)


def yolov8(unit=(1, 1), ending="y = Concat<axis=1>(boxes, scores)"):
    text, constants = features(4 * BINS + CLASSES)
    text += """r8 = Reshape(f8, flat) r16 = Reshape(f16, flat) all = Concat<axis=2>(r8, r16)
        bins, logits = Split<axis=1>(all, sizes) sides = Reshape(bins, by_side) t = Transpose<perm=[0,2,1,3]>(sides)
        p = Softmax<axis=1>(t) mean = Conv(p, steps) distances = Reshape(mean, four)
        before, after = Split<axis=1, num_outputs=2>(distances) low = Sub(points, before) high = Add(points, after)
        sum = Add(low, high) xy = Mul(sum, half) wh = Sub(high, low) box = Concat<axis=1>(xy, wh)
        boxes = Mul(box, strides) scores = Sigmoid(logits) """
    points = np.concatenate([cells(s).reshape(-1, 2) + 0.5 for s in STRIDES]).T[None]
    strides = np.concatenate([np.full(cells(s).size // 2, s) for s in STRIDES]) / np.reshape(unit[::-1] * 2, (4, 1))
    constants |= {"flat": [1, 4 * BINS + CLASSES, -1], "sizes": [4 * BINS, CLASSES], "by_side": [1, 4, BINS, -1]}
    constants |= {"steps": np.arange(BINS, dtype=np.float32).reshape(1, BINS, 1, 1) / 8, "four": [1, 4, -1]}
    constants |= {"points": points, "half": np.float32(0.5), "strides": np.float32(strides)}
    return model_of(text + ending, constants)


def opened(folder, model, spec=None):
    G = NNGraph.load_graph(saved(folder, model))
    if spec:
        G.detect(spec)
    return G


def outputs_of(G, image=IMAGES[0]):
    return G.run(image, on="python").outputs


def expected(head, family, **given):
    rows = head[0] if head.shape[1] > head.shape[2] else head[0].T
    outputs = decoded(rows, family == "yolov5", **{"iou": IOU[family]} | given)
    assert outputs[3] > 1
    return outputs


ROWS = "h = Concat<axis=1>(boxes, scores) y = Transpose<perm=[0,2,1]>(h)"
HEADS = {
    "yolov5 in pixels": (yolov5, {}, {"size": SIZE}),
    "yolov5 in fractions": (yolov5, {"unit": SIZE}, {}),
    "yolov5 in percent": (yolov5, {"full": 100}, {"size": SIZE, "full": 100}),
    "yolov8 in pixels": (yolov8, {}, {"size": SIZE}),
    "yolov8 in fractions": (yolov8, {"unit": SIZE}, {}),
    "yolov8 in rows": (yolov8, {"ending": ROWS}, {"size": SIZE}),
}


@pytest.mark.parametrize("name", HEADS)
def test_a_float_head_gives_its_decoding_in_fractions_of_the_image(tmp_path, name):
    build, arguments, units = HEADS[name]
    model, family = build(**arguments), build.__name__
    (head,) = by_onnxruntime(model, [IMAGES[0]])
    assert_close(outputs_of(opened(tmp_path, model, family)), expected(head, family, **units))


@pytest.mark.filterwarnings("ignore:nntool keeps")
@pytest.mark.parametrize(
    ("name", "io"), [("yolov5 in percent", "int8"), ("yolov5 in fractions", "uint8"), ("yolov8 in fractions", "float")]
)
def test_a_quantized_tflite_head_is_read_as_bytes(tmp_path, name, io):
    build, arguments, units = HEADS[name]
    G, family = opened(tmp_path, build(**arguments)), build.__name__
    G.quantize(G.collect_statistics(IMAGES), graph_options=QUICKLY | {"io": io, "min_qsnr": 0})
    G.export(path := tmp_path / "model.tflite")
    image = G.input_nodes()[0].out_qs[0].quantize(IMAGES[0])
    head = G.output_nodes()[0].out_qs[0].dequantize(litert.run_samples(path.read_bytes(), [image[None]])[0][0])
    for graph in (G, NNGraph.load_graph(path)):
        graph.detect(family)
        assert_close(outputs_of(graph, image), expected(head, family, **units))
        assert [q.dtype.itemsize for q in graph.recipe.optimized()["detector"].in_qs] == [1, 1]


@pytest.mark.filterwarnings("ignore:nntool keeps")
@pytest.mark.parametrize("build", [yolov5, yolov8])
def test_calibration_gives_boxes_and_scores_a_scale_each(tmp_path, build):
    G = opened(tmp_path, build(), f"{build.__name__},conf=0,iou=1")
    boxes, _, scores, count = outputs_of(G)
    G.quantize(G.collect_statistics(IMAGES), graph_options=QUICKLY | {"io": "int8"})
    assert [q.dtype.kind for q in G.recipe.optimized()["detector"].in_qs] == ["i", "i"]
    own_boxes, _, own_scores, own_count = outputs_of(G)
    assert own_count == count
    np.testing.assert_allclose(own_scores, scores, atol=0.02)
    assert np.abs(own_boxes[0, :, None] - boxes[0]).max(axis=2).min(axis=0).max() < 0.04


def test_scores_that_quantization_has_lost_are_refused(tmp_path):
    G = opened(tmp_path, yolov5())
    G.quantize(G.collect_statistics(IMAGES), graph_options=QUICKLY | {"min_qsnr": 0})
    with pytest.raises(NNToolError, match=r"were lost .* give the float model, with --calibrate"):
        G.detect("yolov5")


def test_fields_can_be_set_anew_and_a_state_keeps_them(tmp_path):
    model, shell = yolov8(), NNToolShell()
    shell.open_model(saved(tmp_path, model))
    for line in (
        "detect yolov8",
        "detect YOLOv8:conf=0.5,max_det=9,agnostic_nms=true",
        "ssd_setter nms_iou_threshold .2",
    ):
        shell.onecmd_plus_hooks(line)
    G = NNGraph.load_graph(shell.graph.write_graph_state(tmp_path))
    given = {"conf": 0.5, "iou": 0.2, "max_det": 9, "agnostic": True, "size": SIZE}
    assert_close(outputs_of(G), expected(by_onnxruntime(model, [IMAGES[0]])[0], "yolov8", **given))


@pytest.mark.parametrize("is_camera_first", [False, True])
def test_boxes_stay_fractions_behind_a_camera(tmp_path, is_camera_first):
    G = opened(tmp_path, yolov8(), None if is_camera_first else "yolov8")
    G.input_resizer("input_1", "nearest", from_w=2 * SIZE[1], from_h=2 * SIZE[0])
    G.detect("yolov8")
    frame = IMAGES[0].repeat(2, axis=2).repeat(2, axis=3)
    assert_same(outputs_of(G, frame), outputs_of(opened(tmp_path, yolov8(), "yolov8")))


def test_other_outputs_follow_the_detections(tmp_path):
    G = opened(tmp_path, yolov5(outputs="float[A,B,C,D,E] t8, float[F,G,H] y"), "yolov5")
    assert [node.own_name for node in G.output_nodes()] == ["boxes", "classes", "scores", "count", "t8"]


def test_columns_after_the_classes_are_passed_over_once_those_are_counted(tmp_path):
    model = yolov8(ending="y = Concat<axis=1>(boxes, scores, logits)")
    with pytest.raises(NNToolError, match="give their number"):
        opened(tmp_path, model, "yolov8")
    assert_same(outputs_of(opened(tmp_path, model, "yolov8,nc=3")), outputs_of(opened(tmp_path, yolov8(), "yolov8")))


def test_run_prints_a_row_for_each_box(tmp_path, capsys):
    np.save(tmp_path / "x.npy", IMAGES[0])
    path = saved(tmp_path, model := yolov5())
    assert not main(["run", str(path), "--input", str(tmp_path / "x.npy"), "--on", "python", "--detect", "yolov5"])
    boxes, classes, scores, (count,) = expected(by_onnxruntime(model, [IMAGES[0]])[0], "yolov5", size=SIZE)
    _, *rows = capsys.readouterr().out.split(f"\n{count:.0f} detections\n")[1].split("\n\n")[0].splitlines()
    np.testing.assert_allclose(np.loadtxt(rows), np.c_[classes[0], scores[0], boxes[0]][: int(count)], atol=6e-4)


@pytest.mark.parametrize(
    ("build", "arguments", "spec", "cause"),
    [
        (yolov8, {}, "yolov5", "is 1x7x30, .* try yolov8"),
        (yolov5, {}, "yolov8", "is 1x90x8, .* try yolov5"),
        (yolov8, {"ending": "y = Identity(boxes)"}, "yolov8", "is 1x4x30, but"),
        (yolov8, {"ending": "y = Concat<axis=1>(boxes, logits)"}, "yolov8", "after the sigmoid"),
        (yolov8, {"ending": "y = Concat<axis=1>(distances, scores)"}, "yolov8", "lack their grid"),
        (yolov5, {"outputs": "float[A,B,C,D,E] t8"}, "yolov5", "gives 1x3x4x6x8, but one output"),
        (yolov8, {}, "yolo8", "did you mean yolov8"),
        (yolov8, {}, "yolov8,conf=25", "not from 0 to 1"),
        (yolov8, {}, "yolov8,max_det=2.5", "whole number"),
        (yolov8, {}, "yolov8,colour=1", "not a field"),
    ],
)
def test_a_refusal_names_its_cause_and_changes_nothing(tmp_path, build, arguments, spec, cause):
    G = opened(tmp_path, build(**arguments))
    before = G.recipe
    with pytest.raises(NNToolError, match=cause):
        G.detect(spec)
    assert G.recipe is before
    assert not G.nodes(ops.DetectorParameters)


def test_an_ssd_is_refused(tmp_path):
    (tmp_path / "ssd.tflite").write_bytes(one_detector("uint8")[0])
    with pytest.raises(NNToolError, match="already ends in an SSD's detector"):
        NNGraph.load_graph(tmp_path / "ssd.tflite").detect("yolov8")
