"""Atomic file writes, with the same guarantees as `Model.save`."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bosky._core import AtomicFile


@contextmanager
def replace_atomically(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a temporary path to write to, which replaces `path` only if the block succeeds."""
    file = AtomicFile(path)
    try:
        yield file.temporary_path
        file.commit()
    finally:
        file.discard()
