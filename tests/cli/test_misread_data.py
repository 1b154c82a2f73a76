"""Ordinary files give the right result, or stop the command with their cause."""

import json
import shutil

import cv2
import numpy as np
import pytest
from PIL import Image, ImageOps
from PIL.PngImagePlugin import PngInfo

from dec import Predictor
from dec.classes import CITYSCAPES
from dec.data import get_datasets, read_label, read_picture
from dec.data.survey import survey
from helpers import random_image, results_of, run_dec, save, write_dataset, write_recipe

LABEL = np.uint8([[0, 0, 1, 1], [13, 13, 13, 1], [0, 10, 10, 10]])
EVERYTHING = "indices,colors,overlays,categories,confidence,coco"


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def dec(capsys):
    """Runs a command, checks its status and returns all that it printed."""

    def call(*arguments, status=0):
        capsys.readouterr()
        found, printed = run_dec(*arguments), capsys.readouterr()
        assert found == status, printed
        return printed.out if "--json" in arguments and not status else printed.out + printed.err

    return call


def undivided(path, scenes, settings=None):
    return write_recipe(path, scenes, {"DEC.DIVISION": ""} | (settings or {}), roles=False)


def test_masks_carry_their_classes(dec, scenes, tmp_path):
    names = ["sky", "car", "road", "building", "vegetation", "sidewalk"]
    dec(
        "run",
        "--config-file",
        undivided(tmp_path / "a.yaml", scenes, {"CLASSES.NAMES": names}),
        "--output",
        "run",
    )
    options = "--no-mixed", "--output", "masks", "--write", "indices,label-ids"
    dec("predict", "run", scenes / "val", *options)
    score = ["score", "--val", scenes / "val", "--json", "--predictions"]
    expected = results_of(tmp_path / "run")["rows"]["undivided"]["val"]
    assert json.loads(dec(*score, "masks"))["IoU"] == expected["IoU"]
    (tmp_path / "b.yaml").write_text(f"CLASSES: {{NAMES: {names[::-1]}}}")
    assert json.loads(dec(*score, "masks", "--config-file", "b.yaml"))["IoU"] == expected["IoU"]
    assert "holds label-ids" in dec(*score, "masks/label-ids", status=1)


def test_masks_of_another_order_that_do_not_say_so(dec, tmp_path):
    write_dataset(tmp_path / "val", {"a": LABEL}, "encoding: cityscapes-train-ids")
    save(tmp_path / "masks/a.png", LABEL + 1)
    assert "another order" in dec("score", "--val", "val", "--predictions", "masks", status=1)


def test_predictions_of_0_and_255(dec, tmp_path):
    truth = np.uint8([[0, 0, 255, 255]])
    write_dataset(tmp_path / "val", {"a": truth}, "values: {0: road, 255: car}")
    save(tmp_path / "masks/a.png", np.uint8([[0, 0, 0, 255]]))
    score = ["score", "--val", "val", "--predictions", "masks", "--config-file", "a.yaml", "--json"]
    (tmp_path / "a.yaml").write_text("CLASSES: {NAMES: [road, car]}")
    assert json.loads(dec(*score))["IoU"] == pytest.approx({"road": 200 / 3, "car": 50})
    (tmp_path / "a.yaml").write_text("CLASSES: {NAMES: [road, car, sky]}")
    assert "only 0 and 255" in dec(*score, status=1)


def test_a_validation_image_in_a_source_under_another_name_and_format(
    dec, recipe, scenes, tmp_path
):
    source = shutil.copytree(scenes / "noon", tmp_path / "source")
    save(source / "images/x.bmp", read_picture(scenes / "val/images/0001.png"))
    shutil.copy(scenes / "val/labels/0001.png", source / "labels/x.png")
    printed = dec("run", "--config-file", recipe, "--source", source, "--output", "run", status=1)
    assert f"0001.png is {source}/images/x.bmp" in printed
    assert not (tmp_path / "run").exists()


