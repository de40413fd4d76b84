"""A tuned residual GNN in PyTorch, after Luo et al., "Classic GNNs are Strong Baselines" (2024).

On a quarter of the labels it chooses the network, the epoch, and how much of the label counts to
add back to its Balanced Softmax logits. It then trains on all the labels.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from sklearn.metrics import f1_score

from experiments.benchmark.torch_models import Product, csr_product
from experiments.rivals.baselines import node_features, tuning_split
from nodereg_jax.adjacency import normalized, row_mean, undirected, with_loops
from nodereg_jax.data import Dataset

_DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
_PRIOR_POWERS, _CHECK_EVERY = (0.5, 0.0, 1.0), 10


class Architecture(NamedTuple):
  kind: str
  layers: int
  width: int
  dropout: float
  decay: float
  norm: type[torch.nn.Module]
  epochs: int


_SHALLOW = (
  Architecture("gcn", 2, 64, 0.5, 1e-2, torch.nn.Identity, 50),
  Architecture("gcn", 3, 64, 0.5, 5e-4, torch.nn.BatchNorm1d, 80),
  Architecture("sage", 2, 64, 0.5, 5e-4, torch.nn.LayerNorm, 50),
)
_DEEP = Architecture("sage", 10, 32, 0.1, 0.0, torch.nn.BatchNorm1d, 150)  # For a few columns.


class _Network(torch.nn.Module):
  def __init__(self, shape: Architecture, columns: int, classes: int) -> None:
    super().__init__()
    inputs = [columns] + [shape.width] * (shape.layers - 1)
    self.shape, self.head = shape, torch.nn.Linear(shape.width, classes)
    self.messages = torch.nn.ModuleList(torch.nn.Linear(size, shape.width) for size in inputs)
    self.own = torch.nn.ModuleList(torch.nn.Linear(size, shape.width) for size in inputs)
    self.norms = torch.nn.ModuleList(shape.norm(shape.width) for _ in inputs)

  def forward(self, x: torch.Tensor, aggregate: Product) -> torch.Tensor:
    for index, (message, own) in enumerate(zip(self.messages, self.own, strict=True)):
      h = aggregate(message(x))
      h = h + own(x) if self.shape.kind == "sage" else h
      h = h + x if index else h
      x = F.dropout(F.relu(self.norms[index](h)), self.shape.dropout, self.training)
    return self.head(x)


def residual_gnn(dataset: Dataset) -> np.ndarray:
  known, adjacency = dataset.labels, undirected(dataset.adjacency)
  x = torch.tensor(node_features(dataset, 128), device=_DEVICE)
  matrices = {"gcn": normalized(with_loops(adjacency)), "sage": row_mean(adjacency)}
  products = {kind: csr_product(m.astype(np.float32), _DEVICE) for kind, m in matrices.items()}

  def checkpoints(shape: Architecture, nodes: np.ndarray) -> Iterator[torch.Tensor]:
    """Logits `[prior powers, nodes, classes]` after every few epochs."""
    torch.manual_seed(0)
    model = _Network(shape, x.shape[1], dataset.num_classes).to(_DEVICE)
    optimizer = torch.optim.Adam(model.parameters(), 0.02, weight_decay=shape.decay, fused=True)
    rows, y = (torch.tensor(own, device=_DEVICE).long() for own in (nodes, known[nodes]))
    prior = (torch.bincount(y, minlength=dataset.num_classes) + 0.1).log()
    for epoch in range(1, shape.epochs + 1):
      optimizer.zero_grad()
      F.cross_entropy(model.train()(x, products[shape.kind])[rows] + prior, y).backward()
      optimizer.step()
      if epoch % _CHECK_EVERY == 0:
        with torch.no_grad():
          logits = model.eval()(x, products[shape.kind])
        yield torch.stack([logits + power * prior for power in _PRIOR_POWERS])

  train, val = tuning_split(known)
  trials = []
  for shape in (*_SHALLOW, _DEEP) if x.shape[1] <= 32 and len(train) >= 100 else _SHALLOW:
    for check, logits in enumerate(checkpoints(shape, train)):
      for power, own in enumerate(logits[:, val].cpu()):
        score = f1_score(known[val], own.argmax(1), average="macro")
        loss = F.cross_entropy(own, torch.tensor(known[val]).long()).item()
        trials.append(((score, -loss), shape, check, power))  # Few labels give many ties.
  _, shape, best_check, power = max(trials, key=lambda trial: trial[0])
  final = checkpoints(shape, np.flatnonzero(known >= 0))
  logits = next(own for check, own in enumerate(final) if check == best_check)
  return logits[power].softmax(1).cpu().numpy()
