"""The loop of `dec pick` and `dec correct`. True labels stand for a person's corrections."""

import json
import re
import shutil
import zipfile

import numpy as np
import pytest
import torch
from PIL import Image

from dec import DecError, Predictor, load_config
from dec.classes import CITYSCAPES
from dec.data import get_datasets, read_picture
from dec.data.crops import SourceCrops
from dec.data.layouts.brush_runs import encode_brush
from dec.data.media.provenance import PREDICT, write_image
from dec.data.media.video import VideoFrame, writing_video
from dec.data.own_folders import file_digests
from dec.data.pool import source_pool
from dec.engine.student import build_student
from dec.evaluation.evaluator import SegmentationEvaluator
from dec.modeling import build_model, load_model, save_model
from dec.pipeline.correcting import correction_config
from dec.pipeline.labelled import Handover, with_corrections
from helpers import (
    ROOT,
    TINY_VIT,
    random_image,
    results_of,
    run_dec,
    save,
    tiny_config,
    write_recipe,
)

STEPS = ["SOLVER.MAX_ITER", "2"]
UNDIVIDED = {"DEC.DIVISION": "", "ADAPTATION.METHODS": []}


@pytest.fixture(scope="module", autouse=True)
def _without_reports():
    """They take longer than the runs. A test that is about one draws it with `dec report`."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("dec.api.refresh_report", lambda *_: None)
        yield


@pytest.fixture(scope="module")
def first(scenes, tmp_path_factory):
    """A read-only undivided run whose target is a video, and the pick of three of its frames."""
    folder = tmp_path_factory.mktemp("loop")
    with writing_video(folder / "marked.mp4", (48, 96), "camera") as add:
        for number, path in enumerate(sorted((scenes / "target/images").iterdir())):
            add(VideoFrame(number, read_picture(path), number / 25, 1 / 25))
    video = (folder / "marked.mp4").rename(folder / "drive.mp4")
    settings = UNDIVIDED | {"DATASETS.TARGET": [str(video)]}
    recipe = write_recipe(folder / "a.yaml", scenes, settings, roles=False)
    assert run_dec("run", "--config-file", recipe, "--output", folder / "run") == 0
    assert run_dec("pick", folder / "run", video, "--count", 3, "--output", folder / "todo") == 0
    return folder


@pytest.fixture
def todo(first, tmp_path):
    return shutil.copytree(first / "todo", tmp_path / "todo")


def names_in(pick):
    return (pick / "names.txt").read_text().replace("/", "_").split()


def truth(scenes, name):
    return pixels(scenes / f"target/labels/{int(name[-4:]):04d}.png")


def pixels(path):
    return np.array(Image.open(path))


def stored(run):
    return {path.stem: pixels(path) for path in (run / "corrections/labels").iterdir()}


def draw_in_labelme(pick, name, label):
    """Returns the mask that should come of it."""
    path = pick / f"labelme/{name}.json"
    content = json.loads(path.read_text())
    content["shapes"].append(
        {"label": label, "points": [[2, 3], [21, 12]], "shape_type": "rectangle"}
    )
    path.write_text(json.dumps(content))
    mask = pixels(pick / f"masks/{name}.png")
    mask[3:13, 2:22] = CITYSCAPES.index(label, "") if label in CITYSCAPES else 19
    return mask


def cvat_export(pick, masks, path):
    """As CVAT writes it without images: the pick's own archive, with these masks in it."""
    with zipfile.ZipFile(pick / "cvat.zip") as ours:
        ours.extractall(folder := path.with_name("unzipped"))
    for name, mask in masks.items():
        save(folder / f"SegmentationClass/{name}.png", CITYSCAPES.paint(mask))
    shutil.make_archive(path.with_suffix(""), "zip", folder)
    return path


def label_studio_export(pick, masks, path):
    """Every task is submitted, and these with other masks."""
    tasks = json.loads((pick / "label-studio.json").read_text())
    for task in tasks:
        [prediction] = task.pop("predictions")
        regions = prediction["result"]
        if (mask := masks.get(task["data"]["name"].removesuffix(".png"))) is not None:
            values = (
                {"rle": encode_brush(mask == x), "brushlabels": [CITYSCAPES.names[x]]}
                for x in set(mask.flat) - {255}
            )
            regions = [regions[0] | {"value": value} for value in values]
        task["annotations"] = [{"result": regions}]
    path.write_text(json.dumps(tasks))
    return path


