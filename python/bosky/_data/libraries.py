"""Type checks for other libraries' objects that do not import those libraries."""

import sys


def is_instance(value: object, module_name: str, class_name: str) -> bool:
    """Return whether `value` is an instance of `module_name.class_name`."""
    return isinstance(value, getattr(sys.modules.get(module_name), class_name, ()))


def is_dask_frame(value: object) -> bool:
    """Return whether `value` is a Dask frame or series."""
    return any(is_instance(value, "dask.dataframe", name) for name in ("DataFrame", "Series"))
