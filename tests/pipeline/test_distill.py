import shutil

import numpy as np
import pytest
import torch

from dec import DecError, Predictor, load_config
from dec.data import read_picture
from dec.engine import Trainer
from dec.pipeline.training_script import train
from helpers import results_of, run_dec


def test_the_student_trains_on_the_teachers_labels(finished_run, recipe, scenes, tmp_path):
    target = shutil.copytree(scenes / "target", tmp_path / "target")
    shutil.rmtree(target / "labels")
    (target / "dataset.yaml").write_text("margins: {bottom: 0.25}")
    whole = ["INPUT.CROP.SIZE", "[48, 96]", "INPUT.RANDOM_FLIP", "none"]
    options = ["--config-file", recipe, "--target", target, "--output", tmp_path / "run"]
    assert run_dec("distill", finished_run, *options, *whole) == 0
    assert list(results_of(tmp_path / "run")["rows"]) == ["distilled"]
    assert not Predictor.load(tmp_path / "run").categories

    own = ["OUTPUT_DIR", str(tmp_path / "again")]
    other = ["DATASETS.TARGET", str(scenes / "noon")]
    with pytest.raises(DecError, match="labels was made before the target data changed"):
        train(load_config(tmp_path / "run/distilled/config.yaml", own + other))
    trainer = Trainer(load_config(tmp_path / "run/distilled/config.yaml", own))
    trainer.train()
    assert trainer.teacher is None
    batch, teacher = trainer.batch, Predictor.load(finished_run, mixed=True)
    expected = np.stack([teacher(read_picture(name)) for name in batch.target.file_names])
    expected[:, 36:] = 255
    assert np.array_equal(batch.pseudo.labels, expected)
    mixed = batch.passes["mixed"]
    is_source = mixed.labels == batch.source.labels
    assert torch.equal(mixed.labels[~is_source], batch.pseudo.labels[~is_source])
    assert mixed.weights[:, :36].min() == 1


def test_bad_teachers_are_refused_early(finished_run, recipe, tmp_path, capsys):
    def error(model, *more, output=tmp_path / "run"):
        assert run_dec("distill", model, "--config-file", recipe, "--output", output, *more) == 1
        return capsys.readouterr().err

    assert "is a fuser" in error(finished_run / "ensemble")
    assert "one category alone" in error(finished_run / "target-vehicle-human")
    assert "predicts other classes" in error(
        finished_run, "CLASSES.NAMES", "[a, b]", "DEC.DIVISION", ""
    )
    assert "no model file" in error(tmp_path / "absent")
    assert "would be replaced" in error(finished_run, "--overwrite", output=finished_run)
    assert not (tmp_path / "run").exists()
