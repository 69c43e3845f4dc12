"""Two-stage sampling of bags across partitions.

The client divides each tree's draws among the partitions, and workers draw the rows within each.
The core supplies the class factors and the sampler.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bosky import _core
from bosky._data.targets import FloatArray, read_weights
from bosky._fit import Dataset
from bosky.dask._partitions import Partition
from bosky.dask._summary import TableSummary, compute_order_checksum, find_class_combinations

_ClassFactors = tuple[FloatArray, FloatArray | None]
"""The factors of each unit's weight and, if they differ, of its draw probability."""


@dataclass(frozen=True, eq=False)
class PartitionSampler:
    """Draws one partition's part of every tree's bag."""

    row_count: int
    draw_counts: NDArray[np.int64]
    """For each tree, the number of draws from this partition."""
    multipliers: FloatArray
    """For each tree, the weight of one draw from this partition."""
    seeds: NDArray[np.uint64]
    class_factors: _ClassFactors | None
    """The factors of each of the partition's class combinations."""
    baseline_draws: float
    """The expected number of draws without class weights."""
    bootstrap: bool
    replace: bool
    has_counts: bool
    """Whether the sample weights are integers that count repeated rows."""
    order_checksum: bytes | None
    """The partition's expected checksum, or None if the order of its rows does not matter."""

    def draw_bags(
        self, partition: Partition, tree_indices: range
    ) -> Iterator[tuple[NDArray[Any], FloatArray]]:
        """Yield each tree's distinct row indices in `partition`, and their weights in the tree."""
        self._check_unchanged(partition)
        weights, factors = read_weights(partition.weights, self.row_count), self.class_factors
        if factors is not None:
            factors = _take_factors(factors, find_class_combinations(partition.y)[1])
        for tree_index in tree_indices:
            if self.draw_counts[tree_index] == 0:
                yield np.empty(0, np.uint32), np.empty(0)
                continue
            row_indices, _, tree_weights = _core.draw_bag(
                self.row_count,
                int(self.draw_counts[tree_index]) if self.bootstrap else None,
                self.replace,
                int(self.seeds[tree_index]),
                weights=weights,
                copies=weights if self.has_counts else None,
                class_factors=factors,
                baseline_draws=self.baseline_draws,
            )
            yield row_indices, tree_weights * self.multipliers[tree_index]

    def draw_samples(
        self, partition: Partition, batches: list[range]
    ) -> list[list[Partition | None]]:
        """Return the drawn rows for each batch and tree; None where a tree draws no row."""
        bags = self.draw_bags(partition, range(batches[0].start, batches[-1].stop))

        def take_sample(row_indices: NDArray[Any], weights: FloatArray) -> Partition | None:
            sample = Partition(partition.X, partition.y).take_rows(row_indices)
            return Partition(sample.X, sample.y, weights) if len(row_indices) else None

        return [[take_sample(*next(bags)) for _ in batch] for batch in batches]

    def _check_unchanged(self, partition: Partition) -> None:
        if len(partition) != self.row_count or (
            self.order_checksum is not None
            and self.order_checksum != compute_order_checksum(partition)
        ):
            raise ValueError(
                "The partitions of X differ each time they are computed, as after a shuffle, so "
                "the bags cannot be regenerated. Call X.persist(), or save X to storage first."
            )


def create_samplers(
    summary: TableSummary,
    class_dataset: Dataset,
    params: dict[str, Any],
    draw_count: int,
    *,
    has_counts: bool,
    check_order: bool,
) -> list[PartitionSampler]:
    """Return a sampler for each partition, for bags of `draw_count` draws.

    `class_dataset` is the concatenation of all partitions' `class_rows`.
    """
    partitions = summary.partition_summaries
    class_totals = np.asarray(class_dataset.sample_weight)
    stops = np.cumsum([len(partition.class_rows or ()) for partition in partitions])
    starts = np.r_[0, stops[:-1]]
    factors = class_dataset.training_set.compute_class_factors(params)
    weight_factors, draw_factors = factors or (np.ones(len(class_totals)), None)
    draw_factors = (weight_factors if draw_factors is None else draw_factors) * (weight_factors > 0)
    # Each partition's total sample weight, weight in a tree, and unnormalised draw probability.
    totals, tree_totals, draw_totals = (
        np.add.reduceat(class_totals * factor, starts)
        for factor in (1, weight_factors, draw_factors)
    )

    # Each tree has its own generator, so that its bag does not depend on `n_estimators`.
    generators = np.random.default_rng(params["random_state"]).spawn(params["n_estimators"])
    draw_counts = np.zeros((len(generators), len(totals)), np.int64)
    multipliers = np.ones(draw_counts.shape)
    if not params["bootstrap"]:
        draw_counts[:] = tree_totals > 0
    elif params["replace"]:
        probabilities = draw_totals / draw_totals.sum()
        draw_counts[:] = [rng.multinomial(draw_count, probabilities) for rng in generators]
        multipliers[:] = _divide_or_zero(tree_totals / tree_totals.sum(), probabilities)
    else:
        row_counts = np.array([partition.active_row_count for partition in partitions], np.float64)
        partition_factors = factors and (
            _divide_or_zero(tree_totals, totals),
            _divide_or_zero(draw_totals, totals),
        )
        for tree_index, rng in enumerate(generators):
            indices, partition_draws, weights = _core.draw_bag(
                len(totals),
                draw_count,
                False,
                rng.bit_generator.random_raw(),
                weights=totals,
                copies=totals if has_counts else row_counts,
                class_factors=partition_factors,
                baseline_draws=draw_count,
            )
            draw_counts[tree_index, indices] = partition_draws
            multipliers[tree_index, indices] = weights / partition_draws
    seeds = np.array([rng.bit_generator.random_raw(len(totals)) for rng in generators])
    return [
        PartitionSampler(
            row_count=partition.row_count,
            draw_counts=draw_counts[:, index],
            multipliers=multipliers[:, index],
            seeds=seeds[:, index],
            class_factors=factors and _take_factors(factors, slice(starts[index], stops[index])),
            baseline_draws=draw_count * totals[index] / totals.sum(),
            bootstrap=params["bootstrap"],
            replace=params["replace"],
            has_counts=has_counts,
            order_checksum=partition.order_checksum if check_order else None,
        )
        for index, partition in enumerate(partitions)
    ]


def _take_factors(factors: _ClassFactors, indices: slice | NDArray[np.intp]) -> _ClassFactors:
    return factors[0][indices], None if factors[1] is None else factors[1][indices]


def _divide_or_zero(numerators: FloatArray, denominators: FloatArray) -> FloatArray:
    """Divide elementwise, with 0 / 0 = 0. A numerator must be 0 wherever its denominator is."""
    return numerators / np.where(denominators > 0, denominators, 1)
