"""Computation of the report's sections, and rendering of the templates."""

from collections.abc import Iterable

try:
    import jinja2

    from bosky._report.charts import use_report_style
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        "bosky.report needs jinja2 and matplotlib, which bosky's `report` extra installs.",
        name=error.name,
    ) from error

from bosky._core import __version__
from bosky._progress import open_progress_bar
from bosky._report.columns import build_data_section
from bosky._report.context import ReportContext
from bosky._report.errors import build_errors_section
from bosky._report.formatting import format_number, format_percent
from bosky._report.interpretation import (
    build_dependence_section,
    build_embedding_section,
    build_importance_section,
    build_oob_curve_section,
)
from bosky._report.worst_rows import build_worst_rows_section

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("bosky._report"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters.update(
    format_count="{:,}".format, format_number=format_number, format_percent=format_percent
)

# Each key is a template variable.
_SECTION_BUILDERS = {
    "warnings": ReportContext.find_warnings,
    "errors": build_errors_section,
    "importance": build_importance_section,
    "dependence": build_dependence_section,
    "oob_curve": build_oob_curve_section,
    "embedding": build_embedding_section,
    "worst_rows": build_worst_rows_section,
    "data": build_data_section,
}


def render_page(
    context: ReportContext, title: str | None, notes: Iterable[str], progress: bool | None
) -> str:
    """Build every section, and return the HTML source of the page."""
    sections = {}
    with (
        open_progress_bar(progress, "report", len(_SECTION_BUILDERS), "section") as set_progress,
        use_report_style(),
    ):
        for name, build_section in _SECTION_BUILDERS.items():
            sections[name] = build_section(context)
            set_progress(len(sections))
    return _TEMPLATES.get_template("page.html").render(
        sections,
        context=context,
        title=title or f"Predicting {context.target_name}",
        notes=notes,
        version=__version__,
    )
