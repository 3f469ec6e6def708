"""Edits the paths in a text to hide private folder names, such as a user's home folder.

This is done for the HTML pages that this package writes, because users share those pages.
"""

import re

from object_detection._src.data.folders import names

# An absolute path of any system, or a URL, at the start of a word.
_ABSOLUTE_START = r"""(?<![^\s'"(=])(?:[A-Za-z][A-Za-z0-9]*:|~)?[/\\]+"""
# A folder's name may have spaces. It cannot continue past a file extension or a clause's end.
_FOLDER = r"(?:(?![:;,]\s|\.\w{0,5}['\")]?\s)[^/\\\n])+[/\\]+"


def without_private_folders(text: str, *, public_levels: int = 1) -> str:
    """Returns `text` with the folder names in its paths replaced by "...", for privacy.

    Two kinds of path are changed: absolute paths, and relative paths that start with "../" more
    than `public_levels` times. The last folders of such a path are kept if their names are generic.
    For example, "/home/alice/pets/images/val/1.jpg" becomes ".../images/val/1.jpg".

    Args:
        text: A path, or a message that contains paths.
        public_levels: The number of times that a relative path may start with "../" and still be
            left unchanged. The default allows "../images/1.jpg", because such a path only points to
            a folder next to the data set's folder.
    """
    climbing_start = rf"(?<![\w.])(?:\.\.[/\\]+){{{public_levels + 1},}}"
    pattern = f"{_ABSOLUTE_START}(?:{_FOLDER})+|{climbing_start}(?:{_FOLDER})*"
    return re.sub(pattern, _generic_ending, text)


def last_names(text: str) -> str:
    """Returns the base name of a path, or of each of several paths that are joined by " + ".

    For example, "a/cats + b/dogs" becomes "cats + dogs".
    """
    paths = text.split(" + ")
    return " + ".join(re.split(r"[/\\]", path.rstrip("/\\"))[-1] for path in paths)


def _generic_ending(folders: re.Match[str]) -> str:
    """Returns the text that replaces a path's folders, which a regular expression has matched.

    The text is ".../", followed by the path's last folders if they have generic names, such as
    "images" or "val".
    """
    ending = ""
    for folder in reversed(re.findall(r"[^/\\]+", folders[0])):
        is_generic = set(names.address(f"{folder}/")) <= names.SPLITS.keys()
        if folder == ".." or not is_generic:
            break
        ending = f"{folder}/{ending}"
    return f".../{ending}"
