"""Every shipped config builds, each distinct kind trains, and the tables share their stages."""

import re
from pathlib import Path

import numpy as np
import pytest
import torch
from sklearn.metrics import jaccard_score

from dec import Predictor, load_config
from dec.config import SHIPPED_CONFIGS, config_from, is_under, settings_of
from dec.data import get_datasets, read_label, read_picture
from dec.modeling import build_model
from dec.pipeline import run_recipe
from dec.pipeline.experiments import Experiments
from dec.pipeline.plan import Plan
from dec.pipeline.preview import _PatientData
from dec.pipeline.recipe import build_recipe
from helpers import datasets_in, inherited, results_of, run_dec

NAMES = sorted(p.relative_to(SHIPPED_CONFIGS).as_posix() for p in SHIPPED_CONFIGS.rglob("*.yaml"))
RECIPES = [name for name in NAMES if not name.startswith(("parts/", "tables/"))]
TABLES = [Path(name).stem for name in NAMES if name.startswith("tables/")]
# Recipes that differ in these alone are of one kind.
SIZES = ("DATASETS", "INPUT.SOURCE.BOX", "INPUT.TARGET.BOX", "INPUT.TEST.BOX")
SMALL_DHA = {
    "DHA.DISCOVER.WEIGHTS": "",
    "DHA.DISCOVER.LONG_SIDE": 32,
    "DHA.GENERATOR.INPUT.CROP.SIZE": [64, 64],
    "DHA.GENERATOR.MODEL.GENERATOR.WIDTH": 2,
    "DHA.HALLUCINATE.DISCRIMINATOR_WIDTH": 2,
    "DHA.ADAPT.DISCRIMINATOR_WIDTH": 2,
}


def one_of_each_kind():
    kinds = {}
    for name in sorted(RECIPES, key=lambda name: "dec_" in name):
        settings = settings_of(load_config(name))
        # DEC only changes a target model's labels, so one recipe of it is enough for each network.
        kind = {k: v for k, v in settings.items() if not is_under(k, *SIZES, "DEC")}
        kinds.setdefault(str(sorted(kind.items())), name)
    return sorted({*kinds.values(), "paper/cityscapes/dec_mic.yaml", "streets/dec_r18.yaml"})


def shrunk(settings, prefix):
    """The network's kind and training as they are, but narrow, and on small crops."""

    def has(key):
        return prefix + key in settings

    changes = {"MODEL.BACKBONE.WEIGHTS": "", "SOLVER.IMS_PER_BATCH": 2, "INPUT.CROP.SIZE": [64, 64]}
    changes |= {f"INPUT.{role}.BOX": [] for role in ("SOURCE", "TARGET", "TEST")}
    changes |= {key: 0.01 for key in settings if key.endswith("MEGAPIXELS")}
    changes |= {
        f"MODEL.SEM_SEG_HEAD.{key}": 32 for key in ("CONVS_DIM", "ASPP_CHANNELS", "EMBED_DIM")
    }
    changes |= {"MODEL.MIT.WIDTHS": [8, 8, 10, 16], "MODEL.MIT.DEPTHS": [1, 1, 1, 1]}
    changes |= {"MODEL.RESNETS.WIDTH_PER_GROUP": 4, "MODEL.RESNETS.RES2_OUT_CHANNELS": 16}
    changes |= {"MODEL.HRDA.DETAIL_SIZE": [32, 32], "MODEL.HRDA.ATTENTION_DIM": 32}
    if has("INPUT.TEST.WINDOW"):
        changes |= {"INPUT.TEST.WINDOW": [64, 64], "INPUT.TEST.STRIDE": []}
    if has("MODEL.TIMM.NAME"):
        changes |= {"MODEL.TIMM.NAME": "test_vit", "ADAPTATION.MIC.PATCH": 16}
        changes["MODEL.BACKBONE.FREEZE_AT"] = settings.get("MODEL.BACKBONE.FREEZE_AT", 0) // 2
    if has("INPUT.SAMPLING.RARE.ENABLED"):
        changes["INPUT.SAMPLING.RARE.IMAGE_PIXELS"] = 10
    return settings | {prefix + key: value for key, value in changes.items()}


def test_every_config_and_table_row_builds():
    configs = {name: load_config(name) for name in NAMES if not name.startswith("tables/")}
    recipes = [configs[name] for name in RECIPES]
    recipes += [c for t in TABLES for row in Experiments(t, Path(), seeds=1).rows for c in row.runs]
    networks = {}
    for cfg in recipes:
        for spec in build_recipe(cfg).specs.values():
            if "STAGE.KIND" not in spec.settings:
                network = {k: v for k, v in spec.settings.items() if is_under(k, "MODEL", "DEC")}
                network.pop("MODEL.CATEGORY", None)
                networks[str(sorted(network.items()))] = spec.settings
    with torch.device("meta"):
        kinds = {type(build_model(config_from(s))).__name__ for s in networks.values()}
    assert kinds == {"Segmenter", "HRDA", "EnsembleModel", "SharedDEC", "Generator"}


