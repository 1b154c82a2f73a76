import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image

from dec.classes import CITYSCAPES, Classes
from dec.data import get_datasets
from dec.errors import DecError
from helpers import random_image, save

EXPECTED = np.array([[0, 13, 255], [10, 10, 0]], np.uint8)
IDS = np.array([[7, 26, 0], [23, 23, 7]], np.uint8)
ROAD, CAR, SKY = (128, 64, 128), (0, 0, 142), (70, 130, 180)
COLORS = np.array([[ROAD, CAR, (0, 0, 0)], [SKY, SKY, ROAD]], np.uint8)
OWN_IDS = "values: {7: Road, 26: CAR, 0: ignore, '23': sky}"
OWN_COLORS = "values: {'128,64,128': road, '#00008e': car, '0, 0, 0': ignore, '70 130 180': sky}"
MIXED = "values: {7: road, 26: car, 0: ignore, 23: sky, '128,64,128': road, '0,0,142': car, '70,130,180': sky}"  # noqa: E501


def decoder(folder, description="", classes=CITYSCAPES):
    (folder / "dataset.yaml").write_text(description)
    return get_datasets(folder)[0].decoder(classes)


def decode(folder, description, pixels, name="a.png", **options):
    return decoder(folder, description).read(str(save(folder / name, pixels, **options)))


@pytest.mark.parametrize("description", ["encoding: cityscapes-ids", OWN_IDS, MIXED])
@pytest.mark.parametrize("mode", ["L", "LA", "RGB", "RGBA", "I;16", "P"])
def test_ids_in_any_mode(tmp_path, description, mode):
    palette = random_image(1, 35) if mode == "P" else None
    image = Image.fromarray(IDS).convert(mode if palette is None else "L")
    assert np.array_equal(decode(tmp_path, description, image, palette=palette), EXPECTED)


@pytest.mark.parametrize("description", ["encoding: cityscapes-colors", OWN_COLORS])
@pytest.mark.parametrize("mode", ["RGB", "RGBA", "P"])
@pytest.mark.parametrize("name", ["a.png", "a.tif", "a.bmp"])
def test_colours_in_any_mode(tmp_path, description, mode, name):
    image = Image.fromarray(COLORS).convert(mode, palette=Image.Palette.ADAPTIVE)
    assert np.array_equal(decode(tmp_path, description, image, name), EXPECTED)


def test_ids_and_colours_in_one_table(tmp_path):
    assert np.array_equal(decode(tmp_path, MIXED, COLORS), EXPECTED)


@pytest.mark.parametrize("depth", [np.uint8, np.uint16])
def test_ids_in_one_channel(tmp_path, depth):
    cv2.imwrite(str(tmp_path / "a.png"), np.dstack([IDS + 1, IDS + 9, IDS]).astype(depth))
    found = decoder(tmp_path, f"{OWN_IDS}\nchannel: red").read(str(tmp_path / "a.png"))
    assert np.array_equal(found, EXPECTED)


def test_ids_above_255(tmp_path):
    label = np.array([[300, 44]], np.uint16)
    assert decode(tmp_path, "values: {300: car, 44: sky}", label).tolist() == [[13, 10]]


def test_a_grey_label_that_an_optimiser_gave_a_palette(tmp_path):
    greys, indices = np.unique(IDS, return_inverse=True)
    options = {"pixels": indices.astype(np.uint8), "palette": np.repeat(greys, 3)}
    assert np.array_equal(decode(tmp_path, OWN_IDS, **options), EXPECTED)
    with pytest.raises(DecError, match="ambiguous"):  # here 1, 2 and 3 are ids too
        decode(tmp_path, "encoding: cityscapes-ids", **options)


@pytest.mark.parametrize("white", [1, 255])
def test_a_one_bit_label(tmp_path, white):
    label = np.array([[False, True]])
    assert decode(tmp_path, f"values: {{0: road, {white}: car}}", label).tolist() == [[0, 13]]


@given(arrays(np.uint8, (4, 5), elements=st.sampled_from([*range(19), 255])))
def test_painting_and_decoding_are_inverses(tmp_path_factory, label):
    folder = tmp_path_factory.mktemp("painted")
    found = decode(folder, "encoding: cityscapes-colors", CITYSCAPES.paint(label))
    assert np.array_equal(found, label)


def test_a_standard_table_serves_a_recipe_with_fewer_classes(tmp_path):
    found = decoder(tmp_path, "encoding: cityscapes-ids", Classes.named(["car", "road"]))
    assert found.read(str(save(tmp_path / "a.png", IDS))).tolist() == [[1, 0, 255], [255, 255, 1]]


def test_a_label_drawn_on_a_photos_stored_pixels_turns_with_it(tmp_path):
    exif = Image.Exif()
    exif[274] = 6  # show it turned clockwise
    image = str(save(tmp_path / "photo.jpg", random_image(2, 3), exif=exif))
    upright = np.rot90(EXPECTED, -1)
    for label in (EXPECTED, upright):
        found = decoder(tmp_path).read(str(save(tmp_path / "a.png", label)), image)
        assert np.array_equal(found, upright)


@pytest.mark.parametrize(
    ("description", "pixels", "name", "message"),
    [
        ("", IDS, "a.png", r"a\.png holds the values 23; 26"),
        (OWN_COLORS, COLORS + 1, "a.png", r"a\.png holds .*129,65,129"),
        ("", COLORS, "a.png", r"a\.png is a colour label"),
        ("", EXPECTED, "a.jpg", r"a\.jpg is a JPEG"),
        (OWN_COLORS, random_image(), "a.png", "antialiasing"),
        ("values: {7: raod}", IDS, "a.png", r"dataset\.yaml.*Did you mean 'road'"),
        ("values: {7: road, 7: car}", IDS, "a.png", "given twice"),
        ("values: {seven: road}", IDS, "a.png", "neither an id"),
        ("values: {7: }", IDS, "a.png", "needs a class name"),
        ("encoding: rgb", IDS, "a.png", "must be one of"),
        ("value: {7: road}", IDS, "a.png", "a key is 'value'"),
        ("margins: {bottom: 120}", IDS, "a.png", "share of the image"),
    ],
)
def test_faults_name_the_file_and_the_cause(tmp_path, description, pixels, name, message):
    with pytest.raises(DecError, match=message):
        decode(tmp_path, description, pixels, name)


def test_ids_with_leading_zeros_are_decimal(tmp_path):
    """YAML 1.1 reads 010 as 8."""
    assert decode(tmp_path, "values: {010: car}", np.array([[10]], np.uint8)).tolist() == [[13]]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_description_saved_on_windows(tmp_path, encoding):
    text = "values:\r\n  7: Road\r\n  26: car\r\n  0: Ignore\r\n  23: SKY\r\n"
    (tmp_path / "dataset.yaml").write_bytes(text.encode(encoding))
    found = get_datasets(tmp_path)[0].decoder(CITYSCAPES).read(str(save(tmp_path / "a.png", IDS)))
    assert np.array_equal(found, EXPECTED)
