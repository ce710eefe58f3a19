"""nntool's settings, which join cmd2's own under `set`."""

import re
from dataclasses import dataclass

import cmd2
from cmd2.plugin import PostparsingData
from cmd2.string_utils import is_quoted, quote

from nntool.api._settings import SETTINGS, Setting, Value
from nntool.shell.holder import Commands, ModelHolder

_ASSIGNMENT = re.compile(r"set\s+(\w+)\s+(\S.*)")


@dataclass
class _Slot:
    """A setting as the attribute that cmd2 wants."""

    shell: ModelHolder
    setting: Setting

    @property
    def value(self) -> Value | None:
        return self.shell.settings.get(self.setting.name, self.setting.default)

    @value.setter
    def value(self, value: Value | None) -> None:
        self.shell.change_setting(self.setting.name, value)


class SettingCommands(Commands):
    def on_registered(self) -> None:
        for name, setting in SETTINGS.items():
            slot = _Slot(self.shell, setting)
            self.shell.add_settable(
                cmd2.Settable(name, setting.checked, setting.description, slot, settable_attrib_name="value")
            )
        self.shell.register_postparsing_hook(self._quote_value)

    def _quote_value(self, data: PostparsingData) -> PostparsingData:
        """The value is the rest of the line: in `x: x >> 1`, cmd2 would see three words and a file to write to."""
        match = _ASSIGNMENT.fullmatch(data.statement.raw.strip())
        if match and match[1] in SETTINGS and not is_quoted(match[2]):
            data.statement = self.shell.statement_parser.parse(f"set {match[1]} {quote(match[2])}")
        return data
