from collections import Counter
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from dec.config import config_from
from dec.data.crops import SourceCrops, TargetCrops
from dec.data.loader import Steps
from dec.data.pool import source_pool, target_pool
from dec.data.samplers import BalancedSampler, CropRule, RareClassSampler
from dec.data.scaled import ScaledMask, scaled_crop
from dec.errors import DecError
from dec.geometry import Resize
from helpers import random_image, save, tiny_config, write_dataset

RULE = CropRule((16, 16))


def draws(draw, count=400):
    rng = np.random.default_rng(0)
    return [draw(rng) for _ in range(count)]


def source_crops(folders, settings=None):
    base = {"DATASETS.TRAIN": list(map(str, folders)), "INPUT.CROP.SIZE": [16, 16]}
    cfg = config_from(base | (settings or {}))
    return SourceCrops(cfg, source_pool(cfg))


@pytest.mark.parametrize(
    ("box", "expected"), [((1280, 720), (704, 1280)), ((2560, 1440), (1407, 2560))]
)
def test_gta5_resizes_as_published(box, expected):
    assert Resize(box)((1052, 1914)) == expected


@pytest.mark.parametrize(("weights", "share"), [([], 0.25), ([3, 1], 0.75)])
def test_sources_are_drawn_by_weight_or_else_by_size(tmp_path, weights, share):
    small = write_dataset(tmp_path / "small", {"a": [[0, 1]]})
    large = write_dataset(tmp_path / "large", dict.fromkeys("abc", ((0, 1),)))
    crops = draws(source_crops([small, large], {"DATASETS.TRAIN_WEIGHTS": weights}))
    drawn = Counter(Path(crop.file_name).parent.parent.name for crop in crops)
    assert drawn["small"] / 400 == pytest.approx(share, abs=0.06)


def test_a_source_cannot_have_coarser_classes(tmp_path):
    folder = write_dataset(tmp_path, {"a": [[8]]}, "values: {8: [car, truck]}")
    with pytest.raises(DecError, match="several classes"):
        source_crops([folder])


def test_a_small_image_is_padded_with_the_mean_colour_and_ignore(tmp_path):
    folder = write_dataset(tmp_path, {"a": [[13, 0], [255, 14]]})
    settings = {"MODEL.CATEGORY": ["truck", "car"], "INPUT.RANDOM_FLIP": "none"}
    [crop] = draws(source_crops([folder], settings), 1)
    assert crop.label[:2, :2].tolist() == [[1, 2], [255, 0]]
    assert (crop.label[2:] == 255).all()
    assert (crop.image[:, 2:] == (124, 116, 104)).all()


def test_image_and_label_stay_aligned(tmp_path):
    label = np.random.default_rng(0).integers(0, 19, (4, 6)).repeat(12, 0).repeat(12, 1)
    folder = write_dataset(tmp_path, {"a": label})
    save(folder / "images/a.png", np.dstack([label * 10] * 3).astype(np.uint8))
    crops = draws(source_crops([folder], {"INPUT.SOURCE.SCALES": [0.7, 2.0]}), 30)
    assert np.mean([crop.image[..., 0] == crop.label * 10 for crop in crops]) > 0.8


def test_balanced_sampling_draws_the_present_classes_alike():
    pixels = np.array([[9000, 0, 0, 0], [8000, 10, 0, 0], [5000, 0, 0, 4000]])
    drawn = draws(BalancedSampler(np.ones(3), RULE, pixels, 1.0).draw, 3000)
    assert all(pixels[image, label] for image, label in drawn)
    shares = np.bincount([label for _, label in drawn]) / 3000
    assert shares == pytest.approx([1 / 3, 1 / 3, 0, 1 / 3], abs=0.03)


@given(st.integers(0, 39), st.integers(0, 9), st.integers(0, 2**32))
def test_a_balanced_crop_holds_its_class(row, column, seed):
    label = np.zeros((40, 10), np.uint8)
    label[row, column] = 1
    sampler = BalancedSampler(np.ones(1), RULE, np.array([[399, 1]]), 1.0)
    crop = label[sampler.window(ScaledMask(label, label.shape), 1, np.random.default_rng(seed))]
    assert (crop.shape, crop.sum()) == ((16, 10), 1)


def test_rare_class_sampling_follows_the_published_formula():
    pixels = np.array([[970_000, 4000, 3000, 0], [980_000, 16_000, 7000, 0]])
    sampler = RareClassSampler(np.ones(2) / 2, RULE, pixels, 3000, 0.01, 0.1)
    odds = np.exp((1 - pixels.sum(0)[:3] / pixels.sum()) / 0.01)
    assert sampler.probabilities == pytest.approx([*odds / odds.sum(), 0])
    drawn = Counter(draws(sampler.draw, 4000))
    assert drawn[0, 2] == 0  # it has 3000 pixels, not more
    assert drawn[1, 2] / 4000 == pytest.approx(odds[2] / odds.sum(), abs=0.03)
    assert drawn[0, 1] == pytest.approx(drawn[1, 1], rel=0.15)


def test_rare_class_sampling_tests_ten_crops_and_takes_the_eleventh():
    label = np.zeros((16, 115), np.uint8)
    label[:, :12] = 1  # more than 8 columns of it are in 4 of the 100 crops
    sampler = RareClassSampler(np.ones(1), RULE, np.array([[1648, 192]]), 0, 0.01, 0.5)
    windows = draws(lambda rng: sampler.window(label, 1, rng), 2000)
    assert np.mean([w[1].start < 4 for w in windows]) == pytest.approx(1 - 0.96**11, abs=0.03)


