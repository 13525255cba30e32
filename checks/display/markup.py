"""Fill in the HTML templates in `assets/`. Every value that goes in is escaped."""

from base64 import b64encode

from jinja2 import Environment, PackageLoader, StrictUndefined

from checks.display.layout import table_rows
from checks.display.scene import ImagePanel

_HTML_ENVIRONMENT = Environment(
    loader=PackageLoader("checks.display", "assets"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_HTML_ENVIRONMENT.globals["table_rows"] = table_rows
_HTML_ENVIRONMENT.tests["image_panel"] = lambda panel: isinstance(panel, ImagePanel)
_HTML_ENVIRONMENT.filters["base64"] = lambda data: b64encode(data).decode()


def render(template: str, **values: object) -> str:
    """Return the HTML of `assets/<template>.html`, filled in with `values`."""
    return _HTML_ENVIRONMENT.get_template(f"{template}.html").render(**values)
