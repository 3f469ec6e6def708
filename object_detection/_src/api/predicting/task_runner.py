"""Runs the model on each input of `predict`, and saves annotated copies, crops and results.

The output goes to a `ResumableDraft`, a temporary folder that survives an interruption. Reading and
writing each have a thread, so that the model waits for neither. A task (an image, a video or a
folder of frames) has results that are dicts with some of these keys:

    image           the fields that identify an image or a frame in predictions.json
    detections      that image's detections, in COCO's results format
    track_counts    the number of tracked objects by class name
    skipped         the reason, by `file_name`, for each of a folder's frames that was unreadable
"""

import contextlib
import errno
import io
import itertools
import logging
import os
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
from PIL import Image

from object_detection._src.api.predicting.file_options import FileOptions
from object_detection._src.api.predicting.file_tasks import Kind, Task
from object_detection._src.api.predicting.image_prediction import (
    predict_images,
    queue_length,
    read_images,
)
from object_detection._src.api.predicting.input_files import InputFile
from object_detection._src.api.predicting.output_names import class_folders, crop_name
from object_detection._src.api.predicting.predictor import Predictor
from object_detection._src.api.predicting.streaming import frame_stride_of
from object_detection._src.api.predicting.tracking import Tracks
from object_detection._src.api.predicting.video_prediction import predict_video
from object_detection._src.base import files
from object_detection._src.base.background import write_behind
from object_detection._src.base.disk_map import DiskMap
from object_detection._src.base.errors import RunError, UserError
from object_detection._src.base.outputs.resuming import ResumableDraft
from object_detection._src.base.progress import Counter
from object_detection._src.inference import drawing
from object_detection._src.inference.detections import Detections
from object_detection._src.inference.sources import Footage

logger = logging.getLogger(__name__)

_CROP_QUALITY = 95  # Of a JPEG. Crops often become another model's input.


