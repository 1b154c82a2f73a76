import json
import shutil
import sys
import threading
import time
from unittest import mock

import numpy as np
import pytest
import torch

from dec import Predictor, load_config
from dec.classes import CITYSCAPES
from dec.cli import train_net
from dec.data import read_picture
from dec.data.masks import MaskCache
from dec.data.pool import source_pool
from dec.engine.student import build_student
from dec.modeling import load_model
from dec.pipeline import folders
from dec.pipeline.eval_only import evaluate
from dec.pipeline.recipe import Recipe
from dec.pipeline.stages.masks import Masks
from helpers import (
    random_image,
    results_of,
    run_dec,
    save,
    tiny_config,
    write_dataset,
    write_recipe,
)

CATEGORIES = ["background-traffic", "vehicle-human"]
SOURCE_SIDE = [f"source-{name}" for name in CATEGORIES] + ["masks", "ensemble", "table"]
TARGET_SIDE = [f"target-{name}" for name in CATEGORIES] + ["dec", "dec-table"]


@pytest.fixture
def run(finished_run, tmp_path):
    """A copy of the finished run, so also a run folder that was moved."""
    return shutil.copytree(finished_run, tmp_path / "run")


@pytest.fixture
def dec_run(recipe, capsys):
    """Runs the recipe, and returns the stages that it had to do."""

    def call(output, *options, status=0, recipe=recipe):
        capsys.readouterr()
        found = run_dec("run", "--config-file", recipe, "--output", output, *options)
        call.output = capsys.readouterr()
        assert found == status, call.output.err
        return [line.split(":")[0] for line in call.output.err.splitlines() if ": finished" in line]

    return call


def model_bytes(folder):
    return (folder / "model.safetensors").read_bytes()


def test_a_run_leaves_its_stages_its_model_and_its_results(finished_run):
    results = results_of(finished_run)
    assert list(results["rows"]) == ["source-only", "undivided", "dec", "dec-table"]
    assert list(results["seconds"]) == [*SOURCE_SIDE, *TARGET_SIDE, "source-only", "undivided"]
    scores = results["rows"]["dec"]["val"]
    assert scores.keys() == {"mIoU", "mIoU-source", "IoU", "protocol"}
    assert scores["protocol"]["input"] == "original size"
    assert model_bytes(finished_run) == model_bytes(finished_run / "dec")
    record = json.loads((finished_run / "undivided/stage.json").read_text())
    assert (record["seed"], record["versions"]["torch"][0]) == (0, torch.__version__[0])
    assert {"the source data", "the target data"} <= set(record["identity"])
    assert str(finished_run.parent.parent) not in json.dumps(record)


def test_the_baselines_have_the_target_models_settings(finished_run):
    def identity(stage):
        return json.loads((finished_run / stage / "stage.json").read_text())["identity"]

    divided, undivided, plain = map(identity, ["target-vehicle-human", "undivided", "source-only"])
    assert divided == undivided | {"MODEL.CATEGORY": divided["MODEL.CATEGORY"]}
    adapting = ("ADAPTATION.", "INPUT.TARGET.", "SOLVER.EMA.DECAY", "the target data")
    assert all(key.startswith(adapting) for key in undivided.keys() - plain.keys())
    assert [key for key in plain if plain[key] != undivided[key]] == ["ADAPTATION.METHODS"]


def test_the_masks_are_the_source_models_and_the_table_is_their_majority(finished_run, recipe):
    sources, cache = source_pool(load_config(recipe)), MaskCache(finished_run / "masks/masks", 2)
    masks = np.stack([cache.read(index) for index in range(len(sources))])
    for channel, name in enumerate(CATEGORIES):
        predictor = Predictor.load(finished_run / f"source-{name}", mixed=False)
        predicted = predictor(read_picture(sources.records[7]["file_name"]))
        assert (predicted == masks[7, ..., channel]).mean() > 0.9  # the cache may be in bfloat16
    truths = np.stack([sources.read_label(index) for index in range(len(sources))])
    table = load_model(finished_run / "table")
    for combination in np.unique(masks.reshape(-1, 2), axis=0):
        counts = np.bincount(truths[(masks == combination).all(-1)], minlength=19)
        assert counts[table.predict(torch.from_numpy(combination).view(2, 1, 1))] == counts.max()


def test_the_same_command_again_does_nothing_and_keeps_the_baselines(run, dec_run, finished_run):
    assert dec_run(run) == []
    assert results_of(run) == results_of(finished_run)
    assert "source-only" in dec_run.output.out


