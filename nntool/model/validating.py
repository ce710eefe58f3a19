"""Runs labelled samples through a classifier, a regressor or a detector, in float and quantized."""

import math
import os
from collections.abc import Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass
from typing import Any, get_args

import numpy as np

from nntool.errors import NNToolError
from nntool.graph import Array, NNGraph, Parameters, execution, ops
from nntool.model.analysis import Pairs
from nntool.model.recipe import Recipe
from nntool.progress import progress
from nntool.quantization.dequantize import is_quantized
from nntool.reports.detections import DetectorOutputs, detector_outputs
from nntool.reports.validation import DetectorValidation, RegressorValidation, Task, Validation
from nntool.samples.annotations import box_table, boxes_beside, given_boxes, read_boxes, without_background
from nntool.samples.batches import Dataset, in_numpy
from nntool.samples.datasets import PAIR_FORMS, Data, sources_of
from nntool.samples.labels import (
    FOLDERS,
    FoundLabels,
    Labels,
    Place,
    are_classes,
    as_classes,
    as_targets,
    find_labels,
)
from nntool.samples.options import InputOptions
from nntool.samples.pixels import picture_shape
from nntool.samples.samples import Entry
from nntool.samples.sources import IMAGE_SUFFIXES, naming

_EVEN_ODDS = 0.5


class ThresholdError(NNToolError):
    """A ThresholdError says that a model's one score is no probability, so that nothing tells where class 1 begins."""


@dataclass(frozen=True, kw_only=True)
class Scoring:
    """A Scoring says what a model's answers are held against, and how they are read."""

    labels: Labels = None
    class_names: Sequence[str] = ()
    node: str | None = None  # that gives the answers, in place of a detector or the first output
    threshold: float | None = None
    task: Task | None = None


def validate(recipe: Recipe, data: Data, options: InputOptions, scoring: Scoring) -> Validation:
    """Returns a model's answers in float and quantized, beside the true ones."""
    if not math.isfinite(scoring.threshold or 0):
        raise NNToolError(f"the threshold must be a number, such as 0.5, not {scoring.threshold}")
    if scoring.task not in (None, *get_args(Task)):
        raise NNToolError(f"unknown task {scoring.task!r}: choose from {', '.join(get_args(Task))}")
    recipe = recipe.unstreamed()
    G = recipe.graph
    if scoring.node is not None and scoring.node not in G:
        raise NNToolError(f"{scoring.node} only serves the graph's interface: choose the output, or an earlier node")
    detectors = detector_outputs(G) if scoring.node is None and scoring.task in (None, "detection") else []
    if scoring.task == "detection" and not detectors:
        raise NNToolError(f"{G.name} does not end in an SSD's detector, or that of `detect`, or a node was chosen")
    sources = sources_of(recipe.inputs(), data, options, "labels" if scoring.labels is None else "comparison")
    if isinstance(sources, Dataset) and sources.is_shuffled and not isinstance(scoring.labels, int | None):
        raise NNToolError("the loader shuffles, which parts samples from these labels: let it give (x, y) pairs")
    run = _Run(recipe, Pairs(recipe, sources, options), scoring)
    if detectors:
        return _score_boxes(run, detectors[0], options)
    return _score_values(run, G.output_nodes()[0] if scoring.node is None else G[scoring.node])


class _Run:
    """Takes the samples through both graphs once, and notes what each was called and labelled."""

    def __init__(self, recipe: Recipe, pairs: Pairs, scoring: Scoring) -> None:
        self.recipe, self.scoring, self._pairs = recipe, scoring, pairs
        self.is_quantized = recipe.is_quantized
        self.places: list[Place] = []
        self.truths: list[Any] = []
        self.is_known = pairs.samples.total is not None  # so that the labels can be checked before the model runs
        for entry in pairs.samples.entries:
            self._note(entry)

    def _note(self, entry: Entry) -> None:
        truth = entry.truth()
        if truth is not None and self.scoring.labels is not None:
            raise NNToolError("the samples come with labels: leave out `labels`, or give the inputs alone")
        if self.places and (truth is not None) != bool(self.truths):
            raise NNToolError(f"only one of {self.places[0][0]} and {entry.label} comes with a label")
        self.places.append((entry.label, entry.path))
        self.truths += [] if truth is None else [deepcopy(truth)]  # a generator may fill the same array again

    def answers(self, nodes: Sequence[Parameters]) -> Iterator[list[list[Array]]]:
        """Yields each sample's real values at the nodes: in float and, if the model is, quantized."""
        reference, samples = self._pairs.reference, self._pairs.samples
        if missing := [node.name for node in nodes if (node, 0) not in reference.counterparts]:
            raise NNToolError(f"the float model has no {missing[0]}: choose a later node")
        for sample in progress(iter(samples), "Validating", samples.total):
            if not self.is_known:
                self._note(sample.entry)
            values = reference.run(self._pairs.real_inputs(sample))
            both = [[values[node, 0] for node in nodes]]
            if self.is_quantized:
                stored = execution.execute(self.recipe.graph, sample.arrays)
                both.append([reference.real((node, 0), stored[node.step_idx][0]) for node in nodes])
            yield both

    def scored(self, kind: type[Validation], labels: Array, answers: list[Array] | Array, **more: Any) -> Validation:
        return kind(
            samples=[name for name, _ in self.places],
            labels=labels,
            float_predictions=answers[0],
            quantized_predictions=answers[1] if self.is_quantized else None,
            is_imported=self.recipe.origin is None,
            **more,
        )


