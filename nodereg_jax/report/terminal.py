"""Tables and the progress bar of the terminal."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

from rich import box, progress
from rich.console import Console
from rich.table import Table

_SCORES = {
  "accuracy": "Accuracy",
  "balanced_accuracy": "Balanced accuracy",
  "macro_f1": "Macro-F1",
  "auc": "AUC",
}


def console(*, stderr: bool = False) -> Console:
  """Prints text as it is: no markup, no highlighting, no added line breaks."""
  return Console(stderr=stderr, markup=False, highlight=False, emoji=False, soft_wrap=True)


def table(*columns: str) -> Table:
  result = Table(box=box.SIMPLE_HEAD)
  for index, column in enumerate(columns):
    result.add_column(column, justify="right" if index else "left", overflow="fold")
  return result


def print_results(results: dict[str, Any]) -> None:
  """Prints what `run_experiment` returned."""
  out, config, dataset = console(), results["config"], results["dataset"]
  name = config["dataset"] + (" (a generated graph, not real data)" if dataset["generated"] else "")
  method = config["method"] + (
    "" if config["regularizer"] == "none" else f" + {config['regularizer']}"
  )
  out.print(f"{method} with {config['settings']['backbone']} on {name}")
  diverged = [str(run["seed"]) for run in results["runs"] if run["diverged"]]
  finished = len(results["runs"]) - len(diverged)
  out.print(
    f"Protocol {config['protocol']}, imbalance ratio {config['imbalance_ratio']}, "
    f"{finished} run{'s' * (finished != 1)}, {results['seconds']['total']:.1f} s"
  )
  if diverged:
    out.print(f"Diverged and left out: seed {', '.join(diverged)}. Try a lower --learning_rate.")
  if not finished:
    return

  scores = table("%, mean ± sd", *_SCORES.values())
  for part, title in (("val", "Validation"), ("test", "Test")):
    scores.add_row(title, *(_spread(**results["summary"][part][name]) for name in _SCORES))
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


@contextlib.contextmanager
def progress_bar(title: str) -> Iterator[Callable[[int, int], None]]:
  """A bar on standard error, if that is a terminal. Yields its `update(done, total)`."""
  errors = Console(stderr=True)
  with progress.Progress(
    console=errors, transient=True, disable=not errors.is_terminal, refresh_per_second=4
  ) as bar:
    task = bar.add_task(title, total=None)
    yield lambda done, total: bar.update(task, completed=done, total=total)


def _spread(mean: float, sd: float | None, scale: float = 100, digits: int = 1) -> str:
  return f"{scale * mean:.{digits}f}" + ("" if sd is None else f" ± {scale * sd:.{digits}f}")
