"""GraphENS (Park, Song and Yang, 2022): minority nodes mixed, with their neighbourhoods, from two.

Each epoch fills every class to the largest one's count. A new node mixes a source of its class
with any training node, keeps the source's value in the features most salient for that target, and
draws its neighbours from both. Evaluation uses the original graph.
"""

import jax
import jax.numpy as jnp
import numpy as np

from nodereg_jax import graph as graph_ops
from nodereg_jax.methods.common import CORRECTS_COUNTS, OWNS_LABELS, hyperparameter, task_logits
from nodereg_jax.methods.imbalance.neighborhoods import IncomingEdges, Neighborhoods, race
from nodereg_jax.methods.imbalance.synthesis import (
  attach,
  central_shares,
  class_deficits,
  draw_pairs,
  listed_edges,
)
from nodereg_jax.training import Batch, Method, Named, Pass, Step, Task


class GraphENS(Method):
  """Unlike the authors' code it runs on any backbone, without an extra linear head."""

  roles = frozenset({OWNS_LABELS, CORRECTS_COUNTS})

  keep: float = hyperparameter(
    0.01, "The largest share of features reset to the source's.", static=True, above=0, at_most=1
  )
  temperature: float = hyperparameter(2.0, "Of the neighbourhoods' predictions.", above=0)
  warmup: float = hyperparameter(1, "Epochs that only copy the source's neighbours.", at_least=1)

  def init_state(self, task: Task) -> Named:
    size = len(task.train.nodes)
    return {
      "new_classes": class_deficits(task),
      "neighborhoods": Neighborhoods.of(task.graph),
      "ego_edges": IncomingEdges.of(task.graph, task.train.nodes),
      "ego_logits": np.zeros((size, task.num_classes), np.float32),
      "saliency": np.zeros((size, task.graph.nodes.shape[1]), np.float32),
    }

  def probes(self, task: Task) -> Named:
    return {"features": jnp.zeros((len(task.train.nodes), task.graph.nodes.shape[1]))}

  def inputs(self, batch: Batch, step: Step) -> Batch:
    classes, labels = step.state["new_classes"], step.task.train
    graph = graph_ops.probe_features(batch.graph, labels.nodes, step.probes["features"])
    batch = batch.replace(graph=graph)
    if not len(classes):
      return batch
    pair_key, feature_key, list_key, edge_key = jax.random.split(step.key, 4)
    sources, targets = draw_pairs(pair_key, step.task, classes)
    log_p = jax.nn.log_softmax(step.state["ego_logits"] / self.temperature)
    distance = jnp.sum(jnp.exp(log_p[sources]) * (log_p[sources] - log_p[targets]), axis=1)
    is_warm = step.epoch >= self.warmup
    own = step.task.graph.nodes[labels.nodes]
    saliency = step.state["saliency"][targets]
    features = self.mix(feature_key, own[sources], own[targets], saliency, distance, is_warm)
    hoods, first, second = step.state["neighborhoods"], labels.nodes[sources], labels.nodes[targets]
    blend = hoods.blend(list_key, first, second, jax.nn.sigmoid(distance))
    edges = listed_edges(*hoods.draw(edge_key, first, *blend, copy=~is_warm))
    return attach(batch, features, classes, edges)

  def mix(
    self,
    key: jax.Array,
    source: jax.Array,
    target: jax.Array,
    saliency: jax.Array,
    distance: jax.Array,
    reset: jax.Array,
  ) -> jax.Array:
    """New nodes' features; the further the target, the more coordinates stay the source's."""
    share_key, reset_key = jax.random.split(key)
    share = central_shares(share_key, len(source))
    most = max(1, int(self.keep * source.shape[1]))
    count = jnp.maximum(1, jnp.floor(most * jax.nn.sigmoid(distance / 3)))
    _, columns = race(reset_key, saliency + 1e-10, most)
    is_kept = reset & (jnp.arange(most) < count[:, None])
    rows = jnp.arange(len(source))[:, None]
    shares = jnp.broadcast_to(share, source.shape).at[rows, columns].max(is_kept.astype(float))
    return shares * source + (1 - shares) * target

  def observe(self, result: Pass, probe_gradients: Named, step: Step) -> Named:
    ego_logits = step.state["ego_edges"].mean(task_logits(result, step), step.task.train.nodes)
    return {"ego_logits": ego_logits, "saliency": jnp.abs(probe_gradients["features"])}
