import numpy as np
import pytest

from experiments.benchmark.workload import load_workload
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
