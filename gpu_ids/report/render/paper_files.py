"""The files beside the page that go into a paper."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from gpu_ids.report.backend_results import BackendResults
from gpu_ids.report.render import paper
from gpu_ids.report.text import methods, words
from gpu_ids.report.text.answer import Answer
from gpu_ids.report.view import paper_tables, tables
from gpu_ids.report.view.paper_tables import PaperTable
from gpu_ids.results.files import as_csv, replace_file
from gpu_ids.results.ranking import Ranking
from gpu_ids.results.run import Run
from gpu_ids.study_options import BASELINE


def data_name(run: Run) -> str:
    return Path(run.facts.data.name).name


def write_for_papers(
    runs: Sequence[Run],
    sides: Sequence[BackendResults],
    answers: Sequence[Answer],
    ranking: Ranking | None,
    warnings: Sequence[str],
    folder: Path,
) -> None:
    shown = [table for table in _tables(runs, sides, ranking) if table.rows]
    opening = [
        (
            f"{_whose(answer.side)}: {answer.headline}" if runs[1:] else answer.headline,
            answer.lines(),
        )
        for answer in answers
    ]
    paragraphs = list(map(methods.paragraph, runs))
    if ranking:
        opening.insert(0, (words.ranking_results(ranking), []))
        paragraphs.append(methods.ranking_paragraph(ranking))
        replace_file(folder / "ranking.csv", as_csv(ranking.table))
        replace_file(folder / "pairwise.csv", as_csv(ranking.pairs))
    note = " ".join([f"Data: {', '.join(dict.fromkeys(map(data_name, runs)))}.", *warnings])
    replace_file(folder / "summary.md", paper.markdown(opening, shown, note))
    replace_file(folder / "summary.tex", paper.latex(opening, shown, note))
    replace_file(folder / "methods.md", "\n\n".join(map(paper.markdown_text, paragraphs)) + "\n")
    for table in shown:
        text = f"{paper.NEEDS}\n{paper.latex_table(table)}\n"
        replace_file(folder / "tables" / f"{table.name}.tex", text)


def _whose(side: BackendResults) -> str:
    return f"{data_name(side.run)} ({side.name})"


def _tables(
    runs: Sequence[Run], sides: Sequence[BackendResults], ranking: Ranking | None
) -> Iterator[PaperTable]:
    if ranking:
        yield from paper_tables.ranked(ranking, runs)
    if runs[0].facts.recipe:
        for i, table in enumerate(tables.comparison_by_item(runs[0].tables["comparison"]), 1):
            yield PaperTable(f"{table.caption}.", table.columns, table.rows, f"comparison-{i}")
    for i, side in enumerate(sides, 1):
        data, end = (_whose(side), f"-{i}") if sides[1:] else (data_name(side.run), "")
        data = f"{data}, whose flows are synthetic" if side.run.facts.synthetic else data
        yield paper_tables.detection(side, f"detection{end}", data)
        yield paper_tables.changes(side, f"changes{end}", data, BASELINE, side.done)
        if against := side.run.facts.study.against:
            yield paper_tables.changes(side, f"against{end}", data, against, side.against)
