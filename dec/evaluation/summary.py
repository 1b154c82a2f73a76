"""Means and spreads over seeds, beside published figures, in four formats."""

import csv
import io
import re
import statistics
from dataclasses import dataclass

from dec.utils.spreadsheets import as_cell

_HEADER = ["row", "mean", "standard deviation", "seeds", "published"]
_LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}


@dataclass
class SummaryRow:
    name: str
    scores: list[float]  # one per finished seed
    published: float | None

    def figures(self, absent: str) -> list[str]:
        mean = statistics.mean(self.scores) if self.scores else None
        spread = statistics.stdev(self.scores) if len(self.scores) > 1 else None
        texts = [absent if x is None else f"{x:.1f}" for x in (mean, spread, self.published)]
        return [*texts[:2], str(len(self.scores)), texts[2]]


@dataclass
class Summary:
    title: str
    rows: list[SummaryRow]

    def render(self, format_name: str = "text") -> str:
        """The table as "text", "markdown", "csv" or "latex". Names stay text in each."""
        return getattr(self, f"_{format_name}")()

    def _text(self) -> str:
        lines = [_HEADER, *([row.name, *row.figures("-")] for row in self.rows)]
        if all(row.published is None for row in self.rows):
            lines = [line[:-1] for line in lines]
        first, *widths = (max(map(len, column)) for column in zip(*lines, strict=True))
        padded = ([name.ljust(first), *map(str.rjust, rest, widths)] for name, *rest in lines)
        return f"{self.title}\n\n" + "".join("  ".join(line) + "\n" for line in padded)

    def _markdown(self) -> str:
        def escaped(text: str) -> str:
            return re.sub(r"[\\`*_|<>\[\]&~]", r"\\\g<0>", " ".join(text.split()))

        lines = [_HEADER, ["---", *["---:"] * 4]]
        lines += [[escaped(row.name), *row.figures("-")] for row in self.rows]
        return f"{escaped(self.title)}\n\n" + "".join(f"| {' | '.join(x)} |\n" for x in lines)

    def _csv(self) -> str:
        text = io.StringIO()
        lines = [_HEADER, *([as_cell(row.name), *row.figures("")] for row in self.rows)]
        csv.writer(text, lineterminator="\n").writerows(lines)
        return text.getvalue()

    def _latex(self) -> str:
        def escaped(text: str) -> str:
            return re.sub(r"[\\~^&%$#_{}]", lambda m: _LATEX.get(m[0], f"\\{m[0]}"), text)

        # The braces keep a name that starts with [ from being read as an argument of \\.
        cells = [_HEADER, *([f"{{{escaped(row.name)}}}", *row.figures("--")] for row in self.rows)]
        header, *body = (" & ".join(line) + r" \\" for line in cells)
        lines = [r"\begin{tabular}{lrrrr}", r"\hline", header, r"\hline", *body, r"\hline"]
        return "\n".join([f"% {' '.join(self.title.split())}", *lines, r"\end{tabular}", ""])
