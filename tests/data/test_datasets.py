import gzip
import pickle
import shutil

import numpy as np
import pytest
import scipy.sparse as sp

from nodereg_jax.adjacency import without_self_loops
from nodereg_jax.data import generate_citations, load_dataset
from nodereg_jax.errors import InputError
from nodereg_jax.scenarios.imbalance_splits import paper_split


def test_the_generated_graph_is_seeded_and_citation_like():
  first, again, other = (generate_citations(seed=seed) for seed in (0, 0, 1))
  assert not (first.adjacency != again.adjacency).nnz and (first.adjacency != other.adjacency).nnz
  senders, receivers = first.adjacency.nonzero()
  assert 0.75 < np.mean(first.labels[senders] == first.labels[receivers]) < 0.85
  assert np.bincount(senders).max() > 30 and first.generated


@pytest.mark.parametrize("folder", ["Cora", "CiteSeer", "PubMed", "Computers", "Photo"])
def test_loaders_agree_with_pyg_and_read_its_root(folder, data_dir, tmp_path):
  datasets = pytest.importorskip("torch_geometric.datasets")
  kind = datasets.Amazon if folder in ("Computers", "Photo") else datasets.Planetoid
  shutil.copytree(data_dir / folder / "raw", tmp_path / folder / "raw")
  (theirs,) = kind(tmp_path, folder)
  ours = load_dataset(folder.lower(), tmp_path)
  np.testing.assert_array_equal(ours.features.toarray(), theirs.x)
  np.testing.assert_array_equal(ours.labels, theirs.y)
  edges = sp.csr_array((np.ones(theirs.num_edges), tuple(theirs.edge_index.numpy())))
  assert not (without_self_loops(ours.adjacency) != edges).nnz
  if ours.public_split:
    for nodes, name in zip(ours.public_split, ("train", "val", "test"), strict=True):
      np.testing.assert_array_equal(nodes, np.flatnonzero(theirs[f"{name}_mask"]))


def test_twitch_has_the_published_counts(data_dir):
  twitch = load_dataset("twitch", data_dir)
  assert twitch.features.shape == (34_118, 3170) and twitch.adjacency.nnz == 2 * 429_113
  assert len(np.unique(twitch.features.indices)) == 3163 and twitch.features.max() == 1
  # The first row of FR's target file: new_id 4867, mature.
  assert twitch.labels[twitch.environments == 4][4867] == 1


def test_a_truncated_twitch_file_is_noticed(data_dir, tmp_path):
  shutil.copytree(data_dir / "Twitch", tmp_path / "twitch", copy_function=shutil.copyfile)
  edges = tmp_path / "twitch/DE/musae_DE_edges.csv"
  edges.write_text("".join(edges.read_text().splitlines(keepends=True)[:-1]))
  with pytest.raises(InputError, match="153137 edges, but 153138"):
    load_dataset("twitch", tmp_path)


def test_arxiv_and_bims_subset_on_stand_in_features(data_dir, tmp_path):
  folder = tmp_path / "ogbn_arxiv"
  skipped = shutil.ignore_patterns("node-feat*")
  shutil.copytree(data_dir / "ogbn_arxiv", folder, ignore=skipped)
  with pytest.raises(InputError, match=r"node-feat.csv.gz is missing.*arxiv.zip"):
    load_dataset("arxiv", tmp_path)
  rows = "".join(f"{node}{',0' * 127}\n" for node in range(169_343))
  (folder / "raw/node-feat.csv.gz").write_bytes(gzip.compress(rows.encode(), 1))

  subset = load_dataset("arxiv_bim", tmp_path)
  assert np.bincount(subset.labels).tolist() == [
    4592,
    2723,
    1875,
    1262,
    606,
    586,
    611,
    449,
    469,
    342,
  ]
  split = paper_split(subset, 0.1)
  assert [len(part) for part in split] == [110, 500, 1000, 13_515 - 1700]
  shipped = data_dir / "ogbn_arxiv_bim"
  if shipped.exists():
    neighbors = pickle.loads((shipped / "graph.pkl").read_bytes())
    edges = {(node, other) for node, row in neighbors.items() for other in row}
    assert set(zip(*subset.adjacency.nonzero(), strict=True)) == edges
    np.testing.assert_array_equal(
      subset.labels, pickle.loads((shipped / "labels.pkl").read_bytes())
    )
    index = np.loadtxt(
      (shipped / "node_idx.csv").read_text().split()[-13_515:], delimiter=",", ndmin=2
    )
    np.testing.assert_array_equal(subset.features[:, 0], index[:, -1])
