import pathlib
import re

import nodereg_jax

# A module may import from its own layer's name and from earlier layers.
LAYERS = [
  {"errors", "numerics", "parallel"},
  {"adjacency"},
  {"config", "storage", "losses", "metrics"},
  {"graph"},
  {"models", "data"},
  {"training", "tables"},
  {"methods"},
  {"auto"},
  {"scenarios", "classifier"},
  {"report"},
  {"cli"},
  {"__main__", "__init__"},
]


def test_imports_point_one_way():
  root = pathlib.Path(nodereg_jax.__file__).parent
  rank = {name: index for index, layer in enumerate(LAYERS) for name in layer}
  for path in root.rglob("*.py"):
    own = path.relative_to(root).parts[0].removesuffix(".py")
    for name in re.findall(r"from nodereg_jax(?:\.| import )(\w+)", path.read_text()):
      assert name == own or rank[name] < rank[own], f"{path} imports {name}"
