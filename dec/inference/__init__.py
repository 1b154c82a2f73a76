"""Using a trained model."""

from dec.inference.predictor import Predictor

__all__ = ["Predictor"]
