import gzip
import pickle
import shutil
import subprocess
import sys

import numpy as np
import pytest
import scipy.sparse as sp

from nodereg_jax.adjacency import without_self_loops
from nodereg_jax.data import generate_citations, load_dataset
from nodereg_jax.errors import InputError
from nodereg_jax.report.names import describe_data
from nodereg_jax.scenarios.cells import Cells
from nodereg_jax.scenarios.grid import experiment_of
from nodereg_jax.scenarios.imbalance_splits import paper_split
from nodereg_jax.scenarios.shift_splits import shifted

# Nodes and edges from the documentation of PyG's `Twitch`, in the order of our environments.
PYG_TWITCH = {
  "DE": (9498, 315_774),
  "PT": (1912, 64_510),
  "RU": (4385, 78_993),
  "ES": (4648, 123_412),
  "FR": (6551, 231_883),
  "EN": (7126, 77_774),
}


@pytest.fixture(scope="module")
def made_up_twitch(tmp_path_factory):
  """PyG's layout and sizes, with random contents."""
  root, rng = tmp_path_factory.mktemp("pyg") / "Twitch", np.random.default_rng(0)
  for name, (size, num_edges) in PYG_TWITCH.items():
    hops, nodes = np.divmod(rng.choice(100 * size, (num_edges - size) // 2, replace=False), size)
    pairs = np.column_stack([nodes, (nodes + hops + 1) % size])
    loops = np.column_stack([np.arange(size)] * 2)
    (root / name / "raw").mkdir(parents=True)
    np.savez(
      root / name / f"raw/{name}.npz",
      features=rng.normal(size=(size, 128)),
      edges=np.vstack([pairs, pairs[:, ::-1], loops]),
      target=rng.integers(2, size=size),
    )
  return root


@pytest.fixture
def pyg_twitch(made_up_twitch, tmp_path):
  """A copy that a test may change."""
  return shutil.copytree(made_up_twitch, tmp_path / "Twitch")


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


def test_pygs_twitch_layout_agrees_with_pyg(pyg_twitch):
  datasets = pytest.importorskip("torch_geometric.datasets")
  ours, _ = shifted(load_dataset("twitch", pyg_twitch.parent), "paper", "offset", 0)
  for index, name in enumerate(PYG_TWITCH):
    (theirs,) = datasets.Twitch(pyg_twitch, name)
    nodes = np.flatnonzero(ours.environments == index)
    np.testing.assert_array_equal(ours.features[nodes], theirs.x)
    np.testing.assert_array_equal(ours.labels[nodes], theirs.y)
    edges = sp.csr_array((np.ones(theirs.num_edges), tuple(theirs.edge_index.numpy())))
    assert not (ours.adjacency[nodes][:, nodes] != edges).nnz


def test_pygs_twitch_root_is_read_without_self_loops(made_up_twitch):
  twitch = load_dataset("twitch", made_up_twitch)
  assert twitch.features.shape == (34_120, 128) and twitch.features.dtype == np.float32
  assert twitch.adjacency.nnz == 2 * 429_113 and not twitch.adjacency.diagonal().any()


@pytest.mark.parametrize(
  ("key", "change", "message"),
  [
    ("features", lambda x: x.astype(object), "Object arrays cannot be loaded"),
    ("features", lambda x: x[:, :64], r"\(1912, 64\) feature rows and columns"),
    ("features", lambda x: x * np.nan, "a feature is not finite"),
    ("edges", lambda x: x[1:], r"\(64509, 2\) edge rows and columns"),
    ("edges", lambda x: x + 1, "a node outside 0 to 1911"),
    ("target", lambda x: x[1:], "labels"),
    ("target", lambda x: x - 1, "neither 0 nor 1"),
    ("target", None, "target is not a file"),
  ],
)
def test_bad_arrays_in_pygs_twitch_are_refused(pyg_twitch, key, change, message):
  file = pyg_twitch / "PT/raw/PT.npz"
  with np.load(file) as stored:
    arrays = dict(stored)
  array = arrays.pop(key)
  np.savez(file, **arrays, **({key: change(array)} if change else {}))
  with pytest.raises(InputError, match=f"PT.npz.*{message}"):
    load_dataset("twitch", pyg_twitch)


def test_a_broken_or_missing_region_of_pygs_twitch_is_named(pyg_twitch):
  (pyg_twitch / "PT/raw/PT.npz").write_text("<html>Not found</html>")
  with pytest.raises(InputError, match="PT.npz .File is not a zip file"):
    load_dataset("twitch", pyg_twitch.parent)
  shutil.rmtree(pyg_twitch / "PT")
  with pytest.raises(InputError, match="PT.npz is missing. It is part of PyG's"):
    load_dataset("twitch", pyg_twitch.parent)


@pytest.mark.parametrize("folder", ["Twitch", "snap/twitch"])
def test_musaes_tables_win_if_they_are_complete(data_dir, pyg_twitch, tmp_path, folder):
  for file in (data_dir / "Twitch").glob("*/musae_*"):
    copy = tmp_path / folder / file.parent.name / file.name.replace("DE_features", "DE")
    copy.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(file, copy)
  assert load_dataset("twitch", tmp_path).features.shape[1] == 3170
  copy.unlink()
  assert load_dataset("twitch", tmp_path).features.shape[1] == 128


def test_results_on_one_twitch_layout_are_not_taken_for_the_others(data_dir, pyg_twitch, tmp_path):
  values = {"dataset": "twitch", "scenario": "shift", "method": "erm", "runs": 1, "epochs": 1}
  config = experiment_of(values | {"data_dir": str(pyg_twitch)})
  assert "MUSAE" not in describe_data(Cells(tmp_path / "cells").results(config))
  assert Cells(tmp_path / "cells").saved(config)
  shutil.copytree(data_dir / "Twitch", pyg_twitch, dirs_exist_ok=True)
  assert Cells(tmp_path / "cells").saved(config) is None


@pytest.mark.parametrize(("width", "is_remarked"), [(3170, True), (128, False)])
def test_stored_results_say_whether_the_features_were_musaes(width, is_remarked):
  config = {"dataset": "twitch", "scenario": "shift", "protocol": "paper", "spurious": "offset"}
  stored = {"config": config | {"data_seed": 0}, "dataset": {"generated": False, "features": width}}
  assert ("not comparable" in describe_data(stored)) == is_remarked


@pytest.mark.parametrize("layout", ["data_dir", "made_up_twitch"])
def test_table_6_remarks_on_musaes_features_only(layout, request, tmp_path):
  flags = "--notrain", "--datasets=twitch", "--methods=erm", f"--out={tmp_path}"
  folder = f"--data_dir={request.getfixturevalue(layout)}"
  subprocess.run([sys.executable, "-m", "experiments.table_6", *flags, folder], check=True)
  assert ("MUSAE" in (tmp_path / "table_6.md").read_text()) == (layout == "data_dir")


def test_arxiv_and_bims_subset_on_stand_in_features(data_dir, tmp_path):
  folder = tmp_path / "ogbn_arxiv"
  skipped = shutil.ignore_patterns("node-feat*")
  shutil.copytree(data_dir / "ogbn_arxiv", folder, ignore=skipped)
  with pytest.raises(InputError, match=r"node-feat.csv.gz is missing.*arxiv.zip"):
    load_dataset("arxiv", tmp_path)
  rows = "".join(f"{node}{',0' * 127}\n" for node in range(169_343))
  (folder / "raw/node-feat.csv.gz").write_bytes(gzip.compress(rows.encode(), 1))

  # An incomplete copy that comes first by name supplies nothing.
  (tmp_path / "ogb").mkdir()
  folder.rename(tmp_path / "ogb/arxiv")
  (folder / "raw").mkdir(parents=True)
  (folder / "raw/edge.csv.gz").touch()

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
