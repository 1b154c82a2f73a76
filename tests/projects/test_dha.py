import copy
import json
import shutil

import numpy as np
import pytest
import timm
import torch
import torch.nn.functional as F
from detectron2.data import DatasetCatalog
from detectron2.engine.hooks import CallbackHook

from dec import DecError, Predictor, load_config
from dec.cli import train_net
from dec.engine import Trainer
from dec.modeling import load_model
from dec.pipeline.recipe import build_recipe
from dec.projects.dha import VGG16, latent_datasets
from dec.projects.dha.discover import cluster, read_domains, style_code
from dec.projects.dha.discriminators import OutputDiscriminator
from helpers import TINY_TRAINING, results_of, run_dec, run_with_baselines, write_recipe

SETTINGS = {
    "PROJECTS": ["dha"],
    "ADAPTATION.METHODS": ["DHA"],
    "SOLVER.IMS_PER_BATCH": 3,
    "SOLVER.AMP.ENABLED": False,
    "MODEL.SEM_SEG_HEAD.ASPP_DROPOUT": 0,
    "DHA.DISCOVER.WEIGHTS": "",
    "DHA.DISCOVER.LONG_SIDE": 32,
    "DHA.DISCOVER.DOMAINS": [2, 3, 4],
    "DHA.GENERATOR.MODEL.GENERATOR.WIDTH": 2,
    "DHA.GENERATOR.MODEL.GENERATOR.BLOCKS": 1,
    "DHA.HALLUCINATE.DISCRIMINATOR_WIDTH": 2,
    "DHA.HALLUCINATE.DISCRIMINATOR_SCALES": 2,
    "DHA.ADAPT.DISCRIMINATOR_WIDTH": 2,
    "DHA.ADAPT.DISCRIMINATOR_LR": 0.01,
    **{f"DHA.GENERATOR.{key}": value for key, value in TINY_TRAINING.items()},
    "DHA.GENERATOR.SOLVER.IMS_PER_BATCH": 3,
}


@pytest.fixture(scope="module")
def run(scenes, tmp_path_factory):
    """DEC by DHA, with baselines, on a target of three styles with six images each."""
    folder = tmp_path_factory.mktemp("dha")
    target = {"DATASETS.TARGET": [str(scenes / name) for name in ("noon", "overcast", "target")]}
    return run_with_baselines(folder, scenes, SETTINGS | target)


def trainer_of(stage, output, *settings):
    return Trainer(load_config(stage / "config.yaml", ["OUTPUT_DIR", str(output), *settings]))


def one_step(stage, output, *settings):
    """The trainer after a step, and its student and discriminators as they were before."""
    trainer = trainer_of(stage, output, "SOLVER.MAX_ITER", "1", *settings)
    discriminators = trainer.methods[0].discriminators.network
    before = copy.deepcopy(trainer.model), copy.deepcopy(discriminators)
    trainer.train()
    return trainer, *before


def error(verdicts, wanted):
    return sum(((x - wanted) ** 2).mean() for x in verdicts)


def task(logits, labels):
    return F.cross_entropy(logits, labels.long(), ignore_index=255, reduction="none").mean()


def differ(first, second):
    return any(
        not torch.equal(*x) for x in zip(first.parameters(), second.parameters(), strict=True)
    )


def test_dec_discovers_and_hallucinates_once_for_all_categories(run):
    results = results_of(run)
    assert list(results["rows"]) == ["source-only", "adaptseg", "dha", "dec", "dec-table"]
    for name in ("target-background-traffic", "target-vehicle-human", "dha"):
        stage = load_config(run / name / "config.yaml").STAGE
        assert (str(run / "discover"), str(run / "hallucinate")) == (stage.DOMAINS, stage.GENERATOR)
    assert not load_config(run / "adaptseg/config.yaml").STAGE.GENERATOR
    assert (run / "hallucinate/files/styles.png").exists()
    assert len(Predictor.load(run).categories) == 2


def test_the_domains_are_the_styles_and_are_datasets(run):
    domains = sorted(members.tolist() for members in read_domains(run / "discover"))
    assert domains == np.arange(18).reshape(3, 6).tolist()
    assert [len(DatasetCatalog.get(x)) for x in latent_datasets(run / "discover")] == [6, 6, 6]
    assert len(list(run.glob("discover/files/domain-*.png"))) == 3


