"""Each public dataset, on a miniature with its real layout and encoding."""

import json
import shutil

import cv2
import numpy as np
import pytest
from detectron2.data import DatasetCatalog, MetadataCatalog
from detectron2.data import transforms as T
from PIL import Image

from dec.classes import CITYSCAPES
from dec.data import SegmentationMapper, get_datasets, read_label
from dec.data.survey import survey
from dec.errors import DecError
from helpers import random_image, run_dec, save

# Each row of a miniature label is the 19 classes in order, and then void.
EXPECTED = [*range(19), 255]
LABEL_IDS = [7, 8, 11, 12, 13, 17, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 31, 32, 33]
SYNTHIA_IDS = [3, 4, 2, 21, 5, 7, 15, 9, 6, 16, 1, 10, 17, 8, 18, 19, 20, 12, 11, 22]
VISTAS_IDS = [24, 2, 17, 6, 3, 47, 48, 50, 30, 29, 27, 19, 22, 55, 61, 54, 58, 57, 52, 65]


def rows(values):
    return np.array([values] * 4, np.uint8)


def grey(values):
    return lambda path: save(path, rows(values))


def palette(values):
    return lambda path: save(path, rows(values), palette=random_image(1, 66))


def rgba(path):
    save(path, np.dstack([rows([*range(20)])] * 3 + [rows([255] * 20)]))


def sixteen_bits(path):
    path.parent.mkdir(parents=True)
    instances = np.full((4, 20), 900, np.uint16)
    cv2.imwrite(str(path), np.dstack([instances * 0, instances, rows(SYNTHIA_IDS)]))


BDD, CITY, FOG = "0004a4c0-d4dff0ad", "ulm/ulm_000000_000019", "GOPR0475/GOPR0475_frame_000041"
TRAIN_IDS, IDS, VISTAS = grey(EXPECTED), grey([*LABEL_IDS, 1]), palette(VISTAS_IDS)
# fmt: off
LAYOUTS = [
    ("gta5", "images/00002.png", "labels/00002.png", palette([*LABEL_IDS, 34])),
    ("synscapes", "Synscapes/img/rgb/10.png", "Synscapes/img/class/10.png", IDS),
    ("synscapes", "img/rgb/10.png", "img/class/10.png", IDS),
    ("urbansyn", "rgb/rgb_0001.png", "ss/ss_0001.png", rgba),
    ("urbansyn", "rgb/rgb/rgb_0001.png", "ss/ss/ss_0001.png", grey([*range(20)])),
    ("synthia", "RAND_CITYSCAPES/RGB/0000000.png", "RAND_CITYSCAPES/GT/LABELS/0000000.png",
     sixteen_bits),
    ("cityscapes_train", f"leftImg8bit/train/{CITY}_leftImg8bit.png",
     f"gtFine/train/{CITY}_gtFine_labelIds.png", IDS),
    ("cityscapes_val", f"leftImg8bit_trainvaltest/leftImg8bit/val/{CITY}_leftImg8bit.png",
     f"gtFine_trainvaltest/gtFine/val/{CITY}_gtFine_labelIds.png", IDS),
    ("bdd100k_val", f"images/10k/val/{BDD}.jpg", f"labels/sem_seg/masks/val/{BDD}.png", TRAIN_IDS),
    ("bdd100k_val", f"bdd100k/images/10k/val/{BDD}.jpg",
     f"bdd100k/labels/sem_seg/masks/val/{BDD}.png", TRAIN_IDS),
    ("bdd100k_train", f"bdd100k/seg/images/train/{BDD}.jpg",
     f"bdd100k/seg/labels/train/{BDD}_train_id.png", TRAIN_IDS),
    ("bdd100k_train", f"10k/train/{BDD}.jpg", f"labels/train/{BDD}_train_id.png", TRAIN_IDS),
    ("mapillary_full_val", "validation/images/a-B_c.jpg", "validation/labels/a-B_c.png", VISTAS),
    ("mapillary_full_train", "training/images/k.jpg", "training/v1.2/labels/k.png", VISTAS),
    ("acdc_val", f"rgb_anon/fog/val/{FOG}_rgb_anon.png",
     f"gt/fog/val/{FOG}_gt_labelTrainIds.png", TRAIN_IDS),
    ("acdc_fog_val", f"rgb_anon_trainvaltest/rgb_anon/fog/val/{FOG}_rgb_anon.png",
     f"gt_trainval/gt/fog/val/{FOG}_gt_labelTrainIds.png", TRAIN_IDS),
    ("acdc_train", f"rgb_anon/train/{FOG}_rgb_anon.png",
     f"gt/train/{FOG}_gt_labelTrainIds.png", TRAIN_IDS),
    ("c-driving_val", f"C-Driving/val/compound/rainy/{BDD}.jpg",
     f"C-Driving/val/compound/rainy/{BDD}_train_id.png", TRAIN_IDS),
    ("c-driving_overcast_val", f"val/open/overcast/{BDD}.jpg",
     f"val/open/overcast/{BDD}_train_id.png", TRAIN_IDS),
    ("c-driving_overcast_val", f"val/compound/overcast/{BDD}.jpg",
     f"val/compound/overcast/{BDD}_train_id.png", TRAIN_IDS),
]
# Files that lie beside those in the downloads, and must not be taken.
NEIGHBOURS = {
    "synscapes": ["Synscapes/img/rgb-2k/10.png", "Synscapes/img/instance/10.png"],
    "synthia": ["RAND_CITYSCAPES/GT/COLOR/0000000.png"],
    "cityscapes": [f"gtFine/train/{CITY}_gtFine_color.png"],
    "bdd100k": ["images/100k/val/x.jpg", f"labels/sem_seg/colormaps/val/{BDD}.png"],
    "mapillary": ["training/v2.0/labels/k.png", "validation/instances/a-B_c.png"],
    "acdc": [f"rgb_anon/fog/val_ref/{FOG}_rgb_ref_anon.png", f"gt/fog/val/{FOG}_gt_labelIds.png"],
    "c-driving": ["C-Driving/train/compound/rainy/x.jpg"],
}
# fmt: on


