"""Writes and reads small video files."""

from fractions import Fraction

import av
import numpy as np

RATE = 30
_SAMPLES_PER_FRAME = 48_000 // RATE


def write_video(path, images, codec="libx264", *, ticks=None, sound=None, prepare=None):
    """`ticks` are the frames' times in thirtieths of a second. `sound` is an audio codec."""
    with av.open(str(path), "w") as file:
        picture = file.add_stream(codec, rate=RATE)
        picture.height, picture.width, _ = np.shape(images[0])
        picture.pix_fmt = "bgr0" if codec == "ffv1" else "yuv420p"
        picture.gop_size = 10
        if prepare:
            prepare(picture)
        track = file.add_stream(sound, rate=48_000, layout="mono") if sound else None
        for number, image in enumerate(images):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(image), "rgb24")
            frame.pts = ticks[number] if ticks else number
            frame.time_base = Fraction(1, RATE)
            file.mux(picture.encode(frame))
            if track:
                file.mux(track.encode(_tone(number * _SAMPLES_PER_FRAME)))
        for stream in file.streams:
            file.mux(stream.encode())


def _tone(first_sample):
    """Returns one frame's length of a 1 kHz tone."""
    phases = 2 * np.pi * (first_sample + np.arange(_SAMPLES_PER_FRAME)) / 48
    samples = av.AudioFrame.from_ndarray(np.sin(phases, dtype="f4")[None] / 2, "fltp", "mono")
    samples.sample_rate = 48_000
    samples.pts = first_sample
    samples.time_base = Fraction(1, 48_000)
    return samples


def frame_times(path):
    with av.open(str(path)) as file:
        return [frame.time for frame in file.decode(video=0)]
