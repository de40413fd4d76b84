"""Running a measurement in a process of its own, so that caches and memory start afresh."""

import itertools
import json
import os
import resource
import subprocess
import sys
from typing import Any

_READY = "ready"


def ask(worker: str, request: dict[str, Any], cache: str) -> dict[str, Any]:
  return answer(start(worker, request, cache))


def start(worker: str, request: dict[str, Any], cache: str) -> subprocess.Popen:
  """Starts a module of this package.

  Args:
    worker: The module's name.
    request: Its argument.
    cache: A folder for compiled programs.
  """
  caches = {"JAX_COMPILATION_CACHE_DIR": cache, "TORCHINDUCTOR_CACHE_DIR": cache}
  shared = {"PYTHONPATH": os.pathsep.join(sys.path), "XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
  return subprocess.Popen(
    [sys.executable, "-m", f"experiments.benchmark.{worker}", json.dumps(request)],
    env=os.environ | caches | shared,
    stdin=subprocess.PIPE,
    stdout=subprocess.PIPE,
    stderr=subprocess.STDOUT,
    text=True,
  )


def wait_for_turn() -> None:
  """In a worker that has warmed up."""
  print(_READY, flush=True)
  sys.stdin.read()


def warmed_up(process: subprocess.Popen) -> str:
  """Waits until the worker asks for its turn or ends, and returns what it has said."""
  return "".join(itertools.takewhile(lambda line: line.strip() != _READY, process.stdout or ()))


def answer(process: subprocess.Popen, said: str = "") -> dict[str, Any]:
  """Gives the worker its turn. Returns its answer, or its last words under "error"."""
  lines = (said + process.communicate()[0]).strip().splitlines() or ["killed"]
  if process.returncode:
    return {"error": lines[-1]}
  return json.loads(next(line for line in reversed(lines) if line.startswith("{")))


def peak_megabytes(usage: Any = None) -> float:
  """The peak resident memory of this process, or of a child with that resource usage."""
  unit = 1 if sys.platform == "darwin" else 1024
  return (usage or resource.getrusage(resource.RUSAGE_SELF)).ru_maxrss * unit / 2**20
