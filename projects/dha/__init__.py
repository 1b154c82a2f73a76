"""Discover, Hallucinate, and Adapt (Park et al., 2020). Importing this registers its parts."""

from .adapt import DHA, AdaptSeg
from .config import LIMITS, add_config
from .discover import Discover, latent_datasets
from .generator import Generator
from .hallucinate import Hallucination
from .recipe import DHARecipe
from .vgg import VGG16

__all__ = [
    "DHA",
    "LIMITS",
    "VGG16",
    "AdaptSeg",
    "DHARecipe",
    "Discover",
    "Generator",
    "Hallucination",
    "add_config",
    "latent_datasets",
]
