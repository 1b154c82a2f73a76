import json
import subprocess
import sys
from collections import Counter

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from inference.tensorrt import refusals
from PIL import Image

from dec import DecError, Predictor
from dec.config import config_from
from dec.data.media.provenance import mark, seal
from dec.inference import export
from dec.inference.onnx_predictor import ExportedModel
from dec.modeling import build_model
from dec.modeling.segmenter import batch_norms
from helpers import ROOT, TINY_NETWORK, TINY_VIT, random_image, run_dec, save

SIZE = (37, 54)
FLIP = ["INPUT.TEST.FLIP", "True"]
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
    "tiles and edges": TINY_VIT
    | {"INPUT.TEST.MEGAPIXELS": 0.002, "INPUT.TEST.TILE": 48, "INPUT.TEST.EDGE_RADIUS": 2},
    "timm": NARROW_HEAD
    | {
        "MODEL.BACKBONE.NAME": "build_timm_backbone",
        "MODEL.TIMM.NAME": "test_resnet",
        "INPUT.TEST.BOX": [160, 100],
        "MODEL.SEM_SEG_HEAD.CLASSIFIER_STD": 0.5,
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


def assert_agrees(file, predictor, size=SIZE, least=0.999):
    """On an image that the export's own check has not seen."""
    rgb, session = random_image(*size, seed=7), onnxruntime.InferenceSession(file)
    [mask], expected = session.run(["mask"], {"image": rgb}), predictor(rgb)
    assert (mask.shape, mask.dtype) == (size, np.uint8)
    assert (mask == expected).mean() >= least
    return expected


def as_if_trained(settings):
    torch.manual_seed(0)
    model = build_model(config_from(settings))
    for norm in batch_norms(model):  # fresh statistics hide faults, and the image
        norm.momentum = 1.0
    model.logits(model.resized(torch.rand(2, 3, 64, 64) * 255, model.inference.resize((64, 64))))
    return Predictor(model, mixed=False)


def operators(file):
    return Counter(node.op_type for node in onnx.load(file).graph.node)


@pytest.fixture
def samples(tmp_path):
    for seed in range(3):
        save(tmp_path / f"samples/{seed}.png", random_image(*SIZE, seed=seed))
    return [str(tmp_path / "samples")]


@pytest.mark.parametrize("family", FAMILIES)
def test_each_family_of_networks_exports_for_any_size(family, tmp_path):
    predictor, file = as_if_trained(FAMILIES[family]), tmp_path / "a.onnx"
    export.export_onnx(predictor, file, SIZE, dynamic=True)
    for size in [(5, 83), (101, 66), (64, 128)]:
        expected = assert_agrees(file, predictor, size, least=0.995)
    assert len(np.unique(expected)) > 1
    assert refusals(file) == []


def test_many_windows_and_a_batch_share_one_network(tmp_path):
    predictor, file = as_if_trained(FAMILIES["scale, window and flip"]), tmp_path / "a.onnx"
    export.export_onnx(predictor, file, (90, 120), batch=True)
    convolutions = sum(isinstance(x, torch.nn.Conv2d) for x in predictor.model.modules())
    assert operators(file)["Conv"] == convolutions
    images = [random_image(90, 120, seed) for seed in range(3)]
    [masks] = onnxruntime.InferenceSession(file).run(["mask"], {"image": np.stack(images)})
    assert (masks == predictor(images)).mean() > 0.999


@pytest.mark.parametrize("family", ["scale, window and flip", "tiles and edges"])
@pytest.mark.parametrize(("precision", "share"), [("float16", 0.6), ("int8", 0.5)])
def test_lower_precisions(family, precision, share, samples, tmp_path):
    predictor, file = as_if_trained(FAMILIES[family]), tmp_path / "a.onnx"
    export.export_onnx(predictor, file, samples=samples, dynamic=True, precision=precision)
    assert_agrees(file, predictor, (50, 70), least=0.97 if precision == "float16" else 0.85)
    weights = sum(onnx.numpy_helper.to_array(x).nbytes for x in onnx.load(file).graph.initializer)
    assert weights < share * sum(x.nbytes for x in predictor.model.parameters())
    assert refusals(file) == []


def test_int8_needs_samples(finished_run, tmp_path, capsys):
    assert run_dec("export", finished_run, "--output", tmp_path / "a.onnx", "--int8") == 1
    assert "needs --sample" in capsys.readouterr().err


def test_an_exported_model_takes_a_huge_image_in_the_same_tiles(tmp_path, monkeypatch):
    monkeypatch.setattr("dec.modeling.segmenter.MAX_PIXELS_AT_ONCE", 130**2)
    predictor, rgb = as_if_trained(FAMILIES["scale, window and flip"]), random_image(100, 150)
    for name, size in [("any.onnx", SIZE), ("fixed.onnx", (100, 150))]:
        export.export_onnx(predictor, tmp_path / name, size, dynamic=size == SIZE)
        assert (Predictor.load(tmp_path / name)(rgb) == predictor(rgb)).mean() > 0.995


def test_an_exported_model_predicts_without_pytorch(finished_run, samples, tmp_path, capsys):
    file, out = tmp_path / "a.onnx", tmp_path / "out"
    flags = ["--dynamic", "--batch", "--sample", *samples]
    assert run_dec("export", finished_run, "--output", file, *flags) == 0
    assert "ms in ONNX Runtime" in capsys.readouterr().err
    assert refusals(file) == []
    code = (
        "import sys; sys.modules.update(torch=None, detectron2=None, timm=None); import dec.cli; "
        "assert dec.Predictor.load(sys.argv[2]).classes.names[13] == 'car'; "
        "sys.exit(dec.cli.main())"
    )
    options = ["--output", out, "--write", "indices,overlays,coco,cvat"]
    subprocess.run([sys.executable, "-c", code, "predict", file, *samples, *options], check=True)
    expected = Predictor.load(finished_run, mixed=False)(random_image(*SIZE, seed=1))
    assert (np.asarray(Image.open(out / "1.png")) == expected).mean() > 0.995
    for more, message in [(["--write", "ranking"], "mask alone"), (FLIP, "is fixed in")]:
        assert run_dec("predict", file, *samples, *more, "--output", out) == 1
        assert message in capsys.readouterr().err
    file.write_bytes(file.read_bytes()[:999])
    with pytest.raises(DecError, match="is damaged"):
        Predictor.load(file)


def test_a_run_exports_as_one_file_at_its_samples_size(finished_run, tmp_path):
    sample, file = save(tmp_path / "sample.png", random_image(*SIZE)), tmp_path / "out/a.onnx"
    assert run_dec("export", finished_run, "--output", file, "--sample", sample) == 0
    assert_agrees(file, Predictor.load(finished_run, mixed=False))
    assert Predictor.load(file)(random_image(20, 30)).shape == (20, 30)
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
    assert_agrees(file, Predictor.load(model, mixed=False))


def test_an_export_that_disagrees_is_not_kept(tmp_path, monkeypatch):
    monkeypatch.setattr(ExportedModel, "predict", lambda _, rgb: np.full(rgb.shape[:2], 99))
    settings = RESNET | {"MODEL.SEM_SEG_HEAD.NAME": "DeepLabV2Head"}
    with pytest.raises(DecError, match="agrees with PyTorch on only 0"):
        export.export_onnx(Predictor(build_model(config_from(settings))), tmp_path / "a.onnx", SIZE)
    assert not list(tmp_path.iterdir())


def test_the_model_file_is_not_replaced(finished_run, capsys):
    assert run_dec("export", finished_run, "--output", finished_run / "model.safetensors") == 1
    assert "would be replaced" in capsys.readouterr().err
