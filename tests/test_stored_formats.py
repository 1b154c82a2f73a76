"""Files of each format version open whole. See fixtures/README.md."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image

from dec import Predictor, load_config
from dec.config import config_from, nodes
from dec.config.declaration import DECLARED
from dec.data import read_picture
from dec.engine import Trainer
from dec.modeling import load_model, save_model
from helpers import ROOT, results_of, run_dec

FIXTURES = ROOT / "tests/fixtures"


@pytest.fixture
def v1(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(FIXTURES / "v1", tmp_path / "v1"))
    return tmp_path / "v1"


@pytest.fixture
def _other_defaults(monkeypatch):
    for key, value in {"MODEL.PIXEL_STD": [1.0] * 3, "INPUT.TEST.SCALE": 0.25}.items():
        monkeypatch.setitem(DECLARED, key, replace(DECLARED[key], default=value))
    nodes._pickled_defaults.cache_clear()
    yield
    nodes._pickled_defaults.cache_clear()


@pytest.mark.parametrize("version", [1, 2])
def test_a_stored_model_does_not_depend_on_todays_defaults(tmp_path, request, version):
    path, rgb = FIXTURES / "v1/run", read_picture(FIXTURES / "v1/target/images/0000.png")
    expected = Predictor.load(path)(rgb)
    if version == 2:
        save_model(load_model(path), path := tmp_path / "model.safetensors")
    request.getfixturevalue("_other_defaults")
    assert config_from({}).INPUT.TEST.SCALE == 0.25
    assert np.array_equal(Predictor.load(path)(rgb), expected)


def test_a_stages_key_holds_the_defaults_too(v1, request, capsys):
    request.getfixturevalue("_other_defaults")
    assert run_dec("run", "--config-file", "recipe.yaml") == 1
    assert "MODEL.PIXEL_STD ([58.395, 57.12, 57.375], now [1.0" in capsys.readouterr().err


@pytest.mark.parametrize("folder", ["v1/run", "v2"])
def test_the_model_file_predicts_as_it_did(folder):
    mask = Predictor.load(FIXTURES / folder, mixed=False)(
        read_picture(FIXTURES / "v1/target/images/0000.png")
    )
    assert (mask == np.asarray(Image.open(FIXTURES / "v1/mask.png"))).mean() > 0.99


@pytest.mark.parametrize("config", ["recipe.yaml", "run/config.yaml"])
def test_the_run_folder_is_finished_and_has_its_results(v1, capsys, config):
    before, model = results_of(v1 / "run"), (v1 / "run/model.safetensors").read_bytes()
    assert run_dec("run", "--config-file", config) == 0
    assert (v1 / "run/model.safetensors").read_bytes() == model
    assert "0 of 9 stages to run" in capsys.readouterr().err
    assert results_of(v1 / "run") == before
    assert run_dec("report", "run") == 0


def test_the_checkpoint_resumes_to_the_same_model(v1):
    trainer = Trainer(load_config("run/undivided/config.yaml"))
    assert trainer.start_iter == 59
    models = trainer.train(), load_model("undivided.safetensors")
    torch.testing.assert_close(*(model.state_dict() for model in models), atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize("stage", ["masks", "source-vehicle-human", "ensemble"])
def test_a_deleted_stage_is_made_again_under_its_old_key(v1, capsys, stage):
    shutil.rmtree(v1 / "run" / stage)
    assert run_dec("run", "--config-file", "recipe.yaml") == 0
    assert "1 of 9 stages to run" in capsys.readouterr().err
