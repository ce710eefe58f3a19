"""Defines the graph that users hold. Each method reads its recipe, or swaps in a new one."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal, Self, Unpack, overload

from nntool import graph
from nntool.api._keywords import (
    DetectKeywords,
    ImageFormat,
    NoKeywords,
    PixelRule,
    ResizeMethod,
    RunKeywords,
    TargetKeywords,
)
from nntool.display import Block, Displayed, counted, listed
from nntool.errors import NNToolError
from nntool.graph import Array, Parameters
from nntool.graph.nngraph import copy_node
from nntool.graph.passes import PASSES
from nntool.importers import InputShapes, InputValues
from nntool.importers.in_memory import MemoryFile, ModelInMemory
from nntool.keywords import check_choice, checks_keywords, did_you_mean, keyword_names
from nntool.model import analysis, changes, compiling, files, quantizing
from nntool.model.flash import fit_flash
from nntool.model.partition import Partition
from nntool.model.recipe import Recipe
from nntool.model.report import ReportFiles
from nntool.model.validating import Scoring, validate
from nntool.options import CompileKeywords, Options, PlanKeywords
from nntool.quantization.error import cos_sim, qsnr
from nntool.quantization.layer_errors import Results
from nntool.quantization.options import QuantizeKeywords
from nntool.quantization.origin import Value
from nntool.reports.flash import FlashChoice
from nntool.reports.layer_errors import LayerErrors
from nntool.reports.remedies import PYTHON, Request
from nntool.reports.report import Report
from nntool.reports.steps import steps_table, types_table
from nntool.reports.validation import Task, Validation
from nntool.samples.datasets import Data
from nntool.samples.labels import Labels
from nntool.samples.options import InputKeywords, InputOptions
from nntool.samples.sources import Sources, naming
from nntool.sdk import dsp, fusions, interface, node_options, projects
from nntool.sdk.destination import Destination
from nntool.sdk.settings import checked_settings, merged_settings
from nntool.sdk.values import intended_name
from nntool.sdk.view import View, take_fields
from nntool.storage.signals import stops_delayed
from nntool.targets import DEFAULT_TARGET
from nntool.text import printable
from nntool.warning import warn

_Path = str | os.PathLike[str]
_Node = Parameters | str | int  # a node, its name or its step


class NNGraph(graph.NNGraph, Displayed):
    """An NNGraph is a network that can be inspected, quantized, compiled and run. Every refusal is an `NNToolError`.

    Its nodes show a recipe. A method that fails or is interrupted has changed nothing. Arguments that are accepted for
    NNTool's scripts and have no effect are listed in docs/python.md.
    """

    def __init__(self, name: str = "model") -> None:
        super().__init__(name)
        self.settings: dict[str, Value] = {}  # those that differ from their defaults
        self._view = View.of(Recipe(graph.NNGraph(name)))

    @classmethod
    def of(cls, source: Recipe | graph.NNGraph) -> Self:
        """Returns the graph of a recipe, or of a plain graph that is not used again."""
        G = cls()
        G.recipe = source if isinstance(source, Recipe) else Recipe(source).with_graph(source)
        return G

    @property
    def recipe(self) -> Recipe:
        """Returns the recipe, with whatever was assigned to the nodes or the settings since it was last swapped in."""
        return self._updated_view().recipe

    @recipe.setter
    def recipe(self, recipe: Recipe) -> None:
        view, held = View.of(recipe), {(node.name, type(node)): node for node in self.nodes()}
        # The caller may hold nodes, so one that keeps its name and class stays the same object.
        nodes = {node: held.get((node.name, type(node))) or copy_node(node) for node in view.graph.nodes()}
        shown = graph.NNGraph(view.graph.name)
        for node in nodes.values():
            shown.add_node(node)
        for edge in (edge for node in nodes for edge in view.graph.in_edges(node)):
            shown.connect((nodes[edge.from_node], edge.from_idx), nodes[edge.to_node], edge.to_idx)
        shown.merged = dict(view.graph.merged)
        shown.liveness = {(nodes[node], index): steps for (node, index), steps in view.graph.liveness.items()}
        settings = self.settings if self.settings == recipe.settings else dict(recipe.settings)
        with stops_delayed():
            for node, own in nodes.items():
                take_fields(own, node)
            vars(self).update(vars(shown), settings=settings, _view=view)

    def copy(self) -> Self:
        """Returns a graph that can be changed without changing this one."""
        return self.of(self.recipe)

    __copy__ = copy  # graphs that shared their nodes would change each other

    def __getitem__(self, key: str | int) -> Parameters:
        return (
            self.numbered_steps()[key] if self._view.adapters and not isinstance(key, str) else super().__getitem__(key)
        )

    def numbered_steps(self) -> list[Parameters]:
        """Returns the node of each step. Those of `adjust_order` share the step of their input or output."""
        return self._view.numbered_steps(self)

    def add_dimensions(self) -> None:
        super().add_dimensions()
        self._view.number_steps(self)

    @classmethod
    def load_graph(
        cls,
        filepath_or_model: _Path | ModelInMemory,
        load_quantization: bool = False,
        remove_quantize_ops: bool = True,
        use_hard_sigmoid: bool = False,
        use_hard_tanh: bool = False,
        fold_batchnorm: bool = True,
        rescale_perchannel: bool = True,
        *,
        input_shapes: InputShapes | None = None,
        input_values: InputValues | None = None,
        signature: str | None = None,
        **opts: Unpack[NoKeywords],
    ) -> Self:
        """Reads a TFLite or ONNX model, or a state. Its quantization and arithmetic are kept, whatever the flags say.

        Give a path, bytes, a binary file, an `onnx.ModelProto` or what `torch.onnx.export` returns.
        `input_shapes`, such as {"image": (1, 3, 96, 96)}, gives the sizes that the model leaves open.
        `input_values`, such as {"sr": 16000}, replaces inputs by constants. `signature` chooses among a TFLite model's;
        the default is "serving_default", or the only one.
        """
        known = keyword_names(NNGraph.load_graph)
        for name in (name for name, value in opts.items() if value):
            if intended_name(name, ("subs", "substitutions", "fixed_inputs")):
                raise NNToolError(f"load_graph has no {name}: give sizes as input_shapes, constants as input_values")
            if intended_name(name, ("input_shapes", "input_values", "signature")):
                check_choice("option", name, known)
        unused = {"use_hard_sigmoid": use_hard_sigmoid, "use_hard_tanh": use_hard_tanh, **opts}
        if names := [name for name, value in unused.items() if value]:
            slips = "".join(did_you_mean(name, known) for name in names if name not in known)
            warn(f"the model is read as it is, without {' and '.join(names)}{slips}")
        source = files.source_of(filepath_or_model)
        if not files.is_state_file(source):
            return cls.of(files.read_model(source, input_shapes or (), signature, input_values or ()))
        if input_shapes or input_values or signature is not None:
            option = "--input-shape" if input_shapes else "--input-value" if input_values else "--signature"
            raise NNToolError(f"{printable(source)}: {option} is for a model's file: a state keeps what it was given")
        return cls._of_state(source)

    @classmethod
    def read_graph_state(cls, graphpath: _Path) -> Self:
        """Reads a file of `write_graph_state`. It needs no other file, and runs no code."""
        return cls._of_state(Path(graphpath))

    @classmethod
    def _of_state(cls, source: Path | MemoryFile) -> Self:
        with naming(str(source)):
            recipe = node_options.with_structure_of_network(files.read_state(source))
            return cls.of(replace(recipe, settings=checked_settings(recipe.settings)))

    def write_graph_state(
        self, graphpath: _Path | None = None, build_settings: Mapping[str, object] | None = None
    ) -> Path:
        """Saves the graph, its quantization and its settings, by default beside the model, and returns the path."""
        return files.write_state(self._with_settings(build_settings), graphpath)

    def export(self, path: _Path) -> None:
        """Writes a .tflite file that LiteRT's reference kernels run to the same outputs."""
        files.write_tflite(self.recipe, Path(path))

    def show(self, show_constants: bool = False, width: int = 150) -> str:
        """Returns a table of the steps, and then the quantization of the inputs and outputs."""
        self._updated_view()
        return steps_table(self, show_constants=show_constants).show()

    def qshow(self, nodes: Iterable[_Node] | None = None, width: int = 150) -> str:
        """Returns a table of the types, scales and ranges of all nodes, or of those given."""
        scaled, chosen = analysis.equalized_nodes(self.recipe), None if nodes is None else list(map(self._find, nodes))
        return types_table(self, chosen, scaled).show()

    def draw(
        self,
        all_dims: bool = False,
        filepath: _Path | None = None,
        view: bool = True,
        expressions: str | None = None,
        quant_labels: bool = False,
        fusions: bool = False,
        nodes: Iterable[Parameters | str] | None = None,
        *,
        show_constants: bool = False,
    ) -> Path:
        """Writes an .svg picture, by default named after the graph, or a .dot or .gv file, and returns its path."""
        self._updated_view()
        return files.write_picture(self, Path(filepath or "."), nodes, all_dims, quant_labels, show_constants)

    @staticmethod
    def fusion_names() -> list[str]:
        """Lists the passes that `fusions` knows, in the order in which it runs them all."""
        return list(PASSES)

    def fusions(
        self, *match_names: str, no_postprocess: bool = False, exclude_match_names: Sequence[str] | None = None
    ) -> None:
        """Runs the named passes, or all of them for a match group or no name. Results stay the same."""
        self.recipe = fusions.fuse(self.recipe, match_names, exclude_match_names or ())

    def adjust_order(
        self,
        reshape_weights: bool = True,
        no_postprocess: bool = False,
        debug_function: object = None,
        steps: int | None = None,
        single_step: bool = False,
    ) -> None:
        """Gives the inputs and outputs NNTool's layout and types, from now on."""
        self.recipe = interface.adjust(self.recipe)

    def remove_nodes(
        self,
        node_from: _Node,
        node_to: _Node | None = None,
        up: bool = True,
        leave: bool = True,
        no_check: bool = False,
    ) -> None:
        """Removes all that comes before a node, or with `up=False` after it, or all up to `node_to`.

        With `leave` the named nodes stay. Cut tensors become inputs and outputs.
        """
        first, last = self._find(node_from).name, None if node_to is None else self._find(node_to).name
        self.recipe = changes.remove_nodes(self.recipe, first, last, up=up, leave=leave)

    def imageformat(
        self,
        input_name: str,
        image_format: ImageFormat = "none",
        rule: PixelRule = "none",
        *,
        norm_func: str | Callable[[Array], Array] | None = None,
        pixel_range: Sequence[float] | None = None,
    ) -> None:
        """Makes an input take raw pixels, which the chip converts. If it does already, undoes that.

        `norm_func` or `pixel_range` says what the pixels mean, where the model and its calibration do not.
        """
        given = InputOptions(norm_func=norm_func, pixel_range=pixel_range)
        self.recipe = changes.toggle_formatter(self.recipe, input_name, image_format, rule, given)

    def input_resizer(
        self, input_name: str, method: ResizeMethod = "none", *, from_w: int | None = None, from_h: int | None = None
    ) -> None:
        """Makes an input take frames of another size, which the chip resizes. If it does already, undoes that."""
        self.recipe = changes.toggle_resizer(self.recipe, input_name, method, from_w, from_h)

    def audio(self, spec: str | None, input_name: str | None = None) -> None:
        """Makes an input take 16-bit samples, of which the chip computes the features. None undoes that.

        `spec` is a preset such as "micro-speech", or a library's convention with its sizes: see docs/audio.md.
        """
        self.recipe = changes.set_microphone(self.recipe, spec, input_name)

    @checks_keywords
    def detect(self, spec: Literal["yolov5", "yolov8"] | str, **fields: Unpack[DetectKeywords]) -> None:
        """Makes a YOLO model give boxes, classes, scores and their count, as an SSD does, in place of its raw head.

        Fields are keywords, as in `detect("yolov8", conf=0.4)`, or part of `spec`, as in "yolov8,conf=0.4".
        """
        from nntool.model.detecting import add_detector  # most models are no detectors

        self.recipe = add_detector(self.recipe, spec, fields)

    def stream(self, steps: int | None, *, time_axis: int | None = None) -> None:
        """Makes a run take so many new steps of time, or new frames of sound, and keep the rest. None undoes that."""
        self.recipe = changes.set_stream(self.recipe, steps, time_axis)

    def insert_dsp_preprocessing(
        self,
        input_node: Parameters | str,
        dsp_node_type: object,
        dsp_node_name: str = "dsp_node",
        config_dict: Mapping[str, object] | None = None,
    ) -> None:
        """Does what `audio` does, from NNTool's type of node and its configuration. The node's name is not kept."""
        name = input_node if isinstance(input_node, str) else input_node.name
        self.audio(dsp.dsp_spec(dsp_node_type, dsp.input_shape(self.recipe, name), config_dict or {}), name)

    def set_node_option(self, name: str, option_name: str, value: object = None) -> None:
        """Sets an option, or clears it with 0, False or None. A harmless one that the node lacks only warns."""
        self.recipe = node_options.set_option(self.recipe, [self._named(name)], name, option_name, value)

    def get_node_option(self, name: str, option_name: str) -> object:
        """Returns an option's value, which is False while it is off, or None if the node lacks it."""
        return node_options.option_values(self.recipe, self._named(name)).get(node_options.standard_name(option_name))

    @checks_keywords
    def collect_statistics(
        self,
        input_tensors_iterator: Data,
        *,
        keep_state: bool = False,
        **input_options: Unpack[InputKeywords],
    ) -> quantizing.Ranges:
        """Runs the float graph on samples, one at a time, for `quantize`. The result maps names to outputs' ranges.

        Give a folder, a pattern, an array of samples or a pair (X, Y); a list, loader or dataset of samples, batches or
        pairs; or a function that returns an iterator, such as the TFLite converter's `representative_dataset`.
        """
        options = InputOptions.from_keywords(input_options)
        return quantizing.collect_statistics(self.recipe, input_tensors_iterator, options, keep_state)

    @checks_keywords
    def quantize(
        self,
        statistics: quantizing.Ranges | None = None,
        schemes: Sequence[str] | None = None,
        graph_options: Mapping[str, object] | None = None,
        node_options: Mapping[str, Mapping[str, object]] | None = None,
        read_existing_options: bool = True,
        no_postprocess: bool = False,
        **keywords: Unpack[QuantizeKeywords],
    ) -> None:
        """Quantizes the graph. Without `statistics`, changes the options of one that is quantized already.

        `keywords`, such as `bits=16`, are options of the whole graph, and override those in `graph_options`.
        """
        given = {name: value for name, value in keywords.items() if value is not None}
        options = {**(graph_options or {}), **given}, node_options or {}
        self.recipe = quantizing.quantize(self.recipe, statistics, schemes, *options, read_existing_options)

    @checks_keywords
    def fit_flash(
        self, flash: int, *, labels: Labels = None, target: str = DEFAULT_TARGET.name, **keywords: Unpack[PlanKeywords]
    ) -> FlashChoice | None:
        """Gives weights fewer bits, so that the constants fit in `flash` bytes with the keywords of `compile`.

        Returns what it chose and what that costs, or None if they fit as they are. It needs the statistics of
        `quantize`, which a state does not have. `labels` are those of the calibration samples, as for `validate`.
        """
        options = Options(target, flash=flash, **keywords)
        recipe, choice = fit_flash(self.recipe, options, labels)
        if choice is None:
            recipe.planned(options)  # which refuses what does not fit
        self.recipe = recipe
        return choice

    def execute(
        self,
        input_tensors: Sources,
        quantize: bool = False,
        dequantize: bool = False,
        output_fusion_tensors: bool = False,
        check_quantization: bool = True,
    ) -> Results:
        """Returns every node's outputs for one sample, as `result[step][output]`.

        They are the float model's; with `quantize` the quantized one's as stored, and with `dequantize` as real values.
        """
        return self._updated_view().execute(input_tensors, quantize, dequantize)

    def qsnrs(self, tensors1: analysis.Tensors, tensors2: analysis.Tensors, idx: int = 0) -> list[float]:
        """Returns the QSNR in dB of output `idx` at each step of two results of `execute`; NaN where there is none."""
        return analysis.compare_steps(qsnr, tensors1, tensors2, idx)

    def cos_sim(self, tensors1: analysis.Tensors, tensors2: analysis.Tensors, idx: int = 0) -> list[float]:
        """Returns the cosine similarities, as `qsnrs` does the QSNRs."""
        return analysis.compare_steps(cos_sim, tensors1, tensors2, idx)

    @checks_keywords
    def qerror(self, inputs: Data, *, keep_state: bool = False, **input_options: Unpack[InputKeywords]) -> LayerErrors:
        """Returns each layer's error against float, over files, folders, patterns or arrays of samples."""
        from nntool.reports.quantization import errors_table  # it brings the quantizer

        errors = analysis.errors_by_layer(self.recipe, inputs, InputOptions.from_keywords(input_options), keep_state)
        errors = [replace(error, step=self[error.name].step_idx) for error in errors if error.name in self]
        is_imported = self.recipe.origin is None
        table = errors_table(self, errors, below=None, is_imported=is_imported, request=Request(), place=PYTHON)
        return LayerErrors(errors, table)

    @checks_keywords
    def validate(
        self,
        inputs: Data,
        labels: Labels = None,
        *,
        class_names: Sequence[str] = (),
        node: _Node | None = None,
        threshold: float | None = None,
        task: Task | None = None,
        **input_options: Unpack[InputKeywords],
    ) -> Validation:
        """Scores a classifier, a regressor or a detector in float and quantized, against `labels` or those of pairs.

        The answers are `node`'s, or else a detector's or the first output's. The model and labels tell the `task`.
        A single score is class 1 above `threshold`, which is 0.5 for a probability and must be given for any other.
        """
        name = None if node is None else self._find(node).name
        names = list(map(str, class_names))  # scikit-learn has them in an array
        scoring = Scoring(labels=labels, class_names=names, node=name, threshold=threshold, task=task)
        return validate(self.recipe, inputs, InputOptions.from_keywords(input_options), scoring)

    @checks_keywords
    def compile(self, directory: _Path, **keywords: Unpack[CompileKeywords]) -> Report:
        """Writes a C project. `keywords` are the compiler's options, such as `target` and the budget `l1` in bytes."""
        return compiling.compile_project(self.recipe, directory, Options(**keywords), ReportFiles())

    @checks_keywords
    def run(
        self,
        inputs: Sources,
        *,
        on: str = DEFAULT_TARGET.name,
        keep_state: bool = False,
        simulator: str | None = None,
        trace: bool = False,
        **keywords: Unpack[RunKeywords],
    ) -> compiling.RunResult:
        """Runs the graph in NumPy (`on="python"`), or compiles it for a target and runs it there.

        `inputs` has an array or a file for each of the model's inputs. An array with one more leading axis holds
        several samples, and so do the outputs then. `keywords` are those of `compile`, and input options such as
        `pixel_range`. With `trace`, the result has the first sample's timeline on the built-in simulator.
        """
        return compiling.run(self.recipe, inputs, on, keywords, keep_state, simulator, trace)

    @checks_keywords
    def write_report(
        self,
        path: _Path,
        samples: Data | None = None,
        *,
        on: str = DEFAULT_TARGET.name,
        keep_state: bool = False,
        **keywords: Unpack[RunKeywords],
    ) -> Report:
        """Writes the HTML report, with the keywords of `run`. The first sample is run, and all are compared with float.

        If a budget is refused, the page shows why, and then the `BudgetError` is raised.
        """
        return compiling.write_page(self.recipe, Path(path), samples, on, keywords, keep_state)

    def partition(self, target: str = DEFAULT_TARGET.name) -> Partition[Self]:
        """Splits a copy into the fewest parts that compile for `target`, around the nodes that do not."""
        return Partition(self.recipe, target, self.of)

    def generate(
        self,
        anonymise: bool = False,
        gen_model: bool = True,
        gen_expressions: bool = True,
        template_file: str = "",
        write_constants: bool = False,
        settings: Mapping[str, object] | None = None,
        *,
        directory: _Path | None = None,
    ) -> dict[str, str]:
        """Writes NAMEKernels.c, its headers and its flash file, with `settings` in force for this call only.

        Returns the texts under "model" (NAMEKernels.c), "basic_kernels" and "basic_kernel_headers". With the setting
        `backend` at "autotiler", it writes NAMEModel.c, which is then "model", NAMEInfo.h and, with `write_constants`,
        the .tensor files.
        """
        from nntool.sdk.generation import generate

        if isinstance(anonymise, str | os.PathLike):
            raise NNToolError(f"generate takes its folder by name: directory={os.fspath(anonymise)!r}")
        to = Destination(directory=None if directory is None else Path(directory), writes_tensors=write_constants)
        return generate(self._with_settings(settings), to, {}).texts

    def gen_at_model(
        self, directory: _Path | None = None, settings: Mapping[str, object] | None = None, write_constants: bool = True
    ) -> None:
        """Does what `generate` does, under NNTool's later name for it."""
        self.generate(directory=directory, settings=settings, write_constants=write_constants)

    def gen_project(
        self,
        input_tensors: Sources | None = None,
        directory: _Path | None = None,
        settings: Mapping[str, object] | None = None,
        script: object = None,
        output_tensors: bool = False,
        *,
        test_results: bool = False,
        tolerance: float = 0.0,
    ) -> None:
        """Writes a GAP SDK application that runs the network once and prints its outputs.

        `input_tensors` are as for `execute`. With `test_results` the application compares its outputs with NumPy's,
        within `tolerance` as a real value, and without `input_tensors` it runs on noise.
        """
        if directory is None:
            raise NNToolError("gen_project needs a directory")
        projects.refuse_script(script)
        recipe, has_sample = self._with_settings(settings), test_results or input_tensors is not None
        sample = projects.one_sample(recipe, input_tensors, InputOptions()) if has_sample else None
        projects.write_application(recipe, Path(directory), sample, test_results, tolerance)

    @overload
    def execute_on_target(
        self,
        input_tensors: Sources | None = None,
        directory: _Path | None = None,
        settings: Mapping[str, object] | None = None,
        *,
        dont_run: Literal[False] = False,
        **keywords: Unpack[TargetKeywords],
    ) -> projects.TargetResult: ...
    @overload
    def execute_on_target(
        self,
        input_tensors: Sources | None = None,
        directory: _Path | None = None,
        settings: Mapping[str, object] | None = None,
        *,
        dont_run: bool,
        **keywords: Unpack[TargetKeywords],
    ) -> projects.TargetResult | None: ...
    def execute_on_target(
        self,
        input_tensors: Sources | None = None,
        directory: _Path | None = None,
        settings: Mapping[str, object] | None = None,
        script: object = None,
        output_tensors: bool = False,
        performance: bool = True,
        pretty: bool = False,
        dont_run: bool = False,
        at_log: bool = False,
        jobs: int | None = None,
        profile: bool = False,
        at_loglevel: int = 0,
        print_output: bool = False,
        pmsis_os: str = "freertos",
        source: str = "gapuino_v3",
        platform: str = "gvsoc",
        do_clean: bool = True,
        *,
        cmake: bool = False,
        write_out_to_file: bool = False,
        simulator: str | None = None,
    ) -> projects.TargetResult | None:
        """Runs one sample on the built-in simulator, or on `simulator`. No SDK is needed.

        A `directory` also gets the result of `gen_project`. With `dont_run` that is all, and the result is None.
        """
        projects.check_platform(platform, source)
        projects.refuse_script(script)
        if profile:
            warn("profile has no effect: the result has the cycles by layer")
        if dont_run and directory is None:
            raise NNToolError("dont_run only writes the project, so it needs a directory")
        if directory is not None:
            self.gen_project(input_tensors, directory, settings, output_tensors=output_tensors)
        if dont_run:
            return None
        recipe = self._with_settings(settings)
        sample = projects.one_sample(recipe, input_tensors, InputOptions())
        result = projects.simulate(recipe, sample, simulator, as_shown=True)
        if print_output or pretty:
            print(result.stdout)
        return result

    def _headline(self) -> str:
        ends = self.input_nodes(), self.output_nodes()
        takes, gives = (listed(text for node in nodes for text in node.output_types) for nodes in ends)
        layers = [node for node in self.nodes() if node.is_operator]
        macs = sum(node.compute_load() for node in layers if node.out_dims)
        return f"{listed([self.name])}: {takes} to {gives}; {counted(len(layers), 'layer')}, {counted(macs, 'MAC')}"

    def _blocks(self) -> list[Block]:
        self._updated_view()
        return steps_table(self).blocks()

    def _updated_view(self) -> View:
        if (edited := self._view.edited(self)) is not self._view.recipe:
            self.recipe = replace(edited, settings=dict(self.settings))
        elif self.settings != edited.settings:
            self._view = replace(self._view, recipe=replace(edited, settings=dict(self.settings)))
        return self._view

    def _with_settings(self, settings: Mapping[str, object] | None) -> Recipe:
        return replace(self.recipe, settings=merged_settings(self.settings, settings))

    def _find(self, node: _Node) -> Parameters:
        try:
            return self[node.name if isinstance(node, Parameters) else node]
        except (KeyError, IndexError, TypeError):
            raise NNToolError(f"{self.name} has no node {node!r}") from None

    def _named(self, name: str) -> Parameters:
        if name not in self:
            raise NNToolError(f"{self.name} has no node named {name!r}")
        return self[name]
