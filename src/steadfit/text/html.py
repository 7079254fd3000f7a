"""Sections as HTML. Every value that a template prints is escaped."""

import base64
import re
from functools import cache
from typing import TYPE_CHECKING

from steadfit.core.wording import printable
from steadfit.text.document import Section

if TYPE_CHECKING:
    from jinja2 import Environment

BREAKABLE = re.compile(r"\d{4}-\d\d-\d\d[T\d:]*|± \d[\d,.]*")  # figures that a browser would break


def html_fragment(*sections: Section) -> str:
    """For a notebook: the styles apply to the fragment alone."""
    return templates().get_template("fragment.html").render(sections=sections)


@cache
def templates() -> "Environment":
    import jinja2  # only notebooks and reports pay for it

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("steadfit.text"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        autoescape=True,
        finalize=lambda text: printable(text) if type(text) is str else text,
    )
    environment.filters["base64"] = lambda png: base64.b64encode(png).decode()
    environment.filters["unbroken"] = _unbroken
    return environment


def _unbroken(text: str) -> str:
    from markupsafe import Markup, escape

    escaped = str(escape(printable(text)))  # as Markup, it would escape the tags that are put round it
    return Markup(BREAKABLE.sub(r'<span class="whole">\g<0></span>', escaped))
