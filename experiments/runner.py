"""What the tables and figures share: flags, saved cells, published figures and output files.

A cell is one experiment. Each is saved when it finishes, so the same command resumes after a stop.
"""

import csv
import functools
import pathlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from absl import app, flags

from nodereg_jax import storage
from nodereg_jax.cli.main import guarded, use_compilation_cache
from nodereg_jax.config import Experiment
from nodereg_jax.data import DATASETS as KNOWN_DATASETS
from nodereg_jax.data import Dataset
from nodereg_jax.errors import InputError, check_name
from nodereg_jax.methods import REGULARIZERS
from nodereg_jax.report import tables, terminal
from nodereg_jax.report.tables import Entry
from nodereg_jax.scenarios.cells import Cells, Results
from nodereg_jax.scenarios.grid import configured, experiment_of, scores_by_seed

DATASETS = flags.DEFINE_list("datasets", None, "Only these graphs, or `generated` for a trial.")
METHODS = flags.DEFINE_list("methods", None, "Only these rows, or others, such as tam+nodereg.")
BACKBONES = flags.DEFINE_list("backbones", None, "Only these networks, where a table has several.")
RUNS = flags.DEFINE_integer("runs", None, "Runs per cell. Default: the table's.", lower_bound=1)
SEED = flags.DEFINE_integer("seed", None, "The first run's seed.", lower_bound=0)
EPOCHS = flags.DEFINE_integer("epochs", None, "Fewer epochs, for a trial.", lower_bound=1)
TRAIN = flags.DEFINE_bool("train", True, "With --notrain, only show the cells that are saved.")
DATA_DIR = flags.DEFINE_string("data_dir", None, "Read datasets from here; default: download.")
OUT = flags.DEFINE_string("out", "out/experiments", "The folder for outputs and saved cells.")

NOT_RUN = "not run"
_TUNING_SEED = 1000
Column = Callable[[Results], Iterable[float]]  # A value for each finished run, as it is shown.


class Cell(NamedTuple):
  """One row of one section.

  Attributes:
    section: Its sub-table's title.
    row: Its label.
    config: What to run.
    published: The paper's mean and sd, by column.
  """

  section: str
  row: str
  config: Experiment
  published: Mapping[str, tuple[float, float]] = {}


def launch(main: Callable[[], None]) -> None:
  """Runs a script."""

  def parsed(positional: Sequence[str]) -> None:
    if positional[1:]:
      raise InputError(f"Unexpected argument {positional[1]!r}; flags look like --name=value.")
    use_compilation_cache()
    with storage.output_folder(OUT.value):
      main()

  guarded(lambda: app.run(parsed))


def datasets(*default: str) -> Sequence[str]:
  return DATASETS.value or default


def methods(*default: str) -> Sequence[str]:
  return METHODS.value or default


def backbones(*default: str) -> Sequence[str]:
  return BACKBONES.value or default


def loaded(*default: str) -> list[Dataset]:
  """Those of the datasets that are at hand."""
  names = [name for name in datasets(*default) if not _is_missing(name)]
  return [_cells().dataset(name, DATA_DIR.value) for name in names]


def seeds(runs: int) -> range:
  return range(SEED.value or 0, (SEED.value or 0) + (RUNS.value or runs))


def only(name: str, values: Sequence[str]) -> str:
  if values[1:]:
    raise InputError(f"This figure shows one {name}, not {len(values)}.")
  return values[0]


def unregularized(rows: Sequence[str]) -> Sequence[str]:
  """For scripts that add NodeReg themselves."""
  for row in rows:
    if {"auto", *REGULARIZERS}.intersection(row.split("+")):
      raise InputError(f"{row} has a regulariser already, and this script adds its own.")
  return rows


