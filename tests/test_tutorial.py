"""The tutorial's notebook, shortened, and the data that it generates."""

import json
import shlex
import subprocess

import numpy as np
import pytest
from PIL import Image

from dec import Predictor
from dec.data import cracks
from helpers import ROOT, run_dec

_SHORTER = {
    "run": "SOLVER.MAX_ITER 2 MODEL.TIMM.NAME test_vit MODEL.BACKBONE.WEIGHTS '' "
    "MODEL.BACKBONE.FREEZE_AT 5 INPUT.SOURCE.MEGAPIXELS 0.01",
    "correct": "SOLVER.MAX_ITER 2",
}


@pytest.fixture(autouse=True)
def _few_images(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(cracks, "COUNTS", {"sim": 3, "photos": 6, "val": 2})


def test_the_notebook_leads_to_a_corrected_and_exported_model(tmp_path):
    cells = json.loads((ROOT / "docs/tutorial.ipynb").read_text(encoding="utf-8"))["cells"]
    for magic, *lines in (cell["source"] for cell in cells if cell["cell_type"] == "code"):
        assert magic == "%%bash\n"
        script = "".join(lines).replace("\\\n", "")
        program, *words = shlex.split(script)
        if program == "dec":  # in this process, which has imported PyTorch already
            assert run_dec(*words, *shlex.split(_SHORTER.get(words[0], ""))) == 0, script
        else:
            subprocess.run(["bash", "-e", "-c", script], check=True)

    names = (tmp_path / "todo/names.txt").read_text().split()
    learnt = sorted(tmp_path.glob("run2/corrections/labels/*"))
    assert len(names) == len(learnt) == 5
    for name, path in zip(sorted(names), learnt, strict=True):
        truth = np.asarray(Image.open(f"data/truth/{name}.png"))
        is_crack = truth[..., 2] > truth[..., 0]  # blue on red
        assert 0 < is_crack.mean() < 0.1
        assert np.array_equal(np.asarray(Image.open(path)), is_crack)
    assert Predictor.load("cracks.onnx").classes.names == ("background", "crack")
    assert len(list(tmp_path.glob("masks/*.png"))) == 2


def test_generating_again_replaces_nothing(tmp_path, capsys):
    command = ["demo", "--cracks", "--output", "data"]
    assert run_dec(*command) == run_dec(*command) == 0
    (own := tmp_path / "data/val/dataset.yaml").write_text("mine")
    assert run_dec(*command) == 1
    assert "data/val/dataset.yaml exists" in capsys.readouterr().err
    assert own.read_text() == "mine"
    assert run_dec(*command, "SEED", 1) == 1
    assert "takes only --output" in capsys.readouterr().err
