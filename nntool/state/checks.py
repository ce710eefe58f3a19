"""Refuses what an edited state can get wrong and a model cannot, and which no operator therefore has a rule for."""

import math

import numpy as np

from nntool.graph import Array, NNGraph, Parameters
from nntool.graph.ops.curves import LookupParameters
from nntool.graph.ops.detection import DetectorParameters
from nntool.quantization.options import checked_options
from nntool.quantization.origin import Origin, tensor_key, weights_key
from nntool.state.problems import MisfitError

_FINITE_FIELDS = ("pixel_range", "pixel_ranges", "channel_ranges", "score_table", "span")
_FLOAT32_MAX = float(np.finfo(np.float32).max)
_LARGEST = 2.0**130  # float32's limit, and the room that a range is given


def check_graph(G: NNGraph) -> None:
    """Works out the shapes, and refuses a graph that could not run."""
    try:
        G.add_dimensions()
    except (ArithmeticError, AssertionError, LookupError, TypeError, ValueError) as error:
        # Nodes are numbered as they are reached, so the last with a number is the one that failed.
        name = next(node.name for node in reversed(G.steps()) if node.step_idx >= 0 or node is G[0])
        raise MisfitError(f"the fields of {name} do not fit its inputs ({error})") from None
    if not G.output_nodes():
        raise MisfitError("has no outputs")
    for output in G.output_nodes():
        for edge in G.out_edges(output):
            raise MisfitError(f"{edge.to_node.name} reads {output.name}, which is one of the model's outputs")
    for node in G.nodes():
        _check_reals(node)
        if len(node.out_qs) != len(node.out_dims):
            raise MisfitError(f"{node.name} has {len(node.out_dims)} output(s), but {len(node.out_qs)} type(s)")
        for index in node.state_updates():
            if G.in_edges(node)[index].from_node.is_constant:
                raise MisfitError(f"{node.name} updates its input {index}, which is a constant")
    for node in G.nodes(LookupParameters):
        if len(node.table) != 256 * node.out_qs[0].dtype.itemsize:
            raise MisfitError(f"the table of {node.name} does not have 256 values")
    for node in G.nodes(DetectorParameters):
        if node.score_table is not None and len(node.score_table) != 256:
            raise MisfitError(f"the score table of {node.name} does not have 256 values")
    for node in G.input_nodes():
        start = node.start
        if start is not None and (list(start.shape), start.dtype) != (node.dims.shape, node.out_qs[0].dtype):
            raise MisfitError(f"{node.name} starts from an array of another shape or type")


def _check_reals(node: Parameters) -> None:
    for name, value in node.attributes().items():
        for real in _reals(value):
            if (math.isfinite(real) or name in _FINITE_FIELDS) and not abs(real) <= _FLOAT32_MAX:
                raise MisfitError(f"the {name} of {node.name} is not within float32's range (found {real:g})")


def _reals(value: object) -> list[float]:
    if isinstance(value, tuple):
        return [real for item in value for real in _reals(item)]
    return [value] if isinstance(value, float) else []


def check_origin(origin: Origin) -> None:
    """Refuses options or a calibration that the quantizer could not use."""
    for options in (origin.graph_options, *origin.node_options.values()):
        if checked_options(options, has_samples=True) != options:
            raise MisfitError(f"the options {options} are not spelt as nntool saves them")
    G, calibration = origin.graph, origin.calibration
    if "minmax" not in calibration.ranges:
        raise MisfitError("the calibration has no minmax ranges")
    for ranges in calibration.ranges.values():
        for key, (low, high) in ranges.items():
            if not -_LARGEST <= low <= high <= _LARGEST:
                raise MisfitError(f"the range of {key} must be two finite float32 numbers, the lower one first")
    for name, qtype in calibration.interface.items():
        if qtype.is_per_channel:
            raise MisfitError(f"the type of {name} has more than one scale")
    for bits in set(calibration.weight_bits.values()):
        checked_options({"weight_bits": bits}, has_samples=False)
    keys: dict[str, list[str]] = {}  # of all the roundings of one input
    for key in calibration.weights:
        name, _, form = key.rpartition(":")
        keys.setdefault(f"{name}:{form.partition('.')[0]}", []).append(key)
    for node in G.steps():
        channels = [(dim.shape or [1])[-1] for dim in node.out_dims]
        for index, count in enumerate(channels):
            gains = calibration.gains.get(tensor_key(node.name, index))
            if gains is not None and not (_is_real_vector(gains, count) and np.all(gains > 0)):
                raise MisfitError(f"{node.name} needs a positive gain for each of its {count} channels")
        if (drift := calibration.drifts.get(node.name)) and not _is_real_vector(drift.offsets, channels[0]):
            raise MisfitError(f"{node.name} needs a finite drift for each of its {channels[0]} channels")
        for index, dim in enumerate(node.in_dims):
            for key in keys.get(weights_key(node.name, index), ()):
                weights = calibration.weights[key]
                if weights.stored.shape != tuple(dim.shape):  # then they are not used
                    continue
                rows = weights.stored.shape[0] if weights.stored.ndim else 0
                is_int8 = weights.stored.dtype == weights.qtype.dtype == np.int8
                if not (is_int8 and weights.qtype.scale.size in (1, rows) and _is_real_vector(weights.bias, rows)):
                    raise MisfitError(f"{key} must be int8, with a scale and a finite bias for each of {rows} rows")


def _is_real_vector(values: Array, length: int) -> bool:
    return values.shape == (length,) and values.dtype.kind == "f" and bool(np.isfinite(values).all())
