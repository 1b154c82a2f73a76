"""Scoring."""

from dec.evaluation.evaluator import SegmentationEvaluator
from dec.evaluation.scoring import evaluate_model, score_predictions

__all__ = ["SegmentationEvaluator", "evaluate_model", "score_predictions"]