def test_the_silhouette_finds_k_and_the_largest_domain_is_first():
    truth = np.repeat([2, 0, 3, 1], [10, 30, 5, 20])
    codes = 10 * np.eye(4)[truth] + np.random.default_rng(0).normal(size=(65, 4))
    domains, scores = cluster(codes, [2, 3, 4, 5], seed=0)
    assert domains.tolist() == truth.tolist()
    assert max(scores, key=scores.get) == 4


def test_a_style_code_is_means_then_deviations():
    maps = torch.tensor([[[[0.0, 4.0]], [[1.0, 1.0]]]])
    assert style_code(maps).tolist() == [[2, 1, 2, 0]]


def test_vgg_takes_timms_weights_and_has_stride_8():
    theirs = timm.models.vgg.VGG(timm.models.vgg.cfgs["vgg16"], mlp_ratio=0.01)
    ours, images = VGG16(), torch.randn(1, 3, 16, 24)
    ours.load_state_dict(ours.adapt_weights(theirs.state_dict()))
    torch.testing.assert_close(ours.features[:23](images), theirs.features[:23](images))
    assert ours(images)["res5"].shape == (1, 1024, 2, 3)


def test_the_output_discriminator_has_adaptsegnets_size():
    assert sum(x.numel() for x in OutputDiscriminator(19).parameters()) == 2_781_121


def test_hallucinations_losses_follow_their_formulas(run, tmp_path):
    trainer, generator, discriminators = one_step(run / "hallucinate", tmp_path)
    batch, judge = trainer.batch, load_model(run / "source-only")
    translated = generator.translate(batch.source.images, batch.more["exemplar"].images)
    fake, real = translated / 127.5 - 1, batch.target.images / 127.5 - 1
    more = {role: crops.images / 127.5 - 1 for role, crops in batch.more.items()}

    def pair(second):
        return discriminators.style(more["exemplar"], second)[0]

    expected = {
        "loss_gan_source": error(discriminators.image(fake), 1),
        "loss_style_source": 10 * error(pair(fake), 1),
        "loss_semantic_source": 10 * task(judge.logits(translated), batch.source.labels),
        "discriminator_image": error(discriminators.image(real), 1)
        + error(discriminators.image(fake), 0),
        "discriminator_style": error(pair(real), 1)
        + sum(error(pair(x), 0) for x in (more["other 1"], more["other 2"], fake)),
    }
    torch.testing.assert_close(batch.metrics, expected)
    assert not differ(judge, trainer.methods[0].judge)

    styles = {
        role: [name.split("/")[-3] for name in x.file_names] for role, x in batch.more.items()
    }
    own = [name.split("/")[-3] for name in batch.target.file_names]
    assert styles["exemplar"] == own
    assert all(
        len(set(x)) == 3 for x in zip(own, styles["other 1"], styles["other 2"], strict=True)
    )


def test_adaptations_losses_follow_their_formulas(run, tmp_path):
    trainer, model, discriminators = one_step(run / "dha", tmp_path)
    batch, generator = trainer.batch, load_model(run / "hallucinate")
    logits = model.logits(generator.translate(batch.source.images, batch.more["exemplar"].images))
    source, target = logits.softmax(1), model.logits(batch.target.images).softmax(1)

    def mean_error(outputs, wanted):  # in step 0, crop j is of domain j
        return sum(error([discriminators[j](outputs[j : j + 1])], wanted) for j in range(3)) / 3

    expected = {
        "loss_source": task(logits, batch.source.labels),
        "loss_target": 0.01 * mean_error(target, 0),
        "discriminator_output": (mean_error(source, 0) + mean_error(target, 1)) / 2,
    }
    torch.testing.assert_close(batch.metrics, expected)
    assert trainer.teacher is None
    assert not differ(generator, trainer.methods[0].generator)