class TaskRunner:
    """Predicts on each task's image, video or frames, and skips unusable inputs with a warning.

    Args:
        predictor: The model, with the options of the call.
        draft: The temporary folder that receives the output.
        options: The user's options.
        progress: Counts the input files.
        may_skip: If False, an unusable input raises its `UserError`.

    Attributes:
        skipped: The reason, by path, for each input file that was skipped.
    """

    def __init__(
        self,
        predictor: Predictor,
        draft: ResumableDraft,
        options: FileOptions,
        progress: Counter,
        *,
        may_skip: bool,
    ) -> None:
        self._predictor = predictor
        self._draft = draft
        self._options = options
        self._progress = progress
        self._may_skip = may_skip
        self._has_drawings = options.get("drawings") is not False
        self._class_folders = class_folders(predictor.runner.card.names)
        self._queue_length = queue_length(predictor)
        self.skipped: DiskMap[str] = DiskMap()

    def run(self, tasks: Iterable[Task]) -> None:
        for kind, group in itertools.groupby(tasks, lambda task: task.kind):
            if kind is Kind.IMAGE:
                self._run_images(group)
                continue
            for task in group:
                with self._recording(task, task.stamp()):
                    if kind is Kind.VIDEO:
                        self._run_video(task)
                    else:
                        self._run_frames(task)
                self._progress.advance(len(task.inputs))

    def _run_images(self, tasks: Iterable[Task]) -> None:
        def skip(stamped: tuple[Task, str], error: UserError) -> None:
            self._skip(stamped[0].inputs[0], error)
            self._progress.advance()

        def save(result: tuple[tuple[Task, str], Detections]) -> None:
            (task, stamp), found = result
            with self._recording(task, stamp):
                self._save_image(task.inputs[0], found)

        # The stamp is taken before the image is read, so that no change to the file is missed.
        images = (((task, task.stamp()), task.inputs[0].path) for task in tasks)
        with (
            write_behind(save, self._queue_length) as submit,
            contextlib.closing(predict_images(self._predictor, images, skip)) as results,
        ):
            for result in self._progress.over(results):
                submit(result)

    def _run_video(self, task: Task) -> None:
        (file,) = task.inputs
        drawing_path = None
        if self._has_drawings:
            drawing_path = self._draft.path_for(file.drawing)
            files.remove(drawing_path)  # An interrupted command may have left a partial video here.

        def save_frame(found: Detections) -> None:
            self._save_detections(file, found, video_frame=found.frame)

        # After Ctrl+C, the drawn video is still playable, and is kept with the frames' results.
        with (
            self._adding_file(file.drawing, drawing_path),
            self._saving_frames(task, save_frame) as submit,
        ):
            counts = predict_video(self._predictor, file.path, drawing_path, self._options, submit)
        self._draft.add_result({"track_counts": counts})

    def _run_frames(self, task: Task) -> None:
        stride = frame_stride_of(self._options)
        footage = Footage.of_images(stride)
        skipped = {}

        def skip(number: int, error: UserError) -> None:
            self._skip(task.inputs[number], error)
            skipped[task.inputs[number].file_name] = str(error)

        def save_frame(found: Detections) -> None:
            assert found.frame is not None
            self._save_image(task.inputs[found.frame], found)

        numbers = range(0, len(task.inputs), stride)
        images = ((number, task.inputs[number].path) for number in numbers)
        with (
            self._saving_frames(task, save_frame) as submit,
            contextlib.closing(read_images(images, self._queue_length, skip)) as numbered,
        ):
            frames = (frame._replace(number=number, footage=footage) for number, frame in numbered)
            tracks = Tracks(self._predictor, frames)
            for found in Counter("Tracking", len(numbers)).over(tracks):
                submit(found)
        self._draft.add_result({"track_counts": tracks.counts, "skipped": skipped})

    @contextlib.contextmanager
    def _recording(self, task: Task, stamp: str) -> Iterator[None]:
        """Notes which files the `with` block writes, so that a resumed job need not redo `task`.

        `task` is the image, video or folder of frames that the block processes. `stamp` is a hash
        for detecting changes to the task's input files. If the block raises `UserError`, or an
        output file name is too long, the task's input files are reported as skipped.
        """
        try:
            with self._draft.task(task.name, stamp):
                yield
        except UserError as error:
            for file in task.inputs:
                self._skip(file, error)
        except OSError as error:
            if error.errno != errno.ENAMETOOLONG:
                raise
            too_long = (
                f"The output file name for {task.inputs[0].path} is too long. "
                "Give the input file a shorter name."
            )
            for file in task.inputs:
                self._skip(file, UserError(too_long))

    def _skip(self, file: InputFile, error: UserError) -> None:
        if not self._may_skip:
            raise error
        folder = os.path.dirname(files.absolute(file.path))
        # Otherwise a lost network drive would end the command as if all files were damaged.
        if not files.is_folder(folder):
            raise RunError(
                f"{folder} is no longer there. If its drive is disconnected, connect it. Then run "
                "the same command again to continue."
            )
        logger.warning("%s The file is skipped.", error)
        self.skipped[file.path] = str(error)

    @contextlib.contextmanager
    def _adding_file(self, name: str, path: str | None) -> Iterator[None]:
        """Registers the file at `path` as an output file when the `with` block ends.

        The block is expected to write the file. `name` is its final path within the output folder.
        The file is registered even after Ctrl+C, unless it is missing or empty.
        """
        try:
            yield
        finally:
            if path and os.path.exists(path) and os.path.getsize(path):
                self._draft.add_file(name)

    @contextlib.contextmanager
    def _saving_frames(
        self, task: Task, save_frame: Callable[[Detections], None]
    ) -> Iterator[Callable[[Detections], None]]:
        """Yields a function that saves one frame's detections in a background thread.

        The thread calls `save_frame`. If objects are being tracked, it also appends the frame's
        tracks to a text file in MOT format.
        """
        with contextlib.ExitStack() as stack:
            tracks_file = None
            if task.tracks is not None:
                path = self._draft.path_for(task.tracks)
                stack.enter_context(self._adding_file(task.tracks, path))
                tracks_file = stack.enter_context(open(path, "w", encoding="ascii", newline=""))

            def save(found: Detections) -> None:
                save_frame(found)
                if tracks_file is not None:
                    tracks_file.write(found.to_mot())

            yield stack.enter_context(write_behind(save, self._queue_length))

    def _save_image(self, file: InputFile, found: Detections) -> None:
        if self._has_drawings:
            picture = found.draw(captions=self._options.get("captions") is not False)
            self._draft.write(file.drawing, drawing.encoded(picture, _image_format(file.drawing)))
        self._save_detections(file, found, video_frame=None)

    def _save_detections(self, file: InputFile, found: Detections, video_frame: int | None) -> None:
        """Saves the detections of one image or video frame, and their crops if `crops` is set."""
        image: dict[str, Any] = {"image_id": file.image_id, "file_name": file.file_name}
        if video_frame is not None:
            image["image_id"] = f"{file.file_name}#{video_frame}"
        if found.frame is not None:
            image["frame"] = found.frame
        if found.time is not None:
            image["time"] = round(found.time, 6)
        rows = found.coco_results()
        if self._options.get("crops"):
            for index, crop in enumerate(_crops(found)):
                class_name = found.names[index]  # A class without a name has its id as the name.
                folder = self._class_folders.get(class_name, class_name)
                name = crop_name(folder, file.drawing, video_frame, index + 1)
                encoded = io.BytesIO()
                crop.save(encoded, _image_format(name), quality=_CROP_QUALITY, compress_level=1)
                self._draft.write(name, encoded.getvalue())
                rows[index]["crop"] = name
        self._draft.add_result({"image": image, "detections": rows})


def _crops(found: Detections) -> Iterator[Image.Image]:
    """Yields each box's crop of the original image, rounded to whole pixels and at least 1 x 1."""
    height, width = found.image.shape[:2]
    corners = np.rint(found.xyxy).astype(int)
    starts = corners[:, :2].clip(0, [width - 1, height - 1])
    ends = np.maximum(corners[:, 2:], starts + 1)
    for (left, top), (right, bottom) in zip(starts, ends, strict=True):
        yield Image.fromarray(found.image[top:bottom, left:right])


def _image_format(name: str) -> str:
    return "PNG" if name.lower().endswith(".png") else "JPEG"
