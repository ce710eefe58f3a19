"""Defines a batch of samples with their labels, and turns other libraries' tensors into arrays."""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from copy import deepcopy
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from nntool.errors import NNToolError
from nntool.samples.sources import Source

MAX_KEPT_BYTES = 2**26


class Tensor(Protocol):
    """A Tensor is an array of any library."""

    def __array__(self) -> Any: ...


class Batch(NamedTuple):
    """A Batch has a source for each input, with one sample or several, and their labels if they came with any."""

    sources: list[Source]
    labels: Any = None

    def label(self, index: int, count: int) -> Any:
        """Returns the label of one of the batch's `count` samples."""
        if count == 1:
            return self.labels[0] if isinstance(self.labels, list) and len(self.labels) == 1 else self.labels
        return _one_of(self.labels, index, count)


def _one_of(labels: Any, index: int, count: int) -> Any:
    if isinstance(labels, Mapping):
        return {key: _one_of(values, index, count) for key, values in labels.items()}
    found = len(labels) if isinstance(labels, list) or np.ndim(labels) else 1
    if found != count:
        raise NNToolError(f"there are {found:,} labels for a batch of {count:,} samples")
    return labels[index]


@dataclass(frozen=True)
class Dataset:
    """A Dataset is the batches that a user's object gave. Unless they are a list, they can be read only once."""

    batches: Iterable[Batch]
    is_shuffled: bool = False
    is_whole: bool = True  # or some batches were left out
    length: int | None = None  # in batches, if the object told it


class Keeper:
    """A Keeper copies batches as they pass. Past MAX_KEPT_BYTES it keeps every second one, then every fourth."""

    def __init__(self, dataset: Dataset) -> None:
        self._dataset, self._stride = dataset, 1
        self._batches: list[Batch] = []

    def __iter__(self) -> Iterator[Batch]:
        size = 0
        for number, batch in enumerate(self._dataset.batches):
            if number % self._stride == 0:
                self._batches.append(batch)
                size += _bytes(batch)
                if size > MAX_KEPT_BYTES and len(self._batches) > 1:
                    self._batches, self._stride = self._batches[::2], 2 * self._stride
                    size = _bytes(self._batches)
                if self._batches[-1] is batch:
                    self._batches[-1] = deepcopy(batch)  # a generator may fill the same array again
            yield batch

    @property
    def kept(self) -> Dataset:
        return Dataset(self._batches, self._dataset.is_shuffled, is_whole=self._stride == 1)


def rereadable(dataset: Dataset, *, is_sequence: bool) -> Dataset:
    """Returns batches from all over a dataset or, if each follows from the one before, from its start."""
    if not is_sequence:
        deque(keeper := Keeper(dataset), maxlen=0)
        return keeper.kept
    start, size = [], 0
    for batch in dataset.batches:
        start.append(deepcopy(batch))
        if (size := size + _bytes(batch)) > MAX_KEPT_BYTES:
            return Dataset(start, is_whole=False)
    return Dataset(start)


def _bytes(value: object) -> int:
    if isinstance(value, list | tuple | dict):
        return sum(map(_bytes, value.values() if isinstance(value, dict) else value))
    return max(getattr(value, "nbytes", 0), 128)  # an array's header is about this


def is_tensor(value: object) -> bool:
    """Tells whether a value is an array of NumPy, PyTorch, TensorFlow, pandas or the like."""
    return hasattr(value, "__array__") or hasattr(value, "__array_interface__")


def in_numpy(value: Any) -> Any:
    """Returns a value with an array for each tensor in it, at any depth, and a list for each tuple."""
    if isinstance(value, Mapping):
        return {key: in_numpy(part) for key, part in value.items()}
    if isinstance(value, list | tuple):
        return [in_numpy(part) for part in value]
    if isinstance(value, str) or not is_tensor(value):
        return value
    try:
        return np.asarray(value.detach().cpu() if hasattr(value, "detach") else value)
    except (TypeError, ValueError, RuntimeError) as error:
        raise NNToolError(f"NumPy cannot read a {type(value).__name__} among the samples: {error}") from None
