"""Each layout in each role, on generated folders and on the shared miniatures."""

import json
import re
import shutil
import sys
from functools import partial

import numpy as np
import pytest
from data import tools
from data.tools import CLASSES, photo, read_all, truth, write
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image

from dec.classes import Classes
from dec.data import LAYOUT_REGISTRY, classes_of, get_datasets, read_picture
from dec.data.label_files import look_up
from dec.data.survey import survey
from dec.inference.inputs import Inputs
from helpers import ROOT, run_dec, save


def parallel(image, label):
    return "folders", partial(tools.folders, image=image, label=label)


LAYOUTS = {
    "replicator-runs": ("replicator", tools.replicator),
    "replicator-ids": ("replicator", partial(tools.replicator, colorize=False)),
    "replicator-cameras": ("replicator", partial(tools.replicator, place="C{n}/{folder}/{kind}_0")),
    "replicator-common": (
        "replicator",
        partial(tools.replicator, place="{folder}/C_{n}_{kind}_1_2"),
    ),
    "solo": ("unity-solo", tools.unity_solo),
    "legacy": ("unity-legacy", tools.unity_legacy),
    "airsim": ("airsim", tools.airsim),
    "hdf5": ("blenderproc-hdf5", tools.hdf5),
    "hdf5-stereo": ("blenderproc-hdf5", partial(tools.hdf5, stereo=True)),
    "cvat": ("cvat", tools.voc),
    "labelme-voc": ("labelme-voc", partial(tools.voc, table="class_names.txt")),
    "roboflow": ("roboflow", tools.roboflow),
    "labelme": ("labelme", tools.labelme),
    "labelme-embedded": ("labelme", partial(tools.labelme, embedded=True)),
    "labelme-folders": ("labelme-folders", tools.labelme_folders),
    "coco-cvat": ("coco", tools.coco),
    "coco-roboflow": (
        "coco",
        partial(tools.coco, file="{split}/_annotations.coco.json", images="{split}"),
    ),
    "coco-moved": ("coco", partial(tools.coco, file="{split}.json", prefix="C:\\old\\{split}\\")),
    "yolo-roboflow": ("yolo", tools.yolo),
    "yolo": (
        "yolo",
        partial(
            tools.yolo,
            place="{kind}/{split}",
            entry="/old/images/{split}",
            names="{1: crop, 0: weed}",
        ),
    ),
    "supervisely": ("supervisely", tools.supervisely),
    "mmseg": parallel("img_dir/{split}/x{n}.png", "ann_dir/{split}/x{n}_instance_color_RGB.png"),
    "npy": parallel("images/{n}.png", "labels/{n}.npy"),
    "suffix": parallel("{split}/img/a.png", "{split}/masks/a_mask.png"),
    "prefix": parallel("RGB/rgb_{n}.png", "seg/seg_{n}.png"),
    "split-prefix": parallel("{split}_images/a.png", "{split}_masks/a.png"),
    "split-alone": parallel("x/{split}/a.png", "x/{split}_labels/a_L.png"),
    "split-png": parallel("{split}/rural/images_png/0.png", "{split}/rural/masks_png/0.png"),
    "original": parallel("original_images/{n}.png", "label_images_semantic/{n}.png"),
    "side-by-side": parallel("{n}_sat.png", "{n}_mask.png"),
}
WITH_SPLITS = {"cvat", "roboflow", "mmseg", "suffix"}
WITH_SPLITS |= {name for name in LAYOUTS if name.startswith(("coco", "yolo", "split"))}
OPENED: list[list[str]] = []
sys.addaudithook(lambda event, x: OPENED and event == "open" and OPENED[0].append(str(x[0])))


