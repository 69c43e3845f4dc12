"""A pytest plugin that points scikit-learn's installed forest tests at bosky's classes.

PYTHONPATH=tests pytest -p support.sklearn_plugin --pyargs sklearn.ensemble.tests.test_forest
"""

from fnmatch import fnmatchcase
from pathlib import Path
from tomllib import loads

import bosky
import pytest
import sklearn.ensemble
import sklearn.tree

EXPECTED_FAILURES = loads(Path(__file__).with_name("sklearn_expected_failures.toml").read_text())


def pytest_configure():
    public_objects = {name: getattr(bosky, name) for name in bosky.__all__}
    for module in (sklearn.ensemble, sklearn.tree):
        for name in public_objects.keys() & set(module.__all__):
            setattr(module, name, public_objects[name])


def pytest_collection_modifyitems(items):
    for item in items:
        for kind, cases in EXPECTED_FAILURES.items():
            for pattern, reason in cases.items():
                if fnmatchcase(item.name, pattern) or item.originalname == pattern:
                    item.add_marker(pytest.mark.xfail(reason=f"{kind}: {reason}", strict=True))
