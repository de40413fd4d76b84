"""Times the reading of a folder's two tables. Takes a JSON request and prints JSON."""

import json
import sys
import time

from nodereg_jax.tables import read_graph


def measure(folder: str) -> dict[str, float]:
  start = time.perf_counter()
  read_graph(f"{folder}/nodes.csv", f"{folder}/edges.csv")
  return {"read": time.perf_counter() - start}


if __name__ == "__main__":
  print(json.dumps(measure(**json.loads(sys.argv[1]))))
