"""A video is read as a player shows it, and its drawn copy plays as the original does."""

import io
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest
from PIL import Image

from object_detection import UserError
from object_detection._src.inference import video, video_writer
from tests.support.videos import RATE, frame_times, write_video

NOISE = np.random.default_rng(0).integers(0, 256, (60, 64, 96, 3), np.uint8)
QUARTERS = np.array([[(200, 30, 30), (30, 200, 30)], [(30, 30, 200), (220, 220, 220)]], np.uint8)
FLAG = QUARTERS.repeat(32, axis=0).repeat(48, axis=1)


def read(path):
    with video.opened(str(path)) as clip:
        return list(clip.frames())


def copied(path):
    target = path.with_name("copy.mp4")
    with video.opened(str(path)) as clip, video_writer.writing(str(target), clip) as write:
        for frame in clip.frames():
            write(frame.pixels, frame.time)
    return target


def colors(pixels):
    """Returns the colour in the middle of each quarter."""
    height, width, _ = pixels.shape
    return pixels[height // 4 :: height // 2, width // 4 :: width // 2, :3].astype(int)


@pytest.mark.parametrize("name", ["clip.mov", "clip.mkv"])
def test_a_variable_rate_keeps_its_times_and_is_no_damage(name, tmp_path, capsys):
    ticks = [0, 1, 2, 3, 9, 15, 60, 61]
    write_video(tmp_path / name, NOISE[:8], ticks=ticks)
    assert frame_times(copied(tmp_path / name)) == pytest.approx(np.divide(ticks, RATE), abs=1e-3)
    assert [frame.number for frame in read(tmp_path / name)] == list(range(8))
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize(
    ("degrees", "mirrored"), [(90, False), (180, False), (-90, False), (0, True), (90, True)]
)
def test_frames_are_turned_as_a_player_turns_them(degrees, mirrored, tmp_path):
    def turn(stream):
        stream.set_display_rotation(degrees, hflip=mirrored)

    write_video(tmp_path / "clip.mp4", [FLAG] * 2, prepare=turn)
    shown = np.rot90(FLAG, degrees // 90)
    if mirrored:
        shown = shown[:, ::-1]
    for path in (tmp_path / "clip.mp4", copied(tmp_path / "clip.mp4")):
        pixels = read(path)[0].pixels
        assert pixels.shape == shown.shape
        np.testing.assert_allclose(colors(pixels), colors(shown), atol=8)


def test_wide_pixels_stay_wide(tmp_path):
    def widen(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(4, 3)

    write_video(tmp_path / "clip.mp4", [FLAG] * 2, prepare=widen)
    with av.open(str(copied(tmp_path / "clip.mp4"))) as file:
        assert file.streams.video[0].sample_aspect_ratio == Fraction(4, 3)


@pytest.mark.parametrize(
    ("name", "sound"), [("clip.mp4", "aac"), ("clip.mov", "pcm_s16le"), ("clip.ts", "mp2")]
)
def test_the_sound_is_kept(name, sound, tmp_path):
    write_video(tmp_path / name, [FLAG] * RATE, sound=sound)
    with av.open(str(copied(tmp_path / name))) as file:
        assert [stream.codec_context.name for stream in file.streams] == ["h264", "aac"]
        frames = list(file.decode(audio=0))
    samples = np.concatenate([frame.to_ndarray()[0] for frame in frames])
    assert frames[0].time == pytest.approx(0, abs=0.05)
    assert len(samples) / 48_000 == pytest.approx(1, abs=0.06)
    assert np.abs(np.fft.rfft(samples, 48_000)).argmax() == 1000


@pytest.mark.parametrize(
    ("name", "codec"), [("clip.mp4", "libx264"), ("clip.mp4", "mpeg4"), ("clip.mkv", "libx264")]
)
def test_damaged_frames_are_skipped_and_counted(name, codec, tmp_path, capsys):
    path = tmp_path / name
    write_video(path, NOISE, codec)
    content = bytearray(path.read_bytes())
    start, length = len(content) // 3, len(content) // 10
    content[start : start + length] = bytes(length)
    path.write_bytes(content)
    frames = read(path)
    assert 35 < len(frames) < 60
    assert [frame.number for frame in frames] == [round(frame.time * RATE) for frame in frames]
    assert f"skipped {60 - len(frames)} frame" in capsys.readouterr().err


def test_a_cut_off_copy_is_named(tmp_path, capsys):
    path = tmp_path / "clip.avi"
    write_video(path, NOISE, "mpeg4")
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    assert f"skipped {60 - len(read(path))} frames" in capsys.readouterr().err


def test_what_is_no_video_is_refused(tmp_path):
    (tmp_path / "notes.mp4").write_text("notes")
    with pytest.raises(UserError, match=r"notes\.mp4"):
        read(tmp_path / "notes.mp4")


def test_opencv_reads_the_copy_of_a_video_with_odd_sides(tmp_path):
    write_video(tmp_path / "clip.avi", [FLAG[:-1, :-1]] * 3, "ffv1")
    capture = cv2.VideoCapture(str(copied(tmp_path / "clip.avi")))
    assert capture.get(cv2.CAP_PROP_FRAME_COUNT) == 3
    assert capture.read()[1].shape == FLAG.shape


def test_a_browser_plays_the_copy(page, tmp_path):
    def turn(stream):
        stream.set_display_rotation(90)

    write_video(tmp_path / "clip.mov", [FLAG] * 6, "mpeg4", sound="pcm_s16le", prepare=turn)
    copied(tmp_path / "clip.mov")
    (tmp_path / "page.html").write_text('<video src="copy.mp4" muted></video>')
    page.goto((tmp_path / "page.html").as_uri())
    page.evaluate("document.querySelector('video').play()")
    page.wait_for_function("document.querySelector('video').ended")
    assert page.evaluate("document.querySelector('video').webkitAudioDecodedByteCount") > 0
    shown = np.asarray(Image.open(io.BytesIO(page.locator("video").screenshot())))
    assert shown.shape[:2] == (96, 64)
    # Chromium's own conversion dims a strong blue by 10. A wrong matrix would be off by over 20.
    np.testing.assert_allclose(colors(shown), np.rot90(QUARTERS), atol=12)
