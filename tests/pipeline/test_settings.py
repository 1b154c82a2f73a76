"""What is set counts, whatever its value, and nothing is ignored in silence."""

import shutil

import numpy as np
import pytest
import torch

from dec import DecError, Predictor, load_config
from dec.cli import train_net
from dec.config import SHIPPED_CONFIGS, config_from, dump_settings
from dec.config.declaration import DECLARED
from dec.data import read_picture
from dec.engine import Trainer
from dec.modeling import build_model, load_model
from dec.modeling.model_file import model_settings
from dec.pipeline.recipe import build_recipe
from dec.pipeline.stage_settings import stage_settings
from dec.pipeline.unread import refuse_unread
from helpers import TINY_NETWORK, TINY_VIT, results_of, run_dec, write_recipe

MIT = {"MODEL.BACKBONE.NAME": "build_mit_backbone", "MODEL.MIT.VARIANT": "b0"}


def check(file, overrides=()):
    refuse_unread(load_config(file, overrides), lambda cfg: build_recipe(cfg).read_settings())


def test_a_value_that_equals_the_default_is_still_set():
    cfg = load_config("streets/best.yaml", {"DEC.PRETRAINING.SOLVER.MAX_ITER": 40_000})
    assert build_recipe(cfg).specs["pretraining"].settings["SOLVER.MAX_ITER"] == 40_000
    amp = {"SOLVER.AMP.ENABLED": False, "DEC.ENSEMBLE.SOLVER.AMP.ENABLED": True}
    specs = build_recipe(load_config("demo.yaml", amp)).specs
    assert [specs[x].settings["SOLVER.AMP.ENABLED"] for x in ("ensemble", "undivided")] == [
        True,
        False,
    ]


@pytest.mark.parametrize(
    ("key", "true", "false"),
    [
        ("MODEL.SEM_SEG_HEAD.NUM_CLASSES", 19, 54),
        ("SOLVER.LR_SCHEDULER_NAME", "WarmupPolyLR", "WarmupMultiStepLR"),
        ("INPUT.FORMAT", "RGB", "BGR"),
        ("MODEL.MASK_ON", False, True),
    ],
)
def test_true_statements_pass_and_false_ones_fail(key, true, false):
    check("streets/dec_r18.yaml", {key: true})
    with pytest.raises(DecError, match=key):
        check("streets/dec_r18.yaml", {key: false})


@pytest.mark.parametrize(
    ("key", "value", "reader"),
    [
        ("MODEL.HRDA.DETAIL_WEIGHT", 0.1, {"MODEL.META_ARCHITECTURE": "HRDA"}),
        ("ADAPTATION.MIC.RATIO", 0.5, {"ADAPTATION.METHODS": ["MIC"]}),
        ("SOLVER.MOMENTUM", 0.8, {"SOLVER.OPTIMIZER": "SGD"}),
        ("MODEL.BACKBONE.FREEZE_AT", 1, {"MODEL.BACKBONE.NAME": "build_resnet_backbone"}),
        (
            "DEC.PRETRAINING.SOLVER.MAX_ITER",
            5,
            {"DEC.WARM_START": True, "DEC.SOURCE_MODELS.SOLVER.MAX_ITER": 5},
        ),
        ("MODEL.ROI_HEADS.NUM_CLASSES", 80, None),
    ],
)
def test_an_unread_key_is_an_error_unless_it_is_inherited(tmp_path, key, value, reader):
    (tmp_path / "mit.yaml").write_text(dump_settings(MIT))
    (tmp_path / "a.yaml").write_text(dump_settings({"_BASE_": "mit.yaml", key: value}))
    (tmp_path / "b.yaml").write_text("_BASE_: a.yaml")
    for file, overrides in [("a.yaml", {}), ("mit.yaml", {key: value})]:
        with pytest.raises(DecError, match=f"{key} has no effect"):
            check(tmp_path / file, overrides)
    check(tmp_path / "b.yaml")
    with_it, without = (build_recipe(load_config(tmp_path / x)) for x in ("b.yaml", "mit.yaml"))
    assert [stage_settings(x.settings) for x in with_it.specs.values()] == [
        stage_settings(x.settings) for x in without.specs.values()
    ]
    if reader:
        check(tmp_path / "a.yaml", reader)


def test_the_command_line_may_switch_a_part_of_the_file_off(tmp_path):
    (tmp_path / "a.yaml").write_text("ADAPTATION: {METHODS: [DACS, MIC], MIC: {RATIO: 0.5}}")
    check(tmp_path / "a.yaml", {"ADAPTATION.METHODS": ["DACS"]})
    with pytest.raises(DecError, match="RATIO has no effect"):
        check(tmp_path / "a.yaml", {"ADAPTATION.METHODS": ["DACS"], "ADAPTATION.MIC.RATIO": 0.6})


