"""Encoders beyond Detectron2's own. All name their features res2 to res5."""

from dec.modeling.backbones.mit import MiT
from dec.modeling.backbones.pretrained import load_pretrained
from dec.modeling.backbones.resnet import resnet_v1c
from dec.modeling.backbones.timm_encoder import TimmBackbone
from dec.modeling.backbones.vit import ViT

__all__ = ["MiT", "TimmBackbone", "ViT", "load_pretrained", "resnet_v1c"]
