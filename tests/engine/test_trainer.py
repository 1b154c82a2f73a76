import copy
import json
import re
import shutil
import signal
import subprocess
import sys
import textwrap
from types import SimpleNamespace

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from detectron2.engine import hooks
from detectron2.utils.events import EventStorage

from dec import DecError, load_config
from dec.data.loader import Crops
from dec.engine import ADAPTATION_REGISTRY, Trainer, monitors
from dec.engine.class_weights import class_weights
from dec.engine.collapse import CollapseHook
from dec.engine.optimizer import build_optimizer, build_schedule
from dec.modeling import build_model
from dec.modeling.hrda import HRDA
from dec.modeling.windows import Box
from dec.pipeline.training_script import train
from helpers import ROOT, dump_config, tiny_config

DACS = {"ADAPTATION.METHODS": ["DACS"]}
MIC = {"ADAPTATION.METHODS": ["DACS", "MIC", "FeatureDistance"], "ADAPTATION.MIC.PATCH": 8}
PLAIN_COLORS = {"ADAPTATION.JITTER_PROBABILITY": 0, "ADAPTATION.BLUR_PROBABILITY": 0}


@pytest.fixture
def trainer(scenes, tmp_path):
    return lambda settings=None: Trainer(tiny_config(scenes, tmp_path / "out", settings))


def watch(trainer, before_step=None, after_step=None):
    trainer.register_hooks([hooks.CallbackHook(before_step=before_step, after_step=after_step)])
    return trainer


def first_batch(trainer):
    batches = []
    watch(trainer, after_step=lambda t: batches.append(t.batch)).train()
    return batches[0]


