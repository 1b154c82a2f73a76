import base64
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from dec import DecError
from dec.classes import Classes
from dec.data import get_datasets
from dec.data.layouts.brush_runs import decode_brush, encode_brush
from dec.data.survey import survey
from helpers import random_image, save

CLASSES = Classes.named(["background", "crop", "weed"])
# What `encode_rle` of label-studio-sdk 2.1.6 makes of a 2 x 3 mask with these alphas.
ALPHAS, THEIR_RUNS = (
    [[0, 255, 255], [90, 200, 0]],
    [0, 0, 0, 24, 57, 27, 252, 96, 19, 255, 198, 181, 30, 68, 96, 0],
)


def region(kind, name, origin="manual", **value):
    size = {"original_height": 10, "original_width": 20}
    return {
        "type": kind,
        "from_name": "tag",
        "origin": origin,
        "value": value | {kind: [name]},
    } | size


def brush(name, rows, origin="manual"):
    covered = np.zeros((10, 20), bool)
    covered[rows] = True
    return region("brushlabels", name, origin, format="rle", rle=encode_brush(covered))


def task(image, *annotations):
    return {"id": 1, "data": {"image": image}, "annotations": list(annotations)}


def labels_of(path):
    [dataset] = get_datasets(path)
    assert dataset.layout_name == "label-studio"
    found = survey(dataset, CLASSES).usable()
    return {x["image_id"]: found.decoder.read(x["sem_seg_file_name"]) for x in found.records}


def export(folder, tasks, images=("a.jpg",)):
    for name in images:
        save(folder / "photos" / name, random_image(10, 20))
    (folder / "project-1.json").write_text(json.dumps(tasks))
    return folder


@given(arrays(bool, array_shapes(min_dims=2, max_dims=2)), st.sampled_from([1, 150]))
def test_a_brush_mask_comes_back(covered, zoom):
    covered = np.kron(covered, np.ones((zoom, zoom), bool))  # runs longer than one count holds
    assert np.array_equal(decode_brush(encode_brush(covered), covered.shape), covered)


def test_the_tools_own_runs_count_where_they_cover_half_a_pixel():
    assert np.array_equal(decode_brush(THEIR_RUNS, (2, 3)), np.array(ALPHAS) > 127)


def test_shapes_are_in_percent_and_what_a_person_drew_covers_predictions(tmp_path):
    results = [
        region("polygonlabels", "weed", points=[[0, 0], [25, 0], [25, 100], [0, 100]]),
        brush("crop", slice(0, 6), "prediction-changed"),
        brush("weed", slice(4, 8), "prediction"),
        # A quarter turn clockwise about its corner at (20, 5): 5 down and 2 to the left.
        region("rectanglelabels", "weed", x=100, y=50, width=25, height=20, rotation=90),
        region("keypointlabels", "crop", x=1, y=1, width=0.5),
        {"type": "choices", "value": {"choices": ["sunny"]}},
    ]
    expected = np.zeros((10, 20), np.uint8)
    expected[5:, 18:] = 255
    expected[4:8], expected[:6], expected[:, :5] = 2, 1, 2
    tasks = [task("/data/upload/7/0f3a9c1e-a.jpg", {"result": results})]
    np.testing.assert_equal(labels_of(export(tmp_path, tasks)), {"photos/a": expected})


def test_an_ellipse(tmp_path):
    ellipse = region("ellipselabels", "crop", x=50, y=50, radiusX=20, radiusY=20, rotation=90)
    [label] = labels_of(export(tmp_path, [task("a.jpg", {"result": [ellipse]})])).values()
    assert np.flatnonzero(label.any(axis=0)).tolist() == [8, 9, 10, 11]
    assert np.flatnonzero(label.any(axis=1)).tolist() == list(range(1, 9))


def test_images_by_any_address_and_the_last_annotation_that_was_not_skipped(tmp_path):
    def done(name, day, **more):
        return {"result": [brush(name, slice(None))], "updated_at": f"2025-01-0{day}"} | more

    embedded = base64.b64encode(
        save(tmp_path / "e.png", random_image(10, 20)).read_bytes()
    ).decode()
    tasks = [
        task("/data/upload/1/0123abcd-my_field_2.jpg", done("weed", 2), done("crop", 1)),
        task(
            "/data/local-files/?d=home/me/day%201/b.jpg",
            done("crop", 1, ground_truth=True),
            done("weed", 2),
        ),
        task("s3://bucket/c.jpg", done("crop", 1), done("weed", 2, was_cancelled=True)),
        task("s3://bucket/d.jpg"),
        task(f"data:image/png;base64,{embedded}", done("weed", 1)),
    ]
    export(tmp_path, tasks, ["my field (2).jpg", "day 1/b.jpg", "day 2/b.jpg", "c.jpg", "d.jpg"])
    (tmp_path / "project-1.dataset.yaml").write_text("images: photos")
    found = {name: int(x.max()) for name, x in labels_of(tmp_path / "project-1.json").items()}
    assert found == {"my field (2)": 2, "day 1/b": 1, "c": 1, "task-1": 2}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda x: x["data"].update(image="other.jpg"), "the image is missing"),
        (lambda x: x["annotations"][0].update(was_cancelled=True), "no submitted annotations"),
        (lambda x: x["annotations"][0]["result"][0]["value"]["rle"].pop(), "ends early"),
        (
            lambda x: x["annotations"][0]["result"][0].update(original_width=10**4),
            "its image's size",
        ),
        (lambda x: x.pop("data"), "not as JSON-MIN"),
    ],
)
def test_faults_name_the_file(tmp_path, change, message):
    change(one := task("a.jpg", {"result": [brush("crop", slice(2))]}))
    with pytest.raises(DecError, match=rf"project-1\.json.*{message}"):
        labels_of(export(tmp_path, [one]))
