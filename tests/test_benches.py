"""The benchmark harness: ratio computation, process isolation and the command."""

import os
import subprocess
import sys
import time

import pytest
from support.paths import ROOT

from benches.comparison import Comparison
from benches.measure import MeasurementError, Result, run_in_subprocess

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the harness forks")


def test_table_has_ratios_to_each_peer_and_the_fastest_completed_peer():
    comparison = Comparison(
        ["bosky", "bosky-scalar", "sklearn", "onedal"],
        {
            "a": {
                "bosky": Result(1.0, score=0.9),
                "bosky-scalar": Result(2.0),
                "sklearn": Result(16.0, score=0.8),
                "onedal": Result(9.0),
            },
            "b": {
                "bosky": Result(2.0),
                "bosky-scalar": Result(4.0),
                "sklearn": Result(8.0),
                "onedal": Result(note="failed"),
            },
        },
    )
    assert comparison.build_table("fit").rows == [
        ["a", "1.00 s [0.900]", "16.0 s 16.0x [0.800]", "9.00 s 9.00x", "9.00x"],
        ["b", "2.00 s", "8.00 s 4.00x", "failed", "4.00x"],
        ["geometric mean", "bosky", "8.00x", "9.00x", "6.00x"],
        ["worst", "bosky", "4.00x", "9.00x", "4.00x"],
        ["geometric mean", "bosky-scalar", "4.00x", "4.50x", "3.00x"],
        ["worst", "bosky-scalar", "2.00x", "4.50x", "2.00x"],
    ]


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_subprocess_crash_or_timeout_raises_measurement_error():
    with pytest.raises(MeasurementError, match="failed"):
        run_in_subprocess(lambda: os._exit(1), timeout=60)
    with pytest.raises(MeasurementError, match="over 50"):
        run_in_subprocess(lambda: time.sleep(60), timeout=0.05)


@pytest.mark.slow
def test_command_writes_a_table_and_a_chart(tmp_path):
    options = ["shapes", "-c", "rows-150", "-p", "sklearn", "--seconds", "0", "--out", tmp_path]
    subprocess.run([sys.executable, "-m", "benches", *options], cwd=ROOT, check=True)
    rows = [
        line for line in (tmp_path / "shapes.md").read_text().splitlines() if "rows-150" in line
    ]
    assert len(rows) == 2
    assert all("x [0." in row for row in rows)
    assert (tmp_path / "shapes.png").read_bytes().startswith(b"\x89PNG")
