"""Error rates of a model on a set of faces."""

from pmlt.evaluation.scores import ScoreTable

__all__ = ["ScoreTable"]
