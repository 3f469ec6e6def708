"""Writes the result tables of `predict`: predictions.json, predictions.csv, no_detections.txt."""

import collections
import contextlib
import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TextIO

from object_detection._src.api.predicting.file_tasks import Task
from object_detection._src.base import spreadsheets
from object_detection._src.base.disk_map import DiskMap
from object_detection._src.base.outputs.resuming import ResumableDraft
from object_detection._src.structures.skeleton import numbered

JSON = "predictions.json"
CSV = "predictions.csv"
NO_DETECTIONS = "no_detections.txt"
TABLES = (NO_DETECTIONS, CSV, JSON)

_CORNERS = ("xmin", "ymin", "xmax", "ymax")
_KEYPOINT_PARTS = ("x", "y", "score")


@dataclass
class Totals:
    """Summarizes the results of `predict`: counts, files without detections and skipped frames."""

    num_files: int = 0
    class_counts: collections.Counter[str] = field(default_factory=collections.Counter)
    track_counts: collections.Counter[str] = field(default_factory=collections.Counter)
    no_detections: DiskMap[str] = field(default_factory=DiskMap)  # The `file_name`, by path.
    skipped_frames: DiskMap[str] = field(default_factory=DiskMap)  # The reason, by path.


@dataclass(frozen=True)
class CsvLayout:
    """Selects the optional columns of predictions.csv."""

    has_videos: bool
    has_tracks: bool
    has_crops: bool
    keypoint_names: Sequence[str]  # Empty if the model has no keypoints, or does not name them.

    def columns(self) -> list[str]:
        """Returns the column names, except for the keypoint columns that are appended later."""
        columns = ["file_name"]
        if self.has_videos or self.has_tracks:
            columns.append("frame")
        if self.has_videos:
            columns.append("time")
        if self.has_tracks:
            columns.append("track_id")
        columns += ["category_id", "category_name", "score", *_CORNERS]
        if self.has_crops:
            columns.append("crop")
        return columns


def write_tables(
    draft: ResumableDraft, tasks: Iterable[Task], csv_layout: CsvLayout | None
) -> tuple[list[str], Totals]:
    """Writes the JSON, CSV and text results of `predict`, and returns their names and totals.

    Args:
        draft: The temporary output folder to write to. It holds each task's results, in the format
            that the `task_runner` module describes.
        tasks: One task for each image, video or folder of frames. Unfinished tasks are left out.
        csv_layout: The columns of predictions.csv, or None to write no such file.
    """
    names = [JSON]  # Published last, because its presence tells readers that output is complete.
    totals = Totals()
    with contextlib.ExitStack() as stack:
        json_file = stack.enter_context(open(draft.path_for(JSON), "w", encoding="ascii"))
        writers: list[_JsonListWriter | _CsvWriter] = [_JsonListWriter(json_file)]
        if csv_layout is not None:
            names.insert(0, CSV)
            csv_file = stack.enter_context(_open_text(draft.path_for(CSV), spreadsheets.ENCODING))
            writers.append(_CsvWriter(csv_file, csv_layout))
        for task in tasks:
            _add_task(task, draft.results(task.name), writers, totals)
        for writer in writers:
            writer.close()
    if totals.no_detections:
        names.insert(0, NO_DETECTIONS)
        with _open_text(draft.path_for(NO_DETECTIONS), "utf-8") as text_file:
            for _, file_name in totals.no_detections.entries():
                text_file.write(file_name.replace("\n", "\\n") + "\n")
    return names, totals


def _add_task(
    task: Task,
    results: Iterable[Mapping[str, Any]],
    writers: Sequence["_JsonListWriter | _CsvWriter"],
    totals: Totals,
) -> None:
    """Passes one input's detections to the JSON and CSV writers, and updates `totals`."""
    paths = {file.file_name: file.path for file in task.inputs}
    num_detections: collections.Counter[str] = collections.Counter()  # By `file_name`.
    for result in results:
        totals.track_counts.update(result.get("track_counts", {}))
        for file_name, reason in result.get("skipped", {}).items():
            totals.skipped_frames[paths[file_name]] = reason
        if "image" not in result:
            continue
        num_detections[result["image"]["file_name"]] += len(result["detections"])
        for detection in result["detections"]:
            totals.class_counts[detection["category_name"]] += 1
            for writer in writers:
                writer.add(result["image"] | detection)
    totals.num_files += len(num_detections)
    for file_name, count in num_detections.items():
        if not count:
            totals.no_detections[paths[file_name]] = file_name


class _JsonListWriter:
    """Writes a JSON list item by item, with each item on a line of its own."""

    def __init__(self, file: TextIO) -> None:
        self._file = file
        self._separator = "\n"
        file.write("[")

    def add(self, item: object) -> None:
        self._file.write(self._separator + json.dumps(item))
        self._separator = ",\n"

    def close(self) -> None:
        self._file.write("\n]\n")


class _CsvWriter:
    """Writes the rows of predictions.json as a table, without their masks."""

    def __init__(self, file: TextIO, layout: CsvLayout) -> None:
        self._write_row = spreadsheets.row_writer(file)
        self._columns = layout.columns()
        self._keypoint_names = layout.keypoint_names
        self._has_header = False

    def add(self, row: Mapping[str, Any]) -> None:
        keypoints = row.get("keypoints", [])
        # The header waits for the first row, which shows the number of unnamed keypoints.
        self._write_header_once(len(keypoints) // len(_KEYPOINT_PARTS))
        x, y, width, height = row["bbox"]
        corners = (x, y, round(x + width, 2), round(y + height, 2))
        cells = {**row, **dict(zip(_CORNERS, corners, strict=True))}
        self._write_row([*map(cells.get, self._columns), *keypoints])

    def close(self) -> None:
        self._write_header_once(0)

    def _write_header_once(self, num_keypoints: int) -> None:
        if self._has_header:
            return
        names = self._keypoint_names or numbered(num_keypoints)
        keypoint_columns = [f"{name}_{part}" for name in names for part in _KEYPOINT_PARTS]
        self._write_row(self._columns + keypoint_columns)
        self._has_header = True


def _open_text(path: str, encoding: str) -> TextIO:
    """Opens a text file for writing. Unencodable text, as in some file names, is escaped."""
    return open(path, "w", encoding=encoding, errors="backslashreplace", newline="")
