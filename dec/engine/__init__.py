"""The one trainer, and its hooks."""

from dec.engine.adversarial import AdversarialMethod, AuxiliaryNetwork
from dec.engine.batch import Batch, Pass
from dec.engine.methods import Method
from dec.engine.trainer import Trainer
from dec.registries import ADAPTATION_REGISTRY, HOOK_REGISTRY

__all__ = [
    "ADAPTATION_REGISTRY",
    "HOOK_REGISTRY",
    "AdversarialMethod",
    "AuxiliaryNetwork",
    "Batch",
    "Method",
    "Pass",
    "Trainer",
]