def experiment(row: str, dataset: str, **values: Any) -> Experiment:
  """The experiment for a row such as `bim+nodereg`. The flags win over `values`."""
  method, _, last = row.rpartition("+")
  names = (
    {"method": method or "erm", "regularizer": last} if last in REGULARIZERS else {"method": row}
  )
  given = {
    flag.name: flag.value for flag in (RUNS, SEED, EPOCHS, DATA_DIR) if flag.value is not None
  }
  return experiment_of({"dataset": dataset} | names | values | given)


def results(config: Experiment, *, train: bool = True) -> Results | None:
  """A cell's results; None if its dataset is missing, or if it is not saved and may not be run."""
  if _is_missing(config.dataset):
    return None
  if (saved := _cells().saved(config)) or not (train and TRAIN.value):
    return saved
  with terminal.progress_bar(f"{config.method} on {config.dataset}") as progress:
    return _cells().results(config, progress)


def best_on_validation(trials: Sequence[Experiment], score: str, runs: int) -> Experiment | None:
  """Compares them on seeds of their own, where a diverged run counts as 0. None if not run."""
  totals = []
  for trial in trials:
    if not (found := results(configured(trial, {"seed": _TUNING_SEED, "runs": runs}))):
      return None
    totals.append(sum(scores_by_seed(found, "val", score).values()))
  return trials[totals.index(max(totals))]


def run_table(
  name: str, caption: str, cells: Sequence[Cell], columns: Mapping[str, Column]
) -> list[Entry]:
  """Runs the cells in order, and rewrites the table after each."""
  found = [results(cell.config, train=False) for cell in cells]
  entries = lambda: [e for pair in zip(cells, found, strict=True) for e in _row(*pair, columns)]
  for index, cell in enumerate(cells):
    if not found[index] and TRAIN.value:
      save(name, caption, entries())
      found[index] = results(cell.config)
  publish(name, caption, entries())
  return entries()


def save(name: str, caption: str, entries: Sequence[Entry]) -> None:
  tables.write(output(name), caption, entries)


def publish(name: str, caption: str, entries: Sequence[Entry]) -> None:
  save(name, caption, entries)
  terminal.print_entries(entries)
  print(f"{caption}\nWrote {output(name)}.md, .csv and .tex")


def output(name: str) -> pathlib.Path:
  return pathlib.Path(OUT.value).expanduser() / name


def percent(part: str, score: str) -> Column:
  return lambda found: (100 * value for value in scores_by_seed(found, part, score).values())


def seconds(found: Results) -> list[float]:
  """The time to compile and train, divided by the number of runs."""
  return [found["seconds"]["train"] / len(found["runs"])]


def published(
  table: int | str, section: str, row: str, columns: Mapping[str, str]
) -> dict[str, tuple[float, Any]]:
  """The published figures for a row, given each column's name in `published.csv`."""
  keys = {column: (str(table), section, row, score) for column, score in columns.items()}
  return {column: _published()[key] for column, key in keys.items() if key in _published()}


def _row(cell: Cell, found: Results | None, columns: Mapping[str, Column]) -> list[Entry]:
  entries = []
  for name, column in columns.items():
    mean, sd = cell.published.get(name, (None, None))
    entry = Entry(cell.section, cell.row, name, paper_mean=mean, paper_sd=sd, note=NOT_RUN)
    entries.append(entry.with_values(column(found), found) if found else entry)
  return entries


@functools.cache
def _cells() -> Cells:
  return Cells(output("cells"))


@functools.cache
def _is_missing(dataset: str) -> bool:
  check_name("dataset", dataset, KNOWN_DATASETS)
  try:
    _cells().dataset(dataset, DATA_DIR.value)
  except InputError as error:
    if DATASETS.value:
      raise
    terminal.print_warnings([f"{dataset} is {NOT_RUN}. {error.with_flags}"])
    return True
  return False


@functools.cache
def _published() -> dict[tuple[str, ...], tuple[float, Any]]:
  _, *lines = csv.reader(pathlib.Path(__file__).with_name("published.csv").read_text().splitlines())
  return {tuple(key): (float(mean), float(sd) if sd else None) for *key, mean, sd in lines}
