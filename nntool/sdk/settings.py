"""Declares and checks the settings behind the shell's `set` and `G.settings`. A new one is a row of `SETTINGS`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any

from nntool.errors import NNToolError
from nntool.identifiers import LONGEST_WORD, c_identifier, is_identifier
from nntool.quantization.origin import Value
from nntool.samples.options import IMAGE_MODES, MAX_SIDE
from nntool.sdk import values
from nntool.sdk.values import FLASHES, MEMORIES, RAMS, OneOf, boolean, c_name, intended_name, level, whole_number
from nntool.warning import warn


@dataclass(frozen=True)
class Setting:
    """A Setting is one of the names that `set` takes, with its default and its parser."""

    name: str
    default: Value | None  # None: not set
    parse: Callable[[str], Value]  # raises `NNToolError`, saying what it takes
    description: str
    has_effect: bool = True
    loss: str = ""  # what a user who sets it does not get

    def warn_of_loss(self, settings: Mapping[str, Value]) -> None:
        """Warns if it is among these checked settings and has no effect. AutoTiler honours every graph_ setting."""
        is_honoured = settings.get("backend") == "autotiler" and self.name.startswith("graph_")
        if self.loss and self.name in settings and not is_honoured:
            warn(f"{self.name} has no effect: {self.loss}")

    @property
    def choices(self) -> tuple[str, ...]:
        """Returns the values to offer for completion."""
        return self.parse.choices if isinstance(self.parse, OneOf) else ("true", "false") * (self.parse is boolean)

    @property
    def decides_values(self) -> bool:
        """Tells whether a network would give wrong values without it, so that a faulty line must stop a script."""
        is_about_memory = self.name.endswith(("_location", "_ext_managed"))
        return self in _READING or (self.has_effect and is_about_memory)

    @property
    def is_lenient(self) -> bool:
        """Tells whether a script goes on after a wrong value. Working ones have placeholders for devices' names."""
        return not self.has_effect or self.name.endswith("_device")

    def checked(self, value: object) -> Value | None:
        """Returns a value in the setting's own type, from that type or from text. "none" and "" give the default."""
        text = str(value).strip()
        try:
            return self.default if text.lower() in ("", "none") else self.parse(text)
        except NNToolError as error:
            raise NNToolError(f"{self.name}: {error}") from None


_count = whole_number(0, 2**31 - 1)
_memory = OneOf(*MEMORIES)

_READING = (
    Setting("input_norm_func", None, values.function, 'Arithmetic on the values of input files, such as "x: x/128-1"'),
    Setting("input_divisor", None, values.divisor, "What the values of input files are divided by"),
    Setting("input_offset", None, values.number, "What is added to them after that"),
    Setting("image_width", None, whole_number(1, MAX_SIDE), "The width that images are resized to"),
    Setting("image_height", None, whole_number(1, MAX_SIDE), "The height that images are resized to"),
    Setting("image_mode", None, OneOf(*IMAGE_MODES), "The Pillow mode that images are converted to"),
    Setting("adjust_image", False, boolean, "Whether images are resized to fit without a warning"),
    Setting("raw_pixels", False, boolean, "Whether pixels that nothing explains are 0 to 255, as in NNTool"),
)

_GENERATING = (
    Setting("backend", "nntool", OneOf("nntool", "autotiler"), "Whether gen writes kernels or an AutoTiler model"),
    Setting("graph_name", None, c_name, "What generated files and functions are named after, in place of the model"),
    Setting("model_directory", None, str, "The folder that gen writes to"),
    Setting("graph_monitor_cycles", False, boolean, "Whether the code counts each layer's cycles"),
    Setting("graph_produce_node_names", False, boolean, "Whether the code has an array of the layers' names"),
    Setting("graph_produce_operinfos", False, boolean, "Whether the code has an array of the layers' operations"),
    Setting("graph_monitor_cvar_name", "AT_GraphPerf", c_name, "The name of the array of cycles"),
    Setting("graph_produce_node_cvar_name", "AT_GraphNodeNames", c_name, "The name of the array of names"),
    Setting("graph_produce_operinfos_cvar_name", "AT_GraphOperInfosNames", c_name, "That of the array of operations"),
    Setting("graph_warm_construct", 0, level(3), "1 or 2 gives construction and destruction a Warm argument"),
    Setting("graph_const_exec_from_flash", False, boolean, "Whether constants stay in flash, with no copy in RAM"),
    Setting("l3_ram_device", "AT_MEM_L3_HRAM", OneOf(*RAMS), "The external RAM"),
    Setting("l3_flash_device", "AT_MEM_L3_HFLASH", OneOf(*FLASHES), "The flash"),
    Setting("l3_ram_ext_managed", False, boolean, "Whether the application opens the external RAM"),
    Setting("l3_flash_ext_managed", False, boolean, "Whether the application opens the flash"),
    Setting("default_input_home_location", "AT_MEM_L2", _memory, "Where the application keeps the inputs"),
    Setting("default_input_exec_location", "AT_MEM_L2", _memory, "Where the network reads the inputs"),
    Setting("default_output_home_location", "AT_MEM_L2", _memory, "Where the application keeps the outputs"),
    Setting("default_output_exec_location", "AT_MEM_L2", _memory, "Where the network writes the outputs"),
    Setting("l1_size", 64_000, _count, "The budget for L1 in bytes, unless --L1 is given"),
    Setting("l2_size", 300_000, _count, "The budget for L2 in bytes, unless --L2 is given"),
    Setting("l3_size", 8_000_000, _count, "The budget for external RAM in bytes, unless --L3 is given"),
    Setting("cluster_num_cores", 8, whole_number(1, 9), "The cores that share the work"),
    Setting("cluster_stack_size", 4096, _count, "The stack of the cluster's first core in gen_project, in bytes"),
    Setting("cluster_slave_stack_size", 1024, _count, "The stack of each other core in gen_project, in bytes"),
    Setting("fc_freq", None, _count, "The controller's clock in gen_project"),
    Setting("cl_freq", None, _count, "The cluster's clock in gen_project"),
)


