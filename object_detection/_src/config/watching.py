"""Tracks which config fields are read while a model is built, to report the unused settings."""

from typing import Any

from object_detection._src.config.settings import Setting, settings_in
from object_detection._src.config.text_proto import is_repeated


class Watched:
    """A proxy for a config message that records which of its fields are read."""

    def __init__(self, message: Any, prefix: str, read: set[str] | None = None) -> None:
        """Wraps a message.

        Args:
            message: The config message.
            prefix: The message's path with a trailing dot, such as "model.ssd.".
            read: The paths read so far, which the proxies of nested messages share.
        """
        self._message = message
        self._prefix = prefix
        if read is None:
            read = {prefix.removesuffix(".")}
        self._read = read

    def __getattr__(self, name: str) -> Any:
        value = getattr(self._message, name)
        field = self._message.DESCRIPTOR.fields_by_name.get(name)
        self._read.add(self._prefix + name)
        if field is None or field.message_type is None or is_repeated(field):
            return value
        return Watched(value, f"{self._prefix}{name}.", self._read)

    def HasField(self, name: str) -> bool:  # noqa: N802
        self._read.add(self._prefix + name)
        return self._message.HasField(name)

    def unread(self) -> list[Setting]:
        """Returns the settings that have a non-default value but were never read.

        An unread block is listed once, without its fields.
        """
        return [
            setting
            for setting in settings_in(self._message, self._prefix)
            if setting.path not in self._read
            and setting.path.rpartition(".")[0] in self._read
            and not setting.is_default
        ]
