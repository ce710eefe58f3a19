"""Derives the graph that follows time: the network behind its microphones, taking a clip or a step of a stream."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from nntool.errors import NNToolError
from nntool.graph import NNGraph
from nntool.graph.ops import Sound, SpectrogramParameters
from nntool.graph.qtype import Q15
from nntool.model.microphone import Microphone


@dataclass(frozen=True)
class Listener:
    """A Listener is the derived graph, and says how its network was streamed."""

    graph: NNGraph
    time_axes: Mapping[str, int] = field(default_factory=dict)  # by input
    obstacle: str = ""  # why only the front end is streamed


def microphones_of(G: NNGraph, specs: Mapping[str, str]) -> dict[str, Microphone]:
    """Fits each front end to its input."""
    inputs = {node.name: node for node in G.input_nodes() if not node.is_state}
    if unknown := [name for name in specs if name not in inputs]:
        raise NNToolError(f"unknown input {unknown[0]!r}: choose from {', '.join(inputs)}")
    return {name: Microphone.of(spec, inputs[name]) for name, spec in specs.items()}


def has_state(G: NNGraph) -> bool:
    """Tells whether a run leaves anything for the next."""
    return any(node.state_updates() for node in G.nodes())


def listener(windowed: NNGraph, specs: Mapping[str, str], steps: int | None, time_axis: int | None) -> Listener:
    """Streams a network over a window of time if `steps` are given, and puts it behind its front ends.

    Behind a front end, a network that cannot be streamed runs on a window of features that moves on.
    """
    if not specs and steps is None:
        return Listener(windowed)
    microphones, keeps_state = microphones_of(windowed, specs), has_state(windowed)
    if steps is None or (microphones and keeps_state):
        _require_own_steps(windowed, microphones, steps)
        heard = Listener(windowed.copy())
    else:
        heard = _streamed(windowed, microphones, steps, time_axis)
    for node in heard.graph.input_nodes():
        if node.name in microphones:
            microphones[node.name].attach(heard.graph, node, steps, goes_on=keeps_state)
    heard.graph.add_dimensions()
    return heard


def with_own_front_end(heard: Listener, reading: Mapping[str, object]) -> Listener:
    """Lets a streamed network that makes its own spectrogram take recordings, at the rate of its calibration's."""
    rate, is_raw = reading.get("sample_rate"), reading.keys() <= {"sample_rate"}
    if heard.time_axes and isinstance(rate, int) and is_raw and heard.graph.nodes(SpectrogramParameters):
        for node in heard.graph.input_nodes():
            steps = node.dims.size()
            if node.name in heard.time_axes and node.out_qs == [Q15] and node.dims[heard.time_axes[node.name]] == steps:
                node.sound = node.sound or Sound(rate, steps, steps, is_stream=True)
    return heard


def listener_text(heard: Listener) -> str:
    """Words what each input takes in a run, and when results begin."""
    lines = []
    for node in (node for node in heard.graph.input_nodes() if not node.is_state):
        text = f"{node.name} takes {node.out_qs[0].dtype} {node.out_dims[0]}"
        if node.name in heard.time_axes:
            text += f", with time along axis {heard.time_axes[node.name]}"
        if sound := node.sound:
            new = f", {sound.advance:,} of them new in each run" if sound.is_stream else ""
            text = f"{node.name} takes {node.dims.size():,} 16-bit samples at {sound.rate:,} Hz{new}"
        lines.append(f"{text}.")
    if heard.obstacle:
        lines.append(f"Each run computes the new features, and the network on their whole window: {heard.obstacle}.")
    if warm_up := max(node.warm_up for node in heard.graph.output_nodes()):
        lines.append(f"After a reset, run {warm_up + 1:,} gives the first whole result.")
    return "\n".join(lines)


def _require_own_steps(G: NNGraph, microphones: Mapping[str, Microphone], steps: int | None) -> None:
    for name, microphone in microphones.items():
        if steps not in (None, frames := microphone.frames):
            raise NNToolError(
                f"{G.name} keeps state of its own, and {name} takes {frames} frames a run: give --stream {frames}"
            )


def _streamed(windowed: NNGraph, microphones: Mapping[str, Microphone], steps: int, time_axis: int | None) -> Listener:
    """Returns a new graph that takes steps, or else a copy with the reason why it takes the whole window."""
    from nntool.graph.streaming import StreamError, stream

    axes = {node.name: time_axis for node in windowed.input_nodes() if time_axis is not None}
    for name, microphone in microphones.items():
        if steps > microphone.frames:
            raise NNToolError(f"--stream {steps}: the window of {name} has only {microphone.frames} frames")
        if not microphone.front_end.is_framewise:
            return Listener(windowed.copy(), obstacle=f"the front end of {name} scales or bounds the window as a whole")
        if microphone.time_axis is None:
            return Listener(windowed.copy(), obstacle=f"{name} has no axis for time")
        if time_axis is not None and time_axis % len(windowed[name].out_dims[0].shape) != microphone.time_axis:
            raise NNToolError(f"--time-axis {time_axis}: the frames of {name} lie along axis {microphone.time_axis}")
        axes[name] = microphone.time_axis
    try:
        streamed = stream(windowed, steps, axes or None)
    except StreamError as error:
        if not microphones:
            raise
        return Listener(windowed.copy(), obstacle=str(error))
    for node in streamed.graph.output_nodes():
        node.warm_up = streamed.warm_up
    return Listener(streamed.graph, streamed.axes)
