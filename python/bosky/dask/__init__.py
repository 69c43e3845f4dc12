"""Fitting on a Dask cluster, and predicting for Dask frames and arrays."""

try:
    import distributed as _  # noqa: F401
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        "bosky.dask needs dask and distributed, which bosky's `dask` extra installs.",
        name=error.name,
    ) from error

from bosky.dask._fit import fit
from bosky.dask._predict import predict, predict_proba

__all__ = ["fit", "predict", "predict_proba"]
