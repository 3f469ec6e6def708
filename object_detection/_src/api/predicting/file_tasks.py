"""Divides the inputs of `predict` into tasks: one for each image, video or folder of frames.

A command that resumes after an interruption skips the tasks that were finished.
"""

import enum
import hashlib
import os
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from object_detection._src.api.predicting.input_files import InputFile, InputFiles
from object_detection._src.api.predicting.output_names import take_unique, tracks_name
from object_detection._src.base import files
from object_detection._src.inference import video
from object_detection._src.inference.sources import natural_order


class Kind(enum.Enum):
    IMAGE = enum.auto()
    VIDEO = enum.auto()
    FRAMES = enum.auto()  # The images of one folder, which are tracked like a video's frames.


class Task(NamedTuple):
    """One unit of work for `predict`: an image, a video, or a folder of frames."""

    kind: Kind
    inputs: Sequence[InputFile]  # Only `Kind.FRAMES` has more than one.
    tracks: str | None = None  # The name of the tracks' file in the output folder, if tracking.

    @property
    def name(self) -> str:
        return self.inputs[0].file_name

    def stamp(self) -> str:
        """Returns a hash of the task's input files, to detect changes before a command resumes.

        It covers each file's path, size and timestamps, and its name and `image_id` in the output.
        """
        digest = hashlib.sha256(ascii(self.tracks).encode())
        for file in self.inputs:
            try:
                content = files.stamp(file.path)
            except OSError:  # Reading the file will report the problem.
                content = ""
            parts = (
                files.absolute(file.path),
                content,
                file.file_name,
                file.image_id,
                file.drawing,
            )
            digest.update(ascii(parts).encode())
        return digest.hexdigest()[:32]


def tasks_of(inputs: InputFiles, *, track: bool) -> Iterator[Task]:
    """Yields a `Task` for each image or video, in the order in which results are written.

    With `track`, the images of each folder form a single task, as the frames of one sequence.
    """
    if track:
        yield from _tracking_tasks(inputs)
        return
    for file in inputs:
        kind = Kind.VIDEO if video.is_video(file.path) else Kind.IMAGE
        yield Task(kind, [file])


def tracks_stem(file: InputFile) -> str:
    """Returns the name, without extension, of the file that stores an input's object tracks.

    A video's tracks are named after the video, and an image's tracks after the image's folder.
    """
    if video.is_video(file.path):
        return os.path.splitext(file.drawing)[0]
    folder = os.path.dirname(files.absolute(file.path))
    return file.drawing.rpartition("/")[0] or os.path.basename(folder) or "frames"


def _tracking_tasks(inputs: InputFiles) -> Iterator[Task]:
    """Yields a `Task` for each video, and then a `Task` for each folder of images.

    A folder's images are the frames of one sequence, in the natural order of their file names.
    """
    taken: set[str] = set()
    frames_by_folder: dict[str, list[InputFile]] = {}
    for file in inputs:
        if video.is_video(file.path):
            yield Task(Kind.VIDEO, [file], tracks_name(take_unique(tracks_stem(file), taken)))
        else:
            folder = os.path.dirname(files.absolute(file.path))
            frames_by_folder.setdefault(folder, []).append(file)
    for frames in frames_by_folder.values():
        frames.sort(key=lambda file: natural_order(os.path.basename(file.path)))
        yield Task(Kind.FRAMES, frames, tracks_name(take_unique(tracks_stem(frames[0]), taken)))