def test_incidental_settings_and_the_datas_place_are_in_no_key(run, dec_run, scenes, tmp_path):
    moved = shutil.copytree(scenes / "target", tmp_path / "moved")
    colors = str([[index] * 3 for index in range(19)])
    options = ["DATALOADER.NUM_WORKERS", 2, "SOLVER.CHECKPOINT_PERIOD", 1, "CLASSES.COLORS", colors]
    assert dec_run(run, "--target", moved, "--val", moved, *options) == []
    assert list(results_of(run)["rows"]["dec"]) == ["moved"]
    assert Predictor.load(run).classes.colors[2] == (2, 2, 2)


def test_a_changed_stage_is_replaced_only_with_overwrite(run, dec_run, finished_run):
    change = ["DEC.ENSEMBLE.SOLVER.MAX_ITER", 4]
    dec_run(run, *change, status=1)
    assert "ensemble: SOLVER.MAX_ITER (3, now 4)" in dec_run.output.err
    assert model_bytes(run) == model_bytes(finished_run)
    assert dec_run(run, "--overwrite", *change) == ["ensemble", "dec"]
    assert model_bytes(run) != model_bytes(finished_run)


def test_changed_data_is_never_taken_for_the_old(run, dec_run, scenes, tmp_path):
    target = shutil.copytree(scenes / "target", tmp_path / "target")
    save(target / "images/0000.png", random_image(48, 96))
    dec_run(run, "--target", target, status=1)
    assert "the target data" in dec_run.output.err


def test_lost_files_are_made_again(run, dec_run, finished_run):
    (run / "masks/masks/000/000001.png").unlink()
    (run / "masks/masks/000/000002.png").write_bytes(b"")
    (run / "ensemble/model.safetensors").unlink()
    assert dec_run(run) == ["masks", "ensemble"]
    assert model_bytes(run / "ensemble") == model_bytes(finished_run / "ensemble")


def test_one_ensemble_serves_another_target_and_method(dec_run, scenes, tmp_path):
    store = ["--store", tmp_path / "store"]
    assert dec_run(tmp_path / "a", *store) == SOURCE_SIDE + TARGET_SIDE
    other = ["--target", scenes / "val", "ADAPTATION.METHODS", "[MIC]", "INPUT.TEST.SCALE", 2]
    assert dec_run(tmp_path / "b", *store, *other) == TARGET_SIDE
    assert (tmp_path / "a/ensemble").resolve() == (tmp_path / "b/ensemble").resolve()
    # Replacing a run's link leaves the store's stage to the other runs.
    assert (
        dec_run(tmp_path / "b", "--overwrite", "DEC.ENSEMBLE.SOLVER.MAX_ITER", 1)[0] == "ensemble"
    )
    assert dec_run(tmp_path / "a", *store) == []


def test_a_trained_fuser_is_reused_from_its_file(dec_run, finished_run, tmp_path):
    fuser = ["DEC.FUSER", finished_run / "ensemble/model.safetensors"]
    assert dec_run(tmp_path / "a", *fuser) == TARGET_SIDE[:-1]
    assert model_bytes(tmp_path / "a") == model_bytes(finished_run)
    dec_run(tmp_path / "b", *fuser, "DEC.DIVISION", "BV+HT", status=1)
    assert "another division" in dec_run.output.err


def test_one_stage_alone(dec_run, tmp_path):
    dec_run(tmp_path, "--stage", "masks", status=1)
    assert "needs these to finish first: source-background-traffic" in dec_run.output.err
    assert dec_run(tmp_path, "--stage", SOURCE_SIDE[0]) == SOURCE_SIDE[:1]
    assert dec_run(tmp_path) == SOURCE_SIDE[1:] + TARGET_SIDE


def test_stages_side_by_side_give_the_same_run(dec_run, finished_run, tmp_path):
    done = dec_run(tmp_path, "--baselines", "--devices", "cpu,cpu")
    assert sorted(done) == sorted(results_of(finished_run)["seconds"])
    assert model_bytes(tmp_path) == model_bytes(finished_run)
    assert results_of(tmp_path)["rows"] == results_of(finished_run)["rows"]


def test_a_stage_that_fails_beside_others_is_reported(dec_run, tmp_path):
    diverging = [
        "DEC.SOURCE_MODELS.SOLVER.OPTIMIZER",
        "SGD",
        "DEC.SOURCE_MODELS.SOLVER.BASE_LR",
        1e30,
    ]
    assert dec_run(tmp_path, "--devices", "cpu,cpu", *diverging, status=1) == []
    assert "Training stopped" in dec_run.output.err


def test_a_stage_in_other_hands_is_refused_alone_and_awaited_in_a_run(run, dec_run):
    with folders.owning(run / "table"):
        dec_run(run, "--stage", "table", status=1)
    held = threading.Event()

    def hold():
        with folders.owning(run / "table"):
            held.set()
            while "Waiting" not in said:
                time.sleep(0.01)

    said = []
    with mock.patch.object(folders, "say", lambda text: said.append(text.split()[0])):
        threading.Thread(target=hold, daemon=True).start()
        held.wait()
        assert dec_run(run) == []
    assert said == ["Waiting"]


