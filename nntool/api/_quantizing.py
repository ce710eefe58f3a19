"""Calibrating and quantizing. The quantizer is imported when it is needed, since most runs do without it."""

import os
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from nntool import graph
from nntool.api._camera import attach_cameras, camera_input_qtype, detach_cameras
from nntool.api._core import Core
from nntool.api._reading.files import IMAGE_SUFFIXES
from nntool.api._reading.inputs import read_inputs
from nntool.api._reading.options import WHITE, InputOptions
from nntool.api._reading.ranges import first_quantization, likely_pixel_range
from nntool.api._reading.samples import Samples
from nntool.api._reading.sources import Source, source_list
from nntool.api._rollback import all_or_nothing
from nntool.errors import NNToolError
from nntool.graph.unknown import require_known
from nntool.progress import progress
from nntool.quantization.options import OPTIONS, checked_options
from nntool.quantization.origin import Calibration, Options, Origin, Range
from nntool.quantization.vocabulary import translated

if TYPE_CHECKING:
    from nntool.quantization.statistics import Statistics


class Quantizing(Core):
    def collect_statistics(
        self,
        input_tensors_iterator: Source | Iterable[Source | Sequence[Source]],
        *,
        keep_state: bool = False,
        **input_options: Any,
    ) -> Mapping[str, list[Range]]:
        """Run the float graph on samples, one at a time, for `quantize`. The result maps names to outputs' ranges.

        Give a folder, a pattern or an array of samples; or iterate over samples, each an array, a file or a list with
        one for each input.
        """
        given, options = input_tensors_iterator, InputOptions.from_keywords(input_options)
        if isinstance(given, np.ndarray | str | os.PathLike | Mapping) or not isinstance(given, Iterable):
            return self._statistics(source_list(given), options, keep_state)
        from nntool.quantization.statistics import collect

        G = self._prepared()
        batches = (read_inputs(G, item, options)[0] for item in progress(given, "Calibrating"))
        samples = (sample for batch in batches for sample in zip(*batch, strict=True))
        return collect(G, samples, options.reading(self.settings), keep_state=keep_state)

    @all_or_nothing
    def quantize(
        self,
        statistics: Mapping[str, list[Range]] | None = None,
        schemes: Sequence[str] | None = None,
        graph_options: Mapping[str, object] | None = None,
        node_options: Mapping[str, Mapping[str, object]] | None = None,
        read_existing_options: bool = True,
        no_postprocess: bool = False,
    ) -> None:
        """Quantize in place. Without `statistics`, change the options of a graph that is quantized already."""
        scheme = {"scheme": schemes if isinstance(schemes, str) else schemes[0]} if schemes else {}
        options, at_edges = translated({**scheme, **(graph_options or {})})
        by_node = {}
        for name, given in (node_options or {}).items():
            by_node[name], own = translated(given)
            at_edges |= own
        checked = checked_options(options, has_samples=statistics is not None)
        by_node = {name: each for name, each in by_node.items() if each}
        G = self.copy()
        G._edge_options = replace(G._edge_options, **at_edges)  # type: ignore[arg-type]
        is_retuned = bool(checked or by_node) or not (graph_options or node_options) or not read_existing_options
        stays_float = checked == {"scheme": "float"} and not by_node and not self._is_quantized()
        if statistics is not None or (is_retuned and not stays_float):
            G._quantize(statistics, checked, by_node, read_existing_options)
        G._detach_edges()
        with self._own_edges():
            self._become(G)
            self._origin, self._edge_options = G._origin, G._edge_options

    def _quantize(
        self,
        statistics: Mapping[str, list[Range]] | None,
        options: Options,
        node_options: Mapping[str, Mapping[str, object]],
        read_existing_options: bool,
    ) -> None:
        from nntool.quantization.adoption import adopted, has_integers, interface_options
        from nntool.quantization.calibration import calibrate
        from nntool.quantization.statistics import Statistics
        from nntool.quantization.widening import widened

        require_known(self)
        old, bare = self._origin, self._without_cameras()
        if statistics is None and old is None:
            if not has_integers(bare):
                raise NNToolError(f"{self.name} is not quantized yet: calibrate it first, with aquant or --calibrate")
            old = adopted(bare)
        by_node = interface_options(bare) if old is None else old.node_options if read_existing_options else {}
        # What is now said of the whole graph replaces what was said of single nodes.
        by_node = {name: {key: each[key] for key in each if key not in options} for name, each in by_node.items()}
        kept = old.graph_options if old and read_existing_options else {}
        if kept.get("scheme") == "pow2" and "scheme" in options:  # its 16 bits were only its default
            kept = {key: value for key, value in kept.items() if key != "bits"}
        G = self._prepared() if statistics is not None or old is None else old.graph
        for given, own in node_options.items():
            name = self._float_name(G, given)
            by_node[name] = by_node.get(name, {}) | checked_options(own, has_samples=False)
        by_node = {name: each for name, each in by_node.items() if each}
        if statistics is None:
            assert old is not None
            origin = replace(old, graph_options=kept | options, node_options=by_node)
        elif isinstance(statistics, Statistics):
            origin = calibrate(Origin(graph.NNGraph.copy(G), Calibration(), kept | options, by_node), statistics)
            if target := float(options.get("min_qsnr", 0)):
                origin = widened(origin, statistics, target)
        else:
            raise NNToolError("statistics must be what collect_statistics returned")
        lasting: Options = {key: value for key, value in origin.graph_options.items() if not OPTIONS[key].needs_samples}
        self._requantize(replace(origin, graph_options=lasting))

    def _statistics(
        self, sources: Sequence[Source], options: InputOptions, keep_state: bool, *, takes_raw_pixels: bool = False
    ) -> "Statistics":
        """With `takes_raw_pixels`, images that nothing normalizes are read as NNTool's scripts expect."""
        from nntool.quantization.statistics import collect

        G = self._prepared()
        samples = Samples(G, sources, options)
        is_open = options.pixel_range is None and not options.with_settings(self.settings).normalizes
        if is_open and any(path and path.suffix.lower() in IMAGE_SUFFIXES for _, path in samples.places()):
            bare = self._origin.graph if self._origin else self._without_cameras()
            if not (qtype := first_quantization(bare, bare.input_nodes()[0])).is_float:
                options = replace(options, pixel_range=likely_pixel_range(qtype)[0])
            elif takes_raw_pixels:
                warnings.warn(
                    "pixels are taken as 0 to 255; -D 255 or `set input_norm_func` normalizes them", stacklevel=2
                )
                options = replace(options, pixel_range=(0, WHITE))
            samples = Samples(G, sources, options)
        arrays = (sample.arrays for sample in progress(samples, "Calibrating"))
        return collect(G, arrays, options.reading(self.settings), keep_state=keep_state)

    def _requantize(self, origin: Origin | None = None) -> None:
        """Build the graph again from its origin, or from a new one. The cameras stay."""
        from nntool.quantization.quantizer import quantized

        origin = origin or self._origin
        assert origin is not None
        cameras = detach_cameras(self._unadjusted())
        fixed = {name: camera_input_qtype(camera, name, origin.calibration) for name, camera in cameras.items()}
        input_qs = {name: qtype for name, qtype in fixed.items() if qtype}
        G = quantized(origin, input_qs, is_adjusted=self._edge_options.is_adjusted)
        attach_cameras(G, cameras)
        for node in G.nodes():
            if node.name in self:  # an option that was cleared here must not come back from the origin
                node.at_options = {}
        with self._own_edges():
            self._become(G)
            self._origin = origin

    @contextmanager
    def _editing(self) -> Iterator[graph.NNGraph]:
        """The graph whose structure to change: this one, or the float one from which it is then quantized again."""
        if self._origin is None:
            with self._own_edges():
                yield self
            return
        origin = self._origin.copy()
        yield origin.graph
        self._requantize(origin)

    def _without_cameras(self) -> Core:
        G = self._unadjusted()
        detach_cameras(G)
        return G

    def _prepared(self) -> Core:
        """The float graph to calibrate, as a copy."""
        from nntool.quantization.adoption import has_integers
        from nntool.quantization.dequantize import float_twin
        from nntool.quantization.preparation import prepare

        require_known(self, "NumPy")
        plain = self._origin.graph.copy() if self._origin else self._without_cameras()
        G = self._taking_over(float_twin(plain) if has_integers(plain) else plain)
        G.settings, G._channels_first = self.settings, self._unadjusted()._channels_first
        prepare(G)
        return G

    def _float_name(self, G: graph.NNGraph, name: str) -> str:
        if name not in G:
            why = "it was merged into a neighbour, or only converts types" if name in self else "`show` lists the names"
            raise NNToolError(f"{name} takes no quantization options: {why}")
        return G[name].name
