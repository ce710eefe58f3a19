"""`validate` on regressors and detectors."""

import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from nntool.api import NNToolError
from nntool.reports.boxes import average_precisions
from nntool.samples.annotations import box_table
from tests.importers.onnx.texts import parsed, saved
from tests.model import test_flash
from tests.model.support import csv_rows
from tests.model.test_detecting import IMAGES, QUICKLY, SIZE, opened, yolov8

X = np.float32([[1, 0], [2, 1], [4, 1], [5, 3]])
SUMS = [1.5, 3, 4, 8.5]  # the model gives 1, 3, 5 and 8
SUM_METRICS = {"mae": 0.5, "rmse": 0.375**0.5, "max_error": 1, "r2": 1 - 1.5 / 27.25}


def linear(weights, ending="Identity"):
    text = f"(float[1,2] x) => (float[1,{len(weights[0])}] y) {{h = MatMul(x, w) y = {ending}(h)}}"
    return parsed(text, w=np.float32(weights))


def test_a_regressor_has_its_errors_in_float_and_quantized(tmp_path):
    G = opened(tmp_path, linear([[1], [1]]))
    G.quantize(G.collect_statistics((X, SUMS)), graph_options={"io": "float"})
    result, ran = G.validate(X, SUMS), G.run(X, on="python").outputs[0].ravel()
    assert (result.task, result.float_metrics) == ("regression", pytest.approx(SUM_METRICS))
    assert result.quantized_metrics["mae"] == pytest.approx(np.mean(abs(ran - SUMS)))
    assert result.agreement_metrics["max_error"] == pytest.approx(abs(ran - X.sum(axis=1)).max())
    with pytest.raises(NNToolError, match="regression has no accuracy"):
        _ = result.float_accuracy


def test_the_task_is_told_from_the_model_and_the_labels(tmp_path):
    G = opened(tmp_path, linear([[1], [1]]))
    assert G.validate(X, [1, 3, 5, 8]).float_metrics["r2"] == 1
    assert G.validate(X, [0, 1, 1, 1], task="regression").float_metrics["max_error"] == 7
    G = opened(tmp_path, linear([[1], [1]], "Sigmoid"))
    assert [G.validate(X, y).task for y in ([0, 1, 1, 1], [0.2, 1, 1, 1])] == ["classification", "regression"]
    G.quantize(G.collect_statistics(X))
    with pytest.raises(NNToolError, match="classes are 0 to 1"):
        G.validate(X, [1, 2, 2, 2])
    G = opened(tmp_path, linear(np.eye(2)))
    assert [G.validate(X, y).task for y in (np.eye(2)[[0, 1, 0, 0]], X)] == ["classification", "regression"]
    (tmp_path / "hot.csv").write_text("target,other\n1,0\n0,1\n1,0\n1,0")
    assert G.validate(X, tmp_path / "hot.csv").labels.tolist() == [0, 1, 0, 0]
    with pytest.raises(NNToolError, match=r"has 1 value\(s\), but the model gives 2"):
        G.validate(X, SUMS)


def test_a_score_that_is_no_probability_needs_a_threshold(tmp_path):
    G, labels = opened(tmp_path, linear([[0.25], [-0.75]])), [1, 0, 1, 0]  # logits of 0.25, -0.25, 0.25 and -1
    for stated in ({}, {"task": "classification"}, {"class_names": np.array(["no", "yes"])}):
        with pytest.raises(NNToolError, match=r"gives -1 to 0\.25, which is no probability"):
            G.validate(X, labels, **stated)
    assert [G.validate(X, labels, threshold=value).float_accuracy for value in (0, 0.5)] == [1, 0.5]
    assert opened(tmp_path, linear([[0.125], [0.125]])).validate(X, [0, 0, 1, 1]).float_accuracy == 1


def test_a_regressors_columns_go_before_a_column_of_classes(tmp_path):
    (tmp_path / "y.csv").write_text("class,target_x,target_y\n0,1,0\n1,2,1\n0,4,1\n1,5,3.5")
    result = opened(tmp_path, linear(np.eye(2))).validate(X, tmp_path / "y.csv")
    assert (result.task, result.float_metrics["max_error"]) == ("regression", 0.5)


def test_targets_that_may_be_stored_values_are_refused(tmp_path):
    G = opened(tmp_path, linear([[1], [1]]))
    G.quantize(G.collect_statistics(X), io="int8")
    stored = G.run(X, on="python").outputs[0]
    with pytest.raises(NNToolError, match="may be stored values or real ones"):
        G.validate(X, stored)
    real = G.output_nodes()[0].out_qs[0].dequantize(stored)
    assert G.validate(X, real).quantized_metrics["max_error"] == pytest.approx(0, abs=1e-6)


