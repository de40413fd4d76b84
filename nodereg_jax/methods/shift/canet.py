"""CaNet (Wu et al., 2024) as a method: its model, and the penalty on its gates."""

import jax

from nodereg_jax import models
from nodereg_jax.errors import check_name
from nodereg_jax.graph import Propagation
from nodereg_jax.methods.common import SUPPLIES_MODEL, hyperparameter, task_rows
from nodereg_jax.numerics import masked_mean
from nodereg_jax.training import Method, Pass, Settings, Step


class CaNet(Method):
  """`Settings.backbone` picks the experts, and `Settings.dropout` also reaches the features."""

  roles = frozenset({SUPPLIES_MODEL})
  defaults = {"hidden": 64, "dropout": 0.2, "learning_rate": 0.01, "weight_decay": 5e-5}

  experts: int = hyperparameter(3, "Experts per layer.", static=True, at_least=1)
  gate: str = hyperparameter("graph", "What it reads.", static=True, choices=("graph", "node"))
  temperature: float = hyperparameter(1.0, "Of the Gumbel softmax.", above=0)
  weight: float = hyperparameter(1.0, "Of the gates' negative entropy.", at_least=0)
  neighbors: str = hyperparameter(
    "symmetric", "How a node weighs them.", static=True, choices=("symmetric", "sum")
  )
  attends: str = hyperparameter(
    "outgoing", "The edges that a GAT expert reads.", static=True, choices=("outgoing", "incoming")
  )

  def model(self, settings: Settings, num_classes: int) -> models.Model:
    check_name("backbone for canet", settings.backbone, ("gcn", "gat"))
    return models.CaNet(
      num_classes,
      hidden=settings.hidden,
      layers=settings.layers,
      experts=self.experts,
      expert=settings.backbone,
      gate=self.gate,
      temperature=self.temperature,
      dropout=settings.dropout,
      neighbors=Propagation(self.neighbors, self_loops=False),  # type: ignore[arg-type]
      attends_outgoing=self.attends == "outgoing",
    )

  def penalty(self, result: Pass, step: Step) -> jax.Array:
    return self.weight * masked_mean(task_rows(result.output.extras, step), step.task.node_mask)
