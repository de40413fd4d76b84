"""The nodes to look at first, for one class."""

import dataclasses
from typing import Any

import numpy as np
import pandas as pd

from nodereg_jax.classifier import display
from nodereg_jax.classifier.identities import find_class, plain_records
from nodereg_jax.classifier.ranking import ASSURANCE, Curve, Threshold
from nodereg_jax.config import Decisions
from nodereg_jax.errors import InputError
from nodereg_jax.tables.table import listed, shown

_SHOWN_NODES, _SHOWN_POINTS = 10, 200
_MAX_CLASSES_FOR_A_DEFAULT = 3


@dataclasses.dataclass(frozen=True, repr=False)
class Shortlist(display.Displayed):
  """Unlabelled nodes, by their falling probability of one class.

  Attributes:
    positive: That class.
    nodes: `rank`, `id`, any `name`, `probability`, and the `expected_precision` down to each.
    threshold: Where the list ends, and what held-out labels say of such a list.
    promise: The precision or recall that the threshold assures, such as `{"recall": 0.8}`.
    curve: The precision–recall curve of the held-out labels.
    is_backed: Whether those are like these nodes. If not, `threshold` goes by the probabilities.
    notes: Why a promise that was asked for cannot be given.
  """

  positive: Any
  nodes: pd.DataFrame
  threshold: Threshold
  promise: dict[str, float]
  curve: Curve
  is_backed: bool
  notes: tuple[str, ...]

  def describe(self) -> dict[str, Any]:
    """In plain values."""
    curve = self.curve
    # Evenly along the curve, and not among the thresholds, most of which are at its far end.
    length = np.cumsum(np.diff(curve.recall, prepend=0) + abs(np.diff(curve.precision, prepend=1)))
    points = np.unique(np.searchsorted(length, np.linspace(0, length[-1], _SHOWN_POINTS)))
    return {
      "class": self.positive,
      "share": float(curve.precision[-1]),
      "average_precision": curve.average_precision,
      "curve": {
        name: getattr(curve, name)[points].tolist()
        for name in ("thresholds", "precision", "recall")
      },
      "threshold": self.threshold._asdict(),
      "promise": self.promise,
      "is_backed": self.is_backed,
      "assurance": ASSURANCE,
      "length": len(self.nodes),
      "first": plain_records(self.nodes[:_SHOWN_NODES]),
    }

  def sentence(self) -> str:
    at = self.threshold
    listed = (
      f"{len(self.nodes):,} unlabelled nodes are {shown(self.positive)} with a probability of "
      f"{at.probability:.3g} or more."
    )
    if not self.is_backed:
      return (
        f"{listed} If their probabilities are right, the list has precision {at.precision:.0%} and "
        f"recall {at.recall:.0%}; no label can confirm that."
      )
    between = lambda ends: f"{ends[0]:.0%} to {ends[1]:.0%}"
    promised = "".join(
      f" Its {name} is at least {100 * value:g}%, {10 * ASSURANCE:.0f} times in 10."
      for name, value in self.promise.items()
    )
    return (
      f"{listed} On held-out labels, that threshold has precision {at.precision:.0%} "
      f"({between(at.precision_interval)}) and recall {at.recall:.0%} "
      f"({between(at.recall_interval)}).{promised}"
    )

  def view(self) -> display.View:
    return display.View(self.sentence(), self.nodes.head().set_index("rank").round(3), self.notes)


def make_shortlist(
  positive: Any,
  nodes: pd.DataFrame,
  curve: Curve,
  precision: float | None,
  recall: float | None,
  is_backed: bool,
) -> Shortlist:
  """`nodes` has ids and a `probability`. `is_backed`: whether `curve`'s labels are like them."""
  if not curve.members:
    raise InputError(f"A threshold for the class {shown(positive)} needs a second label of it.")
  promise = {name: own for name, own in (("precision", precision), ("recall", recall)) if own}
  is_backed, threshold, notes = is_backed or nodes.empty, None, []
  source = curve if is_backed else Curve.expected(nodes.probability.to_numpy(np.float32))
  for name, wanted in promise.items():
    refusal = f"No threshold assures a {name} of {100 * wanted:g}% for {shown(positive)}"
    if not is_backed:
      threshold = source.reaching(name, wanted)
      end = "where their probabilities would give that" if threshold else "at the best F1"
      notes.append(
        f"{refusal}: these nodes are unlike the labelled ones. The shortlist ends {end}."
      )
    elif not (threshold := (curve.for_recall if recall else curve.for_precision)(wanted)):
      most = curve.highest_assured()[name == "recall"]
      notes.append(
        f"{refusal}: these labels can promise {np.floor(100 * most):.0f}% at most. The shortlist "
        "ends at the best F1 instead. Ask for less, or label more nodes."
      )
  threshold, promise = threshold or source.for_best_f1(), {} if notes else promise
  # The held-out probabilities are stored in float32.
  nodes = nodes[nodes.probability.to_numpy(np.float32) >= threshold.probability]
  nodes = nodes.sort_values("probability", ascending=False, kind="stable", ignore_index=True)
  nodes.insert(0, "rank", nodes.index + 1)
  nodes["expected_precision"] = nodes.probability.cumsum() / nodes["rank"]
  return Shortlist(positive, nodes, threshold, promise, curve, is_backed, tuple(notes))


def asked_class(classes: list[Any], counts: np.ndarray, decisions: Decisions) -> int | None:
  """The class that the user wants a shortlist for, if any. `counts` are the labels of each."""
  if decisions.positive is not None:
    return find_class(classes, decisions.positive)
  if decisions.precision is None and decisions.recall is None:
    return None
  if len(classes) > 2 or counts[0] == counts[1]:
    raise InputError(f"Name the class to find with --positive, among {listed(classes)}.")
  return int(counts.argmin())


def rare_class(shares: np.ndarray, counts: np.ndarray) -> int | None:
  """The one that a user is likely to be looking for, if it has the labels for a curve."""
  rarest = int(shares.argmin())
  is_rare = len(shares) <= _MAX_CLASSES_FOR_A_DEFAULT and shares[rarest] < 0.5 / len(shares)
  return rarest if is_rare and counts[rarest] >= 2 else None
