import jax
import numpy as np
import pytest

from experiments.benchmark import workload
from experiments.benchmark.workload import load_workload
from nodereg_jax.graph import graph_from_adjacency, plain_graph
from nodereg_jax.methods.regularizers import NodeReg
from nodereg_jax.models import CaNet
from nodereg_jax.training import Labels, Run, Settings, Task, loop
from nodereg_jax.training.problem import to_problems
from tests.graphs import assert_close

torch = pytest.importorskip("torch")
pytest.importorskip("torch_geometric")


@pytest.mark.filterwarnings("ignore:Sparse")
@pytest.mark.parametrize("backbone", ["gcn", "gat"])
def test_the_hand_written_rival_computes_what_pyg_does(backbone):
  from experiments.benchmark.torch_models import HandWritten, Operators, StockPyG

  work = load_workload("generated", backbone, None)
  edges = torch.tensor(np.array(work.adjacency.nonzero())).long()
  stock = StockPyG(work, torch.tensor(work.features), edges)
  fast = HandWritten(work, Operators(work, "cpu", precompute=True))
  for index, layer in enumerate((stock.one, stock.two)):
    fast.kernels[index].data = layer.lin.weight.data.T.contiguous()
    if backbone == "gat":
      fast.attention[index].data = torch.cat([layer.att_src, layer.att_dst]).data
  outputs = [model.rest(model.first(), train=False) for model in (stock, fast)]
  sum(out.square().sum() for out in outputs).backward()
  assert_close(outputs[1].detach(), outputs[0].detach())
  assert_close(fast.kernels[0].grad.T, stock.one.lin.weight.grad)


@pytest.mark.filterwarnings("ignore:Sparse")
def test_both_frameworks_take_the_same_steps(monkeypatch):
  from experiments.benchmark import in_torch

  monkeypatch.setattr(workload, "DROPOUT", 0.0)
  monkeypatch.setattr(in_torch, "_DEVICE", "cpu")
  work = load_workload("generated", "gcn", None)
  labels = Labels.of(work.train, work.labels[work.train])
  task = Task(graph_from_adjacency(work.features, work.adjacency), labels, None, work.num_classes)
  (problem,) = to_problems(
    [Run(task, NodeReg(gamma=workload.GAMMA), Settings(dropout=0, epochs=3))]
  )
  start = jax.jit(loop.init)(problem)
  model = in_torch.HandWritten(work, in_torch.Operators(work, "cpu", precompute=True))
  for kernel, layer in zip(model.kernels, start.learner.params["model"].values(), strict=True):
    kernel.data = torch.tensor(np.array(layer["kernel"]))
  monkeypatch.setattr(in_torch, "HandWritten", lambda *_: model)
  in_torch.make_job(work, "rewritten")(1, 3)
  ours = jax.jit(loop.advance)(problem, start, 3).best.logits
  assert_close(ours, model.rest(model.first(), train=False).detach(), 1e-3)


@pytest.mark.filterwarnings("ignore:Sparse")
@pytest.mark.parametrize("by_hand", [False, True])
def test_the_rival_canet_computes_what_ours_does(by_hand, small_dataset):
  from experiments.benchmark import torch_canet

  work = workload.under_shift(small_dataset)
  inputs = torch_canet.Inputs(work, len(work.labels), "cpu", by_hand)
  rival, array = torch_canet.CaNet(work, inputs, inputs), lambda x: x.detach().numpy()
  params = {
    "input": {"kernel": array(rival.kernel), "bias": array(rival.bias)},
    "output": {"kernel": array(rival.head.weight).T, "bias": array(rival.head.bias)},
    **{
      f"gated_{i}": {"gate": array(rival.gates[i]), "kernel": array(rival.experts[i])}
      for i in (0, 1)
    },
  }
  graph = plain_graph(work.features, work.adjacency)
  squares = lambda params: (CaNet(3).apply({"params": params}, graph).logits ** 2).sum()
  ours, gradient = jax.jit(jax.value_and_grad(squares))(params)
  theirs = rival.rest(None, train=False).square().sum()
  theirs.backward()
  assert_close(ours, array(theirs), 1e-4)
  assert_close(gradient["input"]["kernel"], rival.kernel.grad, 1e-3)
  assert_close(gradient["gated_0"]["gate"], rival.gates[0].grad, 1e-3)
