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
from nodereg_jax.report.names import SCORES, SETS, describe_data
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