def test_targets_in_another_layout_are_refused(tmp_path):
    G = opened(tmp_path, parsed("(float[1,3,2,2] x) => (float[1,3,2,2] y) {y = Add(x, x)}"))
    x = np.arange(24, dtype=np.float32).reshape(2, 3, 2, 2)
    assert [G.validate(x, y).float_metrics["mae"] for y in (2 * x, 2 * x.reshape(2, -1))] == [0, 0]
    with pytest.raises(NNToolError, match=r"shape \(2, 2, 3\), but the model gives \(3, 2, 2\)"):
        G.validate(x, 2 * x.transpose(0, 2, 3, 1))


@pytest.fixture
def summing(play):
    Path("x").mkdir()
    for name, x in zip("abcd", X, strict=True):
        np.save(f"x/{name}.npy", x)
    play(f"open {saved(Path(), linear([[1], [1]]))}")


@pytest.mark.parametrize(
    "text",
    [
        "1.5\n3\n4\n8.5",
        "weight\r\n1.5\r\n3\r\n4\r\n8.5\r\n",
        ",0\n0,1.5\n1,3\n2,4\n3,8.5",
        "u;v;Target\n1;0;1,5\n2;1;3\n4;1;4\n5;3;8,5",
        "u,target,note\n1,1.5,odd\n2,3,\n4,4,\n5,8.5,",
        "file,kg\nd.npy,8.5\nc.npy,4\nb.npy,3\na.npy,1.5",
        ",file,kg\n0,d.npy,8.5\n1,c.npy,4\n2,b.npy,3\n3,a.npy,1.5",
    ],
)
def test_targets_from_a_table(play, summing, text):
    Path("y.csv").write_text(text)
    assert "RMSE on 4 sample(s): 0.6124 in float" in play("validate x --labels y.csv -c out.csv")
    assert float(csv_rows("out.csv")[0]["R2"]) == pytest.approx(SUM_METRICS["r2"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1,5\n3,0\n4,0\n8,5", r"has 2 value\(s\), but the model gives 1.*decimal points"),
        ("a.npy;1,500\nb.npy;3\nc.npy;4\nd.npy;8", "'1,500' may be 1500 or 1.500"),
        ("u;target\n1;1,5\n2;3\n4;1.204\n5;8", "'1.204' may be 1204 or 1.204"),
        ("a.npy,1.5\nb.npy,3\nc.npy,4\nd.npy,8,5", "line 4 has 3 values"),
        ("u,target\n1,1.5\n2,\n4,4\n5,8.5", "line 3 has 1 values"),
        ("1.5\nnan\n4\n8.5", r"b\.npy: its target nan, from y\.csv, is not a finite number"),
    ],
)
def test_doubtful_targets_are_refused(play, summing, text, message):
    Path("y.csv").write_text(text)
    with pytest.raises(NNToolError, match=message):
        play("validate x --labels y.csv")


def test_a_budget_of_flash_is_scored_on_pairs_or_labels():
    samples, flash = test_flash.SAMPLES, test_flash.flash_of(test_flash.calibrated()) - 400
    targets = (G := test_flash.load(test_flash.two_branches())).run(samples, on="python").outputs[0]
    cases = [
        (zip(samples, targets, strict=True), None, "RMSE on 16"),
        (iter(samples), targets.argmax(-1), "100.00% in float"),
    ]
    for given, labels, wanted in cases:
        fitted = G.copy()
        fitted.quantize(fitted.collect_statistics(given), graph_options=test_flash.QUICK)
        assert wanted in fitted.fit_flash(flash, labels=labels).show()
    G.quantize(G.collect_statistics(samples), graph_options=test_flash.QUICK)
    with pytest.raises(NNToolError, match=r"did not keep its array: give it \(X, Y\)"):
        G.fit_flash(flash, labels=targets.argmax(-1))


