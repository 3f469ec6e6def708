"""Renames, merges and drops classes in the user's data sets, after they have been read."""

import collections
import itertools
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from object_detection._src.base.errors import UserError
from object_detection._src.base.findings import Findings
from object_detection._src.base.wording import counted, flag
from object_detection._src.data.folders.ledger import Reason
from object_detection._src.data.ingest.reading_options import ReadingOptions
from object_detection._src.data.ingest.samples import CheckedSample
from object_detection._src.data.ingest.similar_names import (
    ambiguous_classes_error,
    are_one_class,
    comparison_key,
)
from object_detection._src.data.interpretation.class_spellings import main_spellings
from object_detection._src.data.interpretation.duplicate_boxes import without_duplicate_boxes
from object_detection._src.data.sources import class_options
from object_detection._src.data.sources.class_options import KnownClasses
from object_detection._src.data.sources.source_data import SourceData

_NOT_KEPT = Reason("of a class that is not kept")
_NOT_LABELLED = Reason("not labelled for a class that is kept")
_LEFT_EMPTY = Reason("no objects of a class that is kept")


def classes_of(sources: Sequence[SourceData]) -> KnownClasses:
    """Returns the class names of all data sets in `sources`.

    These are the names that the options `classes` and `rename_classes` may refer to.
    """
    names: list[str] = []
    for source in sources:
        if source.label_map:
            names += [*_label_map_spellings(source).values(), *source.unknown_classes]
        else:
            names += source.class_names()
    return KnownClasses(names)


def with_common_spellings(
    sources: Sequence[SourceData], earlier: Collection[str], choice: str | None, findings: Findings
) -> list[SourceData]:
    """Returns the data sets with one spelling for each class, such as "car" for "Car" and "car".

    `earlier` holds the class names of the model that is being fine-tuned, which are never merged
    with each other. `choice` is the value of --similar_classes: "merge", "keep", or None to decide
    from the names.
    """
    if len(sources) == 1:
        return list(sources)
    sources = list(map(_without_label_map, sources))
    counts = sum((source.object_counts() for source in sources), collections.Counter[str]())
    places = {name: source.name for source in sources for name in source.class_names()}
    class_lists = [source.class_names() for source in sources]
    renames = main_spellings(counts, places, class_lists, earlier, choice, findings)
    return [_renamed(source, renames) for source in sources]


def with_class_options(
    sources: Sequence[SourceData], options: ReadingOptions, findings: Findings
) -> list[SourceData]:
    """Applies the options `rename_classes` and then `classes`, and returns the changed data sets.

    All classes are renamed at once, so "a=b,b=a" swaps two classes.

    Raises:
        UserError: An option names a class that no data set has, or no object is left.
    """
    if options == class_options.without(options):
        return list(sources)
    sources = list(map(_without_label_map, sources))
    renames = _checked_renames(options, classes_of(sources), findings)
    sources = [_renamed(source, renames) for source in sources]
    known = classes_of(sources)
    chosen = class_options.chosen_names(options, known)
    if chosen is None:
        return sources
    for name in chosen:
        if name not in known.names:
            raise _unknown_choice(name, known, renames)
    if not any(source.object_counts().keys() & chosen for source in sources):
        raise UserError(
            f"The data has no object of {', '.join(map(repr, chosen))}. Choose other classes with "
            f"{flag('classes')}."
        )
    findings.note(f"Keeping {len(chosen):,} of {counted(len(known.names), 'class')}")
    skips_empty = options.get("unlabelled_images") == "skip"
    return [
        _with_only(source, frozenset(chosen), findings, skips_empty=skips_empty)
        for source in sources
    ]


def _checked_renames(
    options: ReadingOptions, known: KnownClasses, findings: Findings
) -> dict[str, str]:
    """Returns the new name of each class that `rename_classes` changes.

    If a new name differs from an existing class's name only in case or spacing, the two classes are
    merged.
    """
    renames = class_options.new_names(options, known)
    for old, new in renames.items():
        if old in known.names:
            continue
        advice = known.advice(old)
        if known.find(new):
            advice += f" Write the old name first, as in {known.find(new)}={old}."
        raise UserError(
            f"{flag('rename_classes')} names {old!r}, which is not a class of the data. {advice}"
        )
    spellings: dict[str, str] = {}
    for new in renames.values():
        spellings.setdefault(comparison_key(new), new)
    for name in known.names:
        new = renames.get(name, name)
        similar = spellings.get(comparison_key(new), new)
        if similar == new:
            continue
        is_same_class = are_one_class(similar, new, options.get("similar_classes"))
        if similar in known.names and new in known.names:
            is_same_class = False  # The data itself has both classes.
        if is_same_class is None:
            findings.error(ambiguous_classes_error(), f"{similar!a} and {new!a}, after renaming")
        if is_same_class:
            renames[name] = similar
    if renames:
        changes = (f"{old!r} to {new!r}" for old, new in renames.items())
        findings.note(f"Classes renamed: {', '.join(changes)}")
    return renames


