"""Bad input names its file and its cause, and the advice works when it is followed."""

import json
import shutil
import zipfile

import numpy as np
import pytest
from data import tools
from data.tools import photo, read_all, truth, write

from dec.classes import CITYSCAPES, Classes
from dec.errors import DecError
from helpers import run_dec, save, write_dataset


@pytest.fixture
def check(tmp_path, capsys):
    def run(folder):
        status = run_dec("check", folder, "--json", "--output", tmp_path / "sheets")
        [report] = json.loads(capsys.readouterr().out)
        assert status == bool(report["problems"])
        return report

    return run


def edit(path, change):
    """Delete the file, replace a piece of its text, or write another."""
    if change is None:
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    elif isinstance(change, tuple):
        assert change[0] in path.read_text()
        path.write_text(path.read_text().replace(*change))
    else:
        write(path, change)


TABLE = "run0/semantic_segmentation_labels_0007.json"
COCO = "annotations/instances_val.json"


@pytest.mark.parametrize(
    ("make", "file", "change", "message"),
    [
        (tools.replicator, TABLE, None, "semantic_segmentation_0007.png lacks its table"),
        (tools.replicator, TABLE, "{", "labels_0007.json is damaged"),
        (tools.replicator, TABLE, "[1]", "labels_0007.json is not a Replicator table"),
        (tools.replicator, TABLE, ("9, 99", "8, 99"), "0007.png holds the value 9,99,9,255"),
        (tools.replicator, "run0/semantic_segmentation_0007.png", None, "rgb_0007.png: no label"),
        (tools.unity_solo, "solo/sequence.0/step0.frame_data.json", "{}", "it lacks 'captures'"),
        (tools.unity_legacy, "Dataset1f/annotation_definitions.json", None, "ons.json cannot be"),
        (tools.airsim, "airsim_rec.txt", "x", "airsim_rec.txt lacks the column ImageFile"),
        (tools.hdf5, "1.hdf5", "x", "1.hdf5 cannot be read"),
        (tools.voc, "labelmap.txt", ("200,30,30", "red"), "labelmap.txt, line 3"),
        (tools.voc, "labelmap.txt", ("200,30,30", "0,0,0"), "both 'background' and 'weed'"),
        (tools.voc, "labelmap.txt", None, "there is no labelmap.txt"),
        (tools.roboflow, "valid/_classes.csv", None, "valid/_classes.csv is missing"),
        (tools.roboflow, "valid/_classes.csv", ("1,", "one,"), "_classes.csv, line 3"),
        (tools.roboflow, "valid/_classes.csv", ("crop", "x" * 10**6), "csv is not a table"),
        (tools.labelme, "json/0.json", ("rectangle", "cuboid"), "of the type 'cuboid'"),
        (tools.labelme, "photos/0.png", None, "0.json: its image"),
        (tools.coco, COCO, ('"categories"', '"kinds"'), "val.json is not a COCO file"),
        (tools.coco, COCO, ('"counts": [', '"counts": [5, '), "do not add up"),
        (tools.coco, COCO, ('"height": 12', '"height": 99999999'), "limit of 128 megapixels"),
        (tools.coco, COCO, ("a.png", "b.png"), "(b.png): the image is missing"),
        (tools.coco, COCO, ('"segmentation"', '"bbox"'), "only boxes"),
        (tools.yolo, "val/labels/a.txt", "7 0 0 1 0 1 1", "line 1, is not a YOLO polygon"),
        (tools.yolo, "val/labels/a.txt", "0 0 0 16 0 16 12", "as shares of the width"),
        (tools.yolo, "data.yaml", None, "no data.yaml"),
        (tools.supervisely, "meta.json", None, "meta.json is missing"),
        (tools.supervisely, "meta.json", ("weed", "tare"), "0.png.json has the class 'weed'"),
        (tools.coco, "dataset.yaml", "classes: {wed: crop}", "Did you mean 'weed'"),
    ],
)
def test_a_fault_is_named(tmp_path, check, make, file, change, message):
    make(folder := tmp_path / "data")
    edit(folder / file, change)
    assert message in check(folder)["problems"][0]


