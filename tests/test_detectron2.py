"""Detectron2's own classes, and a user's own code, with ours."""

import math
import subprocess
import sys

import numpy as np
import pytest
import torch
from detectron2.checkpoint import DetectionCheckpointer
from detectron2.config import get_cfg
from detectron2.data import DatasetCatalog, build_detection_test_loader
from detectron2.engine import DefaultPredictor, HookBase, TrainerBase
from detectron2.engine.hooks import EvalHook
from detectron2.evaluation import inference_on_dataset, print_csv_format, verify_results
from detectron2.modeling import build_model

import dec
from dec.cli import train_net
from dec.config import config_from
from dec.data import SegmentationMapper, get_datasets, read_picture
from dec.engine import ADAPTATION_REGISTRY, Trainer
from dec.evaluation import SegmentationEvaluator
from dec.modeling import load_model
from helpers import (
    ROOT,
    random_image,
    results_of,
    save,
    tiny_config,
    write_dataset,
    write_recipe,
)

FPN = {
    "MODEL.BACKBONE.NAME": "build_resnet_fpn_backbone",
    "MODEL.RESNETS.DEPTH": 18,
    "MODEL.FPN.IN_FEATURES": ["res2", "res3", "res4", "res5"],
    "MODEL.FPN.OUT_CHANNELS": 8,
    "MODEL.SEM_SEG_HEAD.NAME": "SemSegFPNHead",
    "MODEL.SEM_SEG_HEAD.IN_FEATURES": ["p2", "p3", "p4", "p5"],
    "MODEL.SEM_SEG_HEAD.CONVS_DIM": 8,
}
PLUGIN = """
import os
from pathlib import Path

import torch
from detectron2.data import DatasetCatalog
from detectron2.engine import HookBase
from detectron2.layers import ShapeSpec
from detectron2.modeling import BACKBONE_REGISTRY, SEM_SEG_HEADS_REGISTRY, Backbone

from dec.config import declare, uses
from dec.engine import HOOK_REGISTRY

declare("MODEL.MINE", stored=True)("WIDTH", 4, "Of the one layer.")
declare("NOTE", read=uses("HOOKS", "Note"))("TEXT", "", "It goes before the note.")

def add_config(cfg):
    cfg.GAIN = 1.0

FILES = sorted(Path(os.environ["SCENES"]).glob("[no]*/images/*.png"))
DatasetCatalog.register("mine", lambda: [
    {"file_name": str(x), "sem_seg_file_name": str(x.parent.parent / "labels" / x.name)}
    for x in FILES
])

@BACKBONE_REGISTRY.register()
class Mine(Backbone):
    def __init__(self, cfg, shape):
        super().__init__()
        self.layer = torch.nn.Conv2d(shape.channels, cfg.MODEL.MINE.WIDTH, 4, 4)
        print(f"gain {cfg.GAIN}")

    def forward(self, images):
        return {"res2": self.layer(images)}

    def output_shape(self):
        return {"res2": ShapeSpec(channels=self.layer.out_channels, stride=4)}

@SEM_SEG_HEADS_REGISTRY.register()
class MyHead(torch.nn.Module):
    def __init__(self, cfg, shapes):
        super().__init__()
        labels = cfg.MODEL.SEM_SEG_HEAD.NUM_CLASSES
        self.predictor = torch.nn.Conv2d(shapes["res2"].channels, labels, 1)

    def layers(self, features):
        return self.predictor(features["res2"])

@HOOK_REGISTRY.register()
class Note(HookBase):
    def after_train(self):
        cfg = self.trainer.cfg
        Path(cfg.OUTPUT_DIR, "teacher").write_text(f"{cfg.NOTE.TEXT}{bool(self.trainer.teacher)}")
"""


def python(*arguments, **options):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, **options)


def test_adding_the_config_is_enough_to_build_a_model():
    code = """
import dec
from detectron2.config import get_cfg
from detectron2.modeling import build_model
dec.add_dec_config(cfg := get_cfg())
print(type(build_model(cfg)).__name__)
"""
    assert python("-c", code).stdout == "Segmenter\n"


