import numpy as np
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st

from dec import DecError, load_config
from dec.config import config_from
from dec.modeling import build_model
from dec.modeling.base import best_class
from dec.modeling.heads import SegFormerHead
from dec.modeling.losses import cross_entropy
from dec.modeling.windows import Windows, stitch
from dec.utils.boxes import tiles
from helpers import TINY_NETWORK


def parameters(module):
    return sum(parameter.numel() for parameter in module.parameters())


def shape_only(config, *overrides):
    with torch.device("meta"):
        return build_model(load_config(config, overrides))


def images(*shape):
    return torch.randint(256, shape, dtype=torch.uint8, generator=torch.Generator().manual_seed(0))


def assert_takes_an_odd_size(model, size=(75, 107)):
    labels = torch.zeros(1, *size, dtype=torch.uint8)
    sum(model.train().losses(images(1, 3, *size), labels).values()).backward()
    assert next(model.backbone.parameters()).grad.any()
    with torch.no_grad():
        assert model.eval().logits(images(1, 3, *size)).shape == (1, 19, *size)


@pytest.mark.parametrize(
    ("variant", "count"),
    [*enumerate([3_319_392, 13_151_424, 24_196_288, 44_072_128, 60_842_688, 81_443_008])],
)
def test_golden_parameter_counts_of_mit(variant, count):
    model = shape_only("parts/networks/daformer.yaml", "MODEL.MIT.VARIANT", f"b{variant}")
    assert parameters(model.backbone) == count


def test_golden_parameter_counts_of_heads_and_deeplabv2():
    hrda = shape_only("parts/methods/hrda.yaml")
    assert (parameters(hrda.head), parameters(hrda.attention)) == (3_712_275, 530_707)
    assert (len(hrda.backbone.state_dict()), len(hrda.state_dict())) == (1052, 1126)
    assert parameters(shape_only("parts/networks/deeplabv2.yaml")) == 43_219_846


@pytest.mark.parametrize("depth", [18, 50, 101])
def test_deeplabv3plus_at_any_size_and_a_batch_of_one(depth):
    assert_takes_an_odd_size(
        build_model(load_config(f"parts/networks/deeplabv3plus_r{depth}.yaml"))
    )


@pytest.mark.parametrize(
    "name",
    ["resnet10t", "test_efficientnet", "test_convnext", "test_vit", "swin_tiny_patch4_window7_224"],
)
def test_timm_encoders_under_deeplabv3plus(name):
    settings = {"MODEL.BACKBONE.NAME": "build_timm_backbone", "MODEL.TIMM.NAME": name}
    assert_takes_an_odd_size(build_model(config_from(settings)))


@pytest.mark.parametrize("architecture", ["Segmenter", "HRDA"])
@pytest.mark.parametrize(
    "head", ["DAFormerHead", "SegFormerHead", "DeepLabV2Head", "DeepLabV3PlusHead"]
)
def test_every_head_alone_and_in_hrda(architecture, head):
    settings = {
        "MODEL.META_ARCHITECTURE": architecture,
        "MODEL.BACKBONE.NAME": "build_mit_backbone",
        "MODEL.MIT.WIDTHS": [8, 8, 10, 16],
        "MODEL.MIT.DEPTHS": [1, 1, 1, 1],
        "MODEL.SEM_SEG_HEAD.NAME": head,
        "MODEL.SEM_SEG_HEAD.IN_FEATURES": ["res3"] if head == "DeepLabV2Head" else ["res2", "res5"],
        "MODEL.HRDA.DETAIL_SIZE": [64, 64],
    }
    model = build_model(config_from(settings))
    assert_takes_an_odd_size(model)
    assert model.predict(images(3, 5, 9)).shape == (5, 9)


def test_the_segformer_head_equals_its_plain_definition():
    model = build_model(load_config("parts/networks/segformer.yaml", ["MODEL.MIT.VARIANT", "b0"]))
    head = SegFormerHead(
        model.backbone.output_shape(), num_classes=3, embed_dim=6, channels=5
    ).eval()
    embedded = [torch.randn(1, 6, side, side) for side in (9, 5, 3, 2)]
    plain = head.fusion(torch.cat([F.interpolate(x, (9, 9), mode="bilinear") for x in embedded], 1))
    torch.testing.assert_close(head.fuse(embedded), plain)


def test_hrda_draws_the_published_detail_boxes():
    torch.manual_seed(0)
    model = shape_only("parts/methods/hrda.yaml", "MODEL.MIT.VARIANT", "b0")
    boxes = [model.random_box((1024, 1024)) for _ in range(1500)]
    assert {box.top for box in boxes} == {box.left for box in boxes} == set(range(0, 505, 8))
    assert {box.size for box in boxes} == {(512, 512)}


def test_detectron2s_contract():
    model = build_model(config_from(TINY_NETWORK))
    inputs = [{"image": images(3, h, 20), "sem_seg": torch.zeros(h, 20).long()} for h in (16, 24)]
    assert model(inputs)["loss"].requires_grad
    [output] = model.eval()([{"image": images(3, 16, 20), "height": 33, "width": 41}])
    assert output["sem_seg"].shape == (19, 33, 41)


