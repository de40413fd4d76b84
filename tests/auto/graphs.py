from nodereg_jax.auto.features.columns import resolve_kinds
from nodereg_jax.auto.features.graph import GraphFeatures
from nodereg_jax.auto.features.spec import FeatureSpec
from nodereg_jax.auto.features.transforms import FittingTransforms


def features_of(dataset, **choices):
  kinds = resolve_kinds(dataset.features, dataset.column_kinds)
  spec = FeatureSpec(tuple(kinds.tolist()), **choices)
  return GraphFeatures(dataset, spec, FittingTransforms(), dataset.num_classes)