def coco_export(boxes, path):
    """Without its images. Each has a square of this class, or none."""
    names = sorted(set(filter(None, boxes.values())))
    square = {"segmentation": [[2, 2, 20, 2, 20, 20, 2, 20]], "iscrowd": 0}
    content = {
        "images": [{"id": x, "file_name": f"{x}.png", "height": 48, "width": 96} for x in boxes],
        "categories": [{"id": name, "name": name} for name in names],
        "annotations": [square | {"image_id": x, "category_id": y} for x, y in boxes.items() if y],
    }
    path.write_text(json.dumps(content))
    return path


def gathered(run, given, output, settings=None):
    """The config of `dec correct`, which has stored the corrections and trained nothing."""
    changes = load_config(None, {"OUTPUT_DIR": str(output)} | (settings or {}))
    return correction_config(run, Handover([str(x) for x in given]), changes, overwrite=False)


def test_twice_round_the_loop_from_a_video(first, todo, scenes, tmp_path, capsys):
    untouched, (painted, drawn, left) = file_digests(first / "run"), names_in(todo)
    predicted = Predictor.load(first / "run")(read_picture(todo / f"images/{left}.png"))
    assert np.array_equal(pixels(todo / f"masks/{left}.png"), predicted)
    expected = {painted: truth(scenes, painted), drawn: draw_in_labelme(todo, drawn, "puddle")}
    expected[painted][:10] = 255
    save(todo / f"masks/{painted}.png", CITYSCAPES.paint(expected[painted]))
    second = tmp_path / "run2"
    assert run_dec("correct", first / "run", todo, "--output", second, *STEPS) == 0
    said = capsys.readouterr().err
    assert "Nobody has changed 1 mask(s)" in said
    assert f"masks/{left}.png" in said
    np.testing.assert_equal(stored(second), expected)
    assert Predictor.load(second).classes.names == (*CITYSCAPES.names, "puddle")
    rows, [[old]] = (
        results_of(second)["rows"],
        map(dict.values, results_of(first / "run")["rows"].values()),
    )
    assert rows["before"]["val"]["mIoU"] == old["mIoU"]
    assert f"mIoU went from {old['mIoU']:.1f} to {rows['corrected']['val']['mIoU']:.1f}" in said
    assert run_dec("report", second) == 0
    page = (second / "report.html").read_text("utf-8")
    assert "puddle" in page
    assert "puddle" not in re.search(r"labelled images lack <b>(.*?)</b>", page)[1]
    assert file_digests(first / "run") == untouched

    again = tmp_path / "todo2"
    assert run_dec("pick", second, first / "drive.mp4", "--count", 9, "--output", again) == 0
    assert set(names_in(again)) == {f"drive_{x:06d}" for x in range(6)} - {painted, drawn}
    shutil.rmtree(todo)
    one, other = ({name: truth(scenes, name)} for name in names_in(again)[:2])
    exports = [
        cvat_export(again, one, tmp_path / "task.zip"),
        label_studio_export(again, other, tmp_path / "project.json"),
    ]
    command = ["correct", second, *exports, "--output", tmp_path / "run3", *STEPS]
    assert run_dec(*command) == 0
    assert "Nobody has changed 2 mask(s)" in capsys.readouterr().err
    np.testing.assert_equal(stored(tmp_path / "run3"), expected | one | other)
    assert run_dec(*command) == 0
    assert run_dec("run", "--config-file", tmp_path / "run3/config.yaml") == 0
    assert capsys.readouterr().err.count("0 of 2 stages to run") == 2


