"""Scores the answers of a classifier, a regressor or a detector on labelled samples."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Literal

import numpy as np

from nntool.display import Block, Displayed
from nntool.errors import NNToolError
from nntool.graph import Array
from nntool.reports.boxes import IOU_THRESHOLDS, average_precisions
from nntool.reports.table import Figure, Row, Table

Task = Literal["classification", "regression", "detection"]

_DISAGREEMENTS_SHOWN = 5
_NEAR_CHANCE = 1.5  # times the accuracy of guessing
_SURE_DEVIATIONS = 3
_MOST_OUTPUTS_SHOWN = 16
_NO_DETECTOR = 0.02  # mAP at IoU 0.5
_USUAL_THRESHOLD = 0.001  # of scores, where mAP is published
_CHECK = "check the labels, and how files are scaled (-N, -D, --pixel-range)."


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Validation(Displayed):
    """A Validation has the true and the predicted class of each sample. Its subclasses score the other tasks.

    Shares are from 0 to 1, and what is quantized is None for a float model.
    """

    task: ClassVar[Task] = "classification"

    samples: list[str]
    labels: Array
    float_predictions: Array
    quantized_predictions: Array | None
    class_names: Sequence[str] = ()
    is_imported: bool = False  # so that float is the model dequantized
    has_labels: bool = True  # or else `labels` are the float predictions

    @cached_property
    def float_metrics(self) -> dict[str, float]:
        return self._metrics(self.float_predictions, self.labels)

    @cached_property
    def quantized_metrics(self) -> dict[str, float] | None:
        return None if self.quantized_predictions is None else self._metrics(self.quantized_predictions, self.labels)

    @cached_property
    def agreement_metrics(self) -> dict[str, float] | None:
        """Scores the quantized predictions with the float ones as labels."""
        quantized = self.quantized_predictions
        return None if quantized is None else self._metrics(quantized, self.float_predictions)

    @property
    def float_accuracy(self) -> float:
        return self._accuracy(self.float_metrics)

    @property
    def quantized_accuracy(self) -> float | None:
        return None if self.quantized_metrics is None else self._accuracy(self.quantized_metrics)

    @property
    def agreement(self) -> float | None:
        return None if self.agreement_metrics is None else self._accuracy(self.agreement_metrics)

    @property
    def beats_chance(self) -> bool:
        """Tells whether the float model agrees with the labels more than it would with shuffled ones."""
        chance = sum(
            np.mean(self.labels == label) * np.mean(self.float_predictions == label) for label in set(self.labels)
        )
        return bool(self.float_accuracy - chance > _SURE_DEVIATIONS * (chance * (1 - chance) / len(self.labels)) ** 0.5)

    def table(self) -> Table:
        """Returns the figures for each class or output and for all, with a summary in the notes."""
        summary = self.summary() + " The model is not quantized." * (self.quantized_predictions is None)
        notes = [summary, *self._hints()]
        if self.is_imported and self.quantized_predictions is not None:
            notes.append("Float is this model dequantized, and not the model that it was converted from.")
        return Table(self._rows(), [*notes, *self._examples()])

    def show(self) -> str:
        """Returns what the shell's `validate` prints."""
        return self.table().show()

    def summary(self) -> str:
        """Returns the main figure, in float and quantized, as a line of text."""
        text = f"Top-1 on {len(self.samples):,} sample(s): {self.float_accuracy:.2%} in float"
        if self.quantized_predictions is None:
            return f"{text}."
        return f"{text}, {self.quantized_accuracy:.2%} quantized. They agree on {self.agreement:.2%}."

    def _headline(self) -> str:
        return self.summary().removesuffix(".")

    def _blocks(self) -> list[Block]:
        table = self.table()
        return Table(table.rows, table.notes[1:]).blocks()  # the first note is the headline

    def _metrics(self, predictions: Array, labels: Array) -> dict[str, float]:
        return {"accuracy": float(np.mean(predictions == labels))}

    def _accuracy(self, metrics: dict[str, float]) -> float:
        if "accuracy" not in metrics:
            raise NNToolError(
                f"{self.task} has no accuracy: float_metrics and quantized_metrics have {', '.join(metrics)}"
            )
        return metrics["accuracy"]

    def _class_cells(self, label: int) -> Row:
        return {"class": label, "name": self.class_names[label] if label < len(self.class_names) else None}

    def _rows(self) -> list[Row]:
        classes = np.unique(self.labels).tolist()
        rows = [self._class_cells(label) | _cells(self, self.labels == label) for label in classes]
        return [*rows, {"class": "all"} | _cells(self, np.ones(len(self.labels), bool))]

    def _hints(self) -> list[str]:
        classes = len(np.unique(self.labels))
        return [f"That is near chance: {_CHECK}"] * (classes > 2 and self.float_accuracy < _NEAR_CHANCE / classes)

    def _examples(self) -> list[str]:
        if self.task != "classification" or (quantized := self.quantized_predictions) is None:
            return []
        differing = np.flatnonzero(quantized != self.float_predictions)
        lines = [
            f"  {self.samples[at]}: label {self.labels[at]}, float {self.float_predictions[at]}, "
            f"quantized {quantized[at]}"
            for at in differing[:_DISAGREEMENTS_SHOWN]
        ]
        more = len(differing) - _DISAGREEMENTS_SHOWN
        return lines + [f"  and {more:,} more on which they differ"] * (more > 0)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class RegressorValidation(Validation):
    """A RegressorValidation has a row of targets and of predictions for each sample."""

    task: ClassVar[Task] = "regression"

    def summary(self) -> str:
        text = f"RMSE on {len(self.samples):,} sample(s): {self.float_metrics['rmse']:.4g} in float"
        if not (self.quantized_metrics and self.agreement_metrics):
            return f"{text}."
        quantized, between = self.quantized_metrics["rmse"], self.agreement_metrics["rmse"]
        return f"{text}, {quantized:.4g} quantized, and {between:.4g} between the two."

    def _metrics(self, predictions: Array, labels: Array) -> dict[str, float]:
        errors, varies = predictions - labels, np.ptp(labels, axis=0) > 0
        explained = 1 - np.mean(errors**2, axis=0)[varies] / labels.var(axis=0)[varies]
        return {
            "mae": float(np.mean(abs(errors))),
            "rmse": float(np.mean(errors**2) ** 0.5),
            "max_error": float(abs(errors).max()),
            "r2": float(explained.mean()) if varies.any() else math.nan,
        }

    def _rows(self) -> list[Row]:
        size = self.labels.shape[1]
        outputs = {str(at): slice(at, at + 1) for at in range(size) if 1 < size <= _MOST_OUTPUTS_SHOWN}
        models = {"float": self.float_predictions, "quantized": self.quantized_predictions}
        rows: list[Row] = []
        for output, part in (outputs | {"all": slice(None)}).items():
            for model, values in models.items():
                if values is not None:
                    figures = map(Figure, self._metrics(values[:, part], self.labels[:, part]).values())
                    cells = zip(("MAE", "RMSE", "max error", "R2"), figures, strict=True)
                    rows.append({"output": output, "model": model, **dict(cells)})
        return rows

    def _hints(self) -> list[str]:
        return [f"That is no better than the targets' mean: {_CHECK}"] * (self.float_metrics["r2"] <= 0)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class DetectorValidation(Validation):
    """A DetectorValidation has a row for each true or detected box: its sample, class, score, box and is_crowd."""

    task: ClassVar[Task] = "detection"

    score_threshold: float

    def summary(self) -> str:
        text = f"mAP at IoU 0.5 to 0.95 on {len(self.samples):,} sample(s): "
        if self.quantized_metrics and not self.has_labels:
            return f"{text}{self.quantized_metrics['map']:.2%} quantized, with the float model's boxes as labels."
        quantized = f", {self.quantized_metrics['map']:.2%} quantized" if self.quantized_metrics else ""
        return f"{text}{self.float_metrics['map']:.2%} in float{quantized}."

    def _metrics(self, predictions: Array, labels: Array) -> dict[str, float]:
        return _mean_precisions(list(average_precisions(predictions, labels).values()))

    def _rows(self) -> list[Row]:
        classes, counts = np.unique(self.labels["class"][~self.labels["is_crowd"]], return_counts=True)
        rows = [self._class_cells(int(label)) | {"boxes": int(n)} for label, n in zip(classes, counts, strict=True)]
        rows.append({"class": "all", "boxes": int(counts.sum())})
        models = {"float": self.float_predictions if self.has_labels else None, "quantized": self.quantized_predictions}
        for model, found in models.items():
            if found is not None:
                by_class = list(average_precisions(found, self.labels).values())
                for row, chosen in zip(rows, [*([one] for one in by_class), by_class], strict=True):
                    means = _mean_precisions(chosen)
                    row[f"{model} AP %"] = Figure(100 * means["map"], ".2f")
                    row[f"{model} AP50 %"] = Figure(100 * means["map50"], ".2f")
        return rows

    def _hints(self) -> list[str]:
        hints = []
        if self.has_labels and self.float_metrics["map50"] < _NO_DETECTOR:
            hints.append(f"That is next to nothing: classes count from 0, with no background. Also {_CHECK}")
        if self.has_labels and self.score_threshold > _USUAL_THRESHOLD:
            hints.append(
                f"Boxes that score under {self.score_threshold:g} are dropped. Published figures keep nearly all: "
                f"`ssd_setter nms_score_threshold {_USUAL_THRESHOLD:g}` does so."
            )
        return hints


def _mean_precisions(by_class: list[Array]) -> dict[str, float]:
    means = np.mean(by_class, axis=0) if by_class else np.full(len(IOU_THRESHOLDS), math.nan)
    return {"map": float(means.mean()), "map50": float(means[0]), "map75": float(means[5])}


def _cells(result: Validation, chosen: Array) -> Row:
    def percent(first: Array | None, second: Array) -> Figure | None:
        return None if first is None else Figure(100 * float(np.mean((first == second)[chosen])), ".2f")

    return {
        "samples": int(chosen.sum()),
        "float %": percent(result.float_predictions, result.labels),
        "quantized %": percent(result.quantized_predictions, result.labels),
        "agreement %": percent(result.quantized_predictions, result.float_predictions),
    }
