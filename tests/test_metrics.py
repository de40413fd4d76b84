import jax
import numpy as np
import pytest
from sklearn import metrics as reference

from nodereg_jax import metrics
from tests.graphs import assert_close


@jax.jit
def all_scores(probabilities, labels, where):
  confusion = metrics.confusion_matrix(probabilities, labels, where=where)
  return (
    metrics.accuracy(confusion),
    metrics.balanced_accuracy(confusion),
    metrics.macro_f1(confusion),
    metrics.auc(probabilities, labels, where=where),
    metrics.mean_norm_per_class(probabilities, labels, where=where)[0],
  )


@pytest.mark.filterwarnings("ignore:y_pred contains classes")
@pytest.mark.parametrize("seed", range(8))
def test_scores_match_scikit_learn_with_ties_a_mask_and_an_absent_class(seed):
  rng = np.random.default_rng(seed)
  counts = rng.integers(1, 4, (60, 4))
  probabilities = counts / counts.sum(axis=1, keepdims=True)
  labels, where = rng.integers(3 + seed % 2, size=60), rng.random(60) < 0.8
  p, y = probabilities[where], labels[where]
  expected = (
    reference.accuracy_score(y, p.argmax(axis=1)),
    reference.balanced_accuracy_score(y, p.argmax(axis=1)),
    reference.f1_score(y, p.argmax(axis=1), average="macro"),
    reference.roc_auc_score(y, p, multi_class="ovo", labels=range(4)),
    np.linalg.norm(p[y == 0], axis=1).mean(),
  )
  assert_close(all_scores(np.where(where[:, None], probabilities, np.nan), labels, where), expected)


def test_an_empty_mask_scores_zero():
  assert not np.any(all_scores(np.ones((60, 4)), np.zeros(60, int), np.zeros(60, bool)))
