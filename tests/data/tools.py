"""Writes the same two scenes as each tool would, with the other files that it leaves about."""

import base64
import io
import json
import zlib
from itertools import groupby

import h5py
import numpy as np
from PIL import Image
from pycocotools import mask as rle

from dec.classes import Classes
from dec.data import get_datasets
from dec.data.survey import survey
from helpers import random_image, save

NAMES = ["background", "weed", "crop"]
CLASSES = Classes.named(NAMES)
SIZE = (12, 16)
# For each scene: a class, and the left, top, right and bottom of its pixels. They overlap.
BOXES = [[(1, 2, 1, 10, 7), (2, 8, 4, 14, 11)], [(2, 0, 0, 9, 6), (1, 3, 3, 6, 12)]]
COLORS = np.array([(0, 0, 0), (200, 30, 30), (30, 200, 30)], np.uint8)


def truth(scene):
    label = np.zeros(SIZE, np.uint8)
    for index, left, top, right, bottom in BOXES[scene]:
        label[top:bottom, left:right] = index
    return label


def photo(scene):
    return random_image(*SIZE, seed=scene)


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content), encoding="utf-8")
    return path


def read_all(folder, classes=CLASSES, split="all"):
    """The labels of a sound dataset, by name."""
    found = survey(get_datasets(folder, split=split)[0], classes).usable()
    return {r["image_id"]: found.decoder.read(r["sem_seg_file_name"]) for r in found.records}


def png(pixels, **options):
    file = io.BytesIO()
    save_as = pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)
    save_as.save(file, "PNG", **options)
    return file.getvalue()


def corners(left, top, right, bottom):
    return [[left, top], [right, top], [right, bottom], [left, bottom]]


def replicator(folder, place="run{n}/{kind}_0007", colorize=True):
    for n in (0, 1):
        # The second run swaps its colours.
        colors = np.array([(0, 0, 0, 0), *[(9, 99, 9, 255), (99, 9, 9, 255)][:: 1 - 2 * n]], "u1")
        values = colors if colorize else np.array([0, 300 + n, 7], np.uint16)
        keys = [str(tuple(x) if colorize else x) for x in values.tolist()]
        names = ["BACKGROUND", "weed", "crop,plant" if n else "crop"]

        def path(kind, suffix, n=n):
            return folder / (
                place.format(n=n, kind=kind, folder=kind.removesuffix("_labels")) + suffix
            )

        save(path("rgb", ".png"), np.dstack([photo(n), np.full(SIZE, 255, np.uint8)]))
        save(path("semantic_segmentation", ".png"), values[truth(n)])
        table = {key: {"class": name} for key, name in zip(keys, names, strict=True)}
        write(path("semantic_segmentation_labels", ".json"), table)
        for other in ("normals", "instance_id_segmentation", "distance_to_camera"):
            save(path(other, ".png"), photo(9))


def unity_solo(folder):
    instances = [{"labelName": NAMES[i], "pixelValue": [*COLORS[i].tolist(), 255]} for i in (1, 2)]
    for n in (0, 1):
        sequence, kind = folder / f"solo/sequence.{n}", "type.unity.com/unity.solo.{}Annotation"
        save(sequence / "step0.cam.png", photo(n))
        save(sequence / "step0.cam.my labeler.png", COLORS[truth(n)])
        save(sequence / "step0.cam.objects.png", photo(9))
        semantic = {"@type": kind.format("SemanticSegmentation"), "id": "my labeler"}
        annotations = [
            {"@type": kind.format("InstanceSegmentation"), "filename": "step0.cam.objects.png"},
            semantic | {"filename": "step0.cam.my labeler.png", "instances": instances},
        ]
        capture = {"filename": "step0.cam.png", "annotations": annotations[: 2 - n]}
        write(sequence / "step0.frame_data.json", {"captures": [capture]})


