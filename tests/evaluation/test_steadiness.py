import numpy as np
import pytest

from dec.evaluation.steadiness import agreement, lead, steadiness


def stripes(seed):
    """Bright bars on a dark ground, of 30 and of 10 pixels."""
    image, left = np.zeros((50, 200, 3), np.uint8), 10 + 10 * (seed % 4)
    image[:, left : left + 30] = image[:, left + 80 : left + 90] = 255
    return image


def by_brightness(rgb):
    return (rgb[..., 0] > 127).view(np.uint8)


def by_place(rgb):
    mask = np.zeros(rgb.shape[:2], np.uint8)
    mask[:, 20:60] = 1
    return mask


def sure_of_nothing_there(rgb):
    return np.zeros(rgb.shape[:2], np.uint8)


def agreements(segment, images=8):
    return np.array([agreement(segment, x, segment(x), 2) for x in map(stripes, range(images))])


def test_a_model_that_follows_the_image_leads_those_that_ignore_it():
    good, blind, empty = map(agreements, [by_brightness, by_place, sure_of_nothing_there])
    assert steadiness(good) == 100
    assert steadiness(empty) == 50
    # Columns 20 to 60 of the frame are 0 to 30 of the 140 inside it, and 0 to 43 at full size.
    assert steadiness(blind) == pytest.approx(100 * (23 / 60 + 140 / 177) / 2)
    assert [lead(good, blind), lead(empty, good), lead(good, good)] == [1, -1, 0]


def test_too_few_images_or_a_lead_that_one_image_makes_tell_nothing():
    good, empty = agreements(by_brightness), agreements(sure_of_nothing_there)
    assert lead(good[:7], empty[:7]) == 0
    spoilt = np.concatenate([agreements(by_place, 1), good[1:]])
    assert steadiness(good) - steadiness(spoilt) > 3
    assert lead(good, spoilt) == 0


@pytest.mark.parametrize("size", [(1, 1), (1, 9), (7, 2)])
def test_any_size_of_image_works(size):
    image = np.full((*size, 3), 255, np.uint8)
    assert (
        agreement(by_brightness, image, by_brightness(image), 2)[:, 1].tolist()
        == [np.prod(size)] * 3
    )
