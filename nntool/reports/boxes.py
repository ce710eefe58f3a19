"""Measures detected boxes against true ones, with average precision as COCO defines it."""

import numpy as np

from nntool.graph import Array

IOU_THRESHOLDS = np.linspace(0.5, 0.95, 10)
_RECALLS = np.linspace(0, 1, 101)
_MOST_BOXES = 100  # of one class in one image


def average_precisions(found: Array, truth: Array) -> dict[int, Array]:
    """Returns the average precision at each IoU threshold, for each class that has a true box.

    Both are tables of `nntool.samples.annotations.BOX`. A crowd is no object to find, and a box in it is no mistake.
    """
    precisions = {}
    for label in np.unique(truth["class"][~truth["is_crowd"]]).tolist():
        own, wanted = found[found["class"] == label], truth[truth["class"] == label]
        own = own[np.lexsort((-own["score"], own["sample"]))]
        own = own[np.arange(len(own)) - np.searchsorted(own["sample"], own["sample"]) < _MOST_BOXES]
        hits, misses = np.zeros((2, len(IOU_THRESHOLDS), len(own)), bool)
        for sample in np.unique(own["sample"]):
            rows = own["sample"] == sample
            hits[:, rows], misses[:, rows] = _match(own["box"][rows], wanted[wanted["sample"] == sample])
        best_first, objects = np.argsort(-own["score"], kind="stable"), int(np.sum(~wanted["is_crowd"]))
        curves = zip(hits[:, best_first].cumsum(axis=1), misses[:, best_first].cumsum(axis=1), strict=True)
        precisions[label] = np.array([_area(right, wrong, objects) for right, wrong in curves])
    return precisions


def _area(right: Array, wrong: Array, objects: int) -> float:
    """Averages, over 101 recalls, the best precision at that recall or above."""
    precision = np.append(right / np.maximum(right + wrong, 1), 0)
    envelope = np.maximum.accumulate(precision[::-1])[::-1]
    return float(envelope[np.searchsorted(right / objects, _RECALLS)].mean())


def _match(boxes: Array, truth: Array) -> tuple[Array, Array]:
    """Gives each box, best first, the free object that it overlaps most. Returns hits and misses by threshold."""
    overlaps, is_crowd = _overlaps(boxes, truth), truth["is_crowd"]
    reached = overlaps >= IOU_THRESHOLDS[:, None, None]
    hits = np.zeros((len(IOU_THRESHOLDS), len(boxes)), bool)
    is_free = np.tile(~is_crowd, (len(IOU_THRESHOLDS), 1))
    for box in np.flatnonzero(reached[0].any(axis=1)):
        offered = np.where(reached[:, box] & is_free, overlaps[box], 0)
        hits[:, box] = offered.any(axis=1)
        last_best = len(truth) - 1 - offered[:, ::-1].argmax(axis=1)
        is_free[hits[:, box], last_best[hits[:, box]]] = False
    return hits, ~hits & ~(reached & is_crowd).any(axis=2)


def _overlaps(boxes: Array, truth: Array) -> Array:
    """Returns each pair's intersection over union or, for a crowd, over the detected box."""
    ours, theirs = boxes[:, None], truth["box"][None]
    with np.errstate(all="ignore"):
        sides = np.minimum(ours[..., 2:], theirs[..., 2:]) - np.maximum(ours[..., :2], theirs[..., :2])
        shared = sides.clip(0).prod(axis=-1)
        own, other = ((box[..., 2:] - box[..., :2]).prod(axis=-1) for box in (ours, theirs))
        ratios = np.where(shared > 0, shared / np.where(truth["is_crowd"], own, own + other - shared), 0)
    # An overlap of exactly a half in pixels must not fall short of it in fractions of the image.
    return np.asarray(np.nan_to_num(ratios).round(12) + 1e-13 * (ratios > 0))
