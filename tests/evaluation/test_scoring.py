import json

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from dec.classes import CITYSCAPES
from dec.data import get_datasets
from dec.division import Category
from dec.evaluation import SegmentationEvaluator
from dec.evaluation.protocols import PROTOCOLS
from dec.evaluation.summary import Summary, SummaryRow
from helpers import run_dec, save, write_dataset

MASKS = arrays(np.uint8, (2, 3, 5), elements=st.sampled_from([0, 1, 5, 18, 255]))


def evaluate(folder, truths, predictions, description=None, **options):
    [dataset] = get_datasets(write_dataset(folder, dict(enumerate(truths)), description))
    evaluator = SegmentationEvaluator(dataset, **options)
    outputs = [{"sem_seg": torch.as_tensor(prediction)} for prediction in predictions]
    evaluator.process(dataset.listing(labelled=True).records, outputs)
    return evaluator.scores()


def scored(scores):
    return {name: iou for name, iou in scores["IoU"].items() if iou is not None}


@given(MASKS, MASKS)
def test_iou_equals_a_count_over_sets_of_pixels(tmp_path_factory, truths, predictions):
    labelled = {at for at, value in np.ndenumerate(truths) if value != 255}
    expected = {}
    for index, name in enumerate(CITYSCAPES.names):
        true, said = ({at for at in labelled if x[at] == index} for x in (truths, predictions))
        if true | said:
            expected[name] = 100 * len(true & said) / len(true | said)
    scores = evaluate(tmp_path_factory.mktemp("iou"), truths, predictions)
    assert scored(scores) == pytest.approx(expected)
    assert scores["mIoU"] == (pytest.approx(np.mean([*expected.values()])) if expected else None)


def test_a_class_that_is_only_predicted_counts_as_zero(tmp_path):
    one_hot = torch.eye(19)[[0, 13, 14]].T[:, None]  # scores, as Detectron2's models give them
    scores = evaluate(tmp_path, [[[0, 0, 255]]], [one_hot])
    assert (scored(scores), scores["mIoU"]) == ({"road": 50, "car": 0}, 25)


def test_the_mean_over_the_sources_classes(tmp_path):
    scores = evaluate(tmp_path, [[[0, 9, 15]]], [[[0, 9, 9]]], source_classes=["road", "terrain"])
    assert (scores["mIoU"], scores["mIoU-source"]) == (50, 75)
    assert "mIoU-16" not in scores


def test_synthias_means(tmp_path):
    truth, said = [[[0, 3, 13, 14]]], [[[0, 0, 13, 13]]]  # road, wall, car, truck
    scores = evaluate(tmp_path, truth, said, source_classes=["road", "wall", "car"])
    assert [scores[key] for key in ("mIoU", "mIoU-16", "mIoU-13")] == pytest.approx(
        [25, 100 / 3, 50]
    )
    void = evaluate(tmp_path, truth, said, protocol=PROTOCOLS["synthia-void"])
    assert (void["mIoU"], void["mIoU-13"], void["protocol"]["classes"]) == (50, 75, 16)


def test_coarser_classes_are_merged_before_scoring(tmp_path):
    description = "values: {0: road, 8: [car, truck, bus]}"
    scores = evaluate(tmp_path, [[[8, 8, 8, 0]]], [[[13, 14, 0, 0]]], description)
    assert scored(scores) == pytest.approx({"road": 50, "car + truck + bus": 200 / 3})


def test_a_category_model_is_scored_in_its_own_labels(tmp_path):
    category = Category.of(CITYSCAPES, ["truck", "car"], "")
    scores = evaluate(tmp_path, [[[13, 14, 0, 10]]], [[[1, 1, 2, 2]]], category=category)
    assert scores["IoU"] == {"truck": 0, "car": 50, "other category": 100}


@pytest.fixture
def score(tmp_path, capsys):
    write_dataset(tmp_path / "val", {"a/x": [[0, 0, 1]], "b/x": [[1, 255, 1]]})
    save(tmp_path / "p/a/x.png", np.array([[0, 1, 1]], np.uint8))
    save(tmp_path / "p/b/x.png", np.array([[1, 5, 255]], np.uint8))

    def run(*options):
        arguments = ["--val", tmp_path / "val", "--predictions", tmp_path / "p", *options]
        return run_dec("score", *arguments), capsys.readouterr()

    return run


def test_dec_score(score):
    status, output = score("--json")
    scores = json.loads(output.out)
    assert (status, scores["mIoU"], scored(scores)) == (0, 50, {"road": 50, "sidewalk": 50})
    assert scores["protocol"] == {
        "name": "official",
        "subset": "all images",
        "images": 2,
        "mapping": "train-ids",
        "input": "not known",
        "classes": 19,
    }
    assert "mIoU 50.0" in " ".join(score()[1].out.split())


@pytest.mark.parametrize(
    ("pixels", "message"),
    [(None, "are missing"), ([[0, 0]], "has the size 2 x 1"), ([[7, 26, 7]], "holds the value 26")],
)
def test_a_faulty_prediction_is_named(score, tmp_path, pixels, message):
    (tmp_path / "p/b/x.png").unlink()
    if pixels:
        save(tmp_path / "p/b/x.png", np.array(pixels, np.uint8))
    status, output = score()
    assert status == 1
    assert message in output.err
    assert "p/b/x.png" in output.err


@pytest.mark.parametrize(
    ("format_name", "line"),
    [
        ("text", "=a_b|c&d,e 72.0 2.0 3 78.7"),
        ("markdown", r"| =a\_b\|c\&d,e | 72.0 | 2.0 | 3 | 78.7 |"),
        ("csv", '"\'=a_b|c&d,e",72.0,2.0,3,78.7'),
        ("latex", r"{=a\_b|c\&d,e} & 72.0 & 2.0 & 3 & 78.7 \\"),
    ],
)
def test_a_summary_has_mean_and_spread_and_keeps_names_as_text(format_name, line):
    rows = [SummaryRow("=a_b|c&d,e", [70, 72, 74], 78.7), SummaryRow("not run", [], None)]
    lines = Summary("title", rows).render(format_name).splitlines()
    assert line in [" ".join(found.split()) for found in lines]