def test_rare_class_sampling_follows_a_categorys_labels(tmp_path):
    label = np.zeros((16, 64), np.uint8)
    label[:, :4], label[:, -1] = 13, 5  # the pole is rarer, but no class of this category
    settings = {"MODEL.CATEGORY": ["bus", "car"], "INPUT.SAMPLING.RARE.ENABLED": True}
    crops = source_crops([write_dataset(tmp_path, {"a": label})], settings)
    assert crops.sampler.probabilities == pytest.approx([0, 1, 0])


@pytest.mark.parametrize(("other", "passing"), [(None, range(1, 4)), (1, range(1, 8))])
def test_the_crop_rule_spares_other_category(other, passing):
    label = np.ones((16, 115), np.uint8)
    label[:, 1:8], label[:, 0] = 0, 1
    passes = [CropRule((16, 16), 0.75, other)._is_varied(label[:, x : x + 16]) for x in range(100)]
    assert np.flatnonzero(passes).tolist() == [0, *passing]


def test_the_crop_rule_retries():
    label = np.zeros((16, 115), np.uint8)
    label[:, 58:] = 1  # 7 of the 100 crops have 5 to 11 columns of each
    windows = draws(lambda rng: CropRule((16, 16), 0.75)(label, rng), 2000)
    varied = [4 < label[window].sum() / 16 < 12 for window in windows]
    assert np.mean(varied) == pytest.approx(1 - 0.93**11, abs=0.03)


@pytest.mark.parametrize(("sides", "columns"), [(["bottom", "left"], 24), (["bottom"], 32)])
def test_margins_follow_the_image_through_resizing_and_padding(tmp_path, sides, columns):
    folder = write_dataset(
        tmp_path, {"a": np.zeros((40, 64))}, "margins: {bottom: 0.1, left: 0.25}"
    )
    settings = {"DATASETS.TARGET": [str(folder)], "INPUT.TARGET.SCALES": [0.5]}
    cfg = config_from(settings | {"INPUT.CROP.SIZE": [32, 32], "ADAPTATION.MARGINS": sides})
    for crop in draws(TargetCrops(cfg, target_pool(cfg)), 4):
        assert crop.label.sum(axis=1).tolist() == [columns] * 18 + [0] * 14


def test_mapillary_trains_on_two_thirds_of_the_height(tmp_path, monkeypatch):
    monkeypatch.setenv("DETECTRON2_DATASETS", str(tmp_path))
    image = np.zeros((768, 1024, 3), np.uint8)
    image[128:640] = 255
    save(tmp_path / "mapillary/training/images/a.jpg", image)
    settings = {"DATASETS.TARGET": ["mapillary_train"], "INPUT.TARGET.BOX": [64, 32]}
    cfg = config_from(settings | {"INPUT.CROP.SIZE": [32, 64]})
    [crop] = draws(TargetCrops(cfg, target_pool(cfg)), 1)
    assert crop.image.min() > 240


def test_a_sample_depends_on_its_address_alone(scenes):
    cfg = tiny_config(scenes, "unused")
    roles = {"source": SourceCrops(cfg, source_pool(cfg))}

    def images(seed, positions, steps, workers=0):
        loaded = Steps(roles, seed, positions).load(steps, workers, torch.device("cpu"))
        return torch.stack([item["source"].images for item in loaded])

    whole = images(0, range(4), range(5))
    assert torch.equal(images(0, range(2, 4), range(3, 5), workers=2), whole[3:, 2:])
    assert len(whole.flatten(0, 1).unique(dim=0)) == 20
    assert not torch.equal(images(1, range(4), range(5)), whole)


SIDE = st.integers(2, 60)


@given(st.tuples(SIDE, SIDE), st.tuples(SIDE, SIDE), st.data())
def test_cropping_first_equals_resizing_first(size, new_size, data):
    starts = [data.draw(st.integers(0, side - 1)) for side in new_size]
    window, image = tuple(slice(start, start + 20) for start in starts), random_image(*size)
    linear, nearest = (
        cv2.resize(image, new_size[::-1], interpolation=kind)[window]
        for kind in (cv2.INTER_LINEAR, cv2.INTER_NEAREST)
    )
    assert np.array_equal(ScaledMask(image, new_size)[window], nearest)
    # Between pixels of pure noise, OpenCV's steps of 1/32 of a pixel are worth 4 levels each way.
    assert np.allclose(
        scaled_crop(image.__getitem__, size, new_size, window), linear, atol=9, rtol=0
    )


@pytest.mark.parametrize(("capacity", "kept"), [(1e9, 12), (48 * 96 * 4 * 5.5, 5)])
def test_the_cache_is_bounded_shared_by_workers_and_changes_nothing(scenes, capacity, kept):
    cfg = tiny_config(scenes, "unused", {"INPUT.SOURCE.SCALES": [0.5, 2.0]})
    plain, cached = (SourceCrops(cfg, source_pool(cfg), cached=size) for size in (0, capacity))

    def load(crops, workers):
        steps = Steps({"source": crops}, 0, range(4)).load(range(30), workers, torch.device("cpu"))
        return [(item["source"].images, item["source"].labels) for item in steps]

    torch.testing.assert_close(load(cached, workers=2), load(plain, workers=0))
    assert cached._images._filled.sum() == cached._labels._filled.sum() == kept
