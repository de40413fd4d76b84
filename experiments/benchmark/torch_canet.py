"""CaNet with GCN experts in PyTorch, with the interface of `torch_models`."""

from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
import torch.nn.functional as F

from experiments.benchmark import workload as w
from experiments.benchmark.torch_models import byte_dropout, csr_product, to_csr


class Inputs:
  """The first `size` nodes' features and edges, for PyG's operations or for hand-written ones."""

  def __init__(self, work: w.Workload, size: int, device: str, by_hand: bool) -> None:
    edges = work.adjacency[:size, :size]
    scale = sp.diags_array(np.maximum(edges.sum(axis=1), 1) ** -0.5)
    matrix = sp.csr_array(scale @ edges @ scale, dtype=np.float32)
    self.drop: Any = byte_dropout if by_hand else F.dropout
    if by_hand:
      self.aggregate, x = csr_product(matrix, device), sp.csr_array(work.features[:size])
      numbered = sp.csr_array((np.arange(x.nnz), x.indices, x.indptr), x.shape).T.tocsr()
      self.x, self.transposed = (to_csr(m, device) for m in (x, numbered))
    else:
      from torch_geometric.utils import spmm

      adjacency = to_csr(matrix, device)
      self.aggregate = lambda h: spmm(adjacency, h)
      self.x, self.transposed = torch.as_tensor(work.features[:size], device=device), None

  @torch.compiler.disable  # It cannot trace sparse tensors.
  def project(self, kernel: torch.Tensor, rate: float) -> torch.Tensor:
    """dropout(x) @ kernel."""
    if self.transposed is None:
      return (self.drop(self.x, rate) if rate else self.x) @ kernel
    values = self.drop(self.x.values(), rate) if rate else self.x.values()
    return _SparseProduct.apply(kernel, self, values)


class _SparseProduct(torch.autograd.Function):
  @staticmethod
  def forward(ctx: Any, kernel: torch.Tensor, inputs: Inputs, values: torch.Tensor) -> torch.Tensor:
    ctx.transposed, ctx.values = inputs.transposed, values
    return _with_values(inputs.x, values) @ kernel

  @staticmethod
  def backward(ctx: Any, g: torch.Tensor) -> tuple:
    return _with_values(ctx.transposed, ctx.values[ctx.transposed.values()]) @ g, None, None


class CaNet(torch.nn.Module):
  """One aggregation for each layer's gate and experts, and one product for all the experts."""

  def __init__(self, work: w.Workload, evaluated: Inputs, trained: Inputs) -> None:
    super().__init__()
    self.inputs, width = (evaluated, trained), work.hidden
    uniform = lambda fan, *shape: torch.nn.Parameter((2 * torch.rand(shape) - 1) / fan**0.5)
    features = work.features.shape[1]
    self.kernel, self.bias = uniform(features, features, width), uniform(features, width)
    self.gates = torch.nn.ParameterList(uniform(w.EXPERTS, 2 * width, w.EXPERTS) for _ in range(2))
    self.experts = torch.nn.ParameterList(
      uniform(width, 2 * width, w.EXPERTS * width) for _ in range(2)
    )
    self.head = torch.nn.Linear(width, work.num_classes)

  def first(self) -> None:
    """With input dropout, the two passes share nothing."""

  def rest(self, _: None, train: bool) -> torch.Tensor:
    inputs = self.inputs[train]
    drop = lambda h: inputs.drop(h, w.CANET_DROPOUT) if train else h
    h, self.penalty = F.relu(inputs.project(self.kernel, train * w.CANET_DROPOUT) + self.bias), 0
    for gate, experts in zip(self.gates, self.experts, strict=True):
      h = drop(h)
      context = torch.cat([inputs.aggregate(h), h], dim=1)
      logits = context @ gate
      shares = F.gumbel_softmax(logits) if train else logits.softmax(dim=1)
      messages = (context @ experts).view(len(h), w.EXPERTS, -1)
      h = F.relu(h + (shares[..., None] * messages).sum(dim=1))
      if train:
        self.penalty += (shares * logits.log_softmax(dim=1)).sum(dim=1).mean() / 2
    return self.head(drop(h))


def _with_values(matrix: torch.Tensor, values: torch.Tensor) -> torch.Tensor:
  return torch.sparse_csr_tensor(matrix.crow_indices(), matrix.col_indices(), values, matrix.shape)
