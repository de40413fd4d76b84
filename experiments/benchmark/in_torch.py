"""The workload's training loop in PyTorch, under each set-up of `experiments.speed`."""

import os
from collections.abc import Callable
from concurrent import futures
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F

from experiments.benchmark import workload as w
from experiments.benchmark.torch_canet import CaNet, Inputs
from experiments.benchmark.torch_models import HandWritten, Operators, StockPyG

_DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def make_job(work: w.Workload, setup: str) -> Callable[[int, int], list[float]]:
  """A function from runs and epochs to each run's best validation accuracy."""
  is_rewritten = setup not in ("pyg", "csr")
  labels, train, val = (
    torch.tensor(x, device=_DEVICE).long() for x in (work.labels, work.train, work.val)
  )
  train_labels, val_labels = labels[train], labels[val]
  make_model: Callable[[], Any]
  if work.seen:
    graphs = [Inputs(work, size, _DEVICE, setup != "pyg") for size in (work.seen, len(work.labels))]
    make_model = lambda: CaNet(work, *graphs)
  elif setup == "pyg":
    x = torch.as_tensor(work.features, device=_DEVICE)
    edges = torch.tensor(np.array(work.adjacency.nonzero()), device=_DEVICE).long()
    make_model = lambda: StockPyG(work, x, edges)
  else:
    operators = Operators(work, _DEVICE, precompute=is_rewritten)
    make_model = lambda: HandWritten(work, operators)

  def loss_and_accuracy(model: Any) -> tuple[torch.Tensor, torch.Tensor]:
    h = model.first()
    with torch.no_grad():
      logits = model.rest(h if is_rewritten else model.first(), False)
      accuracy = (logits[val].argmax(1) == val_labels).float().mean()
    logits = model.rest(h, True)
    norms = logits.norm(dim=1)
    nodereg = F.smooth_l1_loss(norms / norms.mean().detach(), torch.ones_like(norms), beta=w.GAMMA)
    terms = nodereg + model.penalty if work.seen else nodereg
    # On a GPU the gradient of `logits[train]` would sort the indices in every epoch.
    return F.cross_entropy(logits.index_select(0, train), train_labels) + terms, accuracy

  forward = torch.compile(loss_and_accuracy) if "compiled" in setup else loss_and_accuracy

  def run(epochs: int) -> float:
    model = make_model().to(_DEVICE)
    params, best = list(model.parameters()), torch.zeros((), device=_DEVICE)
    kept = [param.detach().clone() for param in params]
    optimizer = torch.optim.Adam(
      params,
      w.LEARNING_RATE,
      weight_decay=w.WEIGHT_DECAY,
      fused=setup != "pyg",
      capturable="captured" in setup,
    )

    def epoch() -> None:
      optimizer.zero_grad()
      loss, accuracy = forward(model)
      with torch.no_grad():
        if _DEVICE == "cuda" or accuracy > best:  # Asking a GPU would stall it.
          for old, new in zip(kept, params, strict=True):
            torch.where(accuracy > best, new, old, out=old)
          torch.maximum(best, accuracy, out=best)
      loss.backward()
      optimizer.step()

    (_replay if "captured" in setup else _repeat)(epoch, epochs)
    return float(best)

  def job(runs: int, epochs: int) -> list[float]:
    torch.manual_seed(0)
    if setup != "threads":
      return [run(epochs) for _ in range(runs)]
    torch.set_num_threads(1)
    with futures.ThreadPoolExecutor(os.cpu_count()) as pool:
      return list(pool.map(run, [epochs] * runs))

  return job


def device() -> tuple[str, int]:
  """The device's name, and its peak memory in bytes if it is an accelerator."""
  if _DEVICE == "cpu":
    return "cpu", 0
  return torch.cuda.get_device_name(), torch.cuda.max_memory_allocated()


def _repeat(epoch: Callable[[], None], epochs: int) -> None:
  for _ in range(epochs):
    epoch()


def _replay(epoch: Callable[[], None], epochs: int) -> None:
  """Runs three epochs on a side stream, as capture requires, and replays the rest."""
  stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
  stream.wait_stream(torch.cuda.current_stream())
  with torch.cuda.stream(stream):
    _repeat(epoch, min(3, epochs))
  torch.cuda.current_stream().wait_stream(stream)
  # Autograd nodes that outlive an epoch, as behind CaNet's penalty, stay on their first stream.
  with torch.cuda.graph(graph, stream=stream):
    epoch()
  _repeat(graph.replay, epochs - 3)
  torch.cuda.synchronize()  # The graph and its memory must outlive the replays.
