import numpy as np
import pytest
from PIL import Image

from dec import DecError, Predictor
from helpers import picture, run_dec, save, write_dataset


@pytest.fixture
def predict(finished_run):
    model = finished_run / "model.safetensors"
    return lambda *inputs, output: run_dec("predict", model, *inputs, "--output", output)


def written(folder):
    return sorted(
        path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()
    )


@pytest.mark.parametrize("size", [(1, 1), (75, 107), (33, 2)])
def test_the_predictor_takes_any_size_and_any_view(finished_run, size):
    predictor, rgb = Predictor.load(finished_run / "model.safetensors"), picture(*size)
    mask = predictor(rgb[..., ::-1].copy()[..., ::-1])
    assert (mask.shape, mask.dtype) == (size, np.uint8)
    assert np.array_equal(mask, predictor(rgb))
    assert list(predictor.category_masks(rgb)) == ["background-traffic", "vehicle-human"]


def test_the_predictor_refuses_what_it_would_misread(finished_run):
    with pytest.raises(DecError, match="H x W x 3 uint8"):
        Predictor.load(finished_run)(picture() / 255)
    with pytest.raises(DecError, match="is a fuser"):
        Predictor.load(finished_run / "ensemble")


def test_masks_keep_the_inputs_names_and_sizes(predict, finished_run, tmp_path):
    save(tmp_path / "in/day/a.b.JPG", picture())
    save(tmp_path / "in/night/a.b.png", picture(30, 21))
    assert (
        predict(tmp_path / "in", save(tmp_path / "é.bmp", picture()), output=tmp_path / "out") == 0
    )
    assert written(tmp_path / "out") == ["day/a.b.png", "night/a.b.png", "é.png"]
    with Image.open(tmp_path / "out/night/a.b.png") as mask:
        assert np.array_equal(mask, Predictor.load(finished_run)(picture(30, 21)))


def test_an_unreadable_file_does_not_stop_the_rest(predict, tmp_path, capsys):
    save(tmp_path / "in/b.png", picture())
    (tmp_path / "in/a.png").write_text("no picture")
    assert predict(tmp_path / "in", output=tmp_path / "out") == 1
    assert "a.png is empty, damaged" in capsys.readouterr().err
    assert written(tmp_path / "out") == ["b.png"]


@pytest.mark.parametrize("output", ["images", "labels"])
def test_neither_inputs_nor_labels_are_replaced(predict, tmp_path, output):
    path = write_dataset(tmp_path, {"a": [[1, 2]]}) / output / "a.png"
    before = path.read_bytes()
    assert predict(tmp_path, output=tmp_path / output) == 1
    assert path.read_bytes() == before


def test_predicting_twice_into_the_input_folder(predict, tmp_path):
    save(tmp_path / "a.jpg", picture())
    assert [predict(tmp_path, output=tmp_path / "masks") for _ in range(2)] == [0, 0]
    assert written(tmp_path) == ["a.jpg", "masks/a.png"]


def test_inputs_whose_masks_would_collide(predict, tmp_path, capsys):
    inputs = [save(tmp_path / name, picture()) for name in ("x/a.png", "y/a.jpg")]
    assert predict(*inputs, output=tmp_path / "out") == 1
    assert "have the same name" in capsys.readouterr().err