def python(code, *arguments):
    command = [sys.executable, "-c", textwrap.dedent(code), *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def test_it_learns(trainer, tmp_path):
    trainer({"SOLVER.MAX_ITER": 80, "SOLVER.AMP.ENABLED": True}).train()
    lines = (tmp_path / "out/metrics.json").read_text().splitlines()
    losses = [json.loads(line)["loss_source"] for line in lines]
    assert len(losses) == 4
    assert losses[-1] < 0.7 * losses[0]


def test_the_teacher_follows_the_published_ramp(trainer):
    training = trainer(DACS | {"SOLVER.MAX_ITER": 6, "SOLVER.EMA.DECAY": 0.7})
    seen = []

    def note(t):
        seen.append([m.head.predictor.weight.detach().clone() for m in (t.model, t.teacher)])

    assert watch(training, before_step=note).train() is training.model
    expected = seen[0][0]
    for step, (student, teacher) in enumerate(seen):
        kept = min(1 - 1 / (step + 1), 0.7)
        expected = kept * expected + (1 - kept) * student
        torch.testing.assert_close(teacher, expected)
    assert not torch.allclose(*seen[-1])


def test_a_kept_teacher_has_usable_batch_norm_statistics(trainer):
    training = trainer({"SOLVER.EMA.KEEP_TEACHER": True, "SOLVER.EMA.DECAY": 0.0})
    result = training.train()
    assert result is training.teacher
    norms = [model.backbone.stem.conv1.norm for model in (result, training.model)]
    torch.testing.assert_close(norms[0].running_var, norms[1].running_var)


def test_pseudo_labels_come_from_the_teacher_on_batch_statistics_without_dropout(trainer):
    training = trainer(
        DACS | {"ADAPTATION.CONFIDENCE": 0.5, "MODEL.SEM_SEG_HEAD.ASPP_DROPOUT": 0.5}
    )
    teacher = copy.deepcopy(training.model).train()
    teacher.head.decoder["res2"]["project_conv"].dropout = 0
    batch = first_batch(training)
    confidence, labels = teacher.logits(batch.target.images).softmax(1).max(1)
    quality = (confidence >= 0.5).float().mean()
    assert 0 < quality < 1
    assert torch.equal(batch.pseudo.labels.long(), labels)
    torch.testing.assert_close(batch.pseudo.weights, quality.expand_as(labels))


def test_the_mixed_pass_is_source_or_target_at_every_pixel(trainer, scenes, tmp_path):
    target = shutil.copytree(scenes / "target", tmp_path / "target")
    (target / "dataset.yaml").write_text("margins: {bottom: 0.5}")
    settings = {"DATASETS.TARGET": [str(target)], "ADAPTATION.CONFIDENCE": 0.5}
    batch = first_batch(trainer(DACS | PLAIN_COLORS | settings))
    mixed, source, pseudo = batch.passes["mixed"], batch.source, batch.pseudo
    pasted, inside = mixed.weights == 1, batch.target.labels.bool()
    assert torch.equal(mixed.labels, source.labels.where(pasted, pseudo.labels))
    torch.testing.assert_close(
        mixed.images, source.images.where(pasted[:, None], pseudo.images).float()
    )
    assert (pasted & ~inside).any()
    assert mixed.weights[~pasted & ~inside].unique().tolist() == [0]
    assert mixed.weights[~pasted & inside].unique() == batch.metrics["pseudo_quality"]


def test_the_masked_pass_has_the_same_pseudo_labels_and_holes_of_zero(trainer):
    training = trainer(MIC | PLAIN_COLORS | {"ADAPTATION.CONFIDENCE": 0.5})
    batch = first_batch(training)
    masked = batch.passes["masked"]
    holes = (training.model.normalize(masked.images) == 0).all(1, keepdim=True)
    assert 0.5 < holes.float().mean() < 0.9
    torch.testing.assert_close(masked.images * ~holes, batch.target.images.float() * ~holes)
    assert torch.equal(masked.labels, batch.pseudo.labels)
    assert 0 < masked.weights.unique() == batch.metrics["pseudo_quality"] < 1


@pytest.mark.parametrize("architecture", ["Segmenter", "HRDA"])
def test_the_weight_of_mic_spares_the_detail_loss(trainer, architecture, monkeypatch):
    box = Box(8, 24, 16, 32)
    monkeypatch.setattr(HRDA, "random_box", lambda *_: box)
    settings = {"MODEL.META_ARCHITECTURE": architecture, "MODEL.HRDA.DETAIL_SIZE": [16, 16]}
    settings |= {"ADAPTATION.METHODS": ["MIC"], "ADAPTATION.MIC.WEIGHT": 0.3}
    settings |= {"ADAPTATION.CONFIDENCE": 0.15, "MODEL.SEM_SEG_HEAD.ASPP_DROPOUT": 0}
    settings |= {"SOLVER.OPTIMIZER": "SGD", "SOLVER.MAX_ITER": 1, "SOLVER.WEIGHT_DECAY": 0}
    training = trainer(MIC | settings | {"MODEL.SEM_SEG_HEAD.DROPOUT": 0})
    model = copy.deepcopy(training.model)
    batch = first_batch(training)
    images, labels = batch.passes["masked"].images, batch.pseudo.labels.long()
    quality = batch.metrics["pseudo_quality"]
    assert 0 < quality < 1

    def loss(logits, labels):
        logits = F.interpolate(logits, labels.shape[-2:], mode="bilinear")
        return quality * F.cross_entropy(logits, labels)

    if architecture == "HRDA":
        fused, detail, _ = model.training_logits(model.normalize(images), box)
        expected = {"loss_masked": 0.3 * 0.9 * loss(fused, labels)}
        expected["loss_detail_masked"] = 0.1 * loss(detail, box.of(labels))
    else:
        expected = {"loss_masked": 0.3 * loss(model.coarse_logits(images), labels)}
    torch.testing.assert_close({k: x for k, x in batch.metrics.items() if "masked" in k}, expected)

    source = model.losses(batch.source.images, batch.source.labels)
    sum([*source.values(), *expected.values()]).backward()
    before, after = model.head.predictor.weight, training.model.head.predictor.weight
    torch.testing.assert_close(after, before - 0.01 * before.grad)


def test_mic_for_acdc_masks_one_source_and_one_target_crop(trainer):
    settings = {"ADAPTATION.MIC.WITH_SOURCE": True, "ADAPTATION.MIC.RATIO": 0}
    batch = first_batch(trainer(MIC | settings))
    masked = batch.passes["masked"]
    assert torch.equal(masked.images, torch.stack([batch.source.images[0], batch.target.images[1]]))
    assert torch.equal(masked.labels, torch.stack([batch.source.labels[0], batch.pseudo.labels[1]]))
    assert masked.weights[0].min() == 1
    assert torch.equal(masked.weights[1], batch.pseudo.weights[1])


@pytest.mark.parametrize(
    ("architecture", "student", "teacher"),
    [("Segmenter", [2] * 3, [2]), ("HRDA", [2] * 6, [2, 18])],
)
def test_which_passes_share_batch_norm_statistics(trainer, architecture, student, teacher):
    settings = {"MODEL.META_ARCHITECTURE": architecture, "MODEL.HRDA.DETAIL_SIZE": [16, 16]}
    settings |= {"INPUT.CROP.SIZE": [32, 32], "SOLVER.MAX_ITER": 1, "DATASETS.TEST": []}
    training, batches = trainer(MIC | settings), {"model": [], "teacher": []}
    for name, sizes in batches.items():
        getattr(training, name).backbone.stem.conv1.norm.register_forward_pre_hook(
            lambda norm, inputs, sizes=sizes: sizes.append(len(inputs[0]) * norm.training)
        )
    training.train()
    assert batches == {"model": student, "teacher": teacher}
    assert training.model.backbone.stem.conv1.norm.num_batches_tracked == len(student)


def test_a_step_descends_the_sum_of_its_passes(trainer):
    settings = {"SOLVER.OPTIMIZER": "SGD", "SOLVER.MAX_ITER": 1, "SOLVER.WEIGHT_DECAY": 0}
    training = trainer(DACS | settings | {"MODEL.SEM_SEG_HEAD.ASPP_DROPOUT": 0})
    model = copy.deepcopy(training.model)
    passes = first_batch(training).passes.values()
    sum(model.losses(p.images, p.labels, p.weights)["loss"] for p in passes).backward()
    before, after = model.head.predictor.weight, training.model.head.predictor.weight
    torch.testing.assert_close(after, before - 0.01 * before.grad)


@pytest.mark.parametrize(
    ("category", "things"),
    [
        ([], [6, 7, *range(11, 19)]),
        (["traffic light", "traffic sign", "pole"], [0, 1]),
        (["road", "car", "sky"], [1]),
        (["road", "sky"], []),
    ],
)
def test_feature_distance_follows_the_categorys_classes(trainer, category, things):
    training = trainer(MIC | {"MODEL.CATEGORY": category, "SOLVER.MAX_ITER": 1})
    assert ADAPTATION_REGISTRY.get("FeatureDistance")(training.cfg).labels == things
    assert ("loss_features_source" in first_batch(training).metrics) == bool(things)


def test_feature_distance_is_to_the_encoder_as_it_was_at_the_start(trainer):
    settings = {"ADAPTATION.FEATURE_DISTANCE.CLASSES": ["road", "sidewalk", "building", "sky"]}
    training, found = trainer(MIC | settings | {"MODEL.BACKBONE.FREEZE_NORM": True}), []
    watch(
        training, after_step=lambda t: found.append(t.batch.metrics["loss_features_source"])
    ).train()
    assert found[0] == 0
    assert found[-1] > 0


def test_the_published_optimiser_groups():
    cfg = load_config("paper/cityscapes/mic.yaml", ["MODEL.MIT.VARIANT", "b0"])
    model = build_model(cfg)
    groups = build_optimizer(cfg, model).param_groups
    found = {id(p): (g["lr"], g["weight_decay"]) for g in groups for p in g["params"]}
    for name, parameter in model.named_parameters():
        in_encoder = name.startswith("backbone")
        expected = (6e-5, 0 if "norm" in name else 0.01) if in_encoder else (6e-4, 0.01)
        assert found[id(parameter)] == pytest.approx(expected), name
    assert [(g["betas"], g["eps"]) for g in groups] == [((0.9, 0.999), 1e-8)] * 3


def test_the_published_schedule():
    cfg = load_config("paper/cityscapes/mic.yaml")
    [factor] = build_schedule(cfg, torch.optim.SGD([torch.zeros(1)])).lr_lambdas
    for step in (0, 1, 750, 1499, 1500, 20_000, 39_999):
        warm_up = 1 - (1 - step / 1500) * (1 - 1e-6) if step < 1500 else 1
        assert factor(step) == pytest.approx((1 - step / 40_000) * warm_up)


def test_class_weights_favour_rare_classes_and_average_one():
    weights = class_weights(np.array([899, 99, 2]), 0.5, np.arange(3))[:3].numpy()
    assert weights[1] / weights[0] == pytest.approx(3)
    assert weights @ [0.899, 0.099, 0.002] == pytest.approx(1)
    rare, other = class_weights(np.array([899, 99, 2]), 0.5, np.array([1, 1, 0]))[:2].tolist()
    assert (rare, other) == pytest.approx((weights[2], weights[:2] @ [899, 99] / 998))


def test_class_weights_reach_the_source_pass_alone(trainer):
    batch = first_batch(
        trainer(DACS | {"SOLVER.CLASS_WEIGHT_POWER": 1, "ADAPTATION.CONFIDENCE": 0})
    )
    assert len(batch.passes["source"].weights.unique()) == len(batch.source.labels.unique())
    assert batch.passes["mixed"].weights.unique().tolist() == [1]


def test_the_mixed_pass_can_replace_the_source_pass(trainer):
    settings = DACS | {"SOLVER.CLASS_WEIGHT_POWER": 0.5, "ADAPTATION.CONFIDENCE": 0.5}
    usual = first_batch(trainer(settings)).passes
    [mixed] = first_batch(
        trainer(settings | {"ADAPTATION.DACS.REPLACE_SOURCE": True})
    ).passes.values()
    pasted = usual["mixed"].weights == 1
    assert torch.equal(mixed.weights, usual["source"].weights.where(pasted, usual["mixed"].weights))
    with pytest.raises(DecError, match="does not combine with FeatureDistance"):
        trainer(MIC | {"ADAPTATION.DACS.REPLACE_SOURCE": True})


def test_source_jitter_spares_what_is_pasted(trainer):
    brighter = {"INPUT.SOURCE.JITTER": [0.1, 0, 0, 0], "INPUT.SOURCE.JITTER_PROBABILITY": 1}
    plain, jittered = (first_batch(trainer(DACS | x)).passes for x in ({}, brighter))
    shifts = (jittered["source"].images - plain["source"].images).flatten(1).median(dim=1).values
    assert 0 < shifts.abs().min() < shifts.abs().max() <= 25.5
    assert torch.equal(plain["mixed"].images, jittered["mixed"].images)


def test_a_killed_run_resumes_to_the_weights_of_an_uninterrupted_one(scenes, tmp_path):
    settings = MIC | {"SOLVER.MAX_ITER": 8, "SOLVER.CHECKPOINT_PERIOD": 3, "DATASETS.TEST": []}
    train(tiny_config(scenes, tmp_path / "whole", settings))
    cfg = tiny_config(scenes, tmp_path / "killed", settings)
    (tmp_path / "a.yaml").write_text(dump_config(cfg))
    killed = python(
        """
        import os, signal, sys
        from pathlib import Path
        from dec.cli.train_net import main
        write = Path.write_bytes
        def die_in_the_second_checkpoint(path, content):
            if path.with_name("checkpoint.pt").exists():
                write(path, content[:1000])
                os.kill(os.getpid(), signal.SIGKILL)
            write(path, content)
        Path.write_bytes = die_in_the_second_checkpoint
        main(["--config-file", sys.argv[1]])
        """,
        tmp_path / "a.yaml",
    )
    assert killed.returncode == -signal.SIGKILL, killed.stderr
    state = torch.load(tmp_path / "killed/checkpoint.pt", weights_only=True)
    assert state["step"] == Trainer(cfg).start_iter == 3
    assert {"student", "teacher", "optimizer", "schedule", "seed", "format_version"} <= set(state)

    cfg.DATALOADER.NUM_WORKERS = 2
    train(cfg)
    whole, resumed = (
        (tmp_path / x / "model.safetensors").read_bytes() for x in ("whole", "killed")
    )
    assert resumed == whole
    assert not list((tmp_path / "killed").glob(".*.partial"))


def test_a_damaged_checkpoint_is_named(trainer, tmp_path):
    trainer({"SOLVER.CHECKPOINT_PERIOD": 2}).train()
    path = tmp_path / "out/checkpoint.pt"
    path.write_bytes(path.read_bytes()[:1000])
    with pytest.raises(DecError, match=r"checkpoint\.pt is damaged"):
        trainer()


def test_a_loss_that_is_not_finite_is_named_and_spares_the_checkpoint(trainer, tmp_path):
    def spoil(t):
        if t.iter == 3:
            t.batch.passes["mixed"].weights.fill_(torch.nan)

    training = watch(trainer(DACS | {"SOLVER.MAX_ITER": 9, "SOLVER.CHECKPOINT_PERIOD": 2}), spoil)
    with pytest.raises(DecError, match=r"loss_mixed is nan at step 3, on .*\.png"):
        training.train()
    assert torch.load(tmp_path / "out/checkpoint.pt", weights_only=True)["step"] == 2


def test_a_batch_of_ignored_pixels_costs_nothing(trainer):
    training = watch(trainer(), before_step=lambda t: t.batch.source.labels.fill_(255))
    assert first_batch(training).metrics["loss_source"] == 0


def test_a_file_that_breaks_in_a_worker_is_named_without_a_traceback(trainer, scenes, tmp_path):
    source = shutil.copytree(scenes / "noon", tmp_path / "source")
    training = trainer({"DATASETS.TRAIN": [str(source)], "DATALOADER.NUM_WORKERS": 1})
    for path in (source / "images").iterdir():
        path.write_bytes(b"")
    with pytest.raises(DecError, match=r"^/\S*\.png is empty"):
        training.train()


def test_evaluation_is_tried_before_the_first_step(trainer, monkeypatch):
    def run_out_of_memory(*arguments):
        raise MemoryError

    monkeypatch.setattr(monitors, "evaluate_model", run_out_of_memory)
    steps = []
    with pytest.raises(DecError, match="out of memory"):
        watch(trainer(), before_step=steps.append).train()
    assert not steps


def test_periodic_evaluation_is_logged_and_changes_nothing(trainer, tmp_path):
    watched = trainer({"TEST.EVAL_PERIOD": 1}).train()
    assert "val/mIoU" in (tmp_path / "out/metrics.json").read_text()
    unwatched = trainer({"DATASETS.TEST": []}).train()
    torch.testing.assert_close(watched.state_dict(), unwatched.state_dict(), rtol=0, atol=0)


def test_a_class_that_collapses_is_reported_once(capsys):
    hook = CollapseHook(["road", "train", "bus"])
    with EventStorage() as storage:
        for step in range(2000):
            labels = torch.tensor([0, 0, step < 800, 2 * (step < 10)]).view(4, 1, 1)
            batch = SimpleNamespace(pseudo=Crops(None, labels, []))
            hook.trainer = SimpleNamespace(iter=step, max_iter=2000, batch=batch, storage=storage)
            hook.after_step()
    assert re.findall(r"'(\w+)' has collapsed.*step (\d+)", capsys.readouterr().err) == [
        ("train", "900")
    ]


def test_the_example_in_the_docs_plugs_in(trainer):
    example = re.search(r"```python\n(.*?)```", (ROOT / "docs/extending.md").read_text(), re.S)[1]
    assert len(example.splitlines()) < 50
    exec(example, {"__name__": "example"})
    settings = {"ADAPTATION.METHODS": ["DACS", "Mirror"], "ADAPTATION.CONFIDENCE": 0}
    batch = first_batch(trainer(settings))
    assert torch.equal(batch.passes["mirrored"].labels, batch.pseudo.labels.flip(-1))
    assert batch.metrics["loss_mirrored"] > 0
