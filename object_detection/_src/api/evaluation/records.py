"""Opens the data for `Detector.evaluate` as validated TFRecords with the model's class ids."""

import dataclasses
import os

from object_detection._src.api.evaluation.label_map import use_model_class_names
from object_detection._src.api.evaluation.labelled_images import read_evaluation_data
from object_detection._src.api.predicting.class_choice import class_ids
from object_detection._src.artifacts.card import ModelCard
from object_detection._src.artifacts.pipeline_files import read_pipeline
from object_detection._src.artifacts.prepared import read_manifest
from object_detection._src.artifacts.run_folder import RunFolder
from object_detection._src.assembly.inputs import CheckedInput, JobInputs
from object_detection._src.assembly.job import Job
from object_detection._src.assembly.leaks import leave_out_training_images
from object_detection._src.base import files, paths
from object_detection._src.base.errors import UserError, did_you_mean
from object_detection._src.base.findings import Findings
from object_detection._src.base.wording import flag
from object_detection._src.config.pipeline import Pipeline
from object_detection._src.data.ingest.reading_options import ReadingOptions
from object_detection._src.data.ingest.similar_names import comparison_key
from object_detection._src.data.ingest.split_data import SplitData, split_data
from object_detection._src.data.records.provenance import unseen_records
from object_detection._src.data.records.record_files import is_record_file
from object_detection._src.data.records.shards import write_split
from object_detection._src.data.records.source import RecordSource
from object_detection._src.data.records.summary import Summary
from object_detection._src.data.sources import class_options
from object_detection._src.data.sources.class_options import KnownClasses
from object_detection._src.data.sources.description import DataSource
from object_detection._src.data.splits.choice import ALL, SeenImages, advice_to_score_all
from object_detection._src.evaluation.evaluator_builder import COCO_KEYPOINTS, COCO_MASKS
from object_detection._src.inference.runner import Runner
from object_detection._src.structures.skeleton import Skeleton
from object_detection.protos.eval_pb2 import EvalConfig
from object_detection.protos.input_reader_pb2 import PNG_MASKS, InputReader


@dataclasses.dataclass(frozen=True, kw_only=True)
class EvaluationRecords:
    """The images to evaluate a model on, with their ground truth."""

    source: RecordSource
    summary: Summary
    names: dict[int, str]  # The model's class names by id.
    scored_ids: frozenset[int] | None  # The classes to score, or None for all.


def open_records(
    data: DataSource | None,
    pipeline: Pipeline,
    runner: Runner,
    *,
    model_path: str,
    split: str | None,
    reading: ReadingOptions,
    scratch: str,
) -> EvaluationRecords:
    """Opens and checks the evaluation data, and leaves out the model's training images.

    Args:
        data: Labelled images, records, a config or a run folder. None uses the records in
            `pipeline`.
        pipeline: A copy of the model's config, with one `eval_input_reader`. That reader is pointed
            at `data`, and the metrics that `data` has no ground truth for are removed.
        runner: The loaded model.
        model_path: The path or name that the model was loaded from.
        split: The split of `data` to evaluate on, as `eval_split` in `Detector.evaluate`.
        reading: How to read ambiguous annotations.
        scratch: A temporary folder for converted data, which must outlast the result.
    """
    findings = Findings()
    config = pipeline.config
    (reader,) = config.eval_input_reader
    seen = SeenImages(runner.card.training_images())
    has_records = data is None or _use_records(data, reader, findings)
    scored_ids = None
    if has_records:
        _check_record_options(split, reading)
        scored_ids = _chosen_ids(reading, runner.card, model_path)
        findings.note(f"Evaluating on {', '.join(reader.tf_record_input_reader.input_path)}")
    elif data:
        labelled, scores_own_classes_only = read_evaluation_data(
            data,
            reading,
            model_path,
            runner.card,
            findings,
            with_keypoints=runner.num_keypoints > 0,
        )
        data_set = split_data(labelled, findings, eval_split=split, for_training=False, seen=seen)
        own_ids = _use_annotations(data, data_set, runner, reader, scratch, findings)
        if scores_own_classes_only:
            scored_ids = own_ids
    use_model_class_names(runner.card, reader, scratch, findings)
    _drop_unusable_metrics(config.eval_config, reader, findings)
    opened = JobInputs(Job(pipeline, trains=False), findings, runner)
    opened.open()
    try:
        findings.report()
    except UserError as error:
        advice = ""
        if not data:
            advice = f"\nOr give other evaluation data with {flag('data')}."
        raise UserError(f"{error}{advice}") from None
    (checked,) = opened.evaluation
    if has_records and not split:
        _leave_out_training_images(checked, seen, is_named=bool(data))
    names = opened.class_names or {i: str(i) for i in checked.summary.boxes_by_class}
    return EvaluationRecords(
        source=checked.data.source, summary=checked.summary, names=names, scored_ids=scored_ids
    )


def _drop_unusable_metrics(config: EvalConfig, reader: InputReader, findings: Findings) -> None:
    """Removes mask or keypoint metrics from `config` if `reader` loads no such ground truth.

    Each metric that is removed gets a warning.
    """
    for metric, labels, are_read in (
        (COCO_MASKS, "masks", reader.load_instance_masks),
        (COCO_KEYPOINTS, "keypoints", reader.num_keypoints),
    ):
        if metric in config.metrics_set and not are_read:
            findings.warn(
                f"The metric {metric} is skipped, because no {labels} are read from the evaluation "
                "data."
            )
            config.metrics_set.remove(metric)
    if config.parameterized_metric and not reader.num_keypoints:
        findings.warn(
            "The config's parameterized_metric is skipped, because no keypoints are read from the "
            "evaluation data."
        )
        config.ClearField("parameterized_metric")