def test_without_a_validation_set_corrections_are_held_out_in_turn(first, scenes, tmp_path):
    masks = {f"drive/{x:06d}": truth(scenes, f"{x:04d}") for x in (1, 4)}
    for name, mask in masks.items():  # bare masks, whose frames must come from the video
        save(tmp_path / f"fixed/{name}.png", mask)
    run = shutil.copytree(first / "run", tmp_path / "elsewhere/run")
    options = ["--output", tmp_path / "run2", *STEPS, "DATASETS.TEST", "[]"]
    assert run_dec("correct", run, tmp_path / "fixed", *options) == 0
    right = either = 0
    for fold, (name, mask) in enumerate(masks.items(), start=1):
        pool = source_pool(load_config(tmp_path / f"run2/fold-{fold}/config.yaml"))
        flat = name.replace("/", "_")
        assert len(pool) == 13
        assert pool.records[12]["image_id"] != flat
        image = read_picture(tmp_path / f"run2/corrections/images/{flat}.png")
        filmed = read_picture(scenes / f"target/images/{name[-4:]}.png")
        assert np.abs(image.astype(int) - filmed).mean() < 10
        is_road = Predictor.load(tmp_path / f"run2/fold-{fold}")(image) == 0
        right += (is_road & (mask == 0)).sum()
        either += ((is_road & (mask != 255)) | (mask == 0)).sum()
    scores = json.loads((tmp_path / "run2/held-out/scores.json").read_text())["scores"]
    assert scores["corrected"]["corrections"]["IoU"]["road"] == pytest.approx(100 * right / either)

    for number in (0, 1, 2):  # the model has learnt from 1, so that cannot be held out again
        save(tmp_path / f"fixed/drive/{number:06d}.png", truth(scenes, f"{number:04d}")[::-1])
    cfg = gathered(tmp_path / "run2", [tmp_path / "fixed"], tmp_path / "run3")
    assert list(cfg.DEC.IN_TURN) == ["drive_000000", "drive_000002"]
    assert np.array_equal(stored(tmp_path / "run3")["drive_000001"], truth(scenes, "0001")[::-1])


def test_labelme_and_coco_without_their_images(first, todo, tmp_path, capsys):
    name, other, _ = names_in(todo)
    drawn = draw_in_labelme(todo, name, "bus")
    files = shutil.move(todo / "labelme", tmp_path / "files")
    frame = f"frame_{other[-6:]}"
    coco = coco_export({frame: "road"}, tmp_path / "coco.json")
    gathered(first / "run", [files, coco], run := tmp_path / "run2")
    assert f"by their names in {first / 'drive.mp4'}." in capsys.readouterr().err
    assert stored(run).keys() == {name, frame}
    assert np.array_equal(stored(run)[name], drawn)
    assert stored(run)[frame][[10, 30], 10].tolist() == [0, 255]
    for own, picked in [(name, name), (frame, other)]:
        images = run / f"corrections/images/{own}.png", todo / f"images/{picked}.png"
        assert np.array_equal(*map(pixels, images))


def test_an_image_without_shapes_is_background_only_if_it_was_picked(first, todo, tmp_path, capsys):
    drawn, cleared, _ = names_in(todo)
    unseen = min({f"drive_{x:06d}" for x in range(6)} - set(names_in(todo)))
    coco = coco_export({drawn: "crack", cleared: None, unseen: None}, tmp_path / "coco.json")
    own = {"CLASSES.NAMES": ["background", "crack"], "DATASETS.TARGET": [str(first / "drive.mp4")]}
    with_corrections(load_config(None, own), Handover([str(coco)]), tmp_path / "run")
    assert stored(tmp_path / "run").keys() == {drawn, cleared}
    assert f"({unseen}.png)" in capsys.readouterr().err


def test_unchanged_masks_are_known_in_any_order_of_the_classes(todo, tmp_path):
    draw_in_labelme(todo, name := names_in(todo)[0], "bus")
    cfg = load_config(None, {"CLASSES.NAMES": list(reversed(CITYSCAPES.names))})
    with_corrections(cfg, Handover([str(todo)]), tmp_path / "run")
    assert stored(tmp_path / "run").keys() == {name}


def test_the_frames_that_predict_saved_stay_data(scenes, tmp_path):
    write_image(frame := tmp_path / "out/frames/drive/000002.jpg", random_image(48, 96), PREDICT)
    save(tmp_path / "fixed/000002.png", truth(scenes, "0002"))
    given = Handover([str(tmp_path / "fixed")], images=[str(frame)])
    cfg, _ = with_corrections(load_config(), given, tmp_path / "run")
    [copy] = get_datasets(cfg.DATASETS.LABELLED[0])[0].images().values()  # as `dec pick` asks
    assert np.array_equal(read_picture(copy), read_picture(frame))


