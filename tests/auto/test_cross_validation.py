import dataclasses

import numpy as np

from nodereg_jax import auto
from nodereg_jax.auto.costs import Size
from nodereg_jax.auto.cross_validation import cross_validate
from nodereg_jax.auto.experts import Expert, Output, describe_expert, expert_from
from nodereg_jax.auto.experts.base import Diverged
from nodereg_jax.auto.holdout import stratified_folds
from nodereg_jax.auto.network_portfolio import residual_networks
from nodereg_jax.config import Fitting
from nodereg_jax.training import Callbacks
from tests.auto.graphs import features_of
from tests.graphs import assert_close
from tests.labelled_graphs import block_graph, counting_graph


def test_flipping_a_label_leaves_its_own_held_out_prediction_alone():
  graph = block_graph(0, nodes=300, classes=3, width=6, homophily=0.5)
  labels = np.where(np.arange(300) < 120, graph.labels, -1)
  flipped, holdout = labels.copy(), stratified_folds(labels, 0)
  flipped[7] = (labels[7] + 1) % 3
  first, second = (
    auto.fit(dataclasses.replace(graph, labels=own), Fitting(), holdout).held_out
    for own in (labels, flipped)
  )
  assert any(expert.reads_labels for expert in first.experts)
  is_own_fold = first.folds == holdout.folds[7]
  assert_close(first.log_probs[:, is_own_fold], second.log_probs[:, is_own_fold])
  assert np.abs(first.log_probs - second.log_probs).max(axis=(1, 2)).min() > 1e-3


@dataclasses.dataclass(frozen=True)
class Informed(Expert):
  """Sees the true classes through noise of its own."""

  signal: float = 0.0
  seconds: float = 0.0
  better: tuple = ()
  trainings: list = dataclasses.field(default_factory=list)

  def fit(self, graph, label_sets, seed, callbacks):
    if np.isnan(self.signal):
      raise Diverged
    self.trainings.extend(label_sets)
    return [{} for _ in label_sets]

  def predict(self, graph, parameters, labels, nodes, embed=False):
    noise = np.random.default_rng(len(self.name)).normal(size=(len(labels), 3))
    return Output((self.signal * graph.one_hot(graph.dataset.labels) + noise)[nodes])

  def cost(self, size):
    return self.seconds

  def variants(self):
    return list(self.better)


def test_a_costly_expert_goes_on_only_where_it_wins():
  dataset = block_graph(0, nodes=2000, classes=3)
  worse, better = Informed("worse", "", signal=0.2), Informed("better", "", signal=2.5)
  experts = [
    Informed("a", "", prior=1, signal=1, seconds=0.01),
    Informed("idle", "", seconds=0.01),
    Informed("useless", "", seconds=10),
    Informed("diverging", "", signal=np.nan),
    Informed("useful one", "", signal=1.5, seconds=10, better=(worse, better)),
  ]
  holdout, size = stratified_folds(dataset.labels, 0), Size.of(dataset, 3)
  held = cross_validate(
    features_of(dataset), experts, dataset.labels, holdout, size, 0, Callbacks()
  )
  assert [expert.name for expert in held.experts] == ["a", "idle", "better"]
  assert {expert.name for expert, _ in held.dropped} == {"useless", "useful one", "worse"}
  assert [len(expert.trainings) for expert in (*experts, worse, better)] == [4, 4, 1, 0, 1, 1, 4]


def test_a_residual_network_learns_to_count_neighbours():
  dataset = counting_graph(0, nodes=600)
  graph, labels = features_of(dataset), np.where(np.arange(600) < 450, dataset.labels, -1)
  overrides = auto.Overrides({"epochs": 60, "layers": 2})
  expert = expert_from(describe_expert(residual_networks(graph, overrides)[0]))
  (parameters,) = expert.fit(graph, [labels], 0, Callbacks())
  predicted = expert.predict(graph, parameters, labels).logits.argmax(axis=1)
  assert expert.averages_folds and np.mean((predicted == dataset.labels)[450:]) > 0.75
