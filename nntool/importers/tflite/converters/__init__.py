"""For each TFLite operator, the nodes that it becomes. Every module here with a `CONVERTERS` table adds to this one."""

import importlib
import pkgutil

from nntool.importers.tflite.converters.base import Table

_MODULES = [importlib.import_module(f"{__name__}.{module.name}") for module in pkgutil.iter_modules(__path__)]

CONVERTERS: Table = dict(sorted(entry for module in _MODULES for entry in getattr(module, "CONVERTERS", {}).items()))
