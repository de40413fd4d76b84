import dataclasses

import chex
import pytest

from nodereg_jax.methods import make_method
from nodereg_jax.training import Checkpoints, Method, Run, Settings, train
from nodereg_jax.training.problem import to_problems
from nodereg_jax.training.resuming import Snapshots

QUICK = Settings(hidden=8, epochs=30, learning_rate=0.05)


def assert_same(first, second):
  chex.assert_trees_all_equal(list(map(vars, first)), list(map(vars, second)))


def stopped(runs, checkpoints, after):
  def interrupt(done, total):
    if done > after:
      raise KeyboardInterrupt

  with pytest.raises(KeyboardInterrupt), checkpoints:
    train(runs, progress=interrupt, checkpoints=checkpoints)


def test_a_later_stage_resumes_to_the_same_bits(task, tmp_path):
  runs = [Run(task, make_method("bim", options={"bim.stages": 2, "bim.confidence": 0.5}), QUICK)]
  expected, checkpoints, counts = train(runs), Checkpoints(tmp_path / "kept", 0), []
  stopped(runs, checkpoints, after=40)
  (tmp_path / "kept/mine.checkpoint").touch()
  with checkpoints:
    found = train(runs, progress=lambda done, _: counts.append(done), checkpoints=checkpoints)
    assert_same(train(runs, checkpoints=checkpoints), expected)  # Now from the finished snapshot.
  assert_same(found, expected)
  assert counts[0] == 30 and counts[1] > 40
  assert [path.name for path in tmp_path.glob("kept/*")] == ["mine.checkpoint"]


def test_another_runs_snapshot_or_a_damaged_one_is_not_used(task, tmp_path):
  run, checkpoints = Run(task, settings=QUICK), Checkpoints(tmp_path, 0)
  stopped([run], checkpoints, after=10)
  (path,) = tmp_path.iterdir()
  others = [
    dataclasses.replace(run, seed=1),
    dataclasses.replace(run, settings=dataclasses.replace(QUICK, learning_rate=0.01)),
    dataclasses.replace(
      run, task=task.replace(train=task.train.replace(nodes=task.train.nodes + 1))
    ),
  ]
  assert_same(train(others, checkpoints=checkpoints), train(others))
  path.write_bytes(path.read_bytes()[:-9] + bytes(9))
  assert_same(train([run], checkpoints=checkpoints), train([run]))


def test_training_goes_on_where_no_snapshot_can_be_written(task, tmp_path, caplog):
  (tmp_path / "file").touch()
  runs = [Run(task, settings=QUICK)]
  assert_same(train(runs, checkpoints=Checkpoints(tmp_path / "file/below", 0)), train(runs))
  assert "without a checkpoint" in caplog.text


def test_an_edited_method_does_not_resume_from_its_earlier_self(task, tmp_path):
  def trained(strength):
    class Mine(Method):
      def penalty(self, result, step):
        return strength * (result.output.logits**2).mean()

    return train([Run(task, Mine(), QUICK)], checkpoints=Checkpoints(tmp_path, 0))[0].logits

  assert abs(trained(0.0)).mean() > 5 * abs(trained(10.0)).mean()


@pytest.mark.parametrize("name", ["deepwalk", "graphens", "simp_gcn"])
def test_a_method_with_tables_of_its_own_gets_a_snapshot(task, tmp_path, name):
  runs = [Run(task, make_method(name), QUICK)]
  Snapshots(Checkpoints(tmp_path), runs, *to_problems(runs)).write(b"state")
  assert Snapshots(Checkpoints(tmp_path), runs, *to_problems(runs)).read() == b"state"
