"""The Computers and Photo co-purchase graphs (McAuley et al., 2015; Shchur et al., 2018)."""

import numpy as np
import scipy.sparse as sp

from nodereg_jax.adjacency import undirected, without_self_loops
from nodereg_jax.data.checksums import CHECKSUMS
from nodereg_jax.data.dataset import Dataset
from nodereg_jax.data.files import Folder, checked_files

URL = "https://github.com/shchur/gnn-benchmark/raw/master/data/npz/"


def load_amazon(folder: str, data_dir: Folder = None) -> Dataset:
  """Binary features and undirected edges, as in PyG."""
  (file,) = CHECKSUMS[folder]
  with np.load(checked_files(data_dir, f"{folder}/raw", URL, CHECKSUMS[folder]) / file) as arrays:

    def matrix(prefix: str) -> sp.csr_array:
      data, *indices, shape = (
        arrays[f"{prefix}_{part}"] for part in ("data", "indices", "indptr", "shape")
      )
      return sp.csr_array(((data > 0).astype(np.float32), *indices), shape)

    adjacency = without_self_loops(undirected(matrix("adj")))
    return Dataset(folder.lower(), matrix("attr"), adjacency, arrays["labels"].astype(np.int32))
