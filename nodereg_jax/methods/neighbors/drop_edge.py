"""DropEdge (Rong et al., 2020)."""

from nodereg_jax.graph import reweight_edges, uniform
from nodereg_jax.methods.common import hyperparameter
from nodereg_jax.training import Batch, Method, Step


class DropEdge(Method):
  """Each epoch trains on a fresh share of the directed edges, normalised anew."""

  defaults = {"hidden": 128, "epochs": 400}

  keep: float = hyperparameter(0.7, "The share of edges that stay.", at_least=0, at_most=1)

  def inputs(self, batch: Batch, step: Step) -> Batch:
    is_kept = uniform(step.key, batch.graph.senders.shape) < self.keep
    return batch.replace(graph=reweight_edges(batch.graph, is_kept))