def _score_values(run: _Run, node: Parameters) -> Validation:
    scoring = run.scoring
    truth = _truth(run, node) if run.is_known else None
    outputs = []
    for both in run.answers([node]):
        outputs.append([values.ravel() for (values,) in both])
        if scoring.labels is None and not run.truths and run.places[0][1] is None:
            _truth(run, node)  # which refuses, before the rest of a dataset has run
    is_classifier, labels = truth or _truth(run, node)
    answers: Array = np.array(outputs).swapaxes(0, 1)
    if not is_classifier:
        return run.scored(RegressorValidation, labels, answers.astype(np.float64))
    if answers.shape[-1] > 1:
        return run.scored(Validation, labels, answers.argmax(axis=-1), class_names=scoring.class_names)
    if _class_count(node) is None:
        return run.scored(Validation, labels, answers[..., 0].astype(np.int64), class_names=scoring.class_names)
    classes = (answers[..., 0] > _threshold(run, node, answers[0])).astype(np.int64)
    return run.scored(Validation, labels, classes, class_names=scoring.class_names)


def _threshold(run: _Run, node: Parameters, scores: Array) -> float:
    """Returns the score above which a sample is of class 1. Only a probability has a usual one."""
    if run.scoring.threshold is not None:
        return run.scoring.threshold
    if _gives_probabilities(run.recipe.graph, node) or (abs(scores - _EVEN_ODDS) <= _EVEN_ODDS).all():
        return _EVEN_ODDS
    raise ThresholdError(
        f"the labels are two classes, but {node.name} gives {scores.min():.3g} to {scores.max():.3g}, "
        "which is no probability: say --class_thr 0 for logits, --class_thr 0.5 for estimates of 0 and 1, "
        "or --task regression (threshold and task in Python)"
    )


def _truth(run: _Run, node: Parameters) -> tuple[bool, Array]:
    """Tells whether the labels are classes, and returns those or else the targets."""
    scoring, G, dim = run.scoring, run.recipe.graph, node.out_dims[0]
    labels, names, is_vector = in_numpy(scoring.labels), scoring.class_names, max(dim.shape, default=1) == dim.size()
    inputs = sum(not given.is_state for given in G.input_nodes())
    if labels is None and not run.truths and run.places[0][1] is None:
        forms = f"{G.name} has {inputs} inputs, so {PAIR_FORMS}" if inputs > 1 else "give (x, y) pairs, or `labels`"
        raise NNToolError(f"{run.places[0][0]} has no file of its own to take a label from: {forms}")
    is_by_name = not run.truths and (labels is None or isinstance(labels, int) or str(labels) == FOLDERS)
    if is_by_name and scoring.task == "regression":
        raise NNToolError("a regressor needs its targets: give them with --labels")
    classes = _class_count(node)
    if is_by_name and not is_vector:
        raise _no_scores(node)
    if run.truths:
        found = FoundLabels(run.truths, "its pair")
    else:
        found = find_labels(labels, run.places, classes, names, dim.size())
    if scoring.task:
        is_classifier = scoring.task == "classification"
    elif not is_vector:
        is_classifier = np.size(found.values[0]) != dim.size()
    else:
        is_score = dim.size() == 1 and _gives_probabilities(G, node)
        is_classifier = is_by_name or bool(names) or classes is None or are_classes(found, dim.size(), is_score)
    if not is_classifier:
        if is_quantized(qtype := node.out_qs[0]) and getattr(found.values[0], "dtype", object) == qtype.dtype:
            raise NNToolError(
                f"the targets are {qtype.dtype.name}, as {node.name} is, so they may be stored values or real ones: "
                "give the real ones as floats"
            )
        return False, as_targets(found, run.places, dim.shape)
    if not is_vector:
        raise _no_scores(node)
    return True, as_classes(found, run.places, classes, names)


