"""Nothing is replaced without --overwrite, and with it only once its successor exists."""

import csv
import json
import os
import shutil
import zipfile
from pathlib import Path

import pytest

from dec import Predictor
from dec.cli import train_net
from dec.data.media.provenance import encode_image, is_edited, mark, seal, writer_of
from dec.engine import Trainer
from helpers import random_image, results_of, run_dec, save, write_recipe

DIVERGING = ["SOLVER.BASE_LR", 1e30]
TABLES = ["--write", "indices,coco,cvat,ranking", "--output", "out"]


@pytest.fixture(scope="module")
def original(scenes, tmp_path_factory):
    folder = tmp_path_factory.mktemp("undivided")
    recipe = write_recipe(folder / "a.yaml", scenes, {"DEC.DIVISION": ""}, roles=False)
    assert run_dec("run", "--config-file", recipe, "--output", folder / "run") == 0
    return folder / "run"


@pytest.fixture(autouse=True)
def run(original, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return shutil.copytree(original, tmp_path / "run")


def again(*options):
    return run_dec("run", "--config-file", "run/config.yaml", *options)


def content(folder, *names):
    files = [folder / name for name in names] or filter(Path.is_file, folder.rglob("*"))
    return {path.relative_to(folder): path.read_bytes() for path in files}


def test_a_copy_runs_in_its_own_folder(run, original):
    before = content(original)
    assert again("--overwrite", "SEED", 1) == 0
    assert (
        train_net.main(["--config-file", "run/undivided/config.yaml", "--overwrite", "SEED", "2"])
        == 0
    )
    assert content(original) == before
    assert json.loads((run / "undivided/stage.json").read_text())["seed"] == 2


def test_an_edited_output_folder_is_followed(run, original, tmp_path):
    config = run / "config.yaml"
    config.write_text(config.read_text().replace(str(original), str(tmp_path / "other")))
    assert again("SEED", 1) == 0
    assert content(run, "model.safetensors") == content(original, "model.safetensors")
    assert results_of(tmp_path / "other")["rows"]


def test_the_only_model_needs_overwrite(run, original, capsys):
    assert (
        again("ADAPTATION.METHODS", "[]", "DATASETS.TARGET", "[]") == 1
    )  # it ends in another stage
    shutil.rmtree(run / "undivided")
    assert again("SEED", 1) == 1
    assert capsys.readouterr().err.count("model.safetensors: it is not known to be") == 2
    assert content(run, "model.safetensors") == content(original, "model.safetensors")


def test_a_deleted_stage_gets_its_model_back(run, original, monkeypatch):
    shutil.rmtree(run / "undivided")
    monkeypatch.setattr(Trainer, "train", None)
    assert again() == 0
    assert results_of(run) == results_of(original)


@pytest.mark.parametrize("store", [[], ["--store", "store"]])
def test_overwrite_keeps_the_old_until_the_new_exists_and_the_users_files_always(
    run, original, store
):
    notes = ["notes.txt", "masks/mine.png", "masks/000/note.txt", "files/plot.pdf"]
    for name in notes:
        (run / "undivided" / name).parent.mkdir(parents=True, exist_ok=True)
        (run / "undivided" / name).write_text("mine")
    own = ["model.safetensors", "results.json", "report.html", "undivided/model.safetensors"]
    assert again("--overwrite", *store, *DIVERGING) == 1
    assert content(run, *own) == content(original, *own)
    assert again("--overwrite", *store, "SEED", 1) == 0
    assert not content(run, *own).items() & content(original, *own).items()
    assert list(content(run).values()).count(b"mine") == len(notes)
    assert not list(run.glob("**/replacement"))


def test_a_replacement_that_is_cut_short_is_completed(run, original, monkeypatch):
    replace = Path.replace

    def fail(path, to):
        if path.parent.name == "replacement" and path.name == "stage.json":
            raise KeyboardInterrupt
        return replace(path, to)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", fail)
        assert again("--overwrite", "SEED", 1) == 130
    monkeypatch.setattr(Trainer, "train", None)
    assert again("--overwrite", "SEED", 1) == 0
    assert content(run, "model.safetensors") != content(original, "model.safetensors")


def test_an_image_that_changes_during_a_stage_stops_it(scenes, monkeypatch, capsys):
    target, step = shutil.copytree(scenes / "target", Path("target")), Trainer.run_step

    def change(trainer):
        for path in target.glob("images/*"):
            save(path, random_image(48, 96)) if trainer.iter else os.utime(path)
        step(trainer)

    monkeypatch.setattr(Trainer, "run_step", change)
    assert again("--target", target, "--output", "new") == 1
    assert "has changed since the command began" in capsys.readouterr().err
    assert not list(Path("new").rglob("model.safetensors"))


@pytest.mark.parametrize(
    "change", [shutil.rmtree, lambda x: save(x / "images/0000.png", random_image(48, 96))]
)
def test_a_complete_report_is_not_replaced_by_a_poorer_one(run, scenes, tmp_path, change):
    val = shutil.copytree(scenes / "val", tmp_path / "val")
    assert again("--val", val) == 0
    before = content(run, "report.html")
    change(val)
    assert run_dec("report", run) == 1
    assert content(run, "report.html") == before
    assert run_dec("report", run, "--output", "new.html") == 0
    assert "There are no images" in Path("new.html").read_text()


def test_a_report_has_no_curves_of_a_later_stage(run):
    assert again("--overwrite", "--stage", "undivided", "SOLVER.MAX_ITER", 41) == 0
    assert run_dec("report", run) == 0
    assert "Losses" not in (run / "report.html").read_text()


def listed():
    coco = json.loads(Path("out/annotations/instances_default.json").read_text())
    assert {x["image_id"] for x in coco["annotations"]} == {x["id"] for x in coco["images"]}
    with zipfile.ZipFile("out/cvat.zip") as archive:
        cvat = [Path(x).stem for x in archive.namelist() if x.startswith("SegmentationClass")]
    ranking = [
        row["name"] for row in csv.DictReader(Path("out/ranking.csv").read_text().splitlines())
    ]
    assert sorted(cvat) == sorted(ranking) == sorted(x["file_name"][:-4] for x in coco["images"])
    return sorted(cvat)


def test_predicting_more_adds_to_the_tables(tmp_path):
    a, b, c = (save(tmp_path / f"{name}.png", random_image()) for name in "abc")
    assert run_dec("predict", "run", a, b, *TABLES) == 0
    assert run_dec("predict", "run", b, c, *TABLES) == 0
    assert listed() == ["a", "b", "c"]


def test_an_archive_is_known_by_its_own_mark_and_not_by_a_members(tmp_path):
    with zipfile.ZipFile("a.zip", "w") as archive:
        archive.comment = mark("dec predict").encode()
        archive.writestr("a.png", encode_image(random_image(2, 2), ".png", "dec predict"))
    seal(Path("a.zip"))
    assert (writer_of("a.zip"), is_edited("a.zip")) == ("dec predict", False)


def test_ctrl_c_keeps_what_was_predicted(tmp_path, monkeypatch):
    images = [save(tmp_path / f"{name}.png", random_image()) for name in "abc"]
    predict, calls = Predictor.predict, []

    def interrupted(*arguments, **options):
        calls.append(1)
        if len(calls) == 3:
            raise KeyboardInterrupt
        return predict(*arguments, **options)

    monkeypatch.setattr(Predictor, "predict", interrupted)
    assert run_dec("predict", "run", *images, *TABLES) == 130
    assert listed() == ["a", "b"]


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("annotations/instances_default.json", b'"iscrowd": 1', b'"iscrowd": 0'),
        ("ranking.csv", b"1,a", b"2,a"),
        ("cvat.zip", b"labelmap", b"labelmaq"),
    ],
)
def test_an_edited_table_is_kept(tmp_path, capsys, name, old, new):
    command = ["predict", "run", save(tmp_path / "a.png", random_image()), *TABLES]
    assert run_dec(*command) == 0
    path = Path("out", name)
    path.write_bytes(edited := path.read_bytes().replace(old, new))
    assert run_dec(*command) == 1
    assert f"{path} would be replaced, and it has been edited" in capsys.readouterr().err
    assert path.read_bytes() == edited
