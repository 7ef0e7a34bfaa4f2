"""A study's summary for a paper, as Markdown and as LaTeX."""

import re

from tachisto.report.text import Table

_LATEX = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "–": "--",
    "[": "{[}",
    "*": "{*}",
} | {character: f"\\{character}" for character in "&%$#_{}"}


def as_markdown(table: Table) -> str:
    def row(cells: list[str]) -> str:
        escaped = (re.sub(r"([\\`*_\[\]<>|&$~])", r"\\\1", " ".join(c.split())) for c in cells)
        return f"| {' | '.join(escaped)} |"

    rule = ["---:" if numeric else "---" for numeric in table.numeric]
    return "\n".join([*map(row, [table.header, rule, *table.rows]), "", table.note, ""])


def as_latex(table: Table) -> str:
    """Needs the booktabs package."""

    def row(cells: list[str]) -> str:
        escaped = (" ".join(cell.split()).translate(str.maketrans(_LATEX)) for cell in cells)
        return " & ".join(re.sub(r"(?<!\S)-(?=\d)", "$-$", cell) for cell in escaped) + r" \\"

    columns = "".join("r" if numeric else "l" for numeric in table.numeric)
    return "\n".join(
        [
            f"% {table.note}",
            rf"\begin{{tabular}}{{{columns}}}",
            *(r"\toprule", row(table.header), r"\midrule", *map(row, table.rows), r"\bottomrule"),
            "\\end{tabular}\n",
        ]
    )
