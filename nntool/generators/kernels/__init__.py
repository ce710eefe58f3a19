"""Which kernel of runtime/kernels does each primitive's work, and with which arguments."""

import importlib
import pkgutil

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")  # which registers its descriptions
