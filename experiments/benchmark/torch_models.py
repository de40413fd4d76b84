"""The workload's networks in PyTorch: stock PyG, and written by hand for speed.

Each has `first()`, the first layer before its activation, and `rest(h, train)`.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
import torch.nn.functional as F

from experiments.benchmark import workload as w

Product = Callable[[torch.Tensor], torch.Tensor]


class StockPyG(torch.nn.Module):
  """PyG's layers on an edge list and dense features, as in its examples."""

  def __init__(self, work: w.Workload, x: torch.Tensor, edges: torch.Tensor) -> None:
    from torch_geometric.nn import GATConv, GCNConv

    super().__init__()
    self.x, self.edges = x, edges
    if work.backbone == "gcn":
      self.one = GCNConv(x.shape[1], work.hidden, cached=True)
      self.two = GCNConv(work.hidden, work.num_classes, cached=True)
    else:
      self.one = GATConv(x.shape[1], work.hidden // w.HEADS, w.HEADS)
      self.two = GATConv(work.hidden, work.num_classes)
    self.activation = F.relu if work.backbone == "gcn" else F.elu

  def first(self) -> torch.Tensor:
    return self.one(self.x, self.edges)

  def rest(self, h: torch.Tensor, train: bool) -> torch.Tensor:
    return self.two(F.dropout(self.activation(h), w.DROPOUT, train), self.edges)


class Operators:
  """What the hand-written networks share between runs.

  Attributes:
    features: X W, as a CSR product if X is sparse.
    adjacency: Â h.
    first: Â X W; with `precompute`, from a stored Â X if X is dense.
  """

  def __init__(self, work: w.Workload, device: str, precompute: bool) -> None:
    looped = work.adjacency + sp.eye_array(len(work.features))
    scale = sp.diags_array(looped.sum(axis=1) ** -0.5)
    normalized = sp.csr_array(scale @ looped @ scale, dtype=np.float32)
    self.receivers, self.senders = torch.tensor(np.array(looped.nonzero()), device=device).long()
    self.adjacency = csr_product(normalized, device)
    self.first: Product = lambda kernel: self.adjacency(self.features(kernel))
    if np.count_nonzero(work.features) <= 0.15 * work.features.size:
      self.features = csr_product(sp.csr_array(work.features), device)
      return
    x = torch.as_tensor(work.features, device=device)
    self.features = lambda kernel: x @ kernel
    if precompute and work.backbone == "gcn":
      aggregated = self.adjacency(x)
      self.first = lambda kernel: aggregated @ kernel


class HandWritten(torch.nn.Module):
  """GCN on CSR products that keep their transposes; GAT on index operations."""

  def __init__(self, work: w.Workload, operators: Operators) -> None:
    super().__init__()
    self.operators, self.is_gcn = operators, work.backbone == "gcn"
    widths, heads = (work.features.shape[1], work.hidden, work.num_classes), (w.HEADS, 1)
    glorot = lambda *shape: torch.nn.init.xavier_uniform_(torch.empty(shape))
    self.kernels = torch.nn.ParameterList(glorot(*widths[i : i + 2]) for i in range(2))
    self.biases = torch.nn.ParameterList(torch.zeros(width) for width in widths[1:])
    self.attention = torch.nn.ParameterList(
      torch.stack([glorot(h, width // h) for _ in range(2)])
      for h, width in zip(heads, widths[1:], strict=True)
      if not self.is_gcn
    )

  def first(self) -> torch.Tensor:
    if self.is_gcn:
      return self.operators.first(self.kernels[0]) + self.biases[0]
    return self._attend(self.operators.features(self.kernels[0]), 0)

  def rest(self, h: torch.Tensor, train: bool) -> torch.Tensor:
    h = F.relu(h) if self.is_gcn else F.elu(h)
    h = (byte_dropout(h, w.DROPOUT) if train else h) @ self.kernels[1]
    return self.operators.adjacency(h) + self.biases[1] if self.is_gcn else self._attend(h, 1)

  def _attend(self, h: torch.Tensor, layer: int) -> torch.Tensor:
    senders, receivers = self.operators.senders, self.operators.receivers
    values = h.view(len(h), *self.attention[layer].shape[1:])
    sent, received = ((values * vector).sum(-1) for vector in self.attention[layer])
    scores = F.leaky_relu(sent.index_select(0, senders) + received.index_select(0, receivers), 0.2)
    index = receivers[:, None].expand_as(scores)
    top = torch.zeros_like(sent).scatter_reduce(
      0, index, scores.detach(), "amax", include_self=False
    )
    shares = (scores - top.index_select(0, receivers)).exp()
    messages = values.index_select(0, senders) * shares[..., None]
    sums = torch.zeros_like(values).index_add(0, receivers, messages)
    totals = torch.zeros_like(sent).index_add(0, receivers, shares)
    return (sums / totals[..., None]).flatten(1) + self.biases[layer]


def byte_dropout(x: torch.Tensor, rate: float) -> torch.Tensor:
  """Several times faster than F.dropout's Bernoulli draws on the CPU."""
  if x.is_cuda:
    return F.dropout(x, rate)  # One kernel there, against four.
  words = torch.randint(-(2**63), 2**63 - 1, (-(-x.numel() // 8),), device=x.device)
  return x * (words.view(torch.uint8)[: x.numel()].view(x.shape) >= 256 * rate) / (1 - rate)


_MATRICES: list[torch.Tensor] = []  # Each followed by its transpose. Compiled code sees indices.


@torch.library.custom_op("speed::csr_product", mutates_args=())
def _multiply(index: int, x: torch.Tensor) -> torch.Tensor:
  return _MATRICES[index] @ x.contiguous()


def _remember_index(ctx: Any, inputs: tuple, output: torch.Tensor) -> None:
  ctx.index = inputs[0]


_multiply.register_fake(lambda index, x: x.new_empty(_MATRICES[index].shape[0], x.shape[1]))
_multiply.register_autograd(
  lambda ctx, g: (None, _multiply(ctx.index ^ 1, g)), setup_context=_remember_index
)


def to_csr(matrix: sp.csr_array, device: str) -> torch.Tensor:
  indices = (torch.tensor(part, dtype=torch.int32) for part in (matrix.indptr, matrix.indices))
  return torch.sparse_csr_tensor(*indices, torch.tensor(matrix.data), matrix.shape).to(device)


def csr_product(matrix: sp.csr_array, device: str) -> Product:
  index = len(_MATRICES)
  _MATRICES.extend(to_csr(m, device) for m in (matrix, matrix.T.tocsr()))
  return lambda x: _multiply(index, x)
