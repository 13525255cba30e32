"""Fill in the HTML templates. Everything that goes in is escaped."""

from base64 import b64encode
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from checks.display.layout import arrange
from checks.display.scene import Photo

_TEMPLATES = Environment(
    loader=PackageLoader("checks.display", "assets"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_TEMPLATES.globals["arrange"] = arrange
_TEMPLATES.tests["photo"] = lambda panel: isinstance(panel, Photo)
_TEMPLATES.filters["base64"] = lambda data: b64encode(data).decode()


def render(template: str, **values: Any) -> str:
    return _TEMPLATES.get_template(f"{template}.html").render(**values)
