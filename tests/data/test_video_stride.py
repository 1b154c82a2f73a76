"""A large stride passes over packets, and gives the frames that decoding them all would."""

import av
import numpy as np
import pytest

from dec import DecError
from dec.data.media import video
from dec.data.media.video import read_frames
from helpers import random_image

OPEN_GROUPS = {"x264-params": "keyint=12:open-gop=1:bframes=3:b-adapt=0:scenecut=0"}
REFRESHING = {"x264-params": "keyint=12:intra-refresh=1"}  # its key frames are not whole images
HEVC = {"x265-params": "keyint=12:log-level=none:pools=none", "preset": "ultrafast"}


def write_video(path, codec="libx264", options=OPEN_GROUPS):
    if codec not in av.codecs_available:
        pytest.skip(f"this FFmpeg has no {codec}")
    scene = random_image(64, 64)
    with av.open(path, "w") as file:
        stream = file.add_stream(codec, 25, options, width=64, height=64)
        for number in range(90):
            file.mux(stream.encode(av.VideoFrame.from_ndarray(np.roll(scene, number, axis=1))))
        file.mux(stream.encode())
    return path


def assert_as_from_all(path, stride):
    found, expected = list(read_frames(path, stride)), list(read_frames(path))[::stride]
    for ours, theirs in zip(found, expected, strict=True):
        assert (ours.number, ours.start) == (theirs.number, pytest.approx(theirs.start))
        assert ours.duration == pytest.approx(stride * theirs.duration)
        assert np.array_equal(ours.rgb, theirs.rgb)


@pytest.mark.parametrize(
    ("name", "codec", "options", "skips"),
    [
        ("a.mp4", "libx264", OPEN_GROUPS, True),
        ("a.ts", "libx264", {"g": "12"}, True),
        ("a.mkv", "libx265", HEVC, True),
        ("a.webm", "libvpx-vp9", {"g": "12", "deadline": "realtime"}, True),
        ("a.mp4", "libx264", REFRESHING, False),
        ("a.avi", "libx264", OPEN_GROUPS, False),
        ("a.h264", "libx264", OPEN_GROUPS, False),
    ],
)
def test_the_frames_are_the_same(tmp_path, monkeypatch, name, codec, options, skips):
    path = write_video(tmp_path / name, codec, options)
    for stride in (11, 23, 35):
        assert_as_from_all(path, stride)
    if skips:
        monkeypatch.delattr(video, "_decode_all")
        assert [frame.number for frame in read_frames(path, 35)] == [0, 35, 70]


@pytest.mark.parametrize("name", ["trimmed.mp4", "variable-rate.mkv", "longer-audio.mkv"])
def test_so_are_those_of_edited_videos(shared_data, name):
    assert_as_from_all(shared_data / "exports/videos/data" / name, 9)


def test_a_truncated_video_is_still_reported(tmp_path):
    path = write_video(tmp_path / "a.mkv")
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(DecError, match="ends after"):
        list(read_frames(path, 30))
