import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st

from dec.config import config_from
from dec.modeling import build_model
from dec.modeling.cpu_kernels import _attention, quick_products
from dec.modeling.windows import Axis, Windows
from helpers import TINY_NETWORK, TINY_VIT


def noise(*shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(0))


@given(st.integers(1, 400), st.integers(1, 60))
def test_tiles_are_the_fewest_that_cover_a_side_with_their_overlap(length, most):
    axis, overlap = Axis.tiled(length, most), round(most / 14)
    starts, ends = torch.tensor(axis.spans()).T
    assert (starts[0], ends[-1]) == (0, length)
    assert axis.width <= most
    assert (ends[:-1] - starts[1:] >= overlap).all()
    fewer = axis.count - 1
    assert not fewer or fewer * most - (fewer - 1) * overlap < length


@given(st.integers(1, 70), st.integers(1, 70), st.integers(1, 30), st.integers(0, 30))
def test_windows_without_loops_give_the_same_mean(height, width, side, stride):
    size = height, width
    windows = (
        Windows.sliding(size, (side, side), [min(stride, side)] * 2, unit=2)
        if stride > side // 4
        else Windows.tiled(size, side + 5, unit=2)
    )
    images = noise(2, 2, 2 * height, 2 * width)

    def network(crops):  # it depends on a pixel's place in its window
        return F.avg_pool2d(crops, 2).cumsum(2).cumsum(3)

    expected = windows.mean(network, images, pixels_at_once=500)
    found = windows.join_by_index(network(windows.cut_by_index(images)))
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("spread", [1, 30])  # at 30, the weights overflow
@pytest.mark.parametrize("mixed", [False, True])
@torch.no_grad()
def test_quick_products_are_the_plain_ones(spread, mixed, monkeypatch):
    monkeypatch.setattr("dec.modeling.cpu_kernels._WEIGHTS_AT_ONCE", 1)
    queries, keys, values = noise(3, 2, 130, 2, 8).bfloat16().float().transpose(2, 3)
    queries, layer = queries * spread // 1, torch.nn.Linear(8, 5)
    weights = (queries.double() @ keys.double().mT / 8**0.5).softmax(-1)
    expected = weights @ values.double() @ layer.weight.double().T + layer.bias
    with torch.autocast("cpu", enabled=mixed), quick_products(torch.device("cpu")):
        found = layer(F.scaled_dot_product_attention(queries, keys, values, dropout_p=0.0))
        causal = F.scaled_dot_product_attention(queries, keys, values, is_causal=True)
    torch.testing.assert_close(found.double(), expected, atol=0.05 if mixed else 1e-4, rtol=0)
    torch.testing.assert_close(causal[:, :, 0].float(), values[:, :, 0])


@torch.no_grad()
def test_quick_attention_survives_logits_that_all_underflow():
    keys, values = noise(2, 1, 1, 130, 4)
    queries, keys = torch.ones(1, 1, 3, 4), keys - 200
    expected = (queries.double() @ keys.double().mT / 2).softmax(-1) @ values.double()
    torch.testing.assert_close(_attention(queries, keys, values), expected.float())


@torch.no_grad()
def test_a_vits_tiles_are_whole_patches_and_each_keeps_its_place():
    torch.manual_seed(0)
    model = build_model(config_from(TINY_VIT | {"INPUT.TEST.TILE": 70})).eval()
    image = (noise(3, 32, 128).sigmoid() * 255).byte()
    halves = [model.coarse_logits(half[None].float())[0] for half in image.chunk(2, dim=2)]
    torch.testing.assert_close(model.scores(image), torch.cat(halves, 2), atol=1e-4, rtol=0)
    assert model.predict(image[:, :19, :77]).shape == (19, 77)


@torch.no_grad()
def test_a_batch_gives_the_masks_of_its_images():
    torch.manual_seed(0)
    settings = {"INPUT.TEST.WINDOW": [16, 16], "INPUT.TEST.FLIP": True, "INPUT.TEST.EDGE_RADIUS": 2}
    model = build_model(config_from(TINY_NETWORK | settings)).eval()
    images = (noise(2, 3, 16, 24).sigmoid() * 255).byte()
    alone = torch.stack([model.scores(image) for image in images])
    torch.testing.assert_close(model.scores(images).exp(), alone.exp(), atol=1e-3, rtol=0)
