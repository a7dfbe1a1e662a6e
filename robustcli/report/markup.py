"""Tables for documents: Markdown and LaTeX. Users' labels and error messages stay plain text in both."""

import re

from robustcli.report.grid import Grid

# Anywhere: emphasis, code, links, HTML, entities, maths, cell borders. First in a line: headings and list items.
_MARKDOWN_SYNTAX = re.compile(r"[\\`*_\[\]<>&|~$]|^#|^[-+](?= )")
_LATEX = str.maketrans(
    {
        **{character: f"\\{character}" for character in "&%$#_{}"},
        **{character: f"{{{character}}}" for character in "[]*"},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "±": r"$\pm$",
        "×": r"$\times$",
        "•": r"$\bullet$",
        "○": r"$\circ$",
        "†": r"$^\dagger$",
        "ε": r"$\epsilon$",
        "–": "--",
    }
)


def to_markdown(grid: Grid) -> str:
    heading, *body = (f"| {' | '.join(map(_markdown, line))} |" for line in grid.lines)
    table = "\n".join([heading, "|" + "---|" * len(grid.lines[0]), *body])
    return "\n\n".join([_markdown(grid.caption), table, *map(_markdown, grid.notes)]) + "\n"


def _markdown(text: str) -> str:
    return _MARKDOWN_SYNTAX.sub(r"\\\g<0>", text)


def to_latex(grid: Grid) -> str:
    """A `table` environment that needs no package."""
    heading, *body = (" & ".join(entry.translate(_LATEX) for entry in line) + r" \\" for line in grid.lines)
    lines = [
        r"\begin{table}",
        rf"\caption{{{grid.caption.translate(_LATEX)}}}",
        r"\centering\footnotesize",
        rf"\begin{{tabular}}{{{'l' * len(grid.lines[0])}}}",
        *(r"\hline", heading),
        *(r"\hline", *body[: grid.n_datasets]),
        *(r"\hline", *body[grid.n_datasets :]),
        r"\hline",
        r"\end{tabular}",
        r"\par\smallskip\raggedright",
        *(note.translate(_LATEX) + r"\par" for note in grid.notes),
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"