def test_images_of_more_than_8_bits(first, scenes, tmp_path):
    """A thermal camera's, whose range is that of all its images and not of each."""
    for folder, name, offset in [("target", 0, 0), ("target", 1, 400), ("val", 0, 200)]:
        grey = read_picture(scenes / f"{folder}/images/{name:04d}.png").sum(axis=2)
        save(tmp_path / f"all/{folder}{name}.png", (grey + 7000 + offset).astype(np.uint16))
    shutil.copytree(tmp_path / "all", tmp_path / "val/images", ignore=shutil.ignore_patterns("t*"))
    save(tmp_path / "val/labels/val0.png", pixels(scenes / "val/labels/0000.png"))
    val, todo = {"DATASETS.TEST": [str(tmp_path / "val")]}, tmp_path / "todo"
    assert run_dec("pick", first / "run", tmp_path / "all", "--output", todo) == 0
    draw_in_labelme(todo, "target0", "bus")
    gathered(first / "run", [todo], tmp_path / "run2", val)
    draw_in_labelme(todo, "val0", "bus")
    with pytest.raises(DecError, match=r"(?s)1 labelled image.* also in a validation set.*val0"):
        gathered(first / "run", [todo], tmp_path / "run3", val)

    coco = coco_export({"target0": "road"}, tmp_path / "coco.json")
    own = val | {"DATASETS.TARGET": [str(tmp_path / "all")]}
    shutil.rmtree(todo)
    run = tmp_path / "run4"
    options = ["--output", run, *STEPS, *(str(x) for pair in own.items() for x in pair)]
    assert run_dec("correct", first / "run", coco, *options) == 0
    black, white = (model := Predictor.load(run)).value_range
    assert 7000 <= black < 7400 < white - 400
    seen = read_picture(tmp_path / "all/target0.png", value_range=model.value_range)
    assert np.array_equal(pixels(run / "corrections/images/target0.png"), seen)


def test_a_run_of_release_0_2(tmp_path, monkeypatch):
    monkeypatch.chdir(folder := shutil.copytree(ROOT / "tests/fixtures/v1", tmp_path / "v1"))
    save(folder / "new/a.png", read_picture("target/images/0000.png")[::-1])
    assert run_dec("pick", "run", "new", "--output", "todo") == 0
    draw_in_labelme(folder / "todo", "a", "bus")
    assert run_dec("correct", "run", "todo", "--output", "run2", *STEPS) == 0
    before = results_of(folder / "run2")["rows"]["before"]["target"]
    assert before["IoU"] == results_of(folder / "run")["rows"]["dec"]["target"]["IoU"]


def test_minutes_scale_the_steps_once(first, todo, tmp_path, capsys):
    draw_in_labelme(todo, names_in(todo)[0], "bus")
    command = ["correct", first / "run", todo, "--output", tmp_path / "run2", "--minutes", 0.001]
    assert run_dec(*command) == 0
    assert load_config(tmp_path / "run2/corrected/config.yaml").SOLVER.MAX_ITER < 440
    assert run_dec(*command) == 0
    assert "0 of 2 stages to run" in capsys.readouterr().err


def test_the_record_of_a_later_release_is_refused(first, todo, tmp_path):
    record = json.loads((todo / ".dec.json").read_text())
    assert record["format_version"] == 1
    (todo / ".dec.json").write_text(json.dumps(record | {"format_version": 2}))
    with pytest.raises(DecError, match=r"\.dec\.json has format version 2"):
        gathered(first / "run", [todo], tmp_path / "run2")


@pytest.mark.parametrize(("label", "fuser"), [("bus", "EnsembleModel"), ("puddle", "TableFuser")])
def test_a_divided_model(finished_run, todo, tmp_path, label, fuser):
    draw_in_labelme(todo, names_in(todo)[0], label)
    assert run_dec("correct", finished_run, todo, "--output", tmp_path / "run2", *STEPS) == 0
    old, new = load_model(finished_run), load_model(tmp_path / "run2")
    assert type(new.fuser).__name__ == fuser
    assert label in new.categories["vehicle-human"].member_names
    for before, after in zip(old.category_models, new.category_models, strict=True):
        change = (before.backbone.stem.conv1.weight - after.backbone.stem.conv1.weight).abs().max()
        assert 0 < change < 0.002  # two steps of the warm-up, from its own weights
    assert results_of(tmp_path / "run2")["rows"]["before"]["val"]["mIoU"] == pytest.approx(
        results_of(finished_run)["rows"]["dec"]["val"]["mIoU"]
    )


