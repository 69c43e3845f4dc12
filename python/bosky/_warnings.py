"""Warnings whose source location is the user's code."""

import itertools
import sys
import traceback
import warnings


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Issue a warning with `stacklevel` set to the first stack frame outside bosky."""
    frames = (frame for frame, _ in traceback.walk_stack(sys._getframe()))
    bosky_frames = itertools.takewhile(
        lambda frame: frame.f_globals.get("__name__", "").startswith("bosky."), frames
    )
    warnings.warn(message, category, stacklevel=1 + sum(1 for _ in bosky_frames))
