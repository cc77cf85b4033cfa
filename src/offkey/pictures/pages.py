"""The templates. Whatever goes into one is escaped, unless it is `Markup`."""

import base64
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from offkey.judging.wording import clock
from offkey.text import count, duration, readable

TEMPLATES = Environment(
    loader=PackageLoader("offkey.pictures"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
TEMPLATES.filters |= {"clock": clock, "counted": count, "duration": duration}


def render(template: str, templates: Environment = TEMPLATES, /, **values: Any) -> Markup:
    return Markup(readable(templates.get_template(template).render(values)))


def data_uri(media_type: str, content: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"
