"""Moved."""  # SHIM

from demur.model.scoring.scorer import FoldScorer, folds_of, pick_folds

__all__ = ["FoldScorer", "folds_of", "pick_folds"]
