"""Checks a label map against the config."""

from object_detection._src.base.findings import Findings
from object_detection._src.config.augmentations import has_flips
from object_detection._src.config.label_map import LabelMap
from object_detection._src.config.pipeline import Pipeline
from object_detection._src.data.ingest.mirroring import classes_changed_by_mirror


def check_label_map(
    label_map: LabelMap, num_classes: int, pipeline: Pipeline, findings: Findings
) -> None:
    """Checks that a label map's ids and names are unique, and its largest id is `num_classes`."""
    first_lines: dict[tuple[str, object], int] = {}
    for item, line in zip(label_map.message.item, label_map.lines, strict=True):
        for field, value in (("id", item.id), ("name", item.name)):
            if value and (field, value) in first_lines:
                findings.error(
                    f"Each class in a label map needs its own {field}. Change or remove the "
                    "duplicates.",
                    f"{label_map.path}:{line}: {field} {value!r} is also on line "
                    f"{first_lines[field, value]}",
                )
            first_lines.setdefault((field, value), line)
    highest = max(item.id for item in label_map.message.item)
    advice = (
        f"the value is {num_classes}, but the largest id in {label_map.path} is {highest}. Set it "
        f"to {highest}"
    )
    if 0 < num_classes < highest:
        findings.error(pipeline.describe("num_classes", f"{advice}."))
    elif num_classes > highest:
        waste = f"{advice}, so that the model does not predict classes that do not exist."
        findings.warn(pipeline.describe("num_classes", waste))


def check_same_classes(first: LabelMap, second: LabelMap, findings: Findings) -> None:
    """Records an error for each class name that has different ids in two label maps."""
    ids = first.ids_by_text()
    for text, id_ in second.ids_by_text().items():
        if ids.get(text, id_) != id_:
            findings.error(
                f"The label maps {first.path} and {second.path} give the same classes different "
                "ids. Use one label map for all input readers.",
                f"{text!r} is {ids[text]} in the first and {id_} in the second",
            )


def check_flips(label_map: LabelMap, pipeline: Pipeline, findings: Findings) -> None:
    """Warns if training flips images although a class's meaning changes when mirrored."""
    names = label_map.names(display=True).values()
    if not has_flips(pipeline.config):
        return
    changed = classes_changed_by_mirror(names)
    if changed:
        problem = (
            "training images are mirrored, which changes the meaning of classes such as "
            f"{changed[0]!r} and makes their labels wrong. Remove the flip augmentations."
        )
        findings.warn(pipeline.describe("train_config.data_augmentation_options", problem))
