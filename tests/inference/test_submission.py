import io
import zipfile

import numpy as np
import pytest
from PIL import Image

from dec import Predictor
from dec.data import get_datasets
from helpers import random_image, run_dec, save

LABEL_IDS = np.array([7, 8, 11, 12, 13, 17, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 31, 32, 33])
# Where a test image lies, and the name of its mask in the archive.
LAYOUTS = {
    "cityscapes": (
        "cityscapes/leftImg8bit/test/bonn/bonn_00000{}_000019_leftImg8bit.png",
        "bonn_00000{}_000019_leftImg8bit.png",
    ),
    "bdd100k": ("bdd100k/images/10k/test/ac9be3fe-0000000{}.jpg", "ac9be3fe-0000000{}.png"),
    "acdc": (
        "acdc/rgb_anon/fog/test/GOPR0475/GOPR0475_frame_00000{}_rgb_anon.png",
        "labelTrainIds/GOPR0475_frame_00000{}_rgb_anon.png",
    ),
}


@pytest.fixture(autouse=True)
def _downloads(tmp_path, monkeypatch):
    monkeypatch.setenv("DETECTRON2_DATASETS", str(tmp_path))
    for server, (image, _) in LAYOUTS.items():
        monkeypatch.setattr(get_datasets(f"{server}_test")[0], "expected", 2)
        for number in range(2):
            save(tmp_path / image.format(number), random_image(seed=number))


@pytest.mark.parametrize("server", LAYOUTS)
def test_the_archive_has_the_servers_names_and_values(server, finished_run, tmp_path):
    (image, member), first, second = LAYOUTS[server], tmp_path / "a.zip", tmp_path / "b.zip"
    assert run_dec("submit", server, "--model", finished_run, "--output", first) == 0
    in_float32 = "--no-mixed", "--output", tmp_path / "masks"
    assert run_dec("predict", finished_run, f"{server}_test", *in_float32) == 0
    assert run_dec("submit", server, "--predictions", tmp_path / "masks", "--output", second) == 0
    mask = Predictor.load(finished_run, mixed=False)(
        np.array(Image.open(tmp_path / image.format(1)))
    )
    for path in (first, second):
        with zipfile.ZipFile(path) as archive:
            assert archive.namelist() == [member.format(0), member.format(1)]
            found = np.array(Image.open(archive.open(member.format(1))))
        assert np.array_equal(found, LABEL_IDS[mask] if server == "cityscapes" else mask)
        assert run_dec("submit", server, "--check", path) == 0


def png(shape=(12, 16), value=7):
    file = io.BytesIO()
    Image.fromarray(np.full(shape, value, np.uint8)).save(file, "PNG")
    return file.getvalue()


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({}, "bonn_000001_000019*.png: 0 files"),
        ({"_a": png(), "_b": png()}, "2 files"),
        ({"": png(value=0)}, "holds 0, which is no scored class"),  # train ids
        ({"": png((6, 8))}, "it is 8x6, but its image 16x12"),
        ({"": png((12, 16, 3))}, "it is RGB"),
        ({"": png()[:50]}, "damaged"),
    ],
)
def test_validation_names_each_fault(files, message, tmp_path, capsys):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("results/bonn_000000_000019_mine.png", png())
        for ending, content in files.items():
            archive.writestr(f"bonn_000001_000019{ending}.png", content)
    assert run_dec("submit", "cityscapes", "--check", tmp_path / "a.zip") == 1
    errors = capsys.readouterr().err
    assert "1 problem(s)" in errors
    assert message in errors


def test_a_partial_download_needs_the_flag(finished_run, tmp_path, capsys):
    (tmp_path / LAYOUTS["acdc"][0].format(0)).unlink()
    command = ["submit", "acdc", "--model", finished_run, "--output", tmp_path / "a.zip"]
    assert run_dec(*command) == 1
    assert "1 of the 2 images" in capsys.readouterr().err
    assert run_dec(*command, "--partial") == 0


def test_another_file_is_neither_replaced_nor_valid(finished_run, tmp_path, capsys):
    (path := tmp_path / "a.zip").write_text("mine")
    assert run_dec("submit", "acdc", "--model", finished_run, "--output", path) == 1
    assert run_dec("submit", "acdc", "--check", path) == 1
    assert "is not a zip archive" in capsys.readouterr().err
    assert path.read_text() == "mine"