@pytest.fixture
def root(tmp_path, monkeypatch):
    monkeypatch.setenv("DETECTRON2_DATASETS", str(tmp_path / "data [sets]"))
    return tmp_path / "data [sets]"


def unpack(root, name, image, label, write_label):
    folder = root / name.split("_")[0]
    save(folder / image, random_image(4, 20))
    write_label(folder / label)
    return folder


@pytest.mark.parametrize(("name", "image", "label", "write_label"), LAYOUTS)
def test_a_download_decodes_as_it_is(root, name, image, label, write_label):
    folder = unpack(root, name, image, label, write_label)
    for neighbour in NEIGHBOURS.get(folder.name, []):
        save(folder / neighbour, random_image())
    before = sorted(root.rglob("*"))
    [record] = DatasetCatalog.get(name)
    assert record["image_id"] == (folder / image).stem
    assert np.array_equal(read_label(record), rows(EXPECTED))
    found = survey(get_datasets(name)[0], CITYSCAPES)
    assert (found.problems, found.left_out) == ([], [])
    assert sorted(root.rglob("*")) == before


def test_musketeers_joins_three_encodings(root):
    for layout in (LAYOUTS[0], LAYOUTS[1], LAYOUTS[3]):
        unpack(root, *layout)
    records = DatasetCatalog.get("musketeers")
    assert [read_label(record)[0].tolist() for record in records] == [EXPECTED] * 3
    assert MetadataCatalog.get("musketeers").stuff_classes[6] == "traffic light"


def test_the_mapper_serves_detectron2_code(root):
    unpack(root, *LAYOUTS[0])
    mapped = SegmentationMapper([T.RandomFlip(prob=1.0)])(DatasetCatalog.get("gta5")[0])
    assert mapped["sem_seg"][0].tolist() == EXPECTED[::-1]
    assert np.array_equal(mapped["image"].permute(1, 2, 0), random_image(4, 20)[:, ::-1])


def test_a_missing_dataset_says_where_to_get_it_and_how_to_lay_it_out(root):
    with pytest.raises(DecError) as error:
        DatasetCatalog.get("cityscapes_val")
    for part in [str(root / "cityscapes"), "cityscapes-dataset.com", "gtFine/val/*_gtFine_label"]:
        assert part in str(error.value)


def test_a_partial_download_is_counted(root, capsys, tmp_path):
    unpack(root, *LAYOUTS[0])
    assert run_dec("check", "gta5", "--output", tmp_path / "sheets") == 0
    assert "1 of the 24,966 images expected" in capsys.readouterr().out


def test_gta5s_mismatched_pairs_are_left_out_and_listed(root):
    folder = unpack(root, *LAYOUTS[0])
    for number in ("15188", "20860", "00777"):  # the last is on no list
        save(folder / f"images/{number}.png", random_image(2, 10))
        shutil.copy(folder / "labels/00002.png", folder / f"labels/{number}.png")
    found = survey(get_datasets("gta5")[0], CITYSCAPES).usable()
    assert [record["image_id"] for record in found.records] == ["00002"]
    assert len(found.left_out) == 3
    assert len(get_datasets("gta5")[0].faults) == 62


