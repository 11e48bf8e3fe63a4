"""Render the answer and its tables as Markdown and LaTeX, with all user text escaped."""

import math
import re
import unicodedata
from collections.abc import Callable, Sequence

from gpu_ids.errors import printable
from gpu_ids.report.text.answer import Lines
from gpu_ids.report.view.columns import TableCell, TextTable
from gpu_ids.report.view.paper_tables import BEST, PaperTable

PACKAGES_COMMENT = "% Needs \\usepackage{booktabs,graphicx}."
WIDE_ROWS_PER_PAGE = 40
NARROW_ROWS_PER_PAGE = 24
"""A page takes fewer rows of a narrow table, since they may wrap."""
_LATEX = {
    "\xa0": "~",
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "*": "{*}",
    "Δ": r"$\Delta$",
    "×": r"$\times$",
    "→": r"$\rightarrow$",
    "±": r"$\pm$",
    "χ": r"$\chi$",
    "–": "--",
    "—": "---",
    "−": "$-$",
    "’": "'",
    "“": "``",
    "”": "''",
    "µ": r"$\mu$",
    **{special: "\\" + special for special in "&%$#_{}"},
}


Answers = Sequence[tuple[str, Lines]]
"""The headline of each answer, and its headings with their sentences."""


def markdown(answers: Answers, tables: Sequence[PaperTable], note: str) -> str:
    """Return ``summary.md``: the answers, a note on the data, and the tables."""
    blocks = []
    for headline, terms in answers:
        items = (f"- **{term}:** {markdown_text(' '.join(sentences))}" for term, sentences in terms)
        blocks += [markdown_text(headline), "\n".join(items)]
    blocks.append(markdown_text(note))
    for table in tables:
        head, *rows = _rows(table, markdown_text, "**{}**")
        rule = ["--:" if table.is_numeric(j) else "---" for j in range(len(head))]
        lines = (f"| {' | '.join(row)} |" for row in (head, rule, *rows))
        blocks += [markdown_text(table.caption), "\n".join(lines)]
    return "\n\n".join(filter(None, blocks)) + "\n"


def latex(answers: Answers, tables: Sequence[PaperTable], note: str) -> str:
    """Return ``summary.tex``: the answers, a note on the data, and the tables."""
    blocks = [PACKAGES_COMMENT]
    for headline, terms in answers:
        items = [rf"\item[{term}] {_latex_text(' '.join(sentences))}" for term, sentences in terms]
        listed = [r"\begin{description}", *items, r"\end{description}"] if items else []
        blocks.append("\n".join([rf"\noindent\textbf{{{_latex_text(headline)}}}", *listed]))
    return "\n\n".join([*blocks, _latex_text(note), *map(latex_table, tables)]) + "\n"


def latex_table(table: PaperTable) -> str:
    """Return a table as LaTeX, in one float for each page. If too wide, it is scaled down."""
    head, *rows = _rows(
        table, lambda text: _latex_text(_with_unbreakable_options(text)), r"\textbf{{{}}}"
    )
    alignments = ["r" if table.is_numeric(j) else "l" for j in range(len(head))]
    # In a narrow table a group's name takes a row, and the names under it may wrap.
    has_heading_rows = table.is_grouped and not table.is_wide
    if has_heading_rows:
        head = head[1:]
        alignments = [r"p{0.33\linewidth}", *alignments[2:]]
    environment = "table*" if table.is_wide else "table"
    rows_per_page = WIDE_ROWS_PER_PAGE if table.is_wide else NARROW_ROWS_PER_PAGE
    rows_per_float = math.ceil(len(rows) / math.ceil(len(rows) / rows_per_page))
    floats = []
    for first in range(0, len(rows), rows_per_float):
        lines = []
        last = None
        for group, *cells in rows[first : first + rows_per_float]:
            starts_group = table.is_grouped and group != last
            if starts_group or last is None:
                lines.append(r"\midrule")
            if has_heading_rows:
                heading = rf"\multicolumn{{{len(head)}}}{{@{{}}l}}{{\emph{{{group}}}}} \\"
                if starts_group:
                    lines.append(heading)
                cells[0] = (
                    rf"\raggedright\hyphenpenalty=10000\exhyphenpenalty=10000\relax {cells[0]}"
                )
            else:
                cells.insert(0, group if starts_group or not table.is_grouped else "")
            lines.append(" & ".join(cells) + r" \\")
            last = group
        caption = table.caption + (" (Continued.)" if first else "")
        opening = [
            rf"\begin{{{environment}}}[tp]",
            rf"\centering\footnotesize\setlength{{\tabcolsep}}{{{5 if table.is_wide else 3}pt}}",
            rf"\caption{{{_latex_text(caption)}}}"
            + ("" if first else rf"\label{{tab:{table.name}}}"),
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{@{{}}{''.join(alignments)}@{{}}}}",
            r"\toprule",
            " & ".join(head) + r" \\",
        ]
        ending = [r"\bottomrule", r"\end{tabular}}", rf"\end{{{environment}}}"]
        floats.append("\n".join([*opening, *lines, *ending]))
    return "\n\n".join(floats)


def _with_unbreakable_options(text: str) -> str:
    """Keep an option such as ``k = 5`` on one line."""
    return text.replace(" = ", "\xa0=\xa0")


def _rows(table: TextTable, escape: Callable[[str], str], bold: str) -> list[list[str]]:
    """Return the header and the rows as escaped text, the best cells formatted by ``bold``."""

    def render_cell(cell: TableCell) -> str:
        escaped = escape(f"{cell.text} ({cell.aside})" if cell.aside else cell.text)
        return bold.format(escaped) if cell.style == BEST else escaped

    return [list(map(escape, table.columns)), *(list(map(render_cell, row)) for row in table.rows)]


def markdown_text(text: str) -> str:
    """Escape the characters that Markdown or HTML would act on."""
    escaped = re.sub(r"[\\`*_\[\]|$~]|^[#+=]", r"\\\g<0>", printable(text))
    return escaped.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def _latex_text(text: str) -> str:
    """Escape text for LaTeX. Two hyphens, as in a flag, are kept from joining into a dash."""
    return "-{}-".join("".join(map(_latex_letter, part)) for part in printable(text).split("--"))


def _latex_letter(letter: str) -> str:
    """Escape a letter. One that pdfLaTeX cannot print is spelt out, such as “alpha” for α."""
    if letter in _LATEX or letter <= "ÿ":
        return _LATEX.get(letter, letter)
    name = unicodedata.name(letter, "")
    if name.startswith("GREEK") and name.count(" ") == 3:
        return name.split()[-1].title() if letter.isupper() else name.split()[-1].lower()
    without_accents = unicodedata.normalize("NFKD", letter).encode("ascii", "ignore").decode()
    return _latex_text(without_accents) or f"U+{ord(letter):04X}"
