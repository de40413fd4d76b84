"""flax.linen node classifiers on `jraph.GraphsTuple`."""

from nodereg_jax.models.backbone import Backbone
from nodereg_jax.models.base import Model, Output
from nodereg_jax.models.canet import CaNet
from nodereg_jax.models.gat import GAT, GATLayer
from nodereg_jax.models.gcn import GCN, GCNLayer
from nodereg_jax.models.mixup import Mixture, MixupNetwork
from nodereg_jax.models.mlp import MLP
from nodereg_jax.models.node_table import NodeTable
from nodereg_jax.models.sage import GraphSAGE, SAGELayer
from nodereg_jax.models.simp_gcn import SimPGCN

__all__ = [
  "GAT",
  "GCN",
  "MLP",
  "Backbone",
  "CaNet",
  "GATLayer",
  "GCNLayer",
  "GraphSAGE",
  "Mixture",
  "MixupNetwork",
  "Model",
  "NodeTable",
  "Output",
  "SAGELayer",
  "SimPGCN",
]
