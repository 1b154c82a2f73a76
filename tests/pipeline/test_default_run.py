"""`dec run` without a recipe, and --minutes."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from dec import Predictor, load_config
from dec.classes import Classes
from dec.config import config_from
from dec.data.media.drawing import mask_overlay
from dec.data.media.video import VideoFrame, writing_video
from dec.engine import Trainer
from dec.geometry import Resize
from dec.modeling import build_model, load_model
from dec.modeling.guided_filter import guided_filter
from dec.pipeline import budget, default_recipe
from dec.pipeline.choices import chosen_recipe
from dec.pipeline.pools import PoolCache
from dec.pipeline.recipe import build_recipe
from dec.pipeline.stages.base import Pace
from dec.pipeline.stages.training import Train
from dec.pipeline.training_script import train
from helpers import TINY_NETWORK, datasets_in, random_image, run_dec, tiny_config, write_dataset

TINY_ENCODER = [
    "MODEL.TIMM.NAME",
    "test_vit",
    "MODEL.BACKBONE.WEIGHTS",
    "",
    "MODEL.BACKBONE.FREEZE_AT",
    5,
]
PLAIN_MASKING = ["MODEL.TIMM.MASK_TOKEN", False]  # the tiny encoder's patches are not DINOv2's


def test_a_source_and_a_video_are_enough_and_the_run_repeats(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(default_recipe, "_MOST_FRAMES", 4)
    label = np.arange(30 * 20).reshape(30, 20) // 300
    write_dataset(tmp_path / "sim", {"a": label}, "values: {0: soil, 1: weed}")
    with writing_video(tmp_path / "drive.mp4", (60, 40), "another tool") as add:
        for number in range(10):
            add(VideoFrame(number, random_image(60, 40, number), number / 10, 0.1))
    command = [
        "run",
        "--source",
        "sim",
        "--target",
        "drive.mp4",
        "--minutes",
        0.01,
        "--output",
        "run",
    ]
    assert run_dec(*command, *TINY_ENCODER, *PLAIN_MASKING) == 0
    said, cfg = capsys.readouterr().err, load_config("run/config.yaml")
    assert all(x in said for x in ["Classes: soil, weed", "40 x 60 at 113 x 169", "1 frame in 3"])
    assert (cfg.INPUT.TEST.MEGAPIXELS, cfg.INPUT.CROP.SIZE) == (0.019, [168, 112])
    assert Predictor.load("run")(random_image(90, 70)).shape == (90, 70)

    assert run_dec("distill", "run", "--output", "student", "SOLVER.MAX_ITER", 1) == 0
    teacher, student = load_model("run"), load_model("student")
    assert pytest.approx(0.019 / 2.5, rel=0.02) == student.cfg.INPUT.TEST.MEGAPIXELS
    assert student.category.labels.names == ("soil", "weed")
    assert torch.equal(student.backbone.vit.pos_embed, teacher.backbone.vit.pos_embed)
    assert run_dec("distill", "run/warm-start", "--output", "other") == 1
    assert "Give --source and --target" in capsys.readouterr().err

    monkeypatch.setattr(Trainer, "train", None)
    assert run_dec(*command, *TINY_ENCODER, *PLAIN_MASKING) == 0
    assert run_dec("run", "--config-file", "run/config.yaml") == 0
    assert capsys.readouterr().err.count("0 of 2 stages to run") == 2


@pytest.mark.parametrize(("rows", "methods"), [(1, []), (6, ["DACS", "MIC"])])
def test_it_does_not_self_train_where_one_class_covers_nearly_all(scenes, tmp_path, rows, methods):
    label = np.arange(20).repeat(8).reshape(20, 8) < rows
    source = write_dataset(tmp_path, {"a": label}, "values: {0: wall, 1: crack}")
    given = config_from({"DATASETS.TRAIN": [source], "DATASETS.TARGET": [scenes / "target"]})
    assert methods == default_recipe.default_recipe(given, PoolCache()).ADAPTATION.METHODS


def test_the_division_is_a_baseline_unless_it_is_asked_for(scenes):
    def stages(settings):
        given = config_from(datasets_in(scenes) | settings)
        recipe = build_recipe(chosen_recipe(given, False, None, PoolCache())[0])
        assert recipe.specs["dec"].settings["MODEL.META_ARCHITECTURE"] == "SharedDEC"
        return [name for name, spec in recipe.specs.items() if not spec.is_baseline]

    assert stages({}) == ["warm-start", "undivided"]
    assert stages({"DEC.DIVISION": "auto"}) == ["source-shared", "dec"]


@pytest.mark.parametrize(("scale", "rate"), [(0.5, 0.05), (4, 0.0125)])
def test_more_steps_do_not_move_the_encoder_further(scale, rate):
    recipe = build_recipe(load_config("default/adapted.yaml", {"DEC.STEP_SCALE": scale}))
    assert recipe.specs["undivided"].settings["SOLVER.BACKBONE_MULTIPLIER"] == rate


def test_the_result_is_averaged_with_its_start(scenes, tmp_path):
    def weights(name, settings):
        train(tiny_config(scenes, tmp_path / name, settings | {"DATASETS.TEST": []}))
        return load_model(tmp_path / name).head.predictor.weight

    start, tuning = weights("start", {}), {"MODEL.WEIGHTS": str(tmp_path / "start")}
    tuned = weights("tuned", tuning)
    averaged = weights("averaged", tuning | {"SOLVER.START_SHARE": 0.25})
    assert not torch.allclose(tuned, start)
    torch.testing.assert_close(averaged, 0.25 * start + 0.75 * tuned)


def test_minutes_scale_a_recipes_steps(recipe, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(Train, "pace", lambda _: Pace(start=2, step=0.5, frame=1))
    monkeypatch.setattr(budget.time, "monotonic", lambda: 0.0)
    command = [
        "run",
        "--config-file",
        recipe,
        "--output",
        tmp_path,
        "--dry-run",
        "DEC.DIVISION",
        "",
    ]
    assert run_dec(*command) == 0
    assert "0:00:02 of training and 0:00:05 of scoring" in capsys.readouterr().err
    assert run_dec(*command, "--minutes", 1) == 0
    # Less 2 s to start, and 3 images for the score, which the report reuses.
    assert f" {(60 - 2 - 3) * 2} " in capsys.readouterr().out


def test_a_recipe_for_small_images_says_so_and_its_advice_works(recipe, tmp_path, capsys):
    large = write_dataset(tmp_path / "large", {"a": np.arange(400 * 600).reshape(400, 600) % 2})
    command = ["run", "--config-file", recipe, "--source", large, "--dry-run", "DEC.DIVISION", ""]
    assert run_dec(*command) == 0
    advice = capsys.readouterr().err.partition("or add: ")[2].splitlines()[0].split()
    assert advice[:2] == ["INPUT.SOURCE.MEGAPIXELS", "0.022"]
    assert run_dec(*command, *advice) == 0
    assert "warning" not in capsys.readouterr().err


@given(st.integers(50, 4000), st.integers(50, 4000), st.integers(2, 6))
def test_the_working_size_depends_on_the_view_alone(height, width, factor):
    resize = Resize(megapixels=0.5)
    size = resize((height, width))
    assert np.prod(size) == pytest.approx(500_000, rel=0.01)
    assert resize((factor * height, factor * width)) == pytest.approx(size, abs=1)


def test_fine_detail_is_averaged_and_does_not_alias():
    model = build_model(config_from(TINY_NETWORK | {"INPUT.TEST.MEGAPIXELS": 0.001}))
    stripes = (torch.arange(300) % 3 == 1).expand(1, 3, 300, 300) * 255
    torch.testing.assert_close(
        model.resized(stripes, (100, 100)), torch.full((1, 3, 100, 100), 85.0)
    )


def test_the_guided_filter_moves_a_border_onto_the_edge():
    columns = torch.arange(64.0).expand(1, 1, 32, 64)
    images, maps = (columns >= 32).expand(1, 3, 32, 64) * 200.0, torch.sigmoid((columns - 34.5) / 3)
    assert [int((x[0, 0, 0] < 0.5).sum()) for x in (maps, guided_filter(maps, images, 12))] == [
        35,
        32,
    ]


def test_an_overlay_leaves_the_background_clear():
    classes = Classes(("_background_", "crack"), ((0, 0, 0), (200, 0, 0)))
    shown = mask_overlay(np.full((1, 2, 3), 100, np.uint8), np.uint8([[0, 1]]), classes)
    assert shown.tolist() == [[[100, 100, 100], [150, 50, 50]]]
