"""The answer and its tables as Markdown and as LaTeX. Whatever they hold stays text."""

import re
from collections.abc import Callable, Sequence

from gpu_ids.errors import printable
from gpu_ids.report.answer import Lines
from gpu_ids.report.tables import Table

_LATEX = {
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
    "µ": r"$\mu$",
    **{special: "\\" + special for special in "&%$#_{}"},
}


Answers = Sequence[tuple[str, Lines]]
"""Each one's headline, and its terms with their sentences."""


def markdown(answers: Answers, tables: Sequence[Table], note: str) -> str:
    blocks = []
    for headline, terms in answers:
        items = (f"- **{term}:** {_markdown_text(' '.join(said))}" for term, said in terms)
        blocks += [_markdown_text(headline), "\n".join(items)]
    blocks.append(_markdown_text(note))
    for table in tables:
        head, *rows = _rows(table, _markdown_text)
        rule = ["--:" if table.is_numeric(j) else "---" for j in range(len(head))]
        lines = (f"| {' | '.join(row)} |" for row in (head, rule, *rows))
        blocks += [f"**{_markdown_text(table.caption)}**", "\n".join(lines)]
    return "\n\n".join(blocks) + "\n"


def latex(answers: Answers, tables: Sequence[Table], note: str) -> str:
    blocks = ["% Needs \\usepackage{booktabs,graphicx}."]
    for headline, terms in answers:
        items = (rf"\item[{term}] {_latex_text(' '.join(said))}" for term, said in terms)
        opening = rf"\noindent\textbf{{{_latex_text(headline)}}}"
        blocks.append("\n".join([opening, r"\begin{description}", *items, r"\end{description}"]))
    for table in tables:
        head, *rows = (" & ".join(row) + r" \\" for row in _rows(table, _latex_text))
        sides = "".join("r" if table.is_numeric(j) else "l" for j in range(len(table.columns)))
        lines = [
            r"\begin{table*}",
            r"\centering",
            rf"\caption{{{_latex_text(f'{table.caption}. {note}')}}}",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{{sides}}}",
            r"\toprule",
            head,
            r"\midrule",
            *rows,
            r"\bottomrule",
            r"\end{tabular}}",
            r"\end{table*}",
        ]
        blocks.append("\n".join(lines))
    return "\n\n".join(blocks) + "\n"


def _rows(table: Table, text: Callable[[str], str]) -> list[list[str]]:
    body = [
        [f"{cell.text} ({cell.aside})" if cell.aside else cell.text for cell in row]
        for row in table.rows
    ]
    return [list(map(text, row)) for row in (table.columns, *body)]


def _markdown_text(text: str) -> str:
    escaped = re.sub(r"[\\`*_\[\]|$~]|^[#+=]", r"\\\g<0>", printable(text))
    return escaped.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def _latex_text(text: str) -> str:
    """pdfLaTeX stops at a letter that it has no font for, so those beyond Latin-1 become ?."""
    return "".join(
        _LATEX.get(letter, letter if letter <= "ÿ" else "?") for letter in printable(text)
    )
