"""Benchmark datasets and generated graphs."""

import functools
from collections.abc import Callable, Mapping

from nodereg_jax.data.amazon import load_amazon
from nodereg_jax.data.arxiv import bim_subset, load_arxiv
from nodereg_jax.data.dataset import Dataset, Split
from nodereg_jax.data.files import Folder
from nodereg_jax.data.generated import generate_citations
from nodereg_jax.data.planetoid import load_planetoid
from nodereg_jax.data.twitch import load_twitch
from nodereg_jax.errors import check_name

DATASETS: Mapping[str, Callable[[Folder], Dataset]] = {
  "generated": lambda data_dir: generate_citations(),
  "cora": functools.partial(load_planetoid, "Cora"),
  "citeseer": functools.partial(load_planetoid, "CiteSeer"),
  "pubmed": functools.partial(load_planetoid, "PubMed"),
  "computers": functools.partial(load_amazon, "Computers"),
  "photo": functools.partial(load_amazon, "Photo"),
  "twitch": load_twitch,
  "arxiv": load_arxiv,
  "arxiv_bim": lambda data_dir: bim_subset(load_arxiv(data_dir)),
}


def load_dataset(name: str, data_dir: Folder = None) -> Dataset:
  """Reads a dataset from `data_dir` without writing there, or else downloads and caches it."""
  check_name("dataset", name, DATASETS)
  return DATASETS[name](data_dir)


__all__ = ["DATASETS", "Dataset", "Split", "generate_citations", "load_dataset"]
