"""Finds the inputs and labels in what users hold in Python: pairs, loaders, datasets and generators.

Each is known by what it can do, so no library is imported. docs/python.md has the rules.
"""

import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain
from typing import Any, Literal, Protocol

import numpy as np

from nntool.errors import NNToolError
from nntool.samples.batches import Batch, Dataset, Tensor, in_numpy, is_tensor
from nntool.samples.features import reader_for
from nntool.samples.inputs import ModelInputs
from nntool.samples.options import InputOptions
from nntool.samples.sources import Source, Sources, is_path
from nntool.warning import warn


class Indexed(Protocol):
    """An Indexed gives its items by number, as a PyTorch Dataset does."""

    def __getitem__(self, index: int, /) -> Any: ...


Data = Sources | Tensor | Iterable[Any] | Indexed | Callable[[], Iterable[Any]] | Dataset
Purpose = Literal["calibration", "comparison", "labels"]  # the last needs labels, and has no other source of them

_LABEL_KEYS = ("label", "labels", "target", "targets", "y")
_ENDLESS = -1  # as the cardinality of a tf.data.Dataset
PAIR_FORMS = "labels go beside the inputs, as in ((a, b), y) or (a, b, y)"


def sources_of(
    model: ModelInputs, given: Any, options: InputOptions, purpose: Purpose = "comparison"
) -> Sequence[Source] | Dataset:
    """Returns files and arrays for the inputs in turn, or else a dataset, which has begun to be read.

    In calibration each element of a list is a sample, so a list gives a dataset too.
    """
    if isinstance(given, Dataset):
        return given
    if is_path(given) or is_tensor(given):
        return [in_numpy(given)]
    parser = _Parser(model, options, purpose)
    if isinstance(given, Mapping) and parser.has_inputs(given):
        return Dataset([parser.batch(given)])
    if isinstance(given, list | tuple) and given:
        if parser.is_whole_pair(given):
            return Dataset([parser.batch(given)])
        if purpose != "calibration" and parser.are_sources(given):
            return [in_numpy(source) for source in given]
    items = _items(given := _collection(given))
    if (first := next(items, None)) is None:
        advice = ": an iterator is empty once it has been read, so give a new one, or the function that makes it"
        is_used_up = isinstance(given, Iterator)
        raise NNToolError(f"there are no samples{advice if is_used_up else f' in the {type(given).__name__}'}")
    items = chain([first], items)
    if purpose != "calibration" and (is_path(first) or (is_tensor(first) and len(parser.nodes) > 1)):
        return [in_numpy(source) for source in items]
    return Dataset(parser.batches(items), _shuffles(given), length=_length(given))


def _collection(given: Any) -> Any:
    """Returns what holds the items, which a function may make."""
    given = getattr(given, "input_gen", given)  # of a tf.lite.RepresentativeDataset
    is_function = callable(given) and not isinstance(given, Iterable) and not hasattr(given, "__getitem__")
    return given() if is_function else given


def _shuffles(given: Any) -> bool:
    """Tells whether a PyTorch loader, or any stage of a tf.data.Dataset, draws its items at random."""
    if hasattr(given, "cardinality") and hasattr(given, "_inputs"):
        return "Shuffle" in type(given).__name__ or any(map(_shuffles, given._inputs()))
    samplers = [getattr(holder, "sampler", None) for holder in (given, getattr(given, "batch_sampler", None))]
    return any("Random" in type(sampler).__name__ or getattr(sampler, "shuffle", None) is True for sampler in samplers)


def _items(given: Any) -> Iterator[Any]:
    if hasattr(given, "cardinality") and given.cardinality() == _ENDLESS:
        raise NNToolError("the dataset repeats for ever: end it with .take(N)")
    if isinstance(given, Mapping) or not (isinstance(given, Iterable) or hasattr(given, "__getitem__")):
        raise NNToolError(
            f"{type(given).__name__} cannot hold samples: give an array, a file, a list of them in the order of the "
            "inputs, a dictionary by the inputs' names, a dataset, or a function that returns an iterator"
        )
    if isinstance(given, Iterable):
        return iter(given)
    return (given[index] for index in range(len(given))) if hasattr(given, "__len__") else iter(given)


def _length(given: Any) -> int | None:
    with suppress(TypeError):  # a loader has a length only if its dataset does
        return len(given)
    return None


def _is_group(value: object) -> bool:
    return isinstance(value, list | tuple)


def _holds_numbers(value: Any) -> bool:
    """Tells whether a value is a list that spells out an array."""
    return bool(value) and all(map(_holds_numbers, value)) if _is_group(value) else isinstance(value, int | float)


