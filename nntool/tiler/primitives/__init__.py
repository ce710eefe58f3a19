"""The few kinds of work that the tiler knows. Each module has one, and lowers the operators that reduce to it."""

import importlib
import pkgutil

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")  # which registers its lowerings