def unity_legacy(folder):
    spec = [
        {
            "label_name": NAMES[i],
            "pixel_value": dict(zip("rgba", [*COLORS[i] / 255, 1], strict=True)),
        }
        for i in (1, 2)
    ]
    definitions = [{"id": "s", "spec": spec}, {"id": "i", "spec": [{"label_id": 1}]}]
    write(folder / "Dataset1f/annotation_definitions.json", {"annotation_definitions": definitions})
    for n in (0, 1):
        files = {"s": f"SemanticSegmentation3c/segmentation_{n}.png", "i": f"Instance/i_{n}.png"}
        save(folder / f"RGB2e/rgb_{n}.png", photo(n))
        save(folder / files["s"], COLORS[truth(n)])
        save(folder / files["i"], photo(9))
        annotations = [{"annotation_definition": x, "filename": files[x]} for x in "is"]
        capture = {"filename": f"RGB2e/rgb_{n}.png", "annotations": annotations}
        write(folder / f"Dataset1f/captures_00{n}.json", {"captures": [capture]})


def airsim(folder):
    files = []
    for n in (0, 1):  # two cameras in one row
        for kind, pixels in {5: COLORS[truth(n)], 0: photo(n), 3: photo(9)}.items():
            files.append(f"img_Car_front_{n}_{kind}_{900 - kind}.png")
            save(folder / "images" / files[-1], pixels)
    write(folder / "airsim_rec.txt", f"VehicleName\tImageFile\r\nCar\t{';'.join(files)}\r\n")
    write(
        folder / "dataset.yaml",
        "values: {'0,0,0': background, '200,30,30': weed, '30,200,30': crop}",
    )


def hdf5(folder, stereo=False):
    folder.mkdir()
    for n in range(2 - stereo):
        with h5py.File(folder / f"{n}.hdf5", "w") as file:
            file["colors"] = [photo(0), photo(1)] if stereo else photo(n)
            file["category_id_segmaps"] = np.int64([truth(0), truth(1)] if stereo else truth(n))
            file["depth"] = np.ones(SIZE)
    write(folder / "dataset.yaml", "values: {0: background, 1: weed, 2: crop}")


def voc(folder, table="labelmap.txt"):
    for n, split in enumerate(["Train", "Validation"]):
        name = f"day {n}/a.b"
        save(folder / f"JPEGImages/{name}.png", photo(n))
        save(folder / f"SegmentationObject/{name}.png", photo(9))
        if table == "labelmap.txt":  # a mask may have three channels or one
            save(folder / f"SegmentationClass/{name}.png", truth(n) if n else COLORS[truth(n)])
            write(folder / f"ImageSets/Segmentation/{split}.txt", f"{name}\n")
        else:
            save(folder / f"SegmentationClass/{name}.png", truth(n), palette=random_image(1, 3))
    lines = [f"{name}:{r},{g},{b}::" for name, (r, g, b) in zip(NAMES, COLORS, strict=True)]
    lines = ["# label:color_rgb:parts:actions", *lines]
    write(folder / table, "\n".join(lines if table == "labelmap.txt" else NAMES))


def roboflow(folder):
    for n, split in enumerate(["train", "valid"]):
        save(folder / split / "a_png.rf.0f.png", photo(n))
        save(folder / split / "a_png.rf.0f_mask.png", np.uint8([0, 2, 1])[truth(n)])
        write(
            folder / split / "_classes.csv", "Pixel Value, Class\n0, background\n1, crop\n2, weed"
        )


def labelme(folder, embedded=False):
    for n in (0, 1):
        shapes = []
        for kind, (index, left, top, right, bottom) in zip(
            [["polygon", "rectangle"], ["mask", None]][n], BOXES[n], strict=True
        ):
            points = corners(left, top, right - 1, bottom - 1)
            patch = base64.b64encode(png(np.ones((bottom - top, right - left), np.uint8))).decode()
            points = {"rectangle": points[2::-2], "mask": points[::2]}.get(kind, points)
            shapes.append(
                {"label": NAMES[index], "points": points, "shape_type": kind, "mask": patch}
            )
        data = base64.b64encode(png(photo(n))).decode() if embedded else None
        content = {"shapes": shapes, "imagePath": f"..\\photos\\{n}.png", "imageData": data}
        write(folder / f"json/{n}.json", content | {"imageHeight": 12, "imageWidth": 16})
        if not embedded:
            save(folder / f"photos/{n}.png", photo(n))


