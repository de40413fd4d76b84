"""Tables and the progress bar of the terminal."""

import contextlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from rich import box, progress
from rich.console import Console
from rich.segment import Segment
from rich.table import Table
from rich.text import Text

from nodereg_jax.methods import METHODS
from nodereg_jax.report import tables
from nodereg_jax.report.control_codes import printable
from nodereg_jax.report.names import SCORES, SETS, WEIGHTS, describe_data
from nodereg_jax.report.tables import Entry


class _PrintableConsole(Console):
  """Spells out the control codes in whatever it prints."""

  def render_str(self, text: str, **options: Any) -> Text:
    """Every string comes through here before it is measured, so a table's columns stay aligned."""
    return super().render_str(printable(text), **options)

  def render(self, *arguments: Any, **options: Any) -> Iterator[Segment]:
    """Styled `Text` comes only through here."""
    for segment in super().render(*arguments, **options):
      yield segment if segment.control else segment._replace(text=printable(segment.text))


def console(*, stderr: bool = False) -> Console:
  """Prints text as it is: no markup, no highlighting, no added line breaks, no control codes."""
  return _PrintableConsole(
    stderr=stderr, markup=False, highlight=False, emoji=False, soft_wrap=True
  )


def table(*columns: str) -> Table:
  result = Table(box=box.SIMPLE_HEAD)
  for index, column in enumerate(columns):
    result.add_column(column, justify="right" if index else "left", overflow="fold")
  return result


def print_results(results: dict[str, Any]) -> None:
  """Prints what `run_experiment` returned."""
  out, config, dataset = console(), results["config"], results["dataset"]
  method = config["method"]
  if config["regularizer"] not in (None, "none"):
    method += f" + {config['regularizer']}"
  parts = [
    METHODS[name] for name in config["method"].replace(" ", "").split("+") if name in METHODS
  ]
  if (backbone := config["settings"].get("backbone")) and all(p.takes_backbone for p in parts):
    method += f" with {backbone}"
  out.print(f"{method} on {describe_data(results)}")
  diverged = [str(run["seed"]) for run in results["runs"] if run["diverged"]]
  finished = len(results["runs"]) - len(diverged)
  out.print(f"{finished} run{'s' * (finished != 1)}, {results['seconds']['total']:.1f} s")
  if diverged:
    out.print(f"Diverged and left out: seed {', '.join(diverged)}. Try a lower --learning_rate.")
  if not finished:
    return

  scores = table("%, mean ± sd", *SCORES.values())
  for part, summary in results["summary"].items():
    if part != "train":
      scores.add_row(SETS[part], *(_spread(**summary[name]) for name in SCORES))
  out.print(scores)

  classes, test = (
    table("Class", "Labels", "Test recall, %", "Mean norm"),
    results["summary"]["test"],
  )
  for label, count in enumerate(dataset["train_labels"]):
    recall, norm = (
      {key: values and values[label] for key, values in test[name].items()}
      for name in ("recall", "mean_norm")
    )
    classes.add_row(str(label), str(count), _spread(**recall), _spread(**norm, scale=1, digits=2))
  out.print(classes)


def print_entries(entries: Sequence[Entry]) -> None:
  """Prints a table for each section."""
  out = console()
  if not out.is_terminal:  # A log has no edge to wrap at.
    out.width = 200
  for section, (header, *rows) in tables.sections(entries).items():
    shown = table(*header)
    for row in rows:
      shown.add_row(*row)
    out.print(section, shown, sep="\n")


def print_fit(summary: dict[str, Any]) -> None:
  """Prints the summary of `fit`."""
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
  if summary["held_out"]:
    _print_scores("On held-out labels, %", summary["held_out"])
  else:
    out.print("No class has a second label, so nothing could be held out and there are no scores.")
  if summary["test"]:
    _print_scores("On test labels, %", summary["test"])
  if summary["environments"]:
    _print_environments(summary["environments"], summary["shift"])
  used = sorted((e for e in summary["experts"] if e["share"]), key=lambda e: -e["share"])
  out.print("Blend: " + ", ".join(f"{e['name']} {e['share']:.0%}" for e in used))
  out.print(f"Predictions serve: {SCORES[summary['optimize']]} (see --optimize)")
  print_warnings(summary["warnings"])


def _print_scores(title: str, assessed: dict[str, Any]) -> None:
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


def print_warnings(warnings: Iterable[str]) -> None:
  for warning in warnings:
    console(stderr=True).print(f"Warning: {warning}")


@contextlib.contextmanager
def progress_bar(title: str) -> Iterator[Callable[..., None]]:
  """A bar on standard error, if that is a terminal. Yields its `update(done, total, title)`."""
  errors = Console(stderr=True)
  with progress.Progress(
    console=errors, transient=True, disable=not errors.is_terminal, refresh_per_second=4
  ) as bar:
    task = bar.add_task(title, total=None)
    yield lambda done, total, title=title: bar.update(
      task, completed=done, total=total, description=title
    )


def _spread(mean: float, sd: float | None, scale: float = 100, digits: int = 1) -> str:
  return f"{scale * mean:.{digits}f}" + ("" if sd is None else f" ± {scale * sd:.{digits}f}")
