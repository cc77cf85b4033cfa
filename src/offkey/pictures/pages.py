"""The templates. Whatever goes into one is escaped, unless it is `Markup`."""

import base64
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from offkey.judging.wording import clock
from offkey.text import count, duration, readable


def templates_of(package: str) -> Environment:
    """Those in its `templates` folder, with the filters that every page may use."""
    templates = Environment(
        loader=PackageLoader(package),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    templates.filters |= {"clock": clock, "counted": count, "duration": duration}
    return templates


TEMPLATES = templates_of("offkey.pictures")


def render(template: str, templates: Environment = TEMPLATES, /, **values: Any) -> Markup:
    return Markup(readable(templates.get_template(template).render(values)))


def data_uri(media_type: str, content: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"
