"""The command-line options."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatch
from pathlib import Path

from benches.cases import Case


@dataclass(frozen=True)
class Options:
    case_patterns: Sequence[str] = ("*",)
    peers: Sequence[str] | None = None
    thread_count: int = 2
    data_directory: Path = Path("../shared/data")
    tree_count: int | None = None
    min_duration: float = 0.5
    timeout: float = 1800.0
    output_directory: Path | None = None

    def is_selected(self, case_name: str) -> bool:
        return any(fnmatch(case_name, pattern) for pattern in self.case_patterns)

    def select_cases(self, cases: Iterable[Case]) -> list[Case]:
        """Return the cases that match `--cases`, with the tree count of `--trees` if it is set."""
        selected = (case for case in cases if self.is_selected(case.name))
        return [replace(case, tree_count=self.tree_count or case.tree_count) for case in selected]

    def select_libraries(self, default_peers: Iterable[str]) -> list[str]:
        """Return "bosky", followed by the libraries of `--peers` or else `default_peers`."""
        peers = default_peers if self.peers is None else self.peers
        return list(dict.fromkeys(["bosky", *peers]))
