"""Tells what a model says of the values of its inputs. docs/inputs.md has the rules."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from nntool.errors import NNToolError
from nntool.graph import Array, NNGraph, Parameters, QType
from nntool.graph.ops import InputParameters
from nntool.quantization.dequantize import first_quantization, is_quantized
from nntool.quantization.origin import Origin, Range, Value, tensor_key
from nntool.samples.pixels import WHITE, Pixels, span_text
from nntool.samples.ranges import NEAR_RANGE, agrees, fits, lies_within, real_range, usual_pixel_range, usual_range


@dataclass(frozen=True)
class ModelInputs:
    """A ModelInputs is a graph to read samples for, with all else that decides how they are read."""

    G: NNGraph
    settings: Mapping[str, Value] = field(default_factory=dict)
    origin: Origin | None = None  # if nntool quantized the graph
    channels_first: frozenset[str] = frozenset()  # the inputs whose files may have their channels first
    camera_formats: Mapping[str, str] = field(default_factory=dict)  # of the inputs that take raw pixels
    time_axes: Mapping[str, int] = field(default_factory=dict)  # of the inputs that take a step of a stream
    front_ends: Mapping[str, NNGraph] = field(default_factory=dict)  # that make an input's features from sounds
    quantized: "ModelInputs | None" = None  # the model that users hold, if `G` is its float form to calibrate

    @property
    def reading(self) -> Mapping[str, Value]:
        """Returns the input options that the calibration's files were read with."""
        return self.origin.calibration.reading if self.origin else {}

    def imported_quantization(self, node: Parameters) -> QType:
        """Returns the first quantization that an input came with, which tuning may have changed since."""
        imported = self.origin.calibration.interface if self.origin and node.name not in self.camera_formats else {}
        return imported.get(node.name) or first_quantization(self.G, node)

    def stored_type(self, name: str, values: Array) -> QType | None:
        """Returns the input's quantized type, if these are stored values of it and not real ones."""
        if name not in self.G or not is_quantized(qtype := self.G[name].out_qs[0]) or values.dtype != qtype.dtype:
            return None
        calibrated = self.calibrated_range(self.G[name])
        return (
            None
            if calibrated and lies_within((int(values.min()), int(values.max())), calibrated, NEAR_RANGE)
            else qtype
        )

    def calibrated_range(self, node: Parameters) -> Range | None:
        """Returns what an input's samples spanned, if nntool calibrated the graph."""
        if self.origin is None or not self.origin.calibration.is_measured:
            return None
        return self.origin.calibration.ranges.get("minmax", {}).get(tensor_key(node.name))

    def known_range(self, node: Parameters) -> Range | None:
        """Returns what an input was calibrated on, or else is quantized for."""
        qtype = self.imported_quantization(node)
        return self.calibrated_range(node) or (real_range(qtype) if is_quantized(qtype) else None)

    def pixels(self, node: InputParameters) -> Pixels | None:
        """Returns what an input's pixels mean where no option says so, or None if that would be a guess."""
        if quantized := self.quantized_pixels(node):
            return quantized
        declared = self.origin.graph[node.name] if self.origin and node.name in self.origin.graph else node
        found = self.known_range(node)
        if isinstance(declared, InputParameters) and declared.pixel_ranges:
            stated = Pixels(declared.pixel_ranges, "from the model's file")
            if found is None or agrees(found, stated.ends):
                return stated
        if (calibrated := self.calibrated_range(node)) and (usual := usual_range(calibrated)):
            return Pixels((usual,), "from the calibrated range")
        if self.settings.get("raw_pixels"):
            return Pixels(((0.0, WHITE) if found is None or fits(found, (0, WHITE)) else found,), "from raw_pixels")
        return None

    def quantized_pixels(self, node: InputParameters) -> Pixels | None:
        """Returns what pixels mean to an input that came quantized for exactly one usual range."""
        ends = None if self.calibrated_range(node) else usual_pixel_range(self.imported_quantization(node))
        return ends and Pixels((ends,), "from the input's quantization")

    def unknown_pixels(self, node: InputParameters) -> NNToolError:
        """Returns the refusal for an input whose pixels nothing explains."""
        found = self.known_range(node)
        how = "calibrated on" if self.calibrated_range(node) else "quantized for"
        state = f"{how} {span_text(found)}" if found else "float"
        return NNToolError(
            f"{node.name} is {state}, which does not say what pixels mean: give the training's normalization, "
            'such as -N "x: x/255" (norm_func in Python), or --pixel-range BLACK WHITE'
        )
