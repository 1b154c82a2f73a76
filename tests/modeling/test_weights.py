"""Pretrained encoders, published checkpoints and the model file."""

import argparse
import json
import os
import pickle
import re

import numpy as np
import pytest
import timm
import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file

from dec import DecError, Predictor, load_config
from dec.config import config_from
from dec.modeling import build_model, load_model, save_model
from dec.modeling.backbones import MiT, TimmBackbone, load_pretrained, resnet_v1c
from dec.modeling.weights import read_weights
from helpers import TINY_NETWORK, random_image, run_dec, save

INPUT = torch.randn(1, 3, 64, 64, generator=torch.Generator().manual_seed(0))


def trained(module):
    """The module with no weight or statistic left at a value that any other would share."""
    for tensor in module.state_dict().values():
        if tensor.is_floating_point():
            tensor.add_(torch.rand_like(tensor) * (0.2 if tensor.ndim == 1 else 0.001))
    return module.eval()


def backbone_of(config, *overrides):
    return build_model(load_config(config, overrides)).backbone.eval()


def golden_weights(shared_data, name):
    with np.load(shared_data / f"golden/{name}_weights.npz") as file:
        return {key: torch.from_numpy(file[key]) for key in file}


def assert_same(first, second):
    torch.testing.assert_close(first.state_dict(), second.state_dict(), rtol=0, atol=0)


class MakesAFolder:
    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return os.mkdir, (self.path,)


@pytest.mark.parametrize("depth", [18, 50])
@torch.no_grad()
def test_timm_weights_give_timms_features_in_detectron2s_resnet(tmp_path, depth):
    theirs = trained(timm.create_model(f"resnet{depth}"))
    save_file(theirs.state_dict(), tmp_path / "a.safetensors")
    ours = backbone_of("parts/networks/deeplabv3plus_r18.yaml", "MODEL.RESNETS.DEPTH", str(depth))
    load_pretrained(ours, str(tmp_path / "a.safetensors"))
    torch.testing.assert_close(
        ours(INPUT)["res5"], theirs.forward_features(INPUT), rtol=1e-3, atol=1e-3
    )


@pytest.mark.parametrize(
    ("theirs", "overrides", "message"),
    [
        ("resnet34", [], "left over"),
        ("resnet18", ["MODEL.RESNETS.DEPTH", "34"], "missing"),
        ("resnet50", ["MODEL.RESNETS.DEPTH", "50", "MODEL.RESNETS.STRIDE_IN_1X1", "True"], "1X1"),
        (
            "resnet34",
            ["MODEL.BACKBONE.NAME", "build_timm_backbone", "MODEL.TIMM.NAME", "resnet18"],
            "Unexp",
        ),
    ],
)
def test_weights_that_do_not_fit_are_an_error(tmp_path, theirs, overrides, message):
    torch.save(timm.create_model(theirs).state_dict(), tmp_path / "a.pth")
    ours = backbone_of("parts/networks/deeplabv3plus_r18.yaml", *overrides)
    with pytest.raises(DecError, match=rf"a\.pth do not fit.*{message}"):
        load_pretrained(ours, str(tmp_path / "a.pth"))


@pytest.mark.parametrize("name", ["test_convnext", "test_efficientnet", "test_vit"])
@torch.no_grad()
def test_a_timm_encoder_takes_its_classifiers_weights(tmp_path, name):
    theirs = trained(timm.create_model(name))
    save_file(theirs.state_dict(), tmp_path / "a.safetensors")
    ours, image = TimmBackbone(name).eval(), torch.randn(1, 3, 160, 160)
    load_pretrained(ours, str(tmp_path / "a.safetensors"))
    expected = theirs.forward_intermediates(image, intermediates_only=True)[-1]
    torch.testing.assert_close(ours(image)["res5"], expected)


def test_detectron2s_pickled_resnet_101(tmp_path):
    theirs = trained(backbone_of("parts/networks/deeplabv3plus_r101.yaml"))
    arrays = {name: x.numpy() for name, x in theirs.state_dict().items()}
    arrays["stem.fc.weight"] = np.zeros((10, 2048), np.float32)
    (tmp_path / "R-103.pkl").write_bytes(pickle.dumps({"model": arrays, "__author__": "x"}, 3))
    ours = backbone_of("parts/networks/deeplabv3plus_r101.yaml")
    load_pretrained(ours, str(tmp_path / "R-103.pkl"))
    assert_same(ours, theirs)


