"""Each fault gives one line with its cause, before any work, and runs no code."""

import pickle
import shutil

import pytest

from helpers import ROOT, run_dec

V1 = ROOT / "tests/fixtures/v1"
VIT = "MODEL.BACKBONE.NAME build_vit_backbone MODEL.TIMM.NAME test_vit"
RUN = "run --config-file recipe.yaml --output out"


class Payload:
    def __reduce__(self):
        return open, ("code ran", "w")


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(V1, tmp_path / "v1"))
    folder = tmp_path / "v1"
    (folder / "empty").mkdir()
    (folder / "pickle.safetensors").write_bytes(pickle.dumps(Payload()))
    (folder / "tags.yaml").write_text("SEED: !!python/object/apply:open [code ran, w]")
    (folder / "number.yaml").write_text("SEED: !!int many")
    (folder / "two.yaml").write_text("CLASSES: {NAMES: [crop, weed]}")
    return folder


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        (f"{RUN} SOLVER.MAX_ITERS 5", "Did you mean 'SOLVER.MAX_ITER'"),
        (f"{RUN} SEED {{[]:1}}", "SEED must be a whole number"),
        (f"{RUN} DATASETS.TARGET 2026-02-30", "no folder, video or catalog dataset named"),
        (f"{RUN} --source empty", "has no images"),
        (f"{RUN} ADAPTATION.METHODS [DACS,DACS]", "names a method twice"),
        (f"{RUN} SOLVER.LAYER_DECAY 0.9 --dry-run", "needs MODEL.BACKBONE.NAME build_vit_backbone"),
        (f"{RUN} MODEL.TIMM.MASK_TOKEN True", "needs MODEL.BACKBONE.NAME build_vit_backbone"),
        (f"{RUN} DEC.ENSEMBLE.INPUT.SOURCE.JITTER [0.1,0,0,0]", "A fuser reads masks"),
        (f"{RUN} PROJECTS dha ADAPTATION.METHODS [DACS,AdaptSeg,FeatureDistance]", "not combine"),
        (f"{RUN} PROJECTS dha ADAPTATION.METHODS Hallucination", "the method is DHA"),
        (f"{RUN} PROJECTS dha MODEL.META_ARCHITECTURE Generator", "is no segmenter"),
        (
            f"{RUN} {VIT} MODEL.META_ARCHITECTURE SharedDEC MODEL.BRANCH_BLOCKS 2 "
            "MODEL.BACKBONE.FREEZE_AT 5",
            "reaches into MODEL.BRANCH_BLOCKS",
        ),
        ("run --config-file recipe.yaml --output mask.png", "a folder is needed"),
        ("run --config-file tags.yaml --output out", "not valid YAML"),
        ("demo --output out SOLVER.BASE_LR fast", "must be a number"),
        ("check source --config-file number.yaml", "not valid YAML"),
        ("table tags.yaml --output out", "not valid YAML"),
        ("divide source --config-file tags.yaml --output out", "not valid YAML"),
        ("score --val target --predictions empty", "missing"),
        ("predict run empty --output out", "has no images"),
        ("predict run/ensemble target --output out", "is a fuser"),
        ("predict pickle.safetensors target --output out", "not a dec model file"),
        ("distill pickle.safetensors --config-file recipe.yaml --output out", "not a dec model"),
        ("fuse pickle.safetensors empty --output out", "not a dec model file"),
        ("export pickle.safetensors --output out", "not a dec model file"),
        ("import pickle.safetensors --output out", "pickle.safetensors"),
        ("report empty", "not a run's folder"),
        ("report run --device gpu", "must be auto, cpu"),
    ],
)
def test_the_cause_is_named(files, capsys, command, cause):
    assert run_dec(*command.split()) == 1
    assert cause in capsys.readouterr().err.rpartition("error: ")[2]
    assert not (files / "code ran").exists()
    assert not list(files.glob("out/*/model.safetensors"))


def test_a_folder_may_be_named_after_its_day(files):
    (files / "target").rename("2026-02-20")
    settings = ["DATASETS.TARGET", "2026-02-20", "DATASETS.TEST", "[]"]
    assert run_dec(*RUN.split(), "--dry-run", *settings) == 0


def test_a_prediction_that_reads_nothing_keeps_earlier_tables(files):
    command = ["--output", "out", "--write", "ranking"]
    assert run_dec("predict", "run", "target", *command) == 0
    before = (files / "out/ranking.csv").read_text()
    (files / "empty/a.png").touch()
    assert run_dec("predict", "run", "empty", *command) == 1
    assert (files / "out/ranking.csv").read_text() == before
