"""Running a measurement in a process of its own, so that caches and memory start afresh."""

import json
import os
import pathlib
import resource
import subprocess
import sys
from typing import Any


def ask(worker: str, request: dict[str, Any], cache: str) -> dict[str, Any]:
  """The answer of a module of this package, or its last words under "error".

  Args:
    worker: The module's name.
    request: Its argument.
    cache: A folder for compiled programs.
  """
  caches = {"JAX_COMPILATION_CACHE_DIR": cache, "TORCHINDUCTOR_CACHE_DIR": cache}
  process = subprocess.run(
    [sys.executable, "-m", f"experiments.benchmark.{worker}", json.dumps(request)],
    env=os.environ | caches | {"PYTHONPATH": str(pathlib.Path(__file__).parents[2])},
    capture_output=True,
    text=True,
  )
  if process.returncode:
    return {"error": (process.stderr.strip() or "killed").splitlines()[-1]}
  return json.loads(process.stdout.splitlines()[-1])


def peak_megabytes() -> float:
  """This process's peak resident memory."""
  unit = 1 if sys.platform == "darwin" else 1024
  return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 2**20