@pytest.mark.parametrize("architecture", ["Segmenter", "HRDA"])
def test_a_stock_pyramid_takes_any_size(architecture):
    dec.add_dec_config(cfg := get_cfg())
    settings = FPN | {"MODEL.META_ARCHITECTURE": architecture, "MODEL.HRDA.DETAIL_SIZE": (40, 48)}
    cfg.merge_from_list([x for pair in settings.items() for x in pair])
    model, image = build_model(cfg), torch.rand(3, 70, 90) * 255
    losses = model([{"image": image, "sem_seg": torch.zeros(70, 90).long()}] * 2)
    assert losses["loss"].isfinite()
    assert model.eval()([{"image": image}])[0]["sem_seg"].shape == (19, 70, 90)


@torch.no_grad()
def test_padding_for_the_encoder_does_not_shift_the_logits():
    model, images = build_model(config_from(FPN)).eval(), torch.rand(1, 3, 72, 88) * 255
    padded = model.pixel_mean.expand(1, 3, 96, 96).clone()
    padded[..., :72, :88] = images
    torch.testing.assert_close(
        model.coarse_logits(images), model.coarse_logits(padded)[..., :18, :22]
    )


def test_the_evaluator_under_the_stock_hook_printer_and_verifier(tmp_path):
    get_datasets(write_dataset(tmp_path, {"a": [[0, 0, 0, 13]]}))
    mask = torch.eye(19)[[0, 0, 13, 13]].T[:, None]
    loader = build_detection_test_loader(
        DatasetCatalog.get(str(tmp_path)), mapper=SegmentationMapper()
    )
    evaluator, trainer = SegmentationEvaluator(str(tmp_path)), TrainerBase()
    trainer.run_step = lambda: None
    trainer.register_hooks(
        [
            EvalHook(
                0, lambda: inference_on_dataset(lambda _: [{"sem_seg": mask}], loader, evaluator)
            )
        ]
    )
    trainer.train(0, 1)
    logged = {name.removeprefix("sem_seg/"): x for name, (x, _) in trainer.storage.latest().items()}
    expected = {"IoU-road": 200 / 3, "IoU-car": 50, "mIoU": 175 / 3, "fwIoU": 62.5, "pACC": 75}
    expected |= {"ACC-road": 200 / 3, "ACC-car": 100, "mACC": 250 / 3}
    assert {name: x for name, x in logged.items() if not math.isnan(x)} == pytest.approx(expected)
    cfg, results = get_cfg(), evaluator.evaluate()
    print_csv_format(results)
    cfg.TEST.EXPECTED_RESULTS = [["sem_seg", "mIoU", 58.3, 0.1]]
    assert verify_results(cfg, results)


def test_cityscapes_categories_and_instances(tmp_path, monkeypatch):
    monkeypatch.setenv("DETECTRON2_DATASETS", str(tmp_path))
    instances = np.uint16(
        [[26001, 26001, 26001, 26001, 26002, 7, 7, 8]]
    )  # two cars, road, sidewalk
    gt = tmp_path / "cityscapes/gtFine/val/a"
    save(tmp_path / "cityscapes/leftImg8bit/val/a/a_leftImg8bit.png", random_image(1, 8))
    save(gt / "a_gtFine_instanceIds.png", instances)
    save(gt / "a_gtFine_labelIds.png", np.uint8(np.where(instances > 1000, 26, instances)))
    evaluator = SegmentationEvaluator("cityscapes_val")
    mask = torch.tensor([[13, 13, 13, 13, 14, 13, 1, 0]])  # the small car is taken for a truck
    evaluator.process(DatasetCatalog.get("cityscapes_val"), [{"sem_seg": mask}])
    scores, car = evaluator.evaluate()["sem_seg"], 12794.0202738185
    assert scores["IoU_sup"] == pytest.approx(100 * (2 / 3 + 5 / 6) / 2)
    assert scores["iIoU"] == pytest.approx(100 * (car / (2 * car + 1) + 0) / 2)
    assert scores["iIoU_sup"] == pytest.approx(100 * 2 * car / (2 * car + 1))


def test_the_default_predictor_is_right_or_names_its_counterpart(finished_run, scenes, tmp_path):
    stage, rgb = finished_run / "undivided", read_picture(scenes / "val/images/0000.png")
    for folder in (finished_run, stage):
        with pytest.raises(dec.DecError, match=r"random weights.*dec\.Predictor\.load"):
            DefaultPredictor(dec.load_config(folder / "config.yaml"))(rgb[..., ::-1])
    DetectionCheckpointer(load_model(stage), str(tmp_path)).save("model")
    cfg = dec.load_config(stage / "config.yaml", {"MODEL.WEIGHTS": str(tmp_path / "model.pth")})
    mask = DefaultPredictor(cfg)(rgb[..., ::-1])["sem_seg"].argmax(0)
    assert np.array_equal(mask, dec.Predictor.load(stage, mixed=False)(rgb))


