"""Puts an audio front end in front of an input, which then takes a microphone's samples."""

import math
from dataclasses import dataclass, replace

from nntool.audio.front_end import FrontEnd
from nntool.errors import NNToolError
from nntool.graph import Dim, NNGraph, Parameters, QType
from nntool.graph.history import append
from nntool.graph.nngraph import Tensor, copy_node
from nntool.graph.ops import InputParameters, ReshapeParameters, Sound, TransposeParameters
from nntool.graph.qtype import Q15
from nntool.model.camera import lone_quantize


@dataclass(frozen=True)
class Microphone:
    """A Microphone is a front end, with the way in which one input of a network holds its frames."""

    front_end: FrontEnd
    frames: int
    time_axis: int | None  # None if the input is flat
    has_features_first: bool

    @staticmethod
    def of(spec: str, node: InputParameters) -> "Microphone":
        """Fits the front end that `spec` names to an input, or refuses."""
        from nntool.audio.spec import parse_front_end  # most runs have no sound

        front_end, shape = parse_front_end(spec), node.dims.shape
        frames, rest = divmod(node.dims.size(), features := front_end.features)
        long_axes = [axis for axis, size in enumerate(shape) if size > 1]
        if not rest and len(long_axes) < 2:
            return Microphone(front_end, frames, None, front_end.has_features_first)
        if not rest and sorted(shape[axis] for axis in long_axes) == sorted((frames, features)):
            is_first = front_end.has_features_first if frames == features else shape[long_axes[0]] == features
            return Microphone(front_end, frames, long_axes[is_first], is_first)
        raise NNToolError(
            f"{spec} gives {features} features a frame, but {node.name} is {node.dims}: "
            "name the front end that the model was trained with"
        )

    def attach(self, G: NNGraph, source: InputParameters, new_frames: int | None, *, goes_on: bool = False) -> None:
        """Adds the front end's nodes. The input takes a whole clip, or else the samples of `new_frames` frames.

        If the network `goes_on` from one clip to the next, so does what the front end has adapted to.
        """
        front_end, shape = self.front_end, source.dims.shape
        frames = source.dims.size() // front_end.features  # fewer than its own, once the network is streamed
        quantize = lone_quantize(G, source)
        fresh = frames if goes_on and front_end.adapts else new_frames
        front = front_end.graph(frames, (quantize or source).out_qs[0], fresh)
        if quantize:
            G.bypass(quantize)
        readers, length = G.out_edges(source), front.input_nodes()[0].dims.size()
        advance = (new_frames or frames) * front_end.hop if length == front_end.span(new_frames or frames) else length
        source.dims, source.out_qs, source.pixel_ranges = Dim.unnamed([1, length]), [Q15], ()
        source.sound = Sound(front_end.rate, advance, front_end.hop, is_stream=new_frames is not None)
        source.bind([], [])
        features = _copy_into(G, front, source)
        if self.has_features_first:
            features = append(G, TransposeParameters(f"{source.name}_by_band", transpose=(1, 0)), features)
        features = append(G, ReshapeParameters(features_name(source.name), shape=tuple(shape)), features)
        for edge in readers:
            G.reconnect(edge, features)
        for output in G.output_nodes():
            output.warm_up = max(output.warm_up, math.ceil(frames / (new_frames or frames)) - 1)

    def alone(self, node: InputParameters, *, is_stream: bool) -> NNGraph:
        """Returns a graph from samples to the real values that the input takes."""
        G = NNGraph()
        source = G.add_input(node.dims, node.name, QType())
        G.connect((source, 0), G.add_output(G.unique_name("features")))
        self.attach(G, source, self.frames if is_stream else None)
        source.sound = source.sound and replace(source.sound, is_stream=True)  # a long recording is many clips
        G.add_dimensions()
        return G


def features_name(input_name: str) -> str:
    """Returns the name of the node that holds what an input took before it had a front end."""
    return f"{input_name}_features"


def _copy_into(G: NNGraph, front: NNGraph, source: InputParameters) -> Tensor:
    """Copies a front end's nodes behind an input, and returns its result."""
    copies: dict[Parameters, Parameters] = {front.input_nodes()[0]: source}
    (output,) = front.output_nodes()
    for node in front.steps():
        if node not in copies and node is not output:
            copies[node] = own = copy_node(node)
            own.name = f"{source.name}_{node.name}"
            if own.name == features_name(source.name):
                own.name = f"{source.name}_{node.op_name}"
            append(G, own, *((copies[edge.from_node], edge.from_idx) for edge in front.in_edges(node)))
    result, index = front.in_edges(output)[0].tensor
    return copies[result], index
