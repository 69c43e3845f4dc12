"""Helpers of the tests of `tune` and of automatic tree counts."""

import pytest
from sklearn.datasets import make_friedman1
from support.inspection_cases import CASES

parametrize_cases = pytest.mark.parametrize("case", CASES.values(), ids=CASES)


def have_same_trees(first, second):
    return first.model_.to_bytes() == second.model_.to_bytes()


def make_noisy_regression(row_count, seed=0):
    return make_friedman1(row_count, noise=6, random_state=seed)
