"""`auto`: a small portfolio of experts, blended on held-out labels."""

from nodereg_jax.methods.auto.basis import Basis
from nodereg_jax.methods.auto.blend import Blend, fit_blend, to_evidence
from nodereg_jax.methods.auto.columns import find_origins, to_float32
from nodereg_jax.methods.auto.experts import Job, apply_expert, train_experts
from nodereg_jax.methods.auto.portfolio import (
  Choices,
  Expert,
  lean_portfolio,
  portfolio,
  single_expert,
)
from nodereg_jax.methods.auto.views import Views, make_views

__all__ = [
  "Basis",
  "Blend",
  "Choices",
  "Expert",
  "Job",
  "Views",
  "apply_expert",
  "find_origins",
  "fit_blend",
  "lean_portfolio",
  "make_views",
  "portfolio",
  "single_expert",
  "to_evidence",
  "to_float32",
  "train_experts",
]
