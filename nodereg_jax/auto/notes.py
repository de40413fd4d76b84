"""What a user should know about the predictions on one graph."""

from collections.abc import Sequence

import numpy as np

from nodereg_jax.auto.shift.correction import MIN_NODES, ShiftCorrection
from nodereg_jax.auto.shift.environments import environment_names
from nodereg_jax.auto.situations import Situation
from nodereg_jax.auto.values.changes import Changes, Conversion
from nodereg_jax.auto.values.profile import ColumnProfile, Unfamiliar
from nodereg_jax.data import Dataset
from nodereg_jax.tables.table import listed

_NAMED_COLUMNS = 5
_NOTABLE_SHARE = 0.5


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
  return [
    f"This is only part of the training graph: {np.sum(found >= 0):,} of its {len(found):,} nodes, "
    f"with at most {share_of_edges:.0%} of their edges. The model looks several steps around a "
    "node, so it is less accurate here. Pass all the training nodes and edges with the new ones."
  ]


def on_changes(changes: Changes, profile: ColumnProfile) -> list[str]:
  notes, firsts = [], dict[str, Conversion]()
  for conversion in changes.conversions:
    firsts.setdefault(profile.names[profile.column_of[conversion.feature]], conversion)
  for name, (_, present, former) in list(firsts.items())[:_NAMED_COLUMNS]:
    notes.append(
      f"The column {name!r} is in other units than in training: the same nodes had {former[0]:.4g} "
      f"to {former[-1]:.4g}, and now have {present[0]:.4g} to {present[-1]:.4g}. It was converted "
      "back."
    )
  if others := list(firsts)[_NAMED_COLUMNS:]:
    notes.append(f"These columns were converted back too: {listed(others)}.")
  if changes.stale:
    notes.append(
      "These are the training graph's ids and edges, but the nodes' values have changed: those of "
      f"{listed([profile.names[column] for column in changes.stale])} no longer go with the "
      "training labels. So those labels were not used, and the nodes are classified by their "
      "features and local structure alone. If the labels still hold, run fit again on these tables."
    )
  return notes


def on_few_edges(count: int, total: int) -> list[str]:
  if not count or count < _NOTABLE_SHARE * total:
    return []
  return [
    f"{count:,} of {total:,} new nodes have fewer edges than most labelled nodes, so their "
    "confidence is lower."
  ]


def on_unfamiliar(cells: Sequence[Unfamiliar], profile: ColumnProfile, total: int) -> list[str]:
  def problem(own: Unfamiliar) -> str:
    if own.has_moved:
      return "distributed far from how it was in training; check its units"
    if own.is_out_of_range:
      return "far outside its training range; check its units"
    has_levels = profile.is_level[profile.features_of(own.column)].any()
    return "blank, or has a value never seen in training" if has_levels else "blank"

  cells = sorted(cells, key=lambda own: -len(own.nodes))
  notes = [
    f"For {len(own.nodes):,} of {total:,} nodes, the column {profile.names[own.column]!r} is "
    f"{problem(own)}. It counts as {'partly ' * (own.trust > 0)}unknown there, and the "
    "confidence allows for that."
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
