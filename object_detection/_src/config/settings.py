"""Helpers for reading config messages."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from object_detection._src.base.errors import SettingError
from object_detection._src.config.text_proto import is_repeated


class Setting(NamedTuple):
    """One field that is written in a config."""

    path: str  # As "train_config.data_augmentation_options[1].random_crop_image.min_area".
    owner: Any  # The message that holds it.
    descriptor: Any
    value: Any

    @property
    def key(self) -> str:
        """As "RandomCropImage.min_area": the same wherever the message is used."""
        return self.descriptor.full_name.removeprefix("object_detection.protos.")

    @property
    def is_default(self) -> bool:
        if self.descriptor.message_type or is_repeated(self.descriptor):
            return False
        return self.value == getattr(type(self.owner)(), self.descriptor.name)


def settings_in(message: Any, prefix: str = "") -> Iterator[Setting]:
    """Yields every field that is written in a message, blocks ahead of their contents."""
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
    """Returns the name and value of the alternative that a block holds. `field` names the block."""
    (group,) = message.DESCRIPTOR.oneofs
    name = message.WhichOneof(group.name)
    if name is None:
        names = ", ".join(member.name for member in group.fields[:4])
        raise SettingError(field, f"this block is missing or empty. It needs one of: {names}.")
    return name, getattr(message, name)


def enum_name(message: Any, field: str) -> str:
    values = message.DESCRIPTOR.fields_by_name[field].enum_type.values_by_number
    return values[getattr(message, field)].name


def require(condition: object, field: str, problem: str) -> None:
    if not condition:
        raise SettingError(field, problem)
