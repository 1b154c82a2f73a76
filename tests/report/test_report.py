import base64
import html
import io
import json
import os
import re
import shutil
import subprocess
from html.parser import HTMLParser
from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from dec import Predictor, load_config
from dec.evaluation.bootstrap import Difference
from dec.evaluation.scored_images import ScoredImages
from dec.modeling import Segmenter
from dec.pipeline.budget import REPORT_IMAGES
from dec.report import page
from dec.report.classes import confusion_matrix, worst_classes
from dec.report.curves import read_metrics, stage_charts
from dec.report.inspection import Inspection
from dec.report.run_facts import RunFacts
from dec.report.samples import two_ends
from dec.report.standings import Match, Standings
from dec.report.verdict import verdict_of
from helpers import dump_config, results_of, run_dec

MARKUP = "<script>$\\x$ & {{ y }}"


class Page(HTMLParser):
    """The tags of a report, each with its attributes and the text that follows it."""

    def __init__(self, run):
        super().__init__()
        self.tags, self.source = [], (run / "report.html").read_text(encoding="utf-8")
        self.feed(self.source)

    def handle_starttag(self, tag, attributes):
        self.tags.append({"tag": tag, "text": "", **dict(attributes)})

    def handle_data(self, data):
        if self.tags:
            self.tags[-1]["text"] += data.strip()

    def all(self, tag, key="text"):
        return [found[key] for found in self.tags if found["tag"] == tag and key in found]

    def images(self, caption):
        urls = (x["src"] for x in self.tags if x.get("alt") == caption)
        return [np.array(Image.open(io.BytesIO(base64.b64decode(x.split(",")[1])))) for x in urls]


@pytest.fixture
def run(finished_run, tmp_path):
    """A copy without its report."""
    new_files = shutil.ignore_patterns("report.html", "events.*")
    return shutil.copytree(finished_run, tmp_path / "run", ignore=new_files)


@pytest.fixture
def passes(monkeypatch):
    """It counts the images that go through a network."""
    counted = mock.create_autospec(Segmenter.read_out, side_effect=Segmenter.read_out)
    monkeypatch.setattr(Segmenter, "read_out", counted)
    return counted


def change_datasets(run, **lists):
    cfg = load_config(run / "config.yaml")
    cfg.DATASETS.update(lists)
    (run / "config.yaml").write_text(dump_config(cfg))


def masks_of(model, folder):
    predictor = Predictor.load(model, mixed=False)
    return {x.stem: predictor(np.array(Image.open(x))) for x in sorted(folder.iterdir())}


def test_a_runs_page_has_its_scores_its_confusion_and_its_worst_image(finished_run, scenes):
    found, masks = Page(finished_run), masks_of(finished_run, scenes / "val/images")
    rows = results_of(finished_run)["rows"].values()
    assert [x for x in found.all("td") if x][:4] == [f"{row['val']['mIoU']:.1f}" for row in rows]
    confusion, errors = np.zeros((19, 19), int), {}
    for name, mask in masks.items():
        truth = np.array(Image.open(scenes / f"val/labels/{name}.png"))
        np.add.at(confusion, (truth[truth != 255], mask[truth != 255]), 1)
        errors[name] = (mask != truth)[truth != 255].mean()
    is_true = confusion.any(axis=1)
    shown = confusion[is_true][:, is_true | confusion.any(axis=0)]
    assert found.all("td", "title") == [f"{count} pixels" for count in shown.flat]
    diagonal = [x["text"] for x in found.tags if "right" in x.get("class", "").split()]
    recalls = 100 * confusion.diagonal()[is_true] / confusion.sum(axis=1)[is_true]
    assert diagonal == [str(round(x)) for x in recalls]
    assert "0" in diagonal
    assert found.all("h4")[3:] == sorted(errors, key=errors.get, reverse=True)
    assert found.all("img", "alt")[-5:-2] == ["image", "truth", "prediction"]
    assert all(source.startswith("data:") for source in found.all("img", "src"))
    assert all(link.startswith("#") for link in found.all("a", "href"))
    assert found.all("code") == [str(scenes / x) for x in ("noon", "overcast", "target", "val")]
    assert found.all("pre")[-1] == (finished_run / "config.yaml").read_text().strip()