def test_most_labels_missing(dec, recipe, tmp_path):
    folder = write_dataset(tmp_path / "set", dict.fromkeys("abcdefghij", LABEL))
    shutil.copytree(folder / "labels", "masks")
    for name in "bcdefghij":
        (folder / f"labels/{name}.png").unlink()
    score = ["score", "--val", "set", "--predictions", "masks"]
    for command in (["check", "set"], score, ["run", "--config-file", recipe, "--val", "set"]):
        assert "9 of the 10 images of set have no partner" in dec(*command, status=1)
    (folder / "dataset.yaml").write_text("partial: true")
    assert json.loads(dec(*score, "--json"))["mIoU"] == 100


def test_twelve_bits_train_and_predict_as_eight_do(dec, scenes, tmp_path):
    deep = shutil.copytree(scenes, tmp_path / "deep")
    for path in deep.glob("*/images/*.png"):
        cv2.imwrite(str(path), cv2.imread(str(path)).astype(np.uint16) << 4)
    for name, data in [("a", scenes), ("b", deep)]:
        dec("run", "--config-file", undivided(tmp_path / f"{name}.yaml", data), "--output", name)
    assert results_of(tmp_path / "a")["rows"] == results_of(tmp_path / "b")["rows"]
    assert Predictor.load("b").value_range == (0, 4095)
    dim = read_picture(scenes / "val/images/0000.png") // 4  # alone, it would pass for 10 bits
    cv2.imwrite("dim.png", dim[..., ::-1].astype(np.uint16) << 4)
    dec("predict", "b", "dim.png", "--output", "masks")
    assert np.array_equal(Image.open("masks/dim.png"), Predictor.load("a")(dim))
    cv2.imwrite("dim.png", dim[..., ::-1].astype(np.uint16))  # now it might be another camera's
    assert "MODEL.VALUE_RANGE" in dec("predict", "b", "dim.png", "--output", "masks", status=1)
    dec("predict", "b", "dim.png", "--output", "masks", "MODEL.VALUE_RANGE", "[0, 4095]")
    assert np.array_equal(Image.open("masks/dim.png"), Predictor.load("a")(dim >> 4))


def test_a_dataset_has_one_range_and_a_wrong_one_is_a_problem(dec, tmp_path):
    for name, values in {"a": [3000, 3100], "b": [3100, 3200]}.items():
        save(tmp_path / f"set/{name}.png", np.uint16([values]))
    assert survey(get_datasets("set")[0], None).value_range == (3000, 3200)
    (tmp_path / "set/dataset.yaml").write_text("range: [0, 65535]")
    assert "would be nearly black" in dec("check", "set", status=1)


@pytest.mark.parametrize(("orientation", "width"), [(2, 4), (3, 4), (4, 4), (6, 3)])
def test_a_label_that_fits_its_photo_both_ways(dec, tmp_path, orientation, width):
    exif, label = Image.Exif(), LABEL[:, :width]
    exif[274] = orientation
    save(tmp_path / "set/images/a.jpg", random_image(3, width), exif=exif)
    save(tmp_path / "set/labels/a.png", label)
    printed = dec("check", "set", status=1)
    assert "labels_drawn_on" in printed
    assert "To start from" not in printed
    turned = ImageOps.exif_transpose(Image.open(save(tmp_path / "x.png", label, exif=exif)))
    for drawn_on, expected in [("stored", turned), ("upright", label)]:
        (tmp_path / "set/dataset.yaml").write_text(f"labels_drawn_on: {drawn_on}")
        [record] = survey(get_datasets("set")[0], CITYSCAPES).usable().records
        assert np.array_equal(read_label(record), expected)


@pytest.mark.parametrize("labels", [{"a": LABEL}, {"a": LABEL, "b": LABEL[1:, :3]}])
def test_colour_labels_with_palettes_of_their_own(dec, tmp_path, labels):
    folder = write_dataset(tmp_path / "set", labels)
    for name, label in labels.items():
        used, indices = np.unique(label, return_inverse=True)
        save(folder / f"labels/{name}.png", np.uint8(indices), np.array(CITYSCAPES.colors)[used])
    assert "list them under 'values'" in dec("check", "set", status=1)
    (folder / "Dataset.YAML").write_text("encoding: cityscapes-colors")
    records = survey(get_datasets("set")[0], CITYSCAPES).usable().records
    assert np.array_equal(read_label(records[0]), LABEL)