def files_in(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*")}


@pytest.mark.parametrize("name", LAYOUTS)
def test_a_layout_serves_every_role(tmp_path, monkeypatch, name):
    layout, make = LAYOUTS[name]
    make(folder := tmp_path / "data")
    before, labels = files_in(folder), read_all(folder)
    assert get_datasets(folder)[0].layout_name == layout
    assert np.array_equal(list(labels.values()), [truth(0), truth(1)])

    OPENED.append([])
    inputs = Inputs.find([str(folder)])
    opened = OPENED.pop()
    assert list(inputs.images) == list(labels)
    assert np.array_equal(list(map(inputs.read, labels)), [photo(0), photo(1)])
    own = [x.removeprefix(str(folder)) for x in opened if x.startswith(str(folder))]
    assert not [x for x in own if re.search(r"(?i)seg|mask|label|/ann/", x) and "Sets" not in x]

    for n, split in enumerate(["train", "val"]):
        expected = [list(labels)[n]] if name in WITH_SPLITS else list(labels)
        assert list(read_all(folder, split=split)) == expected
        assert list(get_datasets(folder, split=split)[0].images()) == expected
    assert files_in(folder) == before

    fingerprint = survey(get_datasets(folder)[0], CLASSES).fingerprint
    monkeypatch.setenv("DEC_CACHE", str(tmp_path / "another cache"))
    archive = shutil.make_archive(tmp_path / "download", "zip", tmp_path, "data")
    assert survey(get_datasets(archive)[0], CLASSES).fingerprint == fingerprint
    assert list(Inputs.find([archive]).images) == list(labels)


def make_files(folder, files):
    for file in files.split():
        if file.endswith((".png", ".jpg")):
            save(folder / file, photo(0))
        else:
            write(folder / file, "a photo of a big red dog")


@pytest.mark.parametrize(
    ("images", "others"),
    [
        ("a.jpg test/b.jpg color/c.jpg", "a.txt a.json classes.txt x/captures_1.json"),
        ("cars/photos/a.jpg cars/GT/b.jpg cars/c.jpg", ""),
        ("trip/color/a.jpg trip/labels/b.jpg", ""),
        ("a.jpg", "labels/wine.jpg"),
        ("a.jpg", "labels/a.txt"),
        ("a.jpg a_mask.jpg b.jpg c.jpg", ""),
        ("normal/1.jpg cracked/1.jpg", ""),
        ("rgb/1.png", "depth/1.png"),
        ("run/rgb/1.png", "run/instance/1.png"),
        ("JPEGImages/1.jpg", "Visualization/1.jpg"),
        ("images/img_5_1584.png", "airsim_rec.txt"),
    ],
)
def test_photos_are_not_mistaken_for_a_layout(tmp_path, images, others):
    make_files(tmp_path, f"{images} {others}")
    [dataset] = get_datasets(tmp_path)
    assert dataset.layout_name == "images"
    assert set(dataset.images().values()) == {str(tmp_path / x) for x in images.split()}
    assert len(Inputs.find([str(tmp_path)]).images) == len(images.split())


def test_airsims_colours_are_cached_as_ids_and_follow_the_description(tmp_path):
    tools.airsim(tmp_path)
    [record, _] = survey(get_datasets(tmp_path)[0], CLASSES).records
    with Image.open(record["sem_seg_file_name"]) as file:
        assert file.mode == "L"
    values = "values: {'0,0,0': ignore, '200,30,30': crop, '30,200,30': weed}"
    write(tmp_path / "dataset.yaml", values)
    assert np.array_equal(read_all(tmp_path)[record["image_id"]], np.uint8([255, 2, 1])[truth(0)])


def test_a_sorted_airsim_recording_keeps_its_fingerprint(tmp_path):
    tools.folders(tmp_path, "images/img_0_0_{n}.png", "labels/img_0_0_{n}.png")
    fingerprint = survey(get_datasets(tmp_path)[0], CLASSES).fingerprint
    write(tmp_path / "airsim_rec.txt", "ImageFile\nimg_0_0_0.png;img_0_5_0.png")
    assert survey(get_datasets(tmp_path)[0], CLASSES).usable().fingerprint == fingerprint


def test_a_split_list_may_lack_the_images_ending(tmp_path):
    tools.folders(tmp_path, "imgs/{n}_img.png", "gts/{n}_gt.png")
    write(tmp_path / "splits/train.txt", "0")
    write(tmp_path / "splits/val.txt", "1")
    assert list(read_all(tmp_path, split="val")) == ["1_img"]


def test_unity_without_semantic_segmentation_is_unlabelled(tmp_path):
    tools.unity_solo(tmp_path)
    write(tmp_path / "solo/sequence.0/step0.frame_data.json", {"captures": []})
    [dataset] = get_datasets(tmp_path)
    assert (dataset.is_labelled, list(dataset.images())) == (False, ["solo/sequence.1/step0.cam"])


def test_a_drawn_label_follows_its_source(tmp_path):
    tools.yolo(tmp_path)
    read_all(tmp_path)
    write(tmp_path / "val/labels/a.txt", "1 0 0 1 0 1 0.5 0 0.5\n0 0.5 0.75 1 0.5")
    save(tmp_path / "val/images/empty.png", photo(3))
    labels = read_all(tmp_path)
    assert labels["val/a"][:, 3].tolist() == [2] * 6 + [255] * 6  # a box hides what is in it
    assert not labels["val/empty"].any()


def test_a_table_that_a_spreadsheet_saved_and_splits_whose_tables_differ(tmp_path):
    tools.roboflow(tmp_path)
    text = "\ufeffClass;Notes;Pixel Value\r\nbackground;;0\r\nweed;wet, tall;1\r\ncrop;;2\r\n;;\r\n"
    write(tmp_path / "valid/_classes.csv", text)
    save(tmp_path / "valid/a_png.rf.0f_mask.png", truth(1))
    assert np.array_equal(list(read_all(tmp_path).values()), [truth(0), truth(1)])


def test_labelmes_round_shapes(tmp_path):
    save(tmp_path / "a.png", np.tile(photo(0), (5, 5, 1)))
    save(tmp_path / "skipped.png", photo(0))
    shapes = [
        {"label": "weed", "shape_type": "circle", "points": [[20, 20], [29, 32]]},
        {"label": "crop", "shape_type": "line", "points": [[60, 0], [60, 59]]},
        {"label": "__ignore__", "shape_type": "point", "points": [[20, 50]]},
    ]
    write(tmp_path / "a.json", {"shapes": shapes, "imagePath": "renamed since.png"})
    [label] = read_all(tmp_path).values()
    distance = np.hypot(*(np.indices(label.shape) - 20))
    assert (label[distance < 14.5] == 1).all()
    assert (label[distance > 16] != 1).all()
    assert (np.count_nonzero(label[30] == 2), label[50, 24], label[50, 27]) == (10, 255, 0)


def test_superviselys_holes_and_unlabelled_datasets(tmp_path):
    tools.supervisely(tmp_path)
    points = {"exterior": tools.corners(0, 0, 15, 11), "interior": [tools.corners(2, 2, 4, 5)]}
    ring = {"classTitle": "crop", "geometryType": "polygon", "points": points}
    size = {"height": 12, "width": 16}
    write(tmp_path / "ds/ann/0.png.json", {"size": size, "objects": [ring]})
    save(tmp_path / "real/img/0.png", photo(5))
    write(tmp_path / "real/ann/0.png.json", {"size": size, "objects": []})
    labels = read_all(tmp_path)
    assert list(labels) == ["ds/0", "ds/1"]
    assert np.count_nonzero(labels["ds/0"] == 0) == 3 * 4
    assert list(read_all(tmp_path / "ds")) == ["0", "1"]


def test_pascal_voc_has_few_masks_and_no_table(tmp_path):
    root = tmp_path / "VOCdevkit/VOC2012"
    for n in range(9):
        save(root / f"JPEGImages/{n}.jpg", photo(n))
    for n, split in enumerate(["train", "val"]):
        save(
            root / f"SegmentationClass/{n}.png", np.uint8([0, 15, 255])[truth(n)], palette=photo(0)
        )
        write(root / f"ImageSets/Segmentation/{split}.txt", f"{n}\n")
    write(root / "ImageSets/Segmentation/trainval.txt", "0\n1\n")
    labels = read_all(tmp_path, Classes.named(["person", "background"]), "val")
    assert np.array_equal(labels.pop("VOCdevkit/VOC2012/1"), np.uint8([1, 0, 255])[truth(1)])
    assert (labels, len(classes_of([str(tmp_path)]))) == ({}, 21)


def test_an_export_inside_a_target_hides_none_of_its_images(tmp_path):
    tools.voc(tmp_path / "fixed", "class_names.txt")
    save(tmp_path / "new.png", photo(4))
    assert set(get_datasets(tmp_path)[0].images()) == {"new", "fixed/day 0/a.b", "fixed/day 1/a.b"}


@pytest.mark.parametrize(
    ("make", "table"),
    [
        (tools.voc, "labelmap.txt"),
        (tools.roboflow, "train/_classes.csv"),
        (tools.yolo, "data.yaml"),
    ],
)
def test_a_target_needs_no_table(tmp_path, make, table):
    make(tmp_path)
    write(tmp_path / table, "{[")
    write(tmp_path / "dataset.yaml", "encoding: unknown")
    assert len(survey(get_datasets(tmp_path)[0], None).usable().records) == 1


def test_the_documented_layout_of_a_project(tmp_path, monkeypatch):
    monkeypatch.setattr(LAYOUT_REGISTRY, "_obj_map", dict(LAYOUT_REGISTRY))
    text = (ROOT / "docs/layouts.md").read_text(encoding="utf-8")
    exec(re.findall(r"```python\n(.*?)```", text, re.DOTALL)[0], {})
    save(tmp_path / "run/camera/7.png", photo(0))
    save(tmp_path / "run/truth/7.png", truth(0) * 10)
    write(tmp_path / "run/farmsim.json", {"crop": 20, "weed": 10, "background": 0})
    assert np.array_equal(read_all(tmp_path)["run/7"], truth(0))
    assert classes_of([str(tmp_path)]).names == ("crop", "weed", "background")


@given(arrays(np.uint8, st.sampled_from([(3, 5, 3), (4, 2, 4)]), elements=st.sampled_from([0, 7])))
def test_looking_up_runs_equals_looking_up_each_pixel(pixels):
    table = {(0, 0, 7, 0): 1, (0, 0, 7): 2, (7, 7, 0): 3}
    rows = [
        [table.get(tuple(x), table.get(tuple(x[:3]), 9)) for x in row] for row in pixels.tolist()
    ]
    assert look_up(pixels, table, 9).tolist() == rows


MINIATURES = {
    "airsim-recording": "", "blenderproc-hdf5": "", "carla-palette": "", "cvat-mask-export": "",
    "labelme-json": "", "labelme-voc": "", "mmseg-folders": "", "npy-labels": "",
    "replicator-folder": "", "replicator-rgba-values": "", "roboflow-mask-export": "",
    "roboflow-renamed": "", "score-binary-truth": "", "unity-solo": "",
    "zero-is-ignore": "first_id: 1",
    # These stop, and their message has the line that is needed.
    "carla-tags-0.9.10": "'encoding: carla-0.9.10'",
    "carla-tags-0.9.14": "'encoding: carla-0.9.14'",
    "exif-180-stored-label": "'labels_drawn_on: stored'",
    "replicator-two-runs": "Remove 'values'",
}  # fmt: skip


@pytest.mark.parametrize("name", MINIATURES)
def test_a_miniature_gives_its_expected_reading(shared_data, tmp_path, monkeypatch, capsys, name):
    source = shared_data / "exports" / name
    monkeypatch.chdir(shutil.copytree(source, tmp_path / name, copy_function=shutil.copyfile))
    expected, line = json.loads((source / "expected.json").read_text()), MINIATURES[name]
    folder = expected["command"].split()[2 + name.startswith("score")]
    command = ["check", folder, "--config-file", "recipe.yaml", "--json"]
    if "'" in line:
        assert run_dec(*command) == 1
        assert line in json.loads(capsys.readouterr().out)[0]["problems"][0]
    if line:
        write(tmp_path / name / "data/dataset.yaml", "" if "Remove" in line else line.strip("'"))
    assert run_dec(*command) == 0
    assert (
        json.loads(capsys.readouterr().out)[0]["percent_of_pixels"] == expected["percent_of_pixels"]
    )
    found = survey(get_datasets(folder)[0], Classes.named(expected["classes"]))
    assert len(found.records) == len(list((source / "expected").rglob("*.png")))
    for record in found.records:
        label = found.decoder.read(record["sem_seg_file_name"], record["file_name"])
        assert np.array_equal(label, Image.open(source / f"expected/{record['image_id']}.png"))
        assert label.shape == read_picture(record["file_name"]).shape[:2]
