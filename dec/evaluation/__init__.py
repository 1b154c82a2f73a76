"""Scoring."""

from dec.evaluation.evaluator import SegmentationEvaluator
from dec.evaluation.predictions import score_predictions
from dec.evaluation.scoring import evaluate_model

__all__ = ["SegmentationEvaluator", "evaluate_model", "score_predictions"]
