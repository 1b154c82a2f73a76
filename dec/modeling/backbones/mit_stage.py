"""A stage of timm's PVTv2, computed with fewer operators.

MiT-B5 has 52 small blocks, so on a GPU the host sets the pace. Here the tokens stay one matrix, a
row for each place in each image, which linear layers read as it is and convolutions as a view.
"""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.utils.checkpoint import checkpoint

Grid = tuple[int, int, int]  # N, h and w
_FEW_KEYS = 256  # those of a 512 x 512 crop


def run_stage(stage: Any, embedded: Tensor, checkpoints: bool = False) -> Tensor:
    """N x C x h x w maps, channels last, of N x h x w x C embedded patches."""
    count, height, width, _ = embedded.shape
    tokens, grid = embedded.flatten(0, 2), (count, height, width)
    factors = _drop_path_factors(stage, tokens, grid)
    for block, of_attention, of_mlp in zip(stage.blocks, factors[::2], factors[1::2], strict=True):
        arguments = block, tokens, grid, of_attention, of_mlp
        if checkpoints and torch.is_grad_enabled():
            tokens = checkpoint(_block, *arguments, use_reentrant=False)
        else:
            tokens = _block(*arguments)
    return _as_maps(stage.norm(tokens), grid)


def _drop_path_factors(stage: Any, tokens: Tensor, grid: Grid) -> list[Tensor | None]:
    """For each residual branch, a column with each token's factor. One draw serves the stage."""
    paths = [path for block in stage.blocks for path in (block.drop_path1, block.drop_path2)]
    keep = [1 - getattr(path, "drop_prob", 0) for path in paths]
    if not stage.training or min(keep) == 1:
        return [None] * len(paths)
    # The rates rise linearly. Made on the device, they need no copy, which would wait for it.
    chances = torch.linspace(keep[0], keep[-1], len(stage.blocks), device=tokens.device)[:, None]
    kept = torch.rand(len(stage.blocks), 2 * grid[0], device=tokens.device) < chances
    factors = (kept / chances.clamp(min=1e-6)).to(tokens.dtype).view(len(paths), -1, 1, 1)
    return list(factors.expand(-1, -1, grid[1] * grid[2], 1).flatten(1, 2))


def _block(
    block: Any, tokens: Tensor, grid: Grid, of_attention: Tensor | None, of_mlp: Tensor | None
) -> Tensor:
    tokens = _added(tokens, _attention(block.attn, block.norm1(tokens), grid), of_attention)
    hidden = block.mlp.dwconv(_as_maps(block.mlp.fc1(block.norm2(tokens)), grid))
    return _added(tokens, block.mlp.fc2(F.gelu(_as_tokens(hidden))), of_mlp)


def _attention(layer: Any, tokens: Tensor, grid: Grid) -> Tensor:
    heads = layer.num_heads, layer.head_dim
    queries = layer.q(tokens).view(grid[0], -1, *heads).transpose(1, 2)
    if layer.sr is not None:  # the keys and values come from a coarser grid
        tokens = layer.norm(_as_tokens(layer.sr(_as_maps(tokens, grid))))
    keys, values = (
        layer.kv(tokens).view(grid[0], -1, 2 * heads[0], heads[1]).transpose(1, 2).chunk(2, 1)
    )
    attended = _attended(queries, keys, values)
    return layer.proj(attended.transpose(1, 2).reshape(-1, layer.dim))


def _attended(queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
    # For a crop's many queries and few keys, a CPU's fused kernel takes twice as long.
    is_eager_cpu = queries.is_cpu and not (torch.compiler.is_compiling() or torch.jit.is_tracing())
    if is_eager_cpu and keys.shape[2] <= _FEW_KEYS < queries.shape[2]:
        return (queries @ (keys * keys.shape[3] ** -0.5).mT).softmax(-1) @ values
    return F.scaled_dot_product_attention(queries, keys, values)


def _added(tokens: Tensor, branch: Tensor, factors: Tensor | None) -> Tensor:
    return tokens + (branch if factors is None else branch * factors)


def _as_maps(tokens: Tensor, grid: Grid) -> Tensor:
    return tokens.view(*grid, -1).permute(0, 3, 1, 2)


def _as_tokens(maps: Tensor) -> Tensor:
    return maps.permute(0, 2, 3, 1).flatten(0, 2)