@pytest.mark.parametrize("kind", ["undivided", "shared", "category"])
def test_a_new_class_changes_no_prediction_until_it_is_trained(scenes, tmp_path, kind):
    def config(things):
        classes = {"CLASSES.NAMES": ["soil", "sky", *things]}
        shared = {"DEC.CATEGORIES": {"stuff": ["soil", "sky"], "things": things}}
        own = {
            "shared": shared | {"MODEL.META_ARCHITECTURE": "SharedDEC"},
            "category": {"MODEL.CATEGORY": things},
        }
        return tiny_config(scenes, tmp_path / "out", TINY_VIT | classes | own.get(kind, {}))

    torch.manual_seed(1)
    save_model(old := build_model(config(["crop", "weed"])).eval(), tmp_path / "old.safetensors")
    cfg = config(["crop", "weed", "stone", "pipe"])
    cfg.MODEL.WEIGHTS = str(tmp_path / "old.safetensors")
    new = build_student(cfg, torch.device("cpu")).eval()
    image = torch.from_numpy(read_picture(scenes / "val/images/0000.png")).permute(2, 0, 1)
    with torch.no_grad():
        named = [np.array(x.category.labels.names)[x.predict(image)] for x in (old, new)]
    assert len(np.unique(named[0])) > 1
    assert np.array_equal(*named)


def test_a_shared_model_is_picked_for_and_corrected(scenes, tmp_path):
    settings = {
        "MODEL.META_ARCHITECTURE": "SharedDEC",
        "ADAPTATION.METHODS": [],
        "DATASETS.TEST": [],
    }
    recipe = write_recipe(tmp_path / "a.yaml", scenes, settings, roles=False)
    run, todo = tmp_path / "run", tmp_path / "todo"
    assert run_dec("run", "--config-file", recipe, "--output", run) == 0
    assert run_dec("pick", run, scenes / "target", "--count", 1, "--output", todo) == 0
    draw_in_labelme(todo, names_in(todo)[0], "puddle")
    assert run_dec("correct", run, todo, "--output", tmp_path / "run2", *STEPS) == 0
    model = load_model(tmp_path / "run2")
    assert type(model).__name__ == "SharedDEC"
    assert model.categories["vehicle-human"].member_names[-1] == "puddle"


def test_bad_corrections_are_refused_before_anything_is_written(
    first, todo, scenes, tmp_path, capsys
):
    def error(*given, run=first / "run", output=tmp_path / "run2"):
        assert run_dec("correct", run, *given, "--output", output, *STEPS) == 1
        assert not (tmp_path / "run2").exists()
        return capsys.readouterr().err

    name = names_in(todo)[0]
    assert "Nobody has changed any" in error(todo)
    assert "Nobody has changed any" in error(todo / "cvat.zip")
    assert "has no labels in a layout" in error(todo / "label-studio.json")
    assert "is a video" in error(first / "drive.mp4")
    assert "not a run's folder" in error(todo, run=first / "run/source-only")
    assert "stays as it is" in error(todo, output=first / "run/again")
    assert "DATASETS.LABELLED_SHARE 1" in error(todo, "DATASETS.TRAIN", "[gone]")
    save(tmp_path / "lost/labels/nowhere.png", truth(scenes, "0000"))
    assert "with --images:\n  nowhere" in error(tmp_path / "lost")
    save(tmp_path / "seen/images/a.jpg", read_picture(scenes / "val/images/0001.png"), quality=95)
    shutil.copytree(
        scenes / "val/labels", tmp_path / "seen/labels", ignore=lambda *_: ["0000.png", "0002.png"]
    )
    (tmp_path / "seen/labels/0001.png").rename(tmp_path / "seen/labels/a.png")
    assert "also in a validation set" in error(tmp_path / "seen")
    draw_in_labelme(todo, name, "bus")
    save(todo / f"masks/{name}.png", truth(scenes, name))
    assert "correct the same image in different ways" in error(todo)
    draw_in_labelme(todo, name, "sidewlak")
    assert "the run has 'sidewalk'" in error(todo)