def without_a_label(folder):
    tools.replicator(folder)
    (folder / "run1/semantic_segmentation_0007.png").unlink()


def two_label_folders(folder):
    tools.folders(folder, "img/{n}.png", "ann/{n}.png")
    save(folder / "masks/0.png", photo(0))


def two_endings(folder):
    tools.folders(folder, "img/{n}.png", "gt/{n}_ids.png")
    for n in (0, 1):
        save(folder / f"gt/{n}_shown.png", photo(0))


def images_elsewhere(folder):
    tools.voc(folder)
    (folder / "JPEGImages").rename(folder.parent / "photos")


def coco_images_elsewhere(folder):
    tools.coco(folder)
    (folder / "images").rename(folder.parent / "photos")


def two_coco_files(folder):
    tools.coco(folder)
    shutil.copy(
        folder / "annotations/instances_train.json", folder / "annotations/instances_train2.json"
    )
    (folder / COCO).unlink()
    shutil.rmtree(folder / "images/val")


def masks_beside_boxes(folder):
    tools.coco(folder)
    for n, split in enumerate(["train", "val"]):
        edit(folder / f"annotations/instances_{split}.json", ('"segmentation"', '"bbox"'))
        save(folder / f"masks/{split}/a.png", truth(n))


def labels_deeper(folder):
    tools.folders(folder, "images/{n}.png", "annotations/trimaps/{n}.png")
    edit(folder / "dataset.yaml", ("values", "images: images\nvalues"))


def from_one(folder):
    write_dataset(folder, {"a": truth(0) + 1})


@pytest.mark.parametrize(
    ("make", "names", "advice"),
    [
        (without_a_label, tools.NAMES, "partial: true"),
        (two_label_folders, tools.NAMES, "labels: ann"),
        (two_endings, tools.NAMES, "label_suffix: _ids"),
        (images_elsewhere, tools.NAMES, "images: ../photos"),
        (coco_images_elsewhere, tools.NAMES, "images: ../photos"),
        (two_coco_files, tools.NAMES, "labels: annotations/instances_train2.json"),
        (masks_beside_boxes, tools.NAMES, "labels: masks"),
        (labels_deeper, tools.NAMES, "labels: annotations/trimaps"),
        (from_one, tools.NAMES, "first_id: 1"),
        (tools.roboflow, ["background", "weed", "stone"], 'classes: {"crop": ignore}'),
    ],
)
@pytest.mark.parametrize("zipped", [False, True])
def test_the_advice_works(tmp_path, make, names, advice, zipped):
    make(folder := tmp_path / "data")
    description = folder / "dataset.yaml"
    kept = description.read_text() if description.exists() else ""
    if zipped:
        folder = shutil.make_archive(folder, "zip", folder)
        description = tmp_path / "data.dataset.yaml"
    with pytest.raises(DecError) as error:
        read_all(folder, Classes.named(names))
    assert f"'{advice}'" in str(error.value)
    assert f" {description.name}" in str(error.value)
    write(description, f"{kept}\n{advice}")
    label = next(iter(read_all(folder, Classes.named(names)).values()))
    assert np.array_equal(label == 1, truth(0) == 1)


@pytest.mark.parametrize("make", [tools.roboflow, tools.replicator, tools.coco])
def test_a_description_may_not_contradict_the_tool(tmp_path, make):
    make(tmp_path)
    write(tmp_path / "dataset.yaml", "values: {1: weed, '9,99,9': weed}")
    with pytest.raises(DecError, match=r"dataset\.yaml contradicts .* Remove 'values'"):
        read_all(tmp_path)


def test_one_class_without_a_background_is_refused(tmp_path):
    tools.yolo(tmp_path, names="[crack, crack]")
    with pytest.raises(DecError, match=r"classes: \{background: road\}"):
        read_all(tmp_path, classes := Classes.named(["road", "crack"]))
    write(tmp_path / "dataset.yaml", "classes: {background: road}")
    assert np.array_equal(read_all(tmp_path, classes)["train/a"], truth(0) > 0)


