import colorsys
from collections import Counter

import cv2
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from dec.adaptation import (
    StrongAugmentation,
    classmix_masks,
    color,
    color_jitter,
    feature_distance,
    gaussian_blur,
    mask_patches,
    pseudo_labels,
    thing_cells,
)


def rngs(count, seed=0):
    return [np.random.default_rng([seed, index]) for index in range(count)]


@given(arrays(np.uint8, (3, 4, 4), elements=st.sampled_from([0, 1, 2, 7, 255])), st.integers(0, 99))
def test_classmix_pastes_whole_classes_and_half_of_the_batchs(labels, seed):
    values = np.unique(labels)
    labels[0].flat[: len(values)] = values  # so that the first image shows all that it drew
    values = np.unique(labels)
    masks = classmix_masks(torch.from_numpy(labels), rngs(3, seed)).numpy()
    assert len(np.unique(labels[0][masks[0]])) == (len(values) + 1) // 2
    for label, mask in zip(labels, masks, strict=True):
        assert np.array_equal(mask, np.isin(label, label[mask]))


def test_classmix_draws_for_each_image_from_the_whole_batch():
    labels = torch.tensor([0, 1, 2, 255] * 100, dtype=torch.uint8).view(400, 1, 1)
    pasted = classmix_masks(labels, rngs(400)).view(100, 4).float()
    assert pasted.mean(0).tolist() == pytest.approx([0.5] * 4, abs=0.15)


def test_the_quality_is_one_share_for_the_batch():
    probabilities = torch.tensor([[0.97, 0.03], [0.04, 0.96], [0.01, 0.99], [0.6, 0.4]])
    labels, quality = pseudo_labels(probabilities.log().view(4, 2, 1, 1), 0.968)
    assert (labels.flatten().tolist(), quality.item()) == ([0, 1, 1, 0], 0.5)


@given(st.tuples(*[st.integers(0, 255)] * 3), st.floats(0.5, 1.5), st.floats(-0.5, 0.5))
def test_saturation_and_hue_agree_with_colorsys(rgb, gain, turns):
    hue, saturation, value = colorsys.rgb_to_hsv(*(x / 255 for x in rgb))
    expected = colorsys.hsv_to_rgb((hue + turns) % 1, min(saturation * gain, 1), value)
    found = color_jitter(torch.tensor(rgb).view(3, 1, 1) / 255, [0, 1, gain, turns], range(4))
    assert found.flatten().tolist() == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("sigma", [0.15, 0.6, 1.15])
def test_blur_agrees_with_the_published_kernel_of_51(sigma):
    image = np.random.default_rng(0).random((60, 60), np.float32)
    found = gaussian_blur(torch.from_numpy(image)[None], sigma)[0]
    assert np.allclose(found, cv2.GaussianBlur(image, (51, 51), sigma), atol=1e-5)


@pytest.mark.parametrize("shared", [False, True])
def test_what_the_augmentation_draws_per_batch_and_per_image(monkeypatch, shared):
    jitters, blurs, batches = [], [], Counter()
    monkeypatch.setattr(color, "color_jitter", lambda x, *drawn: jitters.append(drawn) or x)
    monkeypatch.setattr(color, "gaussian_blur", lambda x, sigma: blurs.append(sigma) or x)
    for seed, coins in enumerate(rngs(600, 999)):
        before = len(jitters), len(blurs)
        StrongAugmentation(shared=shared)(torch.zeros(2, 3, 1, 1), coins, rngs(2, seed))
        batches.update({f"jitter {len(jitters) - before[0]}", f"blur {len(blurs) - before[1]}"})
    assert set(batches) == {"jitter 0", "jitter 2", "blur 0", "blur 2"}
    assert (batches["jitter 2"] / 600, batches["blur 2"] / 600) == pytest.approx(
        (0.8, 0.5), abs=0.06
    )
    amounts, orders = zip(*jitters, strict=True)
    assert np.min(amounts, 0) == pytest.approx([-0.2, 0.8, 0.8, -0.2], abs=0.01)
    assert np.max(amounts, 0) == pytest.approx([0.2, 1.2, 1.2, 0.2], abs=0.01)
    assert (min(blurs), max(blurs)) == pytest.approx((0.15, 1.15), abs=0.02)
    assert amounts[0] != amounts[1]
    assert (orders[::2] == orders[1::2], blurs[::2] == blurs[1::2]) == (shared, shared)


def test_masking_drops_whole_patches_at_the_ratio():
    fill = torch.full((3, 1, 1), 9.0)
    masked = mask_patches(torch.zeros(50, 3, 64, 96, dtype=torch.uint8), fill, 16, 0.7, rngs(50))
    patches = masked.unflatten(3, (6, 16)).unflatten(2, (4, 16)).mean(dim=(1, 3, 5))
    assert set(patches.unique().tolist()) == {0, 9}
    assert (patches == 9).float().mean() == pytest.approx(0.7, abs=0.04)
    assert not torch.equal(patches[0], patches[1])


def test_a_cell_needs_one_single_thing_class():
    cells = [[1, 1, 1, 255], [1, 1, 2, 2], [1, 1, 255, 255], [0, 0, 0, 0]]
    labels = torch.tensor(cells, dtype=torch.uint8).view(4, 2, 2)
    assert thing_cells(labels, [1, 2], (1, 1), 0.75).flatten().tolist() == [
        True,
        False,
        False,
        False,
    ]


@pytest.mark.parametrize(("cells", "expected"), [([1, 0, 1], 2.5), ([0, 0, 0], 0)])
def test_feature_distance_is_a_plain_norm_with_a_finite_gradient(cells, expected):
    features = torch.tensor([[3.0, 9, 0], [4, 9, 0]]).view(1, 2, 1, 3).requires_grad_()
    distance = feature_distance(features, torch.zeros(1, 2, 1, 3), torch.tensor([[cells]]).bool())
    distance.backward()
    assert distance.item() == expected
    assert features.grad.isfinite().all()
