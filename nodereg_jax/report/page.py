"""`report.html`: one page without scripts or outside files, from the parts in `templates/`."""

import functools
from typing import Any

import jinja2

from nodereg_jax.report import charts, names
from nodereg_jax.report.control_codes import printable
from nodereg_jax.report.verdict import judge

_MAX_CONFUSION_CLASSES = 40
_MAX_NAME_LENGTH = 60


def report_html(summary: dict[str, Any], format: str = "csv") -> str:
  """Renders the summary of `fit`.

  Args:
    summary: `Fit.summary`, or the same as read from `summary.json`.
    format: That of the tables beside the page, to which it refers the reader.
  """
  shortlist, classes = summary["shortlist"], summary["classes"]
  most_labelled = _largest_first(summary["label_counts"])[:_MAX_CONFUSION_CLASSES]
  template = _environment().get_template("page.html")
  page = template.render(
    summary,
    format=format,
    verdict=judge(summary),
    score_names=names.SCORES | names.RANKING_SCORES,
    score_meanings=names.SCORE_MEANINGS,
    weight_meaning=names.WEIGHTS.get(summary["weights"]),
    expert_terms=names.terms_in([expert["description"] for expert in summary["experts"]]),
    colors=charts.class_colors(len(classes)),
    points=charts.scatter_points(summary["picture"]),
    curve=shortlist and charts.precision_recall_chart(shortlist),
    most_predicted=_largest_first(summary["unlabelled"]["predicted_counts"]),
    confused=sorted(most_labelled),
  )
  return printable(page)


@functools.cache
def _environment() -> jinja2.Environment:
  environment = jinja2.Environment(
    loader=jinja2.PackageLoader("nodereg_jax", "report/templates"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
  )
  environment.filters.update(
    percent=_percent, between=_between, points=_points, count=_count, short=_short, quoted=_quoted
  )
  return environment


def _largest_first(counts: list[int]) -> list[int]:
  return sorted(range(len(counts)), key=lambda index: -counts[index])


def _percent(share: float, digits: int = 1) -> str:
  return f"{share:.{digits}%}"


def _between(ends: list[float], digits: int = 1) -> str:
  return " to ".join(_percent(end, digits) for end in ends)


def _points(difference: float) -> str:
  """A difference of two shares in percentage points, with its sign."""
  return f"{100 * difference:+z.1f}".replace("-", "\N{MINUS SIGN}")


def _count(number: float, noun: str = "", plural: str = "") -> str:
  """Such as "1,200", or with a noun "1 class" and "2 classes"."""
  word = noun if number == 1 or not noun else plural or f"{noun}s"
  return f"{number:,.0f} {word}".rstrip()


def _short(name: Any, length: int = _MAX_NAME_LENGTH) -> str:
  text = str(name)
  return text if len(text) <= length else text[: length - 1].rstrip() + "…"


def _quoted(name: Any) -> str:
  return f"“{_short(name)}”"
