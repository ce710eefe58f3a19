"""Finds the true boxes of each image: in pairs, in COCO's JSON or in YOLO's label files."""

import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from nntool.errors import NNToolError
from nntool.graph import Array
from nntool.samples.labels import Place, as_key, check_name_count, path_keys, spelt_as
from nntool.samples.sources import naming
from nntool.samples.tables import number_in, read_json, read_text, split_rows

# A box is top, left, bottom and right, in fractions of the image.
BOX = np.dtype([("sample", "i8"), ("class", "i8"), ("score", "f8"), ("box", "f8", 4), ("is_crowd", "?")])

_SLACK = 0.01  # of the image, by which labelling tools overshoot it
_BACKGROUNDS = ("???", "background", "__background__")
_FORMS = (
    "rows of class, centre x and y, width and height in fractions of the image, "
    'or {"boxes": rows of left, top, right and bottom in pixels, "labels": their classes}'
)


def box_table(sample: int, classes: Any, boxes: Any, scores: Any = 1, are_crowds: Any = False) -> Array:
    """Returns one image's boxes as rows of BOX."""
    table = np.zeros(len(classes), BOX)
    table["sample"], table["class"], table["score"], table["is_crowd"] = sample, classes, scores, are_crowds
    table["box"] = np.reshape(boxes, (-1, 4))
    return table


def without_background(names: Sequence[str], classes: int) -> Sequence[str]:
    """Returns a detector's class names. An SSD's list may start with the background, which has no number."""
    if len(names) == classes + 1 and names[0].casefold() in _BACKGROUNDS:
        return names[1:]
    check_name_count(names, classes)
    return names


def given_boxes(label: Any, sample: int, size: tuple[int, int] | None, classes: int) -> Array:
    """Reads the boxes that came with a sample, as YOLO or torchvision has them. `size` is its height and width."""
    try:
        if not isinstance(label, Mapping):
            rows = np.asarray(label, np.float64)
            if rows.size and rows.shape[-1:] != (5,):
                raise NNToolError(f"its boxes have the shape {rows.shape}: give {_FORMS}")
            return _yolo_boxes(rows.reshape(-1, 5), sample, classes)
        corners, numbers = np.asarray(label["boxes"], np.float64).reshape(-1, 4), np.ravel(label["labels"])
        if len(corners) != len(numbers):
            raise NNToolError(f"it has {len(corners):,} boxes and {len(numbers):,} labels")
        if size is None or (corners.size and corners.max() <= 1 + _SLACK):
            raise NNToolError(f"its boxes are not pixels of an image: give {_FORMS}")
        boxes = corners[:, [1, 0, 3, 2]] / (size * 2)
        if not ((boxes[:, :2] <= boxes[:, 2:]).all() and (abs(boxes - 0.5) <= 0.5 + _SLACK).all()):
            raise NNToolError(f"its boxes are not left, top, right and bottom within {size[1]}x{size[0]} pixels")
        return box_table(sample, _checked(numbers, classes), boxes, are_crowds=np.ravel(label.get("iscrowd", False)))
    except (KeyError, TypeError, ValueError):
        raise NNToolError(f"its label is no boxes: give {_FORMS}") from None


def read_boxes(labels: str | os.PathLike[str], places: Sequence[Place], classes: int, names: Sequence[str]) -> Array:
    """Reads a COCO file, or a folder of YOLO's label files, for images that are files."""
    path, images = Path(labels), [image for _, image in places if image]
    if len(images) < len(places):
        raise NNToolError(f"{path} has boxes by file name, and an array has none: give pairs of an image and its boxes")
    if not path.is_dir():
        with naming(str(path)):
            if path.exists() and path.suffix.lower() != ".json":
                raise NNToolError("a detector's labels are COCO's .json, or a folder with a .txt for each image")
            return _coco_boxes(read_json(path), places, classes, names)
    by_key = {as_key(file.relative_to(path).with_suffix("")): file for file in path.rglob("*.[tT][xX][tT]")}
    keys = [path_keys((str(image.with_suffix("")), None)) for image in images]
    files = [next((by_key[key] for key in own if key in by_key), None) for own in keys]
    if not any(files):
        raise NNToolError(f"{path} has no label file for any of the images, such as {images[0].stem}.txt")
    return _label_files(files, classes)


def boxes_beside(places: Sequence[Place], classes: int) -> Array | None:
    """Reads YOLO's label files from labels/ in place of images/, or from beside the images. None if there are none."""
    files = [next((file for file in _usual_places(image) if file.is_file()), None) for _, image in places]
    return _label_files(files, classes) if any(files) else None


