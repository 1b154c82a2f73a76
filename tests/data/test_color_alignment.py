import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dec.data.color_alignment import align_lab, lab_statistics
from dec.engine import Trainer
from dec.pipeline.recipe import build_recipe
from helpers import random_image, tiny_config


def test_statistics_are_those_of_srgb_under_d65():
    red_and_white = np.array([[[255, 0, 0], [255, 255, 255]]], np.uint8)
    red, white = np.array([53.24, 80.09, 67.20]), np.array([100, 0, 0])
    expected = [(red + white) / 2, abs(red - white) / 2]
    np.testing.assert_allclose(lab_statistics(red_and_white), expected, atol=0.1)


@given(st.integers(0, 1000), st.integers(60, 140))
def test_an_aligned_image_has_the_wanted_statistics(seed, level):
    source, target = random_image(seed=seed) // 2 + 60, random_image(seed=seed + 1) // 6 + level
    aligned = align_lab(source, lab_statistics(source), lab_statistics(target))
    np.testing.assert_allclose(lab_statistics(aligned), lab_statistics(target), atol=0.4)


def test_a_grey_image_gets_no_coloured_noise():
    grey, target = (
        random_image()[..., :1].repeat(3, axis=2) // 4 + 90,
        random_image(seed=1) // 4 + 90,
    )
    aligned = align_lab(grey, lab_statistics(grey), lab_statistics(target))
    assert lab_statistics(aligned)[1, 1:].max() < 0.5


def test_source_crops_take_the_targets_colours(scenes, tmp_path):
    def lightness(settings, role):
        whole = {"INPUT.CROP.SIZE": [48, 96], "ADAPTATION.METHODS": ["DACS"]}
        trainer = Trainer(tiny_config(scenes, tmp_path, whole | settings))
        crops = [x[role].images.permute(0, 2, 3, 1) for x in trainer.load(range(8))]
        return lab_statistics(np.concatenate(crops).reshape(-1, 96, 3))[0, 0]

    target = lightness({}, "target")
    assert lightness({"INPUT.SOURCE.LAB": True}, "source") == pytest.approx(target, abs=3)
    assert abs(lightness({}, "source") - target) > 10


def test_the_source_only_baseline_never_sees_the_target(scenes, tmp_path):
    recipe = build_recipe(tiny_config(scenes, tmp_path, {"INPUT.SOURCE.LAB": True}))
    assert recipe.final == "undivided"
    settings = recipe.specs["source-only"].read_settings()
    assert (settings["INPUT.SOURCE.LAB"], settings["DATASETS.TARGET"]) == (False, [])
