"""Reads the frames of a video file or a camera, with PyAV."""

import contextlib
import heapq
import logging
import os
import sys
import tempfile
from collections.abc import Iterator
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from object_detection._src.base import files, paths
from object_detection._src.base.console import console
from object_detection._src.base.errors import UserError
from object_detection._src.base.runtime import optional_module
from object_detection._src.base.wording import counted

logger = logging.getLogger(__name__)

_SUFFIXES = (
    *(".mp4", ".m4v", ".mov", ".3gp", ".avi", ".mkv", ".webm"),
    *(".mpg", ".mpeg", ".mts", ".m2ts", ".ts", ".wmv", ".flv"),
)
_DEFAULT_FRAME_RATE = Fraction(25)
_MAX_READ_ERRORS = 100  # After this many consecutive errors, the rest of the file is skipped.
_DURATION_SLACK = 1.0  # Seconds. Some formats' durations are estimates.
_MAX_HEADER_BYTES = 1000  # The largest gap between two packets of an undamaged file.
_MAX_DECODER_DELAY = 16  # In frames.


class VideoFrame(NamedTuple):
    """One decoded video frame, rotated and mirrored as a player would show it."""

    pixels: NDArray[np.uint8]  # RGB [H, W, 3].
    number: int  # From 0. Damaged frames keep their numbers, so there may be gaps.
    time: Fraction  # Seconds from the video's start. It increases strictly from frame to frame.


class _DecodedFrame(NamedTuple):
    """A `VideoFrame` before its conversion to RGB."""

    frame: Any  # An `av.VideoFrame`.
    number: int
    time: Fraction


def is_video(path: str) -> bool:
    """Returns whether a path has the extension of a video file."""
    return path.lower().endswith(_SUFFIXES)


def pyav() -> Any:
    """Imports and returns PyAV, which is an optional dependency."""
    return optional_module("av", "video")


class _PacketLog:
    """Records the byte positions of a video's packets, to tell when damaged data was skipped.

    In Matroska and MPEG streams, the demuxer skips damaged bytes without an error. A gap in the
    frames' timestamps just after such a skip means that frames were lost. Anywhere else, a gap only
    means that the frame rate varies.
    """

    def __init__(self) -> None:
        self.num_picture_packets = 0
        self.end_time = Fraction(0)  # The latest timestamp in any stream, in seconds.
        self._picture_bytes = 0
        self._end_position: int | None = None
        self._last_skip: int | None = None  # The number of video packets up to the latest skip.

    def add(self, packet: Any, *, is_picture: bool) -> None:
        """Records a packet of any stream. `is_picture` says whether it is of the video stream."""
        if not packet.size:
            return
        if is_picture:
            self.num_picture_packets += 1
            self._picture_bytes += packet.size
        timestamp = packet.dts if packet.pts is None else packet.pts
        if timestamp is not None:
            end_time = (timestamp + (packet.duration or 0)) * Fraction(packet.time_base)
            self.end_time = max(self.end_time, end_time)
        if packet.pos is None:  # The packet follows the previous packet within a larger MPEG unit.
            if self._end_position is not None:
                self._end_position += packet.size
            return
        mean_size = self._picture_bytes / max(self.num_picture_packets, 1)
        skipped_bytes = 0
        if self._end_position is not None:
            skipped_bytes = packet.pos - self._end_position
        if packet.is_corrupt or skipped_bytes > max(mean_size, _MAX_HEADER_BYTES):
            self._last_skip = self.num_picture_packets
        self._end_position = max(self._end_position or 0, packet.pos + packet.size)

    def has_just_skipped(self) -> bool:
        """Returns whether the demuxer recently skipped damaged bytes.

        "Recently" means within the last `_MAX_DECODER_DELAY` video packets.
        """
        if self._last_skip is None:
            return False
        return self.num_picture_packets - self._last_skip <= _MAX_DECODER_DELAY