def test_a_dry_run_lists_the_stages_and_writes_nothing(dec_run, tmp_path):
    dec_run(tmp_path / "a", "--dry-run")
    assert "9 of 9 stages to run" in dec_run.output.out
    assert not (tmp_path / "a").exists()


@pytest.mark.parametrize("stage", ["target-vehicle-human", "masks", "ensemble", "table", "dec"])
def test_train_net_runs_any_stage_from_its_config(finished_run, tmp_path, stage):
    config = str(finished_run / stage / "config.yaml")
    assert train_net.main(["--config-file", config, "--resume", "OUTPUT_DIR", str(tmp_path)]) == 0
    result = "masks/000/000003.png" if stage == "masks" else "model.safetensors"
    assert (tmp_path / result).read_bytes() == (finished_run / stage / result).read_bytes()
    keys = [
        json.loads((x / "stage.json").read_text())["key"] for x in (tmp_path, finished_run / stage)
    ]
    assert keys[0] == keys[1]


@pytest.mark.parametrize("row", ["dec", "dec-table", "undivided"])
def test_eval_only_and_dec_score_reproduce_a_runs_scores(
    finished_run, scenes, tmp_path, capsys, row
):
    expected, model = results_of(finished_run)["rows"][row]["val"], finished_run / row
    config = model / "config.yaml"
    assert (
        evaluate(load_config(config, {"OUTPUT_DIR": str(tmp_path / "scores")}), config)["val"]
        == expected
    )
    assert run_dec("predict", model, scenes / "val", "--no-mixed", "--output", tmp_path) == 0
    capsys.readouterr()
    options = ["--val", scenes / "val", "--predictions", tmp_path, "--model", model, "--json"]
    assert run_dec("score", *options) == 0
    assert json.loads(capsys.readouterr().out) | {"protocol": None} == expected | {"protocol": None}


@pytest.mark.parametrize(
    ("overrides", "size"),
    [(["INPUT.TEST.SCALE", "2"], "original size, times 2"), (["TEST.PROTOCOL", "ocda"], "960x540")],
)
def test_eval_only_at_another_input_size(run, capsys, overrides, size):
    config = str(run / "dec-table/config.yaml")
    assert train_net.main(["--config-file", config, "--eval-only", *overrides]) == 0
    assert size in capsys.readouterr().out


