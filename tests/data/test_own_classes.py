"""Classes that come from the data, and dataset.yaml's word on them."""

import json

import numpy as np
import pytest
from data import tools
from data.tools import read_all, truth, write
from detectron2.data import DatasetCatalog, DatasetMapper, MetadataCatalog

from dec.classes import CITYSCAPES, Classes
from dec.data import SegmentationMapper, classes_of, read_label
from dec.errors import DecError
from dec.evaluation import SegmentationEvaluator
from helpers import run_dec, save, write_dataset

BINARY, INDICES = [[0, 255]], [[0, 1]]


@pytest.mark.parametrize(
    ("sources", "expected"),
    [
        ([(INDICES, "")], CITYSCAPES.names),
        ([(INDICES, "values: {0: Car, 1: traffic_light}"), (INDICES, "")], CITYSCAPES.names),
        ([(INDICES, "encoding: carla-0.9.10")], CITYSCAPES.names),
        ([(INDICES, "encoding: cityscapes-ids\nvalues: {1: ego}")], (*CITYSCAPES.names, "ego")),
        ([(BINARY, "")], ("background", "foreground")),
        ([(BINARY, ""), (INDICES, "values: {0: wall, 1: crack}")], ("wall", "crack")),
        (
            [(INDICES, "values: {1: weed, 0: car}"), (INDICES, "values: {0: crop, 1: Weed}")],
            ("weed", "car", "crop"),
        ),
    ],
)
def test_the_classes_of_sources(tmp_path, sources, expected):
    folders = [
        write_dataset(tmp_path / str(n), {"a": x}, text) for n, (x, text) in enumerate(sources)
    ]
    assert classes_of(list(map(str, folders))).names == expected


def test_bare_indices_are_not_matched_to_another_sources_order(tmp_path):
    named = write_dataset(tmp_path / "named", {"a": INDICES}, "values: {0: soil, 1: crop}")
    with pytest.raises(DecError, match="The labels of bare name no classes"):
        classes_of([str(named), str(write_dataset(tmp_path / "bare", {"a": INDICES}))])


def test_white_is_the_class_that_is_not_background(tmp_path):
    write_dataset(tmp_path, {"a": [[0, 0]], "b": BINARY})
    assert read_all(tmp_path, Classes.named(["crack", "background"]))["b"].tolist() == [[1, 0]]


def test_a_background_is_a_class_only_if_a_pixel_is_left_for_it(tmp_path):
    tools.yolo(tmp_path)
    assert classes_of([str(tmp_path)]).names == ("background", "weed", "crop")
    for index, split in enumerate(["train", "val"]):
        write(tmp_path / split / "labels/a.txt", f"{index} 0 0 1 0 1 1 0 1")
    assert classes_of([str(tmp_path)]).names == ("weed", "crop")


def test_classes_are_renamed_merged_and_ignored(tmp_path):
    tools.coco(tmp_path)
    write(tmp_path / "dataset.yaml", "classes: {background: soil, Weed: plant, crop: plant}")
    classes = classes_of([str(tmp_path)])
    assert classes.names == ("soil", "plant")
    assert np.array_equal(read_all(tmp_path, classes)["train/a"], truth(0) > 0)
    write(tmp_path / "dataset.yaml", "classes: {weed: ignore}")
    assert np.array_equal(read_all(tmp_path)["train/a"], np.uint8([0, 255, 2])[truth(0)])


def test_a_simulators_only_class_gets_a_background(tmp_path):
    tools.replicator(tmp_path)
    write(tmp_path / "run0/semantic_segmentation_labels_0007.json", {
        "(0, 0, 0, 0)": {"class": "BACKGROUND"},
        "(9, 99, 9, 255)": {"class": "UNLABELLED"},
        "(99, 9, 9, 255)": {"class": "crack"},
    })  # fmt: skip
    classes = classes_of([str(tmp_path / "run0")])
    assert classes.names == ("background", "crack")
    assert np.array_equal(read_all(tmp_path / "run0", classes)["0007"], truth(0) == 2)


@pytest.mark.parametrize(
    ("version", "tags", "fence"),
    [
        ("0.9.9", [6, 4, 10, 2, 3], (190, 153, 153)),
        ("0.9.10", [6, 4, 10, 2, 21], (100, 40, 40)),
        ("0.9.14", [24, 12, 14, 5, 23], (190, 153, 153)),
    ],
)
def test_carlas_tables(tmp_path, version, tags, fence):
    raw = [[(tag, 3, 200) for tag in tags]]  # the instance camera fills green and blue
    colors = [[(157, 234, 50), (220, 20, 60), (0, 0, 142), fence, (0, 0, 0)]]
    for label, kind in [(raw, ""), (colors, "-colors")]:
        write_dataset(tmp_path, {"a": label}, f"encoding: carla-{version}{kind}")
        assert read_all(tmp_path, CITYSCAPES)["a"].tolist() == [[0, 11, 13, 4, 255]]
        own = Classes.named(["road", "road line", "pedestrian"])
        assert read_all(tmp_path, own)["a"].tolist() == [[1, 2, 255, 255, 255]]


def test_score_takes_the_datas_classes_and_its_validation_split(tmp_path, capsys):
    tools.roboflow(tmp_path / "data")
    save(tmp_path / "masks/valid/a_png.rf.0f.png", np.uint8([0, 2, 1])[truth(1)])
    assert (
        run_dec("score", "--val", tmp_path / "data", "--predictions", tmp_path / "masks", "--json")
        == 0
    )
    output = capsys.readouterr()
    assert json.loads(output.out)["IoU"] == {"background": 100, "crop": 100, "weed": 100}
    assert "using the split 'val'" in output.err


def test_detectron2s_standard_records(tmp_path):
    write_dataset(tmp_path, {"day/a": [[0, 1, 255]], "night/a": [[1, 1, 0]]})
    records = [
        {
            "file_name": str(tmp_path / f"images/{x}/a.png"),
            "sem_seg_file_name": str(tmp_path / f"labels/{x}/a.png"),
        }
        for x in ("day", "night")
    ]
    DatasetCatalog.register("standard", lambda: records)
    MetadataCatalog.get("standard").set(stuff_classes=["soil", "crop"], ignore_label=255)
    assert read_label(records[0]).tolist() == [[0, 1, 255]]
    assert SegmentationMapper()(records[1])["sem_seg"].tolist() == [[1, 1, 0]]
    assert list(read_all("standard", classes_of(["standard"]))) == ["day/a", "night/a"]
    evaluator = SegmentationEvaluator("standard")
    inputs = list(map(DatasetMapper(False, augmentations=[], image_format="RGB"), records))
    evaluator.process(inputs, [inputs[1]] * 2)
    assert evaluator.confusion[:2, :2].tolist() == [[1, 1], [0, 3]]


def test_the_metadata_says_what_the_label_files_hold():
    metadata = MetadataCatalog.get("cityscapes_val")
    assert (metadata.label_encoding, metadata.label_values[26]) == ("cityscapes-ids", ("car",))
