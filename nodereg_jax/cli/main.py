"""Node classification with few, imbalanced or shifted labels.

  nodereg fit [flags]       Classify the nodes of your own graph, and save the model.
  nodereg predict [flags]   Apply a saved model to new nodes or another graph.
  nodereg evaluate [flags]  Score a saved model on your own test labels.
  nodereg explain [flags]   Show the columns and neighbours that moved one prediction.
  nodereg run [flags]       Rerun a paper's experiment on a benchmark graph.

`nodereg COMMAND --help` lists a command's flags.
"""

import os
import signal
import sys
import threading
import traceback
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

from absl import app, flags, logging

from nodereg_jax import storage
from nodereg_jax.cli import evaluate, explain, fit, predict
from nodereg_jax.cli import run as run_command
from nodereg_jax.cli.imports import without_collection
from nodereg_jax.errors import InputError, check_name
from nodereg_jax.report.control_codes import printable

_COMMANDS = {
  "fit": fit,
  "predict": predict,
  "evaluate": evaluate,
  "explain": explain,
  "run": run_command,
}
_HELP = {"-h", "-help", "--help", "--helpshort"}


def run() -> NoReturn:
  """The entry point of `nodereg` and of `python -m nodereg_jax`."""
  guarded(lambda: _dispatch(sys.argv[1:]))


def guarded(main: Callable[[], int | None]) -> NoReturn:
  """Runs a command, and ends bad input and Ctrl-C with one line rather than a traceback."""
  flags.FLAGS.verbosity = logging.WARNING  # type: ignore[assignment]
  sys.unraisablehook = _repeat_interrupt
  try:
    sys.exit(main())
  except InputError as error:
    _fail(f"Error: {error.with_flags}", 2)
  except KeyboardInterrupt:
    _interrupted()
  except BrokenPipeError:  # As in `| head`. The files are written by now.
    os._exit(141)
  except Exception as error:
    if isinstance(error, MemoryError) or "out of memory" in str(error).lower():
      _fail("Error: Out of memory. Try --batch_size, --shard_graph or a smaller --hidden.", 1)
    _fail(traceback.format_exc(), 1)


def _interrupted(*_: Any) -> NoReturn:
  print("Interrupted.", file=sys.stderr, flush=True)
  os._exit(130)  # A normal exit would wait for threads that are compiling.


def _repeat_interrupt(lost: Any) -> None:
  """Python drops a Ctrl-C that lands in a garbage collector's callback, and JAX has one."""
  if lost.exc_type is KeyboardInterrupt:
    threading.Timer(0.05, os.kill, [os.getpid(), signal.SIGINT]).start()
  else:
    sys.__unraisablehook__(lost)


def _fail(message: str, status: int) -> NoReturn:
  print(printable(message), file=sys.stderr, flush=True)
  if "jax" in sys.modules and sys.modules["jax"].distributed.is_initialized():
    os._exit(status)  # A normal exit would wait for the other processes, which wait for this one.
  sys.exit(status)


def use_compilation_cache() -> None:
  """Keeps compiled programs between commands, unless JAX's own variables say otherwise."""
  import jax

  current = jax.config.values
  if current["jax_compilation_cache_dir"] is None and current["jax_enable_compilation_cache"]:
    try:
      with storage.output_folder(storage.cache_folder() / "compiled") as folder:
        jax.config.update("jax_compilation_cache_dir", str(folder))
    except InputError:
      return  # A read-only home only costs the compile time.
  jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)


def _dispatch(arguments: Sequence[str]) -> None:
  name = arguments[0] if arguments and not arguments[0].startswith("-") else None
  if name is None and "--helpfull" not in arguments:
    if arguments and not _HELP.intersection(arguments):
      raise InputError(f"Name a command before the flags: {', '.join(_COMMANDS)}.")
    print(__doc__)
    return
  check_name("command", name or "run", _COMMANDS)
  command = _COMMANDS[name or "run"]
  command.define(flags.FLAGS)
  sys.modules["__main__"].__doc__ = command.__doc__  # What absl prints above --helpfull.
  if _HELP.intersection(arguments):
    print(command.__doc__, flags.FLAGS.module_help("nodereg"), sep="\n")
    return

  def main(positional: list[str]) -> int:
    if positional[1:]:
      raise InputError(f"Unexpected argument {positional[1]!r}; flags look like --name=value.")
    if callable(usual := signal.getsignal(signal.SIGINT)):
      signal.signal(signal.SIGINT, _interrupted)  # An exception would abort jaxlib's import.
    with without_collection():
      use_compilation_cache()
    signal.signal(signal.SIGINT, usual)
    return command.main(flags.FLAGS)

  app.run(main, ["nodereg", *arguments[bool(name) :]], flags_parser=_parse_flags)


def _parse_flags(arguments: list[str]) -> list[str]:
  try:
    return flags.FLAGS(arguments)
  except flags.Error as error:
    raise InputError(str(error)) from error
  except UnicodeDecodeError as error:
    raise InputError("The flag file is not UTF-8 text.") from error