def test_bdd100ks_portraits_and_orphans_are_left_out_and_listed(root):
    folder = unpack(root, *LAYOUTS[8])
    save(folder / "images/10k/val/80a9e37d-e4548ac1.jpg", random_image(20, 4))
    TRAIN_IDS(folder / "labels/sem_seg/masks/val/0000861e-a06b953c.png")
    listing = get_datasets("bdd100k_val")[0].listing(labelled=True)
    assert [record["sem_seg_file_name"][-21:] for record in listing.records] == [f"{BDD}.png"]
    assert "turned on their side" in listing.left_out[0]
    assert "0000861e-a06b953c.png: no image" in listing.left_out[1]


def test_a_target_needs_no_label_download(root):
    save(root / f"cityscapes/leftImg8bit/train/{CITY}_leftImg8bit.png", random_image())
    assert len(survey(get_datasets("cityscapes_train")[0], None).records) == 1


def test_a_test_split_cannot_be_scored(root):
    save(root / f"cityscapes/leftImg8bit/test/{CITY}_leftImg8bit.png", random_image())
    assert len(DatasetCatalog.get("cityscapes_test")) == 1
    with pytest.raises(DecError, match="no public labels"):
        get_datasets("cityscapes_test")[0].listing(labelled=True)


def test_c_drivings_compound_set_leaves_overcast_out(root):
    for weather in ("cloudy", "rainy", "snowy", "overcast"):
        stem = f"val/compound/{weather}/{weather}"
        unpack(root, "c-driving", f"{stem}.jpg", f"{stem}_train_id.png", TRAIN_IDS)
    names = [record["image_id"] for record in DatasetCatalog.get("c-driving_val")]
    assert names == ["cloudy", "rainy", "snowy"]


def test_mapillarys_4_by_3_subset(root):
    sizes = {"exact": (1024, 768), "near": (1330, 1000), "small": (800, 600), "wide": (1920, 1080)}
    for name, size in sizes.items():
        save(root / f"mapillary/training/images/{name}.jpg", Image.new("RGB", size))
        save(root / f"mapillary/training/labels/{name}.png", Image.new("L", size))
    listing = get_datasets("mapillary_train")[0].listing(labelled=True)
    assert ([r["image_id"] for r in listing.records], listing.left_out) == (["exact", "near"], [])
    assert len(DatasetCatalog.get("mapillary_full_train")) == 4


@pytest.mark.parametrize(
    ("name", "table", "expected"),
    [
        ("mapillary_val", "A", [1, 255, 255, 12, 255, 0, 0, 255, 255, 5, 255]),
        ("mapillary_b_val", "B", [1, 0, 1, 12, 0, 0, 255, 5, 7, 5, 7]),
        ("mapillary_c_val", "C", [255, 255, 255, 255, 0, 255, 255, 255, 5, 255, 255]),
    ],
)
def test_mapillarys_tables_where_they_differ(name, table, expected):
    [dataset] = get_datasets(name)
    ids = dataset.decoder(CITYSCAPES).ids
    assert [ids[value] for value in (2, 7, 9, 22, 23, 24, 41, 44, 46, 47, 49)] == expected
    assert dataset.encoding.name.endswith(f"table-{table}")


def test_mapillarys_table_against_its_real_config(shared_data):
    labels = json.loads((shared_data / "native/mapillary/config.json").read_text())["labels"]
    ids = get_datasets("mapillary_val")[0].encoding.ids
    found = {label["readable"].lower(): ids[index] for index, label in enumerate(labels)}
    same = set(CITYSCAPES.names) - {"traffic sign", "rider", "train"}
    assert all(found[name] == (name,) for name in same)
    assert (found["on rails"], found["bicyclist"], found["unlabeled"]) == (
        ("train",),
        ("rider",),
        (),
    )


def test_a_real_gta5_label_agrees_with_its_own_colours(shared_data, root):
    root.mkdir()
    (root / "gta5").symlink_to(shared_data / "native/gta5")
    [record] = DatasetCatalog.get("gta5")
    label = read_label(record)
    with Image.open(record["sem_seg_file_name"]) as file:
        colors = np.asarray(file.convert("RGB"))
    assert (label != 255).mean() > 0.5
    assert np.array_equal(CITYSCAPES.paint(label)[label != 255], colors[label != 255])


@pytest.mark.parametrize("name", ["mask-a.png", "mask-b.png"])
def test_real_bdd100k_masks(shared_data, name):
    path = shared_data / "native/bdd100k" / name
    label = get_datasets("bdd100k_val")[0].decoder(CITYSCAPES).read(str(path))
    assert np.array_equal(label, cv2.imread(str(path), cv2.IMREAD_GRAYSCALE))
