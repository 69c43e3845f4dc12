"""Random-forest proximities: nearest neighbours, outlier scores, prototypes and embeddings.

The proximity of two rows is the fraction of trees in which they reach the same leaf. The matrix of
all pairs is built only on request.
"""

from bosky.proximity._functions import embed, outlier_scores, prototypes, proximities

__all__ = ["embed", "outlier_scores", "prototypes", "proximities"]
