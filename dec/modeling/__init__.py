"""Networks, fusers and the model file. Importing this registers them with Detectron2."""

from dec.modeling import backbones, heads
from dec.modeling.base import Model, build_model
from dec.modeling.dec_model import DEC
from dec.modeling.fusers import EnsembleModel, TableFuser
from dec.modeling.hrda import HRDA
from dec.modeling.model_file import load_model, load_segmenter, save_model
from dec.modeling.segmenter import Segmenter
from dec.modeling.shared_dec import SharedDEC

__all__ = [
    "DEC",
    "HRDA",
    "EnsembleModel",
    "Model",
    "Segmenter",
    "SharedDEC",
    "TableFuser",
    "backbones",
    "build_model",
    "heads",
    "load_model",
    "load_segmenter",
    "save_model",
]