def labelme_folders(folder):
    for n, order in enumerate([[0, 1, 2], [0, 2, 1]]):
        save(folder / f"{n}_json/img.png", photo(n))
        save(folder / f"{n}_json/label.png", np.uint8(order)[truth(n)], palette=COLORS)
        save(folder / f"{n}_json/label_viz.png", photo(9))
        write(folder / f"{n}_json/label_names.txt", "\n".join(NAMES[i] for i in order))


def coco(folder, file="annotations/instances_{split}.json", images="images/{split}", prefix=""):
    categories = [{"id": 0, "name": "farm", "supercategory": "none"}]
    categories += [{"id": 10 * i, "name": NAMES[i], "supercategory": "farm"} for i in (1, 2)]
    for n, split in enumerate(["train", "val"]):
        save(folder / images.format(split=split) / "a.png", photo(n))
        annotations = []
        for order, (index, left, top, right, bottom) in enumerate(BOXES[n]):
            mask = np.zeros(SIZE, np.uint8, order="F")
            mask[top:bottom, left:right] = 1
            runs = [0] * int(mask[0, 0]) + [len(list(x)) for _, x in groupby(mask.T.ravel())]
            counts = runs if order else rle.encode(mask)["counts"].decode()
            polygons = [np.ravel(corners(left, top, right, bottom)).tolist()]
            segmentation = {"size": SIZE, "counts": counts} if n else polygons
            annotations.append(
                {"image_id": 5, "category_id": 10 * index, "segmentation": segmentation}
            )
        image = {
            "id": 5,
            "file_name": prefix.format(split=split) + "a.png",
            "height": 12,
            "width": 16,
        }
        content = {"images": [image], "annotations": annotations, "categories": categories}
        write(folder / file.format(split=split), content)


def yolo(folder, place="{split}/{kind}", entry="../{split}/images", names="[weed, crop]"):
    lines = [f"names: {names}"]
    for n, split in enumerate(["train", "val"]):
        save(folder / place.format(split=split, kind="images") / "a.png", photo(n))
        rows = ([i - 1, *(np.array(corners(*box)) / (16, 12)).ravel()] for i, *box in BOXES[n])
        text = "\n".join(" ".join(map(str, row)) for row in rows)
        write(folder / place.format(split=split, kind="labels") / "a.txt", text)
        lines.append(f"{split}: {entry.format(split=split)}")
    write(folder / "data.yaml", "\n".join(lines))


def supervisely(folder):
    write(folder / "meta.json", {"classes": [{"title": name} for name in NAMES[1:]]})
    for n in (0, 1):
        objects = []
        for index, left, top, right, bottom in BOXES[n]:
            patch = Image.new("P", (right - left + 1, bottom - top), 0)  # a transparent last column
            patch.putpalette([255] * 6)
            patch.paste(1, (0, 0, right - left, bottom - top))
            data = base64.b64encode(zlib.compress(png(patch, transparency=0))).decode()
            points = {"exterior": corners(left, top, right - 1, bottom - 1), "interior": []}
            shape = {"bitmap": {"origin": [left, top], "data": data}} if n else {"points": points}
            kind = "bitmap" if n else "polygon"
            objects.append({"classTitle": NAMES[index], "geometryType": kind} | shape)
        save(folder / f"ds/img/{n}.png", photo(n))
        size = {"height": 12, "width": 16}
        write(folder / f"ds/ann/{n}.png.json", {"size": size, "objects": objects})


def folders(folder, image, label):
    for n, split in enumerate(["train", "val"]):
        save(folder / image.format(n=n, split=split), photo(n))
        path = folder / label.format(n=n, split=split)
        if path.suffix == ".npy":
            path.parent.mkdir(exist_ok=True)
            np.save(path, truth(n).astype(np.int64))
        else:
            save(path, truth(n))
    write(folder / "dataset.yaml", "values: {0: background, 1: weed, 2: crop}")
