"""The one trainer, and its hooks."""

from dec.engine.adversarial import AdversarialMethod, AuxiliaryNetwork
from dec.engine.batch import Batch, Pass
from dec.engine.methods import ADAPTATION_REGISTRY, Method
from dec.engine.trainer import Trainer

__all__ = [
    "ADAPTATION_REGISTRY",
    "AdversarialMethod",
    "AuxiliaryNetwork",
    "Batch",
    "Method",
    "Pass",
    "Trainer",
]
