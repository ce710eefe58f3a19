import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from nntool.api import NNGraph, NNToolError
from tests.model.support import SAMPLES, csv_rows, float_network, loaded, quantized_network
from tests.models.builder import ModelBuilder
from tests.support import EXAMPLE, IMAGES, MODEL

CLASSES = [9, 8, 2, 1]  # of IMAGES


@pytest.fixture
def files(play):
    for image, label in zip(IMAGES, CLASSES, strict=True):
        for name in (f"flat/{image.name}", f"digits/v2_{image.stem}_0{label}.PNG", f"numbered/{label}/7.png"):
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(image, name)
        Path("named", image.stem).mkdir(parents=True)
        shutil.copy(image, Path("named", image.stem, "1.png"))
    shutil.copy(EXAMPLE / "labels.txt", "names.txt")
    np.save("y.npy", np.float32(CLASSES)[:, None])
    np.save("hot.npy", np.eye(10)[CLASSES])
    np.save("short.npy", CLASSES[1:])
    Path("y.txt").write_text("9\r\n8 \r\n2\r\n1\r\n\r\n", "utf-8-sig")
    keys = ["ankle_boot.png", "./flat/bag.png", "flat\\pullover.png", "trouser"]
    Path("y.json").write_text(json.dumps(dict(zip(keys, CLASSES, strict=True))), "utf-16")
    Path("few.json").write_text('{"ankle_boot.png": 9}')
    Path("words.json").write_text(json.dumps({image.name: image.stem for image in IMAGES}))
    np.savetxt("saved.txt", CLASSES, header="class")
    np.savetxt("hot.csv", np.eye(10)[CLASSES], delimiter=",")
    pairs = [(image.name, image.stem, label) for image, label in zip(IMAGES, CLASSES, strict=True)][::-1]
    Path("pairs.csv").write_text("file,label\n" + "".join(f"{file},{label}\n" for file, _, label in pairs))
    Path("pairs.txt").write_text("".join(f"flat/{file} {label}\n" for file, _, label in pairs))
    Path("wide.csv").write_text("Class;Size;File\n" + "".join(f'"{word}";3;{file}\n' for file, word, _ in pairs))
    Path("column.csv").write_text("label\n" + "".join(f"{image.stem}\n" for image in IMAGES))
    Path("twice.txt").write_text("bag\n" + Path("names.txt").read_text().partition("\n")[2].lower())
    Path("cased.txt").write_text("BAG\n" + Path("names.txt").read_text().partition("\n")[2].lower())
    Path("bad.json").write_text("{")


@pytest.mark.parametrize(
    "arguments",
    [
        "digits/*.png -q",
        "--dataset_dir numbered",
        "--dataset_dir named --class_names names.txt",
        "flat --labels y.npy",
        "flat --labels hot.npy --prediction_step_idx FULLY_CONNECTED_0_8",
        "flat --labels y.txt",
        "flat --labels saved.txt",
        "flat --labels hot.csv",
        "flat --labels pairs.csv",
        "flat --labels pairs.txt",
        "flat --labels wide.csv --class_names names.txt",
        "flat --labels column.csv --class_names names.txt",
        "--dataset_dir named --class_names cased.txt",
        "flat --label_json y.json",
        "flat --label_json words.json --class_names names.txt",
    ],
)
def test_labels_from_every_source(play, files, arguments):
    assert "4 sample(s): 100.00% in float, 100.00% quantized" in play(f"validate {arguments} -c out.csv")
    assert [row["class"] for row in csv_rows("out.csv")] == ["1", "2", "8", "9", "all"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("flat", r"ankle_boot\.png has no label: its name has no digits"),
        ("flat --class_number 10", "label is 10, from the class number, but the model's classes are 0 to 9"),
        ("flat --class_number=-1", "label is -1"),
        ("flat --labels short.npy", r"short\.npy: there are 3 labels for 4 samples"),
        ("--dataset_dir named --class_names twice.txt", "'bag' is the name of both class 0 and class 8"),
        ("flat --labels few.json", r'few\.json: there is no label for flat/bag\.png: add one for "bag\.png"'),
        ("flat --labels words.json", "'ankle_boot', from words.json, is not a class number"),
        ("flat --labels bad.json", "not JSON"),
        ("flat --labels none.npy", "none.npy: No such file"),
        ("--dataset_dir named", "4 folder.*10 classes"),
        ("flat --labels y.npy --class_names y.txt", "4 class names, but the model has 10"),
        ("flat --labels y.npy --prediction_step_idx 3", "one score for each class"),
        ("flat --labels y.txt -c y.txt", "would be overwritten"),
        ("", "either FILES or --dataset_dir"),
    ],
)
def test_wrong_labels_are_named(play, files, arguments, message):
    with pytest.raises(NNToolError, match=message):
        play(f"validate {arguments}")


def test_one_class_for_all(play, files):
    assert "25.00% in float" in play("validate flat --class_number 8")
    assert "0.00% in float" in play("validate flat --class_number 0")


def test_float_and_quantized_answers_are_those_of_run(tmp_path):
    plain = float_network(tmp_path)
    G = NNGraph.load_graph(quantized_network(tmp_path).write_graph_state(tmp_path / "state.json"))
    G.quantize(graph_options={"weight_bits": 2})  # a state has no samples, so these are the nearest steps, and poor
    floats, quantized = (each.run(SAMPLES, on="python").outputs[0].argmax(-1).ravel() for each in (plain, G))
    result = G.validate(SAMPLES, floats)
    assert (result.float_predictions.tolist(), result.float_accuracy) == (floats.tolist(), 1)
    assert result.quantized_predictions.tolist() == quantized.tolist()
    assert result.agreement == result.quantized_accuracy == np.mean(floats == quantized) < 1
    assert plain.validate(SAMPLES, floats).quantized_accuracy is None


def test_one_score_has_a_threshold_and_folders_count_alphabetically(tmp_path):
    b = ModelBuilder()
    G = loaded(tmp_path, b.build([b.op("LOGISTIC", [b.input([1, 1])])]))
    for name, value in (("yes", 2.0), ("no", -2.0)):
        (tmp_path / "data" / name).mkdir(parents=True)
        np.save(tmp_path / "data" / name / "x.npy", [[value]])
    assert G.validate(tmp_path / "data", "folders").quantized_accuracy == 1
    assert G.validate(tmp_path / "data", "folders", threshold=0.95).quantized_predictions.tolist() == [0, 0]


def test_the_digits_of_a_file_of_many_samples_are_no_label(tmp_path):
    np.save(tmp_path / "test1.npy", np.zeros((2, 1, 28, 28, 1), np.int8))
    with pytest.raises(NNToolError, match=r"test1\.npy\[0\] has no file of its own"):
        NNGraph.load_graph(MODEL).validate(tmp_path / "test1.npy")
