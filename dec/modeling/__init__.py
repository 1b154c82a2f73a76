"""Networks, fusers and the model file. Importing this registers them with Detectron2."""

from dec.modeling import timm_backbone
from dec.modeling.base import Model, build_model
from dec.modeling.dec_model import DEC
from dec.modeling.fusers import EnsembleModel, TableFuser
from dec.modeling.model_file import load_model, save_model
from dec.modeling.segmenter import Segmenter

__all__ = [
    "DEC",
    "EnsembleModel",
    "Model",
    "Segmenter",
    "TableFuser",
    "build_model",
    "load_model",
    "save_model",
    "timm_backbone",
]
