"""NodeReg and its rivals as methods: terms on the real nodes' unadjusted training logits."""

import jax

from nodereg_jax import losses
from nodereg_jax.methods.common import hyperparameter, task_logits
from nodereg_jax.training import Method, Pass, Step


class Regularizer(Method):
  weight: float = hyperparameter(1.0, "The term's factor in the loss.", at_least=0)


class NodeReg(Regularizer):
  """`nodereg_loss` over all nodes."""

  gamma: float = hyperparameter(0.1, "The smooth-L1 threshold.", at_least=0)

  def penalty(self, result: Pass, step: Step) -> jax.Array:
    logits, mask = task_logits(result, step), step.task.node_mask
    return self.weight * losses.nodereg_loss(logits, gamma=self.gamma, where=mask)


class Bound(Regularizer):
  """`bound_loss` over all nodes."""

  def penalty(self, result: Pass, step: Step) -> jax.Array:
    return self.weight * losses.bound_loss(task_logits(result, step), where=step.task.node_mask)


class Center(Regularizer):
  """`center_loss` over the labelled nodes."""

  def penalty(self, result: Pass, step: Step) -> jax.Array:
    labels = step.task.train
    logits = result.output.logits[labels.nodes]
    return self.weight * losses.center_loss(logits, labels.classes, where=labels.mask)


class Contrastive(Regularizer):
  """`supervised_contrastive_loss` over the labelled nodes."""

  temperature: float = hyperparameter(0.1, "Divides the cosines.", above=0)

  def penalty(self, result: Pass, step: Step) -> jax.Array:
    labels = step.task.train
    logits = result.output.logits[labels.nodes]
    return self.weight * losses.supervised_contrastive_loss(
      logits, labels.classes, temperature=self.temperature, where=labels.mask
    )
