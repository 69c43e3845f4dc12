"""Runs test code in a new Python interpreter."""

import os
import subprocess
import sys
import textwrap


def run_python(source, **environment):
    """Run `source` with the additional `environment` variables, and return its standard output."""
    result = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(source)],
        env=os.environ | environment,
        capture_output=True,
        text=True,
        timeout=300,
        check=False,
    )
    assert result.returncode == 0, result.stderr
    return result.stdout.strip()