def test_it_shows_the_same_images_before_and_after_where_they_differ_most(finished_run, scenes):
    found, paint = Page(finished_run), Predictor.load(finished_run).classes.paint
    before, after = (masks_of(finished_run / x, scenes / "val/images") for x in ("source-only", ""))
    names = sorted(after, key=lambda name: -(before[name] != after[name]).mean())
    assert found.all("h4")[:3] == names
    for caption, masks in [("before: source-only", before), ("after: dec", after)]:
        assert np.array_equal(found.images(caption), [paint(masks[name]) for name in names])


def test_it_names_the_classes_that_the_sources_and_the_labels_lack(finished_run, scenes):
    names = Predictor.load(finished_run).classes.names

    def lacking(*folders):
        labels = [
            np.array(Image.open(x)) for f in folders for x in (scenes / f / "labels").iterdir()
        ]
        return [name for index, name in enumerate(names) if index not in np.unique(labels)]

    section = re.search(r'id="missing">(.*?)</ul>', Page(finished_run).source, re.S)[1]
    listed = [re.split(", | and ", text) for text in re.findall("<b>(.*?)</b>", section)]
    assert listed == [lacking("noon", "overcast"), lacking("val")]


def test_it_predicts_nothing_that_scoring_kept_and_else_the_same(run, finished_run, passes):
    assert run_dec("report", run) == 0
    assert not passes.called
    next(run.glob("dec/scored-*")).write_bytes(b"PK\x03\x04 cut short")
    assert run_dec("report", run) == 0
    assert passes.call_count == 3 * 3  # two category models and the ensemble
    assert Page(run).all("img", "src") == Page(finished_run).all("img", "src")


@pytest.mark.parametrize(
    ("stage", "measure"), [("undivided", "uncertainty"), ("dec-table", "conflict")]
)
def test_without_labels_it_shows_the_target(run, stage, measure, passes):
    change_datasets(run, TEST=[])
    shutil.copy(run / stage / "model.safetensors", run)
    (run / "results.json").write_text(json.dumps(results_of(run) | {"rows": {stage: {}}}))
    assert run_dec("report", run) == 0
    found = Page(run)
    assert {"The worst of target", "The best of target"} <= set(found.all("h3"))
    assert sum(text.startswith(measure) for text in found.all("span")) == 6
    assert "truth" not in found.all("img", "alt")
    assert "no telling" in found.all("p")[0]
    assert "--baselines trains one" in found.all("p")[1]


def test_without_labels_it_compares_within_its_budget(run, scenes, passes):
    change_datasets(run, TEST=[], TARGET=[str(scenes / x) for x in ("target", "noon", "overcast")])
    shutil.copy(run / "undivided/model.safetensors", run)
    rows = {"source-only": {}, "undivided": {}}
    (run / "results.json").write_text(json.dumps(results_of(run) | {"rows": rows}))
    assert run_dec("report", run) == 0
    assert REPORT_IMAGES / 2 < passes.call_count <= REPORT_IMAGES
    assert len(Page(run).images("before: source-only")) == 3
    assert "The steadiness went from" in Page(run).all("p")[1]


def test_rows_are_explained_by_what_their_stages_do(finished_run):
    facts = RunFacts(finished_run)
    assert (facts.delivered, facts.before) == ("dec", "source-only")
    expected = {
        "source-only": "One network .* sources alone",
        "undivided": "One network .* with DACS",
        "dec": "each of 2 categories, adapted .* ensemble",
        "dec-table": "each of 2 categories, adapted .* table",
    }
    assert all(re.search(words, facts.describe(row)) for row, words in expected.items())


