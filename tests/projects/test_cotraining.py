import shutil

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from dec import load_config
from dec.data import read_picture
from dec.data.masks import MaskCache
from dec.data.pool import target_pool
from dec.engine import Trainer
from dec.modeling import load_model
from dec.pipeline.recipe import build_recipe
from dec.projects.cotraining.collage import collage_masks
from dec.projects.cotraining.confidence import (
    class_thresholds,
    histogram,
    image_score,
    images_to_teach,
)
from dec.projects.cotraining.labelled_set import LabelledSet
from helpers import results_of, run_dec, run_with_baselines

SETTINGS = {
    "PROJECTS": ["cotraining"],
    "ADAPTATION.METHODS": ["CoTraining"],
    "DEC.DIVISION": "",
    "INPUT.SOURCE.LAB": True,
    "SOLVER.IMS_PER_BATCH": 4,
    "SOLVER.AMP.ENABLED": False,
    "COTRAINING.POOL": 4,
    "COTRAINING.KEEP": 2,
    "COTRAINING.FINAL_STEPS": 2,
    **{f"COTRAINING.{phase}.{key}": 2 for phase in ("SELF", "CO") for key in ("CYCLES", "STEPS")},
    **{f"COTRAINING.{phase}.THRESHOLDS": [0.1, 0.9] for phase in ("SELF", "CO")},
}


@pytest.fixture(scope="module")
def run(scenes, tmp_path_factory):
    return run_with_baselines(tmp_path_factory.mktemp("cotraining"), scenes, SETTINGS)


def probabilities(run, stage, index):
    name = target_pool(load_config(run / "config.yaml")).records[index]["file_name"]
    image = torch.from_numpy(read_picture(name)).permute(2, 0, 1)
    return load_model(run / stage).scores(image).softmax(0).detach().numpy()


def labelled(probabilities, thresholds):
    labels = probabilities.argmax(0)
    return np.where(probabilities.max(0) > thresholds[labels], labels, 255)


@given(st.integers(0, 1000), st.floats(0.1, 0.9))
def test_histograms_give_the_quantiles_and_the_score(seed, portion):
    logits = 2 * torch.randn(3, 80, 80, generator=torch.Generator().manual_seed(seed))
    confidence, labels = (x.numpy() for x in logits.softmax(0).max(0))
    counts = histogram(logits.softmax(0))
    exact = np.array([np.quantile(confidence[labels == c], 1 - portion) for c in range(3)])
    found = class_thresholds(counts, portion, 0.5, 0.9)
    np.testing.assert_allclose(found, exact.clip(0.5, 0.9), atol=3e-3)
    assert image_score(counts) == pytest.approx(confidence[confidence > 0.5].mean(), abs=1e-3)


def test_the_giver_starts_with_the_class_that_the_receiver_knows_least():
    histograms = np.zeros((5, 2, 1000))
    for image, confidence in enumerate([700, 990, 950, 800]):
        histograms[image, 1, confidence] = 0.1
    histograms[4, 1, 999] = 0.001  # under 5,000 pixels of two million
    histograms[[0, 1], 0, 900] = 0.5
    giver = np.array([0.6, 0.6])
    assert images_to_teach(histograms, giver, np.array([0.9, 0.5]), 9) == [1, 2, 0]
    assert images_to_teach(histograms, giver, np.array([0.5, 0.9]), 2) == [0, 1]


def test_a_collage_takes_the_half_with_the_lowest_thresholds():
    labels = torch.tensor([[[0, 1, 2, 3, 3]], [[0, 2, 255, 0, 0]], [[1] * 5]]).byte()
    pasted = collage_masks(labels, np.array([0.9, 0.6, 0.8, 0.7]))
    assert pasted[:, 0].int().tolist() == [[0, 1, 0, 1, 1], [0, 0, 1, 0, 0], [0] * 5]


