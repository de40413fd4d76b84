"""`report.html`: one page without scripts or outside files."""

from typing import Any

import jinja2
import numpy as np

from nodereg_jax.report.names import SCORES, WEIGHTS

_PALETTE = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9", "#7b5ea7", "#8c8c00")
_MAX_CONFUSION_CLASSES = 40


def report_html(summary: dict[str, Any]) -> str:
  """Renders the summary of `fit`."""
  environment = jinja2.Environment(
    loader=jinja2.PackageLoader("nodereg_jax", "report"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
  )
  environment.filters["percent"] = lambda share, digits=1: f"{100 * share:.{digits}f}%"
  environment.filters["count"] = lambda number: f"{number:,.1f}".removesuffix(".0")
  size = len(summary["classes"])
  more = (f"hsl({137.5 * i % 360:.0f} 60% {35 + 12 * (i % 3)}%)" for i in range(size))
  points = np.array([[point["x"], point["y"]] for point in summary["picture"]])
  # One scale for both axes, so that distances can be compared.
  points -= (points.max(axis=0) + points.min(axis=0)) / 2
  points /= max(np.max(np.abs(points) / [440, 270]), 1e-9)
  return environment.get_template("report.html").render(
    **summary,
    optimized=SCORES[summary["optimize"]],
    weight_meaning=WEIGHTS.get(summary["weights"]),
    colors=[*_PALETTE, *more],
    points=zip(summary["picture"], (points + [450, 280]).round(1).tolist(), strict=True),
    confused=sorted(np.argsort(summary["label_counts"])[::-1][:_MAX_CONFUSION_CLASSES].tolist()),
  )