@pytest.mark.parametrize(
    ("gain", "tone", "words"),
    [
        (Difference(19, 17, 21), "good", "It worked: adaptation raised the mIoU on val from 67.1"),
        (Difference(1, -1, 3), "unsure", "No clear change"),
        (Difference(-5, -7, -3), "bad", "It did not work"),
        (Difference(19), "unsure", "Adaptation took"),
    ],
)
def test_the_verdict_follows_the_interval_and_owns_up_to_a_better_row(
    finished_run, gain, tone, words
):
    ours = 67.1 + gain.value
    matches = {
        "source-only": Match(67.1, ours, gain),
        "undivided": Match(ours + 1.9, ours, Difference(-1.9, -2.3, -1.5)),
        "dec-table": Match(ours - 1, ours, Difference(1, 0.5, 1.5)),
    }
    verdict = verdict_of(RunFacts(finished_run), [Standings("val", {}, matches)], None, [])
    assert verdict.tone == tone
    assert verdict.sentence.startswith(words)
    assert verdict.sentence.endswith("the delivered model, dec, loses to undivided by 1.9.")
    better = "source-only" if tone == "bad" else "undivided"
    assert str(finished_run / better) in verdict.steps[0].commands[0]


@pytest.mark.parametrize(
    ("cracks", "words"),
    [
        ([90, 100, 100], "It probably worked: the masks of target are steadier after adaptation."),
        ([70, 100, 100], "Without labels, we cannot tell whether adaptation helped."),
        ([5, 20, 20], "less steady after adaptation, and the model finds far less crack than"),
    ],
)
def test_the_verdict_without_labels(finished_run, cracks, words):
    def agreements(counts):
        return np.tile(np.column_stack([[880, 900, 900], counts]), (8, 1, 1))

    found = Inspection("target", "", 8, shares={"wall": 0.9, "crack": 0.1})
    found.agreements = {"source-only": agreements([70, 100, 100]), "dec": agreements(cracks)}
    assert words in verdict_of(RunFacts(finished_run), [], found, []).sentence


@pytest.mark.parametrize(("second", "words"), [(52, "It worked"), (48, "The seeds disagree")])
def test_the_verdict_heeds_the_other_seeds(finished_run, second, words):
    facts, matches = RunFacts(finished_run), {"source-only": Match(50, 53, Difference(3, 2, 4))}
    scores = {"source-only": [50, 50], "dec": [53, second]}
    facts.seeds = {row: {"val": {"mIoU": each}} for row, each in scores.items()}
    assert verdict_of(facts, [Standings("val", {}, matches)], None, []).sentence.startswith(words)


def scored_with(confusion):
    titles = [f"c{index}" for index in range(len(confusion))]
    return ScoredImages([], titles, None, None, np.pad(confusion, [(0, 0), (0, 1)]), [])


def test_the_worst_classes_have_their_precision_their_recall_and_their_mix_ups():
    scored = scored_with([[90, 10, 0, 0], [20, 20, 60, 0], [0, 50, 450, 0], [5, 0, 0, 0]])
    worst, second = worst_classes(scored, unlearnt=["c3"])
    assert (worst.name, worst.iou, worst.precision, worst.recall) == ("c1", 12.5, 25, 20)
    assert list(worst.taken_for.items()) == [("c2", 60), ("c0", 20)]
    assert worst.found_on == {"c2": 62.5, "c0": 12.5}
    assert second.name == "c0"
    assert worst_classes(scored, [])[0].precision is None


def test_a_large_confusion_keeps_the_classes_with_most_errors():
    confusion = np.diag([1000] * 30)
    confusion[1:, 0] = range(1, 30)
    matrix = confusion_matrix(scored_with(confusion))
    assert (matrix.columns, matrix.left_out) == (["c0", *(f"c{x}" for x in range(11, 30))], 10)


def test_any_names_stay_text_and_lost_data_costs_only_the_images(run, capsys):
    change_datasets(run, TEST=[str(run / MARKUP)])
    scores = {MARKUP: {"mIoU": 5.0, "IoU": {MARKUP: None}}}
    results = {"rows": {"a": scores, MARKUP: scores}, "seconds": {MARKUP: 0, "no folder": 0}}
    (run / "results.json").write_text(json.dumps(results_of(run) | results))
    (run / "run.json").write_text(json.dumps({"format_version": 1, "command": MARKUP}))
    (run / MARKUP).mkdir()
    lines = (json.dumps({"iteration": i, f"pseudo_share/{MARKUP}": i}) for i in range(3))
    (run / MARKUP / "metrics.json").write_text("\n".join(lines))
    assert run_dec("report", run) == 0
    assert "warning: There are no images" in capsys.readouterr().err
    found = Page(run)
    assert not found.all("script")
    assert [found.all(tag).count(MARKUP) for tag in ("h3", "th", "i", "pre")] == [1, 4, 1, 1]
    assert MARKUP in found.all("p")[0]


