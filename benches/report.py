"""Tables of results, as text and as Markdown."""

import os
import platform
import re
from dataclasses import dataclass, field
from importlib.metadata import distributions
from pathlib import Path

PACKAGES = {
    "bosky",
    "distributed",
    "fastforest",
    "onnxruntime",
    "quantile-forest",
    "scikit-learn",
    "scikit-learn-intelex",
    "shap",
    "shapiq",
    "snapml",
    "ydf",
}


@dataclass
class Table:
    title: str
    header: list[str]
    rows: list[list[str]] = field(default_factory=list)

    def to_text(self) -> str:
        lines = [self.header, *self.rows]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        padded = (
            "   ".join([line[0].ljust(widths[0]), *map(str.rjust, line[1:], widths[1:])])
            for line in lines
        )
        return "\n".join([self.title, *padded])

    def to_markdown(self) -> str:
        alignment = ["---", *["--:"] * (len(self.header) - 1)]
        lines = (f"| {' | '.join(line)} |" for line in [self.header, alignment, *self.rows])
        return "\n".join([f"{self.title}\n", *lines])


def _format_three_digits(value: float) -> str:
    return f"{value:.{0 if value >= 100 else 1 if value >= 10 else 2}f}"


def format_duration(seconds: float) -> str:
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "µs")
    return f"{_format_three_digits(seconds * scale)} {unit}"


def format_megabytes(byte_count: float) -> str:
    return f"{_format_three_digits(byte_count / 1e6)} MB"


def format_ratio(ratio: float | None) -> str:
    return "-" if ratio is None else f"{_format_three_digits(ratio)}x"


def format_duration_and_ratio(seconds: float, reference_seconds: float) -> str:
    return f"{format_duration(seconds)} {format_ratio(seconds / reference_seconds)}"


def describe_machine(thread_count: int) -> str:
    cpuinfo = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else None
    cpu_name = model[1] if model else platform.machine()
    versions = {
        f"{package.name} {package.version}"
        for package in distributions()
        if package.name in PACKAGES
    }
    return (
        f"{thread_count} threads on {os.cpu_count()} cores of {cpu_name}"
        f"; Python {platform.python_version()}, {', '.join(sorted(versions))}."
    )