def test_adaptation_never_opens_a_target_label(dec_run, scenes, finished_run, tmp_path):
    target = shutil.copytree(scenes / "target", tmp_path / "target")
    for path in (target / "labels").iterdir():
        path.write_text("not a label")
    touched, watching = [], [True]

    def audit(event, arguments):
        if watching and event in ("open", "os.scandir", "os.listdir"):
            touched.append(str(arguments[0]))

    sys.addaudithook(audit)
    dec_run(tmp_path / "run", "--target", target, "--baselines", "DATASETS.TEST", "[]")
    watching.clear()
    assert any(path.startswith(str(target / "images")) for path in touched)
    assert not any(path.startswith(str(target / "labels")) for path in touched)
    # Nor do validation labels matter: without any, the model is the same.
    assert model_bytes(tmp_path / "run") == model_bytes(finished_run)
    assert results_of(tmp_path / "run")["rows"]["dec"] == {}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["DEC.ENSEMBLE.MODEL.BACKBONE.WEIGHTS", "/nowhere.pth"], "no weights file"),
        (["ADAPTATION.METHODS", "[DAX]"], "must be one of: DACS"),
        (["DATASETS.TARGET", "[]"], "no target"),
        (["DATASETS.TRAIN_WEIGHTS", "[1]"], "1 weights for 2 source"),
        (["--val", "nowhere"], "no folder, video or catalog dataset named"),
        (
            ["DEC.WARM_START", "True", "DEC.SOURCE_MODELS.INPUT.CROP.SIZE", "[32, 32]"],
            "with DEC.WARM_START these",
        ),
        (["TEST.PROTOCOL", "mine"], "official"),
        (["INPUT.SAMPLING.BALANCED", "1", "INPUT.SAMPLING.RARE.ENABLED", "True"], "not both"),
        (["MODEL.SEM_SEG_HEAD.IGNORE_VALUE", "0"], "must be 255"),
        (["SEED"], "in pairs"),
    ],
)
def test_faults_stop_a_run_before_it_starts(dec_run, tmp_path, options, message):
    dec_run(tmp_path / "run", *options, status=1)
    assert message in dec_run.output.err
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("name", ["config.yaml", "results.json", "ensemble/model.safetensors"])
def test_a_users_own_file_is_never_replaced(dec_run, tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("{}")
    dec_run(tmp_path, "--overwrite", status=1)
    assert (tmp_path / name).read_text() == "{}"


def test_the_model_that_a_run_starts_from_is_never_replaced(run, dec_run, finished_run):
    dec_run(
        run,
        "--overwrite",
        "--baselines",
        "MODEL.WEIGHTS",
        run / "undivided/model.safetensors",
        status=1,
    )
    assert model_bytes(run / "undivided") == model_bytes(finished_run / "undivided")


def test_eval_only_scores_the_model_beside_a_runs_config(run, finished_run, capsys):
    config = run / "undivided/config.yaml"  # a copy, whose OUTPUT_DIR is still the original's
    config.write_text(config.read_text() + f"MODEL.WEIGHTS: {finished_run / 'source-only'}")
    assert train_net.main(["--config-file", str(config), "--eval-only"]) == 0
    assert f"Scoring {run / 'undivided'}" in capsys.readouterr().err


def test_data_that_changes_during_a_run_stops_it(dec_run, scenes, tmp_path, monkeypatch):
    source = shutil.copytree(scenes / "noon", tmp_path / "source")
    monkeypatch.setattr(
        Masks, "clean_up", lambda _: [x.unlink() for x in source.glob("*/0000.png")]
    )
    assert dec_run(tmp_path / "run", "--source", source, status=1)[-1] == "masks"
    assert "source data has changed" in dec_run.output.err


def test_warm_started_source_models_predict_at_the_sources_size():
    specs = Recipe(load_config("starter.yaml", ["INPUT.TEST.BOX", "[1920, 1080]"])).specs
    boxes = [specs[f"{side}-ground"].settings["INPUT.TEST.BOX"] for side in ("source", "target")]
    assert boxes == [[640, 360], [1920, 1080]]


def test_two_runs_cannot_share_a_folder(run, dec_run):
    with folders.owning(run):
        dec_run(run, status=1)
    assert "Another process" in dec_run.output.err


@pytest.mark.parametrize(("count", "categories"), [(2, 2), (254, 2), (254, 20)])
def test_own_classes_through_the_whole_pipeline(dec_run, scenes, tmp_path, count, categories):
    names = [f"Kind_{index}" for index in range(count)]
    label = np.arange(20 * 40).reshape(20, 40) % count
    data = write_dataset(tmp_path / "própio set", {"a": label, "b/a": label[:9, :30]})
    groups = {f"part {i}": [n.lower() for n in names[i::categories]] for i in range(categories)}
    settings = {"CLASSES.NAMES": names, "DEC.CATEGORIES": groups, "DEC.STEP_SCALE": 0.3}
    recipe = write_recipe(tmp_path / "own.yaml", scenes, settings)
    source = write_dataset(tmp_path / "source", {"a": label[1:], "b": label[:8]})
    dec_run(tmp_path / "run", "--source", source, "--val", data, recipe=recipe)
    rows = results_of(tmp_path / "run")["rows"]
    assert list(rows) == (["dec", "dec-table"] if categories == 2 else ["dec"])
    assert list(rows["dec"]["própio set"]["IoU"]) == names
    assert Predictor.load(tmp_path / "run").classes.names == tuple(names)


def test_a_category_model_starts_from_an_undivided_ones_rows(finished_run, scenes, tmp_path):
    settings = {"MODEL.WEIGHTS": str(finished_run / "undivided"), "MODEL.CATEGORY": ["sky", "car"]}
    model = build_student(tiny_config(scenes, tmp_path, settings), torch.device("cpu"))
    whole = load_model(finished_run / "undivided")
    rest = [CITYSCAPES.names.index(name) for name in whole.cfg.MODEL.SOURCE_CLASSES]
    rows = whole.head.predictor.weight
    other = rows[[index for index in rest if index not in (10, 13)]].mean(0)
    torch.testing.assert_close(
        model.head.predictor.weight, torch.stack([rows[10], rows[13], other])
    )
    torch.testing.assert_close(model.backbone.state_dict(), whole.backbone.state_dict())


def test_the_demo_warm_starts_and_leaves_its_image(tmp_path, monkeypatch):
    monkeypatch.setattr("dec.pipeline.demo._IMAGES_PER_SET", 4)
    unmoved = ["SOLVER.BASE_LR", 0, "DEC.STEP_SCALE", 0.01]
    assert run_dec("demo", "--output", tmp_path, *unmoved) == 0
    assert read_picture(tmp_path / "demo.png").shape[1] > 7 * 192
    for start, stage in [("source-human", "target-human"), ("warm-start", "source-only")]:
        first, second = (load_model(tmp_path / x).head.predictor.weight for x in (start, stage))
        assert torch.equal(first, second)
