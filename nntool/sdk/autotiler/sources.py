"""Renders a model's files: the C text, the headers, and the constants."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from nntool.generators.c_syntax import c_float, c_string
from nntool.generators.rendering import render
from nntool.sdk.application.interface import C_TYPES, header_scale
from nntool.sdk.application.sources import MARK
from nntool.sdk.autotiler.model import Binding, Model, ModelTensor, Role

_MEMORY_CONTROLS = ("graph_pref_l3_exec", "graph_pref_l3_home")  # their values are constants of C, not strings


class Declaration(NamedTuple):
    """A Declaration has the arguments of TCArgInfo for one tensor."""

    c_type: str
    name: str
    scope: str
    direction: str
    home: str
    place: str
    start: str = "0"


def tensor_files(model: Model, folder: Path) -> dict[Path, bytes]:
    """Returns the content of each constant's file, by its path."""
    return {
        _path(tensor, folder): tensor.values.tobytes()
        for tensor in model.tensors
        if tensor.role is Role.CONSTANT and tensor.values is not None
    }


def info_header(model: Model, prefix: str) -> str:
    """Returns the header with the scale of each node's output."""
    scales = {name: header_scale(qtype) for name, qtype in model.types.items()}
    return render("application/info.h.j2", P=prefix, mark=MARK, scales=scales, c_float=c_float)


def detector_header(model: Model, prefix: str) -> str:
    """Returns the header that does the part of the suppression which the SDK's detector lacks."""
    return render("autotiler/detector.h.j2", P=prefix, mark=MARK, suppression=model.suppression)


def model_source(
    model: Model, prefix: str, settings: Mapping[str, Any], controls: Mapping[str, object], folder: Path
) -> str:
    """Returns the model's C. `settings` has every setting, `controls` the graph_ ones, and `folder` the constants."""
    interface = [model.interface[name].tensor for name in sorted(model.interface)]
    ordered = [
        *(tensor for tensor in interface if tensor.role is Role.INPUT),
        *(tensor for tensor in model.tensors if tensor not in interface and tensor.role is not Role.LOCAL),
        *(tensor for tensor in interface if tensor.role is not Role.INPUT),
    ]
    written = {tensor for call in model.calls for tensor in call.tensors("OUT", "INOUT")}
    return render(
        "autotiler/model.c.j2",
        P=prefix,
        mark=MARK,
        model=model,
        settings=settings,
        controls={f"AT_{name.upper()}": _control(name, value) for name, value in controls.items()},
        arguments=[_declaration(tensor, tensor in written, settings, folder) for tensor in ordered],
        locals=[_declaration(tensor, True, settings, folder) for tensor in model.tensors if tensor.role is Role.LOCAL],
        binding=_binding,
    )


def _path(tensor: ModelTensor, folder: Path) -> Path:
    return folder / f"{tensor.name}.tensor"


def _declaration(tensor: ModelTensor, is_written: bool, settings: Mapping[str, Any], folder: Path) -> Declaration:
    options, pointer = tensor.options, f"{C_TYPES[tensor.dtype.name]} * __restrict__"
    match tensor.role:
        case Role.FLAG:
            return Declaration("char", tensor.name, "ARG", "IN", "AT_MEM_L2", "AT_MEM_UNDEF")
        case Role.CONSTANT:
            home = settings["default_global_home_location"]
            home = settings["l3_flash_device"] if home == "AT_MEM_L3_HFLASH" else home
            start = f"ConstInfo({c_string(_path(tensor, folder).as_posix())}, 1, 1, {8 * tensor.dtype.itemsize}, 0)"
            place = settings["default_global_exec_location"]
            return Declaration(pointer, tensor.name, "GLOBAL", "CONSTIN", home, place, start)
        case Role.STATE:
            return Declaration(pointer, tensor.name, "ARG_ALLOC", "IN", "AT_MEM_L2", "AT_MEM_L2")
        case Role.LOCAL:
            scope, direction, home, place = "LOCAL", "INOUT", "AT_MEM_UNDEF", settings["default_local_location"]
        case _:
            side = tensor.role.name.lower()
            is_extern = options.get("EXTERN_INPUT_POINTER") or options.get("EXTERN_OUTPUT_POINTER")
            scope = "ARG_ALLOC" if options.get("ALLOCATE") else "GLOBAL" if is_extern else "ARG"
            direction = "OUT" if tensor.role is Role.OUTPUT else "INOUT" if is_written else "IN"
            home, place = settings[f"default_{side}_home_location"], settings[f"default_{side}_exec_location"]
    home, place = options.get("OUT_HOME_MEM_LOC", home), options.get("OUT_EXEC_MEM_LOC", place)
    return Declaration(pointer, tensor.name, scope, direction, str(home), str(place))


def _binding(binding: Binding | str) -> str:
    if isinstance(binding, str):
        return binding
    if binding.tensor.role is Role.FLAG:
        return f'GNodeCArg("{binding.tensor.name}")'
    name = f'"{binding.tensor.name}"'
    alias = name if binding.direction == "INOUT" else 0  # the input that the output overwrites
    return f"GNodeArg(GNA_{binding.direction}, {name}, {alias})"


def _control(name: str, value: object) -> str:
    if isinstance(value, int):
        return f"AT_OPT_VAL({value:d})"
    return f"AT_OPT_VAL({value})" if name in _MEMORY_CONTROLS else c_string(str(value))
