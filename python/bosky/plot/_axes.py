"""Creation of the axes that the plots draw on."""

from matplotlib.axes import Axes

from bosky._importing import import_lock

__all__ = ["Axes", "get_or_create_axes"]


def get_or_create_axes(ax: Axes | None, width: float = 6.4, height: float = 4.2) -> Axes:
    """Return `ax`, or if it is None the axes of a new figure of `width` by `height` inches."""
    if ax is not None:
        return ax
    # Importing pyplot selects a backend, which a caller who passes `ax` does not need.
    with import_lock:
        from matplotlib import pyplot

    return pyplot.subplots(figsize=(width, height), layout="constrained")[1]