def test_resnet_v1c_from_mmsegmentations_layout(tmp_path, shared_data):
    weights = golden_weights(shared_data, "deeplabv2")
    kept = {k.removeprefix("model.backbone."): x for k, x in weights.items() if "backbone" in k}
    torch.save({"state_dict": kept | {"fc.weight": torch.ones(1)}, "meta": {}}, tmp_path / "a.pth")
    ours = resnet_v1c(50, stem_channels=8, width=4)
    load_pretrained(ours, str(tmp_path / "a.pth"))
    assert torch.equal(ours.stem.conv3.norm.running_var, kept["stem.7.running_var"])


def test_mit_from_the_original_file_and_from_hugging_faces_layout(tmp_path):
    theirs = trained(MiT([8, 8, 10, 16], [1, 2, 1, 1]))
    original, hub = {"head.weight": torch.ones(1)}, {"classifier.weight": torch.ones(1)}
    in_hub = {"attn.q": "attention.self.query", "attn.proj": "attention.output.dense"}
    in_hub |= {"attn.sr": "attention.self.sr", "attn.norm": "attention.self.layer_norm"}
    in_hub |= {"norm1": "layer_norm_1", "norm2": "layer_norm_2", "norm": "layer_norm"}
    in_hub |= {"mlp.fc1": "mlp.dense1", "mlp.fc2": "mlp.dense2"}
    for name, x in theirs.state_dict().items():
        name = name.replace("patch_embed", "stages.0.downsample").replace("dwconv", "dwconv.dwconv")
        pattern = r"stages\.(\d)\.(downsample|blocks|norm)(\.\d)?\.?(.*)\.(weight|bias)"
        stage, part, block, layer, kind = re.fullmatch(pattern, name).groups("")
        old, new = {
            "downsample": ("patch_embed", "patch_embeddings"),
            "blocks": ("block", "block"),
            "norm": ("norm", "layer_norm"),
        }[part]
        original[f"{old}{int(stage) + 1}{block}.{layer}.{kind}".replace("..", ".")] = x
        pieces = {in_hub.get(layer, layer): x}
        if layer == "attn.kv":
            pieces = dict(
                zip(["attention.self.key", "attention.self.value"], x.chunk(2), strict=True)
            )
        for piece, tensor in pieces.items():
            hub[f"segformer.encoder.{new}.{stage}{block}.{piece}.{kind}".replace("..", ".")] = (
                tensor
            )
    assert "block2.1.mlp.dwconv.dwconv.bias" in original
    assert "segformer.encoder.patch_embeddings.0.layer_norm.weight" in hub
    torch.save(original, tmp_path / "mit.pth", _use_new_zipfile_serialization=False)
    torch.save(hub, tmp_path / "pytorch_model.bin")
    for path in (tmp_path / "mit.pth", tmp_path):
        ours = MiT([8, 8, 10, 16], [1, 2, 1, 1])
        load_pretrained(ours, str(path))
        assert_same(ours, theirs)


@pytest.mark.parametrize("kind", ["zip", "legacy", "pkl"])
def test_a_pickle_gives_its_tensors_and_runs_no_code(tmp_path, kind):
    meta = {
        "trap": MakesAFolder(tmp_path / "ran"),
        "args": argparse.Namespace(a={1}),
        "x": np.ones(2),
    }
    path = tmp_path / ("a.pkl" if kind == "pkl" else "a.pth")
    if kind == "pkl":
        path.write_bytes(pickle.dumps({"meta": meta, "model": {"w": np.arange(3)}}))
    else:
        content = {"meta": meta, "state_dict": {"w": torch.arange(3)}}
        torch.save(content, path, _use_new_zipfile_serialization=kind == "zip")
    assert read_weights(path)["w"].tolist() == [0, 1, 2]
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("name", ["daformer", "deeplabv2", "hrda_daformer", "hrda_deeplabv2"])
def test_golden_checkpoints_import_and_predict(tmp_path, shared_data, name):
    student = golden_weights(shared_data, name)
    copies = {f"{kind}_{k}": x * 0 for kind in ("ema", "imnet") for k, x in student.items()}
    meta = {"config": argparse.Namespace(seed=0), "PALETTE": np.zeros((5, 3))}
    torch.save({"meta": meta, "state_dict": student | copies}, tmp_path / "latest.pth")
    settings = ["CLASSES.NAMES", "[a, b, c, d, e]", "MODEL.MIT.HEADS", "[1, 2, 3, 4]"]
    settings += ["INPUT.TEST.BOX", "[]", "MODEL.HRDA.DETAIL_SIZE", "[80, 80]"]
    settings += ["INPUT.TEST.WINDOW", "[160, 160]"]
    model = tmp_path / "model.safetensors"
    assert run_dec("import", tmp_path / "latest.pth", "--output", model, *settings) == 0

    with np.load(shared_data / f"golden/{name}{'_slide' * ('hrda' in name)}_io.npz") as io:
        image, expected = io["image"][0].transpose(1, 2, 0), io["logits"][0].argmax(0)
    assert (
        run_dec("predict", model, save(tmp_path / "a.png", image), "--output", tmp_path / "p") == 0
    )
    assert (Predictor.load(model, mixed=False)(image) == expected).mean() > 0.999
    assert run_dec("import", tmp_path / "latest.pth", "--output", model, *settings) == 1


