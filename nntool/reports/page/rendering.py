"""Renders the page as one HTML file, with its style and script inside."""

import base64
import functools
import hashlib
import math
import re
from pathlib import Path

import jinja2
from markupsafe import Markup

from nntool.options import Budget
from nntool.reports.page import costs, features, strips
from nntool.reports.page.labels import short_labels, wrapped
from nntool.reports.page.page import Page
from nntool.reports.report import duration, significant
from nntool.reports.steps import operation_text, output_texts
from nntool.targets import DEFAULT_TARGET, TARGETS
from nntool.text import printable

_TEMPLATES = Path(__file__).parents[2] / "templates" / "report"
_BREAK = re.compile(r"(?<=\w/)|(?<=\w\.\.)")
_SCRIPTS = ("page.js", "tips.js", "tables.js", "zoom.js", "panel.js", "selection.js")
_TICKS = 4


def page_html(page: Page) -> str:
    """Returns the HTML of a page."""
    style, script = _joined("page.css"), _joined(*_SCRIPTS)
    script_hash = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    template = _environment().get_template("page.html.j2")
    return template.render(page=page, style=style, script=script, script_hash=script_hash)


def _joined(*names: str) -> Markup:
    return Markup("".join((_TEMPLATES / name).read_text(encoding="utf-8") for name in names))


@functools.cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_TEMPLATES),
        autoescape=True,
        finalize=_visible,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {
        "number": "{:,.0f}".format,
        "percent_of": _percent_of,
        "significant": significant,
        "brief": _brief,
        "decibels": _decibels,
        "breakable": _breakable,
        "short_labels": short_labels,
        "wrapped": wrapped,
        "operation": operation_text,
    }
    environment.globals |= {"ticks": _ticks, "output_texts": output_texts, "counting": _counting, "duration": duration}
    environment.globals |= {"costs": costs, "features": features, "strips": strips}  # for their constants
    return environment


def _counting(unit: str, budget: Budget | None) -> str:
    """Returns the name of a target that counts in this unit: the page's own if it does, or else the default."""
    own = [budget.target] if budget else []
    return next(target.name for target in (*own, DEFAULT_TARGET, *TARGETS.values()) if target.counter == unit)


def _visible(value: object) -> object:
    """Shows a newline, or a mark that turns the direction of writing around, as its escape."""
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _percent_of(part: float, whole: float) -> str:
    share = 100 * part / whole if whole else 0
    return f"{share:.1f}%" if 0 < share < 9.95 else f"{share:.0f}%"


def _brief(number: float) -> str:
    size, suffix = next((unit for unit in ((1e9, "G"), (1e6, "M"), (1e3, "k")) if number >= unit[0]), (1, ""))
    return f"{number / size:g}{suffix}"


def _decibels(value: float) -> str:
    return f"{value:.1f}".replace("inf", "∞")


def _breakable(name: str) -> Markup:
    """Lets a long name wrap between the parts of its path, and between the ends of a depth-first step."""
    return Markup("<wbr/>").join(_BREAK.split(printable(name)))


def _ticks(highest: float) -> list[int]:
    """Returns round numbers up to `highest`, for an axis."""
    least = max(highest / (_TICKS + 1), 1)
    power = 10 ** math.floor(math.log10(least))
    step = next(factor * power for factor in (1, 2, 5, 10) if factor * power >= least)
    return list(range(0, int(highest) + 1, step))
