"""Shortens names to fit a box or an axis, so that no two read the same."""

import re
import string
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence

_WORD = re.compile(r"[\W_]*[^\W_]+|[\W_]+")  # with the separators before it
_SEPARATORS = "/._:;"
_LINE_STARTS = ("/…(", _SEPARATORS, string.ascii_uppercase)  # the best first


def short_labels(names: Iterable[str], length: int) -> dict[str, str]:
    """Returns a different label of at most `length` characters for each name. The commonest words go first."""
    words = {name: _WORD.findall(name) for name in names}
    counts = Counter(word for own in words.values() for word in set(own))
    labels = {name: _abridged(own, length, counts, ()) for name, own in words.items()}
    for alike in _clashes(labels):
        shared = set.intersection(*(set(words[name]) for name in alike))
        labels |= {name: _abridged(words[name], length, counts, set(words[name]) - shared) for name in alike}
    numbers = {name: number for number, name in enumerate(words)}
    while clashes := _clashes(labels):
        for name in (name for alike in clashes for name in alike):
            suffix = f" #{numbers[name]}"
            labels[name] = _abridged(words[name], length - len(suffix), counts, ()) + suffix
    return labels


def wrapped(label: str, length: int) -> list[str]:
    """Breaks a label of up to twice `length` characters into lines, between words if it can."""
    if len(label) <= length:
        return [label]
    places = range(length, len(label) - length - 1, -1)
    cut = next((place for marks in _LINE_STARTS for place in places if label[place] in marks), length)
    return [label[:cut], label[cut:]]


def _clashes(labels: Mapping[str, str]) -> list[list[str]]:
    names = defaultdict(list)
    for name, label in labels.items():
        names[label].append(name)
    return [alike for alike in names.values() if alike[1:]]


def _abridged(words: Sequence[str], length: int, counts: Mapping[str, int], telling: Collection[str]) -> str:
    """Drops words until the rest fit. The `telling` words, the name's end and its numbers are kept longest."""
    is_number = [word.lstrip(_SEPARATORS).isdigit() for word in words]
    end = max((index for index in range(len(words)) if not is_number[index]), default=0)

    def worth(index: int) -> tuple[bool, bool, int]:
        return words[index] in telling, index == end or is_number[index], -counts[words[index]]

    kept, label = list(words), "".join(words)
    for index in sorted(range(len(words)), key=worth)[:-1]:
        if len(label) <= length:
            break
        kept[index] = "…"
        label = re.sub(f"…[…{_SEPARATORS}]*", "…", "".join(kept))
    head = (length - 1) // 2
    return label if len(label) <= length else f"{label[:head]}…{label[head + 1 - length :]}"