@pytest.mark.parametrize(("lossless", "status"), [(True, 0), (False, 1)])
def test_webp_labels(dec, tmp_path, lossless, status):
    save(tmp_path / "set/images/a.png", random_image(3, 4))
    save(
        tmp_path / "set/labels/a.webp",
        np.ones((3, 4), np.uint8),
        lossless=lossless,
        exif=Image.Exif(),
    )
    assert ("lossy WebP" in dec("check", "set", status=status)) != lossless


def test_nothing_beside_images_is_hidden_or_skipped_unmentioned(dec, finished_run, tmp_path):
    for name in ("images/a.jpg", "night/b.heic", "c.ppm", "depth/a.png"):
        save(tmp_path / "in" / name, random_image())
    (tmp_path / "in/d.dng").touch()
    printed = dec("predict", finished_run, "in", "--output", "out", status=1)
    assert "d.dng: .dng files cannot be read" in printed
    assert "in/depth" in printed
    masks = {
        path.relative_to(tmp_path / "out").as_posix() for path in tmp_path.glob("out/**/*.png")
    }
    assert masks == {"a.png", "night/b.png", "c.png"}


@pytest.mark.parametrize("corrected", [1, 6])
def test_our_outputs_are_not_read_back(dec, finished_run, scenes, tmp_path, corrected):
    foot = shutil.copytree(scenes / "target/images", tmp_path / "foot")
    names = list(get_datasets(foot)[0].images())
    dec("predict", finished_run, foot, "--output", "foot/masks 1", "--write", EVERYTHING)
    for name in names[:corrected]:  # in a tool that drops our mark
        save(foot / f"masks 1/{name}.png", LABEL)
    dec("check", foot, "--output", "foot/check")
    shutil.copytree(finished_run, foot / "run")
    assert list(get_datasets(foot)[0].images()) == names


def test_a_prediction_is_no_label_until_it_is_corrected(dec, finished_run, tmp_path):
    save(tmp_path / "set/images/a.png", random_image())
    dec("predict", finished_run, "set", "--output", "set/labels")
    shutil.copytree("set/labels", "masks")
    score = ["score", "--val", "set", "--predictions", "masks"]
    assert "a.png is a model's prediction" in dec(*score, status=1)
    with Image.open("masks/a.png") as mask:
        text, corrected = PngInfo(), np.array(mask)
        for key, value in mask.text.items():
            text.add_text(key, value)
    corrected[0] = (corrected[0] + 1) % 19
    save(tmp_path / "set/labels/a.png", corrected, pnginfo=text)
    assert json.loads(dec(*score, "--json"))["mIoU"] < 100
    assert "has been edited" in dec(
        "predict", finished_run, "set", "--output", "set/labels", status=1
    )


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (
            "a: &a [x, x, x, x, x, x, x, x, x]\n"
            + "".join(
                f"{b}: &{b} [{f'*{a}, ' * 9}]\n"
                for a, b in zip("abcdefgh", "bcdefghi", strict=True)
            ),
            "aliases expand",
        ),
        ("a: " + "[" * 5000, "nested more than"),
        (
            "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(2000)),
            "nested more than",
        ),
        ("values: &a {0: *a}", "inside its own anchor"),
    ],
    ids=["aliases", "nesting", "chain", "cycle"],
)
def test_yaml_without_bounds(dec, tmp_path, text, cause):
    file = write_dataset(tmp_path / "set", {"a": LABEL}, text) / "dataset.yaml"
    for command in (["check", "set"], ["run", "--config-file", file]):
        assert f"{file}, line" in (printed := dec(*command, status=1))
        assert cause in printed
