"""The sections that plot results of `bosky.inspection` and `bosky.proximity`."""

from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
from matplotlib.ticker import MaxNLocator

from bosky import inspection, plot, proximity
from bosky._report.charts import Chart, create_axes, render_chart, set_percent_ticks
from bosky._report.context import ReportContext
from bosky._report.disclosure import ColumnValues
from bosky._report.formatting import format_value

_MAX_IMPORTANCE_BARS = 15
_MAX_DEPENDENCE_PLOTS = 6
_DEPENDENCE_RESOLUTION = 30
_MAX_DEPENDENCE_LEVELS = 12
_MAX_EMBEDDING_ROWS = 5_000
# The error has converged if the second half of the trees reduced it by at most this fraction.
_CONVERGENCE_TOLERANCE = 0.03


def build_importance_section(context: ReportContext) -> dict[str, Any]:
    groups = [[context.column_names[column] for column in group] for group in context.column_groups]
    names = [first + f" + {len(rest):,} correlated" * bool(rest) for first, *rest in groups]
    importances = replace(context.importances, names=names)
    entries = importances.order[:_MAX_IMPORTANCE_BARS]
    ax = create_axes(8, 1 + 0.3 * len(entries))
    plot.importances(importances, ax, top=_MAX_IMPORTANCE_BARS)
    set_percent_ticks(ax.xaxis)
    metric_name = "accuracy" if context.is_classifier else "R²"
    ax.set_xlabel(
        f"decrease in the {metric_name} of {'a tree' if context.has_bags else 'the forest'}"
    )
    return {
        "chart": render_chart(ax, "The most important columns, with error bars"),
        "top_columns": [
            groups[entry][0] for entry in entries[:3] if _is_significant(importances, entry)
        ],
        "groups": [groups[entry] for entry in entries if len(groups[entry]) > 1],
        "omitted_count": len(importances.names) - len(entries),
    }


def _is_significant(importances: inspection.Importances, entry: int) -> bool:
    errors = importances.standard_errors
    return errors is not None and bool(importances.values[entry] > 2 * errors[entry])


def build_dependence_section(context: ReportContext) -> list[Chart]:
    table, weights = context.training_data.table, context.training_data.sample_weight
    plottable_columns = (
        (column, values)
        for column in context.ranked_columns
        if not context.read_column(column).is_id
        and _is_plottable(values := ColumnValues(table, column, None))
        and np.any(~np.isnan(table.read_column(column)), where=weights is None or weights > 0)
    )
    results = [
        _compute_dependence(context, column, column_values)
        for column, column_values in islice(plottable_columns, _MAX_DEPENDENCE_PLOTS)
    ]
    axes = [plot.partial_dependence(result, create_axes(4.8, 3)) for result in results]
    # All plots share one y range, so that the effect sizes are comparable.
    limits = [limit for ax in axes for limit in ax.get_ylim()]
    for ax in axes:
        ax.set_ylim(min(limits), max(limits))
        if isinstance(locator := ax.xaxis.get_major_locator(), MaxNLocator):
            locator.set_params(nbins=6)
        if context.is_classifier:
            set_percent_ticks(ax.yaxis)
    return [
        render_chart(ax, f"The partial dependence of the prediction on {result.columns[0]}")
        for ax, result in zip(axes, results, strict=True)
    ]


def _is_plottable(values: ColumnValues) -> bool:
    return values.kind != "category" or len(values.get_frequent_levels(1)) > 0


def _compute_dependence(
    context: ReportContext, column: int, values: ColumnValues
) -> inspection.PartialDependence:
    levels = values.distinct[np.sort(values.get_frequent_levels(_MAX_DEPENDENCE_LEVELS))]
    column_spec = context.model._core.schema.encoded_columns.get(column, {})
    result = inspection.partial_dependence(
        context.model,
        context.training_input.X,
        column,
        grid=values.decode_values(levels) if values.kind == "category" else None,
        resolution=_DEPENDENCE_RESOLUTION,
        percentiles=(0.01, 0.99),
        sample_weight=context.training_data.sample_weight,
        progress=False,
    )
    if column_spec.get("ordered", True):
        return result
    # Unordered levels are sorted by their mean prediction.
    order = np.argsort(result.average.reshape(len(result.average), -1)[:, -1], kind="stable")
    return replace(result, grid=[result.grid[0][order]], average=result.average[order])


def build_oob_curve_section(context: ReportContext) -> dict[str, Any] | None:
    if not context.has_bags:
        return None
    curve = inspection.oob_curve(
        context.forest,
        *context.training_input.fit_arguments,
        scoring="accuracy" if context.is_classifier else "neg_mean_absolute_error",
        progress=False,
    )
    ax = plot.oob_curve(curve, create_axes(8, 2.6))
    ax.set_ylim(0, 1.05 * np.nanmax(curve.error) or 1)
    if context.is_classifier:
        set_percent_ticks(ax.yaxis)
    midpoint_error, final_error = curve.error[(len(curve.error) - 1) // 2], curve.error[-1]
    # A difference of up to three misclassified rows is treated as noise.
    noise = 3 / context.evaluations[0].n_rows if context.is_classifier else 0
    tolerance = max(_CONVERGENCE_TOLERANCE * midpoint_error, noise)
    return {
        "chart": render_chart(ax, "The out-of-bag error against the number of trees"),
        "has_converged": len(curve.error) >= 20 and midpoint_error - final_error <= tolerance,
    }


def build_embedding_section(context: ReportContext) -> dict[str, Any] | None:
    row_indices, X = context.sample_rows(_MAX_EMBEDDING_ROWS)
    if len(row_indices) < 3:
        return None
    targets = context.training_data.targets
    y = np.asarray(targets.values)[row_indices, 0]
    if targets.classes is not None:
        y = np.array([format_value(label) for label in targets.classes[0]])[y]
    ax = plot.embedding(proximity.embed(context.model, X), y, create_axes(8, 4.4))
    ax.set(xticks=[], yticks=[], xlabel="", ylabel="")
    ax.spines[:].set_visible(False)
    for collection in ax.collections:
        collection.set_rasterized(True)
    return {
        "chart": render_chart(ax, "A proximity embedding of the rows"),
        "row_count": len(row_indices),
    }
