"""Discover, Hallucinate, and Adapt (Park et al., 2020). Importing this registers its parts."""

from . import config
from .adapt import DHA, AdaptSeg
from .discover import Discover, latent_datasets
from .generator import Generator
from .hallucinate import Hallucination
from .recipe import DHARecipe
from .vgg import VGG16

__all__ = [
    "DHA",
    "VGG16",
    "AdaptSeg",
    "DHARecipe",
    "Discover",
    "Generator",
    "Hallucination",
    "config",
    "latent_datasets",
]
