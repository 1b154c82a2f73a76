"""Users' own folders and videos: listing, surveying and `dec check`."""

import shutil
import unicodedata

import cv2
import numpy as np
import pytest
from detectron2.data import DatasetCatalog, MetadataCatalog

from dec.classes import CITYSCAPES
from dec.data import get_datasets, inspection, read_label, read_picture
from dec.data.catalog import get_all_datasets
from dec.data.survey import survey
from dec.errors import DecError
from helpers import random_image, run_dec, save, write_dataset

LABEL = [[0, 0, 1], [13, 255, 1]]


def surveyed(folder, classes=CITYSCAPES):
    return survey(get_datasets(folder)[0], classes)


def write_video(path, frames):
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"mp4v"), 10, (64, 48))
    for number in range(frames):
        writer.write(np.full((48, 64, 3), (0, 0, 10 * number), np.uint8))
    writer.release()
    return path


def test_a_folder_joins_detectron2s_catalogs(tmp_path):
    folder = write_dataset(tmp_path / "my set", {"a/x": LABEL, "b/x": np.flipud(LABEL)})
    get_datasets(folder)
    records = DatasetCatalog.get(str(folder))
    assert [record["image_id"] for record in records] == ["a/x", "b/x"]
    assert read_label(records[1]).tolist() == LABEL[::-1]


def test_pairs_go_by_name_and_the_rest_is_listed(tmp_path):
    folder = write_dataset(tmp_path, dict.fromkeys(["a", "b", "c", "é"], LABEL))
    (folder / "labels/a.png").unlink()
    (folder / "images/b.png").unlink()
    (folder / "labels/é.png").rename(folder / unicodedata.normalize("NFD", "labels/é.png"))
    found = surveyed(folder)
    assert [record["image_id"] for record in found.records] == ["c", "é"]
    assert [line.removeprefix(str(folder)) for line in found.left_out] == [
        "/images/a.png: no label has its name",
        "/labels/b.png: no image has its name",
    ]


def test_a_bare_folder_is_a_target_without_its_labels(tmp_path):
    for name in ("a.jpg", "day/a.jpg", "labels/a.png"):
        save(tmp_path / name, random_image())
    assert list(get_datasets(tmp_path)[0].images()) == ["a", "day/a"]


@pytest.mark.parametrize("inside_folder", [False, True])
def test_a_video_is_a_target_with_a_frame_stride(tmp_path, inside_folder):
    video = write_video(tmp_path / "my clip.MP4", 11)
    frames = get_datasets(tmp_path if inside_folder else video, frame_stride=5)[0].images()
    assert list(frames) == ["my clip/000000", "my clip/000005", "my clip/000010"]
    reds = [read_picture(path)[..., 0].mean() for path in frames.values()]
    assert reds == pytest.approx([0, 50, 100], abs=5)
    assert list(tmp_path.iterdir()) == [video]


def test_a_damaged_video(tmp_path):
    (tmp_path / "a.mp4").write_bytes(b"not a video")
    with pytest.raises(DecError, match=r"a\.mp4 is damaged"):
        get_datasets(tmp_path / "a.mp4")[0].images()


def test_a_dataset_registered_by_other_code(tmp_path):
    folder = write_dataset(tmp_path, {"a": [[0, 1, 9]]})
    files = {"file_name": folder / "images/a.png", "sem_seg_file_name": folder / "labels/a.png"}
    DatasetCatalog.register("theirs", lambda: [files])
    MetadataCatalog.get("theirs").set(stuff_classes=["sky", "car"], ignore_label=9)
    assert read_label(surveyed("theirs").records[0]).tolist() == [[10, 13, 255]]


def test_folders_of_one_name_are_told_apart(tmp_path):
    folders = [write_dataset(tmp_path / name / "val", {"a": LABEL}) for name in ("day", "night")]
    assert [d.name for d in get_all_datasets(list(map(str, folders)))] == ["day/val", "night/val"]


