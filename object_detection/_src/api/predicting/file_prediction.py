"""Implements `Detector.predict_files`, which predicts on image and video files.

The results are written to one output folder. An interrupted call resumes when it is repeated.
"""

import functools
import itertools
import logging
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field

import object_detection
from object_detection._src.api.predicting import result_tables
from object_detection._src.api.predicting.file_options import FileOptions
from object_detection._src.api.predicting.file_tasks import Task, tasks_of, tracks_stem
from object_detection._src.api.predicting.input_files import InputFiles, Paths, input_files
from object_detection._src.api.predicting.output_names import drawing_of_crop, tracks_name
from object_detection._src.api.predicting.predictor import Predictor
from object_detection._src.api.predicting.result_tables import CSV, JSON, NO_DETECTIONS, Totals
from object_detection._src.api.predicting.streaming import frame_stride_of
from object_detection._src.api.predicting.task_runner import TaskRunner
from object_detection._src.api.predicting.video_prediction import check_options
from object_detection._src.base.disk_map import DiskMap
from object_detection._src.base.errors import PartlyDone, UserError
from object_detection._src.base.outputs.destination import Destination
from object_detection._src.base.outputs.ownership import path_of
from object_detection._src.base.outputs.resuming import ResumableDraft, resumable
from object_detection._src.base.progress import Counter
from object_detection._src.base.wording import counted, flag
from object_detection._src.inference import video
from object_detection._src.weights import cache

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class PredictedFiles:
    """What `Detector.predict_files` wrote.

    `drawings`, `no_detections` and `skipped` are read from a temporary file on demand, to save
    memory. Pass them to `dict` or `list` for a copy in memory.

    Attributes:
        predictions: The path of `predictions.json`, which holds every detection.
        csv: The path of `predictions.csv`, or None without the option `csv`.
        class_counts: The number of detections by class name, most frequent first.
        track_counts: The number of tracked objects by class name, most frequent first. It is empty
            without the option `track`.
        drawings: The path of each image or video with its detections drawn, by the path of its
            input file.
        no_detections: The paths of the images and videos in which nothing was detected.
        skipped: The reason, by path, for each image or video that could not be read.
    """

    predictions: str
    csv: str | None
    class_counts: dict[str, int]
    track_counts: dict[str, int]
    drawings: Mapping[str, str] = field(repr=False)
    no_detections: Collection[str] = field(repr=False)
    skipped: Mapping[str, str]


def predict_files(
    predictor: Predictor,
    source: Paths,
    out: str,
    options: FileOptions,
    *,
    model_digest: str,
    overwrite: bool,
) -> PredictedFiles:
    """Predicts on image and video files, and writes the results to the folder `out`.

    If an earlier call with the same settings was interrupted, its finished inputs are not repeated.

    Args:
        predictor: The model, with the options of the call.
        source: Images, videos, folders or glob patterns. Among several files, any that is
            unreadable is skipped with a warning.
        out: The output folder.
        options: The user's options.
        model_digest: Identifies the model. Only a call with the same model is resumed.
        overwrite: Whether to replace files in `out` that are not our own earlier output.

    Raises:
        PartlyDone: After Ctrl+C, once the results so far have been saved.
    """
    check_options(options)
    with resumable(out, _settings(predictor, model_digest, options), cache.root()) as draft:
        inputs = input_files(source, out)
        input_paths = itertools.chain([predictor.model_path], (file.path for file in inputs))
        destination = Destination(out, input_paths, overwrite=overwrite)
        return _Job(predictor, inputs, destination, draft, options).run()


def _settings(predictor: Predictor, model_digest: str, options: FileOptions) -> str:
    """Returns a text that identifies the package version, the model and the options.

    An interrupted call's results are reused only by a call with the same text.
    """
    # `classes` is already in the selection, and `csv` does not affect any input's own results.
    task_options = sorted(item for item in options.items() if item[0] not in ("classes", "csv"))
    version = object_detection.__version__
    return repr((version, model_digest, predictor.selection, predictor.tile_size, task_options))


