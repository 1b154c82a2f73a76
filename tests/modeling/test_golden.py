"""Parity with the outputs of MIC's released code on tiny networks, within 1e-4."""

import numpy as np
import pytest
import torch

from dec.adaptation import color_jitter, feature_distance, gaussian_blur, pseudo_labels, thing_cells
from dec.engine.teacher import teacher_mode
from dec.modeling.published import import_weights
from dec.modeling.windows import Box

SETTINGS = {
    "CLASSES.NAMES": list("abcde"),
    "MODEL.MIT.HEADS": [1, 2, 3, 4],
    "MODEL.HRDA.DETAIL_SIZE": [80, 80],
    "INPUT.TEST.BOX": [],
    "INPUT.TEST.WINDOW": [160, 160],
}


@pytest.fixture(autouse=True)
def _without_gradients():
    with torch.no_grad():
        yield


@pytest.fixture
def arrays(shared_data):
    def load(name):
        with np.load(shared_data / "golden" / f"{name}.npz") as file:
            return {key: torch.from_numpy(file[key]) for key in file}

    return load


def match_all(expected, found):
    """`expected` is a golden file from which the inputs have been popped."""
    assert found.keys() == expected.keys()
    for name, value in found.items():
        torch.testing.assert_close(
            value, expected[name], atol=1e-4, rtol=0, check_dtype=False, msg=lambda m, n=name: n + m
        )


def teacher_logits(model, image):
    with teacher_mode(model):
        return model.coarse_logits(image)


@pytest.mark.parametrize("name", ["daformer", "deeplabv2"])
def test_golden_networks(arrays, name):
    model, io = import_weights(arrays(f"{name}_weights"), SETTINGS, name), arrays(f"{name}_io")
    image, odd, label, weight = map(io.pop, ["image", "image_odd", "label", "pixel_weight"])
    features = model.backbone(model.normalize(image))
    found = {f"feat{stage}": features[f"res{stage + 1}"] for stage in range(1, 5)}
    found["teacher_logits_lowres"] = teacher_logits(model, image)  # must leave the rest as it is
    found["logits_lowres"] = model.coarse_logits(image)
    found["logits"], found["logits_odd"] = model.logits(image), model.logits(odd)
    found["loss"] = model.losses(image, label)["loss"]
    found["loss_weighted"] = model.losses(image, label, weight)["loss"]
    match_all(io, found)


@pytest.mark.parametrize("name", ["hrda_daformer", "hrda_deeplabv2"])
def test_golden_hrda(arrays, name):
    model, io = import_weights(arrays(f"{name}_weights"), SETTINGS, name), arrays(f"{name}_io")
    image, label, weight = map(io.pop, ["image", "label", "pixel_weight"])
    box, inputs = Box(*io.pop("train_box").tolist()), model.normalize(image)
    found = {"teacher_logits_lowres": teacher_logits(model, image)}
    found["context_logits"], found["attention"], *_ = model.both_scales(inputs, box.of(inputs))
    found["logits_lowres"] = model.coarse_logits(image)
    found["train_fused_logits"], found["train_detail_logits"], _ = model.training_logits(
        inputs, box
    )
    losses = model.losses(image, label, weight, box=box)
    found["train_loss_fused"], found["train_loss_detail"] = losses["loss"], losses["loss_detail"]
    match_all(io, found)


@pytest.mark.parametrize("name", ["hrda_daformer", "hrda_deeplabv2"])
def test_golden_sliding_windows(arrays, name):
    model, io = (
        import_weights(arrays(f"{name}_weights"), SETTINGS, name),
        arrays(f"{name}_slide_io"),
    )
    [image] = io.pop("image")
    match_all(io, {"logits": model.scores(image)[None]})


def test_golden_operations(arrays):
    io, found = arrays("ops_io"), {}
    kinds = ["brightness_offset", "contrast", "saturation", "hue_turns"]
    amounts = torch.stack([io.pop(f"jitter_{kind}") for kind in kinds], dim=1)
    images, order = io.pop("image") / 255, io.pop("jitter_order").tolist()
    jittered = [color_jitter(*pair, order) for pair in zip(images, amounts, strict=True)]
    found["jitter_out"] = torch.stack(jittered)
    found["blur_out"] = gaussian_blur(io.pop("blur_image")[0] / 255, io.pop("blur_sigma").item())[
        None
    ]

    labels, things = io.pop("fd_label"), io.pop("fd_classes").tolist()
    cells = thing_cells(labels, things, (8, 8), 0.75)
    found["fd_distance"] = feature_distance(io.pop("fd_student"), io.pop("fd_frozen"), cells)
    found["fd_label_small"] = torch.full((2, 8, 8), 255, dtype=torch.uint8)
    for label in range(19):
        found["fd_label_small"][thing_cells(labels, [label], (8, 8), 0.75)] = label

    found["pseudo_label"], found["pseudo_quality"] = pseudo_labels(io.pop("pseudo_logits"), 0.968)
    match_all(io, found)
