"""Rows on simulators' and annotation tools' folders. A ratio of 1 is the ideal."""

import json
import os
import shutil
from pathlib import Path

import cv2
import numpy as np
from pycocotools import mask as rle

from benchmarks.data import one_core
from benchmarks.measuring import Measurement, seconds
from benchmarks.samples import write_samples
from dec.classes import CITYSCAPES
from dec.config import config_from
from dec.data.check import check
from dec.data.crops import SourceCrops
from dec.data.pool import source_pool


def loading(folder: Path, quick: bool) -> Measurement:
    """A training sample from PNG labels, over one from the slowest other layout."""
    size, count = ((64, 128), 4) if quick else ((1024, 2048), 24)
    plain = Path(write_samples(folder / "png", size, 4))
    names = [plain, *(write(plain, folder / write.__name__[1:], 4) for write in _WRITERS)]
    times = {}
    with one_core():
        for name in names:
            settings = {"DATASETS.TRAIN": [str(name)], "INPUT.CROP.SIZE": [x // 2 for x in size]}
            cfg = config_from(settings)
            crops = SourceCrops(cfg, source_pool(cfg))

            def sample(crops: SourceCrops = crops) -> None:
                for index in range(count):
                    crops(np.random.default_rng(index))

            times[name.name] = seconds(sample, repeats=5) / count
    details = ", ".join(f"{name} {time * 1e3:.1f} ms" for name, time in times.items())
    return Measurement(times.pop("png") / max(times.values()), details)


def checking(folder: Path, quick: bool) -> Measurement:
    """Time per frame of a first `dec check`, over that for ten times as many. The worse layout."""
    plain, counts = (
        Path(write_samples(folder / "png", (24, 32), 4)),
        (4, 40) if quick else (5_000, 50_000),
    )
    ratios, details = [], []
    for write in (_replicator, _coco):
        times = []
        for count in counts:
            name = str(write(plain, folder / f"{write.__name__[1:]}-{count}", count))

            def run(name: str = name, count: int = count) -> None:
                [report] = check(name, CITYSCAPES, folder / "sheets", 1)
                assert report.pairs == count, report

            times.append(seconds(run, repeats=1))
            details.append(f"{Path(name).name} in {times[-1]:.1f} s")
        ratios.append(times[0] / counts[0] / (times[1] / counts[1]))
    return Measurement(min(ratios), ", ".join(details))


def _labels(plain: Path) -> list[np.ndarray]:
    return [
        np.asarray(cv2.imread(str(x), cv2.IMREAD_GRAYSCALE)) for x in sorted(plain.glob("labels/*"))
    ]


def _replicator(plain: Path, folder: Path, count: int) -> Path:
    folder.mkdir()
    labels, colors = _labels(plain), zip(CITYSCAPES.colors, CITYSCAPES.names, strict=True)
    table = {str((*color, 255)): {"class": name} for color, name in colors}
    table["(0, 0, 0, 255)"] = {"class": "UNLABELLED"}
    masks = [cv2.cvtColor(CITYSCAPES.paint(x), cv2.COLOR_RGB2BGRA) for x in labels]
    for n in range(count):
        os.link(plain / f"images/{n % len(labels)}.png", folder / f"rgb_{n:04d}.png")
        cv2.imwrite(str(folder / f"semantic_segmentation_{n:04d}.png"), masks[n % len(labels)])
        (folder / f"semantic_segmentation_labels_{n:04d}.json").write_text(json.dumps(table))
    return folder


def _coco(plain: Path, folder: Path, count: int) -> Path:
    (folder / "images").mkdir(parents=True)
    labels, images, annotations = _labels(plain), [], []
    runs = [
        {i: rle.encode(np.asfortranarray(x == i, np.uint8)) for i in range(19) if (x == i).any()}
        for x in labels
    ]
    height, width = labels[0].shape
    for n in range(count):
        os.link(plain / f"images/{n % len(labels)}.png", folder / f"images/{n}.png")
        images.append({"id": n, "file_name": f"{n}.png", "height": height, "width": width})
        annotations += [
            {"image_id": n, "category_id": i, "segmentation": x | {"counts": x["counts"].decode()}}
            for i, x in runs[n % len(labels)].items()
        ]
    categories = [{"id": i, "name": name} for i, name in enumerate(CITYSCAPES.names)]
    content = {"images": images, "annotations": annotations, "categories": categories}
    (folder / "instances_default.json").write_text(json.dumps(content))
    return folder


def _npy(plain: Path, folder: Path, count: int) -> Path:
    shutil.copytree(plain / "images", folder / "images")
    (folder / "labels").mkdir()
    for n, label in enumerate(_labels(plain)[:count]):
        np.save(folder / f"labels/{n}.npy", label.astype(np.int8).astype(np.int32))  # 255 is -1
    return folder


def _cvat(plain: Path, folder: Path, count: int) -> Path:
    shutil.copytree(plain / "images", folder / "JPEGImages")
    (folder / "SegmentationClass").mkdir()
    for n, label in enumerate(_labels(plain)[:count]):
        cv2.imwrite(str(folder / f"SegmentationClass/{n}.png"), CITYSCAPES.paint(label)[..., ::-1])
    colors = zip(CITYSCAPES.names, CITYSCAPES.colors, strict=True)
    (folder / "labelmap.txt").write_text("".join(f"{x}:{r},{g},{b}::\n" for x, (r, g, b) in colors))
    return folder


_WRITERS = (_replicator, _coco, _npy, _cvat)