class _Job:
    """Runs one call of `predict_files`, given the listed inputs and the locked output folder."""

    def __init__(
        self,
        predictor: Predictor,
        inputs: InputFiles,
        destination: Destination,
        draft: ResumableDraft,
        options: FileOptions,
    ) -> None:
        self._predictor = predictor
        self._inputs = inputs
        self._destination = destination
        self._out = destination.folder
        self._draft = draft
        self._options = options
        self._is_tracking = bool(options.get("track"))
        self._has_videos = any(video.is_video(file.path) for file in inputs)

    def run(self) -> PredictedFiles:
        self._warn_of_idle_options()
        self._destination.check(self._expected_names())
        progress = Counter("Predicting", len(self._inputs) - self._resume())
        runner = TaskRunner(
            self._predictor, self._draft, self._options, progress, may_skip=len(self._inputs) > 1
        )
        try:
            runner.run(task for task in self._tasks() if not self._draft.is_done(task.name))
        except KeyboardInterrupt:
            if self._draft.is_empty:
                raise
            raise PartlyDone(self._save_after_stop()) from None
        tables, totals = self._write_tables()
        runner.skipped.update(totals.skipped_frames.entries())
        if not totals.num_files:
            first_reason = next(iter(runner.skipped.values()), "")
            raise UserError(f"None of the input files could be read. {first_reason}")
        written = self._draft.publish(self._destination, tables, self._is_outdated)
        self._log_summary(totals)
        drawn = (file for file in self._inputs if file.drawing in written)
        return PredictedFiles(
            predictions=path_of(self._out, JSON),
            csv=path_of(self._out, CSV) if CSV in tables else None,
            class_counts=dict(totals.class_counts.most_common()),
            track_counts=dict(totals.track_counts.most_common()),
            drawings=DiskMap((file.path, path_of(self._out, file.drawing)) for file in drawn),
            no_detections=totals.no_detections.keys(),
            skipped=runner.skipped,
        )

    def _tasks(self) -> Iterator[Task]:
        return tasks_of(self._inputs, track=self._is_tracking)

    def _warn_of_idle_options(self) -> None:
        if frame_stride_of(self._options) > 1 and not (self._has_videos or self._is_tracking):
            logger.warning("%s has no effect, because no input is a video.", flag("frame_stride"))
        if "captions" in self._options and self._options.get("drawings") is False:
            captions = flag("captions", self._options["captions"])
            logger.warning("%s has no effect with %s.", captions, flag("drawings", False))

    def _expected_names(self) -> Iterator[str]:
        """Yields the names of the output files that are known before the model has run."""
        yield JSON
        if self._options.get("csv"):
            yield CSV
        for task in self._tasks():
            if task.tracks is not None:
                yield task.tracks
            if self._options.get("drawings") is not False:
                yield from (file.drawing for file in task.inputs)

    def _resume(self) -> int:
        """Reuses an interrupted call's results, and returns how many input files they cover."""
        if self._draft.is_empty:
            return 0
        num_done = 0
        num_unused_tasks = self._draft.num_earlier_tasks
        progress = Counter("Checking the results so far", len(self._inputs))
        for task in self._tasks():
            if self._draft.resume(task.name, task.stamp):
                num_done += len(task.inputs)
                num_unused_tasks -= 1
            progress.advance(len(task.inputs))
        logger.info("Resuming: %s of %s done.", f"{num_done:,}", counted(len(self._inputs), "file"))
        if num_unused_tasks:
            logger.warning(
                "Discarding %s of the interrupted command. A result is discarded if it is "
                "incomplete, or if its image or video has changed or is no longer an input.",
                counted(num_unused_tasks, "result"),
            )
        return num_done

    def _save_after_stop(self) -> str:
        """Moves the partial results to the output folder after Ctrl+C.

        Nothing is moved if the folder holds the complete results of an earlier call.

        Returns:
            The message for the user.
        """
        advice = "Run the same command again to continue."
        if self._draft.has_finished_output(JSON):
            return f"Stopped. {self._out} still has its earlier results. {advice}"
        logger.info("Saving the results so far. It is safe to press Ctrl+C again.")
        tables, totals = self._write_tables()
        self._draft.publish(self._destination, tables, self._is_outdated)
        return (
            f"Stopped after {totals.num_files:,} of {counted(len(self._inputs), 'file')}. Their "
            f"results are in {self._out}. {advice}"
        )

    def _write_tables(self) -> tuple[list[str], Totals]:
        csv_layout = None
        if self._options.get("csv"):
            csv_layout = result_tables.CsvLayout(
                has_videos=self._has_videos,
                has_tracks=self._is_tracking,
                has_crops=bool(self._options.get("crops")),
                keypoint_names=self._predictor.runner.card.keypoint_names,
            )
        tasks = Counter("Writing the tables", len(self._inputs)).over(self._tasks())
        return result_tables.write_tables(self._draft, tasks, csv_layout)

    def _is_outdated(self, name: str) -> bool:
        """Returns whether the output file `name`, from an earlier call, should be deleted as stale.

        Two kinds of file are stale, because they could contradict the new results. The first is the
        result tables, such as predictions.csv. The second is the annotated copies, crops and track
        files of the files that this call predicts on. All other output files are kept.
        """
        return (
            name in result_tables.TABLES
            or self._inputs.has_drawing(drawing_of_crop(name) or name)
            or (name.endswith(".txt") and name in self._tracks_names)
        )

    @functools.cached_property
    def _tracks_names(self) -> DiskMap[None]:
        return DiskMap((tracks_name(tracks_stem(file)), None) for file in self._inputs)

    def _log_summary(self, totals: Totals) -> None:
        if self._is_tracking:
            by_class = [f"{count:,} {name}" for name, count in totals.track_counts.most_common()]
            objects = counted(totals.track_counts.total(), "object")
            logger.info("Tracked %s: %s.", objects, ", ".join(by_class) or "none")
        if totals.no_detections:
            logger.info(
                "Nothing was detected in %s. See %s",
                counted(len(totals.no_detections), "file"),
                path_of(self._out, NO_DETECTIONS),
            )
        # In a video, one object gives a detection in each frame.
        noun = "detection" if self._has_videos or self._is_tracking else "object"
        logger.info(
            "Found %s with %s. Read %s of %s. See %s",
            counted(totals.class_counts.total(), noun),
            self._predictor.selection.min_scores,
            f"{totals.num_files:,}",
            counted(len(self._inputs), "file"),
            self._out,
        )
