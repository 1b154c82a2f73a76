"""Co-training (Gómez, Villalonga and López, 2023). Importing this registers its parts."""

from . import config
from .collage import CoTraining
from .labelling import CoLabels, FinalLabels, SelfLabels
from .recipe import CoTrainingRecipe

__all__ = [
    "CoLabels",
    "CoTraining",
    "CoTrainingRecipe",
    "FinalLabels",
    "SelfLabels",
    "config",
]
