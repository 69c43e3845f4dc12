"""Scores with baselines, and data warnings, shared by the report and the command."""

from bosky._evaluation.data_warnings import DataWarning, find_data_warnings
from bosky._evaluation.result import Evaluation, Metric
from bosky._evaluation.scoring import evaluate, evaluate_oob, evaluate_stored_oob

__all__ = [
    "DataWarning",
    "Evaluation",
    "Metric",
    "evaluate",
    "evaluate_oob",
    "evaluate_stored_oob",
    "find_data_warnings",
]
