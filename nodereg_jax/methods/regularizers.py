"""NodeReg and its rivals as methods: terms on the real nodes' unadjusted training logits."""

import jax

from nodereg_jax import losses
from nodereg_jax.methods.common import hyperparameter, task_logits, task_rows
from nodereg_jax.training import Method, Pass, Step


class Regularizer(Method):
  weight: float = hyperparameter(1.0, "The term's factor in the loss.", at_least=0)


class NodeReg(Regularizer):
  """`nodereg_loss`. The defaults are the paper's: every node's logits, from the first epoch."""

  reads = "nodes"

  gamma: float = hyperparameter(0.1, "The smooth-L1 threshold.", at_least=0)
  start: float = hyperparameter(0, "The first epoch with the term, in each stage.", at_least=0)
  nodes: str = hyperparameter("all", "Whose norms.", static=True, choices=("all", "labelled"))
  on: str = hyperparameter(
    "logits", "What to take norms of.", static=True, choices=("logits", "centered", "hidden")
  )

  def penalty(self, result: Pass, step: Step) -> jax.Array:
    x = task_rows(result.output.hidden if self.on == "hidden" else result.output.logits, step)
    mask = step.task.node_mask
    x = x if mask is None else x[: len(mask)]  # A sampled hidden layer also holds the neighbours.
    if self.nodes == "labelled":
      x, mask = x[step.task.train.nodes], step.task.train.mask
    if self.on == "centered":  # Else an offset that the softmax ignores can even out the norms.
      x = x - x.mean(axis=1, keepdims=True)
    weight = self.weight * (step.epoch >= self.start)
    return weight * losses.nodereg_loss(x, gamma=self.gamma, where=mask)


class Bound(Regularizer):
  """`bound_loss` over all nodes."""

  reads = "nodes"

  def penalty(self, result: Pass, step: Step) -> jax.Array:
    return self.weight * losses.bound_loss(task_logits(result, step), where=step.task.node_mask)


class Center(Regularizer):
  """`center_loss` over the labelled nodes."""

  reads = "labels"

  def penalty(self, result: Pass, step: Step) -> jax.Array:
    labels = step.task.train
    logits = result.output.logits[labels.nodes]
    return self.weight * losses.center_loss(logits, labels.classes, where=labels.mask)


class Contrastive(Regularizer):
  """`supervised_contrastive_loss` over the labelled nodes."""

  reads = "labels"

  temperature: float = hyperparameter(0.1, "Divides the cosines.", above=0)

  def penalty(self, result: Pass, step: Step) -> jax.Array:
    labels = step.task.train
    logits = result.output.logits[labels.nodes]
    return self.weight * losses.supervised_contrastive_loss(
      logits, labels.classes, temperature=self.temperature, where=labels.mask
    )
