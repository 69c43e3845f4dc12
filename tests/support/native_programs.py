"""Builds the Rust and C example programs, and the C API's test program."""

import os
import subprocess
from functools import cache

from support.paths import ROOT

CAPI = ROOT / "rust" / "capi"
BUILD_DIRECTORY = ROOT / os.environ.get("CARGO_TARGET_DIR", "target") / "quick"
LINKER_ARGUMENTS = {
    "static": [BUILD_DIRECTORY / "libbosky_c.a"],
    "shared": [f"-L{BUILD_DIRECTORY}", f"-Wl,-rpath,{BUILD_DIRECTORY}", "-lbosky_c"],
}
COMPILER_FLAGS = ["-std=c99", "-Wall", "-Wextra", "-Wpedantic", "-Werror", f"-I{CAPI}/include"]


def run_cargo(*arguments):
    return subprocess.check_output(["cargo", "--quiet", *arguments], cwd=ROOT, text=True)


@cache
def build_programs():
    """The path of each program, by name."""
    build = ["build", "--profile", "quick", "--package"]
    run_cargo(*build, "bosky", "--no-default-features", "--example", "predict")
    run_cargo(*build, "bosky-c")
    # Parallel test workers must not overwrite a program that another is running.
    output_directory = BUILD_DIRECTORY / "c" / os.environ.get("PYTEST_XDIST_WORKER", "main")
    output_directory.mkdir(parents=True, exist_ok=True)
    paths = {"rust": BUILD_DIRECTORY / "examples" / "predict"}
    for name, source, linkage in [
        ("c-static", "examples/predict.c", "static"),
        ("c-shared", "examples/predict.c", "shared"),
        ("api", "tests/api.c", "shared"),
    ]:
        paths[name] = output_directory / name
        libraries = [*LINKER_ARGUMENTS[linkage], "-lm", "-pthread"]
        command = ["cc", *COMPILER_FLAGS, CAPI / source, *libraries, "-o", paths[name]]
        subprocess.run(command, check=True)
    return paths
