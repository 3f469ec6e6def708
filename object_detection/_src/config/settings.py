"""Lists the fields that are set in a config message, and reads its `oneof` and enum fields."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from object_detection._src.base.errors import SettingError
from object_detection._src.config.text_proto import is_repeated


class Setting(NamedTuple):
    """One field that is explicitly set in a config, with its dotted path and its value."""

    path: str  # As "train_config.data_augmentation_options[1].random_crop_image.min_area".
    owner: Any  # The message that holds the field.
    descriptor: Any
    value: Any

    @property
    def key(self) -> str:
        """The field's message type and name, such as "RandomCropImage.min_area".

        Unlike `path`, this does not depend on where in the config the message is nested.
        """
        return self.descriptor.full_name.removeprefix("object_detection.protos.")

    @property
    def is_default(self) -> bool:
        """Whether the value equals the field's default. Always False for a message or a list."""
        if self.descriptor.message_type or is_repeated(self.descriptor):
            return False
        return self.value == getattr(type(self.owner)(), self.descriptor.name)


def settings_in(message: Any, prefix: str = "") -> Iterator[Setting]:
    """Yields every field that is set in a message, recursively, each block before its contents.

    `prefix` is put before each field's path.
    """
    for descriptor, value in message.ListFields():
        path = prefix + descriptor.name
        yield Setting(path, message, descriptor, value)
        if descriptor.message_type is None or descriptor.message_type.GetOptions().map_entry:
            continue
        if is_repeated(descriptor):
            for index, item in enumerate(value):
                yield from settings_in(item, f"{path}[{index}].")
        else:
            yield from settings_in(value, f"{path}.")


def chosen(message: Any, field: str) -> tuple[str, Any]:
    """Returns the name and the value of the field that is set in a message's only `oneof`.

    Raises:
        SettingError: If no alternative is set. `field` is the config path that the error shows.
    """
    (group,) = message.DESCRIPTOR.oneofs
    name = message.WhichOneof(group.name)
    if name is None:
        names = ", ".join(member.name for member in group.fields[:4])
        raise SettingError(field, f"this block is missing or empty. It needs one of: {names}.")
    return name, getattr(message, name)


def enum_name(message: Any, field: str) -> str:
    """Returns the name of the value of a message's enum field."""
    values = message.DESCRIPTOR.fields_by_name[field].enum_type.values_by_number
    return values[getattr(message, field)].name


def require(condition: object, field: str, problem: str) -> None:
    """Raises `SettingError(field, problem)` unless `condition` is true."""
    if not condition:
        raise SettingError(field, problem)
