import json

import numpy as np
import onnx
import onnxruntime
import pytest
import torch

from dec import DecError, Predictor
from dec.config import config_from
from dec.data.media.provenance import mark, seal
from dec.inference import export
from dec.modeling import build_model
from dec.modeling.segmenter import batch_norms
from helpers import ROOT, TINY_NETWORK, random_image, run_dec, save

SIZE = (37, 54)
NARROW_HEAD = {"MODEL.SEM_SEG_HEAD.CONVS_DIM": 8, "MODEL.SEM_SEG_HEAD.EMBED_DIM": 8}
RESNET = TINY_NETWORK | NARROW_HEAD
FAMILIES = {
    "scale, window and flip": RESNET
    | {
        "INPUT.TEST.SCALE": 1.5,
        "INPUT.TEST.WINDOW": [64, 64],
        "INPUT.TEST.FLIP": True,
        "MODEL.SEM_SEG_HEAD.NAME": "DeepLabV2Head",
    },
    "hrda on mit": NARROW_HEAD
    | {
        "MODEL.META_ARCHITECTURE": "HRDA",
        "MODEL.BACKBONE.NAME": "build_mit_backbone",
        "MODEL.MIT.WIDTHS": [8, 8, 10, 16],
        "MODEL.MIT.DEPTHS": [1, 1, 1, 1],
        "MODEL.SEM_SEG_HEAD.NAME": "DAFormerHead",
        "MODEL.SEM_SEG_HEAD.ASPP_DILATIONS": [2],
        "MODEL.HRDA.DETAIL_SIZE": [64, 64],
        "MODEL.HRDA.ATTENTION_DIM": 8,
        "INPUT.TEST.SCALE": 2.0,
    },
    "timm": NARROW_HEAD
    | {
        "MODEL.BACKBONE.NAME": "build_timm_backbone",
        "MODEL.TIMM.NAME": "test_resnet",
        "MODEL.SEM_SEG_HEAD.NAME": "SegFormerHead",
    },
    "shared vit": NARROW_HEAD
    | {
        "MODEL.META_ARCHITECTURE": "SharedDEC",
        "DEC.DIVISION": "BT+VH",
        "MODEL.BACKBONE.NAME": "build_vit_backbone",
        "MODEL.TIMM.NAME": "test_vit3",
        "MODEL.SEM_SEG_HEAD.NAME": "VFMHead",
        "MODEL.SEM_SEG_HEAD.IN_FEATURES": ["res5"],
    },
}


def assert_agrees(file, predictor):
    """On an image that the export's own check has not seen."""
    rgb, session = random_image(*SIZE, seed=7), onnxruntime.InferenceSession(file)
    [mask], expected = session.run(["mask"], {"image": rgb}), predictor(rgb)
    assert (mask.shape, mask.dtype) == (SIZE, np.uint8)
    assert (mask == expected).mean() >= 0.999
    return expected


@pytest.mark.parametrize("family", FAMILIES)
def test_each_family_of_networks_exports(family, tmp_path):
    torch.manual_seed(0)
    model = build_model(config_from(FAMILIES[family]))
    for norm in batch_norms(model):  # as if trained: fresh statistics hide faults, and the image
        norm.momentum = 1.0
    model.logits(torch.rand(2, 3, 64, 64) * 255)
    predictor = Predictor(model)
    export.export_onnx(predictor, tmp_path / "a.onnx", SIZE)
    assert len(np.unique(assert_agrees(tmp_path / "a.onnx", predictor))) > 1


def test_a_run_exports_as_one_file_at_its_samples_size(finished_run, tmp_path):
    sample, file = save(tmp_path / "sample.png", random_image(*SIZE)), tmp_path / "out/a.onnx"
    assert run_dec("export", finished_run, "--output", file, "--sample", sample) == 0
    assert_agrees(file, Predictor.load(finished_run))
    assert list(file.parent.iterdir()) == [file]
    metadata = {item.key: item.value for item in onnx.load(file).metadata_props}
    assert json.loads(metadata["classes"])[13] == "car"
    assert str(ROOT).encode() not in file.read_bytes()


def test_a_table_exports_and_a_large_model_keeps_its_weights_beside_it(
    finished_run, tmp_path, monkeypatch
):
    monkeypatch.setattr(export, "_MOST_BYTES_IN_ONE_FILE", 0)
    file, model = tmp_path / "a.onnx", finished_run / "dec-table"
    file.write_text(mark("dec export"))  # an earlier one
    seal(file)
    assert run_dec("export", model, "--output", file, "--size", "54x37") == 0
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.onnx", "a.onnx.data"]
    assert_agrees(file, Predictor.load(model))


def test_an_export_that_disagrees_is_not_kept(tmp_path):
    class Other(Predictor):
        def __call__(self, rgb):
            return super().__call__(rgb) + 1

    settings = RESNET | {"MODEL.SEM_SEG_HEAD.NAME": "DeepLabV2Head"}
    with pytest.raises(DecError, match="agrees with PyTorch on only 0"):
        export.export_onnx(Other(build_model(config_from(settings))), tmp_path / "a.onnx", SIZE)
    assert not list(tmp_path.iterdir())


def test_the_model_file_is_not_replaced(finished_run, capsys):
    assert run_dec("export", finished_run, "--output", finished_run / "model.safetensors") == 1
    assert "would be replaced" in capsys.readouterr().err
