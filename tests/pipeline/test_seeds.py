import json

import numpy as np
import pytest

from helpers import TINY, datasets_in, dump_config, inherited, results_of, run_dec


@pytest.fixture
def command(scenes, tmp_path):
    (tmp_path / "a.yaml").write_text(dump_config(inherited(TINY | datasets_in(scenes))))
    return ["run", "--config-file", tmp_path / "a.yaml", "--output"]


def miou(folder):
    return results_of(folder)["rows"]["source-only"]["val"]["mIoU"]


def test_seeds_add_to_a_finished_run_and_leave_its_model(command, tmp_path, capsys):
    run, other = tmp_path / "run", tmp_path / "other"
    assert [run_dec(*command, run, "SEED", 4), run_dec(*command, other, "SEED", 5)] == [0, 0]
    model, scores = (run / "model.safetensors").read_bytes(), [miou(run), miou(other)]
    assert scores[0] != scores[1]
    assert run_dec(*command, run, "--seeds", 2, "SEED", 4) == 0
    mean, deviation = np.mean(scores), np.std(scores, ddof=1)
    assert capsys.readouterr().out.split()[-4:] == [
        "source-only",
        f"{mean:.1f}",
        f"{deviation:.1f}",
        "2",
    ]
    kept = json.loads((run / "seeds.json").read_text())
    assert (kept["seeds"], kept["rows"]["source-only"]["val"]["mIoU"]) == ([4, 5], scores)
    assert f"{mean:.1f}&nbsp;±&nbsp;{deviation:.1f}" in (run / "report.html").read_text("utf-8")
    assert (run / "model.safetensors").read_bytes() == model
    assert run_dec(*command, run, "--overwrite", "SEED", 6) == 0
    assert not (run / "seeds.json").exists()


@pytest.mark.parametrize(
    ("more", "cause"), [(["DATASETS.TEST", "[]"], "needs --val"), (["--stage", "x"], "--stage")]
)
def test_seeds_that_give_no_spread_are_refused_early(command, tmp_path, capsys, more, cause):
    assert run_dec(*command, tmp_path / "run", "--seeds", 2, *more) == 1
    assert cause in capsys.readouterr().err
    assert not (tmp_path / "run").exists()