class _Parser:
    """Tells inputs from labels, by the number, names and shapes of a model's inputs."""

    def __init__(self, model: ModelInputs, options: InputOptions, purpose: Purpose) -> None:
        self._purpose, self._name, self._all_nodes = purpose, model.G.name, model.G.input_nodes()
        self.nodes = [node for node in self._all_nodes if not node.is_state]
        with warnings.catch_warnings(action="ignore"):  # those that read the samples give them
            self._readers = {node: reader_for(model, node, options) for node in self._all_nodes}

    def is_whole_pair(self, given: Sequence[Any]) -> bool:
        """Tells (X, Y) from a list of samples or of sources, which it stays wherever it can be one."""
        *inputs, labels = given
        if len(inputs) not in (1, len(self.nodes)) or not inputs or is_path(labels) or any(map(is_path, inputs)):
            return False
        if isinstance(labels, Mapping) and self.has_inputs(labels):
            return False
        sources = self._inputs(inputs[0]) if len(inputs) == 1 else inputs
        if sources is None or not (count := self._count(sources)):
            return False
        rows = len(labels) if _is_group(labels) or (is_tensor(labels) and np.ndim(in_numpy(labels))) else 1
        if self._is_sample(labels) and self._is_sample(inputs[0]):
            return False
        is_tuple = isinstance(given, tuple)
        if rows != count and not (is_tuple and (count == 1 or not self._fits(labels))):
            return False
        is_number = is_tensor(labels) and in_numpy(labels).size == 1
        if count == 1 and not (is_tuple or is_number or self._purpose == "labels"):
            return False  # more likely a second sample, in the wrong shape
        if len(given) % len(self.nodes) or not self._fits(labels, -1):
            return True
        if len(self.nodes) > 1:
            return not self._count(given)
        if self._purpose == "labels":
            return True
        if is_tuple and count > 1:
            if np.shape(in_numpy(labels)) != np.shape(in_numpy(sources[0])):
                return True
            warn(f"both arrays fit {self.nodes[0].name}, so both are samples: if the second has labels, give zip(X, Y)")
        return False

    def are_sources(self, given: Sequence[Any]) -> bool:
        """Tells whether a list has files and arrays for the inputs in turn, and not a sample in each element."""
        first, inputs = given[0], len(self.nodes)
        if not _is_group(first):
            return not isinstance(first, Mapping)
        if not self._fits(first) or (inputs == 1 and len(first) == 2 and self._purpose == "labels"):
            return False
        if inputs == 1:
            is_pair = isinstance(first, tuple) and len(first) == 2 and self._fits(first[0])
            return not is_pair
        if len(given) == inputs and self._count(given) and self._is_sample(first):
            if _holds_numbers(first) or (len(first) != inputs and self._purpose != "labels"):
                return True
            raise NNToolError(
                f"{inputs} lists of {len(first)} may be one for each sample, or one for each input of {self._name}: "
                "give iter(samples) for the first, or an array for each input"
            )
        return not self._is_sample(first)

    def batches(self, items: Iterable[Any]) -> Iterator[Batch]:
        """Yields each item's batch. Of those for several signatures, it takes the ones that fit the model."""
        chosen, others = None, {}
        for item in items:
            match item:
                case (str(signature), Mapping() as by_name) if "boxes" not in by_name or self.has_inputs(by_name):
                    if signature != chosen and not self._count(self._named(by_name, may_guess=False) or []):
                        others[signature] = by_name
                        continue
                    if chosen not in (None, signature):
                        raise NNToolError(
                            f"the samples for the signatures {chosen!r} and {signature!r} both fit {self._name}: "
                            "yield only those of the one that was loaded"
                        )
                    chosen = signature
                    yield self.batch(by_name)
                case _:
                    yield self.batch(item)
        if others and chosen is None:
            found = "; ".join(f"{key!r} has {', '.join(map(str, by_name))}" for key, by_name in others.items())
            raise NNToolError(f"{self._wanted}, which no signature's samples fit: {found}")

    def batch(self, item: Any) -> Batch:
        sources, labels = self._split(item)
        # A loader turns each sample's list of numbers into a tensor for each column.
        are_columns = _is_group(labels) and all(hasattr(part, "numpy") and part.ndim == 1 for part in labels)
        if are_columns and is_tensor(sources[0]) and len({len(part) for part in labels}) == 1:
            labels = np.stack(in_numpy(labels), axis=1)
        return Batch([self._source(source) for source in sources], in_numpy(labels))

    def has_inputs(self, by_name: Mapping[Any, Any]) -> bool:
        return self._named(by_name, may_guess=False) is not None

    @property
    def _wanted(self) -> str:
        inputs = ", ".join(f"{node.full_name}: {node.out_dims[0]}" for node in self.nodes)
        return f"{self._name} takes one file or array for each input ({inputs})"

    def _split(self, item: Any) -> tuple[Sequence[Any], Any]:
        if isinstance(item, Mapping):
            names = {name for node in self._all_nodes for name in (node.name, node.own_name)}
            labels = next((item[key] for key in _LABEL_KEYS if key in item and key not in names), None)
            return self._required(item), labels
        if not _is_group(item):
            return [item], None
        inputs = len(self.nodes)
        if len(item) == 2 and isinstance(item[0], Mapping):
            return self._required(item[0]), item[1]
        has_state = self._purpose == "calibration" and len(item) == len(self._all_nodes)
        if self._count(item) or (len(item) == 1 and inputs > 1):  # one archive may serve all inputs
            return item, None
        if len(item) == 2 and (sources := self._inputs(item[0])) and (inputs == 1 or self._count(sources)):
            return (item, None) if has_state and is_path(item[1]) else (sources, item[1])
        if len(item) == inputs == 2 and self._fits(item[0]) and not is_path(item[1]):
            raise NNToolError(f"{self._wanted}, so a pair is both inputs, but its second does not fit: {PAIR_FORMS}")
        if len(item) == inputs + 1:
            return item[:-1], item[-1]
        if len(item) == inputs or has_state:
            return item, None  # the reader says what is wrong
        raise NNToolError(f"{self._wanted}, and perhaps a label, but got {len(item)}")

    def _inputs(self, value: Any) -> Sequence[Any] | None:
        """Returns a source for each input from the first of a pair, or None."""
        if isinstance(value, Mapping):
            return self._named(value)
        if _is_group(value) and len(value) == len(self.nodes) and (len(value) > 1 or not _holds_numbers(value)):
            return list(value)
        return [value] if len(self.nodes) == 1 else None

    def _required(self, by_name: Mapping[Any, Any]) -> Sequence[Any]:
        if (sources := self._named(by_name)) is None:
            raise NNToolError(f"{self._wanted}, but the dictionary has {', '.join(map(repr, by_name)) or 'nothing'}")
        return sources

    def _named(self, by_name: Mapping[Any, Any], *, may_guess: bool = True) -> list[Any] | None:
        """Looks the inputs up by the model's own names first, since Keras may call the second one input_1."""
        for nodes in [self._all_nodes] * (self._purpose == "calibration") + [self.nodes]:
            for names in ([node.own_name for node in nodes], [node.name for node in nodes]):
                if len(set(names)) == len(names) and all(name in by_name for name in names):
                    return [by_name[name] for name in names]
        rest = [value for key, value in by_name.items() if key not in _LABEL_KEYS]
        if not may_guess or len(self.nodes) > 1:
            return None
        rest = [value for value in rest if len(rest) == 1 or (is_tensor(value) and self._fits(value))]
        return rest if len(rest) == 1 else None

    def _is_sample(self, item: Any) -> bool:
        with suppress(NNToolError):
            return _is_group(item) and bool(self._count(self._split(item)[0]))
        return False

    def _count(self, sources: Sequence[Any]) -> int:
        """Returns how many samples there are, or 0 unless the sources fit the inputs and agree on it."""
        has_state = self._purpose == "calibration" and len(sources) == len(self._all_nodes)
        nodes = self._all_nodes if has_state else self.nodes
        if len(sources) != len(nodes):
            return 0
        try:
            found = {node: self._readers[node].count(self._source(x)) for node, x in zip(nodes, sources, strict=True)}
        except NNToolError:
            return 0
        counts = {count for node, count in found.items() if count > 1 or not node.is_state}
        return counts.pop() if len(counts) == 1 else 0

    def _fits(self, value: Any, place: int = 0) -> bool:
        with suppress(NNToolError, IndexError):
            return bool(self._readers[self.nodes[place]].count(self._source(value)))
        return False

    @staticmethod
    def _source(value: Any) -> Source:
        if is_path(value):
            return value  # type: ignore[no-any-return]
        with suppress(ValueError):
            if (array := np.asarray(in_numpy(value))).dtype.kind not in "OSU":
                return array
        raise NNToolError(f"{type(value).__name__} cannot hold samples, unless it is numbers in one shape")
