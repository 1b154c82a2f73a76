import csv
import json
import shutil

import numpy as np
import pytest
from PIL import Image

from helpers import run_dec, save, write_dataset

CATEGORIES = ["background-traffic", "vehicle-human"]


def images_in(folder):
    return {path.name: np.array(Image.open(path)).tolist() for path in folder.glob("*.png")}


@pytest.fixture(scope="module")
def predicted(finished_run, scenes, tmp_path_factory):
    output = tmp_path_factory.mktemp("predicted")
    options = ["--write", "indices,categories", "--output", output]
    assert run_dec("predict", finished_run, scenes / "val", *options) == 0
    return output


@pytest.fixture
def masks(predicted, tmp_path):
    return shutil.copytree(predicted / "categories", tmp_path / "masks")


def test_fusing_a_models_own_masks_gives_its_prediction(finished_run, predicted, masks, tmp_path):
    unnamed = [shutil.copytree(masks / x, tmp_path / str(i)) for i, x in enumerate(CATEGORIES)]
    for model, folders in [
        (finished_run, [masks]),
        (finished_run / "ensemble", [masks / name for name in reversed(CATEGORIES)]),
        (finished_run / "ensemble", unnamed),
    ]:
        assert run_dec("fuse", model, *folders, "--output", tmp_path / "out") == 0
        assert images_in(tmp_path / "out") == images_in(predicted)


def test_faulty_masks_are_named_and_do_not_stop_the_rest(finished_run, masks, tmp_path, capsys):
    for name in CATEGORIES:
        save(masks / name / "void.png", np.full((4, 4), 255, np.uint8))
    (masks / "background-traffic/0000.png").unlink()
    save(masks / "vehicle-human/0001.png", np.full((48, 96), 9, np.uint8))
    save(masks / "vehicle-human/0002.png", np.zeros((4, 4), np.uint8))
    assert run_dec("fuse", finished_run, masks, "--output", tmp_path / "out") == 1
    errors = capsys.readouterr().err
    assert "background-traffic/0000.png is missing" in errors
    assert "0001.png holds the value 9, which the category 'vehicle-human' does not" in errors
    assert "differ in size" in errors
    assert list(images_in(tmp_path / "out")) == ["void.png"]


def test_what_fusing_refuses(finished_run, predicted, masks, tmp_path, capsys):
    for model, folders, output, message in [
        ("undivided", [masks], tmp_path, "holds no trained fuser"),
        ("dec", [masks] * 3, tmp_path, "reads 2 categories"),
        ("dec", [tmp_path], tmp_path, "no masks of the category 'background-traffic'"),
        ("dec", [masks], masks / "vehicle-human", "lies within the masks"),
        ("dec", [masks], predicted, "would be replaced"),
    ]:
        assert run_dec("fuse", finished_run / model, *folders, "--output", output) == 1
        assert message in capsys.readouterr().err


def test_dividing_labels_by_the_papers_division(tmp_path):
    source = write_dataset(
        tmp_path / "a", {"x/y": [[7, 26, 28, 24, 0]]}, "encoding: cityscapes-ids"
    )
    assert [run_dec("divide", source, "--output", tmp_path / "out") for _ in range(2)] == [0, 0]
    legend = json.loads((tmp_path / "out/categories.json").read_text())["categories"]
    assert list(legend) == ["background", "vehicle", "human", "traffic"]
    for name, category in legend.items():
        [[*values, void]] = images_in(tmp_path / "out" / name / "x")["y.png"]
        truth = ["road", "car", "bus", "person"]
        expected = [x if x in category["names"] else "other category" for x in truth]
        assert ([category["names"][value] for value in values], void) == (expected, 255)


def test_divided_labels_are_what_the_models_fuser_reads(finished_run, scenes, tmp_path):
    for stage in ("dec", "table"):
        options = ["--model", finished_run / stage, "--output", tmp_path / "labels"]
        assert run_dec("divide", scenes / "val", *options) == 0
        options = ["--write", "ranking", "--output", tmp_path]
        assert run_dec("fuse", finished_run / stage, tmp_path / "labels", *options) == 0
        rows = csv.DictReader((tmp_path / "ranking.csv").read_text("utf-8-sig").splitlines())
        assert [float(row["conflict"]) for row in rows] == [0, 0, 0]  # the truth has no conflict
    undivided = ["--model", finished_run / "undivided", "--output", tmp_path]
    assert run_dec("divide", scenes / "val", *undivided) == 1