def test_a_frozen_norm_stays_as_it_was():
    model = build_model(config_from(TINY_NETWORK | {"MODEL.BACKBONE.FREEZE_NORM": True})).train()
    model.losses(images(2, 3, 16, 16), torch.zeros(2, 16, 16))["loss"].backward()
    norm = model.backbone.stem.conv1.norm
    assert norm.weight.grad is None
    assert not norm.running_mean.any()


def test_the_loss_counts_ignored_pixels_in_its_mean():
    logits = torch.tensor([[0.0, 2.0, 5.0, 0.0], [0.0, 0.0, 0.0, 1.0]]).view(1, 2, 1, 4)
    labels, weights = torch.tensor([[[0, 1, 255, 1]]]), torch.tensor([[[1.0, 0.5, 1.0, 0.0]]])
    terms = [np.log(2), 0.5 * np.log(1 + np.exp(2))]
    assert cross_entropy(logits, labels, weights).item() == pytest.approx(sum(terms) / 4)
    assert cross_entropy(logits, labels, weights, hardest=0.25).item() == pytest.approx(terms[1])
    assert cross_entropy(logits, torch.full_like(labels, 255)).item() == 0


@given(st.integers(1, 300), st.integers(1, 80), st.integers(1, 80))
def test_windows_cover_the_image_and_stitch_back_to_it(side, window, stride):
    stride = min(stride, window)
    boxes = Windows.sliding((side, 3), (window, 2), (stride, 1)).boxes
    assert len(boxes) == 2 * (max(-(-(side - window) // stride), 0) + 1)
    maps = torch.arange(side * 3.0).view(1, 1, side, 3)
    torch.testing.assert_close(stitch([box.of(maps) for box in boxes], boxes), maps)


@torch.no_grad()
def test_flip_inference_averages_probabilities():
    model = build_model(config_from(TINY_NETWORK | {"INPUT.TEST.FLIP": True})).eval()
    image = images(1, 3, 20, 28)
    mean = (model.logits(image).softmax(1) + model.logits(image.flip(-1)).flip(-1).softmax(1)) / 2
    torch.testing.assert_close(model.scores(image[0]).softmax(0), mean[0])


@given(st.integers(2, 40), st.integers(1, 30), st.integers(1, 30))
def test_best_class_is_the_argmax_of_the_resized_scores(classes, height, width):
    scores = torch.randn(classes, 7, 9, generator=torch.Generator().manual_seed(classes))
    expected = F.interpolate(scores[None], (height, width), mode="bilinear")[0].argmax(0)
    assert torch.equal(best_class(scores, (height, width)).long(), expected)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"MODEL.BACKBONE.NAME": "resnet"}, "build_resnet_backbone"),
        ({"MODEL.META_ARCHITECTURE": "GeneralizedRCNN"}, "Segmenter"),
        ({"MODEL.SEM_SEG_HEAD.IN_FEATURES": ["res5"]}, "IN_FEATURES is 'res5'"),
        ({"MODEL.SEM_SEG_HEAD.PROJECT_CHANNELS": [8]}, "project_channels"),
        ({"MODEL.BACKBONE.NAME": "build_timm_backbone", "MODEL.TIMM.NAME": "resnet19"}, "Did you"),
    ],
)
def test_settings_that_make_no_network(settings, message):
    with pytest.raises(DecError, match=message):
        build_model(config_from(TINY_NETWORK | settings))


@given(st.integers(1, 200), st.integers(1, 200), st.integers(16, 64))
def test_tiles_are_bounded_and_their_cores_partition_the_image(height, width, side):
    covered = torch.zeros(height, width)
    for tile, core in tiles((height, width), side, side // 16):
        assert max(tile.size) <= side
        core.relative_to(tile).of(tile.of(covered)).add_(1)
    assert (covered == 1).all()


@torch.no_grad()
def test_a_huge_image_goes_in_tiles_and_gives_much_the_same_mask(monkeypatch):
    torch.manual_seed(0)
    settings = {"INPUT.TEST.SCALE": 2, "MODEL.SEM_SEG_HEAD.ASPP_DILATIONS": [1, 1, 1]}
    model = build_model(config_from(TINY_NETWORK | settings)).eval()
    model.head.decoder["res2"]["project_conv"].convs[-1][1].weight.zero_()  # the global pooling
    image = images(3, 8, 12).repeat_interleave(32, 1).repeat_interleave(32, 2)
    whole, seen = model.predict(image), []
    monkeypatch.setattr("dec.modeling.segmenter.MAX_PIXELS_AT_ONCE", 384**2)
    model.backbone.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0][0, 0].numel()))
    assert (model.predict(image) == whole).float().mean() > 0.9
    assert len(whole.unique()) > 1
    assert len(seen) > 1
    assert max(seen) <= 384**2
