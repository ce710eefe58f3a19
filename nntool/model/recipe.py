"""Defines the recipe, all that nntool knows of a model. Every graph that is shown or compiled comes from it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from nntool.compiler import Network, optimize_graph, plan_network
from nntool.graph import NNGraph
from nntool.graph.interface import InterfaceOptions
from nntool.model.camera import Camera, formatters, split_cameras, with_cameras
from nntool.model.listening import Listener, has_state, listener, microphones_of, with_own_front_end
from nntool.options import Options
from nntool.quantization.origin import Origin, Value
from nntool.samples.inputs import ModelInputs
from nntool.tiler.planner import check_weights

if TYPE_CHECKING:
    from nntool.quantization.statistics import Statistics


class Observations(NamedTuple):
    """Observations are what weights need to be rounded anew. A saved state does not have them."""

    statistics: "Statistics"
    method: dict[str, Value]  # the options that held for this calibration only


@dataclass(frozen=True, eq=False)
class Recipe:
    """A Recipe is a network with its calibration, front ends, interface and settings.

    Nothing in one is ever changed, not even its graphs. A change makes a new recipe, which shares what is the same, so
    a failed change leaves nothing behind and the old recipe is the undo.
    """

    network: NNGraph  # as it was imported or quantized, with no front end and with its own inputs and outputs
    origin: Origin | None = None  # the float graph, calibration and options, once nntool has quantized it
    cameras: Mapping[str, Camera] = field(default_factory=dict)  # by the input's name
    interface: InterfaceOptions = field(default_factory=InterfaceOptions)
    settings: Mapping[str, Value] = field(default_factory=dict)  # those that differ from their defaults
    folder: Path = Path()  # of the file that it came from
    channels_first: frozenset[str] = frozenset()  # the inputs that the interface moves, so that their files may be too
    microphones: Mapping[str, str] = field(default_factory=dict)  # the audio front end's SPEC, by the input's name
    stream_steps: int | None = None  # the new steps of time in a run; None for a whole window
    time_axis: int | None = None  # of the inputs, if the user named it
    observations: Observations | None = None  # of the calibration that `origin` has

    @cached_property
    def windowed(self) -> NNGraph:
        """Returns the network behind its cameras, which still takes a whole window of features. This is saved."""
        return with_cameras(self.network, self.cameras)

    @cached_property
    def listener(self) -> Listener:
        heard = listener(self.windowed, self.microphones, self.stream_steps, self.time_axis)
        return with_own_front_end(heard, self.origin.calibration.reading) if self.origin else heard

    @property
    def graph(self) -> NNGraph:
        """Returns the network behind all its front ends, streamed if it is. This is compiled, run and exported."""
        return self.listener.graph

    def unstreamed(self) -> "Recipe":
        """Returns the recipe that takes whole clips or windows."""
        return self if self.stream_steps is None else replace(self, stream_steps=None, time_axis=None)

    def keeping_state(self) -> "Recipe":
        """Returns the recipe for runs that follow each other. Behind a microphone, those are steps of a stream."""
        if not self.microphones or self.stream_steps is not None:
            return self
        first, *_ = microphones_of(self.network, self.microphones).values()
        return replace(self, stream_steps=first.frames if has_state(self.network) else 1)

    @property
    def source(self) -> NNGraph:
        """Returns the graph that `network` is made from: the float one if nntool quantized it, or else itself."""
        return self.origin.graph if self.origin else self.network

    def with_graph(self, G: NNGraph) -> "Recipe":
        """Returns the recipe whose `windowed` graph is `G`, such as a state's or an edited one. It takes `G` apart."""
        cameras = split_cameras(G)
        return replace(self, network=G, cameras=cameras)

    @property
    def is_quantized(self) -> bool:
        """Tells whether nntool quantized the network, or it came with integer layers."""
        from nntool.quantization.adoption import has_integers  # it brings the quantizer

        return self.origin is not None or has_integers(self.network)

    def optimized(self) -> NNGraph:
        """Returns a copy of `graph` after every pass, and refuses one that cannot run."""
        optimize_graph(G := self.graph.copy())
        return G

    def planned(self, options: Options) -> Network:
        """Returns `graph` optimized and planned."""
        check_weights(self.graph, options.machine)
        return plan_network(self.optimized(), options)

    def inputs(self, G: NNGraph | None = None) -> ModelInputs:
        """Returns what samples are read for: `graph`, or a graph `G` that was made from it and has its inputs."""
        formats = {name: formatter.image_format for name, formatter in formatters(self.cameras).items()}
        axes = {name: axis for name, axis in self.listener.time_axes.items() if name not in self.microphones}
        G = self.graph if G is None else G
        return ModelInputs(G, self.settings, self.origin, self.channels_first, formats, axes)

    def network_inputs(self) -> ModelInputs:
        """Returns the same for `network`, whose inputs take what the front ends give."""
        return ModelInputs(self.network, self.settings, self.origin, self.channels_first)

    def in_own_layout(self) -> "Recipe":
        """Returns the recipe that reads every array in the model's own layout, as if it had never been adjusted."""
        return replace(self, interface=InterfaceOptions(), channels_first=frozenset())
