"""Non-maximum suppression, with LiteRT's order among equal scores."""

from collections.abc import Iterable

import numpy as np

from nntool.graph.qtype import Array


def suppress(
    boxes: Array, candidates: Iterable[tuple[int, int]], threshold: float, limit: int, group_limit: int
) -> list[tuple[int, int]]:
    """Of (group, box) pairs, best first, those that overlap no earlier survivor of their group by over `threshold`."""
    survivors: list[tuple[int, int]] = []
    groups: dict[int, list[int]] = {}
    for group, box in candidates:
        rivals = groups.setdefault(group, [])
        if len(rivals) < group_limit and not np.any(_overlaps(boxes[rivals], boxes[box]) > np.float32(threshold)):
            rivals.append(box)
            survivors.append((group, box))
            if len(survivors) == limit:
                break
    return survivors


def _overlaps(boxes: Array, box: Array) -> Array:
    """Intersection over union, in float32."""
    areas, area = (np.prod(each[..., 2:] - each[..., :2], axis=-1) for each in (boxes, box))
    shared = np.maximum(np.minimum(boxes[:, 2:], box[2:]) - np.maximum(boxes[:, :2], box[:2]), 0).prod(axis=1)
    return np.where((areas > 0) & (area > 0), shared / (areas + area - shared), 0)


def best_classes(scores: Array, count: int) -> list[int]:
    """The indexes of the `count` best scores, best first.

    LiteRT leaves ties to libstdc++'s `partial_sort`, so this is a heap sort that breaks them in the same way.
    """
    heap = list(range(count))  # the worst is at the root

    def place(index: int, start: int, size: int) -> None:
        hole = start
        while (child := 2 * hole + 1) < size:
            child += child + 1 < size and not scores[heap[child + 1]] > scores[heap[child]]
            heap[hole], hole = heap[child], child
        while hole > start and scores[heap[parent := (hole - 1) // 2]] > scores[index]:
            heap[hole], hole = heap[parent], parent
        heap[hole] = index

    for start in reversed(range(count // 2)):
        place(heap[start], start, count)
    for index in range(count, len(scores)):
        if scores[index] > scores[heap[0]]:
            place(index, 0, count)
    for size in reversed(range(1, count)):
        index, heap[size] = heap[size], heap[0]
        place(index, 0, size)
    return heap
