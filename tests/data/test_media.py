"""Images and videos as cameras and phones write them."""

import shutil
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from dec import DecError
from dec.data import read_picture
from dec.data.media.frame_cache import cached_frames
from dec.data.media.value_range import choose_range, to_bytes
from dec.data.media.video import VideoFrame, read_frames, writing_video
from helpers import random_image, save

SMOOTH = cv2.resize(random_image(2, 3), (64, 48))


def write_video(path, codec="mpeg4", container=None):
    with av.open(path, "w", container) as file:
        stream = file.add_stream(codec, 25, width=64, height=48)
        for number in range(40):
            file.mux(stream.encode(av.VideoFrame.from_ndarray(random_image(48, 64, number))))
        file.mux(stream.encode())
    return path


@pytest.mark.parametrize("suffix", [".HEIC", ".avif", ".jfif", ".ppm", ".tga", ".jp2"])
def test_further_formats(tmp_path, suffix):
    path = save(tmp_path / f"a{suffix}", SMOOTH, quality=95)
    assert np.abs(read_picture(path).astype(int) - SMOOTH).mean() < 3


@pytest.mark.parametrize("suffix", [".png", ".tif", ".ppm"])
@pytest.mark.parametrize("bits", [10, 12, 14, 16])
def test_fewer_bits_than_the_file_has(tmp_path, suffix, bits):
    cv2.imwrite(str(tmp_path / f"a{suffix}"), SMOOTH[..., ::-1].astype(np.uint16) << (bits - 8))
    assert np.array_equal(read_picture(tmp_path / f"a{suffix}"), SMOOTH)


def test_another_format_with_the_suffix_of_tiff(tmp_path):
    assert np.array_equal(read_picture(save(tmp_path / "a.tif", SMOOTH, format="PNG")), SMOOTH)


def test_a_hot_pixel_does_not_darken_the_image(tmp_path):
    values = SMOOTH[..., 0].astype(np.uint16) << 4
    values[0, 0] = 65535
    assert np.array_equal(
        read_picture(save(tmp_path / "a.png", values))[1:, :, 0], SMOOTH[1:, :, 0]
    )


@given(st.lists(st.integers(0, 65535), min_size=2, max_size=2, unique=True).map(sorted))
def test_a_chosen_range_keeps_the_order_and_some_contrast(extent):
    dark, bright = to_bytes(np.array(extent, np.uint16), choose_range([extent])).tolist()
    assert bright - dark >= 63


def test_a_models_range_holds_for_its_own_camera_alone():
    assert choose_range([(100, 600)], known=(0, 4095)) == (0, 4095)
    for extent, known in [((900, 60000), (0, 4095)), ((100, 4000), (0, 65535))]:
        with pytest.raises(DecError, match=r"MODEL\.VALUE_RANGE"):
            choose_range([extent], known)


@pytest.mark.parametrize("planar", ["contig", "separate"])
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float32])
def test_three_bands_are_an_image(tmp_path, planar, dtype):
    values = (SMOOTH * {np.uint8: 1.0, np.uint16: 257.0, np.float32: 1 / 255}[dtype]).astype(dtype)
    bands = values if planar == "contig" else np.moveaxis(values, -1, 0)
    options = {"photometric": "minisblack", "planarconfig": planar, "compression": "lzw"}
    tifffile.imwrite(tmp_path / "a.tif", bands, **options)
    assert np.array_equal(read_picture(tmp_path / "a.tif"), SMOOTH)


@pytest.mark.parametrize(
    ("shape", "planar", "cause"), [((8, 8, 5), "contig", "5 bands"), ((10, 8, 8), None, "10 pages")]
)
def test_more_bands_or_pages_are_named(tmp_path, shape, planar, cause):
    options = {"photometric": "minisblack", "planarconfig": planar}
    tifffile.imwrite(tmp_path / "a.tif", np.zeros(shape, np.uint8), **options)
    with pytest.raises(DecError, match=rf"a\.tif has {cause}"):
        read_picture(tmp_path / "a.tif")


