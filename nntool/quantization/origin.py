"""An origin is what a quantized graph was made from. It is enough to quantize again, without samples."""

from dataclasses import dataclass, field, replace

from nntool.graph import Array, NNGraph, QType

Range = tuple[float, float]
Value = bool | int | float | str  # of an option or a setting
Options = dict[str, Value]


def tensor_key(name: str, output: int = 0) -> str:
    """Returns the key of a node's output in a calibration."""
    return f"{name}:{output}"


def inner_key(name: str, part: str) -> str:
    """Returns the key of a tensor inside a recurrent layer."""
    return f"{name}:inner.{part}"


def extremes_key(name: str) -> str:
    """Returns the key of the lowest and highest value that an input was given. Its own range may be wider."""
    return f"{name}:extremes"


def weights_key(name: str, index: int = 1, bits: int = 8, *, has_one_scale: bool = False) -> str:
    """Returns the key of the weights at one of a node's inputs, as they are rounded to these bits."""
    return f"{name}:in{index}" + (f".int{bits}" if bits < 8 else "") + (".tensor" if has_one_scale else "")


def gate_key(name: str, index: int) -> str:
    """Returns the key of both vectors that make a recurrent gate's sums, by the position of the input's matrix."""
    return f"{name}:gate{index}"


@dataclass(frozen=True)
class Weights:
    """Weights holds int8 weights, and the real bias that makes up for their rounding. Both include the gains."""

    stored: Array
    qtype: QType
    bias: Array


@dataclass(frozen=True)
class Drift:
    """A Drift is what a filter's bias gains to make up for its input's mean error, with that input type only."""

    input_q: QType
    offsets: Array


@dataclass(frozen=True)
class Calibration:
    """A Calibration is what was learnt from samples. Tensors go by `tensor_key`, and weights by `weights_key`."""

    # By `clip_type`, after the gains. "auto" is the one that measured best.
    ranges: dict[str, dict[str, Range]] = field(default_factory=dict)
    # What each channel, on the last axis, was multiplied by to fill its tensor's range.
    gains: dict[str, Array] = field(default_factory=dict)
    weights: dict[str, Weights] = field(default_factory=dict)
    drifts: dict[str, Drift] = field(default_factory=dict)  # by the filter's name
    # The types of an imported graph's inputs and outputs, by name: the application is written for them.
    # For a float input that is quantized at once, it is the type that it gets, which says what pixels mean.
    interface: dict[str, QType] = field(default_factory=dict)
    # The width that an input or output needs, by name, where 8 bits would destroy its values. 32 stands for float.
    edge_bits: dict[str, int] = field(default_factory=dict)
    # The inputs and outputs that the quantizer itself widened. An application, written for 8 bits there, keeps those.
    widened_edges: list[str] = field(default_factory=list)
    # The input options that gave the samples' values their meaning, by their Python keywords.
    reading: Options = field(default_factory=dict)
    # The bits that a budget of flash left to a node's weights. Its own option comes first.
    weight_bits: dict[str, int] = field(default_factory=dict)

    @property
    def is_measured(self) -> bool:
        """Says whether it comes from samples, and not from the types of an imported graph."""
        return "auto" in self.ranges


@dataclass(frozen=True)
class Origin:
    """An Origin holds a float graph that has been through every pass, with its calibration and options.

    Its operators keep their names when they are quantized.
    """

    graph: NNGraph
    calibration: Calibration
    graph_options: Options = field(default_factory=dict)
    node_options: dict[str, Options] = field(default_factory=dict)
    # The quantized nodes that a program has changed since. This origin no longer gives their graph.
    edited_nodes: list[str] = field(default_factory=list)

    def copy(self) -> "Origin":
        return replace(self, graph=self.graph.copy())