@pytest.mark.parametrize("stage", ["hallucinate", "dha"])
def test_each_optimiser_moves_only_its_own_network(run, tmp_path, stage):
    for moving in ("student", "discriminators"):
        trainer = trainer_of(run / stage, tmp_path / moving)
        companion = trainer.methods[0].discriminators
        networks = {"student": trainer.model, "discriminators": companion.network}
        before = copy.deepcopy(networks)
        (companion if moving == "student" else trainer).optimizer.step = lambda: None
        leaked = []
        trainer.optimizer.register_step_pre_hook(
            lambda *_, c=companion, found=leaked: found.extend(
                x.grad for x in c.network.parameters()
            )
        )
        with pytest.warns(UserWarning, match="optimizer.step"):
            trainer.train()
        assert [name for name in networks if differ(networks[name], before[name])] == [moving]
        assert all(gradient is None for gradient in leaked)
        assert all(x.grad is None for x in trainer.model.parameters())


def test_a_domains_discriminator_learns_from_that_domain_alone(run, tmp_path):
    trainer, _, before = one_step(run / "dha", tmp_path, "SOLVER.IMS_PER_BATCH", "2")
    after = trainer.methods[0].discriminators.network
    assert list(map(differ, before, after)) == [True, True, False]


@pytest.mark.parametrize("stage", ["hallucinate", "dha"])
def test_a_resumed_stage_equals_an_uninterrupted_one(run, tmp_path, stage):
    def stop(trainer):
        if trainer.iter == 1:
            raise DecError("stopped")

    trainer = trainer_of(run / stage, tmp_path, "SOLVER.CHECKPOINT_PERIOD", "1")
    trainer.register_hooks([CallbackHook(before_step=stop)])
    with pytest.raises(DecError, match="stopped"):
        trainer.train()
    resumed = trainer_of(run / stage, tmp_path)
    assert resumed.start_iter == 1
    assert not differ(resumed.train(), load_model(run / stage))


def test_micro_batches_keep_each_crop_with_its_domain(run, tmp_path):
    whole, parts = (
        one_step(run / "hallucinate", tmp_path / size, "SOLVER.MICRO_BATCH", size)[0].batch.metrics
        for size in "02"
    )
    torch.testing.assert_close(whole, parts)


def test_train_net_runs_a_stage_or_the_whole_recipe(run, tmp_path):
    arguments = ["--config-file", run / "discover/config.yaml", "OUTPUT_DIR", tmp_path / "alone"]
    assert train_net.main(list(map(str, arguments))) == 0
    alone, first = (x / "files/domains.json" for x in (tmp_path / "alone", run / "discover"))
    assert json.loads(alone.read_text()) == json.loads(first.read_text())

    moved = shutil.copytree(run, tmp_path / "run", symlinks=True)
    shutil.rmtree(moved / "hallucinate")
    assert (
        train_net.main(["--config-file", str(moved / "config.yaml"), "OUTPUT_DIR", str(moved)]) == 0
    )
    assert not differ(load_model(moved / "hallucinate"), load_model(run / "hallucinate"))


def test_adaptseg_alone_gets_its_settings():
    recipe = build_recipe(load_config("dha/adaptseg_vgg16.yaml", ["DHA.ADAPT.WEIGHT", "0.5"]))
    assert recipe.specs["undivided"].settings["DHA.ADAPT.WEIGHT"] == 0.5
    assert "DHA.ADAPT.WEIGHT" not in recipe.specs["source-only"].read_settings()


def test_the_generator_is_no_predictor(run):
    with pytest.raises(DecError, match="is DHA's generator"):
        Predictor.load(run / "hallucinate")


def test_bad_settings_name_their_cause(scenes, tmp_path, capsys):
    def error_of(settings):
        recipe = write_recipe(tmp_path / "a.yaml", scenes, SETTINGS | settings)
        assert run_dec("run", "--config-file", recipe, "--output", tmp_path / "run") == 1
        return capsys.readouterr().err

    assert "Did you mean 'dha'?" in error_of({"PROJECTS": ["dah"]})
    assert "'os.path' is not installed" in error_of({"PROJECTS": ["os.path"]})
    assert "DHA.DISCOVER.DOMAINS must be" in error_of({"DHA.DISCOVER.DOMAINS": [1, 2]})
    assert "DHA.GENERATOR.SOLVER.MAX_ITER must be" in error_of({"DHA.GENERATOR.SOLVER.MAX_ITER": 0})
    assert "too few for 6 domains" in error_of({"DHA.DISCOVER.DOMAINS": [6]})