def test_train_net_runs_a_whole_recipe_also_in_two_processes(recipe, finished_run, tmp_path):
    options = ["--config-file", str(recipe), "--resume", "OUTPUT_DIR"]
    assert train_net.main([*options, str(tmp_path / "one")]) == 0
    assert results_of(tmp_path / "one")["rows"]["dec"] == results_of(finished_run)["rows"]["dec"]
    torchrun = [
        "-m",
        "torch.distributed.run",
        "--standalone",
        "--local-addr",
        "127.0.0.1",
        "--nproc-per-node",
        2,
    ]
    done = python(*torchrun, ROOT / "tools/train_net.py", *options, tmp_path / "two")
    assert done.returncode == 0, done.stderr
    assert list(dec.Predictor.load(tmp_path / "two").categories) == [
        "background-traffic",
        "vehicle-human",
    ]
    assert train_net.main(["--eval-only", *options, str(tmp_path / "two")]) == 0
    [scores] = results_of(tmp_path / "two/inference")["rows"].values()
    assert scores == results_of(tmp_path / "two")["rows"]["dec"]


def test_one_call_runs_a_recipe(recipe, scenes, tmp_path):
    run = dec.run(recipe, source=scenes / "noon", output=tmp_path, settings={"DEC.DIVISION": ""})
    assert run.results["rows"] == results_of(tmp_path)["rows"]
    assert run.predictor(random_image()).shape == (12, 16)


def test_a_users_own_file_reaches_every_process(scenes, tmp_path, monkeypatch):
    monkeypatch.setenv("SCENES", str(scenes))
    (tmp_path / "my parts.py").write_text(PLUGIN)
    own = {
        "MODEL.BACKBONE.NAME": "Mine",
        "MODEL.SEM_SEG_HEAD.NAME": "MyHead",
        "MODEL.MINE.WIDTH": 5,
    }
    recipe = write_recipe(
        tmp_path / "a.yaml",
        scenes,
        own | {"HOOKS": ["Note"], "NOTE.TEXT": "is ", "GAIN": 3, "DATALOADER.NUM_WORKERS": 1},
    )
    plugin = ["--plugin", "my parts.py"]
    run = [
        "-m",
        "dec",
        "run",
        "--config-file",
        recipe,
        "--source",
        "mine",
        "--output",
        "run",
        *plugin,
    ]
    done = python(*run, "--devices", "cpu,cpu", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    teachers = [
        (tmp_path / f"run/{x}-vehicle-human/teacher").read_text() for x in ("source", "target")
    ]
    assert teachers == ["is False", "is True"]

    predict = ["-m", "dec", "predict", "run", scenes / "val", "--output", "masks"]
    assert "--plugin" in python(*predict, cwd=tmp_path).stderr
    assert python(*predict, *plugin, cwd=tmp_path, check=True).stdout.startswith("gain 3.0\n" * 2)
    (tmp_path / "my parts.py").write_text(
        PLUGIN.replace("self.layer(images)", "-self.layer(images)")
    )
    assert "the code of your own parts" in python(*run, cwd=tmp_path).stderr


def test_a_plain_hook_among_the_methods_has_no_teacher(scenes, tmp_path, monkeypatch):
    class Plain(HookBase):
        def before_step(self):
            self.trainer.batch.pseudo  # noqa: B018

    monkeypatch.setitem(ADAPTATION_REGISTRY._obj_map, "Plain", Plain)
    trainer = Trainer(tiny_config(scenes, tmp_path, {"ADAPTATION.METHODS": ["Plain"]}))
    assert trainer.teacher is None
    with pytest.raises(dec.DecError, match=r"subclass of dec\.engine\.Method"):
        trainer.train()


def test_a_fault_in_a_users_file_names_its_line(tmp_path):
    (tmp_path / "faulty.py").write_text("import os\nos.nothing")
    with pytest.raises(dec.DecError, match=r"faulty\.py, line 2: AttributeError"):
        dec.load_plugin(tmp_path / "faulty.py")