def test_average_precision_is_cocos():
    def strip(left, right):
        return [0, left / 100, 1, right / 100]

    truth = box_table(0, [0, 0, 0, 1], [strip(0, 10), strip(20, 30), strip(50, 90), strip(0, 10)], 1, [0, 0, 1, 0])
    # A hit, the same again, a box in the crowd, and an overlap of exactly 0.7.
    boxes = [strip(0, 10), strip(0, 10), strip(60, 65), strip(20, 27), strip(0, 10)]
    found = average_precisions(box_table(0, [0, 0, 0, 0, 2], boxes, [0.9, 0.8, 0.7, 0.6, 1]), truth)
    assert found[0] == pytest.approx([(51 + 50 * 2 / 3) / 101] * 5 + [51 / 101] * 5)
    assert (list(found), found[1].max()) == ([0, 1], 0)
    late = box_table(0, [1] * 101, [strip(40, 45)] * 100 + [strip(0, 10)], np.linspace(1, 0.5, 101))
    assert [average_precisions(rows, truth)[1][0] for rows in (late, late[1:])] == [0, pytest.approx(0.01)]


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    """A detector, and its boxes within the images as labels in each format. The files are twice the input's size."""
    folder = tmp_path_factory.mktemp("scene")
    G = opened(folder, yolov8(), "yolov8,conf=0.5")
    for name in ("images", "labels", "unlabelled"):
        (folder / name).mkdir()
    coco = {"images": [], "annotations": [], "categories": [{"id": 2 * n + 1, "name": "abc"[n]} for n in range(3)]}
    rows, targets, found = [], [], []
    for number, image in enumerate(IMAGES):
        picture = Image.fromarray(np.uint8(image[0].transpose(1, 2, 0) * 255))
        for name in ("images", "unlabelled"):
            picture.resize((2 * SIZE[1], 2 * SIZE[0]), Image.Resampling.NEAREST).save(folder / name / f"{number}.png")
        with pytest.warns(UserWarning, match="resized"):
            outputs = G.run(folder / "images" / f"{number}.png", on="python", pixel_range=(0, 1)).outputs
        boxes, classes, scores = (values[0, : int(outputs[3][0])] for values in outputs[:3])
        found.append(box_table(number, classes, boxes, scores))
        is_inside = (abs(boxes - 0.5) < 0.5).all(axis=1)
        corners, classes = boxes[is_inside][:, [1, 0, 3, 2]].astype(float), classes[is_inside].astype(int)
        starts, sides = corners[:, :2], corners[:, 2:] - corners[:, :2]
        rows.append(np.column_stack([classes, starts + sides / 2, sides]))
        np.savetxt(folder / "labels" / f"{number}.txt", rows[-1])
        targets.append({"boxes": corners * 2 * (SIZE[::-1] * 2), "labels": classes})
        coco["images"].append({"id": 9 - number, "file_name": f"val/{number}.png", "height": 64, "width": 96})
        for label, box in zip(classes.tolist(), (np.hstack([starts, sides]) * 2 * (SIZE[::-1] * 2)), strict=True):
            cells = list(map(str if number else float, box))  # some tools write numbers as text
            coco["annotations"].append({"image_id": 9 - number, "category_id": 2 * label + 1, "bbox": cells})
    (folder / "coco.json").write_text(json.dumps(coco))
    found = np.concatenate(found)
    wanted = np.mean(list(average_precisions(found, found[(abs(found["box"] - 0.5) < 0.5).all(axis=1)]).values()))
    assert 0.1 < wanted < 1
    return G, folder, rows, targets, wanted


@pytest.mark.filterwarnings("ignore:.*resized")
def test_boxes_from_every_source(scene):
    G, folder, rows, targets, wanted = scene
    files = sorted((folder / "unlabelled").iterdir())
    for given, labels, names in (
        (folder / "images", None, ()),
        (files, folder / "labels", ()),
        (files, folder / "coco.json", ()),
        (files[::-1], folder / "coco.json", ["???", "A", "b", "c"]),
        (files, rows, ()),
        (zip(files, targets, strict=True), None, ()),
    ):
        result = G.validate(given, labels, class_names=names, pixel_range=(0, 1))
        assert (result.task, result.float_metrics["map"]) == ("detection", pytest.approx(wanted))
    swapped = G.validate(files, folder / "coco.json", class_names=["b", "c", "a"], pixel_range=(0, 1))
    assert swapped.float_metrics["map"] < wanted / 2
    halved = tuple({"boxes": target["boxes"] / 2, "labels": target["labels"]} for target in targets)
    by_pixels, by_rows = G.validate([(tuple(IMAGES[:, 0]), halved)]), G.validate((IMAGES, rows))
    assert by_pixels.labels["box"] == pytest.approx(by_rows.labels["box"])


def test_without_labels_the_float_boxes_are_the_truth(scene):
    G = scene[0].copy()
    with pytest.raises(NNToolError, match="no labels, and no quantized model"):
        G.validate(IMAGES)
    G.quantize(G.collect_statistics(IMAGES), graph_options=QUICKLY | {"min_qsnr": 0})
    result = G.validate(IMAGES)
    boxes, _, _, counts = G.run(IMAGES, on="python").outputs
    ran = np.concatenate([own[0, : int(count[0])] for own, count in zip(boxes, counts, strict=True)])
    assert result.quantized_predictions["box"] == pytest.approx(ran)
    assert 0.5 < result.quantized_metrics["map"] == result.agreement_metrics["map"] < 1
    assert "the float model's boxes as labels" in result.show()


@pytest.mark.parametrize(
    ("label", "message"),
    [
        ([[3, 0.5, 0.5, 0.1, 0.1]], "class 3, but the model's classes are 0 to 2"),
        ([[0, 20, 20, 5, 5]], "a box has 20, but.*fractions"),
        ({"boxes": [[0.1, 0.1, 0.5, 0.5]], "labels": [0]}, "not pixels"),
        ({"boxes": [[20, 20, 5, 5]], "labels": [0]}, "not left, top, right and bottom within 48x32"),
        (2, "give rows of class"),
        ([], "no box in any"),
    ],
)
def test_boxes_in_another_form_are_refused(scene, label, message):
    with pytest.raises(NNToolError, match=message):
        scene[0].validate([(IMAGES[0], label)])
