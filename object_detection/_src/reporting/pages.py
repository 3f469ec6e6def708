"""Renders HTML pages from Jinja templates, with their style sheet and script inlined.

A page named NAME is made from three files: NAME.html, NAME.css and NAME.js. They are in the `web`
folder of the Python package that produces the page. All pages also share page.html, page.css and
gallery.js, which are in `reporting/web`.
"""

import base64
import functools
import hashlib
import html
import importlib.resources
import re
from typing import TYPE_CHECKING, Any

from markupsafe import Markup

if TYPE_CHECKING:
    import jinja2

_SHARED = __name__.rpartition(".")[0]
# Content security policies. Neither allows a request to another host.
SELF_CONTAINED = "default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src"
WITH_LOCAL_FILES = (
    "default-src 'none'; img-src data: file: 'self'; style-src 'unsafe-inline'; "
    "script-src file: 'self'"
)
# A command or a flag between backticks. Any other backtick is part of a user's name.
_CODE = re.compile(r"`((?:[a-z]+ |--)[\w =-]+)`")


def render_page(package: str, name: str, *, policy: str, content: object, **values: Any) -> str:
    """Renders an HTML page from its Jinja template, with all inserted text HTML-escaped.

    Args:
        package: The dotted name of the package that has the page's files.
        name: The name of the page's files, without their extensions.
        policy: The page's content security policy: `SELF_CONTAINED` or `WITH_LOCAL_FILES`. The hash
            of the page's inline script is appended to the policy, so that the script may run.
        content: The data for the page's JavaScript, which reads it as `content`. It must be
            serializable as JSON.
        **values: The template's variables, which include `title` and `subtitle`.
    """
    style = _web_file(_SHARED, "page.css") + _web_file(package, f"{name}.css")
    script = _web_file(_SHARED, "gallery.js") + _web_file(package, f"{name}.js")
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    template = _templates(package).get_template(f"{name}.html")
    return template.render(
        policy=Markup(f"{policy} 'sha256-{digest}'"),
        style=Markup(style),
        script=Markup(script),
        content=content,
        **values,
    )


def format_metric(value: float | None) -> str:
    """Formats a metric with three decimals, or as "none" if it is None, negative or NaN."""
    if value is not None and value >= 0:
        return f"{value:.3f}"
    return "none"


def _web_file(package: str, name: str) -> str:
    return (importlib.resources.files(package) / "web" / name).read_text("utf-8")


@functools.cache
def _templates(package: str) -> "jinja2.Environment":
    import jinja2  # Only now, so that the import does not delay the first training step.

    loaders = [jinja2.PackageLoader(each, "web") for each in (package, _SHARED)]
    environment = jinja2.Environment(
        loader=jinja2.ChoiceLoader(loaders),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.filters.update(
        number="{:,}".format, percent="{:.1%}".format, metric=format_metric, with_code=_with_code
    )
    return environment


def _with_code(text: str) -> Markup:
    """Escapes text for HTML, and formats anything between backticks as code."""
    return Markup(_CODE.sub(r"<code>\1</code>", html.escape(text)))