def test_a_segformer_checkpoint_imports_without_its_unused_classifier(tmp_path, shared_data):
    weights = {
        k: x for k, x in golden_weights(shared_data, "hrda_daformer").items() if ".head." not in k
    }
    renamed = {}
    for key, x in weights.items():  # the scale attention has the form of a SegFormer head
        key = key.replace("scale_attention.", "").replace("embed_layers", "linear_c")
        renamed[key.replace("fuse_layer", "linear_fuse").replace("conv_seg", "linear_pred")] = x
    renamed["model.decode_head.conv_seg.weight"] = torch.zeros(5, 128, 1, 1)
    torch.save({"state_dict": renamed}, tmp_path / "a.pth")
    settings = ["CLASSES.NAMES", "[a, b, c, d, e]", "MODEL.MIT.HEADS", "[1, 2, 3, 4]"]
    assert run_dec("import", tmp_path / "a.pth", "--output", tmp_path / "m", *settings) == 0
    found = load_model(tmp_path / "m").head.predictor.weight
    assert torch.equal(found, renamed["model.decode_head.linear_pred.weight"])


def test_importing_something_else(tmp_path, capsys):
    torch.save({"w": torch.ones(1)}, tmp_path / "a.pth")
    assert run_dec("import", tmp_path / "a.pth", "--output", tmp_path / "m") == 1
    assert "not a DAFormer, HRDA or MIC checkpoint" in capsys.readouterr().err


@pytest.fixture
def model_file(tmp_path):
    settings = {"CLASSES.NAMES": ["é", "b"], "INPUT.TEST.SCALE": 2, "MODEL.BACKBONE.WEIGHTS": "/x"}
    model = trained(build_model(config_from(TINY_NETWORK | settings)))
    save_model(model, tmp_path / "model.safetensors")
    return model, tmp_path / "model.safetensors"


def test_the_model_file_is_all_that_prediction_needs(model_file):
    model, path = model_file
    loaded = Predictor.load(path)
    assert_same(loaded.model, model)
    assert loaded.classes == model.category.classes
    assert np.array_equal(loaded(random_image()), Predictor(model)(random_image()))
    assert b"/x" not in path.read_bytes()[:2000]


@pytest.mark.parametrize("fault", ["truncated", "pickle", "newer", "foreign", "tensor missing"])
def test_a_faulty_model_file_is_named(model_file, fault):
    _, path = model_file
    tensors = {name: x.clone() for name, x in load_file(path).items()}
    with safe_open(path, "pt") as file:
        header = json.loads(file.metadata()["dec"])
    if fault == "truncated":
        path.write_bytes(path.read_bytes()[:-10])
    elif fault == "pickle":
        torch.save(MakesAFolder(path.parent / "ran"), path)
    elif fault == "foreign":
        save_file(tensors, path)
    elif fault == "newer":
        save_file(tensors, path, {"dec": json.dumps(header | {"format_version": 3})})
    else:
        del tensors["head.predictor.bias"]
        save_file(tensors, path, {"dec": json.dumps(header)})
    causes = {"newer": "Upgrade dec", "foreign": "no dec model", "tensor missing": "1 missing"}
    with pytest.raises(DecError, match=rf"model\.safetensors.*{causes.get(fault, 'damaged')}"):
        load_model(path)
    assert not (path.parent / "ran").exists()