def test_scores_are_reused_and_a_run_is_replaced_only_with_overwrite(
    first, todo, tmp_path, capsys, monkeypatch
):
    scored, compare = [], SegmentationEvaluator.compare
    monkeypatch.setattr(
        SegmentationEvaluator, "compare", lambda *x: scored.append(x) or compare(*x)
    )
    name, *_ = names_in(todo)
    command = ["correct", first / "run", todo, "--output", tmp_path / "run2", *STEPS]
    earlier = draw_in_labelme(todo, name, "bus")
    assert run_dec(*command) == 0
    assert 3 <= len(scored) < 6  # the three images, with the new model alone
    before = results_of(tmp_path / "run2")["rows"]["before"]
    assert before == results_of(first / "run")["rows"]["source-only"]
    assert run_dec("correct", tmp_path / "run2", todo, "--output", tmp_path / "run3") == 1
    assert "learnt from all of these" in capsys.readouterr().err
    later = draw_in_labelme(todo, name, "train")
    assert run_dec(*command) == 1
    np.testing.assert_equal(stored(tmp_path / "run2"), {name: earlier})
    assert run_dec(*command, "--overwrite", "--keep-unchanged") == 0
    assert len(now := stored(tmp_path / "run2")) == 3
    assert np.array_equal(now[name], later)


def test_pick_replaces_its_folder_only_if_nobody_has_worked_in_it(first, todo, capsys):
    command = ["pick", first / "run", first / "drive.mp4", "--count", 1, "--output", todo]
    assert run_dec(*command) == 0
    assert (
        names_in(todo)
        == names_in(first / "todo")[:1]
        == [x.stem for x in (todo / "masks").iterdir()]
    )
    draw_in_labelme(todo, names_in(todo)[0], "bus")
    edited = file_digests(todo)
    assert run_dec(*command) == 1
    assert "has been edited" in capsys.readouterr().err
    assert file_digests(todo) == edited


def test_pick_passes_over_copies_blanks_and_validation_images(first, scenes, tmp_path, capsys):
    image = read_picture(scenes / "target/images/0000.png")
    save(tmp_path / "in/a/x.png", image)
    save(tmp_path / "in/b/x.jpg", image, quality=98, subsampling=0)
    save(tmp_path / "in/black.png", 0 * image)
    save(tmp_path / "in/scored.png", read_picture(scenes / "val/images/0002.png"))
    save(tmp_path / "in/other.png", image[::-1])
    (tmp_path / "in/broken.png").write_bytes(b"no image")
    for _ in range(2):  # its own folder is no input
        assert (
            run_dec("pick", first / "run", tmp_path / "in", "--output", tmp_path / "in/todo") == 0
        )
        assert sorted(names_in(tmp_path / "in/todo")) in (["a_x", "other"], ["b_x", "other"])
    said = capsys.readouterr().err
    assert "broken.png" in said
    assert "only 2 different" in said


def test_labelled_images_have_their_share_and_the_targets_size(scenes, tmp_path, capsys):
    own = {"INPUT.SOURCE.SCALES": [2.0], "INPUT.TEST.SCALE": 0.5, "DATASETS.LABELLED_SHARE": 0.25}
    recipe = write_recipe(tmp_path / "a.yaml", scenes, UNDIVIDED | own, roles=False)
    command = ["run", "--config-file", recipe, "--output", tmp_path / "run", "--labelled"]
    assert run_dec(*command, scenes / "val") == 1
    assert "also in a validation set" in capsys.readouterr().err
    assert run_dec(*command[:-1], "DATASETS.LABELLED", f"[{scenes / 'val'}]") == 1
    assert "also in a validation set" in capsys.readouterr().err
    assert run_dec(*command, scenes / "target", "--dry-run") == 0
    assert not (tmp_path / "run").exists()
    assert run_dec(*command, scenes / "target") == 0
    for val, is_learnt in [("val", False), ("target", True)]:
        assert run_dec("compare", tmp_path / "run", "--val", scenes / val) == 0
        assert ("has learnt from 6 of the images" in capsys.readouterr().err) == is_learnt
    cfg = load_config(tmp_path / "run/source-only/config.yaml", {"INPUT.RANDOM_FLIP": "none"})
    crops, rng = SourceCrops(cfg, source_pool(cfg)), np.random.default_rng(0)
    drawn = [crops(rng) for _ in range(200)]
    labelled = [crop for crop in drawn if "corrections" in crop.file_name]
    assert 35 < len(labelled) < 65
    # At half of 48 x 96, they fill 24 of a crop's 32 rows.
    assert all((x.label[24:] == 255).all() and (x.label[23] != 255).any() for x in labelled)
    assert sum((crop.label[24:] == 255).all() for crop in drawn) == len(labelled)
