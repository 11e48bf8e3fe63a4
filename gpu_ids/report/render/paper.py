"""The answer and its tables as Markdown and as LaTeX. Whatever they hold stays text."""

import math
import re
from collections.abc import Callable, Sequence

from gpu_ids.errors import printable
from gpu_ids.report.text.answer import Lines
from gpu_ids.report.view.columns import TableCell, TextTable
from gpu_ids.report.view.paper_tables import BEST, PaperTable

NEEDS = "% Needs \\usepackage{booktabs,graphicx}."
ROWS_A_PAGE = {True: 40, False: 24}
"""For a wide table, and for a narrow one, whose rows may wrap."""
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
    "“": "``",
    "”": "''",
    "µ": r"$\mu$",
    **{special: "\\" + special for special in "&%$#_{}"},
}


Answers = Sequence[tuple[str, Lines]]
"""Each one's headline, and its terms with their sentences."""


def markdown(answers: Answers, tables: Sequence[PaperTable], note: str) -> str:
    blocks = []
    for headline, terms in answers:
        items = (f"- **{term}:** {markdown_text(' '.join(said))}" for term, said in terms)
        blocks += [markdown_text(headline), "\n".join(items)]
    blocks.append(markdown_text(note))
    for table in tables:
        head, *rows = _rows(table, markdown_text, "**{}**")
        rule = ["--:" if table.is_numeric(j) else "---" for j in range(len(head))]
        lines = (f"| {' | '.join(row)} |" for row in (head, rule, *rows))
        blocks += [markdown_text(table.caption), "\n".join(lines)]
    return "\n\n".join(filter(None, blocks)) + "\n"


def latex(answers: Answers, tables: Sequence[PaperTable], note: str) -> str:
    blocks = [NEEDS]
    for headline, terms in answers:
        items = [rf"\item[{term}] {_latex_text(' '.join(said))}" for term, said in terms]
        listed = [r"\begin{description}", *items, r"\end{description}"] if items else []
        blocks.append("\n".join([rf"\noindent\textbf{{{_latex_text(headline)}}}", *listed]))
    return "\n\n".join([*blocks, _latex_text(note), *map(latex_table, tables)]) + "\n"


def latex_table(table: PaperTable) -> str:
    """As many floats as it takes pages. One that is still too wide is scaled down."""
    head, *rows = _rows(table, lambda text: _latex_text(_breakable(text)), r"\textbf{{{}}}")
    sides = ["r" if table.is_numeric(j) else "l" for j in range(len(head))]
    # In a narrow table a group's name takes a row, and the names under it may wrap.
    is_headed = table.is_grouped and not table.is_wide
    if is_headed:
        head, sides = head[1:], [r"p{0.33\linewidth}", *sides[2:]]
    kind, floats = "table*" if table.is_wide else "table", []
    step = math.ceil(len(rows) / math.ceil(len(rows) / ROWS_A_PAGE[table.is_wide]))
    for first in range(0, len(rows), step):
        lines, last = [], None
        for group, *cells in rows[first : first + step]:
            is_new = table.is_grouped and group != last
            lines += [r"\midrule"] if is_new or last is None else []
            if is_headed:
                heading = rf"\multicolumn{{{len(head)}}}{{@{{}}l}}{{\emph{{{group}}}}} \\"
                lines += [heading] if is_new else []
                cells[0] = rf"\raggedright {cells[0]}"
            else:
                cells.insert(0, group if is_new or not table.is_grouped else "")
            lines.append(" & ".join(cells) + r" \\")
            last = group
        caption = table.caption + (" (Continued.)" if first else "")
        opening = [
            rf"\begin{{{kind}}}[tp]",
            rf"\centering\footnotesize\setlength{{\tabcolsep}}{{{5 if table.is_wide else 3}pt}}",
            rf"\caption{{{_latex_text(caption)}}}"
            + ("" if first else rf"\label{{tab:{table.name}}}"),
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{@{{}}{''.join(sides)}@{{}}}}",
            r"\toprule",
            " & ".join(head) + r" \\",
        ]
        ending = [r"\bottomrule", r"\end{tabular}}", rf"\end{{{kind}}}"]
        floats.append("\n".join([*opening, *lines, *ending]))
    return "\n\n".join(floats)


def _breakable(text: str) -> str:
    """An option stays on one line with its value."""
    return text.replace(" = ", "\xa0=\xa0")


def _rows(table: TextTable, text: Callable[[str], str], bold: str) -> list[list[str]]:
    def written(cell: TableCell) -> str:
        said = text(f"{cell.text} ({cell.aside})" if cell.aside else cell.text)
        return bold.format(said) if cell.style == BEST else said

    return [list(map(text, table.columns)), *(list(map(written, row)) for row in table.rows)]


def markdown_text(text: str) -> str:
    escaped = re.sub(r"[\\`*_\[\]|$~]|^[#+=]", r"\\\g<0>", printable(text))
    return escaped.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def _latex_text(text: str) -> str:
    """pdfLaTeX stops at a letter that it has no font for, so those beyond Latin-1 become ?."""
    return "".join(
        _LATEX.get(letter, letter if letter <= "ÿ" else "?") for letter in printable(text)
    )
