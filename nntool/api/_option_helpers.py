"""Dictionaries of options, checked where they are written."""

import warnings

from nntool.api._settings import SETTINGS, checked_settings
from nntool.quantization.options import checked_options
from nntool.quantization.vocabulary import translated


def quantization_options(**options: object) -> dict[str, object]:
    """For `NNGraph.quantize`, as `graph_options` or for one node."""
    checked_options(translated(options)[0], has_samples=True)
    return options


def model_settings(**settings: object) -> dict[str, object]:
    """For the `settings` of methods that write code. An unknown one is left out, with a warning."""
    for name in settings.keys() - SETTINGS.keys():
        warnings.warn(f"unknown setting {name!r}, so nothing changed", stacklevel=2)
    known = {name: value for name, value in settings.items() if name in SETTINGS}
    checked_settings(known)
    return known
