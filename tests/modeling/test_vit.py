import pytest
import timm
import torch
import torch.nn.functional as F
from safetensors.torch import save_file

from dec import DecError
from dec.config import config_from
from dec.engine import Trainer
from dec.engine.optimizer import build_optimizer
from dec.modeling import build_model
from dec.modeling.backbones import ViT, load_pretrained
from dec.modeling.heads import VFMHead
from helpers import TINY_VIT, tiny_config

TOKENS = {"MODEL.TIMM.MASK_TOKEN": True, "ADAPTATION.METHODS": ["MIC"], "ADAPTATION.MIC.PATCH": 16}


def randomized(module):
    torch.manual_seed(0)
    for parameter in module.parameters():
        torch.nn.init.normal_(parameter, std=0.1)
    return module.eval()


@pytest.mark.parametrize("name", ["test_vit", "eva02_tiny_patch14_224"])
def test_features_are_timms_own(tmp_path, name):
    whole = randomized(timm.create_model(name, dynamic_img_size=True))
    save_file(whole.state_dict(), tmp_path / "w.safetensors")
    ours = ViT(name).eval()
    load_pretrained(ours, str(tmp_path / "w.safetensors"))
    images = torch.randn(2, 3, 2 * ours.patch, 3 * ours.patch)
    blocks = [len(whole.blocks) // 2 - 1, -1]
    expected = whole.forward_intermediates(images, blocks, norm=True, intermediates_only=True)
    if name.startswith("eva"):  # which norms only after pooling
        expected = [F.layer_norm(x.movedim(1, 3), x.shape[1:2]).movedim(3, 1) for x in expected]
    features = ours(images)
    torch.testing.assert_close([features["res3"], features["res5"]], expected)


def test_hugging_faces_layout_of_dinov2_loads_with_its_mask_token(tmp_path):
    name = "vit_small_patch14_dinov2"
    ours = ViT(name, mask_token=True)
    own = {key: torch.randn_like(x) for key, x in ours.vit.state_dict().items()}
    theirs = {
        "embeddings.mask_token": torch.randn(1, 384),
        "embeddings.cls_token": own["cls_token"],
        "embeddings.position_embeddings": own["pos_embed"],
    }
    for kind in ("weight", "bias"):
        theirs[f"embeddings.patch_embeddings.projection.{kind}"] = own[f"patch_embed.proj.{kind}"]
        theirs[f"layernorm.{kind}"] = own[f"norm.{kind}"]
        for i in range(12):
            layer, block = f"encoder.layer.{i}", f"blocks.{i}"
            parts = own[f"{block}.attn.qkv.{kind}"].chunk(3)
            for part, tensor in zip(("query", "key", "value"), parts, strict=True):
                theirs[f"{layer}.attention.attention.{part}.{kind}"] = tensor.clone()
            theirs[f"{layer}.attention.output.dense.{kind}"] = own[f"{block}.attn.proj.{kind}"]
            for part in ("norm1", "norm2", "mlp.fc1", "mlp.fc2"):
                theirs[f"{layer}.{part}.{kind}"] = own[f"{block}.{part}.{kind}"]
            for j in (1, 2):
                theirs[f"{layer}.layer_scale{j}.lambda1"] = own[f"{block}.ls{j}.gamma"]
    save_file(theirs, tmp_path / "model.safetensors")
    load_pretrained(ours, str(tmp_path))
    torch.testing.assert_close(dict(ours.vit.state_dict()), own)
    assert torch.equal(ours.mask_token, theirs["embeddings.mask_token"][0])


def test_mic_replaces_whole_tokens_before_positions_are_added(scenes, tmp_path):
    trainer = Trainer(tiny_config(scenes, tmp_path, TINY_VIT | TOKENS | {"SOLVER.MAX_ITER": 1}))
    backbone, seen = trainer.model.backbone, []
    torch.nn.init.constant_(backbone.mask_token, 7)
    add_positions = backbone.vit._pos_embed
    backbone.vit._pos_embed = lambda patches: seen.append(patches) or add_positions(patches)
    trainer.train()
    source, masked = ((x == 7).all(dim=-1) for x in seen if x.requires_grad)
    holes = (trainer.batch.passes["masked"].images == trainer.model.pixel_mean).all(dim=1)
    assert not source.any()
    assert 0 < masked.float().mean() < 1
    assert torch.equal(masked, holes[:, ::16, ::16])


def test_token_masking_refuses_holes_that_cut_patches():
    with pytest.raises(DecError, match="multiple of 16"):
        build_model(config_from(TINY_VIT | TOKENS | {"ADAPTATION.MIC.PATCH": 24}))


def test_frozen_blocks_and_layer_decay():
    solver = {"SOLVER.BASE_LR": 1.0, "SOLVER.BACKBONE_MULTIPLIER": 0.1, "SOLVER.LAYER_DECAY": 0.5}

    def rates(frozen):
        cfg = config_from(TINY_VIT | solver | {"MODEL.BACKBONE.FREEZE_AT": frozen})
        model = build_model(cfg)
        groups = build_optimizer(cfg, model).param_groups
        by_tensor = {tensor: group["lr"] for group in groups for tensor in group["params"]}
        vit = model.backbone.vit
        tensors = [vit.pos_embed, *(block.mlp.fc1.weight for block in vit.blocks), vit.norm.bias]
        return [by_tensor.get(x, 0) for x in [*tensors, model.head.predictor.weight]]

    decayed = [0.1 / 64, 0.1 / 32, 0.1 / 16, 0.1 / 8, 0.1 / 4, 0.1 / 2, 0.1, 0.1, 1]
    assert rates(0) == pytest.approx(decayed)
    assert rates(4) == pytest.approx([0] * 5 + decayed[5:])
    assert rates(6) == [0] * 8 + [1]
    with pytest.raises(DecError, match="has 6 blocks"):
        rates(7)


def test_the_decoder_has_the_published_layers():
    shapes = {"res5": ViT("test_vit").output_shape()["res5"]}
    head = VFMHead(shapes, num_classes=19, channels=16)
    convolutions = 64 * 32 * 4 + 32 * 16 * 4 + 16 * 16 * 9 + 16 * 19
    assert sum(x.numel() for x in head.parameters()) == convolutions + 2 * (32 + 16 + 16)
    assert head.layers({"res5": torch.zeros(1, 64, 3, 5)}).shape == (1, 19, 12, 20)


def test_the_mirrored_teacher_averages_probabilities(scenes, tmp_path):
    settings = {"ADAPTATION.METHODS": ["DACS"], "ADAPTATION.MIRROR": True, "SOLVER.BASE_LR": 0}
    trainer = Trainer(tiny_config(scenes, tmp_path, TINY_VIT | settings))
    model, images = trainer.train(), trainer.batch.target.images
    plain = model.logits(images).softmax(1)
    mean = (plain + model.logits(images.flip(-1)).softmax(1).flip(-1)) / 2
    assert (trainer.batch.pseudo.labels == mean.argmax(1)).float().mean() > 0.999
    assert (trainer.batch.pseudo.labels == plain.argmax(1)).float().mean() < 0.9
