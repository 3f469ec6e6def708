"""A Griffe extension that shows each docstring's `Example:` section as Python code.

Without a code fence, mkdocstrings renders the section as one paragraph of prose.
"""

from typing import Any

import griffe


class FenceExamples(griffe.Extension):
    """Puts a code fence around the text of every `Example:` section."""

    def on_object(self, *, obj: griffe.Object, **kwargs: Any) -> None:
        if obj.docstring is None or "Example:" not in obj.docstring.value:
            return
        for section in obj.docstring.parsed:
            if (
                isinstance(section, griffe.DocstringSectionAdmonition)
                and section.title == "Example"
            ):
                section.value.description = f"```python\n{section.value.description}\n```"
