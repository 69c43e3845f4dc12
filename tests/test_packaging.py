"""Each way to install bosky gives a package that runs the README's example, outside the checkout."""

import os
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
README_EXAMPLE = re.search(
    r"```python\n(.*?)```", (ROOT / "README.md").read_text("utf-8"), re.DOTALL
)[1]

# These tests check only that no file is missing, so the builds are unoptimized. They share one
# target directory, separate from the checkout's, so that dependencies compile once.
ENVIRONMENT = {
    name: value
    for name, value in os.environ.items()
    if name not in ("PYTHONPATH", "VIRTUAL_ENV", "PYO3_PYTHON")
} | {
    "CARGO_TARGET_DIR": str(ROOT / "target" / "packaging"),
    "CARGO_PROFILE_DEV_OPT_LEVEL": "0",
    "CARGO_PROFILE_DEV_DEBUG": "false",
    "MATURIN_PEP517_ARGS": "--profile dev",
}


def run_command(*command, cwd=ROOT, env=ENVIRONMENT):
    return subprocess.check_output(command, cwd=cwd, env=env, text=True)


def clean_workspace_crates():
    """Cargo compares modification times, and would reuse the build of another source copy."""
    run_command("cargo", "clean", "--quiet", "--package", "bosky", "--package", "bosky-python")


def install_in_new_environment(directory, *requirements):
    """Returns the interpreter of the new environment."""
    run_command(
        sys.executable, "-m", "uv", "venv", "--quiet", "--python", sys.executable, directory / "env"
    )
    python = directory / "env" / "bin" / "python"
    run_command(
        sys.executable, "-m", "uv", "pip", "install", "-p", python, *requirements, cwd=directory
    )
    return python


def assert_runs_readme_example(python, directory, env=ENVIRONMENT):
    output = run_command(python, "-c", README_EXAMPLE, cwd=directory, env=env)
    assert float(re.search(r"accuracy: ([\d.]+)", output)[1]) > 0.95
    assert output.endswith("[0 0 0]\n")


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    directory = tmp_path_factory.mktemp("wheel")
    clean_workspace_crates()
    run_command(
        sys.executable, "-m", "maturin", "build", "--locked", "--profile", "dev", "--out", directory
    )
    (path,) = directory.glob("*.whl")
    return path


def test_readme_example_runs_in_the_checkout(tmp_path):
    assert_runs_readme_example(sys.executable, tmp_path, os.environ)


def test_demo_runs(tmp_path):
    demo = [sys.executable, ROOT / "examples" / "demo.py"]
    output = subprocess.check_output(demo, text=True, cwd=tmp_path)
    assert "malignant" in (tmp_path / "demo-report.html").read_text("utf-8")
    accuracy, out_of_bag = re.search(r"bosky +([\d.]+) +([\d.]+)", output).groups()
    assert float(accuracy) == pytest.approx(0.953, abs=0.025)
    assert float(out_of_bag) == pytest.approx(0.970, abs=0.025)
    assert "worst" in output.partition("Top features")[2]


@pytest.mark.slow
def test_wheel_is_abi3_and_typed(wheel):
    assert "-cp311-abi3-" in wheel.name
    names = {Path(name).name for name in zipfile.ZipFile(wheel).namelist()}
    assert {
        "py.typed",
        "page.html",
        "style.css",
        "_core.pyi",
        "LICENSE-MIT",
        "LICENSE-APACHE",
    } <= names


@pytest.mark.slow
def test_wheel_installs(wheel, tmp_path):
    assert_runs_readme_example(install_in_new_environment(tmp_path, f"{wheel}[all]"), tmp_path)


@pytest.mark.slow
def test_wheel_serves_with_numpy_alone(wheel, tmp_path):
    subprocess.run([sys.executable, "-c", README_EXAMPLE], cwd=tmp_path, check=True)
    python = install_in_new_environment(tmp_path, "--no-deps", wheel, "numpy")
    script = "import bosky; print(bosky.load('wine.bosky').predict([[13.0] * 13]).shape)"
    assert run_command(python, "-c", script, cwd=tmp_path) == "(1,)\n"


@pytest.mark.slow
def test_sdist_installs(tmp_path):
    run_command(sys.executable, "-m", "maturin", "sdist", "--out", tmp_path)
    (sdist,) = tmp_path.glob("*.tar.gz")
    clean_workspace_crates()
    assert_runs_readme_example(install_in_new_environment(tmp_path, sdist), tmp_path)


@pytest.mark.slow
@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="not a git checkout")
def test_git_url_installs(tmp_path):
    clean_workspace_crates()
    url = f"bosky @ git+{ROOT.as_uri()}@{run_command('git', 'rev-parse', 'HEAD').strip()}"
    assert_runs_readme_example(install_in_new_environment(tmp_path, "--reinstall", url), tmp_path)


@pytest.mark.slow
def test_crate_packages():
    run_command("cargo", "package", "--quiet", "--package", "bosky", "--allow-dirty")
    files = run_command("cargo", "package", "--list", "--package", "bosky", "--allow-dirty").split()
    assert {"LICENSE-MIT", "LICENSE-APACHE", "README.md"} <= set(files)