def _unknown_choice(name: str, known: KnownClasses, renames: Mapping[str, str]) -> UserError:
    """Returns the error for a name in `classes` that the data lacks, after renaming."""
    renamed = KnownClasses(renames).find(name)
    if renamed:
        return UserError(
            f"{flag('classes')} names {name!r}, which is renamed to {renames[renamed]!r}. Give the "
            "new name."
        )
    return UserError(
        f"{flag('classes')} names {name!r}, which is not a class of the data. {known.advice(name)} "
        f"To give a class another name, use {flag('rename_classes')}."
    )


def _without_label_map(source: SourceData) -> SourceData:
    """Returns a data set without its label map, whose class names move to `listed_classes`.

    The label map's ids are discarded, so that the classes can be renamed and numbered anew.
    """
    if source.label_map is None:
        return source
    spellings = _label_map_spellings(source)
    listed = list(dict.fromkeys(spellings.values()))
    return _renamed(replace(source, label_map=None, listed_classes=listed), spellings)


def _label_map_spellings(source: SourceData) -> dict[str, str]:
    """Chooses one name for each class in a data set's label map.

    A label map may give a class both a `name` and a `display_name`. The result maps both to the one
    that the annotations use more often. The classes are in the order of their ids.
    """
    if source.label_map is None:
        return {}
    ids = source.label_map.ids_by_text()
    names = source.label_map.names(display=True)
    for spelling, _ in reversed(source.object_counts().most_common()):
        if ids.get(spelling) in names:
            names[ids[spelling]] = spelling
    return {text: names[id_] for text, id_ in ids.items() if id_ in names}


def _renamed(source: SourceData, renames: Mapping[str, str]) -> SourceData:
    """Returns a data set with its classes renamed by `renames`, a dict from old to new name.

    If two classes are merged, an object may end up with two identical boxes. One is then removed.
    """
    changes = {old: new for old, new in renames.items() if old != new}
    if not changes:
        return source

    def new_name(name: str) -> str:
        return changes.get(name, name)

    def renamed_sample(sample: CheckedSample) -> CheckedSample:
        if sample.labelled_classes is not None:
            labelled = frozenset(map(new_name, sample.labelled_classes))
            sample = replace(sample, labelled_classes=labelled)
        if not any(shape.name in changes for shape in sample.shapes):
            return sample
        parts = []
        for part in sample.parts:
            shapes = [replace(shape, name=new_name(shape.name)) for shape in part.shapes]
            parts.append(replace(part, shapes=shapes))
        return without_duplicate_boxes(replace(sample, parts=parts))

    # A merged class keeps the category id of the class that was not renamed, or else the lowest.
    owners: dict[str, str] = {}
    for name, _ in sorted(source.category_ids, key=lambda pair: (pair[0] in changes, pair[1])):
        owners.setdefault(new_name(name), name)
    category_ids = frozenset(
        (new_name(name), id_) for name, id_ in source.category_ids if owners[new_name(name)] == name
    )
    unknown = source.unknown_classes
    return replace(
        source,
        samples=list(map(renamed_sample, source.samples)),
        listed_classes=list(dict.fromkeys(map(new_name, source.listed_classes))),
        unknown_classes={name: unknown[name] for name in unknown if name not in changes},
        category_ids=category_ids,
    )


def _with_only(
    source: SourceData, kept: frozenset[str], findings: Findings, *, skips_empty: bool
) -> SourceData:
    """Returns a copy of the data set `source` that has only the classes in `kept`.

    An image is left out if its annotations cover none of these classes, as when the whole data set
    has only objects of other classes. Any other image that is left without objects becomes a
    background image, or is left out if `skips_empty` is set.
    """
    own_classes = source.object_counts().keys()
    has_only_other_classes = bool(own_classes) and own_classes.isdisjoint(kept)
    if has_only_other_classes:
        findings.warn(
            f"{source.name} is left out, because it has no object of the classes in "
            f"{flag('classes')}."
        )
    samples = []
    num_emptied = 0
    for sample in source.samples:
        had_objects = bool(sample.objects)
        rest = sample.with_rows([shape.name in kept for shape in sample.shapes], _NOT_KEPT)
        if sample.labelled_classes is not None:
            rest = replace(rest, labelled_classes=sample.labelled_classes & kept)
        if has_only_other_classes or rest.labelled_classes == frozenset():
            rest.leave_out(_NOT_LABELLED)
        elif skips_empty and not rest.shapes:
            rest.leave_out(_LEFT_EMPTY)
        else:
            samples.append(rest)
            if had_objects and not rest.objects:
                num_emptied += 1
    if num_emptied:
        findings.note(
            f"Images with no object of the classes in {flag('classes')} are used as background "
            f"images ({num_emptied:,} found). To leave them out, add "
            f"{flag('unlabelled_images', 'skip')}"
        )
    shapes = itertools.chain.from_iterable(sample.shapes for sample in samples)
    keypoint_names = {point.name for shape in shapes for point in shape.keypoints}
    unknown = source.unknown_classes
    return replace(
        source,
        samples=samples,
        listed_classes=[name for name in source.listed_classes if name in kept],
        unknown_classes={name: unknown[name] for name in unknown if name in kept},
        category_ids=frozenset(pair for pair in source.category_ids if pair[0] in kept),
        skeletons=[each for each in source.skeletons if keypoint_names.intersection(each.names)],
    )
