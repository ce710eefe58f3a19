"""Reads a recipe from a model's file or a state, and writes one as a state, a .tflite file or a picture."""

import json
import os
from collections.abc import Iterable
from pathlib import Path

from nntool.errors import NNToolError
from nntool.graph import NNGraph, Parameters
from nntool.graph.interface import InterfaceOptions
from nntool.importers import InputShapes, InputValues, load_model
from nntool.importers.in_memory import MemoryFile, ModelInMemory, memory_file
from nntool.model.changes import set_microphone, set_stream
from nntool.model.recipe import Recipe
from nntool.reports.steps import listed_nodes
from nntool.samples.sources import naming
from nntool.storage.inputs import forget_input, note_input
from nntool.storage.names import SEPARATORS
from nntool.storage.results import check_writable, write_files
from nntool.warning import warn

_STATE_SUFFIX = ".json"
_GRAPHVIZ_SUFFIXES = (".dot", ".gv")
_OTHER_PICTURES = (".pdf", ".png", ".jpg", ".jpeg")


def source_of(given: str | os.PathLike[str] | ModelInMemory) -> Path | MemoryFile:
    """Returns the path of a model or a state, or a copy of one that is in memory."""
    if isinstance(given, str | os.PathLike):
        return Path(given)
    from nntool.state.document import MAX_FILE_BYTES  # which is more than a model may have

    return memory_file(given, MAX_FILE_BYTES)


def is_state_file(source: Path | MemoryFile) -> bool:
    """Tells whether a file is to be opened as a state. Any other is taken for a model."""
    start, is_named_so = b"", isinstance(source, Path) and source.suffix.lower() == _STATE_SUFFIX
    if isinstance(source, MemoryFile):
        start = source.content[:8]
    elif os.access(source, os.R_OK) and source.is_file():  # a pipe can be read only once
        with source.open("rb") as file:
            start = file.read(8)
    is_object = start.decode(json.detect_encoding(start), "replace").startswith("{")
    return start[4:] != b"TFL3" and (is_named_so or is_object)


def read_model(
    source: Path | MemoryFile, input_shapes: InputShapes, signature: str | None, input_values: InputValues = ()
) -> Recipe:
    """Imports a TFLite or ONNX model."""
    return Recipe(load_model(source, input_shapes, signature, input_values), folder=_folder(source))


def read_state(source: Path | MemoryFile) -> Recipe:
    """Reads a state. Its settings are as the file has them, and not yet checked."""
    from nntool.state.document import decode_state

    if isinstance(source, Path):
        note_input(source)
    state = decode_state(_contents(source) if isinstance(source, Path) else source.content)
    interface, folder = state.edges or InterfaceOptions(), _folder(source)
    recipe = Recipe(state.graph, state.origin, {}, interface, state.settings, folder).with_graph(state.graph)
    for name, spec in state.microphones.items():
        recipe = set_microphone(recipe, spec, name)
    return set_stream(recipe, state.stream_steps, state.time_axis)


def write_state(recipe: Recipe, destination: str | os.PathLike[str] | None) -> Path:
    """Saves a state as a file or in a folder, by default the model's. It replaces only a state or an empty file."""
    from nntool.state.document import State, encode_state, is_state

    text = f"{recipe.folder}{os.sep}" if destination is None else os.fspath(destination)
    path = Path(text)
    if text.endswith(SEPARATORS) or path.is_dir():
        path /= f"{recipe.network.name}{_STATE_SUFFIX}"
    elif not (path.suffix or path.exists()):
        path = path.with_suffix(_STATE_SUFFIX)
    forget_input(path)  # a state may be saved over the one that was opened
    check_writable([path])
    with naming(f"cannot write {path}"):
        if path.is_file() and (content := _contents(path)).strip() and not is_state(content):
            raise NNToolError("the file is there and is not a state; choose another name, or delete it")
        interface = None if recipe.interface == InterfaceOptions() else recipe.interface
        timing = dict(recipe.microphones), recipe.stream_steps, recipe.time_axis
        settings = dict(sorted(recipe.settings.items()))
        content = encode_state(State(recipe.windowed, recipe.origin, settings, interface, *timing))
    write_files({path: content})
    return path


def write_tflite(recipe: Recipe, path: Path) -> None:
    """Exports the graph, with the model's own inputs and outputs."""
    from nntool.exporters import export_tflite

    if path.suffix.lower() != ".tflite":
        raise NNToolError(f"cannot export to {path}: the name must end in .tflite")
    check_writable([path])
    write_files({path: export_tflite(recipe.graph.copy())})


def write_picture(
    G: NNGraph, path: Path, nodes: Iterable[Parameters | str] | None, all_dims: bool, with_types: bool, constants: bool
) -> Path:
    """Draws a graph or some of its nodes, as SVG or for Graphviz, and returns the file's path."""
    from nntool.reports.drawing import Drawing

    path = _picture_path(path, G.name)
    check_writable([path])
    names = None if nodes is None else [node if isinstance(node, str) else node.name for node in nodes]
    if missing := [name for name in names or () if name not in G]:
        raise NNToolError(f"{G.name} has no node named {missing[0]!r}")
    if not (
        listed := listed_nodes(G, None if names is None else {G[name] for name in names}, show_constants=constants)
    ):
        raise NNToolError("there are no nodes to draw")
    drawing = Drawing.of(G, listed, all_dims=all_dims, with_types=with_types)
    write_files({path: (drawing.to_dot() if path.suffix.lower() in _GRAPHVIZ_SUFFIXES else drawing.to_svg()).encode()})
    return path


def _picture_path(path: Path, graph_name: str) -> Path:
    """Returns a path that ends as a picture's does, so that no model or sample is overwritten."""
    if path.is_dir():
        return path / f"{graph_name}.svg"
    if path.suffix.lower() in _OTHER_PICTURES:
        warn(f"no {path.suffix} file is drawn: the picture is SVG, which browsers show")
        return path.with_suffix(".svg")
    return path if path.suffix.lower() in (".svg", *_GRAPHVIZ_SUFFIXES) else path.with_name(f"{path.name}.svg")


def _folder(source: Path | MemoryFile) -> Path:
    """Returns where a state is saved by default: beside the file, or else in the working directory."""
    return source.absolute().parent if isinstance(source, Path) else source.folder or Path()


def _contents(path: Path) -> bytes:
    from nntool.state.document import MAX_FILE_BYTES

    if (size := path.stat().st_size) > MAX_FILE_BYTES:
        raise NNToolError(f"the file has {size:,} bytes; the limit for a state is {MAX_FILE_BYTES:,}")
    with path.open("rb") as file:
        return file.read(size or MAX_FILE_BYTES)  # a pipe reports no size