def _usual_places(image: Path | None) -> list[Path]:
    if image is None:
        return []
    beside = image.absolute().with_suffix(".txt")
    images = [folder for folder in beside.parents if folder.name == "images"][:1]
    return [*(folder.with_name("labels") / beside.relative_to(folder) for folder in images), beside]


def _label_files(files: Sequence[Path | None], classes: int) -> Array:
    """An image without a file has no objects."""
    tables = []
    for sample, file in enumerate(files):
        with naming(str(file)):
            rows = []
            for line, cells in split_rows(" ".join(read_text(file).split("\t"))) if file else []:
                rows.append([number_in(cell) for cell in cells])
                if len(cells) != 5 or None in rows[-1]:
                    raise NNToolError(
                        f"line {line} is not five numbers with decimal points: class, centre x and y, width and height"
                    )
            tables.append(_yolo_boxes(np.array(rows, np.float64).reshape(-1, 5), sample, classes))
    return np.concatenate(tables)


def _yolo_boxes(rows: Array, sample: int, classes: int) -> Array:
    if (odd := rows[:, 1:][~(abs(rows[:, 1:] - 0.5) <= 0.5 + _SLACK)]).size:
        raise NNToolError(f"a box has {odd[0]:g}, but its centre, width and height are fractions of the image, 0 to 1")
    centres, halves = rows[:, [2, 1]], rows[:, [4, 3]] / 2
    return box_table(sample, _checked(rows[:, 0], classes), np.hstack([centres - halves, centres + halves]))


def _checked(numbers: Array, classes: int) -> Array:
    if (odd := numbers[~np.isin(numbers, np.arange(classes))]).size:
        raise NNToolError(
            f"a box has class {odd[0]:g}, but the model's classes are 0 to {classes - 1}, not counting a background"
        )
    return numbers


def _coco_boxes(content: Any, places: Sequence[Place], classes: int, names: Sequence[str]) -> Array:
    try:
        by_image = defaultdict(list)
        for annotation in content["annotations"]:
            by_image[str(annotation["image_id"])].append(annotation)
        images = {as_key(image["file_name"]): image for image in content["images"]}
        by_name = defaultdict(list)  # some tools write the folder that the image was in when it was labelled
        for key, image in images.items():
            by_name[key.rpartition("/")[2]].append(image)
        used = {int(annotation["category_id"]) for annotation in content["annotations"]}
        categories = {int(category["id"]): str(category["name"]) for category in content["categories"]}
        numbers = _class_numbers(categories, used, classes, names)
        tables = []
        for sample, place in enumerate(places):
            found = [images[key] for key in path_keys(place) if key in images][:1]
            found = found or by_name[as_key(Path(place[0]).name)]
            if len(found) != 1:
                raise NNToolError(f"it has {len(found) or 'no'} images with the file_name of {place[0]}")
            own, size = by_image[str(found[0]["id"])], [float(found[0]["height"]), float(found[0]["width"])]
            x, y, w, h = np.array([box["bbox"] for box in own], np.float64).reshape(len(own), 4).T
            boxes = np.column_stack([y, x, y + h, x + w])
            if min(size) <= 0 or not np.isfinite(boxes).all():
                raise NNToolError(f"the size or a box of {found[0]['file_name']} is no number of pixels")
            labels = [numbers[int(box["category_id"])] for box in own]
            crowds = [int(box.get("iscrowd") or 0) for box in own]
            tables.append(box_table(sample, labels, boxes / (size * 2), are_crowds=crowds))
    except (KeyError, TypeError, ValueError, OverflowError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise NNToolError(f"it is not COCO's images, annotations and categories: {cause}") from None
    return np.concatenate(tables)


def _class_numbers(categories: dict[int, str], used: set[int], classes: int, names: Sequence[str]) -> dict[int, int]:
    """Returns the model's class for each category: by name, or else by the ids where they leave no doubt."""
    if names:
        matches = {key: spelt_as(categories[key], names) for key in sorted(used)}
        if odd := [categories[key] for key, found in matches.items() if len(found) != 1]:
            raise NNToolError(f"its category {odd[0]!r} is not exactly one of the class names")
        return {key: found[0] for key, found in matches.items()}
    ids = sorted(categories)
    if len(ids) == classes + 1 and ids[0] == 0 and 0 not in used:  # a background, or Roboflow's parent of all
        ids = ids[1:]
    if len(ids) == classes:
        return {key: number for number, key in enumerate(ids)}
    if ids and ids[0] == 1 and ids[-1] == classes:  # as COCO's 80 lie among the 90 of TensorFlow's models
        return {key: key - 1 for key in ids}
    raise NNToolError(
        f"it has {len(ids):,} categories, but the model has {classes:,} classes: "
        "list the model's names in order with --class_names"
    )