def test_statistics_are_cached_and_refreshed_file_by_file(tmp_path, monkeypatch):
    folder = write_dataset(tmp_path, {"a": LABEL, "b": LABEL})
    first = surveyed(folder)
    assert first.class_pixels[:, [0, 1, 13]].tolist() == [[2, 2, 1]] * 2
    read = []
    monkeypatch.setattr(inspection, "read_pixels", lambda p: read.append(p) or read_picture(p))
    assert (surveyed(folder).fingerprint, read) == (first.fingerprint, [])
    save(folder / "labels/b.png", np.full((2, 3), 13, np.uint8))
    changed = surveyed(folder)
    assert read == [str(folder / "images/b.png")]
    assert changed.class_pixels[:, 13].tolist() == [1, 6]
    assert changed.fingerprint != first.fingerprint


def test_the_fingerprint_follows_meaning_but_not_place(tmp_path):
    folder = write_dataset(tmp_path / "a", {"x": [[0, 1]]}, "values: {0: road, 1: car}")
    copy = shutil.copytree(folder, tmp_path / "elsewhere/b")
    assert surveyed(copy).fingerprint == surveyed(folder).fingerprint
    (copy / "dataset.yaml").write_text("values: {0: car, 1: road}")
    assert surveyed(copy).fingerprint != surveyed(folder).fingerprint


@pytest.mark.parametrize(("value", "message"), [(255, "all void"), ([0, 255], "only 0 and 255")])
def test_labels_that_would_teach_nothing(tmp_path, value, message):
    with pytest.raises(DecError, match=message):
        surveyed(write_dataset(tmp_path, {"a": np.full((2, 2), value)})).usable()


def test_check_reports_a_sound_dataset_and_draws_it(tmp_path, capsys):
    folder = write_dataset(tmp_path / "set", {"a": LABEL, "b": LABEL})
    assert run_dec("check", folder, "--output", tmp_path / "out") == 0
    report = " ".join(capsys.readouterr().out.split())
    for part in ["2 usable images", "3 x 2 (2)", "road 33.33% 2", "ignored 16.67%"]:
        assert part in report
    assert read_picture(tmp_path / "out/set-check.png").shape[1] > 800


def test_check_finds_every_problem_and_so_does_run(tmp_path, capsys, recipe):
    names = ["good", "unknown", "jpeg", "size", "cut"]
    folder = write_dataset(tmp_path / "set", dict.fromkeys(names, LABEL) | {"void": [[255]]})
    save(folder / "labels/unknown.png", np.full((2, 3), 77, np.uint8))
    (folder / "labels/jpeg.png").unlink()
    save(folder / "labels/jpeg.jpg", np.zeros((2, 3), np.uint8))
    save(folder / "labels/size.png", np.zeros((4, 6), np.uint8))
    (folder / "images/cut.png").write_bytes((folder / "images/cut.png").read_bytes()[:50])
    causes = ["unknown.png holds the value 77", "jpeg.jpg is a JPEG", "size.png has the size 6 x 4"]
    causes += ["cut.png is truncated", "void.png is all void"]

    assert run_dec("check", folder, "--output", tmp_path / "out") == 1
    report = capsys.readouterr().out
    assert (
        run_dec("run", "--config-file", recipe, "--source", folder, "--output", tmp_path / "r") == 1
    )
    error = capsys.readouterr().err
    assert all(cause in report and cause in error for cause in causes)
    assert not (tmp_path / "r").exists()


def test_check_takes_own_classes_from_the_description(tmp_path, capsys):
    folder = write_dataset(tmp_path / "farm", {"a": [[0, 5]]}, "values: {0: soil, 5: crop}")
    assert run_dec("check", folder, "--output", tmp_path / "out") == 0
    assert "crop 50.00%" in " ".join(capsys.readouterr().out.split())


def test_check_goes_on_after_a_dataset_that_is_not_there(tmp_path, capsys):
    folder = write_dataset(tmp_path / "set", {"a": LABEL})
    assert run_dec("check", "cityscape_val", folder, "--output", tmp_path / "out") == 1
    output = capsys.readouterr()
    assert "Did you mean 'cityscapes_val'" in output.err
    assert "1 usable images" in output.out
