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
from nodereg_jax.methods.imbalance.synthesis import Neighborhoods, attach, class_deficits, draw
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
      "neighborhoods": Neighborhoods.of(task),
      "ego_logits": np.zeros((size, task.num_classes), np.float32),
      "saliency": np.zeros((size, task.graph.nodes.shape[1]), np.float32),
    }

  def probes(self, task: Task) -> Named:
    return {"features": jnp.zeros((len(task.train.nodes), task.graph.nodes.shape[1]))}

  def inputs(self, batch: Batch, step: Step) -> Batch:
    classes, labels = step.state["new_classes"], step.task.train
    graph = graph_ops.add_to_features(batch.graph, labels.nodes, step.probes["features"])
    batch = batch.replace(graph=graph)
    if not len(classes):
      return batch
    source_key, target_key, feature_key, edge_key = jax.random.split(step.key, 4)
    counts = labels.counts(step.task.num_classes)[labels.classes]
    # log(1) / 1 is 0, so the floor matters when every class has a single label.
    appeal = labels.mask * jnp.maximum(
      jnp.log(jnp.maximum(counts, 1)) / jnp.maximum(counts, 1), 1e-9
    )
    sources = draw(source_key, labels.mask & (labels.classes == classes[:, None]))
    targets = draw(target_key, jnp.tile(appeal, (len(classes), 1)))

    log_p = jax.nn.log_softmax(step.state["ego_logits"] / self.temperature)
    distance = jnp.sum(jnp.exp(log_p[sources]) * (log_p[sources] - log_p[targets]), axis=1)
    is_warm = step.epoch >= self.warmup
    own = step.task.graph.nodes[labels.nodes] + step.probes["features"]
    saliency = step.state["saliency"][targets]
    features = self.mix(feature_key, own[sources], own[targets], saliency, distance, is_warm)
    neighbors, weights = step.state["neighborhoods"].mix(
      edge_key, sources, targets, jax.nn.sigmoid(distance), copy=~is_warm
    )
    return attach(batch, features, classes, neighbors, weights)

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
    # The median of three uniforms is Beta(2, 2), without a rejection loop.
    share = jnp.sort(jax.random.uniform(share_key, (len(source), 3)), axis=1)[:, 1:2]
    most = max(1, int(self.keep * source.shape[1]))
    count = jnp.maximum(1, jnp.floor(most * jax.nn.sigmoid(distance / 3)))
    race = (saliency + 1e-10) / jax.random.exponential(reset_key, saliency.shape)
    _, columns = jax.lax.top_k(race, most)
    is_kept = reset & (jnp.arange(most) < count[:, None])
    rows = jnp.arange(len(source))[:, None]
    shares = jnp.broadcast_to(share, source.shape).at[rows, columns].max(is_kept.astype(float))
    return shares * source + (1 - shares) * target

  def observe(self, result: Pass, probe_gradients: Named, step: Step) -> Named:
    ego_logits = step.state["neighborhoods"].mean(task_logits(result, step))
    return {"ego_logits": ego_logits, "saliency": jnp.abs(probe_gradients["features"])}
