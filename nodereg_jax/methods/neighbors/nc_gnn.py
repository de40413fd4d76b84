"""NC-GNN: a label whose neighbourhood looks like another class counts for less."""

import jax
import numpy as np

from nodereg_jax.graph import to_scipy
from nodereg_jax.methods.common import hyperparameter
from nodereg_jax.methods.neighbors import consistency
from nodereg_jax.training import Method, Task

_weights = jax.jit(consistency.training_weights, static_argnames="form")


class NCGNN(Method):
  """Multiplies the training labels' weights, once, by `training_weights`."""

  reads = "labels"
  only_prepares = True

  alpha: float = hyperparameter(1.0, "The factor of a label's consistency score.")
  beta: float = hyperparameter(0.1, "The factor of that score's sign.")
  form: str = hyperparameter("sigmoid", "Of the weights.", static=True, choices=consistency.FORMS)
  context: str = hyperparameter(
    "pagerank", "How to average a neighbourhood.", static=True, choices=consistency.CONTEXTS
  )
  restart: float = hyperparameter(0.15, "Of personalised PageRank.", at_least=0, at_most=1)
  hidden: int = hyperparameter(16, "The width of the MLP that scores.", static=True, at_least=1)

  def prepare(self, task: Task, rng: np.random.Generator) -> Task:
    labels = task.train
    scores = consistency.neighbor_consistency(
      to_scipy(task.graph),
      task.graph.nodes,
      labels,
      task.num_classes,
      context=self.context,
      restart=self.restart,
      hidden=self.hidden,
      seed=int(rng.integers(2**32)),
    )
    factors = _weights(scores, alpha=self.alpha, beta=self.beta, form=self.form, where=labels.mask)
    return task.replace(train=labels.replace(weights=labels.weights * np.asarray(factors)))
