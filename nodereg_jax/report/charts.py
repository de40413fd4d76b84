"""Colours and coordinates for the pictures of `report.html`."""

from typing import Any, NamedTuple

import numpy as np

_PALETTE = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9", "#7b5ea7", "#8c8c00")
_SCATTER_CENTRE, _SCATTER_REACH = (450, 280), (440, 270)
_CURVE_WIDTH, _CURVE_HEIGHT = 320, 220


class CurveChart(NamedTuple):
  """A precision–recall curve in SVG's coordinates, where y grows downwards.

  Attributes:
    width: Of the area inside the axes.
    height: Of the same area.
    line: The curve, as the `points` of a `polyline`.
    mark: Where the shortlist ends.
    chance: The y of the precision that a list drawn at random has.
  """

  width: int
  height: int
  line: str
  mark: tuple[float, float]
  chance: float


def class_colors(count: int) -> list[str]:
  """Past the palette, hues step by the golden angle, which keeps successive ones apart."""
  more = (f"hsl({137.5 * i % 360:.0f} 60% {35 + 12 * (i % 3)}%)" for i in range(count))
  return [*_PALETTE, *more][:count]


def scatter_points(picture: list[dict[str, Any]]) -> list[tuple[dict[str, Any], list[float]]]:
  """Each node with its place. One scale serves both axes, so that distances can be compared."""
  points = np.array([[node["x"], node["y"]] for node in picture], float)
  points -= (points.max(axis=0) + points.min(axis=0)) / 2
  points /= max(np.max(np.abs(points) / _SCATTER_REACH), 1e-9)
  return list(zip(picture, (points + _SCATTER_CENTRE).round(1).tolist(), strict=True))


def precision_recall_chart(shortlist: dict[str, Any]) -> CurveChart:
  def place(recall: float, precision: float) -> tuple[float, float]:
    return round(_CURVE_WIDTH * recall, 1), round(_CURVE_HEIGHT * (1 - precision), 1)

  curve, threshold = shortlist["curve"], shortlist["threshold"]
  mark = place(threshold["recall"], threshold["precision"])
  # The summary's curve is thinned, and may have lost the threshold's own point.
  by_threshold = dict(
    zip(curve["thresholds"], map(place, curve["recall"], curve["precision"]), strict=True)
  )
  by_threshold[threshold["probability"]] = mark
  places = [by_threshold[probability] for probability in sorted(by_threshold, reverse=True)]
  line = " ".join(f"{x},{y}" for x, y in [(0, places[0][1]), *places])
  return CurveChart(_CURVE_WIDTH, _CURVE_HEIGHT, line, mark, place(0, shortlist["share"])[1])
