import weakref
from functools import partial

import cv2
import numpy as np
import pytest
import torch
from PIL import Image

from dec import DecError, Predictor
from dec.classes import CITYSCAPES
from dec.config import config_from
from dec.inference import Prediction
from dec.inference.inputs import Inputs
from dec.inference.outputs import write_outputs
from dec.inference.writers.base import Destination
from dec.modeling import build_model, save_model
from helpers import TINY_NETWORK, random_image, run_dec, save, write_dataset

EVERYTHING = "indices,label-ids,colors,overlays,categories,confidence,coco,cvat,ranking"


@pytest.fixture
def predict(finished_run):
    model = finished_run / "model.safetensors"
    return lambda *inputs, output: run_dec("predict", model, *inputs, "--output", output)


def written(folder):
    return sorted(
        path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()
    )


def pixels(path):
    with Image.open(path) as file:
        return np.array(file)


def write_video(path, length, codec="mp4v"):
    path.parent.mkdir(parents=True, exist_ok=True)
    video = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*codec), 30, (48, 32))
    for number in range(length):
        video.write(cv2.resize(random_image(2, 2, seed=number), (48, 32)))
    video.release()
    return path


def read_video(path):
    """Its RGB frames, and how many there are to a second."""
    video, frames = cv2.VideoCapture(str(path)), []
    while (bgr := video.read()[1]) is not None:
        frames.append(bgr[..., ::-1])
    return frames, video.get(cv2.CAP_PROP_FPS)


@pytest.mark.parametrize("size", [(1, 1), (75, 107), (33, 2)])
def test_the_predictor_takes_any_size_and_any_view(finished_run, size):
    predictor, rgb = Predictor.load(finished_run / "model.safetensors"), random_image(*size)
    mask = predictor(rgb[..., ::-1].copy()[..., ::-1])
    assert (mask.shape, mask.dtype) == (size, np.uint8)
    assert np.array_equal(mask, predictor(rgb))
    assert list(predictor.category_masks(rgb)) == ["background-traffic", "vehicle-human"]


def test_the_predictor_refuses_what_it_would_misread(finished_run):
    with pytest.raises(DecError, match="H x W x 3 uint8"):
        Predictor.load(finished_run)(random_image() / 255)
    with pytest.raises(DecError, match="is a fuser"):
        Predictor.load(finished_run / "ensemble")


def test_the_predictor_takes_paths_and_lists_and_streams_a_video(finished_run, tmp_path):
    predictor, rgb = Predictor.load(finished_run), random_image(20, 30)
    image, video = save(tmp_path / "a.png", rgb), write_video(tmp_path / "b.mp4", 5)
    for mask in [predictor(image), *predictor([str(image), rgb])]:
        assert np.array_equal(mask, predictor(rgb))
    frames, masks = zip(*predictor.stream(video, every=2), strict=True)
    assert [frame.name for frame in frames] == ["b/000000", "b/000002", "b/000004"]
    assert np.array_equal(masks, predictor(read_video(video)[0][::2]))
    with pytest.raises(DecError, match="is not one image"):
        predictor(video)


def test_tiles_that_are_asked_for_replace_stored_windows(tmp_path):
    stored = {"INPUT.TEST.WINDOW": [32, 32], "INPUT.TEST.STRIDE": [16, 16]}
    save_model(build_model(config_from(TINY_NETWORK | stored)), tmp_path / "model.safetensors")
    predictor, seen = Predictor.load(tmp_path, settings={"INPUT.TEST.TILE": 28}), []
    predictor.model.backbone.register_forward_pre_hook(lambda _, x: seen.append(x[0].shape))
    predictor(random_image(20, 50))
    assert seen == [(2, 3, 20, 26)]


