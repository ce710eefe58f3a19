"""Finds the time axis of each input, by trying them all and seeing which one the layers treat as time."""

import itertools
from collections.abc import Iterator, Mapping

from nntool.graph import NNGraph
from nntool.graph.streaming.flow import StreamError
from nntool.graph.streaming.timeline import Evidence
from nntool.graph.streaming.transform import Transform

MAX_TRIALS = 32


def find_axes(G: NNGraph, given: Mapping[str, int | None]) -> dict[str, int]:
    """Returns the time axis of each input that has one, with those that are given. Refuses to guess."""
    choices = list(itertools.islice(_choices(G, _checked(G, given)), MAX_TRIALS + 1))
    if not choices:
        raise StreamError(f"{G.name}: no input has an axis of time with more than one step")
    if len(choices) == 1 and any(axis is not None for axis in given.values()):
        return choices[0]
    if len(choices) > MAX_TRIALS:
        raise _ambiguous(G, dict.fromkeys(_described(G, axes) for axes in choices[:2]))
    trials = [Transform(G, axes) for axes in choices]
    refusals: dict[Transform, StreamError] = {}
    for trial in trials:
        try:
            trial.stride()
        except StreamError as error:
            refusals[trial] = error
    evidence = max(trial.evidence for trial in trials)
    likely = [trial for trial in trials if trial.evidence == evidence]
    working = [trial.axes for trial in likely if trial not in refusals]
    if evidence < Evidence.WINDOW:  # a batch is kept too, so an axis that was refused may be the one
        likely = [trial for trial in trials if trial in likely or (trial in refusals and trial.evidence >= 0)]
    if len(working) == 1 and (evidence >= Evidence.WINDOW or (evidence == Evidence.KEPT and len(likely) == 1)):
        return working[0]
    if working:
        raise _ambiguous(G, {_described(G, trial.axes): refusals.get(trial) for trial in likely})
    if len({str(refusals[trial]) for trial in likely}) == 1:
        raise refusals[likely[0]]
    causes = "".join(f"\n  along {_described(G, trial.axes)}: {refusals[trial]}" for trial in likely)
    raise StreamError(f"{G.name}: cannot be streamed{causes}")


def _checked(G: NNGraph, given: Mapping[str, int | None]) -> dict[str, int | None]:
    """Returns the given axes by the nodes' names, counted from the start."""
    nodes = {name: node for node in G.input_nodes() for name in (node.own_name, node.name)}
    axes: dict[str, int | None] = {}
    for name, axis in given.items():
        if name not in nodes:
            raise StreamError(f"{G.name} has no input {name!r}, only {', '.join(n.full_name for n in G.input_nodes())}")
        dims = nodes[name].dims
        if axis is not None and not (-dims.rank <= axis < dims.rank and dims.shape[axis] > 1):
            raise StreamError(f"{name}: its shape {dims} has no axis {axis} with more than one step")
        axes[nodes[name].name] = None if axis is None else axis % dims.rank
    return axes


def _choices(G: NNGraph, given: Mapping[str, int | None]) -> Iterator[dict[str, int]]:
    """Yields each way to give the inputs time axes of one length. An input without such an axis has no time."""
    shapes = {node.name: node.dims.shape for node in G.input_nodes()}
    fixed = {name: axis for name, axis in given.items() if axis is not None}
    lengths = {shapes[name][axis] for name, axis in fixed.items()}
    if len(lengths) > 1:
        raise StreamError(f"{G.name}: the time axes must have one length, which {_described(G, fixed)} do not")
    free = {name: shape for name, shape in shapes.items() if name not in given}
    for length in lengths or dict.fromkeys(size for shape in free.values() for size in shape if size > 1):
        options = [[(name, axis) for axis, size in enumerate(shape) if size == length] for name, shape in free.items()]
        for chosen in itertools.product(*filter(None, options)):
            yield fixed | dict(chosen)


def _described(G: NNGraph, axes: Mapping[str, int]) -> str:
    return " and ".join(f"axis {axis} of {name} ({G[name].out_dims[0]})" for name, axis in axes.items())


def _ambiguous(G: NNGraph, refusals: Mapping[str, StreamError | None]) -> StreamError:
    possible = ", or ".join(axes for axes, refusal in refusals.items() if not refusal)
    causes = "".join(f"\n  not along {axes}: {refusal}" for axes, refusal in refusals.items() if refusal)
    return StreamError(
        f"{G.name}: the layers do not show which axis is time, so give --time-axis. It could be {possible}{causes}"
    )
