import json
import re
import shutil
from html.parser import HTMLParser
from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from dec import Predictor, load_config
from dec.report import page
from dec.report.curves import read_metrics
from dec.report.samples import Inspection, Sample
from helpers import dump_config, results_of, run_dec

MARKUP = "<script>$\\x$ & {{ y }}"


class Page(HTMLParser):
    """The tags of a report, each with its attributes and the text that follows it."""

    def __init__(self, run):
        super().__init__()
        self.tags = []
        self.feed((run / "report.html").read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append({"tag": tag, "text": "", **dict(attributes)})

    def handle_data(self, data):
        if self.tags:
            self.tags[-1]["text"] += data.strip()

    def all(self, tag, key="text"):
        return [found[key] for found in self.tags if found["tag"] == tag and key in found]


@pytest.fixture
def run(finished_run, tmp_path):
    """As a run from before there were reports."""
    new_files = shutil.ignore_patterns("report.html", "events.*")
    return shutil.copytree(finished_run, tmp_path / "run", ignore=new_files)


def change_datasets(run, **lists):
    cfg = load_config(run / "config.yaml")
    cfg.DATASETS.update(lists)
    (run / "config.yaml").write_text(dump_config(cfg))


def test_a_runs_page_has_its_scores_its_confusion_and_its_worst_image(finished_run, scenes):
    found, predictor = Page(finished_run), Predictor.load(finished_run)
    rows = results_of(finished_run)["rows"].values()
    assert found.all("td")[:4] == [f"{row['val']['mIoU']:.1f}" for row in rows]
    confusion, errors = np.zeros((19, 19), int), {}
    for path in (scenes / "val/images").iterdir():
        mask = predictor(np.array(Image.open(path)))
        truth = np.array(Image.open(scenes / "val/labels" / path.name))
        np.add.at(confusion, (truth[truth != 255], mask[truth != 255]), 1)
        errors[path.stem] = (mask != truth)[truth != 255].mean()
    assert found.all("td", "title") == [f"{count} pixels" for count in confusion.flat]
    assert found.all("h4") == sorted(errors, key=errors.get, reverse=True)
    assert found.all("img", "alt")[:5] == ["image", "truth", "prediction", *predictor.categories]
    assert all(source.startswith("data:") for source in found.all("img", "src"))
    assert all(link.startswith("#") for link in found.all("a", "href"))


@pytest.mark.parametrize(
    ("stage", "measure"), [("undivided", "uncertainty"), ("dec-table", "conflict")]
)
def test_without_labels_it_shows_the_target(run, stage, measure):
    change_datasets(run, TEST=[])
    shutil.copy(run / stage / "model.safetensors", run)
    (run / "results.json").write_text(json.dumps(results_of(run) | {"rows": {stage: {}}}))
    assert run_dec("report", run) == 0
    found = Page(run)
    assert {"The worst of target", "The best of target"} <= set(found.all("h3"))
    assert sum(text.startswith(measure) for text in found.all("span")) == 6
    assert "truth" not in found.all("img", "alt")


def test_any_names_stay_text_and_lost_data_costs_only_the_images(run, capsys):
    change_datasets(run, TEST=[str(run / MARKUP)])
    scores = {MARKUP: {"mIoU": 5.0, "IoU": {MARKUP: None}}}
    results = {"rows": {"a": scores, MARKUP: scores}, "seconds": {MARKUP: 0, "no folder": 0}}
    (run / "results.json").write_text(json.dumps(results_of(run) | results))
    (run / MARKUP).mkdir()
    lines = (json.dumps({"iteration": i, f"pseudo_share/{MARKUP}": i}) for i in range(3))
    (run / MARKUP / "metrics.json").write_text("\n".join(lines))
    assert run_dec("report", run) == 0
    assert "warning: There are no images" in capsys.readouterr().err
    found = Page(run)
    assert not found.all("script")
    assert [found.all(tag).count(MARKUP) for tag in ("h3", "th", "i")] == [2, 3, 1]


def test_a_finished_run_draws_its_report_once_and_survives_a_failure(run, recipe, capsys):
    command = ["run", "--config-file", recipe, "--output", run]
    results = results_of(run)
    with mock.patch.object(page, "inspect_run", side_effect=RuntimeError("no luck")):
        assert run_dec(*command) == 0
    assert "report could not be drawn: no luck" in capsys.readouterr().err
    assert results_of(run) == results
    with mock.patch.object(page, "inspect_run", return_value=[]) as inspect:
        assert [run_dec(*command), run_dec(*command)] == [0, 0]
    assert inspect.call_count == 1


def test_what_it_refuses(run, capsys):
    assert run_dec("report", run / "ensemble") == 1
    assert run_dec("report", run, "--output", run / "config.yaml") == 1
    (run / "results.json").write_text('{"format_version": 1, "rows": []}')
    assert run_dec("report", run) == 1
    errors = capsys.readouterr().err
    assert re.search("not a run's folder.*would be replaced.*results.json is damaged", errors, re.S)


def test_the_curves_survive_a_kill_and_a_restart(tmp_path):
    lines = [f'{{"iteration": {i}, "loss": {x}}}' for i, x in [(19, 5), (39, 4), (39, 3), (59, 2)]]
    (tmp_path / "a").write_text("\n".join([*lines[:2], '{"iterat', *lines[2:]]))
    assert read_metrics(tmp_path / "a") == {"loss": {20: 5, 40: 3, 60: 2}}


@given(st.lists(st.floats(0, 1), min_size=6, max_size=30))
def test_the_samples_kept_are_the_two_ends(values):
    found = Inspection("a", "b", None)
    for value in values:
        if found.would_show(value):
            found.show(Sample("", value, []))
    assert [sample.badness for sample in found.best] == sorted(values)[:3]
    assert [sample.badness for sample in found.worst] == sorted(values, reverse=True)[:3]
