"""Comparison of bosky's times with those of each peer and of the fastest peer."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from statistics import geometric_mean

from benches.cases import Case
from benches.libraries import LIBRARIES
from benches.measure import Result, measure_case
from benches.options import Options
from benches.report import Table, format_duration, format_ratio

PHASE_TITLES = {"fit": "Fit", "predict": "Predict the held-out rows"}
FASTEST_PEER = "fastest peer"


@dataclass(frozen=True)
class Comparison:
    libraries: list[str]
    results: dict[str, dict[str, Result]]

    def get_seconds(self, phase: str, case: str, library: str) -> float | None:
        if library != FASTEST_PEER:
            return getattr(self.results[case][library], phase)
        peers = (name for name in self.libraries if LIBRARIES[name].is_peer)
        timings = (self.get_seconds(phase, case, peer) for peer in peers)
        return min(filter(None, timings), default=None)

    def compute_ratios(self, phase: str, peer: str, reference: str = "bosky") -> dict[str, float]:
        """Divide the time of `peer` by that of `reference`, for each case that both completed."""
        return {
            case: peer_seconds / reference_seconds
            for case in self.results
            if (peer_seconds := self.get_seconds(phase, case, peer))
            and (reference_seconds := self.get_seconds(phase, case, reference))
        }

    def build_table(self, phase: str) -> Table:
        libraries = [library for library in self.libraries if phase in LIBRARIES[library].phases]
        peers = [library for library in libraries if LIBRARIES[library].is_peer]
        columns = ["bosky", *peers, *([FASTEST_PEER] if len(peers) > 1 else [])]
        table = Table(
            f"{PHASE_TITLES[phase]}: time, ratio to bosky, [held-out score]",
            ["case", *columns],
            [
                [case, *(self._format_cell(phase, case, library) for library in columns)]
                for case in self.results
            ],
        )
        if table.rows and peers:
            summaries = [("geometric mean", geometric_mean), ("worst", min)]
            for reference in (library for library in libraries if library not in peers):
                ratios = [
                    list(self.compute_ratios(phase, peer, reference).values())
                    for peer in columns[1:]
                ]
                for label, summarize in summaries:
                    cells = (
                        format_ratio(summarize(values) if values else None) for values in ratios
                    )
                    table.rows.append([label, reference, *cells])
        return table

    def _format_cell(self, phase: str, case: str, library: str) -> str:
        ratio = self.compute_ratios(phase, library).get(case)
        if library == FASTEST_PEER:
            return format_ratio(ratio)
        result = self.results[case][library]
        if not (seconds := getattr(result, phase)):
            return result.note
        parts = [format_duration(seconds)]
        if ratio and library != "bosky":
            parts.append(format_ratio(ratio))
        if result.score is not None:
            parts.append(f"[{result.score:.3f}]")
        return " ".join(parts)


def compare_libraries(
    name: str, cases: Iterable[Case], peers: Iterable[str], options: Options
) -> Iterator[Table]:
    """Run `cases` and yield the fit and prediction tables. With `--out`, also write a chart."""
    comparison = Comparison(options.select_libraries(peers), {})
    for case in options.select_cases(cases):
        data = case.load_data()
        comparison.results[case.name] = {
            library: measure_case(library, case, data, options) for library in comparison.libraries
        }
    for phase in PHASE_TITLES:
        yield comparison.build_table(phase)
    if options.output_directory and comparison.results:
        from benches.charts import draw_ratios

        peers = [library for library in comparison.libraries if LIBRARIES[library].is_peer]
        ratios = {
            PHASE_TITLES[phase]: {
                library: comparison.compute_ratios(phase, library) for library in peers
            }
            for phase in PHASE_TITLES
        }
        draw_ratios(list(comparison.results), ratios, options.output_directory / f"{name}.png")
