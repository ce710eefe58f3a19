"""Declares the commands for settings, both nntool's and the shell's own, and for the options of nodes."""

import re
import warnings
from argparse import Namespace
from collections.abc import Mapping, Sequence

import cmd2
from cmd2.string_utils import is_quoted, quote, strip_quotes

from nntool.api.types import DetectorParameters
from nntool.errors import NNToolError
from nntool.reports.table import Table
from nntool.sdk.node_options import KEPT_OPTIONS, THRESHOLDS, option_values, pass_over, set_detectors, set_option
from nntool.sdk.settings import SETTINGS, Setting, decides_values, known_setting
from nntool.shell import selectors
from nntool.shell.arguments import argument
from nntool.shell.holder import ModelHolder
from nntool.shell.parsing import command
from nntool.shell.scripts import expand

_ASSIGNMENT = re.compile(r"set\s+(\w+)\s+(\S.*)")
_OWN_SETTINGS = ("debug", "echo", "timing")
_DETECTOR_SETTINGS = {"max_bb_before_nms": int, "nms_score_threshold": float, "nms_iou_threshold": float}


def quoted_assignment(line: str) -> str | None:
    """Quotes the value of a `set`, the rest of its line: in `x: x >> 1`, cmd2 would see a file to write to."""
    match = _ASSIGNMENT.fullmatch(line)
    return match and f"set {match[1]} {match[2] if is_quoted(match[2]) else quote(match[2])}"


def _setting_choices(_: object) -> cmd2.Choices:
    return cmd2.Choices.from_values([*SETTINGS, *_OWN_SETTINGS])


def _value_choices(_: object, arg_tokens: Mapping[str, Sequence[str]]) -> cmd2.Choices:
    name = arg_tokens["name"][0]
    own = ("true", "false") if name in _OWN_SETTINGS else ()
    return cmd2.Choices.from_values(SETTINGS[name].choices if name in SETTINGS else own)


def _option_choices(_: object) -> cmd2.Choices:
    return cmd2.Choices.from_values(["RNN_STATES_AS_INPUTS", "LSTM_OUTPUT_C_STATE", *KEPT_OPTIONS, *THRESHOLDS])


@command(
    'set input_norm_func "x: x/128-1"',
    argument("name", nargs="?", metavar="NAME", choices_provider=_setting_choices, help="a setting"),
    argument("value", nargs="?", metavar="VALUE", choices_provider=_value_choices, help="none: the default"),
    category=cmd2.Cmd.DEFAULT_CATEGORY,
    preserve_quotes=True,
)
def do_set(shell: ModelHolder, args: Namespace) -> None:
    """List the settings, show one or change it."""
    if args.value is None:
        _list(shell, args.name)
        return
    typed = strip_quotes(args.value)
    value = strip_quotes(expand(typed).strip())
    if typed.strip() and not value and decides_values(args.name):
        raise NNToolError(f"{typed} expands to nothing: export it, or write `set {args.name} none` for the default")
    if typed.strip() and not value:
        warnings.warn(f"{typed} expands to nothing, so {args.name} stays as it is", stacklevel=1)
    elif args.name in shell.settables:
        try:
            shell.settables[args.name].value = value
        except ValueError as error:
            raise NNToolError(f"{args.name}: {error}") from None
    else:
        _assign(shell, args.name, value)


@command(
    "nodeoption UNIDIR* RNN_STATES_AS_INPUTS 1",
    argument("nodes", nargs="?", default="*", metavar="NODES", help=selectors.HELP),
    argument("option", nargs="?", metavar="OPTION", choices_provider=_option_choices, help="such as ALLOCATE"),
    argument("value", nargs="?", metavar="VALUE", help="1 or 0 for a switch; none clears the option"),
)
def do_nodeoption(shell: ModelHolder, args: Namespace) -> None:
    """List the options of nodes, or set or clear one."""
    G, recipe = shell.graph, shell.graph.recipe
    nodes, missing = selectors.match_nodes(G, args.nodes)
    for text in missing:
        pass_over(args.option or "", selectors.no_match(G, text))
    if args.option is None:
        shell.poutput(_options_text({node.name: option_values(recipe, node) for node in nodes}))
    elif nodes:
        G.recipe = set_option(recipe, nodes, args.nodes, args.option, args.value)


@command(
    "ssd_setter nms_score_threshold 0.4",
    argument("setting", choices=_DETECTOR_SETTINGS),
    argument("value", metavar="VALUE", help="a number of boxes, or a threshold as a real number"),
)
def do_ssd_setter(shell: ModelHolder, args: Namespace) -> None:
    """Change a setting of the open model's detector."""
    if not shell.graph.nodes(DetectorParameters):
        raise NNToolError(f"{shell.graph.name} has no detector (TFLite_Detection_PostProcess, or that of `detect`)")
    kind = _DETECTOR_SETTINGS[args.setting]
    try:
        value = kind(args.value)
    except ValueError:
        wanted = "a whole number, such as 300" if kind is int else "a number, such as 0.5"
        raise NNToolError(f"{args.setting} takes {wanted}, not {args.value!r}") from None
    shell.graph.recipe = set_detectors(shell.graph.recipe, args.setting, value)


def _assign(shell: ModelHolder, name: str, text: str) -> None:
    setting: Setting | None = None
    try:
        setting = known_setting(name)
        value = setting.checked(text)
    except NNToolError as error:
        if decides_values(name) or (setting and not setting.is_lenient):
            raise
        warnings.warn(f"nothing was set: {error}", stacklevel=1)
        return
    shell.change_setting(name, value)
    setting.warn_of_loss(shell.settings)


def _list(shell: ModelHolder, name: str | None) -> None:
    """Prints the settings. Those without effect are listed only when they are set or asked for."""
    listed = {key: (shell.settables[key].value, shell.settables[key].description) for key in _OWN_SETTINGS}
    for row in SETTINGS.values():
        if row.has_effect or row.name in (name, *shell.settings):
            listed[row.name] = shell.settings.get(row.name, row.default), row.description
    if name:
        listed = {name: listed[name if name in listed else known_setting(name).name]}
    shell.last_result = {key: value for key, (value, _) in listed.items()}
    rows = [(key, "none" if value is None else str(value), text) for key, (value, text) in listed.items()]
    shell.poutput(Table([dict(zip(("name", "value", "meaning"), cells, strict=True)) for cells in rows]).show())


def _options_text(values: dict[str, dict[str, object]]) -> str:
    """Lists options by node. Those that most nodes have are listed only when they are on."""
    lines = [
        f"{node} {option} {int(value) if isinstance(value, bool) else value}"
        for node, own in values.items()
        for option, value in own.items()
        if value or option not in KEPT_OPTIONS
    ]
    return "\n".join(lines) or "No option of these nodes is set."
