"""IceBerg (Li et al., 2025): double balancing on features smoothed far over the graph."""

from nodereg_jax.graph import Diffusion
from nodereg_jax.methods.common import SUPPLIES_MODEL, backbone, hyperparameter
from nodereg_jax.methods.imbalance.balanced_softmax import BalancedSoftmax
from nodereg_jax.methods.imbalance.double_balancing import DoubleBalancing
from nodereg_jax.models import Model
from nodereg_jax.training import Settings


class IceBerg(BalancedSoftmax, DoubleBalancing):
  """Balanced Softmax and double balancing; the backbone reads the smoothed features."""

  roles = BalancedSoftmax.roles | DoubleBalancing.roles | {SUPPLIES_MODEL}
  reads = "graph"
  raw_features = True
  defaults = {
    "backbone": "mlp",
    "hidden": 128,
    "dropout": 0.5,
    "input_dropout": 0.0,
    "init_scheme": "fan_in",
    "learning_rate": 0.1,
    "weight_decay": 0.005,
    "decay_last_layer": False,
    "epochs": 5000,
    "patience": 2000,
  }

  steps: int = hyperparameter(20, "Of the smoothing.", static=True, at_least=1)
  restart: float = hyperparameter(0.1, "Of the smoothing.", static=True, at_least=0, at_most=1)

  def model(self, settings: Settings, num_classes: int) -> Model:
    return backbone(settings, num_classes, diffusion=Diffusion(self.steps, self.restart))
