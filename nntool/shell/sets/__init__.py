"""The shell's commands, a module for each subject."""

import importlib
import pkgutil

from nntool.shell.holder import Commands


def command_sets() -> list[Commands]:
    for module in pkgutil.iter_modules(__path__):
        importlib.import_module(f"{__name__}.{module.name}")
    return [each() for each in Commands.__subclasses__()]
