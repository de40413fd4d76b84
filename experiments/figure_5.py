"""The NodeReg paper's Figure 5: one node's penalty, and its slope, at several γ.

python -m experiments.figure_5
"""

import jax
import numpy as np

from experiments import runner
from nodereg_jax.losses import smooth_l1
from nodereg_jax.report import figures


def main() -> None:
  figure, ((value, slope),) = figures.panels(
    "NodeReg's penalty on one node: quadratic within γ of the mean norm, linear beyond",
    1,
    2,
    (4, 3),
  )
  ratios = np.linspace(0, 2, 801)
  for gamma, color in zip((1e-5, 0.1, 0.5, 1.0), figures.COLORS, strict=False):
    values, slopes = jax.vmap(jax.value_and_grad(smooth_l1), (0, None))(ratios - 1, gamma)
    value.plot(ratios, values, color=color, label=f"γ = {gamma:g}")
    slope.plot(ratios, slopes, color=color)
  value.set(xlabel="The node's norm / the mean norm", ylabel="Penalty")
  slope.set(xlabel="The node's norm / the mean norm", ylabel="Slope (below 0 lengthens the node)")
  figure.legend(loc="outside lower center", ncols=4)
  figures.save(figure, runner.output("figure_5.png"))
  print(f"Wrote {runner.output('figure_5.png')}")


if __name__ == "__main__":
  runner.launch(main)
