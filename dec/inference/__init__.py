"""Using a trained model."""

from dec.inference.prediction import Prediction
from dec.inference.predictor import Predictor

__all__ = ["Prediction", "Predictor"]
