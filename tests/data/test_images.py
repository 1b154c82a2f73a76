import struct
import zlib

import cv2
import numpy as np
import pytest
from PIL import Image, ImageOps

from dec.data import read_picture
from dec.data.media.images import read_header
from dec.data.media.listing import by_name, find_files
from dec.errors import DecError
from helpers import random_image, save


@pytest.mark.parametrize("suffix", [".png", ".PNG", ".tif", ".tiff", ".bmp", ".webp"])
@pytest.mark.parametrize("mode", ["RGB", "RGBA"])
def test_lossless_formats_read_exactly(tmp_path, suffix, mode):
    path = save(
        tmp_path / f"a b é{suffix}", Image.fromarray(random_image()).convert(mode), lossless=True
    )
    assert np.array_equal(read_picture(path), random_image())


@pytest.mark.parametrize(("mode", "suffix"), [("RGB", ".JPG"), ("CMYK", ".jpeg"), ("CMYK", ".tif")])
def test_jpeg_and_cmyk(tmp_path, mode, suffix):
    path = save(tmp_path / f"a{suffix}", Image.new("RGB", (8, 8), (200, 40, 90)).convert(mode))
    assert np.allclose(read_picture(path), (200, 40, 90), atol=3)


@pytest.mark.parametrize("suffix", [".png", ".tif"])
def test_grey_and_16_bit_images_scale_to_bytes(tmp_path, suffix):
    rgb, grey = random_image(), random_image()[..., 0]
    cv2.imwrite(str(tmp_path / f"rgb16{suffix}"), rgb[..., ::-1].astype(np.uint16) * 257)
    assert np.array_equal(read_picture(tmp_path / f"rgb16{suffix}"), rgb)
    for pixels in (grey, grey.astype(np.uint16) * 257):
        path = save(tmp_path / f"grey{suffix}", pixels)
        assert np.array_equal(read_picture(path), np.dstack([grey] * 3))


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".webp", ".tif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_rotation_agrees_with_pillows(tmp_path, suffix, orientation):
    exif = Image.Exif()
    exif[274] = orientation
    path = save(tmp_path / f"a{suffix}", random_image(), exif=exif)
    with Image.open(path) as file:
        expected = np.asarray(ImageOps.exif_transpose(file))
    assert expected.shape[:2] == ((16, 12) if orientation >= 5 else (12, 16))
    assert np.array_equal(read_picture(path), expected)
    assert read_header(path).size == expected.shape[:2]


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".webp", ".bmp"])
@pytest.mark.parametrize("kept", [0, 0.6])
def test_a_truncated_file_is_named(tmp_path, suffix, kept):
    path = save(tmp_path / f"cut{suffix}", random_image(64, 64))
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(DecError, match=rf"cut\{suffix}.*damaged"):
        read_picture(path)


@pytest.mark.parametrize("side", [12_000, 60_000])
def test_a_huge_image_is_refused_by_its_header(tmp_path, side):
    path = save(tmp_path / "huge.png", random_image())
    data = bytearray(path.read_bytes())
    data[16:24] = struct.pack(">II", side, side)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    path.write_bytes(data)
    with pytest.raises(DecError, match="limit of 128 megapixels"):
        read_picture(path)


def test_finding_files_passes_over_litter_and_circular_links(tmp_path):
    names = ["a/x.JPG", "b/x.png", "v1.2.png", ".DS_Store", "a/._x.JPG", "Thumbs.db", "notes.txt"]
    for name in [*names, "__MACOSX/a/x.JPG", ".ipynb_checkpoints/x.png"]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "a/up").symlink_to(tmp_path)
    assert [name for name, _ in find_files(tmp_path)] == ["a/x", "b/x", "v1.2"]


def test_two_files_of_one_name_are_refused():
    with pytest.raises(DecError, match=r"a\.jpg and a\.png"):
        by_name([("a", "a.jpg"), ("a", "a.png")])


@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.tif", "a.webp"])
@pytest.mark.parametrize(("mode", "orientation"), [("RGB", 1), ("RGB", 6), ("L", 1)])
def test_a_window_equals_that_part_of_the_image(tmp_path, name, mode, orientation):
    exif = Image.Exif()
    exif[274] = orientation
    path = save(tmp_path / name, Image.fromarray(random_image(300, 320)).convert(mode), exif=exif)
    window = slice(3, 40), slice(17, 290)
    assert np.array_equal(read_picture(path, window), read_picture(path)[window])
