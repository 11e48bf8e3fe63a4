"""Write the files for a paper: the summary, the methods paragraph, the tables and the ranking."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from gpu_ids.report.backend_results import BackendResults
from gpu_ids.report.render import paper
from gpu_ids.report.text import methods
from gpu_ids.report.text.answer import Answer
from gpu_ids.report.text.overview import ranking_results
from gpu_ids.report.view import paper_tables, tables
from gpu_ids.report.view.paper_tables import PaperTable
from gpu_ids.results.facts import Facts
from gpu_ids.results.files import as_csv, replace_file
from gpu_ids.results.ranking import Ranking
from gpu_ids.results.run import RunRecord
from gpu_ids.results.transfer import Transfer
from gpu_ids.study_options import BASELINE

_BACKENDS = {
    "sklearn": "with scikit-learn",
    "cpu": "with gpu-ids on the CPU",
    "cuda": "with gpu-ids on the GPU",
    "rapids": "with RAPIDS",
}


def write_for_papers(
    runs: Sequence[RunRecord],
    all_results: Sequence[BackendResults],
    answers: Sequence[Answer],
    ranking: Ranking | None,
    warnings: Sequence[str],
    folder: Path,
) -> None:
    """Write ``summary.md``, ``summary.tex``, ``methods.md``, ``tables/`` and any ranking."""
    shown = [table for table in _tables(runs, all_results, ranking) if table.rows]
    opening = [
        (
            f"{_source_name(answer.results, all_results)}: {answer.headline}"
            if len(runs) > 1
            else answer.headline,
            answer.lines(),
        )
        for answer in answers
    ]
    paragraphs = list(map(methods.paragraph, runs))
    if ranking:
        opening.insert(0, (ranking_results(ranking), []))
        paragraphs.append(methods.ranking_paragraph(ranking))
        replace_file(folder / "ranking.csv", as_csv(ranking.table))
        replace_file(folder / "pairwise.csv", as_csv(ranking.pairs))
    note = " ".join(
        [f"Data: {', '.join(dict.fromkeys(run.data_name for run in runs))}.", *warnings]
    )
    replace_file(folder / "summary.md", paper.markdown(opening, shown, note))
    replace_file(folder / "summary.tex", paper.latex(opening, shown, note))
    replace_file(folder / "methods.md", "\n\n".join(map(paper.markdown_text, paragraphs)) + "\n")
    for table in shown:
        _write_table(table, folder)


def write_transfer(transfer: Transfer, facts: Facts, folder: Path) -> None:
    """Write ``transfer.csv`` and ``tables/transfer.tex``."""
    replace_file(folder / "transfer.csv", as_csv(transfer.table))
    _write_table(paper_tables.transferred(transfer, facts), folder)


def _write_table(table: PaperTable, folder: Path) -> None:
    text = f"{paper.PACKAGES_COMMENT}\n{paper.latex_table(table)}\n"
    replace_file(folder / "tables" / f"{table.name}.tex", text)


def _source_name(results: BackendResults, all_results: Sequence[BackendResults]) -> str:
    """Name the data set, with the run or the backend only where others share that name."""
    name = results.run.data_name
    same_data = [each for each in all_results if each.run.data_name == name]
    runs = list(dict.fromkeys(each.run for each in same_data))
    if len(runs) > 1:
        name += f", run {runs.index(results.run) + 1}"
    if len(results.study.backends) > 1:
        name += f", {_BACKENDS.get(results.backend, results.backend)}"
    return name


def _tables(
    runs: Sequence[RunRecord], all_results: Sequence[BackendResults], ranking: Ranking | None
) -> Iterator[PaperTable]:
    if ranking:
        yield from paper_tables.ranked(ranking, runs)
    if runs[0].facts.recipe:
        for i, table in enumerate(tables.comparison_by_item(runs[0].tables["comparison"]), 1):
            yield PaperTable(f"{table.caption}.", table.columns, table.rows, f"comparison-{i}")
    for i, results in enumerate(all_results, 1):
        data = _source_name(results, all_results)
        suffix = f"-{i}" if len(all_results) > 1 else ""
        if results.facts.synthetic:
            data += ", whose flows are synthetic"
        yield paper_tables.detection(results, f"detection{suffix}", data)
        yield paper_tables.changes(results, f"changes{suffix}", data, BASELINE, results.completed)
        if against := results.study.against:
            yield paper_tables.changes(results, f"against{suffix}", data, against, results.against)
