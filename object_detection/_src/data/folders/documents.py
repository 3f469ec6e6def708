"""Reads one file of a data set as bytes, text, XML, JSON or YAML."""

import functools
import json
from typing import Any

import yaml
from lxml import etree

from object_detection._src.base import limits
from object_detection._src.base.errors import UserError
from object_detection._src.config.text_file import decode
from object_detection._src.data.folders.folder import Folder

Element = etree._Element

_COMMENTS = ("# ", "##")  # "#" alone starts no comment, because a class may be called "#1".


class UnreadableError(UserError):
    """A file cannot be opened or parsed, so it is not known whether it holds annotations."""


class OtherFormatError(UnreadableError):
    """A text file seems to hold labels, but in an unsupported format."""

    def __init__(self, message: str, name: str | None) -> None:
        """Creates the error. `name` is the unsupported format's name, or None if unrecognized."""
        super().__init__(message)
        self.name = name


class _TextLoader(yaml.BaseLoader):
    """A YAML loader that keeps all scalars as strings, and rejects duplicate keys.

    Duplicates are rejected because PyYAML would silently keep only the last value.
    """

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        mapping = super().construct_mapping(node, deep)
        if len(mapping) < len(node.value):
            raise yaml.MarkedYAMLError(problem="a key is repeated", problem_mark=node.start_mark)
        return mapping


class Document:
    """One file of a data set, parsed lazily as text, XML, JSON or YAML.

    Results are cached, because several format readers try the same file in turn. A file that cannot
    be read or parsed raises `UnreadableError`.
    """

    def __init__(self, path: str, folder: Folder) -> None:
        self.path = path
        self.folder = folder

    @functools.cached_property
    def content(self) -> bytes:
        """The file's bytes. A file above the size limit for annotations raises `UserError`."""
        limit = limits.ANNOTATION_FILE_BYTES
        try:
            if self.folder.size(self.path) <= limit:
                return self.folder.read(self.path, limit)
        except OSError as error:
            raise UnreadableError(
                f"The file {self.path} cannot be read: {error.strerror}. Check its permissions, or "
                "copy it again."
            ) from None
        raise UserError(
            f"{self.path} is larger than {limit // 2**30} GiB, the limit for an annotation file. "
            "Split the file, or move it out of the data folder."
        )

    @functools.cached_property
    def text(self) -> str:
        content = self.content
        try:
            return decode(content, self.path)
        except UserError as error:
            raise UnreadableError(str(error)) from None

    @functools.cached_property
    def lines(self) -> list[tuple[int, str]]:
        """The line number (from 1) and stripped text of each line, except blanks and comments."""
        stripped = enumerate(map(str.strip, self.text.split("\n")), start=1)
        return [
            (number, line)
            for number, line in stripped
            if line.strip("#") and line[:2] not in _COMMENTS
        ]

    @functools.cached_property
    def xml(self) -> Element:
        """The root element of the file, parsed as XML.

        Tag and attribute names are converted to lower case, and namespaces are removed from tags.
        """
        parser = etree.XMLParser(
            resolve_entities=False, remove_comments=True, remove_pis=True, no_network=True
        )
        try:
            root = etree.fromstring(self.content.lstrip(), parser)
        except etree.XMLSyntaxError as error:
            problem = f"{self.path} is not valid XML: {error.msg}. Fix or remove the file."
            raise UnreadableError(problem) from None
        declarations = root.getroottree().docinfo.internalDTD
        if (declarations and declarations.entities()) or any(True for _ in root.iter(etree.Entity)):
            raise UnreadableError(
                f"{self.path} declares XML entities, which are not supported. Remove the entities."
            )
        for element in root.iter():
            element.tag = str(element.tag).rpartition("}")[2].lower()
            for key, value in element.items():
                if not key.islower():
                    element.set(key.lower(), value)
        return root

    @functools.cached_property
    def json(self) -> Any:
        text = self.text
        try:
            return json.loads(text)
        except (ValueError, RecursionError) as error:
            problem = f"{self.path} is not valid JSON: {error}. Fix or remove the file."
            raise UnreadableError(problem) from None

    @functools.cached_property
    def yaml(self) -> Any:
        """The file parsed as YAML, with every scalar kept as a string.

        Scalars stay strings because YAML would otherwise turn a class named "no" into False.
        """
        try:
            return yaml.load(self.text, _TextLoader)
        except (yaml.YAMLError, RecursionError) as error:
            detail = " ".join(str(error).replace('in "<unicode string>", ', "").split())
            problem = f"{self.path} is not valid YAML: {detail}. Fix or remove the file."
            raise UnreadableError(problem) from None
