"""timm's plain vision transformers, DINOv2 among them, as a Detectron2 backbone."""

import copy
import re
from typing import Any

import torch
from detectron2.config import CfgNode
from detectron2.layers import ShapeSpec
from detectron2.modeling import BACKBONE_REGISTRY, Backbone
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from dec.errors import DecError
from dec.modeling.backbones.timm_encoder import FEATURES, check_timm_name, whole_model_weights
from dec.modeling.base import bilinear
from dec.modeling.weights import Weights, rename

# From the names in facebook/dinov2-* to those of DINOv2's own release, which timm reads.
_FROM_HUGGING_FACE = [
    (r"^embeddings\.patch_embeddings\.projection", "patch_embed.proj"),
    (r"^embeddings\.position_embeddings", "pos_embed"),
    (r"^embeddings\.", ""),
    (r"^encoder\.layer", "blocks"),
    (r"attention\.attention", "attn"),
    (r"attention\.output\.dense", "attn.proj"),
    (r"layer_scale(\d)\.lambda1", r"ls\1.gamma"),
    (r"^layernorm", "norm"),
]


class ViT(Backbone):
    """res2 to res5 are the normed patch tokens after each quarter of the blocks."""

    vit: Any

    def __init__(self, name: str, frozen_blocks: int = 0, mask_token: bool = False) -> None:
        """With `mask_token`, training replaces each patch that is all zero by a learned token."""
        super().__init__()
        import timm  # slow to import, and most models do without

        check_timm_name(name)
        if not timm.models.is_model_in_modules(name, ["vision_transformer", "eva", "deit"]):
            raise DecError(f"MODEL.TIMM.NAME: '{name}' is no plain ViT. Use build_timm_backbone.")
        self.name = name
        self.vit = timm.create_model(name, dynamic_img_size=True)
        if isinstance(self.vit.norm, nn.Identity):  # EVA-02 has its last norm after the pooling
            self.vit.norm = nn.LayerNorm(self.vit.embed_dim, elementwise_affine=False)
        for pooling in ("head", "head_dist", "fc_norm", "attn_pool"):
            setattr(self.vit, pooling, None)
        self.depth, width = len(self.vit.blocks), self.vit.embed_dim
        self.patch: int = self.vit.patch_embed.patch_size[0]
        self.mask_token = nn.Parameter(torch.zeros(width)) if mask_token else None
        self.copies: Any = nn.ModuleList()  # of the last blocks: see `fork`
        self._fork_at = self.depth
        self._taps = {self.depth * (i + 1) // 4 - 1: name for i, name in enumerate(FEATURES)}
        self._out_features = list(FEATURES)
        self._out_feature_channels = dict.fromkeys(FEATURES, width)
        self._out_feature_strides = dict.fromkeys(FEATURES, self.patch)
        self._check_count(frozen_blocks, "MODEL.BACKBONE.FREEZE_AT")
        for key, parameter in self.named_parameters() if frozen_blocks else []:
            parameter.requires_grad_(self.layers_above(key) < self.depth - frozen_blocks)

    def fork(self, branches: int, blocks: int) -> None:
        """Give each of `branches` its own last `blocks`. Branch i > 0 names features "res5/i"."""
        self._check_count(blocks, "MODEL.BRANCH_BLOCKS")
        self._fork_at = self.depth - blocks
        last = list(self.vit.blocks)[self._fork_at :]
        for _ in range(branches - 1):  # under the originals' numbers
            numbered = {str(i): copy.deepcopy(x) for i, x in enumerate(last, self._fork_at)}
            self.copies.append(nn.ModuleDict(numbered))

    def set_grad_checkpointing(self, enable: bool = True) -> None:
        self.vit.set_grad_checkpointing(enable)

    def layers_above(self, parameter: str) -> int:
        """How many blocks follow a parameter, by its name. It decides SOLVER.LAYER_DECAY."""
        if block := re.match(r"(?:vit\.blocks|copies\.\d+)\.(\d+)\.", parameter):
            return self.depth - 1 - int(block[1])
        return 0 if parameter.startswith("vit.norm.") else self.depth

    def forward(self, images: Tensor) -> dict[str, Tensor]:
        """N x C x h x w maps of N x 3 x H x W normalised images."""
        grid = [-(-side // self.patch) for side in images.shape[-2:]]
        images = bilinear(images, [side * self.patch for side in grid])
        patches = self.vit.patch_embed(images)  # N x h x w x C
        if self.training and self.mask_token is not None:
            cells = images.unflatten(2, (grid[0], -1)).unflatten(4, (grid[1], -1))
            shown = cells.ne(0).any(dim=(1, 3, 5))
            patches = torch.where(shown[..., None], patches, self.mask_token)
        embedded = self.vit._pos_embed(patches)  # EVA's family adds its rotary embedding
        tokens, *rotary = embedded if isinstance(embedded, tuple) else (embedded,)
        features = {}

        def run(tokens: Tensor, blocks: Any, first: int, suffix: str = "") -> Tensor:
            for index, block in enumerate(blocks, first):
                if self.vit.grad_checkpointing and torch.is_grad_enabled():
                    tokens = checkpoint(block, tokens, *rotary, use_reentrant=False)
                else:
                    tokens = block(tokens, *rotary)
                if index in self._taps:
                    maps = self.vit.norm(tokens)[:, self.vit.num_prefix_tokens :].unflatten(1, grid)
                    features[self._taps[index] + suffix] = maps.permute(0, 3, 1, 2)
            return tokens

        blocks = list(self.vit.blocks)
        shared = run(self.vit.norm_pre(tokens), blocks[: self._fork_at], 0)
        run(shared, blocks[self._fork_at :], self._fork_at)
        for branch, own in enumerate(self.copies, start=1):
            run(shared, own.values(), self._fork_at, f"/{branch}")
        return features

    def adapt_weights(self, weights: Weights) -> Weights:
        """From timm's weights, DINOv2's own or facebook/dinov2-*. timm's have no mask token."""
        weights = rename(weights, _FROM_HUGGING_FACE)
        for query in [name for name in weights if ".attn.query." in name]:
            parts = [weights.pop(query.replace("query", x)) for x in ("query", "key", "value")]
            weights[query.replace("query", "qkv")] = torch.cat(parts)
        theirs = {f"vit.{key}": x for key, x in whole_model_weights(self.name, weights).items()}
        theirs["mask_token"] = weights.get("mask_token", torch.zeros(self.vit.embed_dim)).flatten()
        originals = {key: re.sub(r"^copies\.\d+", "vit.blocks", key) for key in self.state_dict()}
        return {key: theirs[original] for key, original in originals.items()}

    def _check_count(self, blocks: int, key: str) -> None:
        if blocks > self.depth:
            raise DecError(f"{key} is {blocks}, but {self.name} has {self.depth} blocks.")


@BACKBONE_REGISTRY.register()
def build_vit_backbone(cfg: CfgNode, input_shape: ShapeSpec) -> ViT:
    if input_shape.channels != 3:
        raise DecError("build_vit_backbone reads images, so it cannot be a fuser's encoder.")
    vit = ViT(cfg.MODEL.TIMM.NAME, cfg.MODEL.BACKBONE.FREEZE_AT, cfg.MODEL.TIMM.MASK_TOKEN)
    if vit.mask_token is not None and "MIC" in cfg.ADAPTATION.METHODS:
        hole = cfg.ADAPTATION.MIC.PATCH
        if hole % vit.patch or any(side % hole for side in cfg.INPUT.CROP.SIZE):
            raise DecError(
                f"MODEL.TIMM.MASK_TOKEN needs whole patches: make ADAPTATION.MIC.PATCH a multiple "
                f"of {vit.patch}, and INPUT.CROP.SIZE a multiple of that."
            )
    return vit
