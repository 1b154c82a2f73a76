"""Files of format version 1 open whole. See fixtures/README.md."""

import json
import shutil

import numpy as np
import pytest
import torch
from PIL import Image

from dec import Predictor, load_config
from dec.config_files import config_from, settings_of
from dec.data import read_picture
from dec.engine import Trainer
from dec.modeling import load_model
from helpers import ROOT, results_of, run_dec

FIXTURES = ROOT / "tests/fixtures"


@pytest.fixture
def v1(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(FIXTURES / "v1", tmp_path / "v1"))
    return tmp_path / "v1"


def test_no_released_default_has_changed():
    released = json.loads((FIXTURES / "defaults.json").read_text())
    projects = {"PROJECTS": ["cotraining", "dha"]}
    assert settings_of(config_from(released | projects)) == projects


def test_the_model_file_predicts_as_it_did():
    mask = Predictor.load(FIXTURES / "v1/run")(read_picture(FIXTURES / "v1/target/images/0000.png"))
    assert (mask == np.asarray(Image.open(FIXTURES / "v1/mask.png"))).mean() > 0.99


def test_the_run_folder_is_finished_and_has_its_results(v1, capsys):
    before = results_of(v1 / "run")
    assert run_dec("run", "--config-file", "recipe.yaml") == 0
    assert "0 of 9 stages to run" in capsys.readouterr().err
    assert results_of(v1 / "run") == before
    assert run_dec("report", "run") == 0


def test_the_checkpoint_resumes_to_the_same_model(v1):
    trainer = Trainer(load_config("run/undivided/config.yaml"))
    assert trainer.start_iter == 59
    models = trainer.train(), load_model("undivided.safetensors")
    torch.testing.assert_close(*(model.state_dict() for model in models), atol=1e-3, rtol=1e-3)
