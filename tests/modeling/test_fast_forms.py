"""Layers that are computed in another form than their definition's."""

import pytest
import torch
import torch.nn.functional as F
from detectron2.layers import Conv2d
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn

from dec.modeling.backbones.mit import MiT
from dec.modeling.backbones.mit_stage import _drop_path_factors, run_stage
from dec.modeling.cpu_convolutions import DilatedDepthwise, Winograd


def assert_same_with_gradients(found, expected, inputs):
    torch.testing.assert_close(found, expected)
    direction = torch.randn_like(expected)
    torch.testing.assert_close(
        *(torch.autograd.grad(x, inputs, direction) for x in (found, expected))
    )


@settings(max_examples=25)
@given(st.integers(1, 12), st.integers(1, 12), st.integers(0, 7))
def test_the_cpus_convolutions_equal_the_plain_ones(height, width, dilation):
    torch.manual_seed(0)
    options = {"padding": dilation or 1, "bias": False, "norm": nn.Identity(), "activation": F.relu}
    if dilation:
        conv = DilatedDepthwise(3, 3, 3, dilation=dilation, groups=3, **options).double()
    else:
        conv, height, width = Winograd(3, 2, 3, **options).double(), 2 * height, 2 * width
    maps = torch.randn(2, 3, height, width, dtype=torch.float64, requires_grad=True)
    assert_same_with_gradients(conv(maps), Conv2d.forward(conv, maps), [maps, conv.weight])


@pytest.mark.parametrize(("number", "grid"), [(0, (17, 24)), (1, (5, 6)), (3, (2, 3))])
def test_a_stage_of_mit_equals_timms(number, grid):
    torch.manual_seed(0)
    stage = MiT([8, 8, 10, 16], [2] * 4, drop_path=0).stages[number].double()
    stage.downsample = None
    tokens = torch.randn(2, *grid, stage.norm.weight.numel(), dtype=torch.float64)
    inputs = [tokens.requires_grad_(), *stage.parameters()]
    assert_same_with_gradients(run_stage(stage, tokens), stage(tokens), inputs)


def test_mit_drops_whole_images_paths_at_rising_rates():
    torch.manual_seed(0)
    stage = MiT([8, 8, 10, 16], [1, 1, 3, 1], drop_path=0.5).stages[2]
    factors = torch.stack(_drop_path_factors(stage, torch.zeros(1), (4000, 1, 2))).view(6, -1, 2)
    assert torch.equal(factors[..., 0], factors[..., 1])
    assert not torch.equal(factors[0], factors[1])
    rates = torch.tensor([0.2, 0.2, 0.3, 0.3, 0.4, 0.4])  # blocks 2 to 4 of 0 to 5
    torch.testing.assert_close((factors == 0).float().mean((1, 2)), rates, rtol=0, atol=0.03)
    torch.testing.assert_close(factors.amax((1, 2)), 1 / (1 - rates))
    assert _drop_path_factors(stage.eval(), torch.zeros(1), (1, 1, 1)) == [None] * 6
