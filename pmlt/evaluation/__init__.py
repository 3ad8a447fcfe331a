"""Error rates of a model on a set of faces (docs/evaluation.md)."""

from pmlt.evaluation.figures import Settings
from pmlt.evaluation.metrics import Costs
from pmlt.evaluation.run import Evaluation, evaluate
from pmlt.evaluation.scores import ScoreTable
from pmlt.evaluation.summary import as_json

__all__ = ["Costs", "Evaluation", "ScoreTable", "Settings", "as_json", "evaluate"]