class Video:
    """An open video file or camera.

    Attributes:
        local_path: The file on this machine, or None for a camera.
        start: The container's timestamp, in seconds, that a frame's `time` counts from.
        rate: The mean frame rate, in frames per second.
        length: The number of frames, which may be an estimate, or 0 if it is unknown.
        end_time: The time, in seconds, at which the latest decoded frame ends.
        pixel_aspect_ratio: The width over the height of a pixel in the latest frame.
    """

    def __init__(self, container: Any, name: str, local_path: str | None) -> None:
        self._container = container
        self._stream = container.streams.best("video")
        self._name = name
        self._duration = Fraction(container.duration or 0, pyav().time_base)
        self._log = _PacketLog()
        self.local_path = local_path
        self.start = Fraction(container.start_time or 0, pyav().time_base)
        self.rate = Fraction(
            self._stream.average_rate or self._stream.guessed_rate or _DEFAULT_FRAME_RATE
        )
        self.length = self._stream.frames or round(self._duration * self.rate)
        self.end_time = Fraction(0)
        self.pixel_aspect_ratio = Fraction(1)

    def frames(self, stride: int = 1) -> Iterator[VideoFrame]:
        """Yields frames 0, `stride`, 2 * `stride` and so on. At the end, warns of damaged frames.

        If one of those frames is damaged, the next frame that can be decoded takes its place.
        """
        wanted_number = 0
        # Every frame is decoded, because later frames depend on it. Few are converted to RGB.
        for frame, number, time in self._numbered():
            self.end_time = time + 1 / self.rate
            if number >= wanted_number:
                yield VideoFrame(self._upright(frame), number, time)
                wanted_number = (number // stride + 1) * stride

    def _numbered(self) -> Iterator[_DecodedFrame]:
        """Yields each frame that can be decoded, with its frame number and its time.

        Damaged frames are skipped, but still count in the numbering. If there were any, a warning
        is logged at the end.
        """
        number = 0
        num_frames = 0
        previous: _DecodedFrame | None = None
        for frame in self._decoded():
            if frame is None:
                number += 1
                continue
            time = self._time_of(frame, previous)
            if previous and self._log.has_just_skipped() and not self._is_format("mp4"):
                # The gap is mostly rounded down, because 3:2 pulldown shows every other frame for
                # 1.5 frame periods.
                steps = int((time - previous.time) * self.rate + Fraction(1, 4))
                number = max(number, previous.number + steps)
            previous = _DecodedFrame(frame, number, time)
            yield previous
            number += 1
            num_frames += 1
        if not num_frames:
            raise UserError(
                f"{self._name} holds no frame that can be decoded. "
                "Check that it plays in a video player."
            )
        num_damaged = number - num_frames + self._num_missing()
        if num_damaged:
            with console():
                logger.warning(
                    "%s is damaged: skipped %s, and read %d.",
                    self._name,
                    counted(num_damaged, "frame"),
                    num_frames,
                )

    def _decoded(self) -> Iterator[Any | None]:
        """Yields PyAV's frames in presentation order, and None in place of each damaged frame.

        A decoder silently drops the frames that depend on a damaged frame. These frames are
        recognized by their timestamps: after a decoding error, a packet's frame counts as lost if
        the decoder outputs a later frame without having output that one.
        """
        pending: list[int] = []  # A heap of the timestamps of the frames not yet decoded.
        # Frames count as lost only after a failure, because undamaged files also have packets that
        # give no frame, such as the second field of an interlaced frame.
        has_failed = False
        for packet in self._packets():
            timestamp = self._timestamp(packet)
            if packet.size and not packet.is_discard and timestamp is not None:
                heapq.heappush(pending, timestamp)
            try:
                frames = packet.decode()
            except pyav().FFmpegError:
                has_failed = True
                if timestamp is None:
                    yield None
                continue
            for frame in frames:
                if frame.is_corrupt:
                    has_failed = True
                    continue
                frame_timestamp = self._timestamp(frame)
                while pending and frame_timestamp is not None and pending[0] < frame_timestamp:
                    heapq.heappop(pending)
                    if has_failed:
                        yield None
                if pending and frame_timestamp in (None, pending[0]):
                    heapq.heappop(pending)
                yield frame
        if has_failed:
            yield from [None] * len(pending)

    def _packets(self) -> Iterator[Any]:
        """Yields the video stream's packets, and records the packets of all streams in `_log`."""
        for packet in readable_packets(self._container):
            is_picture = packet.stream.index == self._stream.index
            self._log.add(packet, is_picture=is_picture)
            if is_picture:
                yield packet

    def _num_missing(self) -> int:
        """Returns the number of frames missing from a truncated file, judging by its header."""
        if self._is_format("mp4"):
            return max(len(self._stream.index_entries) - self._log.num_picture_packets, 0)
        if self._is_format("avi"):  # AVI's header counts clock ticks, and some have no frame.
            seconds = self._stream.frames * Fraction(self._stream.time_base) - self._log.end_time
            return max(int(seconds * self.rate), 0)
        seconds = self._duration - self._log.end_time
        if seconds > _DURATION_SLACK:
            return round(seconds * self.rate)
        return 0

    def _is_format(self, name: str) -> bool:
        """Returns whether the container has the format that FFmpeg calls `name`."""
        return name in self._container.format.name.split(",")

    def _timestamp(self, packet_or_frame: Any) -> int | None:
        """Returns a packet's or a frame's timestamp in the stream's time base, or None."""
        # AVI stores only the order of decoding. Its presentation timestamps are guesses.
        if self._is_format("avi"):
            return packet_or_frame.dts
        return packet_or_frame.pts

    def _time_of(self, frame: Any, previous: _DecodedFrame | None) -> Fraction:
        """Returns a frame's time, in seconds from the start of the video.

        A frame whose timestamp is missing or out of order is put one frame period after `previous`.
        """
        timestamp = self._timestamp(frame)
        if timestamp is not None:
            time = timestamp * Fraction(self._stream.time_base) - self.start
            if previous is None:
                return max(time, Fraction(0))
            if time > previous.time:
                return time
        if previous is None:
            return Fraction(0)
        return previous.time + 1 / self.rate

    def _upright(self, frame: Any) -> NDArray[np.uint8]:
        """Returns a frame as RGB [H, W, 3], rotated and mirrored according to its display matrix.

        Also updates `pixel_aspect_ratio`.
        """
        pixels = frame.to_ndarray(format="rgb24")
        aspect_ratio = Fraction(self._stream.sample_aspect_ratio or 1)
        matrix = frame.side_data.get("DISPLAYMATRIX")
        if matrix is not None:
            # The stored point (x, y) is shown at (a * x + c * y, b * x + d * y).
            a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
            x_direction = a
            y_direction = d
            if abs(b) > abs(a):
                pixels = pixels.swapaxes(0, 1)
                aspect_ratio = 1 / aspect_ratio
                x_direction = c
                y_direction = b
            if x_direction < 0:
                pixels = pixels[:, ::-1]
            if y_direction < 0:
                pixels = pixels[::-1]
        self.pixel_aspect_ratio = aspect_ratio
        return np.ascontiguousarray(pixels)


def readable_packets(container: Any, *streams: Any) -> Iterator[Any]:
    """Yields the packets of the given streams, or of all streams, and skips damaged data."""
    num_errors = 0
    while num_errors < _MAX_READ_ERRORS:
        try:
            for packet in container.demux(*streams):
                num_errors = 0
                yield packet
            return
        except pyav().InvalidDataError:
            num_errors += 1


def open_container(local_path: str) -> Any:
    """Opens a local video file in PyAV, with network access disabled."""
    # A playlist with a video's extension must not make FFmpeg fetch from the network.
    options = {"protocol_whitelist": "file"}
    return pyav().open(local_path, container_options=options, metadata_errors="ignore")


@contextlib.contextmanager
def opened(path: str) -> Iterator[Video]:
    """Opens a local or remote video file, and yields it as a `Video` until the context exits."""
    av = pyav()
    with tempfile.TemporaryDirectory() as scratch:
        local_path = _local_copy(path, scratch)
        try:
            container = open_container(local_path)
        except av.FFmpegError as error:
            raise UserError(
                f"{path} cannot be read as a video: {error.strerror}. "
                "Check that the file plays in a video player, and if so, convert it to MP4."
            ) from None
        with container:
            stream = container.streams.best("video")
            if stream is None or stream.codec_context is None:
                raise UserError(
                    f"{path} has no video stream that can be decoded. Convert it to MP4."
                )
            yield Video(container, path, local_path)


@contextlib.contextmanager
def camera(number: int) -> Iterator[Video]:
    """Opens a camera of this machine by its number, counting from 0."""
    av = pyav()
    try:
        container = _open_camera(number)
    except (av.FFmpegError, IndexError):
        raise UserError(
            f"Camera {number} cannot be opened. Cameras are numbered from 0. Check that the "
            "camera is plugged in, that this program has permission to use it, and that no other "
            "program is using it."
        ) from None
    with container:
        yield Video(container, f"Camera {number}", None)


def _open_camera(number: int) -> Any:
    """Returns a PyAV container for a camera, using the operating system's capture interface."""
    av = pyav()
    if sys.platform == "darwin":  # FFmpeg's default of 29.97 is a rate that few cameras offer.
        return av.open(f"{number}:none", format="avfoundation", options={"framerate": "30"})
    if sys.platform == "win32":
        devices = av.enumerate_input_devices("dshow")
        cameras = [device for device in devices if "video" in device.media_types]
        return av.open(f"video={cameras[number].name}", format="dshow")
    return av.open(f"/dev/video{number}", format="v4l2")


def _local_copy(path: str, scratch: str) -> str:
    """Returns a local path for a file. A remote file is first copied into the folder `scratch`."""
    if not files.exists(path):
        raise paths.not_found(path)
    if not files.scheme(path):
        return os.path.abspath(path)
    local_path = os.path.join(scratch, os.path.basename(path))
    files.copy(path, local_path)
    return local_path
