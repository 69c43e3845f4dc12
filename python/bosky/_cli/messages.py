"""Errors, notes, and the formatting of user text within them."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, TextIO

import click

_MAX_QUOTED_LENGTH = 60
_MAX_LISTED_NAMES = 8


class UsageError(click.ClickException):
    """An error in the input or the options. It is printed as one line."""

    def format_message(self) -> str:
        return escape_control_characters(self.message)


class Notes(list[str]):
    """Notes that are printed to stderr once, and collected for JSON and for the report."""

    def add(self, text: str) -> None:
        if text not in self:
            self.append(text)
            click.echo(f"Note: {escape_control_characters(text)}", err=True)


@contextmanager
def name_write_errors(path: str) -> Iterator[None]:
    """Report a failed write under the name of the output, not that of a temporary file."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {error.strerror or error}") from None


class PipeTolerantStream:
    """A text stream that discards its output once the pipe is closed, so that work continues."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        try:
            self._stream.write(text)
            self._stream.flush()
        except BrokenPipeError:
            with open(os.devnull, "wb") as sink:
                os.dup2(sink.fileno(), self._stream.fileno())
        return len(text)


def escape_control_characters(text: str) -> str:
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def quote(text: str) -> str:
    return repr(text if len(text) <= _MAX_QUOTED_LENGTH else text[:_MAX_QUOTED_LENGTH] + "...")


def format_names(names: Iterable[str]) -> str:
    all_names = list(names)
    omitted_count = len(all_names) - _MAX_LISTED_NAMES
    suffix = f" and {omitted_count} more" if omitted_count > 0 else ""
    return ", ".join(map(quote, all_names[:_MAX_LISTED_NAMES])) + suffix


def format_remedies(options: list[str]) -> str:
    return f"Correct the file{', or pass ' if options else ''}{' or '.join(options)}."


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
