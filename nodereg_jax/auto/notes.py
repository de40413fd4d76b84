"""What a user should know about the predictions on one graph."""

from collections.abc import Sequence

import numpy as np

from nodereg_jax.auto.shift.correction import MIN_NODES, ShiftCorrection
from nodereg_jax.auto.shift.environments import environment_names
from nodereg_jax.auto.situations import Situation
from nodereg_jax.auto.values.changes import Changes
from nodereg_jax.auto.values.profile import ColumnProfile, Unfamiliar
from nodereg_jax.data import Dataset
from nodereg_jax.tables.table import listed

_NAMED_COLUMNS = 5
_MOST_EDGES = 0.9


def on_situations(situations: np.ndarray, is_calibrated: bool) -> list[str]:
  """`is_calibrated`: whether the model has a blend for nodes without edges."""
  counts, notes = np.bincount(situations, minlength=len(Situation)), []
  if count := counts[Situation.UNREACHED]:
    notes.append(
      f"{count:,} of {len(situations):,} nodes have no path to a training label, so they are "
      "classified by their features and local structure alone."
    )
  if count := counts[Situation.ISOLATED]:
    consequence = (
      "so they are classified without the graph, with a confidence to match"
      if is_calibrated
      else "which this model's confidence does not allow for"
    )
    notes.append(f"{count:,} of {len(situations):,} nodes have no edges, {consequence}.")
  return notes


def on_part_of_graph(found: np.ndarray, share_of_edges: float) -> list[str]:
  if share_of_edges >= _MOST_EDGES:
    return []
  return [
    f"This is only part of the training graph: {np.sum(found >= 0):,} of its {len(found):,} nodes, "
    f"with at most {share_of_edges:.0%} of their edges. The model looks several steps around a "
    "node, so it is less accurate here. Pass all the training nodes and edges with the new ones."
  ]


def on_changes(changes: Changes, profile: ColumnProfile) -> list[str]:
  notes = [
    f"The column {profile.names[profile.column_of[feature]]!r} is in other units than in training: "
    f"the same nodes now have {factor:.4g} × their former value {'-' if shift < 0 else '+'} "
    f"{abs(round(shift, 2)):.6g}. It was converted back."
    for feature, factor, shift in zip(*changes[:3], strict=True)
  ]
  if notes[_NAMED_COLUMNS:]:
    names = [profile.names[column] for column in profile.column_of[changes.converted]]
    notes = [f"These columns are in other units, and were converted back: {listed(names)}."]
  if changes.changed:
    notes.append(
      "These are the training graph's ids and edges, but the nodes' values have changed, most in "
      f"{listed([profile.names[column] for column in changes.changed])}. The training labels may "
      "be out of date, so they were not used, and the nodes are classified by their features "
      "and local structure alone. If the labels still hold, run fit again on these tables."
    )
  return notes


def on_unfamiliar(cells: Sequence[Unfamiliar], profile: ColumnProfile, total: int) -> list[str]:
  def problem(own: Unfamiliar) -> str:
    if own.is_out_of_range:
      return "far outside its training range; check its units"
    has_levels = profile.is_level[profile.features_of(own.column)].any()
    return "blank, or has a value never seen in training" if has_levels else "blank"

  cells = sorted(cells, key=lambda own: -len(own.nodes))
  notes = [
    f"For {len(own.nodes):,} of {total:,} nodes, the column {profile.names[own.column]!r} is "
    f"{problem(own)}. It counts as unknown there, and the confidence allows for that."
    for own in cells[:_NAMED_COLUMNS]
  ]
  if others := [profile.names[own.column] for own in cells[_NAMED_COLUMNS:]]:
    notes.append(f"Unfamiliar values also count as unknown in {listed(others)}.")
  return notes


def on_small_environments(correction: ShiftCorrection | None, dataset: Dataset) -> list[str]:
  environments = environment_names(dataset)
  if correction is None or not correction.centered.any() or environments is None:
    return []
  names, sizes = np.unique(environments[dataset.listed_nodes], return_counts=True)
  if not (small := np.setdiff1d(names[sizes < MIN_NODES], correction.names).tolist()):
    return []
  return [
    f"These environments have under {MIN_NODES} nodes, too few to correct for their "
    f"shift, so trust their predictions less: {listed(small)}."
  ]
