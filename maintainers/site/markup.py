"""The HTML that the lesson pages and the slides share: prose, code and the outputs of cells."""

from typing import Literal

from bs4 import BeautifulSoup
from jinja2 import Environment, PackageLoader, StrictUndefined
from markdown_it import MarkdownIt
from markupsafe import Markup
from nbformat import NotebookNode
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import PythonLexer

from checks.display.scene_output import html_with_script

#: The type of the output that holds a prediction as a vote. Only the slides show it.
VOTE_MIME_TYPE = "text/vnd.tensor-course.vote+html"
WIDGET_NOTE = "In the notebook, this picture has controls that change it."

_MARKDOWN = MarkdownIt().enable("table")
_TEMPLATES = Environment(
    loader=PackageLoader("maintainers.site"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
)
_TEMPLATES.filters["inline"] = lambda text: Markup(_MARKDOWN.renderInline(text))


def render(template: str, **values: object) -> str:
    """Fill in one of the files in `templates/`."""
    return _TEMPLATES.get_template(template).render(**values)


def picture_script() -> str:
    """Return the script that each picture carries in a notebook. A page loads it only once."""
    return BeautifulSoup(html_with_script(""), "html.parser").select("script")[0].text


def prose_html(markdown: str) -> Markup:
    return Markup(_MARKDOWN.render(markdown))


def code_html(code: str) -> Markup:
    return Markup(highlight(code, PythonLexer(), HtmlFormatter()))


def outputs_html(cell: NotebookNode, medium: Literal["page", "slide"]) -> Markup:
    """Return the outputs of a code cell. The page must load the pictures' script itself."""
    html = Markup()
    for output in cell.outputs:
        data = output.get("data", {"text/plain": output.get("text")})
        if "text/html" in data:
            html += _without_kernel(data["text/html"], medium)
        elif "image/png" in data:
            alt = output.metadata.get("image/png", {}).get("alt", data["text/plain"])
            image = Markup('<img class="chart" alt="{}" src="data:image/png;base64,{}">')
            html += image.format(alt, data["image/png"])
        elif data.get("text/plain"):
            html += Markup('<pre class="printed">{}</pre>').format(data["text/plain"].rstrip())
    return html


def _without_kernel(html: str, medium: str) -> Markup:
    """Remove an output's script, and whatever asks the reader to use a kernel."""
    output = BeautifulSoup(html, "html.parser")
    for note in output.select(".checks-run-note"):
        if medium == "slide" or output.select(".checks-guess"):
            note.decompose()
        else:
            note.string = WIDGET_NOTE
    for element in output.select("script, .checks-guess, .checks-moving"):
        element.decompose()
    for picture in output.select(".checks-picture:has(.checks-photo[tabindex])"):
        picture["data-caption"] = ""
    for control in output.select("[role=application]"):
        del control["role"], control["tabindex"], control["aria-label"]
    for still in output.select("[data-still]"):
        del still["data-still"]
    return Markup(str(output))
