"""Reads the labelled images for `evaluate`, with the options that the model was trained with."""

import os
from collections.abc import Collection
from typing import NamedTuple

from object_detection._src.artifacts.card import ModelCard
from object_detection._src.artifacts.prepared import Manifest, read_manifest
from object_detection._src.artifacts.run_folder import RunFolder
from object_detection._src.base import files
from object_detection._src.base.findings import Findings
from object_detection._src.base.options import picked
from object_detection._src.base.wording import flag
from object_detection._src.data.ingest.labelled_data import LabelledData, combine_sources
from object_detection._src.data.ingest.reading_options import ReadingOptions
from object_detection._src.data.sources import class_options
from object_detection._src.data.sources.class_options import KnownClasses
from object_detection._src.data.sources.description import DataSource, paths_in
from object_detection._src.data.sources.reading import read_sources
from object_detection._src.data.sources.renaming import classes_of
from object_detection._src.zoo.configs import takes_words


class EvaluationData(NamedTuple):
    """The labelled images to evaluate on, before a split is chosen."""

    labelled: LabelledData
    # Whether the model's other classes may be in view without a box, and so cannot be scored.
    scores_own_classes_only: bool


def read_evaluation_data(
    data: DataSource,
    given: ReadingOptions,
    model_path: str,
    card: ModelCard,
    findings: Findings,
    *,
    with_keypoints: bool,
) -> EvaluationData:
    """Reads and validates the labelled images to evaluate on.

    `given` holds the user's options for reading labels. If the model was trained on `data`, or on a
    data set that contains `data`, each option that is not in `given` has its value from training.
    """
    manifest = _manifest_of(model_path, card)
    trained_on: Collection[str] = ()
    remembered = ReadingOptions()
    if manifest:
        trained_on = manifest.sources
        remembered = picked(ReadingOptions, manifest.reading)
    options = given
    if any(_is_within(files.absolute(path), trained_on) for path in paths_in(data)):
        options = class_options.without(remembered) | given
    sources = read_sources(data, findings, options, with_keypoints=with_keypoints)
    is_same_data = any(_is_within(source.identity, trained_on) for source in sources)
    known = classes_of(sources)
    if is_same_data:
        options = _with_remembered_classes(options, remembered, known)
    scores_own_classes_only = "classes" in options or (is_same_data and len(trained_on) > 1)
    if takes_words(model_path):
        options = _without_unmatched_prompts(options, known, findings)
        scores_own_classes_only = False
    return EvaluationData(combine_sources(sources, findings, options), scores_own_classes_only)


def _manifest_of(model_path: str, card: ModelCard) -> Manifest | None:
    """Returns the `prepared.json` of a run's training data, or None if it cannot be found."""
    run = RunFolder.of_weights(model_path)
    if not run:
        return None
    manifest = read_manifest(run.data)
    if manifest or not card.pipeline:
        return manifest
    label_map_path = card.pipeline.config.train_input_reader.label_map_path
    if not label_map_path or files.scheme(label_map_path) not in (None, files.scheme(run.path)):
        return None
    return read_manifest(os.path.dirname(label_map_path))


def _is_within(identity: str, sources: Collection[str]) -> bool:
    """Returns whether the path `identity` is one of the paths `sources`, or lies inside one."""
    return any(
        files.same(identity, source) or identity.startswith(files.join(source, ""))
        for source in filter(None, sources)
    )


def _with_remembered_classes(
    options: ReadingOptions, remembered: ReadingOptions, known: KnownClasses
) -> ReadingOptions:
    """Returns `options` with any unset `classes` and `rename_classes` taken from training.

    `remembered` holds the options that were used in training, and `known` the classes of the
    evaluation data. Remembered class names that are not in `known` are dropped, because the
    evaluation data may be a subset of the training data that lacks some classes.
    """
    options = options.copy()
    if "rename_classes" in remembered and "rename_classes" not in options:
        renames = class_options.new_names(remembered, known).items()
        options["rename_classes"] = {old: new for old, new in renames if old in known.names}
    if "classes" in remembered and "classes" not in options:
        options["classes"] = remembered["classes"]
        present, _ = _present_and_absent(options, known)
        if present:
            options["classes"] = present
    return options


def _without_unmatched_prompts(
    options: ReadingOptions, known: KnownClasses, findings: Findings
) -> ReadingOptions:
    """Removes the names that the data lacks from the `classes` option, with a warning for each.

    This is for an open-vocabulary model, whose text prompts need not all be classes of the data.
    """
    present, absent = _present_and_absent(options, known)
    if not present:
        return options
    for word in absent:
        findings.warn(
            f"Some names in {flag('classes')} match no class of the data, so they cannot be "
            "scored. To score such a name, rename a class of the data to that name with "
            f"{flag('rename_classes')}.",
            repr(word),
        )
    return options | ReadingOptions(classes=present)


def _present_and_absent(
    options: ReadingOptions, known: KnownClasses
) -> tuple[list[str], list[str]]:
    """Returns the names in `classes` that the data has after renaming, and those that it lacks."""
    renames = class_options.new_names(options, known)
    renamed = KnownClasses(renames.get(name, name) for name in known.names)
    chosen = class_options.chosen_names(options, renamed) or []
    present = [name for name in chosen if name in renamed.names]
    return present, [name for name in chosen if name not in renamed.names]
