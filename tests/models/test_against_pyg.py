import jax
import jax.numpy as jnp
import numpy as np
import pytest

from nodereg_jax import models
from nodereg_jax.graph import prepare
from tests.graphs import assert_close, awkward_graph

torch = pytest.importorskip("torch")
pyg = pytest.importorskip("torch_geometric.nn")

# Our layer, PyG's, and PyG's name for each of our parameters.
GAT_NAMES = {"kernel": "lin.weight", "bias": "bias", "sender": "att_src", "receiver": "att_dst"}
LAYERS = {
  "gcn": (models.GCNLayer(6), lambda: pyg.GCNConv(12, 6), {"kernel": "lin.weight", "bias": "bias"}),
  "gcn_widening": (
    models.GCNLayer(16),
    lambda: pyg.GCNConv(12, 16),
    {"kernel": "lin.weight", "bias": "bias"},
  ),
  "sage": (
    models.SAGELayer(6),
    lambda: pyg.SAGEConv(12, 6),
    {"kernel": "lin_l.weight", "bias": "lin_l.bias", "self_kernel": "lin_r.weight"},
  ),
  "gat": (models.GATLayer(6, heads=2), lambda: pyg.GATConv(12, 3, heads=2), GAT_NAMES),
  "gat_one_head": (models.GATLayer(11), lambda: pyg.GATConv(12, 11), GAT_NAMES),
}


@pytest.mark.parametrize("path", [lambda g: g, prepare], ids=["plain", "prepared"])
@pytest.mark.parametrize("name", LAYERS)
def test_outputs_and_gradients_match(name, path):
  ours, make_theirs, names = LAYERS[name]
  graph = awkward_graph(weighted=name == "gcn")
  torch.manual_seed(0)
  theirs = make_theirs().double()
  their_params = {key: theirs.get_parameter(value) for key, value in names.items()}
  torch.nn.init.normal_(their_params["bias"])

  def converted(get):
    arrays = {key: get(param).detach().numpy() for key, param in their_params.items()}
    return {k: a.T if "kernel" in k else a.reshape(a.shape[-2:]) for k, a in arrays.items()}

  x = torch.tensor(graph.nodes, dtype=torch.double, requires_grad=True)
  weights = [] if graph.edges is None else [torch.tensor(graph.edges).double()]
  expected = theirs(x, torch.tensor(np.stack([graph.senders, graph.receivers])), *weights)
  expected.sin().sum().backward()

  def loss(params, x, graph):
    out = ours.apply({"params": params}, graph, x)
    return jnp.sin(out).sum(), out

  gradient = jax.jit(jax.grad(loss, (0, 1), has_aux=True))
  (d_params, d_x), out = gradient(converted(lambda p: p), graph.nodes, path(graph))
  assert_close(out, expected.detach())
  assert_close(d_x, x.grad)
  for key, value in converted(lambda p: p.grad).items():
    assert_close(d_params[key], value)
