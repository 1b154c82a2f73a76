"""The one trainer, and its hooks."""

from dec.engine.batch import Batch, Pass
from dec.engine.methods import ADAPTATION_REGISTRY
from dec.engine.trainer import Trainer

__all__ = ["ADAPTATION_REGISTRY", "Batch", "Pass", "Trainer"]
