"""Scores a classifier's answers on labelled samples."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from nntool.graph import Array
from nntool.reports.table import Figure, Row, Table

_DISAGREEMENTS_SHOWN = 5
_NEAR_CHANCE = 1.5  # times the accuracy of guessing
_SURE_DEVIATIONS = 3


@dataclass(frozen=True, eq=False, kw_only=True)
class Validation:
    """A Validation has the true and the predicted class of each sample.

    Shares are from 0 to 1, and what is quantized is None for a float model.
    """

    samples: list[str]
    labels: Array
    float_predictions: Array
    quantized_predictions: Array | None

    @property
    def float_accuracy(self) -> float:
        return float(np.mean(self.float_predictions == self.labels))

    @property
    def quantized_accuracy(self) -> float | None:
        return self._quantized_share(self.labels)

    @property
    def agreement(self) -> float | None:
        return self._quantized_share(self.float_predictions)

    @property
    def beats_chance(self) -> bool:
        """Tells whether the float model agrees with the labels more than it would with shuffled ones."""
        chance = sum(
            np.mean(self.labels == label) * np.mean(self.float_predictions == label) for label in set(self.labels)
        )
        return bool(self.float_accuracy - chance > _SURE_DEVIATIONS * (chance * (1 - chance) / len(self.labels)) ** 0.5)

    def _quantized_share(self, others: Array) -> float | None:
        return None if self.quantized_predictions is None else float(np.mean(self.quantized_predictions == others))


def validation_table(result: Validation, names: Sequence[str] = (), *, is_imported: bool) -> Table:
    """Returns the top-1 accuracy for each class that has samples, and for all."""
    rows: list[Row] = [
        {"class": label, "name": names[label] if label < len(names) else None} | _cells(result, result.labels == label)
        for label in np.unique(result.labels).tolist()
    ]
    rows.append({"class": "all"} | _cells(result, np.ones(len(result.labels), bool)))
    summary = f"Top-1 on {len(result.labels):,} sample(s): {result.float_accuracy:.2%} in float"
    classes = len(rows) - 1
    is_guessing = classes > 2 and result.float_accuracy < _NEAR_CHANCE / classes
    hint = ["That is near chance: check the labels, and how files are scaled (-N, -D, --pixel-range)."] * is_guessing
    if result.quantized_predictions is None:
        return Table(rows, [f"{summary}. The model is not quantized.", *hint])
    notes = [f"{summary}, {result.quantized_accuracy:.2%} quantized. They agree on {result.agreement:.2%}.", *hint]
    if is_imported:
        notes.append("Float is this model dequantized, and not the model that it was converted from.")
    differing = np.flatnonzero(result.quantized_predictions != result.float_predictions)
    notes += [
        f"  {result.samples[index]}: label {result.labels[index]}, float {result.float_predictions[index]}, "
        f"quantized {result.quantized_predictions[index]}"
        for index in differing[:_DISAGREEMENTS_SHOWN]
    ]
    if len(differing) > _DISAGREEMENTS_SHOWN:
        notes.append(f"  and {len(differing) - _DISAGREEMENTS_SHOWN:,} more on which they differ")
    return Table(rows, notes)


def _cells(result: Validation, chosen: Array) -> Row:
    def percent(first: Array | None, second: Array) -> Figure | None:
        return None if first is None else Figure(100 * float(np.mean((first == second)[chosen])), ".2f")

    return {
        "samples": int(chosen.sum()),
        "float %": percent(result.float_predictions, result.labels),
        "quantized %": percent(result.quantized_predictions, result.labels),
        "agreement %": percent(result.quantized_predictions, result.float_predictions),
    }
