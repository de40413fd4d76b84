"""What `fit` and `evaluate` print."""

from typing import Any

from nodereg_jax.report.explanation import describe_importance
from nodereg_jax.report.names import SCORES, WEIGHTS, describe_graph_gain
from nodereg_jax.report.terminal import console, print_warnings, table


def print_fit(summary: dict[str, Any], shortlist: str | None = None) -> None:
  """`shortlist` is a sentence about it."""
  out, held_out = console(), summary["held_out"]
  _print_input(summary)
  if held_out:
    print_scores("On held-out labels, %", held_out)
    if held_out["corrected_for"]:
      out.print(
        f"The labelled nodes differ from the others in {' and '.join(held_out['corrected_for'])}, "
        "so these scores weigh them to stand for the others. Unweighted, accuracy is "
        f"{100 * held_out['uncorrected']['accuracy']:.1f}."
      )
  else:
    out.print("No class has a second label, so nothing could be held out and there are no scores.")
  if summary["test"]:
    print_scores("On test labels, %", summary["test"])
  if summary["environments"]:
    _print_environments(summary["environments"], summary["shift"])
  if shortlist:
    precision, share = (summary["shortlist"][key] for key in ("average_precision", "share"))
    out.print(
      f"Shortlist: {shortlist} Average precision is {precision:.3f}; by chance, {share:.3f}."
    )
  if summary["graph_gain"]:
    out.print(describe_graph_gain(summary["graph_gain"]))
  if matters_most := describe_importance(summary["importance"]):
    out.print(matters_most)
  used = sorted((e for e in summary["experts"] if e["share"]), key=lambda e: -e["share"])
  out.print("Blend: " + ", ".join(f"{e['name']} {e['share']:.0%}" for e in used))
  out.print(f"Predictions serve: {SCORES[summary['optimize']]} (see --optimize)")
  print_warnings(summary["warnings"])


def _print_input(summary: dict[str, Any]) -> None:
  out, counts = console(), summary["label_counts"]
  kind = "directed" if summary["directed"] else "undirected"
  out.print(
    f"{summary['nodes']:,} nodes, {summary['edges']:,} {kind} edges, "
    f"{sum(counts):,} labels in {len(counts)} classes"
  )
  if kinds := [f"{kind['nodes']:,} {kind['name']!r}" for kind in summary["node_kinds"]]:
    out.print(f"  kinds of node: {', '.join(kinds)}")
  for group in summary["columns"]:
    names = ", ".join(map(repr, group["names"][:6]))
    more = f" and {len(group['names']) - 6:,} more" if group["names"][6:] else ""
    out.print(f"  {group['read_as']}: {names}{more}")
  if summary["edge_columns"]:
    out.print(f"  edges: {summary['edge_columns']}")
  if meaning := WEIGHTS.get(summary["weights"]):
    out.print(f"  weights: {meaning}, which predicts the labels better")


def print_scores(title: str, assessed: dict[str, Any]) -> None:
  scores = table(title, "Score", "95% interval", "Majority class")
  for name in ("accuracy", "balanced_accuracy", "macro_f1"):
    interval = " to ".join(f"{100 * end:.1f}" for end in assessed["intervals"][name])
    score, majority = (f"{100 * assessed[key][name]:.1f}" for key in ("scores", "majority"))
    scores.add_row(SCORES[name], score, interval, majority)
  console().print(scores)


def _print_environments(environments: list[dict[str, Any]], shift: dict[str, Any]) -> None:
  out, scores = console(), table("Environment", "Nodes", "Labels", "Accuracy, %", "Macro-F1, %")
  for own in environments:
    held = (
      f"{100 * own['scores'][n]:.1f}" if own["scores"] else "" for n in ("accuracy", "macro_f1")
    )
    scores.add_row(own["name"], f"{own['nodes']:,}", f"{own['labels']:,}", *held)
  out.print(scores)
  moved = [f"{feature['name']!r} ({feature['action']})" for feature in shift["features"][:6]]
  more = f" and {shift['flagged'] - 6:,} more" if shift["flagged"] > 6 else ""
  out.print(f"Features that moved: {', '.join(moved) or 'none'}{more}")
