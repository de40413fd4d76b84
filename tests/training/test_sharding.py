import functools
import json

import numpy as np
import pytest

from nodereg_jax.training import train
from tests.processes import free_address, run_together
from tests.training.on_several_devices import NETWORKS, make_runs, numbers

WORKER = "tests.training.on_several_devices"


@pytest.fixture(autouse=True)
def workers_on_the_cpu(monkeypatch):
  """Only the CPU can stand in for several devices."""
  monkeypatch.setenv("JAX_PLATFORMS", "cpu")


@functools.cache
def on_one_device(name, count):
  return numbers(train(make_runs(**NETWORKS[name])[:count]))


def assert_matches_one_device(output, networks):
  found = json.loads(output.splitlines()[-1])
  np.testing.assert_allclose(found["spread"], on_one_device("gcn", 3), atol=1e-5)
  for name in networks:
    np.testing.assert_allclose(found[name], on_one_device(name, 1), atol=1e-5)
  return found


def test_four_devices_match_one_and_each_holds_less(monkeypatch):
  monkeypatch.setenv("JAX_NUM_CPU_DEVICES", "4")
  found = assert_matches_one_device(*run_together([WORKER]), NETWORKS)
  one, two, four = found["bytes"]
  assert found["devices"] == 3 and two < 0.7 * one and four < 0.7 * two


def test_two_processes_match_one():
  address = free_address()
  for output in run_together([WORKER, address, "0"], [WORKER, address, "1"]):
    assert_matches_one_device(output, ["gcn"])
