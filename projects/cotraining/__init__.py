"""Co-training (Gómez, Villalonga and López, 2023). Importing this registers its parts."""

from .collage import CoTraining
from .config import LIMITS, add_config
from .labelling import CoLabels, FinalLabels, SelfLabels
from .recipe import CoTrainingRecipe

__all__ = [
    "LIMITS",
    "CoLabels",
    "CoTraining",
    "CoTrainingRecipe",
    "FinalLabels",
    "SelfLabels",
    "add_config",
]