def test_a_thumbnail_is_no_page_but_an_animation_is_no_image(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.tif") as file:
        file.write(SMOOTH)
        file.write(SMOOTH[::4, ::4], subfiletype=1)
    assert np.array_equal(read_picture(tmp_path / "a.tif"), SMOOTH)
    more = [Image.fromarray(SMOOTH[::-1])]
    with pytest.raises(DecError, match="is an animation"):
        read_picture(save(tmp_path / "a.png", SMOOTH, save_all=True, append_images=more))


@pytest.mark.parametrize("kept", [0, 6, 300])
def test_a_truncated_tiff(tmp_path, kept):
    tifffile.imwrite(tmp_path / "a.tif", SMOOTH.astype(np.uint16))
    (tmp_path / "a.tif").write_bytes((tmp_path / "a.tif").read_bytes()[:kept])
    with pytest.raises(DecError, match=r"a\.tif.*damaged"):
        read_picture(tmp_path / "a.tif")


@pytest.mark.parametrize(
    ("name", "container"), [("a.mp4", None), ("a.mkv", None), ("a.avi", None), ("a.MTS", "mpegts")]
)
def test_a_video_is_read_whole_or_called_truncated_every_time(tmp_path, name, container):
    path = write_video(tmp_path / name, container=container)
    assert list(cached_frames(path, 13)) == [0, 13, 26, 39]
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 4 // 5 + 1])
    for _ in range(2):
        with pytest.raises(DecError, match="truncated"):
            cached_frames(path, 13)


def test_a_renamed_video_is_cached_once(tmp_path):
    frames = cached_frames(write_video(tmp_path / "a.mp4"), 10)
    assert cached_frames(shutil.move(tmp_path / "a.mp4", tmp_path / "b.mp4"), 10) == frames


def test_a_written_video_keeps_each_frames_time(tmp_path):
    starts = [0, 0.04, 0.5, 0.6, 1.9]
    with writing_video(tmp_path / "a.mp4", (47, 64), "dec predict") as add:
        for number, start in enumerate(starts):
            add(VideoFrame(number, SMOOTH[:47], start, 0.1))
    assert [frame.start for frame in read_frames(tmp_path / "a.mp4")] == pytest.approx(starts)
    with av.open(tmp_path / "a.mp4") as file:
        assert Fraction(file.duration, av.time_base) == 2


@pytest.mark.parametrize(
    ("name", "count"), [("trimmed.mp4", 39), ("longer-audio.mkv", 60), ("variable-rate.mkv", 40)]
)
def test_sound_videos_whose_headers_count_otherwise(shared_data, name, count):
    assert len(list(read_frames(shared_data / "exports/videos/data" / name))) == count


def test_a_video_that_lacks_its_last_frames(shared_data):
    with pytest.raises(DecError, match="ends after 56 frames"):
        list(read_frames(shared_data / "exports/videos/data/cut-off.mp4"))


@pytest.mark.parametrize(
    ("file", "expected"),
    [
        ("videos/data/mirrored.mp4", "videos/expected/mirrored-first-frame.png"),
        *(
            (f"control-rotated-video/data/{x}.MOV", "control-rotated-video/expected/0.png")
            for x in (90, 180, 270)
        ),
    ],
)
def test_frames_are_shown_as_a_player_shows_them(shared_data, file, expected):
    first = next(read_frames(shared_data / "exports" / file)).rgb
    assert np.abs(first.astype(int) - read_picture(shared_data / "exports" / expected)).mean() < 5


@pytest.mark.parametrize(
    "file",
    [
        "rgb-12bit/data/0.tif",
        "thermal-16bit/data/0.tiff",
        "multiband-tiff/data/3-bands-16bit.tif",
        "heic-avif-in-folder/data/a.HEIC",
        "heic-avif-in-folder/data/c.avif",
    ],
)
def test_other_tools_images(shared_data, file):
    path = shared_data / "exports" / file
    expected = read_picture(path.parent.parent / "expected/0.png")
    assert np.abs(read_picture(path).astype(int) - expected).mean() < 3