def test_a_users_copy_of_a_shipped_recipe_passes_and_so_does_a_dump(tmp_path):
    copies = shutil.copytree(SHIPPED_CONFIGS, tmp_path / "configs")
    for path in sorted(copies.rglob("*.yaml")):
        if path.relative_to(copies).parts[0] not in ("parts", "tables"):
            check(path)
    (tmp_path / "dump.yaml").write_text(load_config("demo.yaml").dump())
    check(tmp_path / "dump.yaml")


@pytest.mark.parametrize(
    "network",
    [
        TINY_NETWORK,
        TINY_VIT,
        MIT | {"MODEL.META_ARCHITECTURE": "HRDA", "MODEL.SEM_SEG_HEAD.NAME": "DAFormerHead"},
        {
            "MODEL.BACKBONE.NAME": "build_resnet_deeplab_backbone",
            "MODEL.SEM_SEG_HEAD.NAME": "SegFormerHead",
        },
        {
            "MODEL.BACKBONE.NAME": "build_resnet_v1c_backbone",
            "MODEL.SEM_SEG_HEAD.NAME": "DeepLabV2Head",
            "MODEL.SEM_SEG_HEAD.IN_FEATURES": ["res5"],
        },
    ],
)
def test_a_model_file_has_every_setting_that_building_it_looks_at(network, monkeypatch):
    cfg, looked_at = config_from(network), set()
    for section in ("BACKBONE", "RESNETS", "MIT", "TIMM", "SEM_SEG_HEAD", "HRDA"):
        vars(cfg.MODEL[section])["section"] = section
    look_up = type(cfg).__getattr__

    def noting(node, name):
        if name in node and "section" in vars(node):
            looked_at.add(f"MODEL.{vars(node)['section']}.{name}")
        return look_up(node, name)

    monkeypatch.setattr(type(cfg), "__getattr__", noting)
    with torch.device("meta"):
        build_model(cfg)
    derived = {"MODEL.RESNETS.DEPTH", "MODEL.RESNETS.NORM", "MODEL.SEM_SEG_HEAD.NORM"}  # for all
    needed = {key for key in looked_at - derived if DECLARED[key].stored}
    assert len(needed) > 5
    assert needed <= model_settings(cfg).keys()


def test_timms_weights_bring_their_normalisation():
    name = "vit_small_patch16_224.augreg_in21k"
    stated = TINY_VIT | {"MODEL.TIMM.NAME": name, "MODEL.BACKBONE.WEIGHTS": f"timm/{name}"}
    assert stage_settings(stated)["MODEL.PIXEL_STD"] == [127.5] * 3
    assert stage_settings(stated | {"MODEL.PIXEL_STD": [1, 2, 3]})["MODEL.PIXEL_STD"] == [1, 2, 3]


def test_how_a_model_predicts_changes_everywhere_and_trains_nothing(
    scenes, tmp_path, monkeypatch, capsys
):
    recipe, run = (
        write_recipe(
            tmp_path / "a.yaml",
            scenes,
            {"DEC.WARM_START": True, "DEC.ENSEMBLE.SOLVER.MAX_ITER": 40},
        ),
        tmp_path / "run",
    )
    assert run_dec("run", "--config-file", recipe, "--output", run) == 0
    path, changes = scenes / "val/images/0000.png", {"INPUT.TEST.SCALE": 2, "INPUT.TEST.FLIP": True}
    words = [str(x) for pair in changes.items() for x in pair]
    expected = Predictor.load(run, settings=changes)(read_picture(path))
    assert not np.array_equal(expected, Predictor.load(run)(read_picture(path)))

    assert run_dec("predict", run, path, "--output", tmp_path / "masks", *words) == 0
    assert np.array_equal(read_picture(tmp_path / "masks/0000.png")[..., 0], expected)
    assert run_dec("predict", run, path, "--output", tmp_path / "masks", "SOLVER.MAX_ITER", 1) == 1

    (tmp_path / "b.yaml").write_text(
        dump_settings({"_BASE_": "a.yaml", "OUTPUT_DIR": str(run)} | changes)
    )
    assert train_net.main(["--config-file", str(tmp_path / "b.yaml"), "--eval-only"]) == 0
    [scores] = results_of(run / "inference")["rows"].values()
    assert scores["val"]["protocol"]["input"] == "original size, times 2"

    monkeypatch.setattr(Trainer, "train", None)
    assert (
        run_dec("run", "--config-file", tmp_path / "b.yaml", "DEC.ENSEMBLE.INPUT.TEST.SCALE", 0.5)
        == 0
    )
    assert load_model(run).fuser.inference.resize.scale == 0.5
    assert run_dec("run", "--config-file", tmp_path / "b.yaml") == 0
    assert "0 of 9 stages to run" in capsys.readouterr().err
    assert np.array_equal(Predictor.load(run)(read_picture(path)), expected)
    assert results_of(run)["rows"]["dec"] == scores