@pytest.mark.parametrize("names", [("shot", "answer"), ("images", "labels")])
def test_the_printed_description_reads_an_unknown_folder(tmp_path, check, names):
    for n in (0, 1):
        save(tmp_path / f"data/{names[0]}/{n}.png", photo(n))
        save(tmp_path / f"data/{names[1]}/{n}.png", tools.COLORS[truth(n)])
    write(tmp_path / "data/dataset.yaml", check(tmp_path / "data")["problems"][-1])
    shares = 100 * np.bincount(np.ravel([truth(0), truth(1)])) / (2 * 12 * 16)
    assert check(tmp_path / "data") == {
        "name": "data",
        "layout": "folders",
        "images": 2,
        "pairs": 2,
        "percent_of_pixels": {f"class{i}": round(shares[x], 2) for i, x in enumerate([0, 2, 1])},
        "problems": [],
    }


def test_our_own_pre_annotations_are_no_labels(tmp_path, check, finished_run, scenes):
    out, kinds = tmp_path / "out", ["--write", "coco,cvat"]
    assert run_dec("predict", finished_run, scenes / "val", "--output", out, *kinds) == 0
    for dataset, description in [
        (out, "out/dataset.yaml"),
        (out / "cvat.zip", "out/cvat.dataset.yaml"),
    ]:
        write(tmp_path / description, f"images: {scenes}/val/images")
        with pytest.raises(DecError, match="prediction that nobody has changed"):
            read_all(dataset, CITYSCAPES)
        write(tmp_path / description, f"images: {scenes}/val/images\npredictions: checked")
    coco, cvat = check(out), check(out / "cvat.zip")
    assert (coco["layout"], cvat["layout"], coco["pairs"]) == ("coco", "cvat", 3)
    assert coco["percent_of_pixels"] == cvat["percent_of_pixels"]


def test_flat_images_are_reported_and_stop_a_run_if_most_are(tmp_path, check):
    folder = write_dataset(tmp_path / "data", dict.fromkeys("abc", truth(0)))
    save(folder / "images/a.png", np.full((12, 16, 3), (9, 0, 0), np.uint8))
    assert check(folder)["problems"] == [f"{folder}/images/a.png is one flat colour."]
    assert len(read_all(folder)) == 3
    shutil.copy(folder / "images/a.png", folder / "images/b.png")
    with pytest.raises(DecError, match="2 of the 3 images of data are blank"):
        read_all(folder)


@pytest.mark.parametrize("name", ["../a.png", "/a.png", "x\\..\\..\\a.png", "C:\\a.png", "large"])
def test_an_unsafe_zip_file_is_not_unpacked(tmp_path, monkeypatch, check, name):
    monkeypatch.setenv("DEC_CACHE", str(tmp_path / "cache"))
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr(name, "x")
        archive.infolist()[0].file_size += 10**9 * (name == "large")
    cause = "a.zip is too large" if name == "large" else "outside the archive"
    assert cause in check(tmp_path / "a.zip")["problems"][0]
    assert list(tmp_path.iterdir()) == [tmp_path / "a.zip"]


def test_a_zip_file_with_a_name_for_both_a_file_and_a_folder(tmp_path, check):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("b", "x")
        archive.writestr("b/c.png", "x")
    assert "a.zip holds b as both" in check(tmp_path / "a.zip")["problems"][0]


def test_a_zip_file_is_read_again_when_it_changes(tmp_path):
    for n in (0, 1):
        write_dataset(tmp_path / "data", {"a": truth(n)})
        archive = shutil.make_archive(tmp_path / "data", "zip", tmp_path / "data")
        assert np.array_equal(read_all(archive)["a"], truth(n))
    write(tmp_path / "data.zip", "cut off")
    with pytest.raises(DecError, match=r"data\.zip is damaged"):
        read_all(archive)
