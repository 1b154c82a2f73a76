import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from dec import DecError
from dec.data.media import sparse_frames
from dec.data.media.sparse_frames import SparseFrames
from dec.data.media.video import read_frames
from dec.inference.candidates import Candidates
from dec.inference.coverage import by_coverage
from dec.inference.inputs import Inputs
from helpers import random_image


def write_video(path, count, options):
    scene = random_image(32, 400)
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", 25, options={"x264-params": options})
        stream.height = stream.width = 32
        for number in range(count):
            rgb = np.ascontiguousarray(scene[:, number : number + 32])
            container.mux(stream.encode(av.VideoFrame.from_ndarray(rgb, "rgb24")))
        container.mux(stream.encode())
    return path


@pytest.mark.parametrize("suffix", [".mp4", ".avi", ".h264"])
def test_sparse_frames_are_those_of_reading_all(tmp_path, suffix):
    path = write_video(tmp_path / f"a{suffix}", 60, "keyint=10:bframes=3:b-adapt=0:open-gop=1")
    every, video = [frame.rgb for frame in read_frames(path)], SparseFrames(path)
    assert len(video) == len(every) == 60
    for numbers in ([0, 9, 10, 11, 29, 48, 59], [19], video.spread(4), video.spread(99)):
        np.testing.assert_equal(dict(video.read(numbers)), {x: every[x] for x in numbers})
    with pytest.raises(DecError, match="has no frame 60"):
        list(video.read([60]))


def test_candidates_are_bounded_and_only_they_are_converted(tmp_path, monkeypatch):
    videos = {
        x: str(write_video(tmp_path / f"{x}.mp4", n, "keyint=10:scenecut=0"))
        for x, n in [("a", 300), ("b", 100)]
    }
    pool = Candidates(Inputs({f"{x:02d}": "" for x in range(40)}, videos), 8)
    frames = ["a/000000", "a/000100", "a/000200", "b/000000"]
    assert pool.names == ["00", "10", "20", "30", *frames]
    monkeypatch.setattr(sparse_frames, "read_frames", None)
    assert [frame.name for frame in pool.read(frames)] == frames


def test_coverage_prefers_what_is_not_held_yet_and_puts_near_copies_last():
    street, again, park, field = (
        [5, 5, 5, 5, 0, 0],
        [5, 5, 5, 4, 1, 0],
        [0, 0, 0, 0, 10, 10],
        [20, 0, 0, 0, 0, 0],
    )
    counts = np.array([street, field, park, again])
    labels = np.array([[20, 0]] * 4)
    assert list(by_coverage(counts, labels)) == [3, 2, 1, 0]
    assert list(by_coverage(counts, labels, known=1)) == [2, 1, 3]
    labels[1] = 18, 2  # the only image with a rare class
    assert next(by_coverage(counts, labels)) == 1


@given(arrays(int, (6, 4), elements=st.integers(1, 50)), st.integers(0, 6))
def test_coverage_gives_each_other_image_once(counts, known):
    assert sorted(by_coverage(counts, counts[:, :2], known)) == list(range(known, 6))
