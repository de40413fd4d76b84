import dataclasses

import numpy as np
import pytest
import scipy.stats

from nodereg_jax.data import generate_citations
from nodereg_jax.errors import InputError
from nodereg_jax.scenarios import Experiment, cells
from nodereg_jax.scenarios.grid import configured, expand, paired_difference
from nodereg_jax.scenarios.plan import make_plan


def test_an_option_reaches_only_the_experiments_that_have_its_owner():
  axes = {"method": ["erm", "bim"], "regularizer": ["none", "nodereg"], "gamma": [1e-4, 0.1]}
  points = expand(axes | {"bim.stages": ["1"], "hidden": [8]})
  assert [tuple(point.values.values()) for point in points] == [
    (method, *rest)
    for method in ("erm", "bim")
    for rest in [("none",), ("nodereg", 1e-4), ("nodereg", 0.1)]
  ]
  assert [bool(point.config.method_options) for point in points] == [False] * 3 + [True] * 3
  assert all(point.config.settings == {"hidden": 8} for point in points)


@pytest.mark.parametrize(
  "axes, message",
  [
    ({"method": ["erm", "bim"], "gamma": [0.1]}, 'regularizer="nodereg"'),
    ({"method": ["erm", "bmi"]}, "Unknown method 'bmi'"),
    ({"method": ["erm", "ros"], "bim.stages": ["1"]}, "Unknown method option"),
    ({"dataset": ["generated", "kora"]}, "Unknown dataset"),
    ({"method": ["erm", "irm"]}, "needs environments"),
    ({"method": ["erm", "canet"], "backbone": ["gcn", "sage"]}, "backbone for canet"),
    ({"dropout": [0.5, 1.0]}, "below 1"),
  ],
)
def test_any_bad_value_is_refused_before_anything_runs(axes, message):
  with pytest.raises(InputError, match=message):
    expand(axes)


def test_differences_are_paired_by_seed_with_students_interval():
  a, b = np.random.default_rng(0).random((2, 9))
  found = paired_difference(dict(enumerate(a)), dict(reversed(list(enumerate(b))[1:])))
  np.testing.assert_allclose(
    found.interval, scipy.stats.ttest_rel(a[1:], b[1:]).confidence_interval()
  )
  assert found.pairs == 8 and paired_difference({0: 1.0}, {1: 1.0}) is None


def test_the_authors_settings_for_a_dataset_yield_to_flags():
  plan = make_plan(Experiment(method="revar", settings={"layers": 3}), "pubmed")
  assert (plan.settings.layers, plan.settings.hidden, plan.method.variance) == (3, 512, 3)


def test_a_cell_is_reused_only_for_the_same_configuration_data_and_code(tmp_path, monkeypatch):
  monkeypatch.setattr(cells, "run_experiment", lambda config, **_: {"seed": config.seed})
  config, store = Experiment(method="bim", regularizer="nodereg"), cells.Cells(tmp_path)
  assert store.saved(config) is None and store.results(config) == store.saved(config)
  assert store.saved(configured(config, {"gamma": 1e-5, "hidden": 64}))  # The defaults, spelt out.
  changes = {"seed": 1, "runs": 2, "gamma": 0.1, "hidden": 8, "bim.stages": 1, "method": "erm"}
  for name, value in (changes | {"protocol": "redrawn", "imbalance_ratio": 0.2}).items():
    assert store.saved(configured(config, {name: value})) is None, name
  with monkeypatch.context() as patch:
    patch.setattr(cells.storage, "source_digest", lambda: "edited")
    assert store.saved(config) is None
  with monkeypatch.context() as patch:
    other = dataclasses.replace(generate_citations(), features=generate_citations(seed=1).features)
    patch.setattr(cells, "load_dataset", lambda *_: other)
    assert cells.Cells(tmp_path).saved(config) is None
  with pytest.raises(InputError, match="Cora"):
    store.saved(configured(config, {"dataset": "cora", "data_dir": str(tmp_path)}))
  (file,) = tmp_path.iterdir()
  file.write_text('{"cut sh')
  assert store.saved(config) is None
