import json
import shutil
from unittest import mock

import numpy as np
import pytest
from PIL import Image
from sklearn.metrics import jaccard_score

from dec import Predictor
from dec.modeling import Segmenter, build_model, save_model
from helpers import TINY_NETWORK, inherited, results_of, run_dec


@pytest.fixture
def compare(capsys):
    def compare(*arguments):
        assert run_dec("compare", *arguments, "--json") == 0
        return json.loads(capsys.readouterr().out)

    return compare


def model_of(path, names):
    save_model(build_model(inherited(TINY_NETWORK | {"CLASSES.NAMES": names})), path)
    return path


def test_with_labels_it_gives_the_runs_scores_and_their_difference(finished_run, scenes, compare):
    models = [finished_run / "source-only/model.safetensors", finished_run / "model.safetensors"]
    found = compare(*models, "--val", scenes / "val")["val"]["val"]
    rows = results_of(finished_run)["rows"]
    first, second = (rows[name]["val"] for name in ("source-only", "dec"))
    assert list(found["scores"].values()) == [first, second]
    [difference] = found["differences"].values()
    assert difference["mIoU"]["value"] == pytest.approx(second["mIoU"] - first["mIoU"])
    assert difference["IoU"]["road"]["value"] == pytest.approx(
        second["IoU"]["road"] - first["IoU"]["road"]
    )
    assert difference["mIoU"]["reading"] == "cannot tell"  # from three images


def test_it_reuses_a_runs_scores_unless_its_model_was_replaced(
    finished_run, scenes, tmp_path, compare
):
    run = shutil.copytree(finished_run, tmp_path / "run")
    rows, arguments = results_of(run)["rows"], [run, run / "undivided", "--val", scenes / "val"]
    with mock.patch.object(Segmenter, "read_out", side_effect=AssertionError):
        assert compare(*arguments)["val"]["val"]["scores"][str(run)] == rows["dec"]["val"]
    shutil.copy(run / "source-only/model.safetensors", run)
    assert compare(*arguments)["val"]["val"]["scores"][str(run)] == rows["source-only"]["val"]


def test_classes_are_matched_by_name(finished_run, scenes, tmp_path, compare):
    small = model_of(tmp_path / "small.safetensors", ["sky", "dog", "Road"])
    scores = compare(finished_run, small, "--val", scenes / "val")["val"]["val"]["scores"]
    paths, predictor = sorted((scenes / "val/images").iterdir()), Predictor.load(small, mixed=False)
    masks = np.array([predictor(np.array(Image.open(x))) for x in paths])
    truth = np.array([Image.open(scenes / "val/labels" / x.name) for x in paths])
    for name, own, true in [("sky", 0, 10), ("road", 2, 0), ("car", -1, 13)]:
        expected = jaccard_score(truth[truth != 255] == true, masks[truth != 255] == own)
        assert scores[str(small)]["IoU"][name] == pytest.approx(100 * expected)


def test_a_model_and_its_copy_cannot_be_told_apart(finished_run, scenes, tmp_path, capsys):
    model = finished_run / "undivided/model.safetensors"
    copy = shutil.copy(model, tmp_path / "[bold]copy")
    assert (
        run_dec("compare", model, copy, "--val", scenes / "target", "--target", scenes / "val") == 0
    )
    printed = " ".join(capsys.readouterr().out.split())
    assert "[bold]copy" in printed
    assert "+0.0 +0.0 to +0.0 within noise The intervals" in printed
    assert "cannot tell which of A and B is best" in printed


def test_score_predicts_with_a_model(finished_run, scenes, capsys):
    assert run_dec("score", "--val", scenes / "val", "--model", finished_run, "--json") == 0
    assert json.loads(capsys.readouterr().out) == results_of(finished_run)["rows"]["dec"]["val"]


def test_an_exported_model_scores_as_its_model_does(
    finished_run, scenes, tmp_path, compare, capsys
):
    model, file, val = finished_run / "undivided", tmp_path / "a.onnx", scenes / "val"
    assert run_dec("export", model, "--output", file, "--size", "96x48") == 0
    capsys.readouterr()
    found = compare(model, file, "--val", val, "--target", val)
    scores = found["val"]["val"]["scores"][str(file)]
    expected = results_of(finished_run)["rows"]["undivided"]["val"]
    assert scores["IoU"] == pytest.approx(expected["IoU"], abs=0.2)
    assert scores["mIoU-source"] == pytest.approx(expected["mIoU-source"], abs=0.1)
    assert {x["model"] for x in found["target"]["val"]["ranking"]} == {str(model), str(file)}
    assert run_dec("score", "--val", val, "--model", file, "--json") == 0
    assert json.loads(capsys.readouterr().out) == scores


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("dec undivided", "Give --val"),
        ("dec dec --val V", "given twice"),
        ("dec --target V", "two models or more"),
        ("dec lost --val V", "no model file"),
        ("dec ensemble --val V", "Give the run's model"),
        ("dec target-vehicle-human --val V", "models of one category"),
        ("dec other --val V", "no class in common"),
    ],
)
def test_what_it_refuses(finished_run, scenes, tmp_path, monkeypatch, capsys, arguments, cause):
    monkeypatch.chdir(finished_run)
    paths = {"V": scenes / "val", "other": model_of(tmp_path / "other", ["wall paint", "crack"])}
    assert run_dec("compare", *(paths.get(x, x) for x in arguments.split())) == 1
    assert cause in capsys.readouterr().err