def test_a_finished_run_draws_its_report_once_and_survives_a_failure(run, recipe, capsys):
    command = ["run", "--config-file", recipe, "--output", run]
    results = results_of(run)
    with mock.patch.object(page, "_inspections", side_effect=RuntimeError("no luck")):
        assert run_dec(*command) == 0
    assert "report could not be drawn: no luck" in capsys.readouterr().err
    assert results_of(run) == results
    with mock.patch.object(page, "_inspections", return_value=[]) as inspect:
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


def test_a_long_stage_has_short_labels_and_a_short_one_says_so(tmp_path, finished_run):
    lines = (json.dumps({"iteration": i, "loss": 0.5}) for i in (19, 149_999))
    (tmp_path / "metrics.json").write_text("\n".join(lines))
    [chart] = stage_charts(tmp_path)
    labels = re.findall("<!-- (.*?) -->", base64.b64decode(chart.image.split(",")[1]).decode())
    assert labels[: labels.index("step")] == ["0", "50k", "100k", "150k"]
    assert "logged this only at step 3" in Page(finished_run).source


@given(st.lists(st.floats(0, 1), max_size=30))
def test_the_samples_shown_are_the_two_ends(values):
    worst, best = two_ends(np.array([*values, np.nan]))
    assert len({*worst, *best}) == len(worst + best) == min(len(values), 6)
    assert [values[index] for index in best] == sorted(values)[: len(best)]
    assert [values[index] for index in worst] == sorted(values, reverse=True)[: len(worst)]


# The report allows no script, so an outer page frames it at each width and measures it.
MEASURE = """<body onload="
document.body.textContent = JSON.stringify([...document.querySelectorAll('iframe')].map(frame => {
  const page = frame.contentDocument, all = query => [...page.querySelectorAll(query)];
  const box = element => element.getBoundingClientRect(), root = page.documentElement;
  return {
    overflow: root.scrollWidth - root.clientWidth,
    cut: all('td, th, pre').filter(x => x.scrollWidth > x.clientWidth + 1).map(x => x.textContent),
    bars: all('.scores .bar').map(x => [parseFloat(x.parentNode.textContent) || 0, box(x).width]),
    blank: all('img').filter(x => !x.naturalWidth).length,
    verdict: box(all('#verdict')[0]).bottom,
    legends: all('.sample').map(x => box(x.children[1]).top - box(x.children[0]).bottom),
  };
}))">"""


def test_in_a_browser_it_fits_a_laptop_and_a_phone(finished_run, tmp_path):
    browser = next(
        filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None
    )
    if not browser:
        pytest.skip("no Chromium on PATH")
    source = html.escape(Page(finished_run).source)
    frames = (f'<iframe width={x} height=640 srcdoc="{source}"></iframe>' for x in (1280, 375))
    (tmp_path / "frames.html").write_text(MEASURE + "".join(frames), encoding="utf-8")
    options = "headless dump-dom disable-gpu disable-quic no-first-run hide-scrollbars disable-sync"
    options += " disable-background-networking disable-component-update"
    options += " no-sandbox" * (os.geteuid() == 0)
    command = [browser, *(f"--{x}" for x in options.split()), f"--user-data-dir={tmp_path / 'a'}"]
    shown = subprocess.run(
        [*command, (tmp_path / "frames.html").as_uri()],
        capture_output=True,
        text=True,
        timeout=120,
        check=True,
    )
    laptop, phone = json.loads(html.unescape(re.search(r">(\[\{.*)</body>", shown.stdout)[1]))
    for found in (laptop, phone):
        assert (found["overflow"], found["cut"], found["blank"]) == (0, [], 0)
        assert found["verdict"] < 640
        assert max(found["legends"]) < 10
        values, lengths = np.array(found["bars"]).T
        assert lengths.max() > 5
        assert lengths == pytest.approx(values * lengths.max() / values.max(), abs=0.3)