def _no_scores(node: Parameters) -> NNToolError:
    return NNToolError(
        f"{node.name} is {node.out_dims[0]}, and validate needs one score for each class, or a target for each value: "
        "--prediction_step_idx chooses another node, `detect` decodes a YOLO head, and qerror measures any model"
    )


def _class_count(node: Parameters) -> int | None:
    """Returns how many classes a node would tell apart, or None if it gives the class itself."""
    size = node.out_dims[0].size()
    return None if size == 1 and node.out_qs[0].dtype.name in ("int32", "int64") else max(size, 2)


def _gives_probabilities(G: NNGraph, node: Parameters) -> bool:
    """Tells whether a node's values are truth values, or come straight from a sigmoid or a softmax."""
    while isinstance(node, ops.OutputParameters | ops.MoveParameters | ops.QuantizeParameters):
        node = G.in_edges(node)[0].from_node
    return node.gives_probabilities or node.out_qs[0].dtype.kind == "b"


def _score_boxes(run: _Run, detector: DetectorOutputs, options: InputOptions) -> Validation:
    node, outputs = detector.node, run.recipe.graph.output_nodes()
    names = without_background(run.scoring.class_names, node.classes)
    truth = _true_boxes(run, node, names, options) if run.is_known else None
    tables = [
        [_detected(node, sample, *values) for values in both]
        for sample, both in enumerate(run.answers([outputs[place] for place in detector.places]))
    ]
    truth = truth if run.is_known else _true_boxes(run, node, names, options)
    found = [np.concatenate(column) for column in zip(*tables, strict=True)]
    least = float(node.parameters["nms_score_threshold"])
    if truth is None and not len(found[0]):
        raise NNToolError(f"there are no labels, and the float model finds no box that scores {least:g}")
    labels = found[0] if truth is None else truth
    more = {"class_names": names, "has_labels": truth is not None, "score_threshold": least}
    return run.scored(DetectorValidation, labels, found, **more)


def _detected(node: ops.DetectorParameters, sample: int, *outputs: Array) -> Array:
    (boxes,), (classes,), (scores,), count = outputs
    rows = node.filled_rows(int(count.item()))
    return box_table(sample, classes[rows], boxes[rows], scores[rows])


def _true_boxes(run: _Run, node: ops.DetectorParameters, names: Sequence[str], options: InputOptions) -> Array | None:
    labels, places = in_numpy(run.scoring.labels), run.places
    truth: Array | None
    if isinstance(labels, str | os.PathLike) and labels != FOLDERS:
        truth = read_boxes(labels, places, node.classes, names)
    elif labels is None and not run.truths:
        truth = boxes_beside(places, node.classes)
    else:
        given = run.truths or labels
        if not isinstance(given, list | np.ndarray) or len(given) != len(places):
            raise NNToolError(f"a detector needs the boxes of each of its {len(places):,} samples: see --labels")
        tables = []
        for sample, ((name, _), label) in enumerate(zip(places, given, strict=True)):
            with naming(name):
                tables.append(given_boxes(label, sample, _image_size(run, places[sample]), node.classes))
        truth = np.concatenate(tables)
    if truth is None:
        if not run.is_quantized:
            raise NNToolError("there are no labels, and no quantized model to compare with float: give --labels")
        return None
    if not node.has_relative_boxes:
        raise NNToolError(f"{node.name} takes no image, so its boxes cannot be compared with labels")
    if options.zero_pad or options.slices:
        raise NNToolError("padding or slicing an image moves its boxes: validate on whole images")
    if truth["is_crowd"].all():
        raise NNToolError("the labels have no box in any of the samples")
    return truth


def _image_size(run: _Run, place: Place) -> tuple[int, int] | None:
    """Returns the height and width that a sample's pixels are counted in: its file's, or else the input's."""
    if (path := place[1]) and path.suffix.lower() in IMAGE_SUFFIXES:
        from nntool.samples.images import open_image  # Pillow is slow to import

        image = open_image(path, InputOptions(mode="L"))
        return image.height, image.width
    picture = picture_shape(run.recipe.graph.input_nodes()[0].out_dims[0].shape)
    return picture and (picture.height, picture.width)