def _use_records(data: DataSource, reader: InputReader, findings: Findings) -> bool:
    """Points `reader` at the TFRecords that `data` refers to, and returns whether it did so.

    `data` may be a TFRecord path or pattern. It may also be a config or a run folder, whose
    evaluation records are then used. If `data` is labelled images instead of TFRecords, the result
    is False.
    """
    reader.ClearField("sample_1_of_n_examples")
    if not isinstance(data, str):
        return False
    config_path = _config_of(data)
    if config_path:
        others = read_pipeline(config_path, findings).config.eval_input_reader
        if not others:
            raise UserError(
                f"The config {config_path} has no eval_input_reader. Give the TFRecord files with "
                f"{flag('data')} instead."
            )
        reader.CopyFrom(others[0])
        return True
    if is_record_file(paths.expand(data)[0]):
        reader.tf_record_input_reader.input_path[:] = [data]
        return True
    return False


def _config_of(data: str) -> str | None:
    """Returns the path of the config that `data` refers to, or None if it refers to no config.

    `data` refers to a config if it is a .config file or a run folder. The exception is a run folder
    that is also the folder of labelled images that the run was trained on. Such a path is taken to
    mean the images, and gives None.
    """
    if data.endswith(".config"):
        return data
    run = RunFolder.of_weights(data)
    if not run:
        return None
    manifest = read_manifest(run.data)
    if manifest is not None and any(files.same(source, data) for source in manifest.sources):
        return None
    return run.config


def _check_record_options(split: str | None, reading: ReadingOptions) -> None:
    """Raises `UserError` for options that do not apply when the evaluation data is TFRecords.

    Choosing a split and the `reading` options, except `classes`, apply only to labelled images.
    """
    given = [name for name in reading if name != "classes"]
    if split not in (None, ALL):
        given.append("eval_split")
    if given:
        raise UserError(
            f"The option {flag(given[0])} applies only to labelled images, not to TFRecords. "
            f"Remove it, or give a folder of labelled images with {flag('data')}."
        )


def _leave_out_training_images(checked: CheckedInput, seen: SeenImages, *, is_named: bool) -> None:
    """Removes the images that the model was trained on from the evaluation records.

    `is_named` is True if the user chose the records with --data, and False if they come from the
    model's own config. If the user chose records that hold only training images, `UserError` is
    raised.
    """
    source = checked.data.source
    findings = Findings()
    if is_named and not unseen_records(source.index, source.numbers, seen.trained):
        raise UserError(
            f"The model was trained on every image in {source.index.paths[0]}. Give other images "
            f"with {flag('data')}. {advice_to_score_all()}"
        )
    leave_out_training_images(checked.name, source, seen.trained, findings)
    findings.report()


def _chosen_ids(reading: ReadingOptions, card: ModelCard, model_path: str) -> frozenset[int] | None:
    """Returns the model's id of each class that the user selected with the `classes` option.

    The result is None if `reading` does not set that option.
    """
    names = class_options.chosen_names(reading, KnownClasses(card.ids_by_text()))
    if names is None:
        return None
    return frozenset(class_ids(names, card, model_path))


def _use_annotations(
    data: DataSource,
    data_set: SplitData,
    runner: Runner,
    reader: InputReader,
    scratch: str,
    findings: Findings,
) -> frozenset[int]:
    """Converts labelled images to TFRecords in the folder `scratch`, and points `reader` at them.

    Classes and keypoints are matched to the model's by name.

    Returns:
        The model's ids of the classes that the data has objects of.

    Raises:
        UserError: If the data has a class or a keypoint that the model lacks.
    """
    names = dict(runner.card.names)
    if names:
        known = runner.card.ids_by_text()
        by_key = {comparison_key(text): id_ for text, id_ in known.items()}
        ids = {
            name: known.get(name) or by_key.get(comparison_key(name), 0) for name in data_set.ids
        }
        unknown_classes = [name for name, id_ in ids.items() if not id_]
        for name in unknown_classes:
            advice = did_you_mean(name, known)
            findings.error(
                f"The data {data} has the class {name!r}, which the model lacks.{advice} Match it "
                f"to a class of the model with {flag('rename_classes')}, or leave it out with "
                f"{flag('classes')}."
            )
        data_set = dataclasses.replace(data_set, names=names, ids=ids)
    if data_set.skeleton:
        model_keypoints = runner.card.keypoint_names
        for name in data_set.skeleton.names:
            if name not in model_keypoints:
                listed = ", ".join(model_keypoints)
                findings.error(
                    f"The data {data} has keypoints that the model lacks. The model's keypoints "
                    f"are {listed}. Rename or remove the other keypoints in the data.",
                    name,
                )
        data_set = dataclasses.replace(data_set, skeleton=Skeleton(tuple(model_keypoints)))
    findings.raise_errors()
    with_masks = runner.has_masks and data_set.has_masks
    stem = os.path.join(scratch, "eval")
    shards = write_split(data_set, data_set.evaluation, stem, with_masks=with_masks)
    reader.tf_record_input_reader.input_path[:] = shards
    reader.load_instance_masks = with_masks
    reader.mask_type = PNG_MASKS
    reader.num_keypoints = runner.num_keypoints if data_set.skeleton else 0
    return frozenset(data_set.ids.values())