def _old(name: str, default: Value | None, parse: Callable[[str], Value], loss: str = "") -> Setting:
    return Setting(name, default, parse, "Accepted for NNTool's scripts; the default back end ignores it", False, loss)


_NO_TENSORS = "the chip prints no tensors; `dump FILE -q` shows the same values"

_WITHOUT_EFFECT = (
    _old("graph_dump_tensor", 0, level(255), _NO_TENSORS),
    _old("graph_dump_one_node", None, str, _NO_TENSORS),
    _old("graph_dump_graph_outputs", False, boolean, _NO_TENSORS),
    _old("graph_checksum", 0, level(255), "the chip prints no checksums; `dump FILE -q` shows the tensors"),
    _old("graph_trace_exec", False, boolean, "the chip prints no trace; graph_monitor_cycles counts cycles by layer"),
    _old("graph_arg2struct", False, boolean, "the network takes its arguments one by one, not in a structure"),
    _old("graph_async_fork", False, boolean, "the network's function returns only when it has finished"),
    _old("template_file", None, str, "nntool has its own templates"),
    _old("gen_name_suffix", None, str, "names get no suffix, as in NNTool 4.22; graph_name renames a network"),
    _old("l2_ram_ext_managed", True, boolean),
    _old("graph_reorder_constant_in", True, boolean),
    _old("graph_size_opt", 0, level(255)),
    _old("graph_noinline_node", False, boolean),
    _old("graph_group_weights", False, boolean),
    _old("graph_pref_l3_exec", None, str),
    _old("graph_pref_l3_home", None, str),
    _old("default_global_home_location", "AT_MEM_L3_HFLASH", _memory),
    _old("default_global_exec_location", "AT_MEM_UNDEF", _memory),
    _old("default_local_location", "AT_MEM_UNDEF", _memory),
    _old("privileged_l3_flash_device", None, str),
    _old("privileged_l3_flash_size", None, str),
    _old("l3_flash_mb", 64, _count),
    _old("AT_force_relu", True, boolean),
    _old("log_level", "INFO", str.upper),
    _old("at_ver", None, str),
    _old("model_file", None, str),
    _old("tensor_directory", None, str),
)

SETTINGS = {row.name: row for row in (*_READING, *_GENERATING, *_WITHOUT_EFFECT)}


def setting(settings: Mapping[str, object], name: str) -> Any:
    """Returns a setting's checked value, or its default."""
    return SETTINGS[name].checked(settings.get(name))


def checked_settings(settings: Mapping[str, object]) -> dict[str, Value]:
    """Returns the settings that differ from their defaults, each in its own type."""
    checked = {name: known_setting(name).checked(value) for name, value in settings.items()}
    return {name: value for name, value in checked.items() if value is not None and value != SETTINGS[name].default}


def merged_settings(in_force: Mapping[str, object], given: Mapping[str, object] | None) -> dict[str, Value]:
    """Returns the settings in force with those that a program gives for one call."""
    return checked_settings({**in_force, **accepted_settings(given or {}, in_force)})


def accepted_settings(settings: Mapping[str, object], in_force: Mapping[str, object]) -> dict[str, object]:
    """Takes a program's dictionary as `set` would: without the unknown names, and with the same warnings."""
    accepted = {}
    for name, value in settings.items():
        try:
            known_setting(name)
        except NNToolError as error:
            if decides_values(name):
                raise
            warn(f"nothing was set: {error}")
        else:
            accepted[name] = value
    checked = checked_settings({**in_force, **accepted})
    for name in accepted:
        SETTINGS[name].warn_of_loss(checked)
    return accepted


def decides_values(typed: str) -> bool:
    """Tells whether a name is that of a setting that decides values, or a slip for one."""
    name = intended_name(typed, SETTINGS)
    return name is not None and SETTINGS[name].decides_values


def known_setting(name: str) -> Setting:
    """Returns the setting of that name, or refuses with the nearest one."""
    if name not in SETTINGS:
        similar = get_close_matches(str(name).lower(), SETTINGS, n=1)
        raise NNToolError(f"unknown setting {name!r}" + (f": did you mean {similar[0]}?" if similar else ""))
    return SETTINGS[name]


def network_prefix(settings: Mapping[str, object], graph_name: str) -> str:
    """Returns what an application's files and functions are named after."""
    name: str = setting(settings, "graph_name") or graph_name
    return name if is_identifier(name) and len(name) <= LONGEST_WORD else c_identifier(name)
