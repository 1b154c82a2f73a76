import pytest
import timm
import torch
import torch.nn.functional as F
from safetensors.torch import save_file

from dec import DecError, Predictor
from dec.config import config_from
from dec.modeling import build_model, load_model, save_model, segmenter
from dec.modeling.backbones import load_pretrained
from dec.modeling.base import bilinear
from helpers import (
    TINY_NETWORK,
    TINY_VIT,
    random_image,
    results_of,
    run_with_baselines,
)

SHARED = {"MODEL.META_ARCHITECTURE": "SharedDEC", "DEC.DIVISION": "B+V+H+T"}


def shared(settings=None):
    torch.manual_seed(0)
    return build_model(config_from(TINY_VIT | SHARED | (settings or {}))).eval()


def own_logits(model, images):
    """Each head's logits, without the fuser."""
    features = model.backbone(model.normalize(images))
    return [bilinear(head.layers(features), images.shape[-2:]) for head in model.head.heads]


@pytest.fixture
def images():
    return torch.from_numpy(random_image(32, 48)).permute(2, 0, 1)[None]


def test_a_class_needs_its_branch_and_other_from_the_rest(images):
    model = shared()
    branches = [logits.softmax(1)[0] for logits in own_logits(model, images)]
    product = torch.ones(19, 32, 48)
    for category, probabilities in zip(model.categories.values(), branches, strict=True):
        product *= probabilities[category.lookup[:19].astype(int)]
    torch.testing.assert_close(model.logits(images).softmax(1)[0], product / product.sum(0))
    mask, masks = model.predict_with_masks(images[0])
    assert torch.equal(mask, model.predict(images[0]))
    assert torch.equal(masks.long(), torch.stack([x.argmax(0) for x in branches]))


def test_the_loss_is_the_sum_of_the_category_models(images):
    model, labels = shared(), torch.randint(20, (1, 32, 48)).byte()
    labels[labels == 19] = 255
    expected = 0
    for category, logits in zip(model.categories.values(), own_logits(model, images), strict=True):
        own = torch.from_numpy(category.lookup[labels.numpy()]).long()
        expected += F.cross_entropy(logits, own, ignore_index=255, reduction="none").mean()
    torch.testing.assert_close(model.losses(images, labels)["loss"], expected)


def test_branches_start_pretrained_and_part_at_the_chosen_depth(images, tmp_path):
    model = shared({"MODEL.BRANCH_BLOCKS": 2})
    save_file(timm.create_model("test_vit").state_dict(), tmp_path / "w.safetensors")
    load_pretrained(model.backbone, str(tmp_path / "w.safetensors"))
    features = model.backbone(model.normalize(images))
    assert torch.equal(features["res5"], features["res5/3"])

    vehicles = list(model.categories["vehicle"].members)
    model.logits(images)[:, vehicles].sum().backward()
    blocks, copies = model.backbone.vit.blocks, model.backbone.copies
    candidates = [blocks[3], blocks[4], copies[0]["4"], copies[1]["4"]]
    moved = [bool(block.mlp.fc1.weight.grad.any()) for block in candidates]
    assert moved == [True, False, True, False]

    save_model(model, tmp_path / "m.safetensors")
    assert torch.equal(load_model(tmp_path / "m.safetensors").logits(images), model.logits(images))


def test_huge_images_get_their_category_masks_in_tiles(monkeypatch):
    model = build_model(config_from(TINY_NETWORK | SHARED)).eval()
    image = torch.from_numpy(random_image(100, 150)).permute(2, 0, 1)
    monkeypatch.setattr(segmenter, "MAX_PIXELS_AT_ONCE", 64**2)
    mask, masks = model.predict_with_masks(image)
    assert masks.shape == (4, 100, 150)
    assert torch.equal(mask, model.predict(image))


def test_only_a_vit_can_part_inside():
    with pytest.raises(DecError, match="BRANCH_BLOCKS needs build_vit_backbone"):
        build_model(config_from(TINY_NETWORK | SHARED | {"MODEL.BRANCH_BLOCKS": 1}))


def test_it_trains_in_one_stage_beside_undivided_baselines(scenes, tmp_path):
    settings = TINY_VIT | SHARED | {"MODEL.BRANCH_BLOCKS": 1}
    output = run_with_baselines(tmp_path, scenes, settings)
    assert list(results_of(output)["seconds"]) == ["dec", "source-only", "undivided"]
    masks = Predictor.load(output).category_masks(random_image())
    assert list(masks) == ["background", "vehicle", "human", "traffic"]
    assert not Predictor.load(output / "undivided").categories
