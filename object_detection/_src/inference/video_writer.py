"""Writes annotated frames as an MP4 (H.264 and AAC) that keeps the original video's timing.

These codecs are used because web browsers can play them.
"""

import contextlib
import math
from collections.abc import Callable, Iterator
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from object_detection._src.inference.video import Video, open_container, pyav, readable_packets

WriteFrame = Callable[[NDArray[np.uint8], Fraction], None]

_TIME_BASE = Fraction(1, 90_000)  # MPEG's clock, which the usual frame rates divide.
_BT_709 = 1  # FFmpeg's code for the BT.709 colour primaries and matrix.
_SRGB_TRANSFER = 13
_LIMITED_RANGE = 1
_SAMPLE_RATE = 48_000


@contextlib.contextmanager
def writing(path: str, original: Video, stride: int = 1) -> Iterator[WriteFrame]:
    """Opens an MP4 file for writing, and yields a function that appends one frame to it.

    The function takes RGB pixels [H, W, 3] and the frame's time in `original`, in seconds. The
    file gets the original's audio and duration, even if only every `stride`-th frame is written.
    After a keyboard interrupt the file is still playable, and ends with the last frame that was
    written.
    """
    assert original.local_path is not None
    with (
        open_container(original.local_path) as audio_source,
        pyav().open(path, "w", format="mp4", options={"movflags": "+faststart"}) as output,
    ):
        video_track = _VideoTrack(output, original, original.rate / stride)
        audio_track = _AudioTrack(output, audio_source, original.start)

        def write(pixels: NDArray[np.uint8], time: Fraction) -> None:
            video_track.write(pixels, time)
            audio_track.write_until(time)

        try:
            yield write
        except KeyboardInterrupt:
            video_track.finish()
            raise
        video_track.finish(original.end_time)
        audio_track.write_until(math.inf)


class _VideoTrack:
    """Encodes frames as H.264. The first frame sets the size, and later frames are scaled to it."""

    def __init__(self, output: Any, original: Video, rate: Fraction) -> None:
        self._output = output
        self._original = original
        self._rate = rate
        self._last_timestamp = -1
        # Without B-frames, frames are stored in presentation order, so players compute the right
        # duration for a video with a variable frame rate.
        options = {"preset": "veryfast", "crf": "20", "bf": "0"}
        self._stream = output.add_stream("h264", rate=rate, options=options)
        self._stream.time_base = _TIME_BASE
        encoder = self._stream.codec_context
        encoder.time_base = _TIME_BASE
        encoder.pix_fmt = "yuv420p"
        encoder.colorspace = _BT_709
        encoder.color_primaries = _BT_709
        encoder.color_trc = _SRGB_TRANSFER
        encoder.color_range = _LIMITED_RANGE

    def write(self, pixels: NDArray[np.uint8], time: Fraction) -> None:
        """Encodes RGB pixels [H, W, 3] as the frame at `time`, in seconds."""
        height, width, _ = pixels.shape
        if height % 2 or width % 2:  # Browsers play only 4:2:0, which needs even sides.
            pixels = np.pad(pixels, [(0, height % 2), (0, width % 2), (0, 0)], mode="edge")
        encoder = self._stream.codec_context
        if not encoder.is_open:
            encoder.height, encoder.width, _ = pixels.shape
            encoder.sample_aspect_ratio = self._original.pixel_aspect_ratio
        frame = pyav().VideoFrame.from_ndarray(pixels, format="rgb24")
        frame = frame.reformat(
            encoder.width,
            encoder.height,
            "yuv420p",
            dst_colorspace="ITU709",
            dst_color_range="MPEG",
        )
        self._last_timestamp = max(round(time / _TIME_BASE), self._last_timestamp + 1)
        frame.pts = self._last_timestamp
        frame.time_base = _TIME_BASE
        self._mux(self._stream.encode(frame))

    def finish(self, end_time: Fraction | None = None) -> None:
        """Flushes the encoder. The last frame is shown until `end_time`, in seconds, if given."""
        if self._stream.codec_context.is_open:
            self._mux(self._stream.encode(), end_time)

    def _mux(self, packets: list[Any], end_time: Fraction | None = None) -> None:
        """Writes encoded packets, each one frame long. The last extends to `end_time`, if given."""
        for packet in packets:
            # Only the last frame's duration counts. Without one, players drop that frame.
            seconds = 1 / self._rate
            if end_time is not None and packet is packets[-1]:
                seconds = end_time - packet.pts * packet.time_base
            packet.duration = max(round(seconds / packet.time_base), 1)
            self._output.mux(packet)


class _AudioTrack:
    """Copies a video's main audio stream, if it has one. Audio that is not AAC is re-encoded."""

    def __init__(self, output: Any, source: Any, start: Fraction) -> None:
        self._output = output
        self._start = start
        self._time = -math.inf  # The time of the latest packet written, in seconds.
        self._packets: Iterator[Any] = iter(())
        original = source.streams.best("audio")
        if original is None or original.codec_context is None:
            return
        packets = readable_packets(source, original)
        if original.codec_context.name == "aac" and original.codec_context.extradata:
            self._stream = output.add_stream_from_template(original)
            self._packets = packets
        else:
            layout = "mono" if original.codec_context.channels == 1 else "stereo"
            self._stream = output.add_stream("aac", rate=_SAMPLE_RATE, layout=layout)
            self._packets = self._encoded(packets)

    def write_until(self, time: Fraction | float) -> None:
        """Writes audio packets until the audio has passed `time`, in seconds, or has ended."""
        while self._time <= time:
            packet = next(self._packets, None)
            if packet is None:
                return
            if packet.pts is None or not packet.size:
                continue
            timestamp = packet.pts - round(self._start / packet.time_base)
            if timestamp * packet.time_base <= self._time:  # An MP4's timestamps must rise.
                continue
            self._time = timestamp * packet.time_base
            packet.pts = timestamp
            packet.dts = timestamp
            packet.stream = self._stream
            self._output.mux(packet)

    def _encoded(self, packets: Iterator[Any]) -> Iterator[Any]:
        """Decodes audio packets, and yields the audio re-encoded as AAC packets."""
        for packet in packets:
            # A damaged packet fails to decode, or gives samples in another format. It leaves a gap.
            with contextlib.suppress(pyav().FFmpegError, ValueError):
                for samples in packet.decode():
                    yield from self._stream.encode(samples)
        yield from self._stream.encode()
