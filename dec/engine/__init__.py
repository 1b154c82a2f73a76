"""The one trainer, and its hooks."""

from dec.engine.batch import Batch, Pass
from dec.engine.companion import Companion
from dec.engine.methods import ADAPTATION_REGISTRY, Method
from dec.engine.trainer import Trainer

__all__ = ["ADAPTATION_REGISTRY", "Batch", "Companion", "Method", "Pass", "Trainer"]
