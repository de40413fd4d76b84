"""Tables of measured figures, as Markdown, CSV and LaTeX."""

import csv
import dataclasses
import io
import pathlib
import statistics
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self

from nodereg_jax import storage

_LATEX = str.maketrans(
  {"±": r"$\pm$", "−": "$-$", "γ": r"$\gamma$", "α": r"$\alpha$", "β": r"$\beta$"}
  | {character: f"\\{character}" for character in "_%&#"}
)


@dataclasses.dataclass(frozen=True)
class Entry:
  """One figure of a table, in the unit that it is shown in.

  Attributes:
    section: The title of its sub-table.
    row: Its row's label.
    column: Its column's label.
    mean: None if there is no figure.
    sd: The sample standard deviation, from two runs on.
    low: With `high`, the confidence interval of a difference.
    high: See `low`.
    runs: The number of runs, or of pairs, behind the mean.
    paper_mean: The published figure.
    paper_sd: Its spread.
    note: Text in place of a figure, or after it.
    digits: The decimal places shown.
  """

  section: str
  row: str
  column: str
  mean: float | None = None
  sd: float | None = None
  low: float | None = None
  high: float | None = None
  runs: int | None = None
  paper_mean: float | None = None
  paper_sd: float | None = None
  note: str = ""
  digits: int = 1

  def with_values(self, values: Iterable[float], results: Mapping[str, Any] | None = None) -> Self:
    """Summarises values from an experiment's finished runs, and says so if some diverged."""
    shown = list(map(float, values))
    runs = results["runs"] if results else [{"diverged": False}] * len(shown)
    diverged = sum(run["diverged"] for run in runs)
    return dataclasses.replace(
      self,
      mean=statistics.fmean(shown) if shown else None,
      sd=statistics.stdev(shown) if shown[1:] else None,
      runs=len(runs) - diverged,
      note=f"{diverged} diverged" if diverged else "",
    )

  def with_difference(self, difference: Any) -> Self:
    """Shows a `grid.Difference` of fractions in points."""
    if difference is None:
      return self
    low, high = [100 * end for end in difference.interval] if difference.interval else (None, None)
    mean, pairs = 100 * difference.mean, difference.pairs
    return dataclasses.replace(self, mean=mean, low=low, high=high, runs=pairs, note="")

  def __str__(self) -> str:
    ours = self._spread(self.mean, self.sd)
    if self.low is not None:
      ours = f"{self.mean:+.1f} [{self.low:+.1f}, {self.high:+.1f}]".replace("-", "−")
    paper = self._spread(self.paper_mean, self.paper_sd)
    return " ".join(
      filter(None, [", ".join(filter(None, [ours, self.note])), paper and f"({paper})"])
    )

  def _spread(self, mean: float | None, sd: float | None) -> str:
    return " ± ".join(f"{x:.{self.digits}f}" for x in (mean, sd) if x is not None)


def sections(entries: Sequence[Entry]) -> dict[str, list[list[str]]]:
  """Each section's header and rows, in the order of first appearance."""
  tables = {}
  for section in dict.fromkeys(entry.section for entry in entries):
    texts = {(e.row, e.column): str(e) for e in entries if e.section == section}
    rows, columns = (list(dict.fromkeys(labels)) for labels in zip(*texts, strict=True))
    body = [[row, *(texts.get((row, column), "") for column in columns)] for row in rows]
    tables[section] = [["", *columns], *body]
  return tables


def write(stem: pathlib.Path, caption: str, entries: Sequence[Entry]) -> None:
  """Writes `stem.md`, `stem.csv` and `stem.tex`."""
  texts = {
    ".md": markdown(caption, entries),
    ".csv": _csv(entries),
    ".tex": latex(caption, entries),
  }
  storage.write_or_warn({stem.with_suffix(end): text.encode() for end, text in texts.items()})


def markdown(caption: str, entries: Sequence[Entry]) -> str:
  lines = [caption]
  for section, (header, *rows) in sections(entries).items():
    first, *rest = (f"| {' | '.join(row)} |" for row in ([section, *header[1:]], *rows))
    lines += ["", first, "|---" * len(header) + "|", *rest]
  return "\n".join(lines) + "\n"


def latex(caption: str, entries: Sequence[Entry]) -> str:
  """One `table` for each section; it needs no package."""
  lines = []
  for section, rows in sections(entries).items():
    header, *body = (" & ".join(text.translate(_LATEX) for text in row) + r" \\" for row in rows)
    lines += [
      r"\begin{table}\centering",
      rf"\caption{{{f'{section}. {caption}'.translate(_LATEX)}}}",
      rf"\begin{{tabular}}{{l{'r' * (len(rows[0]) - 1)}}}",
      *(r"\hline", header, r"\hline", *body, r"\hline"),
      r"\end{tabular}\end{table}",
    ]
  return "\n".join(lines) + "\n"


def _csv(entries: Sequence[Entry]) -> str:
  """One line for each figure, unrounded."""
  text = io.StringIO()
  csv.writer(text).writerows(
    [[field.name for field in dataclasses.fields(Entry)], *map(dataclasses.astuple, entries)]
  )
  return text.getvalue()
