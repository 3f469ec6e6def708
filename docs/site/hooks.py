"""MkDocs hooks that lay out the site like the repository.

The pages link to files outside `docs/`, and those links must work both on GitHub and on the site.
The site's root is therefore the repository's root, and every linked file is added to the site at
its own path. No link is rewritten, and MkDocs checks all of them.
"""

import posixpath
import re
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files, InclusionLevel

_ROOT = Path(__file__).parents[2]
# The path of a Markdown link without a scheme, up to any anchor.
_RELATIVE_LINK = re.compile(r"\]\(([^):#]+)[#)]")
# The files that are shown as a listing, by suffix, with their language. Other files are copied.
_LANGUAGES = {".py": "python", ".proto": "protobuf", ".config": "text", "": "text"}


class _Listing(File):
    """A source file that is shown as a page, because a browser would download the file itself."""

    def __init__(self, path: str, config: MkDocsConfig) -> None:
        super().__init__(
            path,
            src_dir=None,
            dest_dir=config.site_dir,
            use_directory_urls=False,
            dest_uri=f"{path}.html",
            inclusion=InclusionLevel.NOT_IN_NAV,
        )
        language = _LANGUAGES[Path(path).suffix]
        source = (_ROOT / path).read_text(encoding="utf-8")
        front_matter = "---\nsearch:\n  exclude: true\n---"
        self.content_string = f"{front_matter}\n# `{path}`\n\n````{language}\n{source}\n````\n"

    def is_documentation_page(self) -> bool:
        return True


def on_files(files: Files, config: MkDocsConfig) -> Files:
    """Returns the theme's files, the manual's pages and the files that those pages link to."""
    site = Files(file for file in files if file.src_dir != config.docs_dir)
    pages = [f"docs/{file.src_uri}" for file in files.documentation_pages()]
    pending = ["README.md", "docs/site/style.css", *pages]
    while pending:
        path = pending.pop()
        if path in site.src_uris:
            continue
        if Path(path).suffix in _LANGUAGES:
            site.append(_Listing(path, config))
            continue
        file = File(path, str(_ROOT), config.site_dir, use_directory_urls=False)
        if not path.startswith("docs/"):
            file.inclusion = InclusionLevel.NOT_IN_NAV  # It need not be in `nav`, but may be.
        site.append(file)
        if file.is_documentation_page():
            pending += _linked_files(file)
    return site


def _linked_files(page: File) -> list[str]:
    """Returns the paths, from the repository's root, of the existing files that a page links to."""
    folder = posixpath.dirname(page.src_uri)
    links = _RELATIVE_LINK.findall(page.content_string)
    paths = [posixpath.normpath(posixpath.join(folder, link)) for link in links]
    return [path for path in paths if not path.startswith(("/", "..")) and (_ROOT / path).is_file()]
