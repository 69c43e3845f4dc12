"""The extension's type stubs say what the extension does."""

import os
import subprocess
import sys
from pathlib import Path

import bosky
import pytest


def test_the_stubs_match_the_extension(tmp_path):
    pytest.importorskip("mypy")
    stubs = Path(bosky.__file__).with_name("_core.pyi").read_text()
    # Alone in a package, the stubs are checked in seconds; mypy checks the rest elsewhere.
    package = tmp_path / "stubs" / "bosky"
    package.mkdir(parents=True)
    (package / "__init__.pyi").touch()
    (package / "_core.pyi").write_text(stubs)
    (tmp_path / "mypy.ini").write_text("[mypy]\nignore_missing_imports = True\n")
    (tmp_path / "allowed").write_text("bosky._core.__all__  # PyO3 makes it.\n")
    options = ["--mypy-config-file=mypy.ini", "--allowlist=allowed"]
    result = subprocess.run(
        [sys.executable, "-m", "mypy.stubtest", *options, "bosky._core"],
        env=os.environ | {"MYPYPATH": str(package.parent)},
        cwd=tmp_path,
        capture_output=True,
        text=True,
        check=False,
    )
    assert result.returncode == 0, result.stdout + result.stderr
