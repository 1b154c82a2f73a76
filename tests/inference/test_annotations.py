import csv
import tempfile
import zipfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from PIL import Image
from pycocotools.coco import COCO

from dec import DecError
from dec.classes import Classes
from dec.inference import Prediction
from dec.inference.inputs import Frame
from dec.inference.writers.base import Destination
from dec.inference.writers.coco import Coco
from dec.inference.writers.cvat import Cvat
from helpers import random_image, run_dec, save

# A black class and two of one colour, which the colours alone could not tell apart.
CLASSES = Classes(("tyre", "bare soil", "é"), ((0, 0, 0), (9, 9, 9), (9, 9, 9)))
MASKS = st.lists(
    arrays(np.uint8, array_shapes(min_dims=2, max_dims=2), elements=st.integers(0, 2)), max_size=3
)


def write(kind, folder, masks):
    writer = kind(Destination(Path(folder), "dec predict", CLASSES, {}))
    with writer.opened():
        for number, mask in enumerate(masks):
            writer.write(Frame(f"a b/{number}", f"{number}.JPG", mask), Prediction(mask))
    return writer.path


@given(MASKS)
@pytest.mark.filterwarnings("ignore::DeprecationWarning:pycocotools")
def test_pycocotools_reads_the_masks_back(masks):
    with tempfile.TemporaryDirectory() as folder:
        coco = COCO(write(Coco, folder, masks))
    assert [x["file_name"] for x in coco.imgs.values()] == [
        f"a b/{i}.JPG" for i in range(len(masks))
    ]
    for image, mask in zip(coco.imgs, masks, strict=True):
        found = np.full(mask.shape, -1)
        for annotation in coco.imgToAnns[image]:
            region = coco.annToMask(annotation) == 1
            found[region] = CLASSES.names.index(coco.cats[annotation["category_id"]]["name"])
            corners = np.argwhere(region)[:, ::-1]
            assert annotation["area"] == len(corners)
            assert annotation["bbox"] == [*corners.min(0), *(np.ptp(corners, axis=0) + 1)]
        assert np.array_equal(found, mask)
    assert len(coco.anns) == sum(len(np.unique(mask)) for mask in masks)


@given(MASKS)
def test_the_cvat_archive_gives_the_masks_back_by_its_labelmap(masks):
    voc_palette = np.array([(128, 0, 0), (0, 128, 0), (128, 128, 0)])
    with (
        tempfile.TemporaryDirectory() as folder,
        zipfile.ZipFile(write(Cvat, folder, masks)) as zip,
    ):
        _, background, *lines = zip.read("labelmap.txt").decode().splitlines()
        assert background == "background:0,0,0::"
        fields = [line.split(":") for line in [background, *lines]]
        name_of = {color: name for name, color, _, _ in fields}
        names = zip.read("ImageSets/Segmentation/default.txt").decode().splitlines()
        assert len(names) == len(masks)
        for number, name in enumerate(names):
            colors = np.array(Image.open(zip.open(f"SegmentationClass/{name}.png")))
            found = [name_of[",".join(map(str, color))] for color in colors.reshape(-1, 3)]
            assert found == [CLASSES.names[index] for index in masks[number].flat]
            objects = Image.open(zip.open(f"SegmentationObject/{name}.png"))
            assert np.array_equal(objects, voc_palette[masks[number]])


def test_a_class_name_that_would_break_the_labelmap(tmp_path):
    with pytest.raises(DecError, match="cannot hold the class name 'a:b'"):
        Cvat(Destination(tmp_path, "dec predict", Classes.named(["a:b", "c"]), {}))


@pytest.mark.parametrize(
    ("stage", "measures"),
    [
        ("dec", ["uncertainty", "conflict"]),
        ("dec-table", ["conflict"]),
        ("undivided", ["uncertainty"]),
    ],
)
def test_the_ranking_puts_the_most_doubtful_first(finished_run, tmp_path, stage, measures):
    names = ["=1+1", 'a,"b"', "é", "plain"]
    images = {name: random_image(20, 24, seed) // (seed + 1) for seed, name in enumerate(names)}
    for name, rgb in images.items():
        save(tmp_path / f"in/{name}.png", rgb)
    options = ["--write", "ranking", "--output", tmp_path]
    assert run_dec("predict", finished_run / stage, tmp_path / "in", *options) == 0
    with (tmp_path / "ranking.csv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    assert list(rows[0]) == ["rank", "name", "file", *measures]
    assert {row["name"] for row in rows} == {"'=1+1", *names[1:]}
    figures = [float(row[measures[0]]) for row in rows]
    assert figures == sorted(figures, reverse=True)


def test_conflict_is_the_share_that_no_category_claims_or_several_do(finished_run, tmp_path):
    pairs = {  # "other category" is 11 in the first and 8 in the second
        "agreed": ([0, 11, 3, 11], [8, 0, 8, 7]),
        "mostly": ([0, 11, 11, 11], [1, 8, 8, 7]),
        "once": ([10, 11, 3, 11], [7, 0, 8, 7]),
    }
    for name, masks in pairs.items():
        for folder, mask in zip("ab", masks, strict=True):
            save(tmp_path / folder / f"{name}.png", np.uint8([mask]))
    options = ["--write", "ranking", "--output", tmp_path]
    assert run_dec("fuse", finished_run, tmp_path / "a", tmp_path / "b", *options) == 0
    rows = csv.DictReader((tmp_path / "ranking.csv").read_text().splitlines())
    found = [(row["rank"], row["name"], float(row["conflict"])) for row in rows]
    assert found == [("1", "mostly", 0.75), ("2", "once", 0.25), ("3", "agreed", 0)]
