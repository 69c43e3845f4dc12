"""Runs scikit-learn's own forest tests against our classes."""

import os
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

MODULES = [
    "sklearn.ensemble.tests.test_forest",
    "sklearn.ensemble.tests.test_iforest",
    "sklearn.tree.tests.test_monotonic_tree",
]


def test_only_the_expected_cases_fail(tmp_path):
    # A separate process, because the plugin replaces classes that other tests compare against.
    path = os.pathsep.join([str(Path(__file__).parent), os.environ.get("PYTHONPATH", "")])
    options = [
        "-q",
        "-p",
        "support.sklearn_plugin",
        "-p",
        "no:cacheprovider",
        "--junitxml=report.xml",
    ]
    process = subprocess.run(
        [sys.executable, "-m", "pytest", *options, "--pyargs", *MODULES],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": path},
        capture_output=True,
        text=True,
        check=False,
    )
    assert process.returncode == 0, process.stdout[-5000:] + process.stderr
    cases = list(ElementTree.parse(tmp_path / "report.xml").iter("testcase"))
    expected_failure_count = sum(case.find("skipped") is not None for case in cases)
    assert len(cases) > 400
    assert 0 < expected_failure_count <= 0.1 * len(cases)