def test_the_published_cycles():
    specs = build_recipe(load_config("cotraining/gta5_to_cityscapes.yaml")).specs
    portions = [specs[f"self-{i}-labels"].settings["LABELLING.PORTION"] for i in range(1, 11)]
    assert portions == [0.5, 0.55, 0.6, 0.65] + [0.7] * 6
    starts = {name: spec.reads.get("STAGE.START_FROM") for name, spec in specs.items()}
    assert starts["self-7"] == starts["cotraining"] == "baseline"
    assert (starts["co-5-a"], starts["co-5-b"]) == ("self-1", "self-training")
    assert specs["co-3-a-labels"].reads["STAGE.MODELS"] == ["co-2-b", "co-2-a"]
    assert specs["baseline"].settings["INPUT.SOURCE.LAB"]
    steps = [specs[x].settings["SOLVER.MAX_ITER"] for x in ("baseline", "co-1-a", "cotraining")]
    assert steps == [60_000, 8000, 60_000]


def test_the_set_grows_and_keeps_each_images_surer_label(run):
    assert set(results_of(run)["rows"]) == {
        "source-only",
        "baseline",
        "self-training",
        "cotraining",
    }
    first, second = (LabelledSet.read(run / f"self-{cycle}-labels") for cycle in (1, 2))
    assert len(first.scores) == 2
    assert first.scores.keys() <= second.scores.keys()
    for index, score in second.scores.items():
        assert score >= first.scores.get(index, 0)
        model, used = (
            ("baseline", first) if score == first.scores.get(index) else ("self-1", second)
        )
        expected = labelled(probabilities(run, model, index), used.thresholds)
        assert np.array_equal(MaskCache.in_stage(run / "self-2-labels").read(index), expected)


def test_from_the_second_cycle_each_model_fills_the_others_void(run):
    for_a, for_b = (LabelledSet.read(run / f"co-2-{letter}-labels") for letter in "ab")
    earlier = LabelledSet.read(run / "co-1-a-labels").scores
    index = next(i for i, score in for_a.scores.items() if score != earlier.get(i))
    giver = labelled(probabilities(run, "co-1-b", index), for_a.thresholds)
    receiver = labelled(probabilities(run, "co-1-a", index), for_b.thresholds)
    assert ((giver == 255) & (receiver != 255)).any()
    expected = np.where(giver == 255, receiver, giver)
    assert np.array_equal(MaskCache.in_stage(run / "co-2-a-labels").read(index), expected)


def test_the_final_labels_are_the_surer_models_on_every_image(run):
    assert len(LabelledSet.read(run / "final-labels").scores) == 6
    surer = np.maximum(*(probabilities(run, f"co-2-{letter}", 0) for letter in "ab"))
    label = MaskCache.in_stage(run / "final-labels").read(0)
    assert 0.2 < (label != 255).mean() < 0.95
    assert np.array_equal(label[label != 255], surer.argmax(0)[label != 255])


@pytest.mark.parametrize(("stage", "collage"), [("self-1", True), ("cotraining", False)])
def test_a_batch_is_one_source_crop_and_three_target_crops(run, tmp_path, stage, collage):
    trainer = Trainer(load_config(run / stage / "config.yaml", ["OUTPUT_DIR", str(tmp_path)]))
    trainer.train()
    batch = trainer.batch
    [trained] = batch.passes.values()
    is_target = (trained.images == batch.target.images).all(dim=1)
    assert torch.equal(trained.images[0], batch.source.images[0])
    assert (is_target[1:].float().mean() < 1) == collage
    assert torch.equal(trained.labels, batch.target.labels.where(is_target, batch.source.labels))


def test_a_deleted_label_is_made_again(run, tmp_path):
    moved = shutil.copytree(run, tmp_path / "run")
    lost = next(moved.glob("self-2-labels/masks/*/*.png"))
    content = lost.read_bytes()
    lost.unlink()
    assert run_dec("run", "--config-file", moved / "config.yaml", "--output", moved) == 0
    assert lost.read_bytes() == content