def test_masks_keep_the_inputs_names_and_sizes(predict, finished_run, tmp_path):
    save(tmp_path / "in/day/a.b.JPG", random_image())
    save(tmp_path / "in/night/a.b.png", random_image(30, 21))
    assert (
        predict(tmp_path / "in", save(tmp_path / "é.bmp", random_image()), output=tmp_path / "out")
        == 0
    )
    assert written(tmp_path / "out") == ["day/a.b.png", "night/a.b.png", "é.png"]
    with Image.open(tmp_path / "out/night/a.b.png") as mask:
        assert np.array_equal(mask, Predictor.load(finished_run)(random_image(30, 21)))


def test_an_unreadable_file_does_not_stop_the_rest(predict, tmp_path, capsys):
    save(tmp_path / "in/b.png", random_image())
    (tmp_path / "in/a.png").write_text("no image")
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
    save(tmp_path / "a.jpg", random_image())
    assert [predict(tmp_path, output=tmp_path / "masks") for _ in range(2)] == [0, 0]
    assert written(tmp_path) == ["a.jpg", "masks/a.png"]


def test_inputs_whose_masks_would_collide(predict, tmp_path, capsys):
    inputs = [save(tmp_path / name, random_image()) for name in ("x/a.png", "y/a.jpg")]
    assert predict(*inputs, output=tmp_path / "out") == 1
    assert "have the same name" in capsys.readouterr().err


def test_outputs_of_different_kinds_that_would_collide(predict, tmp_path, capsys):
    for name in ("a.jpg", "colors/a.jpg"):
        save(tmp_path / "in" / name, random_image())
    assert predict(tmp_path / "in", "--write", "indices,colors", output=tmp_path / "out") == 1
    assert "would both be written to" in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_each_kind_of_image(predict, finished_run, tmp_path):
    rgb, out = cv2.resize(random_image(3, 4), (64, 48)), tmp_path / "out"
    image = save(tmp_path / "a.png", rgb)
    assert predict(image, "--write", EVERYTHING, "--no-mixed", output=out) == 0
    predictor = Predictor.load(finished_run, mixed=False)
    mask, colors = predictor(rgb), np.array(CITYSCAPES.colors)
    ids = np.array([7, 8, 11, 12, 13, 17, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 31, 32, 33])
    assert np.array_equal(pixels(out / "a.png"), mask)
    assert np.array_equal(pixels(out / "label-ids/a.png"), ids[mask])
    assert np.array_equal(pixels(out / "colors/a.png"), colors[mask])
    assert np.abs(pixels(out / "overlays/a.jpg") - (rgb + colors[mask]) / 2).mean() < 6
    for name in predictor.categories:
        alone = Predictor.load(finished_run / f"target-{name}", mixed=False)(rgb)
        assert np.array_equal(pixels(out / f"categories/{name}/a.png"), alone)
    [scored] = predictor.model([{"image": torch.from_numpy(rgb).permute(2, 0, 1)}])
    likeliest = scored["sem_seg"].detach().softmax(0).amax(0).numpy()
    assert np.abs(pixels(out / "confidence/a.png") - 255 * likeliest).max() < 0.51


def test_every_output_is_replaced_if_it_is_ours_and_only_then(predict, tmp_path, capsys):
    save(tmp_path / "in/a.png", random_image())
    write_video(tmp_path / "in/b.mp4", 1)
    again = partial(predict, tmp_path / "in", "--write", EVERYTHING, output=tmp_path / "out")
    assert [again(), again()] == [0, 0]
    coco = "annotations/instances_default.json"
    for name in [coco, "cvat.zip", "ranking.csv", "overlays/b.mp4", "b/000000.png"]:
        path = tmp_path / "out" / name
        path.write_text("my own work")
        assert again() == 1
        assert f"{path} would be replaced" in capsys.readouterr().err
        assert path.read_text() == "my own work"
        path.unlink()