@pytest.mark.parametrize("name", one_of_each_kind())
def test_each_kind_takes_a_step_and_is_scored(scenes, tmp_path, name):
    cfg = load_config(name)
    settings = shrunk(settings_of(cfg), "")
    if "DHA" in cfg.ADAPTATION.METHODS:
        settings |= SMALL_DHA
    if "CoTraining" in cfg.ADAPTATION.METHODS:
        settings |= {"COTRAINING.SELF.CYCLES": 2, "COTRAINING.CO.CYCLES": 1}
    if settings_of(cfg, "DEC.ENSEMBLE"):
        settings = shrunk(settings, "DEC.ENSEMBLE.")
        if not cfg.DEC.WARM_START:
            settings = shrunk(settings, "DEC.SOURCE_MODELS.")
    data = datasets_in(scenes) | {"DATASETS.TRAIN": [str(scenes / "noon")]}
    if cfg.CLASSES.NAMES and not cfg.DEC.CATEGORIES.get("background"):  # no street classes
        data |= {"CLASSES.NAMES": ["road", "sky"], "CLASSES.COLORS": []}
        data |= {"DEC.CATEGORIES": {"a": ["road"], "b": ["sky"]}}
    own = {"OUTPUT_DIR": str(tmp_path), "DEC.STEP_SCALE": 1e-6}
    rows = run_recipe(inherited(settings | data | own))["rows"]
    final = rows[build_recipe(cfg).final]["val"]
    predictor = Predictor.load(tmp_path, mixed=cfg.TEST.AMP)
    records = get_datasets(scenes / "val")[0].listing(labelled=True).records
    truth = np.stack([read_label(record, predictor.classes) for record in records])
    masks = np.stack([predictor(read_picture(record["file_name"])) for record in records])
    expected = jaccard_score(truth[truth != 255], masks[truth != 255], average="macro")
    assert final["mIoU"] == pytest.approx(100 * expected)
    assert all("loss_" in log.read_text() for log in tmp_path.glob("*/metrics.json"))


def test_the_papers_settings():
    specs = build_recipe(load_config("paper/bdd100k/dec_mic.yaml")).specs
    source, ensemble, target = (
        config_from(specs[name].settings) for name in ("source-human", "ensemble", "target-human")
    )

    def solver(cfg):
        keys = ("OPTIMIZER", "BASE_LR", "WARMUP_ITERS", "IMS_PER_BATCH", "MAX_ITER")
        return [*(cfg.SOLVER[key] for key in keys), list(cfg.INPUT.CROP.SIZE)]

    assert solver(source) == ["SGD", 2e-3, 1000, 8, 90_000, [512, 1024]]
    assert solver(ensemble) == ["AdamW", 5e-4, 8000, 8, 90_000, [1024, 2048]]
    assert solver(target) == ["AdamW", 6e-4, 1500, 2, 40_000, [1024, 1024]]
    assert (ensemble.SOLVER.EMA.DECAY, ensemble.SOLVER.EMA.KEEP_TEACHER) == (0.9999, True)
    assert (ensemble.MODEL.RESNETS.DEPTH, ensemble.MODEL.BACKBONE.WEIGHTS) == (18, "")
    assert (target.ADAPTATION.METHODS, target.INPUT.TARGET.BOX) == (["DACS", "MIC"], [2560, 1440])
    assert not target.INPUT.SAMPLING.RARE.ENABLED


def distinct_stages(table, tmp_path, prefix):
    data, rows = _PatientData(), Experiments(table, tmp_path, seeds=1).rows
    plans = [Plan(cfg, data, tmp_path / "store", False) for row in rows for cfg in row.runs]
    return len({s.key for plan in plans for s in plan.stages.values() if s.name.startswith(prefix)})


@pytest.mark.parametrize(
    ("table", "prefix", "count"),
    [
        ("II", "ensemble", 1),
        ("IV", "target-", 16 + 10),  # the random ones; B, V, H, T, BV, HT, BT, VH, VT and BVT
        ("VI", "ensemble", 4),
        ("VI", "target-", 8),
        ("IX", "ensemble", 4),
        ("X", "target-", 4),
        ("XI", "masks", 1),
    ],
)
def test_rows_share_their_equal_stages(tmp_path, monkeypatch, table, prefix, count):
    monkeypatch.setenv("DETECTRON2_DATASETS", str(tmp_path))
    assert distinct_stages(table, tmp_path, prefix) == count


def test_dec_table_runs_collects_and_previews(recipe, tmp_path, capsys):
    table = tmp_path / "mine.yaml"
    table.write_text(
        f"rows:\n  short: {{config: {recipe}, published: 50}}\n  quoted: {{published: 60.5}}\n"
        f"  long: {{config: {recipe}, set: {{DEC.ENSEMBLE.SOLVER.MAX_ITER: 5}}}}\n"
    )

    def dec_table(*options):
        capsys.readouterr()
        arguments = [table, "--output", tmp_path, "--seeds", 2, "--format", "csv", *options]
        assert run_dec("table", *arguments) == 0
        return capsys.readouterr().out

    assert "22 of 22 stages to run for 4 runs" in dec_table("--dry-run")
    assert dec_table("--collect").splitlines()[1] == "short,,,0,50.0"
    printed = dec_table()
    first, second = (
        results_of(tmp_path / f"mine/short/seed-{seed}")["rows"]["dec"]["val"]["mIoU"]
        for seed in (0, 1)
    )
    row = f"short,{(first + second) / 2:.1f},{abs(first - second) / 2**0.5:.1f},2,50.0"
    assert printed.splitlines()[1:3] == [row, "quoted,,,0,60.5"]
    assert len(list((tmp_path / "store").iterdir())) == 22
    assert dec_table("--collect") == printed
    assert re.search("short,,,0", dec_table("--collect", "SOLVER.MAX_ITER", 4))