@pytest.mark.parametrize(
    ("stage", "kind", "message"),
    [
        ("undivided", "categories", "no category masks"),
        ("dec-table", "confidence", "no probabilities"),
        ("target-vehicle-human", "label-ids", "no id for the model's class 'other category'"),
        ("dec", "colours", "must be one of"),
    ],
)
def test_outputs_that_a_model_cannot_give(finished_run, tmp_path, capsys, stage, kind, message):
    image, options = save(tmp_path / "a.png", random_image()), ["--output", tmp_path / "out"]
    assert run_dec("predict", finished_run / stage, image, "--write", kind, *options) == 1
    assert message in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_a_video_gives_masks_by_frame_and_an_overlay_video(predict, finished_run, tmp_path):
    video, out = write_video(tmp_path / "in/day/a.mp4", 7), tmp_path / "out"
    save(tmp_path / "in/day/a.jpg", random_image())  # as a phone's moving photo has
    assert predict(tmp_path / "in", "--write", "indices,overlays", "--every", 3, output=out) == 0
    masks = [f"day/a/00000{number}.png" for number in (0, 3, 6)]
    assert written(out) == ["day/a.png", *masks, "overlays/day/a.jpg", "overlays/day/a.mp4"]
    (frames, _), (overlays, rate) = read_video(video), read_video(out / "overlays/day/a.mp4")
    assert rate == pytest.approx(10)
    predictor = Predictor.load(finished_run)
    for name, frame, overlay in zip(masks, frames[::3], overlays, strict=True):
        mask = predictor(frame)
        assert np.array_equal(pixels(out / name), mask)
        assert np.abs(overlay - (frame / 2 + predictor.classes.paint(mask) / 2)).mean() < 10


def test_broken_videos_are_reported_and_the_rest_are_written(predict, tmp_path, capsys):
    whole = write_video(tmp_path / "in/c.avi", 20, "MJPG").read_bytes()
    (tmp_path / "in/a.mp4").write_text("no video")
    (tmp_path / "in/b.avi").write_bytes(whole[: len(whole) * 2 // 3])
    assert predict(tmp_path / "in", "--every", 19, output=tmp_path / "out") == 1
    errors = capsys.readouterr().err
    assert "a.mp4 is damaged" in errors
    assert "b.avi ends after" in errors
    assert written(tmp_path / "out") == ["b/000000.png", "c/000000.png", "c/000019.png"]


def test_only_a_few_frames_are_in_memory_at_a_time(tmp_path):
    inputs = Inputs({}, {"a": str(write_video(tmp_path / "a.mp4", 100))})
    seen, alive = [], []

    def predict(rgb):
        seen.append(weakref.ref(rgb))
        alive.append(sum(frame() is not None for frame in seen))
        return Prediction(rgb[..., 0] % 19)

    to = Destination(tmp_path / "out", "dec predict", CITYSCAPES, {})
    assert write_outputs(inputs, predict, ["indices", "overlays", "coco", "cvat"], to) == 0
    assert len(alive) == 100
    assert max(alive) < 20


def test_a_failed_write_is_an_error_and_leaves_no_half_archive(predict, tmp_path, capsys):
    image, out = save(tmp_path / "a.png", random_image()), tmp_path / "out"
    save(out / "colors", random_image(), format="PNG")  # a file where a folder must go
    assert predict(image, "--write", "colors,cvat,coco,ranking", output=out) == 1
    assert "colors" in capsys.readouterr().err
    assert written(out) == ["colors"]


def test_a_damaged_or_newer_model_file(finished_run, tmp_path, capsys):
    whole = (finished_run / "model.safetensors").read_bytes()
    newer = whole.replace(b'format_version\\": 2', b'format_version\\": 3')
    for content, message in [(whole[:-9], "is damaged"), (newer, "has format version 3")]:
        (tmp_path / "model").write_bytes(content)
        assert run_dec("predict", tmp_path / "model", tmp_path, "--output", tmp_path / "out") == 1
        assert f"{tmp_path / 'model'} {message}" in capsys.readouterr().err
